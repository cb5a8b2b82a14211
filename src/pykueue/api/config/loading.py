"""Loads a Configuration of either version, fills in its defaults and validates it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from pykueue.api.config import rules
from pykueue.api.config.decoding import SecondsOrDefault, check_header, decode
from pykueue.api.config.document import read_document, refuse
from pykueue.api.config.gates import check_gates
from pykueue.api.config.remarks import Remark, remarks_on
from pykueue.api.config.settings import (
    RETIRED_FRAMEWORKS,
    Configuration,
    LocalQueueMetrics,
    PreemptionStrategy,
    Tls,
    all_but_system_namespaces,
)
from pykueue.api.meta import Json
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.validation import Violation
from pykueue.api.validation.common import shown

POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")

_FLAG = "--feature-gates"
_V1BETA1 = "config.kueue.x-k8s.io/v1beta1"
_HEADER = {
    "apiVersion": ("config.kueue.x-k8s.io/v1", "config.kueue.x-k8s.io/v1beta2", _V1BETA1),
    "kind": ("Configuration",),
}
_LATER_FIELDS = (
    "visibilityServer",
    "resources.quotaCheckStrategy",
    "resources.deviceClassMappings.sources",
    "metrics.customLabels.sourceKind",
    "metrics.customLabels.trackedValues",
    "multiKueue.clusterProfile",
    "multiKueue.incrementalDispatcherConfig",
)


def load_configuration(path: Path | None) -> Configuration:
    """The Configuration in a file, or the default one if there is no path. Raises `ConfigurationError`."""
    return load_with_remarks(path, {})[0]


def load_with_remarks(path: Path | None, gates: Mapping[str, bool]) -> tuple[Configuration, list[Remark]]:
    """The same with the `gates` of the command line, and the remarks on whatever has no effect."""
    document: Json = read_document(path) if path else {name: known[0] for name, known in _HEADER.items()}
    if gates and isinstance(in_file := document.get("featureGates") or {}, dict):
        problem = f"contradicts {path}; set it in one place"
        refuse(_FLAG, [Violation(name, problem) for name, on in gates.items() if in_file.get(name, on) != on])
        document["featureGates"] = merged = {**in_file, **gates}
        refuse(_FLAG, [Violation(shown(name), each.message) for name, each in check_gates(merged) if name in gates])
    config = configuration_of(document, path or _FLAG)
    return config, remarks_on(document, config)


def configuration_of(document: Json, path: Path | str) -> Configuration:
    """The Configuration in a parsed document. Error messages start with `path`."""
    refuse(path, check_header(document, _HEADER))
    given = {name: value for name, value in document.items() if name not in _HEADER}
    violations: list[Violation] = []
    disabled: dict[str, None] = {}
    if document["apiVersion"] == _V1BETA1:
        sections = {"waitForPodsReady": "wait_for_pods_ready", "fairSharing": "fair_sharing"}
        disabled = {field: None for name, field in sections.items() if not _was_enabled(given, name, violations)}
        given = _from_v1beta1(given, violations)
    decoded = decode(given, Configuration, "", violations)
    refuse(path, list(dict.fromkeys(violations)))
    config = _completed(replace(decoded, **disabled), given)
    refuse(path, list(rules.check(config)))
    return _without_gated_settings(config)


def _completed(config: Configuration, given: Json) -> Configuration:
    """Fill in the defaults that follow from other settings, and drop the sections that are switched off."""
    namespace = given.get("namespace") or _pod_namespace()
    selector, election = config.managed_jobs_namespace_selector, config.leader_election
    waiting, connection = config.wait_for_pods_ready, config.client_connection
    if not _is_set(given, "managedJobsNamespaceSelector"):
        selector = all_but_system_namespaces(namespace)
    if not _is_set(given, "leaderElection", "resourceNamespace"):
        election = replace(election, resource_namespace=namespace)
    if waiting and not _is_set(given, "waitForPodsReady", "recoveryTimeout"):
        waiting = replace(waiting, recovery_timeout=waiting.timeout)
    frameworks = tuple(name for name in config.integrations.frameworks if name not in RETIRED_FRAMEWORKS)
    return replace(
        config,
        namespace=namespace,
        managed_jobs_namespace_selector=selector,
        leader_election=election,
        wait_for_pods_ready=waiting,
        integrations=replace(config.integrations, frameworks=frameworks),
        client_connection=connection if connection and connection.qps > 0 else None,
    )


def _without_gated_settings(config: Configuration) -> Configuration:
    """The Configuration less the settings of features that are off, so that their readers need no second test."""
    on, resources, metrics, multi = config.features, config.resources, config.metrics, config.multi_kueue
    return replace(
        config,
        admission_fair_sharing=config.admission_fair_sharing if on.admission_fair_sharing else None,
        wait_for_pods_ready=None if on.ignore_pods_ready else config.wait_for_pods_ready,
        tls=config.tls if on.tls_options else Tls(),
        resources=replace(
            resources,
            quota_check_strategy=resources.quota_check_strategy if on.quota_check_strategy else "BlockUndeclared",
            device_class_mappings=resources.device_class_mappings if on.devices else (),
        ),
        metrics=replace(
            metrics,
            custom_labels=metrics.custom_labels if on.custom_metric_labels else (),
            local_queue_metrics=metrics.local_queue_metrics if on.local_queue_metrics else LocalQueueMetrics(),
        ),
        multi_kueue=replace(
            multi,
            external_frameworks=multi.external_frameworks if on.dispatch_external_kinds else (),
            incremental_dispatcher_config=multi.incremental_dispatcher_config if on.dispatch_step_size else None,
        ),
    )


def _is_set(given: Json, name: str, *inner: str) -> bool:
    return given.get(name, "") != "" and (not inner or _is_set(given[name], *inner))


def _pod_namespace() -> str:
    try:
        return POD_NAMESPACE_FILE.read_text().strip() or DEFAULT_NAMESPACE
    except OSError:
        return DEFAULT_NAMESPACE


def _from_v1beta1(old: Json, violations: list[Violation]) -> Json:
    """The same settings in the current format. Disabled sections are kept, so that their mistakes are reported."""
    for field in _LATER_FIELDS:
        for path in _occurrences(old, field.split("."), ""):
            violations.append(Violation(path, "is not in v1beta1; remove it, or move the file to apiVersion v1beta2"))
    new = _without(old, "queueVisibility")
    if isinstance(old.get("integrations"), dict):
        new["integrations"] = _without(old["integrations"], "podOptions")
    if isinstance(waiting := old.get("waitForPodsReady"), dict):
        new["waitForPodsReady"] = {"blockAdmission": True, **_without(waiting, "enable")}
        if decode(waiting.get("timeout") or 0, SecondsOrDefault, "waitForPodsReady.timeout", violations) is None:
            new["waitForPodsReady"]["timeout"] = "5m"
    if isinstance(fair := old.get("fairSharing"), dict):
        strategies = fair.get("preemptionStrategies") or list(get_args(PreemptionStrategy))
        new["fairSharing"] = {**_without(fair, "enable"), "preemptionStrategies": strategies}
    return new


def _was_enabled(old: Json, section: str, violations: list[Violation]) -> bool:
    """Whether v1beta1's `waitForPodsReady` or `fairSharing` has `enable: true`, without which it does not count."""
    given = old.get(section)
    enable = given.get("enable", False) if isinstance(given, dict) else False
    return bool(decode(enable, bool, f"{section}.enable", violations))


def _without(mapping: Json, key: str) -> Json:
    return {name: value for name, value in mapping.items() if name != key}


def _occurrences(value: Any, names: list[str], path: str) -> Iterator[str]:
    if not names:
        yield path.removeprefix(".")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _occurrences(item, names, f"{path}[{index}]")
    elif isinstance(value, dict) and names[0] in value:
        yield from _occurrences(value[names[0]], names[1:], f"{path}.{names[0]}")
