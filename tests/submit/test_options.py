"""From flags, a project's file and a script to a manifest, and from a stored job back to one."""

import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from pykueue.api import keys
from pykueue.cli import main
from pykueue.client import batch_job, project_defaults
from pykueue.client.batch import with_options
from pykueue.client.submitting import prepare


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def invoke(*words):
    return CliRunner().invoke(main, ["submit", "--dry-run", "client", "-o", "json", *words], catch_exceptions=False)


def submit(*words):
    done = invoke(*words)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def pod_of(job):
    return job["spec"].get("jobTemplate", job)["spec"]["template"]["spec"]


def as_started(job, **given):
    """The command and the variables after Kubernetes has expanded them. `given` has those that come from fields."""
    [container], env = pod_of(job)["containers"], dict(given)

    def expand(text):
        return re.sub(r"\$\$|\$\(([^)]*)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)

    for each in container.get("env", ()):
        env[each["name"]] = expand(each["value"]) if "value" in each else given[each["name"]]
    return [expand(word) for word in container.get("command", ())], env


def test_flags_outrank_lines_and_lines_outrank_the_projects_file(project, monkeypatch):
    defaults = 'image = "a"\ncpu = 1\nmemory = "1Gi"\ngpu = 1\ntime-limit = "1h"\nsecret = "s"\n[env]\nA = 1\nB = "b"'
    (project / "pykueue.toml").write_text(defaults)
    (project / "sub").mkdir()
    (project / "sub/train.slurm").write_text("#!/bin/sh\n#SBATCH -c 2 --mem=2G -t 5\ntrue")
    monkeypatch.chdir("sub")
    job = submit("--cpu", "3", "train.slurm", "first", "-e", "B=flag", "--secret", "t", "--", "--second")
    [container], (command, env) = pod_of(job)["containers"], as_started(job, PYKUEUE_JOB_NAME="train")
    assert container["resources"]["requests"] == {"cpu": "3", "memory": "2Gi", "nvidia.com/gpu": "1"}
    assert [each["secretRef"]["name"] for each in container["envFrom"]] == ["s", "t"]
    assert (job["metadata"]["name"], job["metadata"]["labels"][keys.MAX_EXEC_TIME_SECONDS]) == ("train", "300")
    assert command[-3:] == ["train.slurm", "first", "--second"]
    expected = {"A": "1", "B": "flag", "SLURM_CPUS_PER_TASK": "3", "SLURM_MEM_PER_NODE": "2048", "SLURM_GPUS": "1"}
    assert expected.items() <= env.items()
    assert invoke("--no-defaults").exit_code == 2


def test_a_word_is_a_script_only_before_the_dashes(project):
    (project / "run.sh").write_text("#!/bin/sh\ntrue")
    assert as_started(submit("--image", "a", "--", "run.sh"))[0] == ["run.sh"]
    assert as_started(submit("--image", "a", "/bin/sleep", "1"))[0] == ["/bin/sleep", "1"]
    assert "cannot read the script gone.sh" in invoke("--image", "a", "gone.sh").stderr


def test_a_scripts_array_has_slurms_variables(project):
    (project / "a.sh").write_text("#!/bin/sh\n#SBATCH --array=2-8:2%2 -d afterok:prepare\ntrue")
    array = submit("a.sh", "--image", "a")
    _, env = as_started(array, PYKUEUE_INDEX="4", PYKUEUE_JOB_NAME="a-4")
    assert env["SLURM_JOB_ID"] == f"{int(env['SLURM_ARRAY_JOB_ID'])}4"
    assert [env[f"SLURM_ARRAY_TASK_{name}"] for name in ("ID", "COUNT", "MIN", "MAX")] == ["4", "4", "2", "8"]
    assert (array["spec"]["maxRunning"], array["metadata"]["annotations"][keys.AFTER]) == (2, "job/prepare")


def test_each_submission_of_a_script_has_a_new_number_for_its_id(project):
    (project / "a.sh").write_text("#!/bin/sh\ntrue")
    first = submit("a.sh", "--image", "a")
    repeats = [prepare(first, options, print).manifest for options in ({}, {"env": {"SLURM_JOB_ID": "7"}})]
    ids = [int(as_started(job, PYKUEUE_JOB_NAME="a")[1]["SLURM_JOB_ID"]) for job in (first, *repeats)]
    assert ids[0] != ids[1] and ids[2] == 7


@pytest.mark.parametrize("word", ["$(RANK)", "$$", "$$(RANK)", "$$$(A)", "$", "$(", "a$$$", "$A ${A} `x`", "$()", ""])
def test_words_arrive_as_typed(word):
    job = submit("--image", "a", "--pods", "2", "-e", "A=a", "-e", f"B={word}", "--", "echo", word)
    command, env = as_started(job, PYKUEUE_JOB_NAME="a", NODE_RANK="1")
    assert (command, env["B"]) == (["echo", word], word)


def test_torchruns_variables_follow_a_change_of_size_but_for_the_users_own():
    job = batch_job("a", pods=2, requests={"nvidia.com/gpu": 4}, env={"PET_MASTER_PORT": "1"})
    job = with_options(job, {"pods": 3, "requests": {"nvidia.com/gpu": 8}})
    names = [each["name"] for each in pod_of(job)["containers"][0]["env"]]
    _, env = as_started(job, PYKUEUE_JOB_NAME="train", NODE_RANK="2")
    assert len(names) == len(set(names))
    assert {name.removeprefix("PET_"): value for name, value in env.items() if name.startswith("PET_")} == {
        "MASTER_ADDR": "train-0.peers-train",
        "MASTER_PORT": "1",
        "NNODES": "3",
        "NODE_RANK": "2",
        "NPROC_PER_NODE": "8",
    }


@pytest.mark.parametrize(("policy", "kept"), [("IfNotPresent", None), ("Never", "Never")])
def test_another_image_does_not_inherit_the_default_pull_policy(policy, kept):
    job = batch_job("host:5000/a:1")
    pod_of(job)["containers"][0]["imagePullPolicy"] = policy
    assert pod_of(with_options(job, {"image": "b:latest"}))["containers"][0].get("imagePullPolicy") == kept


def test_mounts_and_the_container_that_unpacks(project):
    (project / "train.py").touch()
    mounts = "--volume d:/old --volume data:/in:ro --volume data:/old --secret key:/key --shm 1Gi".split()  # noqa: SIM905
    pod = pod_of(submit("--image", "a", "--code", ".", "--workdir", "src", "--cpu", "2", "--gpu", "1", *mounts))
    [main], [unpacking] = pod["containers"], pod["initContainers"]
    volumes = {each.pop("name"): each for each in pod["volumes"]}
    assert {each["mountPath"]: (volumes[each["name"]], "readOnly" in each) for each in main["volumeMounts"]} == {
        "/in": ({"persistentVolumeClaim": {"claimName": "data"}}, True),
        "/old": ({"persistentVolumeClaim": {"claimName": "data"}}, False),
        "/key": ({"secret": {"secretName": "key"}}, True),
        "/dev/shm": ({"emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}, False),
        "/code": ({"emptyDir": {}}, False),
    }
    assert (len(volumes), main["workingDir"]) == (5, "/code/src")
    assert (unpacking["image"], unpacking["resources"]["requests"]) == ("a", {"cpu": "2"})


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--volume /host:/data", "name of a PersistentVolumeClaim"),
        ("--secret TOKEN=hunter2", "never its value"),
        ("--workdir src", "no code is sent"),
        ("--shm lots", "shm: 'lots' is not a quantity"),
        ("--code . --volume a:/code", "where the code goes"),
        ("--pods 2 --name a.b", "no dot"),
    ],
)
def test_mistaken_flags(flags, problem):
    done = invoke("--image", "a", *flags.split())
    assert (done.exit_code, problem in done.stderr, "hunter2" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (b"gpus = 1", "'gpus' is not a key; write one of image"),
        (b"image = python", "line 1"),
        (b"pods = 'two'", "pods"),
        (b"memory = '4GB'", "memory: '4GB' is not a quantity"),
        (b"time-limit = '1:00'", "not a length of time"),
        (b"code = '..'", "outside the project"),
        ("image = 'a'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_in_the_projects_file(project, text, problem):
    (project / "pykueue.toml").write_bytes(text)
    with pytest.raises(ValueError, match=rf"pykueue\.toml.*{problem}"):
        project_defaults()


def test_the_projects_file_is_not_sought_beyond_the_project(project):
    (project / "pykueue.toml").write_bytes(b"\xef\xbb\xbfcode = '.'\r\n")
    for name in ("other/.git", "shared/mine", "own"):
        (project / name).mkdir(parents=True)
    (project / "shared").chmod(0o1777)
    assert [project_defaults(name) for name in ("other", "shared/mine", "own")] == [{}, {}, {"code": project}]


def test_the_list_of_jobs_loads_neither_the_whole_sdk_nor_the_scheduler():
    program = "import sys, pykueue.cli.jobs, pykueue.client.job_list; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pykueue.client.asynchronous", "pykueue.jobs", "pykueue.scheduler", "rich"}.isdisjoint(loaded)
