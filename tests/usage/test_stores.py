import asyncio

import msgspec
import pytest
from click.testing import CliRunner

from pykueue.accounting import records
from pykueue.accounting.reports import Reach, page_of
from pykueue.api.usage import HistoryPage, HistoryQuery
from pykueue.cli import main
from pykueue.client import usage
from pykueue.history import stores
from pykueue.history.stores import Postgres, Sqlite, StoreError
from pykueue.simulator import past_jobs, read_jobs
from tests.usage.builders import GPU, run

RUNS = [run(1000 + n // 2, 60, name=f"{'Aa'[n % 2]}{n}", user=("ada", "o'; --\0")[n % 3 == 0]) for n in range(12)]


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, tmp_path):
    store = (
        Sqlite(tmp_path / "new/runs")
        if request.param == "sqlite"
        else Postgres(request.getfixturevalue("postgres").url)
    )
    await asyncio.gather(store.prepare(), *([store.prepare()] if request.param == "postgres" else []))
    yield store
    await store.close()


async def test_a_store_selects_as_the_records_do(store):
    await store.add(RUNS[:8])
    await store.add(RUNS[4:])
    for query in ({}, {"user": "o'; --\0"}, {"since": 1063.5, "until": 1005}, {"name": "A2"}, {"namespace": "other"}):
        query = HistoryQuery(limit=3, **query)
        while True:
            page = page_of(await store.select(query), query)
            assert page == page_of(RUNS, query)
            if page.next is None:
                break
            query = msgspec.structs.replace(query, after=page.next)


async def test_a_store_reaches_back_to_its_last_gap(store):
    assert await store.reach() == Reach()
    for number, expected in ((1, (10, False)), (2, (10, False)), (5, (50, True)), (6, (50, True)), (5, (50, True))):
        await store.note_copied(records.appended(None, RUNS, 10 * number, first_number=number))
        assert await store.reach() == expected


@pytest.mark.parametrize(
    ("lost", "since", "next", "expected"),
    [
        (True, 0, None, "before 1970-01-01 00:10 UTC may be missing"),
        (True, 0, (599, "a"), "may be missing"),
        (True, 0, (600, "a"), ""),
        (True, 600, None, ""),
        (False, 60, None, "recorded only since 1970-01-01 00:10 UTC"),
        (False, 0, None, ""),
    ],
)
def test_a_page_says_if_it_goes_further_back_than_its_source(lost, since, next, expected):
    notes = Reach(600, lost).notes_on(HistoryPage(next=next), HistoryQuery(since=since), "why")
    assert [expected in each for each in notes] == [True] * bool(expected)


async def test_a_file_is_bounded_and_its_loss_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "EMBEDDED_RUNS", 5)
    store = Sqlite(tmp_path / "runs")
    await store.prepare()
    await store.add(RUNS)
    assert {each.name for each in await store.select(HistoryQuery())} == {each.name for each in RUNS[-5:]}
    assert await store.reach() == Reach(RUNS[-5].end, lost_earlier=True)
    (tmp_path / "runs").unlink()
    with pytest.raises(StoreError, match="no such table"):
        await store.add(RUNS)


@pytest.mark.parametrize("url", ["postgresql://127.0.0.1:hunter2/db", "hunter2://x"])
async def test_no_error_quotes_the_url(url):
    with pytest.raises(StoreError) as raised:
        await Postgres(url).prepare()
    assert "hunter2" not in str(raised.value) and raised.value.__suppress_context__


@pytest.mark.parametrize("output", ["csv", "json"])
def test_history_is_a_trace(output, monkeypatch, tmp_path):
    fields = {"uid": "job", "pods": 2, "submitted": 900, "time_limit": 600, "labels": {"example.com/team": "-x"}}
    runs = [
        run(1000, 50, 4, outcome="Evicted", **fields),
        run(2000, 70, 4, **fields),
        run(3000, 10, name="waits", outcome="Evicted", user="=cmd()"),
    ]
    summaries = [each.summary(0) for each in reversed(runs)]
    monkeypatch.setattr("pykueue.cli.usage._ask", lambda *_: summaries)
    text = CliRunner().invoke(main, ["history", "-o", output]).output
    assert output == "json" or (",'=cmd()," in text and text.rstrip().endswith(",'-x"))
    (file := tmp_path / "past").write_text(text)
    (job,) = trace = read_jobs(file)
    assert [job] == past_jobs(summaries).jobs
    assert (job.submit, job.duration, job.pods, job.requests, job.time_limit) == (900, 70, 2, {GPU: "2"}, 600)
    assert (job.queue, job.user, len(trace.dropped)) == ("lab/main", "ada", 1)


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({"since": "soon"}, "'soon' is not a time"),
        ({"since": "2026-03", "until": "2026-03"}, "name the next one"),
        ({"time_zone": "Mars"}, "no time zone"),
    ],
)
async def test_a_bad_question_is_refused_before_it_is_asked(filters, problem):
    with pytest.raises(ValueError, match=problem):
        await usage.usage(None, "lab", filters, ["user"], "", {}, print)
