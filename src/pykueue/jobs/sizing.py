"""When a running job keeps the pod sets that it was admitted with, although its adapter now returns others.

Kueue and earlier releases count the pods of some operators differently. Their Workloads lack our annotation. Such a
Workload stands until its job is resized or its quota is released, so that an upgrade restarts nothing.
"""

import hashlib
from collections.abc import Sequence

import msgspec

from pykueue.api import keys, state
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.job import Job
from pykueue.jobs.templates import dig

CURRENT = "current"


def annotations_for(job: Job) -> dict[str, str]:
    """The annotations of a Workload whose pod sets this release has checked."""
    return {keys.POD_SETS: CURRENT} if isinstance(job, DescribedJob) else {}


def is_unchecked(workload: Workload, job: Job) -> bool:
    return bool(annotations_for(job)) and keys.POD_SETS not in workload.metadata.annotations


def is_kept(workload: Workload, pod_sets: Sequence[PodSet]) -> bool:
    mark = workload.metadata.annotations.get(keys.POD_SETS, CURRENT)
    return mark != CURRENT and mark == fingerprint(workload, pod_sets)


def fingerprint(workload: Workload, pod_sets: Sequence[PodSet]) -> str:
    """A digest of the job's size under the Workload's present reservation."""
    reserved = state.holds(workload, state.QUOTA_RESERVED)
    sizes = [(each.name, each.count, _resources(each)) for each in pod_sets]
    text = msgspec.json.encode((reserved and reserved.last_transition_time, sizes), order="sorted")
    return hashlib.sha256(text).hexdigest()[:32]


def _resources(pod_set: PodSet) -> list[object]:
    spec = pod_set.template["spec"]
    holders = (spec, *spec["containers"], *(spec.get("initContainers") or ()))
    return [spec.get("resourceClaims"), *(dig(each, "resources") for each in holders)]
