"""The series of one replica, served at /metrics to callers whom the API server lets get that path."""

from __future__ import annotations

import asyncio
import platform
import sys
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version

import prometheus_client as prometheus
from aiohttp import web
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from pykueue.api import metrics
from pykueue.api.access import Access
from pykueue.api.features import Features
from pykueue.api.metrics import BUILD_INFO, LEADING, METRICS, RECOMPUTATIONS, ROLE, Metric
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.controller.metrics.labels import CustomLabels, Values

Readings = dict[Metric, dict[tuple[str, ...], float]]
"""What a scrape reads off the scheduler and the caches, by label values."""

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
METRICS_PATH = "/metrics"


class Meters:
    """Owns a replica's counters and histograms. Only the leader has gauges, and series with a `role`."""

    def __init__(
        self, role: str, read_gauges: Callable[[], Awaitable[Readings | None]], custom: CustomLabels, features: Features
    ) -> None:
        self._role, self._read_gauges, self.custom = role, read_gauges, custom
        omitted = set(_switched_off(features))
        self._labels = labels = {
            metric: (*metric.labels, *custom.names(metric), ROLE) for metric in METRICS if metric not in omitted
        }
        self._registry = prometheus.CollectorRegistry()
        self._counters = {
            metric: prometheus.Counter(metric.name, metric.help, labels[metric], registry=self._registry)
            for metric in labels
            if metric.type == "counter" and metric is not RECOMPUTATIONS  # the scheduler counts those
        }
        self._histograms = {
            metric: prometheus.Histogram(
                metric.name, metric.help, labels[metric], buckets=metric.buckets, registry=self._registry
            )
            for metric in labels
            if metric.type == "histogram"
        }
        prometheus.ProcessCollector(registry=self._registry)

    def record(
        self, metric: Metric, *labels: str, value: float = 1.0, workload: Values = (), subject: str = ""
    ) -> None:
        """Add to a counter, or observe in a histogram. `workload` and `subject` are for `CustomLabels.values`."""
        if metric not in self._labels:
            return
        labels += self.custom.values(metric, labels, workload, subject=subject)
        if metric.buckets:
            self._histograms[metric].labels(*labels, self._role).observe(max(value, 0.0))
        else:
            self._counters[metric].labels(*labels, self._role).inc(value)

    def forget(self, **labels: str) -> None:
        """Drop every series that has these labels."""
        for metric, series in (*self._counters.items(), *self._histograms.items()):
            if labels.keys() <= set(metric.labels):
                series.remove_by_labels(labels)

    async def exposition(self) -> bytes:
        readings = await self._read_gauges()
        # A thousand queues make seconds' worth of text, and admissions must not wait for it.
        return await asyncio.to_thread(
            prometheus.generate_latest, _Scrape(self._registry, readings, self._labels, self._role)
        )


def _switched_off(features: Features) -> Iterator[Metric]:
    if not features.creation_latency_metric:
        yield metrics.CREATION_LATENCY
    if not features.unadmitted_reasons:
        yield from (metrics.UNADMITTED, metrics.LOCAL_UNADMITTED)
    if not features.cohort_metrics:
        yield from (metrics.INFO, metrics.COHORT_INFO)
        yield from (metric for metric in METRICS if metric.name.startswith("kueue_cohort_subtree_"))


class _Scrape(Collector):
    def __init__(
        self, registry: prometheus.CollectorRegistry, readings: Readings | None, labels: dict[Metric, Values], role: str
    ) -> None:
        self._registry, self._readings, self._labels, self._role = registry, readings, labels, role

    def collect(self) -> Iterator[prometheus.Metric]:
        build = GaugeMetricFamily(BUILD_INFO.name, BUILD_INFO.help, labels=BUILD_INFO.labels)
        compiler = f"{sys.implementation.name}{platform.python_version()}"
        build.add_metric((f"v{version('pykueue')}", "", "", "", compiler, f"{sys.platform}/{platform.machine()}"), 1)
        yield build
        yield GaugeMetricFamily(LEADING.name, LEADING.help, value=self._readings is not None)
        for metric, values in (self._readings or {}).items():
            if metric not in self._labels:
                continue
            kind = CounterMetricFamily if metric.type == "counter" else GaugeMetricFamily
            family = kind(metric.name, metric.help, labels=self._labels[metric])
            for labels, value in values.items():
                family.add_metric((*labels, self._role), value)
            yield family
        yield from self._registry.collect()


def application(meters: Meters, delegation: DelegatedAuth) -> web.Application:
    async def scrape(request: web.Request) -> web.Response:
        await delegation.admit(request, Access("get", path=METRICS_PATH))
        response = web.Response(body=await meters.exposition(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        response.enable_compression()
        return response

    app = web.Application()
    app.router.add_get(METRICS_PATH, scrape)
    return app
