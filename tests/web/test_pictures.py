"""Usage, Budgets and the timeline: their figures, who sees them, and their files. The cluster is in memory."""

import asyncio
import csv
import io
from datetime import datetime

import aiohttp
import pytest
from playwright.async_api import expect

from pykueue.accounting.periods import DAY
from pykueue.client.asynchronous import from_client
from pykueue.kube import Unreachable
from pykueue.web.answers import Answers
from pykueue.web.routes import DOWNLOADS
from pykueue.web.site import in_background
from tests.support.cluster import eventually
from tests.web.lab import GPU, Lab, lab
from tests.web.stage import ask, card, own_dashboard, shared_dashboard, shows, sign_in
from tests.web.test_pages import OUT_OF_VIEW

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def downloaded(address, route, token):
    await ask(address, route.replace(".csv", ""), token)  # which waits until it has loaded
    async with aiohttp.request("GET", f"{address}api/{route}", headers={"Authorization": f"Bearer {token}"}) as got:
        return got.status, (await got.read()).decode("utf-8-sig")


async def test_usage_is_that_of_the_command_by_keyboard_and_as_a_file(page):
    stage = lab()
    for number, user in enumerate(("=cmd()", "+1", "<b>ivy</b>")):
        stage.used("vision", user, stage.now - 3 * DAY, 1 + number, 1)
    stage.record()
    async with own_dashboard(stage) as address, from_client(stage.client) as sdk:
        since = stage.ago(29 * 24)[:10]
        await page.goto(f"{address}#/usage")
        teams = await sdk.usage("namespace", resource=GPU, since=since, all_namespaces=True)
        await expect(page.locator(".shares li:not(.total)")).to_have_text(
            [f"{row.namespace}{row.hours:,.0f} h" for row in teams]
        )
        await page.get_by_role("button", name="User").click()
        await shows(page.locator(".shares"), "3 others6 h")
        await page.get_by_role("img", name="Hours over time").focus()
        for _ in range(3):
            await page.keyboard.press("ArrowLeft")
        day = datetime.fromisoformat(stage.ago(48))
        await shows(page.locator(".shares .total"), f"{day:%b} {day.day}")

        async with page.expect_download() as download:
            await page.get_by_role("link", name="Download usage as CSV").click()
        text = await asyncio.to_thread((await (await download.value).path()).read_text, "utf-8-sig")
        rows = await sdk.usage("day,user", since=since, all_namespaces=True)
        found = {
            (row["day"], row["user"], row["resource"]): float(row["hours"]) for row in csv.DictReader(io.StringIO(text))
        }
        safe = {"=cmd()": "'=cmd()", "+1": "'+1"}
        assert found == pytest.approx({(r.day, safe.get(r.user, r.user), r.resource): r.hours for r in rows})
        await shows(card(page, "Budgets"), "Spent: no more jobs start", "Runs out on")


async def test_a_budget_burns_down_by_its_weights_in_its_zone():
    stage = Lab()
    stage.queue("vision", {GPU: (8, 0)}, "lab")
    midnight = (stage.now + 9 * 3600) // DAY * DAY - 9 * 3600  # in Tokyo
    stage.used("vision", "ada", midnight - 200 * DAY, 5, 1)
    stage.used("vision", "ada", midnight - DAY - 3600, 3, 2)
    stage.used("speech", "bob", midnight - DAY, 7, 1)
    stage.record()
    spec = {"resource": GPU, "hours": 100, "timeZone": "Asia/Tokyo", "flavorWeights": {"h100": 2}}
    status = {"spent": "22", "updatedAt": stage.ago(-0.01)}
    stage.put("budgets", "lab", spec=spec | {"scope": {"cohort": "lab"}}, status=status)
    stage.put("budgets", "new", spec=spec | {"scope": {"user": "eve"}})
    async with own_dashboard(stage) as address:
        counted, new = (await ask(address, "budgets"))[1]["rows"]
    left = {datetime.fromisoformat(time).timestamp(): hours for time, hours in counted["curve"]}
    assert [left[midnight - days * DAY] for days in (2, 1, 0)] == [90, 86, 78]
    assert (counted["left"], new["left"], new["curve"]) == (78, None, None)


async def test_a_viewer_sees_only_their_own_and_more_viewers_ask_no_more(monkeypatch):
    monkeypatch.setattr("pykueue.web.answers.FRESH", 3600)
    stage = lab()
    stage.grant("ada", "budgets")
    stage.grant("eve", "workloads/none")
    stage.put(
        "budgets",
        "own",
        spec=stage.stored("budgets", "vision-quarter")["spec"]
        | {"scope": {"localQueue": {"namespace": "vision", "name": "main"}}},
        status=stage.stored("budgets", "vision-quarter")["status"],
    )

    async def expected(token):
        return [row["title"] for row in (await ask(address, "timeline", token))[1]["expected"]]

    async with shared_dashboard(stage) as address:
        await eventually(lambda: expected("root"), ["sweep-11", "ablation", "accents-0", "distill"])
        assert await asyncio.gather(*(expected("ada") for _ in range(20))) == [["sweep-11", "ablation"]] * 20
        assert len(stage.explained) == len(set(stage.explained))

        users = (await ask(address, "usage?by=user", "ada"))[1]
        assert ({each["name"] for each in users["series"]}, users["complete"]) == ({"ada", "chen"}, False)
        curves = {each["key"]: bool(each["curve"]) for each in (await ask(address, "budgets", "ada"))[1]["rows"]}
        assert curves == {"own": True, "vision-quarter": False, "ada-grant": False, "speech-pilot": False}
        for route in ("usage.csv", "usage.csv?by=user", "usage.csv?by=clusterqueue", "timeline.csv"):
            ours, everything = [(await downloaded(address, route, token))[1] for token in ("bob", "root")]
            assert "bob" in ours or "speech" in ours
            assert not any(word in ours for word in ("vision", "ada", "firmware")), route
            assert "ada" in everything or "vision" in everything
        assert "ada-grant,User ada,nvidia.com/gpu" in (await downloaded(address, "budgets.csv", "root"))[1]
        assert [(await downloaded(address, route, "eve"))[0] for route in ("usage.csv", "budgets.csv")] == [403, 403]
        assert {(await ask(address, route))[0] for route in DOWNLOADS} == {401}


async def test_the_timeline_and_every_new_page_on_a_phone(page):
    async with shared_dashboard(lab()) as address:
        await page.set_viewport_size({"width": 360, "height": 740})
        await sign_in(page, f"{address}#/timeline", "root")
        await shows(card(page, "Reservations"), "firmwareMaintenance · all of lab", "chen · 8 nvidia.com/gpu of vision")
        await shows(card(page, "Running"), "ends within 17h", "no time limit")
        await shows(card(page, "Expected starts"), "4 of 5 waiting", "in about 6h")
        bar, track = [
            await card(page, "Running").locator("li", has_text="transcribe").locator(part).bounding_box()
            for part in ("i", ".track")
        ]
        hours = [48 * (x - track["x"]) / track["width"] - 12 for x in (bar["x"], bar["x"] + bar["width"])]
        assert hours == pytest.approx([-9, 11], abs=0.5)
        assert await page.evaluate(OUT_OF_VIEW) == []
        await page.get_by_label("ClusterQueue").select_option("search")
        await expect(page.locator(".lanes .row-link")).to_have_text(["notebook"])

        for place in ("usage", "jobarrays/vision/sweep", "pipelines/vision/job-uid-train", "mine"):
            if place == "mine":
                await page.get_by_role("button", name="Sign out").click()
                await sign_in(page, f"{address}#/mine?open=vision/job-ablation", "ada")
            else:
                await page.goto(f"{address}#/{place}")
            await expect(page.locator("main:has(.card):not(:has(.loading))")).to_be_visible()
            assert await page.evaluate(OUT_OF_VIEW) == [], place


async def test_an_answer_that_cannot_be_renewed_keeps_its_value_and_its_age(monkeypatch):
    monkeypatch.setattr("pykueue.web.answers.FRESH", 0)
    outcomes = [Unreachable("down"), 7]

    async def fetch(_question):
        if isinstance(outcome := outcomes.pop() if len(outcomes) > 1 else outcomes[0], Exception):
            raise outcome
        return outcome

    answers = Answers(fetch)
    async with in_background(answers.run()):
        await eventually(lambda: asyncio.sleep(0, answers.get("hours").value), 7)
        as_of = answers.get("hours").as_of
        await eventually(lambda: asyncio.sleep(0, answers.get("hours").problem is not None))
        assert (answers.get("hours").value, answers.get("hours").as_of) == (7, as_of)
