"""The shapes that have failed, and how far a wake-up has got with them."""

from collections import OrderedDict
from typing import NamedTuple

from pykueue.scheduler.decisions import Wait
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.index import Lack, NeedsIndex, RuledOut
from pykueue.scheduler.records import Shape


class Failure(NamedTuple):
    """Why a shape is parked."""

    wait: Wait | None
    """None if the shape is invalid, which nothing can change."""
    lack: Lack = Lack.ROOM
    outbid: bool = False
    """It had victims, but an earlier turn took them."""


class ParkedShapes:
    """The parked shapes of one sub-queue, each with its first Workload. It owns their index and their wake-up.

    A wake-up makes no shape ready. It starts a search of the index, which puts forward one `candidate` for each cycle
    until none is left that could start. Then come the shapes whose reason may be out of date. `cycle.waking` does both.
    """

    def __init__(self, index: NeedsIndex) -> None:
        self.failures: dict[Shape, Failure] = {}
        self.index = index
        self.is_awake = self.is_searching = False
        self.candidate: PendingEntry | None = None
        """The parked Workload that competes with the ready ones to be the head."""
        self.tried: dict[Shape, PendingEntry] = {}
        """The shapes that have failed during this search. They stay out of the index until it ends."""
        self.misses = self.outbid = 0
        """How many of those were its candidates, and how many were outbid."""
        self.ruled_out = RuledOut()
        """The ranges that have failed during this search."""
        self.unexplained: OrderedDict[Shape, None] = OrderedDict()
        """The shapes that are to be tried even if they cannot start, for the sake of the reason."""
        self.explained_for: object = None
        """What the reasons of all the other shapes rest on."""

    def add(self, first: PendingEntry, failure: Failure) -> None:
        shape = first.workload.shape
        self.failures[shape] = failure
        self.unexplained.pop(shape, None)
        if self.candidate is first:
            self.candidate, self.misses = None, self.misses + self.is_searching
        if failure.wait is not None and self.is_searching:
            self.index.discard(first.workload.key)
            self.tried[shape] = first
            self.outbid += failure.outbid
        elif failure.wait is not None:
            self.index.add(first, failure.lack)

    def remove(self, first: PendingEntry) -> None:
        shape = first.workload.shape
        del self.failures[shape]
        if not self.failures:
            self.is_awake = self.is_searching = False
        self.index.discard(first.workload.key)
        self.tried.pop(shape, None)
        self.unexplained.pop(shape, None)
        if self.candidate is first:
            self.candidate = None

    def replace_first(self, old: PendingEntry, new: PendingEntry) -> None:
        shape = new.workload.shape
        if self.candidate is old:
            self.candidate = None
        if shape in self.tried:
            self.tried[shape] = new
        elif self.failures[shape].wait is not None:
            self.index.discard(old.workload.key)
            self.index.add(new, self.failures[shape].lack)
            self.unexplained[shape] = None

    def wake(self) -> None:
        """Start the search, or start it again from the front."""
        self.end_search()
        self.is_awake = self.is_searching = bool(self.failures)

    def end_search(self) -> None:
        self.is_searching, self.is_awake, self.candidate = False, bool(self.unexplained), None
        self.misses = self.outbid = 0
        self.ruled_out.clear()
        while self.tried:
            shape, first = self.tried.popitem()
            self.index.add(first, self.failures[shape].lack)
