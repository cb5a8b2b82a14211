"""Our finalizer, by which flavors, checks and topologies outlast whatever refers to them.

A patch replaces the whole list, but only on the version that was read, so no other edit is undone.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from pykueue.api import keys
from pykueue.api.clock import Clock
from pykueue.api.queues import checks_of, flavors_of
from pykueue.controller.caches import Caches, T, follow
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Store


async def add_finalizer(store: Store[T], obj: T, finalizer: str = keys.RESOURCE_IN_USE) -> T:
    if finalizer in obj.metadata.finalizers:
        return obj
    return await store.patch(obj, {"metadata": {"finalizers": [*obj.metadata.finalizers, finalizer]}})


async def drop_finalizer(store: Store[T], obj: T, finalizer: str = keys.RESOURCE_IN_USE) -> T:
    if finalizer not in obj.metadata.finalizers:
        return obj
    if store.before_release:
        await store.before_release(obj, False)
    others = [name for name in obj.metadata.finalizers if name != finalizer]
    return await store.patch(obj, {"metadata": {"finalizers": others or None}})


async def discard(store: Store[T], obj: T) -> None:
    obj = await drop_finalizer(store, obj)
    if not obj.metadata.deleting:
        await store.delete(obj)


async def guard_referenced(caches: Caches, clock: Clock) -> None:
    async with asyncio.TaskGroup() as tasks:
        for guard in (
            _guard(caches.flavors, caches.cluster_queues, lambda queue: flavors_of(queue.spec), clock),
            _guard(caches.checks, caches.cluster_queues, lambda queue: checks_of(queue.spec), clock),
            _guard(caches.topologies, caches.flavors, lambda flavor: [flavor.spec.topology_name], clock),
        ):
            tasks.create_task(guard.run())


def _guard(store: Store[Any], users: Store[T], names_in: Callable[[T], Iterable[str]], clock: Clock) -> WorkQueue:
    async def reconcile(name: str) -> None:
        if (obj := store.get(name)) is None:
            return
        if not obj.metadata.deleting:
            await add_finalizer(store, obj)
        elif not any(name in names_in(user) for user in users.values()):
            await drop_finalizer(store, obj)

    def user_changed(user: T) -> None:
        for name in names_in(user):
            work.add(name)

    work = WorkQueue(store.resource.kind, reconcile, clock, workers=2)
    follow(store, lambda obj: work.add(obj.metadata.name))
    follow(users, user_changed, names_in)
    return work
