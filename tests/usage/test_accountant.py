"""The real controller on a virtual clock. tests/faults/usage.py holds it to the same under faults."""

import asyncio

import msgspec
import pytest

from pykueue.accounting import Charge, Run, records
from pykueue.api import keys
from pykueue.api.usage import UsageRecord
from pykueue.controller import usage
from pykueue.controller.metrics.labels import CustomLabels
from pykueue.controller.metrics.meters import Meters
from pykueue.controller.metrics.recorder import Recorder
from tests.faults.loop import EPOCH
from tests.faults.simulation import Case, run
from tests.faults.workloads import admission

DAY = 86400
CPU = Charge("team", "q", "q", "", "default", "cpu")


def now(calm):
    return EPOCH + calm.loop.now


def seconds(calm):
    return calm.leader.usage.seconds(0, now(calm)).get(CPU, 0)


def finish(calm, name):
    done = {"type": "Complete", "status": "True", "lastTransitionTime": calm.loop.timestamp()}
    calm.patch("jobs", name, {"status": {"succeeded": 4, "conditions": [done]}}, "status")


def outcomes(calm):
    return {each.name: (each.outcome, each.end - each.start) for each in calm.leader.usage.recent()}


def test_outcomes_lost_hours_and_their_counters(calm):
    calm.queue("q", 4, preemption={"withinClusterQueue": "LowerPriority"})
    calm.create("workloadpriorityclasses", "high", namespace=None, value=9)
    calm.start()
    config = calm.config
    meters = Meters("leader", lambda: recorder.read_gauges(), CustomLabels((), calm.caches), config.features)
    recorder = Recorder(meters, calm.caches, calm.leader, config.metrics, lambda: now(calm))

    def counted(name):
        calm.run(recorder.read_gauges())
        return sum(each.value for it in meters._registry.collect() for each in it.samples if each.name == name)

    calm.job("victim", "q", cpu=2)
    calm.settle(100)
    assert counted("pykueue_usage_seconds_total") == 200
    calm.settle(20)
    calm.job("urgent", "q", cpu=4, labels={keys.PRIORITY_CLASS: "high", keys.MAX_EXEC_TIME_SECONDS: "30"})
    calm.settle(60)
    assert outcomes(calm) == {"victim": ("Evicted", 120), "urgent": ("TimedOut", 30)}
    assert calm.leader.usage.recent()[0].reason == "Preempted"
    assert counted("pykueue_usage_seconds_total") == 2 * 120 + 4 * 30 + 2 * 30 == round(seconds(calm))
    assert (counted("pykueue_usage_lost_seconds_total"), counted("pykueue_runs_total")) == (240, 2)


def test_what_ended_while_nobody_led_ends_when_it_did(calm):
    calm.queue("q", 8)
    for name in ("ends", "collected", "vanishes", "goes-on"):
        calm.job(name, "q")
    calm.workload("bare", "q")
    calm.start()
    start = min(each.start for each in calm.leader.usage.running())
    calm.stop()
    calm.settle(start + 100 - now(calm))
    finish(calm, "ends")
    calm.delete("workloads", "bare")
    calm.delete("jobs", "vanishes")
    calm.delete("jobs", "collected")
    calm.delete("workloads", next(key for key in calm.server.objects["workloads"] if "collected" in key))
    calm.settle(DAY)
    calm.start()
    unknown = ("Deleted", pytest.approx(usage.HEARTBEAT, abs=2))
    expected = {"ends": ("Succeeded", 100), "collected": ("Deleted", 100), "vanishes": unknown, "bare": unknown}
    assert outcomes(calm) == expected
    before = seconds(calm)
    calm.stop()
    calm.start()
    assert outcomes(calm) == expected
    assert seconds(calm) == pytest.approx(before + 10)


def test_finished_workloads_count_at_the_first_start_and_never_again(calm):
    calm.world.unserved = ("usagerecords", "usagetotals")
    calm.queue("q", 8)
    calm.job("early", "q", labels={"project": "x", "controller-uid": "1"})
    calm.start()
    calm.settle(45)
    finish(calm, "early")
    calm.settle(0.2)
    (workload,) = calm.server.objects["workloads"].values()
    assert not workload["metadata"].get("finalizers")  # without the CRDs, nothing waits
    calm.world.unserved = ()
    for _ in range(3):
        calm.settle(3600)
        (only,) = calm.leader.usage.recent()
        assert (only.end - only.start, only.labels, seconds(calm)) == (50, {"project": "x"}, 50)
        calm.workload(f"other-{calm.loop.now:.0f}", "q", cpu=0)
        calm.stop()
        calm.start()


def test_a_crash_among_many_finished_workloads_loses_and_doubles_none(calm, monkeypatch):
    monkeypatch.setattr(records, "RUNS_PER_RECORD", 4)
    calm.world.unserved = ("usagerecords", "usagetotals")
    calm.queue("q", 30)
    for number in range(30):
        calm.job(f"job-{number}", "q")
    calm.start()
    for number in range(30):
        finish(calm, f"job-{number}")
    calm.settle(3600)
    calm.stop()
    calm.world.unserved = ()
    calm.server.observers.append(lambda write: write.key == "runs-000000003" and not write.old and calm.stop())
    calm.start()
    assert len(calm.server.objects["usagerecords"]) == 3
    calm.start()
    assert sorted(each.name for each in calm.leader.usage.recent()) == sorted(f"job-{n}" for n in range(30))


def test_many_jobs_cost_few_writes_and_records_retire_into_totals(calm, monkeypatch):
    monkeypatch.setattr(records, "RUNS_PER_RECORD", 20)
    monkeypatch.setattr(records, "KEPT", 2)
    monkeypatch.setattr(records, "RETIRED_AT_ONCE", 2)
    calm.queue("q", 200)
    calm.job("long", "q")
    calm.start()
    calm.leader.usage.set_period_starts({0})
    assert seconds(calm) > 0  # from here on the sums are kept up, and not read anew
    for batch in range(3):
        for number in range(40):
            calm.job(f"job-{batch}-{number}", "q")
        calm.settle(1800)
        for number in range(40):
            finish(calm, f"job-{batch}-{number}")
        calm.settle()
    calm.settle(1800)
    stored = calm.server.objects
    assert len(stored["usagerecords"]) <= 4 and len(stored["usagetotals"]) == 2
    assert len(calm.server.history["usagerecords"]) < 50
    assert not any(each["metadata"].get("finalizers") for key, each in stored["workloads"].items() if "long" not in key)
    (long,) = calm.leader.usage.running()
    assert seconds(calm) == 120 * 1800 + now(calm) - long.start
    calm.stop()
    calm.start()
    assert seconds(calm) == 120 * 1800 + now(calm) - long.start
    assert sum(day[CPU] for _, day in calm.leader.usage.by_day(now(calm) - DAY, now(calm)) if day) == seconds(calm)


def test_records_that_cannot_be_written_hold_nothing_for_long(calm, monkeypatch):
    calm.queue("q", 1)
    calm.start()
    send = calm.network.send

    async def hang_on_records(request):
        while "usagerecords" in request.path and request.method != "GET" and calm.loop.now < 100:
            await asyncio.sleep(1)
        return await send(request)

    monkeypatch.setattr(calm.network, "send", hang_on_records)
    calm.job("first", "q")
    calm.settle()
    calm.job("second", "q")
    finish(calm, "first")
    calm.settle(0.5)
    assert not calm.get("jobs", "second")["spec"]["suspend"]
    first = next(key for key in calm.server.objects["workloads"] if "first" in key)
    assert calm.get("workloads", first)["metadata"]["finalizers"] == [keys.RESOURCE_IN_USE]
    calm.settle(usage.PATIENCE + 5)
    calm.delete("workloads", first)
    assert first not in calm.server.objects["workloads"]
    calm.settle(100)
    calm.stop()
    calm.start()
    assert outcomes(calm) == {"first": ("Succeeded", 5)}


def test_the_hours_hold_under_faults_while_records_retire(monkeypatch):
    for name, value in {"RUNS_PER_RECORD": 2, "KEPT": 1, "RETIRED_AT_ONCE": 1, "CLOCK_MARGIN": 6}.items():
        monkeypatch.setattr(records, name, value)
    outcomes = [run(Case(seed)) for seed in range(20, 30)]
    assert [each.report() for each in outcomes if each.failure] == []
    assert any(getattr(entry, "plural", "") == "usagetotals" for each in outcomes for entry in each.entries)


def test_a_run_is_on_record_before_its_workload_forgets_it(calm):
    """Both runs are younger than a batch."""
    calm.queue("q", 2)
    calm.start()
    recorded_by_then = {}

    def note(write):
        if write.plural == "workloads" and admission(write.old) and not admission(write.new):
            stored = (msgspec.convert(each, UsageRecord) for each in calm.server.objects["usagerecords"].values())
            names = {each.workload for record in stored for each in records.runs_in(record)}
            recorded_by_then[write.key] = write.old["metadata"]["name"] in names

    calm.server.observers.append(note)
    for name, edit in (
        ("stopped", lambda key: calm.patch("workloads", key, {"spec": {"active": False}})),
        ("deleted", lambda key: calm.delete("workloads", key)),
    ):
        calm.job(name, "q")
        calm.settle(0.2)
        edit(key := next(key for key in calm.server.objects["workloads"] if name in key))
        calm.settle(0.3)
        assert recorded_by_then.get(key)
        calm.settle()


def test_a_new_leader_reads_the_records_before_it_lets_a_workload_go(calm, monkeypatch):
    calm.queue("q", 1)
    calm.job("job", "q")
    calm.start()
    calm.patch("workloads", key := next(iter(calm.server.objects["workloads"])), {"spec": {"active": False}})
    calm.settle(0.3)
    calm.stop()
    calm.delete("jobs", "job")
    calm.delete("workloads", key)
    send = calm.network.send

    async def slow_on_records(request):
        await asyncio.sleep(2 * ("usagerecords" in request.path))
        return await send(request)

    monkeypatch.setattr(calm.network, "send", slow_on_records)
    calm.start()
    assert outcomes(calm) == {"job": ("Stopped", 5)}


@pytest.mark.parametrize(
    ("owner", "name", "planted", "symptom"),
    [
        (usage.Accountant, "_forget_written", lambda self: self._unwritten.clear(), "usage is lost"),
        (Run, "resized", lambda self, *_: self, "usage of"),
    ],
)
def test_the_simulation_catches_a_planted_bug(monkeypatch, owner, name, planted, symptom):
    monkeypatch.setattr(owner, name, planted)
    assert any(symptom in (run(Case(seed)).failure or "") for seed in range(0, 600, 6))
