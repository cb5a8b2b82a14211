"""Guesses at what gets a Workload further, from what a play showed. A wrong guess only costs another play."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from pykueue.api.policies import MinimumRunTime
from pykueue.api.quantity import MAX_AMOUNT
from pykueue.api.selectors import tolerates
from pykueue.api.topology import TopologyRequest
from pykueue.explain import changes
from pykueue.explain.changes import Change
from pykueue.explain.what_if import Trial
from pykueue.scheduler.decisions import (
    MaxRunningReached,
    Mismatch,
    Obstacle,
    OutOfTurn,
    ReservedForBackfill,
    ResourceCapReached,
    Shortage,
    TimeLimitTooLong,
    Uncovered,
    VictimsProtected,
)
from pykueue.scheduler.eligibility import mismatch
from pykueue.scheduler.quota import Account
from pykueue.scheduler.records import FlavorResource, Pending, PodSet, Usage
from pykueue.scheduler.topology import Cause, Unplaced

Step = Callable[[Trial], Iterator[Change]]

MAX_DEPARTURES = 3
_USABLE_SHARE_OF_A_GAP = 0.9
"""The gap before a reserved start shrinks while people act on the advice."""


def obstacles(play: Trial) -> list[Obstacle]:
    return [*play.assignment.obstacles, *([play.hold] if play.hold else [])]


def suit_a_flavor(play: Trial) -> Iterator[Change]:
    """Let the pods onto a flavor that is ruled out, if possible one with room."""
    ruled_out = [each for each in obstacles(play) if isinstance(each, Mismatch)]
    if not ruled_out:
        return
    name, flavor, _ = max(ruled_out, key=lambda each: _could_hold(play, each))
    pod_set, spec = _pod_set(play, name), play.scheduler.context.flavors[flavor]
    tolerations = (*pod_set.pod.tolerations, *spec.tolerations)
    taints = [each for each in spec.node_taints if each.effect != "PreferNoSchedule"]
    if keys := tuple(taint.key for taint in taints if not tolerates(tolerations, taint)):
        yield changes.Tolerate(name, keys)
    elif labels := tuple(key for key, value in pod_set.pod.node_selector if spec.node_labels.get(key, value) != value):
        yield changes.Unselect(name, labels)
    elif mismatch(pod_set.pod, spec):
        yield changes.NoAffinity(name)
    elif not pod_set.flavors:
        yield changes.OtherTopology(name, TopologyRequest(unconstrained=True) if spec.topology_name else None)


def suit_the_nodes(play: Trial) -> Iterator[Change]:
    for failure in (each for each in obstacles(play) if isinstance(each, Unplaced)):
        request = _pod_set(play, failure.pod_set).topology
        causes = defaultdict(list)
        for (cause, subject), _ in failure.ruled_out:
            causes[cause].append(subject)
        if request and request.required:
            yield changes.OtherTopology(failure.pod_set, replace(request, required="", preferred=request.required))
        elif Cause.SELECTOR in causes:
            yield changes.Unselect(failure.pod_set, tuple(each.partition("=")[0] for each in causes[Cause.SELECTOR]))
        elif Cause.AFFINITY in causes:
            yield changes.NoAffinity(failure.pod_set)


def fewer_pods(play: Trial) -> Iterator[Change]:
    """The scheduler's own search for a partial admission finds the size."""
    if isinstance(cap := play.hold, ResourceCapReached) and len(play.workload.shape.pod_sets) == 1:
        (only,) = play.workload.shape.pod_sets
        if (count := only.count * (cap.most - cap.used) // cap.needed) > 0:
            yield changes.FewerPods(only.name, count)
        return
    shape = play.workload.shape
    for index, pod_set in sorted(enumerate(shape.pod_sets), key=lambda each: -each[1].count):
        pod_sets = tuple(replace(each, min_count=1 if each is pod_set else None) for each in shape.pod_sets)
        partial = play.attempt(replace(play.workload, shape=replace(shape, pod_sets=pod_sets)))
        if (partial.fits or partial.victims) and partial.grants[index].pods < pod_set.count:
            yield changes.FewerPods(pod_set.name, partial.grants[index].pods)
            return


def smaller_pods(play: Trial) -> Iterator[Change]:
    for found in obstacles(play):
        if isinstance(found, Uncovered):
            yield changes.SmallerPods(found.pod_set, found.resource, 0)
    for name, _, resource, needed, free, _ in _closest(play):
        pod_set = _pod_set(play, name)
        amount = dict(pod_set.pod.requests).get(resource, 0) + (free - needed) // max(pod_set.count, 1)
        if amount > 0:
            yield changes.SmallerPods(name, resource, amount)


def shorter_time(play: Trial) -> Iterator[Change]:
    found = obstacles(play)
    starts = [each.start for each in play.queue.tree.calendar.reservations.values() if each.start < math.inf]
    if too_long := next((each for each in found if isinstance(each, TimeLimitTooLong)), None):
        yield changes.TimeLimit(too_long.most)
    elif starts and any(isinstance(each, ReservedForBackfill) for each in found):
        gap = int((min(starts) - play.now) * _USABLE_SHARE_OF_A_GAP)
        if gap > 0:
            yield changes.TimeLimit(play.workload.ran_for + (gap - gap % 60 or gap))


def looser_policy(play: Trial) -> Iterator[Change]:
    key = play.workload.local_queue
    ahead = [each for each in play.ahead if each.local_queue == key]
    match play.hold:
        case MaxRunningReached():
            yield changes.LocalLimit(
                "max_running", play.scheduler.tally(play.queue.name, key).reserving + len(ahead) + 1
            )
        case ResourceCapReached(_, resource, needed, used, _):
            yield changes.LocalLimit("caps", used + needed + _needs(ahead, resource), resource)
        case TimeLimitTooLong(_, seconds, _):
            yield changes.LocalLimit("max_seconds", seconds)
        case OutOfTurn() if play.queue.local_rules[key].by_submission:
            yield changes.LocalLimit("by_submission", False)


def no_protection(play: Trial) -> Iterator[Change]:
    """One ClusterQueue at a time, its own first."""
    if any(isinstance(each, VictimsProtected) for each in play.assignment.obstacles):
        queues = (play.queue, *play.queue.tree.queues)
        protecting = (each for each in queues if each.running and each.policy.minimum_run_time != MinimumRunTime())
        yield from (changes.NoMinimumRunTime(each.name) for each in islice(protecting, 1))


def best_effort(play: Trial) -> Iterator[Change]:
    if play.queue.strict and play.wait is None:
        yield changes.BestEffort()


def reclaim(play: Trial) -> Iterator[Change]:
    lent = play.assignment.contested and play.queue.within_nominal(play.assignment.usage)
    if lent and play.queue.parent and play.queue.spec.preemption.reclaim_within_cohort != "Any":
        yield changes.Reclaim()


def more_quota(play: Trial) -> Iterator[Change]:
    """Enough for it alone."""
    for pair, needed in _wanted(play).items():
        yield from _room_for(play.queue.account(pair), pair, needed)


def quota_for_all_ahead(play: Trial) -> Iterator[Change]:
    for pair, needed in _wanted(play).items():
        yield from _room_for(play.queue.account(pair), pair, needed + _needs(play.ahead, pair.resource))


def departures(play: Trial) -> Iterator[Change]:
    """The scheduler's own search for victims, given leave to take anyone, finds the fewest."""
    queue, workload = play.queue, play.workload
    spec = queue.spec
    rules = replace(spec.preemption, within_cluster_queue="LowerPriority", reclaim_within_cohort="Any")
    queue.spec = replace(spec, preemption=rules)
    victims = play.attempt(replace(workload, shape=replace(workload.shape, priority=MAX_AMOUNT))).victims
    queue.spec = spec
    if 0 < len(victims) <= MAX_DEPARTURES:
        yield changes.Departure(tuple(victim.workload for victim in victims))


def _room_for(account: Account, pair: FlavorResource, needed: int) -> Iterator[Change]:
    if (lacking := needed - account.free()) <= 0:
        return
    if account.parent and needed <= account.local + account.parent.free():
        yield changes.MoreQuota(pair, "borrowing_limit", min(account.limits.borrowing + lacking, MAX_AMOUNT))
    else:
        yield changes.MoreQuota(pair, "nominal_quota", min(account.nominal + lacking, MAX_AMOUNT))


def _wanted(play: Trial) -> Usage:
    """What it needs of the flavors that come closest."""
    if play.assignment.failure is None:
        return play.assignment.usage
    wanted = {FlavorResource(each.flavor, each.resource): each.needed for each in _closest(play)}
    flavors = [flavor.name for group in play.queue.spec.resource_groups for flavor in group.flavors]
    for found in play.assignment.obstacles:
        if isinstance(found, Uncovered) and flavors:
            wanted[FlavorResource(flavors[0], found.resource)] = _needs([play.workload], found.resource)
    return wanted


def _closest(play: Trial) -> list[Shortage]:
    """The shortages of the flavor that lacks least, for each resource group."""
    groups: defaultdict[object, defaultdict[str, list[Shortage]]] = defaultdict(lambda: defaultdict(list))
    for found in play.assignment.obstacles:
        if isinstance(found, Shortage):
            groups[play.queue.group_of[found.resource].covered_resources][found.flavor].append(found)
    return [
        shortage
        for flavors in groups.values()
        for shortage in min(flavors.values(), key=lambda found: sum(1 - each.free / each.needed for each in found))
    ]


def _could_hold(play: Trial, ruled_out: Mismatch) -> bool:
    pod_set = _pod_set(play, ruled_out.pod_set)
    needs = {FlavorResource(ruled_out.flavor, name): amount * pod_set.count for name, amount in pod_set.pod.requests}
    return play.queue.has_room({pair: amount for pair, amount in needs.items() if pair in play.queue.limits})


def _needs(workloads: list[Pending], resource: str) -> int:
    pod_sets = [pod_set for workload in workloads for pod_set in workload.shape.pod_sets]
    return sum(
        each.count * (1 if resource == "pods" else dict(each.pod.requests).get(resource, 0)) for each in pod_sets
    )


def _pod_set(play: Trial, name: str) -> PodSet:
    return next(each for each in play.workload.shape.pod_sets if each.name == name)
