"""The ResourceQuota that keeps the pods of an admitted job from being made."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.core import Container, LimitRangeItem, PodSpec, PodTemplate, ResourceQuota, ResourceRequirements
from pykueue.api.explanation import Explanation, Remedy
from pykueue.api.meta import Json
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import Workload
from pykueue.jobs.templates import dig
from pykueue.queueing.requests import Amounts, pod_requests

_MANDATORY = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
"""Under a quota for one of these, the API server refuses a pod that leaves it out."""


def with_resource_quota(
    known: Explanation,
    workload: Workload,
    existing: Mapping[str, int],
    quotas: Sequence[ResourceQuota],
    ranges: Sequence[LimitRangeItem],
) -> Explanation:
    """The explanation, naming any ResourceQuota that refuses the next pod. `existing` counts the pods by pod set."""
    assert workload.status.admission is not None
    granted = {each.name: each.count for each in workload.status.admission.pod_set_assignments}
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    for pod_set in workload.spec.pod_sets:
        needed = min(granted.get(pod_set.name) or pod_set.count, pod_set.count - spare.get(pod_set.name, 0))
        usage = _usage(PodTemplate.of(pod_set.template).spec, ranges)
        for quota in quotas if existing.get(pod_set.name, 0) < needed else ():
            if _applies(quota, pod_set.template, usage) and (problems := list(_problems(quota, usage))):
                name = f"ResourceQuota {quota.metadata.name}"
                return replace(
                    known,
                    reason=WaitReason.BLOCKED_BY_RESOURCE_QUOTA.value,
                    summary=f"It is admitted, but {name} keeps its pods from being made: {'; '.join(problems)}",
                    remedies=(Remedy(f"Raise or remove that in {name}", "Administrator"),),
                )
    return known


def _usage(spec: PodSpec, ranges: Sequence[LimitRangeItem]) -> Amounts:
    """What one pod counts for, by the names that a ResourceQuota uses."""
    defaults = {name: value for item in ranges if item.type == "Container" for name, value in item.default.items()}

    def at_limits(containers: Sequence[Container]) -> tuple[Container, ...]:
        return tuple(replace(c, resources=ResourceRequirements(defaults | c.resources.limits)) for c in containers)

    whole = ResourceRequirements(spec.resources.limits) if spec.resources else None
    limited = PodSpec(at_limits(spec.containers), at_limits(spec.init_containers), whole)
    requests, limits = pod_requests(spec, ranges, {})[0], pod_requests(limited, (), {})[0]
    usage = dict.fromkeys(("pods", "count/pods"), Fraction(1)) | requests
    usage |= {f"requests.{name}": value for name, value in requests.items()}
    return usage | {f"limits.{name}": value for name, value in limits.items()}


def _applies(quota: ResourceQuota, template: Json, usage: Amounts) -> bool:
    """Whether the pod is in all of the quota's scopes. One that is not known here is taken not to match."""
    deadline = dig(template, "spec", "activeDeadlineSeconds") is not None
    sized = any(usage.get(name) for name in _MANDATORY)
    priority = dig(template, "spec", "priorityClassName")
    scopes = {"Terminating": deadline, "NotTerminating": not deadline, "BestEffort": not sized, "NotBestEffort": sized}
    scopes["PriorityClass"] = bool(priority)
    matches = [scopes.get(name, False) for name in quota.spec.scopes]
    for test in quota.spec.scope_selector.match_expressions:
        listed, holds = priority in test.values, scopes.get(test.scope_name, False)
        matches.append({"In": listed, "NotIn": not listed, "DoesNotExist": not holds}.get(test.operator, holds))
    return all(matches)


def _problems(quota: ResourceQuota, usage: Amounts) -> Iterator[str]:
    for name, hard in sorted(quota.status.hard.items()):
        used = quota.status.used.get(name, 0)
        if name in _MANDATORY and name not in usage:
            yield f"it demands that each pod sets {name}"
        elif usage.get(name) and quantity.parse(used) + usage[name] > quantity.parse(hard):
            yield f"it allows {hard} {name}, of which {used} are used"
