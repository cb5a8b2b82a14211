"""Reading a dispatched job's logs for a user of the manager, who has no credential for the worker."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import NamedTuple

from pykueue.api import state
from pykueue.api.config import Configuration
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.resources import POD
from pykueue.clusters import credentials
from pykueue.clusters.credentials import REJOIN, Lifetime, why_unusable
from pykueue.clusters.manager import by_key
from pykueue.controller.caches import Caches, cluster_id, owner_key, pod_group_of
from pykueue.controller.multikueue.remote_pods import pods_of
from pykueue.jobs import remote
from pykueue.kube import ApiError, Client, Forbidden, KubeError, NotFound, Request, Unreachable, requests
from pykueue.kube.untrusted import RedactingTransport
from pykueue.multikueue.ownership import Manager
from pykueue.queueing.registry import Problem

PARAMETERS = ("container", "follow", "previous", "sinceSeconds", "sinceTime", "tailLines", "limitBytes", "timestamps")
"""The parameters of a pod's log that are passed on."""
CONTACT_SECONDS = 10.0


class _Found(NamedTuple):
    worker: str
    client: Client
    pods: list[Json]


class WorkerLogs:
    """Serves the pods and logs of dispatched jobs, on any replica. It owns a connection to each worker that it asks.

    The caller has been authorized for one job. Nothing is read from a worker but the pods of that job.
    """

    def __init__(self, client: Client, caches: Caches, config: Configuration) -> None:
        self._client, self._caches, self._config = client, caches, config
        self._transports: dict[str, tuple[object, RedactingTransport]] = {}
        self._connecting = asyncio.Lock()

    async def aclose(self) -> None:
        while self._transports:
            await self._transports.popitem()[1][1].aclose()

    async def pods(self, kind: str, key: str) -> list[Json]:
        """The pods that a job has on its worker, with only what a reader of logs needs. `kind` is `Kind.group`."""
        found = await self._find(kind, key)
        return [_outline(pod) for pod in found.pods] if found else []

    async def lines(self, kind: str, key: str, pod: str, params: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        found = await self._find(kind, key, pod) if pod else None
        if found is None or not found.pods:
            raise NotFound(404, "NotFound", f"{kind} {key} has no pod {pod!r} in any worker cluster")
        path = requests.get(POD, Untyped.of(found.pods[0]).metadata.key).path
        passed = {name: params[name] for name in PARAMETERS if name in params}
        request = Request("GET", f"{path}/log", passed, accept="application/json, */*")
        with _blaming(found.worker):
            async with aclosing(found.client.watch(request)) as lines:
                async for line in lines:
                    yield line

    async def _find(self, kind: str, key: str, pod: str = "") -> _Found | None:
        resource = await self._resource(kind)
        job = Untyped.of(await self._client.get(resource, key))
        workloads = [
            *self._caches.workloads_by_owner[owner_key(resource.group, resource.kind, key)],
            *filter(None, map(self._caches.workloads.get, pod_group_of(job) if resource == POD else ())),
        ]
        workloads = [each for each in workloads if not state.is_finished(each)] or workloads
        named = {each.status.cluster_name for each in workloads} - {""}
        if not (named or all(map(state.is_finished, workloads))):
            return None
        # A job outlives its Workload, and then nothing says where it ran.
        clusters = (await by_key(self._client, MultiKueueCluster)).values()
        asked = (each for each in clusters if not named or each.metadata.name in named)
        answers = await asyncio.gather(
            *(self._ask(each, resource, job, pod, named=bool(named)) for each in asked), return_exceptions=True
        )
        for answer in answers:
            if isinstance(answer, _Found):
                return answer
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return None

    async def _ask(
        self, cluster: MultiKueueCluster, resource: Resource, job: Untyped, pod: str, *, named: bool
    ) -> _Found | None:
        manager = Manager(self._config.multi_kueue.origin, cluster_id(self._caches))
        is_ours = manager.may_have_made if named else manager.made
        with _blaming(cluster.metadata.name):
            async with asyncio.timeout(CONTACT_SECONDS):
                worker = await self._connect(cluster)
                body = await worker.find(resource, job.metadata.key)
            sent = Untyped.of(body) if body else None
            if sent is None or not (is_ours(sent.metadata) and remote.stands_for(sent.metadata, job.metadata)):
                return None
            return _Found(cluster.metadata.name, worker, await pods_of(worker, resource, sent, pod))

    async def _connect(self, cluster: MultiKueueCluster) -> Client:
        """A client on the worker's connection, which is replaced when its credential has changed."""
        name, source = cluster.metadata.name, cluster.spec.cluster_source
        async with aclosing(credentials.kubeconfigs(self._client, self._config, source)) as versions:
            current = await anext(versions)
        async with self._connecting:
            made_from, transport = self._transports.get(name, (None, None))
            if transport is None or made_from != current:
                target = current if isinstance(current, Problem) else await asyncio.to_thread(current.target)
                if isinstance(target, Problem):
                    raise Unreachable(f"it cannot be used ({target.reason}); have an admin run `pykueue cluster check`")
                self._transports[name] = current, RedactingTransport(target, "the worker")
                if transport is not None:
                    await transport.aclose()
            return Client(self._transports[name][1])

    async def _resource(self, kind: str) -> Resource:
        """The kind, if the controller queues it. No other is looked up for the caller."""
        name, _, group = kind.partition(".")
        for each in self._caches.jobs:
            if (each.resource.kind, each.resource.group) == (name, group):
                return each.resource
        for external in self._config.multi_kueue.external_frameworks:
            if (parts := external.name.split(".", 2))[::2] == [name, group]:
                return await self._client.discover(group, parts[1], name)
        raise NotFound(404, "NotFound", f"{kind!r} is no kind of job that is queued here; write it as Kind.group")


@contextmanager
def _blaming(worker: str) -> Iterator[None]:
    """Name the worker in its errors, so that nobody takes a refusal of our credential for one of their own."""
    try:
        yield
    except Forbidden:
        raise KubeError(f"the manager may not read logs in worker cluster {worker}; have an admin {REJOIN}") from None
    except (KubeError, TimeoutError) as error:
        if isinstance(error, ApiError) and error.status in (400, 404, 422):  # about the pod, or the parameters
            raise
        raise KubeError(f"{worker}: {why_unusable(error, Lifetime(), time.time())}") from None


def _outline(pod: Json) -> Json:
    def part(name: str, *fields: str) -> Json:
        return {field: pod[name][field] for field in fields if field in pod.get(name, ())}

    containers = part("spec", "initContainers", "containers")
    return {
        "metadata": part("metadata", "name", "namespace", "uid", "labels", "creationTimestamp", "deletionTimestamp"),
        "spec": {field: [{"name": each["name"]} for each in listed] for field, listed in containers.items()},
        "status": part("status", "phase", "initContainerStatuses", "containerStatuses"),
    }
