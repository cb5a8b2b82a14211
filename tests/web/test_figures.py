"""The dashboard, `top`, `explain` and the metrics give the same figures. The controller runs in memory."""

import io

from rich.console import Console

from pykueue.api import keys, metrics
from pykueue.api.config.settings import Metrics
from pykueue.cli import _top_view
from pykueue.client.asynchronous import from_client
from pykueue.client.pulse import Pulse
from pykueue.controller.metrics.gauges import Gauges
from pykueue.controller.metrics.labels import CustomLabels
from pykueue.web.site import in_background
from tests.explain.helpers import Team
from tests.support.cluster import eventually
from tests.web.stage import Stage, ask, own_dashboard, with_controller


async def test_a_job_that_is_down_to_its_last_pod_and_jobs_that_wait_in_no_line():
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
        await team.wait("gated", annotations={keys.ADMISSION_GATED_BY: "example.com/review"})

        async def figures():
            """From each source: the cpu in use, and how many jobs are pending, and wait in all."""
            (top,) = await sdk.queues(all_namespaces=True)
            page = (await ask(address, f"clusterqueues/{team.name}"))[1]
            listed = (await ask(address, f"workloads?clusterQueue={team.name}"))[1]
            told, jobs = await team.explain("big"), await sdk.in_namespace(team.name).jobs(estimates=False)
            config = Metrics(enable_cluster_queue_resources=True)
            gauges = await Gauges(insight._caches, insight._loop, config, CustomLabels((), insight._caches)).read()
            return {
                "cpu": {
                    top.quotas[0].used / 1000,
                    page["quotas"][0]["used"] / 1000,
                    sum(row["requests"]["cpu"] for row in listed["rows"] if row["state"] == "Running") / 1000,
                    float(told.holders[0].usage["cpu"]),
                    sum(gauges[metrics.RESERVED_RESOURCES].values()),
                },
                "pending": {
                    top.pending,
                    page["waiting"] - page["blocked"],
                    told.position.waiting,
                    sum(gauges[metrics.PENDING].values()),
                },
                "waiting": {
                    top.pending + top.blocked,
                    page["waiting"],
                    sum(each["waiting"] for each in page["localQueues"]),
                    listed["counts"]["Waiting"],
                    sum(row.state == "Waiting" for row in jobs),
                    sum(gauges[metrics.UNADMITTED].values()),
                },
                "by LocalQueue": [(each.pending, each.blocked) for each in top.children],
            }

        await team.explained("big", "WaitingForQuota")
        await team.reaches("LocalQueue", "stopped", "Active", "False/Stopped")
        await eventually(figures, {"cpu": {4}, "pending": {1}, "waiting": {4}, "by LocalQueue": [(1, 1), (0, 2)]})
        assert "3 blocked" in _top_view.lines(await sdk.queues(all_namespaces=True))[1]


async def test_top_says_how_old_its_figures_are_while_the_api_server_is_frozen(monkeypatch):
    monkeypatch.setattr("pykueue.client.pulse.INTERVAL", 0.05)
    monkeypatch.setattr("pykueue.client.pulse.PATIENCE", 0.3)
    stage, screen = Stage(), io.StringIO()
    stage.queue("pool", {"cpu": (4, 3)})
    console = Console(file=screen, force_terminal=True, width=120, height=24, _environ={"TERM": "xterm"})

    async def drawn(words):
        return words in screen.getvalue()

    async with (
        from_client(stage.client) as sdk,
        in_background(_top_view.keep_showing(sdk.queues, 0.05, Pulse(stage.client), console)),
    ):
        await eventually(lambda: drawn("3/4"))
        stage.frozen = "/"
        screen.truncate(screen.seek(0))
        await eventually(lambda: drawn("s ago: The API server does not answer"))
        assert await drawn("3/4")
