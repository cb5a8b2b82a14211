"""The scheduler loop on the in-memory server: what it tells whom, and what becomes of a planted exception."""

import time

import pytest

from pykueue.api import state
from pykueue.api.explanation import Subject
from pykueue.controller import loop
from pykueue.controller.explain.service import ExplainService
from pykueue.kube import Response
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.registry import QueueRegistry
from pykueue.scheduler import Reserve, Scheduler
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from tests.faults.calm import CONFIGURATION, NAMESPACE
from tests.faults.server import Refusal

EDIT = {"metadata": {"annotations": {"try": "again"}}}


class Plant:
    """Makes a method raise, after it has done its work, whenever `when` holds of its arguments."""

    def __init__(self, monkeypatch, owner, method, when):
        self.armed, self.raised = True, 0
        original = getattr(owner, method)

        def planted(instance, *arguments, **options):
            result = original(instance, *arguments, **options)
            if self.armed and when(*arguments):
                self.raised += 1
                raise ZeroDivisionError("other/secret")
            return result

        monkeypatch.setattr(owner, method, planted)


@pytest.fixture
def plant(monkeypatch):
    return lambda *arguments: Plant(monkeypatch, *arguments)


def about(name):
    """Whether any argument is, or is the key of, the object with this name."""

    def key_of(value):
        return value if isinstance(value, str) else getattr(getattr(value, "metadata", value), "key", "")

    return lambda *arguments: any(key_of(each).rpartition("/")[2] == name for each in arguments)


def reason(calm, plural, name, type):
    return (calm.condition(plural, name, type) or {}).get("reason")


def explain(calm, name):
    insight = ExplainService(calm.client, calm.caches, calm.leader.loop, CONFIGURATION, [], time.time)
    return calm.run(insight.explain(Subject("Workload", name, NAMESPACE), sees_all=False))


def submit(calm, *names, queue="a", **more):
    for name in names:
        calm.workload(name, queue, **more)
        calm.settle()


def test_a_workload_is_admitted_in_its_first_write_and_every_listener_hears_of_it(calm):
    calm.queue("a", 1)
    calm.start()
    heard = []
    for _ in range(2):
        calm.leader.loop.cycle_ended.connect(lambda decisions, started: heard.extend(decisions))
    submit(calm, "w")
    assert [(type(each), each.key) for each in heard] == [(Reserve, "team/w")] * 2
    assert len(calm.server.history["workloads"]) == 2
    assert calm.admitted() == {"w"}


def test_quota_that_was_given_before_the_start_is_charged_before_any_cycle(calm):
    calm.queue("a", 1)
    for name in ("earlier", "holder"):
        calm.workload(name, "a")
    given = {"name": "main", "count": 1, "flavors": {"cpu": "default"}, "resourceUsage": {"cpu": "1"}}
    reserved = {"type": "QuotaReserved", "status": "True", "reason": "QuotaReserved", "message": ""}
    status = {
        "admission": {"clusterQueue": "a", "podSetAssignments": [given]},
        "conditions": [reserved | {"lastTransitionTime": calm.loop.timestamp()}],
    }
    calm.patch("workloads", "holder", {"status": status}, "status")
    calm.start()
    assert calm.admitted() == {"holder"}
    calm.delete("workloads", "holder")
    calm.settle()
    assert calm.admitted() == {"earlier"}


def test_a_workload_is_tried_once_its_queue_appears(calm):
    calm.start()
    submit(calm, "w")
    assert reason(calm, "workloads", "w", "QuotaReserved") == "Misconfigured"
    calm.queue("a", 1)
    calm.settle()
    assert calm.admitted() == {"w"}


@pytest.mark.parametrize(
    ("owner", "method"),
    [(FlavorAssigner, "__init__"), (Scheduler, "put"), (WorkloadConverter, "pending")],
    ids=["cycle", "update", "conversion"],
)
def test_a_waiting_workload_that_breaks_the_scheduler_is_set_aside_until_it_is_edited(calm, plant, owner, method):
    calm.queue("a", 3, queueingStrategy="StrictFIFO")
    calm.start()
    submit(calm, "before")
    fault = plant(owner, method, about("bad"))
    submit(calm, "bad", "after")
    calm.settle(600)
    assert (calm.admitted(), fault.raised) == ({"before", "after"}, 1)
    shown = calm.condition("workloads", "bad", "QuotaReserved")
    assert shown["reason"] == "SchedulingFailed"
    assert "this Workload (ZeroDivisionError" in shown["message"]
    assert "secret" not in shown["message"]
    assert (explain(calm, "bad").reason, explain(calm, "bad").summary) == ("SchedulingFailed", shown["message"])
    assert calm.get("clusterqueues", "a")["status"]["reservingWorkloads"] == 2

    fault.armed = False
    calm.patch("workloads", "bad", EDIT)
    calm.settle()
    submit(calm, "too-many")
    assert calm.admitted() == {"before", "after", "bad"}
    assert calm.condition("workloads", "bad", state.SCHEDULING_FAILED) is None


def test_a_set_aside_workload_stays_charged(calm, plant):
    calm.queue("a", 2)
    calm.start()
    fault = plant(Scheduler, "put", lambda record, now: getattr(record, "admitted", False) and not fault.raised)
    submit(calm, "bad", "second", "third")
    assert calm.admitted() == {"bad", "second"}
    assert reason(calm, "workloads", "bad", state.SCHEDULING_FAILED) == "SetAside"
    assert "is set aside" in explain(calm, "bad").summary
    calm.delete("workloads", "bad")
    calm.settle()
    assert calm.admitted() == {"second", "third"}
    assert not calm.leader.loop.set_aside


@pytest.mark.parametrize(("owner", "method"), [(Scheduler, "put"), (WorkloadConverter, "reserved")])
def test_quota_that_cannot_be_charged_halts_its_cohort_and_no_other(calm, plant, owner, method):
    for name, cohort in (("a", "shared"), ("b", "shared"), ("c", "apart")):
        calm.queue(name, 1, cohortName=cohort)
    calm.start()
    submit(calm, "bad", cpu=2)
    plant(owner, method, about("bad"))
    calm.patch("workloads", "bad", EDIT)
    submit(calm, "neighbour", queue="b")
    submit(calm, "stranger", queue="c")
    assert calm.admitted() == {"bad", "stranger"}
    assert reason(calm, "clusterqueues", "b", "Active") == "SchedulingFailed"
    calm.delete("workloads", "bad")
    calm.settle()
    assert calm.admitted() == {"neighbour", "stranger"}


def test_a_removal_that_fails_half_way_frees_the_quota_once(calm, monkeypatch):
    def remove(scheduler, key, now):
        record = scheduler.get(key)
        scheduler.cluster_queue("a").running.pop(record.key)
        raise ZeroDivisionError

    calm.queue("a", 2)
    calm.start()
    submit(calm, "gone", "stays", "next", "last")
    monkeypatch.setattr(Scheduler, "remove", remove)
    calm.delete("workloads", "gone")
    calm.settle()
    assert calm.admitted() == {"stays", "next"}


def test_a_reservation_that_is_not_written_yet_survives_a_rebuild(calm, plant, monkeypatch):
    def refuse_for_now(author, plural, key, *rest):
        if key == "team/slow" and calm.loop.now < until:
            raise Refusal(429, "TooManyRequests", "later")
        return apply(author, plural, key, *rest)

    calm.queue("a", 1)
    calm.start()
    apply, until = calm.server.apply_status, calm.loop.now + 4
    monkeypatch.setattr(calm.server, "apply_status", refuse_for_now)
    fault = plant(Scheduler, "put", about("bad"))
    for name in ("slow", "bad", "urgent"):
        calm.workload(name, "a", priority=9 if name == "urgent" else 0)
        calm.settle(1)
    assert (calm.admitted(), fault.raised) == (set(), 1)
    calm.settle()
    assert calm.admitted() == {"slow"}


@pytest.mark.parametrize(
    ("plural", "name", "method", "shows_on"),
    [
        ("clusterqueues", "a", "set_cluster_queue", "clusterqueues"),
        ("cohorts", "shared", "set_cohort", "clusterqueues"),
        ("clusterqueuepolicies", "a", "set_cluster_queue_policy", "clusterqueuepolicies"),
        ("localqueuepolicies", "a", "set_local_queue_policy", "localqueuepolicies"),
    ],
)
def test_a_bad_queue_cohort_or_policy_admits_nothing_until_it_is_edited(calm, plant, plural, name, method, shows_on):
    calm.queue("a", 1, cohortName="shared")
    calm.queue("b", 1)
    calm.create("cohorts", "shared", namespace=None, spec={})
    calm.create("clusterqueuepolicies", "a", namespace=None, spec={})
    calm.create("localqueuepolicies", "a", spec={})
    fault = plant(Scheduler, method, about(name))
    calm.start()
    submit(calm, "held")
    submit(calm, "free", queue="b")
    assert (calm.admitted(), fault.raised) == ({"free"}, 2)
    assert reason(calm, shows_on, "a", "Active") == "SchedulingFailed"
    assert calm.condition("localqueues", "a", "Active")["status"] == "False"
    assert "is set aside" in calm.condition("workloads", "held", "QuotaReserved")["message"]
    fault.armed = False
    calm.patch(plural, name, EDIT)
    calm.settle()
    assert calm.admitted() == {"free", "held"}
    assert calm.condition(shows_on, "a", "Active")["status"] == "True"


def test_what_a_set_aside_queue_has_borrowed_stays_charged_to_its_cohort(calm, plant):
    calm.queue("a", 0, cohortName="shared")
    calm.queue("b", 2, cohortName="shared")
    calm.start()
    submit(calm, "borrower")
    plant(Scheduler, "set_cluster_queue", lambda name, spec: name == "a" and spec.resource_groups)
    calm.patch("clusterqueues", "a", {"spec": {"queueingStrategy": "StrictFIFO"}})
    submit(calm, "fits", "does-not", queue="b")
    assert calm.admitted() == {"borrower", "fits"}


def test_a_cohort_that_breaks_only_the_building_of_its_tree_is_found(calm, monkeypatch):
    def build_trees(registry):
        if specs.get("shared"):
            raise ZeroDivisionError
        return refresh_faults(registry)

    def note_spec(scheduler, name, spec):
        specs[name] = spec
        set_cohort(scheduler, name, spec)

    calm.queue("a", 1, cohortName="shared")
    calm.queue("b", 1)
    calm.start()
    specs, refresh_faults, set_cohort, reset = {}, QueueRegistry.refresh_faults, Scheduler.set_cohort, Scheduler.reset
    monkeypatch.setattr(QueueRegistry, "refresh_faults", build_trees)
    monkeypatch.setattr(Scheduler, "set_cohort", note_spec)
    monkeypatch.setattr(Scheduler, "reset", lambda scheduler: (specs.clear(), reset(scheduler)))
    calm.create("cohorts", "shared", namespace=None, spec={})
    calm.settle()  # or its watch may be the slower
    submit(calm, "held")
    submit(calm, "free", queue="b")
    assert calm.admitted() == {"free"}
    assert "Cohort shared" in calm.condition("clusterqueues", "a", "Active")["message"]


def test_nodes_and_what_is_placed_on_them_survive_a_rebuild(calm, plant):
    host = "kubernetes.io/hostname"
    status = {"allocatable": {"cpu": "2", "pods": "9"}, "conditions": [{"type": "Ready", "status": "True"}]}
    calm.create("nodes", "n", namespace=None, metadata={"labels": {host: "n", "pool": "p"}}, spec={})
    calm.patch("nodes", "n", {"status": status}, "status")
    calm.create("topologies", "t", namespace=None, spec={"levels": [{"nodeLabel": host}]})
    calm.patch("resourceflavors", "default", {"spec": {"topologyName": "t", "nodeLabels": {"pool": "p"}}})
    calm.queue("a", 9)
    calm.start()
    fault = plant(Scheduler, "put", about("bad"))
    submit(calm, "first", "bad", "second", "third")
    assert (calm.admitted(), fault.raised) == ({"first", "second"}, 1)


def test_an_unreadable_limit_holds_its_queue_instead_of_lapsing(calm):
    calm.queue("a", 1)
    calm.create("localqueuepolicies", "a", spec={"maxResources": {"cpu": "lots"}})
    calm.start()
    submit(calm, "w")
    assert reason(calm, "localqueuepolicies", "a", "Active") == "Invalid"
    assert "LocalQueuePolicy a" in calm.condition("workloads", "w", "QuotaReserved")["message"]
    calm.delete("localqueuepolicies", "a")
    calm.settle()
    assert calm.admitted() == {"w"}


@pytest.mark.parametrize("methods", [["cycle"], ["cycle", "reset"]], ids=["in cycles", "in rebuilding too"])
def test_a_failure_that_no_object_accounts_for_is_retried_ever_more_slowly(calm, plant, methods):
    calm.queue("a", 1)
    calm.start()
    faults = [plant(Scheduler, method, lambda *_: True) for method in methods]
    submit(calm, "w")
    calm.settle(120)
    assert not calm.admitted()
    assert 5 < sum(fault.raised for fault in faults) < 30
    for fault in faults:
        fault.armed = False
    calm.settle(loop.LONGEST_REST + 1)
    assert calm.admitted() == {"w"}


@pytest.mark.parametrize(
    ("plural", "kind"), [("localqueuepolicies", "LocalQueuePolicy"), ("clusterqueuepolicies", "ClusterQueuePolicy")]
)
def test_the_caches_are_not_ready_without_the_right_to_list_policies(calm, monkeypatch, caplog, plural, kind):
    async def forbid(request):
        if request.path.endswith(plural):
            return Response(403, b'{"reason": "Forbidden", "message": "cannot list resource %s"}' % plural.encode())
        served = b'{"resources": [{"name": "%s", "kind": "%s", "namespaced": true}]}' % (plural.encode(), kind.encode())
        return Response(200, served) if request.path == "/apis/pykueue.dev/v1beta1" else await send(request)

    send = calm.network.send
    with monkeypatch.context() as patch:
        patch.setattr(calm.network, "send", forbid)
        ready = calm.spawn(calm.caches.synced())
        calm.watch()
        assert not ready.done()
        assert f"cannot watch {plural}" in caplog.text
        assert f"cannot list resource {plural}" in caplog.text
    calm.settle(10)
    assert ready.done()
