"""Usage and history from outside, on real clusters."""

import asyncio
import base64
import csv
import io
import json
import sqlite3
import time
from contextlib import closing, suppress
from functools import partial
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner

from pykueue.api import keys, names
from pykueue.api.resources import SECRET
from pykueue.api.usage import HistoryQuery
from pykueue.cli import main
from pykueue.client import Client, Forbidden
from pykueue.controller.history import History
from pykueue.history.stores import Postgres
from pykueue.kube import KubeError, connect
from pykueue.local import ControllerProcess, ControlPlane
from tests.support.cluster import Tenant, eventually
from tests.support.executing import until

pytestmark = pytest.mark.cluster
GPU = "nvidia.com/gpu"


def pykueue(kubeconfig, command):
    result = CliRunner().invoke(main, [*command.split(), "--kubeconfig", str(kubeconfig)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_user_sees_their_namespace_and_no_other(executing):
    ada, bob = executing.tenant(), executing.tenant()
    for user, seconds in ((ada, "1.5"), (bob, "600")):
        with Client(kubeconfig=user.kubeconfig) as kueue:
            kueue.submit(
                name="train", image="busybox", command=["sleep", seconds], requests={GPU: 2}, labels={"project": "x"}
            )
    with (
        Client(kubeconfig=ada.kubeconfig) as as_ada,
        Client(kubeconfig=executing.cluster.kubeconfig) as as_admin,
    ):
        until(as_ada.history, "the end of her job")
        ada.admin("delete", "job/train")
        (run,) = as_ada.history()
        assert (run.name, run.user, run.outcome, run.resources[GPU]) == ("train", ada.name, "Succeeded", 2)
        with pytest.raises(Forbidden, match=f"usage of namespace {bob.namespace}"):
            as_ada.in_namespace(bob.namespace).history()
        with pytest.raises(Forbidden, match="all namespaces"):
            as_ada.usage(all_namespaces=True)
        until(lambda: as_admin.usage(user=bob.name, all_namespaces=True), "the hours of his running job")
        assert {row.user for row in as_admin.usage(all_namespaces=True)} >= {ada.name, bob.name}
        assert [row.labels for row in as_ada.usage("label:project", resource=GPU)] == [{"project": "x"}]

    rows = json.loads(pykueue(ada.kubeconfig, f"usage --by user --resource {GPU} --price default=9 -o json"))
    hours = run.seconds * 2 / 3600
    assert rows == [
        {"user": ada.name, "resource": GPU, "hours": round(hours, 6), "lostHours": 0, "cost": round(9 * hours, 6)}
    ]
    query = urlencode({"query": json.dumps({"by": ["user"], "namespace": bob.name})})
    forged = f"/apis/explain.pykueue.dev/v1beta1/namespaces/{ada.name}/usage?{query}"
    assert {row["user"] for row in json.loads(ada.kubectl("get", "--raw", forged).stdout)["items"]} == {ada.name}
    bob.admin("delete", "job/train", "--wait=false")


async def test_hours_outlive_a_crash_the_job_and_the_store(postgres, monkeypatch):
    """With no aggregated API and no garbage collector."""
    monkeypatch.setattr("pykueue.controller.history.RETRY_PAUSE", 0.1)
    gates = {"featureGates": {"VisibilityOnDemand": False}}
    with ControlPlane() as plane, ControllerProcess(plane, gates) as controller:
        async with connect(plane.admin_kubeconfig) as client:
            lab = await Tenant(client).set_up(cpu=8)
            for name in ("ends", "deleted", "goes-on"):
                await lab.submit(name, cpu=2)
            await eventually(lab.running, {"ends", "deleted", "goes-on"})
            await asyncio.sleep(1)  # so that every run has a length
            controller.kill()
            await lab.finish("ends")
            ended_at = time.time()
            await lab.delete("Job", "deleted")
            url = {"url": base64.b64encode(postgres.url.encode()).decode()}
            secret = {"metadata": {"name": names.HISTORY_SECRET, "namespace": "kueue-system"}, "data": url}
            controller.start()

            async def in_the_file():
                with closing(sqlite3.connect(controller.history_file)) as file:
                    tables = file.execute("SELECT 1 FROM sqlite_master").fetchall()
                    return dict(file.execute("SELECT name, outcome FROM runs")) if tables else {}

            await eventually(in_the_file, {"ends": "Succeeded", "deleted": "Deleted"})

            postgres.stop()
            await client.create(SECRET, secret)
            await lab.finish("goes-on")
            await lab.submit("late", cpu=8)
            await eventually(lab.running, {"late"})

            async def complained():
                return "past runs are not being stored" in controller.log.read_text()

            await eventually(complained)
            follower = History(client, "kueue-system", lambda: pytest.fail("the Secret names a database"))
            following = asyncio.create_task(follower.run())

            async def answer():
                with suppress(KubeError):  # until it has read the records
                    page = await follower.page(HistoryQuery())
                    return len(page.items), len(page.notes)

            await eventually(answer, (3, 1))
            postgres.start()
            await eventually(answer, (3, 0))
            following.cancel()
            store = Postgres(postgres.url)
            await store.prepare()

            async def in_postgres():
                return sorted(run.name for run in await store.select(HistoryQuery()))

            await eventually(in_postgres, ["deleted", "ends", "goes-on"])
            await store.close()
            assert postgres.password not in controller.log.read_text()

            ask = partial(asyncio.to_thread, pykueue, plane.admin_kubeconfig)
            listed, used = await ask("history -o csv"), await ask("usage --by queue,day --until 1s -o json")
            simulated = await ask("simulate --from-cluster --since 30d -o json")
            runs = {row["name"]: row for row in csv.DictReader(io.StringIO(listed))}
            assert runs["ends"]["end"] <= time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ended_at))
            ended_hours = sum(float(run["hours:cpu"]) for run in runs.values())
            assert 0 < ended_hours <= sum(row["hours"] for row in json.loads(used) if row["queue"] == "main") + 0.001
            assert json.loads(simulated)["finished"] == 3
            assert keys.RESOURCE_IN_USE not in (await lab.workload("ends"))["metadata"].get("finalizers", ())
