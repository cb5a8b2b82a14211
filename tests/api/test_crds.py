"""The generated CRDs, and what a real API server makes of them when no webhook is installed."""

import http.client
import json
import ssl
import subprocess
from itertools import count

import msgspec
import pytest
import yaml

from pykueue.api.crds import KINDS, custom_resource_definitions
from pykueue.local import ControlPlane

KIND = {kind.resource.kind: kind for kind in KINDS}
DEFINITION = {crd["spec"]["names"]["kind"]: crd for crd in custom_resource_definitions()}


def fields(schema, path):
    schema = schema.get("items", schema)
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(child, f"{path}.{name}")


def fields_of(kind):
    return dict(fields(DEFINITION[kind]["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""))


@pytest.mark.parametrize("kind", KIND)
def test_two_versions_share_one_schema_in_which_every_field_is_described(kind):
    v1, v1beta2 = DEFINITION[kind]["spec"]["versions"]
    assert v1 | {"name": "v1beta2", "storage": True} == v1beta2
    assert (v1["name"], v1["storage"]) == ("v1", False)
    undescribed = {path for path, schema in fields_of(kind).items() if not schema.get("description")}
    assert undescribed == {".apiVersion", ".kind", ".metadata"}


def test_only_a_cluster_queue_reports_borrowing():
    assert ".status.flavorsUsage.resources.borrowed" in fields_of("ClusterQueue")
    assert not any("borrowed" in path for path in fields_of("LocalQueue"))


class Server:
    def __init__(self, plane):
        token = yaml.safe_load(plane.admin_kubeconfig.read_text())["users"][0]["user"]["token"]
        tls = ssl.create_default_context(cafile=plane.ca_file)
        self.connection = http.client.HTTPSConnection(plane.url.removeprefix("https://"), context=tls)
        self.authorization = f"Bearer {token}"
        self.numbers = count()

    def call(self, method, path, body=None):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": self.authorization, "Content-Type": content_type}
        self.connection.request(method, path, body and json.dumps(body), headers)
        return json.load(self.connection.getresponse())

    def create(self, kind, spec):
        resource, name = KIND[kind].resource, f"object-{next(self.numbers)}"
        path = f"/apis/kueue.x-k8s.io/v1{'/namespaces/default' * resource.namespaced}/{resource.plural}"
        body = {"apiVersion": "kueue.x-k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": load(spec)}
        return f"{path}/{name}", self.call("POST", path, body)

    def patch(self, path, part, change):
        return self.call("PATCH", path + "/status" * (part == "status"), {part: load(change)})


def load(fields):
    return yaml.safe_load(f"{{{fields}}}")


def blamed(reply):
    """The first field that a write was refused for, or None if it was accepted."""
    if reply["kind"] != "Status":
        return None
    assert "evaluating rule" not in reply["message"]
    return reply["details"]["causes"][0]["field"]


@pytest.fixture(scope="module")
def server():
    with ControlPlane() as plane:
        kubectl = [plane.binary("kubectl"), "--kubeconfig", plane.admin_kubeconfig, "--cache-dir", plane.sandbox.folder]
        definitions = {"apiVersion": "v1", "kind": "List", "items": custom_resource_definitions()}
        subprocess.run([*kubectl, "create", "--filename=-"], input=json.dumps(definitions).encode(), check=True)
        subprocess.run([*kubectl, "wait", "crd", "--all", "--for=condition=Established"], check=True)
        server = Server(plane)
        yield server
        server.connection.close()


def groups(covered="cpu", quota="nominalQuota: 1"):
    flavor = f"{{name: f, resources: [{{name: cpu, {quota}}}]}}"
    return f"resourceGroups: [{{coveredResources: [{covered}], flavors: [{flavor}]}}]"


def levels(*labels):
    return f"levels: {json.dumps([{'nodeLabel': label} for label in labels])}"


def true(*types):
    since = {"status": "True", "reason": "Yes", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return f"conditions: {json.dumps([{'type': type, **since} for type in types])}"


def placed(values, pod_counts="{universal: 1}"):
    one_slice = f"{{domainCount: 2, valuesPerLevel: [{values}], podCounts: {pod_counts}}}"
    return f"admission: {{podSetAssignments: [{{topologyAssignment: {{levels: [rack], slices: [{one_slice}]}}}}]}}"


HOST = "kubernetes.io/hostname"
PODS = "podSets: [{template: {}}]"
ADMISSION = "admission: {clusterQueue: q, podSetAssignments: [{name: main}]}"
WORKLOAD_CLASS = "priority: 1, priorityClassRef: {group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: gold}"
POD_CLASS = "priority: 1, priorityClassRef: {group: scheduling.k8s.io, kind: PriorityClass, name: gold}"
PLACEMENT = "status.admission.podSetAssignments[0].topologyAssignment.slices"


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("ClusterQueue", ""),
        ("LocalQueue", ""),
        ("Workload", "podSets: [{template: {spec: {aFieldOfTheFuture: 1}}}]"),
        ("ProvisioningRequestConfig", "provisioningClassName: queued"),
        ("MultiKueueCluster", "clusterSource: {kubeConfig: {location: east}}"),
    ],
)
def test_the_server_fills_in_the_defaults_that_python_does(server, kind, spec):
    path, _ = server.create(kind, spec)
    stored = server.call("GET", path.replace("/v1/", "/v1beta2/"))
    assert msgspec.convert(stored, KIND[kind]).spec == msgspec.convert({"spec": load(spec)}, KIND[kind]).spec


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        ("ClusterQueue", groups(quota="nominalQuota: 1.5Gi"), None),
        (
            "ClusterQueue",
            groups(quota="nominalQuota: 1GB"),
            "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota",
        ),
        ("ClusterQueue", groups(quota="nominalQuota: 1, borrowingLimit: 1"), "spec.resourceGroups"),
        ("ClusterQueue", groups(quota="nominalQuota: 1, borrowingLimit: 1") + ", cohortName: pool", None),
        (
            "ClusterQueue",
            "preemption: {borrowWithinCohort: {policy: LowerPriority}}",
            "spec.preemption.borrowWithinCohort.policy",
        ),
        ("ClusterQueue", "preemption: {borrowWithinCohort: {policy: LowerPriority}, reclaimWithinCohort: Any}", None),
        (
            "ClusterQueue",
            "flavorFungibility: {preference: BorrowingOverPreemption}",
            "spec.flavorFungibility.preference",
        ),
        (
            "ClusterQueue",
            "flavorFungibility: {preference: BorrowingOverPreemption, whenCanBorrow: TryNextFlavor}",
            None,
        ),
        ("Cohort", groups(covered="cpu, memory"), "spec.resourceGroups[0].flavors"),
        ("ResourceFlavor", "topologyName: racks", "spec.nodeLabels"),
        ("ResourceFlavor", "nodeTaints: [{key: a, effect: Often}]", "spec.nodeTaints[0].effect"),
        (
            "ResourceFlavor",
            "tolerations: [{operator: Exists}, {key: a, effect: NoExecute, tolerationSeconds: 1}]",
            None,
        ),
        ("ResourceFlavor", "tolerations: [{}]", "spec.tolerations[0].operator"),
        ("ResourceFlavor", "tolerations: [{key: a, operator: Near}]", "spec.tolerations[0].operator"),
        ("ResourceFlavor", "tolerations: [{operator: Exists, value: a}]", "spec.tolerations[0].value"),
        ("ResourceFlavor", "tolerations: [{key: a, tolerationSeconds: 1}]", "spec.tolerations[0].tolerationSeconds"),
        ("ResourceFlavor", "tolerations: [{key: a, effect: Often}]", "spec.tolerations[0].effect"),
        ("Topology", levels("rack", "rack"), "spec.levels"),
        ("Topology", levels(HOST, "rack"), "spec.levels"),
        ("MultiKueueCluster", "clusterSource: {}", "spec.clusterSource"),
        ("MultiKueueConfig", "clusters: [east, west]", None),
        ("MultiKueueConfig", "clusters: [east, east]", "spec.clusters"),
        ("Workload", "podSets: [{template: {}, minCount: 2}]", "spec.podSets[0].minCount"),
        ("Workload", POD_CLASS.replace("priority: 1", PODS), "spec.priority"),
        ("Workload", POD_CLASS.replace("scheduling.k8s.io", "kueue.x-k8s.io"), "spec.priorityClassRef.group"),
    ],
)
def test_creation(server, kind, spec, field):
    assert blamed(server.create(kind, spec)[1]) == field


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("kind", "spec", "change", "field"),
    [
        ("AdmissionCheck", "controllerName: a", "controllerName: b", "spec.controllerName"),
        ("LocalQueue", "clusterQueue: a", "stopPolicy: Hold", None),
        ("LocalQueue", "clusterQueue: a", "clusterQueue: b", "spec.clusterQueue"),
        ("LocalQueue", "clusterQueue: a", "clusterQueue: null", "spec.clusterQueue"),
        ("ResourceFlavor", "nodeLabels: {a: b}", "topologyName: racks", None),
        ("ResourceFlavor", "nodeLabels: {a: b}, topologyName: racks", "topologyName: null", "spec.topologyName"),
        ("Topology", levels("rack", HOST), levels("block", HOST), None),
        ("Topology", levels("rack"), levels("rack", HOST), "spec.levels"),
    ],
)
def test_updates(server, kind, spec, change, field):
    path, _ = server.create(kind, spec)
    assert blamed(server.patch(path, "spec", change)) == field


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("spec", "condition", "change", "field"),
    [
        ("queueName: a", "PodsReady", "queueName: b", None),
        ("queueName: a", "QuotaReserved", "queueName: b", "spec.queueName"),
        ("queueName: a", "QuotaReserved", "queueName: null", "spec.queueName"),
        ("", "PodsReady", WORKLOAD_CLASS, None),
        ("", "QuotaReserved", WORKLOAD_CLASS, "spec.priorityClassRef"),
        (WORKLOAD_CLASS, "QuotaReserved", "priority: 2, priorityClassRef: {name: silver}", None),
        (WORKLOAD_CLASS, "QuotaReserved", "priorityClassRef: null", "spec.priorityClassRef"),
        (WORKLOAD_CLASS, "QuotaReserved", POD_CLASS, "spec.priorityClassRef"),
        (POD_CLASS, "QuotaReserved", "priorityClassRef: {name: silver}", "spec.priorityClassRef"),
        ("", "QuotaReserved", "maximumExecutionTimeSeconds: 5", None),
        ("", "Admitted", "maximumExecutionTimeSeconds: 5", "spec.maximumExecutionTimeSeconds"),
    ],
)
def test_what_a_workloads_state_freezes(server, spec, condition, change, field):
    path, _ = server.create("Workload", f"{PODS}, {spec}")
    assert blamed(server.patch(path, "status", f"{true(condition)}, {ADMISSION}")) is None
    assert blamed(server.patch(path, "spec", change)) == field


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("status", "field"),
    [
        (f"{true('QuotaReserved')}, admission: {{}}", "status.admission.podSetAssignments"),
        ("clusterName: null, nominatedClusterNames: [west]", None),
        ("clusterName: west", "status.clusterName"),
        ("nominatedClusterNames: [west]", "status.nominatedClusterNames"),
        (placed("{individual: {roots: [a, b]}}", "{individual: [1, 2]}"), None),
        (placed("{universal: a}, {universal: b}"), PLACEMENT),
        (placed("{}"), f"{PLACEMENT}[0].valuesPerLevel[0]"),
        (placed("{individual: {roots: [a]}}"), f"{PLACEMENT}[0].valuesPerLevel"),
        (placed("{universal: a}", "{individual: [1]}"), f"{PLACEMENT}[0].podCounts"),
        (placed("{universal: a}", "{individual: [1, 2], universal: 1}"), f"{PLACEMENT}[0].podCounts"),
    ],
)
def test_workload_status(server, status, field):
    path, _ = server.create("Workload", PODS)
    assert blamed(server.patch(path, "status", "clusterName: east")) is None
    assert blamed(server.patch(path, "status", status)) == field
