"""The queues that the manual builds do what it says of them."""

import pytest

from pykueue.api.manifests import parse_manifests
from pykueue.simulator import Job, Setup, simulate
from tests.docs.test_manual import ROOT, blocks

STEPS = [parse_manifests(text.encode(), "the manual") for text in blocks(ROOT / "docs/queues.md", "yaml")]


def job(team, gpus, submit=0, **fields):
    return Job(f"{team}-{gpus}-{submit}", submit, 100, {"nvidia.com/gpu": gpus}, queue=f"{team}/default", **fields)


@pytest.mark.parametrize(
    ("steps", "jobs", "runs"),
    [
        (1, [job("vision", 4), job("vision", 1, 1)], [[(0, "owned")], [(100, "owned")]]),
        (2, [job("speech", 6), job("speech", 7)], [[(0, "owned")], []]),
        (2, [job("speech", 6), job("vision", 4, 10)], [[(0, "owned"), (110, "owned")], [(10, "owned")]]),
        (3, [job("speech", 4), job("speech", 4, 1)], [[(0, "spot")], [(1, "owned")]]),
        (
            3,
            [job("speech", 4), job("speech", 4, 1), job("speech", 4, 10, priority="urgent")],
            [[(0, "spot"), (101, "owned")], [(1, "owned")], [(10, "spot")]],
        ),
    ],
    ids=["quota", "borrowing limit", "reclaiming", "spot first", "priority"],
)
def test_each_step(steps, jobs, runs):
    setup = Setup(*STEPS[0])
    for step in STEPS[1:steps]:
        setup = setup.changed(*step)
    outcomes = simulate(setup, jobs).outcomes
    assert [[(run.start, next(iter(run.usage)).flavor) for run in each.runs] for each in outcomes] == runs
