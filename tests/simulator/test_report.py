import pytest

from pykueue.simulator import Setup, Trace, generate_jobs, html_report, simulate
from pykueue.simulator.report.measures import GroupRow, measures_of
from pykueue.simulator.report.page import charts_of
from tests.simulator.setups import job, one_queue, queue
from tests.support.browser import page  # noqa: F401

A4_WIDTH = 700  # pixels, upright and within the margins
MARKUP = '"><img src=x onerror=alert(1)>{{ 7 * 7 }}'


def heights(line):
    return [100 - float(point.partition(",")[2]) for point in line.split()]


def test_the_charts_show_what_happened():
    result = simulate(one_queue(), [job("a", 0, 60, 4), job("b", 0, 60, 1)])
    charts = {chart.title: chart for chart in charts_of([result])}
    assert heights(charts["Use of cpu"].lines[0]) == [100] * 60 + [25] * 60
    assert heights(charts["Jobs waiting"].lines[0]) == [100] * 60 + [0] * 60
    assert heights(charts["How long jobs wait"].lines[0]) == [50] * 120 + [100]
    by_size = charts["Longest wait by size of job"]
    bars = [(tick.label, *group[0]) for tick, group in zip(by_size.x, by_size.groups, strict=True)]
    assert bars == [("12 to 25%", 100, "1 min"), ("over 50%", 0, "0 s")]


@pytest.mark.parametrize(
    "jobs", [[], [job("instant", 0, 0, 1)], [job("a", 0, 1, 0)], [job("a", 0, 1, 1), job("b", 9, 1, 5)]]
)
def test_a_report_on_next_to_nothing(jobs):
    assert f"{len(jobs)} jobs over" in html_report(
        simulate(one_queue(), jobs), simulate(one_queue(stopPolicy="Hold"), jobs)
    )


def test_a_setup_that_leaves_big_jobs_stuck_does_not_look_best_for_them():
    jobs = [job("a", 0, 60, 4), job("b", 0, 60, 4), job("small", 0, 60, 2)]
    before = simulate(one_queue(), jobs)
    after = simulate(one_queue(cpus=2), jobs, baseline=before)
    assert (after.overall.big_jobs, after.overall.stuck_big_jobs) == (0, 2)
    assert simulate(one_queue(cpus=2), jobs).overall.stuck_big_jobs == 2

    headlines = {each.title: each for each in measures_of([before, after]) if each.hint}
    assert next(iter(headlines)) == "Stuck"
    assert headlines["Mean wait"].text(after.overall) == "0 s (2 stuck)"
    assert headlines["Longest big-job wait"].widths([before.overall, after.overall])[1] == 100
    assert GroupRow("all", [before.overall, after.overall]).change_text(1) == "+2 stuck"


async def test_the_page_stands_alone_fits_a_phone_and_keeps_names_as_text(page, tmp_path):  # noqa: F811
    setups = Setup(*queue("a"), *queue("b"), name=MARKUP), Setup(*queue("a", 8), *queue("b"), name="larger")
    trace = Trace(MARKUP, [*generate_jobs(setups[0], 50), job(MARKUP, 0, 1, 99, queue="a")])
    (path := tmp_path / "report.html").write_text(html_report(*(simulate(each, trace) for each in setups)), "utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    await page.goto(path.as_uri())

    assert requests == [path.as_uri()]
    assert await page.inner_text("h1") == MARKUP
    assert await page.locator("header .legend li").all_inner_texts() == [MARKUP, "larger"]
    assert MARKUP in await page.inner_text(".notes")
    assert await page.locator("img, script").count() == 0
    assert await page.locator("figure").count() == 5
    assert await page.locator("tbody th").all_inner_texts() == ["a", "b"]

    backgrounds = set()
    for scheme, width in (("light", 1280), ("dark", 375)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 800})
        assert await page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2

    await page.emulate_media(media="print")
    await page.set_viewport_size({"width": A4_WIDTH, "height": 800})
    edges = await page.evaluate("[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right)")
    assert max(edges) <= A4_WIDTH
