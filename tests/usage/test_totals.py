import random
from collections import Counter

import pytest

from pykueue.accounting import Ledger, records, runs, totals
from pykueue.accounting.periods import DAY, parse_time
from pykueue.accounting.reports import page_of, prices_on
from pykueue.api import keys
from pykueue.api.meta import ObjectMeta
from pykueue.api.schedule import zone_named
from pykueue.api.spreadsheets import as_text
from pykueue.api.usage import HistoryQuery, UsageRecord, UsageRecordSpec
from tests.usage.builders import GPU, added_up, at, both_ways, recorded, rows, run

HOUR = 3600
NOW = at("2026-04-10T12:00")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"by": ("month",)}, {"2026-03": 4, "2026-04": 56}),
        ({"by": ("day",)}, {"2026-03-31": 4, "2026-04-01": 48, "2026-04-02": 8}),
        ({"by": ("month",), "time_zone": "Asia/Kolkata"}, {"2026-04": 60}),
        ({"by": ("month",), "time_zone": "America/Los_Angeles"}, {"2026-03": 18, "2026-04": 42}),
        ({"by": ("day",), "time_zone": "Asia/Kathmandu"}, {"2026-04-01": 40.5, "2026-04-02": 19.5}),
        ({"since": at("2026-04-01T10:15"), "until": at("2026-04-01T11:00")}, {None: 1.5}),
        ({"since": at("2026-04-03")}, {}),
        ({"namespace": "other"}, {}),
        ({"resource": "cpu"}, {}),
    ],
)
def test_days_months_and_bounds_split_a_run(query, expected):
    for ledger in both_ways([run("2026-03-31T22:00", 30 * HOUR, gpus=2)], NOW):
        assert {row.day or row.month: row.hours for row in rows(ledger, NOW, **query)} == expected


def test_a_day_is_as_long_as_its_zone_says():
    for ledger in both_ways([run("2026-03-28", 3 * DAY)], NOW):
        found = rows(ledger, NOW, by=("day",), time_zone="Europe/Stockholm")
        assert [row.hours for row in found] == [23, 23, 24, 2]


def test_groups_lost_hours_and_prices():
    some = [
        run("2026-04-01", HOUR, 2, labels={"project": "x"}, outcome="Evicted"),
        run("2026-04-02", HOUR, 4, labels={"project": "x"}, flavor="t4"),
        run("2026-04-03", HOUR, 1, user="bob", flavor="unpriced"),
    ]
    prices = {"a100": {GPU: 3.0}, "t4": {GPU: 1.0}}
    for ledger in both_ways(some, NOW):
        found = rows(ledger, NOW, prices, by=("users",))
        assert [(r.user, r.hours, r.lost_hours, r.cost) for r in found] == [("ada", 6, 2, 10), ("bob", 1, 0, None)]
        for word in ("label:project", "label=project", "project"):
            assert [(r.labels["project"], r.hours) for r in rows(ledger, NOW, by=(word,))] == [("x", 6), ("", 1)]
        assert [(r.namespace, r.queue, r.hours) for r in rows(ledger, NOW, by=("queue",))] == [("lab", "main", 7)]
        with pytest.raises(ValueError, match="cannot group by 'usr'"):
            rows(ledger, NOW, by=("usr",))


def test_a_running_job_counts_up_to_now_and_once():
    ledger = Ledger([*recorded([run(NOW - HOUR, None)]), records.appended(None, [], NOW, first_number=2)])
    assert [row.hours for row in rows(ledger, NOW)] == [1]
    ended = records.appended(None, [run(NOW - HOUR, HOUR // 2)], NOW, first_number=2)
    assert [row.hours for row in rows(Ledger([*recorded([run(NOW - HOUR, None)]), ended]), NOW)] == [0.5]


@pytest.mark.parametrize("seed", range(8))
def test_every_second_counts_once_wherever_retiring_is_cut_short(seed, monkeypatch):
    monkeypatch.setattr(records, "RUNS_PER_RECORD", 10)
    monkeypatch.setattr(totals, "ROWS_PER_DAY", 30)
    rng = random.Random(seed)
    some = [
        run(NOW - rng.randrange(4 * DAY, 50 * DAY), rng.randrange(3 * DAY), rng.randint(1, 8), user=rng.choice("abc"))
        for _ in range(40)
    ]
    log, cut = recorded(some), NOW - rng.randrange(5 * DAY, 45 * DAY)
    before = added_up([log[:1]], NOW, [cut])
    written = list(totals.with_records(before.get, log[1:3], [cut], NOW))
    half_done = before | {each.metadata.name: each for each in written[: rng.randrange(len(written))]}
    done = added_up([log[1:3]], NOW, [cut], half_done)
    for query in ({"by": ("user",)}, {"by": ("day",)}, {"by": ("month", "user"), "since": cut}):
        expected = rows(Ledger(log), NOW, **query)
        for kept, found in ((log[1:], half_done), (log[1:], done), (log[2:], done), (log[3:], done)):
            assert rows(Ledger(kept, found.values()), NOW, **query) == expected


def test_a_total_stays_small_and_keeps_its_sum(monkeypatch):
    monkeypatch.setattr(totals, "MAX_BYTES", 6000)
    labels = ({"run": f"r{n}", "project": f"p{n % 3}"} for n in range(1500))
    some = [run(at("2026-04-05") + n, HOUR + n, user=f"u{n * 7919 % 1499}", labels=it) for n, it in enumerate(labels)]
    few = [run(at("2026-03-05") + n, HOUR, labels={"run": f"r{n}", "project": f"p{n % 3}"}) for n in range(300)]
    found = added_up([recorded(some + few)], NOW)
    ledger = Ledger((), found.values())
    assert max(len(each.spec.data) for each in found.values()) <= 6000
    assert rows(ledger, NOW) == rows(Ledger(recorded(some + few)), NOW)
    assert rows(ledger, NOW, by=("user",))[0].user == totals.OTHER
    in_march = rows(ledger, NOW, by=("label:run", "label:project"), until=at("2026-04-01"))
    assert [tuple(row.labels.values()) for row in in_march] == [(totals.OTHER, f"p{n}") for n in range(3)]


def test_one_namespace_cannot_crowd_out_the_labels_of_another():
    start = at("2026-04-05")
    noisy = [run(start + n, HOUR, namespace="noisy", labels={f"key-{n}": "x", "project": f"p{n}"}) for n in range(300)]
    found = added_up([recorded([*noisy, run(start, HOUR, labels={"project": "fold"})])], NOW)
    by_project = rows(Ledger((), found.values()), NOW, by=("label:project",))
    assert [(row.labels["project"], row.hours) for row in by_project] == [(totals.OTHER, 300), ("fold", 1)]
    assert len(totals.table_of(found["2026-04"]).columns) == len(totals.COLUMNS) + totals.MAX_LABEL_KEYS


def test_days_expire_after_13_months_and_months_never():
    found = added_up([recorded([run("2026-03-10", HOUR)])], NOW)
    assert not totals.expired(found.values(), at("2027-05-01"))
    later = at("2027-06-01")
    assert [each.metadata.name for each in totals.expired(found.values(), later)] == ["2026-03-10"]
    assert [row.hours for row in rows(Ledger((), [found["2026-03"]]), later, since=at("2026-03-05"))] == [1]


def test_a_run_that_shrinks_a_thousand_times_stays_short_and_exact():
    shrinking, expected = run(0, None, 1000), 0
    for step in range(1, 1000):
        shrinking, expected = shrinking.resized(step * 7, {"a100": {GPU: 1000.0 - step}}), expected + 7 * (1001 - step)
    summary = shrinking.ended(999 * 7, "Succeeded").summary(0)
    assert len(shrinking.steps) == runs.MAX_STEPS
    assert (summary.resources[GPU], summary.hours[GPU]) == (1000, pytest.approx(expected / HOUR))


@pytest.mark.parametrize(
    ("count", "running", "age", "stored_through", "retired"),
    [
        (49, 0, DAY, 99, 0),
        (50, 0, DAY, 99, 10),
        (50, 500, DAY, 99, 0),
        (50, 0, 60, 99, 0),
        (399, 0, DAY, 9, 0),
        (400, 0, DAY, 0, 10),
    ],
)
def test_records_stay_while_they_are_needed(count, running, age, stored_through, retired):
    log = [UsageRecord(spec=UsageRecordSpec(number + 1, NOW - age, NOW)) for number in range(count)]
    assert len(records.to_retire(log, running, stored_through)) == retired


def test_pages_of_history_join_up():
    some = [run(NOW + n // 3, 60, name=f"job-{n}", user="ab"[n % 2]) for n in range(25)]
    seen, query = Counter(), {"user": "a", "limit": 4}
    while True:
        page = page_of(some + some, HistoryQuery(**query))
        seen.update(each.name for each in page.items)
        if not (after := page.next):
            break
        query["after"] = after
    assert seen == Counter(f"job-{n}" for n in range(0, 25, 2))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("30d", "2026-03-11T12:00"),
        ("1h30m", "2026-04-10T10:30"),
        ("2 weeks ago", "2026-03-27T12:00"),
        ("now-2days", "2026-04-08T12:00"),
        ("1y", "2025-04-10T12:00"),
        ("Yesterday", "2026-04-08T22:00"),
        ("last month", "2026-02-28T23:00"),
        ("this-month", "2026-03-31T22:00"),
        ("2026", "2025-12-31T23:00"),
        ("2026-3", "2026-02-28T23:00"),
        ("2026/03/05", "2026-03-04T23:00"),
        ("2026-03-05 14:30", "2026-03-05T13:30"),
        ("2026-03-05T14:30:00Z", "2026-03-05T14:30"),
        ("9999y", "1970-01-01T00:00"),
    ],
)
def test_times_as_people_type_them(text, expected):
    assert parse_time(text, NOW, zone_named("Europe/Stockholm")) == at(expected)


@pytest.mark.parametrize("text", ["", "30", "soon", "2026-13", "03/05/2026", "0000"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not a time; write one like 30d"):
        parse_time(text, NOW)


def test_an_unreadable_price_is_named_and_left_out():
    texts = {"a": "nvidia.com/gpu=2.5, cpu=0", "b": "2.5", "c": "cpu=-1", "d": "cpu=nan"}
    prices, problems = prices_on(ObjectMeta(name, annotations={keys.PRICES: text}) for name, text in texts.items())
    assert prices == {"a": {GPU: 2.5, "cpu": 0}}
    assert [problem.split()[1] for problem in problems] == ["b", "c", "d"]


@pytest.mark.parametrize(
    ("cell", "safe"), [("=1+1", "'=1+1"), (" @x", "' @x"), ("a;-2", "a;'-2"), ("a-b@c.org", "a-b@c.org"), ("", "")]
)
def test_no_cell_is_a_formula(cell, safe):
    assert as_text(cell) == safe
