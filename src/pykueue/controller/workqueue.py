"""Bounded concurrency: the queue of keys that a reconciler works through, and writes to many pods at once."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from pykueue.api.clock import Clock
from pykueue.kube import ApiError, Conflict, Fenced, KubeError, NotFound

log = logging.getLogger(__name__)

Reconcile = Callable[[str], Awaitable[float | None]]
"""Returns the time at which to look again even if nothing changes."""

Ticket = tuple[bool, int, str]
"""Whether it can wait, when it came, and the key."""

FIRST_RETRY = 0.01
LONGEST_RETRY = 15.0
Item = TypeVar("Item")

WRITES_AT_ONCE = 16
REST_PER_ITEM = 0.0002
"""Seconds. Many times what it takes to look at one pod."""


class WorkQueue:
    """Runs a reconciler's workers. It owns the keys that wait, and each key's timer and back-off."""

    def __init__(
        self,
        kind: str,
        reconcile: Reconcile,
        clock: Clock,
        *,
        workers: int,
        on_refusal: Callable[[str, ApiError], None] | None = None,
    ) -> None:
        """`on_refusal` is told when the API server starts to refuse a key's writes, or gives another reason."""
        self._on_refusal = on_refusal
        self._kind, self._reconcile, self._clock, self._workers = kind, reconcile, clock, workers
        self._waiting: asyncio.PriorityQueue[Ticket] = asyncio.PriorityQueue()
        self._wanted: dict[str, Ticket] = {}
        self._serial = itertools.count()
        self._busy: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, tuple[float, str]] = {}

    def add(self, key: str, *, urgent: bool = False) -> None:
        if key not in self._wanted or (urgent and self._wanted[key][0]):
            ticket = self._wanted[key] = not urgent, next(self._serial), key
            if key not in self._busy:
                self._waiting.put_nowait(ticket)

    def add_after(self, key: str, seconds: float) -> None:
        """Queue the key then, unless it has had a turn before."""
        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self.add, key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._workers):
                    tasks.create_task(self._work())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            _, _, key = ticket = await self._waiting.get()
            if self._wanted.get(key) is not ticket:
                continue  # an urgent ticket overtook it
            del self._wanted[key]
            self._busy.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            delay = await self._attempt(key)
            self._busy.remove(key)
            if key in self._wanted:
                self._waiting.put_nowait(self._wanted[key])
            elif delay is not None:
                self.add_after(key, delay)
            await asyncio.sleep(0)  # a long run of keys that need no write must not hog the loop

    async def _attempt(self, key: str) -> float | None:
        """Reconcile, and return the seconds until the next look."""
        try:
            again_at = await self._reconcile(key)
        except Exception as error:
            return self._back_off(key, error)
        self._failures.pop(key, None)
        return None if again_at is None else max(again_at - self._clock(), FIRST_RETRY)

    def _back_off(self, key: str, error: Exception) -> float:
        delay, reported = self._failures.get(key, (FIRST_RETRY / 2, ""))
        delay = min(2 * delay, LONGEST_RETRY)
        self._failures[key] = delay, str(error)
        subject = {"kind": self._kind, "key": key}
        if isinstance(error, Conflict | NotFound | Fenced):
            log.debug("overtaken, will retry: %s", error, extra=subject)
        elif str(error) != reported:
            log.warning("will retry: %s", error, extra=subject, exc_info=not isinstance(error, KubeError))
            if self._on_refusal is not None and isinstance(error, ApiError):
                self._on_refusal(key, error)
        return delay


async def for_each(items: Sequence[Item], write: Callable[[Item], Awaitable[object]]) -> None:
    """Write for several items at a time. The first error is raised once all have been tried."""
    remaining, errors = iter(items), []

    async def work() -> None:
        for item in remaining:
            try:
                await write(item)
            except Exception as error:
                errors.append(error)

    if len(items) > 1:
        await asyncio.gather(*(work() for _ in range(min(len(items), WRITES_AT_ONCE))))
    else:
        await work()
    if errors:
        raise errors[0]


async def rest_after(items: int) -> None:
    """Pause in proportion to the pods looked at. Each pod's event means a look at all, and this merges them."""
    await asyncio.sleep(items * REST_PER_ITEM)
