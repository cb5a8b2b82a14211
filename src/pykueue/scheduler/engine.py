"""The scheduler's state, and the only way in: describe the world, then run cycles until none is due."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.scheduler.assignment.flavors import Nomination
from pykueue.scheduler.cycle.cycle import Cycle, CycleError
from pykueue.scheduler.decisions import AssignNodes, Decision, Preempt, Reserve, WaitReason
from pykueue.scheduler.nodes.reservations import NodeReservations
from pykueue.scheduler.nodes.second_pass import SecondPasses
from pykueue.scheduler.policy import Policy, UsageDecay
from pykueue.scheduler.preemption import Victim
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, QueueCounts, eviction_of
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.hierarchy import Hierarchy
from pykueue.scheduler.queue.subqueue import PendingEntry
from pykueue.scheduler.queue.topology import PlacementDelay
from pykueue.scheduler.queue.usage import FairSharingUsage
from pykueue.scheduler.quota import QuotaNode
from pykueue.scheduler.records import Pending, Reserved
from pykueue.scheduler.run_queue import RunQueue
from pykueue.scheduler.topology import Capacity


class Scheduler:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.fair_usage = FairSharingUsage(policy.usage_decay or UsageDecay(0, 0))
        self._flavors: dict[str, ResourceFlavorSpec] = {}
        self.capacity = Capacity(self._flavors)
        """Tell it of nodes and of foreign pods."""
        self.context = Context(policy, self.fair_usage, self._flavors, self.capacity)
        self.hierarchy = Hierarchy(self.capacity.actual)
        self.node_reservations = NodeReservations(self.context)
        self._second_passes = SecondPasses(self.context, self.node_reservations)
        self._run_queue = RunQueue()
        self._workloads: dict[str, Pending | Reserved] = {}
        self._superseded: dict[str, Reserved | None] = {}
        """Slices whose successor holds quota. They are not charged, but would be again if that were undone."""
        self._outbox: list[Decision] = []
        self.unready = 0
        self._held_back: Nomination | None = None

    # Describing the world

    def reset(self) -> None:
        """Forget the world, but for the history of usage. This is the way back from an exception."""
        history = self.fair_usage
        Scheduler.__init__(self, self.policy)
        self.fair_usage.copy_from(history)

    def set_flavor(self, name: str, spec: ResourceFlavorSpec | None) -> None:
        if self._flavors.get(name) == spec:
            return
        if spec is None:
            del self._flavors[name]
        else:
            self._flavors[name] = spec
        self.capacity.flavor_changed(name)
        self.hierarchy.refresh(lambda queue: any(pair.flavor == name for pair in queue.limits))

    def set_topology(self, name: str, levels: tuple[str, ...] | None) -> None:
        """Its ClusterQueues admit nothing until this is called, so call it once `capacity` is complete."""
        if flavors := self.capacity.set_topology(name, levels):
            self.hierarchy.refresh(lambda queue: any(pair.flavor in flavors for pair in queue.limits))

    def set_check(self, name: str, delay: PlacementDelay | None) -> None:
        """Whether placement waits for this admission check."""
        if self.node_reservations.delays.get(name) != delay:
            self.node_reservations.delays[name] = delay
            self.hierarchy.refresh(lambda queue: bool(queue.topology.levels))

    def set_cohort(self, name: str, spec: CohortSpec | None) -> None:
        self.hierarchy.set_cohort(name, spec)

    def set_cluster_queue(self, name: str, spec: ClusterQueueSpec | None, *, active: bool = True) -> None:
        """An inactive ClusterQueue admits nothing and loses nothing to preemption, but still lends."""
        queue = self.hierarchy.set_queue(name, spec)
        queue.active = active and spec is not None
        scope = queue.spec.admission_scope
        by_usage = scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing"
        queue.pending.split_by_local_queue(by_usage and self.policy.usage_decay is not None)
        queue.claim_for(queue.pending.claimant)
        self.hierarchy.prune(queue)

    def set_cluster_queue_policy(self, name: str, spec: ClusterQueuePolicySpec | None) -> None:
        self.hierarchy.set_queue_policy(name, spec)

    def set_local_queue_policy(self, key: str, spec: LocalQueuePolicySpec | None) -> None:
        self._outbox += self.hierarchy.set_local_policy(key, spec)

    def set_awaited(self, local_queue: str, submitted_at: float | None) -> None:
        """The earliest job that has no Workload yet. Where order is by submission, later ones wait for it."""
        for tree in self.hierarchy.set_awaited(local_queue, submitted_at):
            self._run_queue.make_due(tree)

    def put(self, workload: Pending | Reserved, now: float) -> None:
        """Add a Workload, or replace the one with its key. This also undoes a decision that was not carried out."""
        if workload.key in self._superseded:
            self._superseded[workload.key] = workload if isinstance(workload, Reserved) else None
            return
        old = self._workloads.get(workload.key)
        if old == workload:
            return
        if old is not None and (old.uid, old.cluster_queue) != (workload.uid, workload.cluster_queue):
            self.remove(workload.key, now)
            old = None
        queue = self.hierarchy.queue(workload.cluster_queue)
        if isinstance(old, Reserved) and isinstance(workload, Reserved):
            self._update_running(queue, old, workload, now)
        elif isinstance(old, Pending) and isinstance(workload, Pending):
            self._update_waiting(queue, old, workload)
        else:
            if old is not None:
                self._take_out(queue, old, now)
            if isinstance(workload, Reserved):
                self._charge(queue, workload, 1)
            else:
                self._enqueue(queue, workload, evicted=isinstance(old, Reserved) and old.evicted)
        if _is_outside_change(old, workload):
            queue.tree.evictions.clear()
        self._workloads[workload.key] = workload
        self._follow(old, workload, now)

    def remove(self, key: str, now: float) -> None:
        """Forget a Workload that neither waits nor is charged any longer."""
        if key in self._superseded:
            self._superseded[key] = None
        old = self._workloads.pop(key, None)
        if old is not None:
            queue = self.hierarchy.queues[old.cluster_queue]
            self._take_out(queue, old, now)
            queue.tree.evictions.clear()
            self._run_queue.request_wake(queue.tree, now)
            self.hierarchy.prune(queue)
            self._follow(old, None, now)

    def sample(self, cluster_queue: str, local_queue: str, now: float) -> None:
        """Fold a LocalQueue's present usage into its history."""
        self.fair_usage.sample(local_queue, self.counts(cluster_queue, local_queue).admitted_usage, now)
        if (queue := self.hierarchy.queues.get(cluster_queue)) and queue.pending.per_local_queue:
            self._run_queue.make_due(queue.tree)

    # Deciding

    def cycle(self, now: float) -> Iterator[Sequence[Decision]]:
        """Run one cycle of one tree. It yields nothing at all if none is due before `next_wake` or the next change.

        The decisions come last. Each empty item before them is a pause, in which the caller may attend to other things
        but must not touch the scheduler. Any failure is raised as a `CycleError`.
        """
        self.context.now, self.context.trying = now, ""
        try:
            yield from self._cycle(now)
        except Exception as error:
            raise CycleError(self.context.trying) from error

    def _cycle(self, now: float) -> Iterator[Sequence[Decision]]:
        self._rebuild()
        if self._second_passes.turns:
            self._run_second_passes(now)
        for woken in self.node_reservations.to_wake(self.hierarchy.queues.values(), now):
            self._run_queue.request_wake(woken, now)
        blocked = self._held_back is not None and not self._release_held_back(self._held_back, now)
        tree = None if blocked else self._run_queue.next_due(now)
        if tree is not None and tree.is_current:
            lifted = self.node_reservations.lift_holds(tree) if self.node_reservations.holds else []
            may_reserve = int(not self.unready) if self.policy.block_admission else None
            cycle = Cycle(self.context, tree, may_reserve=may_reserve)
            if not tree.fault and (yield from cycle.run()):
                self._run_queue.go_on(tree)
            self.node_reservations.renew_holds(lifted, cycle)
            self._record(cycle, now)
            if cycle.recheck_at < math.inf:
                self._run_queue.wake_at(tree, cycle.recheck_at)
        if tree is not None or self._outbox:
            decisions, self._outbox = self._outbox, []
            yield decisions

    def settle(self, now: float) -> list[Decision]:
        """Run every cycle that is due."""
        decisions: list[Decision] = []
        while steps := list(self.cycle(now)):
            decisions += steps[-1]
        return decisions

    @property
    def next_wake(self) -> float:
        parked = (
            math.inf
            if self._held_back is not None
            else min(self._run_queue.next_wake, self.node_reservations.next_wake)
        )
        return min(parked, self._second_passes.next_at)

    # Asking

    def get(self, key: str) -> Pending | Reserved | None:
        return self._workloads.get(key)

    def has_topology(self, flavor: str) -> bool:
        return flavor in self._flavors and bool(self._flavors[flavor].topology_name)

    def cluster_queue(self, name: str) -> ClusterQueueState | None:
        self._rebuild()
        return self.hierarchy.queues.get(name)

    def cohort(self, name: str) -> QuotaNode | None:
        self._rebuild()
        return self.hierarchy.cohorts.get(name)

    def counts(self, cluster_queue: str, local_queue: str = "") -> QueueCounts:
        queue = self.hierarchy.queues.get(cluster_queue)
        if queue is None:
            return QueueCounts()
        return queue.local_counts.get(local_queue) or QueueCounts() if local_queue else queue.counts

    def validate(self) -> None:
        """Raise an AssertionError if the state contradicts itself. Call it between cycles."""
        for queue in self.hierarchy.queues.values():
            assert queue.counts.pending == len(queue.pending.entries)
            assert queue.leaving == sum(each.evicted for each in queue.running.values())

    # Bookkeeping

    def _follow(self, old: Pending | Reserved | None, new: Pending | Reserved | None, now: float) -> None:
        """What else hangs on a running Workload: its nodes, and the slice that it took over from."""
        before, after = old if isinstance(old, Reserved) else None, new if isinstance(new, Reserved) else None
        for each in (before, after):
            if each is not None and (each.placed or each.pending_placement):
                self.node_reservations.move(before.placed if before else (), after.placed if after else ())
                self._second_passes.follow(each.key, before, after, now)
                break
        self._follow_succession(before.replaces if before else "", after.replaces if after else "", now)

    def _follow_succession(self, before: str, after: str, now: float) -> None:
        if before == after:
            return
        if restored := self._superseded.pop(before, None):
            self.put(restored, now)
        if after and after not in self._superseded:
            replaced = self._workloads.get(after)
            self.remove(after, now)
            self._superseded[after] = replaced if isinstance(replaced, Reserved) else None

    def _enqueue(self, queue: ClusterQueueState, workload: Pending, *, evicted: bool) -> None:
        queue.count(workload.local_queue, pending=1)
        self._line_up(queue, PendingEntry(workload, was_preempted=evicted or workload.preempted))
        if workload.preempting and not queue.pending.claimant:
            queue.claim_for(workload.key)

    def _line_up(self, queue: ClusterQueueState, entry: PendingEntry) -> None:
        if wait := queue.pending.add(entry):
            self._outbox.append(wait)
        self._run_queue.make_due(queue.tree)

    def _update_waiting(self, queue: ClusterQueueState, old: Pending, new: Pending) -> None:
        entry = queue.pending.remove(old.key)
        entry.workload = new
        if (old.shape, old.check_failed, old.time_limit, old.local_queue) != (
            new.shape,
            new.check_failed,
            new.time_limit,
            new.local_queue,
        ):
            entry.next_flavors = entry.reported = None
        elif new.stale_reason and not old.stale_reason:
            entry.reported = None
        if old.local_queue != new.local_queue:
            queue.count(old.local_queue, pending=-1)
            queue.count(new.local_queue, pending=1)
        self._line_up(queue, entry)

    def _update_running(self, queue: ClusterQueueState, old: Reserved, new: Reserved, now: float) -> None:
        self._charge(queue, old, -1)
        if new.admitted:
            self.fair_usage.admit(
                new.local_queue, new.key, self.counts(queue.name, new.local_queue).admitted_usage, now
            )
        self._charge(queue, new, 1)
        if new.replaces and old.evicted and not new.evicted:
            queue.tree.evictions.clear()  # it was chosen before its admission was stored, so it may be chosen again
        if old.usage != new.usage or old.priority != new.priority:
            self._run_queue.request_wake(queue.tree, now)
        elif old.evicted != new.evicted:
            self._run_queue.make_due(queue.tree)

    def _take_out(self, queue: ClusterQueueState, old: Pending | Reserved, now: float) -> None:
        if isinstance(old, Reserved):
            self._charge(queue, old, -1)
            queue.tree.has_lost_a_victim |= old.evicted
            self.fair_usage.drop_penalty(old.local_queue, old.key)
            self._run_queue.request_wake(queue.tree, now)
        else:
            self._dequeue(queue, old)

    def _dequeue(self, queue: ClusterQueueState, workload: Pending) -> None:
        pending = queue.pending
        pending.remove(workload.key)
        queue.tree.lost_race.pop(workload.key, None)
        self.node_reservations.drop_hold(workload.key)
        if pending.claimant == workload.key:
            pending.claimant = ""
        if pending.sticky == workload.key:
            pending.sticky = ""
        queue.count(workload.local_queue, pending=-1)
        self._run_queue.make_due(queue.tree)

    def _charge(self, queue: ClusterQueueState, workload: Reserved, sign: int) -> None:
        if sign > 0:
            queue.running[workload.key] = workload
        else:
            del queue.running[workload.key]
            queue.revision += 1
        queue.leaving += sign * workload.evicted
        queue.book(workload.usage, sign)
        queue.count(workload.local_queue, running=workload, sign=sign)
        self.unready += sign * (not workload.pods_ready)

    def _record(self, cycle: Cycle, now: float) -> None:
        self._outbox += cycle.waits
        self._held_back = cycle.held_back
        for head, victim in cycle.preemptions:
            self._evict(victim, head.entry.workload, now)
        for head in cycle.reservations:
            self._reserve(head, now)

    def _run_second_passes(self, now: float) -> None:
        due = [self._workloads[key] for key in self._second_passes.due(now)]
        for workload in sorted(due, key=lambda each: (-each.priority, each.queued_at, each.uid)):
            if isinstance(workload, Reserved) and workload.key in self._second_passes.turns:  # not a victim by now
                self.context.trying = workload.key
                outcome = self._second_passes.run(self.hierarchy.queues[workload.cluster_queue], workload, now)
                if isinstance(outcome, AssignNodes):
                    self.put(replace(workload, placed=outcome.placed, pending_placement=None), now)
                if not isinstance(outcome, list):
                    self._outbox.append(outcome)
                    continue
                for victim in outcome:
                    if not victim.workload.evicted:
                        self._evict(victim, workload, now)

    def _evict(self, victim: Victim, preemptor: Pending | Reserved, now: float) -> None:
        key = victim.workload.key
        self._workloads[key] = victim.queue.running[key] = leaving = replace(victim.workload, evicted=True)
        victim.queue.leaving += 1
        if leaving.pending_placement:
            self._second_passes.follow(key, victim.workload, leaving, now)
        victim.queue.tree.evictions[preemptor.uid].add(eviction_of(leaving))
        self._outbox.append(Preempt(key, preemptor.key, victim.reason))

    def _reserve(self, head: Nomination, now: float) -> None:
        queue, waiting = head.queue, head.entry.workload
        self.context.trying = waiting.key
        self._dequeue(queue, waiting)
        running, decision = reserved(head, now)
        self._workloads[waiting.key] = running
        self._charge(queue, running, 1)
        if running.replaces or running.placed:
            self._follow(None, running, now)
        if queue.pending.per_local_queue:
            self.fair_usage.reserve(waiting)
        self._outbox.append(decision)

    def _release_held_back(self, head: Nomination, now: float) -> bool:
        """Reserve the head that waited for others' pods, as it was decided. Returns whether scheduling goes on."""
        queue, entry = head.queue, head.entry
        as_decided = (
            queue.pending.entries.get(entry.workload.key) is entry
            and entry.reported == (WaitReason.WAITING_FOR_PODS_READY, queue.tree)
            and queue.pending.is_ready(entry)
        )
        if as_decided and self.unready:
            return False
        self._held_back = None
        self._run_queue.make_due(queue.tree)
        if as_decided and queue.has_room(head.assignment.usage) and queue.node_usage.has_room(head.assignment.placed):
            self._reserve(head, now)
        return True

    def _rebuild(self) -> None:
        for tree in self.hierarchy.rebuild():
            for queue in tree.queues:
                queue.topology = self.node_reservations.topology_of(queue)
            self._run_queue.wake(tree)


def _is_outside_change(old: Pending | Reserved | None, new: Pending | Reserved) -> bool:
    """Whether something other than our own preemptions has happened, after which an eviction may be repeated."""
    if old is None or old.priority != new.priority:
        return True
    lost_its_quota = new.evicted if isinstance(new, Reserved) else new.stale_reason
    return isinstance(old, Reserved) and not old.evicted and lost_its_quota


def reserved(head: Nomination, now: float) -> tuple[Reserved, Reserve]:
    queue, waiting, assignment = head.queue, head.entry.workload, head.assignment
    grants = tuple(grant for _, grant in sorted(assignment.grants.items()))
    placed = tuple([grant.placed for grant in grants if grant.placed])
    identity = waiting.key, waiting.uid, queue.name, waiting.local_queue, waiting.queued_at, waiting.priority
    usage = assignment.charges
    if replaced := assignment.replaced:  # what a smaller successor frees is not free until its admission is stored
        usage = usage | {pair: max(amount, usage.get(pair, 0)) for pair, amount in replaced.usage.items()}
    since = now // 1  # whole seconds, as the API stores them: the order of victims must be the same after a restart
    ends_by = since + head.entry.time_left
    running = Reserved(*identity, since, usage, replaces=waiting.shape.replaces, placed=placed, ends_by=ends_by)
    rules = None if waiting.time_limit else queue.local_limits.get(waiting.local_queue)
    return running, Reserve(waiting.key, queue.name, grants, rules.default_seconds if rules else None)
