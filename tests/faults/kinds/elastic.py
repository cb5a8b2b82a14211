"""An elastic Job, and Kubernetes' Job controller for it. Here its pods are objects, because each is born gated."""

import itertools

from pykueue.api import keys
from tests.faults.fields import merged
from tests.faults.kinds import pods
from tests.faults.kinds.batch import BatchJob
from tests.faults.kinds.job import NAMESPACE, SERIAL, Steps
from tests.faults.server import key_of


class ElasticJob(BatchJob):
    elastic = True

    def __init__(self, simulation, plan, serial):
        super().__init__(simulation, plan, serial)
        self._pods, self._whims, self._numbers = pods.Pods(self), Steps(self), itertools.count()
        self._resizes = self.rng.randint(0, 3)
        self._succeeded = set()

    def _manifest(self):
        metadata, size = self.metadata(self.plan.name), self.rng.randint(1, self.plan.pods)
        metadata["annotations"][keys.ELASTIC_JOB] = "true"
        if any("preemption" in body["spec"] for _, body in self.simulation.world.policies):
            metadata["annotations"][keys.MIN_PARALLELISM], size = "1", self.plan.pods
        template = {"spec": {"restartPolicy": "Never", "containers": [pods.CONTAINER]}}
        spec = {"parallelism": size, "completions": self.plan.pods + self.rng.randint(0, 1), "template": template}
        return {"metadata": metadata, "spec": spec}

    def observe(self, write):
        if write.plural != "pods":
            super().observe(write)
            return
        self._pods.observe(write)
        if write.new and pods.phase(write.new) == "Succeeded" and not pods.is_leaving(write.new):
            self._succeeded.add(write.key)
        self.act()

    @property
    def _places(self):
        """How many pods the Job controller keeps."""
        spec = self._job.get("spec")
        if spec is None or spec.get("suspend") or self.finished:
            return 0
        return max(0, min(spec["parallelism"], spec["completions"] - len(self._succeeded)))

    @property
    def allowed_pods(self):
        """Those beyond its size do not count: a smaller Job gives up their quota at once, and they are deleted next."""
        return min(self._places, sum(not pods.is_gated(pod) for pod in self._pods.wanted))

    @property
    def gated_pods(self):
        return sum(map(pods.is_gated, self._pods.wanted))

    def act(self):
        self._pods.act()
        self._whims.plan({"resize": (self._resize, 4)} if self._resizes and self._places else {})
        super().act()

    def _resize(self, _):
        self._resizes -= 1
        self.simulation.spawn(self.simulation.users.resize(self))

    def _next_step(self):
        if self.withdrawn or self.finished:
            return None
        status = self._job.get("status", {})
        in_step = len(self._pods.wanted) == self._places and merged(status, self._counts()) == status
        return None if in_step else (self._sync, 0.3)

    def _sync(self):
        server = self.simulation.server
        wanted = sorted(self._pods.wanted, key=lambda pod: (pods.is_gated(pod), not pods.is_ready(pod)))
        for pod in wanted[self._places :]:
            server.delete("job-controller", "pods", key_of(pod))
        for _ in range(self._places - len(wanted)):
            server.create("job-controller", "pods", self._new_pod())
        return self._counts()

    def _counts(self):
        wanted, succeeded = self._pods.wanted, len(self._succeeded)
        status = {"active": len(wanted), "ready": sum(map(pods.is_ready, wanted)), "succeeded": succeeded}
        if succeeded >= self._job["spec"]["completions"]:
            return status | self._complete()
        if self._places and not self._status("startTime"):
            status["startTime"] = self.simulation.loop.timestamp()
        return status

    def _new_pod(self):
        job = self._job["metadata"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job["name"], "uid": job["uid"], "controller": True}
        name = f"{job['name']}-{self.serial}-{next(self._numbers)}"
        own = {"name": name, "namespace": NAMESPACE, "annotations": {SERIAL: self.serial}, "ownerReferences": [owner]}
        return merged(self._job["spec"]["template"], {"metadata": own})
