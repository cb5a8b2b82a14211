"""What each waiting Workload asks for, worked out once for each version of its spec and of the devices it claims.

Without a device class mapping no claim, class or device can affect a count, so only the claim templates are watched.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.config import Configuration
from pykueue.api.core import LimitRangeItem
from pykueue.api.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.node_cache import NodeCache
from pykueue.controller.signals import Signal
from pykueue.kube import Client, Store
from pykueue.kube.store import StoreGroup
from pykueue.queueing.convert import Requests, WorkloadConverter, converter_of
from pykueue.queueing.devices.counting import DeviceCounter, Source
from pykueue.queueing.devices.inventory import Inventory
from pykueue.queueing.edits import Costs
from pykueue.queueing.volumes import claims_of, reach_of


class _Known(NamedTuple):
    version: object
    requests: Requests
    sources: tuple[Source | str, ...]
    """Those of its device counts, and the keys of its PersistentVolumeClaims."""


class RequestCache:
    """The `Requests` of each Workload, and an index from the devices and volumes that they were read from."""

    def __init__(
        self,
        caches: Caches,
        converter: WorkloadConverter,
        devices: DeviceCache,
        nodes: NodeCache,
        on_stale: Callable[[str], None],
    ) -> None:
        """`on_stale` gets the key of a Workload whose devices or volumes have changed."""
        self._caches, self._converter, self._counter, self._on_stale = caches, converter, devices.counter, on_stale
        self._known: dict[str, _Known] = {}
        self._readers: dict[Source | str, set[str]] = {}
        self._reach = nodes.reach
        nodes.claim_changed.connect(self._source_changed)
        devices.changed.connect(self._source_changed)

    def forget(self, key: str) -> None:
        if known := self._known.pop(key, None):
            for source in known.sources:
                self._readers[source].remove(key)
                if not self._readers[source]:
                    del self._readers[source]

    def of(self, workload: Workload) -> Requests:
        meta = workload.metadata
        version = meta.uid, meta.generation, workload.status.reclaimable_pods, meta.annotations.get(keys.REAL_SIZE)
        known = self._known.get(meta.key)
        if known is None or known.version != version:
            self.forget(meta.key)
            known = self._known[meta.key] = self._work_out(workload, version)
            for source in known.sources:
                self._readers.setdefault(source, set()).add(meta.key)
        return known.requests

    def _work_out(self, workload: Workload, version: object) -> _Known:
        ranges = limit_ranges_of(workload.metadata.namespace, self._caches)
        plain = self._converter.requests(workload, ranges, self._caches.runtime_classes.get)
        count = self._counter.count(workload, plain.pod_sets)
        pod_sets, namespace = tuple(count.pod_sets), workload.metadata.namespace
        if claims := {key for each in workload.spec.pod_sets for key in claims_of(each.template, namespace)}:
            reach = {each.name: reach_of(each.template, namespace, self._reach) for each in workload.spec.pod_sets}
            pod_sets = tuple(replace(each, volumes=reach[each.name]) for each in pod_sets)
        requests = Requests(pod_sets, (*plain.problems, *count.problems), countable=not count.problems)
        return _Known(version, requests, (*count.sources, *claims))

    def _source_changed(self, source: Source | str) -> None:
        for key in sorted(self._readers.get(source, ())):
            self.forget(key)
            self._on_stale(key)


def limit_ranges_of(namespace: str, caches: Caches) -> list[LimitRangeItem]:
    limit_ranges = sorted(caches.limit_ranges_by_namespace[namespace], key=lambda each: each.metadata.name)
    return [item for each in limit_ranges for item in each.spec.limits]


def costs_for(workload: Workload | None, caches: Caches, config: Configuration) -> Costs:
    """What pods are charged where the Workload holds quota."""
    ranges = limit_ranges_of(workload.metadata.namespace, caches) if workload else []
    admission, covered = workload.status.admission if workload else None, None
    if admission and config.resources.quota_check_strategy == "IgnoreUndeclared":
        queue = caches.cluster_queues.get(admission.cluster_queue)
        covered = {name for each in queue.spec.resource_groups for name in each.covered_resources} if queue else None
    return Costs(converter_of(config).rules, ranges, covered)


class DeviceCache(StoreGroup):
    """Owns the watches of dynamic resource allocation, and the `DeviceCounter` that reads them."""

    def __init__(self, client: Client, config: Configuration) -> None:
        mappings = config.resources.device_class_mappings
        templates = Store.typed(client, ResourceClaimTemplate, optional=True)
        claims = Store.typed(client, ResourceClaim, optional=True)
        self._classes = Store.typed(client, DeviceClass, optional=True)
        self._slices = Store.typed(client, ResourceSlice, optional=True)
        super().__init__([templates, claims, self._classes, self._slices] if mappings else [templates])
        self._inventory = Inventory()
        self.counter = DeviceCounter(mappings, self._inventory, templates.get, claims.get, config.features)
        self.changed = Signal[Source]()
        follow(templates, lambda each: self.changed.emit(Source("template", each.metadata.key)), lambda t: t.spec)
        follow(claims, lambda each: self.changed.emit(Source("claim", each.metadata.key)), lambda each: each.spec)
        follow(self._classes, self._class_changed, lambda each: each.spec)
        follow(self._slices, self._slice_changed, lambda each: each.spec)

    def _class_changed(self, version: DeviceClass) -> None:
        name = version.metadata.name
        self._inventory.set_class(name, self._classes.get(name))
        self.changed.emit(Source("class", name))
        self.changed.emit(Source("resource", version.spec.extended_resource_name))

    def _slice_changed(self, version: ResourceSlice) -> None:
        current = self._slices.get(version.metadata.name)
        self._inventory.set_slice(version.metadata.name, current.spec if current else None)
        self.changed.emit(Source("slices"))
