"""The sub-queue in which each user has limits of their own, or a place that depends on their recent usage."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.limits import Limit, LimitCheck, LocalQueueLimits, OutOfTurn
from pykueue.scheduler.queue.subqueue import ByCappedNeeds, LimitedSubQueue
from pykueue.scheduler.queue.user_tree import Order, Standing, with_usage
from pykueue.scheduler.records import Pending, QueueKey, Shape, queue_key, submission_key


@dataclass(slots=True)
class _User:
    """One user's part of a sub-queue."""

    limit: Limit | None
    unreported: ByCappedNeeds
    """The Workloads that have not been told of this limit."""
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
        """The users who may have Workloads that are yet to be told of their limit."""
        self.held_for_user = ByCappedNeeds(self._capped, 1, self.standings)
        """The leaders whose last report names their user's limit. They are not in `held`."""

    def add(self, entry: PendingEntry) -> None:
        if (name := entry.workload.shape.user) not in self._users:
            self._users[name] = _User(self._check.of_user(self.name, name), ByCappedNeeds(self._capped, -1))
            self.refresh(name)
        super().add(entry)

    def remove(self, entry: PendingEntry) -> None:
        super().remove(entry)
        key, name = entry.workload.key, entry.workload.shape.user
        self._users[name].unreported.discard(key)
        self.held_for_user.discard(key)
        if name and not self._users[name].line:
            del self._users[name], self.standings[name]
            self._changed.pop(name, None)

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
        if _was_told_of_user(entry):
            user.unreported.discard(workload.key)
        elif user.limit is not None:
            user.unreported.add(workload)
            self._changed[workload.shape.user] = None

    def newly_limited(self) -> Iterator[tuple[PendingEntry, LimitReached]]:
        yield from self._at_user_limit([key for key in self._slices if not _was_told_of_user(self._entries[key])])
        while self._changed:
            name = next(iter(self._changed))
            unreported, left = self._users[name].unreported, self.standings[name].caps_left
            keys = unreported.places if left is None else (each.key for each in unreported.beyond(left))
            if not (found := self._at_user_limit(keys)):
                del self._changed[name]
            yield from found
        yield from super().newly_limited()

    def _at_user_limit(self, keys: Iterable[str]) -> list[tuple[PendingEntry, LimitReached]]:
        entries = map(self._entries.__getitem__, keys)
        return list(islice(((each, limit) for each in entries if (limit := self._user_limit_on(each.workload))), 500))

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
