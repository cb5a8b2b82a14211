"""`pykueue uninstall`: removing the controller, and all that would block the cluster without it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from pykueue.api import keys
from pykueue.api.config.settings import InternalCertManagement
from pykueue.api.crds import KINDS, custom_resource_definitions
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import API_SERVICE, CRD, POD, SECRET
from pykueue.api.v1beta1.definitions import conversion_route, definitions_replacing
from pykueue.deploy.installing import Refusal, controllers, delete, installed, require_ours, stop_converting
from pykueue.deploy.objects import key_of
from pykueue.install.api_services import API_SERVICES
from pykueue.install.crds import installed_crds
from pykueue.install.webhooks import NAMES
from pykueue.kube import Client, Conflict, NotFound

_FINALIZERS = (keys.RESOURCE_IN_USE, keys.MANAGED)
_FIRST = ("ClusterRoleBinding", "RoleBinding", "Deployment")
"""Without its rights the controller can undo nothing, however long its pods take to end."""


class Step(NamedTuple):
    description: str
    run: Callable[[], Awaitable[None]]


async def uninstallation(client: Client, namespace: str, *, keep_finalizers: bool, delete_queues: bool) -> list[Step]:
    """The steps of an uninstall, in order and not yet run. Raises `Refusal` or `StoredVersionError`."""
    await require_ours(client, namespace, "uninstall")
    objects = dict.fromkeys([*await _callbacks(client), *await installed(client)])
    steps = [_deletion(client, *each) for each in sorted(objects, key=lambda each: each[0].kind not in _FIRST)]
    steps += await _remaining(client, namespace, keep_finalizers=keep_finalizers)
    if delete_queues:
        steps += [_deletion(client, CRD, crd["metadata"]["name"]) for crd in custom_resource_definitions()]
    return steps


async def leftovers(client: Client, namespace: str, *, keep_finalizers: bool = False) -> list[Step]:
    """What remains to be done once another tool has deleted the installed objects. Raises `Refusal` before that."""
    for found in await controllers(client):
        if not Untyped.of(found).metadata.deleting:
            raise Refusal(f"Deployment {key_of(found)} is still there, so nothing was changed; uninstall that first")
    return await _remaining(client, namespace, keep_finalizers=keep_finalizers)


async def _remaining(client: Client, namespace: str, *, keep_finalizers: bool) -> list[Step]:
    existing = await installed_crds(client)
    converting = {crd["metadata"]["name"] for crd in existing if conversion_route(crd)}
    steps = [
        Step(f"stop serving v1beta1 of {crd['metadata']['name']}", partial(stop_converting, client, crd))
        for crd in definitions_replacing(existing, {}, serve_v1beta1=False)
        if crd["metadata"]["name"] in converting
    ]
    if not keep_finalizers:
        steps.append(Step("remove our finalizers from queues, Workloads and pods", partial(_release_all, client)))
    return [*steps, _deletion(client, SECRET, f"{namespace}/{InternalCertManagement().webhook_secret_name}")]


async def _callbacks(client: Client) -> list[tuple[Resource, str]]:
    """The webhook configurations and APIServices, by name: `pykueue controller --install` does not label them."""
    found = []
    for resource, name in (*NAMES.items(), *((API_SERVICE, name) for name in API_SERVICES)):
        with contextlib.suppress(NotFound):
            await client.get(resource, name)
            found.append((resource, name))
    return found


def _deletion(client: Client, resource: Resource, key: str) -> Step:
    return Step(f"delete {resource.kind} {key}", partial(delete, client, resource, key))


async def _release_all(client: Client) -> None:
    for resource in (*(kind.resource for kind in KINDS), POD):
        with contextlib.suppress(NotFound):
            found = await client.list(resource, label_selector=keys.MANAGED if resource == POD else "")
            await asyncio.gather(*(_release(client, resource, Untyped.of(each).metadata) for each in found))


async def _release(client: Client, resource: Resource, metadata: ObjectMeta) -> None:
    with contextlib.suppress(NotFound):
        while (others := [name for name in metadata.finalizers if name not in _FINALIZERS]) != [*metadata.finalizers]:
            patch: Json = {"finalizers": others or None, "resourceVersion": metadata.resource_version}
            try:
                await client.patch(resource, metadata.key, {"metadata": patch})
                return
            except Conflict:
                metadata = Untyped.of(await client.get(resource, metadata.key)).metadata
