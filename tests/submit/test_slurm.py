import os
import shutil
import subprocess

import pytest

from pykueue.client.slurm import parse_script

GPU = "nvidia.com/gpu"


def parse(*lines, **given):
    return parse_script("\n".join(["#!/bin/bash", *(f"#SBATCH {line}" for line in lines), "true"]), "job.sh", given)


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "90": 5400,
        "5:30": 330,
        "02:03:04": 7384,
        "100:00:00": 360000,
        "2-12": 216000,
        "1-0:30": 88200,
        "1-01:01:01": 90061,
        "0": None,
        "UNLIMITED": None,
        "infinite": None,
        "-1": None,
    }.items(),
)
def test_times(text, seconds):
    for line in (f"--time={text}", f"--time {text}", f"-t {text}", f"-t{text}", f'--time="{text}"  # enough'):
        assert parse(line).options.get("time_limit") == seconds


@pytest.mark.parametrize(
    ("line", "pods", "requests"),
    [
        ("--mem=4000", None, {"memory": "4000Mi"}),
        ("--mem 16gb", None, {"memory": "16Gi"}),
        ("--mem=1T", None, {"memory": "1Ti"}),
        ("--mem=1500K", None, {"memory": "1500Ki"}),
        ("--mem-per-cpu=2G -c4", None, {"cpu": 4, "memory": "8Gi"}),
        ("--mem-per-cpu=2G", None, {"memory": "2Gi"}),
        ("--mem-per-gpu=10G --cpus-per-gpu=3 -G 2", None, {"cpu": 6, "memory": "20Gi", GPU: 2}),
        ("--gres=gpu", None, {GPU: 1}),
        ("--gres=gres/gpu:2", None, {GPU: 2}),
        ("--gres=none", None, {}),
        ("--gres=gpu:a100", None, {GPU: 1}),
        ("--gres=gpu:1g.5gb:2,tmp:10G", None, {GPU: 2}),
        ("-N 2 --gpus=a100:8", 2, {GPU: 4}),
        ("--nodes=3 --gpus-per-node=2", 3, {GPU: 2}),
        ("-N2 --ntasks-per-node=4 --gpus-per-task=1 --cpus-per-t=2", 2, {"cpu": 8, GPU: 4}),
        ("-n 8", None, {"cpu": 8}),
        ("-n 8 --tasks-per-node 4", 2, {"cpu": 4}),
        ("-N 2-4", 2, {}),
        ("-c 1 -c 2", None, {"cpu": 2}),
    ],
)
def test_sizes(line, pods, requests):
    options = parse(line).options
    assert (options.get("pods"), options["requests"]) == (pods, requests)


def test_amounts_follow_the_flags_that_outrank_their_lines():
    script = parse("-N 2 --gpus=8 -c 2 --mem-per-cpu=1G", pods=4, requests={"cpu": "6"})
    assert script.options["requests"] == {"cpu": 6, "memory": "6Gi", GPU: 2}


def test_the_other_lines():
    script = parse(
        "-J 'My Run' -p gpu -a 0-11%3 --requeue",
        "--dependency=afterok:a:b,afternotok:c,d",
        "--export=NONE,A=1 --container-image='nvcr.io#nvidia/pytorch:24.01'",
    )
    assert (script.title, script.notes) == ("My Run", ())
    assert {name: value for name, value in script.options.items() if name not in ("command", "requests")} == {
        "queue": "gpu",
        "array": "0-11%3",
        "after": ["a", "b"],
        "after_failure": ["c"],
        "after_any": ["d"],
        "env": {"A": "1"},
        "image": "nvcr.io/nvidia/pytorch:24.01",
    }


@pytest.mark.parametrize(
    "line",
    [
        *("--mail-type END", "--exclusive", "-o out-%j.txt", "-C a100", "--qos=high", "--mem=0", "--nodes=1-4", "-H"),
        *("--gres=gpu:a100:2", "--gres=tmp:1G", "-p a,b", "--export=ALL", "--time-min=5", "--cpus=2"),
        *("-d singleton", "-d aftercorr:a", "-d afterok:a?afterok:b"),
    ],
)
def test_a_line_that_cannot_be_honoured_is_named(line):
    [note] = parse("-t 5", line).notes
    assert note.startswith("job.sh:3: ") and line in note


def test_a_module_is_named():
    [note] = parse_script("#!/bin/sh\n# module load a\nmodule load cuda", "job.sh", {}).notes
    assert note.startswith("job.sh:3: module load cuda")


def test_lines_end_at_the_first_command_whatever_saved_the_file():
    lines = ["#!/bin/sh", "", "# a remark", "#SBATCH -t 1", "##SBATCH -t 2", " #SBATCH -t 3", "true", "#SBATCH -t 4"]
    plain = parse_script("\n".join(lines), "job.sh", {})
    assert plain.options["time_limit"] == 60
    assert [note.split(":")[1] for note in plain.notes] == ["6", "8"]
    assert parse_script("\ufeff" + "\r\n".join(lines), "job.sh", {}) == plain


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("--time=1h", "job.sh:2: --time=1h: write MINUTES"),
        ("--mem=1.5G", "whole number of megabytes"),
        ("--mem=1G --mem-per-cpu=1G", "does not go with"),
        ("-N 0", "1 or more"),
        ("--time", "give it a value"),
        ("--gres=gpu:", "write a count"),
        ("-J two words", "quote a value"),
        ("-J 'open", "No closing quotation"),
        ("\u2013time=5", "is not an option"),
        ("hetjob", "JobSet"),
        ("-d afterok", "a colon and a job's name"),
        ("-d afterwards:a", "write afterok"),
    ],
)
def test_mistakes(line, problem):
    with pytest.raises(ValueError, match=problem):
        parse(line)


def run(text, *arguments, **slurm):
    command = parse_script(text, "jobs/job.sh", {"command": arguments}).options["command"]
    env = {"NNODES": 1, "NODEID": 0, "NTASKS": 1, "PROCID": 0, "LOCALID": 0} | slurm
    env = {f"SLURM_{name}": str(value) for name, value in env.items()} | {"PYKUEUE_JOB_NAME": "a"}
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    return sorted(done.stdout.splitlines()), done.returncode


def test_the_interpreter_gets_the_arguments_and_the_same_line_numbers():
    assert run('#!/bin/bash -e\nsrun echo "$0 $LINENO $1 $#"', "a b", "") == (["job.sh 2 a b 2"], 0)
    assert run("#!/usr/bin/env python3\nimport sys; print(sys.argv[1:])", "-x") == (["['-x']"], 0)
    assert run("echo no first line") == (["no first line"], 0)
    with pytest.raises(ValueError, match="neither a Bourne shell nor Python"):
        run("#!/bin/tcsh\necho")


@pytest.mark.parametrize("shell", [each for each in ("sh", "bash") if shutil.which(each)])
@pytest.mark.parametrize(
    ("flags", "node", "tasks"),
    [
        ("", 1, ["3 0", "4 1"]),
        ("-l --mpi pmix -c 2 --cpu-bind=none --", 0, ["0 0", "1 1", "2 2"]),
        ("-n1", 0, ["0 0"]),
        ("--ntasks 1", 1, []),
        ("--ntasks-per-node=1", 1, ["1 0"]),
    ],
)
def test_srun_starts_this_pods_tasks(shell, flags, node, tasks):
    text = f"#!/usr/bin/env {shell}\nset -u\nsrun {flags} sh -c 'echo $SLURM_PROCID $SLURM_LOCALID; exit 7'"
    assert run(text, NNODES=2, NTASKS=5, NODEID=node) == (tasks, 7 if tasks else 0)


def test_scontrol_lists_the_hosts():
    assert run('scontrol show hostnames "$SLURM_JOB_NODELIST" | tail -n 1', NNODES=3) == (["a-2.peers-a"], 0)
