"""Reading nodes and pods, ungating by rank, and telling when a node has failed."""

import msgspec
import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.core import Toleration
from pykueue.api.domains import HOSTNAME, encode
from pykueue.api.topology import TopologyRequest
from pykueue.api.workload import (
    Admission,
    PodSet,
    PodSetAssignment,
    UnhealthyNode,
    Workload,
    WorkloadSpec,
    WorkloadStatus,
)
from pykueue.queueing.nodes import read_node, read_pod
from pykueue.queueing.ungating import BadOffset, assignments_of, health_of, selectors_for
from tests.support.rehearsal import host

RANKED = TopologyRequest(pod_index_label="index")
OURS = {keys.WORKLOAD: "w", keys.PODSET_REQUIRED_TOPOLOGY: "rack"}
TAINTED = {"taints": [{"key": "spot", "effect": "NoExecute"}]}


def pod(name, index=None, *, to="", on="", phase="Pending", annotations=OURS, deleting=False, **labels):
    """Gated, unless it was sent `to` a node."""
    labels = {keys.PODSET: "main", **labels} | ({} if index is None else {"index": str(index)})
    meta = {"name": name, "namespace": "ns", "labels": labels, "annotations": annotations}
    meta |= {"deletionTimestamp": "2030-01-01T00:00:00Z"} if deleting else {}
    spec = {"nodeSelector": {HOSTNAME: to}} if to else {"schedulingGates": [{"name": keys.TOPOLOGY}]}
    spec |= {"nodeName": on, "containers": [{"name": "c", "resources": {"requests": {"cpu": "1500m", "memory": "0"}}}]}
    return read_pod(msgspec.json.encode({"metadata": meta, "spec": spec, "status": {"phase": phase}}))


def workload(request=RANKED, others=(), unhealthy=()):
    """Ranks 0 and 1 are on node a, and 2 and 3 on node b."""
    assignment = PodSetAssignment(topology_assignment=encode((HOSTNAME,), ((("a",), 2), (("b",), 2))))
    status = WorkloadStatus(
        admission=Admission("q", (assignment,)), unhealthy_nodes=tuple(map(UnhealthyNode, unhealthy))
    )
    return Workload(spec=WorkloadSpec((*others, PodSet(count=4, topology_request=request))), status=status)


def steered(*pods):
    return [(each, each.owned) for each in pods if each.owned]


def sent(workload, *pods):
    (assignment,) = assignments_of(workload)
    return {
        pod.metadata.name: selector[HOSTNAME] for pod, selector in selectors_for(workload, assignment, steered(*pods))
    }


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([pod("x", 3), pod("y", 1)], {"x": "b", "y": "a"}),
        ([pod("x", 3), pod("y", 2, to="b")], {"x": "b"}),
        ([pod("x", 3), pod("ended", 3, to="b", phase="Failed")], {"x": "b"}),
        ([pod("x", 3), pod("leaving", 3, deleting=True)], {"x": "b"}),
        ([pod("x", 3), pod("other", 3, **{keys.PODSET: "other"})], {"x": "b"}),
        ([pod("x", 3, annotations=OURS | {keys.POD_INDEX_OFFSET: "2"})], {"x": "a"}),
        # From here on, ranks are unsound, so the first vacancies are filled.
        ([pod("x", 3), pod("y")], {"x": "a", "y": "a"}),
        ([pod("x", 3), pod("y", 3)], {"x": "a", "y": "a"}),
        ([pod("x", 4)], {"x": "a"}),
        ([pod("x", "-3")], {"x": "a"}),
        ([pod("x", 3), pod("y", 0, to="b")], {"x": "a"}),
        ([pod("x", 9), pod("y", 8), pod("z", 7)], {"z": "a", "y": "a", "x": "b"}),
        ([pod("x"), pod("y"), pod("1", to="a"), pod("2", to="a"), pod("3", to="b", deleting=True)], {"x": "b"}),
    ],
)
def test_where_gated_pods_go(pods, expected):
    assert sent(workload(), *pods) == expected


@pytest.mark.parametrize(("sub_group", "index", "node"), [(0, 1, "a"), (1, 0, "b"), (0, 2, "a"), (2, 0, "a")])
def test_sub_groups_are_ranked_one_after_another(sub_group, index, node):
    request = replace(RANKED, sub_group_index_label="job", sub_group_count=2)
    assert sent(workload(request), pod("x", index, job=str(sub_group))) == {"x": node}


def test_workers_are_numbered_on_from_their_leader():
    request = replace(RANKED, pod_set_group_name="g")
    group = workload(request, [PodSet("leader", topology_request=request)])
    assert sent(group, pod("x", 2), pod("y", 4)) == {"x": "a", "y": "b"}


def test_a_pod_for_a_failed_node_stays_gated():
    assert sent(workload(unhealthy=["b"]), pod("x", 0), pod("y", 2)) == {"x": "a"}


@pytest.mark.parametrize("b", [host("b", {}, spec=TAINTED), host("b", {}, ready="False")], ids=["tainted", "not-ready"])
def test_a_successor_stays_gated_while_its_troubled_node_still_runs_a_sibling(b):
    pods = steered(pod("x", 0), pod("sibling", 2, to="b", on="b"), pod("successor", 3))
    (assignment,) = assignments_of(workload())
    found = health_of([assignment], pods, {"a": host("a", {}), "b": b}.get, lambda _: ())
    assert not found.failed
    assert [pod.metadata.name for pod, _ in selectors_for(workload(), assignment, pods, found.troubled)] == ["x"]


def test_an_offset_that_is_no_number_stops_ungating():
    with pytest.raises(BadOffset, match="pod-index-offset of its pods is 'one'"):
        sent(workload(), pod("x", 0, annotations=OURS | {keys.POD_INDEX_OFFSET: "one"}))


def health(b, *pods, tolerations=()):
    hosts = {"a": host("a", {}), "b": b, "c": host("c", {})}
    found = health_of(list(assignments_of(workload())), steered(*pods), hosts.get, lambda _: tolerations)
    return found.failed, [pod.metadata.name for pod in found.stuck]


@pytest.mark.parametrize(
    ("b", "pods", "failed", "stuck"),
    [
        (host("b", {}, spec={"unschedulable": True}), [pod("x", to="b")], [], []),
        (None, [pod("x", to="b", on="b")], ["b"], []),
        (replace(host("b", {}), ready=None), [pod("x", to="b", on="b")], ["b"], []),
        (host("b", {}, ready="Unknown"), [], ["b"], []),
        (host("b", {}, ready="False"), [pod("x", to="b", on="b"), pod("y", to="b"), pod("gated")], [], ["y"]),
        (host("b", {}, ready="False"), [pod("x", to="b", on="b", deleting=True)], ["b"], []),
        (host("b.internal", {}, ready="False"), [pod("x", to="b", on="b.internal")], [], []),
        (host("b", {}, spec=TAINTED), [pod("x", to="b"), pod("y", to="a")], ["b"], ["x"]),
        (host("b", {}), [pod("x", to="c"), pod("y", to="vanished")], [], ["x"]),
    ],
)
def test_when_a_node_has_failed(b, pods, failed, stuck):
    assert health(b, *pods) == (failed, stuck)


@pytest.mark.parametrize(("seconds", "failed"), [(None, []), (60, ["b"])])
def test_only_a_lasting_toleration_keeps_a_tainted_node(seconds, failed):
    toleration = Toleration("spot", toleration_seconds=seconds)
    assert health(host("b", {}, spec=TAINTED), tolerations=[toleration]) == (failed, [])


@pytest.mark.parametrize(
    ("each", "counts"),
    [
        (pod("x", to="a", on="a", annotations={}), True),
        (pod("x", to="a", on="a", annotations={}, deleting=True), True),
        (pod("x", to="a", on="a", annotations={keys.WORKLOAD: "not-placed"}), True),
        (pod("x", to="a", on="a", annotations={keys.PODSET_REQUIRED_TOPOLOGY: "rack"}), True),
        (pod("x", to="a", on="a"), False),
        (pod("x", to="a", annotations={}), False),
        (pod("x", to="a", on="a", annotations={}, phase="Succeeded"), False),
    ],
)
def test_which_pods_are_foreign(each, counts):
    assert each.foreign == (("a", (("cpu", 1500), ("pods", 1))) if counts else None)


def test_a_heartbeat_changes_nothing_that_is_kept():
    def at(time):
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": time}
        meta = {"name": "a", "resourceVersion": time[-3:-1], "annotations": {"seen": time}}
        return read_node(msgspec.json.encode({"metadata": meta, "status": {"conditions": [ready], "images": [time]}}))

    assert at("2030-01-01T00:00:10Z").host == at("2030-01-01T00:00:20Z").host
