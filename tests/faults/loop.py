"""An event loop that jumps to its next timer instead of waiting for it. Timers of one instant keep their order."""

import asyncio
import itertools
from datetime import UTC, datetime
from heapq import heappop, heappush

EPOCH = 1_800_000_000
MAX_BUSY_TURNS = 20_000


class Broken(AssertionError):
    """An invariant does not hold."""


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self._timers = []
        self._serial = itertools.count()
        self._busy_turns = 0

    def time(self):
        return self.now

    def timestamp(self):
        return datetime.fromtimestamp(EPOCH + int(self.now), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def call_soon(self, callback, *args, context=None):
        handle = asyncio.Handle(callback, args, self, context)
        self._ready.append(handle)
        return handle

    def call_at(self, when, callback, *args, context=None):
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        heappush(self._timers, (when, next(self._serial), timer))
        return timer

    def _run_once(self):
        ready, timers = self._ready, self._timers
        self._busy_turns += 1
        if self._busy_turns == MAX_BUSY_TURNS:
            raise Broken("the controller spins without waiting for anything")
        if not ready and timers and timers[0][0] > self.now:
            self.now, self._busy_turns = timers[0][0], 0
        while timers and timers[0][0] <= self.now:
            ready.append(heappop(timers)[2])
        for _ in range(len(ready)):
            if not (handle := ready.popleft()).cancelled():
                handle._run()

    def _write_to_self(self):
        """There is no other thread to wake this one."""
