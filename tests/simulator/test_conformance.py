"""The random quota scenarios as traces. `make conformance` holds the live controller to the same recordings."""

import pytest

from pykueue.api import keys
from pykueue.jobs.templates import dig
from pykueue.simulator import Job, Setup, simulate
from tests.simulator.setups import manifest
from tests.support.recordings import load, recorded_admissions

STEP = 10
FOREVER = 10**6


def recorded_runs(recording):
    """Name -> (start, end, pods, flavors), with each step of the recording at a time of its own."""
    facts, runs = {}, {}
    for number, changes in enumerate(recording):
        facts |= changes
        admitted = recorded_admissions(facts)
        for name, admission in admitted.items():
            runs.setdefault(name, [number * STEP, None, *admission])
        for name in runs.keys() - admitted.keys():
            runs[name][1] = runs[name][1] or number * STEP
    return runs


def job_of(short, submit, duration):
    pod = dig(short, "spec", "template", "spec") or {}
    fewest = dig(short, "annotations", keys.JOB_MIN_PARALLELISM)
    fields = {"pods": short["count"], "min_pods": fewest and int(fewest), "priority": short.get("priorityClass")}
    fields |= {
        "node_selector": pod.get("nodeSelector", {}),
        "tolerations": [t["key"] for t in pod.get("tolerations", ())],
    }
    return Job(short["name"], submit, duration, short["requests"], queue=short["queue"], **fields)


def simulated_runs(steps, durations):
    created = [(number, action["create"]) for number, step in enumerate(steps) for action in step if "create" in action]
    setup = Setup(*(manifest(**short) for _, short in created if short["kind"] != "Job"))
    jobs = [
        job_of(short, number * STEP, durations.get(short["name"], FOREVER))
        for number, short in created
        if short["kind"] == "Job"
    ]
    return {
        outcome.job.name: [
            run.start,
            run.end if run.end < FOREVER else None,
            run.pods,
            {pair.resource: pair.flavor for pair in run.usage},
        ]
        for outcome in simulate(setup, jobs).outcomes
        for run in outcome.runs
        if run.start < FOREVER
    }


def named(value):
    """Without the `$`, which stands for the scenario's namespace and is not valid in a name."""
    if isinstance(value, dict):
        return {key: named(item) for key, item in value.items()}
    if isinstance(value, list):
        return [named(item) for item in value]
    return value.replace("$-", "") if isinstance(value, str) else value


@pytest.mark.parametrize("number", range(50))
def test_every_job_starts_at_the_recorded_step_with_the_recorded_pods_and_flavors(number):
    scenario = load("suites", "random-quota")["scenarios"][number]
    recording = named(load("expected", "random-quota")[scenario["name"]])
    recorded = recorded_runs(recording)
    durations = {name: end - start for name, (start, end, *_) in recorded.items() if end}
    assert recorded
    assert simulated_runs(named(scenario["steps"][: len(recording)]), durations) == recorded
