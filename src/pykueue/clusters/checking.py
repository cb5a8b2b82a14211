"""Finding all that would stop a job on its way to a worker. Each worker is asked with the manager's own credential."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from pykueue.api import quantity
from pykueue.api.meta import Resource, Wire
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.clusters import objects
from pykueue.clusters.credentials import (
    CONNECTED,
    REJOIN,
    lifetime_of,
    missing_crd,
    missing_rights,
    require_workloads,
    why_unusable,
)
from pykueue.clusters.manager import ClusterError, Setup, active, by_key, queued_kinds, read_setup, stored_target
from pykueue.kube import ApiError, Client, Forbidden, KubeError, NotFound
from pykueue.kube.untrusted import RedactingTransport, UnsafeKubeconfig
from pykueue.multikueue.health import health_of
from pykueue.multikueue.quotas import behind, nominal_quota

CONTACT_SECONDS = 10.0
INSPECT_SECONDS = 60.0

_PROBE = {"podSets": [{"name": "main", "template": {"spec": {"containers": [{"name": "main", "image": "none"}]}}}]}


class Finding(Wire, frozen=True):
    subject: str
    problem: str
    """With its fix."""


@dataclass(slots=True)
class _WorkerReport:
    """What was found on one worker."""

    cluster: MultiKueueCluster
    problems: list[str] = field(default_factory=list)
    queues: tuple[dict[str, LocalQueue], dict[str, ClusterQueue]] | None = None
    """The worker's, if they could be read."""


async def check(manager: Client, namespace: str, names: Sequence[str] = ()) -> tuple[list[str], list[Finding]]:
    """The workers that were looked at, and what is wrong."""
    setup = await read_setup(manager)
    for name in names:
        if name not in setup.clusters:
            raise ClusterError(f"there is no worker {name}; the manager has: {', '.join(setup.clusters) or 'none'}")
    if not (setup.clusters or setup.checks):
        raise ClusterError("this cluster has no workers; add one with `pykueue cluster join`")
    local_queues = list((await by_key(manager, LocalQueue)).values())
    kinds = [kind for kind in await queued_kinds(manager) if kind.kind]
    reports = {name: _WorkerReport(setup.clusters[name]) for name in names or setup.clusters}

    def feeding(worker: str) -> list[LocalQueue]:
        return [queue for queue in local_queues if queue.spec.cluster_queue in setup.queues_of(worker)]

    await asyncio.gather(
        *(_inspect(manager, namespace, report, kinds, feeding(name)) for name, report in reports.items())
    )
    findings = [
        Finding(f"worker {name}", problem)
        for name, report in reports.items()
        for problem in (*report.problems, *_as_the_manager_sees_it(setup, report))
    ]
    findings += _on_the_manager(setup) if not names else ()
    for name, queue in setup.queues.items():
        fed_by = [each.metadata.key for each in local_queues if each.spec.cluster_queue == name]
        findings += (Finding(f"ClusterQueue {name}", each) for each in _excess(queue, fed_by, setup, reports))
    return list(reports), findings


async def _inspect(
    manager: Client, namespace: str, report: _WorkerReport, kinds: Sequence[Resource], queues: Sequence[LocalQueue]
) -> None:
    try:
        stored = await stored_target(manager, namespace, report.cluster)
    except KubeError as error:
        report.problems.append(
            f"its kubeconfig is refused: {error}" if isinstance(error, UnsafeKubeconfig) else str(error)
        )
        return
    if stored is None:
        return
    lifetime = lifetime_of(stored[0])
    try:
        async with aclosing(RedactingTransport(stored[0], "the worker")) as transport, asyncio.timeout(INSPECT_SECONDS):
            worker = Client(transport)
            async with asyncio.timeout(CONTACT_SECONDS):
                await require_workloads(worker)
            report.problems += filter(None, [lifetime.warning(time.time(), renewed=stored[1])])
            report.problems += [problem async for problem in _lacking(worker, kinds)]
            report.problems += [problem async for problem in _queue_problems(worker, report, queues)]
    except (KubeError, TimeoutError) as error:
        report.problems.append(why_unusable(error, lifetime, time.time()))


async def _lacking(worker: Client, kinds: Sequence[Resource]) -> AsyncIterator[str]:
    for kind in kinds:
        try:
            await worker.discover(kind.group, kind.version, kind.kind)
        except NotFound:
            yield f"{missing_crd(kind)}, so it takes only the other kinds; install its operator there"
    for resource, verbs, subresource in objects.rights(kinds):
        if denial := await missing_rights(worker, resource, verbs, subresource):
            yield f"{denial}; {REJOIN}"


async def _queue_problems(worker: Client, report: _WorkerReport, wanted: Sequence[LocalQueue]) -> AsyncIterator[str]:
    try:
        local_queues, cluster_queues = await by_key(worker, LocalQueue), await by_key(worker, ClusterQueue)
    except Forbidden:
        return  # which is among the missing permissions
    targets = {key: cluster_queues.get(queue.spec.cluster_queue) for key, queue in local_queues.items()}
    report.queues = local_queues, cluster_queues
    namespaces = {each: await _dry_run(worker, each) for each in sorted({queue.metadata.namespace for queue in wanted})}
    for problem in dict.fromkeys(filter(None, namespaces.values())):
        yield problem
    for meta in (queue.metadata for queue in wanted):
        if (theirs := local_queues.get(meta.key)) is None:
            yield f"it has no LocalQueue {meta.name} in namespace {meta.namespace}; create one of that name there"
        elif (target := targets[meta.key]) is None:
            yield f"its LocalQueue {meta.key} feeds ClusterQueue {theirs.spec.cluster_queue}, which it lacks; create it"
        elif theirs.spec.stop_policy != "None":
            yield f"its LocalQueue {meta.key} is stopped; set its stopPolicy to None"
        elif (condition := active(target)) is None or condition.status != "True":
            why = condition.message if condition else "no controller has reported on it; start the worker's"
            yield f"its ClusterQueue {target.metadata.name} admits nothing: {why}"


async def _dry_run(worker: Client, namespace: str) -> str:
    """Why the worker refuses a dry run of a Workload in the namespace, or "". This takes no further permission."""
    probe = {"metadata": {"generateName": "pykueue-check-", "namespace": namespace}, "spec": _PROBE}
    try:
        await worker.create(Workload.resource, probe, dry_run=True)
    except NotFound:
        return f"it has no namespace {namespace}; create it there with `kubectl create namespace {namespace}`"
    except ApiError as error:
        if "failed calling webhook" in error.message:
            return "its webhook does not answer; check that its controller is running"
        if not (isinstance(error, Forbidden) and " cannot " in error.message):
            return f"it refuses Workloads in namespace {namespace}: {error.message}"
    return ""


def _as_the_manager_sees_it(setup: Setup, report: _WorkerReport) -> Iterator[str]:
    """The problems that the controller reports. It may be on another network, and knows of the external kinds."""
    name, condition = report.cluster.metadata.name, active(report.cluster)
    if condition is None:
        yield "the manager's controller has not reported on it; check that it is running"
    elif not report.problems and (condition.status != "True" or condition.message != CONNECTED):
        yield f"the manager's controller reports: {condition.message}"
    if not setup.queues_of(name):
        yield f"no ClusterQueue sends it jobs; {REJOIN} with --queue"


def _on_the_manager(setup: Setup) -> Iterator[Finding]:
    for name, admission_check in setup.checks.items():
        _, reason, message = health_of(admission_check, setup.configs.get, setup.clusters.get)
        if reason == "BadConfig":
            yield Finding(f"AdmissionCheck {name}", message)
    for name, config in setup.configs.items():
        for worker in (each for each in config.spec.clusters if each not in setup.clusters):
            yield Finding(f"MultiKueueConfig {name}", f"it lists {worker}, which has not joined; join it or remove it")
    for name, queue in setup.queues.items():
        condition = active(queue)
        if setup.checks_of(queue) and condition and condition.reason not in ("Ready", "AdmissionCheckInactive"):
            yield Finding(f"ClusterQueue {name}", condition.message)


def _excess(
    queue: ClusterQueue, fed_by: Sequence[str], setup: Setup, reports: dict[str, _WorkerReport]
) -> Iterator[str]:
    """The resources of which the queue has more quota than its workers together, if all their quotas are known."""
    known = [reports[name].queues if name in reports else None for name in setup.workers_of(queue)]
    if not (known and fed_by) or None in known:
        return
    theirs = nominal_quota(
        target for local, shared in filter(None, known) for target in behind(fed_by, local.get, shared.get)
    )
    for resource, ours in nominal_quota([queue]).items():
        if ours > theirs[resource]:
            here, there = (quantity.format_amount(resource, amount) for amount in (ours, theirs[resource]))
            yield (
                f"its quota of {here} {resource} is above the {there} of its workers together, so jobs can hold quota"
                " here and still wait there; lower it, or raise theirs"
            )
