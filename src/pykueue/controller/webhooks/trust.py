"""Making the API server trust our certificate where it calls us for other things than admission."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Iterator

from pykueue.api import explanation, visibility
from pykueue.api.meta import Resource
from pykueue.controller.addresses import VISIBILITY_SERVICE
from pykueue.controller.install import route_conversions
from pykueue.controller.webhooks.registration import Endpoint
from pykueue.kube import Client, Forbidden, NotFound

log = logging.getLogger(__name__)

API_SERVICE = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)
API_SERVICES = (
    *(f"{version}.{visibility.GROUP}" for version in visibility.VERSIONS),
    f"{explanation.VERSION}.{explanation.GROUP}",
)


async def share_authority(client: Client, endpoint: Endpoint) -> None:
    """Write it into the APIServices that lead to our Service, and into the CRDs' conversion webhooks."""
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
    """Queueing needs neither kind, so lacking the right must not hold it up."""
    try:
        yield
    except NotFound:
        pass
    except Forbidden:
        _warn_once(kinds)


@functools.cache
def _warn_once(kinds: str) -> None:
    log.warning("not allowed to get and patch %s, so any that lead to us may not trust our certificate", kinds)
