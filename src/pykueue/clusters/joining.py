"""Making a cluster a worker. All is checked before anything is written, and each write is safe to repeat."""

from __future__ import annotations

import base64
import time
from collections.abc import AsyncIterator, Callable, Container, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from pykueue.api import keys, state
from pykueue.api.checks import AdmissionCheck
from pykueue.api.clock import as_datetime
from pykueue.api.core import Namespace
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.queues import ClusterQueue, LocalQueue, checks_of
from pykueue.api.resources import SECRET
from pykueue.api.validation.common import is_dns_label
from pykueue.api.workload import Workload
from pykueue.clusters import credentials, objects
from pykueue.clusters.credentials import ping
from pykueue.clusters.manager import (
    ClusterError,
    Setup,
    active,
    by_key,
    copies_on,
    edit,
    queued_kinds,
    read_setup,
    sample,
    wait_for,
)
from pykueue.clusters.objects import DEFAULT_NAME, Manifest
from pykueue.jobs.job import timestamp
from pykueue.kube import Client, Conflict, CredentialsError, NotFound
from pykueue.kube.http import HttpTransport
from pykueue.kube.kubeconfig import Target, find_target
from pykueue.kube.requests import with_metadata
from pykueue.kube.untrusted import RedactingTransport, UnsafeKubeconfig, parse_untrusted
from pykueue.multikueue.health import config_name
from pykueue.multikueue.status_plan import MAX_NOMINATED
from pykueue.queueing.registry import PROVISIONING_CONTROLLER

_FIELD_MANAGER = "pykueue-cluster-join"
_WEBHOOK_LAG = 5.0
"""Seconds in which the webhook may not yet know that a queue has workers, and so sets no `managedBy`."""


@dataclass(frozen=True, slots=True)
class JoinOptions:
    name: str
    worker_kubeconfig: Path
    worker_context: str | None = None
    queues: Sequence[str] = ()
    namespace: str = DEFAULT_NAMESPACE
    worker_namespace: str = DEFAULT_NAMESPACE
    worker_server: str = ""
    """Where the manager reaches the worker, if not where we do."""
    kinds: Sequence[str] = ()
    """Further kinds, as `Kind.version.group`."""


@dataclass(frozen=True, slots=True)
class JoinPlan:
    """The objects that a join writes, on the worker and on the manager."""

    on_worker: list[Manifest]
    account: str
    address: Json
    """The `cluster` of the kubeconfig."""
    secret_key: str
    cluster: Manifest
    configs: list[Manifest]
    """Each as it will be. An existing one only gains the worker."""
    checks: list[str]
    new_checks: list[Manifest]
    attachments: dict[str, Json]
    """The patch for each ClusterQueue that gains the default check."""
    notes: list[str]
    risks: list[str]
    """What could cost a job its run, and so needs the admin's consent."""

    def shown(self) -> dict[str, list[Json]]:
        """The objects for a dry run to print, by the cluster that they go to, and without the credential."""
        made = [objects.secret(self.secret_key, None), self.cluster, *self.configs, *self.new_checks]
        kind = ClusterQueue.resource
        head = {"apiVersion": kind.api_version, "kind": kind.kind}
        queues = [head | with_metadata(patch, name=name) for name, patch in self.attachments.items()]
        return {"worker": [each.body for each in self.on_worker], "manager": [each.body for each in made] + queues}


@asynccontextmanager
async def connect_to_worker(kubeconfig: Path, context: str | None) -> AsyncIterator[tuple[Client, Target]]:
    target = find_target(kubeconfig, context)
    async with aclosing(HttpTransport(target)) as transport:
        yield Client(transport, server=transport.server), target


async def identity(client: Client) -> str:
    """The UID of kube-system, which by custom identifies a cluster."""
    return str((await client.get(Namespace.resource, "kube-system"))["metadata"]["uid"])


async def plan(manager: Client, options: JoinOptions) -> JoinPlan:
    """Check both clusters and work out the join, without writing anything."""
    if not is_dns_label(name := options.name):
        raise ClusterError(f"{name!r} cannot name a worker; use up to 63 lower-case letters, digits and '-'")
    async with connect_to_worker(options.worker_kubeconfig, options.worker_context) as (worker, target):
        address = _address(target, options.worker_server)
        worker_id, manager_id = await identity(worker), await identity(manager)
        if worker_id == manager_id:
            raise ClusterError("the worker is the manager itself; name another with --worker-kubeconfig or its context")
        await _require_installation(worker, options.worker_namespace, "worker", "--worker-namespace")
        copies, their_queues = await copies_on(worker), await by_key(worker, LocalQueue)
    await _require_installation(manager, options.namespace, "manager", "--namespace")
    setup = await read_setup(manager)
    for other, cluster in setup.clusters.items():
        known_id = cluster.metadata.annotations.get(keys.WORKER_ID)
        if other == name and known_id not in (None, worker_id):
            raise ClusterError(f"another cluster has joined as {name}; choose another name, or let it leave first")
        if other != name and known_id == worker_id:
            raise ClusterError(f"this cluster has joined already, as {other}; use that name, or let it leave first")
    secret_key = f"{options.namespace}/multikueue-{name}"
    if (secret := await manager.find(SECRET, secret_key)) and not objects.is_ours(Untyped.of(secret).metadata):
        raise ClusterError(f"Secret {secret_key} is not from `cluster join`; delete it, or choose another name")
    account = f"{options.worker_namespace}/pykueue-manager-{manager_id[:8]}"
    external = {kind: await _discover(manager, kind) for kind in options.kinds}
    for kind in objects.external_kinds(setup.clusters.get(name)):
        with suppress(NotFound):
            external[kind] = await _discover(manager, kind)
    kinds = [*await queued_kinds(manager), *(external[kind] for kind in sorted(external))]
    marks = {keys.WORKER_ID: worker_id, keys.WORKER_ACCOUNT: account, keys.EXTERNAL_KINDS: " ".join(sorted(external))}
    checks = await _checks(manager, setup, options.queues)
    new_queues = [queue for queue in options.queues if not setup.checks_of(setup.queues[queue])]
    for queue in new_queues:
        await _require_no_provisioning(manager, setup.queues[queue])
    workloads = list((await by_key(manager, Workload)).values())
    fed_by = [key for key, each in (await by_key(manager, LocalQueue)).items() if each.spec.cluster_queue in new_queues]
    earlier = [each for each in workloads if state.local_queue_key(each) in fed_by and not state.is_finished(each)]
    risks = [*_missing_queues(earlier, their_queues), *(() if name in setup.clusters else _rivals(copies, workloads))]
    return JoinPlan(
        objects.on_worker(account, kinds),
        account,
        address,
        secret_key,
        objects.cluster(name, f"multikueue-{name}", marks),
        [_with_worker(setup, config, name) for config in dict.fromkeys(checks.values())],
        list(checks),
        [objects.check(check, config) for check, config in checks.items() if check not in setup.checks],
        {queue: _attachment(msgspec.to_builtins(setup.queues[queue]), workloads) for queue in new_queues},
        list(_fate_of(earlier)),
        risks,
    )


async def join(
    manager: Client, options: JoinOptions, *, timeout: float = 60, progress: Callable[[str], None] = lambda step: None
) -> str:
    """Join the worker and, once it is connected, attach the queues. Returns the message of its Active condition."""
    steps, name = await plan(manager, options), options.name
    async with connect_to_worker(options.worker_kubeconfig, options.worker_context) as (worker, target):
        for manifest in steps.on_worker:
            await _apply(worker, manifest)
        token = await _working_token(manager, steps, target) or await credentials.issue_token(worker, steps.account)
    progress(f"On the worker: ServiceAccount {steps.account}, with its roles")
    await _apply(manager, objects.secret(steps.secret_key, objects.kubeconfig(steps.address, token)))
    await _apply(manager, steps.cluster)
    for config in steps.configs:
        await _add_to_config(manager, config, name)
    for check in steps.new_checks:
        await _apply(manager, check)
    progress(
        f"On the manager: Secret {steps.secret_key}, MultiKueueCluster {name}, AdmissionCheck {', '.join(steps.checks)}"
    )
    summary = await _await_active(manager, MultiKueueCluster, name, timeout)
    for check_name in steps.checks:
        await _await_active(manager, AdmissionCheck, check_name, timeout)
    for queue in steps.attachments:
        workloads = (await by_key(manager, Workload)).values()
        await edit(manager, ClusterQueue.resource, queue, partial(_attachment, workloads=workloads))
        progress(f"ClusterQueue {queue} now sends its jobs to the workers")
    return summary


def _attachment(queue: Json, workloads: Iterable[Workload]) -> Json:
    """The patch that attaches the default check. Our clock may be behind the cluster's, which has dated every job."""
    created = (each.metadata.creation_timestamp for each in workloads)
    now = max([time.time(), *(each.timestamp() for each in created if each)])
    return objects.with_check(queue, DEFAULT_NAME, since=timestamp(as_datetime(now + _WEBHOOK_LAG)))


def _fate_of(earlier: Sequence[Workload]) -> Iterator[str]:
    if waiting := [each.metadata.key for each in earlier if not state.is_admitted(each)]:
        yield (
            f"Workloads that wait already: {sample(waiting)}. Pods, and other kinds without a managedBy field, go to"
            " the workers. The rest run in this cluster."
        )


def _missing_queues(earlier: Sequence[Workload], on_worker: Container[str]) -> Iterator[str]:
    if missing := sorted({key for each in earlier if (key := state.local_queue_key(each)) not in on_worker}):
        yield (
            f"LocalQueues that have jobs here, and that the worker lacks: {sample(missing)}. What is sent there waits"
            " until you create them."
        )


def _rivals(copies: Sequence[ObjectMeta], ours: Sequence[Workload]) -> Iterator[str]:
    """A warning for each manager that tells its jobs from ours by the origin alone."""
    known = {each.metadata.key for each in ours}
    theirs = (each for each in copies if keys.MANAGER_ID not in each.labels and each.key not in known)
    for origin in sorted({each.labels[keys.MULTIKUEUE_ORIGIN] for each in theirs}):
        yield (
            f"The worker has jobs from a manager that runs Kueue or pykueue 0.1, with the origin {origin}. That manager"
            " will delete this one's jobs, unless multiKueue.origin has another value here."
        )


async def _require_no_provisioning(manager: Client, queue: ClusterQueue) -> None:
    for name, check in (await by_key(manager, AdmissionCheck)).items():
        if name in checks_of(queue.spec) and check.spec.controller_name == PROVISIONING_CONTROLLER:
            raise ClusterError(
                f"ClusterQueue {queue.metadata.name} has the provisioning check {name}, and with workers too it would"
                " admit nothing; move that check to the worker's queue"
            )


def _address(target: Target, server: str) -> Json:
    """The `cluster` of the worker's kubeconfig, vetted by the controller's rules before anything is written."""
    address: Json = msgspec.to_builtins(target.cluster)
    address["server"] = server or target.cluster.server
    if path := address.pop("certificate-authority", None):
        address["certificate-authority-data"] = base64.b64encode(Path(path).read_bytes()).decode()
    if server:  # the proxy was our way there
        address.pop("proxy-url", None)
    try:
        parse_untrusted(objects.kubeconfig(address, "placeholder"))
    except UnsafeKubeconfig as error:
        raise ClusterError(f"the manager would refuse {target.source}: {error}") from None
    return address


async def _require_installation(client: Client, namespace: str, role: str, flag: str) -> None:
    try:
        await ping(client, MultiKueueCluster.resource if role == "manager" else ClusterQueue.resource)
    except NotFound:
        raise ClusterError(f"the {role} at {client.server} has no queueing API; run `pykueue install` there") from None
    if await client.find(Namespace.resource, namespace) is None:
        raise ClusterError(f"the {role} has no namespace {namespace}; name that of its controller with {flag}")


async def _discover(manager: Client, name: str) -> Resource:
    if name.count(".") < 2:
        raise ClusterError(f"{name!r} is not Kind.version.group; write it as multiKueue.externalFrameworks does")
    kind, version, group = name.split(".", 2)
    return await manager.discover(group, version, kind)


async def _checks(manager: Client, setup: Setup, queues: Sequence[str]) -> dict[str, str]:
    """The checks that are to reach the worker, with their configs. A queue that has one already keeps it."""
    names = [] if queues else [DEFAULT_NAME]
    for queue in queues:
        if queue not in setup.queues:
            known = ", ".join(setup.queues) or "none"
            raise ClusterError(f"the manager has no ClusterQueue {queue}; create it first. It has: {known}")
        names += [check.metadata.name for check in setup.checks_of(setup.queues[queue])] or [DEFAULT_NAME]
    checks = {name: config_name(setup.checks[name]) if name in setup.checks else DEFAULT_NAME for name in names}
    for name, config in checks.items():
        if not config or (name not in setup.checks and await manager.find(AdmissionCheck.resource, name)):
            raise ClusterError(f"AdmissionCheck {name} exists and names no MultiKueueConfig; correct it or delete it")
    return checks


def _with_worker(setup: Setup, config: str, worker: str) -> Manifest:
    clusters = dict.fromkeys((*(setup.configs[config].spec.clusters if config in setup.configs else ()), worker))
    if len(clusters) > MAX_NOMINATED:
        raise ClusterError(f"MultiKueueConfig {config} is full, with {MAX_NOMINATED} workers; let one leave first")
    return objects.config(config, list(clusters))


async def _working_token(manager: Client, steps: JoinPlan, admin: Target) -> str:
    """The token of an earlier join if it still works, so that a repeat changes nothing, or else ""."""
    if (secret := await manager.find(SECRET, steps.secret_key)) is None:
        return ""
    with suppress(CredentialsError):
        stored = parse_untrusted(credentials.content_of(secret))
        lifetime = credentials.lifetime_of(stored)
        if (
            lifetime.account == steps.account
            and time.time() < lifetime.renew_at
            and stored.cluster.server == steps.address["server"]
        ):
            async with aclosing(
                RedactingTransport(Target(admin.source, admin.cluster, stored.user), "the worker")
            ) as way:
                await Client(way).username()
            return stored.user.token or ""
    return ""


async def _apply(client: Client, manifest: Manifest) -> None:
    await client.apply(manifest.resource, manifest.key, manifest.body, manager=_FIELD_MANAGER)


async def _add_to_config(manager: Client, config: Manifest, worker: str) -> None:
    def change(current: Json) -> Json:
        listed = current["spec"]["clusters"]
        return {} if worker in listed else {"spec": {"clusters": [*listed, worker]}}

    try:
        await manager.create(config.resource, config.body)
    except Conflict:
        await edit(manager, MultiKueueConfig.resource, config.key, change)


async def _await_active(
    manager: Client, kind: type[MultiKueueCluster | AdmissionCheck], name: str, timeout: float
) -> str:
    said = "the controller has not reported on it; check that it is running on the manager"

    async def is_active() -> bool:
        nonlocal said
        condition = active(msgspec.convert(await manager.get(kind.resource, name), kind))
        said = condition.message if condition else said
        return condition is not None and condition.status == "True"

    if not await wait_for(is_active, timeout):
        raise ClusterError(f"{kind.resource.kind} {name} is not active after {timeout:g} s: {said}")
    return said
