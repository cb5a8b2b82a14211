import os
import subprocess
import sys
from pathlib import Path

import pytest

from pykueue.api import state
from pykueue.controller.demands import Demands
from pykueue.controller.queues import status
from pykueue.jobs.batch import BatchJob
from pykueue.kube import Store, store
from tests.faults.simulation import Case, run, sweep

SEEDS = 200
RARE_SEEDS = [1842, 1894, 3668, 7058]  # late writes, and jobs that shrink while they wait half done
SWEPT_SEEDS = [33, 51]  # short runs with a preemption in them


def failures(outcomes):
    return "\n".join(outcome.report() for outcome in outcomes if outcome.failure)


@pytest.mark.parametrize("seeds", [range(SEEDS), RARE_SEEDS], ids=["first", "rare"])
def test_invariants_hold_under_faults(seeds):
    if found := failures(run(Case(seed)) for seed in seeds):
        pytest.fail(found, pytrace=False)


@pytest.mark.parametrize("seed", SWEPT_SEEDS)
def test_a_crash_at_any_write_loses_nothing(seed):
    outcomes = list(sweep(seed))
    if found := failures(outcomes):
        pytest.fail(found, pytrace=False)
    assert len(outcomes) > 20
    assert all("the controller crashes" in outcome.trace() for outcome in outcomes[1:])


def test_the_printed_command_replays_a_run_exactly():
    case = Case(3, crash=20)
    replay = subprocess.run(
        [sys.executable, *case.command.split()[1:]],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert replay.stdout.splitlines()[:-1] == run(case).trace().splitlines()


def write_without_version(patch):
    with_metadata = store.with_metadata
    patch.setattr(store, "with_metadata", lambda body, resourceVersion, **more: with_metadata(body, **more))


def release_at_once(patch):
    patch.setattr(BatchJob, "active", False)


def start_before_checks(patch):
    patch.setattr(state, "is_admitted", state.is_reserved)


def stop_charging_on_eviction(patch):
    is_charged = state.is_charged
    patch.setattr(state, "is_charged", lambda workload: is_charged(workload) and not state.is_evicted(workload))


def keep_finalizers(patch):
    async def patch_all_but_finalizers(self, seen, body, **options):
        return seen if "finalizers" in body.get("metadata", ()) else await original(self, seen, body, **options)

    original = Store.patch
    patch.setattr(Store, "patch", patch_all_but_finalizers)


def ignore_usage_changes(patch):
    patch.setattr(status.QueueStatus, "_usage_changed", lambda *_: None)


def never_forget(patch):
    patch.setattr(Demands, "forget", lambda *_: None)


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (write_without_version, "another owner's edit"),
        (release_at_once, "while pods were active"),
        (start_before_checks, "runs beyond its admission"),
        (stop_charging_on_eviction, "quota is exceeded"),
        (keep_finalizers, "our finalizer is left"),
        (ignore_usage_changes, "queue status is wrong"),
        (never_forget, "bookkeeping outlives"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, symptom):
    plant(monkeypatch)
    assert any(symptom in (run(Case(seed)).failure or "") for seed in range(SEEDS))
