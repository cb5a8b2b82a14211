"""Keeps the device counter's inputs current, and says which of them changed.

Without a mapping no class or device can affect a count, so only the claim templates are watched.
"""

from __future__ import annotations

from pykueue.api.config import Configuration
from pykueue.api.devices import DeviceClass, ResourceClaimTemplate, ResourceSlice
from pykueue.controller.caches import follow
from pykueue.controller.signals import Signal
from pykueue.kube import Client, Store
from pykueue.kube.group import StoreGroup
from pykueue.queueing.devices import DeviceCounter, Inventory, Source


class DeviceCache(StoreGroup):
    """Owns the watches of dynamic resource allocation, and the `DeviceCounter` that reads them."""

    def __init__(self, client: Client, config: Configuration) -> None:
        mappings = config.resources.device_class_mappings
        templates = Store.typed(client, ResourceClaimTemplate, optional=True)
        self._classes = Store.typed(client, DeviceClass, optional=True)
        self._slices = Store.typed(client, ResourceSlice, optional=True)
        super().__init__([templates, self._classes, self._slices] if mappings else [templates])
        self._inventory = Inventory()
        self.counter = DeviceCounter(mappings, self._inventory, templates.get)
        self.changed = Signal[Source]()
        follow(templates, lambda each: self.changed.emit(Source("template", each.metadata.key)), lambda t: t.spec)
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
