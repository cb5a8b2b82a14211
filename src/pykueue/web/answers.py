"""Answers that are costly for the cluster, and so are fetched once for all viewers, in the background."""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Generic, NamedTuple, TypeVar

from pykueue.kube import KubeError
from pykueue.web.errors import Unavailable

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

FRESH = 30.0
"""Seconds after which an answer that is still wanted is fetched again."""
KEPT = 300.0
"""Seconds for which an answer is kept after it was last wanted."""
PATIENCE = 60.0
REST = 3
"""After each question, the cluster is left alone for so many times as long as that took."""


class UsageQuestion(NamedTuple):
    """A `UsageQuery` about all that the dashboard watches."""

    since: float
    by: tuple[str, ...]
    resource: str = ""
    time_zone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Answer(Generic[V]):
    """The last value, and why the last attempt to renew it failed. Both are None until the first attempt has ended."""

    value: V | None = None
    as_of: datetime | None = None
    problem: Unavailable | None = None


@dataclass(slots=True)
class _Entry(Generic[V]):
    answer: Answer[V]
    wanted_at: float = -math.inf
    asked_at: float = -math.inf


class Answers(Generic[K, V]):
    """Owns the answers by question. One question is open at a time, however many viewers there are."""

    def __init__(self, ask: Callable[[K], Awaitable[V]]) -> None:
        self._ask = ask
        self._entries: dict[K, _Entry[V]] = {}
        self._due: asyncio.PriorityQueue[tuple[bool, int, K]] = asyncio.PriorityQueue()
        self._turns = itertools.count()

    def get(self, question: K) -> Answer[V]:
        """What is known now. A question whose answer is old joins the line, and a new one goes ahead of those."""
        entry = self._entries.setdefault(question, _Entry(Answer()))
        entry.wanted_at = time.monotonic()
        if entry.wanted_at - entry.asked_at > FRESH:
            self._due.put_nowait((entry.asked_at > -math.inf, next(self._turns), question))
            entry.asked_at = math.inf
        return entry.answer

    async def run(self) -> None:
        while True:
            (*_, question), started = await self._due.get(), time.monotonic()
            if (entry := self._entries[question]).wanted_at > started - KEPT:
                entry.answer = await self._renewed(question, entry.answer)
            entry.asked_at = now = time.monotonic()
            self._entries = {
                key: each for key, each in self._entries.items() if max(each.wanted_at, each.asked_at) > now - KEPT
            }
            await asyncio.sleep(min(REST * (now - started), FRESH))

    async def _renewed(self, question: K, old: Answer[V]) -> Answer[V]:
        try:
            async with asyncio.timeout(PATIENCE):
                return Answer(await self._ask(question), datetime.now(UTC))
        except KubeError as error:
            return replace(old, problem=Unavailable.of(error))
        except TimeoutError:
            return replace(old, problem=Unavailable("Failed", "The cluster did not answer in time."))
        except Exception:  # one object must not end the watches of all viewers
            log.exception("cannot answer %r", question)
            return replace(old, problem=Unavailable("Failed", "The dashboard failed to work this out. See its log."))
