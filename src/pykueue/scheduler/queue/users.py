"""The sub-queue in which each user has limits of their own, or a place that depends on their recent usage."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.limits import Limit, LimitCheck, LocalQueueLimits, OutOfTurn
from pykueue.scheduler.queue.subqueue import ByCappedNeeds, LimitedSubQueue, RetellingRate
from pykueue.scheduler.queue.user_tree import Order, Standing, with_usage
from pykueue.scheduler.records import Pending, QueueKey, Shape, queue_key, submission_key

_ABOUT_TO_START = WaitReason.WAITING_FOR_PREEMPTED, WaitReason.WAITING_FOR_PODS_READY


@dataclass(slots=True)
class _User:
    """One user's part of a sub-queue."""

    limit: Limit | None
    unreported: ByCappedNeeds
    """The Workloads that are to be told at once if they reach this limit: they show no reason, or hold a claim."""
    outdated: ByCappedNeeds
    """Those that show another reason, and are told at a set rate."""
    line: list[Order] = field(default_factory=list)
    """All their Workloads, sorted."""
    shown: Order | None = None
    """Their item among the sub-queue's firsts."""


class PerUserSubQueue(LimitedSubQueue):
    """A sub-queue that sees nothing of a user who is at a limit. It owns each user's line and `Standing`.

    Whatever happens to one user touches only that user's row in each tree. Slices, whose needs are partly held already,
    are filed with the Workloads that have no submitter, and tested one by one.
    """

    standings: dict[str, Standing]

    def __init__(
        self,
        limits: LocalQueueLimits,
        entries: Mapping[str, PendingEntry],
        check: LimitCheck,
        usage_of: Callable[[str], float | None],
    ) -> None:
        """`usage_of` gives a user's recent usage, or None if the order does not go by that."""
        self.standings = {}
        super().__init__(limits, entries, check)
        self._usage_of, self._in_order = usage_of, limits.by_submission or check.strict
        self._users: dict[str, _User] = {}
        self._firsts = self._submitted if limits.by_submission else []
        """The first Workload of each user who is not held, sorted."""
        self._changed: dict[str, None] = {}
        """The users who may have `unreported` Workloads at their limit."""
        self._to_retell: dict[str, None] = {}
        """The same for the `outdated`, in the order of their turns."""
        self._holds = RetellingRate()
        self.held_for_user = ByCappedNeeds(self._capped, 1, self.standings)
        """The leaders whose last report names their user's limit. They are not in `held`."""

    def add(self, entry: PendingEntry) -> None:
        if (name := entry.workload.shape.user) not in self._users:
            unreported, outdated = ByCappedNeeds(self._capped, -1), ByCappedNeeds(self._capped, -1)
            self._users[name] = _User(self._check.of_user(self.name, name), unreported, outdated)
            self.refresh(name)
        super().add(entry)

    def remove(self, entry: PendingEntry) -> None:
        super().remove(entry)
        key, name = entry.workload.key, entry.workload.shape.user
        self._users[name].unreported.discard(key)
        self._users[name].outdated.discard(key)
        self.held_for_user.discard(key)
        if name and not self._users[name].line:
            del self._users[name], self.standings[name]
            self._changed.pop(name, None)
            self._to_retell.pop(name, None)

    def refresh(self, name: str) -> None:
        """Take in a change of a user's usage, or of their first Workload."""
        if (user := self._users.get(name)) is None:
            return
        left = None if self._is_stopped(user) else self._check.caps_left(user.limit) if user.limit else {}
        standing = Standing(left, self._usage_of(name))
        if standing != self.standings.get(name):
            self.standings[name], self._changed[name] = standing, None
            indexes = (each.trees.values() for each in (self.parked.index, self.passers) if each is not None)
            for tree in chain((self.ready_by_needs.tree, self.held.tree, self.held_for_user.tree), *indexes):
                tree.refresh(name)
        first = self._place(user.line[0], standing) if user.line and left is not None else None
        if first != user.shown:
            if user.shown is not None:
                del self._firsts[bisect_left(self._firsts, user.shown)]
            if first is not None:
                insort(self._firsts, first)
            user.shown = first

    def order_of(self, key: QueueKey) -> Order:
        return with_usage(key, self.standings[self._at(key.key).shape.user].usage)

    def limit_on(self, workload: Pending) -> LimitReached | None:
        return self._user_limit_on(workload) or self._own_limit_on(workload)

    def left_beside(self, head: Pending) -> tuple[Mapping[str, int] | None, dict[str, Standing]]:
        left, user = super().left_beside(head)[0], self._users.get(head.user)
        if user is None or user.limit is None:
            return left, {}
        own = None if self._check.is_full(user.limit, head) else self._check.caps_left(user.limit, head)
        return left, {head.user: self.standings[head.user]._replace(caps_left=own)}

    # Reports

    def note_report(self, entry: PendingEntry) -> None:
        workload, user = entry.workload, self._users[entry.workload.shape.user]
        self.held.discard(workload.key)
        self.held_for_user.discard(workload.key)
        super().note_report(entry)
        wanted = None
        if user.limit is not None and not _was_told_of_user(entry):
            is_urgent = entry.reported is None or entry.reported.reason in _ABOUT_TO_START
            wanted = user.unreported if is_urgent else user.outdated
            wanted.add(workload)
            self._changed[workload.shape.user] = None
        for other in (each for each in (user.unreported, user.outdated) if each is not wanted):
            other.discard(workload.key)

    def newly_limited(self, now: float) -> Iterator[tuple[PendingEntry, LimitReached]]:
        yield from list(self._at_user_limit(key for key in self._slices if not _was_told_of_user(self._entries[key])))
        while self._changed:
            name = next(iter(self._changed))
            if not (found := list(islice(self._held_among(name, self._users[name].unreported), 500))):
                self._to_retell[name] = self._changed.pop(name)
            yield from found
        yield from self._holds.take(self._outdated_in_turn(), now)
        yield from super().newly_limited(now)

    @property
    def more_to_tell_at(self) -> float:
        return min(super().more_to_tell_at, self._holds.more_at)

    def _outdated_in_turn(self) -> Iterator[tuple[PendingEntry, LimitReached]]:
        """One user's after another's. Whoever has begun goes to the back, so a long line keeps nobody else waiting."""
        while self._to_retell:
            name = next(iter(self._to_retell))
            self._to_retell[name] = self._to_retell.pop(name)
            yield from self._held_among(name, self._users[name].outdated)
            del self._to_retell[name]

    def _held_among(self, name: str, among: ByCappedNeeds) -> Iterator[tuple[PendingEntry, LimitReached]]:
        left = self.standings[name].caps_left
        return self._at_user_limit(among.places if left is None else (each.key for each in among.beyond(left)))

    def _at_user_limit(self, keys: Iterable[str]) -> Iterator[tuple[PendingEntry, LimitReached]]:
        entries = map(self._entries.__getitem__, keys)
        return ((each, limit) for each in entries if (limit := self._user_limit_on(each.workload)))

    def _released(self) -> Iterator[PendingEntry]:
        told = (self._entries[order[-1]] for order in self.held_for_user.within({}))
        return chain((each for each in told if not self._user_limit_on(each.workload)), super()._released())

    def _note_held(self, leader: PendingEntry) -> None:
        (self.held_for_user if _was_told_of_user(leader) else self.held).add(leader.workload)

    def _change_leader(self, shape: Shape, old: QueueKey | None, new: QueueKey | None) -> None:
        if old is not None:
            self.held_for_user.discard(old.key)
        super()._change_leader(shape, old, new)

    # Each user's line

    def _user_limit_on(self, workload: Pending) -> LimitReached | None:
        user = self._users.get(workload.user)
        if (limit := user.limit if user else self._check.of_user(self.name, workload.user)) is None:
            return None
        if (reached := self._check.test(limit, workload)) or workload.shape.replaces:
            return reached
        behind = self._in_order and user and user.line and user.line[0] < self._key(workload) and self._is_stopped(user)
        return OutOfTurn(limit.scope) if behind else None

    def _is_stopped(self, user: _User) -> bool:
        """Whether none of a user's Workloads may start. Where order is strict, their first speaks for all."""
        if user.limit is not None and self._in_order and user.line:
            return self._check.test(user.limit, self._at(user.line[0][-1])) is not None
        return self._check.is_full(user.limit)

    def _key(self, workload: Pending) -> Order:
        return submission_key(workload) if self._limits.by_submission else queue_key(workload)

    def _place(self, key: Order, standing: Standing) -> Order:
        return key if self._limits.by_submission else with_usage(key, standing.usage)

    def _join_line(self, workload: Pending) -> None:
        line, key = self._users[workload.shape.user].line, self._key(workload)
        insort(line, key)
        if line[0] is key:
            self.refresh(workload.shape.user)

    def _leave_line(self, workload: Pending) -> None:
        line = self._users[workload.shape.user].line
        del line[at := bisect_left(line, self._key(workload))]
        if at == 0:
            self.refresh(workload.shape.user)

    def _first(self) -> Pending | None:
        return self._at(self._firsts[0][-1]) if self._firsts else None

    def _first_before(self, workload: Pending) -> Pending | None:
        place = with_usage(queue_key(workload), self._usage_of(workload.user))
        return self._first() if self._firsts and self._firsts[0] < place else None


def _was_told_of_user(entry: PendingEntry) -> bool:
    return entry.reported is not None and entry.reported.reason is WaitReason.HELD_BY_USER_LIMIT
