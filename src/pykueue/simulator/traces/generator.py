"""Made-up jobs that fit a setup: many small and short ones, a few big or long, arriving at random."""

import heapq
import math
import random
from dataclasses import dataclass, replace

from pykueue.api.config import ConfigurationError
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.simulator.cluster import Cluster
from pykueue.simulator.jobs import MAX_SECONDS, Job, Trace
from pykueue.simulator.outcomes import by_resource
from pykueue.simulator.setup import Setup

_MEDIAN_SECONDS, _LONGEST_SECONDS, _LIMIT_STEP = 1800, 86400, 900
_CLASSED = 0.25
"""The share of jobs that name a WorkloadPriorityClass."""
_LARGEST = 2**20


@dataclass(frozen=True, slots=True)
class _Target:
    queue: str
    resource: str
    largest: int
    """The most that one flavor offers."""
    share: float
    """Its part of its ClusterQueue's quota."""


def generate_jobs(setup: Setup, count: int, *, seed: int = 0, load: float = 0.9) -> Trace:
    """Random jobs whose work comes to `load` times each ClusterQueue's quota. The same seed gives the same jobs."""
    if count < 1 or not load > 0:
        raise ValueError("count and load must be above 0")
    rng, targets = random.Random(seed), _targets(setup)
    classes = sorted(setup.objects(WorkloadPriorityClass))
    taints = sorted({taint.key for each in setup.objects(ResourceFlavor).values() for taint in each.spec.node_taints})
    busy_for, jobs = [(0.0, index) for index in range(len(targets))], []
    for _ in range(count):
        seconds, index = busy_for[0]  # the queue that has the least work so far
        target = targets[index]
        pods = 2 ** int(rng.random() ** 2 * target.largest.bit_length())
        duration = min(math.ceil(rng.lognormvariate(math.log(_MEDIAN_SECONDS), 1.3)), _LONGEST_SECONDS)
        limit = math.ceil(duration * rng.uniform(1, 3) / _LIMIT_STEP) * _LIMIT_STEP
        priority = rng.choice(classes) if classes and rng.random() < _CLASSED else None
        job = Job("", 0, duration, {target.resource: 1}, pods=pods, queue=target.queue, priority=priority)
        jobs.append(replace(job, time_limit=limit, tolerations=taints))
        heapq.heapreplace(busy_for, (seconds + pods * duration / target.share, index))
    horizon = min(sum(seconds for seconds, _ in busy_for) / len(targets) / load, MAX_SECONDS)
    arrivals = sorted(((int(rng.random() * horizon), job) for job in jobs), key=lambda arrival: arrival[0])
    named = [replace(job, name=f"job-{number}", submit=submit) for number, (submit, job) in enumerate(arrivals, 1)]
    return Trace(f"Generated jobs (seed {seed}, load {load:g})", named)


def _targets(setup: Setup) -> list[_Target]:
    """Each LocalQueue, with the one resource that its jobs ask for: a device if there is quota for any, else cpu."""
    cluster, targets = Cluster(setup), []
    feeds = {key: queue.spec.cluster_queue for key, queue in sorted(setup.objects(LocalQueue).items())}
    for key, cluster_queue in feeds.items():
        flavors = [by_resource([entry]) for entry in cluster.quota_of(cluster_queue).items()]
        usable = [name for flavor in flavors for name, amount in flavor.items() if amount >= 1]
        if resource := next((name for name in usable if "/" in name), "cpu" if "cpu" in usable else ""):
            amounts = [min(flavor.get(resource, 0), _LARGEST) for flavor in flavors]
            share = sum(amounts) / list(feeds.values()).count(cluster_queue)
            targets.append(_Target(key, resource, int(max(amounts)), share))
    if not targets:
        missing = ", ".join(sorted(set(feeds.values()) - setup.objects(ClusterQueue).keys()))
        fix = f"add the missing ClusterQueues: {missing}" if missing else "give jobs in a file"
        raise ConfigurationError(setup.name, f"no LocalQueue leads to quota for cpu or a device; {fix}", *setup.notes())
    return targets
