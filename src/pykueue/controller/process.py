"""One replica from start to stop: health, installation, caches, webhooks, then the contest for the Lease."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from aiohttp.http import HttpProcessingError
from pythonjsonlogger.msgspec import MsgspecFormatter

from pykueue.api.config import Configuration
from pykueue.api.config.remarks import Remark
from pykueue.api.metrics import STORE_DOWN
from pykueue.controller.aggregated import AggregatedApis
from pykueue.controller.caches import Caches, cluster_id
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.controller.history import History
from pykueue.controller.leader import Leader
from pykueue.controller.listening import listening, probes
from pykueue.controller.metrics import meters as metrics
from pykueue.controller.metrics.labels import CustomLabels
from pykueue.controller.metrics.meters import Meters, Readings
from pykueue.controller.metrics.recorder import Recorder
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks import server
from pykueue.controller.webhooks.certificates import Tls, serving_tls
from pykueue.controller.webhooks.port import WebhookPort
from pykueue.controller.webhooks.reconciler import WebhookConfigReconciler
from pykueue.install import addresses, crds
from pykueue.install.api_services import share_authority
from pykueue.install.errors import StartError
from pykueue.install.webhooks import Endpoint, Registration
from pykueue.jobs import JobKind
from pykueue.kube import Client, KubeError, Leadership, connect
from pykueue.kube.errors import ProblemLog, first_error

log = logging.getLogger(__name__)

RETRY_PAUSE = 1.0
Result = TypeVar("Result")


class LostLease(Exception):
    """The Lease was not renewed in time, so another replica may be leading by now."""


async def run(
    config: Configuration,
    kinds: Sequence[JobKind],
    *,
    installs: bool,
    serve_v1beta1: bool | None = None,
    history_file: Path | None = None,
) -> None:
    """Returns after SIGTERM or SIGINT. Raises `StartError`, `CredentialsError` or `LostLease`."""
    main = asyncio.current_task()
    assert main is not None
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, main.cancel)
    limits = config.client_connection
    try:
        async with (
            connect(qps=limits.qps if limits else None, burst=limits.burst if limits else 0) as client,
            contextlib.AsyncExitStack() as stack,
        ):
            await _Replica(client, config, kinds, stack, history_file, installs=installs).run(serve_v1beta1)
    except asyncio.CancelledError:
        log.info("stopped")
    except ExceptionGroup as group:
        expected = group.subgroup((StartError, LostLease))
        raise first_error(expected) if expected else group from None


class _Replica:
    """One controller process. It owns the servers, the caches and the Lease, and leads once it has that."""

    def __init__(
        self,
        client: Client,
        config: Configuration,
        kinds: Sequence[JobKind],
        stack: contextlib.AsyncExitStack,
        history_file: Path | None,
        *,
        installs: bool,
    ) -> None:
        self._client = client = client.fenced(self._may_write)
        self._config, self._stack, self._installs = config, stack, installs
        self._enter = stack.enter_async_context
        self._caches = Caches(client, kinds)
        self._ownership = Ownership(client, self._caches, config)
        self._history = History(client, config.namespace, lambda: history_file or self._default_history_file())
        self._apis = AggregatedApis(client, self._caches, config, kinds, self._history)
        self._ready = False
        self._leadership: Leadership | None = None
        self._meters: Meters | None = None
        self._recorder: Recorder | None = None

    async def run(self, serve_v1beta1: bool | None) -> None:
        client, config = self._client, self._config
        await self._serve_health()
        if self._installs:
            addresses.require_reachable(config, client.server)
        username = await _retry("reach the API server", client.username)
        if self._installs:
            await _retry("create our namespace", lambda: crds.ensure_namespace(client, config.namespace))
        port, tls, endpoint = await self._serve_webhooks(username)
        await self._serve_metrics(tls)
        if self._installs:
            await _retry("test the webhooks", lambda: crds.require_route(client, endpoint, config.namespace))
            await _retry("install the CRDs", lambda: crds.install_crds(client, endpoint, serve_v1beta1))
        elif endpoint.authority:
            await _retry("share our certificate authority", lambda: share_authority(client, endpoint))
        if not (self._installs and endpoint.url):
            # A Service sends nothing to a replica that is not ready, and the caches may need our own conversions.
            self._ready = await _retry("read the CRDs", lambda: crds.reads_need_conversion(client))
        registration = Registration(endpoint, config, list(self._caches.jobs), username)
        webhooks = WebhookConfigReconciler(
            client, self._caches, self._ownership, registration, tls, installs=self._installs
        )

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(tls.keep_fresh())
            tasks.create_task(self._caches.run())
            if config.features.visibility:
                tasks.create_task(self._apis.run(port, tls))
            await self._caches.synced()
            tasks.create_task(self._history.run())
            await _retry("register the webhooks", webhooks.register)
            _tune_gc()
            self._ready = True
            log.info("ready", extra={"server": client.server, "user": username})
            await (self._contend(webhooks, endpoint) if config.leader_election.leader_elect else self._lead(webhooks))

    async def _contend(self, webhooks: WebhookConfigReconciler, endpoint: Endpoint) -> None:
        election = self._config.leader_election
        self._leadership = leadership = Leadership(
            self._client,
            election.resource_namespace,
            election.resource_name,
            f"{socket.gethostname()}_{uuid.uuid4()}",
            duration=election.lease_duration,
            renew_deadline=election.renew_deadline,
            retry_period=election.retry_period,
        )
        await leadership.acquire()
        self._stack.push_async_callback(leadership.release)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._take_over(webhooks, endpoint))
            await leadership.hold()
            raise LostLease(f"Lease {election.resource_namespace}/{election.resource_name} was not renewed in time")

    async def _take_over(self, webhooks: WebhookConfigReconciler, endpoint: Endpoint) -> None:
        if self._installs:  # a URL may name the replica that died, and reading may need a conversion
            await _retry("take over the conversions", lambda: crds.route_conversions(self._client, endpoint))
        await self._caches.catch_up()
        await self._lead(webhooks)

    async def _lead(self, webhooks: WebhookConfigReconciler) -> None:
        log.info("leading")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(webhooks.run(time.time))
            if self._installs and self._config.features.visibility:
                tasks.create_task(self._apis.register())
            leader = Leader(self._client, self._caches, self._config, time.time)
            leader.loaded.connect(self._apis.answer_from)
            leader.usage.stored_through = self._history.stored_through
            if self._meters is not None:
                self._recorder = Recorder(self._meters, self._caches, leader, self._config.metrics, time.time)
            await leader.run()

    def _default_history_file(self) -> Path:
        state = os.environ.get("XDG_STATE_HOME") or Path(os.environ.get("HOME", "/"), ".local/state")
        return Path(state, "pykueue", f"history-{cluster_id(self._caches)}.sqlite")

    def _may_write(self) -> bool:
        """Until it contends for the Lease, a replica writes only what every replica may."""
        return self._leadership is None or self._leadership.leads()

    async def _read_gauges(self) -> Readings | None:
        if self._recorder is None:
            return None
        return await self._recorder.read_gauges() | {STORE_DOWN: {(): float(bool(self._history.problem))}}

    async def _serve_health(self) -> None:
        health = self._config.health
        if (address := health.health_probe_bind_address) != "0":
            app, setting = probes(health, lambda: self._ready), "health.healthProbeBindAddress"
            await self._enter(listening(app, *addresses.split_address(address), None, setting=setting))

    async def _serve_webhooks(self, username: str) -> tuple[WebhookPort, Tls, Endpoint]:
        config = self._config
        service = config.namespace, config.internal_cert_management.webhook_service_name
        in_cluster = addresses.service_host(service[1], config.namespace)
        hosts = list(filter(None, [addresses.webhook_host(config), in_cluster]))
        tls = await _retry("get the webhooks' certificate", lambda: serving_tls(self._client, config, hosts))
        reviewers = server.reviewers(self._caches, self._ownership, config=config, username=username)
        port = WebhookPort(lambda: server.application(reviewers), in_cluster)
        host = addresses.bind_host(config.webhook.host)
        await self._enter(port.listening(host, config.webhook.port, tls.context))
        return port, tls, Endpoint(tls.authority, addresses.webhook_url(config), service)

    async def _serve_metrics(self, tls: Tls) -> None:
        if (address := self._config.metrics.bind_address) == "0":
            return
        role = "leader" if self._config.leader_election.leader_elect else "standalone"
        custom = CustomLabels(self._config.metrics.custom_labels, self._caches)
        meters = Meters(role, self._read_gauges, custom, self._config.features)
        app, setting = metrics.application(meters, DelegatedAuth(self._client)), "metrics.bindAddress"
        try:
            await self._enter(listening(app, *addresses.split_address(address), tls.context, setting=setting))
            self._meters = meters
        except StartError as error:  # queueing matters more
            log.warning("metrics are not served: %s", error)


def _tune_gc() -> None:
    """Collect garbage rarely. The caches are large and free of cycles, so searching them is wasted time."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


async def _retry(activity: str, action: Callable[[], Awaitable[Result]]) -> Result:
    """Keep trying: the cluster may be starting, or our permissions may be on their way."""
    problems = ProblemLog(log, activity)
    while True:
        try:
            return await action()
        except KubeError as error:
            problems.report(error)
            await asyncio.sleep(RETRY_PAUSE)


def log_as_json(level: str) -> None:
    """Log one JSON object a line, on standard error."""
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(MsgspecFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pykueue").setLevel(level.upper())
    # It reports each piece of junk that is sent to a port, with a traceback.
    logging.getLogger("aiohttp.server").addFilter(lambda record: not _is_about_junk(record))


def log_remarks(remarks: Iterable[Remark]) -> None:
    for remark in remarks:
        log.log(logging.WARNING if remark.level == "warning" else logging.INFO, "%s", remark)


def _is_about_junk(record: logging.LogRecord) -> bool:
    return isinstance(record.exc_info, tuple) and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError)
