"""The pods of one job, and what the cluster does with them: it binds, runs, fails, drains and terminates them."""

import math
from datetime import datetime

from tests.faults.kinds.job import Steps
from tests.faults.loop import EPOCH
from tests.faults.nodes import node_for
from tests.faults.workloads import holds

CONTAINER = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
_MOST_MISHAPS = 2


def phase(pod):
    return pod.get("status", {}).get("phase", "Pending")


def has_ended(pod):
    return phase(pod) in ("Succeeded", "Failed")


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_gated(pod):
    return bool(pod["spec"].get("schedulingGates"))


def is_ready(pod):
    return bool(holds(pod, "Ready"))


def forbidden_changes(old, new):
    before, after = old["spec"], new["spec"]
    if any(gate not in before.get("schedulingGates", ()) for gate in after.get("schedulingGates", ())):
        yield "spec.schedulingGates can only be removed"
    selectors = before.get("nodeSelector", {}).items(), after.get("nodeSelector", {}).items()
    if not (selectors[0] <= selectors[1] if is_gated(old) else selectors[0] == selectors[1]):
        yield "spec.nodeSelector can only be added to, and only while the pod is gated"


def _overdue_at(pod):
    meta = pod["metadata"]
    if not is_leaving(pod):
        return math.inf
    return datetime.fromisoformat(meta["deletionTimestamp"]).timestamp() + meta["deletionGracePeriodSeconds"]


def _conditions(pod):
    return pod.get("status", {}).get("conditions", ())


class Pods:
    def __init__(self, job):
        self.by_key = {}
        self._job, self._server, self._rng = job, job.simulation.server, job.rng
        self._steps = Steps(job)
        self._false_starts, self._mishaps = job.plan.false_starts, 0

    def observe(self, write):
        if write.new is None:
            del self.by_key[write.key]
        else:
            self.by_key[write.key] = write.new

    def act(self):
        self._steps.plan({key: self._next_step(pod) for key, pod in self.by_key.items()})

    @property
    def wanted(self):
        return [pod for pod in self.by_key.values() if not (has_ended(pod) or is_leaving(pod))]

    @property
    def running(self):
        """One that outlasts its grace period is taken for lost with its node."""
        now = EPOCH + self._job.simulation.loop.now
        return [pod for pod in self.by_key.values() if phase(pod) == "Running" and now < _overdue_at(pod)]

    def _next_step(self, pod):
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            return (self._remove, 0.2) if has_ended(pod) else (self._terminate, 4)
        if is_gated(pod) or is_leaving(pod) or has_ended(pod):
            return None
        if "nodeName" not in pod["spec"]:
            return self._bind, 0.3 if node_for(self._server, pod) else 3
        if phase(pod) == "Pending":
            return self._run, 1.5
        if not is_ready(pod):
            return self._run, 14
        return None if self._job.lingers else (self._work, 6)

    def _bind(self, key):
        if name := node_for(self._server, self.by_key[key]):
            self._server.patch("scheduler", "pods", key, {"spec": {"nodeName": name}})
        else:
            self.act()

    def _run(self, key):
        self._false_starts -= 1
        self._report(key, "Running", "Ready", self._false_starts < 0)

    def _work(self, key):
        luck = self._rng.random() if self._mishaps < _MOST_MISHAPS else 1
        self._mishaps += luck < 0.2
        if luck < 0.12:
            self._end(key, "Failed")
        elif luck < 0.2:
            if self._rng.random() < 0.5:
                self._report(key, "Running", "DisruptionTarget", True)
            self._server.delete("drain", "pods", key)
        else:
            self._end(key, "Succeeded")

    def _terminate(self, key):
        self._end(key, "Succeeded" if is_ready(self.by_key[key]) and self._rng.random() < 0.2 else "Failed")

    def _remove(self, key):
        self._server.delete("kubelet", "pods", key, force=True)

    def _end(self, key, outcome):
        self._report(key, outcome, "Ready", False, reason="PodCompleted" if outcome == "Succeeded" else "PodFailed")

    def _report(self, key, phase, type, value, **more):
        others = [each for each in _conditions(self.by_key[key]) if each["type"] != type]
        status = {"phase": phase, "conditions": [*others, {"type": type, "status": str(value), **more}]}
        self._server.patch("kubelet", "pods", key, {"status": status}, "status")
