"""Ruling out waiting Workloads by the range, without an attempt for each.

Each range of a `NeedsIndex` is known by its least row: the smallest amounts, the best standing and the shortest time.
If that row asks for more than there is room for, so does the whole range. Where such sums say too little, as with nodes
or shares, one attempt is made for a Workload that is made up from the row.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import count

from msgspec.structs import replace

from pykueue.api.schedule import Span
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner, pair_of
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.index import AMOUNTS, RANK, STANDING, TIME_LEFT, Kind, KindTree, Lack, NeedsIndex
from pykueue.scheduler.queue.min_tree import Row
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, PodSet, Shape, queue_key

MOST_MISSES = 2
"""Once so many have failed in spite of the sums, any number might. Each range is then tried before its Workloads."""
_ROWS_PER_PAUSE = 200


def file_all(context: Context, queue: ClusterQueueState, index: NeedsIndex, *, by_time: bool) -> Iterator[tuple[()]]:
    """Give a row to each member that has none. With `by_time`, a search finds the shortest run time first."""
    if index.basis != (basis := (queue.flavor_basis, by_time)):
        index.unfile_all()
        index.basis = basis
    while index.unfiled:
        entry, lack = index.unfiled.popitem()[1]
        context.trying = entry.workload.key
        index.file(entry, *_describe(context, queue, entry, lack, by_time=by_time))
        if len(index.unfiled) % _ROWS_PER_PAUSE == 1:
            yield ()


def position_of(queue: ClusterQueueState, entry: PendingEntry | None, *, by_time: bool) -> tuple[object, ...]:
    """The key by which to merge the searches of a queue's indexes. None marks a pause, and goes first."""
    if entry is None:
        return ()
    position = queue.pending.position(entry.workload.local_queue, queue.pending.order_key(entry.workload))
    return (entry.run_time, position) if by_time else position


def _describe(
    context: Context, queue: ClusterQueueState, entry: PendingEntry, lack: Lack, *, by_time: bool
) -> tuple[Kind, Row]:
    """A Workload's kind and row. The amounts are those of each pod set and then, if it has several, the sums."""
    workload, shape = entry.workload, entry.workload.shape
    order = (entry.run_time, *queue_key(workload)) if by_time else queue_key(workload)
    row: list[object] = [order, workload.rank, (-shape.priority, workload.queued_at), entry.time_left]
    owner = shape.terms and shape.terms.owner
    if lack is Lack.UNKNOWN or shape.replaces:
        return Kind(Lack.UNKNOWN, pod_sets=(owner,)), tuple(row)
    assigner = FlavorAssigner(context, workload, queue)
    choices, traits, totals, columns = [], list[object]([owner]), dict[str, int](), {}
    for position, pod_set in enumerate(shape.pod_sets):
        pods, pod = pod_set.least_count, pod_set.pod
        amounts = pod_set.amounts(pods) | {"pods": pods}
        columns = dict(zip(amounts, count(len(row))))
        row += amounts.values()
        for resource, amount in amounts.items():
            totals[resource] = totals.get(resource, 0) + amount
        for group in queue.spec.resource_groups:
            if wanted := [resource for resource in columns if resource in group.covered_resources]:
                flavors = [each.name for each in group.flavors if not assigner.mismatch([position], each.name, group)]
                choices.append(tuple([tuple([(columns[r], pair_of(f, r)) for r in wanted]) for f in flavors]))
        traits.append((pod_set.group, *columns))
        if len(queue.spec.resource_groups) > 1:  # it also decides which flavors go together
            traits.append(pod.required_affinity)
        if assigner.involves_topology:
            row += [amount for _, amount in pod.footprint]
            request = pod_set.placement_request("", 0)
            traits.append(
                (request.request, replace(request.needs, amounts=()), bool(pod_set.topology), *dict(pod.footprint))
            )
    if len(shape.pod_sets) > 1:
        columns = dict(zip(totals, count(len(row))))
        row += totals.values()
    return Kind(lack, tuple(choices), tuple(columns.items()), tuple(traits)), tuple(row)


def is_within(tree: KindTree, row: Row, room: Usage) -> bool:
    """Whether each pod set of a row has flavors with room for it, and all flavors together have room for the sums."""
    kind = tree.kind
    for flavors in kind.choices:
        for amounts in flavors:
            for column, pair in amounts:
                if row[column] > room.get(pair, 0):
                    break
            else:
                break
        else:
            return False
    if len(tree.sample.shape.pod_sets) > 1:
        usable = {pair for flavors in kind.choices for amounts in flavors for _, pair in amounts}
        for resource, column in kind.totals:
            if (free := [room.get(pair, 0) for pair in usable if pair.resource == resource]) and row[column] > sum(
                free
            ):
                return False
    return True


def is_clear_of_reservations(queue: ClusterQueueState, tree: KindTree, row: Row, room: Usage, now: float) -> bool:
    """Whether a row is within what Reservations leave of `room` for its time limit.

    The part of `room` that victims would free counts in full. In a cohort, they might free more for a later time.
    """
    if (calendar := queue.tree.calendar) is None:
        return True
    free = {pair: queue.accounts[pair].free() for pair in room}
    holders, run = calendar.holders_of(queue, tree.sample), Span(now, now // 1 + row[TIME_LEFT])
    left = calendar.ceiling(queue, holders, free, run)
    return is_within(tree, row, {pair: amount - free[pair] + left[pair] for pair, amount in room.items()})


def is_within_caps(tree: KindTree, row: Row, left: Mapping[str, int]) -> bool:
    return not any(resource in left and row[column] > left[resource] for resource, column in tree.kind.totals)


def stand_in(tree: KindTree, row: Row, pod_sets: tuple[PodSet, ...] = ()) -> Pending:
    """A Workload with a row's priority, rank and time limit."""
    sample, (negated, queued_at), seconds = tree.sample, row[STANDING], row[TIME_LEFT]
    shape = Shape(-negated, pod_sets, asks_topology=sample.shape.asks_topology)
    limit = int(seconds) if seconds < math.inf else None
    identity = "(a range)", "", sample.cluster_queue, sample.local_queue
    ranking = sample.ranking._replace(rank=row[RANK]) if sample.ranking else None
    return Pending(*identity, queued_at, shape, time_limit=limit, ranking=ranking, user=sample.user)


def least_of(queue: ClusterQueueState, tree: KindTree, row: Row) -> list[Pending]:
    """Workloads that ask for no more than any of a range. Unless each could start, none of the range can.

    That is one Workload, or else one for each pod set: a smaller one may take a flavor or node that the next needs.
    """
    shape, amounts, pod_sets = tree.sample.shape, iter(row[AMOUNTS:]), []
    on_nodes = shape.asks_topology or bool(queue.topology.levels)
    for pod_set in shape.pod_sets:
        totals = dict(zip(dict(pod_set.pod.requests) | {"pods": 0}, amounts, strict=False))
        pods = totals["pods"] if on_nodes else min(totals["pods"], 1)
        requests = tuple([(resource, totals[resource] // max(pods, 1)) for resource, _ in pod_set.pod.requests])
        footprint = tuple([(resource, next(amounts)) for resource, _ in pod_set.pod.footprint if on_nodes])
        pod = replace(pod_set.pod, requests=requests, footprint=footprint if on_nodes else pod_set.pod.footprint)
        pod_sets.append(replace(pod_set, pod=pod, count=pods, spec_count=pods, min_count=None, shared=()))
    if on_nodes or any(len(flavors) > 1 for flavors in tree.kind.choices):
        return [stand_in(tree, row, (each,)) for each in pod_sets if each.pod.requests or len(pod_sets) == 1]
    return [stand_in(tree, row, tuple(pod_sets))]


def attempts(assigner: FlavorAssigner) -> Iterator[Assignment]:
    """The attempts for a stand-in, on every flavor that a Workload of its range might come to."""
    for workload in _on_each_topology(assigner.queue, assigner.workload):
        assigner.workload, assigner.next_flavors = workload, None
        for _ in assigner.queue.quotas or [None]:
            yield (assignment := attempt(assigner, reported=False))
            assigner.next_flavors = assignment.next_flavors
            if not assignment.next_flavors:
                break


def _on_each_topology(queue: ClusterQueueState, workload: Pending) -> list[Pending]:
    """A stand-in for each flavor with nodes: a larger Workload may lack quota in one, and find nodes in the next."""
    if not queue.topology.levels:
        return [workload]
    (pod_set,), names = workload.shape.pod_sets, {pair.flavor for pair in queue.quotas}
    allowed = names.intersection(pod_set.flavors or names)
    others = allowed - queue.topology.levels.keys()
    choices = [(name, *others) for name in sorted(allowed - others)] or [pod_set.flavors]
    return [replace(workload, shape=replace(workload.shape, pod_sets=(replace(pod_set, flavors=f),))) for f in choices]
