import asyncio

import pytest

from pykueue.kube import connect
from tests.kube.helpers import NAMESPACES
from tests.support.proxy import Proxy


@pytest.fixture
async def admin(control_plane):
    """A client that goes straight to the API server."""
    async with connect(control_plane.admin_kubeconfig) as client:
        yield client


@pytest.fixture
async def proxy(control_plane, tmp_path):
    async with Proxy(control_plane, tmp_path) as proxy:
        yield proxy


@pytest.fixture
async def client(proxy, monkeypatch):
    """A client that goes through `proxy`, and hardly pauses between attempts."""
    monkeypatch.setattr("pykueue.kube.client.RETRY_DELAYS", (0.01,) * 4)
    monkeypatch.setattr("pykueue.kube.store.REREAD_PAUSE", 0.01)
    monkeypatch.setattr("pykueue.kube.store.LANDING_PAUSE", 0.01)
    async with connect(proxy.kubeconfig) as client:
        yield client


@pytest.fixture
async def namespace(admin):
    return (await admin.create(NAMESPACES, {"metadata": {"generateName": "kube-test-"}}))["metadata"]["name"]


@pytest.fixture
async def spawn(admin, client):
    """Runs a coroutine until the test ends, which is before the clients close."""
    tasks = []

    def spawn(coroutine):
        tasks.append(asyncio.create_task(coroutine))
        return tasks[-1]

    yield spawn
    for task in tasks:
        task.cancel()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert not [outcome for outcome in outcomes if isinstance(outcome, Exception)]
