"""The dispatcher's rules, one situation at a time."""

import itertools
import math
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.conditions import Condition
from pykueue.api.config import sections
from pykueue.api.meta import ObjectMeta, OwnerReference
from pykueue.api.workload import AdmissionCheckState, PriorityClassRef
from pykueue.multikueue import remote_workloads, siblings
from pykueue.multikueue.dispatch_state import Site, Situation
from pykueue.multikueue.status_plan import Answers
from pykueue.multikueue.worker_plan import Duty, duty, still_running
from pykueue.queueing.draft import Draft
from tests.jobs import builders
from tests.jobs.builders import NOON

NOW = NOON.timestamp()
TWIN = (ObjectMeta("demo", "ns"),)
BASE = builders.workload(builders.job())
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
EVICTED = with_status(BASE, *RUNNING, "Evicted", admission_checks=checks("Pending"))


def copy(*conditions, adopted=False, at=NOON, of=BASE, **spec):
    made = remote_workloads.copy_of(of, "origin")
    owners = (OwnerReference("batch/v1", "Job", "demo", "twin", True),) * adopted
    made = replace(made, metadata=replace(made.metadata, owner_references=owners), spec=replace(made.spec, **spec))
    return with_status(made, *conditions, at=at)


def hosting(*conditions, **spec):
    return {"copy": copy(*conditions, adopted=True, **spec), "twins": TWIN}


def away(lost_at):
    return {"connected": False, "lost_at": lost_at, "trouble": "it is unreachable"}


def situation(workload, east=None, west=None, *, clusters=("east", "west"), **more):
    sites = {name: Site(name) for name in clusters} | {
        "east": Site("east", **east or {}),
        "west": Site("west", **west or {}),
    }
    check = next(iter(workload.status.admission_checks), None)
    return Situation(workload, check, clusters, sites, **{"host": workload.status.cluster_name} | more)


def advanced(situation, now=NOW, **settings):
    draft = Draft(situation.workload, now)
    Answers(sections.MultiKueue(**settings)).advance(draft, situation)
    return draft


def edited(workload, **spec):
    return replace(workload, metadata=replace(workload.metadata, generation=2), spec=replace(workload.spec, **spec))


DUTIES = {
    "nominated": (situation(waiting()), Duty.OFFER),
    "another check is pending": (situation(waiting(others=["Pending"])), Duty.NOTHING),
    "it lacks the kind": (situation(waiting(), {"trouble": "no CRD"}), Duty.NOTHING),
    "no longer nominated": (situation(waiting(["west"]), {"copy": copy()}), Duty.REMOVE),
    "admitted, but not chosen yet": (situation(waiting(), {"copy": copy(*RUNNING)}), Duty.NOTHING),
    "back with an earlier run": (situation(waiting(), hosting(*RUNNING)), Duty.REMOVE),
    "its copy was edited there": (situation(waiting(), {"copy": copy(queue_name="other")}), Duty.REMOVE),
    "a bare priority changed": (situation(edited(waiting(), priority=5), {"copy": copy()}), Duty.REMOVE),
    "chosen": (situation(PLACED, {"copy": copy(*RUNNING)}), Duty.RUN),
    "chosen, and edited here": (situation(edited(PLACED), hosting(*RUNNING)), Duty.UPDATE),
    "chosen for a follower": (situation(PLACED, {"copy": copy(*RUNNING)}, follower=True), Duty.NOTHING),
    "another was chosen": (situation(PLACED, hosting(*RUNNING), host="west"), Duty.REMOVE),
    "finished there": (situation(PLACED, hosting(*RUNNING, "Finished/Failed")), Duty.COLLECT),
    "killed by its eviction": (situation(PLACED, hosting("Evicted", "Finished/Failed")), Duty.NOTHING),
    "evicted here": (situation(EVICTED, hosting(*RUNNING), host="east"), Duty.STOP),
    "evicted before a restart": (situation(EVICTED, hosting(*RUNNING)), Duty.STOP),
    "evicted before it was sent": (situation(EVICTED, {"copy": copy(*RUNNING)}, host="east"), Duty.REMOVE),
    "evicted as it finished": (situation(EVICTED, hosting("Finished/Succeeded"), host="east"), Duty.COLLECT),
    "without quota": (situation(with_status(BASE, admission_checks=checks("Pending")), hosting()), Duty.REMOVE),
    "finished here": (situation(builders.with_conditions(PLACED, "Finished"), hosting(*RUNNING)), Duty.REMOVE),
    "superseded": (situation(PLACED, hosting(*RUNNING), superseded=True), Duty.WATCH),
    "superseded there too": (situation(PLACED, {"copy": copy(*RUNNING)}, superseded=True), Duty.REMOVE),
}


@pytest.mark.parametrize("name", DUTIES)
def test_duty(name):
    given, expected = DUTIES[name]
    assert duty(given, given.sites["east"]) is expected


ANSWERS = {
    "offered": (situation(waiting()), "Pending", "It waits for a worker cluster to admit it"),
    "only reserved": (situation(waiting(), {"copy": copy("QuotaReserved")}), "Pending", "It waits"),
    "refused": (situation(waiting(), {"refusal": "no namespace"}), "Pending", "east: no namespace"),
    "admitted": (situation(waiting(), None, {"copy": copy(*RUNNING)}), "Ready", "admitted by worker cluster west"),
    "still running elsewhere": (
        situation(waiting(), {"twins": TWIN}, {"copy": copy(*RUNNING)}),
        "Pending",
        "east: an earlier run",
    ),
    "unfit": (situation(waiting(), obstacle="no managedBy"), "Rejected", "no managedBy"),
    "evicted there": (situation(PLACED, hosting(*RUNNING, "Evicted")), "Retry", "east, it was evicted: why"),
    "out of sync": (situation(PLACED, hosting(*RUNNING, "Finished/OutOfSync")), "Retry", "ended as OutOfSync"),
    "deleted there": (situation(PLACED), "Retry", "its Workload was deleted"),
    "its twin is refused": (situation(PLACED, {"copy": copy(*RUNNING), "refusal": "policy"}), "Retry", "east: policy"),
    "off the list": (situation(PLACED, hosting(*RUNNING), clusters=("west",)), "Retry", "no longer in its"),
    "away": (situation(PLACED, away(NOW + 60)), "Ready", "unless that is back by 2026-01-01T12:01:00Z"),
    "lost": (situation(PLACED, away(NOW)), "Retry", "workerLostTimeout"),
    "pinned to a lost worker": (situation(waiting(), away(NOW), pinned="east"), "Retry", "workerLostTimeout"),
    "stopping": (situation(EVICTED, hosting(*RUNNING)), "Pending", "until its job has stopped in worker cluster east"),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_answer(name):
    given, expected, words = ANSWERS[name]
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
    status = advanced(situation(delayed, *both)).workload.status
    assert (status.cluster_name, status.nominated_cluster_names) == ("west", ())
    assert status.admission.pod_set_assignments[0].delayed_topology_request == "Ready"


def test_a_job_that_ran_here_before_its_queue_got_the_check_is_left_alone():
    local = with_status(BASE, *RUNNING, admission_checks=checks("Pending"))
    assert not advanced(situation(local, obstacle="no managedBy")).changed
    assert still_running(situation(EVICTED, away(NOW + 60), obstacle="no managedBy")) == []


def test_a_worker_that_is_away_is_looked_at_again_when_its_time_is_up():
    for workload in (PLACED, EVICTED):
        assert advanced(situation(workload, away(NOW + 60), host="east")).again_at == NOW + 60
    assert not advanced(situation(PLACED, away(math.inf))).changed


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (situation(EVICTED, hosting("QuotaReserved", "Evicted", active=False), host="east"), ["east"]),
        (situation(EVICTED, hosting("Evicted"), host="east"), ["east"]),
        (situation(EVICTED, hosting("Evicted", active=False), away(NOW), host="east"), []),
        (situation(EVICTED, None, away(NOW), host="east"), []),
        (situation(EVICTED, None, away(NOW)), ["west"]),
        (situation(EVICTED, away(NOW), host="east", clusters=("west",)), []),
        (situation(builders.with_conditions(waiting(), "Evicted"), None, away(NOW)), []),
    ],
    ids=["stopping", "could restart", "halted", "removed", "host unknown", "given up", "never sent"],
)
def test_where_an_evicted_job_may_still_run(given, expected):
    assert [site.name for site in still_running(given)] == expected


def nominees(given, **settings):
    return advanced(given, **settings).workload.status.nominated_cluster_names


def test_all_at_once_nominates_the_usable_workers_by_name():
    assert nominees(situation(waiting(()), clusters=("west", "east"))) == ("east", "west")
    assert nominees(situation(waiting(), away(NOW))) == ("west",)
    assert nominees(situation(waiting(), away(math.inf))) == ("east", "west")
    assert nominees(situation(waiting(()), pinned="west")) == ("west",)
    assert nominees(situation(waiting(()), follower=True)) == ()


@pytest.mark.parametrize(
    ("seconds", "count", "next_round"), [(0, 2, 300), (299, 2, 300), (300, 4, 600), (600, 5, math.inf)]
)
def test_incremental_adds_workers_in_rounds(seconds, count, next_round):
    clusters = ("west", "east", "c", "b", "a")
    draft = advanced(
        situation(waiting(()), away(NOW), clusters=clusters),
        NOW + seconds,
        dispatcher_name=sections.INCREMENTAL_DISPATCHER,
        incremental_dispatcher_config=sections.IncrementalDispatcher(2),
    )
    assert (draft.workload.status.nominated_cluster_names, draft.again_at) == (clusters[:count], NOW + next_round)


def test_an_external_dispatcher_nominates_alone():
    assert nominees(situation(waiting(["west"])), dispatcher_name="example.com/mine") == ["west"]
    status = advanced(situation(waiting(())), dispatcher_name="example.com/mine").workload.status
    assert "example.com/mine to nominate" in status.admission_checks[0].message


def test_no_state_of_the_workers_sends_a_job_to_any_but_the_stored_host():
    held = [{}, {"twins": TWIN}, {"copy": copy()}, {"copy": copy(*RUNNING)}, hosting(*RUNNING), hosting("Evicted")]
    for workload, east, west in itertools.product((waiting(), PLACED, EVICTED), held, held):
        given = situation(workload, east, west)
        sent_to = [name for name, site in given.sites.items() if duty(given, site) is Duty.RUN]
        assert sent_to in ([], [workload.status.cluster_name])
        if advanced(given).workload.status.cluster_name != workload.status.cluster_name:
            assert not any(site.twins for site in given.sites.values())


def test_a_copy_follows_a_new_priority_class_and_fewer_pods():
    def of_class(workload, name, **spec):
        return edited(workload, priority_class_ref=PriorityClassRef(keys.GROUP, "WorkloadPriorityClass", name), **spec)

    before = copy(priority_class_ref=of_class(BASE, "low").spec.priority_class_ref)
    after = of_class(BASE, "high", priority=9, pod_sets=(replace(BASE.spec.pod_sets[0], count=1),))
    assert remote_workloads.can_stand_for(before, after)
    spec = remote_workloads.catching_up(before, after)["spec"]
    assert (spec["priority"], spec["priorityClassRef"].name, spec["podSets"][0]["count"]) == (9, "high", 1)
    assert not remote_workloads.can_stand_for(
        before, replace(after, metadata=replace(after.metadata, uid="a-namesake"))
    )


def sibling(name, *conditions, annotations, host=""):
    meta = replace(BASE.metadata, name=name, annotations=annotations)
    return with_status(replace(BASE, metadata=meta), *conditions, cluster_name=host)


def test_a_slice_goes_where_its_job_runs_until_it_is_evicted():
    def slice(name, replaces, *conditions, host=""):
        links = builders.ELASTIC | {keys.WORKLOAD_SLICE_REPLACEMENT_FOR: f"ns/{replaces}"}
        return sibling(name, *conditions, annotations=links, host=host)

    first, skipped = slice("a", "", "Finished", host="east"), slice("b", "a", "Finished")
    newest, evicted = slice("c", "b", "QuotaReserved"), slice("c", "b", "QuotaReserved", "Evicted")
    assert siblings.ties(newest, [first, skipped]) == siblings.Ties("east", replaces="ns/a")
    assert siblings.ties(first, [skipped, newest]).superseded
    assert siblings.ties(evicted, [first, skipped]) == siblings.ties(first, [skipped, evicted]) == siblings.Ties()


def test_the_groups_of_a_leader_worker_set_follow_the_first():
    def group(index, host=""):
        return sibling(f"g{index}", *RUNNING, annotations={keys.COMPONENT_WORKLOAD_INDEX: str(index)}, host=host)

    assert siblings.ties(group(0), [group(1)]) == siblings.Ties()
    assert siblings.ties(group(1), [group(0)]) == siblings.Ties(follower=True)
    assert siblings.ties(group(1), [group(0, "west")]) == siblings.Ties("west", follower=True)
