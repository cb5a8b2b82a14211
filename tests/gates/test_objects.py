"""What gates change in what is refused on an object, and in what is written to one."""

import msgspec
import pytest

from pykueue.api import keys
from pykueue.api.meta import Untyped
from pykueue.api.queues import ClusterQueue
from pykueue.api.validation import validators
from pykueue.api.workload import Workload
from pykueue.jobs import remote
from pykueue.jobs.compose import is_equivalent
from pykueue.jobs.registry import enabled_kinds
from tests.gates.configs import moved
from tests.jobs import builders


def view(framework, body, *gates):
    config = moved(*gates, settings=f"integrations: {{frameworks: [{framework}]}}")
    kind = enabled_kinds(config.integrations, features=config.features)[0]
    return kind, kind.read(Untyped.of(body), builders.nothing)


@pytest.mark.parametrize(
    ("text", "valid"),
    [("+2147483647", True), ("-2147483648", True), ("0" * 5000 + "7", True), ("2147483648", False)]
    + [(text, False) for text in ("", " 1", "1_000", "1.5", "\N{ARABIC-INDIC DIGIT ONE}", "1\n", "9" * 5000)],
    ids=lambda value: str(value)[:12],
)
def test_a_boost_is_an_integer_of_32_bits(text, valid):
    workload = msgspec.convert({"metadata": {"annotations": {keys.PRIORITY_BOOST: text}}}, Workload)
    strict, lax = (validators(config.features)[Workload] for config in (moved("PriorityBoost"), moved()))
    assert (not strict(workload, None)) == valid
    assert not lax(workload, None) and not strict(workload, workload)


def test_a_queue_with_wrong_on_flavors_must_be_mended_first_but_can_be_deleted():
    def queue(metadata=None, **spec):
        checks = {"admissionChecks": [{"name": "check", "onFlavors": ["missing"]}]}
        body = {"metadata": metadata or {}, "spec": {"admissionChecksStrategy": checks, **spec}}
        return msgspec.convert(body, ClusterQueue)

    gate = "RejectUpdatesToCQWithInvalidOnFlavors"
    strict, lax = (validators(config.features)[ClusterQueue] for config in (moved(gate), moved()))
    for edited in (queue(stopPolicy="Hold"), queue({"labels": {"a": "b"}})):
        assert strict(edited, queue()) and not lax(edited, queue())
    assert not strict(queue({"deletionTimestamp": "2026-01-01T00:00:00Z"}), queue())


@pytest.mark.parametrize(("gates", "place"), [((), "annotations"), (("WorkloadIdentifierAnnotations",), "labels")])
def test_where_a_remote_job_names_its_workload(gates, place):
    kind, job = view("batch/job", builders.job().body, *gates)
    meta = remote.remote_job(kind, job, builders.workload(job), {keys.MULTIKUEUE_ORIGIN: "origin"})["metadata"]
    assert [name for name in ("annotations", "labels") if keys.PREBUILT_WORKLOAD_NAME in meta[name]] == [place]


@pytest.mark.parametrize(("gates", "sent"), [((), "new"), (("MultiKueueRemoteSpecSync",), "old")])
def test_an_edit_of_a_dispatched_ray_service(gates, sent):
    body = {"metadata": builders.metadata(), "spec": {"serveConfigV2": "new", "rayClusterConfig": {}}}
    there = {"spec": {"serveConfigV2": "old"}}
    view("ray.io/rayservice", body, *gates)[1].pass_on(there)
    assert there["spec"]["serveConfigV2"] == sent


def test_a_stateful_set_finds_its_workload_whichever_length_it_was_given():
    body = {"metadata": builders.metadata("a" * 52), "spec": {}}
    long, short = (view("statefulset", body, *gates)[1].workload_names(0) for gates in ((), ("ShortWorkloadNames",)))
    assert (len(long[0]), len(short[0])) == (70, 63)
    assert set(long) == set(short)


@pytest.mark.parametrize("before", [(), ("PartialAdmission",)])
@pytest.mark.parametrize("after", [(), ("PartialAdmission",)])
def test_moving_partial_admission_stops_no_running_job(before, after):
    body = builders.job(annotations={keys.JOB_MIN_PARALLELISM: "1"}, suspend=False).body
    earlier, job = (view("batch/job", body, *gates)[1] for gates in (before, after))
    workload = builders.admitted(builders.workload(earlier))
    assert is_equivalent(workload, job, job.pod_sets())
