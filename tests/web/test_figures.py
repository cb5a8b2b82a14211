"""The dashboard, `top`, `explain` and the metrics give the same figures. The controller runs in memory."""

import asyncio

from pykueue.api import metrics
from pykueue.api.config.settings import Metrics
from pykueue.cli import _top_view
from pykueue.client.asynchronous import from_client
from pykueue.client.pulse import Pulse
from pykueue.controller.metrics.gauges import Gauges
from pykueue.controller.metrics.labels import CustomLabels
from tests.explain.helpers import Team
from tests.support.cluster import eventually
from tests.web.stage import Stage, ask, own_dashboard, with_controller


async def test_a_job_that_is_down_to_its_last_pod_and_a_stopped_queue():
    async with (
        with_controller() as (stage, explainer),
        own_dashboard(stage) as address,
        from_client(stage.client) as sdk,
    ):
        team, insight = Team(stage.client, explainer), explainer._insight
        await team.queue(12)
        await team.create("LocalQueue", "stopped", spec={"clusterQueue": team.name, "stopPolicy": "Hold"})
        await team.run("shrinks", 4, count=3, completions=4)
        await team.patch("Job", "shrinks", {"status": {"succeeded": 3}}, "status")
        await team.wait("big", 12)
        for name in ("held-1", "held-2"):
            await team.wait(name, queue="stopped")

        async def figures():
            """The cpu in use and the length of the line, from each source."""
            (top,) = await sdk.queues(all_namespaces=True)
            page = (await ask(address, f"clusterqueues/{team.name}"))[1]
            rows = (await ask(address, "workloads?localQueue=main"))[1]["rows"]
            told = await team.explain("big")
            config = Metrics(enable_cluster_queue_resources=True)
            gauges = await Gauges(insight._caches, insight._loop, config, CustomLabels((), insight._caches)).read()
            return {
                (top.quotas[0].used / 1000, top.pending),
                (page["quotas"][0]["used"] / 1000, page["waiting"]),
                (sum(row["requests"]["cpu"] for row in rows if row["state"] == "Running") / 1000, len(rows) - 1),
                (float(told.holders[0].usage["cpu"]), told.position.waiting),
                (sum(gauges[metrics.RESERVED_RESOURCES].values()), sum(gauges[metrics.PENDING].values())),
            }, {top.children[1].pending, page["localQueues"][1]["waiting"]}

        await team.explained("big", "WaitingForQuota")
        await team.reaches("LocalQueue", "stopped", "Active", "False/Stopped")
        await eventually(figures, ({(4, 1)}, {2}))


async def test_top_says_how_old_its_figures_are_while_the_api_server_is_frozen(monkeypatch, capsys):
    monkeypatch.setattr("pykueue.client.pulse.INTERVAL", 0.05)
    monkeypatch.setattr("pykueue.client.pulse.PATIENCE", 1.0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    stage = Stage()
    stage.queue("pool", {"cpu": (4, 3)})

    async def drawn(words):
        return words in capsys.readouterr().out

    async with from_client(stage.client) as sdk:
        showing = asyncio.create_task(_top_view.keep_showing(sdk.queues, 0.1, Pulse(stage.client)))
        await eventually(lambda: drawn("3/4"))
        stage.frozen = "/"
        await eventually(lambda: drawn("s ago: The API server does not answer"))
        showing.cancel()
        await asyncio.wait([showing])
