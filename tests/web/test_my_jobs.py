"""My jobs, arrays, pipelines and logs, in Chromium. The cluster is in memory, but for the last test."""

import asyncio
import re

import aiohttp
import pytest
from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from pykueue.api import keys, last_lines
from pykueue.api.arrays import JobArray
from pykueue.client.asynchronous import from_client
from pykueue.kube import connect
from pykueue.web.logs import MOST_STREAMS_EACH
from pykueue.web.server import serving
from tests.support.cluster import eventually
from tests.web.lab import lab
from tests.web.stage import OWNER, ask, card, condition, own_dashboard, shared_dashboard, shows, sign_in

pytestmark = pytest.mark.asyncio(loop_scope="module")

FINETUNE = "workloads/vision/job-finetune"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("pykueue.web.logs.CHECK_EVERY", 0.05)
    monkeypatch.setattr("pykueue.client.logs._POLL_SECONDS", 0.05)


def line(page, title):
    return page.locator(".jobs > li").filter(has=page.locator(".name").get_by_text(title, exact=True))


def titles(page, section):
    return card(page, section).locator(".name > a")


async def confirm(page, verb):
    await page.get_by_role("button", name=verb, exact=True).click()
    await page.get_by_role("dialog").get_by_role("button", name=verb).click()


async def test_a_users_first_page(page):
    stage = lab()
    async with shared_dashboard(stage) as address:
        await sign_in(page, address, "ada")
        await expect(titles(page, "Running")).to_have_text(["sweep", "prepare → evaluate", "finetune"])
        await expect(page.locator(".name > a")).to_have_count(6)
        await shows(line(page, "finetune"), "For 5h 1", "6h 4", "left")
        await shows(line(page, "sweep"), "7 succeeded, 1 failed (7), 3 running, 13 waiting")
        await shows(line(page, "ablation"), "Waiting for quota", "starts in about 6h 4", "than is free")
        await shows(line(page, "large-batch"), "Out of memory · exit code 137", "shard 42 of 64\nKilled")
        await shows(card(page, "Left in vision/main"), "Running jobs5 of 8 used", "Budget ada-grant1,600 h left")

        await page.get_by_role("link", name="prepare → evaluate").click()
        await expect(titles(page, "Steps")).to_have_text(["prepare", "train", "evaluate"])
        await shows(line(page, "evaluate"), "after train", "It waits for job.batch/train to succeed")
        stage.remove("workloads", "vision/job-prepare")
        await shows(line(page, "prepare"), "no longer in the cluster")

        await page.go_back()
        await page.get_by_role("link", name="sweep", exact=True).click()
        await expect(titles(page, "Points")).to_have_count(12)
        await page.get_by_role("button", name="Failed").click()
        await expect(titles(page, "Points")).to_have_text(["sweep-7"])
        await confirm(page, "Hold")
        await shows(page.locator("main"), "sweep is held")
        array = await stage.client.list(JobArray.resource, "vision")
        assert array[0]["metadata"]["annotations"][keys.STOPPED] == "true"
        await confirm(page, "Cancel job")
        await expect(page).to_have_url(f"{address}#/mine")
        assert await stage.client.list(JobArray.resource, "vision") == []


async def test_somebody_without_jobs_lands_on_the_overview(page):
    stage = lab(["speech"])
    async with own_dashboard(stage) as address:
        await page.goto(address)
        await expect(page).to_have_url(f"{address}#/overview")
        await shows(card(page, "Quota"), "speech")
        await page.keyboard.press("1")
        await shows(page.locator("main"), "You have no jobs", "no limit or budget")
        stage.submit("speech/first", OWNER, "Running")
        await page.goto(address)
        await expect(titles(page, "Running")).to_have_text(["first"])


async def test_a_log_streams_as_text_until_the_right_ends(page):
    stage = lab(["vision"])
    async with shared_dashboard(stage) as address:
        await sign_in(page, address, "ada")
        await expect(line(page, "finetune")).to_be_visible()
        for key in "jjj":
            await page.keyboard.press(key)
        for key in ("Tab", "Enter"):
            await page.keyboard.press(key)
        await shows(page.get_by_role("log"), "epoch 8")
        stage.logs["finetune-0"].append("10%\r\x1b[1m<img src=x onerror=alert(1)>")
        await expect(page.get_by_role("log")).to_have_text(re.compile(r"3e-4\n<img src=x onerror=alert\(1\)>\n$"))
        assert sum(count for path, count in stage.watches.items() if path.endswith(("workloads", "vision/pods"))) == 1

        await confirm(page, "Hold")
        await shows(page.locator("main"), "finetune is held")
        await page.get_by_role("link", name="finetune").click()
        await card(page, "Pods").get_by_role("link", name="Show").click()
        await shows(card(page, "Log"), "finetune-0", "epoch 8")
        stage.rights["ada"].remove(("log", "vision"))
        await shows(card(page, "Log"), "You may not read the logs of pods in namespace vision")
        assert stage.following == 0
        ending = (await ask(address, "workloads/vision/job-large-batch/ending", "ada"))[1]
        assert (ending["exitCode"], ending["lines"]) == (137, [])


async def test_a_stream_ends_with_its_session_its_reader_or_its_job():
    stage = lab(["vision"])
    async with (
        shared_dashboard(stage) as address,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http,
    ):
        url, own = f"{address}api/{FINETUNE}/logs", {"Origin": address.rstrip("/")}
        assert [(await ask(address, f"{FINETUNE}/logs", token))[0] for token in (None, "bob")] == [401, 403]

        await http.post(f"{address}sign-in/token", json={"token": "ada"}, headers=own)
        streams = [await http.get(url) for _ in range(MOST_STREAMS_EACH + 1)]
        assert [each.status for each in streams] == [200] * MOST_STREAMS_EACH + [502]
        await eventually(lambda: asyncio.sleep(0, stage.following), MOST_STREAMS_EACH)
        for each in streams[1:]:
            each.close()
        await eventually(lambda: asyncio.sleep(0, stage.following), 1)
        await http.post(f"{address}sign-out", json={}, headers=own)
        assert b'"ended"' not in await streams[0].read()
        assert stage.following == 0

        stream = await http.get(url, headers={"Authorization": "Bearer ada"})
        stage.pod("vision/finetune", "the end", ending={"exitCode": 1})
        stage.submit("vision/finetune", "ada", "Failed")
        text = await stream.read()
        assert (text.count(b"the end"), text.endswith(b'{"ended":true}\n')) == (1, True)


@pytest.mark.parametrize(("method", "path", "step"), [("GET", "logs", "prepare"), ("POST", "actions", "read")])
async def test_a_reader_who_leaves_early_is_no_error(method, path, step, monkeypatch, caplog):
    owner = {"prepare": web.StreamResponse, "read": web.Request}[step]
    original, reached, passed = getattr(owner, step), asyncio.Event(), asyncio.Event()

    async def once_the_reader_has_left(self, *arguments):
        request = arguments[0] if arguments else self
        reached.set()
        await eventually(lambda: asyncio.sleep(0, request.transport is None), True)
        try:
            return await original(self, *arguments)
        finally:
            passed.set()

    async with shared_dashboard(lab(["vision"])) as address:
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, once_the_reader_has_left)
            _, writer = await asyncio.open_connection((url := URL(address)).host, url.port)
            head = f"Host: {url.authority}\r\nAuthorization: Bearer ada\r\nContent-Type: application/json"
            writer.write(f"{method} /api/{FINETUNE}/{path} HTTP/1.1\r\n{head}\r\nContent-Length: 9\r\n\r\n".encode())
            await reached.wait()
            writer.close()
            await passed.wait()
        assert (await ask(address, FINETUNE, "ada"))[0] == 200
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_the_page_agrees_with_the_command_and_keeps_lines_past_a_preemption(monkeypatch):
    monkeypatch.setattr("pykueue.web.unqueued.LOOK_EVERY", 0.02)
    stage = lab(["vision"])
    failure = condition("Failed", "BackoffLimitExceeded", "It failed too often", at=stage.ago(1))
    stage.stored("jobs", "vision/large-batch")["status"] = {"startTime": stage.ago(3), "conditions": [failure]}
    stage.remove("workloads", "vision/job-large-batch")
    for name in ("prepare", "train", "evaluate"):
        stage.remove("workloads", f"vision/job-{name}")
        stage.remove("jobs", f"vision/{name}")
    evicted = condition("Evicted", "Preempted")
    stage.job("vision/victim", evicted, metadata={"annotations": {keys.SUBMITTER: "ada"}})
    kept = last_lines.encode([last_lines.LastLines("gone", "main", ("2026-01-01T00:00:00Z saving",))])
    stage.put("jobs", "vision/victim", {"annotations": {keys.LAST_LINES: kept}}, spec={})
    late = condition("Evicted", "DeactivatedDueToMaximumExecutionTimeExceeded")
    for name, conditions in (("slow", [late]), ("held", [])):
        stage.job(f"vision/{name}", *conditions, metadata={"annotations": {keys.SUBMITTER: "ada"}})
        stage.stored("workloads", f"vision/job-{name}")["spec"]["active"] = False
    async with shared_dashboard(stage) as address, from_client(stage.client) as sdk:

        async def lines():
            sections = (await ask(address, "mine", "ada"))[1]["sections"]
            return {row["title"]: row | {"state": name} for name, page in sections.items() for row in page["rows"]}

        async def states():
            return {title: row["state"] for title, row in (await lines()).items()}

        shown = {row.name: row.state for row in await sdk.in_namespace("vision").jobs(estimates=False)}
        await eventually(states, shown)
        cleared = (await lines())["large-batch"]
        assert (cleared["state"], cleared["used"], cleared["message"]) == ("Failed", 7200, "It failed too often")
        route = f"workloads/{cleared['key']}"
        assert (await ask(address, f"{route}/ending", "ada"))[1]["lines"][-1]["text"] == "Killed"
        assert (await ask(address, f"{route}/actions", "ada"))[1] == ["resubmit"]
        assert (await ask(address, route, "bob"))[0] == 403
        assert (await ask(address, "workloads?search=large-batch", "ada"))[1]["total"] == 0
        assert (shown["slow"], shown["held"], shown["victim"]) == ("Failed", "Stopped", "Waiting")
        ending = (await ask(address, "workloads/vision/job-victim/ending", "ada"))[1]
        assert (ending["cause"], [(each["text"], each["kept"]) for each in ending["lines"]]) == (
            "Preempted",
            [("saving", True)],
        )


async def test_a_failed_step_fails_its_pipeline_and_long_lists_come_in_pages():
    stage = lab(["speech"])
    stage.submit("speech/first", "bob", "Failed")
    never = "DependencyNeverSatisfied", "job.batch/first failed"
    stage.submit("speech/second", "bob", "Waiting", after=["job.batch/first job-uid-first Failed"], why=never)
    for number in range(45):
        stage.submit(f"speech/many-{number}", "bob", "Waiting", 50 - number)
    async with shared_dashboard(stage) as address:
        sections = (await ask(address, "mine", "bob"))[1]["sections"]
        assert [(row["title"], row["current"]["title"]) for row in sections["Failed"]["rows"]] == [
            ("first → second", "first")
        ]
        assert (sections["Waiting"]["total"], len(sections["Waiting"]["rows"])) == (46, 10)
        last = (await ask(address, "mine?show=Waiting&offset=40", "bob"))[1]["sections"]["Waiting"]["rows"]
        assert [row["title"] for row in last] == [*(f"many-{number}" for number in range(40, 45)), "accents"]
        assert (await ask(address, "pipelines/speech/job-uid-first", "ada"))[0] == 404


@pytest.mark.cluster
async def test_real_jobs_with_the_user_role_alone(page, executing):
    user = await asyncio.to_thread(executing.tenant)
    policy = {"apiVersion": "pykueue.dev/v1beta1", "kind": "LocalQueuePolicy", "metadata": {"name": "default"}}
    user.create(policy | {"spec": {"perUser": {"maxRunning": 3}}})
    async with connect(user.kubeconfig) as client, from_client(client) as sdk, serving(client) as address:
        options = {"image": "busybox", "requests": {"cpu": 1}, "retries": 0}
        await sdk.submit(name="crash", command=["sh", "-c", "echo bad shape; exit 3"], **options)
        script = "trap 'echo saved; exit' TERM; while sleep 0.5; do echo $((i=i+1)).; done"
        await sdk.submit(name="count", command=["sh", "-c", script], **options)
        await page.goto(f"{address}#/mine")
        await shows(line(page, "crash"), "exit code 3", "bad shape")
        await shows(card(page, f"Left in {user.namespace}/default"), "1 of 3 used")
        await line(page, "count").get_by_label("Actions and details").click()
        await shows(page.get_by_role("log"), "1.")
        await shows(page.get_by_role("log"), f"{(await page.get_by_role('log').inner_text()).count('.') + 1}.")
        await confirm(page, "Hold")
        await line(page, "count").get_by_label("Actions and details").click()
        await shows(card(page, "Held").get_by_label("Last lines"), "before it was evicted", "saved")
        await line(page, "count").get_by_label("Actions and details").click()
        await confirm(page, "Cancel job")
        await expect(line(page, "count")).to_have_count(0)
        await page.goto(f"{address}#/usage")
        await shows(card(page, "Usage over time"), user.namespace, "Only the namespaces that you may see")
