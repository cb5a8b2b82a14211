"""What must be true of the scheduler's state between cycles. Each check works a figure out anew from the records."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.nodes.reservations import NodeReservations
from pykueue.scheduler.queue.charges import Charges
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.hierarchy import Hierarchy
from pykueue.scheduler.queue.subqueue import LimitedSubQueue, SubQueue
from pykueue.scheduler.queue.users import PerUserSubQueue
from pykueue.scheduler.records import Pending, Reserved, queue_key
from pykueue.scheduler.run_queue import RunQueue
from pykueue.scheduler.topology import NodeUsage


def require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(f"the scheduler's state is inconsistent: {problem}")


def check_queues(hierarchy: Hierarchy, workloads: Mapping[str, Pending | Reserved], run_queue: RunQueue) -> None:
    filed: list[tuple[str, Pending | Reserved]] = []
    for name, queue in hierarchy.queues.items():
        filed += [(name, each) for each in queue.running.values()]
        filed += [(name, entry.workload) for entry in queue.pending.entries.values()]
        _check_charges(queue)
        _check_subqueues(queue)
        claims, waiting = queue.tree.claims, {None, *queue.pending.entries}
        require({claims.claimants.get(name), claims.sticky.get(name)} <= waiting, f"a claim in {name} has no Workload")
        is_due = queue.tree in run_queue or run_queue.is_waking(queue.tree)
        idle = queue.active and not (queue.awaits_nodes or queue.tree.fault or is_due or hierarchy.has_edits)
        head = queue.head() if idle and queue.topology.is_complete and not queue.tree.awaits_victims else None
        tried = head is None or head.reported or head.workload.shape.invalid or hierarchy.context.policy.block_admission
        require(tried, f"the head of {name} has not been tried, yet its tree is not in the run queue")
    records = Counter((each.cluster_queue, key, isinstance(each, Reserved)) for key, each in workloads.items())
    require(records == Counter((name, w.key, isinstance(w, Reserved)) for name, w in filed), "a Workload is misfiled")
    require(all(workloads[w.key] == w for _, w in filed if isinstance(w, Reserved)), "a charged record is outdated")
    for tree in {queue.tree for queue in hierarchy.queues.values()} if not hierarchy.has_edits else ():
        require(tree.shares.is_sound(), f"the borrowers of {tree.root.name} are out of order")
    for cohort in hierarchy.cohorts.values() if not hierarchy.has_edits else ():
        for pair in {pair for node in (cohort, *cohort.children) for pair in node.accounts}:
            lent = sum(max(0, each.account(pair).used - each.account(pair).guaranteed) for each in cohort.children)
            require(cohort.account(pair).used == lent, f"the account of Cohort {cohort.name} is not its children's sum")


def check_nodes(usage: NodeUsage, reservations: NodeReservations, workloads: Mapping[str, Pending | Reserved]) -> None:
    require(reservations.by_preemptor.keys() <= workloads.keys(), "nodes are reserved for a Workload that is gone")
    placed = [each for workload in workloads.values() if isinstance(workload, Reserved) for each in workload.placed]
    placed += [each for _, reserved in reservations.by_preemptor.values() for each in reserved]
    require(usage.is_sum_of(placed), "the usage of nodes is not the sum of the placements")


def _check_charges(queue: ClusterQueueState) -> None:
    expected, charges = Charges(), queue.charges
    for workload in queue.running.values():
        expected.charge(workload, 1)
    for entry in queue.pending.entries.values():
        expected.count_pending(entry.workload.local_queue, 1)
    if charges.user_counts is not None:
        expected.by_user()
    booked = Counter({pair: account.used for pair, account in queue.accounts.items()})
    require(booked == expected.counts.reserved_usage, f"the accounts of {queue.name} are not the sum of its charges")
    require(vars(charges) == vars(expected), f"the counts of {queue.name} are wrong")


def _check_subqueues(queue: ClusterQueueState) -> None:
    pending, members = queue.pending, defaultdict(list)
    for entry in pending.entries.values():
        limits = queue.limits.of(entry.workload)
        if entry.workload.key in pending.unqueued:
            require(entry.subqueue is None, f"{entry.workload.key} is in the wrong sub-queue")
        elif not (entry.workload.ineligible or entry.hold or queue.limits.refusal(entry.workload)):
            name = entry.workload.local_queue if limits or pending.per_local_queue else ""
            require(entry.subqueue == name, f"{entry.workload.key} is in the wrong sub-queue")
            members[name].append(entry.workload)
    require(members.keys() == pending.subqueues.keys(), f"{queue.name} has the wrong sub-queues")
    for name, subqueue in pending.subqueues.items():
        by_shape = defaultdict(list)
        for workload in sorted(members[name], key=queue_key):
            by_shape[workload.shape].append(queue_key(workload))
        leaders = [keys[0] for keys in by_shape.values()]
        ready = [keys[0] for shape, keys in by_shape.items() if shape not in subqueue.parked.failures]
        found = subqueue.by_shape, subqueue.leaders, subqueue.ready
        require(found == (by_shape, leaders, ready), f"a sub-queue of {queue.name} is out of order")
        _check_indexes(queue, subqueue, members[name])


def _check_indexes(queue: ClusterQueueState, subqueue: SubQueue, members: list[Pending]) -> None:
    parked, passers, problem = subqueue.parked, subqueue.passers, f"an index of {queue.name} is wrong"
    require(parked.unexplained.keys() <= parked.failures.keys() <= subqueue.by_shape.keys(), problem)
    firsts = [subqueue.first_of(shape) for shape, failure in parked.failures.items() if failure.wait]
    indexed = [*parked.index, *(entry.workload.key for entry in parked.tried.values())]
    require(sorted(indexed) == sorted(entry.workload.key for entry in firsts) and parked.index.is_sound(), problem)
    require(parked.candidate in (None, *firsts) and (parked.is_searching or not parked.tried), problem)
    if passers is not None:
        require(sorted(passers) == sorted(each.key for each in members) and passers.is_sound(), problem)
    if isinstance(subqueue, LimitedSubQueue):
        told = {each.key for each in members if queue.pending.entries[each.key].reported_a_limit}
        held, checks = told & {each.key for each in subqueue.leaders}, []
        if isinstance(subqueue, PerUserSubQueue):
            reports = ((key, queue.pending.entries[key].reported) for key in held)
            for_user = {key for key, each in reports if each and each.reason is WaitReason.HELD_BY_USER_LIMIT}
            held, checks = held - for_user, [(subqueue.held_for_user, for_user)]
        for found, keys in (
            *checks,
            (subqueue.ready_by_needs, {each.key for each in subqueue.ready}),
            (subqueue.held, held),
            (subqueue.unreported, {each.key for each in members} - told),
        ):
            require(
                found.places.keys() == keys == {row[0].key for row in found.tree} and found.tree.is_sound(), problem
            )
