"""The PodTemplates that a ProvisioningRequest refers to. They are read only when written, so they are not watched.

They must exist before the request does, so its Workload owns them at first. Once the request has them, the garbage
collector removes them with it.
"""

from __future__ import annotations

from contextlib import suppress

from pykueue.api import keys
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.meta import Json, Object, ObjectMeta, Untyped
from pykueue.api.resources import POD_TEMPLATE
from pykueue.api.workload import Workload
from pykueue.kube import Client, Conflict, NotFound
from pykueue.queueing.provisioning import CannotRequest, PodSetGroup, owned_by, template_name


async def prepare(client: Client, workload: Workload, request: str, groups: list[PodSetGroup]) -> None:
    for group in groups:
        name = template_name(request, group.pod_sets[0])
        try:
            await client.create(POD_TEMPLATE, _body(workload, name, group))
        except Conflict:
            # A leftover may be for other flavors, or about to be collected. A new UID is safe from both.
            with suppress(NotFound):
                old = await _read(client, workload, request, name)
                await client.delete(POD_TEMPLATE, old.key, uid=old.uid)
            await client.create(POD_TEMPLATE, _body(workload, name, group))


async def hand_over(
    client: Client, workload: Workload, request: ProvisioningRequest, groups: list[PodSetGroup]
) -> None:
    """Make the request the owner of its PodTemplates. Repeating this is safe, and makes good a crash halfway."""
    by_name = {template_name(request.metadata.name, group.pod_sets[0]): group for group in groups}
    for name in (each.pod_template_ref.name for each in request.spec.pod_sets):
        try:
            found = await _read(client, workload, request.metadata.name, name)
        except NotFound:
            if name in by_name:
                await client.create(POD_TEMPLATE, _body(request, name, by_name[name]))
            continue
        if found.controller is None or found.controller.uid != request.metadata.uid:
            owners = owned_by(request, name).owner_references
            change = {"metadata": {"ownerReferences": owners, "resourceVersion": found.resource_version}}
            await client.patch(POD_TEMPLATE, found.key, change)


async def _read(client: Client, workload: Workload, request: str, name: str) -> ObjectMeta:
    found = Untyped.of(await client.get(POD_TEMPLATE, f"{workload.metadata.namespace}/{name}")).metadata
    ours = (("Workload", workload.metadata.name), ("ProvisioningRequest", request))
    owner = found.controller
    if keys.MANAGED not in found.labels or (owner is not None and (owner.kind, owner.name) not in ours):
        raise CannotRequest(f"PodTemplate {name} belongs to something else; delete it, or rename the job")
    return found


def _body(owner: Object, name: str, group: PodSetGroup) -> Json:
    return {"metadata": owned_by(owner, name), "template": group.template}
