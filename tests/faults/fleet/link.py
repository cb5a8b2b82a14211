"""The way from a manager to a worker. It has the worker's weather, and partitions of its own."""

import asyncio
import dataclasses
from contextlib import aclosing, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import msgspec

from pykueue.api.resources import CONFIG_MAP, JOB, POD
from pykueue.api.workload import Workload
from pykueue.clusters import credentials
from pykueue.controller.multikueue import connection, logs
from pykueue.kube import Response, Unreachable
from pykueue.kube.kubeconfig import Cluster, Target, User
from tests.faults import rest
from tests.faults.network import Network
from tests.faults.server import Refusal

_REVIEWED = {each.plural: each for each in (CONFIG_MAP, JOB, POD, Workload.resource)}
_GIVE_UP_SECONDS = 35


class Partition(NamedTuple):
    start: float
    end: float
    hangs: bool
    """Whether connections stay open and silent, or break."""


class Link(Network):
    """One connection. Its writes pass the worker's webhooks, and are the manager's in the worker's history."""

    def __init__(self, manager, worker):
        super().__init__(_Route(manager, worker), manager.random(f"link at {manager.loop.now} to {worker.name}"))
        self._rest.author = manager.name
        self._manager, self._worker, self._process = manager, worker, manager.process
        self._server.observers.append(self.notice)

    async def aclose(self):
        self._server.observers.remove(self.notice)

    async def send(self, request):
        await self._cross(patience=_GIVE_UP_SECONDS)
        plural = rest.route(request.path).plural
        if plural == "selfsubjectaccessreviews":
            return Response(200, b'{"status": {"allowed": true}}')
        if request.method == "POST":
            if self._worker.process.webhooks is None:
                return rest.refused(Refusal(500, "InternalError", "failed calling webhook"))
            body = await self._worker.users.reviewed(_REVIEWED[plural], msgspec.json.decode(request.body))
            if "dryRun" in request.params:
                return Response(200, request.body)
            request = dataclasses.replace(request, body=msgspec.json.encode(body))
        self.cut = self._process is not self._manager.process
        return await super().send(request)

    async def stream(self, request):
        async with aclosing(super().stream(request)) as lines:
            async for line in lines:
                await self._cross()
                yield line

    async def _cross(self, patience=float("inf")):
        now = self._loop.now
        for each in self._manager.partitions[self._worker.name]:
            if each.start <= now < each.end:
                await asyncio.sleep(min(each.end - now, patience) if each.hangs else 0.01)
                if self._loop.now < each.end:
                    raise Unreachable(f"{self._worker.name} is unreachable")


class _Route:
    """What a `Network` asks of a simulation: the worker's server and weather, and the manager's crash points."""

    def __init__(self, manager, worker):
        self._worker = worker
        self.survives_crash_point = manager.survives_crash_point
        self.note = lambda text: manager.note(f"to {worker.name}: {text}")

    def __getattr__(self, name):
        return getattr(self._worker, name)


class _Kubeconfig(NamedTuple):
    location: str
    renewable_in: str = ""

    def target(self):
        return Target(self.location, Cluster(), User())


@contextmanager
def linking(sites):
    """A kubeconfig's location, `MANAGER.WORKER`, leads to a `Link` between those sites."""

    async def kubeconfigs(client, config, source):
        yield _Kubeconfig(source.kube_config.location)

    def transport(target, name):
        return Link(*(sites[each] for each in target.source.split(".")))

    async def to_thread(function):
        return function()

    with (
        patch.object(credentials, "kubeconfigs", kubeconfigs),
        patch.object(connection, "RedactingTransport", transport),
        patch.object(logs, "RedactingTransport", transport),
        patch.object(asyncio, "to_thread", to_thread),
    ):
        yield
