"""What the pages show, in Chromium. The cluster is in memory."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta
from pykueue.api.reasons import PreemptionReason
from pykueue.queueing.messages import Preemption
from tests.explain.helpers import Team, limit, priority
from tests.web.stage import (
    ADMITTED,
    LONG_AGO,
    USER_ROLE,
    Stage,
    card,
    condition,
    groups,
    own_dashboard,
    running,
    shared_dashboard,
    shows,
    sign_in,
    with_controller,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")

GPU = "nvidia.com/gpu"
LATER = "2026-01-01T01:00:00Z"
OUT_OF_VIEW = """() => [...document.querySelectorAll("html, .scroll, td, .exchange, .row-link")]
    .filter((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.className || each.tagName)"""


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def branch(page, name):
    return page.locator(".branch").filter(has=page.get_by_role("link", name=name, exact=True))


async def test_a_past_preemption_in_plain_words_with_the_names_that_the_viewer_may_know(page):
    stage = Stage()
    stage.grant("ada", "workloads", "localqueues", namespace="a")
    stage.grant("root", *USER_ROLE)
    stage.local_queue("a/main", "pool")
    for victim, preemptor in (("near", "a/gone"), ("far", "b/secret")):
        namespace, _, name = preemptor.partition("/")
        meta = ObjectMeta(name, namespace, uid=f"uid-job-{name}")
        message = Preemption(PreemptionReason.RECLAMATION, meta, "/lab/b", "/lab/a").message("a")
        past = condition("Evicted", "QuotaReserved", f"Previously: {message}", holds=False)
        moved = {"annotations": {keys.FIRST_QUEUE: "first"}}
        stage.job(f"a/{victim}", past, condition("Requeued", "Preempted", message, at=LATER), *ADMITTED, metadata=moved)
    stage.job("b/secret")
    told = {"reason": "PreemptedWorkload", "message": "It preempted a Workload (UID: uid-job-far) in /lab/a"}
    stage.put("events", "b/told", involvedObject={"uid": "uid-job-secret"}, **told)

    async with shared_dashboard(stage) as address:
        await sign_in(page, f"{address}#/workloads/a/job-near", "ada")
        history, main = card(page, "History"), page.locator("main")
        preempted = history.get_by_role("listitem").filter(has_text="Preempted")
        await shows(preempted, "It made way for workload/gone, which takes back quota that was lent")
        await expect(preempted.locator("time")).to_have_attribute("datetime", LATER)
        await shows(history, "To LocalQueue first, and later moved to main", "You may not list events in namespace a.")
        await page.goto(f"{address}#/workloads/a/job-far")
        await shows(history, "It made way for a job of another namespace")
        assert not re.search("UID|path:|forbidden|secret|due to", await main.text_content())
        await expect(card(page, "Details").get_by_role("link")).to_have_text(["main"])
        await expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
            ["My jobs", "Overview", "Workloads", "Queues", "Timeline", "Usage"]
        )

        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Kubernetes token")).to_be_visible()
        await sign_in(page, f"{address}#/workloads/b/job-secret", "root")
        await shows(history, "It preempted job/far in a")
        stage.remove("workloads", "b/job-secret")
        await shows(main, "There is no Workload")
        await page.goto(f"{address}#/workloads/a/job-far")
        await shows(history, "It made way for job/secret in b")


async def test_finding_a_job_in_a_long_list_and_coming_back(page):
    stage, long = Stage(), "x" * 60
    stage.queue("pool", {"cpu": (1, 1)})
    stage.local_queue("lab/main", "pool")
    for number in range(1, 121):
        user = {keys.SUBMITTER: "owner" if number == 7 else "system:serviceaccount:lab:a-rather-long-account"}
        stage.job(f"lab/sweep-{number}", metadata={"annotations": user})
    for end in "ab":
        stage.job(f"lab/{long}{end}")
    async with own_dashboard(stage) as address:
        await page.goto(f"{address}#/workloads")
        names = page.locator("tbody .row-link")
        await expect(names.first).to_have_text(f"{long}b")
        await expect(row(page, "Waiting for quota")).to_have_count(50)
        assert await page.evaluate(OUT_OF_VIEW) == []

        await page.get_by_role("button", name="Next").click()
        await shows(page.locator(".pager"), "51–100 of 122")  # noqa: RUF001
        assert await page.evaluate("scrollY") == 0
        await names.nth(40).scroll_into_view_if_needed()
        position = await page.evaluate("new Promise((done) => requestAnimationFrame(() => done(scrollY)))")
        await names.nth(40).click()
        await shows(card(page, "Details"), "Submitted by", "lab:a-rather-long-account")
        await page.go_back()
        await expect(names.nth(40)).to_be_in_viewport()
        assert await page.evaluate("scrollY") == position > 0

        for words, first in (
            ("lab/sweep-1", "sweep-1"),
            ("job/sweep-2", "sweep-2"),
            ("job.batch/sweep-10", "sweep-10"),
        ):
            await page.get_by_role("searchbox").fill(words)
            await expect(names.first).to_have_text(first)
        await page.get_by_role("searchbox").fill("waiting for quota")
        await shows(page.locator(".pager"), "of 122")
        await page.get_by_role("button", name="Mine").click()
        await expect(names).to_have_text(["sweep-7"])
        await page.goto(f"{address}#/workloads?user=owner")
        await expect(page.get_by_label("User")).to_have_value("owner")
        await expect(names).to_have_text(["sweep-7"])


async def test_the_figures_of_quota(page):
    stage = Stage()
    stage.put("resourceflavors", "gpu-flavor", {"deletionTimestamp": LONG_AGO}, spec={"nodeLabels": {"pool": "a"}})
    stage.put("cohorts", "org", spec={"resourceGroups": groups({GPU: (8, 0, {"lendingLimit": 2})})})
    stage.queue("tenant", {GPU: (0, 3), "amd.com/gpu": (1, 0)}, "org")
    for name, nominal, used in (("big", 8, 0), ("borrower", 0, 1), ("tiny", 1, 0)):
        stage.queue(name, {GPU: (nominal, used)}, "idle")
    stage.queue("stingy", {GPU: (8, 0, {"lendingLimit": 1})}, "short")
    stage.queue("greedy", {GPU: (4, 8)}, "short")
    stage.queue("q" * 50, {GPU: (1000, 1234)}, "wide", flavor="f" * 44)
    stage.queue("r" * 50, {GPU: (1000, 0)}, "wide", flavor="f" * 44)
    stage.put("cohorts", "lab", spec={"parentName": "loop"})
    stage.put("cohorts", "loop", spec={"parentName": "lab"})
    for number in range(130):
        stage.put("nodes", f"node-{number:03}", {"labels": {"pool": "a"}})
    async with own_dashboard(stage) as address:
        await page.goto(address)
        await expect(page.get_by_role("button", name=GPU)).to_have_attribute("aria-pressed", "true")
        await shows(branch(page, "big"), "lends 1")
        await expect(branch(page, "tiny")).not_to_contain_text("lends")
        await shows(branch(page, "greedy"), "8 / 4", "borrows 1", "3 over quota")
        await shows(branch(page, "stingy"), "lends 1")
        await shows(
            page.locator("main"), "greedy is over its quota", "Cohort lab is inactive", "Cohort loop is inactive"
        )
        assert await page.evaluate(OUT_OF_VIEW) == []

        await branch(page, "tenant").get_by_role("link").click()
        await shows(card(page, "Quota"), GPU, "amd.com/gpu", "Unlimited")
        await page.get_by_role("link", name="org").click()
        await expect(card(page, "Its own quota").get_by_role("cell")).to_have_text(
            ["gpu-flavor", GPU, "8", "3", "Unlimited", "2"]
        )
        await card(page, "Its own quota").get_by_role("link").click()
        await shows(card(page, "Quota of cohorts"), "org", "8")
        await shows(page.get_by_role("heading", level=1), "Being deleted")
        await expect(row(page, "node-")).to_have_count(130)
        stage.put("nodes", "node-000", {"labels": {"pool": "b"}})
        await expect(row(page, "node-")).to_have_count(129, timeout=20_000)
        for name, other in (("lab", "loop"), ("loop", "lab")):
            await page.goto(f"{address}#/cohorts/{name}")
            await shows(page.locator("main"), f"Its parent {other} leads back to it", "Members1")


async def test_a_missing_right_is_named_and_no_figure_is_made_up(page):
    stage = Stage()
    stage.put("resourceflavors", "gpu-flavor", spec={})
    stage.put("cohorts", "org", spec={"resourceGroups": groups({GPU: (8, 0)})})
    stage.queue("tenant", {GPU: (0, 3)}, "org")
    stage.grant("ada", "resourceflavors", "cohorts")
    async with shared_dashboard(stage) as address:
        await sign_in(page, f"{address}#/resourceflavors/gpu-flavor", "ada")
        await shows(card(page, "Quota"), "You may not list ClusterQueues")
        await shows(card(page, "Nodes"), "You may not list Nodes")
        await card(page, "Quota of cohorts").get_by_role("link").click()
        await shows(card(page, "Quota"), "? / ?", "You may not list ClusterQueues")
        stage.grant("bob", "clusterqueues")
        await page.context.clear_cookies()
        await sign_in(page, address, "bob")
        await shows(card(page, "Quota"), "3 / ?", "You may not list Cohorts")
        await page.goto(f"{address}#/cohorts/other")
        await shows(page.locator("main"), "You may not list Cohorts")


async def test_stopped_queues_lost_workers_and_pods_that_are_done(page):
    stage = Stage()
    stage.queue("pool", {GPU: (12, 4)})
    stage.local_queue("a/main", "pool", condition("Active", "Stopped", "its stopPolicy is Hold", holds=False))
    stage.local_queue("b/main", "pol", condition("Active", "ClusterQueueDoesNotExist", "no such queue", holds=False))
    stage.put("multikueueclusters", "west", spec={}, status={"conditions": [condition("Active", "Lost", holds=False)]})
    for name in ("one", "two"):
        stage.job(f"a/{name}", condition("QuotaReserved", "Suspended", holds=False))
    done = {"reclaimablePods": [{"name": "main", "count": 2}], "clusterName": "west"}
    stage.job("a/last-pod", *ADMITTED, **running("pool", 3, **{GPU: 12}), **done)
    async with own_dashboard(stage) as address:
        await page.goto(address)
        await shows(page.locator("main"), "LocalQueue b/main is inactive", "into 1 ClusterQueue", "1 pod")
        await page.get_by_text("LocalQueue a/main is inactive (2 waiting)").click()
        await shows(card(page, "Next in line"), "one", "two")
        await shows(card(page, "Running"), f"4 {GPU}", "Running, worker lost")
        await card(page, "Running").get_by_text("last-pod").click()
        await shows(page.locator("main"), "Worker west is not connected", "1 of 3")
        await page.keyboard.press("6")
        await shows(row(page, "west"), f"4 {GPU}")


async def test_what_is_frozen_is_named_with_the_age_of_the_figures(page, monkeypatch):
    monkeypatch.setattr("pykueue.client.pulse.INTERVAL", 0.1)
    monkeypatch.setattr("pykueue.client.pulse.PATIENCE", 1.0)
    stage = Stage()
    stage.queue("pool", {GPU: (12, 4)})
    await page.clock.install()
    async with own_dashboard(stage) as address:
        await page.goto(address)
        state, alert = page.get_by_role("banner").get_by_role("status"), page.get_by_role("alert")
        for stage.frozen, culprit in (("/apis/visibility", "The controller"), ("/", "The API server")):
            await shows(alert, f"{culprit} does not answer", re.compile(r"stood \d+s ago"))
            await expect(state).to_have_text("Stale")
        stage.frozen = ""
        await expect(state).to_have_text("Live")

        hung = asyncio.Event()
        await page.route("**/api/**", lambda _: hung.set())
        await hung.wait()
        await page.clock.run_for(7000)
        await shows(alert, "The dashboard does not answer", re.compile(r"stood \d+s ago"))
        await shows(card(page, "Quota"), "4 / 12")


async def test_jobs_that_cannot_be_queued_and_remedies_that_work(page, monkeypatch):
    monkeypatch.setattr("pykueue.web.unqueued.LOOK_EVERY", 0.1)
    async with with_controller() as (stage, explainer), own_dashboard(stage) as address:
        team = Team(stage.client, explainer)
        await team.queue(1, local="a-full")
        await team.queue(1, name="spare", local="b-free")
        await team.run("holder", queue="a-full")
        await team.submit("typo", queue="a-full", labels=priority("hihg"))
        await team.submit("lost", queue="mian", labels=limit(1))
        await page.goto(address)
        await page.get_by_text("1 job cannot be queued").click()
        await shows(row(page, "typo"), "Not queued", (await team.explain("typo")).summary)
        await page.get_by_role("link", name="typo").click()
        await shows(card(page, "Why it waits"), "WorkloadPriorityClass hihg does not exist")
        await team.create("WorkloadPriorityClass", "hihg", value=1)
        await card(page, "Why it waits").get_by_role("link", name=f"{team.name}/holder").click()
        await expect(page.get_by_role("heading", level=1)).to_have_text("holderRunning")

        await page.goto(f"{address}#/workloads/{team.name}/job:lost")
        for remedy in ("Move it to LocalQueue b-free", "Activate it again"):
            await page.get_by_role("listitem").filter(has_text=remedy).get_by_role("button").click()
            await page.get_by_role("dialog").get_by_role("button", name="Apply").click()
            await shows(page.locator(".outcome"), f"Done: {remedy}")
        await shows(card(page, "History"), "To LocalQueue mian, and later moved to b-free")
        await shows(card(page, "Details"), "Evicted2 times")


async def test_every_page_fits_a_phone_and_an_action_takes_only_keys(page):
    async with with_controller() as (stage, explainer), shared_dashboard(stage) as address:
        team = Team(stage.client, explainer)
        await team.queue(1, cohortName="lab")
        await team.run("holder")
        await team.wait(name := "a-name-that-goes-on-and-on-" + "x" * 25)
        stage.grant("ada", *USER_ROLE, "clusterqueues", "cohorts", "resourceflavors", "multikueueclusters", "nodes")
        await page.set_viewport_size({"width": 360, "height": 740})
        await sign_in(page, address, "ada")
        places = ["", "workloads", "queues", "cohorts/lab", f"clusterqueues/{team.name}", "resourceflavors", "workers"]
        places += [f"resourceflavors/{team.name}", f"localqueues/{team.name}/main", f"workloads/{team.name}/job:{name}"]
        for place in places:
            await page.goto(f"{address}#/{place}")
            await expect(page.locator("main:has(.card):not(:has(.loading))")).to_be_visible()
            assert await page.evaluate(OUT_OF_VIEW) == [], place

        await page.keyboard.type("/holder")
        await expect(page.locator("tbody .row-link")).to_have_text(["holder"])
        await page.keyboard.press("Enter")
        await page.keyboard.press("Enter")
        hold, dialog = page.get_by_role("button", name="Hold"), page.get_by_role("dialog")
        await expect(hold).to_be_visible()
        for key in ("Tab", "Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        await expect(dialog).to_be_in_viewport(ratio=1)
        await page.keyboard.press("Enter")  # on "Go back"
        await expect(hold).to_be_focused()
        assert await team.running() == {"holder"}
        for key in ("Enter", "Tab", "Enter"):
            await page.keyboard.press(key)
        await shows(page.get_by_role("heading", level=1), "Inactive")
