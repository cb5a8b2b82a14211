from math import inf

import pytest

from pykueue.local import pods

NOW = "2026-01-01T00:00:00Z"


def pod(*commands, restart="Never", **metadata):
    containers = [{"name": f"c{i}", "image": "x", "args": command.split()} for i, command in enumerate(commands)]
    return {"metadata": metadata, "spec": {"restartPolicy": restart, "containers": containers}, "status": {}}


@pytest.mark.parametrize(
    ("simulated", "seconds"),
    [
        (pod("sleep 2", "sleep 5"), 5),
        (pod("train"), 0),
        (pod("train", restart="OnFailure"), 0),
        (pod("serve", restart="Always"), inf),
        (pod("sleep 2", restart="Always"), inf),
    ],
)
def test_lifetime(simulated, seconds):
    assert pods.lifetime(simulated) == seconds


@pytest.mark.parametrize(
    ("simulated", "phase", "codes"),
    [
        (pod("sleep 2", "true"), "Succeeded", [0, 0]),
        (pod("sleep 2", "exit 3"), "Failed", [0, 3]),
        (pod("sleep 2", deletionTimestamp=NOW), "Failed", [143]),
    ],
)
def test_ending(simulated, phase, codes):
    status = pods.ended(simulated, NOW)
    assert status["phase"] == phase
    assert [container["state"]["terminated"]["exitCode"] for container in status["containerStatuses"]] == codes


def test_a_resize_is_reported_once():
    simulated = pod("sleep 9")
    simulated["status"] = pods.running(simulated, NOW)
    assert pods.resized(simulated) is None
    simulated["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "2"}}
    simulated["status"] |= pods.resized(simulated)
    [status] = simulated["status"]["containerStatuses"]
    assert (status["resources"], status["allocatedResources"]) == ({"requests": {"cpu": "2"}}, {"cpu": "2"})
    assert "running" in status["state"] and pods.resized(simulated) is None
