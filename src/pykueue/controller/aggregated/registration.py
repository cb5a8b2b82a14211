"""The APIServices that make the API server proxy to us.

One that leads nowhere breaks discovery and the deletion of namespaces. So a controller outside the cluster, which has
no Deployment to bring it back, withdraws its own when they do not work and when it stops.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import logging

from pykueue.api.core import SERVICE
from pykueue.api.meta import Json
from pykueue.controller.addresses import VISIBILITY_SERVICE
from pykueue.controller.aggregated.routes import VERSIONS
from pykueue.controller.install import put
from pykueue.controller.webhooks.trust import API_SERVICE, API_SERVICES
from pykueue.kube import Client, KubeError, NotFound

log = logging.getLogger(__name__)

OUTSIDE_SERVICE_NAME = "pykueue-outside"
"""An ExternalName for a controller that does not run in a pod."""
PATIENCE = 10.0
FAREWELL_SECONDS = 2.0


def api_services(
    namespace: str, *, service: str = VISIBILITY_SERVICE, port: int = 443, authority: bytes = b""
) -> list[Json]:
    """Without an authority they lack `caBundle`, which the controller or cert-manager then fills in."""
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
    """Raises `NotFound` unless the Service exists."""
    await client.get(SERVICE, f"{namespace}/{VISIBILITY_SERVICE}")
    for api_service in api_services(namespace, authority=authority):
        await put(client, API_SERVICE, api_service)


async def register_outside(client: Client, namespace: str, authority: bytes, host: str, port: int) -> None:
    """Runs until cancelled, unless the API server cannot reach us."""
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
    """Those that another replica has taken over stay."""
    for name in API_SERVICES:
        with contextlib.suppress(NotFound):
            found = await client.get(API_SERVICE, name)
            if found["spec"].get("service") == service:
                await client.delete(API_SERVICE, name, uid=found["metadata"]["uid"])
