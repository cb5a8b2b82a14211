"""A batch Job, and Kubernetes' Job controller for it: pods start, become ready, end, and take time to stop."""

from pykueue.api import keys
from pykueue.api.meta import Resource
from tests.faults.kinds.job import SimulatedJob
from tests.faults.kinds.pods import CONTAINER
from tests.faults.server import key_of


class BatchJob(SimulatedJob):
    framework = "batch/job"
    resource = Resource("batch", "v1", "Job", "jobs", namespaced=True)

    def __init__(self, simulation, plan, serial):
        super().__init__(simulation, plan, serial)
        self._starts = 0
        self._step = self._timer = None

    @staticmethod
    def forbidden_changes(old, new):
        started, suspended = old.get("status", {}).get("startTime"), old["spec"].get("suspend")
        if new["spec"]["template"] != old["spec"]["template"] and (started or not suspended):
            yield "spec.template is immutable, unless the Job is suspended and has no startTime"
        if new["spec"]["completions"] != old["spec"]["completions"]:
            yield "spec.completions is immutable"
        if started and new["status"].get("startTime") != started and not suspended:
            yield "status.startTime can be removed only while the Job is suspended"

    async def submit(self):
        await self.simulation.users.create(self.resource, self._manifest())

    def _manifest(self):
        metadata, pods = self.metadata(self.plan.name), self.plan.pods
        further = self.rng.choice([0, 0, 1, -1 if pods > 1 else 0])
        if self.rng.random() < 0.25:
            metadata["annotations"][keys.JOB_MIN_PARALLELISM] = str(self.rng.randint(1, pods))
            pods += 2
        template = {"spec": {"restartPolicy": "Never", "containers": [CONTAINER]}}
        spec = {"parallelism": pods, "completions": pods + further, "template": template}
        return {"metadata": metadata, "spec": spec}

    def resized(self, pods):
        return {"spec": {"parallelism": pods}}

    @property
    def _job(self):
        return next(iter(self.objects.values()), {})

    def _status(self, name):
        return self._job.get("status", {}).get(name, 0)

    @property
    def allowed_pods(self):
        spec = self._job.get("spec")
        if spec is None or spec.get("suspend") or self.finished:
            return 0
        return min(spec["parallelism"], spec["completions"] - self._status("succeeded"))

    @property
    def active_pods(self):
        return self._status("active")

    @property
    def finished(self):
        return bool(self._status("conditions"))

    def act(self):
        step, longest = self._next_step() or (None, 0)
        if step != self._step:
            if self._timer:
                self._timer.cancel()
            self._step = step
            self._timer = step and self.simulation.loop.call_later(self.rng.uniform(0, longest), self._take_step)

    def _next_step(self):
        """What happens next, and the most seconds until it does."""
        if self.withdrawn or self.finished:
            return None
        if self._status("succeeded") >= self._job["spec"]["completions"]:
            return self._complete, 0.2
        if self._job["spec"].get("suspend"):
            return (self._stop, 3) if self.active_pods else None
        if self.active_pods != self.allowed_pods or not self._status("startTime"):
            return self._start, 0.3
        if self._status("ready") < self.active_pods:
            hangs = self._starts <= self.plan.false_starts and not self._status("succeeded")
            return None if hangs else (self._become_ready, 1.5)
        return None if self.lingers else (self._work, 6)

    def _take_step(self):
        status, self._step = self._step(), None
        self.simulation.server.patch("job-controller", "jobs", key_of(self._job), {"status": status}, "status")

    def _start(self):
        self._starts += not self.active_pods
        pods, since = self.allowed_pods, self._status("startTime") or self.simulation.loop.timestamp()
        return {"startTime": since, "active": pods, "ready": min(pods, self._status("ready"))}

    def _become_ready(self):
        return {"ready": self.active_pods}

    def _work(self):
        luck = self.rng.random()
        if luck < 0.1:
            return self._end("Failed")
        if luck < 0.2:
            return {"ready": self.active_pods - 1}
        return self._succeed(self.rng.randint(1, self.active_pods))

    def _stop(self):
        return self._succeed(1) if self.rng.random() < 0.3 else {"active": 0, "ready": 0}

    def _succeed(self, pods):
        left = self.active_pods - pods
        return {"succeeded": self._status("succeeded") + pods, "active": left, "ready": left}

    def _complete(self):
        return self._end("Complete")

    def _end(self, outcome):
        return {"active": 0, "ready": 0, "conditions": [{"type": outcome, "status": "True"}]}
