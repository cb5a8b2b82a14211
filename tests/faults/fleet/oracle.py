"""The invariants of a fleet: no job runs twice, none is stranded, nothing leaks, and a manager touches only its own."""

from pykueue.api import keys
from tests.faults.fleet.sites import IMPATIENT
from tests.faults.kinds.job import SERIAL
from tests.faults.oracle import require
from tests.faults.workloads import admission, charge, holds


class FleetOracle:
    def __init__(self, managers, workers):
        self._managers, self._workers = managers, workers
        self._makers = {}
        """By UID, the manager that made an object on a worker."""
        self._drained = set()
        self._unlisted = set()
        """The managers that have taken a worker off their list, and so may have given up on it."""

    def observe(self, site, write):
        meta = (write.new or write.old)["metadata"]
        if site in self._managers:
            if write.plural == "multikueueconfigs" and write.old:
                self._unlisted.add(site)
        elif write.author in (each.name for each in self._managers):
            maker = self._makers.setdefault(meta["uid"], write.author if write.old is None else None)
            require(maker == write.author, f"{write.author} touched another's object: {write.key}")
        if write.plural != "workloads" and (serial := meta.get("annotations", {}).get(SERIAL)):
            manager = next(each for each in self._managers if serial in each.jobs)
            if write.author == "drain":
                self._drained.add(manager.jobs[serial])
            if manager not in self._unlisted and manager.world.config.multi_kueue.worker_lost_timeout > IMPATIENT:
                self._check_once(manager.jobs[serial])

    def _runs_of(self, job):
        return [(worker, run) for worker in self._workers for original, run in worker.runs.values() if original is job]

    def _hosts(self, job):
        hosts = [worker.name for worker, run in self._runs_of(job) if run.allowed_pods]
        return hosts + ["its manager"] * bool(not job.is_dispatched and job.allowed_pods)

    def _check_once(self, job):
        hosts = self._hosts(job)
        require(len(hosts) < 2 or job.withdrawn, f"a job runs twice: {job.plan.name}, on {' and '.join(hosts)}")

    def check_rest(self):
        for manager in self._managers:
            for job in manager.jobs.values():
                own = (each for each in manager.server.objects["workloads"].values() if manager.job_of(each) is job)
                admitted = [each for each in own if admission(each) and holds(each, "Admitted")]
                named = [each["status"].get("clusterName", "its manager") for each in admitted]
                hosts = self._hosts(job)
                paid = sum(charge(each).total() for each in admitted)
                pods = sum(run.allowed_pods for _, run in self._runs_of(job))
                # A run that starts afresh needs the pods again that an earlier one had given back.
                afresh = any("reclaimablePods" in each["status"] for each in admitted)
                require(afresh or pods <= paid, f"a job runs beyond its admission: {job.plan.name}, {pods} on {paid}")
                require(hosts == named, f"{job.plan.name} runs on {hosts}, and is admitted for {named}")
        for worker in self._workers:
            self._check_copies(worker)

    def _check_copies(self, worker):
        held = {key for each in self._managers for key, it in each.server.objects["workloads"].items() if admission(it)}
        for key, copy in worker.server.objects["workloads"].items():
            require(holds(copy, "Finished") or key in held, f"a copy outlives its quota on the manager: {key}")

    def check_finished(self, *, undisturbed):
        """Unless somebody has meddled on a worker, a job that has ended still has its logs there."""
        for job in (job for manager in self._managers for job in manager.jobs.values() if not job.withdrawn):
            require(job.finished, f"a job is stranded: {job.plan.name}")
            kept = job in self._drained or any(run.objects for _, run in self._runs_of(job))
            require(kept or not (job.is_dispatched and undisturbed), f"the logs of {job.plan.name} are gone")

    def check_empty(self):
        for worker in self._workers:
            left = [key for plural in ("workloads", "jobs", "pods") for key in worker.server.objects[plural]]
            require(not left, f"objects are left on {worker.name}: {left}")
        for manager in self._managers:
            for key, workload in manager.server.objects["workloads"].items():
                require(keys.RESOURCE_IN_USE not in workload["metadata"].get("finalizers", ()), f"{key} is left")
