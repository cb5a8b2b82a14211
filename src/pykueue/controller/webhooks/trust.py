"""Making the API server trust our certificate for the aggregated APIs."""

from __future__ import annotations

from pykueue.api import explanation, visibility
from pykueue.api.meta import Resource
from pykueue.controller.addresses import VISIBILITY_SERVICE
from pykueue.controller.webhooks.registration import Endpoint
from pykueue.kube import Client, Forbidden, NotFound

API_SERVICE = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)
API_SERVICES = (
    *(f"{version}.{visibility.GROUP}" for version in visibility.VERSIONS),
    f"{explanation.VERSION}.{explanation.GROUP}",
)


async def share_authority(client: Client, endpoint: Endpoint) -> None:
    """Write it into the APIServices that lead to our Service, whoever installed them."""
    for name in API_SERVICES:
        try:
            spec = (await client.get(API_SERVICE, name))["spec"]
        except (Forbidden, NotFound):  # then it is not ours to keep
            continue
        service = spec.get("service") or {}
        ours = (service.get("namespace"), service.get("name")) == (endpoint.service[0], VISIBILITY_SERVICE)
        if ours and spec.get("caBundle") != endpoint.bundle:
            await client.patch(
                API_SERVICE, name, {"spec": {"caBundle": endpoint.bundle, "insecureSkipTLSVerify": None}}
            )
