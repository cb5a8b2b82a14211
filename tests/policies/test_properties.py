"""What the policies promise, in seeded random worlds."""

import math
import random
from collections import Counter

import pytest

from pykueue.explain.estimates import estimate
from pykueue.scheduler import Policy, Preempt, Reserve
from tests.policies.builders import outcome, reserved_start
from tests.scheduler.worlds import World
from tests.support.rehearsal import FAIR, Rehearsal, pod_set

RESOURCES = ("cpu", "memory")


def backfilling_cluster(rng):
    """The quota is one ClusterQueue's or else the cohort's, so no owner can take back what a head means to borrow."""
    cluster, flavors = Rehearsal(rng.choice([Policy(), FAIR]), tick=0), "ab"[: rng.randint(1, 2)]

    def groups(least, most):
        def quotas():
            return [{"name": name, "nominalQuota": rng.randint(least, most)} for name in RESOURCES]

        return [{"coveredResources": RESOURCES, "flavors": [{"name": f, "resources": quotas()} for f in flavors]}]

    for flavor in flavors:
        cluster.flavor(flavor, nodeLabels={"pool": flavor})
    queues, shared = [f"q{number}" for number in range(rng.randint(1, 3))], rng.random() < 0.5
    cluster.cohort("all", resourceGroups=groups(6, 10) if shared else [])
    for name in queues:
        quota = groups(6, 10) if name == "q0" and not shared else groups(0, 0)
        strategy = rng.choice(["StrictFIFO", "BestEffortFIFO"])
        cluster.queue(name, cohortName="all", resourceGroups=quota, queueingStrategy=strategy)
        if name == "q0" or (shared and rng.random() < 0.5):
            cluster.policy(name, backfill={"order": rng.choice(["Queue", "ShortestFirst"])})
    return cluster, queues, flavors


def submit_at_random(cluster, rng, queues, flavors):
    """Returns its name and limit."""
    name, limit = f"w{len(cluster.started.keys() | cluster.submitted.keys())}", rng.choice([2, 5, 10, 20, 40])
    selector = {"pool": rng.choice(flavors)} if rng.random() < 0.5 else {}
    requests = {resource: rng.choice([1, 1, 2, 3, 6]) for resource in RESOURCES}
    cluster.enqueue(name, rng.choice(queues), pod_set(requests, nodeSelector=selector), limit=limit)
    return name, limit


def play_backfill(seed):
    """Jobs end at or before their limits. Returns each head's earliest reserved start, and when each job started."""
    rng = random.Random(seed)
    cluster, queues, flavors = backfilling_cluster(rng)
    run_times, promised = {}, {}
    while len(run_times) < 30 or cluster.submitted:
        assert cluster.now < 3000, "some job never starts"
        for name in [name for name in cluster.running if cluster.started[name] + run_times[name] <= cluster.now]:
            cluster.finish(name)
        while len(run_times) < 30 and rng.random() < 0.4:
            name, limit = submit_at_random(cluster, rng, queues, flavors)
            run_times[name] = rng.choice([limit, rng.randint(1, limit)])
        cluster.settle()
        for name in cluster.submitted.keys() - cluster.grants.keys():
            if start := reserved_start(cluster, name):
                promised[name] = min(start, promised.get(name, math.inf))
        cluster.now += 1
    return promised, cluster.started


@pytest.mark.parametrize("seed", range(60))
def test_no_head_starts_after_its_reserved_start(seed):
    promised, started = play_backfill(seed)
    assert {name: (start, started[name]) for name, start in promised.items() if started[name] > start} == {}
    assert math.inf not in promised.values()


def test_those_worlds_have_heads_that_are_passed():
    promised, started = play_backfill(0)
    assert any(started[f"w{int(name[1:]) + 1}"] < started[name] for name in promised if name != "w29")


@pytest.mark.parametrize("seed", range(20))
def test_an_estimate_comes_true_if_its_assumptions_do(seed):
    rng = random.Random(seed)
    cluster, queues, flavors = backfilling_cluster(rng)
    cluster.local_policy(maxRunning=rng.randint(1, 6), order=rng.choice(["Priority", "Submission"]))
    names = [submit_at_random(cluster, rng, queues[:1], flavors)[0] for _ in range(12)]
    cluster.settle()
    cluster.wait(3)
    waiting = [name for name in names if name not in cluster.started][::3]
    expected = {name: outcome(estimate(cluster.scheduler, cluster.submitted[name], cluster.now)).at for name in waiting}
    cluster.wait(1000)
    assert expected == {name: cluster.started[name] for name in waiting}


def play_with_preemption(seed):
    """Every policy at once, in the scheduler's own random worlds. Returns the number of evictions."""
    world = World(seed)
    rng, cluster, decide, enqueue = world.random, world.cluster, world.cluster.decide, world.cluster.enqueue
    least = {name: (rng.choice([0, 3, 8]), rng.choice([0, 3, 8])) for name in world.specs}
    limits = {name: (rng.randint(2, 5), rng.randint(6, 12)) for name in world.specs}
    for name, (within, reclaim) in least.items():
        times = {"withinClusterQueueSeconds": within, "reclaimWithinCohortSeconds": reclaim}
        cluster.policy(name, minimumRunTime=times, backfill=rng.choice([None, {}]))
        order, (jobs, cpus) = rng.choice(["Priority", "Submission"]), limits[name]
        cluster.local_policy(name, maxRunning=jobs, maxResources={"cpu": cpus}, order=order)

    def checked():
        started, decisions = cluster.started.copy(), decide()
        for decision in decisions:
            if isinstance(decision, Reserve):
                started[decision.key] = cluster.now
            elif isinstance(decision, Preempt):
                home, theirs = (cluster.submitted[key].cluster_queue for key in (decision.key, decision.preemptor))
                assert cluster.now - started[decision.key] >= least[home][home != theirs]
        assert world.within_limits(world.usage())
        jobs, cpus = Counter(), Counter()
        for name, (grant,) in cluster.grants.items():
            jobs[cluster.submitted[name].local_queue] += 1
            cpus[cluster.submitted[name].local_queue] += grant.amounts["cpu"] / 1000
        assert all(jobs[f"/{name}"] <= most[0] and cpus[f"/{name}"] <= most[1] for name, most in limits.items())
        return decisions

    def enqueue_with_policy(name, queue, *pods, **options):
        enqueue(name, queue, *pods, local_queue=rng.choice([queue, "free"]), limit=rng.choice([None, 9, 30]), **options)

    cluster.decide, cluster.enqueue = checked, enqueue_with_policy
    for _ in range(25):
        world.step()
        cluster.settle(lambda victims: [rng.choice(sorted(victims))])
    return cluster.evictions.total()


@pytest.mark.parametrize("first", range(0, 80, 10))
def test_nobody_is_evicted_while_protected_and_no_limit_is_exceeded(first):
    assert sum(play_with_preemption(seed) for seed in range(first, first + 10))
