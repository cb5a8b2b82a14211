import pytest

from pykueue.api import keys
from pykueue.api.core import Toleration
from pykueue.api.topology import TopologyAssignment
from pykueue.jobs import Additions, Field, templates
from pykueue.jobs.additions import additions_for
from tests.jobs.builders import ELASTIC, admitted, job, pod_spec, workload


def test_restoring_undoes_an_addition():
    original = {"metadata": {"labels": {"app": "x"}}, "spec": pod_spec(tolerations=[{"key": "gpu", "value": "1"}])}
    template = templates.copy_of(original)
    tolerations = [Toleration("gpu", "Equal", "1"), Toleration("spot", "Exists")]
    templates.add_to(template, Additions(1, {"a": "b"}, {"c": "d"}, {"e": "f"}, tolerations, ["gate"]))
    assert [each["key"] for each in template["spec"]["tolerations"]] == ["gpu", "spot"]
    assert templates.gates_of(template) == ["gate"]
    templates.restore(template, original)
    assert template == original


def test_a_repeated_variable_keeps_its_first_place_and_last_value():
    env = [{"name": "A", "value": "1"}, {"name": "B"}, {"name": "A", "value": "2"}]
    copy = templates.for_workload(Field({"spec": {"containers": [{"env": env}]}}))
    assert copy["spec"]["containers"][0]["env"] == [{"name": "A", "value": "2"}, {"name": "B"}]


@pytest.mark.parametrize("annotations", [{}, ELASTIC])
def test_a_template_copied_from_a_started_job_is_admitted_like_a_fresh_one(annotations):
    [additions] = additions_for(admitted(workload(job(annotations=annotations))), {}.get)
    labels = dict.fromkeys((keys.PODSET, keys.LOCAL_QUEUE_NAME, keys.CLUSTER_QUEUE_NAME), "earlier")
    notes = dict.fromkeys((keys.WORKLOAD, keys.WORKLOAD_SLICE_NAME), "earlier")
    copied, fresh = {"metadata": {"labels": labels, "annotations": notes}}, {}
    templates.add_gates(copied, "mine", keys.TOPOLOGY, keys.ELASTIC_JOB)
    templates.add_gates(fresh, "mine", *([keys.ELASTIC_JOB] if annotations else []))
    for template in (copied, fresh):
        templates.add_to(template, additions)
    assert copied == fresh


@pytest.mark.parametrize(
    ("asked", "implied"),
    [({}, True), ({keys.PODSET_REQUIRED_TOPOLOGY: "rack"}, False), ({keys.PODSET_UNCONSTRAINED_TOPOLOGY: "f"}, False)],
)
def test_a_placed_pod_set_is_gated(asked, implied):
    waiting = workload(job(template={"metadata": {"annotations": asked}, "spec": pod_spec()}))
    (placed,) = additions_for(admitted(waiting, topology_assignment=TopologyAssignment(("rack",), ())), {}.get)
    (unplaced,) = additions_for(admitted(waiting), {}.get)
    assert (placed.gates, unplaced.gates) == ([keys.TOPOLOGY], [])
    assert (keys.PODSET_UNCONSTRAINED_TOPOLOGY in placed.annotations) == implied
