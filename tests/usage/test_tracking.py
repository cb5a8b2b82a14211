"""What a Workload's changes make of its runs, in the cases that the fault simulation meets only rarely."""

import pytest
from msgspec.structs import replace

from pykueue.accounting.tracking import Tracker
from pykueue.api import keys, state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Admission, PodSet, PodSetAssignment, ReclaimablePods, Workload, WorkloadSpec
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.draft import Draft


def waiting(name="w", pods=4, **annotations):
    workload = Workload(ObjectMeta(name, "lab", name, annotations=annotations), WorkloadSpec((PodSet(count=pods),)))
    return edited(workload, 1, lambda draft: draft.deny_admitted("NoReservation", ""))


def edited(workload, now, *edits):
    draft = Draft(workload, now)
    for edit in edits:
        edit(draft)
    return draft.workload


def reserve(draft):
    pods = draft.workload.spec.pod_sets[0].count
    draft.reserve(Admission("q", (PodSetAssignment("main", {"cpu": "f"}, {"cpu": pods}, pods),)))


def admit(draft):
    reserve(draft)
    draft.set(state.ADMITTED, True, "Admitted", "")


def reclaim(draft):
    draft.update(reclaimable_pods=(ReclaimablePods("main", 3),))


def preempt(draft):
    draft.evict("Preempted", "")
    draft.release()


def finish(draft):
    draft.finish("Succeeded", "")


@pytest.fixture
def tracked():
    runs = {}
    tracker = Tracker(WorkloadConverter(), lambda _: {}, lambda run: runs.update({run.id: run}))

    def figures():
        summaries = [run.summary(1000) for run in runs.values()]
        return [(each.outcome, each.resources["cpu"], round(each.hours["cpu"] * 3600)) for each in summaries]

    def change(workload, now, *edits):
        tracker.observe(workload, new := edited(workload, now, *edits), now)
        return new

    return tracker, change, figures


def test_a_job_that_ends_in_its_first_second_keeps_its_size(tracked):
    _, change, figures = tracked
    change(change(change(waiting(), 10, admit), 10, reclaim), 10, finish)
    assert figures() == [("Succeeded", 4, 0)]


def test_pods_that_were_reclaimed_before_the_admission_never_count(tracked):
    tracker, change, figures = tracked
    tracker.observe(before := waiting(), admitted := edited(before, 10, reclaim, admit), 13)
    change(admitted, 20, finish)
    assert figures() == [("Succeeded", 1, 10)]


def test_a_slice_counts_from_taking_over_although_it_is_never_admitted(tracked):
    _, change, figures = tracked
    first = change(waiting("first", 2), 10, admit)
    second = waiting("second", 4, **{keys.WORKLOAD_SLICE_REPLACEMENT_FOR: "lab/first"})
    second = change(second, 20, reserve, lambda draft: draft.take_over(first))
    change(first, 25, lambda draft: draft.finish("WorkloadSliceReplaced", ""))
    change(second, 30, preempt)
    assert figures() == [("Resized", 2, 20), ("Evicted", 4, 40)]


def test_a_new_leader_finds_the_end_of_a_run_under_the_next_one(tracked):
    tracker, change, figures = tracked
    workload = change(waiting(), 10, admit)
    recorded, tracker.running = list(tracker.running.values()), {}
    workload = edited(edited(edited(workload, 20, preempt), 500, admit), 510, reclaim)
    workload = replace(workload, metadata=replace(workload.metadata, finalizers=(keys.RESOURCE_IN_USE,)))
    assert tracker.load(recorded, 0, [workload], lambda whole: whole, lambda *_: None, 600) == []
    assert figures() == [("Evicted", 4, 40), ("Running", 4, 4 * 100 + 400)]


def test_a_new_leader_finds_a_smaller_admission_of_the_same_second(tracked):
    tracker, change, figures = tracked
    workload = change(waiting(), 10, admit)
    recorded, tracker.running = list(tracker.running.values()), {}
    workload = edited(replace(edited(workload, 10, preempt), spec=WorkloadSpec((PodSet(count=1),))), 10, admit)
    assert tracker.load(recorded, 0, [workload], lambda whole: whole, lambda *_: None, 600) == []
    assert figures() == [("Running", 1, 990)]
