"""Seeded random quota trees and Workloads, and an oracle for them that shares no code with the scheduler."""

import itertools
import math
import random
from collections import Counter

from pykueue.scheduler import Policy
from tests.support.rehearsal import FAIR, Rehearsal, pod_set

FLAVORS = ("a", "b", "c")


class World:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.cluster = Rehearsal(rng.choice([Policy(), FAIR]))
        self.resources = rng.choice([("cpu",), ("cpu", "memory")])
        self.flavors = FLAVORS[: rng.randint(1, 3)]
        self.parents, self.limits, self.specs = {}, {}, {}
        self.submitted = 0
        for flavor in self.flavors:
            self.cluster.flavor(flavor)
        cohorts = [f"cohort{n}" for n in range(rng.randint(1, 3))]
        for index, name in enumerate(cohorts):
            parent = self.parents[name] = rng.choice(cohorts[:index]) if index else ""
            groups = self._quotas(name, most=3) if rng.random() < 0.4 else []
            self.cluster.cohort(name, parentName=parent, resourceGroups=groups)
        for name in (f"queue{n}" for n in range(rng.randint(2, 4))):
            self.parents[name] = rng.choice(cohorts)
            self.specs[name] = {"cohortName": self.parents[name], "resourceGroups": self._quotas(name, most=6)}
            self.specs[name] |= self._policies()
            self.cluster.queue(name, **self.specs[name])

    def _quotas(self, node, most):
        rng, flavors = self.random, []
        for flavor in rng.sample(self.flavors, len(self.flavors)):
            quotas = []
            for resource in self.resources:
                quota = {"name": resource, "nominalQuota": rng.randint(0, most)}
                if self.parents[node] and rng.random() < 0.25:
                    quota["borrowingLimit"] = rng.randint(0, 4)
                if self.parents[node] and rng.random() < 0.25:
                    quota["lendingLimit"] = rng.randint(0, quota["nominalQuota"])
                self.limits[node, flavor, resource] = quota
                quotas.append(quota)
            flavors.append({"name": flavor, "resources": quotas})
        return [{"coveredResources": self.resources, "flavors": flavors}]

    def _policies(self):
        rng = self.random
        reclaim = rng.choice(["Never", "LowerPriority", "Any"])
        fungibility = {
            key: rng.choice(["MayStopSearch", "TryNextFlavor"]) for key in ("whenCanBorrow", "whenCanPreempt")
        }
        if set(fungibility.values()) == {"TryNextFlavor"}:
            fungibility["preference"] = rng.choice(["BorrowingOverPreemption", "PreemptionOverBorrowing"])
        return {
            "queueingStrategy": rng.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
            "flavorFungibility": fungibility,
            "preemption": {
                "withinClusterQueue": rng.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
                "reclaimWithinCohort": reclaim,
                "borrowWithinCohort": {
                    "policy": "Never" if reclaim == "Never" else rng.choice(["Never", "LowerPriority"])
                },
            },
        }

    def step(self):
        """Submit or finish something. Returns whether quota was freed."""
        rng, cluster = self.random, self.cluster
        if cluster.grants and rng.random() < 0.3:
            cluster.finish(rng.choice(sorted(cluster.grants)))
            return True
        for _ in range(rng.choice([1, 1, 3])):
            self.submitted += 1
            count = rng.randint(1, 3)
            requests = {resource: rng.randint(1, 2) for resource in self.resources}
            pods = pod_set(requests, count, min_count=1 if count > 1 and rng.random() < 0.2 else None)
            cluster.enqueue(f"w{self.submitted}", rng.choice(sorted(self.specs)), pods, priority=rng.randint(0, 2))
        return False

    def usage(self):
        """(queue, flavor, resource) -> whole units, from the grants that were handed out."""
        total = Counter()
        for name, grants in self.cluster.grants.items():
            for grant in grants:
                for resource, flavor in grant.flavors.items():
                    units = grant.amounts[resource] // (1000 if resource == "cpu" else 1)
                    total[self.cluster.submitted[name].cluster_queue, flavor, resource] += units
        return total

    def within_limits(self, usage):
        """Each node's balance is what it has left to lend or, if negative, what it borrows."""

        def balance(node, flavor, resource):
            limits = self.limits.get((node, flavor, resource), {})
            children = [child for child, parent in self.parents.items() if parent == node]
            left = limits.get("nominalQuota", 0) - usage[node, flavor, resource]
            left += sum(balance(child, flavor, resource) for child in children)
            allowed = limits.get("borrowingLimit", math.inf) if self.parents[node] else 0
            return -math.inf if -left > allowed else min(left, limits.get("lendingLimit", math.inf))

        return all(balance("cohort0", flavor, resource) >= 0 for flavor in self.flavors for resource in self.resources)

    def fits(self, name):
        """Whether some choice of flavors, one for each pod set, is within the limits."""
        waiting, charged = self.cluster.submitted[name], self.usage()
        for flavors in itertools.product(self.flavors, repeat=len(waiting.shape.pod_sets)):
            usage = charged.copy()
            for pods, flavor in zip(waiting.shape.pod_sets, flavors, strict=True):
                for resource, amount in pods.pod.requests:
                    units = pods.count * amount // (1000 if resource == "cpu" else 1)
                    usage[waiting.cluster_queue, flavor, resource] += units
            if self.within_limits(usage):
                return True
        return False


class CrowdedWorld(World):
    """A world without StrictFIFO that is full from the start, and in which most steps free quota."""

    def __init__(self, seed):
        super().__init__(seed)
        for _ in range(25):
            self.submit()

    def _policies(self):
        return super()._policies() | {"queueingStrategy": "BestEffortFIFO"}

    def submit(self):
        rng, self.submitted = self.random, self.submitted + 1
        pods = pod_set({resource: rng.randint(1, 2) for resource in self.resources}, rng.randint(1, 4))
        self.cluster.enqueue(f"w{self.submitted}", rng.choice(sorted(self.specs)), pods, priority=rng.randint(0, 2))

    def step(self):
        self.submit()
        if freed := bool(self.cluster.grants):
            self.cluster.finish(self.random.choice(sorted(self.cluster.grants)))
        return freed


class ChangingWorld(World):
    """A world whose Workloads have several pod sets, and whose quotas and cohorts are edited at any moment."""

    def __init__(self, seed):
        super().__init__(seed)
        self.was_over = False
        self.cohorts = [name for name in self.parents if name not in self.specs]

    def step(self):
        rng = self.random
        if self.cluster.grants and rng.random() < 0.3:
            self.cluster.finish(rng.choice(sorted(self.cluster.grants)))
            return True
        self.submitted += 1
        sizes = [{resource: rng.randint(1, 2) for resource in self.resources} for _ in range(rng.randint(1, 3))]
        pod_sets = [pod_set(requests, rng.randint(1, 2), f"set{n}") for n, requests in enumerate(sizes)]
        queue = rng.choice(sorted(self.specs))
        self.cluster.enqueue(f"w{self.submitted}", queue, *pod_sets, priority=rng.randint(0, 2))
        return False

    def edit(self):
        """Give a ClusterQueue or a Cohort other quotas and another parent."""
        name = self.random.choice(sorted(self.parents))
        above = self.cohorts if name in self.specs else self.cohorts[: self.cohorts.index(name)]
        parent = self.parents[name] = self.random.choice(above) if above else ""
        if name in self.specs:
            self.specs[name] |= {"cohortName": parent, "resourceGroups": self._quotas(name, most=6)}
            self.cluster.queue(name, **self.specs[name])
        else:
            self.cluster.cohort(name, parentName=parent, resourceGroups=self._quotas(name, most=3))
