import msgspec
import pytest

from pykueue.api.config.settings import DeviceClassMapping
from pykueue.api.devices import ResourceClaim
from pykueue.api.workload import Workload
from pykueue.queueing.convert import Requests, WorkloadConverter
from pykueue.queueing.devices.counting import DeviceCounter, Source
from pykueue.queueing.devices.inventory import Inventory
from pykueue.scheduler import FlavorResource

GPU = "x.io/gpu"
CLAIM = {"spec": {"devices": {"requests": [{"exactly": {"deviceClassName": "gpu", "count": 2}}]}}}
CONVERTER = WorkloadConverter(device_resources=frozenset([GPU]))


def workload(*counts, limits=None, **status):
    spec = {"containers": [{"resources": {"limits": limits}}], "resourceClaims": [{"resourceClaimName": "s"}]}
    pod_sets = [{"name": f"p{n}", "count": count, "template": {"spec": spec}} for n, count in enumerate(counts)]
    return msgspec.convert({"metadata": {"namespace": "n"}, "spec": {"podSets": pod_sets}, "status": status}, Workload)


def counted(workload):
    claims = {"n/s": msgspec.convert(CLAIM, ResourceClaim)}
    counter = DeviceCounter([DeviceClassMapping(GPU, ("gpu",))], Inventory(), {}.get, claims.get)
    return counter.count(workload, CONVERTER.requests(workload, (), lambda _: None).pod_sets)


@pytest.mark.parametrize(
    ("counts", "limits", "expected"),
    [((5,), None, ["2"]), ((1, 4), None, ["2", None]), ((0, 4), None, ["0", "2"]), ((3,), {GPU: 1}, ["5"])],
    ids=["one pod set", "two pod sets", "the first has no pods", "beside each pod's own"],
)
def test_a_workload_is_charged_once_for_a_claim(counts, limits, expected):
    count = counted(workload(*counts, limits=limits))
    assert [each.resources.get(GPU) for each in Requests(tuple(count.pod_sets), ()).as_requests()] == expected
    assert Source("claim", "n/s") in count.sources


def test_fewer_pods_still_need_the_whole_claim():
    (pod_set,) = counted(workload(5, limits={"cpu": 1})).pod_sets
    assert pod_set.amounts(2) == {"cpu": 2000, GPU: 2}


def test_pods_that_have_ended_give_back_nothing_of_the_claim():
    assignment = {"name": "p0", "count": 4, "flavors": {"cpu": "f", GPU: "f"}, "resourceUsage": {"cpu": 4, GPU: 2}}
    reserved = {"type": "QuotaReserved", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    running = workload(
        4,
        admission={"clusterQueue": "q", "podSetAssignments": [assignment]},
        conditions=[{**reserved, "reason": "QuotaReserved", "message": ""}],
        reclaimablePods=[{"name": "p0", "count": 3}],
    )
    assert CONVERTER.reserved(running).usage == {FlavorResource("f", "cpu"): 1000, FlavorResource("f", GPU): 2}
