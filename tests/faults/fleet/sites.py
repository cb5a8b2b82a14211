"""The clusters of a fleet, and their jobs. A job only shows its status on its manager, and runs on a worker."""

import dataclasses

from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.checks import AdmissionCheck
from pykueue.api.config.settings import INCREMENTAL_DISPATCHER, Configuration, IncrementalDispatcher, MultiKueue
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.jobs.job import MULTIKUEUE
from tests.faults.fields import merged
from tests.faults.fleet.link import Partition
from tests.faults.kinds import BatchJob, ElasticJob, PodGroup, pods
from tests.faults.kinds.job import NAMESPACE, SERIAL
from tests.faults.running import Site
from tests.faults.workloads import holds
from tests.faults.world import BUSY_SECONDS, PRIORITIES, World, draw_world, manifest

WORKERS = ("east", "west")
_JOB_NAME = "batch.kubernetes.io/job-name"
IMPATIENT = 6
"""A `workerLostTimeout` that a partition can outlast."""


class _Dispatched:
    """The Job controller leaves a Job with a `managedBy` alone."""

    @property
    def is_dispatched(self):
        return self._job.get("spec", {}).get("managedBy") == MULTIKUEUE

    @property
    def finished(self):
        return bool(holds(self._job, "Complete") or holds(self._job, "Failed"))

    async def submit(self):
        """One that is submitted while its LocalQueue is missing gets no `managedBy`, and would only be rejected."""
        await super().submit()
        if not self.is_dispatched:
            self.withdraw()

    def _next_step(self):
        return None if self.is_dispatched else super()._next_step()


class DispatchedJob(_Dispatched, BatchJob):
    pass


class DispatchedElasticJob(_Dispatched, ElasticJob):
    pass


class DispatchedGroup(PodGroup):
    is_dispatched = True


class _RemotePods:
    """The pods of a group on a worker, which has no owner to replace them."""

    finished = False

    def __init__(self, site, plan, serial):
        self.simulation, self.plan, self.lingers = site, plan, plan.lingers
        self.rng = site.random(f"job {serial}")
        self._pods = pods.Pods(self)
        self.objects = self._pods.by_key

    def observe(self, write):
        self._pods.observe(write)
        self._pods.act()

    def let_finish(self):
        self.lingers = False
        self._pods.act()

    @property
    def allowed_pods(self):
        return sum(not pods.is_gated(pod) for pod in self._pods.wanted)


class _RemoteElasticJob(ElasticJob):
    def _new_pod(self):
        """The pods of an earlier run may still be there."""
        name, labels = f"{self.plan.name}-{self.simulation.server.version}", {_JOB_NAME: self.plan.name}
        return merged(super()._new_pod(), {"metadata": {"name": name, "labels": labels}})

    def _resize(self, _):
        """Its user is on the manager."""
        self._resizes = 0


_REMOTE = {DispatchedJob: BatchJob, DispatchedElasticJob: _RemoteElasticJob, DispatchedGroup: _RemotePods}


class _Member(Site):
    def __init__(self, run, world, name):
        super().__init__(run, world, name)
        self.server.version = 100_000 * len(run.sites) + 1  # so that no two clusters give out the same UID
        run.sites[name] = self
        for namespace in ("kube-system", NAMESPACE):
            self.server.create("user", "namespaces", {"metadata": {"name": namespace}})


class Manager(_Member):
    """A cluster whose queues send their jobs to the workers. It owns the partitions between it and each of them."""

    def __init__(self, run, name, world):
        super().__init__(run, world, name)
        self.partitions = {worker: list(_partitions(self.random(f"way to {worker}"))) for worker in WORKERS}

    @classmethod
    def draw(cls, run, name, kinds, first_job, gates):
        rng = run.random(f"{name} world")
        world = draw_world(rng, kinds)
        settings = MultiKueue(worker_lost_timeout=rng.choice([IMPATIENT, 900, 900]))
        if rng.random() < 0.2:
            step = IncrementalDispatcher(len(WORKERS))
            settings = replace(settings, dispatcher_name=INCREMENTAL_DISPATCHER, incremental_dispatcher_config=step)
        plans = [
            plan._replace(name=f"job-{first_job + number}", false_starts=0)
            for number, plan in enumerate(world.plans[:3])
        ]
        config = replace(world.config, multi_kueue=settings, wait_for_pods_ready=None, feature_gates=gates)
        return cls(run, name, dataclasses.replace(world, config=config, objects=_dispatching(world), plans=plans))

    def join(self):
        """Set the cluster up. The queues come first, since a job that is older than its queue gets no `managedBy`."""
        parameters = {"apiGroup": keys.GROUP, "kind": "MultiKueueConfig", "name": "fleet"}
        for resource, body in (
            *self.world.objects,
            manifest(AdmissionCheck, "fleet", spec={"controllerName": MULTIKUEUE, "parameters": parameters}),
            manifest(MultiKueueConfig, "fleet", spec={"clusters": list(WORKERS)}),
            *(
                manifest(
                    MultiKueueCluster, each, spec={"clusterSource": {"kubeConfig": {"location": f"{self.name}.{each}"}}}
                )
                for each in WORKERS
            ),
        ):
            self.server.create("user", resource.plural, body)

    def list_workers(self, names):
        self.server.patch("user", "multikueueconfigs", "fleet", {"spec": {"clusters": list(names)}})

    def observe(self, write):
        super().observe(write)
        self.run.oracle.observe(self, write)


class Worker(_Member):
    """A cluster with one ClusterQueue for all that it is sent. It owns a stand-in for each run of a manager's job."""

    def __init__(self, run, name, managers):
        rng = run.random(f"{name} world")
        plans = [plan for manager in managers for plan in manager.world.plans]
        frameworks = dict.fromkeys(
            each for manager in managers for each in manager.world.config.integrations.frameworks
        )
        integrations = replace(managers[0].world.config.integrations, frameworks=tuple(frameworks))
        quota = {"name": "default", "resources": [{"name": "cpu", "nominalQuota": str(rng.choice([5, 5, 9]))}]}
        spec = {
            "namespaceSelector": {},
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [quota]}],
            "preemption": {"withinClusterQueue": rng.choice(["Never", "LowerPriority"])},
        }
        queues = sorted({queue for manager in managers for queue in manager.world.local_queues})
        objects = [manifest(ResourceFlavor, "default", spec={}), manifest(ClusterQueue, "all", spec=spec)]
        objects += [manifest(LocalQueue, queue, spec={"clusterQueue": "all"}) for queue in queues]
        objects += [manifest(WorkloadPriorityClass, name, value=value) for name, value in PRIORITIES.items()]
        gates = managers[0].world.config.feature_gates
        config = Configuration(integrations=integrations, wait_for_pods_ready=None, feature_gates=gates)
        super().__init__(run, World(config, objects, queues, 0, plans), name)
        self.users.observe = lambda write: None  # nobody there looks after a manager's Workloads
        self._originals = {manager.name: manager.jobs for manager in managers}
        self.runs = {}
        """By the UID of a Job, or the serial of a pod group: the original, and its stand-in."""
        for resource, body in objects:
            self.server.create("user", resource.plural, body)

    def observe(self, write):
        self.record(write)
        meta = (write.new or write.old)["metadata"]
        if (serial := meta.get("annotations", {}).get(SERIAL)) and write.plural != "workloads":
            original = self._originals[serial.rstrip("0123456789")][serial]
            owner = meta.get("ownerReferences", [meta])[0]["uid"]
            name = serial if isinstance(original, PodGroup) else owner
            if name not in self.runs:
                plan = original.plan._replace(lingers=original.lingers)
                self.runs[name] = (
                    original,
                    next(each for kind, each in _REMOTE.items() if isinstance(original, kind))(self, plan, serial),
                )
            self.runs[name][1].observe(write)
            if isinstance(original, DispatchedJob) and write.new and not write.new["spec"].get("suspend"):
                self.loop.call_soon(self._leave_a_log, write.new)
        self.run.oracle.observe(self, write)

    def _leave_a_log(self, job):
        """One pod stands for those of a plain Job, which are otherwise only counted."""
        meta = job["metadata"]
        if f"{NAMESPACE}/{meta['uid']}" not in self.server.objects["pods"]:
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": meta["name"], "uid": meta["uid"]}
            own = {"name": meta["uid"], "namespace": NAMESPACE, "ownerReferences": [owner]}
            own["labels"] = {_JOB_NAME: meta["name"]}
            self.server.create("job-controller", "pods", merged(job["spec"]["template"], {"metadata": own}))


def _dispatching(world):
    """The world's objects, with the MultiKueue check in place of any other."""
    checked = {"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "fleet"}]}}}
    return [
        (resource, merged(body, checked) if resource == ClusterQueue.resource else body)
        for resource, body in world.objects
        if resource != AdmissionCheck.resource
    ]


def _partitions(rng):
    for _ in range(rng.choice([0, 0, 1, 2])):
        start = rng.uniform(0, BUSY_SECONDS - 5)
        yield Partition(start, start + rng.uniform(1, 15), hangs=rng.random() < 0.5)
