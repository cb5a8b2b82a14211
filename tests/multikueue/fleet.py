"""Acting as an admin and as a user of a manager and its two workers."""

import asyncio
import contextlib
import ssl
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer
from click.testing import CliRunner

from pykueue.api import keys
from pykueue.api.meta import Resource
from pykueue.api.resources import NODE, ROLE, ROLE_BINDING
from pykueue.cli import main
from pykueue.deploy.rbac import roles
from pykueue.jobs.pods.leader_worker_set import LEADER_WORKER_SET
from pykueue.kube import NotFound, connect
from tests.jobs.kinds.samples import EXAMPLE
from tests.support.cluster import RESOURCES, Tenant, condition, eventually

LOST_SECONDS = 8
GATES = ("ClusterProfile", "ManagerQuotaAutomation", "OrchestratedPreemption")
PRINT_FILE = (
    "import json, os; print(open(json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']['config']).read())"
)
PLUGIN = {
    "command": sys.executable,
    "args": ["-c", PRINT_FILE],
    "apiVersion": "client.authentication.k8s.io/v1",
    "interactiveMode": "Never",
    "provideClusterInfo": True,
}
CONFIGURATION = {
    "apiVersion": "config.kueue.x-k8s.io/v1beta2",
    "kind": "Configuration",
    "integrations": {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset", "pod", "statefulset"]},
    "featureGates": {f"MultiKueue{name}": True for name in GATES},
    "multiKueue": {
        "workerLostTimeout": f"{LOST_SECONDS}s",
        "externalFrameworks": [{"name": "Render.v1.example.com"}],
        "clusterProfile": {"accessProviders": [{"name": "from-file", "execConfig": PLUGIN}]},
    },
}
CRD = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False)
CUSTOM = {
    "JobSet": Resource("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets", True),
    "Simulation": Resource("example.com", "v1", "Simulation", "simulations", True),
    "Render": Resource("example.com", "v1", "Render", "renders", True),
}
RESOURCES |= CUSTOM | {
    "StatefulSet": Resource("apps", "v1", "StatefulSet", "statefulsets", True),
    "LeaderWorkerSet": LEADER_WORKER_SET.resource,
    "Secret": Resource("", "v1", "Secret", "secrets", True),
}
QUEUED = {"labels": {keys.QUEUE_NAME: "main"}}


@dataclass
class Fleet:
    manager: Path
    workers: dict[str, Path]
    processes: list[psutil.Process]

    def logs(self):
        folders = (path.parent for path in (self.manager, *self.workers.values()))
        return [next(folder.glob("controller-*.log")).read_text() for folder in folders]

    async def cli(self, *words, input=None, manager=None):
        return await self.command("cluster", *words, input=input, manager=manager)

    async def command(self, *words, input=None, manager=None):
        arguments = [*map(str, words), f"--kubeconfig={manager or self.manager}"]
        return await asyncio.to_thread(CliRunner().invoke, main, arguments, input=input, catch_exceptions=False)

    async def join(self, name, *flags, **how):
        return await self.cli("join", name, f"--worker-kubeconfig={self.workers[name]}", *flags, **how)

    @contextlib.contextmanager
    def hanging(self, worker):
        """Its API server keeps its connections open, and answers nothing."""
        folder = str(self.workers[worker].parent)
        [server] = [each for each in self.processes if each.name() == "kube-apiserver" and each.cwd() == folder]
        server.suspend()
        try:
            yield
        finally:
            server.resume()


@contextlib.asynccontextmanager
async def serving_logs(client, kubeconfig):
    """Every node of the cluster leads to a kubelet on loopback, whose logs name their pod."""

    async def log(request):
        return web.Response(text=f"from {request.match_info['pod']}, tail {request.query.get('tailLines')}\n")

    async def point_at(status):
        for node in await client.list(NODE):
            await client.patch(NODE, node["metadata"]["name"], {"status": status}, subresource="status")

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", log)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(kubeconfig.with_name("tls.crt"), kubeconfig.with_name("tls.key"))  # which its API server trusts
    await (server := TestServer(app)).start_server(ssl=tls)
    async with server:
        endpoints = {"kubeletEndpoint": {"Port": server.port}}
        await point_at({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": endpoints})
        try:
            yield
        finally:
            await point_at({"addresses": None, "daemonEndpoints": None})


async def as_user(tenant):
    """The flags for acting as someone who has the shipped user role in the tenant's namespace, and nothing else."""
    shipped = [each for each in roles() if "rbac.kueue.x-k8s.io/batch-user" in each["metadata"].get("labels", ())]
    meta = {"name": "user", "namespace": tenant.name}
    await tenant.client.create(ROLE, {"metadata": meta, "rules": [rule for each in shipped for rule in each["rules"]]})
    binding = {"roleRef": {"kind": "Role", "name": "user"}, "subjects": [{"kind": "User", "name": tenant.name}]}
    await tenant.client.create(ROLE_BINDING, {"metadata": meta, **binding})
    return f"--as={tenant.name}", f"--namespace={tenant.name}"


async def install_crd(client, kind):
    """One that takes any fields."""
    template = yaml.safe_load((EXAMPLE / "crd.yaml").read_text())["spec"]
    names = {"group": kind.group, "names": {"kind": kind.kind, "plural": kind.plural}}
    spec = template | names | {"versions": [template["versions"][0] | {"name": kind.version}]}
    await client.create(CRD, {"metadata": {"name": f"{kind.plural}.{kind.group}"}, "spec": spec})


async def install_crds(fleet):
    """The second worker lacks that of JobSet."""
    for path in (fleet.manager, *fleet.workers.values()):
        async with connect(path) as client:
            for kind in CUSTOM.values():
                if (kind.kind, path) != ("JobSet", fleet.workers["worker-2"]):
                    await install_crd(client, kind)


class Team:
    """One namespace, with the same queue in all three clusters."""

    def __init__(self, *clients):
        self.manager, self.first, self.second = self.tenants = [Tenant(client) for client in clients]
        self.name = self.first.name = self.second.name = self.manager.name

    async def set_up(self, manager=4, first=4, second=0):
        preemption = {"withinClusterQueue": "LowerPriority"}
        dispatching = {"admissionChecks": [{"name": "multikueue"}]}
        await asyncio.gather(
            self.manager.set_up(manager, preemption=preemption, admissionChecksStrategy=dispatching),
            self.first.set_up(first, preemption=preemption),
            self.second.set_up(second, preemption=preemption),
        )
        await self.manager.patch("ResourceFlavor", self.name, {"spec": {"nodeLabels": {"only-on": "the-manager"}}})

    async def set_quota(self, tenant, cpu):
        groups = (await tenant.get("ClusterQueue", self.name))["spec"]["resourceGroups"]
        groups[0]["flavors"][0]["resources"][0]["nominalQuota"] = cpu
        await tenant.patch("ClusterQueue", self.name, {"spec": {"resourceGroups": groups}})

    async def urgent(self):
        """The labels of a job that preempts the others."""
        for tenant in self.tenants:
            await tenant.create("WorkloadPriorityClass", self.name, value=100)
        return {keys.PRIORITY_CLASS: self.name}

    async def workers_are_empty(self, *kinds):
        async def names():
            found = [await worker.list(kind) for worker in self.tenants[1:] for kind in ("Workload", *kinds)]
            return [each["metadata"]["name"] for objects in found for each in objects]

        await eventually(names, [])

    async def describe(self):
        for role, tenant in zip(("manager", "first", "second"), self.tenants, strict=True):
            for kind in ("Workload", "Job", "Pod", *CUSTOM):
                with contextlib.suppress(NotFound):
                    for each in await tenant.list(kind):
                        print(role, kind, each["metadata"]["name"], each.get("status"))


async def shows(tenant, kind, name, read, expected=True):
    """Wait until the object exists and `read` gives that of it. Returns the object."""
    found = None

    async def look():
        nonlocal found
        found = await (tenant.workload(name) if kind == "Workload of" else tenant.get(kind, name))
        with contextlib.suppress(LookupError, TypeError):
            return read(found)

    await eventually(look, expected)
    return found


async def only_workload(tenant, type="Admitted", expected="True/Admitted"):
    async def look():
        return [condition(each, type) for each in await tenant.list("Workload")]

    await eventually(look, [expected])
    return (await tenant.list("Workload"))[0]


def host(workload):
    return workload["status"].get("clusterName")


def answer(workload):
    return workload["status"]["admissionChecks"][0]


def active_pods(job):
    return job["status"].get("active", 0)
