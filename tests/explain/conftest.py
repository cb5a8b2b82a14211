import contextlib
import json

import pytest

from pykueue.api.core import PriorityClass
from pykueue.client.explaining import Explainer
from pykueue.kube import Conflict
from pykueue.local import ControllerProcess, ControlPlane
from tests.controller.conftest import client  # noqa: F401
from tests.explain.helpers import Team, apis_are_available
from tests.explain.memory import cluster_in_memory
from tests.support.cluster import eventually

FRAMEWORKS = ["batch/job", "pod", "deployment", "statefulset"]


@pytest.fixture(scope="package")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="package")
def controller(plane):
    with ControllerProcess(plane, {"integrations": {"frameworks": FRAMEWORKS}}) as controller:
        yield controller
        controller.check()
        assert [line for line in controller.log.read_text().splitlines() if "exc_info" in json.loads(line)] == []


@pytest.fixture
def team(request):
    """A team with no queue yet: on a real control plane for a test marked `cluster`, and otherwise in memory."""
    return request.getfixturevalue("real_team" if request.node.get_closest_marker("cluster") else "team_in_memory")


@pytest.fixture
async def real_team(client, controller):  # noqa: F811
    await eventually(lambda: apis_are_available(client))
    async with Explainer(client) as explainer:
        yield await _with_classes(Team(client, explainer))
        assert explainer._snapshot is None, "the controller must have answered"


@pytest.fixture
async def team_in_memory(caplog):
    async with cluster_in_memory(FRAMEWORKS) as cluster:
        yield await _with_classes(Team(*cluster))
    assert [record for record in caplog.get_records("call") if record.exc_info] == []


async def _with_classes(team):
    with contextlib.suppress(Conflict):
        await team.client.create(PriorityClass.resource, {"metadata": {"name": "low"}, "value": 10})
        await team.create("WorkloadPriorityClass", "high", value=100)
        await team.create("WorkloadPriorityClass", "top", value=1000)
    return team
