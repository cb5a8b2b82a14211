"""What each waiting Workload asks for, worked out once for each version of its spec."""

from __future__ import annotations

from pykueue.api.core import ResourceList
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.scheduler import Demand, Intake


class Demands:
    def __init__(self, caches: Caches, intake: Intake) -> None:
        self._caches, self._intake = caches, intake
        self._known: dict[str, tuple[object, Demand]] = {}

    def of(self, workload: Workload) -> Demand:
        meta = workload.metadata
        version = meta.uid, meta.generation, workload.status.reclaimable_pods
        known = self._known.get(meta.key)
        if known is None or known[0] != version:
            limit_ranges = sorted(self._caches.limit_ranges_by_namespace[meta.namespace], key=lambda r: r.metadata.name)
            items = [item for limit_range in limit_ranges for item in limit_range.spec.limits]
            known = self._known[meta.key] = version, self._intake.demand(workload, items, self._overhead)
        return known[1]

    def forget(self, key: str) -> None:
        self._known.pop(key, None)

    def _overhead(self, runtime_class: str) -> ResourceList:
        found = self._caches.runtime_classes.get(runtime_class)
        return found.overhead.pod_fixed if found and found.overhead else {}
