import msgspec
import pytest

from pykueue.api.config.settings import CelSelector, DeviceClassMapping, DeviceQuantity, DeviceSelector, DeviceSource
from pykueue.api.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSliceSpec
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.workload import Workload
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.devices.counting import DeviceCounter, Source
from pykueue.queueing.devices.inventory import Inventory

COUNTER = DeviceSource(DeviceQuantity("memory", "gpu.io", DeviceSelector(CelSelector("true"))))
MAPPINGS = (
    DeviceClassMapping("x.io/gpu", ("small", "large", "absent")),
    DeviceClassMapping("x.io/nic", ("nic",)),
    DeviceClassMapping("x.io/memory", ("sliced",), (COUNTER,)),
)
CLAIM = {"name": "c", "resourceClaimTemplateName": "t"}
SHARED = {"name": "d", "resourceClaimName": "s"}
FAST = "device.attributes['gpu.io'].model == 'fast'"


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def exactly(device_class, count=1, *expressions, **fields):
    request = {"deviceClassName": device_class, "count": count, "selectors": selectors(*expressions), **fields}
    return {"name": "r", "exactly": request}


def either(*requests):
    return {"name": "r", "firstAvailable": [{"name": "r", **each["exactly"]} for each in requests]}


def add_class(inventory, name, year=2020, **spec):
    metadata = {"name": name, "creationTimestamp": f"{year}-01-01T00:00:00Z"}
    inventory.set_class(name, msgspec.convert({"metadata": metadata, "spec": spec}, DeviceClass))


def add_slice(inventory, name, *models, driver="gpu.io", pool=None, generation=1, **fields):
    devices = [{"attributes": {"gpu.io/model": {"string": model}}, **fields} for model in models]
    spec = {"driver": driver, "pool": {"name": pool or name, "generation": generation}, "devices": devices}
    inventory.set_slice(name, msgspec.convert(spec, ResourceSliceSpec))


@pytest.fixture
def inventory():
    inventory = Inventory()
    add_class(inventory, "small", selectors=selectors("device.driver == 'gpu.io'"), extendedResourceName="v.io/small")
    add_class(inventory, "unmapped", extendedResourceName="v.io/other")
    add_class(inventory, "sliced", extendedResourceName="v.io/sliced")
    add_slice(inventory, "a", "fast", "slow")
    add_slice(inventory, "b", "fast")
    add_slice(inventory, "c", "fast", driver="other.io")
    return inventory


def count(inventory, *requests, claims=(CLAIM,), limits=None, mappings=MAPPINGS, features=DEFAULT_FEATURES):
    spec = {"containers": [{"resources": {"limits": limits}}], "resourceClaims": claims}
    body = {"metadata": {"namespace": "n"}, "spec": {"podSets": [{"count": 5, "template": {"spec": spec}}]}}
    workload = msgspec.convert(body, Workload)
    template = msgspec.convert({"spec": {"spec": {"devices": {"requests": requests}}}}, ResourceClaimTemplate)
    shared = ResourceClaim(spec=template.spec.spec)
    pod_sets = WorkloadConverter().requests(workload, (), lambda _: None).pod_sets
    counter = DeviceCounter(mappings, inventory, {"n/t": template}.get, {"n/s": shared}.get, features)
    return counter.count(workload, pod_sets)


CHARGES = {
    "classes add up": (
        [exactly("small", 2), exactly("large", 3), exactly("nic")],
        {},
        {"x.io/gpu": 5, "x.io/nic": 1},
    ),
    "claims add up": ([exactly("small", 2)], {"claims": [CLAIM, CLAIM]}, {"x.io/gpu": 4}),
    "with an ordinary request": ([exactly("small")], {"limits": {"x.io/gpu": 1}}, {"x.io/gpu": 2}),
    "admin access": ([exactly("unmapped", allocationMode="All", adminAccess=True)], {}, {}),
    "alternatives": (
        [either(exactly("small", 2), exactly("large", 3), exactly("nic"))],
        {},
        {"x.io/gpu": 3, "x.io/nic": 1},
    ),
    "alternative without devices": ([either(exactly("small", 9, FAST), exactly("small"))], {}, {"x.io/gpu": 9}),
    "all": ([exactly("small", allocationMode="All")], {}, {"x.io/gpu": 3}),
    "enough match": ([exactly("small", 2, FAST)], {}, {"x.io/gpu": 2}),
    "extended resource": ([], {"limits": {"v.io/small": 2, "cpu": 1}}, {"x.io/gpu": 2, "cpu": 1000}),
    "extended and claimed": ([exactly("small")], {"limits": {"v.io/small": 2}}, {"x.io/gpu": 3}),
    "implicit name": ([], {"limits": {"deviceclass.resource.kubernetes.io/nic": 1}}, {"x.io/nic": 1}),
    "extended resources off": (
        [],
        {"limits": {"v.io/small": 2}, "features": Features(extended_resources=False)},
        {"v.io/small": 2},
    ),
    "unmapped extended resource": ([], {"limits": {"v.io/other": 2}}, {"v.io/other": 2}),
    "no mappings, no claims": ([], {"limits": {"v.io/small": 2}, "mappings": (), "claims": None}, {"v.io/small": 2}),
}


@pytest.mark.parametrize(("requests", "options", "expected"), CHARGES.values(), ids=CHARGES)
def test_what_one_pod_is_charged(inventory, requests, options, expected):
    found = count(inventory, *requests, **options)
    assert (found.problems, dict(found.pod_sets[0].pod.requests)) == ([], expected)


REFUSALS = {
    "no shared claim": ([], {"claims": [{"resourceClaimName": "u"}]}, "ResourceClaim u (resource.k8s"),
    "shared claim without mappings": ([], {"claims": [SHARED], "mappings": ()}, "ResourceClaim s is not mapped"),
    "empty claim": ([], {"claims": [{}]}, "set resourceClaimTemplateName or"),
    "unreadable claims": ([], {"claims": "gpu"}, "resourceClaims cannot be read"),
    "no template": ([], {"claims": [{"resourceClaimTemplateName": "u"}]}, "ResourceClaimTemplate u (resource.k8s"),
    "alternatives": ([either(exactly("small"), exactly("unmapped"))], {}, "t: alternative r: DeviceClass unmapped is"),
    "no alternative matches": ([either(exactly("small", 3, FAST))], {}, "no alternative has its devices"),
    "alternative of no size": ([either(exactly("small"), exactly("sliced"))], {}, "consumes the counter memory"),
    "empty request": ([{"name": "r"}], {}, "neither exactly nor firstAvailable"),
    "all of none": ([exactly("small", 1, "false", allocationMode="All")], {}, "All has no size yet"),
    "unknown mode": ([exactly("small", allocationMode="Some")], {}, "allocationMode Some is unknown"),
    "unmapped": ([exactly("unmapped")], {}, "DeviceClass unmapped is not mapped"),
    "no mappings": ([exactly("small")], {"mappings": ()}, "add it to resources.deviceClassMappings"),
    "partitionable": ([exactly("sliced")], {}, "none of the devices that match its selectors consumes"),
    "partitionable extended resource": ([], {"limits": {"v.io/sliced": 1}}, "charged by counter"),
    "class selectors apply too": ([exactly("small", 3, FAST)], {}, "it needs 3 devices"),
    "like requests compete": ([exactly("small", 2, FAST), exactly("small", 1, FAST)], {}, "it needs 3 devices"),
    "selector without a class": ([exactly("absent", 1, FAST)], {}, "DeviceClass absent does not exist"),
    "broken selector": ([exactly("small", 1, "1 +")], {}, "a selector cannot be evaluated: Syntax error"),
    "failing selector": ([exactly("small", 1, "device.colour == 1")], {}, "on some, a selector fails"),
    "costly selector": ([exactly("small", 1, "[1].all(a, [1].all(b, [1].all(c, true)))" + " " * 9000)], {}, "costly"),
}


@pytest.mark.parametrize(("requests", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_be_counted_is_refused(inventory, requests, options, reason):
    (problem,) = count(inventory, *requests, **options).problems
    assert problem.startswith("pod set main: ")
    assert reason in problem


def test_matches_follow_the_slices_of_each_pool_s_newest_generation(inventory):
    def satisfied():
        return not count(inventory, exactly("small", 3, FAST)).problems

    assert not satisfied()
    add_slice(inventory, "d", "fast")
    assert satisfied()
    add_slice(inventory, "e", "slow", pool="d", generation=2)
    assert not satisfied()
    inventory.set_slice("e", None)
    assert satisfied()


def test_a_device_that_can_be_shared_satisfies_any_count(inventory):
    add_slice(inventory, "d", "fast", allowMultipleAllocations=True)
    assert not count(inventory, exactly("small", 9, FAST)).problems


def test_of_several_classes_for_an_extended_resource_the_newest_counts(inventory):
    add_class(inventory, "nic", 2021, extendedResourceName="v.io/small")
    assert count(inventory, limits={"v.io/small": 1}).pod_sets[0].pod.requests == (("x.io/nic", 1),)


def test_a_count_names_what_it_was_made_from(inventory):
    assert count(inventory, claims=[], limits={"cpu": 1}).sources == set()
    assert count(inventory, exactly("small")).sources == {Source("template", "n/t")}
    assert count(inventory, exactly("absent", 1, FAST), limits={"v.io/new": 1}).sources == {
        Source("template", "n/t"),
        Source("class", "absent"),
        Source("resource", "v.io/new"),
        Source("slices"),
    }
