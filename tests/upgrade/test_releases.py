"""Upgrading from the previous release and rolling back, each while jobs run, wait and are being evicted."""

import asyncio
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from pykueue.api import keys
from pykueue.kube import connect
from pykueue.local import ControlPlane
from tests.support.cluster import Tenant, condition, eventually
from tests.upgrade.controllers import Controller

pytestmark = pytest.mark.cluster

PREVIOUS_RELEASE = "fcf1e61"
"""Used unless the history has a release tag."""
ELECTION = {"leaderElect": True, "retryPeriod": "200ms"}
URGENT = {keys.PRIORITY_CLASS: "urgent"}


def git(*arguments):
    """Its output, or nothing if it fails."""
    done = subprocess.run(["git", *arguments], cwd=Path(__file__).parents[2], capture_output=True, check=False)
    return done.stdout if done.returncode == 0 else b""


@pytest.fixture
def previous_source(tmp_path):
    if not shutil.which("git"):
        pytest.skip("the previous release is taken from the repository's history, and git is not installed")
    tag = git("describe", "--tags", "--abbrev=0", "--match=v[0-9]*", "HEAD^").decode().strip()
    release = tag or PREVIOUS_RELEASE
    if not (archive := git("archive", "--format=zip", release, "src")):
        pytest.skip(f"the previous release, {release}, is not in this checkout's history; run `git fetch --unshallow`")
    (tmp_path / "release.zip").write_bytes(archive)
    shutil.unpack_archive(tmp_path / "release.zip", tmp_path)
    where = [sys.executable, "-c", "import pykueue; print(pykueue.__file__)"]
    assert subprocess.check_output(where, env={"PYTHONPATH": tmp_path / "src"}, text=True).startswith(str(tmp_path))
    return tmp_path / "src"


@pytest.fixture
def plane(previous_source):
    with ControlPlane() as plane:
        yield plane


async def has_workload(tenant, job):
    return await tenant.workload(job) is not None


async def busy_queue(client):
    """Of four CPUs, `running` has one and `urgent` one. `stopping` was evicted for `next`, and still has a pod."""
    tenant = await Tenant(client).set_up(preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.submit("running", labels=URGENT)
    await tenant.submit("stopping", 2)
    await eventually(tenant.running, {"running", "stopping"})
    await asyncio.sleep(1.1)  # the order goes by whole seconds
    await tenant.submit("evicted")
    await eventually(tenant.running, {"running", "stopping", "evicted"})
    await tenant.submit("urgent", labels=URGENT)
    await eventually(tenant.running, {"running", "stopping", "urgent"})
    await tenant.patch("Job", "stopping", {"status": {"active": 1}}, "status")
    await tenant.submit("next", 2, labels=URGENT)
    await eventually(tenant.running, {"running", "urgent"})
    for name in ("waiting-z", "waiting-a"):
        await asyncio.sleep(1.1)
        await tenant.submit(name, 3)
        await eventually(partial(has_workload, tenant, name))
    return tenant


async def facts(tenant):
    """A Job's generation counts its starts and stops."""
    found = {}
    for job in await tenant.list("Job"):
        workload = await tenant.workload(job["metadata"]["name"])
        status = workload.get("status", {})
        found[job["metadata"]["name"]] = {
            "job": (job["metadata"]["uid"], job["metadata"]["generation"], job["spec"]["suspend"]),
            "workload": (workload["metadata"]["uid"], workload["metadata"]["generation"]),
            "admission": status.get("admission"),
            "admitted": [
                each for each in status.get("conditions", ()) if (each["type"], each["status"]) == ("Admitted", "True")
            ],
            "evicted": (condition(workload, "Evicted"), status.get("schedulingStats")),
        }
    return found


async def hand_over(client, leaving, coming):
    """As a rolling update does: the new replica is ready before the old one stops."""
    tenant = await busy_queue(client)
    before = await facts(tenant)
    assert {name for name, each in before.items() if each["admission"]} == {"running", "urgent", "stopping"}
    assert {name for name, each in before.items() if each["evicted"][0] == "True/Preempted"} == {"evicted", "stopping"}

    coming.start()
    await asyncio.to_thread(coming.wait_until_ready)
    assert await asyncio.to_thread(leaving.stop) == 0
    witness = await Tenant(client).set_up()
    await witness.submit("proof-of-life")
    await eventually(witness.running, {"proof-of-life"})
    assert await facts(tenant) == before

    await tenant.patch("Job", "stopping", {"status": {"active": 0}}, "status")
    await eventually(tenant.running, {"running", "urgent", "next"})
    for finished, then_running in (
        ("next", {"urgent", "stopping"}),
        ("urgent", {"stopping", "evicted"}),
        ("evicted", {"stopping"}),
        ("stopping", {"waiting-z"}),
        ("waiting-z", {"waiting-a"}),
    ):
        await tenant.finish(finished)
        await eventually(tenant.running, {"running", *then_running})
    after = await facts(tenant)
    assert after["running"] == before["running"]
    started_once = {name for name, each in after.items() if each["job"][1] == 2}
    assert started_once == after.keys() - {"evicted", "stopping"}
    for name in ("evicted", "stopping"):  # which were preempted before the hand-over
        assert [each["count"] for each in after[name]["evicted"][1]["evictions"]] == [1]


async def test_an_upgrade_and_its_rollback_restart_nothing_and_keep_the_order(plane, previous_source):
    previous = Controller(plane, "--install", source=previous_source, leaderElection=ELECTION)
    current = Controller(plane, "--install", "--serve-v1beta1", leaderElection=ELECTION)
    async with connect(plane.admin_kubeconfig) as client:
        with previous:
            await Tenant(client).create("WorkloadPriorityClass", "urgent", value=100)
            await hand_over(client, previous, current)
            await hand_over(client, current, previous)
    assert "exc_info" not in previous.log.read_text() + current.log.read_text()
