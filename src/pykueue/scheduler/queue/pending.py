"""The order of the Workloads that wait in one ClusterQueue."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from pykueue.api.policies import ClusterQueuePolicySpec
from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached, Wait, expiry_of
from pykueue.scheduler.queue.entry import PendingEntry, Report
from pykueue.scheduler.queue.limits import LimitCheck, LocalQueueLimits, Scope, time_left
from pykueue.scheduler.queue.parked import Failure
from pykueue.scheduler.queue.ranking import Ranker
from pykueue.scheduler.queue.subqueue import LimitedSubQueue, SubQueue
from pykueue.scheduler.queue.usage import FairSharingUsage, Users
from pykueue.scheduler.queue.user_tree import Order, with_usage
from pykueue.scheduler.queue.users import PerUserSubQueue
from pykueue.scheduler.records import Pending, Shape, queue_key, submission_key, turn_order

_TRIED_AS = attrgetter("shape", "check_failed", "time_limit", "local_queue")
_REQUEUED_AT_ONCE = 500
_FOR_BUDGET = WaitReason.HELD_BY_BUDGET, WaitReason.EXCEEDS_BUDGET


class KeysByShape(dict[Shape, dict[str, None]]):
    """An ordered set of Workloads' keys for each shape."""

    def add(self, workload: Pending) -> None:
        self.setdefault(workload.shape, {})[workload.key] = None

    def discard(self, workload: Pending) -> None:
        if (keys := self.get(workload.shape)) is not None:
            keys.pop(workload.key, None)
            if not keys:
                del self[workload.shape]


class PendingQueue:
    """The waiting Workloads of one ClusterQueue. It owns their order, which are parked, and what each was told.

    Workloads of one shape stand or fall together, so only the first of each shape competes to be the head. A shape that
    fails is parked, until a wake-up finds that it could start.
    """

    def __init__(
        self, name: str, limits: LimitCheck, past: FairSharingUsage, on_limited: Callable[[str], None]
    ) -> None:
        """`on_limited` takes the key of a Workload that is found at a limit."""
        self._name, self._limits, self._past_usage, self._on_limited = name, limits, past.usage, on_limited
        self.users = Users(limits, past)
        self.entries: dict[str, PendingEntry] = {}
        self.subqueues: dict[str, SubQueue] = {}
        self.unqueued: dict[str, PendingEntry] = {}
        """The entries whose sub-queue an edit has done away with. A cycle first queues them again, with pauses."""
        self.per_local_queue = False
        """Admission fair sharing: the LocalQueue that has used least goes first."""
        self._limited: dict[str, LimitedSubQueue] = {}
        self._stale_reasons = KeysByShape()
        self.ranker = Ranker()

    def add(self, entry: PendingEntry, parked: Failure | None = None) -> Wait | None:
        """Queue an entry. Returns what to tell the Workload if its shape is parked, or a limit refuses it."""
        entry.workload = workload = self._stamped(entry.workload, entry)
        limits, has_users = self._limits.of(workload), self._has_users(workload)
        self.entries[workload.key] = entry
        entry.time_left = time_left(workload, limits)
        if self.ranker.is_on or workload.ranking:
            entry.workload = workload = self.ranker.ranked(workload, entry.time_left)
            self.ranker.forget(workload)
            self.ranker.track(workload)
        if workload.ineligible:
            return None
        if (limits or has_users) and (refusal := self._limits.refusal(workload)):
            return self._report_limit(entry, refusal)
        if entry.hold:
            return self._report_limit(entry, entry.hold)
        name = workload.local_queue if self.per_local_queue or limits else ""
        if name not in self.subqueues and has_users:
            own, usage_of = limits or LocalQueueLimits(Scope("LocalQueue", name)), partial(self.users.usage, name)
            self.subqueues[name] = self._limited[name] = PerUserSubQueue(own, self.entries, self._limits, usage_of)
        elif name not in self.subqueues and limits:
            self.subqueues[name] = self._limited[name] = LimitedSubQueue(limits, self.entries, self._limits)
        elif name not in self.subqueues:
            self.subqueues[name] = SubQueue(name, self.entries)
        entry.subqueue, subqueue, failure = name, self.subqueues[name], parked or self._failure_of(workload.shape)
        subqueue.add(entry)
        if failure and workload.shape not in subqueue.parked.failures:
            subqueue.park(workload.shape, failure)
            if any(each.parked.is_awake for each in self.subqueues.values()):  # it may have room by now
                subqueue.parked.wake()
        if workload.stale_reason and entry.reported is None:
            if failure and failure.wait:
                return _as_equivalent(failure.wait, workload.key)
            self._stale_reasons.add(workload)
        return None

    def remove(self, key: str) -> PendingEntry:
        entry = self.entries[key]
        if entry.subqueue is not None:
            subqueue, entry.subqueue = self.subqueues[entry.subqueue], None
            subqueue.remove(entry)
            if not subqueue.by_shape:
                del self.subqueues[subqueue.name]
                self._limited.pop(subqueue.name, None)
        self._stale_reasons.discard(entry.workload)
        self.unqueued.pop(key, None)
        if entry.workload.ranking:
            self.ranker.forget(entry.workload)
        return self.entries.pop(key)

    def update(self, new: Pending) -> Wait | None:
        """Replace a Workload's record, and forget the attempts that no longer apply to it."""
        new = self._stamped(new, self.entries[new.key])
        parked = self._failure_of(new.shape) if new.check_failed else None  # a check's veto is no cause for an attempt
        entry = self.remove(new.key)
        old, entry.workload = entry.workload, new
        if _TRIED_AS(old) != _TRIED_AS(new):
            entry.next_flavors = entry.reported = entry.last_fit = None
        elif new.stale_reason and not old.stale_reason:
            entry.reported = None
        return self.add(entry, parked)

    def _has_users(self, workload: Pending) -> bool:
        limits = self._limits.of(workload)
        return bool(self._limits.per_user or (limits and limits.per_user))

    def _stamped(self, workload: Pending, entry: PendingEntry) -> Pending:
        """The record with the shape by which this queue files it."""
        shape = workload.shape
        user = workload.user if workload.user and not shape.replaces and self._has_users(workload) else ""
        if user == shape.user and entry.barred == shape.barred:
            return workload
        return replace(workload, shape=replace(shape, user=user, barred=entry.barred))

    def set_cover(self, key: str, hold: LimitReached | None, barred: tuple[tuple[str, str], ...]) -> Wait | None:
        """Take in what its Budgets allow a Workload. One that is released is told so only by `report_budget_over`."""
        entry = self.entries[key]
        if hold and entry.hold:
            entry.reported = None
        entry.hold, entry.barred = hold, barred
        return self.update(entry.workload)

    def report_budget_over(self, key: str) -> Wait | None:
        entry = self.entries[key]
        is_untold = entry.reported is None or entry.reported.reason in _FOR_BUDGET
        return self._report_anew(entry) if is_untold and not entry.hold else None

    def pass_over(self, entry: PendingEntry) -> None:
        """Set one Workload aside until its record changes."""
        self.update(replace(entry.workload, ineligible=True))

    def split_by_local_queue(self, wanted: bool) -> None:
        if wanted != self.per_local_queue:
            self.per_local_queue = wanted
            self._dissolve(list(self.subqueues))
            self.requeue_some()

    def apply_policy(self, local_queue: str) -> list[Wait]:
        """Queue a LocalQueue's Workloads anew after its policy has changed. Returns what to tell the first of them."""
        self._dissolve([local_queue if local_queue in self.subqueues else ""])
        self.unqueued |= {key: each for key, each in self.entries.items() if each.workload.local_queue == local_queue}
        return self.requeue_some()

    def set_order(self, policy: ClusterQueuePolicySpec, capacity: Mapping[str, int]) -> None:
        """Take in a policy and the quota of each resource. If they change the order, all are `unqueued`."""
        if self.ranker.configure(policy, capacity):
            self.unqueue_all()

    def unqueue_all(self) -> None:
        self._dissolve(list(self.subqueues))
        self.unqueued = self.entries.copy()

    def update_users(self, now: float) -> None:
        """Take in what users have come to hold, and what they have used by now."""
        for local_queue, user in self.users.update(now):
            for subqueue in self._limited.values() if self._limits.per_user else [self._limited.get(local_queue)]:
                if isinstance(subqueue, PerUserSubQueue):
                    subqueue.refresh(user)

    def promote_overdue(self, now: float) -> list[Wait]:
        """Move the Workloads that have become overdue to their new places. Returns what to tell them."""
        return [wait for key in self.ranker.advance(now) if (wait := self.update(self.entries[key].workload))]

    @property
    def has_overdue(self) -> bool:
        """Whether a Workload is overdue that could start if others made room."""
        for key in self.ranker.overdue:
            entry = self.entries[key]
            if entry.subqueue is not None and not entry.workload.shape.invalid:
                reported = self.subqueues[entry.subqueue].first_of(entry.workload.shape).reported
                if reported is None or not reported.reason.traits.permanent:
                    return True
        return False

    def requeue_some(self) -> list[Wait]:
        """Give some of the `unqueued` their sub-queues. Returns what to tell them."""
        waits = []
        for key in list(islice(self.unqueued, _REQUEUED_AT_ONCE)):
            entry = self.unqueued.pop(key)
            self._stale_reasons.discard(entry.workload)
            if outdated := entry.reported_a_limit:
                entry.reported = None
            if wait := self.add(entry) or (self._report_released(entry) if outdated else None):
                waits.append(wait)
        return waits

    def _dissolve(self, names: list[str]) -> None:
        for name in names:
            self.subqueues.pop(name, None)
            self._limited.pop(name, None)
        for key, entry in self.entries.items():
            if entry.subqueue is not None and entry.subqueue not in self.subqueues:
                entry.subqueue, self.unqueued[key] = None, entry

    # The order

    def position(self, local_queue: str, key: Order, sticky: str = "") -> tuple[float, bool, Order]:
        """The one order of the queue: the LocalQueue that has used least, then the last preemptor, then the key."""
        return self._past_usage(local_queue) if self.per_local_queue else 0.0, key[-1] != sticky, key

    def order_key(self, workload: Pending) -> Order:
        """A Workload's queue key, with its user's recent usage if the whole ClusterQueue goes by that."""
        return with_usage(queue_key(workload), self.users.usage("", workload.user))

    def head(self, sticky: str) -> PendingEntry | None:
        """The first Workload that is ready to be tried. `sticky` is the key of the last preemptor, if any."""
        preemptor = self.entries[sticky] if sticky and self.is_ready(self.entries[sticky]) else None
        if not (self.per_local_queue or self._limited):
            first = only.front() if (only := self.subqueues.get("")) else None
            return preemptor or (self.entries[first.key] if first else None)
        fronts = [self.entries[key.key] for each in self.subqueues.values() if (key := each.front())]
        return min(
            [*fronts, preemptor] if preemptor else fronts,
            key=lambda each: self.position(each.workload.local_queue, self.order_key(each.workload), sticky),
            default=None,
        )

    def first_ready(self, most: int) -> list[PendingEntry]:
        """The first Workloads that are ready to be tried, in order."""
        entries = (
            self.entries[key.key]
            for subqueue in self.subqueues.values()
            for leader in islice(subqueue.allowed(), most)
            for key in subqueue.by_shape[leader.shape][:most]
        )
        line = sorted(entries, key=lambda each: self.position(each.workload.local_queue, self.order_key(each.workload)))
        return list(islice(filter(self.is_ready, line), most))

    def in_order(self, sticky: str, joining: Pending | None = None) -> list[Pending]:
        """Every Workload, ready or not, in the order of `position`. `joining` need not be in the queue yet."""
        waiting = {key: entry.workload for key, entry in self.entries.items()}
        waiting |= {joining.key: joining} if joining else {}
        unranked = [*self.unqueued, *([joining.key] if joining else [])]
        ranked = waiting | {key: self.ranked(waiting[key]) for key in unranked}
        keys = {key: self.order_key(each) for key, each in ranked.items()}
        own_order: defaultdict[str, list[tuple[Order, str]]] = defaultdict(list)
        for each in ranked.values():
            if (limits := self._limits.of(each)) and limits.by_submission:
                own_order[each.local_queue].append((submission_key(each), each.key))
            elif limits and limits.per_user:
                usage = self.users.usage(each.local_queue, each.user)
                own_order[each.local_queue].append((with_usage(queue_key(each), usage), each.key))
        for members in own_order.values():  # such a LocalQueue keeps its places, but fills them in its own order
            places = sorted(keys[key] for _, key in members)
            for (_, key), place in zip(sorted(members), places, strict=True):
                keys[key] = (*place[:-1], key)
        return sorted(waiting.values(), key=lambda each: self.position(each.local_queue, keys[each.key], sticky))

    def ranked(self, workload: Pending) -> Pending:
        """A record with the ranking that it has in this queue, or would have."""
        return self.ranker.ranked(workload, time_left(workload, self._limits.of(workload)))

    def first_turn(self, now: float) -> tuple[float, float, str]:
        """The best turn order in the queue, ready or parked. It is all zeros if there is none."""
        firsts = (self.entries[each.leaders[0].key].workload for each in self.subqueues.values())
        return min(((*turn_order(each, now), each.uid) for each in firsts), default=(0, 0.0, ""))

    # Parking

    @property
    def shapes(self) -> int:
        return sum([len(each.by_shape) for each in self.subqueues.values()]) + len(self.unqueued)

    @property
    def parked_shapes(self) -> int:
        return sum([len(each.parked.failures) for each in self.subqueues.values()])

    def is_ready(self, entry: PendingEntry) -> bool:
        if entry.subqueue is None:
            return False
        subqueue = self.subqueues[entry.subqueue]
        if entry.workload.shape in subqueue.parked.failures and entry is not subqueue.parked.candidate:
            return False
        return not subqueue.limit_on(entry.workload)

    def has_others_to_try(self, claimant: str) -> bool:
        """Whether anybody but the claimant and those who were preempted is ready, or may yet be put forward."""
        return any(
            subqueue.parked.is_awake
            or any(each.key != claimant and not self.entries[each.key].was_preempted for each in subqueue.ready)
            for subqueue in self.subqueues.values()
        )

    def park(self, entry: PendingEntry, failure: Failure) -> list[Wait]:
        """Set a Workload's shape aside. Returns what to tell the others of that shape."""
        workload = entry.workload
        for each in self.subqueues.values():
            each.park(workload.shape, failure)
        stale = self._stale_reasons.pop(workload.shape, ())
        return [_as_equivalent(failure.wait, key) for key in stale if key != workload.key] if failure.wait else []

    def unpark(self, key: str) -> bool:
        """Make a Workload's shape ready. Returns whether it was parked."""
        shape = self.entries[key].workload.shape
        return sum(each.unpark(shape) for each in self.subqueues.values()) > 0

    def unpark_all(self) -> None:
        for subqueue in self.subqueues.values():
            for shape in list(subqueue.parked.failures):
                subqueue.unpark(shape)

    def forget_failures(self) -> None:
        if self.parked_shapes > _REQUEUED_AT_ONCE:
            self._dissolve(list(self.subqueues))
        self.unpark_all()

    def wake(self, sticky: str) -> None:
        """Start a search of the parked. The last preemptor is simply ready, as it goes first whatever its place."""
        if sticky in self.entries:
            self.unpark(sticky)
        for subqueue in self.subqueues.values():
            subqueue.parked.wake()

    def _failure_of(self, shape: Shape) -> Failure | None:
        for subqueue in self.subqueues.values():
            if failure := subqueue.parked.failures.get(shape):
                return failure
        return None

    # Limits and reports

    def limit_on(self, workload: Pending) -> LimitReached | None:
        """The limit that keeps a Workload from being tried. The Workload need not be in the queue."""
        check, entry = self._limits, self.entries.get(workload.key)
        if entry is not None and entry.hold:
            return check.refusal(workload) or entry.hold
        if not (check.of(workload) or check.per_user):
            return None
        limited = self._limited.get(workload.local_queue if self.per_local_queue or check.of(workload) else "")
        return check.refusal(workload) or (limited.limit_on(workload) if limited else check.reached(workload))

    @property
    def has_limits(self) -> bool:
        return bool(self._limited)

    def limit_expiry(self) -> float:
        """When a limit next expires that stops the first Workload of a sub-queue, or more are to be told."""
        reached = (each.limit_on(self.entries[each.leaders[0].key].workload) for each in self._limited.values())
        untold = (each.more_to_tell_at for each in self._limited.values())
        return min((*map(expiry_of, filter(None, reached)), *untold), default=math.inf)

    def report_limits(self, now: float) -> Iterator[Wait]:
        """Tell the Workloads that have reached a limit, and those that are no longer at one."""
        for limited in self._limited.values():
            for entry, reached in limited.newly_limited(now):
                if wait := self._report_limit(entry, reached):
                    yield wait
            yield from filter(None, map(self._report_anew, limited.newly_released(now)))

    def report(self, entry: PendingEntry, report: Report) -> bool:
        """Note the outcome of an attempt. Returns whether it is news to the Workload."""
        if entry.reported == report:
            return False
        self._set_report(entry, report)
        return True

    def _set_report(self, entry: PendingEntry, report: Report | None) -> None:
        entry.reported = report
        if entry.subqueue is not None:
            self.subqueues[entry.subqueue].note_report(entry)

    def _report_limit(self, entry: PendingEntry, reached: LimitReached) -> Wait | None:
        self._stale_reasons.discard(entry.workload)
        self._on_limited(entry.workload.key)
        is_news = self.report(entry, Report(reached.reason, limit=type(reached)))
        return Wait(entry.workload.key, self._name, reached.reason, (reached,)) if is_news else None

    def _report_anew(self, entry: PendingEntry) -> Wait | None:
        """What to tell a Workload that has passed one limit, and may be at another."""
        reached = self.limit_on(entry.workload)
        return self._report_limit(entry, reached) if reached else self._report_released(entry)

    def _report_released(self, entry: PendingEntry) -> Wait:
        """What to tell a Workload that is no longer at a limit, but has not been tried."""
        self._set_report(entry, None)
        key, failure = entry.workload.key, self._failure_of(entry.workload.shape)
        if failure and failure.wait:
            return _as_equivalent(failure.wait, key)
        return Wait(key, self._name, WaitReason.VETOED, tried=False)


def _as_equivalent(failure: Wait, key: str) -> Wait:
    return Wait(key, failure.cluster_queue, failure.reason, failure.obstacles, tried=False)
