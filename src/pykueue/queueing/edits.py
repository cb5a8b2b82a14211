"""Judging an edit of a job that holds quota, or of one of its pods, by what the edit costs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, quantity, state
from pykueue.api.core import Container, LimitRangeItem, PodSpec, PodTemplate
from pykueue.api.workload import PodSet, ReclaimablePods, Workload
from pykueue.jobs import Job, compose
from pykueue.jobs.templates import dig
from pykueue.queueing.draft import Draft
from pykueue.queueing.requests import ResourceRules, chargeable, pod_requests

_PRICED_ELSEWHERE = ("resourceClaims", "runtimeClassName", "overhead")
"""The fields whose cost is in other objects. Any change of them counts as an increase."""


@dataclass(frozen=True, slots=True)
class Costs:
    """What pods are charged in one namespace and ClusterQueue."""

    rules: ResourceRules = ResourceRules()  # noqa: RUF009 (immutable)
    ranges: Sequence[LimitRangeItem] = ()
    covered: Collection[str] | None = None
    """The resources that have quota, if all others are free."""

    def of(self, pod: PodSpec) -> dict[str, int]:
        charge = chargeable(pod_requests(pod, self.ranges, {})[0], self.rules)
        return {name: amount for name, amount in charge.items() if self.covered is None or name in self.covered}


def held_pods(workload: Workload) -> dict[str, int]:
    """The number of pods of each pod set for which a Workload with an admission is charged."""
    assert workload.status.admission is not None
    granted = {each.name: each.count for each in workload.status.admission.pod_set_assignments}
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    return {
        each.name: max(0, min(granted.get(each.name) or each.count, each.count - spare.get(each.name, 0)))
        for each in workload.spec.pod_sets
    }


def needed_pods(job: Job, pod_sets: Sequence[PodSet]) -> dict[str, int]:
    spare = job.reclaimable_pods() if job.features.reclaimable_pods else {}
    return {each.name: max(0, each.count - spare.get(each.name, 0)) for each in pod_sets}


def retakes_quota(workload: Workload, job: Job, pod_sets: Sequence[PodSet]) -> bool:
    """Whether a job needs pods again whose quota it has given back. Kueue counted those in another way."""
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    if not (spare and state.is_admitted(workload) and keys.GUARDED in workload.metadata.annotations):
        return False
    needed = needed_pods(job, pod_sets)
    grows = any(needed.get(each.name, 0) > each.count - spare.get(each.name, 0) for each in workload.spec.pod_sets)
    return grows and job.features.reclaimable_pods and not state.is_evicted(workload)


def covers(workload: Workload, job: Job, pod_sets: Sequence[PodSet], costs: Costs) -> bool:
    """Whether the quota that a Workload holds is enough for its job as that has been edited."""
    spec = workload.spec
    if not state.is_reserved(workload) or spec.maximum_execution_time_seconds != compose.time_limit(job):
        return False
    if job.suspended and [each.name for each in pod_sets] != [each.name for each in spec.pod_sets]:
        return False  # starting it takes one addition for each pod set
    before, held, needed = {each.name: each for each in spec.pod_sets}, held_pods(workload), needed_pods(job, pod_sets)
    for new in pod_sets:
        old = before.get(new.name)
        if old is None or (job.features.partial_admission and old.min_count != new.min_count):
            return False
        # A partial admission sets the count at the start, and an eviction restores it.
        as_queued = new.count == old.count and (job.suspended or state.is_evicted(workload))
        if not as_queued and (needed[new.name] > held[new.name] or (job.suspended and old.min_count is not None)):
            return False
        if not compose.has_started(workload, job) and compose.placed_differently(old, new, job.features):
            return False
        if costs_more(old, new, costs):
            return False
    return True


def costs_more(old: PodSet, new: PodSet, costs: Costs) -> bool:
    """Whether a pod of the `new` pod set may be charged more of any resource than one of the `old`."""
    if any(compose.differ(*(dig(each.template, "spec", field) for each in (old, new))) for field in _PRICED_ELSEWHERE):
        return True
    try:
        before, after = (costs.of(PodTemplate.of(each.template).spec) for each in (old, new))
    except (msgspec.ValidationError, quantity.QuantityError):
        return True
    return any(amount > before.get(name, 0) for name, amount in after.items())


def surplus_pods(workload: Workload, job: Job, pod_sets: Sequence[PodSet]) -> dict[str, int]:
    """The pods still needed in each pod set that runs smaller than its Workload asked for, and holds more than that."""
    if not (job.features.reclaimable_pods and state.is_admitted(workload)) or job.suspended or job.stopping:
        return {}
    if [each.count for each in pod_sets] == [each.count for each in workload.spec.pod_sets]:
        return {}  # its own count of reclaimable pods holds as it is
    needed = needed_pods(job, pod_sets)
    return {name: needed.get(name, 0) for name, held in held_pods(workload).items() if needed.get(name, 0) < held}


def give_back(draft: Draft, kept: Mapping[str, int]) -> None:
    """Lower the charge of these pod sets to so many pods."""
    workload, held = draft.workload, held_pods(draft.workload)
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    for pod_set in workload.spec.pod_sets:
        if (count := kept.get(pod_set.name, pod_set.count)) < held[pod_set.name]:
            spare[pod_set.name] = pod_set.count - count
    listed = (ReclaimablePods(each.name, spare[each.name]) for each in workload.spec.pod_sets if each.name in spare)
    draft.update(reclaimable_pods=tuple(listed))


def resize_problem(old: PodSpec, new: PodSpec, template: PodSpec | None, costs: Costs) -> str:
    """Why a pod may not be resized in place, or "". It may always go back to the size of its Workload's `template`."""
    actual = Costs(costs.rules, (), costs.covered)
    before, admitted = actual.of(old), costs.of(_as_admitted(old, template)) if template else {}
    for name, amount in actual.of(new).items():
        if amount > (most := max(before.get(name, 0), admitted.get(name, 0))):
            wanted, paid = (quantity.format_clamped(name, each) for each in (amount, most))
            return f"would request {wanted} {name}, but quota is given for {paid}; submit its job at the new size"
    return ""


def fits(pod: PodSpec, template: PodSpec, costs: Costs) -> bool:
    """Whether a pod, perhaps of an older revision, costs no more than one that is made from the template."""
    paid = costs.of(_as_admitted(pod, template))
    return all(amount <= paid.get(name, 0) for name, amount in costs.of(pod).items())


def _as_admitted(pod: PodSpec, template: PodSpec) -> PodSpec:
    """The pod with its template's resources. Containers that were injected since keep their own."""
    sizes = {each.name: each.resources for each in (*template.containers, *template.init_containers)}

    def sized(containers: Sequence[Container]) -> tuple[Container, ...]:
        return tuple(replace(each, resources=sizes.get(each.name, each.resources)) for each in containers)

    containers, init_containers = sized(pod.containers), sized(pod.init_containers)
    return replace(pod, containers=containers, init_containers=init_containers, resources=template.resources)
