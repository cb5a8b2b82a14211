import subprocess
import sys

import pytest

from pykueue.simulator import ConfigurationError, Job, Setup, generate_jobs, simulate
from tests.simulator.setups import job, manifest, one_queue, queue

PREEMPTING = {"preemption": {"withinClusterQueue": "LowerPriority"}}
BIG_AMONG_SMALL = [
    job("running", 0, 100, 3, time_limit=100),
    job("big", 1, 50, 4, time_limit=50),
    job("long", 2, 500, 1, time_limit=500),
    job("short", 3, 60, 1, time_limit=90),
    job("shortest", 3, 40, 1, time_limit=40),
]


def configuration(**fields):
    return {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration", **fields}


def runs(setup, jobs):
    return {each.job.name: [(run.start, run.end) for run in each.runs] for each in simulate(setup, jobs).outcomes}


def starts(setup, jobs):
    return [each.runs[0].start if each.runs else None for each in simulate(setup, jobs).outcomes]


def backfill(**spec):
    return one_queue(manifest("ClusterQueuePolicy", "main", {"backfill": spec}))


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        (one_queue(queueingStrategy="StrictFIFO"), [0, 100, 150, 150, 150]),
        (one_queue(), [0, 502, 2, 100, 100]),
        (backfill(), [0, 100, 150, 3, 150]),
        (backfill(order="ShortestFirst"), [0, 100, 150, 150, 3]),
    ],
    ids=["strict", "best-effort", "backfill", "shortest-first"],
)
def test_who_passes_a_big_job(setup, expected):
    assert starts(setup, BIG_AMONG_SMALL) == expected


def test_the_figures_of_a_small_case():
    result = simulate(one_queue(), [job("a", 1000, 100, 4), job("b", 1010, 5, 2), job("c", 1020, 100, 1)])
    figures = result.overall
    assert (figures.mean_wait_seconds, figures.median_wait_seconds, figures.max_wait_seconds) == (170 / 3, 80, 90)
    assert figures.mean_bounded_slowdown == pytest.approx((1 + 95 / 10 + 180 / 100) / 3)
    assert figures.utilisation == {"cpu": 510 / (4 * 200)}
    assert (figures.big_jobs, figures.max_big_job_wait_seconds) == (1, 0)
    assert result.cluster_queues == {"main": figures}
    assert result.local_queues == {"default/main": figures}


def test_ties_go_in_the_order_of_the_jobs_and_the_rest_by_time():
    jobs = [job("late", 5, 10, 4), *(job(f"tied-{number}", 0, 10, 4) for number in range(11))]
    assert starts(one_queue(), jobs) == [110, *range(0, 110, 10)]


def test_an_arrival_does_not_take_what_comes_free_at_that_moment_from_an_older_job():
    assert starts(one_queue(), [job("a", 0, 10, 4), job("older", 1, 10, 3), job("new", 10, 10, 2)]) == [0, 10, 20]


@pytest.mark.parametrize(
    ("fields", "last_run", "state", "lost"),
    [
        ({}, (80, 180), "Finished", 70),
        ({"checkpoint": 30}, (80, 120), "Finished", 10),
        ({"time_limit": 150}, (80, 160), "TimedOut", 70),
    ],
)
def test_an_evicted_job_loses_work_and_its_limit_counts_every_run(fields, last_run, state, lost):
    jobs = [job("victim", 0, 100, 3, **fields), job("urgent", 70, 10, 4, priority=1)]
    result = simulate(one_queue(**PREEMPTING), jobs)
    victim = result.outcomes[0]
    assert [(run.start, run.end, run.eviction) for run in victim.runs] == [(0, 70, "InClusterQueue"), (*last_run, "")]
    assert (victim.state, victim.wait) == (state, 10)
    assert (result.overall.evictions, result.overall.lost_work) == (1, {"cpu": 3 * lost})


def test_the_clock_stops_when_a_protection_lapses():
    policy = manifest("ClusterQueuePolicy", "main", {"minimumRunTime": {"withinClusterQueueSeconds": 60}})
    jobs = [job("victim", 0, 100, 4), job("urgent", 5, 10, 4, priority=1)]
    assert runs(one_queue(policy, **PREEMPTING), jobs) == {"victim": [(0, 60), (70, 170)], "urgent": [(60, 70)]}


def test_a_local_queue_policy_applies():
    spec = {"maxRunning": 1, "order": "Submission", "timeLimit": {"defaultSeconds": 30, "maxSeconds": 50}}
    jobs = [job("a", 0, 100, 1), job("b", 0, 10, 1), job("c", 0, 10, 1, priority=9), job("d", 0, 9, 1, time_limit=60)]
    setup = one_queue(manifest("LocalQueuePolicy", "main", spec))
    assert runs(setup, jobs) == {"a": [(0, 30)], "b": [(30, 40)], "c": [(40, 50)], "d": []}
    assert [each.state for each in simulate(setup, jobs).outcomes] == ["TimedOut", "Finished", "Finished", "Stuck"]


def test_a_configuration_switches_on_usage_based_order():
    scope = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    setup = one_queue(manifest("LocalQueue", "other", {"clusterQueue": "main"}), **scope)
    jobs = [job("a", 10**9, 900, 4, queue="main"), job("b", 10**9, 900, 4, queue="main")]
    jobs.append(job("c", 10**9 + 1, 900, 4, queue="other"))
    fair = setup.changed(configuration(admissionFairSharing={"usageHalfLifeTime": "1h"}))
    assert [start - 10**9 for start in starts(setup, jobs)] == [0, 900, 1800]
    assert [start - 10**9 for start in starts(fair, jobs)] == [0, 1800, 900]


def test_admission_checks_and_the_wait_for_pods_take_no_time():
    check = manifest("AdmissionCheck", "budget", {"controllerName": "example.com/budget"})
    blocking = configuration(waitForPodsReady={"timeout": "1m", "blockAdmission": True})
    setup = one_queue(check, blocking, admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})
    assert starts(setup, [job("a", 0, 100, 1), job("b", 0, 100, 1)]) == [0, 0]


def test_jobs_are_placed_on_nodes():
    labels = [{"nodeLabel": "rack"}, {"nodeLabel": "kubernetes.io/hostname"}]
    status = {"allocatable": {"cpu": 2, "pods": 10}, "conditions": [{"type": "Ready", "status": "True"}]}
    nodes = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {"pool": "a", "rack": name, "kubernetes.io/hostname": name}},
            "status": status,
        }
        for name in ("n1", "n2")
    ]
    flavor = manifest("ResourceFlavor", "any", {"nodeLabels": {"pool": "a"}, "topologyName": "racks"})
    setup = one_queue(manifest("Topology", "racks", {"levels": labels}), flavor, *nodes)
    jobs = [job("a", 0, 10, 1, pods=3, required_topology="rack"), job("b", 0, 10, 1, pods=3, preferred_topology="rack")]
    assert starts(setup, jobs) == [None, 0]


@pytest.mark.parametrize(
    ("setup", "fields", "reason"),
    [
        (one_queue(cpus=1), {}, "It needs more than ClusterQueue main can ever give"),
        (one_queue(), {"queue": "mian"}, "LocalQueue mian does not exist"),
        (one_queue(), {"priority": "high"}, "The priority class high does not exist"),
        (one_queue(namespaceSelector=None), {}, "leaves out namespace default"),
        (one_queue(stopPolicy="Hold"), {}, "its stopPolicy is Hold"),
        (Setup(*queue()[1:]), {}, "ResourceFlavor any does not exist"),
        (one_queue(manifest("Cohort", "a", {"parentName": "a"}), cohortName="a"), {}, "cycle"),
    ],
)
def test_a_job_that_can_never_start_is_counted_and_explained(setup, fields, reason):
    result = simulate(setup, [job("a", 0, 10, 2, **fields), job("b", 1, 10, 2, **fields)])
    assert (result.overall.stuck, result.overall.mean_wait_seconds) == (2, None)
    assert result.notes[0].startswith("Job 'a' and 1 more are stuck")
    assert reason in result.notes[0]


def test_a_hopeless_head_blocks_a_strict_queue():
    result = simulate(one_queue(queueingStrategy="StrictFIFO"), [job("huge", 0, 10, 5), job("small", 1, 10, 1)])
    assert result.outcomes[1].reason == "It waits behind a job that can never start"


def test_a_policy_without_its_queue_is_pointed_out():
    (note,) = simulate(one_queue(manifest("ClusterQueuePolicy", "mian", {"backfill": {}})), []).notes
    assert note.startswith("ClusterQueuePolicy mian has no effect")


def test_the_queue_of_a_job_is_never_guessed():
    setup = Setup(*queue("a"), *queue("b"), manifest("LocalQueue", "b", {"clusterQueue": "a"}, namespace="team"))
    jobs = [job(user, 0, 1, 1, user=user) for user in "xyxzw"]
    with pytest.raises(ConfigurationError, match="job 'x' names no queue, and there are 3 LocalQueues"):
        simulate(setup, jobs)
    with pytest.raises(ConfigurationError, match="write default/b or team/b"):
        simulate(setup, [job("j", 0, 1, 1, queue="b")])
    assert simulate(setup, [job("j", 0, 1, 1, queue="team/")]).outcomes[0].local_queue == "team/b"
    spread = [each.local_queue for each in simulate(setup, jobs, spread=True).outcomes]
    assert spread == ["default/a", "default/b", "default/a", "team/b", "default/a"]
    assert simulate(Setup(*queue("a"), *queue("default")), jobs).outcomes[0].local_queue == "default/default"


@pytest.mark.parametrize("seed", range(3))
def test_generated_jobs_all_end_and_never_overspend_the_quota(seed):
    shared = {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}
    setup = Setup(*queue("a", 8, **shared), *queue("b", 24, **shared), manifest("WorkloadPriorityClass", "up", value=1))
    trace = generate_jobs(setup, 200, seed=seed, load=1.2)
    assert trace == generate_jobs(setup, 200, seed=seed, load=1.2) != generate_jobs(setup, 200, seed=9, load=1.2)
    assert sum(each.pods * each.duration for each in trace) / 32 / trace.jobs[-1].submit == pytest.approx(1.2, rel=0.15)
    result = simulate(setup, trace)
    assert result.overall.stuck == 0 < result.overall.evictions
    held = [run for outcome in result.outcomes for run in outcome.runs]
    assert max(sum(other.pods for other in held if other.start <= run.start < other.end) for run in held) <= 32
    for each in result.outcomes:
        kept = sum(run.end - run.start - run.lost_seconds for run in each.runs)
        assert kept == each.job.duration if each.state == "Finished" else kept < each.job.duration


@pytest.mark.parametrize("fields", [{"submit": -1}, {"duration": float("nan")}, {"pods": 0}, {"min_pods": 2}])
def test_a_job_that_could_not_exist(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))}: is out of range"):
        Job(**{"name": "a", "submit": 0, "duration": 1, "requests": {"cpu": 1}} | fields)


def test_it_needs_nothing_that_windows_lacks():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['uvloop', 'resource', 'termios', 'pykueue.local']))"
    subprocess.run([sys.executable, "-c", f"{blocked}; import pykueue.cli._simulation_view"], check=True)
