"""Balanced placement. Kueue's recorded scenarios are replayed in `tests/scheduler/test_recordings.py`."""

import random
from itertools import combinations

import pytest

from pykueue.api.domains import HOSTNAME
from pykueue.scheduler import Policy
from pykueue.scheduler.topology import Unplaced
from pykueue.scheduler.topology.balance import tightest_subset
from tests.topology.sites import ask, layers, outcome, site

BALANCED = Policy(balanced_placement=True)
RACK = {"preferred": "rack"}


@pytest.mark.parametrize(
    ("cpus", "pods", "expected"),
    [
        ({"b/r1/a": 9, "b/r2/b": 9}, 11, {"a": 6, "b": 5}),
        ({"b/r1/a": 8, "b/r1/b": 4, "b/r2/c": 4, "b/r2/d": 4, "b/r2/e": 4}, 12, {"c": 4, "d": 4, "e": 4}),
        ({"b1/r1/a": 9, "b1/r2/b": 9, "b2/r1/c": 9, "b2/r1/d": 9}, 12, {"c": 6, "d": 6}),
    ],
    ids=["over-racks", "the-more-even-rack", "the-block-that-needs-one-rack"],
)
def test_pods_are_spread_evenly(cpus, pods, expected):
    assert outcome(site(cpus, policy=BALANCED), ask(pods, RACK)) == expected


def test_a_leader_joins_its_balanced_workers():
    group = RACK | {"podSetGroupName": "g"}
    capacity = site({"b/r/a": 10, "b/r/b": 10}, policy=BALANCED)
    assert outcome(capacity, ask(12, group), ask(1, group, name="leader")) == [{"a": 6, "b": 6}, {"a": 1}]


def test_the_subset_is_the_fewest_and_then_the_tightest():
    rng = random.Random(1)
    for _ in range(500):
        room = {domain: rng.randint(1, 12) for domain in range(rng.randint(1, 8))}
        wanted = rng.randint(1, sum(room.values()))
        subsets = (each for size in range(1, len(room) + 1) for each in combinations(room.values(), size))
        best = min((len(each), sum(each)) for each in subsets if sum(each) >= wanted)
        chosen = tightest_subset(room, wanted)
        assert (len(chosen), sum(room[domain] for domain in chosen)) == best


def test_it_places_whatever_packing_places_and_overfills_no_node():
    rng, placed = random.Random(2), 0
    for _ in range(300):
        cpus = {f"b{rng.randrange(2)}/r{rng.randrange(3)}/n{n}": rng.randint(0, 9) for n in range(rng.randint(1, 9))}
        size, level = rng.choice([1, 2]), rng.choice(["block", "rack", HOSTNAME])
        wish = {"preferred": level, "podSetGroupName": "g"} | (layers((HOSTNAME, size)) if size > 1 else {})
        asks = [ask(size * rng.randint(2, 9), wish), ask(1, wish, cpu=rng.randint(1, 3), name="leader")]
        asks = asks[: rng.randint(1, 2)]
        found = outcome(site(cpus, policy=BALANCED), *asks)
        assert isinstance(found, Unplaced) == isinstance(outcome(site(cpus), *asks), Unplaced)
        if not isinstance(found, Unplaced):
            placed += 1
            parts = list(zip(asks, found if len(asks) > 1 else [found], strict=True))
            assert all(sum(part.values()) == each.pods for each, part in parts)
            for path, cpu in cpus.items():
                name = path.rpartition("/")[2]
                assert sum(part.get(name, 0) * each.needs.amounts[0][1] for each, part in parts) <= 1000 * cpu
    assert placed > 150
