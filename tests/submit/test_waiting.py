"""What `--wait` says about pods that do not start or have failed."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from pykueue.cli import _waiting
from pykueue.client.pod_problems import problem_of


def pod(**state):
    return {"status": {"containerStatuses": [{"name": "main", "state": state}]}}


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (pod(waiting={"reason": "ContainerCreating"}), ""),
        (pod(terminated={"exitCode": 0}), ""),
        (pod(waiting={"reason": "ErrImagePull"}), "container main: ErrImagePull"),
        (pod(terminated={"exitCode": 3}), "container main: exit code 3"),
        (pod(terminated={"exitCode": 137, "reason": "OOMKilled"}), "container main: exit code 137, out of memory"),
        (pod(terminated={"exitCode": 128, "message": "no python\n"}), "container main: exit code 128, no python"),
        ({"status": {"conditions": [{"reason": "Unschedulable", "message": "no claim"}]}}, "no claim"),
    ],
)
def test_problems(body, problem):
    assert problem_of(body) == problem


async def test_each_problem_is_told_once(monkeypatch, capsys):
    stuck = pod(waiting={"reason": "CreateContainerConfigError", "message": 'secret "typo" not found'})
    looks = [[], [stuck, stuck], [stuck, pod(running={})]]

    async def pods(job, field_selector):
        if not looks:
            raise asyncio.CancelledError
        return looks.pop(0)

    monkeypatch.setattr(_waiting, "_FIRST_LOOK", 0)
    with suppress(asyncio.CancelledError):
        await _waiting._tell_why_pods_wait(SimpleNamespace(pods=pods), "job/a")
    assert capsys.readouterr().err == 'job/a has a pod that does not start: container main: secret "typo" not found\n'
