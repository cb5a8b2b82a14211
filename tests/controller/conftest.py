import json
from contextlib import closing

import pytest

from pykueue.kube import connect
from pykueue.local import ControllerProcess, ControlPlane
from tests.faults.calm import CalmCluster
from tests.support.cluster import Tenant


@pytest.fixture(scope="module")
def plane():
    """One for each module, since a controller's webhooks outlive it."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def controller(plane, request):
    """Configured by the module's CONFIGURATION. It must never log a traceback."""
    with ControllerProcess(plane, getattr(request.module, "CONFIGURATION", None)) as controller:
        yield controller
        controller.check()
        assert [line for line in controller.log.read_text().splitlines() if "exc_info" in json.loads(line)] == []


@pytest.fixture
async def client(plane):
    async with connect(plane.admin_kubeconfig) as client:
        yield client


@pytest.fixture
async def tenant(client, controller):
    return await Tenant(client).set_up()


@pytest.fixture
def calm():
    with closing(CalmCluster()) as cluster:
        yield cluster
