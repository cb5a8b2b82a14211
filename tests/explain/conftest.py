import contextlib
import json

import pytest

from pykueue.api.core import PriorityClass
from pykueue.client.explaining import Explainer
from pykueue.kube import Conflict
from pykueue.local import ControllerProcess, ControlPlane
from tests.controller.conftest import client  # noqa: F401
from tests.explain.helpers import Team, apis_are_available
from tests.support.cluster import eventually


@pytest.fixture(scope="package")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="package")
def controller(plane):
    frameworks = ["batch/job", "pod", "deployment", "statefulset"]
    with ControllerProcess(plane, {"integrations": {"frameworks": frameworks}}) as controller:
        yield controller
        controller.check()
        assert [line for line in controller.log.read_text().splitlines() if "exc_info" in json.loads(line)] == []


@pytest.fixture
async def team(client, controller):  # noqa: F811
    """It has no queue yet."""
    await eventually(lambda: apis_are_available(client))
    async with Explainer(client) as explainer:
        team = Team(client, explainer)
        with contextlib.suppress(Conflict):
            await client.create(PriorityClass.resource, {"metadata": {"name": "low"}, "value": 10})
            await team.create("WorkloadPriorityClass", "high", value=100)
            await team.create("WorkloadPriorityClass", "top", value=1000)
        yield team
        assert explainer._snapshot is None, "the controller must have answered"
