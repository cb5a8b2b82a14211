import msgspec
import pytest
import yaml

from pykueue.api.keys import ADMISSION_GATED_BY, ELASTIC_JOB
from pykueue.api.validation import validate_workload
from pykueue.api.workload import Workload

TIME = "2026-01-01T00:00:00Z"
ELASTIC = {ELASTIC_JOB: "true"}


def load(fields):
    return yaml.safe_load(f"{{{fields}}}")


def workload(*pod_sets, annotations=None, **status):
    spec = {"podSets": [load(pod_set) for pod_set in pod_sets or ["count: 4"]]}
    return msgspec.convert({"metadata": {"annotations": annotations or {}}, "spec": spec, "status": status}, Workload)


def true(type):
    return [{"type": type, "status": "True", "reason": "Yes", "message": "", "lastTransitionTime": TIME}]


def reserved(*pod_sets, assignment="", reclaimable=None, **rest):
    given = {"count": 4, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "2"}} | load(assignment)
    return workload(
        *pod_sets,
        conditions=true("QuotaReserved"),
        admission={"clusterQueue": "q", "podSetAssignments": [given]},
        reclaimablePods=[] if reclaimable is None else [{"name": "main", "count": reclaimable}],
        **rest,
    )


def checked(state, update):
    updates = [{"name": "main"} | load(update)]
    return workload(
        admissionChecks=[{"name": "c", "state": state, "lastTransitionTime": TIME, "podSetUpdates": updates}]
    )


def blamed(new, old=None):
    return [violation.path for violation in validate_workload(new, old)]


@pytest.mark.parametrize(
    ("template", "path"),
    [
        ("metadata: {creationTimestamp: null, annotations: {Example.com/a: b c}}, spec: {containers: null}", None),
        ("spec: {containers: [{resources: {requests: {cpu: 0.5, memory: 0}}}]}", None),
        ("spec: {containers: [{resources: {requests: {cpu: -1}}}]}", "spec.containers[0].resources.requests[cpu]"),
        ("spec: {containers: [{resources: {limits: {pods: 1}}}]}", "spec.containers[0].resources.limits[pods]"),
        ("spec: {initContainers: [{resources: {limits: {cpu: x}}}]}", "spec.initContainers[0].resources.limits[cpu]"),
        ("spec: {resources: {requests: {memory: 1GB}}}", "spec.resources.requests[memory]"),
        ("spec: {overhead: {cpu: much}}", "spec.overhead[cpu]"),
        ("spec: {containers: {name: main}}", "spec.containers"),
        ("spec: {tolerations: [{key: 5}]}", "spec.tolerations[0].key"),
        ("metadata: {labels: {team: a b}}", "metadata.labels[team]"),
        ("metadata: {annotations: {a b: c}}", "metadata.annotations"),
        pytest.param(f"metadata: {{annotations: {{a: {'x' * 2**18}}}}}", "metadata.annotations", id="large"),
    ],
)
def test_templates(template, path):
    assert blamed(workload(f"template: {{{template}}}")) == ([f"spec.podSets[0].template.{path}"] if path else [])


@pytest.mark.parametrize(
    ("new", "path"),
    [
        (workload("name: a", "name: b, minCount: 1"), None),
        (workload("name: a, minCount: 1", "name: b, minCount: 1"), "spec.podSets[1].minCount"),
        (workload("minCount: 1", annotations=ELASTIC), "spec.podSets[0].minCount"),
        (workload("topologyRequest: {podSetSliceSize: 1, podSetSliceRequiredTopology: rack}"), None),
        (workload("topologyRequest: {podSetSliceSize: 1}"), "spec.podSets[0].topologyRequest"),
        (workload("topologyRequest: {podSetSliceRequiredTopology: rack}"), "spec.podSets[0].topologyRequest"),
        (workload(annotations={ADMISSION_GATED_BY: "budget"}), f"metadata.annotations[{ADMISSION_GATED_BY}]"),
    ],
)
def test_creation(new, path):
    assert blamed(new) == ([path] if path else [])


@pytest.mark.parametrize(
    ("new", "path"),
    [
        (reserved(reclaimable=4), None),
        (reserved(assignment="count: 0"), None),
        (workload(conditions=true("x" * 64)), "conditions[0].type"),
        (workload(conditions=true("QuotaReserved")), "admission"),
        (reserved(assignment="name: other"), "admission.podSetAssignments[0].name"),
        (reserved(assignment="count: 3"), "admission.podSetAssignments[0].resourceUsage[cpu]"),
        (reserved(reclaimable=5), "reclaimablePods[0].count"),
        (workload(reclaimablePods=[{"name": "other", "count": 1}]), "reclaimablePods[0].name"),
        (checked("Ready", "name: other"), "admissionChecks[0].podSetUpdates[0].name"),
        (checked("Ready", "labels: {a: b c}"), "admissionChecks[0].podSetUpdates[0].labels[a]"),
        (checked("Ready", "annotations: {a b: c}"), "admissionChecks[0].podSetUpdates[0].annotations"),
        (checked("Ready", "nodeSelector: {a b: c}"), "admissionChecks[0].podSetUpdates[0].nodeSelector"),
        (checked("Ready", "tolerations: [{key: a b}]"), "admissionChecks[0].podSetUpdates[0].tolerations[0].key"),
        (workload(clusterName="east"), "clusterName"),
    ],
)
def test_a_first_status(new, path):
    assert blamed(new, workload()) == ([f"status.{path}"] if path else [])


AS_TYPED = "template: {spec: {containers: [{resources: {requests: {cpu: 0.5}}}, {image: a}]}}"
AS_REWRITTEN = """template: {metadata: {creationTimestamp: null},
    spec: {containers: [{resources: {requests: {cpu: 500m}}}, {image: a, resources: {}}]}}"""
INVALID = "template: {metadata: {labels: {a b: c}}}"


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        (workload(), workload("count: 9", "name: b"), None),
        (workload(INVALID), workload(INVALID, conditions=true("Finished")), None),
        (workload("minCount: 1"), workload("minCount: 1", annotations=ELASTIC), "spec.podSets[0].minCount"),
        (reserved(), reserved("count: 3"), None),
        (reserved(), reserved("count: 5"), "spec.podSets[0].count"),
        (reserved(), reserved("count: 4", "name: b"), "spec.podSets"),
        (reserved(AS_TYPED), reserved(AS_REWRITTEN), None),
        (reserved(AS_TYPED), reserved(AS_TYPED.replace("image: a", "image: b")), "spec.podSets[0]"),
        (reserved(AS_TYPED), reserved(AS_TYPED.replace("0.5", "0.6")), "spec.podSets[0]"),
        (reserved(reclaimable=2), workload(), None),
        (reserved(), reserved(assignment="resourceUsage: {cpu: 2000m}, delayedTopologyRequest: Ready"), None),
        (reserved(), reserved(assignment="flavors: {cpu: g}"), "status.admission"),
        (
            workload(conditions=true("QuotaReserved")),
            workload(conditions=true("QuotaReserved") + true("Evicted")),
            None,
        ),
        (reserved(reclaimable=2), reserved(reclaimable=3), None),
        (reserved(reclaimable=2), reserved(reclaimable=1), "status.reclaimablePods"),
        (reserved(reclaimable=2), reserved(), "status.reclaimablePods"),
        (reserved(reclaimable=2), reserved(annotations=ELASTIC), "status.reclaimablePods"),
        (reserved("count: 2", reclaimable=2), reserved("count: 2", annotations=ELASTIC), None),
        (checked("Pending", ""), checked("Ready", "labels: {a: b}"), None),
        (checked("Ready", ""), checked("Ready", "labels: {a: b}"), "status.admissionChecks[0].podSetUpdates"),
        (workload(nominatedClusterNames=["east"]), workload(clusterName="east"), None),
    ],
)
def test_updates(old, new, path):
    assert blamed(new, old) == ([path] if path else [])
