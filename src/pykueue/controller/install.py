"""Putting the CRDs and webhook configurations in place. Each is replaced whole, so repeating it is harmless."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib

from pykueue.api.core import LabelSelector, Namespace
from pykueue.api.crds import custom_resource_definitions
from pykueue.api.meta import Json, Resource
from pykueue.controller.errors import StartError
from pykueue.controller.webhooks.registration import VALIDATING, Endpoint, hook
from pykueue.controller.webhooks.server import PROBE_ANSWER, PROBE_PATH
from pykueue.kube import ApiError, Client, Conflict, Forbidden, NotFound

CRD = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False)
_LEASE = Resource("coordination.k8s.io", "v1", "Lease", "leases", namespaced=True)
_SERVICE = Resource("", "v1", "Service", "services", namespaced=True)
_POLL = 0.05


async def put(client: Client, resource: Resource, body: Json) -> Json:
    """Create or replace. The labels and annotations of others stay, such as Helm's record of owning it."""
    while True:
        with contextlib.suppress(Conflict):
            try:
                existing = await client.get(resource, body["metadata"]["name"])
            except NotFound:
                return await client.create(resource, body)
            return await client.replace(resource, {**body, "metadata": existing["metadata"]})


async def ensure_namespace(client: Client, name: str) -> None:
    try:
        await client.get(Namespace.resource, name)
    except NotFound:
        await client.create(Namespace.resource, {"metadata": {"name": name}})


async def install_crds(client: Client) -> None:
    definitions = custom_resource_definitions()
    for definition in definitions:
        await _require_readable(client, definition)
    await asyncio.gather(*(_install_crd(client, definition) for definition in definitions))


async def _require_readable(client: Client, definition: Json) -> None:
    name = definition["metadata"]["name"]
    with contextlib.suppress(NotFound):
        stored = (await client.get(CRD, name)).get("status", {}).get("storedVersions") or ()
        if unknown := set(stored) - {version["name"] for version in definition["spec"]["versions"]}:
            raise StartError(
                f"CustomResourceDefinition {name} may hold objects stored as {', '.join(sorted(unknown))}, so nothing"
                " was installed; rewrite them as v1beta2 and remove the old version from its status.storedVersions"
            )


async def _install_crd(client: Client, definition: Json) -> None:
    crd = await put(client, CRD, definition)
    while not any(
        (condition["type"], condition["status"]) == ("Established", "True")
        for condition in crd.get("status", {}).get("conditions") or ()
    ):
        await asyncio.sleep(_POLL)
        crd = await client.get(CRD, definition["metadata"]["name"])


async def require_route(client: Client, endpoint: Endpoint, namespace: str) -> None:
    """Refuse unless the API server can call us: hooks that fail closed would otherwise block every queued job."""
    if endpoint.url:
        await _probe(client, endpoint, namespace)
        return
    try:
        await client.get(_SERVICE, "/".join(endpoint.service))
    except NotFound:
        problem = f"the API server could not reach the webhooks, as Service {'/'.join(endpoint.service)} does not exist"
        raise StartError(f"{problem}; create it, with port 443 leading to webhook.port") from None


async def _probe(client: Client, endpoint: Endpoint, namespace: str) -> None:
    """Have a dry run call us, through a hook that matches nothing else. A loopback address can be a tunnel's."""
    name = f"pykueue-probe-{hashlib.sha256(endpoint.url.encode()).hexdigest()[:12]}"
    labels = {"pykueue.dev/probe": name}
    probe = hook(endpoint, "probe", PROBE_PATH, _LEASE, ["CREATE"], objectSelector=LabelSelector(labels))
    await put(client, VALIDATING, {"metadata": {"name": name}, "webhooks": [probe]})
    try:
        while True:  # until the API server has noticed the hook
            await client.create(
                _LEASE, {"metadata": {"name": name, "namespace": namespace, "labels": labels}}, dry_run=True
            )
            await asyncio.sleep(_POLL)
    except ApiError as error:
        if "failed calling webhook" in error.message:
            problem = f"the API server could not reach the webhooks at {endpoint.url}, so nothing was installed"
            raise StartError(f"{problem}; set webhook.host to an address that it can reach ({error.message})") from None
        if not (isinstance(error, Forbidden) and PROBE_ANSWER in error.message):
            raise
    finally:
        with contextlib.suppress(NotFound):
            await client.delete(VALIDATING, name)
