"""Removing a worker. Its jobs are stopped while the manager can still reach it, so that none runs twice."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pykueue.api import keys, state
from pykueue.api.checks import AdmissionCheck
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import SECRET
from pykueue.api.workload import Workload
from pykueue.clusters import objects
from pykueue.clusters.joining import connect_to_worker, identity
from pykueue.clusters.manager import (
    ClusterError,
    Setup,
    active,
    by_key,
    copies_on,
    edit,
    read_setup,
    runs_on,
    sample,
    stored_target,
    wait_for,
)
from pykueue.jobs.job import MULTIKUEUE
from pykueue.kube import Client, KubeError, NotFound
from pykueue.kube.untrusted import RedactingTransport
from pykueue.multikueue.health import config_name


@dataclass(frozen=True, slots=True)
class LeavePlan:
    """A worker that is to leave, with the Workloads and MultiKueueConfigs that this affects."""

    setup: Setup
    cluster: MultiKueueCluster
    running: list[Workload]
    emptied: list[str]
    """The MultiKueueConfigs of which it is the last worker."""
    stranded: list[Workload]
    """The Workloads that will have no worker left to go to."""
    finished: list[Workload]
    """The Workloads that ended on the worker, which still has their logs."""

    @property
    def risks(self) -> list[str]:
        """What the jobs lose, which needs the admin's consent."""
        stop = "stopped, and queued again" if self.is_connected else "queued again, but cannot be stopped there"
        no_worker = (
            f"A job whose managedBy is {MULTIKUEUE} cannot run here, and is deactivated when its turn comes: join"
            " another worker first, or submit it again afterwards"
        )
        return [
            f"{subject}: {sample([each.metadata.key for each in workloads])}. {fate}."
            for subject, workloads, fate in (
                (f"Workloads still running on {self.name}", self.running, f"They will be {stop}"),
                ("Workloads left without any worker", self.stranded, no_worker),
                (f"Workloads that finished on {self.name}", self.finished, "Their logs can no longer be read"),
            )
            if workloads
        ]

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def is_connected(self) -> bool:
        return (condition := active(self.cluster)) is not None and condition.status == "True"

    @property
    def idle_checks(self) -> list[str]:
        return [name for name, check in self.setup.checks.items() if config_name(check) in self.emptied]


async def plan_leave(manager: Client, name: str) -> LeavePlan:
    """Work out what the worker's leaving affects, without writing anything."""
    setup = await read_setup(manager)
    if (cluster := setup.clusters.get(name)) is None:
        raise ClusterError(f"there is no worker {name}; the manager has: {', '.join(setup.clusters) or 'none'}")
    emptied = [each for each, config in setup.configs.items() if config.spec.clusters == (name,)]
    for config in emptied:
        if not objects.is_ours(setup.configs[config].metadata):
            raise ClusterError(
                f"{name} is the only worker in MultiKueueConfig {config}, which is not from `cluster join`;"
                " add another worker to that, or delete it"
            )
    # An earlier attempt may have got as far as deleting the config.
    emptied += [config for check in setup.checks.values() if (config := _lost_config(setup, check))]
    checks = {each for each, check in setup.checks.items() if config_name(check) in emptied}
    workloads = (await by_key(manager, Workload)).values()
    unfinished = [each for each in workloads if not state.is_finished(each)]
    finished = [each for each in workloads if state.is_finished(each) and each.status.cluster_name == name]
    stranded = [each for each in unfinished if any(check.name in checks for check in each.status.admission_checks)]
    return LeavePlan(setup, cluster, [each for each in unfinished if runs_on(each, name)], emptied, stranded, finished)


async def leave(
    manager: Client,
    plan: LeavePlan,
    namespace: str,
    *,
    worker_kubeconfig: Path | None = None,
    worker_context: str | None = None,
    timeout: float = 60,
    progress: Callable[[str], None] = lambda step: None,
) -> None:
    """Remove the worker. Its MultiKueueCluster goes last, so that this can be repeated after any failure."""
    name, marks = plan.name, plan.cluster.metadata.annotations
    async with AsyncExitStack() as stack:
        admin = None
        if worker_kubeconfig is not None:
            admin, _ = await stack.enter_async_context(connect_to_worker(worker_kubeconfig, worker_context))
            if marks.get(keys.WORKER_ID) not in (None, await identity(admin)):
                raise ClusterError(f"{admin.server} is not the cluster that joined as {name}; name that one")
        await _remove_from_configs(manager, plan)
        if plan.is_connected:
            await _await_removal(manager, plan, namespace, timeout)
        elif plan.running:
            progress(
                f"{name} is not connected, so its jobs could not be stopped: delete them there, or they may run twice"
            )
        await _remove_idle_checks(manager, plan, progress)
        if account := marks.get(keys.WORKER_ACCOUNT):
            await _revoke(admin, account, progress)
    if (where := plan.cluster.spec.cluster_source.kube_config) and where.location_type == "Secret":
        await _delete_ours(manager, SECRET, f"{namespace}/{where.location}")
    await manager.delete(MultiKueueCluster.resource, name)


def _lost_config(setup: Setup, check: AdmissionCheck) -> str:
    return config_name(check) if objects.is_ours(check.metadata) and config_name(check) not in setup.configs else ""


async def _remove_from_configs(manager: Client, plan: LeavePlan) -> None:
    """Take the worker off its configs, so the controller evicts its jobs. A config cannot be empty, so for the last
    worker the config is deleted and the jobs are evicted here.
    """
    name, checks = plan.name, plan.idle_checks

    def without(config: Json) -> Json:
        return {"spec": {"clusters": [each for each in config["spec"]["clusters"] if each != name]}}

    def retried(workload: Json) -> Json:
        status, retry = workload["status"], {"state": "Retry", "message": f"Worker cluster {name} has left"}
        states = [each | retry if each["name"] in checks else each for each in status.get("admissionChecks", ())]
        return {"status": {"admissionChecks": states}} if status.get("clusterName") == name else {}

    for each, config in plan.setup.configs.items():
        if each in plan.emptied:
            await manager.delete(MultiKueueConfig.resource, each, resource_version=config.metadata.resource_version)
        elif name in config.spec.clusters:
            await edit(manager, MultiKueueConfig.resource, each, without)
    for key, workload in (await by_key(manager, Workload)).items() if checks else ():
        if runs_on(workload, name):
            with suppress(NotFound):
                await edit(manager, Workload.resource, key, retried, "status")


async def _await_removal(manager: Client, plan: LeavePlan, namespace: str, timeout: float) -> None:
    """Wait until the manager says that the jobs have stopped, and the worker too if it can be reached."""
    name, left = plan.name, list[str]()
    manager_id = await identity(manager)
    stopping = {each.metadata.uid for each in plan.running}

    async def are_stopped() -> bool:
        workloads = (await by_key(manager, Workload)).values()
        evicted = (each for each in workloads if each.metadata.uid in stopping and state.is_evicted(each))
        left[:] = [each.metadata.key for each in workloads if runs_on(each, name)]
        left.extend(each.metadata.key for each in evicted if state.is_reserved(each) and not state.is_finished(each))
        return not left

    async def are_removed(worker: Client) -> bool:
        left[:] = [copy.key for copy in await copies_on(worker) if copy.labels.get(keys.MANAGER_ID) == manager_id]
        return not left

    if await wait_for(are_stopped, timeout):
        with suppress(KubeError):
            if stored := await stored_target(manager, namespace, plan.cluster):
                async with aclosing(RedactingTransport(stored[0], name)) as transport:
                    await wait_for(partial(are_removed, Client(transport)), timeout)
    if left:
        raise ClusterError(
            f"{name} takes no new jobs, but after {timeout:g} s still has {len(left)}, such as {left[0]};"
            " check that both controllers are running, and run this again"
        )


async def _remove_idle_checks(manager: Client, plan: LeavePlan, progress: Callable[[str], None]) -> None:
    setup = plan.setup
    for check in plan.idle_checks:
        for name, queue in setup.queues.items():
            if setup.checks[check] in setup.checks_of(queue):
                await edit(manager, ClusterQueue.resource, name, partial(objects.with_check, name=check, since=None))
                progress(f"ClusterQueue {name} has no worker left, and runs new jobs in this cluster")
        await _delete_ours(manager, AdmissionCheck.resource, check)


async def _revoke(admin: Client | None, account: str, progress: Callable[[str], None]) -> None:
    namespace, _, name = account.partition("/")
    if admin is None:
        kinds = "serviceaccount,role,rolebinding,clusterrole,clusterrolebinding"
        progress(
            f"To revoke the manager's access, run this on the worker: kubectl -n {namespace} delete {kinds} {name}"
        )
        return
    for manifest in objects.on_worker(account):
        await _delete_ours(admin, manifest.resource, manifest.key)
    progress(f"On the worker: deleted ServiceAccount {account} and its roles")


async def _delete_ours(client: Client, resource: Resource, key: str) -> None:
    if (found := await client.find(resource, key)) and objects.is_ours(metadata := Untyped.of(found).metadata):
        await client.delete(resource, key, uid=metadata.uid)
