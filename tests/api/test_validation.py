"""Names, gates, queues and flavors. Each case lists the paths that are blamed."""

import msgspec
import pytest
import yaml

from pykueue.api import validation
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.keys import ADMISSION_GATED_BY
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.validation import validate_cluster_queue, validate_cohort, validate_gates, validate_resource_flavor

GROUP = "spec.resourceGroups[0]"
QUOTA = f"{GROUP}.flavors[0].resources[0]"


def make(kind, text="", **spec):
    return msgspec.convert({"spec": yaml.safe_load(f"{{{text}}}") | spec}, kind)


def group(covered="cpu", flavors="f", listed=None, **quota):
    resources = [{"name": name, "nominalQuota": 4, **quota} for name in (listed or covered).split()]
    return {
        "coveredResources": covered.split(),
        "flavors": [{"name": name, "resources": resources} for name in flavors.split()],
    }


def many(prefix, number):
    return " ".join(f"{prefix}-{index}" for index in range(number))


def paths(violations):
    return [violation.path for violation in violations]


@pytest.mark.parametrize(
    ("predicate", "valid", "invalid"),
    [
        (validation.is_dns_label, ["a", "0-a", "a" * 63], ["", "A", "a.b", "-a", "a\n", "a" * 64]),
        (validation.is_dns_subdomain, ["a.b-c", "a" * 253], ["", "a..b", "a_b", "a" * 254]),
        (validation.is_label_value, ["", "A_b.c"], ["a b", "a-", "é", "a" * 64]),
        (validation.is_qualified_name, ["Cpu", "a.b/C_d"], ["", "/a", "a/", "A/b", "a/b/c", "a/" + "b" * 64]),
    ],
)
def test_names(predicate, valid, invalid):
    assert [name for name in valid + invalid if predicate(name)] == valid


@pytest.mark.parametrize(
    ("new", "old", "problem"),
    [
        ("", None, None),
        ("a.io/x, a.io/y/z", None, None),
        ("budget", None, "not a controller's name"),
        ("a.io/x y", None, "not a controller's name"),
        ("a.io/x,", None, "empty entry"),
        ("a.io/x,a.io/x", None, "repeated"),
        ("a.io/" + "x" * 59, None, "too long"),
        ("a.io/y", "a.io/x,a.io/y", None),
        ("budget", "budget,a.io/x", None),
        ("a.io/x", "", "only be removed"),
        ("a.io/x,a.io/x", "a.io/x", "repeated"),
    ],
)
def test_gates(new, old, problem):
    found = validate_gates({ADMISSION_GATED_BY: new}, None if old is None else {ADMISSION_GATED_BY: old})
    assert [problem in violation.message for violation in found] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("groups", "blamed"),
    [
        ([group("cpu memory", "f g", borrowingLimit=0, lendingLimit="4000m"), group("a.io/gpu", "h")], []),
        ([group("a/b/c")], [f"{GROUP}.coveredResources[0]"]),
        ([group(), group(flavors="g")], ["spec.resourceGroups[1].coveredResources[0]"]),
        ([group(), group("memory")], ["spec.resourceGroups[1].flavors[0].name"]),
        ([group(listed="memory")], [f"{QUOTA}.name"]),
        ([group(nominalQuota=-1, borrowingLimit="-1m")], [f"{QUOTA}.nominalQuota", f"{QUOTA}.borrowingLimit"]),
        ([group(nominalQuota="9" * 200, lendingLimit=1)], [f"{QUOTA}.nominalQuota"]),
    ],
)
def test_resource_groups(groups, blamed):
    assert paths(validate_cluster_queue(make(ClusterQueue, resourceGroups=groups, cohortName="pool"))) == blamed
    assert paths(validate_cohort(make(Cohort, resourceGroups=groups, parentName="pool"))) == blamed


@pytest.mark.parametrize(
    ("groups", "blamed"),
    [
        ([group(lendingLimit="4001m")], [f"{QUOTA}.lendingLimit"]),
        ([group(many("r", 8), many("f", 64))], []),
        ([group(many("r", 9), many("f", 57))], [GROUP]),
        ([group(name, many(name, 52)) for name in "abcde"], ["spec.resourceGroups"]),
        ([group(many(name, 52), name) for name in "abcde"], ["spec.resourceGroups"]),
    ],
)
def test_limits_that_bind_a_cluster_queue_but_not_a_cohort(groups, blamed):
    assert paths(validate_cluster_queue(make(ClusterQueue, resourceGroups=groups, cohortName="pool"))) == blamed
    assert validate_cohort(make(Cohort, resourceGroups=groups, parentName="pool")) == []


def test_limits_need_somebody_to_share_with():
    [queue] = validate_cluster_queue(make(ClusterQueue, resourceGroups=[group(lendingLimit=0)]))
    [cohort] = validate_cohort(make(Cohort, resourceGroups=[group(borrowingLimit=0)]))
    problem = "there is nobody to share quota with"
    assert str(queue) == f"{QUOTA}.lendingLimit: {problem}; set spec.cohortName, or remove the limit"
    assert str(cohort) == f"{QUOTA}.borrowingLimit: {problem}; set spec.parentName, or remove the limit"


@pytest.mark.parametrize(("weight", "valid"), [(0, True), ("2n", True), ("1n", False), ("1e-99", False), (-1, False)])
def test_weights(weight, valid):
    blamed = [] if valid else ["spec.fairSharing.weight"]
    assert paths(validate_cluster_queue(make(ClusterQueue, fairSharing={"weight": weight}))) == blamed
    assert paths(validate_cohort(make(Cohort, fairSharing={"weight": weight}))) == blamed


@pytest.mark.parametrize(
    ("selector", "blamed"),
    [
        ("matchLabels: {a b: c}", "matchLabels"),
        ("matchLabels: {a: b c}", "matchLabels[a]"),
        ("matchExpressions: [{key: a b, operator: Exists}]", "matchExpressions[0].key"),
        ("matchExpressions: [{key: a, operator: Gt, values: ['1']}]", "matchExpressions[0].operator"),
        ("matchExpressions: [{key: a, operator: In}]", "matchExpressions[0].values"),
        ("matchExpressions: [{key: a, operator: Exists, values: [b]}]", "matchExpressions[0].values"),
        ("matchExpressions: [{key: a, operator: In, values: [b c]}]", "matchExpressions[0].values[0]"),
    ],
)
def test_namespace_selectors(selector, blamed):
    queue = make(ClusterQueue, f"namespaceSelector: {{{selector}}}")
    assert paths(validate_cluster_queue(queue)) == [f"spec.namespaceSelector.{blamed}"]


def test_a_check_names_the_queues_own_flavors_unless_neither_changed():
    def queue(flavors, on_flavors, text=""):
        strategy = {"admissionChecks": [{"name": "budget", "onFlavors": on_flavors}]}
        return make(ClusterQueue, text, resourceGroups=[group(flavors=flavors)], admissionChecksStrategy=strategy)

    blamed = ["spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]"]
    stale = queue("f", ["g"])
    assert paths(validate_cluster_queue(stale)) == blamed
    assert paths(validate_cluster_queue(queue("f", ["g"], "stopPolicy: Hold"), stale)) == []
    assert paths(validate_cluster_queue(queue("f h", ["g"]), stale)) == blamed
    assert paths(validate_cluster_queue(queue("f", ["g", "f"]), stale)) == blamed


def test_the_concurrent_admission_policy_is_fixed():
    queue = make(ClusterQueue, "concurrentAdmissionPolicy: {migration: {mode: RetainFirstAdmission}}")
    assert paths(validate_cluster_queue(queue, make(ClusterQueue))) == ["spec.concurrentAdmissionPolicy"]


@pytest.mark.parametrize(
    ("spec", "blamed"),
    [
        ("nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]", []),
        ("nodeTaints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]", ["nodeTaints[1]"]),
        ("nodeTaints: [{key: a b, value: c d, effect: NoSchedule}]", ["nodeTaints[0].key", "nodeTaints[0].value"]),
        ("nodeLabels: {pool: a b}", ["nodeLabels[pool]"]),
        ("tolerations: [{operator: Exists}, {key: a b}]", ["tolerations[1].key"]),
    ],
)
def test_flavors(spec, blamed):
    assert paths(validate_resource_flavor(make(ResourceFlavor, spec))) == [f"spec.{path}" for path in blamed]


def test_an_invalid_spec_that_is_left_alone_does_not_block_an_update():
    for validate, stored in [
        (validate_cluster_queue, make(ClusterQueue, "fairSharing: {weight: -1}")),
        (validate_cohort, make(Cohort, "fairSharing: {weight: -1}")),
        (validate_resource_flavor, make(ResourceFlavor, "nodeLabels: {a b: c}")),
    ]:
        assert (len(validate(stored)), validate(stored, stored)) == (1, [])


def test_a_users_text_is_escaped_and_cut():
    text = "\x1b[2J\n" + "x" * 10_000
    lines = [str(found) for found in validate_resource_flavor(make(ResourceFlavor, nodeLabels={text: text}))]
    assert [line.isprintable() and len(line) < 500 for line in lines] == [True, True]
