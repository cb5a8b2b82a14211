"""The flavors of one pod set's resource groups must describe one node."""

import itertools
import random

import pytest

from pykueue.scheduler import WaitReason
from tests.support.rehearsal import Rehearsal, pod_set


def cluster_of(groups, labels):
    """`groups` is {resource: {flavor: quota}}."""
    cluster = Rehearsal()
    for flavor, its in labels.items():
        cluster.flavor(flavor, nodeLabels=its)
    listed = [
        {
            "coveredResources": [resource],
            "flavors": [{"name": name, "resources": [{"name": resource, "nominalQuota": n}]} for name, n in of.items()],
        }
        for resource, of in groups.items()
    ]
    cluster.queue("q", resourceGroups=listed)
    return cluster


def flavors_of(cluster, name):
    return cluster.grants[name][0].flavors if name in cluster.grants else None


POOLS = {"steady": {"pool": "steady"}, "spot": {"pool": "spot"}, "spot-only": {"pool": "spot"}}


@pytest.mark.parametrize(("wide", "narrow"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_job_takes_the_pool_that_has_both_and_then_waits_for_quota_there(wide, narrow):
    cluster = cluster_of({wide: {"steady": 8, "spot": 1}, narrow: {"spot-only": 4}}, POOLS)
    for name in ("first", "second"):
        cluster.submit(name, "q", pod_set({"cpu": 1, "gpu": 1}))
    assert flavors_of(cluster, "first") == {wide: "spot", narrow: "spot-only"}
    assert cluster.reasons == {"second": WaitReason.WAITING_FOR_QUOTA}
    cluster.finish("first")
    cluster.settle()
    assert flavors_of(cluster, "second") == {wide: "spot", narrow: "spot-only"}


def test_a_job_waits_with_the_reason_if_no_pool_has_both():
    cluster = cluster_of({"cpu": {"steady": 8}, "gpu": {"spot": 4}}, POOLS)
    cluster.submit("w", "q", pod_set({"cpu": 1, "gpu": 1}))
    assert cluster.reasons == {"w": WaitReason.NO_MATCHING_FLAVOR}
    assert "but the pods also need" in cluster.obstacles["w"][0].describe()


def test_one_term_of_the_affinity_must_suit_all_the_flavors():
    def term(**labels):
        return {"matchExpressions": [{"key": k, "operator": "In", "values": [v]} for k, v in labels.items()]}

    required = {"nodeSelectorTerms": [term(arch="arm", card="small"), term(arch="x86", card="big")]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    labels = {"arm": {"arch": "arm"}, "x86": {"arch": "x86"}, "big": {"card": "big"}}
    cluster = cluster_of({"cpu": {"arm": 1, "x86": 1}, "gpu": {"big": 1}}, labels)
    cluster.submit("w", "q", pod_set({"cpu": 1, "gpu": 1}, affinity=affinity))
    assert flavors_of(cluster, "w") == {"cpu": "x86", "gpu": "big"}


def test_a_job_starts_exactly_if_some_combination_agrees_and_has_room():
    for seed in range(200):
        rng = random.Random(seed)
        groups = {each: {f"{each}-{n}": rng.choice([1, 2]) for n in range(3)} for each in ("cpu", "gpu", "disk")}
        labels = {
            flavor: {key: rng.choice("xy") for key in "ab" if rng.random() < 0.7}
            for flavors in groups.values()
            for flavor in flavors
        }

        def agree(flavors, labels=labels):
            pairs = {pair for flavor in flavors for pair in labels[flavor].items()}
            return len(pairs) == len(dict(pairs))

        cluster, free = cluster_of(groups, labels), {flavor: n for of in groups.values() for flavor, n in of.items()}
        for name in "uvw":
            possible = any(agree(each) and all(map(free.get, each)) for each in itertools.product(*groups.values()))
            cluster.submit(name, "q", pod_set(dict.fromkeys(groups, 1)))
            chosen = list((flavors_of(cluster, name) or {}).values())
            assert bool(chosen) == possible and agree(chosen), seed
            for flavor in chosen:
                free[flavor] -= 1
