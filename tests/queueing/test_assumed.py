"""What becomes of a decision when its Workload changes before the decision is written."""

import pytest
from msgspec.structs import replace

from pykueue.controller.assumed import REFUSAL_PAUSE
from pykueue.queueing.messages import Preemption
from pykueue.scheduler import Pending, Reserve, Reserved
from tests.queueing.world import NOW, World, admitted, reserved, workload

KEY = "ns/w"
URGENT = workload(name="urgent", cpu=4, spec={"priority": 9})


class Loop:
    """The part of the controller's loop that feeds the scheduler and takes its decisions."""

    def __init__(self, *workloads):
        self.world = World(cluster={"preemption": {"withinClusterQueue": "LowerPriority"}})
        self.assumed = self.world.assumed()
        for each in workloads:
            self.assumed.feed(each.metadata.key, each)
            while cycle := list(self.world.scheduler.cycle(NOW)):
                for decision in cycle[-1]:
                    self.assumed.take(decision)

    @property
    def record(self):
        return self.world.scheduler.get(KEY)


@pytest.mark.parametrize(
    ("now", "is_open", "record"),
    [
        pytest.param(workload(), True, Reserved, id="unchanged"),
        pytest.param(workload(metadata={"labels": {"a": "b"}}), True, Reserved, id="relabelled"),
        pytest.param(reserved(), False, Reserved, id="written"),
        pytest.param(workload(cpu=2), False, Pending, id="resized"),
        pytest.param(workload(spec={"priority": 1}), False, Pending, id="reprioritized"),
        pytest.param(workload(spec={"maximumExecutionTimeSeconds": 9}), False, Pending, id="given a time limit"),
        pytest.param(workload(metadata={"uid": "new"}), False, Pending, id="recreated"),
        pytest.param(workload("Requeued=False/AdmissionCheck"), False, Pending, id="made ineligible"),
        pytest.param(workload(spec={"active": False}), False, type(None), id="deactivated"),
        pytest.param(workload("Finished=True/Failed"), False, type(None), id="finished"),
        pytest.param(None, False, type(None), id="deleted"),
    ],
)
def test_a_reservation_stands_while_its_workload_asks_the_same(now, is_open, record):
    loop = Loop(workload())
    loop.assumed.feed(KEY, now)
    assert isinstance(loop.assumed.open_for(now or workload()), Reserve) == is_open
    assert type(loop.record) is record


def test_a_reservation_is_dropped_when_its_queue_stops():
    loop = Loop(workload())
    queue = loop.world.objects.cluster_queues["cq"]
    loop.world.objects.cluster_queues["cq"] = replace(queue, spec=replace(queue.spec, stop_policy="Hold"))
    loop.world.queues.refresh("cq")
    assert loop.assumed.open_for(workload()) is None


def test_quota_stays_booked_until_a_write_has_an_outcome():
    loop = Loop(workload())
    with loop.assumed.writing(KEY):
        loop.assumed.feed(KEY, None)
        assert isinstance(loop.record, Reserved)
    loop.assumed.feed(KEY, None)
    assert loop.record is None


def test_a_refused_admission_frees_the_quota_and_pauses_the_workload():
    loop = Loop(workload())
    loop.assumed.close(KEY, loop.assumed.open_for(workload()), refused=True)
    loop.assumed.feed(KEY, workload())
    assert loop.record.ineligible and loop.assumed.paused_until == {KEY: NOW + REFUSAL_PAUSE}


def test_closing_an_earlier_decision_leaves_a_later_one_open():
    loop = Loop(workload())
    loop.assumed.close(KEY, Reserve(KEY, "cq", ()))
    assert isinstance(loop.assumed.open_for(workload()), Reserve)


def test_a_victim_counts_as_evicted_until_its_eviction_is_written():
    loop = Loop(admitted(), URGENT)
    loop.assumed.feed(KEY, admitted())
    preemption = loop.assumed.open_for(admitted())
    assert isinstance(preemption, Preemption) and preemption.preemptor == URGENT.metadata
    assert loop.record.evicted
    assert loop.assumed.open_for(admitted("Evicted=True/Preempted")) is None


def test_a_victim_whose_admission_was_never_written_goes_back_to_waiting():
    loop = Loop(workload(), URGENT)
    loop.assumed.feed(KEY, workload())
    assert loop.assumed.open_for(workload()) is None
    assert isinstance(loop.record, Pending)
