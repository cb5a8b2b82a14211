"""What Reservations promise, in seeded random worlds, judged by plain sums over every second."""

import math
import random
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from pykueue.scheduler import Scheduler
from pykueue.scheduler.calendar.timetable import Timetable
from pykueue.scheduler.queue import cluster_queue
from tests.policies.builders import reserved_start
from tests.scheduler.worlds import World as TreeWorld
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, quotas

START, LAST = 1000, 1090


class Booking(NamedTuple):
    start: int
    end: int
    cpu: int
    owner: str | None


class World:
    """One flavor in a cohort without limits, so that the tree has one sum. Jobs end at or before their limits."""

    def __init__(self, seed, strategies, *, preempts=False, made_at=START):
        self.rng = rng = random.Random(seed)
        self.cluster = Rehearsal(rng.choice([CLASSICAL, FAIR]), tick=0)
        self.strategies = {f"q{number}": rng.choice(strategies) for number in range(rng.randint(1, 3))}
        self.quota, self.made_at, self.preempts = rng.randint(8, 14), made_at, preempts
        self.bookings, self.run_times, self.sources = [], {}, []
        for _ in range(rng.randint(1, 12)):
            start = rng.randint(made_at + 1, LAST - 20)
            new = Booking(start, start + rng.randint(1, 20), rng.randint(1, 7), rng.choice([None, "a", "b"]))
            if all(
                sum(b.cpu for b in [*self.bookings, new] if b.start <= t < b.end) <= self.quota for t in range(*new[:2])
            ):
                self.bookings.append(new)
                self.sources.append(rng.choice([{"queue": "q0"}, {"cohort": "all"}]))
        self.describe()

    def describe(self):
        cluster = self.cluster
        cluster.flavor("a")
        rules = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"} if self.preempts else {}
        for name, strategy in self.strategies.items():
            spec = {"cohortName": "all", "resourceGroups": quotas(a=self.quota * (name == "q0")), "preemption": rules}
            cluster.queue(name, queueingStrategy=strategy.replace("backfill", "StrictFIFO"), **spec)
            cluster.policy(name, backfill={} if strategy == "backfill" else None)
        for number, (start, end, cpu, owner) in enumerate(self.bookings if cluster.now >= self.made_at else ()):
            cluster.reserve(f"r{number}", start, end, cpu=cpu, owner=owner, **self.sources[number])

    def restart(self):
        """Replace the scheduler with one that knows only what the cluster would."""
        cluster, old = self.cluster, self.cluster.scheduler
        cluster.scheduler = Scheduler(old.policy)
        self.describe()
        for name, record in cluster.submitted.items():
            known = old.get(name)
            cluster.scheduler.put(
                known if name in cluster.grants else replace(record, preempted=known.preempted), cluster.now
            )

    def play(self, restarts=()):
        """Yields once in each second, when all has been decided."""
        cluster, rng = self.cluster, self.rng
        while cluster.now < LAST:
            if cluster.now == self.made_at:
                self.describe()
            for name in [
                name for name in cluster.running if cluster.started[name] + self.run_times[name] <= cluster.now
            ]:
                cluster.finish(name)
            while rng.random() < 0.4:
                name, limit = f"w{len(self.run_times)}", rng.choice([None, 2, 5, 10, 20, 40])
                self.run_times[name] = rng.choice([limit or 30, rng.randint(1, limit or 30)])
                queue, owner = rng.choice(list(self.strategies)), rng.choice(["a", "b", "main", "main"])
                needs = {"cpu": rng.choice([1, 1, 2, 3, 6]), "priority": rng.randint(0, 2) * self.preempts}
                cluster.enqueue(name, queue, limit=limit, local_queue=owner, **needs)
            if cluster.now in restarts:
                self.restart()
            cluster.settle()
            yield
            cluster.now += 1

    def free(self, at, owner=""):
        """What is left at a time beside the jobs that may still run then, and all that others have reserved."""
        running = [each for each in self.cluster.charged() if each.ends_by > at]
        free = self.quota - sum(map(cpu_of, running))
        for name in {None, "a", "b"} - {owner}:
            free -= self.idle(at, name, running)
        return free

    def idle(self, at, owner, running):
        reserved = sum(each.cpu for each in self.bookings if each.owner == owner and each.start <= at < each.end)
        return max(0, reserved - sum(cpu_of(each) for each in running if each.local_queue == f"/{owner}"))

    def waiting(self):
        return [each for name, each in self.cluster.submitted.items() if name not in self.cluster.grants]

    def may_start(self, job):
        now, needs = int(self.cluster.now), job.shape.pod_sets[0].pod.requests[0][1] // 1000
        times = {now, *(each.start for each in self.bookings if now < each.start < now + (job.time_limit or math.inf))}
        return all(self.free(at, job.local_queue[1:]) >= needs for at in times)


def cpu_of(running):
    return sum(running.usage.values()) // 1000


def refusing_displacement(cluster):
    """A `release` that fails if a Reservation evicted the victim. All their names begin with r."""
    release = cluster.release
    return lambda name: pytest.fail(f"{name} was displaced") if cluster.leaving[name][0] == "r" else release(name)


ANY = ["BestEffortFIFO", "StrictFIFO", "backfill"]


@pytest.mark.parametrize("seed", range(6))
def test_a_reservation_is_never_late_and_evicts_nobody_who_came_after_it(seed):
    world = World(seed, ANY, preempts=seed % 2)
    cluster = world.cluster
    cluster.release = refusing_displacement(cluster)
    for _ in world.play():
        assert world.free(cluster.now) >= 0
        for owner in "ab":
            own = [each for each in world.waiting() if each.local_queue == f"/{owner}"]
            if own and world.idle(cluster.now, owner, cluster.charged()):
                assert not all(map(world.may_start, own))


@pytest.mark.parametrize("seed", range(3))
def test_a_reservation_made_over_running_jobs_is_never_late_either(seed):
    world = World(seed, ANY, made_at=START + 30)
    older = set()
    for _ in world.play():
        cluster = world.cluster
        if cluster.now == world.made_at:
            older = {name for name, record in cluster.submitted.items() if name in cluster.grants}
        assert world.free(cluster.now) >= 0
    assert cluster.evictions.keys() <= older


@pytest.mark.parametrize("seed", range(6))
def test_no_quota_is_idle_while_a_job_that_may_use_it_waits(seed, monkeypatch):
    monkeypatch.setattr(cluster_queue, "MOST_UNPARKED", 32 * (seed % 3 == 0))
    world = World(seed, ["BestEffortFIFO"], preempts=seed % 2)
    for _ in world.play():
        assert [each.key for each in world.waiting() if world.may_start(each)] == []


@pytest.mark.parametrize("strategy", ["StrictFIFO", "backfill"])
@pytest.mark.parametrize("seed", range(3))
def test_behind_a_held_head_only_those_wait_that_could_delay_it(seed, strategy):
    world = World(seed, [strategy])
    world.strategies, cluster = {"q0": strategy}, world.cluster
    for _ in world.play():
        waiting = world.waiting()
        if waiting and (start := reserved_start(cluster, waiting[0].key)):
            in_time = [each for each in waiting if cluster.now + (each.time_limit or math.inf) <= start < math.inf]
            assert not any(map(world.may_start, in_time))
        assert not (waiting and world.may_start(waiting[0]))


@pytest.mark.parametrize("seed", range(3))
def test_a_restart_across_a_start_or_an_end_changes_nothing(seed):
    def history(restarts):
        world = World(seed, ["BestEffortFIFO"] if seed % 3 == 0 else [ANY[seed % 3]], made_at=START + 20)
        world.strategies = {"q0": world.strategies["q0"]}
        edges = {time for each in world.bookings for time in each[:2]}
        return [set(world.cluster.running) for _ in world.play(edges if restarts else ())]

    assert history(restarts=True) == history(restarts=False)


@pytest.mark.parametrize("seed", range(4))
def test_maintenance_finds_its_quota_free_in_any_tree(seed, monkeypatch):
    """With several flavors, borrowing and lending limits, every kind of preemption and partial admission."""
    monkeypatch.setattr(cluster_queue, "MOST_UNPARKED", 32 * (seed % 2))  # without it, wake-ups search the index
    world = TreeWorld(seed)
    rng, cluster, enqueue, held = world.random, world.cluster, world.cluster.enqueue, {}
    cluster.tick = 0
    cluster.enqueue = lambda *args, **kwargs: enqueue(*args, **kwargs, limit=rng.choice([None, 3, 8, 20]))
    for name in world.specs:
        cluster.policy(name, backfill=rng.choice([None, None, {}]))
        for start in range(START + rng.randint(1, 10), START + 40, 12):
            flavor, end = rng.choice(world.flavors), start + rng.randint(1, 12)
            if cpu := rng.randint(0, world.limits[name, flavor, "cpu"]["nominalQuota"]):
                cluster.reserve(f"r-{name}-{start}", start, end, queue=name, flavor=flavor, cpu=cpu)
                held[name, flavor, start, end] = cpu
    cluster.release = refusing_displacement(cluster)
    for _ in range(45):
        world.step()
        cluster.settle()
        cluster.wait(1)
        cluster.grants = {name: grants for name, grants in cluster.grants.items() if name in cluster.submitted}
        usage = world.usage()
        for (name, flavor, start, end), cpu in held.items():
            usage[name, flavor, "cpu"] += cpu * (start <= cluster.now < end)
        assert world.within_limits(usage)


@pytest.mark.parametrize("seed", range(8))
def test_a_timetable_made_later_shares_out_the_quota_alike(seed):
    """Overbooked, over two flavors and three levels. Otherwise a restart or an edit could move a Reservation."""
    rng, cluster = random.Random(seed), Rehearsal(CLASSICAL, tick=0)
    cluster.flavor("a")
    cluster.flavor("b")
    cluster.cohort("left", parentName="top")
    for name, cohort in (("q0", "left"), ("q1", "left"), ("q2", "top")):
        cluster.queue(name, cohortName=cohort, resourceGroups=quotas(a=rng.randint(2, 9), b=rng.randint(2, 6)))
    sources = [{"queue": "q0"}, {"queue": "q1"}, {"queue": "q2"}, {"cohort": "left"}, {"cohort": "top"}]
    for number in range(14):
        start, size = START + rng.randint(1, 12), {"cpu": rng.randint(1, 7)} if rng.random() < 0.9 else {}
        spec = rng.choice(sources) | size | {"flavor": rng.choice(["", "", "a"]), "created": rng.random()}
        cluster.reserve(f"r{number}", start, start + rng.randint(1, 12), **spec)
    cluster.scheduler.advance(START)
    first = cluster.scheduler.calendar("q0").timetable
    rules = [(each, rule) for each in first.quotas.nodes for rule in reservations_from(cluster, each)]
    for slot in first.slots:
        later = Timetable(first.quotas, rules, slot.start)
        assert (later.slots[0].holds, later.slots[0].by_holder) == (slot.holds, slot.by_holder)
        assert all(later.overbooking(r.name, slot.start) == first.overbooking(r.name, slot.start) for _, r in rules)


def reservations_from(cluster, node):
    rules = cluster.scheduler.hierarchy.reservations.values()
    return [rule for rule in rules if node.name in (rule.spec.from_.cluster_queue, rule.spec.from_.cohort)]
