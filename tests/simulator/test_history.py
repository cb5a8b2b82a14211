"""Traces that other schedulers recorded."""

import json
import re

import pytest

from pykueue.simulator import ConfigurationError, Job, Setup, read_jobs, simulate
from tests.simulator.setups import job, manifest, queue

GPU = "nvidia.com/gpu"
T0, T1, T2 = "1970-01-01T00:01:00", "1970-01-01T00:02:00", "1970-01-01T00:12:00"
SACCT = {"JobID": "7", "User": "ann", "Submit": T0, "Elapsed": "00:10:00", "AllocCPUS": "8"}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "trace").write_text(text)
        return read_jobs(tmp_path / "trace", **options)

    return read


def sacct(*changes):
    rows = [{title: cell for title, cell in (SACCT | each).items() if cell is not None} for each in changes]
    return "".join("|".join(cells) + "|\n" for cells in (rows[0], *(row.values() for row in rows)))


@pytest.mark.parametrize(
    ("cells", "pods", "requests"),
    [
        ({"AllocTRES": "billing=9,cpu=4,gres/gpu:a100=4,gres/gpu=4,mem=1.5G,node=2"}, 2, ("2", "768Mi", "2")),
        ({"AllocTRES": "cpu=4,gres/gpu:a=1,gres/gpu:b=2,gres/gpumem=9G,mem=512,node=2"}, 1, ("4", "512Mi", "3")),
        ({"AllocTRES": "", "ReqTRES": "cpu=1K,mem=1T,node=8"}, 8, ("128", "128Gi")),
        ({"ReqMem": "500Mc", "NNodes": "2"}, 2, ("4", "2000Mi")),
        ({"ReqMem": "16Gn", "NNodes": "2", "ReqGRES": "gpu:v100:2"}, 2, ("4", "16Gi", "2")),
        ({"ReqMem": "16G", "NNodes": "2", "AllocGRES": "gpu:2"}, 2, ("4", "8Gi", "1")),
        ({"ReqMem": "4000"}, 1, ("8", "4000Mi")),
        ({"ReqMem": "0n"}, 1, ("8",)),
    ],
)
def test_slurms_resources(read, cells, pods, requests):
    (only,) = read(sacct(cells))
    assert (only.pods, only.requests) == (pods, dict(zip(("cpu", "memory", GPU), requests, strict=False)))


@pytest.mark.parametrize(
    ("cells", "duration", "limit"),
    [
        ({"Elapsed": "2-03:00:01", "Timelimit": "3-00:00:00"}, 183601, 259200),
        ({"Elapsed": "05:30", "Timelimit": "90"}, 330, 5400),
        ({"Elapsed": None, "ElapsedRaw": "45", "TimelimitRaw": "2"}, 45, 120),
        ({"Elapsed": None, "Start": T1, "End": T2, "Timelimit": "UNLIMITED"}, 600, None),
        ({"Submit": "60", "Timelimit": "Partition_Limit", "JobName": '"odd', "Priority": "4294900000"}, 600, None),
    ],
)
def test_slurms_times(read, cells, duration, limit):
    assert read(sacct(cells)).jobs == [Job("7", 60, duration, {"cpu": "8"}, user="ann", time_limit=limit)]


def test_steps_and_jobs_that_never_ran_are_counted(read):
    ids = {"JobID": "7_1"}, {"JobID": "7_1.batch"}, {"JobID": "12345678_10+", "User": ""}, {"JobID": "8+0"}
    unstarted = {"Start": "None", "Elapsed": "00:00:00"}, {"Start": "Unknown", "Elapsed": ""}, {"Elapsed": "00:00:00"}
    trace = read(sacct(*({"Start": T1} | each for each in (*ids, *unstarted))))
    assert [each.name for each in trace] == ["7_1", "8+0"]
    assert trace.dropped == {"being a step of a job": [3, 4], "never having started": [6, 7], "having no run time": [8]}


def test_sacct_in_columns_of_a_fixed_width(read):
    trace = read(
        "JobID           JobName              Submit    Elapsed  Partition  AllocCPUS \n"
        "------------ ---------- ------------------- ---------- ---------- ---------- \n"
        f"1               my long {T0} 14-00:00:00        gpu         16 \n"
        f"1.extern         extern {T0}   00:10:00                    16 \n"
        f"2                       {T1}   00:10:00                     4\n"
    )
    assert trace.jobs == [Job("1", 60, 1209600, {"cpu": "16"}, groups=("gpu",)), Job("2", 120, 600, {"cpu": "4"})]
    assert trace.lines == [3, 5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("job_id,num_gpu,submit_time,iterations,duration\n7,8,60,5,600", Job("7", 60, 600, {GPU: "8"})),
        (f"name,submit,start,end,gpu\n7,{T0},{T1},{T2},8", Job("7", 60, 600, {GPU: "8"})),
        ("name,start,end,Memory (MiB)\n7,60,660,512", Job("7", 60, 600, {"memory": "512Mi"})),
        (
            "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue\n"
            f"7,ann,vcA,16,9,2,FAILED,{T0},{T1},{T2},600,60",
            Job("7", 60, 600, {GPU: "8", "cpu": "4500m"}, pods=2, user="ann", groups=("vcA",)),
        ),
        (
            "job_id,node_num,gpu_num,cpu_num,mem_per_pod_GB,submit_time,start_time,end_time,duration,queue\n"
            f"7,4,32,0,100,{T0}+00:00,{T1}+00:00,{T2}+00:00,660,60.0",
            Job("7", 60, 600, {GPU: "8", "memory": "100Gi"}, pods=4),
        ),
        (
            "job_name,task_name,inst_num,status,start_time,end_time,plan_cpu,plan_mem,plan_gpu,gpu_type\n"
            "7,worker,3.0,Terminated,60.0,660.0,250.0,1.953125,25.0,T4\n8,ps,1.0,Running,60.0,,100.0,2.0,,",
            Job("7", 60, 600, {"cpu": "2500m", "memory": "2000Mi", GPU: "1"}, pods=3),
        ),
        (
            "name,cpu_milli,memory_mib,num_gpu,gpu_milli,qos,creation_time,deletion_time,scheduled_time\n"
            "7,1500,2048,0,0,LS,60,720,120\n8,1000,1024,1,500,BE,60,70,nan",
            Job("7", 60, 600, {"cpu": "1500m", "memory": "2Gi"}, qos="LS"),
        ),
    ],
    ids=["derived from Philly", "start and end", "no submit", "Helios", "Acme", "PAI", "openb"],
)
def test_the_columns_of_public_traces(read, text, expected):
    assert read(text).jobs == [expected]


def test_phillys_job_log(read):
    servers = [{"ip": name, "gpus": ["gpu0", "gpu1"]} for name in "ab"]
    attempts = [{"start_time": start, "end_time": end, "detail": servers} for start, end in ((T0, T1), (T1, T2))]
    running = [attempts[0] | {"end_time": None}]
    entries = [
        {"jobid": "7", "user": "ann", "submitted_time": T0, "attempts": each} for each in (attempts, [], running)
    ]
    trace = read("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]")
    assert trace.jobs == [Job("7", 60, 660, {GPU: "2"}, pods=2, user="ann")]
    assert trace.dropped == {"never having started": [3], "not having ended": [4]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("JobID|JobName|AllocCPUS|State\n1|a|1|FAILED", "has no column Submit or Elapsed; run sacct"),
        (sacct({"AllocTRES": "billing=4+"}), "line 2: AllocTRES: 'billing=4+' was cut off by sacct"),
        (sacct({"ReqMem": "lots"}), "line 2: ReqMem: 'lots' is not an amount"),
        ("submit,start,end,gpu\n0,9,5,1", "line 2: end: is before start"),
        (f"submit,start,end,gpu\n0,9,{T2},1", "only one of start and end is a date"),
        ("submit,duration,num_gpu\n0,9,-1", "is negative"),
        ("submit,duration,mem_gb,memory_mb\n0,9,1,1", "several columns for memory"),
        ('[{"jobid": "7"', "is not a whole JSON list"),
        ('[{"name": "7"}]', "line 1: Object missing required field `jobid`"),
    ],
)
def test_history_that_cannot_be_read(read, text, message):
    with pytest.raises(ConfigurationError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("header", ["submit,duration,memory", "start,end,mem"])
def test_a_bare_number_for_memory(read, header):
    assert "memory that have no unit were taken for bytes" in " ".join(read(f"{header}\n0,9,500").notes)
    trace = read(f"{header}\n0,9,500\n0,9,1Gi", memory_unit="Mi")
    assert [each.requests["memory"] for each in trace] == ["500Mi", "1Gi"]
    assert "bytes" not in " ".join(trace.notes)


def test_accounts_and_qos_find_their_queues_and_classes():
    setup = Setup(*queue("default"), *queue("bio-lab"), manifest("WorkloadPriorityClass", "high", value=9))
    jobs = [job("a", 0, 1, 1, groups=("x", "Bio_Lab"), qos="HIGH"), job("b", 0, 1, 1, groups=("x",), qos="normal")]
    found = [(each.local_queue, each.job.priority) for each in simulate(setup, jobs).outcomes]
    assert found == [("default/bio-lab", "high"), ("default/default", None)]
