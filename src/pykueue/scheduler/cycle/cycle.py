"""One scheduling cycle of one tree.

1. Take the head of every active ClusterQueue.
2. Attempt each on its own, against the same view of the accounts.
3. Give them turns in order. A turn books usage, so that later heads see what earlier ones took or wait for.
4. If that changed nothing, let one Workload pass a head that backfills.
5. Undo the bookings. The scheduler then records the reservations and evictions.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Generator, Iterator

from pykueue.scheduler import backfill
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner, Nomination
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.cycle.ordering import in_turn
from pykueue.scheduler.decisions import AmbiguousTopologyFlavor, VictimsProtected, Wait, WaitReason
from pykueue.scheduler.preemption import Victim, evicted
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.subqueue import PendingEntry
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.topology import Placed, Unplaced

_WAITS_PER_PAUSE = 100


class CycleError(Exception):
    """A cycle raised the exception that is this one's cause. The scheduler must be built anew."""

    def __init__(self, key: str) -> None:
        super().__init__(f"scheduling failed while trying Workload {key}" if key else "scheduling failed")
        self.key = key
        """The Workload that was being tried, or "" if none was."""


class Cycle:
    def __init__(self, context: Context, tree: Tree, *, may_reserve: int | None) -> None:
        self._context, self._tree, self._may_reserve = context, tree, may_reserve
        self._bookings: list[tuple[ClusterQueueState, Usage]] = []
        self._node_usage = context.capacity.actual
        self._node_bookings: list[Placed] = []
        self._claimed: dict[str, Victim] = {}
        self._parked = False
        self._going_on: dict[Nomination, WaitReason] = {}
        """Heads that failed, but have flavors left to try."""
        self._stood_at: list[object] = []
        self.reservations: list[Nomination] = []
        self.preemptions: list[tuple[Nomination, Victim]] = []
        self.awaiting_victims: list[Nomination] = []
        self.waits: list[Wait] = []
        self.held_back: Nomination | None = None
        """The head that fits but must wait for others' pods. Nobody gets a turn after it."""
        self.recheck_at = math.inf
        """When a minimum run time that kept a head from preempting is over."""

    def run(self) -> Generator[tuple[()], None, bool]:
        """Pauses after each head. Returns whether another cycle could decide anything more."""
        self._tree.cycles += 1
        if self._tree.backfilling:
            fronts = {queue: self._head_of(queue) for queue in self._tree.backfilling if queue.active}
            backfill.plan(self._context, self._tree, {queue: entry for queue, entry in fronts.items() if entry})
        heads = []
        for queue in self._tree.queues:
            if queue.active and queue.pending.entries and (head := self._attempt_head(queue)):
                heads.append(head)
                yield ()
        for head in in_turn(self._context, self._tree, heads):
            self._take_turn(head)
            if self.held_back is not None:
                break
            yield ()
        if self._tree.backfilling and not (self.reservations or self.preemptions or self._parked or self.held_back):
            yield from self._let_one_pass(heads)
        for queue, usage in self._bookings:
            queue.book(usage, -1)
        if self._node_bookings:
            self._node_usage.book(self._node_bookings, -1)
        if self._could_decide_more(heads) or min_runtime.drop_outdated(self._tree, self._context.now):
            return True
        if self._tree.queues[0].local_limits:
            yield from self._tell_the_held()
        for lapse in self._tree.plan.lapses.values():
            self.recheck_at = min(self.recheck_at, lapse.until if lapse.until > self._context.now else math.inf)
        return False

    def _tell_the_held(self) -> Iterator[tuple[()]]:
        for queue in self._tree.queues:
            for wait in queue.pending.tell_the_held():
                self.waits.append(wait)
                if len(self.waits) % _WAITS_PER_PAUSE == 0:
                    yield ()

    def _let_one_pass(self, heads: list[Nomination]) -> Iterator[tuple[()]]:
        """Only one, as it uses up what is spare."""
        found = []
        for head in (head for head in heads if head.queue.policy.backfill):
            for passer in backfill.backfill_candidates(self._context, head):
                if passer.assignment.fits:
                    found.append(passer)
                    break
                if passer.assignment.failure is WaitReason.WOULD_DELAY_RESERVED_START:
                    self._tell(passer, WaitReason.WOULD_DELAY_RESERVED_START)
                yield ()
        if found:
            self._take_turn(next(in_turn(self._context, self._tree, found)))

    def _could_decide_more(self, heads: list[Nomination]) -> bool:
        seen_states = self._tree.seen_states
        if self.reservations or self.preemptions or self._parked:
            seen_states.clear()
            return True
        stood_at = tuple(self._stood_at)
        if stood_at in seen_states or (not stood_at and not any(head.entry.next_flavors for head in heads)):
            for head in heads:
                head.entry.next_flavors = None
            # With several pod sets, a scan can go round for ever without ending at the last flavor of them all.
            for head, reason in self._going_on.items():
                self._give_up(head, reason)
            return self._parked or (not self._bookings and self._ready_the_outrun())
        seen_states.add(stood_at)
        return True

    def _ready_the_outrun(self) -> bool:
        """A hold can be over by the time that the head it turned away is parked. Returns whether any has room now."""
        lost_race, self._tree.lost_race = self._tree.lost_race, {}
        readied = [queue.pending.unpark(key) for key, (queue, usage) in lost_race.items() if queue.has_room(usage)]
        return any(readied)

    def _attempt_head(self, queue: ClusterQueueState) -> Nomination | None:
        entry = self._head_of(queue)
        if entry is None or (queue.topology.levels and not queue.topology.is_complete):
            return None
        self._context.trying = entry.workload.key
        if entry.workload.check_failed or entry.workload.shape.invalid:
            self._turn_away(queue, entry)
            return None
        if entry.was_preempted and queue.pending.claimant != entry.workload.key and self._tree.awaits_victims:
            return None
        if entry.next_flavors:
            cycle, revision = entry.next_flavors_at
            if cycle < self._tree.cycles - 1 and revision != queue.revision:
                entry.next_flavors = None
            else:
                self._stood_at.append((entry.workload.key, *entry.next_flavors.items()))
        promises = self._tree.backfilling or self._tree.plan.lapses
        ceiling = backfill.ceiling_for(queue, entry.workload, self._context.now) if promises else None
        assigner = FlavorAssigner(
            self._context, queue.allowed(entry.workload), queue, entry.next_flavors, ceiling=ceiling
        )
        return Nomination(queue, entry, attempt(assigner), ceiling)

    def _turn_away(self, queue: ClusterQueueState, entry: PendingEntry) -> None:
        """A head that fails a precondition. Under StrictFIFO it stays, and holds up those behind it."""
        if entry.workload.check_failed:
            self._tell(Nomination(queue, entry, Assignment()), WaitReason.VETOED)
        if queue.strict:
            return
        if entry.workload.check_failed:
            queue.pending.pass_over(entry)
        else:
            queue.pending.park(entry.workload, None)
        self._parked = True

    def _head_of(self, queue: ClusterQueueState) -> PendingEntry | None:
        pending = queue.pending
        entry = pending.head(self._context.fair_usage.usage)
        if entry is None or not pending.claimant or pending.claimant == entry.workload.key:
            return entry
        claimant = pending.entries[pending.claimant]
        if entry.was_preempted and entry.workload.priority <= claimant.workload.priority:
            return claimant if pending.is_ready(claimant) else entry
        return entry

    def _take_turn(self, head: Nomination) -> None:
        entry, queue = head.entry, head.queue
        self._context.trying = entry.workload.key
        if head.ceiling and self.reservations and not head.ceiling.keys().isdisjoint(head.assignment.usage):
            return  # an earlier turn may have used up what was spare, so it is attempted anew in the next cycle
        if self._node_bookings and self._lost_only_its_nodes(head):
            self._tree.lost_race[entry.workload.key] = queue, head.assignment.usage
            self._attempt_again(head, ())
        retried = any(victim.workload.key in self._claimed for victim in head.assignment.victims)
        if retried:
            with evicted(self._claimed.values()):
                again = self._attempt_again(head, self._claimed)
            outcome = "deferred_fit" if again.fits else "new_targets" if again.victims else "skipped"
            queue.overlaps.recomputed[outcome] += 1
        assignment = head.assignment
        entry.next_flavors = None if retried else assignment.next_flavors
        entry.next_flavors_at = self._tree.cycles, queue.revision

        if retried and assignment.fits:
            self._await_victims(head)
        elif assignment.failure is not None:
            self._give_up(head, assignment.failure)
        elif assignment.needs_preemption and not assignment.victims:
            self._hold(head)
            self._give_up(head, WaitReason.WAITING_FOR_QUOTA)
        elif self._crosses_a_handover(head):
            self._tell(head, WaitReason.WAITING_FOR_QUOTA)  # not outrun: having room, it would be readied for ever
        elif not self._still_has_room(head):
            self._lose_to_an_earlier_turn(head)
        elif assignment.victims:
            self._preempt(head)
        elif self._claimed and not self._has_room_before_victims_leave(head):
            self._await_victims(head)
        elif len(self.reservations) == self._may_reserve:
            self.held_back = head
            self._tell(head, WaitReason.WAITING_FOR_PODS_READY)
        else:
            self._book(queue, assignment.usage, assignment.placed)
            self.reservations.append(head)

    def _attempt_again(self, head: Nomination, gone: Collection[str]) -> Assignment:
        """On the same flavors."""
        workload, pinned = head.queue.allowed(head.entry.workload), head.assignment.grants
        head.assignment = attempt(FlavorAssigner(self._context, workload, head.queue, None, pinned, gone, head.ceiling))
        return head.assignment

    def _lose_to_an_earlier_turn(self, head: Nomination) -> None:
        self._tell(head, WaitReason.WAITING_FOR_QUOTA)
        if head.assignment.fits and head.entry.next_flavors:
            self._tree.lost_race[head.entry.workload.key] = head.queue, head.assignment.usage
        if head.assignment.victims:
            head.queue.overlaps.skipped_in_cycle = self._tree, self._tree.cycles

    def _still_has_room(self, head: Nomination) -> bool:
        if not self._bookings:
            return True
        with evicted(self._leaving_for(head)):
            return self._has_room(head)

    def _lost_only_its_nodes(self, head: Nomination) -> bool:
        assignment = head.assignment
        overlaps = any(victim.workload.key in self._claimed for victim in assignment.victims)
        if overlaps or not (assignment.placed and (assignment.fits or assignment.victims)):
            return False
        with evicted(self._leaving_for(head)):
            return head.queue.has_room(assignment.usage) and not self._node_usage.has_room(assignment.placed)

    def _leaving_for(self, head: Nomination) -> Collection[Victim]:
        return (self._claimed | {victim.workload.key: victim for victim in head.assignment.victims}).values()

    def _has_room(self, head: Nomination) -> bool:
        placed = head.assignment.placed
        return head.queue.has_room(head.assignment.usage) and (not placed or self._node_usage.has_room(placed))

    def _crosses_a_handover(self, head: Nomination) -> bool:
        """A slice cannot both be evicted and hand its quota to its successor."""
        replaced = head.assignment.replaced
        if replaced is not None and (replaced.evicted or replaced.key in self._claimed):
            return True
        victims = [victim.workload for victim in head.assignment.victims]
        return bool(victims) and any(other.assignment.replaced in victims for other in self.reservations)

    def _has_room_before_victims_leave(self, head: Nomination) -> bool:
        """Victims run until they are released, so what is reserved now must fit beside them too."""
        reserved = {id(other.assignment.usage) for other in self.reservations}
        promises = [(queue, usage) for queue, usage in self._bookings if id(usage) not in reserved]
        promised_nodes = [placed for other in self.awaiting_victims for placed in other.assignment.placed]
        for queue, usage in promises:
            queue.book(usage, -1)
        self._node_usage.book(promised_nodes, -1)
        room = self._has_room(head)
        for queue, usage in promises:
            queue.book(usage)
        self._node_usage.book(promised_nodes)
        return room

    def _preempt(self, head: Nomination) -> None:
        for victim in head.assignment.victims:
            self._claimed[victim.workload.key] = victim
            if not victim.workload.evicted:
                self.preemptions.append((head, victim))
        self._await_victims(head)

    def _await_victims(self, head: Nomination) -> None:
        self._book(head.queue, head.assignment.usage, head.assignment.placed)
        self.awaiting_victims.append(head)
        head.entry.next_flavors = None
        head.queue.claim_for(head.entry.workload.key)
        self._tell(head, WaitReason.WAITING_FOR_PREEMPTED)

    def _hold(self, head: Nomination) -> None:
        """Keep later heads from borrowing what this one waits for, unless it could always take that back."""
        queue, assignment = head.queue, head.assignment
        if queue.spec.preemption.reclaim_within_cohort == "Any":
            return
        reservation = self._tree.plan.of(queue, head.entry.workload.key)
        if reservation is not None and reservation.start < math.inf:  # that protects it, and wastes less
            return
        held = {}
        for pair, amount in assignment.usage.items():
            account = queue.account(pair)
            if assignment.borrow_height:
                held[pair] = min(amount, account.nominal + account.limits.borrowing - account.used)
            else:
                held[pair] = max(0, min(amount, account.nominal - account.used))
        self._book(queue, held, assignment.placed)

    def _give_up(self, head: Nomination, reason: WaitReason) -> None:
        pending, workload = head.queue.pending, head.entry.workload
        if pending.claimant == workload.key:
            pending.claimant = ""
        last = head.assignment.obstacles[-1] if head.assignment.obstacles else None
        if isinstance(last, VictimsProtected):
            self.recheck_at = min(self.recheck_at, last.until)
            min_runtime.note(self._context, head.queue, workload)
        if head.entry.next_flavors:
            self._going_on[head] = reason
            if any(isinstance(each, Unplaced) for each in head.assignment.obstacles):
                return  # the next flavor's nodes are tried at once, and only the last word is worth a write
        why = self._tell(head, reason)
        if not (head.entry.next_flavors or self._keeps_its_turn(head, reason)):
            self.waits += pending.park(workload, why)
            self._parked = True

    def _keeps_its_turn(self, head: Nomination, reason: WaitReason) -> bool:
        if head.queue.policy.backfill is None:
            return head.queue.strict
        hopeless = head.entry.workload.key in self._tree.plan.hopeless
        lasting = any(isinstance(each, AmbiguousTopologyFlavor) for each in head.assignment.obstacles)
        return not (hopeless or lasting or reason is WaitReason.TOPOLOGY_PLACEMENT_FAILED)

    def _tell(self, head: Nomination, reason: WaitReason) -> Wait:
        entry = head.entry
        wait = Wait(entry.workload.key, head.queue.name, reason, tuple(head.assignment.obstacles))
        basis: object = self._tree
        if reason is WaitReason.TOPOLOGY_PLACEMENT_FAILED:
            basis = basis, [each.lasting for each in wait.obstacles if isinstance(each, Unplaced)]
        if entry.reported != (reason, basis):
            head.queue.pending.note_told(entry, (reason, basis))
            self.waits.append(wait)
        return wait

    def _book(self, queue: ClusterQueueState, usage: Usage, placed: tuple[Placed, ...]) -> None:
        queue.book(usage)
        self._bookings.append((queue, usage))
        if placed:
            self._node_usage.book(placed)
            self._node_bookings += placed
