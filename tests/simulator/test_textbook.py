"""On one pool of processors the scheduler must do just what the textbook policies do, however many events coincide."""

import random

import pytest

from pykueue.simulator import simulate
from tests.simulator.setups import job, manifest, one_queue

CPUS = 8
SETUPS = {
    "strict": one_queue(cpus=CPUS, queueingStrategy="StrictFIFO"),
    "first-fit": one_queue(cpus=CPUS),
    "easy": one_queue(manifest("ClusterQueuePolicy", "main", {"backfill": {}}), cpus=CPUS),
    "shortest": one_queue(manifest("ClusterQueuePolicy", "main", {"backfill": {"order": "ShortestFirst"}}), cpus=CPUS),
}


def textbook_starts(jobs, policy):
    starts = {}

    def free(now, at):
        """What is sure to be free then, going by the limits of the jobs that run now."""
        begun = [(each, starts[each.name]) for each in jobs if each.name in starts]
        return CPUS - sum(j.pods for j, start in begun if start + j.duration > now and start + j.time_limit > at)

    now = 0
    while len(starts) < len(jobs):
        waiting = [each for each in jobs if each.submit <= now and each.name not in starts]
        while waiting and waiting[0].pods <= free(now, now):
            starts[waiting.pop(0).name] = now
        if waiting and policy != "strict":
            head, *others = waiting
            reserved = next(at for at in range(now, now + 100) if free(now, at) >= head.pods)
            for each in sorted(others, key=lambda each: each.time_limit * (policy == "shortest")):
                harmless = now + each.time_limit <= reserved or each.pods + head.pods <= free(now, reserved)
                if each.pods <= free(now, now) and (harmless or policy == "first-fit"):
                    starts[each.name] = now
        now += 1
    return starts


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("policy", SETUPS)
def test_every_job_starts_when_the_textbook_says(policy, seed):
    rng, jobs = random.Random(seed), []
    for number, submit in enumerate(sorted(rng.choices(range(100), k=60))):
        duration, pods = rng.randint(1, 8), rng.choice([1, 1, 2, 3, 5, 8])
        jobs.append(job(f"j{number}", submit, duration, 1, pods=pods, time_limit=duration + rng.randint(0, 6)))
    outcomes = simulate(SETUPS[policy], jobs).outcomes
    assert {each.job.name: each.runs[0].start for each in outcomes} == textbook_starts(jobs, policy)
