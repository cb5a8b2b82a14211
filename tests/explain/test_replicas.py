"""Two replicas that admit one job at a time, from the first answer to the withdrawal of the APIServices."""

import asyncio
import socket

import aiohttp
import msgspec
import pytest
import yaml

from pykueue.api import explanation
from pykueue.api.explanation import Explanation
from pykueue.client.explaining import Explainer
from pykueue.controller.webhooks.trust import API_SERVICE, API_SERVICES
from pykueue.local import ControllerProcess
from tests.controller.conftest import plane  # noqa: F401 (one of its own)
from tests.explain.helpers import Team, apis_are_available
from tests.support.cluster import eventually

pytestmark = pytest.mark.cluster

CONFIGURATION = {
    "leaderElection": {"leaderElect": True, "retryPeriod": "200ms"},
    "waitForPodsReady": {"timeout": "1h", "blockAdmission": True},
}


async def ask_directly(replica, plane, team):  # noqa: F811
    token = yaml.safe_load(plane.admin_kubeconfig.read_text())["users"][0]["user"]["token"]
    path = f"/apis/{explanation.GROUP}/v1beta1/namespaces/{team.name}/jobs/x/explanation"
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http,
        http.get(f"https://127.0.0.1:{replica._visibility_port}{path}", ssl=False) as answer,
    ):
        return msgspec.json.decode(await answer.read(), type=Explanation)


async def test_a_follower_answers_as_the_leader_does_and_a_snapshot_stands_in_for_both(plane, client):  # noqa: F811
    async with Explainer(client) as explainer:
        team = Team(client, explainer)
        with ControllerProcess(plane, CONFIGURATION) as leader:
            await eventually(lambda: apis_are_available(client))
            await team.set_up()
            await team.run("slow")
            await team.submit("x")
            answer = await team.explained("x", "WaitingForPodsReady")
            assert [each.text for each in answer.remedies] == ["Wait for job/slow to have all pods ready, or end"]

            with ControllerProcess(plane, CONFIGURATION) as follower:
                assert await ask_directly(follower, plane, team) == answer
                await team.patch(
                    "Job", "slow", {"status": {"active": 1, "ready": 1, "startTime": "2026-01-01T00:00:00Z"}}, "status"
                )
                await team.starts("x")

                async def followed():
                    return (await ask_directly(follower, plane, team)).state

                await eventually(followed, "Admitted")
                assert await asyncio.to_thread(leader.stop) == 0
                await eventually(lambda: apis_are_available(client))
                assert (await team.explain("x")).notes == ()
                assert await asyncio.to_thread(follower.stop) == 0

        assert not {each["metadata"]["name"] for each in await client.list(API_SERVICE)} & set(API_SERVICES)
        answer = await team.explain("x")
        assert answer.state == "Admitted" and "default Configuration" in answer.notes[0]


async def test_a_controller_whose_port_is_taken_queues_on_and_registers_nothing(plane, client):  # noqa: F811
    controller = ControllerProcess(plane)
    with socket.create_server(("127.0.0.1", controller._visibility_port)), controller:
        team = await Team(client, None).set_up()
        await team.run("a")
        assert "visibilityServer.bindPort: cannot listen" in controller.log.read_text()
        assert not {each["metadata"]["name"] for each in await client.list(API_SERVICE)} & set(API_SERVICES)
