"""What gates change in the real controller, on the in-memory server."""

import asyncio
from contextlib import ExitStack, closing
from unittest.mock import AsyncMock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pykueue.api import keys
from pykueue.api.resources import JOB
from pykueue.controller.metrics.labels import UNTRACKED, CustomLabels
from pykueue.controller.metrics.meters import Meters
from pykueue.controller.metrics.recorder import Recorder
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import path_of
from tests.faults.calm import NAMESPACE, CalmCluster, template
from tests.faults.loop import EPOCH
from tests.gates.configs import moved

DISPATCHING = {"admissionChecksStrategy": {"admissionChecks": [{"name": "multi"}]}}
LAYERS = {keys.PODSET_SLICE_REQUIRED_TOPOLOGY_CONSTRAINTS: '[{"topology": "rack", "size": 1}]'}
CUSTOM = f"""
metrics:
  customLabels:
  - {{name: team}}
  - {{name: cost, sourceKind: LocalQueue, sourceAnnotationKey: example.com/cost}}
  - {{name: kind, sourceKind: Workload, sourceLabelKey: example.com/kind, trackedValues: [train]}}
  - {{name: boost, sourceKind: Workload, sourceAnnotationKey: {keys.PRIORITY_BOOST}, trackedValues: ["9"]}}
  - {{name: site, sourceKind: Cohort}}
"""


@pytest.fixture
def start():
    def start(*gates, settings="", **queue):
        cluster = stack.enter_context(closing(CalmCluster(moved(*gates, settings=settings))))
        cluster.queue("q", 4, **queue)
        cluster.start()
        return cluster

    with ExitStack() as stack:
        yield start


def job_body(name, pods=1, *, cpu=1, annotations=None, labels=None, on_pods=None):
    meta = {"name": name, "labels": {keys.QUEUE_NAME: "q", **(labels or {})}, "annotations": annotations or {}}
    pod = template(cpu) | {"metadata": {"annotations": on_pods or {}}}
    return {"metadata": meta, "spec": {"suspend": True, "parallelism": pods, "completions": pods, "template": pod}}


def submit(cluster, name, *args, **fields):
    cluster.create("jobs", name, **job_body(name, *args, **fields))
    cluster.settle()
    return workload_of(cluster, name)


def workload_of(cluster, job):
    workloads = cluster.server.objects["workloads"].values()
    [found] = (each for each in workloads if each["metadata"]["ownerReferences"][0]["name"] == job)
    return found


def runs(cluster, job):
    return not cluster.get("jobs", job)["spec"]["suspend"]


def reason(workload, type="QuotaReserved"):
    return next((each["reason"] for each in workload["status"]["conditions"] if each["type"] == type), None)


def review(cluster, body):
    hooks = reviewers(cluster.caches, Ownership(cluster.client, cluster.caches, cluster.config))
    return cluster.run(hooks[path_of("mutate", JOB)](Review(NAMESPACE, body, None)))


def both(gate, default, with_gate):
    return pytest.mark.parametrize(("gates", "expected"), [((), default), ((gate,), with_gate)])


@both("PartialAdmission", (True, 2), (False, None))
def test_a_job_that_could_start_smaller(start, gates, expected):
    cluster = start(*gates)
    workload = submit(cluster, "a", 8, annotations={keys.JOB_MIN_PARALLELISM: "2"})
    assert (runs(cluster, "a"), workload["spec"]["podSets"][0].get("minCount")) == expected


@both("ReclaimablePods", True, False)
def test_the_quota_of_finished_pods(start, gates, expected):
    cluster = start(*gates)
    submit(cluster, "a", 4)
    cluster.patch("jobs", "a", {"status": {"succeeded": 3, "active": 1}}, "status")
    submit(cluster, "b", 3)
    assert runs(cluster, "b") == ("reclaimablePods" in workload_of(cluster, "a")["status"]) == expected


@both("AdmissionGatedBy", True, False)
def test_admission_gates(start, gates, expected):
    cluster, gate = start(*gates), {keys.ADMISSION_GATED_BY: "example.com/budget"}
    copied = keys.ADMISSION_GATED_BY in submit(cluster, "a", annotations=gate)["metadata"].get("annotations", {})
    cluster.create("workloads", "w", metadata={"annotations": gate}, spec=workload_of(cluster, "a")["spec"])
    cluster.settle()
    refused = review(cluster, job_body("b", annotations={keys.ADMISSION_GATED_BY: "no path"})).violations
    assert copied == (not runs(cluster, "a")) == ("w" not in cluster.admitted()) == bool(refused) == expected


@both("AssignQueueLabelsForPods", True, False)
def test_the_labels_that_name_queues(start, gates, expected):
    cluster = start(*gates)
    submit(cluster, "a")
    labels = cluster.get("jobs", "a")["spec"]["template"]["metadata"]["labels"]
    assert (keys.LOCAL_QUEUE_NAME in labels) == (keys.CLUSTER_QUEUE_NAME in labels) == expected


@both("ElasticJobsViaWorkloadSlices", True, False)
def test_an_elastic_job_that_outgrows_its_quota(start, gates, expected):
    cluster = start(*gates)
    submit(cluster, "a", 2, annotations={keys.ELASTIC_JOB: "true"})
    cluster.patch("jobs", "a", {"spec": {"parallelism": 8, "completions": 8}})
    cluster.settle()
    defaulted = review(cluster, job_body("b", annotations={keys.ELASTIC_JOB: "true"})).changed
    assert runs(cluster, "a") == ("schedulingGates" in defaulted["spec"]["template"]["spec"]) == expected


@both("TopologyAwareScheduling", False, True)
def test_a_flavor_whose_topology_is_missing(start, gates, expected):
    cluster = start(*gates)
    cluster.patch("resourceflavors", "default", {"spec": {"topologyName": "t", "nodeLabels": {"a": "b"}}})
    workload = submit(cluster, "a", on_pods={keys.PODSET_REQUIRED_TOPOLOGY: "rack"})
    assert runs(cluster, "a") == ("topologyRequest" not in workload["spec"]["podSets"][0]) == expected


@both("TASMultiLayerTopology", False, True)
def test_layers_of_slices(start, gates, expected):
    assert bool(review(start(*gates), job_body("a", on_pods=LAYERS)).violations) == expected


@both("WorkloadPriorityClassDefaulting", "default", None)
def test_the_default_priority_class(start, gates, expected):
    cluster = start(*gates)
    cluster.create("workloadpriorityclasses", "default", namespace=None, value=5)
    cluster.settle()
    assert review(cluster, job_body("a")).changed["metadata"]["labels"].get(keys.PRIORITY_CLASS) == expected


@both("MultiKueue", True, False)
def test_dispatching(start, gates, expected):
    cluster = start(*gates, **DISPATCHING)
    cluster.create("admissionchecks", "multi", namespace=None, spec={"controllerName": "kueue.x-k8s.io/multikueue"})
    submit(cluster, "a")
    answered = cluster.condition("admissionchecks", "multi", "Active") is not None
    assert answered == ("managedBy" in review(cluster, job_body("b")).changed["spec"]) == expected
    assert not runs(cluster, "a")


def test_without_dra_claims_are_not_admitted_free(start):
    cluster, body = start("KueueDRAIntegration", "KueueDRARejectWorkloadsWhenDRADisabled"), job_body("a")
    body["spec"]["template"]["spec"]["resourceClaims"] = [{"name": "c", "resourceClaimTemplateName": "t"}]
    cluster.create("jobs", "a", **body)
    cluster.settle()
    name = workload_of(cluster, "a")["metadata"]["name"]
    assert "switched off" in cluster.condition("workloads", name, "QuotaReserved")["message"]


@both("ShortWorkloadNames", 70, 63)
def test_the_length_of_a_name(start, gates, expected):
    assert len(submit(start(*gates), "a" * 60)["metadata"]["name"]) == expected


@both("PriorityBoost", "older", "boosted")
def test_a_boost_counts_on_a_workload_but_never_on_a_job(start, gates, expected):
    cluster = start(*gates)
    for name in ("running", "older", "boosted"):
        submit(cluster, name, 4)
    submit(cluster, "pushy", 4, annotations={keys.PRIORITY_BOOST: "99"})
    boost = {"metadata": {"annotations": {keys.PRIORITY_BOOST: "+5"}}}
    cluster.patch("workloads", workload_of(cluster, "boosted")["metadata"]["name"], boost)
    cluster.settle()
    cluster.delete("jobs", "running")
    cluster.settle()
    assert [name for name in ("older", "boosted", "pushy") if runs(cluster, name)] == [expected]


@both("UnadmittedWorkloadsExplicitStatus", None, "PendingEvaluation")
def test_a_job_behind_a_strict_head(start, gates, expected):
    cluster = start(*gates, queueingStrategy="StrictFIFO")
    submit(cluster, "head", 8)
    assert reason(submit(cluster, "behind")) == expected


@both("UnadmittedWorkloadsObservability", ["ExceedsMaxQuota", "Suspended"], ["Pending", "Inadmissible"])
def test_the_reasons_for_waiting_and_that_they_come_to_rest(start, gates, expected):
    cluster = start(*gates)
    first = submit(cluster, "a", 8)
    submit(cluster, "b")
    cluster.delete("jobs", "b")
    cluster.settle(60)
    assert cluster.get("workloads", first["metadata"]["name"]) == first
    cluster.patch("localqueues", "q", {"spec": {"stopPolicy": "Hold"}})
    cluster.settle()
    assert [reason(first), reason(cluster.get("workloads", first["metadata"]["name"]))] == expected


@both("WorkloadRequestUseMergePatch", True, False)
def test_how_a_status_is_written(start, gates, expected, monkeypatch):
    cluster, applied = start(*gates), []
    apply = cluster.server.apply_status
    monkeypatch.setattr(cluster.server, "apply_status", lambda *args: applied.append(args[1]) or apply(*args))
    submit(cluster, "a")
    assert runs(cluster, "a")
    assert ("workloads" in applied) == expected


def scraper(cluster):
    """A function that returns each sample of one metric, as its custom labels and its value."""

    def scrape(name):
        read_gauges.return_value = cluster.run(recorder.read_gauges())  # an exposition needs a loop with threads
        text = asyncio.run(meters.exposition()).decode()
        samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
        return [
            ({key[7:]: value for key, value in each.labels.items() if key.startswith("custom_")}, each.value)
            for each in samples
            if each.name == f"kueue_{name}" and each.value
        ]

    config, read_gauges = cluster.config, AsyncMock()
    custom = CustomLabels(config.metrics.custom_labels, cluster.caches)
    meters = Meters("leader", read_gauges, custom, config.features)
    recorder = Recorder(meters, cluster.caches, cluster.leader, config.metrics, lambda: EPOCH + cluster.loop.now)
    return scrape


@pytest.mark.parametrize(
    ("gate", "metric"),
    [
        ("LocalQueueMetrics", "local_queue_admitted_workloads_total"),
        ("LocalQueueMetrics", "local_queue_pending_workloads"),
        ("MetricForWorkloadCreationLatency", "workload_creation_latency_seconds_count"),
        ("MetricsForCohorts", "cohort_subtree_admitted_workloads_total"),
        ("MetricsForCohorts", "cluster_queue_info"),
        ("UnadmittedWorkloadsObservability", "unadmitted_workloads"),
    ],
)
def test_metrics_that_are_switched_off(start, gate, metric):
    for gates in ((), (gate,)):
        cluster = start(*gates, cohortName="all")
        scrape = scraper(cluster)
        for name in "ab":
            submit(cluster, name, 4)
        assert bool(scrape(metric)) == (not gates)


def test_custom_labels(start):
    cluster = start("CustomMetricLabels", settings=CUSTOM, cohortName="all")
    cluster.create("cohorts", "all", namespace=None, metadata={"labels": {"site": "west"}}, spec={})
    cluster.patch("clusterqueues", "q", {"metadata": {"labels": {"team": "red"}}})
    cluster.patch("localqueues", "q", {"metadata": {"annotations": {"example.com/cost": "7"}}})
    cluster.settle()
    scrape, train = scraper(cluster), {"example.com/kind": "train"}
    submit(cluster, "a", 2, labels=train, annotations={keys.PRIORITY_BOOST: "9"})
    submit(cluster, "b", 2, labels={"example.com/kind": "odd"})
    submit(cluster, "c", labels=train)
    trains, other = {"kind": "train", "boost": UNTRACKED}, {"kind": UNTRACKED, "boost": UNTRACKED}
    assert scrape("admitted_active_workloads") == [({"team": "red"} | trains, 1), ({"team": "red"} | other, 1)]
    assert scrape("pending_workloads") == [({"team": "red"} | trains, 1)]
    for metric in ("local_queue_admitted_workloads_total", "local_queue_admitted_active_workloads"):
        assert scrape(metric) == [({"cost": "7"} | trains, 1), ({"cost": "7"} | other, 1)]
    assert scrape("workload_creation_latency_seconds_count") == [({"cost": "7"}, 3)]
    assert scrape("cohort_subtree_admitted_workloads_total") == [({"site": "west"}, 2)]
    assert scrape("admitted_workloads_total") == [({"team": "red"}, 2)]

    cluster.patch("clusterqueues", "q", {"metadata": {"labels": {"team": "blue"}}})
    cluster.settle()
    assert (scrape("admitted_workloads_total"), scrape("cluster_queue_info")) == ([], [({"team": "blue"}, 1)])
