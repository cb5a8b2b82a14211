"""Serving the aggregated APIs. Queueing does not depend on them, so every failure here is only a warning."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import ssl
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from pykueue.api.config import Configuration
from pykueue.controller.aggregated import routes
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth, FrontProxy
from pykueue.controller.explain import ExplainService, observe
from pykueue.controller.listening import listening
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.webhooks.certificates import Tls, serving_tls
from pykueue.install import addresses, api_services
from pykueue.install.errors import StartError
from pykueue.jobs import JobKind
from pykueue.kube import Client, KubeError
from pykueue.kube.errors import ProblemLog

log = logging.getLogger(__name__)

KUEUE_CERTIFICATES = Path("/visibility")
LOOK_EVERY = 30.0
IDLE_SECONDS = 900.0
"""For how long after the last question a follower keeps the scheduler that it built to answer."""


class AggregatedApis:
    """The server of the visibility and explain APIs. It owns its certificate and, on a follower, a scheduler."""

    def __init__(self, client: Client, caches: Caches, config: Configuration, kinds: Sequence[JobKind]) -> None:
        self._client, self._caches, self._config, self._kinds = client, caches, config, kinds
        self._host = addresses.bind_host(config.visibility_server.bind_address)
        self._proxied: asyncio.Future[Tls] = asyncio.Future()
        """Set once we serve, and the API server can be told from other callers."""
        self._leading: ExplainService | None = None
        self._observing: ExplainService | None = None
        self._observer, self._loading = contextlib.AsyncExitStack(), asyncio.Lock()
        self._asked_at = 0.0

    async def run(self) -> None:
        problems = ProblemLog(log, "serve the visibility and explain APIs")
        async with self._observer:
            while True:
                try:
                    await self._serve()
                    continue
                except KubeError as error:
                    problems.report(error)
                except (ssl.SSLError, StartError) as error:
                    problems.report(KubeError(str(error)))
                await asyncio.sleep(LOOK_EVERY)

    def answer_from(self, scheduling: SchedulerLoop) -> None:
        """Answer from the leader's scheduler, once that knows the whole cluster."""
        self._leading = ExplainService(self._client, self._caches, scheduling, self._config, self._kinds, time.time)

    async def register(self) -> None:
        """Install the APIServices. This waits for ever on an API server that is not set up for aggregation."""
        client, namespace, port = self._client, self._config.namespace, self._config.visibility_server.bind_port
        authority = (await asyncio.shield(self._proxied)).authority
        host = addresses.webhook_host(self._config) if self._host in addresses.EVERYWHERE else self._host
        try:
            if not addresses.webhook_host(self._config):
                await api_services.register_in_pod(client, namespace, authority)
            elif addresses.is_loopback(host) and not addresses.is_loopback(urlsplit(client.server).hostname or ""):
                log.warning(
                    "the aggregated APIs are not registered: set visibilityServer.bindAddress, as %s is loopback", host
                )
            else:
                await api_services.register_outside(client, namespace, authority, host, port)
        except KubeError as error:
            log.warning("the aggregated APIs are not registered: %s", error)

    async def _serve(self) -> None:
        """Serve until the front proxy changes, since a TLS context cannot forget an authority."""
        proxy, tls = await FrontProxy.of(self._client), await self._tls()
        if proxy is not None:
            tls.context.verify_mode = ssl.CERT_OPTIONAL
            tls.context.load_verify_locations(cadata=proxy.authority)
        app, port = (
            routes.application(DelegatedAuth(self._client, proxy), self._insight),
            self._config.visibility_server.bind_port,
        )
        async with listening(app, self._host, port, tls.context, setting="visibilityServer.bindPort"):
            if proxy is not None and not self._proxied.done():
                self._proxied.set_result(tls)
            latest = proxy
            while latest == proxy:
                await asyncio.sleep(LOOK_EVERY)
                await self._drop_idle_observer()
                with contextlib.suppress(KubeError, StartError):  # what we have still works
                    latest = await FrontProxy.of(self._client)
                    await tls.refresh()

    async def _tls(self) -> Tls:
        config = self._config
        if (KUEUE_CERTIFICATES / "tls.crt").exists():
            config = replace(config, webhook=replace(config.webhook, cert_dir=str(KUEUE_CERTIFICATES)))
        outside = addresses.service_host(api_services.OUTSIDE_SERVICE_NAME, config.namespace)
        return await serving_tls(self._client, config, [outside, *filter(None, [addresses.webhook_host(config)])])

    async def _insight(self) -> ExplainService:
        """A follower builds a scheduler of its own when it is first asked."""
        if self._leading is not None:
            return self._leading
        self._asked_at = time.monotonic()
        async with self._loading:
            if self._observing is None:
                self._observing = await self._observer.enter_async_context(
                    observe(self._client, self._config, self._kinds)
                )
            return self._observing

    async def _drop_idle_observer(self) -> None:
        async with self._loading:
            if self._leading or time.monotonic() > self._asked_at + IDLE_SECONDS:
                self._observing = None
                await self._observer.aclose()
