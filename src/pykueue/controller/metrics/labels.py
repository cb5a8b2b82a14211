"""The labels of `metrics.customLabels`: which metrics have them, and their values."""

from collections.abc import Sequence
from typing import Any

from pykueue.api import keys, metrics
from pykueue.api.config.settings import CustomLabel
from pykueue.api.meta import ObjectMeta
from pykueue.api.metrics import Metric
from pykueue.controller.caches import Caches
from pykueue.kube import Store

UNTRACKED = f"{keys.GROUP}/_UNTRACKED_VALUE_"
_BY_WORKLOAD = (
    metrics.PENDING,
    metrics.ADMITTED,
    metrics.ADMITTED.twin,
    metrics.ADMISSIONS.twin,
    metrics.ADMISSION_WAIT.twin,
)

Values = tuple[str, ...]


class CustomLabels:
    """Reads the configured labels off the cached queue, Cohort or Workload that a series is about."""

    def __init__(self, labels: Sequence[CustomLabel], caches: Caches) -> None:
        self._stores: dict[str, Store[Any]] = {
            "ClusterQueue": caches.cluster_queues,
            "LocalQueue": caches.local_queues,
            "Cohort": caches.cohorts,
            "Workload": caches.workloads,
        }
        self._labels = {kind: [each for each in labels if each.source_kind == kind] for kind in self._stores}
        self._subjects = {metric: kind for metric in metrics.METRICS if self._labels.get(kind := _subject(metric))}
        self.by_workload = frozenset(_BY_WORKLOAD if self._labels["Workload"] else ())
        """The metrics that have a series for each value of the Workloads' labels."""

    def names(self, metric: Metric) -> Values:
        kinds = self._subjects.get(metric, ""), "Workload" if metric in self.by_workload else ""
        return tuple(f"custom_{label.name}" for kind in kinds for label in self._labels.get(kind, ()))

    def values(self, metric: Metric, labels: Values, workload: Values = (), *, subject: str = "") -> Values:
        """The values for `names`. `subject` is the key of the object, where `labels` do not name it."""
        found: Values = ()
        if kind := self._subjects.get(metric):
            found = self.of(kind, subject or _key(kind, dict(zip(metric.labels, labels, strict=True))))
        return found + (workload or self.read("Workload", None)) if metric in self.by_workload else found

    def of(self, kind: str, key: str) -> Values:
        if not self._labels[kind]:
            return ()
        found = self._stores[kind].get(key)
        return self.read(kind, found.metadata if found else None)

    def read(self, kind: str, meta: ObjectMeta | None) -> Values:
        return tuple(_value(label, meta) if meta else "" for label in self._labels[kind])


def _subject(metric: Metric) -> str:
    """The kind of object whose labels a metric takes, or ""."""
    if metric.labels[:2] == metrics.LOCAL_QUEUE or metric is metrics.CREATION_LATENCY:
        return "LocalQueue"
    if metric.name.startswith("kueue_cohort_"):
        return "Cohort"
    of_queue = metrics.CQ in metric.labels or metric is metrics.PREEMPTED
    return "ClusterQueue" if of_queue and metric.name.startswith("kueue_") else ""


def _key(kind: str, labels: dict[str, str]) -> str:
    if kind == "LocalQueue":
        return f"{labels['namespace']}/{labels['name']}"
    return labels["cohort"] if kind == "Cohort" else labels.get(metrics.CQ) or labels["preempting_cluster_queue"]


def _value(label: CustomLabel, meta: ObjectMeta) -> str:
    key = label.source_annotation_key
    value = meta.annotations.get(key, "") if key else meta.labels.get(label.label_key, "")
    return UNTRACKED if label.tracked_values and value not in label.tracked_values else value
