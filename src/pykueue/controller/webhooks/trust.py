"""Making the API server trust our certificate where it calls us for other things than admission."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Iterable

from pykueue.api import explanation, visibility
from pykueue.api.crds import KINDS
from pykueue.api.meta import Json, Resource
from pykueue.controller.addresses import VISIBILITY_SERVICE
from pykueue.controller.install import CRD
from pykueue.controller.webhooks.registration import Endpoint
from pykueue.kube import Client, Forbidden, NotFound

API_SERVICE = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)
API_SERVICES = (
    *(f"{version}.{visibility.GROUP}" for version in visibility.VERSIONS),
    f"{explanation.VERSION}.{explanation.GROUP}",
)
CRDS = tuple(f"{kind.resource.plural}.{kind.resource.group}" for kind in KINDS)


async def share_authority(client: Client, endpoint: Endpoint) -> None:
    """Write it into the APIServices and conversion webhooks that lead to us, whoever installed them."""
    bundle = {"caBundle": endpoint.bundle}
    async for name, spec in _specs(client, API_SERVICE, API_SERVICES):
        if _service(spec) == (endpoint.service[0], VISIBILITY_SERVICE) and spec.get("caBundle") != endpoint.bundle:
            await client.patch(API_SERVICE, name, {"spec": {**bundle, "insecureSkipTLSVerify": None}})
    async for name, spec in _specs(client, CRD, CRDS):
        route = spec["conversion"].get("webhook", {}).get("clientConfig", {})
        ours = _service(route) == endpoint.service or (endpoint.url and route.get("url", "").startswith(endpoint.url))
        if ours and route.get("caBundle") != endpoint.bundle:
            await client.patch(CRD, name, {"spec": {"conversion": {"webhook": {"clientConfig": bundle}}}})


async def _specs(client: Client, resource: Resource, names: Iterable[str]) -> AsyncIterator[tuple[str, Json]]:
    for name in names:
        with contextlib.suppress(Forbidden, NotFound):  # then it is not ours to keep
            yield name, (await client.get(resource, name))["spec"]


def _service(route: Json) -> tuple[str, str]:
    service = route.get("service") or {}
    return service.get("namespace", ""), service.get("name", "")
