"""What each waiting Workload asks for, worked out once for each version of its spec and of the devices it claims."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pykueue.api.core import ResourceList
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.devices.watches import DeviceCache
from pykueue.queueing.convert import Requests, WorkloadConverter
from pykueue.queueing.devices import Source


class _Known(NamedTuple):
    version: object
    demand: Requests
    countable: bool
    sources: tuple[Source, ...]


class RequestCache:
    def __init__(
        self, caches: Caches, intake: WorkloadConverter, devices: DeviceCache, on_stale: Callable[[str], None]
    ) -> None:
        """`on_stale` gets the key of a Workload whose devices must be counted again."""
        self._caches, self._intake, self._counter, self._on_stale = caches, intake, devices.counter, on_stale
        self._known: dict[str, _Known] = {}
        self._readers: dict[Source, set[str]] = {}
        devices.changed.connect(self._source_changed)

    def of(self, workload: Workload) -> Requests:
        return self._look_up(workload).demand

    def is_countable(self, workload: Workload) -> bool:
        """Whether we can tell what its devices cost. If not, its demand's problems say why."""
        return self._look_up(workload).countable

    def forget(self, key: str) -> None:
        if known := self._known.pop(key, None):
            for source in known.sources:
                self._readers[source].remove(key)
                if not self._readers[source]:
                    del self._readers[source]

    def _look_up(self, workload: Workload) -> _Known:
        meta = workload.metadata
        version = meta.uid, meta.generation, workload.status.reclaimable_pods
        known = self._known.get(meta.key)
        if known is None or known.version != version:
            self.forget(meta.key)
            known = self._known[meta.key] = self._work_out(workload, version)
            for source in known.sources:
                self._readers.setdefault(source, set()).add(meta.key)
        return known

    def _work_out(self, workload: Workload, version: object) -> _Known:
        limit_ranges = self._caches.limit_ranges_by_namespace[workload.metadata.namespace]
        items = [item for each in sorted(limit_ranges, key=lambda r: r.metadata.name) for item in each.spec.limits]
        demand = self._intake.demand(workload, items, self._overhead)
        count = self._counter.count(workload, demand.pod_sets)
        demand = demand._replace(pod_sets=tuple(count.pod_sets), problems=(*demand.problems, *count.problems))
        return _Known(version, demand, not count.problems, tuple(count.sources))

    def _source_changed(self, source: Source) -> None:
        for key in sorted(self._readers.get(source, ())):
            self.forget(key)
            self._on_stale(key)

    def _overhead(self, runtime_class: str) -> ResourceList:
        found = self._caches.runtime_classes.get(runtime_class)
        return found.overhead.pod_fixed if found and found.overhead else {}
