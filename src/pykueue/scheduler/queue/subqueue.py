"""The parts of a pending queue: sub-queues that keep their Workloads in order, by shape."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from heapq import merge
from itertools import chain, groupby, islice
from operator import le, lt
from typing import TypeVar

from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.index import Lack, NeedsIndex
from pykueue.scheduler.queue.limits import LimitCheck, LocalQueueLimits, OutOfTurn, ResourceCapReached
from pykueue.scheduler.queue.parked import Failure, ParkedShapes
from pykueue.scheduler.queue.user_tree import Order, Standing, UserTree
from pykueue.scheduler.records import Pending, QueueKey, Shape, least_needs, queue_key, submission_key

_RETOLD_AT_ONCE, _RETOLD_PER_SECOND = 100, 10

T = TypeVar("T")


class SubQueue:
    """One LocalQueue's part of a pending queue or, without a name, the part of all that need none of their own."""

    standings: Mapping[str, Standing] | None = None
    """Set if users are limited or ordered."""

    def __init__(self, name: str, entries: Mapping[str, PendingEntry]) -> None:
        """`entries` is a live view of the pending queue."""
        self.name, self._entries = name, entries
        self.by_shape: dict[Shape, list[QueueKey]] = {}
        self.leaders: list[QueueKey] = []
        """The first Workload of each shape."""
        self.ready: list[QueueKey] = []
        """The leaders that are not parked. Like the other lists, it is sorted."""
        self.parked = ParkedShapes(NeedsIndex(self.standings))
        self.passers: NeedsIndex | None = None
        """Under backfill, every Workload: any of a shape may be the one that is short enough to pass."""

    def add(self, entry: PendingEntry) -> None:
        key, keys = queue_key(entry.workload), self.by_shape.setdefault(entry.workload.shape, [])
        if not keys or key < keys[0]:
            self._change_leader(entry.workload.shape, keys[0] if keys else None, key)
        insort(keys, key)
        self.note_report(entry)

    def remove(self, entry: PendingEntry) -> None:
        workload = entry.workload
        keys = self.by_shape[workload.shape]
        index = bisect_left(keys, queue_key(workload))
        key = keys.pop(index)
        if index == 0:
            self._change_leader(workload.shape, key, keys[0] if keys else None)
        if not keys:
            del self.by_shape[workload.shape]
        if self.passers is not None:
            self.passers.discard(workload.key)

    def first_of(self, shape: Shape) -> PendingEntry:
        return self._entries[self.by_shape[shape][0].key]

    def park(self, shape: Shape, failure: Failure) -> None:
        if keys := self.by_shape.get(shape):
            if shape not in self.parked.failures:
                self._change_ready(keys[0], None)
            self.parked.add(self.first_of(shape), failure)

    def unpark(self, shape: Shape) -> bool:
        """Make a shape ready. Returns whether it was parked."""
        if was_parked := shape in self.parked.failures:
            self.parked.remove(self.first_of(shape))
            self._change_ready(None, self.by_shape[shape][0])
        return was_parked

    def front(self) -> QueueKey | None:
        """The first Workload that may be tried: a ready one, or the candidate of the parked."""
        first, candidate = self._first_ready(), self.parked.candidate
        if candidate is None or self.limit_on(candidate.workload):
            return first
        key = queue_key(candidate.workload)
        return key if first is None or self.order_of(key) < self.order_of(first) else first

    def allowed(self) -> Iterator[Pending]:
        """The leaders that are ready and at no limit, in order."""
        return (self._entries[each.key].workload for each in self.ready)

    def order_of(self, key: QueueKey) -> Order:
        """The place of one of its Workloads among the others."""
        return key

    def limit_on(self, workload: Pending) -> LimitReached | None:
        """The limit that keeps a Workload from being tried, or the earlier Workload that must start first."""
        return None

    def in_turn(self) -> list[PendingEntry] | None:
        """The few Workloads that limits may let through. None if that is all that are within `caps_left`."""
        return None

    def caps_left(self) -> Mapping[str, int]:
        """How much more its Workloads may hold of each resource that has a cap."""
        return {}

    def left_beside(self, head: Pending) -> tuple[Mapping[str, int] | None, dict[str, Standing]]:
        """`caps_left` if a blocked head ran, or None if nothing more could. Then the standings that it would change."""
        return {}, {}

    def note_report(self, entry: PendingEntry) -> None:
        """Take in that `entry.reported` has changed."""
        if self.passers is not None:
            self.passers.add(entry, Lack.SLACK if entry.would_delay else Lack.ROOM)

    def index_passers(self) -> NeedsIndex:
        """The index of all its Workloads, which is kept from the first call on."""
        if self.passers is None:
            self.passers = NeedsIndex(self.standings)
            for key in chain.from_iterable(self.by_shape.values()):
                self.note_report(self._entries[key.key])
        return self.passers

    def _first_ready(self) -> QueueKey | None:
        return self.ready[0] if self.ready else None

    def _change_leader(self, shape: Shape, old: QueueKey | None, new: QueueKey | None) -> None:
        _replace(self.leaders, old, new)
        if old is None or shape not in self.parked.failures:
            self._change_ready(old, new)
        elif new is None:
            self.parked.remove(self._entries[old.key])
        else:
            self.parked.replace_first(self._entries[old.key], self._entries[new.key])

    def _change_ready(self, old: QueueKey | None, new: QueueKey | None) -> None:
        _replace(self.ready, old, new)


class ByCappedNeeds:
    """A set of Workloads, by what they need of the resources that have a cap."""

    def __init__(self, resources: list[str], sign: int = 1, standings: Mapping[str, Standing] | None = None) -> None:
        """With a `sign` of -1 a range is known by its largest needs, and not by its smallest."""
        self._resources, self._sign = resources, sign
        self.tree = UserTree([(resource, column) for column, resource in enumerate(resources, 1)], standings)
        self.places: dict[str, tuple[object, str]] = {}

    def add(self, workload: Pending) -> None:
        if workload.key not in self.places:
            needs, key = least_needs(workload.shape), queue_key(workload)
            amounts = [self._sign * needs.get(resource, 0) for resource in self._resources]
            place, user = ([amount.bit_length() for amount in amounts], key), workload.shape.user
            self.places[workload.key] = place, user
            self.tree.add(place, (key, *amounts), user)

    def discard(self, key: str) -> None:
        if found := self.places.pop(key, None):
            self.tree.remove(*found)

    def within(self, left: Mapping[str, int]) -> Iterator[Order]:
        most = [left.get(resource, math.inf) for resource in self._resources]
        return (row[0] for row in self.tree.matching(lambda row, _: all(map(le, row[1:], most))))

    def beyond(self, left: Mapping[str, int]) -> Iterator[QueueKey]:
        least = [-left.get(resource, math.inf) for resource in self._resources]
        return (row[0] for row in self.tree.matching(lambda row, _: any(map(lt, row[1:], least))))


class RetellingRate:
    """A bound on how many Workloads get a new reason. A limit can come and go with every release."""

    def __init__(self) -> None:
        self._paid_until = -math.inf
        self.more_at = math.inf
        """When to go on, if some were left over."""

    def take(self, due: Iterator[T], now: float) -> list[T]:
        """As many as may be told now."""
        since = max(self._paid_until, now - _RETOLD_AT_ONCE / _RETOLD_PER_SECOND)
        most = max(0, round((now - since) * _RETOLD_PER_SECOND))
        found = list(islice(due, most + 1))
        self.more_at = now + _RETOLD_AT_ONCE / _RETOLD_PER_SECOND if len(found) > most else math.inf
        self._paid_until = since + len(found[:most]) / _RETOLD_PER_SECOND
        return found[:most]


class LimitedSubQueue(SubQueue):
    """The sub-queue of a LocalQueue with a policy. A Workload at a limit is never a head, so it blocks nobody."""

    def __init__(self, limits: LocalQueueLimits, entries: Mapping[str, PendingEntry], check: LimitCheck) -> None:
        super().__init__(limits.scope.name, entries)
        self._limits, self._check = limits, check
        self._submitted: list[Order] = []
        """Sorted, and kept only where the order is by submission."""
        self._slices: dict[str, None] = {}
        """The Workloads that resize a running job. Only the caps apply to them."""
        of_users = (resource for rules in check.user_rules(self.name) for resource in rules.capped)
        self._capped = list(dict.fromkeys([*limits.caps, *of_users]))
        self.ready_by_needs = ByCappedNeeds(self._capped, 1, self.standings)
        self.held = ByCappedNeeds(self._capped, 1, self.standings)
        """The leaders whose last report names a limit."""
        self.unreported = ByCappedNeeds(list(limits.caps), -1)
        """The Workloads whose last report names none."""
        self._releases = RetellingRate()

    def add(self, entry: PendingEntry) -> None:
        super().add(entry)
        if entry.workload.shape.replaces:
            self._slices[entry.workload.key] = None
        else:
            self._join_line(entry.workload)

    def remove(self, entry: PendingEntry) -> None:
        super().remove(entry)
        self.unreported.discard(entry.workload.key)
        self.held.discard(entry.workload.key)
        if entry.workload.shape.replaces:
            del self._slices[entry.workload.key]
        else:
            self._leave_line(entry.workload)

    def limit_on(self, workload: Pending) -> LimitReached | None:
        return self._own_limit_on(workload)

    def _own_limit_on(self, workload: Pending) -> LimitReached | None:
        check, limits = self._check, self._limits
        if (reached := check.test(limits, workload)) or workload.shape.replaces:
            return reached
        if self._limits.by_submission:
            behind = bool(self._submitted) and self._submitted[0] < submission_key(workload)
            behind = behind or check.awaits_earlier(workload)
        else:
            behind = bool(check.strict and (first := self._first_before(workload)) and check.test(limits, first))
        return OutOfTurn(self._limits.scope) if behind else None

    def in_turn(self) -> list[PendingEntry] | None:
        if not self._limits.by_submission:
            reached = (first := self._first()) and self._own_limit_on(first)
            if not reached or (isinstance(reached, ResourceCapReached) and not self._check.strict):
                return None
        keys = [*self._slices, *(key for *_, key in self._submitted[:1])]
        return [self._entries[each.key] for each in sorted(map(self._at, keys), key=queue_key)]

    def caps_left(self) -> Mapping[str, int]:
        return self._check.caps_left(self._limits)

    def left_beside(self, head: Pending) -> tuple[Mapping[str, int] | None, dict[str, Standing]]:
        check, is_own = self._check, self._limits.scope.covers(head)
        return None if is_own and check.is_full(self._limits, head) else check.caps_left(self._limits, head), {}

    def note_report(self, entry: PendingEntry) -> None:
        super().note_report(entry)
        workload = entry.workload
        if not entry.reported_a_limit:
            self.held.discard(workload.key)
            self.unreported.add(workload)
            return
        self.unreported.discard(workload.key)
        if self.first_of(workload.shape) is entry:
            self._note_held(entry)

    def newly_limited(self, now: float) -> Iterator[tuple[PendingEntry, LimitReached]]:
        """The entries that are at a limit and have not been told so, each with that limit. The caller tells them."""
        while keys := self._next_unreported():
            yield from [(self._entries[key], reached) for key, reached in keys]

    def _next_unreported(self) -> list[tuple[str, LimitReached]]:
        keys: Iterable[str] = self.unreported.places
        if self.in_turn() is None:
            keys = (each.key for each in self.unreported.beyond(self.caps_left()))
        return list(islice(((key, reached) for key in keys if (reached := self.limit_on(self._at(key)))), 500))

    def newly_released(self, now: float) -> list[PendingEntry]:
        """The first entry of each shape that was told of a limit, and is no longer at that one, at a set rate."""
        return self._releases.take(self._released(), now)

    @property
    def more_to_tell_at(self) -> float:
        return self._releases.more_at

    def _released(self) -> Iterator[PendingEntry]:
        return (each for each in self._within_limits(self.held) if each.workload.key in self.held.places)

    def _note_held(self, leader: PendingEntry) -> None:
        self.held.add(leader.workload)

    def _join_line(self, workload: Pending) -> None:
        if self._limits.by_submission:
            insort(self._submitted, submission_key(workload))

    def _leave_line(self, workload: Pending) -> None:
        if self._limits.by_submission:
            del self._submitted[bisect_left(self._submitted, submission_key(workload))]

    def _first(self) -> Pending | None:
        """The first Workload that is not a slice."""
        return next((self._at(each.key) for each in self.leaders if each.key not in self._slices), None)

    def _first_before(self, workload: Pending) -> Pending | None:
        """The first Workload of all, if that is ahead of this one."""
        return self._at(self.leaders[0].key) if self.leaders[0] < queue_key(workload) else None

    def _within_limits(self, among: ByCappedNeeds) -> Iterator[PendingEntry]:
        """The Workloads of `among` that no limit stops, in queue order. Slices and `in_turn` count as among."""
        if (few := self.in_turn()) is not None:
            return (entry for entry in few if self.limit_on(entry.workload) is None)
        slices = sorted(self.order_of(queue_key(self._at(key))) for key in self._slices)
        keys = merge(among.within(self.caps_left()), slices)
        return (self._entries[key] for (*_, key), _ in groupby(keys) if self.limit_on(self._at(key)) is None)

    def allowed(self) -> Iterator[Pending]:
        within = (entry.workload for entry in self._within_limits(self.ready_by_needs))
        return (each for each in within if each.shape not in self.parked.failures)

    def _first_ready(self) -> QueueKey | None:
        return next(map(queue_key, self.allowed()), None)

    def _change_leader(self, shape: Shape, old: QueueKey | None, new: QueueKey | None) -> None:
        super()._change_leader(shape, old, new)
        if old is not None:
            self.held.discard(old.key)
        if new is not None and self._entries[new.key].reported_a_limit:
            self._note_held(self._entries[new.key])

    def _change_ready(self, old: QueueKey | None, new: QueueKey | None) -> None:
        super()._change_ready(old, new)
        if old is not None:
            self.ready_by_needs.discard(old.key)
        if new is not None:
            self.ready_by_needs.add(self._at(new.key))

    def _at(self, key: str) -> Pending:
        return self._entries[key].workload


def _replace(keys: list[QueueKey], old: QueueKey | None, new: QueueKey | None) -> None:
    if old is not None:
        del keys[bisect_left(keys, old)]
    if new is not None:
        insort(keys, new)
