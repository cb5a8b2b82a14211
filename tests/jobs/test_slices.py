import msgspec
import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.workload import AdmissionCheckState, PodSetUpdate, ReclaimablePods
from pykueue.controller.jobs.ungating import pods_to_ungate
from pykueue.jobs import Additions, slices
from pykueue.queueing.admitted_pods import read_admitted_pod
from pykueue.queueing.draft import Draft
from pykueue.queueing.job_rules import note_reclaimable
from tests.jobs.builders import ELASTIC, NOON, admitted, after, job, with_conditions, workload

GATE = {"name": keys.ELASTIC_JOB}


def piece(name, replaces="", *, holds=False, finished=False):
    made = workload(job(annotations=ELASTIC))
    links = {keys.WORKLOAD_SLICE_REPLACEMENT_FOR: f"ns/{replaces}"} if replaces else {}
    made = replace(made, metadata=replace(made.metadata, name=name, uid=name, annotations=links))
    return with_conditions(admitted(made) if holds else made, *["Finished"] * finished)


@pytest.mark.parametrize(
    ("chain", "holder", "waiting", "replaced", "stale"),
    [
        ([piece("a")], "", "a", "", ""),
        ([piece("z", holds=True), piece("a", "z")], "z", "a", "", ""),
        ([piece("z", holds=True), piece("a", "z", holds=True)], "a", "", "z", ""),
        ([piece("z"), piece("a", "z")], "", "a", "z", ""),
        ([piece("z", holds=True), piece("y", "z", holds=True), piece("a", "y")], "y", "a", "z", ""),
        ([piece("z", holds=True), piece("a", "z"), piece("b", "z")], "z", "b", "", "a"),
        ([piece("a", holds=True), piece("b")], "a", "", "", "b"),
        ([piece("a", holds=True, finished=True)], "", "", "", ""),
    ],
)
def test_two_slices_stay_at_most(chain, holder, waiting, replaced, stale):
    for order in (chain, chain[::-1]):
        found = slices.classify(order)
        groups = ([found.holder], [found.waiting], found.replaced, found.stale)
        assert ["".join(each.metadata.name for each in group if each) for group in groups] == [
            holder,
            waiting,
            replaced,
            stale,
        ]


def test_a_successor_is_not_tied_to_the_running_flavor():
    waiting = job(annotations=ELASTIC)
    holder, running = (
        admitted(workload(waiting)),
        after(waiting, waiting.start([Additions(2, node_selector={"a": "b"})])),
    )
    running.body["spec"]["parallelism"] = 5
    new = slices.successor(workload(running), holder)
    assert new.metadata.annotations[keys.WORKLOAD_SLICE_REPLACEMENT_FOR] == holder.metadata.key
    assert new.spec.pod_sets[0].count == 5
    assert "nodeSelector" not in new.spec.pod_sets[0].template["spec"]
    assert running.body["spec"]["template"]["spec"]["nodeSelector"] == {"a": "b"}


@pytest.mark.parametrize(("parallelism", "count", "grows"), [(1, 3, False), (3, 5, False), (4, 6, True)])
def test_pods_given_back_are_not_taken_again_after_a_scale_down(parallelism, count, grows):
    holder = admitted(workload(job(annotations=ELASTIC, parallelism=5)))
    holder = replace(holder, status=replace(holder.status, reclaimable_pods=(ReclaimablePods("main", 2),)))
    resized = job(annotations=ELASTIC, parallelism=parallelism)
    sizes = slices.sized_for(holder, resized.pod_sets(), resized.reclaimable_pods())
    assert (sizes[0].count, slices.grows(holder, sizes)) == (count, grows)

    draft = Draft(replace(holder, spec=replace(holder.spec, pod_sets=sizes)), 0)
    note_reclaimable(draft, resized)
    assert draft.workload.status.reclaimable_pods == (ReclaimablePods("main", 2),)


def slice_pod(name, *, gated=True, phase="Pending", **spec):
    spec["schedulingGates"] = [{"name": "other"}, *[GATE] * gated]
    meta = {"name": name, "labels": {keys.PODSET: "main"}}
    return read_admitted_pod(msgspec.json.encode({"metadata": meta, "spec": spec, "status": {"phase": phase}}))


@pytest.mark.parametrize(
    ("pods", "opened"),
    [
        ([slice_pod("c"), slice_pod("b"), slice_pod("a")], "ab"),
        ([slice_pod("a"), slice_pod("b"), slice_pod("c", gated=False)], "a"),
        ([slice_pod("a"), slice_pod("b"), slice_pod("c", gated=False, phase="Succeeded")], "ab"),
        ([slice_pod("a"), *(slice_pod(name, gated=False) for name in "xyz")], ""),
        ([slice_pod("a", nodeSelector={"pool": "old"}), slice_pod("b"), slice_pod("c")], "bc"),
    ],
)
def test_pods_are_let_through_up_to_the_admitted_count(pods, opened):
    update = PodSetUpdate("main", node_selector={"pool": "new"})
    check = AdmissionCheckState("provision", "Ready", NOON, pod_set_updates=(update,))
    found = list(pods_to_ungate(admitted(workload(job(annotations=ELASTIC)), (check,)), pods))
    assert "".join(pod.metadata.name for pod, _ in found) == opened
    for _, patch in found:
        assert patch["spec"] == {"schedulingGates": [{"name": "other"}], "nodeSelector": {"pool": "new"}}
