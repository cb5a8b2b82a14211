"""Guesses at what gets a Workload further, from what a trial showed. A wrong guess only costs another trial."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from pykueue.api.policies import MinimumRunTime
from pykueue.api.quantity import MAX_AMOUNT, format_clamped
from pykueue.api.selectors import tolerates
from pykueue.api.topology import TopologyRequest
from pykueue.explain import changes
from pykueue.explain.changes import Change
from pykueue.explain.what_if import Trial, attempt_now, fork_running
from pykueue.scheduler.assignment.flavors import mismatch
from pykueue.scheduler.budgets import NotCovered
from pykueue.scheduler.calendar import HeldByReservation
from pykueue.scheduler.decisions import Mismatch, Obstacle, ReservedForBackfill, Shortage, Uncovered, VictimsProtected
from pykueue.scheduler.queue.limits import MaxRunningReached, OutOfTurn, ResourceCapReached, Scope, TimeLimitTooLong
from pykueue.scheduler.quota import Account, FlavorResource, Usage
from pykueue.scheduler.records import HOUR, Pending, PodSet
from pykueue.scheduler.topology import Cause, Unplaced

Heuristic = Callable[[Trial], Iterator[Change]]

MAX_DEPARTURES = 3
_USABLE_SHARE_OF_A_GAP = 0.9
"""The gap before a reserved start or a Reservation shrinks while people act on the advice."""


def obstacles(trial: Trial) -> list[Obstacle]:
    return [*trial.assignment.obstacles, *([trial.hold] if trial.hold else [])]


def suit_a_flavor(trial: Trial) -> Iterator[Change]:
    """Let the pods onto a flavor that is ruled out, if possible one with room."""
    ruled_out = [each for each in obstacles(trial) if isinstance(each, Mismatch)]
    if not ruled_out:
        return
    name, flavor, _ = max(ruled_out, key=lambda each: _could_hold(trial, each))
    pod_set, spec = _pod_set(trial, name), trial.scheduler.context.flavors[flavor]
    tolerations = (*pod_set.pod.tolerations, *spec.tolerations)
    taints = [each for each in spec.node_taints if each.effect != "PreferNoSchedule"]
    if keys := tuple(taint.key for taint in taints if not tolerates(tolerations, taint)):
        yield changes.Tolerate(name, keys)
    elif labels := tuple(key for key, value in pod_set.pod.node_selector if spec.node_labels.get(key, value) != value):
        yield changes.Unselect(name, labels)
    elif mismatch(pod_set.pod, spec):
        yield changes.NoAffinity(name)
    elif not (pod_set.flavors or pod_set.pod.flavor):
        yield changes.OtherTopology(name, TopologyRequest(unconstrained=True) if spec.topology_name else None)


def suit_the_nodes(trial: Trial) -> Iterator[Change]:
    for failure in (each for each in obstacles(trial) if isinstance(each, Unplaced)):
        request = _pod_set(trial, failure.pod_set).topology
        causes = defaultdict(list)
        for (cause, subject), _ in failure.ruled_out:
            causes[cause].append(subject)
        if request and request.required:
            yield changes.OtherTopology(failure.pod_set, replace(request, required="", preferred=request.required))
        elif Cause.SELECTOR in causes:
            yield changes.Unselect(failure.pod_set, tuple(each.partition("=")[0] for each in causes[Cause.SELECTOR]))
        elif Cause.AFFINITY in causes:
            yield changes.NoAffinity(failure.pod_set)


def fewer_pods(trial: Trial) -> Iterator[Change]:
    """The most pods that fit, as found by the scheduler's own search for a partial admission."""
    if isinstance(cap := trial.hold, ResourceCapReached) and len(trial.workload.shape.pod_sets) == 1:
        (only,) = trial.workload.shape.pod_sets
        if (count := only.count * (cap.most - cap.used) // cap.needed) > 0:
            yield changes.FewerPods(only.name, count)
        return
    shape = trial.workload.shape
    for index, pod_set in sorted(enumerate(shape.pod_sets), key=lambda each: -each[1].count):
        pod_sets = tuple(replace(each, min_count=1 if each is pod_set else None) for each in shape.pod_sets)
        partial = trial.attempt(replace(trial.workload, shape=replace(shape, pod_sets=pod_sets)))
        if (partial.fits or partial.victims) and partial.grants[index].pods < pod_set.count:
            yield changes.FewerPods(pod_set.name, partial.grants[index].pods)
            return


def smaller_pods(trial: Trial) -> Iterator[Change]:
    for found in obstacles(trial):
        if isinstance(found, Uncovered):
            yield changes.SmallerPods(found.pod_set, found.resource, 0)
    for name, _, resource, needed, free, _ in _closest(trial):
        pod_set = _pod_set(trial, name)
        amount = dict(pod_set.pod.requests).get(resource, 0) + (free - needed) // max(pod_set.count, 1)
        if amount > 0:
            yield changes.SmallerPods(name, resource, amount)


def shorter_time(trial: Trial) -> Iterator[Change]:
    found = obstacles(trial)
    starts = [each.start for each in trial.queue.tree.plan.heads.values() if each.start < math.inf]
    if too_long := next((each for each in found if isinstance(each, TimeLimitTooLong)), None):
        yield changes.TimeLimit(too_long.most)
        return
    if isinstance(short := trial.hold, NotCovered) and (account := trial.scheduler.budgets.account(short.budget)):
        if (seconds := int(account.available / short.rate)) > 0:
            yield changes.TimeLimit(trial.workload.ran_for + (seconds - seconds % 60 or seconds))
        return
    held = [each for each in found if isinstance(each, HeldByReservation)]
    ends = [min(each.slot.start for each in held if each.flavor == one.flavor) for one in held]  # one flavor will do
    ends += [min(starts)] if starts and any(isinstance(each, ReservedForBackfill) for each in found) else []
    if (gap := int((max(ends, default=trial.now) - trial.now) * _USABLE_SHARE_OF_A_GAP)) > 0:
        yield changes.TimeLimit(trial.workload.ran_for + (gap - gap % 60 or gap))


def looser_policy(trial: Trial) -> Iterator[Change]:
    key = trial.workload.local_queue
    ahead = [each for each in trial.ahead if each.local_queue == key]
    match trial.hold:
        case MaxRunningReached(scope) | ResourceCapReached(scope) | OutOfTurn(scope) if scope.user:
            yield from _more_for_user(trial, scope)
        case NotCovered() as short:
            yield from _more_hours(trial, short)
        case MaxRunningReached():
            most = trial.scheduler.counts(trial.queue.name, key).reserving + len(ahead) + 1
            yield changes.LocalLimit("max_running", most, ("maxRunning",), most)
        case ResourceCapReached(_, resource, needed, used, _):
            cap = used + needed + _needs(ahead, resource)
            yield changes.LocalLimit("caps", cap, ("maxResources", resource), format_clamped(resource, cap), resource)
        case TimeLimitTooLong(_, seconds, _):
            yield changes.LocalLimit("max_seconds", seconds, ("timeLimit", "maxSeconds"), seconds)
        case OutOfTurn() if trial.queue.local_limits[key].by_submission:
            yield changes.LocalLimit("by_submission", False, ("order",), "Priority")


def _more_for_user(trial: Trial, scope: Scope) -> Iterator[Change]:
    """An override that lets in the Workload, and those of the same user that are ahead of it."""
    queue, ahead = trial.queue, [each for each in trial.ahead if scope.covers(each)]
    rules = queue.limits.per_user if scope.kind == "ClusterQueue" else queue.local_limits[scope.name].per_user
    assert rules is not None
    limit, usage = rules.limit(scope.user, None), queue.charges.usage_in(scope)
    running = usage.running + len(ahead) + 1
    needs = {name: usage.resources.get(name, 0) + _needs([*ahead, trial.workload], name) for name in limit.caps}
    caps = tuple((name, amount) for name, amount in needs.items() if amount > limit.caps[name])
    most = running if limit.max_running is not None and running > limit.max_running else None
    if most or caps:
        yield changes.UserOverride(scope, rules.spec, most, caps)


def _more_hours(trial: Trial, short: NotCovered) -> Iterator[Change]:
    """Enough hours for the Workload and those ahead of it. One without a time limit is given an hour."""
    account, entries = trial.scheduler.budgets.account(short.budget), trial.queue.pending.entries
    assert account is not None
    ahead = (entries[each.key].hold for each in trial.ahead)
    holds = [short, *(each for each in ahead if isinstance(each, NotCovered) and each.budget == short.budget)]
    cost = sum(each.cost if each.seconds < math.inf else each.rate * HOUR for each in holds)
    yield changes.MoreHours(short.budget, math.ceil((account.limit - account.available + cost) / HOUR))


def no_protection(trial: Trial) -> Iterator[Change]:
    """Drop the minimum run time of one ClusterQueue, the Workload's own first."""
    if any(isinstance(each, VictimsProtected) for each in trial.assignment.obstacles):
        queues = (trial.queue, *trial.queue.tree.queues)
        protecting = (each for each in queues if each.running and each.policy.minimum_run_time != MinimumRunTime())
        yield from (changes.NoMinimumRunTime(each.name) for each in islice(protecting, 1))


def best_effort(trial: Trial) -> Iterator[Change]:
    if trial.queue.strict and trial.wait is None:
        yield changes.BestEffort()


def reclaim(trial: Trial) -> Iterator[Change]:
    lent = trial.assignment.needs_preemption and trial.queue.within_nominal(trial.assignment.usage)
    if lent and trial.queue.parent and trial.queue.spec.preemption.reclaim_within_cohort != "Any":
        yield changes.Reclaim()


def more_quota(trial: Trial) -> Iterator[Change]:
    """Enough quota for this Workload alone."""
    for pair, needed in _wanted(trial).items():
        yield from _room_for(trial.queue.account(pair), pair, needed)


def quota_for_all_ahead(trial: Trial) -> Iterator[Change]:
    for pair, needed in _wanted(trial).items():
        yield from _room_for(trial.queue.account(pair), pair, needed + _needs(trial.ahead, pair.resource))


def departures(trial: Trial) -> Iterator[Change]:
    """The fewest running Workloads that must end: its victims, in a copy where it may preempt anyone."""
    spec, workload = trial.queue.spec, trial.workload
    rules = replace(spec.preemption, within_cluster_queue="LowerPriority", reclaim_within_cohort="Any")
    scheduler = fork_running(trial.scheduler, trial.queue.tree, trial.now, trial.pace)
    scheduler.set_cluster_queue(workload.cluster_queue, replace(spec, preemption=rules))
    highest = replace(workload, shape=replace(workload.shape, priority=MAX_AMOUNT))
    victims = attempt_now(scheduler, highest, trial.now).victims
    if 0 < len(victims) <= MAX_DEPARTURES:
        yield changes.Departure(tuple(victim.workload for victim in victims))


def _room_for(account: Account, pair: FlavorResource, needed: int) -> Iterator[Change]:
    if (lacking := needed - account.free()) <= 0:
        return
    if account.parent and needed <= account.local + account.parent.free():
        yield changes.MoreQuota(pair, "borrowing_limit", min(account.limits.borrowing + lacking, MAX_AMOUNT))
    else:
        yield changes.MoreQuota(pair, "nominal_quota", min(account.nominal + lacking, MAX_AMOUNT))


def _wanted(trial: Trial) -> Usage:
    """The Workload's requests, on the flavors that come closest to fitting."""
    if trial.assignment.failure is None:
        return trial.assignment.usage
    wanted = {FlavorResource(each.flavor, each.resource): each.needed for each in _closest(trial)}
    flavors = [flavor.name for group in trial.queue.spec.resource_groups for flavor in group.flavors]
    for found in trial.assignment.obstacles:
        if isinstance(found, Uncovered) and flavors:
            wanted[FlavorResource(flavors[0], found.resource)] = _needs([trial.workload], found.resource)
    return wanted


def _closest(trial: Trial) -> list[Shortage]:
    """The shortages of the flavor that lacks least, for each resource group."""
    groups: defaultdict[object, defaultdict[str, list[Shortage]]] = defaultdict(lambda: defaultdict(list))
    for found in trial.assignment.obstacles:
        if isinstance(found, Shortage):
            groups[trial.queue.group_of[found.resource].covered_resources][found.flavor].append(found)
    return [
        shortage
        for flavors in groups.values()
        for shortage in min(flavors.values(), key=lambda found: sum(1 - each.free / each.needed for each in found))
    ]


def _could_hold(trial: Trial, ruled_out: Mismatch) -> bool:
    pod_set = _pod_set(trial, ruled_out.pod_set)
    needs = {FlavorResource(ruled_out.flavor, name): amount for name, amount in pod_set.amounts(pod_set.count).items()}
    return trial.queue.has_room({pair: amount for pair, amount in needs.items() if pair in trial.queue.quotas})


def _needs(workloads: list[Pending], resource: str) -> int:
    pod_sets = [pod_set for workload in workloads for pod_set in workload.shape.pod_sets]
    return sum(each.count if resource == "pods" else each.amounts(each.count).get(resource, 0) for each in pod_sets)


def _pod_set(trial: Trial, name: str) -> PodSet:
    return next(each for each in trial.workload.shape.pod_sets if each.name == name)
