"""Dependencies under the real controller and its webhooks, in memory."""

import pytest

from pykueue.api import dependencies, keys
from pykueue.api.config.settings import Configuration, Integrations, ObjectRetentionPolicies, WorkloadRetention
from pykueue.api.resources import DEPLOYMENT, POD
from pykueue.controller import endings
from pykueue.jobs.pods.stateful_set import StatefulSet
from tests.faults.calm import template
from tests.jobs.kinds import samples

NEVER = "DependencyNeverSatisfied: It will never start: it needs job.batch/first to "


@pytest.mark.parametrize("when", ["before", "while it waits"])
@pytest.mark.parametrize(
    ("end", "started", "word"),
    [
        ("Complete", {"ok", "any"}, "fail, and that succeeded"),
        ("Failed", {"any", "notok"}, "succeed, and that failed"),
        ("deleted", {"any", "notok"}, "succeed, and that was deleted before it was seen to finish"),
        ("out of time", {"any", "notok"}, "succeed, and that failed"),
    ],
)
def test_each_kind_of_dependency_follows_the_ending(site, when, end, started, word):
    def ending():
        if end == "deleted":
            site.delete("jobs", "first")
        elif end != "out of time":
            site.finish("first", end)
        site.settle(30)

    site.submit("first", labels={keys.MAX_EXEC_TIME_SECONDS: "20"})
    site.settle()
    if when == "before":
        ending()
    assert not site.submit("ok", after="first") + site.submit("any", after_any="job/first")
    assert not site.submit("notok", after_failure="jobs.batch/first")
    site.settle()
    if when != "before":
        assert (site.running(), site.why("ok")) == ({"first"}, "Dependency: It waits for job.batch/first to succeed")
        ending()
    assert site.running() == started
    assert site.why(*{"ok", "notok"} - started) == NEVER + word
    assert not any(each["metadata"].get("finalizers") for each in site.server.objects["jobs"].values())


@pytest.mark.parametrize("policy", ["StrictFIFO", "backfill", "Submission"])
def test_a_job_that_waits_blocks_nobody(make_site, policy):
    site = make_site(queueingStrategy="StrictFIFO")
    if policy == "backfill":
        site.create("clusterqueuepolicies", "q", namespace=None, spec={"backfill": {}})
    if policy == "Submission":
        site.create("localqueuepolicies", "q", spec={"order": "Submission"})
    for name, cpu, after in (("first", 1, {}), ("big", 4, {"after": "first"}), ("later", 3, {})):
        site.settle(2)
        site.submit(name, cpu, **after)
    site.settle(2)
    assert site.running() == {"first", "later"}


def test_a_job_waits_for_all_of_many_and_a_failure_is_passed_down(site):
    names = [f"part-{number}" for number in range(30)]
    for name in names:
        site.submit(name)
    site.submit("join", after=",".join(names))
    site.submit("first", after_failure="part-0")
    site.submit("last", after="first")
    site.submit("tidy", after_any="last")
    for name in names[1:]:
        site.finish(name)
    site.settle()
    assert site.why("join") == "Dependency: It waits for job.batch/part-0 to succeed"
    site.finish("part-0")
    site.settle()
    assert (site.running(), site.why("last")) == ({"join", "tidy"}, NEVER + "succeed, and that will never start")


def test_arrays_wait_and_are_waited_for(site):
    site.submit("first")
    site.array("a", "0-1", after="first")
    site.submit("last", after="array/a", after_any="job/a")
    site.settle()
    assert site.names() == {"first", "last"}
    assert site.condition("jobarrays", "a", "Blocked")["reason"] == "Dependency"
    for name, running in (("first", {"a-0", "a-1"}), ("a-0", {"a-1"}), ("a-1", {"last"})):
        site.finish(name)
        site.settle()
        assert site.running() == running


def test_pods_wait_and_are_waited_for_and_a_deployment_passes_it_on(make_site):
    site = make_site(config=Configuration(integrations=Integrations(("batch/job", "pod", "deployment"))))
    site.submit("first")
    site.submit("p", resource=POD, spec=template(1)["spec"], after="first")
    site.submit("last", after="pod/p")
    site.submit("web", resource=DEPLOYMENT, spec={"template": template(1)}, after="last")
    site.settle()
    assert site.why("p").startswith("Dependency:")
    site.finish("first")
    site.settle()
    assert site.running() == set()
    site.patch("pods", "p", {"status": {"phase": "Succeeded"}}, "status")
    site.settle()
    assert site.running() == {"last"}
    served = site.get("deployments", "web")["spec"]["template"]["metadata"]["annotations"]
    assert [each.job for each in dependencies.predecessors(served)] == ["job.batch/last"]
    assert "deployment is no kind of job that is queued here and comes to an end" in site.submit(
        "x", after="deployment/web"
    )


def test_a_pod_group_waits_as_one_and_any_of_its_pods_stands_for_it(make_site):
    site = make_site(config=Configuration(integrations=Integrations(("batch/job", "pod"))))
    group = {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "2"}
    site.submit("first")
    for name in "xy":
        site.submit(name, resource=POD, spec=template(1)["spec"], annotations=group, after="first")
    site.submit("last", after="pod/x")
    site.settle()
    assert "g" not in site.admitted()
    site.finish("first")
    site.settle()
    assert "g" in site.admitted()
    for name, running in (("x", set()), ("y", {"last"})):
        site.patch("pods", name, {"status": {"phase": "Succeeded"}}, "status")
        site.settle()
        assert site.running() == running


@pytest.mark.parametrize("name", ["JobSet", "PyTorchJob", "MPIJob", "RayJob", "AppWrapper", "SparkApplication"])
def test_a_third_partys_job_waits_and_is_waited_for(make_site, name):
    kind = samples.kind_of(name)
    site = make_site(config=Configuration(integrations=Integrations(("batch/job", kind.name))))
    site.submit("first")
    assert not site.submit("x", resource=kind.resource, spec=samples.SPECS[name], after="first")
    assert not site.submit("last", after_any=f"{name}/x")
    site.settle()
    assert site.why("x") == "Dependency: It waits for job.batch/first to succeed"
    site.finish("first")
    site.settle()
    assert not site.why("x").startswith("Dependency") and site.running() == set()
    site.delete(kind.resource.plural, "x")
    site.settle(10)
    assert site.running() == {"last"}


def test_a_stateful_set_waits(make_site):
    site = make_site(config=Configuration(integrations=Integrations(("batch/job", "pod", "statefulset"))))
    site.submit("first")
    assert not site.submit("db", resource=StatefulSet.resource, spec={"template": template(1)}, after="first")
    site.settle()
    assert site.why("db").startswith("Dependency:")
    site.finish("first")
    site.settle()
    assert site.why("db").startswith("QuotaReserved:")


def test_unknown_names_and_cycles_are_refused_and_other_edits_are_followed(site):
    assert "[pykueue.dev/after]: there is no job.batch/frist in namespace team" in site.submit("x", after="frist")
    assert "names no job" in site.submit("x", after="a/b/c")
    assert "would wait for itself" in site.submit("x", after="x")
    site.submit("runs")
    site.submit("a", 9)
    site.submit("b", after="a")
    site.submit("c", after_any="b")
    site.settle()
    assert "job.batch/a waits for job.batch/c waits for job.batch/b waits for job.batch/a" in site.annotate(
        "a", after="c"
    )
    assert "has started" in site.annotate("runs", after="a")
    assert not site.annotate("a", after="runs") + site.annotate("b", after=None)
    site.settle()
    assert (site.running(), site.why("a")) == ({"runs", "b"}, "Dependency: It waits for job.batch/runs to succeed")


@pytest.mark.parametrize("job", ["first", "job.batch/..", "job.batch/a?b", "job.batch/a/b"])
def test_a_note_that_names_no_job_is_passed_over(job):
    assert dependencies.predecessors({f"{keys.PREDECESSOR_PREFIX}0": f"after {job} uid"}) == []


def test_a_name_means_the_job_that_had_it_at_submission(site):
    site.submit("first")
    site.submit("old", after="first")
    site.settle()
    site.delete("jobs", "first")
    site.settle(1)
    site.submit("first")
    site.submit("new", after="first")
    site.finish("first")
    site.settle(10)
    assert (site.running(), site.why("old").startswith(NEVER)) == ({"new"}, True)


def test_a_predecessor_that_ends_and_is_deleted_while_no_controller_runs_is_not_forgotten(site):
    site.submit("first")
    site.submit("next", after="first")
    site.settle()
    site.kill()
    site.finish("first")
    site.delete("jobs", "first")
    site.revive()
    site.settle()
    assert site.names() == site.running() == {"next"}


def test_the_last_deleted_jobs_are_remembered_over_a_restart_for_one_write(make_site, monkeypatch):
    monkeypatch.setattr(endings, "REMEMBERED", 5)
    retention = ObjectRetentionPolicies(WorkloadRetention(0))
    site = make_site(
        config=Configuration(integrations=Integrations(("batch/job",)), object_retention_policies=retention)
    )
    for number in range(6):
        site.submit(f"j{number}")
        site.finish(f"j{number}", "Failed" if number == 5 else "Complete")
    site.settle()
    for number in range(6):
        site.delete("jobs", f"j{number}")
    site.settle(100)
    assert len(site.server.history["configmaps"]) == 1
    site.kill()
    site.revive()
    assert not site.submit("next", after="j1", after_failure="j5")
    assert "there is no job.batch/j0" in site.submit("late", after="j0")
    site.settle()
    assert site.running() == {"next"}


def test_kubernetes_event_tells_of_a_job_that_no_controller_saw_end(site):
    uid = site.job("first", "q")["metadata"]["uid"]
    site.settle()
    site.kill()
    site.delete("jobs", "first")
    site.create("events", "first.1", reason="Completed", involvedObject={"kind": "Job", "name": "first", "uid": uid})
    site.revive()
    assert not site.submit("next", after="first")
    site.settle()
    assert site.running() == {"next"}
