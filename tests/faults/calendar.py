"""Reservations and quota by the clock for a world, and what they promise."""

from collections import Counter

from pykueue.api.clock import as_text
from tests.faults import quota
from tests.faults.kinds.job import NAMESPACE
from tests.faults.loop import EPOCH
from tests.faults.oracle import require
from tests.faults.workloads import charge, replaces


class Calendar:
    """Takes quota from a world's ClusterQueues for a while, and checks that no job without a time limit gets it.

    One CPU of each may be missing by the clock, and some are reserved, all from before the controller starts. One more
    Reservation is made while jobs run, and so evicts them.
    """

    def __init__(self, site, rng):
        self._site, self._rng, self._server = site, rng, site.server
        self._taken = []
        """Each with its start and end, its ClusterQueue and flavor, its CPUs, and the LocalQueue that may use them."""

    def start(self):
        """Call this before the world's policies are created."""
        world, rng = self._site.world, self._rng
        queues = {body["metadata"]["name"]: body for resource, body in world.objects if resource.kind == "ClusterQueue"}
        for name, policy in ((body["metadata"]["name"], body["spec"]) for _, body in world.policies):
            if name not in queues:
                continue
            flavor, limits = next(iter(quota.cpu_quotas(queues[name]["spec"]).items()))
            nominal = int(limits["nominalQuota"])
            if rng.random() < 0.5:
                nominal, during = nominal - 1, {"end": as_text(EPOCH + (end := rng.randint(5, 25)))}
                policy["quotas"] = [{"flavor": flavor, "resource": "cpu", "nominalQuota": nominal, "during": during}]
                self._taken.append((0, end, (name, flavor), 1, None))
            if rng.random() < 0.7:
                cpus, start = rng.randint(1, nominal), rng.randint(2, 15)
                end, owner = self._reserve(name, name, start, flavor=flavor, resources={"cpu": cpus})
                self._taken.append((start, end, (name, flavor), cpus, owner))
        made_at, size = rng.randint(3, 10), rng.choice([{}, {"resources": {"cpu": 1}}, {"resources": {"cpu": 2}}])
        queue, start = rng.choice(sorted(queues)), made_at + rng.randint(0, 5)
        self._site.loop.call_at(made_at, lambda: self._reserve("late", queue, start, **size))

    def _reserve(self, name, queue, start, **spec):
        end, owner = start + self._rng.randint(2, 10), self._rng.choice([None, *self._site.world.local_queues])
        spec |= {"from": {"clusterQueue": queue}, "start": as_text(EPOCH + start), "end": as_text(EPOCH + end)}
        spec |= {"for": {"localQueue": {"namespace": NAMESPACE, "name": owner}}} if owner else {}
        self._server.create("user", "reservations", {"metadata": {"name": name}, "spec": spec})
        return end, owner

    def observe(self, write):
        """What is written before an end was decided before it, however late the write."""
        if write.plural != "workloads" or not (charge(write.new) - charge(write.old) and self._is_endless(write.new)):
            return
        taken = [each for each in self._taken if self._site.loop.now < each[1]]
        owners = {owner for *_, owner in taken}
        if write.new["spec"]["queueName"] in owners:
            return
        workloads = self._server.objects["workloads"]
        replaced, usage = {replaces(each) for each in workloads.values() if charge(each)}, Counter()
        for key, each in workloads.items():
            if key not in replaced and self._is_endless(each) and each["spec"]["queueName"] not in owners:
                usage += charge(each)
        for at, *_ in taken:
            set_aside = Counter()
            for start, end, account, cpus, _ in taken:
                set_aside[account] += cpus * (start <= at < end and account[0] in self._server.objects["clusterqueues"])
            problems = quota.excess(self._server, usage + set_aside)
            require(not problems, f"quota that is set aside went to {write.key}: {'; '.join(problems)}")

    @staticmethod
    def _is_endless(workload):
        return "maximumExecutionTimeSeconds" not in workload["spec"]
