"""The aggregated APIs through a real API server: what they say, and to whom."""

import asyncio
import json
import ssl
import subprocess
import sys

import aiohttp
import msgspec
import pytest
import trustme
import yaml

from pykueue.api import explanation, keys, visibility
from pykueue.api.explanation import Subject
from pykueue.api.meta import Resource
from pykueue.client.explaining import Explainer
from pykueue.client.snapshot import take_snapshot
from pykueue.kube import Forbidden, Invalid, NotFound, Request, connect
from tests.explain.helpers import Team, priority
from tests.support.cluster import eventually, job_body

pytestmark = pytest.mark.cluster

RBAC = "rbac.authorization.k8s.io"
ROLE, BINDING = (Resource(RBAC, "v1", kind, f"{kind.lower()}s", True) for kind in ("Role", "RoleBinding"))
ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", True)


@pytest.fixture
async def rival(team):
    """Another namespace in the same ClusterQueue. It preempted `mine`, and waits before and behind it."""
    rival = Team(team.client, team.explainer)
    await team.set_up(2, preemption={"withinClusterQueue": "LowerPriority"})
    await rival.create("Namespace", rival.name)
    await rival.create("LocalQueue", "secret-queue", spec={"clusterQueue": team.name})
    await team.run("mine", 2, low=True)
    await rival.run("secret-holder", 2, queue="secret-queue", labels=priority("top"))
    await rival.wait("secret-first", queue="secret-queue", labels=priority("high"))
    await rival.wait("secret-last", queue="secret-queue")
    await team.explained("mine", "WaitingForQuota")
    await eventually(lambda: places(team.client, f"clusterqueues/{team.name}", count=True), 3)
    return rival


async def places(client, path, version="v1", count=False, **params):
    path = f"/apis/{visibility.GROUP}/{version}/{path}/pendingworkloads"
    answer = json.loads(await client.read(Request("GET", path, params)))
    assert (answer["apiVersion"], answer["kind"]) == (f"{visibility.GROUP}/{version}", "PendingWorkloadsSummary")
    found = [
        (each["metadata"]["ownerReferences"][0]["name"], each["positionInClusterQueue"], each["positionInLocalQueue"])
        for each in answer["items"]
    ]
    return len(found) if count else found


async def token_of_a_member(team):
    metadata = {"name": "member", "namespace": team.name}
    rules = [
        {"apiGroups": [visibility.GROUP], "resources": ["localqueues/pendingworkloads"], "verbs": ["get"]},
        {"apiGroups": [explanation.GROUP], "resources": ["*"], "verbs": ["get", "create"]},
    ]
    await team.client.create(ACCOUNT, {"metadata": metadata})
    await team.client.create(ROLE, {"metadata": metadata, "rules": rules})
    subjects, role = [{"kind": "ServiceAccount", **metadata}], {"kind": "Role", "name": "member"}
    await team.client.create(BINDING, {"metadata": metadata, "subjects": subjects, "roleRef": role})
    path = f"/api/v1/namespaces/{team.name}/serviceaccounts/member/token"
    return json.loads(await team.client.write(Request("POST", path, body=b"{}")))["status"]["token"]


def kubeconfig_with(token, plane, folder):
    config = yaml.safe_load(plane.admin_kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    return folder / "kubeconfig"


async def pykueue_explain(kubeconfig, team, *words, stdin=None):
    command = [sys.executable, "-m", "pykueue", "explain", "--kubeconfig", kubeconfig, "-n", team.name, *words]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, input=stdin)


async def test_positions_at_every_version_with_paging(team, rival):
    cluster, local = f"clusterqueues/{team.name}", f"namespaces/{rival.name}/localqueues/secret-queue"
    line = [("secret-first", 0, 0), ("mine", 1, 0), ("secret-last", 2, 1)]
    for version in visibility.VERSIONS:
        assert await places(team.client, cluster, version) == line
    assert await places(team.client, cluster, offset="1", limit="1") == line[1:2]
    assert await places(team.client, cluster, offset="-3", limit="0") == line
    assert await places(team.client, cluster, limit="-1") == []
    assert await places(team.client, local) == [line[0], line[2]]
    assert await places(team.client, local, offset="1") == [line[2]]
    with pytest.raises(Invalid, match="limit must be a whole number"):
        await places(team.client, cluster, limit="many")
    with pytest.raises(NotFound, match="there is no ClusterQueue nowhere"):
        await places(team.client, "clusterqueues/nowhere")


async def test_kubectl_discovers_the_apis_without_a_complaint(team, plane, tmp_path):
    async def listed():
        flags = [
            f"--kubeconfig={plane.admin_kubeconfig}",
            f"--cache-dir={tmp_path}",
            f"--api-group={explanation.GROUP}",
        ]
        command = [plane.binary("kubectl"), "api-resources", "--output=name", *flags]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        return done.stdout + done.stderr

    await eventually(listed, f"previews.{explanation.GROUP}\n")


async def test_a_member_of_one_namespace_learns_no_name_from_another(team, rival, plane, tmp_path):
    kubeconfig = kubeconfig_with(await token_of_a_member(team), plane, tmp_path)
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"labels": {keys.QUEUE_NAME: "main"}},
        "spec": job_body(),
    }
    async with connect(kubeconfig) as client, Explainer(client) as member:
        mine, queue = Subject("job", "mine", team.name), Subject("lq", "main", team.name)
        answers = [await member.explain(mine), await member.explain(queue), await member.preview(manifest, team.name)]
        told = msgspec.json.encode([*answers, await member.pending(queue)]).decode()
        assert "secret" not in told and rival.name not in told
        assert answers[0].position.in_cluster_queue == 1 and answers[0].holder_count == 1

        for refused in (
            member.pending(Subject("cq", team.name)),
            member.explain(Subject("cq", team.name)),
            member.pending(Subject("lq", "secret-queue", rival.name)),
            member.explain(Subject("job", "secret-first", rival.name)),
            member.preview(manifest, rival.name),
        ):
            with pytest.raises(Forbidden):
                await refused

    printed = (await pykueue_explain(kubeconfig, team, "job/mine")).stdout
    assert "It made way for a job of another namespace, which goes first in the same ClusterQueue" in printed
    assert f"{team.name}: needs 2 cpu, 0 free; ClusterQueue {team.name} has a nominalQuota of 2" in printed
    whole = await team.explain("mine")
    assert [each.job.name for each in (*whole.ahead, *whole.holders, whole.eviction.by)] == [
        "secret-first",
        "secret-holder",
        "secret-holder",
    ]


async def test_the_port_itself_gives_nothing_without_rights(team, controller, tmp_path):
    await team.set_up()
    root = f"https://127.0.0.1:{controller.webhook_port}"
    cluster = f"/apis/{visibility.GROUP}/v1/clusterqueues/{team.name}/pendingworkloads"
    local = f"/apis/{visibility.GROUP}/v1/namespaces/{team.name}/localqueues/main/pendingworkloads"
    member = {"Authorization": f"Bearer {await token_of_a_member(team)}"}
    pretender = {"X-Remote-User": "admin", "X-Remote-Group": "system:masters"}
    async with aiohttp.ClientSession(root) as http:

        async def status(path, headers=None, method="GET"):
            async with http.request(method, path, headers=headers, ssl=False) as answer:
                return answer.status

        for path in (cluster, local, "/", "/apis", "/healthz", f"/apis/{explanation.GROUP}/v1beta1"):
            for headers in (None, pretender, {"Authorization": "Bearer made-up"}):
                assert await status(path, headers) == 401
        assert await status(f"/apis/{explanation.GROUP}/v1beta1/namespaces/a/previews", method="POST") == 401
        assert (await status(local, member), await status(cluster, member)) == (200, 403)
        assert await status(cluster, member | pretender) == 403

        context = ssl._create_unverified_context()
        trustme.CA().issue_cert("127.0.0.1", common_name="front-proxy-client").configure_cert(context)
        with pytest.raises(aiohttp.ClientError):
            await http.get(cluster, headers=pretender, ssl=context)


async def test_a_snapshot_says_what_the_controller_says(team, rival):
    async with take_snapshot(team.client) as snapshot:
        for subject in (Subject("job", "mine", team.name), Subject("cq", team.name), Subject("lq", "main", team.name)):
            told = await snapshot.insight.explain(subject, sees_all=True, user=await team.client.username())
            assert told == await team.explainer.explain(subject)
        queue = Subject("cq", team.name)
        assert (await snapshot.insight.pending(queue, 0, 9)).items == (await team.explainer.pending(queue)).items


async def test_jobs_that_are_not_submitted(team):
    await team.set_up(2)

    async def preview(labels=None, kind="Job", api_version="batch/v1", **spec):
        metadata = {"name": "new", "labels": {keys.QUEUE_NAME: "main"} if labels is None else labels}
        answer = await team.explainer.preview(
            {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}, team.name
        )
        assert not any(edit.target.namespace for remedy in answer.remedies for edit in remedy.edits)
        return answer.state, answer.reason

    template = job_body()["template"]
    assert await preview(template=template) == ("Starting", "Starting")
    assert await preview(**job_body(count=3)) == ("Waiting", "ExceedsMaxQuota")
    assert await preview({}, **job_body()) == ("NotQueued", "NoQueueName")
    assert await preview({keys.QUEUE_NAME: "main"} | priority("none"), **job_body()) == (
        "NotQueued",
        "WorkloadPriorityClassNotFound",
    )
    assert await preview(**job_body(count="many")) == ("NotQueued", "ErrWorkloadCompose")
    assert await preview(kind="CronJob") == ("NotQueued", "KindNotEnabled")
    pod_sets = [{"template": template, "count": 2}]
    assert await preview({}, "Workload", f"{keys.GROUP}/v1", queueName="main", podSets=pod_sets) == (
        "Starting",
        "Starting",
    )
    for kind, api_version in [("job", "batch/v1"), (" Job ", "batch/v1"), ("Job", "v1")]:
        with pytest.raises(Invalid, match="write apiVersion: batch/v1 and kind: Job"):
            await preview(None, kind, api_version, **job_body())
    with pytest.raises(Invalid, match="malformed"):
        await preview({}, "Workload", f"{keys.GROUP}/v1", podSets="none")
    assert await team.list("Workload") == []


async def test_pod_groups_and_deployments(team):
    await team.set_up(1)
    pod, queued = job_body()["template"]["spec"], {"labels": {keys.QUEUE_NAME: "main"}}
    grouped = queued | {"annotations": {keys.POD_GROUP_NAME: "pair", keys.POD_GROUP_TOTAL_COUNT: "2"}}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": grouped, "spec": pod}
    assert (await team.explainer.preview(manifest, team.name)).flavors[0].needs[0].needed == "2"
    for name in "ab":
        await team.create("Pod", name, grouped, spec=pod)
    assert (await team.explained("b", "ExceedsMaxQuota", "po")).workload == "pair"

    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod | {"restartPolicy": "Always"}}
    spec = {"replicas": 5, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": queued | {"name": "web"}, "spec": spec}
    assert (await team.explainer.preview(manifest, team.name)).state == "Starting"
    manifest["metadata"]["namespace"] = team.name
    stored = await team.client.create(Resource("apps", "v1", "Deployment", "deployments", True), manifest)
    await team.create("Pod", "web-1", **stored["spec"]["template"])
    await team.explained("web", "Admitted", "deployments.apps")
    assert (await team.explain("any", "rayjob")).reason == "KindNotEnabled"


async def test_the_command_reads_files_and_names_what_is_wrong(team, plane):
    await team.set_up(2)
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": job_body(count=3)}
    job["metadata"] = {"name": "big\x1b[31m", "labels": {keys.QUEUE_NAME: "main"}}
    saved = "\ufeff# mine\n---\n---\n" + yaml.safe_dump_all([{"apiVersion": "v1", "kind": "ConfigMap"}, job])
    read, missing = await asyncio.gather(
        pykueue_explain(plane.admin_kubeconfig, team, "-f", "-", "--commands", stdin=saved.replace("\n", "\r\n")),
        pykueue_explain(plane.admin_kubeconfig, team, "job", "none"),
    )
    assert read.stdout.startswith("job/big?[31m is waiting. It needs more than ClusterQueue"), read.stderr
    assert f"kubectl patch clusterqueues.{keys.GROUP} {team.name} --type=json -p '" in read.stdout
    assert (missing.returncode, missing.stderr) == (
        1,
        f"Error: there is no Job none in namespace {team.name}; check the name (404 NotFound)\n",
    )
    with pytest.raises(Invalid, match="'secret' cannot be explained"):
        await team.explain("any", "secret")
