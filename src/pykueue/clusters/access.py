"""What the manager must be allowed on a worker, and asking the worker whether it is."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from pykueue.api.meta import Resource
from pykueue.api.resources import SELF_ACCESS_REVIEW
from pykueue.api.workload import Workload
from pykueue.kube import Client, Forbidden, requests

REJOIN = "run `pykueue cluster join` again"
CONNECTED = "Connected"
"""The whole message of a worker's Active condition while the controller has nothing to warn of."""


async def missing_rights(client: Client, resource: Resource, verbs: Sequence[str], subresource: str = "") -> str:
    """A message naming the `verbs` that our credential lacks across all namespaces, or "" if it has them all."""

    async def is_allowed(verb: str) -> bool:
        wanted = {"group": resource.group, "resource": resource.plural, "subresource": subresource, "verb": verb}
        return bool(
            (await client.create(SELF_ACCESS_REVIEW, {"spec": {"resourceAttributes": wanted}}))["status"]["allowed"]
        )

    answers = await asyncio.gather(*map(is_allowed, verbs))
    denied = ", ".join(verb for verb, allowed in zip(verbs, answers, strict=True) if not allowed)
    name = ".".join(filter(None, (resource.plural, resource.group))) + (f"/{subresource}" if subresource else "")
    return f"the credential has no permission to {denied} {name}" if denied else ""


def missing_crd(resource: Resource) -> str:
    return f"it has no CRD for {resource.kind} ({resource.api_version})"


async def ping(client: Client, resource: Resource) -> None:
    await client.read(requests.collection(resource, limit="1"))


async def require_workloads(client: Client) -> None:
    """Raise unless the worker serves Workloads, and lets us list and watch them."""
    with suppress(Forbidden):
        await ping(client, Workload.resource)
    if denial := await missing_rights(client, Workload.resource, ("list", "watch")):
        raise Forbidden(403, "Forbidden", denial)
