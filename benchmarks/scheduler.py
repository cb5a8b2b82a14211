"""The scheduler alone, in a steady state: for each Workload that finishes, a new one arrives.

1,000 ClusterQueues in 100 cohorts are full, with preemption on. Each backlog is measured in a process of its own.

    python benchmarks/scheduler.py
"""

import argparse
import gc
import itertools
import json
import random
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import msgspec
from msgspec.structs import replace

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.meta import ObjectMeta
from pykueue.api.queues import ClusterQueueSpec
from pykueue.api.workload import PodSet, Workload, WorkloadSpec
from pykueue.queueing.convert import WorkloadConverter
from pykueue.scheduler import Policy, Preempt, Reserve, Scheduler, VirtualCluster

QUEUES, COHORTS, CPUS = 1000, 100, 20
CLASSES = [(1, 50)] * 35 + [(5, 100)] * 10 + [(20, 200)] * 5  # (cpu, priority), as in `load.py mixed`
BACKLOGS = {
    "low": [(4, 50), (5, 50), (10, 50)],  # arrivals preempt as often whatever its length, so the lengths compare
    "mixed": CLASSES,  # a long one fills the queues with the top priority, and then nothing preempts
}
FAIR = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")


class Cluster(VirtualCluster):
    def __init__(self, fair, cohorts=COHORTS):
        super().__init__(Scheduler(Policy(fair_strategies=FAIR if fair else ())), 0.0)
        self.random, self.serial = random.Random(1), itertools.count()
        self.running, self.position, self.counts = [], {}, Counter()
        self.scheduler.set_flavor("default", ResourceFlavorSpec())
        quota = {"name": "default", "resources": [{"name": "cpu", "nominalQuota": CPUS}]}
        for queue in range(QUEUES):
            spec = {
                "cohortName": f"cohort-{queue % cohorts}",
                "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [quota]}],
                "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
            }
            self.scheduler.set_cluster_queue(f"queue-{queue}", msgspec.convert(spec, ClusterQueueSpec))

    def arrival(self, queue, size):
        """A record made the way the controller makes it, from a Workload of its own."""
        cpu, priority = size
        number = next(self.serial)
        template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]}}
        meta = ObjectMeta(name=f"job-training-{number}-abcde", namespace="team", uid=f"{number:036}")
        workload = Workload(meta, WorkloadSpec((PodSet(template=template),), "main", priority))
        demand = WorkloadConverter().requests(workload, (), lambda _: {})
        return replace(WorkloadConverter().pending(workload, queue, demand), queued_at=float(number))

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

    def turn_over(self):
        """Finish a random Workload and submit a random one to the same queue. Returns the scheduler's CPU time."""
        key = self.random.choice(self.running)
        self.stop(key)
        newcomer = self.arrival(self.submitted[key].cluster_queue, self.random.choice(CLASSES))
        self.now += 1
        started = time.process_time()
        self.finish(key)
        self.submit(newcomer)
        self.settle()
        return time.process_time() - started


def measure(backlog, mix, fair, turns):
    cluster = Cluster(fair)
    cluster.settle()
    tracemalloc.start()
    for number in range(backlog):
        cluster.submit(cluster.arrival(f"queue-{number % QUEUES}", cluster.random.choice(BACKLOGS[mix])))
    memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.freeze()

    started = time.process_time()
    cluster.settle()
    filling = cluster.counts[Reserve] / (time.process_time() - started)
    cluster.counts.clear()
    seconds = sum(cluster.turn_over() for _ in range(turns))
    return {
        "backlog": backlog,
        "fair_sharing": fair,
        "bytes_per_waiting": memory // backlog,
        "filling_admissions_per_cpu_s": round(filling),
        "admissions_per_cpu_s": round(cluster.counts[Reserve] / seconds),
        "us_per_decision": round(seconds * 1e6 / cluster.counts.total()),
        "admissions": cluster.counts[Reserve],
        "preemptions": cluster.counts[Preempt],
    }


def longest_stall():
    """The worst case for webhooks and the Lease: one cycle in which 500 owners of one cohort all reclaim."""
    cluster = Cluster(fair=True, cohorts=1)
    for number in range(QUEUES * 4):
        cluster.submit(cluster.arrival(f"queue-{number % (QUEUES // 2)}", (5, 100)))
    cluster.settle()
    for number in range(QUEUES // 2, QUEUES):
        cluster.submit(cluster.arrival(f"queue-{number}", (5, 100)))
    gc.freeze()
    pauses = [time.process_time(), *(time.process_time() for _ in cluster.scheduler.cycle(cluster.now))]
    longest = max(after - before for before, after in itertools.pairwise(pauses))
    return {"cycle_ms": round((pauses[-1] - pauses[0]) * 1000), "longest_without_a_pause_ms": round(longest * 1000)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000, help="Workloads that finish, and that arrive")
    parser.add_argument("--backlog", choices=BACKLOGS, default="low", help="The priorities of those that wait at first")
    options = parser.parse_args()
    for fair in (False, True):
        results = []
        for backlog in (10_000, 100_000):
            with ProcessPoolExecutor(1) as process:
                results.append(process.submit(measure, backlog, options.backlog, fair, options.turns).result())
            print(json.dumps(results[-1]), flush=True)
        small, large = results
        cost = large["us_per_decision"] / small["us_per_decision"]
        memory = 10 * large["bytes_per_waiting"] / small["bytes_per_waiting"]
        print(json.dumps({"fair_sharing": fair, "cost_ratio": round(cost, 2), "memory_ratio": round(memory, 1)}))
    print(json.dumps(longest_stall()))


if __name__ == "__main__":
    main()
