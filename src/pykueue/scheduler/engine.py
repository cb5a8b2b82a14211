"""The only way in to the scheduler."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from pykueue.api.budgets import BudgetSpec
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec, NodeTotal, PerUser
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.api.reasons import WaitReason
from pykueue.api.reservations import ReservationSpec
from pykueue.scheduler import invariants, slices
from pykueue.scheduler.assignment.flavors import FlavorAssigner, Nomination
from pykueue.scheduler.budgets import Budgets
from pykueue.scheduler.calendar import Calendar, ReservationRule
from pykueue.scheduler.cycle.cycle import Cycle, CycleError
from pykueue.scheduler.cycle.displacing import displace
from pykueue.scheduler.decisions import (
    AssignNodes,
    Decision,
    Displace,
    GiveNotice,
    Preempt,
    Reserve,
    Shrink,
    Wait,
    WithdrawNotice,
)
from pykueue.scheduler.nodes.reservations import NodeReservations
from pykueue.scheduler.nodes.second_pass import SecondPasses
from pykueue.scheduler.policy import Policy, UsageDecay
from pykueue.scheduler.preemption import Victim
from pykueue.scheduler.queue.charges import QueueCounts
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import PendingEntry, Report
from pykueue.scheduler.queue.hierarchy import Hierarchy
from pykueue.scheduler.queue.limits import Scope, UserRules
from pykueue.scheduler.queue.prediction import PastRun
from pykueue.scheduler.queue.topology import PlacementDelay
from pykueue.scheduler.queue.usage import FairSharingUsage, UserUsage
from pykueue.scheduler.quota import QuotaNode
from pykueue.scheduler.records import Pending, Reserved
from pykueue.scheduler.run_queue import RunQueue, SeenStates
from pykueue.scheduler.topology import Capacity


class Scheduler:
    """The scheduler: describe the world to it, then run cycles until none is due.

    It owns the record of each Workload, and passes every change of one on to the owners of the other state.
    """

    def __init__(self, policy: Policy) -> None:
        self.fair_usage = FairSharingUsage(policy.usage_decay or UsageDecay(0, 0))
        self._flavors: dict[str, ResourceFlavorSpec] = {}
        self.capacity = Capacity(self._flavors, policy)
        """Tell it of nodes and of foreign pods."""
        self.context = Context(policy, self.fair_usage, self._flavors, self.capacity)
        self.hierarchy = Hierarchy(self.context)
        self.budgets = Budgets(self.hierarchy)
        self.node_reservations = NodeReservations(self.capacity)
        self._second_passes = SecondPasses(self.context, self.node_reservations)
        self._run_queue = RunQueue()
        self._workloads: dict[str, Pending | Reserved] = {}
        self._replaced = slices.ReplacedSlices()
        self._outbox: list[Decision] = []
        self._unready = 0
        self._to_clear: dict[Tree, None] = {}
        """The trees in which a Workload may have come to be in the way of a Reservation."""
        self._awaiting_pods: Nomination | None = None

    def fork(self, tree: Tree, policy: Policy | None = None) -> Scheduler:
        """A private copy of one tree, without its Workloads. Each owner of state copies its own."""
        copy = Scheduler(policy or self.policy)
        copy.hierarchy.copy_from(self.hierarchy, tree)
        copy.fair_usage.copy_from(self.fair_usage)
        copy.node_reservations.copy_from(self.node_reservations, tree)
        copy.budgets.copy_from(self.budgets)
        copy.rebuild()
        return copy

    # Describing the world

    def reset(self) -> None:
        """Forget the world, but for the record of past usage. This is the way back from an exception."""
        past = self.fair_usage
        Scheduler.__init__(self, self.policy)
        self.fair_usage.copy_from(past)

    def set_flavor(self, name: str, spec: ResourceFlavorSpec | None) -> None:
        if spec is not None and not self.policy.topology:
            spec = replace(spec, topology_name="")
        self.hierarchy.set_flavor(name, spec)

    def set_topology(self, name: str, levels: tuple[str, ...] | None) -> None:
        """Set a Topology's levels. Its ClusterQueues admit nothing before, so call this once `capacity` is complete."""
        self.hierarchy.set_topology(name, levels)

    def set_check(self, name: str, delay: PlacementDelay | None) -> None:
        """Say whether placement waits for this admission check."""
        self.hierarchy.set_check(name, delay)

    def set_cohort(self, name: str, spec: CohortSpec | None) -> None:
        self.hierarchy.set_cohort(name, spec)

    def set_cluster_queue(self, name: str, spec: ClusterQueueSpec | None, *, active: bool = True) -> None:
        """Set or remove a ClusterQueue. An inactive one admits nothing and loses nothing to preemption, but lends."""
        self.hierarchy.set_queue(name, spec, active=active)

    def set_cluster_queue_policy(
        self, name: str, spec: ClusterQueuePolicySpec | None, nodes: Iterable[NodeTotal] = ()
    ) -> None:
        """`nodes` are the totals of which the policy's quotas may be shares."""
        self.hierarchy.set_queue_policy(name, spec, nodes)

    def set_reservation(self, name: str, spec: ReservationSpec | None, created: float = 0.0) -> None:
        """Set or remove a Reservation. One with `faults` holds nothing. If they overbook, the first `created` wins."""
        rule = None if spec is None or any(spec.faults()) else ReservationRule(name, spec, created)
        self.hierarchy.set_reservation(name, rule)

    def set_local_queue_policy(self, key: str, spec: LocalQueuePolicySpec | None) -> None:
        self._outbox += self.hierarchy.set_local_policy(key, spec)

    def new_user_usage(self, kind: Literal["LocalQueue", "ClusterQueue"], name: str, spec: PerUser) -> UserUsage | None:
        """The record by which a queue orders its users, if it does and has none yet. The caller fills in the past."""
        scope = Scope(kind, name)
        rules, known = UserRules.of(scope, spec), self.fair_usage.of_users.get(scope)
        if rules is None or not rules.half_life:
            self.fair_usage.of_users.pop(scope, None)
            return None
        return None if (usage := self.fair_usage.users_of(rules)) is known else usage

    def set_budget(self, name: str, spec: BudgetSpec | None, now: float) -> None:
        """Set or remove a Budget. One that is new or changed has spent nothing, until `set_spent`."""
        self.budgets.advance(now)
        self.budgets.set(name, spec)

    def set_spent(self, name: str, seconds: float, as_of: float, now: float) -> None:
        """Correct what a Budget has spent. Between corrections, the scheduler counts for itself."""
        self.rebuild()
        self.budgets.advance(now)
        self.budgets.set_spent(name, seconds, as_of)

    def set_awaited(self, local_queue: str, submitted_at: float | None) -> None:
        """Note the earliest job that has no Workload yet. Where order is by submission, later ones wait for it."""
        for tree in self.hierarchy.set_awaited(local_queue, submitted_at):
            self._run_queue.make_due(tree)

    def rebuild(self) -> None:
        """Bring the trees up to date with the edits above. A cycle does so; call it to read accounts before one."""
        if self.hierarchy.has_edits:
            self.budgets.note_edit()
            for tree in self.hierarchy.rebuild():
                self._run_queue.wake(tree)
                self._follow_calendar(tree)
            self._run_queue.forget_replaced_trees()

    def advance(self, now: float) -> None:
        """Like `rebuild`, but first bring the quotas in force and the Reservations up to this time."""
        self.context.now = now
        self.budgets.advance(now)
        for tree in self.hierarchy.advance() if now >= self.hierarchy.next_change else ():
            self._run_queue.wake(tree)
            self._to_clear[tree] = None
        self.rebuild()

    def put(self, workload: Pending | Reserved, now: float) -> None:
        """Add a Workload, or replace the one with its key. This also undoes a decision that was not carried out."""
        self.budgets.advance(now)
        if workload.key in self._replaced:
            self._replaced.keep(workload.key, workload)
            return
        if self.hierarchy.dated and isinstance(workload, Pending):
            workload = _with_terms(workload, self.calendar(workload.cluster_queue))
        elif isinstance(workload, Pending) and workload.shape.terms:
            workload = _with_terms(workload, None)
        old = self._workloads.get(workload.key)
        if old == workload:
            return
        if old is not None and (old.uid, old.cluster_queue) != (workload.uid, workload.cluster_queue):
            self.remove(workload.key, now)
            old = None
        queue = self.hierarchy.ensure_queue(workload.cluster_queue)
        if queue.pending.ranker.is_on:
            self._outbox += queue.pending.promote_overdue(now)
        if isinstance(old, Reserved) and isinstance(workload, Reserved):
            self._update_reserved(queue, old, workload, now)
        elif isinstance(old, Pending) and isinstance(workload, Pending):
            queue.charges.count_pending(old.local_queue, -1)
            self._note_queued(queue, workload, queue.pending.update(workload))
        else:
            if old is not None:
                self._take_out(queue, old, now)
            if isinstance(workload, Reserved):
                self._charge(queue, workload, 1)
            else:
                self._enqueue(queue, workload, evicted=isinstance(old, Reserved) and old.evicted)
        if _is_outside_change(old, workload):
            queue.tree.claims.forget_evictions()
        self._workloads[workload.key] = workload
        self._follow(old, workload, now)

    def remove(self, key: str, now: float) -> None:
        """Forget a Workload that neither waits nor is charged any longer."""
        self.budgets.advance(now)
        if key in self._replaced:
            self._replaced.keep(key, None)
        if (old := self._workloads.pop(key, None)) is not None:
            queue = self.hierarchy.queues[old.cluster_queue]
            self._take_out(queue, old, now)
            queue.tree.claims.forget_evictions()
            if isinstance(old, Pending):
                self._run_queue.request_wake(queue.tree, now)
            self.hierarchy.prune(queue)
            self._follow(old, None, now)

    def sample(self, cluster_queue: str, local_queue: str, now: float) -> None:
        """Fold a LocalQueue's present usage into its record for admission fair sharing."""
        self.fair_usage.sample(local_queue, self.counts(cluster_queue, local_queue).admitted_usage, now)
        if (queue := self.cluster_queue(cluster_queue)) and queue.pending.per_local_queue:
            self._run_queue.make_due(queue.tree)

    def note_run(self, cluster_queue: str, user: str, run: PastRun) -> None:
        """Remember how long a job ran, if its ClusterQueue predicts run times. To say it again is harmless."""
        if (queue := self.cluster_queue(cluster_queue)) and queue.policy.prediction:
            queue.pending.ranker.history.add(user, run)

    def update_order(self, now: float) -> None:
        """Move overdue Workloads to their places. A cycle does so; call it to read a queue's order without one."""
        self.budgets.advance(now)
        for queue in self.hierarchy.queues.values():
            queue.pending.update_users(now)
            if queue.pending.ranker.is_on:
                self._outbox += queue.pending.promote_overdue(now)

    def wake(self, cluster_queue: str) -> None:
        """Wake this ClusterQueue's tree, without waiting for preemptors and their victims."""
        if queue := self.cluster_queue(cluster_queue):
            self._run_queue.wake(queue.tree)

    # Deciding

    def cycle(self, now: float) -> Iterator[Sequence[Decision]]:
        """Run one cycle of one tree. It yields nothing at all if none is due before `next_wake` or the next change.

        The decisions come last. Each empty item before them is a pause, in which the caller may attend to other things
        but must not touch the scheduler. Any failure is raised as a `CycleError`.
        """
        self.context.trying = ""
        try:
            self.advance(now)
            while self._to_clear:
                self._displace(self._to_clear.popitem()[0], now)
            if self.budgets:
                yield from self._review_budgets(now)
            if self._second_passes.retries:
                self._run_second_passes(now)
            for woken in self.node_reservations.take_trees_to_wake(self.hierarchy.queues.values(), now):
                self._wake_for_freed(woken, now)
            blocked = self._awaiting_pods is not None and not self._resume_after_pods(self._awaiting_pods, now)
            due = None if blocked else self._run_queue.pop(now)
            if due is not None and due[0].ranking and due[0].is_current:
                self._meet_deadlines(due[0], now)
            if due is not None and due[0].is_current and not due[0].fault:
                yield from self._run_cycle(*due)
            elif due is not None:
                self.node_reservations.renew(self.node_reservations.lift(due[0]), [], [])
            elif self.budgets:
                self._outbox += self.budgets.tell_released()
        except Exception as error:
            raise CycleError(self.context.trying) from error
        if due is not None or self._outbox:
            decisions, self._outbox = self._outbox, []
            yield decisions

    def settle(self, now: float) -> list[Decision]:
        """Run every cycle that is due."""
        decisions: list[Decision] = []
        while steps := list(self.cycle(now)):
            decisions += steps[-1]
        return decisions

    # Asking

    @property
    def policy(self) -> Policy:
        return self.context.policy

    @property
    def next_wake(self) -> float:
        """When a cycle is next due, if nothing changes before."""
        parked = math.inf if self._awaiting_pods else min(self._run_queue.next_wake, self.node_reservations.next_wake)
        parked = min(parked, self.budgets.next_wake) if self.budgets else parked
        return min(parked, self._second_passes.next_at, self.hierarchy.next_change if self._workloads else math.inf)

    def get(self, key: str) -> Pending | Reserved | None:
        return self._workloads.get(key)

    def unready(self) -> list[Reserved]:
        """The Workloads that hold quota, but whose pods are not all ready."""
        return [w for queue in self.hierarchy.queues.values() for w in queue.running.values() if not w.pods_ready]

    def has_topology(self, flavor: str) -> bool:
        return flavor in self._flavors and bool(self._flavors[flavor].topology_name)

    def has_limits(self, cluster_queue: str, local_queue: str) -> bool:
        """Whether any limit may hold a Workload of these queues."""
        queue = self.cluster_queue(cluster_queue)
        return local_queue in self.context.policies.local or bool(self.budgets or (queue and queue.limits.per_user))

    def cluster_queue(self, name: str) -> ClusterQueueState | None:
        return self.hierarchy.queues.get(name)

    def cohort(self, name: str) -> QuotaNode | None:
        return self.hierarchy.cohorts.get(name)

    def calendar(self, cluster_queue: str) -> Calendar | None:
        """The Reservations of this ClusterQueue's tree, if it has any."""
        return queue.tree.calendar if (queue := self.cluster_queue(cluster_queue)) else None

    def fault(self, cluster_queue: str) -> str:
        """What is wrong with this ClusterQueue's cohort tree, if anything."""
        return queue.tree.fault if (queue := self.cluster_queue(cluster_queue)) else ""

    def counts(self, cluster_queue: str, local_queue: str = "") -> QueueCounts:
        if (queue := self.cluster_queue(cluster_queue)) is None:
            return QueueCounts()
        return queue.charges.local_counts.get(local_queue) or QueueCounts() if local_queue else queue.counts

    def validate(self) -> None:
        """Raise an AssertionError if the state contradicts itself. Call it between cycles, and not on a fork."""
        invariants.check_queues(self.hierarchy, self._workloads, self._run_queue)
        invariants.check_nodes(self.capacity.actual, self.node_reservations, self._workloads)
        invariants.require(self._unready == len(self.unready()), "the count of unready Workloads is wrong")
        invariants.require(not any(key in self._replaced for key in self._workloads), "a replaced slice is charged")

    # Bookkeeping

    def _follow(self, old: Pending | Reserved | None, new: Pending | Reserved | None, now: float) -> None:
        """Update what else hangs on a Workload with quota: its nodes, and the slice that it took over from."""
        before, after = old if isinstance(old, Reserved) else None, new if isinstance(new, Reserved) else None
        for each in (before, after):
            if each is not None and (each.placed or each.pending_placement):
                self.node_reservations.move(before.placed if before else (), after.placed if after else ())
                self._second_passes.follow(each.key, before, after, now)
                break
        replaced, replaces = before.replaces if before else "", after.replaces if after else ""
        if replaced != replaces:
            if restored := self._replaced.restore(replaced):
                self.put(restored, now)
            if replaces and replaces not in self._replaced:
                record = self.get(replaces)
                self.remove(replaces, now)
                self._replaced.keep(replaces, record)

    def _enqueue(self, queue: ClusterQueueState, workload: Pending, *, evicted: bool) -> None:
        self._note_queued(queue, workload, queue.pending.add(PendingEntry(workload, evicted or workload.preempted)))
        if workload.preempting and not queue.claimant:
            queue.claim(workload.key)

    def _note_queued(self, queue: ClusterQueueState, workload: Pending, wait: Wait | None) -> None:
        queue.charges.count_pending(workload.local_queue, 1)
        if self.budgets:
            self.budgets.note_queued(queue, workload.key)
        self._note_moved(queue, wait)

    def _note_moved(self, queue: ClusterQueueState, wait: Wait | None) -> None:
        self._outbox += [wait] if wait else []
        self._run_queue.keep_order(queue.tree, [queue])
        self._run_queue.make_due(queue.tree)

    def _update_reserved(self, queue: ClusterQueueState, old: Reserved, new: Reserved, now: float) -> None:
        self._charge(queue, old, -1)
        if new.admitted:
            usage = self.counts(queue.name, new.local_queue).admitted_usage
            self.fair_usage.admit(new.local_queue, new.key, usage, now)
        self._charge(queue, new, 1)
        if old.usage != new.usage or old.priority != new.priority:
            self._wake_for_freed(queue.tree, now)
        elif old.evicted != new.evicted or old.is_giving_way or new.is_giving_way:
            self._run_queue.make_due(queue.tree)

    def _take_out(self, queue: ClusterQueueState, old: Pending | Reserved, now: float) -> None:
        if isinstance(old, Reserved):
            self._charge(queue, old, -1)
            self.fair_usage.drop_penalty(old.local_queue, old.key)
            if old.evicted:
                queue.tree.claims.note_victim_gone()
            self._wake_for_freed(queue.tree, now)
        else:
            queue.pending.remove(old.key)
            if self.budgets:
                self.budgets.forget(old.key)
            queue.charges.count_pending(old.local_queue, -1)
            queue.tree.claims.release(queue.name, old.key, leaves=True)
            self.node_reservations.release(old.key)
            self._run_queue.forget(queue.tree, old.key)
            self._run_queue.make_due(queue.tree)

    def _wake_for_freed(self, tree: Tree, now: float) -> None:
        self._run_queue.request_wake(tree, now)
        self._run_queue.keep_order(tree, tree.queues)

    def _charge(self, queue: ClusterQueueState, workload: Reserved, sign: int) -> None:
        queue.charge(workload, sign)
        if self.budgets:
            self.budgets.charge(queue, workload, sign)
        queue.tree.gives_notice |= workload.notice_until < math.inf
        self._unready += sign * (not workload.pods_ready)
        if queue.tree.calendar:
            self._to_clear[queue.tree] = None

    def _follow_calendar(self, tree: Tree) -> None:
        """Give the waiting Workloads of a new tree the terms that its Reservations mind."""
        named = tree.calendar and tree.calendar.named
        if tree.calendar:
            self._to_clear[tree] = None
        for queue in (queue for queue in tree.queues if queue.named_owners != named):
            queue.named_owners = named
            for key in list(queue.pending.entries):
                old = self._workloads[key]
                assert isinstance(old, Pending)
                if (new := _with_terms(old, tree.calendar)) is not old:
                    self._workloads[key] = new
                    self._outbox += filter(None, [queue.pending.update(new)])

    def _displace(self, tree: Tree, now: float) -> None:
        if tree.calendar is None or not tree.is_current:
            return
        notified, next_at = tree.notified, tree.next_displacement
        for decision in displace(tree, tree.calendar, self._running, now):
            self._make_way(decision, now)
        if tree.notified != notified:
            self._run_queue.make_due(tree)  # a cycle withdraws the notices that are left over
        if tree.next_displacement != next_at:
            self.hierarchy.note_next_change()

    def _make_way(self, decision: Displace | Shrink | GiveNotice, now: float) -> None:
        workload = self._running(decision.key)
        if isinstance(decision, Displace):
            self._mark_evicted(self.hierarchy.queues[workload.cluster_queue], workload, now)
        elif isinstance(decision, GiveNotice):
            self.put(replace(workload, notice_until=decision.until), now)
        elif workload.elastic is not None:
            self.put(replace(workload, elastic=workload.elastic._replace(shrinks_to=decision.pods)), now)
        self._outbox.append(decision)

    def _review_budgets(self, now: float) -> Iterator[tuple[()]]:
        for victim in self.budgets.review(self._note_moved):
            if victim is None:
                yield ()
            elif not (workload := self._running(victim.key)).evicted:
                queue = self.hierarchy.queues[workload.cluster_queue]
                self.budgets.charge(queue, self._mark_evicted(queue, workload, now), 1)
                self._outbox.append(victim)

    def _running(self, key: str) -> Reserved:
        workload = self._workloads[key]
        assert isinstance(workload, Reserved)
        return workload

    def _run_cycle(self, tree: Tree, seen: SeenStates) -> Iterator[tuple[()]]:
        lifted = self.node_reservations.lift(tree) if self.node_reservations.by_preemptor else []
        may_reserve = int(not self._unready) if self.context.policy.block_admission else None
        cycle = Cycle(self.context, tree, self._run_queue, may_reserve=may_reserve)
        try:
            yield from cycle.run(seen)
        except GeneratorExit:  # abandoned: the next cycle decides anew, but what was noted as reported must go out
            self._run_queue.make_due(tree)
            raise
        finally:
            self._outbox += cycle.waits
        self.node_reservations.renew(lifted, cycle.awaiting_victims, cycle.assumed)
        self._awaiting_pods = cycle.awaiting_pods
        for head, victim in cycle.preemptions:
            self._preempt(victim, head.entry.workload, self.context.now)
        for key in cycle.withdrawn:
            self.put(replace(self._workloads[key], notice_until=math.inf), self.context.now)
            self._outbox.append(WithdrawNotice(key))
        for head in cycle.assumed:
            self._reserve(head, self.context.now)

    def _meet_deadlines(self, tree: Tree, now: float) -> None:
        """Put the overdue Workloads of a tree in front. That may replace the tree."""
        for queue in tree.ranking:
            self._outbox += queue.pending.promote_overdue(now)
        self.hierarchy.switch_backfill(tree)
        self.rebuild()

    def _run_second_passes(self, now: float) -> None:
        due = [self._workloads[key] for key in self._second_passes.due(now)]
        for workload in sorted(due, key=lambda each: (-each.priority, each.queued_at, each.uid)):
            if isinstance(workload, Reserved) and workload.key in self._second_passes.retries:  # not a victim by now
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

    def _preempt(self, victim: Victim, preemptor: Pending, now: float) -> None:
        """Shrink a victim, give it notice, or else evict it."""
        workload = victim.queue.running[victim.workload.key]
        if victim.keeps is not None and workload.elastic is not None:
            self._make_way(Shrink(workload.key, preemptor.key, victim.reason, victim.keeps), now)
        elif victim.is_owed_notice:
            until = math.ceil(now) + victim.queue.policy.preemption.notice_seconds
            self._make_way(GiveNotice(workload.key, preemptor.key, victim.reason, until), now)
        else:
            self._evict(victim, preemptor, now)

    def _evict(self, victim: Victim, preemptor: Pending | Reserved, now: float) -> None:
        leaving = self._mark_evicted(victim.queue, victim.queue.running[victim.workload.key], now)
        victim.queue.tree.claims.note_eviction(preemptor.uid, leaving)
        self._outbox.append(Preempt(leaving.key, preemptor.key, victim.reason))

    def _mark_evicted(self, queue: ClusterQueueState, workload: Reserved, now: float) -> Reserved:
        self._workloads[workload.key] = leaving = replace(workload, evicted=True)
        queue.mark_evicted(leaving)
        if leaving.pending_placement:
            self._second_passes.follow(workload.key, workload, leaving, now)
        return leaving

    def _reserve(self, head: Nomination, now: float) -> None:
        queue, waiting, assignment = head.queue, head.entry.workload, head.assignment
        self.context.trying = waiting.key
        self._take_out(queue, waiting, now)
        grants = tuple(grant for _, grant in sorted(assignment.grants.items()))
        placed = tuple([grant.placed for grant in grants if grant.placed])
        usage = slices.charge_of(grants, assignment.replaced) if assignment.replaced else assignment.usage
        identity = waiting.key, waiting.uid, queue.name, waiting.local_queue, waiting.queued_at, waiting.priority
        since = now // 1  # whole seconds, as the API stores them: the order of victims must be the same after a restart
        ends_by, replaces, user = since + head.entry.time_left, waiting.shape.replaces, waiting.user
        running = Reserved(*identity, since, usage, replaces=replaces, placed=placed, ends_by=ends_by, user=user)
        if assignment.replaced:  # growing is no way out of a notice
            running = replace(running, notice_until=assignment.replaced.notice_until)
        self._workloads[waiting.key] = running
        self._charge(queue, running, 1)
        if running.replaces or running.placed:
            self._follow(None, running, now)
        if queue.pending.per_local_queue:
            self.fair_usage.reserve(waiting)
        limits = None if waiting.time_limit else queue.limits.of(waiting)
        self._outbox.append(Reserve(waiting.key, queue.name, grants, limits.default_seconds if limits else None))

    def _resume_after_pods(self, head: Nomination, now: float) -> bool:
        """Reserve for the head that waited for others' pods, as it was decided. Returns whether scheduling goes on."""
        queue, entry, assignment = head.queue, head.entry, head.assignment
        as_decided = (
            queue.pending.entries.get(entry.workload.key) is entry
            and entry.reported == Report(WaitReason.WAITING_FOR_PODS_READY, queue.generation)
            and queue.pending.is_ready(entry)
        )
        if as_decided and self._unready:
            return False
        self._awaiting_pods = None
        self._run_queue.make_due(queue.tree)
        as_decided = as_decided and not FlavorAssigner(self.context, entry.workload, queue).runs_into_reservation(
            assignment.usage
        )
        if as_decided and queue.has_room(assignment.usage) and queue.node_usage.has_room(assignment.placed):
            self._reserve(head, now)
        return True


def _with_terms(workload: Pending, calendar: Calendar | None) -> Pending:
    """The record with a shape that also tells apart the Workloads that Reservations treat differently."""
    terms = calendar.terms_of(workload) if calendar else None
    return workload if terms == workload.shape.terms else replace(workload, shape=replace(workload.shape, terms=terms))


def _is_outside_change(old: Pending | Reserved | None, new: Pending | Reserved) -> bool:
    """Whether something other than our own preemptions has happened, after which an eviction may be repeated."""
    if old is None or old.priority != new.priority:
        return True
    if isinstance(old, Reserved) and old.evicted:  # a slice that was chosen before its admission was stored
        return isinstance(new, Reserved) and bool(new.replaces) and not new.evicted
    return isinstance(old, Reserved) and (new.evicted if isinstance(new, Reserved) else new.stale_reason)
