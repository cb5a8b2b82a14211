"""`reserve`, the SDK's occurrences, and the simulator with a trace's dates."""

import csv
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from pykueue import simulator
from pykueue.api.reservations import Reservation
from pykueue.cli import main
from pykueue.cli._times import parse_time
from pykueue.client.calendar import occurrences
from tests.simulator.setups import job, manifest, one_queue, queue

NOW = datetime(2027, 3, 2, 8, 0, tzinfo=ZoneInfo("Europe/Berlin"))  # a Tuesday
HOUR = {"start": "2027-03-01T01:00:00Z", "end": "2027-03-01T02:00:00Z"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tuesday 9:00", "03-02 09:00"),
        ("Tuesday 7am", "03-09 07:00"),
        ("tomorrow 2pm", "03-03 14:00"),
        ("in 2 hours", "03-02 10:00"),
        ("+90m", "03-02 09:30"),
        ("7:00", "03-03 07:00"),
        ("march 5 9:00", "03-05 09:00"),
        ("2027-04-01T09:00Z", "04-01 11:00"),
    ],
)
def test_times_are_read_as_people_type_them(text, expected):
    assert f"{parse_time(text, NOW, '--start'):%m-%d %H:%M}" == expected


def reserve(words):
    return CliRunner().invoke(
        main, ["reserve", "r", "--dry-run=client", "-ojson", "--time-zone=Europe/Berlin", *words.split()]
    )


def test_reserve_makes_a_weekly_reservation_in_its_time_zone():
    spec = json.loads(reserve("--start 2127-03-04T09:00 --end 11:00 -c q --gpu 6 -q lab/b --repeat weekly").output)[
        "spec"
    ]
    assert spec == {
        "from": {"clusterQueue": "q"},
        "start": "2127-03-04T08:00:00Z",
        "end": "2127-03-04T10:00:00Z",
        "resources": {"nvidia.com/gpu": 6},
        "for": {"localQueue": {"namespace": "lab", "name": "b"}},
        "repeat": {"schedule": "0 9 * * 2", "timeZone": "Europe/Berlin"},
    }
    reservation = msgspec.convert({"metadata": {"name": "r"}, "spec": spec}, Reservation)
    found = occurrences([reservation], datetime(2127, 3, 20, tzinfo=UTC), datetime(2127, 4, 2, tzinfo=UTC))
    assert [(f"{each.start:%m-%d %H}", each.local_queue) for each in found] == [
        ("03-25 08", "lab/b"),
        ("04-01 07", "lab/b"),
    ]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("--start 3/4 --duration 1h -c q", "no clear time"),
        ("--start now -c q", "either --end or --duration"),
        ("--start now --duration 1h", "Give --clusterqueue"),
        ("--start 2127-01-02 --end 2127-01-01 -c q", "spec.end: must be after start"),
        ("--start 2020-01-01 --duration 1h -c q", "in the past"),
        ("--start now --duration 1h -c q --repeat often", "no cron schedule"),
        ("--start now --duration 1h -c q --resources cpu=lots", "spec.resources[cpu]"),
    ],
)
def test_reserve_refuses_what_makes_no_sense(words, error):
    result = reserve(words)
    assert (result.exit_code, error in result.output) == (2, True), result.output


def simulate(folder, name, trace, *flags, **spec):
    maintenance = manifest(
        "Reservation", "r", {"from": {"clusterQueue": "main"}, **HOUR, **spec}, apiVersion="pykueue.dev/v1beta1"
    )
    (folder / "queues").mkdir()
    (folder / "queues/all.yaml").write_text(yaml.safe_dump_all([*queue(), maintenance]))
    (folder / name).write_text(trace)
    files = ["--queues", folder / "queues", "--jobs", folder / name, "--outcomes", folder / "out.csv"]
    result = CliRunner().invoke(main, ["simulate", *map(str, files), *flags])
    rows = csv.DictReader((folder / "out.csv").read_text().splitlines()) if result.exit_code == 0 else ()
    return [row["wait"] for row in rows], " ".join(result.output.split())


SWF_ROW = "{} 0 0 600 1 -1 -1 1 {} -1 1 1 1 1 1 1 -1 -1\n"


@pytest.mark.parametrize(
    ("name", "trace", "flags"),
    [
        (
            "a.csv",
            "name,submit,duration,time_limit,cpu\na,2027-03-01 00:00,600,3600,1\nb,2027-03-01 00:00,600,3601,1",
            (),
        ),
        ("a.csv", "name,submit,duration,time_limit,cpu\na,0,600,3600,1\nb,0,600,3601,1", ("--start", "2027-03-01")),
        ("a.swf", "; UnixStartTime: 1803859200\n" + SWF_ROW.format(1, 3600) + SWF_ROW.format(2, 3601), ()),
        (
            "sacct.txt",
            "JobID|Submit|Elapsed|Timelimit|AllocTRES\n"
            "1|2027-03-01T00:00:00|00:10:00|01:00:00|cpu=1\n2|2027-03-01T00:00:00|00:10:00|01:00:01|cpu=1\n",
            (),
        ),
    ],
)
def test_a_traces_dates_are_the_calendar(tmp_path, name, trace, flags):
    assert simulate(tmp_path, name, trace, *flags)[0] == ["0", "7200"]


def test_a_reservation_that_is_made_while_a_job_runs_evicts_it():
    made = manifest("Reservation", "r", {"from": {"clusterQueue": "main"}, **HOUR}, apiVersion="pykueue.dev/v1beta1")
    made["metadata"]["creationTimestamp"] = "2027-03-01T00:30:00Z"
    midnight = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
    (outcome,) = simulator.simulate(one_queue(made), [job("a", midnight, 5000, 1)]).outcomes
    runs = [(run.start - midnight, run.end - midnight, run.eviction) for run in outcome.runs]
    assert runs == [(0, 3600, "Reservation"), (7200, 12200, "")]


def test_a_simulation_ends_although_a_reservation_repeats_for_ever(tmp_path):
    trace = "name,submit,duration,cpu\nendless,2027-03-01 00:00,600,1"
    _, output = simulate(tmp_path, "a.csv", trace, repeat={"schedule": "@daily"})
    assert "stuck" in output
    assert "Reservation r holds" in output


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"end": "2027-03-01T01:30:00+01:00"}, "spec.end: must be after start"),
        ({"end": "tomorrow"}, "is not a time"),
        ({"repeat": {"schedule": "* *"}}, "spec.repeat.schedule"),
        ({"flavor": "gone"}, "Reservation r: It holds nothing: ClusterQueue main has no flavor gone"),
        ({}, "The jobs have no dates"),
    ],
)
def test_the_simulator_says_what_is_wrong_with_the_calendar(tmp_path, spec, words):
    assert words in simulate(tmp_path, "a.csv", "name,submit,duration,time_limit,cpu\na,0,1,1,1", **spec)[1]
