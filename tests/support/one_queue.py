"""A controller on a control plane of its own, with one queue in the namespace `default`."""

import asyncio
from contextlib import asynccontextmanager

import msgspec

from pykueue.api import conditions
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.kube import KubeError, NotFound, connect
from pykueue.local import ControllerProcess, ControlPlane


class OneQueue:
    def __init__(self, client, controller):
        self.client, self.controller = client, controller

    async def create(self, kind, name, **fields):
        metadata = {"name": name, **({"namespace": "default"} if kind.resource.namespaced else {})}
        await self.until(lambda: self.client.create(kind.resource, {"metadata": metadata, **fields}))

    async def open(self, resource, quota, **spec):
        flavor = {"name": "f", "resources": [{"name": resource, "nominalQuota": quota}]}
        groups = [{"coveredResources": [resource], "flavors": [flavor]}]
        await self.create(ResourceFlavor, "f", spec={"nodeLabels": {"pool": "a"}})
        await self.create(ClusterQueue, "q", spec={"namespaceSelector": {}, "resourceGroups": groups, **spec})
        await self.create(LocalQueue, "main", spec={"clusterQueue": "q"})

    async def submit(self, name, count=1, requests=None, **pod):
        containers = [{"name": "c", "image": "busybox", "resources": {"requests": requests or {}}}]
        pod_set = {"name": "main", "count": count, "template": {"spec": {"containers": containers, **pod}}}
        await self.create(Workload, name, spec={"queueName": "main", "podSets": [pod_set]})

    async def get(self, kind, name):
        try:
            found = await self.client.get(kind.resource, f"default/{name}" if kind.resource.namespaced else name)
        except NotFound:
            return None
        return msgspec.convert(found, kind)

    async def once(self, kind, name, test):
        """The object, once it exists and passes the test."""

        async def passing():
            found = await self.get(kind, name)
            return found if found and test(found) else None

        return await self.until(passing)

    async def condition(self, kind, name, type, reason):
        def of(obj):
            return conditions.find(obj.status.conditions, type)

        return of(await self.once(kind, name, lambda obj: of(obj) and of(obj).reason == reason))

    async def until(self, attempt):
        problem = None
        for _ in range(600):
            try:
                if result := await attempt():
                    return result
            except KubeError as error:  # such as a CRD that is not established yet
                problem = error
            await asyncio.sleep(0.05)
        raise AssertionError(f"it never happened ({problem})\n{self.controller.log.read_text()[-3000:]}")


@asynccontextmanager
async def one_queue(configuration=None):
    with ControlPlane() as plane, ControllerProcess(plane, configuration) as controller:
        async with connect(plane.admin_kubeconfig) as client:
            yield OneQueue(client, controller)
