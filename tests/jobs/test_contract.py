"""Every kind of job is admitted, edited, preempted, admitted again on another flavor, and finished.

The API server and the controller are real. The CRDs have no schema, and the test plays each kind's operator.
"""

import asyncio
import json
from copy import deepcopy

import pytest

from pykueue.api import keys
from pykueue.api.config.settings import BUILT_IN
from pykueue.api.meta import Untyped
from pykueue.api.resources import CONFIG_MAP, CRD, JOB, POD
from pykueue.controller.unwatched import CRD_RECHECK
from pykueue.jobs.kinds.training_runtime import RUNTIMES
from pykueue.jobs.pods import KINDS as POD_KINDS
from pykueue.jobs.pods.stateful_set import STATEFUL_SET
from pykueue.jobs.registry import kind_named
from pykueue.kube import Invalid, connect
from pykueue.local import ControllerProcess, ControlPlane
from tests.jobs.kinds import samples
from tests.support.cluster import Tenant, condition, eventually, job_body

pytestmark = pytest.mark.cluster

CONFIGURATION = {
    "integrations": {"frameworks": list(BUILT_IN)},
    "waitForPodsReady": {"timeout": "30m", "blockAdmission": False},
    "featureGates": {"SparkApplicationIntegration": True},
}
QUEUED = {keys.QUEUE_NAME: "main"}
QUOTA = 50
LWS = "leaderworkerset.sigs.k8s.io/"
KUBEFLOW = {"replicaStatuses": {"Worker": {"active": 1}}}, {"replicaStatuses": None}, samples.condition("Succeeded")
JOB_ENDS = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
NOON = "2026-01-01T12:00:00Z"
STATUSES = {  # while it runs, once it has stopped, and at its end if it has one
    "Job": ({"active": 1}, {"active": 0}, {"conditions": JOB_ENDS, "startTime": NOON, "completionTime": NOON}),
    "JobSet": ({"replicatedJobsStatus": [{"active": 1}]}, {"replicatedJobsStatus": []}, samples.condition("Completed")),
    "TrainJob": ({"jobsStatus": [{"active": 1}]}, {"jobsStatus": []}, samples.condition("Complete")),
    **dict.fromkeys(("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob"), KUBEFLOW),
    "RayCluster": ({"state": "ready"}, {"state": "suspended"}, None),
    "RayService": (samples.condition("Ready"), samples.condition("Suspended"), None),
    "RayJob": tuple({"jobDeploymentStatus": state} for state in ("Running", "Suspended", "Complete")),
    "AppWrapper": (samples.condition("QuotaReserved"), {"conditions": []}, {"phase": "Succeeded"}),
    "SparkApplication": tuple({"applicationState": {"state": each}} for each in ("RUNNING", "SUSPENDED", "COMPLETED")),
    "Simulation": ({"pods": 3}, {"pods": 0}, {"phase": "Converged"}),
}
OTHER_EDITS = {  # for the kinds whose image is not in their spec, or cannot change
    "Job": {"activeDeadlineSeconds": 9999},
    "TrainJob": {"trainer": {"image": "i:2"}},
    "SparkApplication": {"image": "i:2"},
    "Simulation": {"tolerance": 2},
}
KEPT_JOBS = {"JobSet": "a-lead-0", "TrainJob": "a-fetch-0", "MPIJob": "a-launcher"}
"""The child Job that an operator suspends and resumes, where the others make their pods anew."""


class Team(Tenant):
    """A tenant with two flavors, whose node labels and taints share no key."""

    async def set_up(self):
        await self.create("Namespace", self.name)
        quotas = [{"name": "cpu", "nominalQuota": str(QUOTA)}, {"name": "memory", "nominalQuota": "1Ti"}]
        flavors = [{"name": f"{self.name}-{pool}", "resources": quotas} for pool in ("first", "second")]
        for pool in ("first", "second"):
            spec = {
                "nodeLabels": {f"{pool}-pool": "a"},
                "tolerations": [{"key": f"{pool}-taint", "operator": "Exists"}],
            }
            await self.create("ResourceFlavor", f"{self.name}-{pool}", spec=spec)
        groups = [{"coveredResources": ["cpu", "memory"], "flavors": flavors}]
        spec = {
            "namespaceSelector": {},
            "resourceGroups": groups,
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }
        await self.create(
            "ClusterQueue", self.name, spec=spec | {"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}}
        )
        await self.create("LocalQueue", "main", spec={"clusterQueue": self.name})
        await self.create("WorkloadPriorityClass", self.name, value=100)
        return self

    async def preempt(self):
        await self.submit("urgent", QUOTA, labels={keys.PRIORITY_CLASS: self.name})

    async def workloads(self):
        return [each for each in await self.list("Workload") if not each["metadata"]["name"].startswith("job-urgent")]

    async def all_finish(self):
        async def done():
            return all(condition(each, "Finished") for each in await self.workloads())

        await eventually(done)


class Object:
    """One object in a team's namespace."""

    def __init__(self, team, resource, name="a"):
        self.resource, self._client, self._key = resource, team.client, f"{team.name}/{name}"
        self._meta = {"name": name, "namespace": team.name}

    async def create(self, spec, **meta):
        self.created = await self._client.create(self.resource, {"metadata": self._meta | meta, "spec": spec})
        return self

    async def read(self):
        return await self._client.get(self.resource, self._key)

    async def field(self, name):
        return (await self.read())["spec"].get(name)

    async def patch(self, patch, subresource=""):
        return await self._client.patch(self.resource, self._key, patch, subresource=subresource)

    async def report(self, status):
        await self.patch({"status": status}, "status")

    async def delete(self):
        await self._client.delete(self.resource, self._key)

    async def placement(self):
        """What it has of either flavor."""
        text = json.dumps((await self.read())["spec"])
        return {mark for mark in ("first-pool", "first-taint", "second-pool", "second-taint") if mark in text}

    async def is_placed_on(self, pool):
        await eventually(self.placement, {f"{pool}-pool", f"{pool}-taint"})

    def as_owner(self):
        names = {"name": self._meta["name"], "uid": self.created["metadata"]["uid"]}
        return [{"apiVersion": self.resource.api_version, "kind": self.resource.kind, "controller": True, **names}]


async def job_keeps_the_contract(team, name):
    kind = kind_named("batch/job") if name == "Job" else samples.kind_of(name)
    running, stopped, ended = STATUSES[name]
    job = await Object(team, kind.resource).create(samples.SPECS.get(name) or job_body(), labels=QUEUED)

    async def suspended():
        return kind.view(Untyped.of(await job.read()), lambda *_: None).suspended

    await job.is_placed_on("first")
    await eventually(suspended, False)
    await job.report(running)
    [workload] = await team.workloads()
    child = await kept_job(team, job, KEPT_JOBS[name]) if name in KEPT_JOBS else None

    spec = json.loads(json.dumps((await job.read())["spec"]).replace('"i:1"', '"i:2"'))
    await job.patch({"spec": spec | OTHER_EDITS.get(name, {})})
    await team.preempt()
    await eventually(suspended)
    assert await team.running() <= {"a", KEPT_JOBS.get(name)}, "the quota was freed while the job had pods"
    if child:
        await child.patch({"spec": {"suspend": True}})
    await job.report(stopped)

    await job.is_placed_on("second")
    await eventually(suspended, False)
    assert child is None or await child.placement() <= {"second-pool", "second-taint"}
    assert [each["metadata"]["uid"] for each in await team.workloads()] == [workload["metadata"]["uid"]]
    await team.reaches("Job", "urgent", "Admitted", "True/Admitted")

    await (job.report(ended) if ended else job.delete())
    await team.all_finish()


async def kept_job(team, parent, name):
    spec = job_body()
    spec["template"]["metadata"] = {"labels": {keys.PODSET: name.split("-")[1]}}
    spec["template"]["spec"] |= {"nodeSelector": {"first-pool": "a"}, "tolerations": [{"key": "first-taint"}]}
    owner = parent
    if parent.resource.kind == "TrainJob":
        job_set = {"replicatedJobs": [{"name": "fetch", "template": {"spec": deepcopy(spec)}}]}
        owner = await Object(team, samples.kind_of("JobSet").resource).create(
            job_set, ownerReferences=parent.as_owner()
        )
    return await Object(team, JOB, name).create(spec, ownerReferences=owner.as_owner())


async def pods_keep_the_contract(team, kind):
    """A pod cannot be suspended, so its owner replaces it."""
    template = {"metadata": {"labels": {"app": "a"}}, "spec": samples.pod()["spec"]}
    replicated = {"replicas": 1, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    parent = None if kind.bare_pods else Object(team, kind.resource)
    if kind.bare_pods:
        group = {keys.POD_GROUP_NAME: "a", keys.POD_GROUP_TOTAL_COUNT: "1"}
        meta = {"labels": QUEUED, "annotations": group}
    elif kind.resource.kind == "LeaderWorkerSet":
        await parent.create({"leaderWorkerTemplate": {"workerTemplate": template}}, labels=QUEUED)
        made = replicated | {"template": parent.created["spec"]["leaderWorkerTemplate"]["workerTemplate"]}
        labels = {f"{LWS}name": "a", f"{LWS}group-index": "0"}
        owner = await Object(team, STATEFUL_SET.resource).create(made, labels=labels, ownerReferences=parent.as_owner())
        meta = made["template"]["metadata"] | {"ownerReferences": owner.as_owner()}
        meta["labels"] |= labels
    else:
        meta = (await parent.create(replicated, labels=QUEUED)).created["spec"]["template"]["metadata"]
        meta["labels"]["apps.kubernetes.io/pod-index"] = "0"
        meta |= {"ownerReferences": parent.as_owner()} if kind is STATEFUL_SET else {}

    first = await Object(team, POD, "a-0").create(template["spec"], **meta)
    await first.is_placed_on("first")
    containers = await first.field("containers")
    await first.patch({"spec": {"containers": [containers[0] | {"image": "i:2"}]}})
    await team.preempt()
    await team.reaches("Job", "urgent", "Admitted", "True/Admitted")

    async def evicted():
        return all("deletionTimestamp" in each["metadata"] for each in await team.list("Pod"))

    await eventually(evicted)
    second = await Object(team, POD, "a-1").create(template["spec"], **meta)
    await second.is_placed_on("second")

    if parent:
        await parent.delete()
        await second.delete()

        async def no_pods():
            return await team.list("Pod") == []

        await eventually(no_pods)
    else:
        await second.report({"phase": "Succeeded"})
        await team.all_finish()


async def test_every_kind(client):
    assert {kind_named(name).resource.kind for name in BUILT_IN} <= {*STATUSES, *(k.resource.kind for k in POD_KINDS)}

    async def play(name, contract, kind):
        try:
            await contract(await Team(client).set_up(), kind)
        except Exception as error:
            error.add_note(f"with a {name}")
            raise

    async with asyncio.TaskGroup() as tasks:
        for name in STATUSES:
            tasks.create_task(play(name, job_keeps_the_contract, name))
        for kind in POD_KINDS:
            tasks.create_task(play(kind.resource.kind, pods_keep_the_contract, kind))


async def test_a_job_that_runs_on_an_earlier_releases_count_is_left_alone_until_it_is_resized(client):
    team, kind = await Team(client).set_up(), samples.kind_of("SparkApplication")
    job = await Object(team, kind.resource).create(samples.SPECS["SparkApplication"], labels=QUEUED)
    await job.is_placed_on("first")
    [workload] = await team.workloads()
    name, generation = workload["metadata"]["name"], (await job.read())["metadata"]["generation"]
    pod_sets = workload["spec"]["podSets"]
    pod_sets[1]["count"] = 0  # as for executors that only `sparkConf` asks for
    await team.patch(
        "Workload", name, {"metadata": {"annotations": {keys.POD_SETS: None}}, "spec": {"podSets": pod_sets}}
    )

    async def marked():
        return (await team.get("Workload", name))["metadata"].get("annotations", {}).get(keys.POD_SETS, "current")

    async def sizes():
        return [each["spec"]["podSets"][1]["count"] for each in await team.workloads()]

    await eventually(lambda: differs(marked, "current"))
    await job.report({"applicationState": {"state": "RUNNING"}, "executorState": {"a": "RUNNING", "b": "RUNNING"}})
    await team.reaches("Workload", name, "PodsReady", "True/Started")
    assert ((await job.read())["metadata"]["generation"], await sizes()) == (generation, [0])

    await job.report({"applicationState": None})
    await job.patch({"spec": {"suspend": True, "executor": {"instances": 3}}})
    await eventually(sizes, [3])


async def test_a_clean_up_job_and_the_child_of_a_job_that_has_ended_are_left_alone(client):
    team = await Team(client).set_up()
    train = await Object(team, samples.kind_of("TrainJob").resource).create(samples.SPECS["TrainJob"], labels=QUEUED)
    await train.is_placed_on("first")
    job_set = Object(team, samples.kind_of("JobSet").resource)
    await job_set.create(samples.SPECS["JobSet"], ownerReferences=train.as_owner())
    await train.report(samples.condition("Failed"))
    await team.all_finish()

    cluster = Object(team, samples.kind_of("RayCluster").resource)
    await cluster.create(samples.SPECS["RayCluster"], labels={keys.QUEUE_NAME: "none"}, finalizers=["ray.io/clean-up"])
    await cluster.delete()
    labels, owners = {"ray.io/node-type": "redis-cleanup"}, cluster.as_owner()
    clean_up = await Object(team, JOB, "clean-up").create(job_body(), labels=labels, ownerReferences=owners)
    other = await Object(team, JOB, "other").create(job_body(), ownerReferences=owners)
    await eventually(lambda: other.field("suspend"))
    assert not await clean_up.field("suspend")
    assert not await job_set.field("suspend")


async def differs(read, value):
    return await read() != value


async def test_a_train_job_runs_on_when_its_runtime_changes(client):
    team, resource = await Team(client).set_up(), samples.kind_of("TrainJob").resource
    runtime = await Object(team, RUNTIMES["TrainingRuntime"]).create(samples.RUNTIME["spec"])
    spec = {"runtimeRef": {"kind": "TrainingRuntime", "name": "a"}}
    job = await Object(team, resource).create(spec, labels=QUEUED)
    await job.is_placed_on("first")
    await eventually(lambda: differs(lambda: job.field("suspend"), True))
    [workload] = await team.workloads()

    await runtime.patch({"spec": {"mlPolicy": {"numNodes": 7}}})
    await job.report({"jobsStatus": [{"ready": 2}]})
    await team.reaches("Workload", workload["metadata"]["name"], "PodsReady", "True/Started")

    meta = {"name": "a-runtime-snapshot", "namespace": team.name, "ownerReferences": job.as_owner()}
    await client.create(CONFIG_MAP, {"metadata": meta, "data": {"runtime": json.dumps(samples.RUNTIME)}})
    await team.preempt()
    await job.is_placed_on("second")
    assert [(each["metadata"]["uid"], each["spec"]) for each in await team.workloads()] == [
        (workload["metadata"]["uid"], workload["spec"])
    ]


async def test_a_kind_whose_crd_lacks_a_field_is_inactive(client):
    async def define(name, *fields):
        resource, anything = samples.kind_of(name).resource, {"x-kubernetes-preserve-unknown-fields": True}
        spec = {"type": "object", "properties": dict.fromkeys(fields, anything)}
        crd = definition(resource, {"type": "object", "properties": {"spec": spec}} if fields else None)
        await client.patch(CRD, crd["metadata"]["name"], {"spec": crd["spec"]})
        return Object(team, resource)

    team = await Team(client).set_up()
    spark, service = (
        await define("SparkApplication", "driver", "executor"),
        await define("RayService", "rayClusterConfig"),
    )

    async def refusal():
        meta = {"name": "a", "namespace": team.name, "labels": QUEUED}
        try:
            await client.create(
                spark.resource, {"metadata": meta, "spec": {"driver": {}, "executor": {}}}, dry_run=True
            )
        except Invalid as error:
            return "lacks spec.suspend" in error.message

    async def warned():
        return ("RayService", "Warning", "KindInactive") in await team.events()

    await asyncio.sleep(CRD_RECHECK)  # a job that starts on the earlier verdict would be left running
    await eventually(refusal)
    await service.create(samples.SPECS["RayService"], labels=QUEUED)
    await eventually(warned)
    assert ((await service.field("rayClusterConfig"))["suspend"], await team.workloads()) == (True, [])

    await define("SparkApplication")
    await define("RayService")
    await service.is_placed_on("first")


def definition(resource, schema=None):
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": resource.version, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "metadata": {
            "name": f"{resource.plural}.{resource.group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for a test"},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


@pytest.fixture(scope="module")
def plane():
    async def define(plane):
        kinds = [*map(kind_named, BUILT_IN), samples.kind_of("Simulation")]
        async with connect(plane.admin_kubeconfig) as client:
            for resource in (*RUNTIMES.values(), *(kind.resource for kind in kinds)):
                if "." in resource.group:
                    await client.create(CRD, definition(resource))
            await client.create(RUNTIMES["ClusterTrainingRuntime"], {"metadata": {"name": "torch"}, **samples.RUNTIME})

    with ControlPlane() as plane:
        asyncio.run(define(plane))
        with ControllerProcess(plane, CONFIGURATION, job_kinds=[samples.EXAMPLE / "job-kind.yaml"]) as controller:
            yield plane
            assert [line for line in controller.log.read_text().splitlines() if "exc_info" in json.loads(line)] == []


@pytest.fixture
async def client(plane):
    async with connect(plane.admin_kubeconfig) as client:
        yield client
