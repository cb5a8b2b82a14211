import gzip
import re

import pytest

from pykueue.simulator import ConfigurationError, Job, read_jobs
from pykueue.simulator.traces import reading

CSV = "name,queue,submit,duration,cpu,memory\nfirst,main,0,90.5,2,1Gi\nsecond,main,60,3600,500m,\n"
JOBS = [
    Job("first", 0, 90.5, {"cpu": "2", "memory": "1Gi"}, queue="main"),
    Job("second", 60, 3600, {"cpu": "500m"}, queue="main"),
]


def swf_row(number=1, submit=0, run=10, given=2, requested=4, limit=60, status=1):
    return f" {number} {submit} 5 {run} {given} -1 -1 {requested} {limit} -1 {status} 7 1 -1 -1 -1 -1 -1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="jobs.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_jobs(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " | "),
        "sep=;\n" + CSV.replace(",", ";").replace("90.5", "90,5"),
        CSV.replace("\n", ",,\n\n,,,,,\n"),
        re.sub(r"[^,\n]+", r'"\g<0>"', CSV),
        CSV.replace("name,queue,submit,duration,cpu", "Job Name,QUEUE,Submit time (s),run_time_seconds,CPUs"),
        CSV.replace("main", "MAIN"),
        CSV.replace(",60,3600", ",1m,01:00:00").replace("90.5", "1M 30.5S"),
        CSV.replace(",0,", ",1970-01-01 00:00,").replace(",60,", ",1970-01-01T01:01:00+01:00,"),
    ],
)
def test_a_table_as_people_save_it(read, content):
    trace = read(content)
    assert (trace.jobs, trace.notes) == (JOBS, [])


def test_every_column(read):
    header = "submit,duration,time_limit,checkpoint,pods,min_pods,priority,namespace,queue,user,gpu,amd.com/gpu"
    content = (
        f"{header},node_selector,tolerations,required_topology\n5,1-00:00:01,2d,10m,4,2,High,a,b,ann,1,2,k=v,s t,rack"
    )
    fields = {"node_selector": {"k": "v"}, "tolerations": ("s", "t"), "required_topology": "rack", "priority": "high"}
    fields |= {"time_limit": 172800, "checkpoint": 600, "pods": 4, "min_pods": 2, "queue": "a/b", "user": "ann"}
    assert read(content).jobs == [Job("job-2", 5, 86401, {"nvidia.com/gpu": "1", "amd.com/gpu": "2"}, **fields)]


def test_a_namespace_counts_without_a_queue(read):
    assert read("namespace,submit,duration,cpu\nteam,0,10,1").jobs[0].queue == "team/"


def test_what_is_not_read_is_mentioned(read):
    trace = read("Jobs of March\n\n" + CSV.replace("memory", "memroy"))
    assert trace.lines == [4, 5]
    assert trace.notes == [
        "The header is on line 3. What stands above it was not read.",
        "Unknown columns were not read: 'memroy' (is it memory?).",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("3600", "soon"), "line 3: duration: 'soon' is not a length of time"),
        (CSV.replace("3600", "1:30"), "line 3: duration: '1:30' is not a length of time"),
        (CSV.replace("3600", "-1"), "line 3: duration: is out of range"),
        (CSV.replace("first", '"two\nlines"').replace("3600", ""), "line 4: duration: is empty"),
        (CSV.replace("3600", '"3,600"'), "'3,600' could be a fraction or thousands"),
        (CSV.replace(",", ";").replace("3600", "3.600"), "'3.600' could be a fraction or thousands"),
        (CSV.replace("90.5", "90,5"), "line 2: has 7 cells but the header has 6"),
        (CSV.replace("1Gi", "1GB"), "line 2: memory: '1GB' is not a quantity"),
        (CSV.replace("500m", "-1"), "line 3: cpu: '-1' is negative"),
        (CSV.replace("500m", ""), "line 3: requests nothing"),
        (CSV.replace("main", "my queue"), "line 2: queue: 'my queue' is not a name"),
        (CSV.replace("memory", "priority").replace("1Gi", "(5)"), "line 2: priority: '(5)' is neither"),
        (CSV.replace(",0,", ",01/02/2026,"), "line 2: submit: '01/02/2026' is not an ISO date"),
        (CSV.replace(",0,", ",2026-01-02,"), "submit is a date on line 2 but a length of time on line 3"),
        (CSV.replace(",0,", ",46082.375,").replace(",60,", ",46083,"), "a spreadsheet's day numbers"),
        (CSV.replace("first", '"first'), "line 2: unexpected end of data; check its quotation marks"),
        (CSV.replace("first", "x" * 2000), "line 2: name: is too long"),
        (CSV.replace("duration", "length"), "has no column duration"),
        (CSV.replace("memory", "CPUs"), "has several columns for cpu"),
        ("submit,duration\n0,1", "has no column for a resource"),
        (CSV.partition("\n")[0], "holds no jobs"),
        (CSV.encode("utf-16"), "save it as CSV UTF-8"),
        (CSV + "x\n" * 20_000, "over 10,000 rows are bad"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_that_cannot_be_read(read, content, message):
    with pytest.raises(ConfigurationError, match=r"jobs\.csv: .*" + re.escape(message)):
        read(content)


def test_bad_rows_can_be_skipped_but_are_counted(read):
    trace = read(f"{CSV}Total,,,3690.5,,\n", skip_bad_rows=True)
    assert (trace.jobs, trace.dropped) == (JOBS, {"being unreadable": [4]})
    assert trace.notes == [
        "Dropped 1 row for being unreadable: line 4.",
        "Skipped line 4: submit: is empty; fill it in.",
    ]


def test_a_log_in_the_standard_workload_format(read):
    rows = [
        swf_row(1),
        swf_row(2, submit=9, run=70.5, requested=-1),
        swf_row(run=0),
        swf_row(given=-1, requested=-1),
        swf_row(5, limit=-1),
        swf_row(submit=-1),
        swf_row(status=2),
    ]
    content = gzip.compress("; Acknowledge: é\n; Preemption: Double\n\n".encode("latin-1") + "".join(rows).encode())
    trace = read(content, "LOG.swf.gz")
    assert trace.jobs == [
        Job("1", 0, 10, {"cpu": 1}, pods=4, user="7", time_limit=60),
        Job("2", 9, 70.5, {"cpu": 1}, pods=2, user="7", time_limit=60),
    ]
    assert list(trace.dropped.values()) == [[6], [7], [8], [9], [10]]
    assert "Dropped 1 row for having no time limit: line 8." in trace.notes
    unlimited = read(content, "log.swf.gz", keep_unlimited=True, resource="example.com/gpu").jobs[2]
    assert unlimited == Job("5", 0, 10, {"example.com/gpu": 1}, pods=4, user="7")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (swf_row() + swf_row()[:12], "a.swf", "line 2: has 5 of the 18 fields"),
        (swf_row(run="nan"), "a.swf", "line 1: field 4: 'nan' is not a number"),
        (swf_row(limit=-1), "a.swf", "--keep-unlimited"),
        (swf_row(), "a.swf.gz", "is not a whole gzip file"),
        (gzip.compress(swf_row().encode())[:-9], "a.swf.gz", "is not a whole gzip file"),
        (gzip.compress(b"\n" * 2**21), "a.swf.gz", "is too large; keep it within 1 MiB"),
        (swf_row(), "a.txt", "ends in .swf"),
    ],
    ids=range(7),
)
def test_a_log_that_cannot_be_read(read, monkeypatch, content, name, message):
    monkeypatch.setattr(reading, "MAX_BYTES", 2**20)
    with pytest.raises(ConfigurationError, match=re.escape(message)):
        read(content, name)
