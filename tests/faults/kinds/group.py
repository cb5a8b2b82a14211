"""A pod group, and an owner that replaces each pod that fails or is deleted until enough have succeeded."""

import itertools
from collections import Counter

from pykueue.api import keys
from pykueue.api.meta import Resource
from tests.faults.kinds import pods
from tests.faults.kinds.job import NAMESPACE, SimulatedJob, Steps
from tests.faults.server import key_of
from tests.faults.workloads import holds


class PodGroup(SimulatedJob):
    framework = "pod"
    resource = Resource("", "v1", "Pod", "pods", namespaced=True)
    forbidden_changes = staticmethod(pods.forbidden_changes)
    movable = False
    withdrawn = finished = False

    def __init__(self, simulation, plan, serial):
        super().__init__(simulation, plan, serial)
        self._pods, self._steps, self._numbers = pods.Pods(self), Steps(self), itertools.count()
        self.objects = self._pods.by_key
        self._roles = Counter(self.rng.choice(["driver", "worker", "worker"]) for _ in range(plan.pods))
        self._hasty = self.rng.random() < 0.3
        """Whether it will, once, make a pod too many."""
        self._creating = False

    def observe(self, write):
        self._pods.observe(write)
        self.finished |= not self._roles - self._count(lambda pod: pods.phase(pod) == "Succeeded")
        self.act()

    async def submit(self):
        self.act()

    def withdraw(self):
        """An evicted pod is kept for its successor, so it takes deleting the Workload to say that none will come."""
        self.withdrawn = True
        if any(holds(pod, "TerminationTarget") or holds(pod, "DisruptionTarget") for pod in self.objects.values()):
            self.simulation.users.delete("workloads", f"{NAMESPACE}/{self.plan.name}")
        super().withdraw()

    def resized(self, pods):
        return {}

    @property
    def allowed_pods(self):
        return sum(not pods.is_gated(pod) for pod in self._pods.wanted)

    @property
    def gated_pods(self):
        return sum(map(pods.is_gated, self._pods.wanted))

    @property
    def active_pods(self):
        return len(self._pods.running)

    def act(self):
        self._pods.act()
        over = self._is_over()
        steps = {} if over or self._creating else dict.fromkeys(self._missing(), (self._add, 0.7))
        if self.finished and self._pods.wanted:
            steps["spare"] = self._delete_spare, 2
        self._steps.plan(steps)

    def _missing(self):
        return self._roles - self._count(lambda pod: pods.phase(pod) != "Failed" and not _never_ran(pod))

    def _count(self, test):
        return Counter(pod["spec"]["containers"][0]["ports"][0]["name"] for pod in self.objects.values() if test(pod))

    def _add(self, role):
        self._creating = True
        self.simulation.spawn(self._create(role))

    async def _create(self, role):
        # One too many before the Workload exists could take the place of another role, which the owner would miss.
        extra = self._hasty and (len(self._roles) == 1) and self.rng.random() < 0.4
        self._hasty &= not extra
        for _ in range(self._missing()[role] + extra):
            await self.simulation.users.create(self.resource, self._manifest(role), unless=self._is_over)
        self._creating = False
        self.act()

    def _is_over(self):
        return self.withdrawn or self.finished

    def _manifest(self, role):
        metadata = self.metadata(f"{self.plan.name}-{self.serial}-{next(self._numbers)}")
        metadata["labels"][keys.POD_GROUP_NAME] = self.plan.name
        metadata["annotations"] |= {keys.POD_GROUP_TOTAL_COUNT: str(self.plan.pods)} | self.plan.pod_annotations
        return {
            "metadata": metadata,
            "spec": {"restartPolicy": "Never", "containers": [pods.CONTAINER | {"ports": [{"name": role}]}]},
        }

    def _delete_spare(self, _):
        for pod in self._pods.wanted:
            self.simulation.server.delete("owner", "pods", key_of(pod))


def _never_ran(pod):
    return pods.is_leaving(pod) and "nodeName" not in pod["spec"]
