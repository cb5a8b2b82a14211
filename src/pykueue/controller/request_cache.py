"""What each waiting Workload asks for, worked out once for each version of its spec and of the devices it claims."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pykueue.api.core import ResourceList
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.device_cache import DeviceCache
from pykueue.queueing.convert import Requests, WorkloadConverter
from pykueue.queueing.devices import Source


class _Known(NamedTuple):
    version: object
    requests: Requests
    sources: tuple[Source, ...]


class RequestCache:
    """The `Requests` of each Workload, and an index from the sources of device counts to their Workloads."""

    def __init__(
        self, caches: Caches, converter: WorkloadConverter, devices: DeviceCache, on_stale: Callable[[str], None]
    ) -> None:
        """`on_stale` gets the key of a Workload whose devices must be counted again."""
        self._caches, self._converter, self._counter, self._on_stale = caches, converter, devices.counter, on_stale
        self._known: dict[str, _Known] = {}
        self._readers: dict[Source, set[str]] = {}
        devices.changed.connect(self._source_changed)

    def forget(self, key: str) -> None:
        if known := self._known.pop(key, None):
            for source in known.sources:
                self._readers[source].remove(key)
                if not self._readers[source]:
                    del self._readers[source]

    def of(self, workload: Workload) -> Requests:
        meta = workload.metadata
        version = meta.uid, meta.generation, workload.status.reclaimable_pods
        known = self._known.get(meta.key)
        if known is None or known.version != version:
            self.forget(meta.key)
            known = self._known[meta.key] = self._work_out(workload, version)
            for source in known.sources:
                self._readers.setdefault(source, set()).add(meta.key)
        return known.requests

    def _work_out(self, workload: Workload, version: object) -> _Known:
        limit_ranges = self._caches.limit_ranges_by_namespace[workload.metadata.namespace]
        items = [item for each in sorted(limit_ranges, key=lambda r: r.metadata.name) for item in each.spec.limits]
        plain = self._converter.requests(workload, items, self._overhead)
        count = self._counter.count(workload, plain.pod_sets)
        requests = Requests(tuple(count.pod_sets), (*plain.problems, *count.problems), countable=not count.problems)
        return _Known(version, requests, tuple(count.sources))

    def _source_changed(self, source: Source) -> None:
        for key in sorted(self._readers.get(source, ())):
            self.forget(key)
            self._on_stale(key)

    def _overhead(self, runtime_class: str) -> ResourceList:
        found = self._caches.runtime_classes.get(runtime_class)
        return found.overhead.pod_fixed if found and found.overhead else {}
