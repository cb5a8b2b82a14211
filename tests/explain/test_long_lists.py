"""Lists from the controller say what those from the API server say, and only to those who may read those."""

import asyncio
import re

import pytest

from pykueue.api import explanation, keys, visibility
from pykueue.api.workload import Workload
from pykueue.cli._listing import Listing
from pykueue.cli._output import Printer
from pykueue.client import outlines
from pykueue.client.asynchronous import from_client
from pykueue.kube import Forbidden, Invalid, Overrides, connect, requests
from pykueue.web.cache import ClusterCache
from tests.explain.helpers import priority
from tests.explain.test_apis import BINDING, ROLE
from tests.support.cluster import eventually

pytestmark = pytest.mark.cluster


@pytest.fixture
async def listed(team):
    """One Workload runs, two wait in line, and one has no queue, so that its status states no requests."""
    await team.set_up(2)
    await team.run("running", 2)
    await team.wait("second")
    await team.wait("first", labels=priority("high"))
    await team.wait("lost", queue="nowhere")
    await team.explained("second", "WaitingForQuota")
    return team


async def views(team, capsys):
    """The table, the SDK's summaries and the dashboard's rows."""
    team.client.namespace = team.name
    await Listing(team.client, Printer("", None, True, False), "", "").workloads("", "", "", (), "", False)
    table = [re.sub(r"\b\d+s\b", "", line).split() for line in capsys.readouterr().out.splitlines()]
    async with from_client(team.client) as sdk:
        summaries = await sdk.workloads()
    cache = ClusterCache(team.client, team.name, team.explainer)
    watching = asyncio.create_task(cache.run())
    await cache.store(Workload).synced.wait()
    watching.cancel()
    await asyncio.wait([watching])
    whole = ["image" in str(row.workload.spec) for row in cache.index.rows.values()]
    rows = {key: row.as_json | {"clusterQueue": ""} for key, row in cache.index.rows.items()}
    return (table, summaries, rows), whole


async def test_the_command_the_sdk_and_the_dashboard_show_the_same_either_way(listed, capsys, monkeypatch):
    async def differences():
        monkeypatch.setattr(outlines, "LONG", 500)
        slow, whole = await views(listed, capsys)
        monkeypatch.setattr(outlines, "LONG", 0)
        fast, still_whole = await views(listed, capsys)
        assert (whole, still_whole) == ([True] * 4, [False] * 4)
        places = {row[2]: row[-2] for row in fast[0]}
        pairs = [*zip(slow, fast, strict=True), (("0", "1"), (places["first"], places["second"]))]
        return [(one, other) for one, other in pairs if one != other]

    await eventually(differences, [])


async def test_a_caller_gets_only_what_it_may_list(listed, plane, monkeypatch):
    monkeypatch.setattr(outlines, "LONG", 0)
    rights = [
        (explanation.GROUP, explanation.OUTLINES.plural, "list"),
        (keys.GROUP, "workloads", "list"),
        (visibility.GROUP, "localqueues/pendingworkloads", "get"),
    ]
    users = {"outlines": rights[:1], "workloads": rights[1:2], "both": rights[:2], "all": rights}
    for user, granted in users.items():
        metadata = {"name": user, "namespace": listed.name}
        rules = [{"apiGroups": [group], "resources": [plural], "verbs": [verb]} for group, plural, verb in granted]
        await listed.client.create(ROLE, {"metadata": metadata, "rules": rules})
        bound = {"subjects": [{"kind": "User", "name": user}], "roleRef": {"kind": "Role", "name": user}}
        await listed.client.create(BINDING, {"metadata": metadata, **bound})

    def acting_as(user):
        return connect(plane.admin_kubeconfig, overrides=Overrides(user={"as": user}))

    async with acting_as("all") as client:

        async def positions():
            found = await outlines.long_list(client, listed.name, positions=True)
            return found and sorted(found.positions.values())

        await eventually(positions, [0, 1])
        found = await outlines.long_list(client, listed.name)
        assert {each.metadata.namespace for each in found.items} == {listed.name}
        for elsewhere in ("", "default"):
            with pytest.raises(Forbidden):
                await client.read(requests.collection(explanation.OUTLINES, elsewhere))
        with pytest.raises(Invalid, match="takes no labelSelector"):
            await client.read(requests.collection(explanation.OUTLINES, listed.name, labelSelector="a=b"))
    async with acting_as("both") as client:
        found = await outlines.long_list(client, listed.name, positions=True)
        assert (len(found.items), found.positions) == (4, None)
    async with acting_as("workloads") as client:
        assert await outlines.long_list(client, listed.name) is None
    async with acting_as("outlines") as client:
        with pytest.raises(Forbidden, match='cannot list resource "workloads"'):
            await client.read(requests.collection(explanation.OUTLINES, listed.name))
