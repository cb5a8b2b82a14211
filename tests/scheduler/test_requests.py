from fractions import Fraction

import msgspec
import pytest

from pykueue.api.core import LimitRangeItem, RuntimeClass
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.queues import ClusterQueueSpec
from pykueue.api.workload import Workload
from pykueue.queueing.convert import WorkloadConverter, admission_of
from pykueue.queueing.requests import ResourceRules, Transformation
from pykueue.scheduler import Policy, Scheduler

MAX = 2**63 - 1
_BOXED = {"nodeSelector": {"pool": "spot"}, "tolerations": [{"key": "boxed", "operator": "Exists"}]}
RUNTIMES = {
    name: msgspec.convert({"metadata": {"name": name}, **fields}, RuntimeClass)
    for name, fields in {"kata": {"overhead": {"podFixed": {"cpu": "250m"}}}, "boxed": {"scheduling": _BOXED}}.items()
}


def container(requests=None, limits=None, **fields):
    return {"name": "c", "resources": {"requests": requests, "limits": limits}, **fields}


def sidecar(requests):
    return container(requests, restartPolicy="Always")


def pod(*containers, init=(), **fields):
    return {"containers": list(containers), "initContainers": list(init), **fields}


def workload(spec, count=1, **status):
    pod_set = {"name": "main", "count": count, "template": {"spec": spec}}
    body = {"metadata": {"name": "w", "namespace": "n"}, "spec": {"podSets": [pod_set]}, "status": status}
    return msgspec.convert(body, Workload)


def demand(subject, ranges=(), **rules):
    items = msgspec.convert(ranges, list[LimitRangeItem])
    return WorkloadConverter(ResourceRules(**rules)).requests(subject, items, RUNTIMES.get)


def charged(spec, ranges=(), **rules):
    found = demand(workload(spec), ranges, **rules)
    assert not found.problems
    return dict(found.pod_sets[0].pod.requests)


def per_container(**fields):
    return {"type": "Container", **fields}


def per_pod(**fields):
    return {"type": "Pod", **fields}


ONE = container({"cpu": 1})

PODS = {
    "runtime class overhead": (pod(ONE, runtimeClassName="kata"), {"cpu": 1250}),
    "own overhead wins": (pod(ONE, runtimeClassName="kata", overhead={"x": 1}), {"cpu": 1000, "x": 1}),
    "missing runtime class": (pod(ONE, runtimeClassName="gone"), {"cpu": 1000}),
    "limit stands in": (pod(container({"cpu": 1}, {"cpu": 2, "x": 3})), {"cpu": 1000, "x": 3}),
    "containers add up": (pod(ONE, ONE, init=[sidecar({"cpu": 1})]), {"cpu": 3000}),
    "largest init container": (pod(ONE, init=[container({"cpu": 3}), container({"cpu": 2})]), {"cpu": 3000}),
    "earlier sidecar runs beside init": (pod(ONE, init=[sidecar({"cpu": 1}), container({"cpu": 3})]), {"cpu": 4000}),
    "later sidecar does not": (pod(ONE, init=[container({"cpu": 3}), sidecar({"cpu": 1})]), {"cpu": 3000}),
    "maximum is per resource": (
        pod(container({"cpu": 2, "x": 1}), init=[container({"cpu": 1, "x": 5})]),
        {"cpu": 2000, "x": 5},
    ),
    "pod level replaces, then overhead": (
        pod(ONE, resources={"requests": {"cpu": 4, "memory": 5, "hugepages-2Mi": 6, "x": 7}}, overhead={"cpu": 1}),
        {"cpu": 5000, "memory": 5, "hugepages-2Mi": 6},
    ),
    "rounded up once": (pod(*[container({"cpu": "400u", "x": "400m"})] * 3), {"cpu": 2, "x": 2}),
    "negative is zero": (pod(container({"x": -1})), {"x": 0}),
    "saturates": (pod(*[container({"x": "7Ei"})] * 2), {"x": MAX}),
    "plain decimal": (pod(container({"cpu": 0.1})), {"cpu": 100}),
}


@pytest.mark.parametrize(("spec", "expected"), PODS.values(), ids=PODS)
def test_one_pod(spec, expected):
    assert charged(spec) == expected


DEFAULTS = {
    "default request": (pod(container()), [per_container(defaultRequest={"x": 1}, default={"x": 2})], {"x": 1}),
    "default limit stands in": (pod(container()), [per_container(default={"x": 2})], {"x": 2}),
    "own request wins": (pod(container({"x": 3})), [per_container(defaultRequest={"x": 1})], {"x": 3}),
    "own limit wins, as in a real pod": (
        pod(container(limits={"x": 3})),
        [per_container(defaultRequest={"x": 1})],
        {"x": 3},
    ),
    "init containers too": (pod(container({"x": 1}), init=[container()]), [per_container(default={"x": 2})], {"x": 2}),
    "first default": (
        pod(container()),
        [per_container(defaultRequest={"x": 1}), per_container(defaultRequest={"x": 2, "y": 3})],
        {"x": 1, "y": 3},
    ),
    "pod default needs the field": (pod(ONE), [per_pod(defaultRequest={"cpu": 2})], {"cpu": 1000}),
}


@pytest.mark.parametrize(("spec", "ranges", "expected"), DEFAULTS.values(), ids=DEFAULTS)
def test_limit_range_defaults(spec, ranges, expected):
    assert charged(spec, ranges) == expected


def rule(source, *, replace=False, multiply_by="", **outputs):
    return Transformation(source, {name: Fraction(factor) for name, factor in outputs.items()}, replace, multiply_by)


RULES = {
    "excluded by prefix": (["g"], [], {"mem": 10}),
    "retain": ([], [rule("gpu", credit=3)], {"gpu": 2, "mem": 10, "credit": 6}),
    "replace": ([], [rule("gpu", replace=True, credit=3)], {"mem": 10, "credit": 6}),
    "multiplied": ([], [rule("mem", replace=True, multiply_by="gpu", total=1)], {"gpu": 2, "total": 20}),
    "multiplier not requested": ([], [rule("mem", replace=True, multiply_by="x", total=1)], {"gpu": 2, "total": 10}),
    "multiplier excluded": (["gpu"], [rule("mem", replace=True, multiply_by="gpu", total=1)], {"total": 20}),
    "excluded input": (["gpu"], [rule("gpu", credit=1)], {"mem": 10}),
    "gains are summed exactly": ([], [rule("gpu", c="0.1"), rule("mem", c="0.08")], {"gpu": 2, "mem": 10, "c": 1}),
    "negative sum takes nothing away": ([], [rule("gpu", mem=-1)], {"gpu": 2, "mem": 10}),
    "added to a kept request": ([], [rule("gpu", mem=1)], {"gpu": 2, "mem": 12}),
    "outputs are final": (["c"], [rule("gpu", c=1), rule("c", d=1)], {"gpu": 2, "mem": 10, "c": 2}),
}


@pytest.mark.parametrize(("excluded", "rules", "expected"), RULES.values(), ids=RULES)
def test_exclusions_and_transformations(excluded, rules, expected):
    spec = pod(container({"gpu": 2, "mem": 10}))
    assert charged(spec, excluded_prefixes=tuple(excluded), transformations=tuple(rules)) == expected


PROBLEMS = {
    "request above limit": (pod(container({"x": 2}, {"x": 1})), [], "container c requests more x than its limit of 1"),
    "above a default limit": (pod(container({"x": 2})), [per_container(default={"x": 1})], "than its limit of 1"),
    "pod request above limit": (
        pod(resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}}),
        [],
        "the pod requests more cpu",
    ),
    "limit above the smallest max": (
        pod(container({"x": 1}, {"x": 3})),
        [per_container(max={"x": 5}), per_container(max={"x": 2})],
        "container c has more x than the LimitRange maximum of 2",
    ),
    "request below the largest min": (
        pod(container({"x": 1}, {"x": 3})),
        [per_container(min={"x": 2}), per_container(min={"x": 1})],
        "container c has less x than the LimitRange minimum of 2",
    ),
    "pod total above max": (pod(ONE, ONE, overhead={"cpu": 1}), [per_pod(max={"cpu": 2})], "the pod has more cpu"),
    "pod total below min": (pod(ONE), [per_pod(min={"cpu": 2})], "the pod has less cpu"),
    "not a quantity": (pod(container({"cpu": "two"})), [], "'two' is not a quantity"),
    "not a pod": ({"containers": 3}, [], "its template cannot be read"),
}


@pytest.mark.parametrize(("spec", "ranges", "problem"), PROBLEMS.values(), ids=PROBLEMS)
def test_a_pod_that_could_never_be_created_is_a_problem(spec, ranges, problem):
    (found,) = demand(workload(spec), ranges).problems
    assert found.startswith("pod set main: ")
    assert problem in found


def test_ranges_compare_only_what_both_sides_name_and_ignore_ratios():
    ranges = [per_container(min={"x": 1}, max={"cpu": 1}, maxLimitRequestRatio={"y": 1}), per_pod(min={"x": 1})]
    assert charged(pod(container({"cpu": 1, "y": 1}, {"y": 9})), ranges) == {"cpu": 1000, "y": 1}


@pytest.mark.parametrize(
    ("reclaimable", "expected"),
    [
        (0, {"cpu": "1500m", "memory": "1536Mi", "ephemeral-storage": "3M", "x": "3k"}),
        (2, {"cpu": "500m", "memory": "512Mi", "ephemeral-storage": "1M", "x": "1k"}),
        (5, {"cpu": "0", "memory": "0", "ephemeral-storage": "0", "x": "0"}),
    ],
)
def test_totals_count_the_pods_still_needed_and_are_canonical(reclaimable, expected):
    spec = pod(container({"cpu": "0.5", "memory": "0.5Gi", "ephemeral-storage": "1e6", "x": 1000}))
    subject = workload(spec, 3, reclaimablePods=[{"name": "main", "count": reclaimable}])
    assert demand(subject).as_requests()[0].resources == expected


def test_pods_are_charged_where_covered_but_not_shown_as_a_request():
    quotas = [{"name": name, "nominalQuota": 9} for name in ("cpu", "pods")]
    group = {"coveredResources": ["cpu", "pods"], "flavors": [{"name": "f", "resources": quotas}]}
    scheduler, subject = Scheduler(Policy()), workload(pod(ONE), 3)
    scheduler.set_flavor("f", ResourceFlavorSpec())
    scheduler.set_cluster_queue("q", msgspec.convert({"resourceGroups": [group]}, ClusterQueueSpec))
    scheduler.put(WorkloadConverter().pending(subject, "q", demand(subject)), 0)

    (reserve,) = scheduler.settle(0)
    assert admission_of(reserve).pod_set_assignments[0].resource_usage == {"cpu": "3", "pods": "3"}
    assert demand(subject).as_requests()[0].resources == {"cpu": "3"}


@pytest.mark.parametrize(("count", "reclaimable", "expected"), [(3, 0, 10), (5, 2, 10), (3, 1, 6), (3, 3, 0)])
def test_a_reservation_is_charged_as_admitted_and_scaled_down(count, reclaimable, expected):
    reserved = {"type": "QuotaReserved", "status": "True", "reason": "R", "message": ""}
    assignment = {"name": "main", "count": 3, "flavors": {"x": "f"}, "resourceUsage": {"x": 10}}
    subject = workload(
        pod(container({"x": 99})),
        count,
        conditions=[{**reserved, "lastTransitionTime": "2025-01-01T00:00:00Z"}],
        admission={"clusterQueue": "q", "podSetAssignments": [assignment]},
        reclaimablePods=[{"name": "main", "count": reclaimable}],
    )
    assert WorkloadConverter().reserved(subject).usage == {("f", "x"): expected}


@pytest.mark.parametrize(("state", "vetoed"), [("Pending", 0), ("Ready", 0), ("Retry", 1), ("Rejected", 1)])
def test_a_check_that_says_no_is_a_veto(state, vetoed):
    check = {"name": "c", "state": state, "lastTransitionTime": "2025-01-01T00:00:00Z"}
    subject = workload(pod(ONE), admissionChecks=[check])
    assert WorkloadConverter().pending(subject, "q", demand(subject)).check_failed == vetoed


@pytest.mark.parametrize(
    ("containers", "resources", "expected"),
    [
        ([container({"cpu": 1})] * 2, {"limits": {"cpu": 8}}, {"cpu": 2000}),
        ([container(limits={"cpu": 1})], {"limits": {"cpu": 8}}, {"cpu": 1000}),
        ([container({"cpu": 1})], {"limits": {"cpu": 8}, "requests": {"cpu": 3}}, {"cpu": 3000}),
        ([container({"cpu": 1})], {"limits": {"cpu": 8, "memory": 64}}, {"cpu": 1000, "memory": 64}),
        ([container(limits={"hugepages-2Mi": 2})], {"limits": {"hugepages-2Mi": 4}}, {"hugepages-2Mi": 4}),
        ([container()], {"limits": {"cpu": 8}}, {"cpu": 8000}),
    ],
)
def test_a_pod_level_limit_stands_in_only_for_what_no_container_requests(containers, resources, expected):
    assert charged(pod(*containers, resources=resources)) == expected


def test_a_limit_range_comes_too_late_to_change_a_pod_level_request():
    spec = pod(container(), resources={"limits": {"cpu": 8}})
    assert charged(spec, [per_container(defaultRequest={"cpu": 1})]) == {"cpu": 8000}


def test_a_runtime_class_adds_its_selector_and_tolerations():
    found = demand(workload(pod(container(), runtimeClassName="boxed", nodeSelector={"disk": "ssd"})))
    assert found.pod_sets[0].pod.node_selector == (("disk", "ssd"), ("pool", "spot"))
    assert [each.key for each in found.pod_sets[0].pod.tolerations] == ["boxed"] and not found.problems
    [problem] = demand(workload(pod(container(), runtimeClassName="boxed", nodeSelector={"pool": "a"}))).problems
    assert problem == "pod set main: its pods select pool=a, but RuntimeClass boxed needs pool=spot"
