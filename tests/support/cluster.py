"""Acting as a user of a real control plane, in a namespace of one's own."""

import asyncio
import secrets
import time

from pykueue.api import keys
from pykueue.api.arrays import JobArray
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.core import Namespace
from pykueue.api.crds import KINDS, POLICY_KINDS
from pykueue.api.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from pykueue.api.meta import Resource
from pykueue.api.resources import EVENT, POD_TEMPLATE
from pykueue.kube import NotFound

DEVICE_KINDS = (DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice)
TYPED = (*KINDS, *POLICY_KINDS, JobArray, Namespace, ProvisioningRequest, *DEVICE_KINDS)
RESOURCES = {kind.resource.kind: kind.resource for kind in TYPED} | {
    "PodTemplate": POD_TEMPLATE,
    "Job": Resource("batch", "v1", "Job", "jobs", namespaced=True),
    "Pod": Resource("", "v1", "Pod", "pods", namespaced=True),
    "Lease": Resource("coordination.k8s.io", "v1", "Lease", "leases", namespaced=True),
    "Event": EVENT,
}
PATIENCE = 60


async def eventually(read, expected=True):
    deadline = time.monotonic() + PATIENCE
    while (found := await read()) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    assert found == expected, f"still {found!r} after {PATIENCE} s"


def condition(obj, type):
    """`status/reason`, or None."""
    found = [each for each in (obj or {}).get("status", {}).get("conditions", []) if each["type"] == type]
    return f"{found[0]['status']}/{found[0]['reason']}" if found else None


def message(obj, type):
    return next(each["message"] for each in obj["status"]["conditions"] if each["type"] == type)


def job_body(cpu=1, count=1, command=("true",), **spec):
    container = {"name": "main", "image": "busybox", "command": command, "resources": {"requests": {"cpu": str(cpu)}}}
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    return {"parallelism": count, "completions": count, "template": template, **spec}


class Tenant:
    """Its namespace, flavor and ClusterQueue share one name. Its LocalQueue is `main`."""

    def __init__(self, client):
        self.client = client
        self.name = f"t{secrets.token_hex(4)}"

    async def set_up(self, cpu=4, **spec):
        await self.create("Namespace", self.name)
        await self.create("ResourceFlavor", self.name)
        flavors = [{"name": self.name, "resources": [{"name": "cpu", "nominalQuota": str(cpu)}]}]
        quota = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
        await self.create("ClusterQueue", self.name, spec=quota | spec)
        await self.create("LocalQueue", "main", spec={"clusterQueue": self.name})
        await self.reaches("LocalQueue", "main", "Active", "True/Ready")
        return self

    def _key(self, kind, name):
        return f"{self.name}/{name}" if RESOURCES[kind].namespaced else name

    async def create(self, kind, name, metadata=None, **body):
        where = {"namespace": self.name} if RESOURCES[kind].namespaced else {}
        return await self.client.create(
            RESOURCES[kind], {"metadata": {"name": name, **where, **(metadata or {})}, **body}
        )

    async def get(self, kind, name):
        try:
            return await self.client.get(RESOURCES[kind], self._key(kind, name))
        except NotFound:
            return None

    async def list(self, kind):
        return await self.client.list(RESOURCES[kind], self.name)

    async def patch(self, kind, name, patch, subresource=""):
        return await self.client.patch(RESOURCES[kind], self._key(kind, name), patch, subresource=subresource)

    async def delete(self, kind, name):
        await self.client.delete(RESOURCES[kind], self._key(kind, name))

    async def submit(self, name, cpu=1, *, queue="main", labels=None, annotations=None, **spec):
        labels = ({keys.QUEUE_NAME: queue} if queue else {}) | (labels or {})
        return await self.create(
            "Job", name, {"labels": labels, "annotations": annotations}, spec=job_body(cpu, **spec)
        )

    async def finish(self, name):
        """Report success, where no Job controller runs."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        await self.patch("Job", name, {"status": status}, "status")

    async def workload(self, job):
        found = [w for w in await self.list("Workload") if w["metadata"]["name"][:-6] == f"job-{job}"]
        return found[0] if found else None

    async def running(self):
        jobs = await self.list("Job")
        return {
            job["metadata"]["name"]
            for job in jobs
            if not job["spec"]["suspend"] and not job["status"].get("completionTime")
        }

    async def reaches(self, kind, name, type, expected):
        """Wait for a condition, and return the object. For a Job, that of its Workload."""
        found = None

        async def read():
            nonlocal found
            found = await (self.workload(name) if kind == "Job" else self.get(kind, name))
            return condition(found, type)

        await eventually(read, expected)
        return found

    async def events(self):
        return sorted(
            (event["involvedObject"]["kind"], event["type"], event["reason"]) for event in await self.list("Event")
        )

    async def is_gone(self, kind, name):
        return await self.get(kind, name) is None
