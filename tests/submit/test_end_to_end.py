"""From a folder to results, with real processes, as a user who has only the shipped role in one namespace."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from pykueue.api import keys
from pykueue.client import Client
from tests.support.executing import PATIENCE, until

pytestmark = pytest.mark.cluster

AS_TYPED = ["$(HOME)", "$(MODE)", "$$", "$$$(MODE)", "a b", "", "--wait", "$", "é\n"]


def write(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(textwrap.dedent(text).lstrip())


def rows(user, *flags):
    done = user.pykueue("jobs", "-o", "json", *flags)
    assert done.returncode == 0, done.stderr
    return {row["name"]: row for row in json.loads(done.stdout)}


def names(user, kind):
    return [each["metadata"]["name"] for each in user.get(kind)["items"] if each["metadata"].get("ownerReferences")]


def test_a_folder_runs_fails_is_repeated_and_leaves_nothing(executing, tmp_path):
    user = executing.tenant()
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    user.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"TOKEN": "s3"}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim},
    )
    write(
        tmp_path,
        _gitignore="*.ckpt\n",
        old_ckpt="ignored",
        pykueue_toml="""
            image = "python:3.12"
            code = "."
            cpu = 1
            secret = ["keys"]
            volume = ["data:/data"]
            env = {MODE = "file", DATA = "/data"}
            """,
        train_py="""
            #!/usr/bin/env python3
            import json, os, pathlib, sys
            pathlib.Path("result").write_text("the copy is writable")
            with open(os.environ["DATA"] + "/runs", "a+") as runs:
                runs.write("x")
                facts = [sys.argv[1:], sorted(os.listdir()), os.environ["MODE"], os.environ["TOKEN"], runs.tell()]
            print(json.dumps(facts))
            sys.exit(int(os.environ.get("CODE", 3)))
            """,
    )
    (tmp_path / "train.py").chmod(0o755)
    (tmp_path / "empty").mkdir()
    files = [".gitignore", "empty", "pykueue.toml", "result", "train.py"]

    flags = "--name", "train", "-e", "MODE=$(TOKEN)", "--shm", "64Mi", "--flavor", "default", "--wait"
    failed = user.pykueue("submit", *flags, "--", "./train.py", *AS_TYPED, cwd=tmp_path)
    assert failed.returncode == 1 and "failed: container main: exit code 3" in failed.stderr, failed.stderr
    assert json.loads(failed.stdout.splitlines()[1]) == [AS_TYPED, files, "$(TOKEN)", "s3", 1]
    assert not (tmp_path / "result").exists()

    (tmp_path / "train.py").unlink()
    again = user.pykueue("resubmit", "train", "-e", "CODE=0", "--cpu", "2", "--wait")
    assert again.returncode == 0, again.stderr
    assert json.loads(again.stdout.splitlines()[1]) == [AS_TYPED, files, "$(TOKEN)", "s3", 2]

    first, second = rows(user, "--mine").values()
    assert (first["state"], first["exit_code"], first["user"]) == ("Failed", 3, user.name)
    assert (second["state"], second["name"][:6]) == ("Succeeded", "train-")
    assert user.kubectl("get", "secret", "keys").returncode == 1
    assert len(names(user, "configmaps")) == 2
    assert user.pykueue("cancel", "train", second["job"]).returncode == 0
    until(lambda: not names(user, "configmaps"), "the code to go")


def test_the_tasks_of_a_script_find_each_other(executing, tmp_path):
    user = executing.tenant()
    write(
        tmp_path,
        job_sh="""
            #!/bin/bash
            #SBATCH -J "Big Run" -N 2 --ntasks-per-node=2 -c 2
            #SBATCH --mem=1G --gres=gpu:1 -t 10 -p default
            #SBATCH --mail-type=END
            srun --label python3 meet.py
            """,
        meet_py="""
            import os, socket, time
            env = os.environ
            rank, first = env["SLURM_PROCID"], (env["MASTER_ADDR"], int(env["MASTER_PORT"]))
            if rank == "0":
                with socket.create_server(("127.0.0.1", first[1])) as server:
                    met = sorted(server.accept()[0].recv(9).decode() for _ in range(int(env["SLURM_NTASKS"]) - 1))
                print(*met, env["SLURM_JOB_NAME"], env["SLURM_CPUS_PER_TASK"], env["PET_NNODES"], env["HOSTNAME"])
            else:
                while (link := socket.socket()).connect_ex(first):
                    time.sleep(0.1)
                link.sendall(f"{rank}@{env['PET_NODE_RANK']}".encode())
            """,
    )
    done = user.pykueue("submit", "job.sh", "--image", "python", "--code", ".", "--wait", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1@0 2@1 3@1 Big Run 2 2 big-run-0" in done.stdout
    assert "job.sh:4: ignored --mail-type=END" in done.stderr
    job, service = user.get("job", "big-run"), user.get("service", "peers-big-run")
    assert job["spec"]["template"]["spec"]["subdomain"] == "peers-big-run"
    assert (service["spec"]["clusterIP"], service["metadata"]["ownerReferences"][0]["name"]) == ("None", "big-run")

    twice = user.pykueue("submit", "job.sh", "--image", "python", "--dry-run", "server", "-o", "json", cwd=tmp_path)
    job = json.loads(twice.stdout)
    assert job["spec"]["template"]["spec"]["subdomain"] == f"peers-{job['metadata']['name']}" != "peers-big-run"


def test_the_quick_start(executing, tmp_path):
    user, page = executing.tenant(), (Path(__file__).parents[2] / "docs/quick-start.md").read_text()
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[1:])
    script = f'pykueue() {{ "{sys.executable}" -m pykueue "$@"; }}\n{commands}'
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=user.env, text=True, timeout=2 * PATIENCE)
    results = re.findall(r"rate (\S+): slope (\S+)", output)
    assert results == [("0.1", "3.00"), ("0.01", "1.49"), ("0.1", "3.00"), ("0.3", "3.00")]
    assert [row["state"] for row in rows(user).values()] == ["Succeeded"] * 3


def test_last_lines_outlive_a_preemption_and_the_list_says_why(executing):
    user = executing.tenant(cpu=2, within_cluster_queue="LowerPriority")
    urgent = {"apiVersion": f"{keys.GROUP}/v1beta2", "kind": "WorkloadPriorityClass", "value": 100}
    user.create(urgent | {"metadata": {"name": user.name}})
    saves = "trap 'echo saved; exit 0' TERM; echo step 1; while :; do sleep 0.1; done"
    with Client(kubeconfig=user.kubeconfig) as kueue:
        kueue.submit(image="busybox", name="low", requests={"cpu": 2}, command=["sh", "-c", saves], time_limit=3600)
        lines = kueue.logs("low", follow=True)
        assert next(lines).text == "step 1"
        lines.close()
        kueue.submit(
            image="busybox",
            name="high",
            requests={"cpu": 2},
            command=["sh", "-c", "echo urgent; exec sleep 600"],
            priority_class=user.name,
            time_limit=3600,
        )
        kueue.wait("high", until="Admitted", timeout=PATIENCE)
        until(lambda: not kueue.pods("low") and keys.LAST_LINES in kueue.get("low")["metadata"]["annotations"])
        logs = user.pykueue("logs", "low")
        assert (logs.stdout, "was evicted" in logs.stderr) == ("step 1\nsaved\n", True)
        low, high = sorted(kueue.jobs(), key=lambda row: row.name, reverse=True)
        assert (low.state, low.cause, high.state, high.seconds_used + high.seconds_left) == (
            *("Waiting", "Preempted", "Running", 3600),
        )
        assert 3500 < (low.estimated_start - high.submitted_at).total_seconds() < 3700
        kueue.stop("low")
        stopped = user.pykueue("wait", "low")
        assert (stopped.returncode, stopped.stderr.splitlines()[-1]) == (1, "saved")
        kueue.cancel("low")
        kueue.cancel("high")
    assert (
        user.pykueue("submit", "--image", "busybox", "--name", "late", "-t", "1s", "--wait", "sleep", "600").returncode
        == 1
    )
    [late] = [line for line in user.pykueue("jobs").stdout.splitlines() if line.startswith("job/late")]
    assert late.split() == [
        *("job/late", user.name, "default", "Failed", "1s", "-", "-", "time", "limit"),
    ]
