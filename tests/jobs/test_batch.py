import pytest

from pykueue.api import keys
from pykueue.jobs import Additions, ConflictingAddition, Outcome
from tests.jobs.builders import after, job, pod_spec

STARTED = {"startTime": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(("spec", "count"), [({}, 2), ({"completions": 1}, 1), ({"completions": 9}, 2)])
def test_it_needs_no_more_pods_than_it_has_completions(spec, count):
    assert [(each.name, each.count) for each in job(**spec).pod_sets()] == [("main", count)]


@pytest.mark.parametrize(
    ("spec", "status", "spare"),
    [
        ({"parallelism": 4, "completions": 4}, {}, 0),
        ({"parallelism": 4, "completions": 4}, {"succeeded": 1}, 1),
        ({"parallelism": 4, "completions": 10}, {"succeeded": 6}, 0),
        ({"parallelism": 4, "completions": 10}, {"succeeded": 8}, 2),
        ({"parallelism": 1, "completions": 1}, {"succeeded": 1}, 0),
        (
            {"parallelism": 6, "completions": 6, "completionMode": "Indexed"},
            {"completedIndexes": "0-2,9", "failedIndexes": "2,3"},
            4,
        ),
    ],
)
def test_reclaimable_pods(spec, status, spare):
    assert job(status=status, **spec).reclaimable_pods().get("main", 0) == spare


@pytest.mark.parametrize(
    ("type", "status", "outcome"),
    [
        ("Complete", "True", Outcome(True, "why")),
        ("Failed", "True", Outcome(False, "why")),
        ("Failed", "False", None),
        ("Suspended", "True", None),
    ],
)
def test_outcome(type, status, outcome):
    assert job(status={"conditions": [{"type": type, "status": status, "message": "why"}]}).outcome == outcome


def test_a_stop_takes_three_writes_and_undoes_the_start():
    waiting = job(annotations={keys.JOB_MIN_PARALLELISM: "1"}, future={"field": 1})
    running = after(waiting, waiting.start([Additions(1, labels={"a": "b"}, node_selector={"pool": "x"})]))
    assert (running.suspended, running.body["spec"]["parallelism"]) == (False, 1)
    running.body["status"] = STARTED

    steps = []
    while edits := running.stop(waiting.pod_sets()):
        running = after(running, edits)
        steps.append((edits[0].subresource, running.suspended))
    assert steps == [("", False), ("status", False), ("", True)]
    assert running.pod_sets() == waiting.pod_sets()
    assert running.body["spec"]["future"] == {"field": 1}


def test_a_start_time_is_cleared_before_the_template_changes():
    (edit,) = job(status=STARTED).start([Additions(2, labels={"a": "b"})])
    assert (edit.subresource, edit.body["status"]) == ("status", {})


def test_a_contradicting_selector_is_fatal():
    pinned = job(template={"spec": pod_spec(nodeSelector={"pool": "a"})})
    with pytest.raises(ConflictingAddition, match="pool must be 'b' but is 'a'"):
        pinned.start([Additions(2, node_selector={"pool": "b"})])


INDEXED = {"completionMode": "Indexed", "completions": 3, "parallelism": 3}


@pytest.mark.parametrize(
    ("spec", "status", "ready"),
    [
        (INDEXED, {"ready": 2, "active": 2, "failedIndexes": "1"}, True),
        (INDEXED, {"ready": 1, "active": 2, "failedIndexes": "1"}, False),
        (INDEXED, {"ready": 2, "active": 2, "failed": 1}, False),
        (INDEXED, {"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}]}, True),
        ({"parallelism": 3}, {"succeeded": 1, "failed": 1, "active": 1, "ready": 1}, True),
        ({"parallelism": 3}, {"succeeded": 1, "failed": 1, "active": 1, "ready": 0}, False),
    ],
)
def test_a_pod_that_will_not_be_replaced_is_not_waited_for(spec, status, ready):
    assert job(suspend=False, status=status, **spec).pods_ready == ready
