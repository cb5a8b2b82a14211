"""The values of Kueue's chart, as ours. Each carries over, is left out with a remark, or is refused by name. Pure."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pykueue.api.config.decoding import suggestion
from pykueue.api.config.document import Limits, parse_documents, refuse
from pykueue.api.config.remarks import Remark
from pykueue.api.meta import Json
from pykueue.api.validation import Violation
from pykueue.jobs.templates import put

LIMITS = Limits(size=2**20, depth=32, values=20_000, scalar_length=2**17)
"""For values. A ConfigMap holds 1 MiB, and Kueue's chart takes a whole Configuration as one text."""

_POD, _CONTAINER = "controllerManager", "controllerManager.manager"
_CONFIG, _GATES, _VERBOSITY = (
    "managerConfig.controllerManagerConfigYaml",
    f"{_POD}.featureGates",
    f"{_CONTAINER}.logLevel",
)
_KUEUES_VERBOSITY = 2

_RENAMED = {
    "enableCertManager": "certManager.enabled",
    "enablePrometheus": "serviceMonitor.enabled",
    "enableVisibilityAuthReaderRoleBinding": "aggregatedApis.authReaderRoleBinding",
    f"{_CONTAINER}.image.pullPolicy": "imagePullPolicy",
    **{f"{_CONTAINER}.{name}": name for name in ("podAnnotations", "priorityClassName", "resources")},
    **{f"{_POD}.{name}": name for name in ("dnsPolicy", "hostNetwork", "imagePullSecrets", "nodeSelector", "replicas")},
    **{f"{_POD}.{name}": name for name in ("strategy", "tolerations", "topologySpreadConstraints")},
    f"{_CONTAINER}.podSecurityContext": "podSecurityContext",
    f"{_CONTAINER}.containerSecurityContext": "containerSecurityContext",
}
_LEFT_OUT = {
    f"{_CONTAINER}.image.repository": "it names Kueue's image; set `image` to pykueue's",
    f"{_CONTAINER}.image.tag": "it names Kueue's image; set `image` to pykueue's",
    f"{_POD}.livenessProbe": "the probes are set for pykueue",
    f"{_POD}.readinessProbe": "the probes are set for pykueue",
    f"{_POD}.podDisruptionBudget": "there is always a budget, of one unavailable replica",
    "enableMutatingAdmissionPolicy": "pykueue clears nominatedClusterNames itself",
    "kubernetesClusterDomain": "the certificates name no cluster domain",
    "kueueViz": "KueueViz is not installed",
    "metrics.prometheusNamespace": "the ServiceMonitor brings its own token",
    "metrics.serviceMonitor": "the ServiceMonitor verifies the controller's certificate",
}
_FIXED_NAMES = "pykueue's objects have fixed names"
_ONLY_AT_DEFAULT: dict[str, tuple[Any, str]] = {
    "nameOverride": ("", _FIXED_NAMES),
    "fullnameOverride": ("kueue", _FIXED_NAMES),
    "enableKueueViz": (False, "set dashboard.enabled, which takes KueueViz's place"),
    "enableVisibilityAPF": (False, "pykueue installs no FlowSchema"),
    "mutatingWebhook.reinvocationPolicy": ("Never", "pykueue's hooks are called once"),
    **{
        f"{service}.{field}": (default, "pykueue's Services are fixed, and `ports` moves the pods' ports")
        for service, field, default in (
            ("metricsService", "ports", [{"name": "https", "port": 8443, "protocol": "TCP", "targetPort": 8443}]),
            ("metricsService", "type", "ClusterIP"),
            ("metricsService", "labels", {}),
            ("metricsService", "annotations", {}),
            ("webhookService", "ports", [{"port": 443, "protocol": "TCP", "targetPort": 9443}]),
            ("webhookService", "type", "ClusterIP"),
            ("webhookService", "ipDualStack.enabled", False),
            ("webhookService", "ipDualStack.ipFamilies", ["IPv6", "IPv4"]),
            ("webhookService", "ipDualStack.ipFamilyPolicy", "PreferDualStack"),
        )
    },
}
_KNOWN = (*_RENAMED, *_LEFT_OUT, *_ONLY_AT_DEFAULT, _CONFIG, _GATES, _VERBOSITY)

KUEUES_KEYS = tuple(sorted({path.partition(".")[0] for path in _KNOWN}))
"""The top-level values that only Kueue's chart has."""


def carried_over(given: Json, source: Path | str) -> tuple[Json, list[Remark]]:
    """`given` with ours in place of Kueue's values, and remarks on those left out. Raises `ConfigurationError`."""
    ours = {name: value for name, value in given.items() if name not in KUEUES_KEYS}
    theirs = dict(_by_path({name: value for name, value in given.items() if name in KUEUES_KEYS}))
    refuse(source, [violation for path, value in theirs.items() for violation in _violations(path, value)])
    for path in theirs.keys() & _RENAMED:
        put(ours, tuple(_RENAMED[path].split(".")), theirs[path])
    if _VERBOSITY in theirs:
        ours["logLevel"] = "debug" if theirs[_VERBOSITY] > _KUEUES_VERBOSITY else "info"
    for document, _ in parse_documents(theirs.get(_CONFIG, "").encode(), f"{source}: {_CONFIG}", LIMITS):
        ours["config"] = document
    if gates := {gate["name"]: gate["enabled"] for gate in theirs.get(_GATES, ())}:
        ours["featureGates"] = gates | (ours.get("featureGates") or {})
    return ours, [Remark("note", path, f"is left out, as {_LEFT_OUT[path]}") for path in theirs if path in _LEFT_OUT]


def _by_path(section: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        path = f"{prefix}{name}"
        if isinstance(value, dict) and any(known.startswith(f"{path}.") for known in _KNOWN):
            yield from _by_path(value, f"{path}.")
        elif value not in (None, ""):
            yield path, value


def _violations(path: str, value: Any) -> Iterator[Violation]:
    if path not in _KNOWN:
        yield Violation(path, f"is no value of Kueue's chart; {suggestion(path, _near(path))}")
    elif path in _ONLY_AT_DEFAULT and value != _ONLY_AT_DEFAULT[path][0]:
        yield Violation(path, f"cannot be carried over, as {_ONLY_AT_DEFAULT[path][1]}; remove it")
    elif path == _CONFIG and not isinstance(value, str):
        yield Violation(path, "is not text; write a Configuration after `|`, or put it under `config`")
    elif path == _VERBOSITY and not isinstance(value, int):
        yield Violation(path, "is not a whole number; write one, or set `logLevel`")
    elif path == _GATES and not (isinstance(value, list) and all(map(_is_gate, value))):
        yield Violation(path, "is not a list of gates; write each as `{name: PartialAdmission, enabled: true}`")


def _near(path: str) -> list[str]:
    return [known for known in _KNOWN if known.partition(".")[0] == path.partition(".")[0]]


def _is_gate(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str) and isinstance(entry.get("enabled"), bool)
