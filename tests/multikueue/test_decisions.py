"""The dispatcher's rules, one state at a time."""

import itertools
import math
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.conditions import Condition
from pykueue.api.config.settings import INCREMENTAL_DISPATCHER, IncrementalDispatcher, MultiKueue
from pykueue.api.meta import ObjectMeta, OwnerReference
from pykueue.api.workload import AdmissionCheckState, PriorityClassRef
from pykueue.multikueue import copies
from pykueue.multikueue.dispatch_state import (
    Action,
    DispatchState,
    SiblingState,
    WorkerView,
    may_locate_job,
    plan_worker,
    sibling_state,
    still_running,
)
from pykueue.multikueue.ownership import Manager, was_sent
from pykueue.multikueue.status_plan import StatusPlanner
from pykueue.queueing.draft import Draft
from tests.jobs import builders
from tests.jobs.builders import NOON

NOW = NOON.timestamp()
REMOTE_JOB = (ObjectMeta("demo", "ns"),)
BASE = builders.workload(builders.job())
US = Manager("multikueue", "our-id")
RUNNING = ("QuotaReserved", "Admitted")


def with_status(workload, *conditions, at=NOON, **fields):
    """Each condition is `Type` or `Type/Reason`."""
    listed = tuple(Condition(each.split("/")[0], "True", each.split("/")[-1], "why", at) for each in conditions)
    admission = builders.admitted(workload).status.admission if "QuotaReserved" in conditions else None
    return replace(workload, status=replace(workload.status, conditions=listed, admission=admission, **fields))


def checks(*states):
    return tuple(AdmissionCheckState(f"check-{number}", each, NOON) for number, each in enumerate(states))


def waiting(nominated=("east", "west"), others=(), base=BASE):
    return with_status(
        base, "QuotaReserved", admission_checks=checks("Pending", *others), nominated_cluster_names=nominated
    )


PLACED = with_status(BASE, *RUNNING, admission_checks=checks("Ready"), cluster_name="east")
DONE = with_status(BASE, *RUNNING, "Finished/Succeeded", admission_checks=checks("Ready"), cluster_name="east")
EVICTED = with_status(BASE, *RUNNING, "Evicted", admission_checks=checks("Pending"))


def copy(*conditions, adopted=False, at=NOON, of=BASE, **spec):
    made = copies.copy_of(of, US)
    owners = (OwnerReference("batch/v1", "Job", "demo", "remote", True),) * adopted
    made = replace(made, metadata=replace(made.metadata, owner_references=owners), spec=replace(made.spec, **spec))
    return with_status(made, *conditions, at=at)


def hosting(*conditions, **spec):
    return {"copy": copy(*conditions, adopted=True, **spec), "remote_jobs": REMOTE_JOB}


def away(lost_at):
    return {"connected": False, "lost_at": lost_at, "problem": "it is unreachable"}


def dispatch(workload, east=None, west=None, *, clusters=("east", "west"), **more):
    workers = {name: WorkerView(name) for name in clusters} | {
        "east": WorkerView("east", **east or {}),
        "west": WorkerView("west", **west or {}),
    }
    check = next(iter(workload.status.admission_checks), None)
    return DispatchState(workload, check, clusters, workers, **{"assigned": workload.status.cluster_name} | more)


def advanced(dispatch, now=NOW, **settings):
    draft = Draft(dispatch.workload, now)
    StatusPlanner(MultiKueue(**settings)).advance(draft, dispatch)
    return draft


def edited(workload, **spec):
    return replace(workload, metadata=replace(workload.metadata, generation=2), spec=replace(workload.spec, **spec))


ACTIONS = {
    "nominated": (dispatch(waiting()), Action.OFFER),
    "another check is pending": (dispatch(waiting(others=["Pending"])), Action.NOTHING),
    "it lacks the kind": (dispatch(waiting(), {"problem": "no CRD"}), Action.NOTHING),
    "no longer nominated": (dispatch(waiting(["west"]), {"copy": copy()}), Action.REMOVE),
    "admitted, but not chosen yet": (dispatch(waiting(), {"copy": copy(*RUNNING)}), Action.NOTHING),
    "back with an earlier run": (dispatch(waiting(), hosting(*RUNNING)), Action.REMOVE),
    "its copy was edited there": (dispatch(waiting(), {"copy": copy(queue_name="other")}), Action.REMOVE),
    "a bare priority changed": (dispatch(edited(waiting(), priority=5), {"copy": copy()}), Action.REMOVE),
    "chosen": (dispatch(PLACED, {"copy": copy(*RUNNING)}), Action.RUN),
    "chosen, and edited here": (dispatch(edited(PLACED), hosting(*RUNNING)), Action.UPDATE),
    "chosen for a follower": (dispatch(PLACED, {"copy": copy(*RUNNING)}, follower=True), Action.NOTHING),
    "another was chosen": (dispatch(PLACED, hosting(*RUNNING), assigned="west"), Action.REMOVE),
    "finished there": (dispatch(PLACED, hosting(*RUNNING, "Finished/Failed")), Action.COLLECT),
    "killed by its eviction": (dispatch(PLACED, hosting("Evicted", "Finished/Failed")), Action.NOTHING),
    "evicted here": (dispatch(EVICTED, hosting(*RUNNING), assigned="east"), Action.STOP),
    "evicted before a restart": (dispatch(EVICTED, hosting(*RUNNING)), Action.STOP),
    "evicted before it was sent": (dispatch(EVICTED, {"copy": copy(*RUNNING)}, assigned="east"), Action.REMOVE),
    "evicted as it finished": (dispatch(EVICTED, hosting("Finished/Succeeded"), assigned="east"), Action.COLLECT),
    "without quota": (dispatch(with_status(BASE, admission_checks=checks("Pending")), hosting()), Action.REMOVE),
    "finished here": (dispatch(builders.with_conditions(PLACED, "Finished"), hosting(*RUNNING)), Action.KEEP),
    "evicted there before it was chosen": (dispatch(waiting(), {"copy": copy(*RUNNING, "Evicted")}), Action.REMOVE),
    "run to its end": (dispatch(DONE, hosting("Finished/Succeeded")), Action.KEEP),
    "run to its end elsewhere": (dispatch(with_status(BASE, "Finished/Failed", cluster_name="west")), Action.REMOVE),
    "ended as it was queued again": (dispatch(waiting(), hosting("Evicted"), job_ended=True), Action.KEEP),
    "superseded": (dispatch(PLACED, hosting(*RUNNING), superseded=True), Action.WATCH),
    "superseded there too": (dispatch(PLACED, {"copy": copy(*RUNNING)}, superseded=True), Action.REMOVE),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_the_action_on_a_worker(name):
    given, expected = ACTIONS[name]
    assert plan_worker(given, given.workers["east"]) is expected


CHECK_STATES = {
    "offered": (dispatch(waiting()), "Pending", "It waits for a worker cluster to admit it"),
    "only reserved": (dispatch(waiting(), {"copy": copy("QuotaReserved")}), "Pending", "It waits"),
    "refused": (dispatch(waiting(), {"refusal": "no namespace"}), "Pending", "east: no namespace"),
    "admitted": (dispatch(waiting(), None, {"copy": copy(*RUNNING)}), "Ready", "admitted by worker cluster west"),
    "still running elsewhere": (
        dispatch(waiting(), {"remote_jobs": REMOTE_JOB}, {"copy": copy(*RUNNING)}),
        "Pending",
        "east: an earlier run",
    ),
    "unfit": (dispatch(waiting(), rejection="no managedBy"), "Rejected", "no managedBy"),
    "older than the check": (dispatch(waiting(), rejection="no", predates_check=True), "Ready", "runs in this cluster"),
    "older, and fit to send": (dispatch(waiting(), predates_check=True), "Pending", "It waits for a worker"),
    "evicted there": (dispatch(PLACED, hosting(*RUNNING, "Evicted")), "Retry", "east, it was evicted: why"),
    "out of sync": (dispatch(PLACED, hosting(*RUNNING, "Finished/OutOfSync")), "Retry", "ended as OutOfSync"),
    "deleted there": (dispatch(PLACED), "Retry", "its Workload was deleted"),
    "its job is refused": (dispatch(PLACED, {"copy": copy(*RUNNING), "refusal": "policy"}), "Retry", "east: policy"),
    "off the list": (dispatch(PLACED, hosting(*RUNNING), clusters=("west",)), "Retry", "no longer in its"),
    "away": (dispatch(PLACED, away(NOW + 60)), "Ready", "unless that is back by 2026-01-01T12:01:00Z"),
    "lost": (dispatch(PLACED, away(NOW)), "Retry", "workerLostTimeout"),
    "pinned to a lost worker": (dispatch(waiting(), away(NOW), pinned="east"), "Retry", "workerLostTimeout"),
    "stopping": (dispatch(EVICTED, hosting(*RUNNING)), "Pending", "until its job has stopped in worker cluster east"),
}


@pytest.mark.parametrize("name", CHECK_STATES)
def test_the_state_of_the_check(name):
    given, expected, words = CHECK_STATES[name]
    check = advanced(given).workload.status.admission_checks[0]
    assert check.state == expected
    assert words in check.message


def test_the_first_to_admit_wins_in_one_write():
    delayed = waiting()
    delayed = replace(
        delayed,
        status=replace(
            delayed.status, admission=builders.admitted(BASE, delayed_topology_request="Pending").status.admission
        ),
    )
    both = {"copy": copy(*RUNNING)}, {"copy": copy(*RUNNING, at=NOON - timedelta(seconds=1))}
    status = advanced(dispatch(delayed, *both)).workload.status
    assert (status.cluster_name, status.nominated_cluster_names) == ("west", ())
    assert status.admission.pod_set_assignments[0].delayed_topology_request == "Ready"


def test_a_job_that_ran_here_before_its_queue_got_the_check_is_left_alone():
    local = with_status(BASE, *RUNNING, admission_checks=checks("Pending"))
    assert not advanced(dispatch(local, rejection="no managedBy")).changed
    assert still_running(dispatch(EVICTED, away(NOW + 60), rejection="no managedBy")) == []


def test_an_older_job_that_runs_here_is_not_taken_for_a_lost_one():
    local = with_status(BASE, *RUNNING, admission_checks=checks("Ready"))
    assert not advanced(dispatch(local, rejection="no managedBy", predates_check=True)).changed


@pytest.mark.parametrize(
    ("retries", "ran_for", "pause", "counted"),
    [(None, 0, None, None), (1, 0, 2, 1), (4, 299, 16, 4), (2**31 - 1, 0, 300, 2**31 - 1), (9, 300, None, None)],
)
def test_each_retry_waits_twice_as_long_until_a_run_lasts(retries, ran_for, pause, counted):
    before = (AdmissionCheckState("check-0", "Ready", NOON, "", 64, retries),)
    placed = with_status(BASE, *RUNNING, admission_checks=before, cluster_name="east")
    [check] = advanced(dispatch(placed), NOW + ran_for).workload.status.admission_checks
    assert (check.state, check.requeue_after_seconds, check.retry_count) == ("Retry", pause, counted)


def named(workload, name):
    return replace(workload, metadata=replace(workload.metadata, name=name))


def from_kueue(**fields):
    made = copy(**fields)
    return replace(made, metadata=replace(made.metadata, annotations={}))


WITHOUT_ID = {
    "from pykueue 0.1": (PLACED, copy(), True),
    "for a namesake": (replace(PLACED, metadata=replace(PLACED.metadata, uid="another")), copy(), False),
    "for no Workload here": (None, from_kueue(), False),
    "named after our job's UID": (named(waiting(()), "job-demo-0a1b2"), from_kueue(adopted=True), True),
    "a group that runs there": (named(PLACED, "group"), from_kueue(adopted=True), True),
    "a group that is being stopped": (named(EVICTED, "group"), from_kueue(adopted=True), True),
    "a group that is offered": (named(waiting(), "group"), from_kueue(), True),
    "another manager's running group": (named(waiting(), "group"), from_kueue(adopted=True), False),
    "another manager's pods, without a copy": (named(waiting(), "group"), None, False),
}


@pytest.mark.parametrize("name", WITHOUT_ID)
def test_which_objects_without_an_id_are_ours(name):
    workload, found, expected = WITHOUT_ID[name]
    assert was_sent(workload, "east", found) is expected


def test_a_copy_keeps_the_origin_that_older_managers_go_by():
    meta = copy().metadata
    assert meta.labels[keys.MULTIKUEUE_ORIGIN] == MultiKueue().origin
    assert (US.made(meta), US._replace(id="their-id").may_have_made(meta)) == (True, False)


def test_a_worker_that_is_away_is_looked_at_again_when_its_time_is_up():
    for workload in (PLACED, EVICTED):
        assert advanced(dispatch(workload, away(NOW + 60), assigned="east")).again_at == NOW + 60
    assert not advanced(dispatch(PLACED, away(math.inf))).changed


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (dispatch(EVICTED, hosting("QuotaReserved", "Evicted", active=False), assigned="east"), ["east"]),
        (dispatch(EVICTED, hosting("Evicted"), assigned="east"), ["east"]),
        (dispatch(EVICTED, hosting("Evicted", active=False), away(NOW), assigned="east"), []),
        (dispatch(EVICTED, None, away(NOW), assigned="east"), []),
        (dispatch(EVICTED, None, away(NOW)), ["west"]),
        (dispatch(EVICTED, away(NOW), assigned="east", clusters=("west",)), []),
        (dispatch(builders.with_conditions(waiting(), "Evicted"), None, away(NOW)), []),
        (dispatch(waiting(), {"runs_older_slice": True}, away(NOW), pinned="east", replaces="ns/a"), ["east"]),
    ],
    ids=["stopping", "could restart", "halted", "removed", "host unknown", "given up", "never sent", "older slice"],
)
def test_where_an_evicted_job_may_still_run(given, expected):
    assert [worker.name for worker in still_running(given)] == expected


def nominees(given, **settings):
    return advanced(given, **settings).workload.status.nominated_cluster_names


def test_all_at_once_nominates_the_usable_workers_by_name():
    assert nominees(dispatch(waiting(()), clusters=("west", "east"))) == ("east", "west")
    assert nominees(dispatch(waiting(), away(NOW))) == ("west",)
    assert nominees(dispatch(waiting(), away(math.inf))) == ("east", "west")
    assert nominees(dispatch(waiting(()), pinned="west")) == ("west",)
    assert nominees(dispatch(waiting(()), follower=True)) == ()


@pytest.mark.parametrize(
    ("seconds", "count", "next_round"), [(0, 2, 300), (299, 2, 300), (300, 4, 600), (600, 5, math.inf)]
)
def test_incremental_adds_workers_in_rounds(seconds, count, next_round):
    clusters = ("west", "east", "c", "b", "a")
    draft = advanced(
        dispatch(waiting(()), away(NOW), clusters=clusters),
        NOW + seconds,
        dispatcher_name=INCREMENTAL_DISPATCHER,
        incremental_dispatcher_config=IncrementalDispatcher(2),
    )
    assert (draft.workload.status.nominated_cluster_names, draft.again_at) == (clusters[:count], NOW + next_round)


def test_an_external_dispatcher_nominates_alone():
    assert nominees(dispatch(waiting(["west"])), dispatcher_name="example.com/mine") == ["west"]
    status = advanced(dispatch(waiting(())), dispatcher_name="example.com/mine").workload.status
    assert "example.com/mine to nominate" in status.admission_checks[0].message


def test_no_state_of_the_workers_sends_a_job_to_any_but_the_stored_winner():
    held = [
        {},
        {"remote_jobs": REMOTE_JOB},
        {"copy": copy()},
        {"copy": copy(*RUNNING)},
        hosting(*RUNNING),
        hosting("Evicted"),
    ]
    for workload, east, west in itertools.product((waiting(), PLACED, EVICTED), held, held):
        given = dispatch(workload, east, west)
        sent_to = [name for name, worker in given.workers.items() if plan_worker(given, worker) is Action.RUN]
        assert sent_to in ([], [workload.status.cluster_name])
        if advanced(given).workload.status.cluster_name != workload.status.cluster_name:
            assert not any(worker.remote_jobs for worker in given.workers.values())


def test_a_copy_follows_a_new_priority_class_and_fewer_pods():
    def of_class(workload, name, **spec):
        return edited(workload, priority_class_ref=PriorityClassRef(keys.GROUP, "WorkloadPriorityClass", name), **spec)

    before = copy(priority_class_ref=of_class(BASE, "low").spec.priority_class_ref)
    after = of_class(BASE, "high", priority=9, pod_sets=(replace(BASE.spec.pod_sets[0], count=1),))
    assert copies.is_compatible(before, after)
    spec = copies.update_patch(before, after)["spec"]
    assert (spec["priority"], spec["priorityClassRef"].name, spec["podSets"][0]["count"]) == (9, "high", 1)
    assert not copies.is_compatible(before, replace(after, metadata=replace(after.metadata, uid="a-namesake")))


def sibling(name, *conditions, annotations, host=""):
    meta = replace(BASE.metadata, name=name, annotations=annotations)
    return with_status(replace(BASE, metadata=meta), *conditions, cluster_name=host)


def test_a_slice_goes_where_its_job_runs_until_it_is_evicted():
    def slice(name, replaces, *conditions, host=""):
        links = builders.ELASTIC | {keys.WORKLOAD_SLICE_REPLACEMENT_FOR: f"ns/{replaces}"}
        return sibling(name, *conditions, annotations=links, host=host)

    first, skipped = slice("a", "", "Finished", host="east"), slice("b", "a", "Finished")
    newest, evicted = slice("c", "b", "QuotaReserved"), slice("c", "b", "QuotaReserved", "Evicted")
    assert sibling_state(newest, [first, skipped]) == SiblingState("east", replaces="ns/a")
    assert sibling_state(first, [skipped, newest]).superseded
    assert sibling_state(evicted, [first, skipped]).pinned == "east"  # until that has stopped it
    assert sibling_state(first, [skipped, evicted]) == SiblingState()


def test_a_slice_that_was_deactivated_while_it_waited_still_goes_where_its_job_runs():
    first = sibling("a", "Finished", annotations=builders.ELASTIC, host="east")
    links = builders.ELASTIC | {keys.WORKLOAD_SLICE_REPLACEMENT_FOR: "ns/a"}
    assert sibling_state(sibling("b", "Evicted", annotations=links), [first]).pinned == "east"
    assert sibling_state(sibling("b", "QuotaReserved", "Requeued", annotations=links), [first]).pinned == ""


def test_a_replaced_slice_is_kept_until_its_successor_has_settled():
    assert may_locate_job([DONE, waiting()], NOW)
    assert may_locate_job([DONE, PLACED], NOW - 1)
    assert not may_locate_job([DONE, PLACED], NOW)


def test_the_groups_of_a_leader_worker_set_follow_the_first():
    def group(index, host=""):
        return sibling(f"g{index}", *RUNNING, annotations={keys.COMPONENT_WORKLOAD_INDEX: str(index)}, host=host)

    assert sibling_state(group(0), [group(1)]) == SiblingState()
    assert sibling_state(group(1), [group(0)]) == SiblingState(follower=True)
    assert sibling_state(group(1), [group(0, "west")]) == SiblingState("west", follower=True)
