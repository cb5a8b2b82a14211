"""Order is never lost, and a release costs what it frees: long queues in which no two Workloads are alike."""

import itertools
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from pykueue.api.domains import HOSTNAME
from pykueue.api.topology import TopologyRequest
from pykueue.scheduler import Pending, Pod, PodSet, Preempt, Reserve, Shape, Wait, WaitReason
from pykueue.scheduler.assignment import screening
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from pykueue.scheduler.backfill import ceiling_for
from pykueue.scheduler.cycle import waking
from pykueue.scheduler.queue import cluster_queue, min_tree
from tests.scheduler.worlds import World
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, pod_set

QUOTA = {"gpu": 16, "memory": 1000}
BY_PRIORITY = {"withinClusterQueue": "LowerPriority"}


class Line(Rehearsal):
    """One ClusterQueue, `q`, with an oracle that keeps its own books."""

    def __init__(self, seed, flavors="ab", policy=CLASSICAL, quota=QUOTA, topology="", **spec):
        super().__init__(policy, tick=0)
        self.random, self.flavors, self.quota, self.serial = random.Random(seed), flavors, quota, itertools.count()
        for name in flavors:
            self.flavor(name, nodeLabels={"pool": name}, topologyName=topology)
        self.add_queue("q", **spec)

    def add_queue(self, name, **spec):
        resources = [{"name": resource, "nominalQuota": amount} for resource, amount in self.quota.items()]
        flavors = [{"name": flavor, "resources": resources} for flavor in self.flavors]
        self.queue(name, resourceGroups=[{"coveredResources": list(self.quota), "flavors": flavors}], **spec)

    def add(self, queue="q", priority=None, pods=1, topology=None, limit=None, pool=None, **needs):
        rng, key = self.random, f"w{next(self.serial):05}"
        requests = tuple(({"gpu": rng.randint(1, 8), "memory": rng.randint(1, 500)} | needs).items())
        pool = rng.choice(["", *self.flavors]) if pool is None else pool
        footprint = (*(each for each in requests if each[1]), ("pods", 1))
        pod = Pod(requests, (("pool", pool),) if pool else (), footprint=footprint)
        priority = rng.randrange(1000) if priority is None else priority
        shape = Shape(priority, (PodSet("main", pod, pods, pods, topology=topology),), asks_topology=bool(topology))
        self.submitted[key] = Pending(
            key, key, queue, "/main", self.now, shape, time_limit=limit or rng.randint(50, 900)
        )
        self.scheduler.put(self.submitted[key], self.now)
        return key

    def end(self, key=None):
        key = key or self.random.choice(sorted(self.grants))
        self.scheduler.remove(key, self.now)
        del self.grants[key], self.submitted[key]

    def one_cycle(self):
        return [decision for step in self.scheduler.cycle(self.now) for decision in step]

    def first_that_fits(self, *, preempting, cap):
        """By brute force, the first in queue order for which a flavor has room, or would without lower priorities."""
        running = [(self.submitted[key].priority, grant) for key, (grant,) in self.grants.items()]
        held = sum(grant.amounts["gpu"] for _, grant in running)
        waiting = (each for key, each in self.submitted.items() if key not in self.grants)
        for each in sorted(waiting, key=lambda each: (-each.priority, each.queued_at, each.uid)):
            pod = each.shape.pod_sets[0].pod
            stay = [grant for priority, grant in running if not (preempting and priority < each.priority)]
            for flavor in [value for _, value in pod.node_selector] or self.flavors:
                used = {r: sum(g.amounts[r] for g in stay if g.flavors[r] == flavor) for r in self.quota}
                if all(used[r] + n <= self.quota[r] for r, n in pod.requests) and held + pod.requests[0][1] <= cap:
                    return each.key
        return None


@pytest.fixture(autouse=True)
def deep_trees(monkeypatch):
    monkeypatch.setattr(min_tree, "FANOUT", 4)


@pytest.mark.parametrize("cap", [99, 20], ids=["uncapped", "capped"])
@pytest.mark.parametrize("seed", range(4))
def test_freed_quota_goes_to_the_first_that_fits_whenever_events_come(seed, cap):
    line, admitted = Line(seed), 0
    if cap < 99:
        line.local_policy(maxResources={"gpu": cap})
    for _ in range(150):
        line.add()
    for step in range(500):  # events come between any two cycles, and at first before everybody has been tried
        if line.grants and line.random.random() < 0.3:
            line.end()
        if line.random.random() < 0.3:
            line.add()
        if step % 170 == 169:
            line.add_queue("q", fairSharing={"weight": step})
        for decision in line.one_cycle():
            if isinstance(decision, Reserve):
                assert decision.key == line.first_that_fits(preempting=False, cap=cap)
                admitted += 1
            line.carry_out(decision)
        if step % 25 == 0:
            line.scheduler.validate()
    line.settle()
    assert admitted > 30 and line.first_that_fits(preempting=False, cap=cap) is None
    assert line.reasons.keys() == line.submitted.keys() - line.grants.keys()


@pytest.mark.parametrize("seed", range(4))
def test_a_release_goes_to_the_first_that_fits_or_can_preempt(seed):
    line, seen = Line(seed, preemption=BY_PRIORITY), Counter()
    for _ in range(150):
        line.add()
    line.settle()
    for _ in range(40):
        line.end()
        for _ in range(line.random.randrange(3)):
            line.add()
        expected, decisions = line.first_that_fits(preempting=True, cap=99), line.decide()
        first = next((each for each in decisions if not isinstance(each, Wait)), None)
        assert (first and getattr(first, "preemptor", first.key)) == expected
        seen[type(first)] += 1
        line.settle()
    assert seen[Reserve] and seen[Preempt]


def racks(line):
    for number in range(8):
        line.node(f"n{number}", {"gpu": 8, "memory": 9000}, pool="a", rack=f"r{number // 4}")
    line.topology("t", "rack", HOSTNAME)
    rack = TopologyRequest(required="rack")
    return lambda: line.add(pods=line.random.randint(2, 3), gpu=line.random.choice([5, 8]), topology=rack)


def crowded(kind, waiting):
    """A full ClusterQueue of this kind, and what adds a Workload to it."""
    if kind == "topology":
        add = racks(line := Line(1, "a", quota={"gpu": 999, "memory": 10**6}, topology="t"))
    elif kind == "fair":
        spec = {"cohortName": "all", "preemption": BY_PRIORITY | {"reclaimWithinCohort": "Any"}}
        line = Line(1, "a", FAIR, {"gpu": 16, "memory": 10**6}, **spec)
        line.add_queue("r", **spec)
        line.add_queue("lender", **spec)
        add = lambda: line.add(line.random.choice("qr"), gpu=4)  # noqa: E731
    else:
        line = Line(1, preemption=BY_PRIORITY if kind == "minimum run time" else {})
        add = line.add
    if kind == "cap":
        line.local_policy(maxResources={"gpu": 20})
    elif kind == "backfill":
        line.policy("q", backfill={})
    elif kind == "minimum run time":
        line.policy("q", minimumRunTime={"withinClusterQueueSeconds": 500})
        for _ in range(20):
            line.add(priority=-1, gpu=2, memory=1)
        line.settle()
    for _ in range(waiting):
        add()
    line.settle()
    return line, add


@pytest.mark.parametrize("kind", ["plain", "cap", "minimum run time", "backfill", "fair", "topology"])
def test_a_release_makes_few_attempts_however_many_wait(kind, monkeypatch):
    (line, add), attempts, assign = crowded(kind, 600), itertools.count(), FlavorAssigner.assign

    def release():
        line.end()
        add()
        while line._carry_out_all(line.scheduler.settle(line.now)):
            for victim in list(line.leaving):
                line.release(victim)

    for _ in range(10):  # each Workload is told once that it would delay the head
        release()
    monkeypatch.setattr(FlavorAssigner, "assign", lambda *args: (next(attempts), assign(*args))[1])
    for _ in range(20):
        release()
    line.scheduler.validate()
    assert 20 <= next(attempts) < 20 * 100


def test_while_a_preemptor_waits_for_its_victim_the_others_are_not_all_tried_for_the_same_victim(monkeypatch):
    spec = {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}
    line = Line(1, "a", FAIR, {"gpu": 8, "memory": 10**6}, **spec)
    for name in ("r", "borrower", "holder"):
        line.add_queue(name, **spec)
    for queue in ("borrower", "borrower", "holder", "holder"):
        line.add(queue, gpu=8)
    line.settle()
    line.policy("holder", minimumRunTime={"reclaimWithinCohortSeconds": 900})
    line.add("r", gpu=8, priority=2000)
    for _ in range(200):
        line.add(gpu=8)
    line.decide()
    assert len(line.leaving) == 1
    attempts, assign = itertools.count(), FlavorAssigner.assign
    monkeypatch.setattr(FlavorAssigner, "assign", lambda *args: (next(attempts), assign(*args))[1])
    line.scheduler.wake("q")
    line.decide()
    assert next(attempts) < 40


def test_a_job_at_the_very_end_that_needs_only_idle_quota_starts_while_releases_keep_coming():
    line, _ = crowded("plain", 300)
    line.add_queue("q", fairSharing={"weight": 2})  # so that every reason is to be given anew
    last = line.add(priority=-1, gpu=0, memory=0)
    for _ in range(5):
        line.end()
        for _ in range(6):
            for decision in line.one_cycle():
                line.carry_out(decision)
    assert last in line.started


def test_after_an_edit_every_parked_workload_comes_to_show_the_right_reason():
    line, _ = crowded("plain", 100)
    line.quota = QUOTA | {"gpu": 4}
    line.add_queue("q")
    line.settle()
    for key, reason in line.reasons.items():
        is_too_large = line.submitted[key].shape.pod_sets[0].pod.requests[0][1] > 4
        assert reason is (WaitReason.EXCEEDS_MAX_QUOTA if is_too_large else WaitReason.WAITING_FOR_QUOTA)
    assert len(line.reasons) > 80


def test_a_policy_that_comes_and_goes_over_a_long_queue_is_applied_with_pauses_and_in_order():
    line, _ = crowded("plain", 1200)
    line.local_policy(maxRunning=1)
    assert line.scheduler.cluster_queue("q").pending.unqueued
    line.scheduler.validate()
    line.settle()
    assert set(line.reasons.values()) == {WaitReason.HELD_BY_LOCAL_QUEUE}
    line.scheduler.set_local_queue_policy("/main", None)
    for key in list(line.grants):
        line.end(key)
    expected = line.first_that_fits(preempting=False, cap=99)
    assert next(each.key for each in line.decide() if isinstance(each, Reserve)) == expected
    assert set(line.reasons.values()) == {WaitReason.WAITING_FOR_QUOTA}


def test_the_end_of_a_limit_is_told_at_a_set_rate_but_to_all():
    line = Line(1, "a")
    line.local_policy(maxRunning=2)
    first, _ = line.add(gpu=1, memory=1, priority=2000), line.add(gpu=10, memory=1, priority=2000)
    line.settle()
    for _ in range(300):
        line.add(gpu=8)
    line.settle()
    line.end(first)
    line.settle()
    assert set(line.reasons.values()) == {WaitReason.WAITING_FOR_QUOTA}  # each was tried, for the first time
    small = line.add(gpu=1, memory=1)
    line.settle()
    line.end(small)
    line.settle()
    assert Counter(line.reasons.values())[WaitReason.HELD_BY_LOCAL_QUEUE] == 200
    line.wait(30)
    assert set(line.reasons.values()) == {WaitReason.WAITING_FOR_QUOTA}


def test_an_invalid_workload_that_was_submitted_first_does_not_keep_a_search_going():
    line, _ = crowded("plain", 50)
    line.local_policy(order="Submission")
    invalid = line.submitted[line.add()]
    line.scheduler.put(replace(invalid, submitted_at=-1, shape=replace(invalid.shape, invalid=True)), line.now)
    line.settle()
    line.end()
    assert sum(bool(list(line.scheduler.cycle(line.now))) for _ in range(50)) < 10


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["minimum run time", "backfill", "topology", "reclaim", "fair"])
def test_a_stream_of_small_jobs_does_not_starve_the_head(kind, seed):
    streams, big = "q", {"gpu": 16}
    if kind == "topology":
        racks(line := Line(seed, "a", quota={"gpu": 999, "memory": 10**6}, topology="t", preemption=BY_PRIORITY))
        big = {"pods": 4, "gpu": 8, "topology": TopologyRequest(required="rack")}
    elif kind in ("reclaim", "fair"):
        spec = {"cohortName": "all", "preemption": BY_PRIORITY | {"reclaimWithinCohort": "Any"}}
        line, streams = Line(seed, policy=FAIR if kind == "fair" else CLASSICAL, **spec), "rs"
        line.quota = {"gpu": 1, "memory": 1000}
        for name in streams:
            line.add_queue(name, **spec)
    else:
        line = Line(seed, preemption={} if kind == "backfill" else BY_PRIORITY)
    protected = {"minimumRunTime": {"withinClusterQueueSeconds": 200, "reclaimWithinCohortSeconds": 200}}
    for name in streams:
        line.policy(name, **{"backfill": {}} if kind == "backfill" else protected)
    for second in range(0, 620, 10):
        if second == 300:
            head, since = line.add(priority=5000, memory=1, pool="", **big), line.now
        rng = line.random
        line.add(rng.choice(streams), gpu=rng.randint(1, 5), memory=rng.randint(1, 50), limit=rng.randint(150, 300))
        line.settle()
        until = line.now + 10
        while (at := line.next_event) <= until:
            line.advance(at)
            line.settle()
        line.now = until
    assert line.started[head] - since <= (300 if kind == "backfill" else 200)


@pytest.fixture
def checked(monkeypatch):
    """Checks the end of each search against an attempt for every parked Workload, and counts what it saw."""
    end, checked = waking._Search._end, Counter()

    def check_then_end(search):
        context, queue = search._context, search._queue
        for key in search._parked.index:
            workload = queue.pending.entries[key].workload
            ceiling = ceiling_for(queue, workload, context.now)
            found = attempt(FlavorAssigner(context, workload, queue, ceiling=ceiling))
            # A range stays ruled out until the next wake-up, as a Workload that failed stays parked.
            assert not (found.fits or (found.victims and search._may_preempt and not search._parked.ruled_out)), key
            checked.update(workloads=1, ranges=bool(search._parked.ruled_out))
        end(search)

    monkeypatch.setattr(waking._Search, "_end", check_then_end)
    monkeypatch.setattr(cluster_queue, "MOST_UNPARKED", 0)
    monkeypatch.setattr(screening, "MOST_MISSES", 1)
    return checked


@pytest.mark.parametrize("policy", [CLASSICAL, FAIR], ids=["classical", "fair"])
def test_on_nodes_a_search_ends_only_when_no_parked_workload_could_start(policy, checked):
    spec = {"cohortName": "all", "preemption": BY_PRIORITY, "flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}}
    line = Line(3, "ab", policy, {"gpu": 12, "memory": 10**6}, "t", **spec)
    line.add_queue("lender", **spec)
    for number in range(8):
        line.node(f"n{number}", {"gpu": 4, "memory": 900}, pool="abbb"[number % 4], rack=f"r{number // 4}")
    line.topology("t", "rack", HOSTNAME)
    rng, requests = line.random, [TopologyRequest(required="rack"), TopologyRequest(unconstrained=True)]
    for number in range(130):
        line.add(pods=rng.randint(1, 4), gpu=rng.randint(1, 4), topology=rng.choice(requests))
        if number > 70 and line.grants:
            line.end()
        line.settle()
    assert checked["workloads"] > 1000 and checked["ranges"], checked


@pytest.mark.parametrize("first", [700, 706])
def test_in_random_trees_a_search_ends_only_when_no_parked_workload_could_start(first, checked):
    for seed in range(first, first + 6):
        world = World(seed)
        rng, cluster = world.random, world.cluster
        for number in range(40):
            pod_sets = [
                pod_set(
                    {resource: f"{rng.randint(2, 8) * 250}m" for resource in world.resources}, rng.randint(1, 3), name
                )
                for name in "xy"[: rng.choice([1, 1, 2])]
            ]
            cluster.enqueue(f"w{number}", rng.choice(sorted(world.specs)), *pod_sets, priority=rng.randrange(6))
            if number % 2 and number > 15 and cluster.grants:
                cluster.finish(rng.choice(sorted(cluster.grants)))
            cluster.settle()
    assert checked["workloads"] > 500 and checked["ranges"], checked


@pytest.mark.parametrize("seed", range(3))
def test_a_min_tree_finds_what_a_scan_finds(seed):
    rng, tree, rows = random.Random(seed), min_tree.MinTree(), {}
    for step in range(600):
        if rows and rng.random() < (0.3 if step < 300 else 0.7):
            tree.remove(place := rng.choice(list(rows)))
            del rows[place]
        else:
            place = rng.random()
            rows[place] = rng.random(), rng.randrange(20), rng.randrange(20)
            tree.add(place, rows[place])
        most = rng.randrange(20), rng.randrange(20)
        within = lambda row, _=False, most=most: row[1] <= most[0] and row[2] <= most[1]  # noqa: E731
        assert list(tree.matching(within)) == sorted(filter(within, rows.values())) and tree.is_sound()
