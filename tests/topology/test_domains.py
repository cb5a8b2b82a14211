"""The stored form of an assignment."""

import random

import msgspec
import pytest

from pykueue.api.domains import HOSTNAME, MAX_SLICE_DOMAINS, MAX_SLICES, decode, encode
from pykueue.api.topology import TopologyAssignment


def on_nodes(names):
    return tuple(((name,), 1) for name in names)


def test_what_names_share_is_written_once():
    assert msgspec.to_builtins(encode((HOSTNAME,), ((("pool-a-1.lan",), 4), (("pool-a-2.lan",), 2))).slices) == (
        {
            "domainCount": 2,
            "valuesPerLevel": ({"individual": {"roots": ("1", "2"), "prefix": "pool-a-", "suffix": ".lan"}},),
            "podCounts": {"individual": (4, 2)},
        },
    )


@pytest.mark.parametrize("seed", range(20))
def test_any_domains_come_back_as_they_were(seed):
    rng = random.Random(seed)
    for _ in range(50):
        levels = rng.choice([(HOSTNAME,), ("block", "rack")])
        paths = {
            tuple("".join(rng.choices("ab-", k=rng.randint(0, 6))) for _ in levels): rng.choice([1, 1, 7])
            for _ in range(rng.randint(1, 30))
        }
        domains = tuple(paths.items())
        assert (
            decode(msgspec.json.decode(msgspec.json.encode(encode(levels, domains)), type=TopologyAssignment))
            == domains
        )


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"gke-training-cluster-pool-{n // 1000}-{n // 1000 * 2654435761 % 16**8:08x}-{n * 7919 % 16**4:04x}",
        lambda n: f"ip-10-{n % 7}-{n // 7 % 250}-{n // 1750}.us-west-2.compute.internal",
        lambda n: f"aks-gpu{n % 3}-12345678-vmss{n:06x}",
    ],
)
def test_50_000_nodes_take_well_under_the_size_of_an_object(name):
    domains = on_nodes(map(name, range(50_000)))
    stored = encode((HOSTNAME,), domains)
    assert len(stored.slices) <= MAX_SLICES
    assert len(msgspec.json.encode(stored)) < 1_300_000
    assert decode(stored) == domains


def test_a_slice_holds_no_more_than_the_schema_allows():
    stored = encode(("rack",), on_nodes(map(str, range(MAX_SLICE_DOMAINS + 1))))
    assert [part.domain_count for part in stored.slices] == [MAX_SLICE_DOMAINS, 1]


def test_one_domain_said_a_billion_times_is_not_expanded():
    part = {"domainCount": 10**9, "valuesPerLevel": [{"universal": "a"}], "podCounts": {"universal": 2}}
    assert decode(msgspec.convert({"levels": [HOSTNAME], "slices": [part]}, TopologyAssignment)) == (
        (("a",), 2 * 10**9),
    )
