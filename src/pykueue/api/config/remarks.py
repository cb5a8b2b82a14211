"""What a valid Configuration asks for in vain, so that no setting is silently without effect."""

from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from pykueue.api.config.gates import GATES, RETIRED, is_on, path_of
from pykueue.api.config.settings import RETIRED_FRAMEWORKS, Configuration, MultiKueue
from pykueue.api.meta import Json
from pykueue.api.paths import fields

_NEVER_READ = {
    "controller.cacheSyncTimeout": "the controller waits for its caches for as long as it takes",
    "controller.groupKindConcurrency": "the controller chooses its own concurrency",
    "integrations.podOptions": "Kueue has retired it; choose namespaces with managedJobsNamespaceSelector",
    "pprofBindAddress": "there is no Go profiler",
    "queueVisibility": "Kueue has retired it for the visibility API",
    "tls.curvePreferences": "OpenSSL chooses the curve",
}


_Level = Literal["note", "warning"]
_Idle = tuple[str, _Level, str]
"""A key that would have no effect if it were set, how much that matters, and why."""


class Remark(NamedTuple):
    """One line about a setting. A `note` needs no action."""

    level: _Level
    path: str
    text: str

    def __str__(self) -> str:
        return f"{self.path}: {self.text}"


def remarks_on(document: Json, config: Configuration) -> list[Remark]:
    """The remarks on a document, given the Configuration that was loaded from it."""
    remarks = list(_on_gates(config))
    for path, level, why in chain(_switched_off(config), _overridden(config)):
        if any(holder.get(name) not in (None, "", "0", [], {}) for _, holder, name in fields(document, path)):
            remarks.append(Remark(level, path, f"has no effect, as {why}"))
    for _, holder, name in fields(document, "integrations.frameworks"):
        retired = (each for each in holder.get(name) or () if each in RETIRED_FRAMEWORKS)
        text = "is not queued, as Kueue has retired it; remove it"
        remarks += (Remark("warning", "integrations.frameworks", f"{each} {text}") for each in retired)
    return remarks


def _on_gates(config: Configuration) -> Iterator[Remark]:
    for name, wanted in config.feature_gates.items():
        if (successor := RETIRED.get(name)) is not None:
            fix = f"it is now {successor}" if successor else "remove it"
            yield Remark("warning", path_of(name), f"has no effect, as Kueue has retired it; {fix}")
        elif wanted != (gate := GATES[name]).default and not gate.switch:
            yield Remark("note", path_of(name), f"has no effect, as {gate.moved.replace('`', '')}")


def _switched_off(config: Configuration) -> Iterator[_Idle]:
    for path, why in _NEVER_READ.items():
        yield path, "note" if path.startswith("controller.") else "warning", why
    for gate in GATES.values():
        if gate.setting and not is_on(gate.name, config.feature_gates):
            yield gate.setting, "warning", f"the feature gate {gate.name} is off"
    if config.features.ignore_pods_ready:
        yield "waitForPodsReady", "warning", "the feature gate DisableWaitForPodsReady is on"
    elif config.wait_for_pods_ready is None:
        yield "waitForPodsReady", "note", "at v1beta1 it needs enable: true"
    if config.fair_sharing is None:
        yield "fairSharing", "note", "at v1beta1 it needs enable: true"


def _overridden(config: Configuration) -> Iterator[_Idle]:
    if config.features.local_queue_metrics and not config.metrics.local_queue_metrics.enable:
        yield "metrics.localQueueMetrics.localQueueSelector", "warning", "metrics.localQueueMetrics.enable is not true"
    if config.metrics.bind_address == "0":
        for name in ("customLabels", "enableClusterQueueResources", "localQueueMetrics"):
            yield f"metrics.{name}", "note", "metrics.bindAddress is 0"
    if config.multi_kueue.gc_interval not in (0, MultiKueue().gc_interval):
        yield "multiKueue.gcInterval", "note", "leftovers on a worker are removed as soon as they are seen"
    if config.client_connection is None:
        yield "clientConnection.burst", "note", "a negative qps lifts the limit"
    if config.internal_cert_management.enable:
        yield "webhook.certDir", "note", "the controller makes its own certificate"
    else:
        yield "internalCertManagement.webhookSecretName", "note", "the certificate is read from webhook.certDir"
    if not config.leader_election.leader_elect:
        for name in ("resourceName", "resourceNamespace", "leaseDuration", "renewDeadline", "retryPeriod"):
            yield f"leaderElection.{name}", "note", "leaderElect is false"
