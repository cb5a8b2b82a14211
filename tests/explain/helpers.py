import asyncio
import contextlib

import msgspec

from pykueue.api import keys
from pykueue.api.domains import HOSTNAME
from pykueue.api.explanation import Subject
from pykueue.api.meta import Resource
from pykueue.api.resources import API_SERVICE, NODE
from pykueue.install.api_services import API_SERVICES
from pykueue.kube import Conflict, NotFound, Request, requests
from tests.support.cluster import Tenant, condition, eventually, job_body


async def apis_are_available(client):
    found = {each["metadata"]["name"]: condition(each, "Available") for each in await client.list(API_SERVICE)}
    return all(found.get(name) == "True/Passed" for name in API_SERVICES)


class Team(Tenant):
    def __init__(self, client, explainer):
        super().__init__(client)
        self.explainer = explainer

    async def queue(self, cpu=4, limits=None, flavor=None, name=None, local="main", **spec):
        """Unlike `set_up`, it does not wait for the queue to be active, and can be repeated."""
        name, quota = name or self.name, {"name": "cpu", "nominalQuota": str(cpu), **(limits or {})}
        groups = [{"coveredResources": ["cpu"], "flavors": [{"name": self.name, "resources": [quota]}]}]
        with contextlib.suppress(Conflict):
            await self.create("Namespace", self.name)
            await self.create("ResourceFlavor", self.name, spec=flavor or {})
        await self.create("ClusterQueue", name, spec={"namespaceSelector": {}, "resourceGroups": groups} | spec)
        await self.create("LocalQueue", local, spec={"clusterQueue": name})

    async def queue_on_racks(self, **spec):
        await self.create("Topology", self.name, spec={"levels": [{"nodeLabel": "rack"}, {"nodeLabel": HOSTNAME}]})
        await self.queue(9, flavor={"nodeLabels": {"team": self.name}, "topologyName": self.name}, **spec)

    async def add_nodes(self):
        for rack in "ab":
            name = f"{self.name}-{rack}"
            status = {"allocatable": {"cpu": "2", "pods": "9"}, "conditions": [{"type": "Ready", "status": "True"}]}
            labels = {"team": self.name, "rack": rack, HOSTNAME: name}
            await self.client.create(NODE, {"metadata": {"name": name, "labels": labels}, "status": status})

    async def policy(self, kind, name, **spec):
        metadata = {"name": name} | ({"namespace": self.name} if kind.resource.namespaced else {})
        await self.client.create(kind.resource, {"metadata": metadata, "spec": spec})

        async def active():
            return condition(
                await self.client.get(kind.resource, requests.key_of(kind.resource, {"metadata": metadata})), "Active"
            )

        await eventually(lambda: _starts_with(active, "True/"))

    async def submit(self, name, cpu=1, *, low=False, **fields):
        """`low` gives it priority 10, from a pod class: no suggestion can then tie with it."""
        if low:
            fields["template"] = job_body(cpu)["template"]
            fields["template"]["spec"]["priorityClassName"] = "low"
        await super().submit(name, cpu, **fields)

    async def run(self, name, cpu=1, **fields):
        await self.submit(name, cpu, **fields)
        await self.starts(name)

    async def starts(self, name):
        await self.reaches("Job", name, "Admitted", "True/Admitted")

    async def wait(self, name, cpu=1, **fields):
        await self.submit(name, cpu, **fields)
        await eventually(lambda: _starts_with(lambda: self.workload(name), "{"))

    async def submit_pods(self, name, count=1, annotations=None, requests=None, **pod):
        template = job_body()["template"]
        template["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}, "limits": requests or {}}
        template = {"metadata": {"annotations": annotations or {}}, "spec": template["spec"] | pod}
        await self.submit(name, count=count, template=template)

    async def explain(self, name, kind="job"):
        return await self.explainer.explain(Subject(kind, name, self.name))

    async def explained(self, name, reason, kind="job"):
        answer = None

        async def read():
            nonlocal answer
            answer = await self.explain(name, kind)
            return answer.workload and answer.reason

        await eventually(read, reason)
        return answer

    async def apply(self, edit):
        group, _, version = edit.api_version.rpartition("/")
        target = edit.target
        resource = Resource(group, version, target.kind, edit.plural, bool(target.namespace))
        key = f"{target.namespace}/{target.name}".lstrip("/")
        path = requests.patch(resource, key, {}, edit.subresource).path
        await self.client.write(
            Request("PATCH", path, {}, msgspec.json.encode(edit.patch), "application/json-patch+json")
        )

    async def answer_check(self, job, state, **fields):
        while True:
            with contextlib.suppress(Conflict, NotFound, KeyError, TypeError):
                workload = await self.workload(job)
                answer = {**workload["status"]["admissionChecks"][0], "state": state, **fields}
                metadata = {"resourceVersion": workload["metadata"]["resourceVersion"]}
                patch = {"metadata": metadata, "status": {"admissionChecks": [answer]}}
                return await self.patch("Workload", workload["metadata"]["name"], patch, "status")
            await asyncio.sleep(0.05)


async def _starts_with(read, prefix):
    return str(await read()).startswith(prefix)


def advice(answer):
    return [each.text for each in answer.remedies]


def priority(name):
    return {keys.PRIORITY_CLASS: name}


def limit(seconds):
    return {keys.MAX_EXEC_TIME_SECONDS: str(seconds)}
