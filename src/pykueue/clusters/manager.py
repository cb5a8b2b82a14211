"""What the manager cluster says about its workers."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import msgspec

from pykueue.api import conditions, keys, state
from pykueue.api.checks import AdmissionCheck
from pykueue.api.clock import as_datetime
from pykueue.api.conditions import Condition
from pykueue.api.meta import Json, Object, ObjectMeta, Resource, Untyped, Wire
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue, checks_of
from pykueue.api.resources import MUTATING, SECRET
from pykueue.api.workload import Workload
from pykueue.clusters import credentials
from pykueue.install.webhooks import NAMES
from pykueue.kube import Client, Conflict, KubeError, NotFound, decoding, requests
from pykueue.kube.kubeconfig import Target
from pykueue.kube.untrusted import parse_untrusted
from pykueue.multikueue.health import config_name, dispatches

T = TypeVar("T", bound=Object)

POLL_SECONDS = 0.1
_NEVER_SENT = ("deployments", "sparkapplications")
_TRIES = 8
_MOST_NAMED = 5


class ClusterError(KubeError):
    """The message says what to do."""


@dataclass(frozen=True, slots=True)
class Setup:
    """The objects that tie ClusterQueues to workers, by name."""

    clusters: dict[str, MultiKueueCluster]
    configs: dict[str, MultiKueueConfig]
    checks: dict[str, AdmissionCheck]
    """Only those of MultiKueue."""
    queues: dict[str, ClusterQueue]

    def checks_of(self, queue: ClusterQueue) -> list[AdmissionCheck]:
        return [self.checks[name] for name in checks_of(queue.spec) if name in self.checks]

    def workers_of(self, queue: ClusterQueue) -> list[str]:
        configs = (self.configs.get(config_name(check)) for check in self.checks_of(queue))
        return [name for config in configs if config for name in config.spec.clusters]

    def queues_of(self, worker: str) -> list[str]:
        return [name for name, queue in self.queues.items() if worker in self.workers_of(queue)]


async def read_setup(manager: Client) -> Setup:
    checks = await by_key(manager, AdmissionCheck)
    return Setup(
        await by_key(manager, MultiKueueCluster),
        await by_key(manager, MultiKueueConfig),
        {name: check for name, check in checks.items() if dispatches(check)},
        await by_key(manager, ClusterQueue),
    )


async def by_key(client: Client, kind: type[T]) -> dict[str, T]:
    found = (msgspec.convert(each, kind) for each in await client.list(kind.resource))
    return {each.metadata.key: each for each in found}


async def edit(client: Client, resource: Resource, key: str, change: Callable[[Json], Json], part: str = "") -> None:
    """Send the merge patch that `change` makes from the object, without undoing an edit that came between."""
    for tries_left in reversed(range(_TRIES)):
        current = await client.get(resource, key)
        if not (patch := change(current)):
            return
        try:
            unchanged = requests.with_metadata(patch, resourceVersion=current["metadata"]["resourceVersion"])
            await client.patch(resource, key, unchanged, subresource=part)
            return
        except Conflict:
            if not tries_left:
                raise


async def wait_for(is_done: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    deadline, pause = asyncio.get_running_loop().time() + seconds, POLL_SECONDS
    while not await is_done():
        if asyncio.get_running_loop().time() >= deadline:
            return False
        await asyncio.sleep(pause := min(pause * 1.2, 2))
    return True


def active(obj: MultiKueueCluster | AdmissionCheck | ClusterQueue) -> Condition | None:
    return conditions.find(obj.status.conditions, "Active")


def runs_on(workload: Workload, worker: str) -> bool:
    return workload.status.cluster_name == worker and not state.is_finished(workload)


async def copies_on(worker: Client) -> list[ObjectMeta]:
    """The Workloads that any manager has sent to the worker."""
    listed = await worker.list(Workload.resource, label_selector=keys.MULTIKUEUE_ORIGIN)
    return [Untyped.of(each).metadata for each in listed]


def sample(names: Sequence[str]) -> str:
    """How many there are, and the first few."""
    return f"{len(names)} ({', '.join(names[:_MOST_NAMED])}{', ...' * (len(names) > _MOST_NAMED)})"


def is_offered_to(workload: Workload, worker: str) -> bool:
    return worker in workload.status.nominated_cluster_names and not state.is_finished(workload)


async def stored_target(manager: Client, namespace: str, cluster: MultiKueueCluster) -> tuple[Target, bool] | None:
    """The vetted kubeconfig, and whether the controller renews its token. None if it is not kept in a Secret."""
    where = cluster.spec.cluster_source.kube_config
    if where is None or where.location_type != "Secret":
        return None
    key = f"{namespace}/{where.location}"
    found = credentials.from_secret(await manager.find(SECRET, key), key)
    if not isinstance(found, credentials.Kubeconfig):
        raise ClusterError(found.message)
    return parse_untrusted(found.content), bool(found.renewable_in)


async def queued_kinds(manager: Client) -> list[Resource]:
    """The kinds of job that the manager's webhooks suspend. One whose CRD is not installed has no `kind`."""
    if (hooks := await manager.find(MUTATING, NAMES[MUTATING])) is None:
        raise ClusterError(f"{manager.server} has no pykueue webhooks; run `pykueue install` on the manager first")
    named = dict.fromkeys(
        (group, version, plural)
        for hook in hooks.get("webhooks", ())
        for rule in hook.get("rules", ())
        for group in rule["apiGroups"]
        for version in rule["apiVersions"]
        for plural in rule["resources"]
        if group not in (keys.GROUP, "pykueue.dev") and plural not in _NEVER_SENT
    )
    return [Resource(*each[:2], await _kind_of(manager, *each), each[2], namespaced=True) for each in named]


async def _kind_of(client: Client, group: str, version: str, plural: str) -> str:
    try:
        served = decoding.decode(await client.read(requests.discovery(group, version)), Json)["resources"]
    except NotFound:
        return ""
    return next((str(each["kind"]) for each in served if each["name"] == plural), "")


class WorkerSummary(Wire, frozen=True, omit_defaults=False):
    name: str
    active: bool
    running: int
    offered: int
    queues: list[str]
    credential_expires: datetime | None
    message: str


async def summaries(manager: Client, namespace: str) -> list[WorkerSummary]:
    setup, workloads = await read_setup(manager), (await by_key(manager, Workload)).values()
    return [
        WorkerSummary(
            name,
            (condition := active(cluster)) is not None and condition.status == "True",
            sum(runs_on(workload, name) for workload in workloads),
            sum(is_offered_to(workload, name) for workload in workloads),
            setup.queues_of(name),
            await _expiry(manager, namespace, cluster),
            condition.message if condition else "The controller has not reported on it",
        )
        for name, cluster in setup.clusters.items()
    ]


async def _expiry(manager: Client, namespace: str, cluster: MultiKueueCluster) -> datetime | None:
    with suppress(KubeError):  # not everyone who may list the workers may read their Secrets
        stored = await stored_target(manager, namespace, cluster)
        if stored and (expires_at := credentials.lifetime_of(stored[0]).expires_at) < math.inf:
            return as_datetime(expires_at)
    return None
