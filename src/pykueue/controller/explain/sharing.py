"""How questions share the process: callers take turns, and trials run in slices between the event loop's own work."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from pykueue.controller.loop import SLICE
from pykueue.explain.what_if import Pace

MAX_ANSWERED_AT_ONCE = 2
"""More than one, so that one caller's long question keeps nobody else waiting."""
MAX_WAITING = 256
"""The questions of all callers together, after which only a caller's first is let in."""
_SERVICE_ACCOUNT = "system:serviceaccount:"

Result = TypeVar("Result")


class TooManyQuestions(Exception):
    """A caller is to ask again in `retry_after` seconds."""

    def __init__(self, retry_after: int) -> None:
        super().__init__(f"too many of your questions are waiting; ask again in {retry_after} s")
        self.retry_after = retry_after


@dataclass(slots=True)
class _Caller:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    questions: int = 0
    last_took: float = 0.0
    rested_at: float = -math.inf


class Turns:
    """A fair queue of questions. It owns the count of each caller's.

    A caller has one question answered at a time, and then rests for as long as that took. So callers are served in
    rotation, and none gets more than half of the time.
    """

    def __init__(self, most_each: int) -> None:
        self._most_each = most_each
        self._slots = asyncio.Semaphore(MAX_ANSWERED_AT_ONCE)
        self._callers: dict[str, _Caller] = {}
        self._questions = 0

    @asynccontextmanager
    async def take(self, username: str) -> AsyncIterator[None]:
        """Wait for the user's turn. Raises `TooManyQuestions`."""
        # Whoever has one service account of a namespace can usually make more.
        name = username.rpartition(":")[0] if username.startswith(_SERVICE_ACCOUNT) else username
        caller, loop = self._callers.setdefault(name, _Caller()), asyncio.get_running_loop()
        if caller.questions >= (self._most_each if self._questions < MAX_WAITING else 1):
            raise TooManyQuestions(max(math.ceil(2 * caller.last_took), 1))
        caller.questions += 1
        self._questions += 1
        try:
            async with caller.turn:
                await asyncio.sleep(caller.rested_at - loop.time())
                async with self._slots:
                    started = loop.time()
                    try:
                        yield
                    finally:
                        caller.last_took = loop.time() - started
                        caller.rested_at = loop.time() + caller.last_took
        finally:
            caller.questions -= 1
            self._questions -= 1
            if not caller.questions:
                loop.call_later(caller.last_took, self._forget, name, caller.rested_at)

    def _forget(self, name: str, rested_at: float) -> None:
        if (caller := self._callers.get(name)) and not caller.questions and caller.rested_at == rested_at:
            del self._callers[name]


class _Abandoned(BaseException):
    """Ends the trials of a question that nobody waits for any more."""


class Slices(Pace):
    """Runs one question's trials in a thread, which waits for a turn of the event loop after each slice.

    A thread can be interrupted even where the scheduler has no pause. But one that never waited would take the
    interpreter back at each system call of the event loop, and so slow the webhooks many times over.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._abandoned = False
        self._pause_at = 0.0

    async def run(self, trials: Callable[[], Result]) -> Result:
        """If this is cancelled, the trials end at their next pause."""
        try:
            return await asyncio.to_thread(trials)
        finally:
            self._abandoned = True

    def pause(self) -> None:
        if self._abandoned:
            raise _Abandoned
        if time.monotonic() > self._pause_at:
            self.read(lambda: None)
            self._pause_at = time.monotonic() + SLICE

    def read(self, live: Callable[[], Result]) -> Result:
        async def on_the_loop() -> Result:
            return live()

        return asyncio.run_coroutine_threadsafe(on_the_loop(), self._loop).result()
