"""The rules of placement, each in its smallest form."""

import pytest

from pykueue.api.domains import HOSTNAME
from pykueue.scheduler.topology import Cause, Exclusion, Placed, Unplaced, joined, place
from tests.support.rehearsal import host
from tests.topology.sites import BLOCKS, add, ask, layers, node, outcome, site, spread

ONE_RACK, ONE_NODE, ANYWHERE = {"required": "rack"}, {"required": HOSTNAME}, {"unconstrained": True}
GROUP = {"required": "rack", "podSetGroupName": "g"}


@pytest.mark.parametrize(
    ("pods", "wish", "expected"),
    [
        (5, ONE_RACK, {"a": 4, "b": 1}),
        (3, ONE_NODE, {"c": 3}),
        (9, {"preferred": "rack"}, {"a": 4, "b": 2, "c": 3}),
        (7, {"preferred": HOSTNAME}, {"c": 3, "d": 3, "e": 1}),
        (3, ANYWHERE, {"c": 3}),
        (5, ANYWHERE, {"b": 2, "c": 2, "e": 1}),
        (5, {}, {"b": 2, "c": 2, "e": 1}),
        (5, ONE_RACK | ANYWHERE, {"a": 3, "b": 2}),
        (5, {"preferred": HOSTNAME} | ANYWHERE, {"b": 2, "c": 2, "e": 1}),
        (4, ONE_RACK | layers((HOSTNAME, 2)), {"c": 2, "d": 2}),
        (4, {"podSetSliceRequiredTopology": "rack", "podSetSliceSize": 4}, {"a": 2, "b": 2}),
        (8, layers(("rack", 4), (HOSTNAME, 2)), {"a": 2, "b": 2, "c": 2, "d": 2}),
        (5, ONE_RACK | layers((HOSTNAME, 2)), {"a": 4, "b": 1}),
    ],
)
def test_one_pod_set(pods, wish, expected):
    assert outcome(site(), ask(pods, wish)) == expected


def test_domains_are_listed_by_full_path_and_equal_rack_names_are_different_racks():
    capacity = site({"b2/r1/a": 2, "b1/r1/z": 2})
    assert list(outcome(capacity, ask(4, {"preferred": "rack"}))) == ["z", "a"]
    assert outcome(capacity, ask(4, ONE_RACK)).short == 2


@pytest.mark.parametrize(
    ("leader_cpu", "workers", "expected"),
    [(1, 5, [{"a": 1}, {"a": 3, "b": 2}]), (3, 4, [{"c": 1}, {"d": 3, "e": 1}])],
)
def test_a_leader_shares_its_workers_domain(leader_cpu, workers, expected):
    assert outcome(site(), ask(1, GROUP, leader_cpu, "leader"), ask(workers, GROUP)) == expected


def test_a_leader_that_fits_nowhere_is_one_pod_short():
    failure = outcome(site(), ask(1, GROUP, 5, "leader"), ask(2, GROUP))
    assert (failure.pods, failure.short) == (3, 1)


def test_pod_sets_are_placed_in_turn_and_leave_nothing_booked():
    capacity = site()
    assert outcome(capacity, ask(7, ONE_RACK), ask(7, ONE_RACK, name="second")).pod_set == "second"
    pod_sets = ask(4, ONE_RACK), ask(0, ONE_RACK, name="none"), ask(4, ONE_RACK, name="second")
    assert outcome(capacity, *pod_sets) == [{"a": 4}, {"c": 3, "e": 1}]
    assert outcome(capacity, ask(7, ONE_RACK)) == {"c": 3, "d": 3, "e": 1}


def test_without_a_hostname_level_a_rack_is_one_pool():
    capacity = site(levels=("block", "rack"))
    add(capacity, node("b1/r1/a", 4, spec={"taints": [{"key": "repair", "effect": "NoSchedule"}]}))
    assert outcome(capacity, ask(1, ONE_RACK, cpu=6)) == {"b1/r1": 1}


def test_a_failure_says_how_close_it_came_and_what_was_ruled_out():
    capacity = site()
    add(capacity, node("b1/r2/cold", 9, ready="Unknown"))
    add(capacity, node("b1/r2/fenced", 9, spec={"unschedulable": True}))
    add(capacity, node("b1/r2/tainted", 9, spec={"taints": [{"key": "repair", "effect": "NoSchedule"}]}))
    add(capacity, host("bare", {"cpu": 9}, pool="p", block="b1"))
    add(capacity, host("elsewhere", {"cpu": 9}, pool="other"))
    capacity.add_foreign("b", {"cpu": 1500})
    ruled_out = (
        (Exclusion(Cause.CORDONED), 1),
        (Exclusion(Cause.FULL, "cpu"), 1),
        (Exclusion(Cause.NOT_READY), 1),
        (Exclusion(Cause.TAINT, "repair"), 1),
        (Exclusion(Cause.UNLABELLED, "rack"), 1),
    )
    assert outcome(capacity, ask(9, ONE_RACK)) == Unplaced("main", "f", 9, "rack", (), ("b1", "r2"), 2, ruled_out)
    assert outcome(capacity, ask(14, ANYWHERE))[3:7] == ("", (), (), 3)


@pytest.mark.parametrize("wish", [ONE_RACK, {"preferred": HOSTNAME}, ANYWHERE, layers(("rack", 2)), GROUP])
def test_no_nodes_at_all(wish):
    failure = outcome(site({}), ask(2, wish), ask(1, wish, name="leader"))
    assert (failure.best, failure.short) == ((), 3 if wish is GROUP else 2)


@pytest.mark.parametrize(
    ("wish", "needs", "fault"),
    [
        ({"required": "zone"}, {}, "no level zone"),
        (ONE_NODE | layers(("rack", 2)), {}, "rack is wider than"),
        (layers((HOSTNAME, 2), ("rack", 1)), {}, "rack is not narrower"),
        (layers(("rack", 3), (HOSTNAME, 2)), {}, "cannot be cut into slices of 2"),
        (ONE_RACK, {"node_selector": [("rack", "r1"), ("rack", "r2")]}, "disagree on rack"),
    ],
)
def test_a_request_that_can_never_be_met(wish, needs, fault):
    assert fault in outcome(site(), ask(6, wish, **needs)).fault


def test_a_group_of_three_is_refused():
    assert "more than two" in outcome(site(), *(ask(1, GROUP, name=name) for name in "xyz")).fault


def affinity(*terms):
    return {"required_affinity": terms}


def rule(key, operator, *values):
    return [{"key": key, "operator": operator, "values": values}]


@pytest.mark.parametrize(
    ("needs", "expected"),
    [
        ({"node_selector": [("rack", "r2")]}, "c"),
        (affinity({"matchExpressions": rule(HOSTNAME, "NotIn", "b", "c")}), "d"),
        (affinity({"matchFields": rule("metadata.name", "In", "a")}), "a"),
        (affinity({}, {"matchExpressions": rule("rack", "In", "r2")}), "c"),
    ],
)
def test_selectors_narrow_the_nodes(needs, expected):
    assert outcome(site(), ask(2, ONE_NODE, **needs)) == {expected: 2}


@pytest.mark.parametrize(
    ("effect", "own", "of_flavor", "expected"),
    [
        ("PreferNoSchedule", [], [], "b"),
        ("NoSchedule", [], [], "c"),
        ("NoExecute", [{"key": "spot"}], [], "b"),
        ("NoExecute", [], [{"key": "spot"}], "b"),
        ("NoExecute", [{"key": "spot", "effect": "NoExecute", "tolerationSeconds": 60}], [], "c"),
    ],
)
def test_taints_must_be_tolerated_for_good(effect, own, of_flavor, expected):
    capacity = site(tolerations=of_flavor)
    add(capacity, node("b1/r1/b", 2, spec={"taints": [{"key": "spot", "effect": effect}]}))
    assert outcome(capacity, ask(2, ONE_NODE, tolerations=own)) == {expected: 2}


def test_of_two_nodes_with_one_hostname_only_one_counts():
    capacity = site({"b1/r1/a": 1})
    add(capacity, node("b1/r2/twin", 1, **{HOSTNAME: "a"}))
    assert outcome(capacity, ask(2, ANYWHERE)).short == 1


@pytest.mark.parametrize(
    ("wish", "remaining", "lost", "expected"),
    [
        (ONE_RACK, {"c": 3}, 2, {"c": 3, "d": 2}),
        (ONE_RACK, {"c": 3}, 5, None),
        (ONE_RACK, {}, 2, {"b": 2}),
        ({"preferred": "rack"}, {"c": 3}, 4, {"c": 3, "d": 3, "e": 1}),
        ({"preferred": "rack"}, {"f": 4}, 5, {"a": 4, "b": 1, "f": 4}),
        (layers(("rack", 4)), {"a": 4, "f": 3}, 1, {"a": 4, "f": 4}),
        (layers(("rack", 4), (HOSTNAME, 2)), {"a": 4, "c": 2}, 2, {"a": 4, "c": 2, "d": 2}),
        (layers(("block", 8), ("rack", 4)), {"f": 4}, 4, {"f": 4, "g": 4}),
        (ONE_RACK, {"gone": 1}, 1, None),
    ],
)
def test_further_pods_keep_to_the_level_and_complete_the_slices(wish, remaining, lost, expected):
    capacity, wanted = site(BLOCKS), ask(lost, wish)
    kept = Placed("main", "f", wanted.needs.amounts, (HOSTNAME,), tuple(((n,), pods) for n, pods in remaining.items()))
    capacity.actual.book([kept])
    found = place(capacity.actual, [wanted], {"main": kept})
    assert (None if isinstance(found, Unplaced) else spread(joined(capacity.actual, kept, found[0]))) == expected


def test_no_further_pods_while_a_remaining_node_is_cordoned():
    capacity, kept = site(), Placed("main", "f", (), (HOSTNAME,), ((("a",), 1),))
    add(capacity, node("b1/r1/a", 4, spec={"unschedulable": True}))
    assert "pods on a, which is" in outcome(capacity, ask(1, ONE_RACK), kept={"main": kept}).fault


def test_further_pods_avoid_the_failed_node_even_if_it_is_back():
    nothing = Placed("main", "f", (), (HOSTNAME,), ())
    assert outcome(site(), ask(2, ONE_NODE), kept={"main": nothing}, avoid=["b"]) == {"c": 2}
