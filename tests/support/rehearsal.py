"""The scheduler with the cluster played in memory: decisions take effect at once, and victims leave when told to."""

import itertools
from collections import Counter

import msgspec
from msgspec.structs import replace

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.meta import ObjectMeta
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.api.workload import PodSet, Workload, WorkloadSpec
from pykueue.scheduler import Intake, Policy, Preempt, Reserve, Running, Scheduler, Wait

FAIR = Policy(fair_strategies=("LessThanOrEqualToFinalShare", "LessThanInitialShare"))
CLASSICAL = Policy()
MAX_EVICTIONS = 2000


def quotas(**flavors):
    """One resource group for cpu. A flavor is its nominal quota, or (nominal, borrowingLimit, lendingLimit)."""
    entries = []
    for name, limits in flavors.items():
        values = limits if isinstance(limits, tuple) else (limits,)
        quota = dict(zip(("nominalQuota", "borrowingLimit", "lendingLimit"), values, strict=False))
        entries.append({"name": name, "resources": [{"name": "cpu", **quota}]})
    return [{"coveredResources": ["cpu"], "flavors": entries}]


def pod_set(requests, count=1, name="main", min_count=None, **pod):
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}], **pod}}
    return PodSet(name, template, count, min_count)


class Rehearsal:
    def __init__(self, policy=CLASSICAL):
        self.scheduler = Scheduler(policy)
        self.now = 1000.0
        self.submitted = {}
        self.grants = {}
        self.reasons = {}
        self.leaving = {}
        self.evictions = Counter()
        self._uids = itertools.count()

    def flavor(self, name, **spec):
        self.scheduler.set_flavor(name, msgspec.convert(spec, ResourceFlavorSpec))

    def cohort(self, name, **spec):
        self.scheduler.set_cohort(name, msgspec.convert(spec, CohortSpec))

    def queue(self, name, **spec):
        self.scheduler.set_cluster_queue(name, msgspec.convert(spec, ClusterQueueSpec))

    def enqueue(self, name, queue, *pod_sets, cpu=None, priority=0, local_queue="main"):
        self.now += 1
        spec = WorkloadSpec(pod_sets or (pod_set({"cpu": cpu}),), local_queue, priority)
        workload = Workload(ObjectMeta(name=name, uid=f"{next(self._uids):06}"), spec)
        demand = Intake().demand(workload, (), lambda _: {})
        waiting = replace(Intake().waiting(workload, queue, demand), queued_at=self.now)
        self.submitted[name] = waiting
        self.scheduler.put(waiting, self.now)

    def submit(self, *args, **kwargs):
        self.enqueue(*args, **kwargs)
        self.settle()

    def finish(self, name):
        self.now += 1
        self.scheduler.remove(name, self.now)
        for record in (self.submitted, self.grants, self.leaving):
            record.pop(name, None)

    def release(self, name):
        """The victim's pods are gone."""
        del self.leaving[name], self.grants[name]
        self.scheduler.put(replace(self.submitted[name], preempted=True), self.now)

    def decide(self):
        """Run the cycles that are due, leaving victims in place."""
        decisions = self.scheduler.settle(self.now)
        for decision in decisions:
            match decision:
                case Reserve(key, _, grants):
                    self.grants[key] = grants
                    self.reasons.pop(key, None)
                    self.scheduler.put(replace(self.scheduler.get(key), admitted=True), self.now)
                case Preempt(key, _, reason):
                    self.leaving[key] = reason
                    self.evictions[key] += 1
                case Wait(key, _, reason):
                    self.reasons[key] = reason
        return decisions

    def settle(self, pick=list):
        """Go on until nothing happens any more. `pick` chooses which of the victims leave next."""
        before = self.evictions.total()
        while self.decide() or self.leaving or self.scheduler.next_wake < float("inf"):
            assert self.evictions.total() - before < MAX_EVICTIONS, "evictions loop"
            if self.leaving:
                for name in pick(self.leaving):
                    self.release(name)
            elif self.scheduler.next_wake < float("inf"):
                self.now = max(self.now, self.scheduler.next_wake)

    @property
    def running(self):
        """Name -> the flavor of its cpu."""
        return {name: grants[0].flavors.get("cpu") for name, grants in self.grants.items()}

    def charged(self):
        return [record for name in self.submitted if isinstance(record := self.scheduler.get(name), Running)]
