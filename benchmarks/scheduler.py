"""The scheduler alone, in a steady state: for each Workload that finishes, a new one arrives. No two are alike.

Each backlog is measured in a process of its own, in CPU time. Prints one JSON line for each.

    python benchmarks/scheduler.py [MODE...]
"""

import argparse
import gc
import itertools
import json
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import msgspec
import psutil

from pykueue.api.domains import HOSTNAME
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec
from pykueue.api.topology import TopologyRequest
from pykueue.scheduler import NodeInfo, Pending, Pod, PodSet, Policy, Preempt, Reserve, Scheduler, Shape, VirtualCluster

FAIR = Policy(fair_strategies=("LessThanOrEqualToFinalShare", "LessThanInitialShare"))
PREEMPTS = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
GIB = 2**30


class Cluster(VirtualCluster):
    """A virtual cluster in which a running Workload can be drawn at random. Each subclass is a mode."""

    policy, queues = Policy(), 1

    def __init__(self):
        super().__init__(Scheduler(self.policy), 0.0)
        self.random, self.serial = random.Random(1), itertools.count()
        self.running, self.position, self.counts = [], {}, Counter()
        self.set_up()

    def set_up(self):
        self.add_queue("q0", {"cpu": 1000, "memory": "4000Gi"}, preemption={"withinClusterQueue": "LowerPriority"})

    def add_queue(self, name, quota, flavors=("default",), topology="", **spec):
        for flavor in flavors:
            self.scheduler.set_flavor(flavor, ResourceFlavorSpec(node_labels={"pool": flavor}, topology_name=topology))
        resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quota.items()]
        group = {"coveredResources": list(quota), "flavors": [{"name": f, "resources": resources} for f in flavors]}
        self.scheduler.set_cluster_queue(name, msgspec.convert({"resourceGroups": [group], **spec}, ClusterQueueSpec))

    def set_policy(self, queue, **spec):
        self.scheduler.set_cluster_queue_policy(queue, msgspec.convert(spec, ClusterQueuePolicySpec))

    def job(self, queue, cpu, priority, *, memory=0, pods=1, selector=(), topology=None):
        number = next(self.serial)
        requests = ("cpu", cpu * 1000), ("memory", memory + self.random.randrange(GIB))
        pod = Pod(requests, selector, footprint=(*requests, ("pods", 1)))
        shape = Shape(priority, (PodSet("main", pod, pods, pods, topology=topology),), asks_topology=bool(topology))
        identity = f"team/job-training-{number}-abcde", f"{number:036}", queue, "team/main"
        return Pending(*identity, float(number), shape, time_limit=self.random.randrange(10_000, 100_000))

    def arrival(self, queue):
        return self.job(queue, self.random.choice([8, 8, 16, 32]), self.random.randrange(1000))

    def backlog(self, queue):
        return self.arrival(queue)

    def as_started(self, workload):
        return workload  # what is timed is deciding, not the update that follows an admission

    def carry_out(self, decision):
        super().carry_out(decision)
        self.counts[type(decision)] += 1
        if isinstance(decision, Reserve):
            self.position[decision.key] = len(self.running)
            self.running.append(decision.key)
        elif isinstance(decision, Preempt):
            self.stop(decision.key)

    def settle(self):
        while self.decide():
            pass

    def stop(self, key):
        index, last = self.position.pop(key), self.running.pop()
        if last != key:
            self.running[index], self.position[last] = last, index

    def fill(self, backlog):
        for number in range(backlog):
            self.submit(self.backlog(f"q{number % self.queues}"))

    def turn_over(self):
        """Finish a random Workload and submit a random one to the same queue. Returns the scheduler's CPU time."""
        key = self.random.choice(self.running)
        self.stop(key)
        newcomer = self.arrival(self.submitted[key].cluster_queue)
        self.now += 1
        started = time.process_time()
        self.finish(key)
        self.submit(newcomer)
        self.settle()
        return time.process_time() - started


class Cohorts(Cluster):
    """1,000 full ClusterQueues in 100 cohorts. The backlog is of low priority, so most arrivals preempt."""

    queues, cohorts = 1000, 100

    def set_up(self):
        for number in range(self.queues):
            cohort = f"cohort-{number % self.cohorts}"
            self.add_queue(f"q{number}", {"cpu": 20, "memory": "1Ti"}, cohortName=cohort, preemption=PREEMPTS)

    def arrival(self, queue):  # the sizes and priorities of `load.py mixed`
        return self.job(queue, *self.random.choices([(1, 50), (5, 100), (20, 200)], [35, 10, 5])[0])

    def backlog(self, queue):
        return self.job(queue, self.random.choice([4, 5, 10]), 50)


class Fair(Cohorts):
    policy = FAIR


class LocalPolicy(Cluster):
    """The LocalQueue's cap is reached before the quota is."""

    def set_up(self):
        super().set_up()
        spec = {"maxResources": {"cpu": 800}, "timeLimit": {"defaultSeconds": 86400}}
        self.scheduler.set_local_queue_policy("team/main", msgspec.convert(spec, LocalQueuePolicySpec))


class ManyUsers(Cluster):
    """A user for every 100 waiting jobs, ordered by usage. The queue is full, and whoever runs a job is held."""

    def set_up(self):
        self.add_queue("q0", {"cpu": 1000, "memory": "4000Gi"})
        self.set_policy("q0", perUser={"maxRunning": 1, "order": "RecentUsage"})

    def fill(self, backlog):
        self.users = backlog // 100
        super().fill(backlog)

    def arrival(self, queue):
        job = self.job(queue, self.random.choice([8, 8, 16, 32]), 0)
        return msgspec.structs.replace(job, user=f"user-{self.random.randrange(self.users)}")


class FewUsers(ManyUsers):
    """Ten users share the backlog. The queue is full, and they keep reaching and leaving their caps."""

    def set_up(self):
        self.add_queue("q0", {"cpu": 1000, "memory": "4000Gi"})
        self.set_policy("q0", perUser={"maxResources": {"cpu": 112}})

    def fill(self, backlog):
        self.users = 10
        Cluster.fill(self, backlog)


class MinRunTime(Cluster):
    """All that wait outrank those that ran first, which are protected."""

    def set_up(self):
        super().set_up()
        self.set_policy("q0", minimumRunTime={"withinClusterQueueSeconds": 86400})
        for _ in range(125):
            self.submit(self.job("q0", 8, -1))
        self.settle()


class Backfill(Cluster):
    def set_up(self):
        self.add_queue("q0", {"cpu": 1000, "memory": "4000Gi"})
        self.set_policy("q0", backfill={})


class Flavors(Cluster):
    """Three flavors, of which most jobs select one. A job that needs little cpu needs much memory."""

    def set_up(self):
        self.add_queue("q0", {"cpu": 1000, "memory": "1000Gi"}, "abc")

    def arrival(self, queue):
        cpu, pool = self.random.randint(1, 40), self.random.choice(["a", "b", "c", ""])
        selector = (("pool", pool),) if pool else ()
        return self.job(queue, cpu, self.random.randrange(1000), memory=(40 - cpu) * GIB, selector=selector)


class Topology(Cluster):
    """Each job needs one rack of 64 nodes, and the quota is more than the nodes have."""

    def set_up(self):
        self.add_queue("q0", {"cpu": 100_000, "memory": "4000Ti"}, topology="racks")
        for number in range(64):
            labels = {"pool": "default", "rack": f"r{number // 8}", HOSTNAME: f"n{number}"}
            room = {"cpu": 8000, "memory": 64 * GIB, "pods": 110}
            self.scheduler.capacity.set_node(f"n{number}", NodeInfo(f"n{number}", labels, room))
        self.scheduler.set_topology("racks", ("rack", HOSTNAME))

    def arrival(self, queue):
        rack, rng = TopologyRequest(required="rack"), self.random
        return self.job(queue, rng.choice([4, 8]), rng.randrange(1000), pods=rng.choice([2, 3, 4]), topology=rack)


class OneCohort(Fair):
    cohorts = 1


def measure(mode, backlog, turns):
    cluster, before = MODES[mode](), psutil.Process().memory_info().rss
    gc.disable()  # only to set up sooner
    cluster.fill(backlog)
    started = time.process_time()
    cluster.settle()
    first_pass = time.process_time() - started
    for _ in range(turns // 5):
        cluster.turn_over()
    memory = psutil.Process().memory_info().rss - before
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)  # as in the controller
    gc.enable()
    cluster.counts.clear()
    seconds = sum(cluster.turn_over() for _ in range(turns))
    return {
        "mode": mode,
        "backlog": backlog,
        "us_per_release": round(seconds * 1e6 / turns),
        "admissions_per_cpu_s": round(cluster.counts[Reserve] / seconds),
        "admissions": cluster.counts[Reserve],
        "preemptions": cluster.counts[Preempt],
        "us_per_first_attempt": round(first_pass * 1e6 / backlog),
        "bytes_per_waiting": memory // backlog,
    }


def timed_cycle(cluster):
    gc.freeze()
    pauses, decisions = [time.process_time()], None
    while not decisions:
        for decisions in cluster.scheduler.cycle(cluster.now):  # noqa: B007 (the last item counts)
            pauses.append(time.process_time())
    longest = max(after - before for before, after in itertools.pairwise(pauses))
    return {"cycle_ms": round((pauses[-1] - pauses[0]) * 1000), "longest_without_a_pause_ms": round(longest * 1000)}


def reclaiming(heads):
    """One cycle in which so many owners of one cohort all reclaim, from as many borrowers, under fair sharing."""
    cluster = type("Reclaiming", (OneCohort,), {"queues": 2 * heads})()
    for number in range(8 * heads):
        cluster.submit(cluster.job(f"q{number % heads}", 5, 100))
    cluster.settle()
    for number in range(heads, 2 * heads):
        cluster.submit(cluster.job(f"q{number}", 5, 100))
    return timed_cycle(cluster)


def planning(heads):
    """The first cycle of a cohort in which so many full ClusterQueues backfill, each with a blocked head."""
    cluster = type("Planning", (OneCohort,), {"queues": heads})()
    for number in range(10 * heads):
        cluster.submit(cluster.job(f"q{number % heads}", 2, 100))
    cluster.settle()
    for number in range(heads):
        cluster.set_policy(f"q{number}", backfill={})
        cluster.submit(cluster.job(f"q{number}", cluster.random.choice([2, 4, 8, 16]), cluster.random.randrange(99)))
    return timed_cycle(cluster)


MODES = {
    "one-queue": Cluster,
    "cohorts": Cohorts,
    "fair": Fair,
    "local-policy": LocalPolicy,
    "many-users": ManyUsers,
    "few-users": FewUsers,
    "min-run-time": MinRunTime,
    "backfill": Backfill,
    "flavors": Flavors,
    "topology": Topology,
}
CYCLES = {"reclaiming": (reclaiming, (125, 500)), "planning": (planning, (50, 200))}


def apart(function, *arguments):
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modes", nargs="*", metavar="MODE", help=f"default: all of {', '.join(MODES | CYCLES)}")
    parser.add_argument("--turns", type=int, default=1000, help="Workloads that finish, and that arrive")
    parser.add_argument("--backlogs", type=int, nargs="+", default=[10_000, 100_000], metavar="WAITING")
    options = parser.parse_args()
    if unknown := set(options.modes) - set(MODES | CYCLES):
        parser.error(f"there is no mode {unknown.pop()}")
    for mode in options.modes or MODES | CYCLES:
        if mode in CYCLES:
            function, sizes = CYCLES[mode]
            for heads in sizes:
                print(json.dumps({"mode": mode, "heads": heads} | apart(function, heads)), flush=True)
            continue
        first = None
        for backlog in options.backlogs:
            result = apart(measure, mode, backlog, options.turns)
            first = first or result["us_per_release"]
            print(json.dumps(result | {"cost_ratio": round(result["us_per_release"] / first, 2)}), flush=True)


if __name__ == "__main__":
    main()
