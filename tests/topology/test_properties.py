"""Placement on small random trees, against trying every way to share out the pods."""

import itertools
import random
from collections import Counter

import pytest

from pykueue.api.domains import HOSTNAME
from pykueue.scheduler.topology import Unplaced, place
from tests.topology.sites import LEVELS, add, ask, layers, node, outcome, site

TREES_PER_SEED = 40
NODE_STATES = [
    *[{}] * 4,
    {"ready": "False"},
    {"spec": {"unschedulable": True}},
    {"spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}},
    {HOSTNAME: "n0"},
]


def random_nodes(rng, most=5):
    paths = (f"b{rng.randrange(2)}/r{rng.randrange(2)}/n{number}" for number in range(rng.randint(1, most)))
    return {path: rng.randint(0, 5) for path in paths}


def random_request(rng):
    """The request, its required level as a depth, its layers as (depth, size), and a number of pods to go with them."""
    mode, depth = rng.choice(["required", "required", "preferred", "unconstrained"]), rng.randrange(3)
    request = {mode: True if mode == "unconstrained" else LEVELS[depth]}
    depths = [each for each in range(0 if mode == "unconstrained" else depth, 3) if rng.random() < 0.3]
    sizes = list(itertools.accumulate((rng.randint(1, 3) for _ in depths), lambda inner, n: inner * n))[::-1]
    request |= layers(*((LEVELS[each], size) for each, size in zip(depths, sizes, strict=True)))
    pods = sizes[0] * rng.randint(1, 3) if sizes else rng.randint(1, 8)
    return request, depth if mode == "required" else None, list(zip(depths, sizes, strict=True)), pods


def by_domain(pods, depth):
    totals = Counter()
    for path, count in pods.items():
        totals[tuple(path.split("/")[: depth + 1])] += count
    return +totals


def is_sound(cpus, workers, cpu, required, slices, leader=None):
    """`workers` maps a node's path to pods. `leader` is a path and its CPUs."""
    used = Counter({path: pods * cpu for path, pods in workers.items()}) + Counter(dict([leader] if leader else []))
    return (
        all(amount <= cpus[path] for path, amount in used.items())
        and (required is None or len(by_domain(used, required)) == 1)
        and all(pods % size == 0 for depth, size in slices for pods in by_domain(workers, depth).values())
    )


def every_spread(cpus, pods, cpu):
    for counts in itertools.product(*(range(min(pods, free // cpu) + 1) for free in cpus.values())):
        if sum(counts) == pods:
            yield dict(zip(cpus, counts, strict=True))


def with_paths(cpus, pods):
    return {path: pods[name] for path in cpus if (name := path.rpartition("/")[2]) in pods}


@pytest.mark.parametrize("seed", range(25))
def test_a_lone_pod_set_is_placed_soundly_whenever_it_can_be(seed):
    rng = random.Random(seed)
    for _ in range(TREES_PER_SEED):
        cpus, cpu, (request, required, slices, pods) = random_nodes(rng), rng.choice([1, 1, 2]), random_request(rng)
        found = outcome(site(cpus), ask(pods, request, cpu))
        if isinstance(found, Unplaced):
            assert found.short > 0
            assert not any(is_sound(cpus, each, cpu, required, slices) for each in every_spread(cpus, pods, cpu))
        else:
            assert sum(found.values()) == pods
            assert is_sound(cpus, with_paths(cpus, found), cpu, required, slices)


@pytest.mark.parametrize("seed", range(100, 115))
def test_so_is_a_leader_with_its_workers(seed):
    rng = random.Random(seed)
    for _ in range(TREES_PER_SEED):
        cpus, size, (request, required, slices, pods) = random_nodes(rng), rng.randint(1, 3), random_request(rng)
        request |= {"podSetGroupName": "g"}
        found = outcome(site(cpus), ask(pods, request), ask(1, request, size, "leader"))
        if isinstance(found, Unplaced):
            ways = itertools.product(every_spread(cpus, pods, 1), cpus)
            assert found.short > 0
            assert not any(is_sound(cpus, workers, 1, required, slices, (path, size)) for workers, path in ways)
        else:
            workers, (leader,) = (with_paths(cpus, each) for each in found)
            assert sum(workers.values()) == pods
            assert is_sound(cpus, workers, 1, required, slices, (leader, size))


@pytest.mark.parametrize("seed", range(200, 210))
def test_a_preferred_level_holds_whenever_requiring_it_would_work(seed):
    rng = random.Random(seed)
    for _ in range(TREES_PER_SEED):
        capacity, level, pods = site(random_nodes(rng, 8)), rng.choice(LEVELS), rng.randint(1, 8)
        strict = outcome(capacity, ask(pods, {"required": level}))
        assert isinstance(strict, Unplaced) or outcome(capacity, ask(pods, {"preferred": level})) == strict


@pytest.mark.parametrize("seed", range(300, 330))
def test_capacity_kept_up_through_changes_equals_capacity_built_afresh(seed):
    rng = random.Random(seed)
    levels = rng.choice([LEVELS, LEVELS, LEVELS[:2]])
    cpus = random_nodes(rng, 10)
    paths, kept, booked, foreign = list(cpus), site(cpus, levels), [], []
    hosts = {path: node(path, cpu) for path, cpu in cpus.items()}
    for _ in range(80):
        path, action = rng.choice(paths), rng.random()
        name = path.rpartition("/")[2]
        if action < 0.04:
            hosts.pop(path, None)
            kept.set_node(name, None)
        elif action < 0.2:
            hosts[path] = node(path, rng.randint(0, 8), **rng.choice(NODE_STATES))
            add(kept, hosts[path])
        elif action < 0.35:
            foreign.append(name)
            kept.add_foreign(name, {"cpu": 700})
        elif action < 0.5 and foreign:
            kept.add_foreign(foreign.pop(rng.randrange(len(foreign))), {"cpu": -700})
        elif action < 0.75 and booked:
            kept.actual.book([booked.pop(rng.randrange(len(booked)))], -1)

        fresh = site({}, levels)
        for host in hosts.values():
            add(fresh, host)
        fresh.actual.book(booked)
        for name in foreign:
            fresh.add_foreign(name, {"cpu": 700})
        asks = [ask(rng.randint(1, 4), {rng.choice(["required", "preferred"]): rng.choice(levels)}, rng.randint(1, 3))]
        if rng.random() < 0.3:
            asks = [ask(count, {"preferred": "rack", "podSetGroupName": "g"}, name=f"s{count}") for count in (1, 2)]
        assert place(kept.cleared, asks) == place(fresh.cleared, asks)
        found = place(kept.actual, asks)
        assert found == place(fresh.actual, asks)
        if not isinstance(found, Unplaced):
            assert kept.actual.has_room(found)
            kept.actual.book(found)
            booked += found
