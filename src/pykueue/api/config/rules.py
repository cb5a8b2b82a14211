"""The rules that a Configuration must meet."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import get_args

from pykueue.api.config.gates import check_gates
from pykueue.api.config.settings import (
    INCREMENTAL_DISPATCHER,
    NAMESPACE_NAME_LABEL,
    Configuration,
    DeviceClassMapping,
    DeviceQuantity,
    DeviceSource,
    LeaderElection,
    Metrics,
    MultiKueue,
    PreemptionStrategy,
    Resources,
)
from pykueue.api.features import Features
from pykueue.api.selectors import matches
from pykueue.api.validation.common import (
    Violation,
    check_qualified_name,
    check_selector,
    is_dns_label,
    is_dns_subdomain,
    quoted,
)

_FINAL, _INITIAL = get_args(PreemptionStrategy)
_LONGEST_DRIVER = 63
_SPARK = "sparkoperator.k8s.io/sparkapplication"


def check(config: Configuration) -> Iterator[Violation]:
    yield from (violation for _, violation in check_gates(config.feature_gates))
    yield from _check_namespaces(config)
    yield from _check_frameworks(config)
    yield from _check_fairness(config)
    yield from _check_resources(config.resources, config.features)
    yield from _check_device_classes(config.resources.device_class_mappings, config.features)
    yield from _check_lease(config.leader_election)
    yield from _check_metrics(config.metrics)
    yield from _check_multikueue(config.multi_kueue)
    if config.tls.min_version == "VersionTLS13" and config.tls.cipher_suites:
        yield Violation("tls.cipherSuites", "cannot be chosen with VersionTLS13; remove them")


def _check_distinct(path: str, names: Iterable[str]) -> Iterator[Violation]:
    for name, times in Counter(names).items():
        if times > 1:
            yield Violation(path, f"{quoted(name)} is repeated; list it once")


def _check_namespaces(config: Configuration) -> Iterator[Violation]:
    path, selector = "managedJobsNamespaceSelector", config.managed_jobs_namespace_selector
    yield from check_selector(path, selector)
    for namespace in ("kube-system", config.namespace):
        if matches(selector, {NAMESPACE_NAME_LABEL: namespace}):
            fix = f"exclude it with a NotIn expression on {NAMESPACE_NAME_LABEL}"
            yield Violation(path, f"matches {namespace}, whose pods must never wait in a queue; {fix}")


def _check_frameworks(config: Configuration) -> Iterator[Violation]:
    enabled = config.integrations.frameworks
    yield from _check_distinct("integrations.frameworks", enabled)
    if _SPARK in enabled and not config.features.spark:
        fix = "set featureGates.SparkApplicationIntegration to true"
        yield Violation("integrations.frameworks", f"{_SPARK} is gated; {fix}")
    for path, kinds in (
        ("integrations.externalFrameworks", config.integrations.external_frameworks),
        (
            "multiKueue.externalFrameworks",
            tuple(framework.name for framework in config.multi_kueue.external_frameworks),
        ),
    ):
        yield from _check_distinct(path, kinds)
        for index, kind in enumerate(kinds):
            if _framework_of(kind) in enabled:
                yield Violation(f"{path}[{index}]", f"{kind} is already in integrations.frameworks; remove one of them")


def _framework_of(kind_version_group: str) -> str:
    kind, _, group = kind_version_group.lower().split(".", 2)
    return kind if group in ("", "apps") else f"{group}/{kind}"


def _check_fairness(config: Configuration) -> Iterator[Violation]:
    fair, usage = config.fair_sharing, config.admission_fair_sharing
    if fair and fair.preemption_strategies not in ((_FINAL,), (_INITIAL,), (_FINAL, _INITIAL)):
        fix = f"list {_FINAL}, {_INITIAL}, or both in that order"
        yield Violation("fairSharing.preemptionStrategies", f"is missing or out of order; {fix}")
    if usage and not usage.usage_sampling_interval:
        yield Violation("admissionFairSharing.usageSamplingInterval", "is zero; use a longer time, like 5m")


def _check_resources(resources: Resources, features: Features) -> Iterator[Violation]:
    ignores = features.quota_check_strategy and resources.quota_check_strategy == "IgnoreUndeclared"
    if ignores and resources.exclude_resource_prefixes:
        yield Violation("resources.excludeResourcePrefixes", "cannot be combined with IgnoreUndeclared; remove either")
    yield from _check_distinct("resources.transformations", (rule.input for rule in resources.transformations))
    for index, rule in enumerate(resources.transformations):
        for output in rule.outputs:
            yield from check_qualified_name(f"resources.transformations[{index}].outputs", output)


def _check_device_classes(mappings: tuple[DeviceClassMapping, ...], features: Features) -> Iterator[Violation]:
    path = "resources.deviceClassMappings"
    yield from _check_distinct(path, (mapping.name for mapping in mappings))
    for index, mapping in enumerate(mappings):
        yield from _check_distinct(f"{path}[{index}].deviceClassNames", mapping.device_class_names)
        yield from _check_sources(f"{path}[{index}].sources", mapping.sources, features)
    for pair in combinations(mappings, 2):
        first, second = ({each.counter.name for each in mapping.sources if each.counter} for mapping in pair)
        shared = set(pair[0].device_class_names) & set(pair[1].device_class_names)
        if shared and not (first and second and first.isdisjoint(second)):
            problem = f"{min(shared)} is in both {pair[0].name} and {pair[1].name}"
            yield Violation(path, f"{problem}; map it once, or give the two different counters")


def _check_sources(path: str, sources: tuple[DeviceSource, ...], features: Features) -> Iterator[Violation]:
    counters, capacities = any(each.counter for each in sources), any(each.capacity for each in sources)
    if counters and features.devices and not features.partitionable_devices:
        yield Violation(path, "has a counter; remove it, or switch KueueDRAIntegrationPartitionableDevices on")
    if capacities and features.devices and not features.consumable_capacity:
        yield Violation(path, "has a capacity; remove it, or switch KueueDRAIntegrationConsumableCapacity on")
    if counters and capacities:
        yield Violation(path, "has both a counter and a capacity; use one kind in a mapping")
    for index, source in enumerate(sources):
        if source.counter:
            yield from _check_measured(f"{path}[{index}].counter", source.counter, is_dns_label, "gpu-memory")
        elif source.capacity:
            example = "memory or example.com/bandwidth"
            yield from _check_measured(f"{path}[{index}].capacity", source.capacity, _is_capacity_name, example)
        else:
            yield Violation(f"{path}[{index}]", "is empty; give it a counter or a capacity")


def _check_measured(
    path: str, measured: DeviceQuantity, is_name: Callable[[str], bool], example: str
) -> Iterator[Violation]:
    if not is_name(measured.name):
        yield Violation(f"{path}.name", f"{quoted(measured.name)} is not valid here; write a name like {example}")
    if len(measured.driver) > _LONGEST_DRIVER:
        yield Violation(f"{path}.driver", f"is too long; a driver's name has at most {_LONGEST_DRIVER} characters")
    if not measured.device_selector.cel.expression.strip():
        yield Violation(f"{path}.deviceSelector.cel.expression", 'is empty; write "true" to select every device')


def _is_capacity_name(name: str) -> bool:
    domain, slash, short = name.rpartition("/")
    in_domain = not slash or (is_dns_subdomain(domain) and len(domain) <= _LONGEST_DRIVER)
    return in_domain and short.isascii() and short.isidentifier() and len(short) <= 32


def _check_lease(election: LeaderElection) -> Iterator[Violation]:
    if not election.leader_elect:
        return
    if election.renew_deadline >= election.lease_duration:
        yield Violation("leaderElection.renewDeadline", "lets two lead at once; make it shorter than leaseDuration")
    if election.retry_period >= election.renew_deadline:
        yield Violation("leaderElection.retryPeriod", "leaves no time to retry; make it shorter than renewDeadline")


def _check_metrics(metrics: Metrics) -> Iterator[Violation]:
    path, labels = "metrics.customLabels", metrics.custom_labels
    selector = metrics.local_queue_metrics.local_queue_selector
    yield from check_selector("metrics.localQueueMetrics.localQueueSelector", selector)
    yield from _check_distinct(path, (label.name for label in labels))
    for kind, total in Counter(label.source_kind for label in labels).items():
        if total > (limit := 2 if kind == "Workload" else 6):
            yield Violation(path, f"has {total} labels for {kind}; use at most {limit}")
    for index, label in enumerate(labels):
        yield from _check_distinct(f"{path}[{index}].trackedValues", label.tracked_values)
        if label.source_label_key and label.source_annotation_key:
            yield Violation(f"{path}[{index}]", "has two sources; keep sourceLabelKey or sourceAnnotationKey")
        if label.source_kind == "Workload" and not 1 <= len(label.tracked_values) <= 12:
            yield Violation(f"{path}[{index}].trackedValues", "must be few for a Workload label; list 1 to 12")


def _check_multikueue(section: MultiKueue) -> Iterator[Violation]:
    if section.incremental_dispatcher_config and section.dispatcher_name != INCREMENTAL_DISPATCHER:
        fix = f"remove it, or set dispatcherName to {INCREMENTAL_DISPATCHER}"
        yield Violation("multiKueue.incrementalDispatcherConfig", f"is for another dispatcher; {fix}")
    if section.cluster_profile.access_providers and section.cluster_profile.credentials_providers:
        yield Violation("multiKueue.clusterProfile", "has two lists of providers; keep only accessProviders")
