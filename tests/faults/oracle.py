"""The invariants: those that every write must keep, and those that hold once the cluster has come to rest."""

from collections import Counter

from pykueue.api import keys
from pykueue.api.state import EXCEEDS_QUOTA
from tests.faults import quota
from tests.faults.bystanders import THEIR_FINALIZER
from tests.faults.loop import Broken
from tests.faults.nodes import has_room
from tests.faults.rest import US
from tests.faults.server import key_of
from tests.faults.workloads import admission, charge, holds, needed_pods, replaces


def require(condition, problem):
    if not condition:
        raise Broken(problem)


class Oracle:
    def __init__(self, simulation):
        self._simulation, self._server = simulation, simulation.server
        self._workloads = simulation.server.objects["workloads"]
        self._allowed = Counter()
        self._given_up = set()
        """Workloads that a user deleted, or whose job a user resized."""
        self._charges = {}
        self._last_admitted = Counter()
        """By job, the CPUs of its latest admitted Workload."""

    def observe(self, write):
        if write.author == US and write.old:
            before, after = (THEIR_FINALIZER in _finalizers(each) for each in (write.old, write.new))
            require(before == after, f"another owner's edit of the finalizers of {write.key} was undone")
        if write.plural == "workloads":
            if write.author != US and _is_deleting(write.new) and not _is_deleting(write.old):
                self._given_up.add(write.new["metadata"]["uid"])
            if write.author == US and admission(write.old) and not admission(write.new):
                self._check_release(write)
            if admission(write.new) and holds(write.new, "Admitted"):
                self._last_admitted[self._simulation.job_of(write.new)] = charge(write.new).total()
            require(not (write.new and holds(write.new, EXCEEDS_QUOTA)), f"the guard suspects a sound job: {write.key}")
            self._check_quota(write)
        elif job := self._simulation.job_of(write.new or write.old):
            if write.author != US and not job.elastic and _size(write.old) != _size(write.new):
                self._given_up.update(each["metadata"]["uid"] for each in self._workloads_of(job))
            before, self._allowed[job] = self._allowed[job], job.allowed_pods
            if job.allowed_pods > before and (write.author == US or write.old is None or _is_suspended(write.old)):
                self._check_admitted(job)

    def _check_quota(self, write):
        """A Workload is charged for as long as it has an admission, even if it is inactive."""
        key, workload = write.key, write.new
        before = self._charges.pop(key, Counter())
        if admission(workload):
            self._charges[key] = charge(workload)
            if self._charges[key] - before:
                problems = quota.excess(self._server, self._usage())
                require(not problems, f"quota is exceeded with {key}: {'; '.join(problems)}")

    def _usage(self, but=None):
        """A slice that holds quota has taken over that of the one it replaces."""
        replaced = {but, *(replaces(self._workloads[key]) for key in self._charges)}
        return sum((used for key, used in self._charges.items() if key not in replaced), Counter())

    def _check_release(self, write):
        """A job's pods keep its quota until they are gone, unless its Workload was given up."""
        job, workload = self._simulation.job_of(write.old), write.old
        if job.withdrawn or job.finished or (job.elastic and any(map(admission, self._workloads_of(job)))):
            return
        require(not job.allowed_pods, f"quota was released from {write.key} before its job was told to stop")
        need_not_wait = workload["metadata"]["uid"] in self._given_up
        require(need_not_wait or not job.active_pods, f"quota was released from {write.key} while pods were active")

    def _paid_for(self, job):
        admitted = [each for each in self._workloads_of(job) if holds(each, "Admitted")]
        return max((charge(each).total() for each in admitted), default=0)

    def _check_admitted(self, job):
        """A slice is replaced once its successor has quota. While that awaits its checks, the job keeps what it had."""
        successors = (charge(each).total() for each in self._workloads_of(job) if replaces(each))
        paid = max(self._paid_for(job), min(self._last_admitted[job], max(successors, default=0)))
        problem = f"a job runs beyond its admission: {job.plan.name} may run {job.allowed_pods} pods, on {paid} CPUs"
        require(job.withdrawn or job.allowed_pods <= paid, problem)

    def _workloads_of(self, job):
        return [each for each in self._workloads.values() if self._simulation.job_of(each) is job]

    def check_rest(self):
        for job in self._simulation.jobs.values():
            self._check_admitted(job)
            held_back = job.gated_pods and job.allowed_pods < self._paid_for(job)
            require(not held_back, f"a pod stays gated although it is paid for: {job.plan.name}")
            unfinished = [each for each in self._workloads_of(job) if not holds(each, "Finished")]
            holders = [key_of(each) for each in unfinished if admission(each)]
            growth = [each for each in unfinished if replaces(each) in holders and not admission(each)][:1]
            expected = 0 if job.finished or job.withdrawn else 1 + len(growth)
            require(len(unfinished) == expected, f"unfinished Workloads: {job.plan.name} has {len(unfinished)}")
        for key, workload in self._workloads.items():
            if holds(workload, "Finished"):
                require(keys.RESOURCE_IN_USE not in _finalizers(workload), f"our finalizer is left on {key}")
                retention = self._simulation.world.config.object_retention_policies.workloads.after_finished
                require(retention is None, f"retention did not remove {key}")
        for key, pod in self._server.objects["pods"].items():
            over = self._simulation.job_of(pod).finished
            require(not (over and keys.MANAGED in _finalizers(pod)), f"our finalizer is left on {key}")
        for objects in self._server.objects.values():
            for key, obj in objects.items():
                require(not _is_deleting(obj) or self._keeps_a_place(obj), f"a deletion is stuck: {key}")
        for key, local in self._server.objects["localqueues"].items():
            self._check_queue(key, local, self._server.get("clusterqueues", local["spec"]["clusterQueue"]))

    def _keeps_a_place(self, obj):
        """A pod that succeeded as it was deleted still counts towards its group, until that finishes."""
        job = obj.get("status", {}).get("phase") == "Succeeded" and self._simulation.job_of(obj)
        return job and not (job.finished or job.withdrawn)

    def _check_queue(self, key, local, queue):
        name, own = local["metadata"]["name"], self._workloads.values()
        own = [each for each in own if each["spec"]["queueName"] == name and not holds(each, "Finished")]
        reserving, pending = [each for each in own if admission(each)], [each for each in own if not admission(each)]
        admitted = [each for each in reserving if holds(each, "Admitted")]
        truth = [len(pending), len(reserving), len(admitted), _by_flavor(reserving), _by_flavor(admitted)]
        for obj in (local, queue):
            status = obj.get("status", {})
            shown = [status.get(f"{count}Workloads") for count in ("pending", "reserving", "admitted")]
            shown += [_shown_by_flavor(status.get(field, ())) for field in ("flavorsReservation", "flavorsUsage")]
            require(shown == truth, f"queue status is wrong: {key_of(obj)} shows {shown}, not {truth}")
            require(holds(obj, "Active"), f"queue status is wrong: {key_of(obj)} is not Active")
        for workload in pending:
            self._check_waiting(workload, queue)

    def _check_waiting(self, workload, queue):
        """Only a policy or a StrictFIFO queue may keep a Workload from free quota."""
        if self._simulation.world.policies or any(
            each["spec"]["queueingStrategy"] == "StrictFIFO" for each in self._server.objects["clusterqueues"].values()
        ):
            return
        replaced = self._workloads.get(replaces(workload))
        held = [flavor for _, flavor in charge(replaced)]  # a slice cannot change flavor
        for flavor in held if admission(replaced) else quota.cpu_quotas(queue["spec"]):
            needed = Counter({(key_of(queue), flavor): sum(needed_pods(workload).values())})
            usage = self._usage(but=replaces(workload)) + needed
            fits = not quota.excess(self._server, usage) and has_room(self._server, workload, flavor, needed.total())
            require(not fits, f"a Workload waits although it fits: {key_of(workload)}")

    def check_finished(self):
        for job in self._simulation.jobs.values():
            require(job.finished or job.withdrawn, f"a job never finished: {job.plan.name}")


def _is_deleting(obj):
    return obj is not None and "deletionTimestamp" in obj["metadata"]


def _is_suspended(job):
    return job["spec"].get("suspend")


def _size(job):
    return job and job["spec"].get("parallelism")


def _finalizers(obj):
    return obj["metadata"].get("finalizers", ()) if obj else ()


def _by_flavor(workloads):
    return {flavor: cpus for (_, flavor), cpus in sum(map(charge, workloads), Counter()).items()}


def _shown_by_flavor(usage):
    return {each["name"]: cpus for each in usage if (cpus := int(each["resources"][0]["total"]))}
