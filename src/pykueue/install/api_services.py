"""The APIServices that make the API server proxy to us.

One that leads nowhere breaks discovery and the deletion of namespaces. So a controller outside the cluster, which has
no Deployment to bring it back, withdraws its own when they do not work and when it stops.
"""

import asyncio
import base64
import contextlib
import functools
import logging
from collections.abc import Iterator

from pykueue.api import explanation, visibility
from pykueue.api.meta import Json
from pykueue.api.resources import API_SERVICE, SERVICE
from pykueue.install.addresses import VISIBILITY_SERVICE
from pykueue.install.crds import put, route_conversions
from pykueue.install.webhooks import Endpoint
from pykueue.kube import Client, Forbidden, KubeError, NotFound

log = logging.getLogger(__name__)

VERSIONS = {visibility.GROUP: visibility.VERSIONS, explanation.GROUP: (explanation.VERSION,)}
API_SERVICES = tuple(f"{version}.{group}" for group, versions in VERSIONS.items() for version in versions)
OUTSIDE_SERVICE_NAME = "pykueue-outside"
"""An ExternalName for a controller that does not run in a pod."""
PATIENCE = 10.0
FAREWELL_SECONDS = 2.0


def api_services(
    namespace: str, *, service: str = VISIBILITY_SERVICE, port: int = 443, authority: bytes = b""
) -> list[Json]:
    """The APIServices. Without an authority they lack `caBundle`, which the controller or cert-manager fills in."""
    return [
        {
            "apiVersion": API_SERVICE.api_version,
            "kind": API_SERVICE.kind,
            "metadata": {"name": f"{version}.{group}"},
            "spec": {
                "group": group,
                "version": version,
                "groupPriorityMinimum": 100,
                "versionPriority": 100 - rank,
                "service": {"namespace": namespace, "name": service, "port": port},
                **({"caBundle": base64.b64encode(authority).decode()} if authority else {}),
            },
        }
        for group, versions in VERSIONS.items()
        for rank, version in enumerate(versions)
    ]


async def register_in_pod(client: Client, namespace: str, authority: bytes) -> None:
    """Point the APIServices at our Service. Raises `NotFound` unless that exists."""
    await client.get(SERVICE, f"{namespace}/{VISIBILITY_SERVICE}")
    for api_service in api_services(namespace, authority=authority):
        await put(client, API_SERVICE, api_service)


async def register_outside(client: Client, namespace: str, authority: bytes, host: str, port: int) -> None:
    """Point the APIServices at `host` until cancelled, or until the API server proves unable to reach it."""
    name = {"namespace": namespace, "name": OUTSIDE_SERVICE_NAME}
    spec = {"type": "ExternalName", "externalName": host}
    await client.apply(SERVICE, "/".join(name.values()), {"spec": spec}, manager="pykueue")
    try:
        for api_service in api_services(namespace, service=OUTSIDE_SERVICE_NAME, port=port, authority=authority):
            await put(client, API_SERVICE, api_service)
        if problem := await _unavailability(client):
            log.warning("the aggregated APIs are withdrawn, as the API server cannot use them: %s", problem)
        else:
            await asyncio.Event().wait()
    finally:
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await _withdraw(client, {**name, "port": port})


async def _unavailability(client: Client) -> str:
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while True:
        await asyncio.sleep(1)
        conditions = (await client.get(API_SERVICE, API_SERVICES[-1])).get("status", {}).get("conditions") or [{}]
        if conditions[0].get("status") == "True":
            return ""
        if asyncio.get_running_loop().time() > deadline:
            return str(conditions[0].get("message") or "it has not tried them")


async def _withdraw(client: Client, service: Json) -> None:
    """Delete the APIServices that lead to `service`, and not those that another replica has taken over."""
    for name in API_SERVICES:
        with contextlib.suppress(NotFound):
            found = await client.get(API_SERVICE, name)
            if found["spec"].get("service") == service:
                await client.delete(API_SERVICE, name, uid=found["metadata"]["uid"])


async def share_authority(client: Client, endpoint: Endpoint) -> None:
    """Write our CA bundle into the APIServices that lead to our Service, and into the CRDs' conversion webhooks."""
    for name in API_SERVICES:
        with _if_allowed("APIServices"):
            spec = (await client.get(API_SERVICE, name))["spec"]
            service = spec.get("service") or {}
            ours = (service.get("namespace"), service.get("name")) == (endpoint.service[0], VISIBILITY_SERVICE)
            if ours and spec.get("caBundle") != endpoint.bundle:
                trusting = {"caBundle": endpoint.bundle, "insecureSkipTLSVerify": None}
                await client.patch(API_SERVICE, name, {"spec": trusting})
    with _if_allowed("CRDs"):
        await route_conversions(client, endpoint, authority_only=True)


@contextlib.contextmanager
def _if_allowed(kinds: str) -> Iterator[None]:
    """Ignore a missing object and warn of a missing right, since queueing needs neither kind."""
    try:
        yield
    except NotFound:
        pass
    except Forbidden:
        _warn_once(kinds)


@functools.cache
def _warn_once(kinds: str) -> None:
    log.warning("not allowed to get and patch %s, so any that lead to us may not trust our certificate", kinds)
