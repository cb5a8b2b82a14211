"""Our finalizer. A patch replaces the whole list, but only on the version that was read, so no other edit is undone."""

from __future__ import annotations

from pykueue.api import keys
from pykueue.controller.caches import T
from pykueue.kube import Store


async def add_finalizer(store: Store[T], obj: T) -> T:
    if keys.RESOURCE_IN_USE in obj.metadata.finalizers:
        return obj
    return await store.patch(obj, {"metadata": {"finalizers": [*obj.metadata.finalizers, keys.RESOURCE_IN_USE]}})


async def drop_finalizer(store: Store[T], obj: T) -> T:
    if keys.RESOURCE_IN_USE not in obj.metadata.finalizers:
        return obj
    others = [name for name in obj.metadata.finalizers if name != keys.RESOURCE_IN_USE]
    return await store.patch(obj, {"metadata": {"finalizers": others or None}})


async def discard(store: Store[T], obj: T) -> None:
    obj = await drop_finalizer(store, obj)
    if not obj.metadata.deleting:
        await store.delete(obj)
