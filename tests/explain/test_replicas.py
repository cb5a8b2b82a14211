"""Controllers that come and go: two replicas, and ones that lack their port, a kind or a right."""

import asyncio
import contextlib
import copy
import socket

import aiohttp
import msgspec
import pytest
import yaml

from pykueue.api import explanation
from pykueue.api.explanation import Explanation
from pykueue.api.meta import Resource
from pykueue.api.resources import API_SERVICE
from pykueue.client.explaining import Explainer
from pykueue.install.api_services import API_SERVICES
from pykueue.local import ControllerProcess
from tests.controller.conftest import plane  # noqa: F401 (one of its own)
from tests.explain.helpers import Team, advice, apis_are_available
from tests.support.cluster import eventually

pytestmark = pytest.mark.cluster

ROLE = Resource("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", False)
CONFIGURATION = {
    "leaderElection": {"leaderElect": True, "retryPeriod": "200ms"},
    "waitForPodsReady": {"timeout": "1h", "blockAdmission": True},
}


async def ask_directly(replica, plane, team):  # noqa: F811
    token = yaml.safe_load(plane.admin_kubeconfig.read_text())["users"][0]["user"]["token"]
    path = f"/apis/{explanation.GROUP}/v1beta1/namespaces/{team.name}/jobs/x/explanation"
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http,
        http.get(f"https://127.0.0.1:{replica.webhook_port}{path}", ssl=False) as answer,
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
            assert advice(answer) == ["Wait for job/slow to have all pods ready, or end"]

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
    taken, config = socket.create_server(("127.0.0.1", 0)), yaml.safe_load(controller._config_file.read_text())
    config["visibilityServer"]["bindPort"] = taken.getsockname()[1]
    controller._config_file.write_text(yaml.safe_dump(config))
    with taken, controller:
        team = await Team(client, None).set_up()
        await team.run("a")
        assert "visibilityServer.bindPort: cannot listen" in controller.log.read_text()
        assert not {each["metadata"]["name"] for each in await client.list(API_SERVICE)} & set(API_SERVICES)


@contextlib.asynccontextmanager
async def without_rights_to_nodes(client):
    roles = {each["metadata"]["name"]: each.get("rules") or [] for each in await client.list(ROLE)}
    (name,) = (
        name
        for name, rules in roles.items()
        if not name.startswith("system:") and any("nodes" in rule.get("resources", ()) for rule in rules)
    )
    fewer = copy.deepcopy(roles[name])
    next(rule for rule in fewer if "nodes" in rule.get("resources", ()))["resources"].remove("nodes")
    await client.patch(ROLE, name, {"rules": fewer})
    yield
    await client.patch(ROLE, name, {"rules": roles[name]})


async def test_a_job_is_admitted_once_its_kind_is_enabled_and_its_nodes_are_known(plane, client):  # noqa: F811
    async with Explainer(client) as explainer:
        team = Team(client, explainer)
        with ControllerProcess(plane, {"integrations": {"frameworks": ["pod"]}}) as controller:
            await eventually(lambda: apis_are_available(client))
            await team.queue()
            await team.submit("x", suspend=True)
            answer = await team.explain("x")
            assert answer.reason == "KindNotEnabled"
            assert advice(answer) == ["Enable its kind under integrations in the Configuration, and restart pykueue"]
            assert await asyncio.to_thread(controller.stop) == 0

        with ControllerProcess(plane, {"integrations": {"frameworks": ["batch/job"]}}) as controller:
            await team.starts("x")
            await eventually(lambda: apis_are_available(client))

            racked = Team(client, explainer)
            async with without_rights_to_nodes(client):
                await racked.add_nodes()
                await racked.queue_on_racks()
                await racked.submit("x")
                answer = await racked.explained("x", "TopologyUnknown")
            assert advice(answer) == ["If this lasts, let pykueue list and watch nodes and pods"]
            await racked.starts("x")
            assert await asyncio.to_thread(controller.stop) == 0

    refusals = [line for line in controller.log.read_text().splitlines() if "grant this with a Role" in line]
    assert refusals and all("nodes" in line for line in refusals)
    controller.log.unlink()  # or these would be taken for a right that the chart lacks
