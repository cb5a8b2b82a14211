"""An event loop that jumps to its next timer instead of waiting for it. Timers of one instant keep their order."""

import asyncio
import itertools
from datetime import UTC, datetime
from heapq import heappop, heappush

EPOCH = 1_800_000_000
MAX_BUSY_TURNS = 20_000


class Broken(AssertionError):
    """An invariant does not hold."""


class _Call:
    """All that is needed of asyncio's handles, at a fraction of their cost."""

    __slots__ = ("args", "callback", "context")

    def __init__(self, callback, args, context):
        self.callback, self.args, self.context = callback, args, context

    def cancel(self):
        self.callback = None


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self._timers = []
        self._serial = itertools.count()
        self._busy_turns = 0

    def time(self):
        return self.now

    def timestamp(self, ahead=0):
        return datetime.fromtimestamp(EPOCH + int(self.now) + ahead, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def get_debug(self):
        return False

    def create_future(self):
        return asyncio.Future(loop=self)

    def call_soon(self, callback, *args, context=None):
        self._ready.append(call := _Call(callback, args, context))
        return call

    def call_later(self, delay, callback, *args, context=None):
        heappush(self._timers, (self.now + delay, next(self._serial), call := _Call(callback, args, context)))
        return call

    def call_at(self, when, callback, *args, context=None):
        heappush(self._timers, (when, next(self._serial), call := _Call(callback, args, context)))
        return call

    def keep_busy(self):
        """Count a turn of the loop or a look at the clock. There are only so many between two waits."""
        self._busy_turns += 1
        if self._busy_turns == MAX_BUSY_TURNS:
            raise Broken("the controller spins without waiting for anything")

    def _run_once(self):
        ready, timers = self._ready, self._timers
        self.keep_busy()
        if not ready and timers and timers[0][0] > self.now:
            self.now, self._busy_turns = timers[0][0], 0
        while timers and timers[0][0] <= self.now:
            ready.append(heappop(timers)[2])
        for _ in range(len(ready)):
            if (call := ready.popleft()).callback is None:
                continue
            try:
                if call.context is None:
                    call.callback(*call.args)
                else:
                    call.context.run(call.callback, *call.args)
            except Exception as error:
                self.call_exception_handler({"exception": error})

    def _write_to_self(self):
        """There is no other thread to wake this one."""
