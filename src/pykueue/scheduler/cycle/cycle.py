"""One scheduling cycle of one tree."""

import math
from collections.abc import Collection, Generator, Hashable, Iterator

from pykueue.api.reasons import WaitReason
from pykueue.scheduler import backfill
from pykueue.scheduler.assignment.attempt import attempt, fit_again, keep_fit
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner, Nomination
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.calendar import Calendar, HeldByReservation
from pykueue.scheduler.cycle import owners, waking
from pykueue.scheduler.cycle.bookings import Bookings
from pykueue.scheduler.cycle.ordering import in_turn
from pykueue.scheduler.decisions import AmbiguousTopologyFlavor, VictimsProtected, Wait, expiry_of
from pykueue.scheduler.journal import trial
from pykueue.scheduler.placement import Unplaced
from pykueue.scheduler.preemption import Victim
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import RUNS_TOO_LONG, PendingEntry, Report
from pykueue.scheduler.queue.parked import Failure
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Reserved, as_running
from pykueue.scheduler.run_queue import RunQueue, SeenStates

_WAITS_PER_PAUSE = 100
MOST_BEHIND_NOTICE = 64
"""So many Workloads of a ClusterQueue are tried behind a preemptor whose victims have notice."""


class CycleError(Exception):
    """A cycle raised the exception that is this one's cause. The scheduler must be built anew."""

    def __init__(self, key: str) -> None:
        super().__init__(f"scheduling failed while trying Workload {key}" if key else "scheduling failed")
        self.key = key
        """The Workload that was being tried, or "" if none was."""


class Cycle:
    """One cycle of one tree. It gives the turns, and lists the outcome for the scheduler to record.

    1. Put forward the parked Workloads that a wake-up finds, and bring the reserved starts for backfill up to date.
    2. Nominate the head of every active ClusterQueue, each against the same view of the accounts. But if the owner
       of a Reservation can start, where a head might keep it waiting, the cycle is for that one alone.
    3. Give the heads turns in order. A turn books usage, so that later heads see what earlier ones took or wait for.
    4. If that changed nothing, let one Workload pass a head that backfills.
    5. Undo the bookings. Make the tree due again or, if it has settled, report limits and set an alarm.
    """

    def __init__(self, context: Context, tree: Tree, run_queue: RunQueue, *, may_reserve: int | None) -> None:
        self._context, self._tree, self._run_queue, self._may_reserve = context, tree, run_queue, may_reserve
        self._node_usage = context.capacity.actual
        self._bookings = Bookings(self._node_usage)
        self._victims = self._bookings.victims
        self._has_parked = self._has_more_preemptors = False
        self._succeeded: set[str] = set()
        """The keys of the slices whose successors get their quota."""
        self._unfinished: dict[Nomination, WaitReason] = {}
        """The heads that failed, but have flavors left to try."""
        self._resumed_at: list[Hashable] = []
        self._recheck_at = math.inf
        self.assumed: list[Nomination] = []
        """The heads that get their quota."""
        self.preemptions: list[tuple[Nomination, Victim]] = []
        self.withdrawn: list[str] = []
        """The keys of the Workloads whose notice nobody needs any more."""
        self.awaiting_victims: list[Nomination] = []
        self.waits: list[Wait] = []
        self.awaiting_pods: Nomination | None = None
        """The head that fits but must wait for others' pods to be ready. Nobody gets a turn after it."""

    def run(self, seen: SeenStates) -> Generator[tuple[()], None, None]:
        """Take the five steps, with a pause after each head."""
        context, tree, heads = self._context, self._tree, []
        tree.cycles += 1
        yield from self._prepare()
        yield from self._let_owner_start(tree.calendar) if tree.calendar else ()
        for queue in () if self.assumed or self.awaiting_pods else tree.queues:
            if queue.pending.entries and (entry := queue.head()) and (head := self._nominate(queue, entry)):
                heads.append(head)
                yield ()
        with self._bookings.journal:
            for head in in_turn(context, tree, heads, self._bookings):
                self._take_turn(head)
                if self.awaiting_pods is not None:
                    break
                yield ()
            if tree.backfilling and not (self._has_progressed or self.awaiting_pods):
                yield from self._let_one_pass(heads)
            under_notice = tree.under_notice() if tree.gives_notice else []
            yield from self._serve_behind_preemptors() if under_notice else ()
        yield from self._pass_during_notice(heads) if under_notice else ()
        for head in heads:  # a parked one that is in the middle of something is not left to the next search
            if head.entry.next_flavors or head.queue.claimant == head.entry.workload.key or head is self.awaiting_pods:
                head.queue.pending.unpark(head.entry.workload.key)
        if not self._go_on(heads, seen):
            yield from self._report_limits() if context.policies.local or context.policies.cluster else ()
            self._review_notices(under_notice)
            for expiry in tree.plan.expiries.values():
                self._recheck_by(expiry.until)
        for queue in tree.ranking:
            self._recheck_by(queue.pending.ranker.next_deadline)
        if self._recheck_at < math.inf:
            self._run_queue.wake_at(tree, self._recheck_at)

    @property
    def _has_progressed(self) -> bool:
        return bool(self.assumed or self.preemptions or self._has_parked)

    def _prepare(self) -> Iterator[tuple[()]]:
        context, tree = self._context, self._tree
        for queue in tree.queues:
            if queue.limits.per_user or queue.local_limits:
                queue.pending.update_users(context.now)
            while queue.pending.unqueued:
                self.waits += queue.pending.requeue_some()
                if tree.ranking:
                    self._run_queue.make_due(tree)  # only now is it known who is overdue
                yield ()
        self._recheck_by((yield from waking.put_forward(context, tree)))
        if tree.backfilling and (yield from backfill.update_plan(context, tree)):
            tree.wake(queue for queue in tree.queues if queue not in tree.backfilling)
            self._recheck_by((yield from waking.put_forward(context, tree)))

    def _let_owner_start(self, calendar: Calendar) -> Iterator[tuple[()]]:
        if not (self._tree.backfilling or self._tree.claims.claimants):
            return  # no head keeps its turn, so the owner's turn comes by itself
        if calendar.has_idle_owner and (found := (yield from owners.nominate(self._context, self._tree, calendar))):
            with self._bookings.journal:
                self._assume(next(in_turn(self._context, self._tree, found, self._bookings)))
            self._bookings.journal.clear()
            if self.awaiting_pods is not None:  # it must be ready when they are
                self.awaiting_pods.queue.pending.unpark(self.awaiting_pods.entry.workload.key)

    def _nominate(self, queue: ClusterQueueState, entry: PendingEntry) -> Nomination | None:
        tree, context = self._tree, self._context
        if not queue.can_admit:
            return None
        workload, context.trying = entry.workload, entry.workload.key
        if workload.check_failed or workload.shape.invalid:
            self._turn_away(queue, entry)
            return None
        if entry.was_preempted and queue.claimant != workload.key and tree.awaits_victims:
            return None
        if entry.next_flavors:
            cycle, revision = entry.next_flavors_at
            if cycle < tree.cycles - 1 and revision != queue.revision:
                entry.next_flavors = None
            else:
                self._resumed_at.append((workload.key, *entry.next_flavors.items()))
        has_plan = tree.backfilling or tree.plan.holds_quota
        ceiling = backfill.ceiling_for(queue, workload, context.now) if has_plan else None
        if tree.gives_notice and queue.claimant == workload.key and tree.under_notice():
            return self._on_every_flavor(queue, entry, ceiling)  # to fail on one would end its claim, and the notice
        if not ceiling and (fit := fit_again(queue, entry)):
            return Nomination(queue, entry, fit)
        assigner = FlavorAssigner(context, queue.limits.trimmed(workload), queue, entry.next_flavors, ceiling=ceiling)
        return Nomination(queue, entry, attempt(assigner), ceiling)

    def _turn_away(self, queue: ClusterQueueState, entry: PendingEntry) -> None:
        """Pass over a head that fails a precondition. Under StrictFIFO it stays, and blocks those behind it."""
        if entry.workload.check_failed:
            self._report(Nomination(queue, entry, Assignment()), WaitReason.VETOED)
        if queue.strict:
            return
        if entry.workload.check_failed:
            queue.pending.pass_over(entry)
        else:
            queue.pending.park(entry, Failure(None))
        self._has_parked = True

    def _let_one_pass(self, heads: list[Nomination]) -> Iterator[tuple[()]]:
        """Give a turn to the first backfill candidate that fits. Only one, as it uses up the slack."""
        found: list[Nomination] = []
        with self._bookings.with_all_victims():
            for head in (head for head in heads if head.queue.policy.backfill or head.queue in self._tree.plan.heads):
                yield from self._find_passer(head, found)
        if found:
            self._take_turn(next(in_turn(self._context, self._tree, found, self._bookings)))

    def _find_passer(self, head: Nomination, found: list[Nomination]) -> Iterator[tuple[()]]:
        refused = []
        for candidate in backfill.Passing(self._context, head).candidates():
            if candidate and candidate.assignment.fits:
                found.append(candidate)
                break
            if candidate and (reason := candidate.assignment.failure) and reason in RUNS_TOO_LONG:
                refused.append((candidate, reason))
            yield ()
        for candidate, reason in refused:  # only now, as a report moves a Workload in the index
            self._report(candidate, reason)
            yield ()

    # While victims have notice

    def _serve_behind_preemptors(self) -> Iterator[tuple[()]]:
        for head in list(self.awaiting_victims):
            if self.awaiting_pods is None:
                yield from self._serve_behind(head)

    def _serve_behind(self, head: Nomination) -> Iterator[tuple[()]]:
        """Try those behind a preemptor, which stays the head throughout a notice. They give notice too, or start."""
        queue, failed = head.queue, set()
        keeps_order = queue.strict or queue.policy.backfill is not None
        for entry in queue.pending.first_ready(MOST_BEHIND_NOTICE):
            workload, shape = entry.workload, entry.workload.shape
            if entry is head.entry or shape in failed or workload.check_failed or shape.invalid:
                continue
            self._context.trying, ceiling = workload.key, backfill.ceiling_for(queue, workload, self._context.now)
            with self._bookings.without():
                turn = self._on_every_flavor(queue, entry, ceiling)
            found = turn.assignment
            uses_up_limit = queue.limits.would_hold(head.entry.workload, workload, found.usage)
            if uses_up_limit or (found.victims and shape.preemption_gated):
                failed.add(shape)
            elif found.victims:
                self._give_notice(turn)
            elif not found.fits:
                if not keeps_order:
                    self._report(turn, found.failure or WaitReason.WAITING_FOR_QUOTA)
                failed.add(shape)
            elif not (keeps_order or self.assumed or found.replaced) and self._has_room_beside_victims(turn):
                self._assume(turn)
                return
            else:  # it counts on what the victims leave over
                self._bookings.book(queue, found.usage, found.placed, waits=True)
            if failed and keeps_order:
                return
            yield ()

    def _on_every_flavor(self, queue: ClusterQueueState, entry: PendingEntry, ceiling: Usage | None) -> Nomination:
        """An attempt that goes on to the next flavors at once, and not in later cycles."""
        context, workload, next_flavors = self._context, queue.limits.trimmed(entry.workload), None
        for _ in range(len(queue.quotas) + 1):
            found = attempt(FlavorAssigner(context, workload, queue, next_flavors, None, self._victims, ceiling))
            if found.fits or found.victims or not (next_flavors := found.next_flavors):
                break
        return Nomination(queue, entry, found, ceiling)

    def _give_notice(self, turn: Nomination) -> None:
        """Start the notice of a Workload's victims. They are stopped only once it is the head."""
        for victim in turn.assignment.victims:
            self._bookings.evict(victim)
            if victim.is_owed_notice:
                self.preemptions.append((turn, victim))
        self._bookings.book(turn.queue, turn.assignment.usage, turn.assignment.placed, waits=True)
        self._report(turn, WaitReason.WAITING_FOR_PREEMPTED)
        self._has_more_preemptors = True

    def _pass_during_notice(self, heads: list[Nomination]) -> Iterator[tuple[()]]:
        """Let a Workload use what the preemptors cannot use yet, if reserved starts are enough to protect them all."""
        if self._has_progressed or self.awaiting_pods or not self._tree.backfilling:
            return
        starts = [self._tree.plan.of(head.queue, head.entry.workload.key) for head in heads]
        if not self._has_more_preemptors and all(each and each.start > self._context.now for each in starts):
            kept = self._bookings, self._victims
            self._bookings, self._victims = Bookings(self._node_usage), {}
            with self._bookings.journal:
                yield from self._let_one_pass(heads)
            self._bookings, self._victims = kept

    def _review_notices(self, under_notice: list[Reserved]) -> None:
        """Withdraw each notice that no preemptor needs. While a claimant has had no turn, only those that are over."""
        had_turn = {head.entry.workload.key for head in self.awaiting_victims}
        is_sure = bool(under_notice) and had_turn.issuperset(self._tree.claims.claimants.values())
        for workload in (each for each in under_notice if each.key not in self._tree.notified):
            is_needed = workload.key in self._victims and self._victims[workload.key].keeps is None
            if not is_needed and (is_sure or workload.notice_until <= self._context.now):
                self.withdrawn.append(workload.key)
            self._recheck_by(workload.notice_until)

    # A turn

    def _take_turn(self, head: Nomination) -> None:
        self._context.trying = head.entry.workload.key
        if head.ceiling and self.assumed and not head.ceiling.keys().isdisjoint(head.assignment.usage):
            return  # an earlier turn may have used up the slack, so it is nominated anew in the next cycle
        if self.assumed and self._tree.calendar and self._is_held_by_now(head):
            return
        if head.entry.budgets and any(head.entry.budgets & each.entry.budgets for each in self.assumed):
            return  # the same for what is left of a Budget
        self._catch_up(head)
        if head.shares_victims and head.assignment.fits:
            self._await_victims(head)
        elif not (head.assignment.fits or head.assignment.victims):
            self._fail(head)
        elif head.assignment.victims and head.entry.workload.shape.preemption_gated:
            head.entry.next_flavors = None
            self._give_up(head, WaitReason.PREEMPTION_GATED)
        elif self._yields_to_earlier_turns(head):
            self._report(head, WaitReason.WAITING_FOR_QUOTA)
        elif head.assignment.victims:
            self._preempt(head)
        else:
            self._assume(head)

    def _is_held_by_now(self, head: Nomination) -> bool:
        """Whether earlier turns have taken what Reservations left to a head that could start."""
        assignment, assigner = head.assignment, FlavorAssigner(self._context, head.entry.workload, head.queue)
        return bool(assignment.fits or assignment.victims) and assigner.runs_into_reservation(assignment.usage)

    def _catch_up(self, head: Nomination) -> None:
        """Attempt a head again if earlier turns took its nodes or its victims."""
        entry, queue = head.entry, head.queue
        if self._bookings.has_nodes and self._lost_only_its_nodes(head):
            self._run_queue.note_lost_race(queue, entry.workload.key, head.assignment.usage)
            with self._bookings.with_all_victims():
                self._attempt_again(head, ())
        head.shares_victims = bool(self._victims) and self._shares_victims(head)
        if head.shares_victims:
            with self._bookings.without():
                again = self._attempt_again(head, self._victims)
            queue.recomputations["deferred_fit" if again.fits else "new_targets" if again.victims else "skipped"] += 1
        entry.next_flavors = None if head.shares_victims else head.assignment.next_flavors
        entry.next_flavors_at = self._tree.cycles, queue.revision

    def _attempt_again(self, head: Nomination, gone: Collection[str]) -> Assignment:
        """Replace a head's assignment with a new one on the same flavors."""
        workload, pinned = head.queue.limits.trimmed(head.entry.workload), head.assignment.grants
        head.assignment = attempt(FlavorAssigner(self._context, workload, head.queue, None, pinned, gone, head.ceiling))
        return head.assignment

    def _shares_victims(self, head: Nomination) -> bool:
        return any(victim.workload.key in self._victims for victim in head.assignment.victims)

    def _lost_only_its_nodes(self, head: Nomination) -> bool:
        assignment = head.assignment
        if self._shares_victims(head) or not (assignment.placed and (assignment.fits or assignment.victims)):
            return False
        with self._bookings.without(assignment.victims):
            return head.queue.has_room(assignment.usage) and not self._node_usage.has_room(assignment.placed)

    def _has_room(self, head: Nomination) -> bool:
        placed = head.assignment.placed
        return head.queue.has_room(head.assignment.usage) and (not placed or self._node_usage.has_room(placed))

    def _yields_to_earlier_turns(self, head: Nomination) -> bool:
        """Whether a head that could start has lost its room to an earlier turn, or conflicts with one over a slice."""
        assignment, replaced = head.assignment, head.assignment.replaced
        if replaced is not None and (replaced.evicted or replaced.key in self._victims):
            return True  # a slice cannot both be evicted and hand its quota to its successor
        if not self._bookings.has_quota:
            return False
        if self._succeeded and any(each.workload.key in self._succeeded for each in assignment.victims):
            return True
        with self._bookings.without(assignment.victims):
            if self._has_room(head):
                return False
        keep_fit(head)
        if assignment.fits and head.entry.next_flavors:
            self._run_queue.note_lost_race(head.queue, head.entry.workload.key, assignment.usage)
        if assignment.victims:
            head.queue.note_skipped_preemption()
        return True

    def _assume(self, head: Nomination) -> None:
        """Give a head that fits its quota, unless victims or the pods of others must be waited for."""
        if self._victims and not self._has_room_beside_victims(head):
            self._await_victims(head)
        elif len(self.assumed) == self._may_reserve:
            self.awaiting_pods = head
            self._report(head, WaitReason.WAITING_FOR_PODS_READY)
        else:
            self._bookings.book(head.queue, head.assignment.usage, head.assignment.placed, waits=False)
            self.assumed.append(head)
            if calendar := self._tree.calendar:
                now, entry = self._context.now // 1, head.entry
                running = as_running(entry.workload, head.assignment.usage, now, now + entry.time_left)
                self._bookings.journal.book(calendar, running)
            if head.assignment.replaced:
                self._succeeded.add(head.assignment.replaced.key)

    def _has_room_beside_victims(self, head: Nomination) -> bool:
        """Whether the head fits now: the victims still run, and the heads that wait do not."""
        placed = head.assignment.placed
        with trial() as journal:
            for other in self.awaiting_victims if placed else ():
                journal.book(self._node_usage, other.assignment.placed, -1)
            return self._bookings.has_room_now(head.queue, head.assignment.usage) and self._node_usage.has_room(placed)

    def _preempt(self, head: Nomination) -> None:
        now, notices = self._context.now, (each.workload.notice_until for each in head.assignment.victims)
        earliest_start = max((each for each in notices if each < math.inf), default=now)
        for victim in head.assignment.victims:
            self._bookings.evict(victim)
            if victim.has_news(now) and not now < victim.workload.ends_by <= earliest_start:  # as after backfill
                self.preemptions.append((head, victim))
        self._await_victims(head)

    def _await_victims(self, head: Nomination) -> None:
        self._bookings.book(head.queue, head.assignment.usage, head.assignment.placed, waits=True)
        self.awaiting_victims.append(head)
        head.entry.next_flavors, head.entry.cleared = None, head.assignment.usage.keys()
        head.queue.claim(head.entry.workload.key)
        self._report(head, WaitReason.WAITING_FOR_PREEMPTED)

    def _fail(self, head: Nomination) -> None:
        goes_first = self._context.policy.preemptors_first and head.queue.claimant == head.entry.workload.key
        if head.assignment.failure is None and (
            goes_first or head.queue.spec.preemption.reclaim_within_cohort != "Any"
        ):
            self._keep_from_borrowers(head)
        self._give_up(head, head.assignment.failure or WaitReason.WAITING_FOR_QUOTA)

    def _keep_from_borrowers(self, head: Nomination) -> None:
        """Book the quota that a head waits for, as it could not always take that back from later heads."""
        queue, assignment = head.queue, head.assignment
        promise = self._tree.plan.of(queue, head.entry.workload.key)
        if promise is not None and promise.start < math.inf:  # that protects it, and wastes less
            return
        kept = {}
        with self._bookings.with_victims(queue):
            for pair, amount in assignment.usage.items():
                account = queue.account(pair)
                if assignment.borrow_height:
                    kept[pair] = min(amount, account.unused + account.limits.borrowing)
                else:
                    kept[pair] = max(0, min(amount, account.unused))
        self._bookings.book(queue, kept, assignment.placed, waits=True)

    def _give_up(self, head: Nomination, reason: WaitReason) -> None:
        """End a head's claim and tell it why. Park it, unless it has flavors left to try or keeps its turn."""
        queue, workload, obstacles = head.queue, head.entry.workload, head.assignment.obstacles
        if self._tree.claims.claimants.get(queue.name) == workload.key:
            self._tree.claims.release(queue.name, workload.key)
            self._has_parked |= queue.head() is not head.entry  # only its claim had put it in front
        for obstacle in obstacles:
            if (until := expiry_of(obstacle)) < math.inf:
                self._recheck_by(until)
        if obstacles and isinstance(obstacles[-1], VictimsProtected):
            with self._bookings.with_all_victims():
                min_runtime.note_expiry(self._context, queue, workload, head.assignment.usage)
        if head.entry.next_flavors:
            self._unfinished[head] = reason
            if any(isinstance(each, Unplaced) for each in obstacles):
                return  # the next flavor's nodes are tried at once, and only the last word is worth a write
        self._report(head, reason)
        if not (head.entry.next_flavors or self._stays_in_front(head)):
            self.waits += queue.pending.park(
                head.entry, Failure(_wait_of(head, reason), waking.lack_of(head), head.shares_victims)
            )
            self._has_parked = True

    def _stays_in_front(self, head: Nomination) -> bool:
        """Whether a head that failed keeps its turn. One for which backfill finds no start is parked instead."""
        hopeless = head.entry.workload.key in self._tree.plan.hopeless
        if not head.queue.policy.backfill:
            return head.queue.strict and not hopeless
        lasting = any(isinstance(each, AmbiguousTopologyFlavor) for each in head.assignment.obstacles)
        return not (hopeless or lasting or head.assignment.failure is WaitReason.TOPOLOGY_PLACEMENT_FAILED)

    def _report(self, head: Nomination, reason: WaitReason) -> None:
        """Tell a head why it waits, if that is news."""
        placement: tuple[Unplaced, ...] = ()
        if reason is WaitReason.TOPOLOGY_PLACEMENT_FAILED:
            placement = tuple(each.lasting for each in head.assignment.obstacles if isinstance(each, Unplaced))
        obstacles = head.assignment.obstacles if reason is WaitReason.HELD_BY_RESERVATION else ()
        held = tuple([(each.reservation, each.occurrence) for each in obstacles if isinstance(each, HeldByReservation)])
        if head.queue.pending.report(head.entry, Report(reason, head.queue.generation, placement, reservations=held)):
            self.waits.append(_wait_of(head, reason))

    # After the turns

    def _go_on(self, heads: list[Nomination], seen: SeenStates) -> bool:
        """Make the tree due again if another cycle could decide more. Returns whether it could."""
        tree, run_queue, state = self._tree, self._run_queue, tuple(self._resumed_at)
        if self._has_progressed:
            seen = frozenset()
        elif state not in seen and (state or any(head.entry.next_flavors for head in heads)):
            seen |= {state}
        elif not self._end_flavor_scans(heads):
            if not min_runtime.drop_outdated(tree, -math.inf if run_queue.is_waking(tree) else self._context.now):
                return False
            run_queue.wake(tree)
        run_queue.make_due(tree, seen)
        return True

    def _end_flavor_scans(self, heads: list[Nomination]) -> bool:
        """Give up for the heads whose scans go in circles, as with several pod sets. Returns whether to go on."""
        for head in heads:
            head.entry.next_flavors = None
        for head, reason in self._unfinished.items():
            self._give_up(head, reason)
        return self._has_parked or (not self._bookings.has_quota and self._run_queue.unpark_race_losers(self._tree))

    def _report_limits(self) -> Iterator[tuple[()]]:
        """Report limits only now, so that nobody is told of one that is over in a moment."""
        for queue in self._tree.queues:
            for wait in queue.pending.report_limits(self._context.now):
                self.waits.append(wait)
                if len(self.waits) % _WAITS_PER_PAUSE == 0:
                    yield ()
            self._recheck_by(queue.pending.limit_expiry())

    def _recheck_by(self, at: float) -> None:
        if self._context.now < at < self._recheck_at:
            self._recheck_at = at


def _wait_of(head: Nomination, reason: WaitReason) -> Wait:
    return Wait(head.entry.workload.key, head.queue.name, reason, tuple(head.assignment.obstacles))
