"""Conversion to and from v1beta1: each difference by example, and the whole by objects drawn from the schemas."""

import copy

import pytest
import yaml
from aiohttp.test_utils import TestClient, TestServer

from pykueue.api import keys
from pykueue.api.crds import custom_resource_definitions
from pykueue.api.v1beta1 import ConversionError, convert, obsolete_fields, upgraded
from pykueue.api.v1beta1.conversion import ASSIGNMENTS
from pykueue.api.v1beta1.definitions import (
    StoredVersionError,
    conversion_route,
    definitions_replacing,
    definitions_serving_v1beta1,
    listed_versions,
    served_versions,
)
from pykueue.controller.webhooks import server
from tests.api.drawn_objects import CRDS, NAMES, ROUTE, drawn_object, schema


def make(kind, version, fields):
    return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, **yaml.safe_load(f"{{{fields}}}")}


def pruned(value, node, path=""):
    """The fields that the API server would drop."""
    if isinstance(value, list):
        return [each for item in value for each in pruned(item, node["items"], path)]
    if not isinstance(value, dict) or "properties" not in node:
        return []
    known = node["properties"]
    inner = [each for name in value if name in known for each in pruned(value[name], known[name], f"{path}.{name}")]
    return [f"{path}.{name}" for name in value if name not in known] + inner


@pytest.mark.parametrize("kind", NAMES)
def test_a_round_trip_through_v1beta1_loses_nothing(kind):
    for seed in range(150):
        obj = drawn_object(kind, "v1beta2", seed)
        untouched = copy.deepcopy(obj)
        old = convert(obj, "v1beta1")
        assert pruned(old, schema(kind, "v1beta1")) == [], seed
        assert convert(old, "v1beta2") == obj == untouched, seed


@pytest.mark.parametrize("kind", NAMES)
def test_every_v1beta1_object_has_a_current_form_that_then_stays(kind):
    for seed in range(150):
        old = drawn_object(kind, "v1beta1", seed)
        new = convert(old, "v1")
        assert pruned(new, schema(kind, "v1")) == [], seed
        assert convert(convert(new, "v1beta1"), "v1") == new, seed
        if not conversion_route(CRDS[kind]):
            assert new == old | {"apiVersion": "kueue.x-k8s.io/v1"}, seed


ASSIGNED = "status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [block, rack], %s}}]}}"
BOTH_WAYS = [
    ("ClusterQueue", "spec: {cohort: a}", "spec: {cohortName: a}"),
    ("LocalQueue", "status: {flavorUsage: [{name: f}]}", "status: {flavorsUsage: [{name: f}]}"),
    (
        "Workload",
        "status: {accumulatedPastExexcutionTimeSeconds: 4}",
        "status: {accumulatedPastExecutionTimeSeconds: 4}",
    ),
    (
        "Workload",
        "spec: {priorityClassName: a, priorityClassSource: scheduling.k8s.io/priorityclass}",
        "spec: {priorityClassRef: {group: scheduling.k8s.io, kind: PriorityClass, name: a}}",
    ),
    (
        "Workload",
        ASSIGNED % "domains: [{values: [b, r1], count: 2}, {values: [b, r2], count: 2}]",
        ASSIGNED % "slices: [{domainCount: 2, podCounts: {universal: 2},"
        " valuesPerLevel: [{universal: b}, {individual: {prefix: r, roots: ['1', '2']}}]}]",
    ),
    ("MultiKueueCluster", "spec: {kubeConfig: {location: a}}", "spec: {clusterSource: {kubeConfig: {location: a}}}"),
    (
        "MultiKueueCluster",
        "spec: {kubeConfig: {location: '', locationType: Secret}, clusterProfileRef: {name: a}}",
        "spec: {clusterSource: {clusterProfileRef: {name: a}}}",
    ),
]


@pytest.mark.parametrize(("kind", "old", "new"), BOTH_WAYS)
def test_fields_that_moved(kind, old, new):
    old, new = make(kind, "v1beta1", old), make(kind, "v1", new)
    assert (convert(old, "v1"), convert(new, "v1beta1"), obsolete_fields(old)) == (new, old, [])


@pytest.mark.parametrize(
    ("kind", "old", "new", "dropped"),
    [
        ("ClusterQueue", "spec: {cohort: a, cohortName: b}", "spec: {cohortName: a}", ["spec.cohortName"]),
        (
            "ClusterQueue",
            "spec: {admissionChecks: [a, b, a], admissionChecksStrategy: {admissionChecks: [{name: c}]}}",
            "spec: {admissionChecksStrategy: {admissionChecks: [{name: a}, {name: b}]}}",
            ["spec.admissionChecksStrategy"],
        ),
        ("ClusterQueue", "spec: {admissionChecks: [], admissionChecksStrategy: {}}", "spec: {}", []),
        (
            "ClusterQueue",
            "spec: {flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: Preempt}}",
            "spec: {flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}}",
            [],
        ),
        ("AdmissionCheck", "spec: {retryDelayMinutes: 5}", "spec: {}", ["spec.retryDelayMinutes"]),
        ("Workload", "spec: {priorityClassName: a, priorityClassSource: ''}", "spec: {}", ["spec.priorityClassName"]),
        ("Queue", "spec: {clusterQueue: a}", "spec: {clusterQueue: a}", []),
    ],
)
def test_old_forms_that_do_not_come_back(kind, old, new, dropped):
    old = make(kind, "v1beta1", old)
    assert upgraded(old) == make({"Queue": "LocalQueue"}.get(kind, kind), "v1", new)
    assert obsolete_fields(old) == dropped


def test_newer_fields_follow_their_pod_set_through_an_edit():
    slices = "podsetSliceRequiredTopologyConstraints: [{topology: rack, size: 2}]"
    sets = [f"{{name: a, topologyRequest: {{{slices}}}}}", "{name: b, topologyRequest: {}}"]
    old = convert(make("Workload", "v1", f"metadata: {{}}, spec: {{podSets: [{sets[0]}, {sets[1]}]}}"), "v1beta1")
    old["spec"]["podSets"].reverse()
    assert convert(old, "v1") == make("Workload", "v1", f"metadata: {{}}, spec: {{podSets: [{sets[1]}, {sets[0]}]}}")


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"spec.preemptionGates": 3}', '{"spec.active": false}', "[" * 5000], ids=len
)
def test_a_spoilt_annotation_brings_nothing_in(text):
    old = make("Workload", "v1beta1", "spec: {}") | {"metadata": {"annotations": {keys.NEWER_FIELDS: text}}}
    assert convert(old, "v1") == make("Workload", "v1", "metadata: {}, spec: {}")


@pytest.mark.parametrize(
    ("obj", "blamed"),
    [
        (make("ClusterQueue", "v1alpha2", ""), "apiVersion"),
        (make(None, "v1beta1", ""), "kind"),
        (make("ClusterQueue", "v1beta1", "spec: {admissionChecks: budget}"), "spec.admissionChecks"),
        (
            make("Workload", "v1beta1", "spec: {priorityClassName: a, priorityClassSource: [b]}"),
            "spec.priorityClassSource",
        ),
        (make("Workload", "v1beta1", ASSIGNED % "domains: [{values: [b], count: 1}]"), f"{ASSIGNMENTS}.domains"),
    ],
)
def test_what_cannot_be_converted_names_its_field(obj, blamed):
    with pytest.raises(ConversionError) as caught:
        upgraded(obj)
    assert str(caught.value).startswith(f"{blamed}: ")


def stored_as(crds, *versions):
    return [crd | {"status": {"storedVersions": list(versions)}} for crd in crds]


def test_v1beta1_is_served_where_it_is_already_until_told_otherwise():
    plain, serving = custom_resource_definitions(), definitions_serving_v1beta1(ROUTE)
    assert definitions_replacing([], ROUTE) == definitions_replacing(plain, ROUTE) == plain
    assert definitions_replacing(plain, ROUTE, serve_v1beta1=True) == definitions_replacing(serving, ROUTE) == serving
    retired = definitions_replacing(stored_as(serving, "v1beta2"), ROUTE, serve_v1beta1=False)
    assert (listed_versions(retired[0]), served_versions(retired[0])) == (
        ["v1", "v1beta2", "v1beta1"],
        ["v1", "v1beta2"],
    )
    assert not any(map(conversion_route, retired))
    assert definitions_replacing(retired, ROUTE) == retired


@pytest.mark.parametrize(("stored", "serve"), [("v1beta1", False), ("v1alpha1", None), ("v1alpha1", True)])
def test_stored_objects_are_never_made_unreadable(stored, serve):
    with pytest.raises(StoredVersionError, match=f"stored as {stored}; .*pykueue migrate"):
        definitions_replacing(stored_as(CRDS.values(), stored, "v1beta2"), ROUTE, serve_v1beta1=serve)


async def test_the_webhook_answers_reviews_and_refuses_anything_else():
    def queue(version, weight):
        return make("LocalQueue", version, f"spec: {{fairSharing: {{weight: {weight}}}}}")

    async with TestClient(TestServer(server.application({}))) as client:

        async def answer(*objects):
            request = {"uid": "u", "desiredAPIVersion": "kueue.x-k8s.io/v1", "objects": objects}
            return (await (await client.post("/convert", json={"request": request})).json())["response"]

        assert await answer(queue("v1beta1", 2), queue("v1beta2", 2)) == {
            "uid": "u",
            "result": {"status": "Success"},
            "convertedObjects": [queue("v1", "'2'"), queue("v1", 2)],
        }
        assert (await answer(queue("v9", 2)))["result"]["message"].startswith("apiVersion: 'v9'")
        assert (await answer({}))["result"]["status"] == "Failure"
        assert (await client.post("/convert", data=b"[")).status == 400
