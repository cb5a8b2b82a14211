"""From Workloads and the Configuration to the scheduler's records, and from its grants back to an admission."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, quantity, state
from pykueue.api import workload as api
from pykueue.api.config import Configuration
from pykueue.api.core import LimitRangeItem, PodSpec, PodTemplate, RuntimeClass
from pykueue.api.devices import has_shared_claim
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.meta import Json
from pykueue.api.reasons import SCHEDULER_REASONS, PreemptionReason
from pykueue.jobs.templates import dig
from pykueue.queueing import giving_way, real_size
from pykueue.queueing.admitted_pods import grace_period
from pykueue.queueing.checks import vetoes
from pykueue.queueing.placements import as_approved, read_placements, uses_topology, with_placements
from pykueue.queueing.preemption_gates import has_closed_gate
from pykueue.queueing.requests import ResourceRules, Transformation, chargeable, on_runtime, pod_requests
from pykueue.scheduler import (
    Amounts,
    FlavorResource,
    PastRun,
    Pending,
    Pod,
    PodSet,
    Policy,
    Reserve,
    Reserved,
    Shape,
    Usage,
    UsageDecay,
    WaitReason,
    footprint,
    is_explicit,
)

_SHAPE_FIELDS = (
    "affinity",
    "overhead",
    "priority",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "topologySpreadConstraints",
)


class Requests(NamedTuple):
    """What a Workload asks for, after defaults, transformations and the counting of devices."""

    pod_sets: tuple[PodSet, ...]
    problems: tuple[str, ...]
    """Why its pods could never be created. Each names the pod set."""
    countable: bool = True
    """Whether the cost of its devices is known. If not, `problems` says why."""

    def as_requests(self) -> tuple[api.PodSetRequest, ...]:
        return tuple(
            api.PodSetRequest(pod_set.name, _quantities(pod_set.amounts(pod_set.count).items()))
            for pod_set in self.pod_sets
        )


@dataclass(frozen=True, slots=True)
class WorkloadConverter:
    """Makes the scheduler's records of Workloads, under the Configuration's rules for resources and requeuing."""

    rules: ResourceRules = ResourceRules()  # noqa: RUF009 (immutable)
    requeue_by_creation: bool = False
    """After its pods timed out, a Workload keeps its place instead of going to the back."""
    features: Features = DEFAULT_FEATURES
    device_resources: frozenset[str] = frozenset()
    """The resource names that DeviceClasses are mapped to."""

    def requests(
        self,
        workload: api.Workload,
        ranges: Sequence[LimitRangeItem],
        runtime_named: Callable[[str], RuntimeClass | None],
    ) -> Requests:
        pod_sets: list[PodSet] = []
        problems: list[str] = []
        for pod_set in workload.spec.pod_sets:
            try:
                spec = PodTemplate.of(pod_set.template).spec
                created, clashes = on_runtime(spec, runtime_named(spec.runtime_class_name))
                requests, faults = pod_requests(created, ranges, {})
                charged = chargeable(requests, self.rules)
                if keys.REAL_SIZE in workload.metadata.annotations:
                    charged, requests = real_size.raised(workload, pod_set.name, spec, self.rules, charged, requests)
            except (msgspec.DecodeError, quantity.QuantityError) as error:
                problems.append(f"pod set {pod_set.name}: its template cannot be read: {error}")
                continue
            problems += (f"pod set {pod_set.name}: {fault}" for fault in (*clashes, *faults))
            pod = _pod(created, charged, _fingerprint(pod_set), footprint(requests))
            if self.features.preferred_affinity and spec.affinity and (wishes := spec.affinity.node_affinity):
                pod = replace(pod, preferred_affinity=wishes.preferred_during_scheduling_ignored_during_execution)
            if flavor := dig(pod_set.template, "metadata", "annotations", keys.FLAVOR):
                pod = replace(pod, flavor=str(flavor))
            request = pod_set.topology_request if self.features.topology else None
            group = request.pod_set_group_name if request else ""
            topology = request if request and is_explicit(request) else None
            count = _still_needed(self._reclaimable(workload), pod_set)
            min_count = pod_set.min_count if self.features.partial_admission else None
            pod_sets.append(PodSet(pod_set.name, pod, count, pod_set.count, min_count, group, (), topology))
        return Requests(tuple(pod_sets), tuple(problems))

    def pending(
        self,
        workload: api.Workload,
        cluster_queue: str,
        requests: Requests,
        *,
        ineligible: bool = False,
        replaced: api.Workload | None = None,
    ) -> Pending:
        """The record of a Workload without quota. `replaced` is the elastic slice that it is to take over from."""
        check_failed = bool(vetoes(workload))
        reason = state.waiting_reason(workload)
        pod_sets = requests.pod_sets
        if workload.status.admission_checks:
            pod_sets = tuple(as_approved(workload, pod_set) for pod_set in pod_sets)
        if self.features.concurrent_admission and (allowed := workload.metadata.annotations.get(keys.ALLOWED_FLAVORS)):
            pod_sets = tuple(replace(pod_set, flavors=tuple(allowed.split(","))) for pod_set in pod_sets)
        shape = Shape(
            self._priority(workload),
            pod_sets,
            invalid=bool(requests.problems),
            asks_topology=any(pod_set.topology for pod_set in pod_sets),
            preemption_gated=self.features.preemption_gates and has_closed_gate(workload),
        )
        wants_reason = bool(reason) or self.features.explicit_status or shape.preemption_gated
        return Pending(
            workload.metadata.key,
            workload.metadata.uid,
            cluster_queue,
            state.local_queue_key(workload),
            self._queued_at(workload),
            _on_top_of(replaced, shape) if replaced and state.is_charged(replaced) else shape,
            ineligible=ineligible,
            check_failed=check_failed,
            stale_reason=wants_reason and reason not in SCHEDULER_REASONS,
            preempting=reason == WaitReason.WAITING_FOR_PREEMPTED,
            preempted=state.holds(workload, state.PREEMPTED) is not None
            or bool(replaced and state.holds(replaced, state.SHRUNK)),
            time_limit=workload.spec.maximum_execution_time_seconds,
            ran_for=workload.status.accumulated_past_execution_time_seconds or 0,
            submitted_at=state.submitted_at(workload.metadata) or _created_at(workload),
            user=state.submitter(workload.metadata),
        )

    def reserved(self, workload: api.Workload, *, replaced: api.Workload | None = None) -> Reserved:
        admission, reserved = workload.status.admission, state.holds(workload, state.QUOTA_RESERVED)
        assert admission is not None and reserved is not None
        admitted, limit = state.holds(workload, state.ADMITTED), state.time_limit(workload)
        since = state.running_since(workload) or reserved.last_transition_time.timestamp()
        ran_for = workload.status.accumulated_past_execution_time_seconds or 0
        shared, elastic = self._shared(workload), giving_way.elastic_of(workload)
        return Reserved(
            workload.metadata.key,
            workload.metadata.uid,
            admission.cluster_queue,
            state.local_queue_key(workload),
            self._queued_at(workload),
            self._priority(workload),
            reserved.last_transition_time.timestamp(),
            charges(workload, admission, self._reclaimable(workload), shared),
            admitted=admitted is not None,
            evicted=state.is_evicted(workload),
            pods_ready=state.holds(workload, state.PODS_READY) is not None,
            replaces=replaced.metadata.key if replaced else "",
            admitted_at=since,
            ends_by=math.inf if limit is None else since + limit - ran_for,
            checkpointed_at=giving_way.checkpointed_at(workload.metadata) or 0.0,
            notice_until=giving_way.notice_until(workload) or math.inf,
            grace=grace_period(workload),
            elastic=elastic if elastic and not (shared or uses_topology(workload)) else None,
            user=state.submitter(workload.metadata),
        )

    @staticmethod
    def on_nodes(
        record: Reserved, workload: api.Workload, requests: Requests, has_topology: Callable[[str], bool]
    ) -> Reserved:
        """The record with its placements. These need the requests: an admission omits what a pod takes from a node."""
        placed, owed = read_placements(workload, requests.pod_sets, has_topology)
        return replace(record, placed=placed, pending_placement=owed)

    def _priority(self, workload: api.Workload) -> int:
        boost = state.priority_boost(workload.metadata) if self.features.priority_boost else None
        return (workload.spec.priority or 0) + (boost or 0)

    def _reclaimable(self, workload: api.Workload) -> Sequence[api.ReclaimablePods]:
        return workload.status.reclaimable_pods if self.features.reclaimable_pods else ()

    def _shared(self, workload: api.Workload) -> frozenset[str]:
        """The resources that may be charged for a ResourceClaim, which is in use until the last pod ends."""
        shares = self.device_resources and any(has_shared_claim(each.template) for each in workload.spec.pod_sets)
        return self.device_resources if shares else frozenset()

    def _queued_at(self, workload: api.Workload) -> float:
        if evicted := state.holds(workload, state.EVICTED):
            timed_out = evicted.reason == "PodsReadyTimeout" and not self.requeue_by_creation
            if timed_out or evicted.reason == "AdmissionCheck":
                return evicted.last_transition_time.timestamp()
            preempted = None if self.features.priority_within_cohort else state.holds(workload, state.PREEMPTED)
            if preempted and preempted.reason == PreemptionReason.RECLAIM_WHILE_BORROWING:
                return preempted.last_transition_time.timestamp() + 0.001  # or by age it would go before its preemptor
        return _created_at(workload)


def past_run(workload: api.Workload) -> PastRun | None:
    """How long the job ran, if it has ended by itself or at its time limit."""
    finished, evicted = state.holds(workload, state.FINISHED), state.holds(workload, state.EVICTED)
    uid, limit, since = workload.metadata.uid, state.time_limit(workload), state.running_since(workload)
    if limit and evicted and evicted.reason.endswith("MaximumExecutionTimeExceeded"):
        return PastRun(evicted.last_transition_time.timestamp(), uid, limit, limit)
    if finished is None or finished.reason not in ("Succeeded", "Failed") or since is None:
        return None
    ended_at, before = (
        finished.last_transition_time.timestamp(),
        workload.status.accumulated_past_execution_time_seconds,
    )
    return PastRun(ended_at, uid, ended_at - since + (before or 0), limit or math.inf)


def policy_of(config: Configuration) -> Policy:
    usage, waiting = config.admission_fair_sharing, config.wait_for_pods_ready
    decay = None
    if usage is not None:
        decay = UsageDecay(usage.usage_half_life_time, usage.usage_sampling_interval, usage.resource_weights)
    return Policy(
        fair_strategies=config.fair_sharing.preemption_strategies if config.fair_sharing else (),
        usage_decay=decay,
        ignore_undeclared=config.resources.quota_check_strategy == "IgnoreUndeclared",
        block_admission=waiting is not None and waiting.block_admission,
        flavor_fungibility=config.features.flavor_fungibility,
        priority_within_cohort=config.features.priority_within_cohort,
        preemptors_first=config.features.preemptors_first,
        topology=config.features.topology,
        balanced_placement=config.features.balanced_placement,
        trim_placement=config.features.elastic_topology,
        least_free_first=config.features.least_free_first,
        replacement_fails_fast=config.features.replacement_fails_fast,
    )


def converter_of(config: Configuration) -> WorkloadConverter:
    transformations = tuple(
        Transformation(
            rule.input,
            {name: quantity.parse(factor) for name, factor in rule.outputs.items()},
            replace=rule.strategy == "Replace",
            multiply_by=rule.multiply_by,
        )
        for rule in config.resources.transformations
    )
    waiting = config.wait_for_pods_ready
    return WorkloadConverter(
        ResourceRules(config.resources.exclude_resource_prefixes, transformations),
        requeue_by_creation=waiting is not None and waiting.requeuing_strategy.timestamp == "Creation",
        features=config.features,
        device_resources=frozenset(mapping.name for mapping in config.resources.device_class_mappings),
    )


def admission_of(decision: Reserve) -> api.Admission:
    assignments = (
        api.PodSetAssignment(
            grant.name,
            grant.flavors,
            _quantities(grant.amounts.items()),
            grant.pods,
            delayed_topology_request="Pending" if grant.delayed else None,
        )
        for grant in decision.grants
    )
    admission = api.Admission(decision.cluster_queue, tuple(assignments))
    placed = [grant.placed for grant in decision.grants if grant.placed]
    return with_placements(admission, placed, final=False) if placed else admission


def _created_at(workload: api.Workload) -> float:
    created = workload.metadata.creation_timestamp
    return created.timestamp() if created else 0.0


def _on_top_of(replaced: api.Workload, shape: Shape) -> Shape:
    """The shape of a new slice, bound to the flavors on which the job's pods run already."""
    assert replaced.status.admission is not None
    flavors = {each.name: tuple(each.flavors.values()) for each in replaced.status.admission.pod_set_assignments}
    pod_sets = tuple(replace(each, flavors=flavors.get(each.name, ())) for each in shape.pod_sets)
    regrows = state.holds(replaced, state.SHRUNK) is not None
    return replace(shape, pod_sets=pod_sets, replaces=replaced.metadata.key, regrows=regrows)


def _quantities(amounts: Iterable[tuple[str, int]]) -> dict[str, quantity.Quantity]:
    return {name: quantity.format_amount(name, min(amount, quantity.MAX_AMOUNT)) for name, amount in amounts}


def _still_needed(reclaimable: Sequence[api.ReclaimablePods], pod_set: api.PodSet) -> int:
    return max(0, pod_set.count - sum(pods.count for pods in reclaimable if pods.name == pod_set.name))


def charges(
    workload: api.Workload, admission: api.Admission, reclaimable: Sequence[api.ReclaimablePods], shared: frozenset[str]
) -> Usage:
    """The usage in the admission, scaled down where fewer pods are needed than were admitted, but for `shared`."""
    pod_sets = {pod_set.name: pod_set for pod_set in workload.spec.pod_sets}
    usage: Usage = {}
    for assignment in admission.pod_set_assignments:
        pod_set = pod_sets.get(assignment.name)
        needed = admitted = assignment.count or 0
        if pod_set is not None:
            needed = _still_needed(reclaimable, pod_set)
            admitted = pod_set.count if assignment.count is None else assignment.count
        for resource, flavor in assignment.flavors.items():
            amount = quantity.to_amount(resource, quantity.parse(assignment.resource_usage.get(resource, 0)))
            pair = FlavorResource(flavor, resource)
            shrinks = needed < admitted and resource not in shared
            usage[pair] = usage.get(pair, 0) + (amount // admitted * needed if shrinks else amount)
    return usage


def _pod(spec: PodSpec, requests: dict[str, int], fingerprint: bytes, on_node: Amounts) -> Pod:
    node_affinity = spec.affinity.node_affinity if spec.affinity else None
    required = node_affinity.required_during_scheduling_ignored_during_execution if node_affinity else None
    terms = required.node_selector_terms if required else ()
    selector = tuple(sorted(spec.node_selector.items()))
    return Pod(tuple(requests.items()), selector, terms, spec.tolerations, fingerprint, on_node)


def _fingerprint(pod_set: api.PodSet) -> bytes:
    spec: Json = pod_set.template.get("spec") or {}
    containers = [
        [((each.get("resources") or {}).get("requests"), each.get("ports")) for each in spec.get(kind) or () if each]
        for kind in ("containers", "initContainers")
    ]
    fields = [containers, pod_set.topology_request, *map(spec.get, _SHAPE_FIELDS)]
    return hashlib.blake2b(msgspec.json.encode(fields, order="sorted"), digest_size=12).digest()
