"""The SDK and the commands on one real control plane. No Job controller runs, so the tests end Jobs and make pods."""

import asyncio
import json
import os
import shlex
from contextlib import aclosing

import pytest
from aiohttp import web
from click.testing import CliRunner

from pykueue.api import keys
from pykueue.api.resources import NODE
from pykueue.cli import main
from pykueue.client import AsyncClient, Client, Conflict, Forbidden, KubeError, NotFound, batch_job, cluster_queue
from tests.support.cluster import condition, eventually

pytestmark = pytest.mark.cluster


def job(name, cpu=3, **settings):
    return batch_job("busybox", ["true"], name=name, requests={"cpu": cpu}, **settings)


@pytest.fixture
def cli(plane, tenant):
    """Runs a command line in the tenant's namespace, and checks its exit code."""
    env = {
        "KUBECONFIG": str(plane.admin_kubeconfig),
        "PATH": f"{plane.binary('kubectl').parent}{os.pathsep}{os.environ['PATH']}",
    }

    async def run(line, code=0, input=None):
        words = ["-n", tenant.name, *shlex.split(line)]
        result = await asyncio.to_thread(CliRunner().invoke, main, words, input, env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def table(result):
    """Rows by column title, cut where the titles start."""
    header, *lines = result.stdout.splitlines()
    titles = [title.strip() for title in header.split("   ") if title.strip()]
    starts = [f"   {header}   ".index(f"   {title}   ") for title in titles]
    spans = list(zip(titles, starts, [*starts[1:], None], strict=True))
    return [{title: line[start:end].strip() for title, start, end in spans} for line in lines]


async def one_running_and_one_waiting(sdk, tenant):
    await sdk.wait(await sdk.submit(job("first")), until="Admitted", timeout=30)
    await sdk.submit(job("second"))
    await tenant.reaches("Job", "second", "QuotaReserved", "False/WaitingForQuota")


async def test_a_job_from_submission_to_success(sdk, tenant):
    await one_running_and_one_waiting(sdk, tenant)
    assert [each.jobs for each in await sdk.workloads(status="Pending")] == [("job.batch/second",)]
    [waiting] = await sdk.pending("lq/main")
    assert (waiting.metadata.owner_references[0].name, waiting.position_in_local_queue) == ("second", 0)
    assert (await sdk.explain("second")).state == "Waiting"
    with pytest.raises(TimeoutError, match="was not finished within 0 s: it is Pending"):
        await sdk.wait("second", timeout=0)

    async with aclosing(sdk.watch("second")) as changes:
        assert (await anext(changes)).status == "Pending"
        assert await sdk.cancel("first") == ["job.batch/first"]
        await tenant.delete("Workload", (await tenant.workload("first"))["metadata"]["name"])  # as the collector would
        admitted = await anext(changes)
    assert (admitted.status, admitted.cluster_queue, admitted.flavors) == ("Admitted", tenant.name, (tenant.name,))

    ending = asyncio.create_task(sdk.wait(f"workload/{admitted.name}", timeout=30))
    await eventually(tenant.running, {"second"})
    await tenant.finish("second")
    assert (await ending).succeeded
    await tenant.delete("Workload", admitted.name)
    assert (await sdk.wait("second", timeout=30)).succeeded


async def test_a_wait_that_cannot_succeed_ends(sdk, tenant):
    await sdk.create(job("unqueued"))
    for verb in (sdk.wait, sdk.cancel):
        with pytest.raises(ValueError, match=r"job\.batch/unqueued is in no queue"):
            await verb("unqueued")

    slow = await sdk.wait(await sdk.submit(job("slow", time_limit=1)), timeout=30)
    assert (slow.active, slow.succeeded) == (False, False)
    assert slow.reason == "DeactivatedDueToMaximumExecutionTimeExceeded" and "execution time" in slow.message

    await sdk.submit(job("huge", cpu=9))
    workload = await tenant.reaches("Job", "huge", "QuotaReserved", "False/ExceedsMaxQuota")
    waiting = asyncio.create_task(sdk.wait("huge", timeout=30))
    await asyncio.sleep(0.3)
    await sdk.cancel(f"kwl/{workload['metadata']['name']}")
    await tenant.delete("Workload", workload["metadata"]["name"])
    with pytest.raises(NotFound, match=r"job\.batch/huge"):
        await waiting


async def test_mistakes_are_refused_and_create_nothing(sdk, tenant):
    with pytest.raises(ValueError, match="has no LocalQueue 'mian'; name one of main"):
        await sdk.submit(job("a"), queue="mian")
    with pytest.raises(KubeError, match=r"spec\.paralelism"):
        await sdk.submit(job("a") | {"spec": job("a")["spec"] | {"paralelism": 2}})
    with pytest.raises(NotFound, match="the cluster has no type 'jbo'"):
        await sdk.wait("jbo/a")
    with pytest.raises(NotFound, match=r"there is no statefulset\.apps/a in namespace"):
        await sdk.wait("sts/a")
    with pytest.raises(ValueError, match="is not a job"):
        await sdk.cancel(f"namespace/{tenant.name}")
    with pytest.raises(ValueError, match="ClusterQueue: this is not a job"):
        await sdk.submit(cluster_queue("a"))
    with pytest.raises(ValueError, match=r"metadata\.labels: must be a mapping"):
        await sdk.submit(job("a") | {"metadata": {"name": "a", "labels": ["x"]}})
    assert await tenant.list("Job") == []

    await sdk.submit(job("a"))
    with pytest.raises(Conflict, match=r"job\.batch/a exists already"):
        await sdk.submit(job("a"))
    await sdk.cancel("a", dry_run=True)
    assert await tenant.get("Job", "a")


async def test_the_blocking_client_with_namespace_rights_alone(tenant, member_kubeconfig, caplog):
    def script():
        with Client(kubeconfig=member_kubeconfig) as kueue:
            name = kueue.submit(batch_job("registry.example/team/Trainer:1", requests={"cpu": 1}))
            assert name.startswith("job.batch/trainer-")
            assert kueue.wait(name, until="Admitted", timeout=30).local_queue == "main"
            for workload in kueue.watch():
                assert workload.jobs == (name,)
                break
            [root] = kueue.queues(all_namespaces=True)
            assert [(node.name, node.listed) for node in root.walk()] == [(tenant.name, False), ("main", True)]
            with pytest.raises(Forbidden):
                next(kueue.watch(all_namespaces=True))
            with pytest.raises(Forbidden):
                kueue.in_namespace("default").queues()
            with pytest.raises(TimeoutError):
                kueue.wait(name, timeout=0)
            kueue.stop(f"workload/{workload.name}")  # which this user may not edit
            assert not kueue.wait(name, timeout=30).active
            kueue.resume(name)
            assert next(each for each in kueue.watch(name) if each.active and each.status == "Admitted")
            assert kueue.cancel(name) == [name]
            left_open = kueue.watch()
            next(left_open)
        with pytest.raises(KubeError, match="has been closed"):
            next(left_open)

    async def may_list():
        async with AsyncClient(kubeconfig=member_kubeconfig) as member:
            return (await asyncio.gather(member.workloads(), return_exceptions=True))[0]

    await eventually(may_list, [])
    await asyncio.to_thread(script)
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []


async def test_cancelling_a_member_takes_its_pod_group_but_never_a_parent(sdk, tenant):
    async def group(name, *more_owners):
        metadata = {"labels": {keys.POD_GROUP_NAME: name}}
        pods = [await tenant.create("Pod", f"{name}-{n}", metadata, spec=template["spec"]) for n in range(2)]
        owners = [
            {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
            for pod in pods
        ]
        spec = {"podSets": [{"template": template}]}
        await tenant.create("Workload", name, {"ownerReferences": [*owners, *more_owners]}, spec=spec)

    template = job("")["spec"]["template"]
    await group("plain")
    await group("served", {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1"})
    assert [pod["metadata"]["name"] for pod in await sdk.pods("workload/plain")] == ["plain-0", "plain-1"]
    with pytest.raises(ValueError, match=r"only a part of statefulset\.apps/db"):
        await sdk.cancel("pod/served-0")
    assert await sdk.cancel("pod/plain-1") == ["pod/plain-0", "pod/plain-1"]
    incomplete = {"labels": {keys.POD_GROUP_NAME: "early", keys.QUEUE_NAME: "main"}}
    for name in ("early-0", "early-1"):
        await tenant.create("Pod", name, incomplete, spec=template["spec"])
    assert await sdk.cancel("pod/early-1") == ["pod/early-0", "pod/early-1"]
    assert [pod["metadata"]["name"] for pod in await tenant.list("Pod")] == ["served-0", "served-1"]


async def test_creating_stopping_and_resuming_queues(cli, tenant):
    name = f"{tenant.name}-x"
    await cli(f"create rf {name} --node-labels a=b,c=d --tolerations gpu:NoSchedule")
    quota = f"--cohort {name} --nominal-quota '{name}:cpu=1.5;memory=4Gi' --borrowing-limit {name}:cpu=1"
    assert (await cli(f"create --dry-run=server cq {name} {quota}")).stdout.endswith("created (server dry run)\n")
    assert "With -i" in (await cli(f"create lq extra -c {name}", code=1)).stderr
    assert (await cli(f"create cq {name} {quota}")).stdout == f"clusterqueue.kueue.x-k8s.io/{name} created\n"
    await cli(f"create lq extra -c {name}")
    await tenant.reaches("LocalQueue", "extra", "Active", "True/Ready")
    only = f"--field-selector metadata.name={name}"
    assert [row["NODE LABELS"] for row in table(await cli(f"list rf {only}"))] == ["a=b, c=d"]
    assert [row["NAME"] for row in table(await cli(f"list lq -c {name}"))] == ["extra"]
    assert (await cli("list lq -o=jsonpath={.items[*].metadata.name}")).stdout == "extra main"

    for dry_run in ("client", "server"):
        shown = json.loads((await cli(f"stop cq {name} --keep-already-running --dry-run {dry_run} -ojson")).stdout)
        assert shown["spec"]["stopPolicy"] == "Hold" and "managedFields" not in shown["metadata"]
    assert (await tenant.get("ClusterQueue", name))["spec"]["stopPolicy"] == "None"
    await cli(f"stop cq {name}")
    await tenant.reaches("ClusterQueue", name, "Active", "False/Stopped")
    assert [row["ACTIVE"] for row in table(await cli(f"list cq --active=false {only}"))] == ["false"]
    assert (await cli(f"list cq --active=true {only}")).stderr == "No resources found\n"
    await cli(f"resume clusterqueue {name}")
    await tenant.reaches("ClusterQueue", name, "Active", "True/Ready")

    await cli('patch lq extra --type merge -p \'{"metadata": {"labels": {"seen": "yes"}}}\'')
    assert (await cli("list lq -l seen=yes -o name")).stdout == "localqueue.kueue.x-k8s.io/extra\n"
    await cli("get lq missing", code=1)


async def test_listing_watching_and_deleting_workloads(cli, sdk, tenant):
    await one_running_and_one_waiting(sdk, tenant)
    columns = ("JOB TYPE", "JOB NAME", "LOCALQUEUE", "CLUSTERQUEUE", "STATUS", "POSITION IN QUEUE")
    rows = table(await cli("list workload"))
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("job", "first", "main", tenant.name, "ADMITTED", ""),
        ("job", "second", "main", tenant.name, "PENDING", "0"),
    ]
    first, second = (row["NAME"] for row in rows)
    for flags, expected in (("--status pending", second), (f"-c {tenant.name}", first), ("--for job/second", second)):
        assert (await cli(f"list kwl {flags} -o name")).stdout == f"workload.kueue.x-k8s.io/{expected}\n"

    async def top():
        return (await cli(f"top {tenant.name}")).stdout.splitlines()[1].split()[1:]

    await eventually(top, ["1", "1", tenant.name, "cpu", "█" * 15 + "·" * 5, "3/4"])

    shown = json.loads((await cli("stop job second --dry-run client -ojson")).stdout)
    assert shown["metadata"]["annotations"][keys.STOPPED] == "true"
    await cli(f"stop workload {second}")
    assert "an administrator" in (await cli("resume job second", code=1)).stderr
    assert "was deactivated" in (await cli("wait second", code=1)).stderr
    assert "job.batch/first" in (await cli(f"delete workload {first}", code=1, input="n\n")).stderr
    await cli("delete kwl --all --dry-run server")
    assert len(await tenant.list("Job")) == 2
    assert "job.batch/first deleted" in (await cli(f"delete kwl missing {first}", code=1, input="y\n")).stdout
    assert (await cli("cancel missing second", code=1)).stdout == "job.batch/second deleted\n"
    assert await tenant.list("Job") == []


async def test_submitting_from_the_command_line(cli, tenant):
    waiting = asyncio.create_task(cli("submit --image busybox --name a --cpu 1 -t 1h --wait -- sh -c 'exit 0'"))
    await eventually(tenant.running, {"a"})
    assert (await tenant.workload("a"))["spec"]["maximumExecutionTimeSeconds"] == 3600
    await tenant.finish("a")
    result = await waiting
    assert result.stdout == "job.batch/a submitted\n"
    assert result.stderr.splitlines()[-1].startswith("job.batch/a succeeded after")

    await cli("submit -f -", code=1, input="\n---\n".join(json.dumps(job(name)) for name in ("b", "a")))
    assert await tenant.is_gone("Job", "b")
    await cli("submit -f -", input=json.dumps(job("b")))
    assert (await tenant.get("Job", "b"))["metadata"]["labels"][keys.QUEUE_NAME] == "main"


@pytest.fixture
async def kubelet(plane, tenant):
    """A node on loopback that serves nothing but logs. One that is followed gets a last line when `end` is set."""
    end = asyncio.Event()

    async def serve_log(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(f"{request.match_info['pod']} {request.query.get('tailLines')}\n".encode())
        if request.query.get("follow"):
            await end.wait()
        await response.write(b"last \xff")
        return response

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", serve_log)
    await (runner := web.AppRunner(app, shutdown_timeout=0.1)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=plane.kubelet_tls).start()
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": runner.addresses[0][1]}},
    }
    await tenant.client.create(NODE, {"metadata": {"name": tenant.name}, "status": status})
    yield end
    await runner.cleanup()


async def start_pod(tenant, name, job):
    template = (await tenant.get("Job", job))["spec"]["template"]
    labels = template["metadata"]["labels"]
    await tenant.create("Pod", name, {"labels": labels}, spec=template["spec"] | {"nodeName": tenant.name})
    container = {"name": "main", "image": "busybox", "imageID": "", "ready": True, "restartCount": 0}
    status = {"phase": "Running", "containerStatuses": [container | {"state": {"running": {}}}]}
    await tenant.patch("Pod", name, {"status": status}, "status")


async def test_the_pods_and_logs_of_a_job(cli, sdk, tenant, kubelet):
    for name in ("a", "other"):
        await sdk.submit(job(name, cpu=1))
    await eventually(tenant.running, {"a", "other"})
    assert "has no pod that has started" in (await cli("logs a", code=1)).stderr
    await start_pod(tenant, "other-0", "other")

    async with aclosing(sdk.logs("a", follow=True)) as lines:
        first = asyncio.ensure_future(anext(lines))
        await start_pod(tenant, "a-0", "a")
        assert (await first).text == "a-0 None"
        assert (await cli("logs job/a --tail 5")).stdout == "a-0 5\nlast \ufffd\n"
        await start_pod(tenant, "a-1", "a")
        assert (await anext(lines)).pod == "a-1"
        kubelet.set()
        await tenant.finish("a")
        assert sorted([line.pod async for line in lines]) == ["a-0", "a-1"]

    assert condition(await tenant.workload("a"), "Finished") == "True/Succeeded"
    assert (await cli("logs a")).stdout.splitlines()[2] == "[pod/a-1/main] a-1 None"
    assert "it has main" in (await cli("logs a -c side", code=1)).stderr
    rows = table(await cli("list pods --for job/a -o wide"))
    assert [(row["NAME"], row["NODE"]) for row in rows] == [("a-0", tenant.name), ("a-1", tenant.name)]


async def test_connection_flags_override_the_kubeconfig(cli, plane, tenant):
    assert 'User "nobody" cannot list' in (await cli("list --as nobody lq", code=1)).stderr
    assert "refused our credentials" in (await cli("--token wrong list lq", code=1)).stderr
    assert "has no context 'nope'" in (await cli("list lq --context nope", code=1)).stderr
    assert (await cli("list lq -n default")).stderr == "No resources found in default namespace.\n"
    await cli(f"list lq --server {plane.url} --insecure-skip-tls-verify=true --request-timeout 5s")
