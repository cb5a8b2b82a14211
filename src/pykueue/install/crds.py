"""Installing the CRDs. Each is replaced whole, so repeating it is harmless."""

import asyncio
import contextlib
import hashlib

from pykueue.api import keys
from pykueue.api.core import LabelSelector, Namespace
from pykueue.api.crds import KINDS
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json, Resource
from pykueue.api.resources import CRD, LEASE, SERVICE, VALIDATING
from pykueue.api.v1beta1 import V1BETA1
from pykueue.api.v1beta1.definitions import (
    CONVERT_PATH,
    StoredVersionError,
    conversion_route,
    definitions_replacing,
    stored_versions,
)
from pykueue.install.errors import StartError
from pykueue.install.webhooks import PROBE_ANSWER, PROBE_PATH, Endpoint, hook
from pykueue.kube import ApiError, Client, Conflict, Forbidden, NotFound, merge_patch

_POLL = 0.05


async def put(client: Client, resource: Resource, body: Json) -> Json:
    """Create or replace. The labels and annotations of others stay, such as Helm's record of owning it."""
    while True:
        with contextlib.suppress(Conflict):
            if (existing := await client.find(resource, body["metadata"]["name"])) is None:
                return await client.create(resource, body)
            return await client.replace(resource, {**body, "metadata": existing["metadata"]})


async def ensure_namespace(client: Client, name: str) -> None:
    if await client.find(Namespace.resource, name) is None:
        await client.create(Namespace.resource, {"metadata": {"name": name}})


async def install_crds(client: Client, endpoint: Endpoint, serve_v1beta1: bool | None) -> None:
    """Install the CRDs, with conversions going to `endpoint`. By default v1beta1 is served where it already is."""
    existing = await installed_crds(client)
    try:
        definitions = definitions_replacing(existing, endpoint.client_config(CONVERT_PATH), serve_v1beta1=serve_v1beta1)
    except StoredVersionError as error:
        raise StartError(f"nothing was installed: {error}") from None
    await asyncio.gather(*(_install_crd(client, definition) for definition in definitions))


async def installed_crds(client: Client) -> list[Json]:
    """The installed CRDs of Kueue's group. They are read by name, since a list of all CRDs can be huge."""
    return [crd for kind in KINDS if (crd := await client.find(CRD, f"{kind.resource.plural}.{GROUP}"))]


async def reads_need_conversion(client: Client) -> bool:
    """Whether our own caches may depend on the conversion webhook, for objects still stored as v1beta1."""
    try:
        crds = await installed_crds(client)
    except Forbidden:  # a controller that serves no conversions needs no rights to CRDs
        return False
    return any(conversion_route(crd) and V1BETA1 in stored_versions(crd) for crd in crds)


async def route_conversions(client: Client, endpoint: Endpoint, *, authority_only: bool = False) -> None:
    """Point the CRDs that have a conversion webhook at `endpoint`, or only make them trust its certificate."""
    ours = endpoint.client_config(CONVERT_PATH)
    for crd in await installed_crds(client):
        if route := conversion_route(crd):
            wanted = {**route, "caBundle": ours["caBundle"]} if authority_only else ours
            if change := merge_patch(route, wanted):
                patch = {"spec": {"conversion": {"webhook": {"clientConfig": change}}}}
                await client.patch(CRD, crd["metadata"]["name"], patch)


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
    if await client.find(SERVICE, "/".join(endpoint.service)) is None:
        problem = f"the API server could not reach the webhooks, as Service {'/'.join(endpoint.service)} does not exist"
        raise StartError(f"{problem}; create it, with port 443 leading to webhook.port")


async def _probe(client: Client, endpoint: Endpoint, namespace: str) -> None:
    """Have a dry run call us, through a hook that matches nothing else. A loopback address can be a tunnel's."""
    name = f"pykueue-probe-{hashlib.sha256(endpoint.url.encode()).hexdigest()[:12]}"
    labels = {keys.PROBE: name}
    probe = hook(endpoint, "probe", PROBE_PATH, LEASE, ["CREATE"], objectSelector=LabelSelector(labels))
    await put(client, VALIDATING, {"metadata": {"name": name}, "webhooks": [probe]})
    try:
        while True:  # until the API server has noticed the hook
            await client.create(
                LEASE, {"metadata": {"name": name, "namespace": namespace, "labels": labels}}, dry_run=True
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
