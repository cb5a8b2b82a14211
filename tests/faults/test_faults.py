import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pykueue.api import state
from pykueue.controller import loop, queues, set_aside
from pykueue.controller.jobs import ungating
from pykueue.controller.multikueue.worker_reconciler import WorkerReconciler
from pykueue.controller.request_cache import RequestCache
from pykueue.jobs.batch import BatchJob
from pykueue.jobs.pods.group import PodGroup
from pykueue.kube import Store, store
from pykueue.multikueue import ownership
from pykueue.queueing import provisioning
from pykueue.queueing.convert import WorkloadConverter
from pykueue.scheduler import Scheduler
from tests.faults import allowances, policies
from tests.faults.fleet import FLEET_SEEDS
from tests.faults.simulation import Case, run, sweep

SEEDS = 100
RARE_SEEDS = [
    *(1842, 1894, 3668, 7058),  # late writes, and jobs that shrink while they wait half done
    499,  # retention overtakes the release of a finished group's pods
    *(915, 1053),  # an elastic Job is restarted before its pods are gone
    *(2679, 3471),  # a queue is stopped under a slice that awaits its checks
    273,  # an elastic Job is relabelled for another queue, and then grows
    4281,  # a slice is smaller than the one it replaces
    *(10383, 11145),  # an elastic Job shrinks after it has given pods back
    8967,  # a slice has flavors left to try while the one it replaces is evicted
    16215,  # a slice is replaced by one in another queue
    1853,  # an elastic Job shrinks, and grows back before we have noticed
    1989,  # a slice is deactivated and resumed before it takes over, and its queue is then stopped
    4595,  # an elastic Job grows between its admission and its start
    516,  # a Job that has shrunk is evicted, and its reclaimable pods are cleared with its admission
    *(569, 609, 13940),  # a deactivated Workload loses our finalizer some time before it is gone
    6833,  # a pod group takes the name of one that has finished
    *(6837, 7937),  # a slice takes over pods that have nodes, while nodes for more are provisioned
    7288,  # a preemptor that was in front only by its claim gives up
    436,  # a Job's parallelism is raised beyond the pods that it has left to run
    847,  # a dispatched elastic Job shrinks below the pods that its copy has given back
    *(8319, 8993),  # a Job ends while the Workload of an earlier one of its name still waits for its pods
    *(8728, 9908),  # a new leader cannot read the usage records at once
    *(294, 1724),  # a Job is admitted at two sizes within a second, and a crash keeps the latter from the records
    813,  # a slice loses its quota and regains it without ever being admitted, and a crash keeps that from the records
    1401,  # a Workload holds quota at two sizes within a second, while nodes are requested for the first
    14786,  # a Job that is placed by topology shrinks, and grows back before we have noticed
    10847,  # a controller stops just as it is to connect to a worker
    177,  # an elastic Job's pod is made from the template of an earlier slice, which named another request for nodes
]
GENTLE_SEEDS = [
    *range(policies.FIRST_GENTLE_SEED, policies.FIRST_GENTLE_SEED + 4),
    2000235,  # a preemptor fails on its first flavor while its victim on the second has notice
]
DATED_SEEDS = range(policies.FIRST_DATED_SEED, policies.FIRST_DATED_SEED + 6)
USER_SEEDS = range(allowances.FIRST_SEED, allowances.FIRST_SEED + 6)
POLICY_SEEDS = [*range(policies.FIRST_SEED, policies.FIRST_SEED + 18), *GENTLE_SEEDS, *DATED_SEEDS, *USER_SEEDS]
POLICY_SEEDS += [3000212]  # a deleted Workload gets its nodes after it has lost our finalizer
SWEPT_SEEDS = [1842, 565, 1683]  # short runs: a Job is preempted, a pod group is preempted, a slice is replaced


def failures(outcomes):
    return "\n".join(outcome.report() for outcome in outcomes if outcome.failure)


@pytest.mark.parametrize(
    "seeds", [range(SEEDS), RARE_SEEDS, POLICY_SEEDS, FLEET_SEEDS[2:12]], ids=["first", "rare", "policies", "fleet"]
)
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


def test_invariants_hold_when_the_scheduler_is_rebuilt_again_and_again(monkeypatch):
    def lose_some_decisions(scheduler, now):
        for decisions in cycle(scheduler, now):
            if decisions and next(cycles) % 3 == 0:
                raise ZeroDivisionError
            yield decisions

    cycle, cycles = Scheduler.cycle, itertools.count(1)
    monkeypatch.setattr(Scheduler, "cycle", lose_some_decisions)
    monkeypatch.setattr(loop, "LONGEST_REST", 0.5)
    monkeypatch.setattr(set_aside.log, "disabled", True)
    if found := failures(run(Case(seed)) for seed in range(18)):
        pytest.fail(found, pytrace=False)
    assert next(cycles) > 100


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
    patch.setattr(queues.QueueStatusReconciler, "_usage_changed", lambda *_: None)


def never_forget(patch):
    patch.setattr(RequestCache, "forget", lambda *_: None)


def release_a_group_at_once(patch):
    patch.setattr(PodGroup, "active", False)


def hold_on_to_pods(patch):
    patch.setattr(PodGroup, "let_go", lambda _: ())


def take_accepted_for_provided(patch):
    original = provisioning.update_from
    patch.setattr(provisioning, "update_from", lambda *args, **more: original(*args, **more)._replace(state="Ready"))


def forget_nodes_that_are_booked(patch):
    patch.setattr(WorkloadConverter, "on_nodes", lambda self, record, *_: record)


def ungate_every_pod(patch):
    original = ungating.pods_to_ungate
    patch.setattr(
        ungating,
        "pods_to_ungate",
        lambda admitted, pods, _: (o for pod in pods for o in original(admitted, [pod])),
    )


@pytest.mark.parametrize(
    ("plant", "first_seed", "symptom"),
    [
        (write_without_version, 0, "another owner's edit"),
        (release_at_once, 0, "while pods were active"),
        (start_before_checks, 0, "runs beyond its admission"),
        (stop_charging_on_eviction, 0, "quota is exceeded"),
        (keep_finalizers, 0, "our finalizer is left"),
        (ignore_usage_changes, 0, "queue status is wrong"),
        (never_forget, 0, "bookkeeping outlives"),
        (release_a_group_at_once, 1, "while pods were active"),
        (hold_on_to_pods, 1, "our finalizer is left"),
        (ungate_every_pod, 3, "runs beyond its admission"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, first_seed, symptom):
    """Every sixth seed has the same kinds of job."""
    plant(monkeypatch)
    assert any(symptom in (run(Case(seed)).failure or "") for seed in range(first_seed, 6 * SEEDS, 6))


@pytest.mark.parametrize(
    ("plant", "first_seed", "symptom"),
    [(take_accepted_for_provided, 2, "with nodes for 0"), (forget_nodes_that_are_booked, 10, "a node is overbooked")],
)
def test_a_planted_bug_about_nodes_is_caught(monkeypatch, plant, first_seed, symptom):
    plant(monkeypatch)
    assert any(symptom in (run(Case(seed)).failure or "") for seed in range(first_seed, 25 * SEEDS, 25))


def take_every_copy_for_ours(patch):
    patch.setattr(ownership.Manager, "made", lambda *_: True)
    patch.setattr(ownership.Manager, "may_have_made", lambda *_: True)


def remove_ended_jobs(patch):
    patch.setattr(WorkerReconciler, "_keep", WorkerReconciler._remove)


@pytest.mark.parametrize(
    ("plant", "symptom"), [(take_every_copy_for_ours, "touched another's"), (remove_ended_jobs, "the logs of")]
)
def test_a_planted_bug_in_dispatching_is_caught(monkeypatch, plant, symptom):
    plant(monkeypatch)
    assert any(symptom in (run(Case(seed)).failure or "") for seed in FLEET_SEEDS[:20])
