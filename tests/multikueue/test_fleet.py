"""Dispatching, and the commands that set it up, on three real clusters."""

import asyncio
import base64
import json
import time
from functools import partial

import msgspec
import pytest
import yaml

from pykueue.api import keys
from pykueue.api.explanation import Subject
from pykueue.api.resources import CLUSTER_PROFILE, CLUSTER_ROLE, CONFIG_MAP, SERVICE, SERVICE_ACCOUNT
from pykueue.client.explaining import Explainer
from pykueue.clusters import credentials
from pykueue.clusters.credentials import missing_rights
from pykueue.jobs.job import MULTIKUEUE
from pykueue.kube import Client, NotFound, Request
from pykueue.kube.untrusted import RedactingTransport, parse_untrusted
from tests.jobs.builders import pod_spec
from tests.multikueue.fleet import (
    EXAMPLE,
    LOST_SECONDS,
    QUEUED,
    active_pods,
    answer,
    as_user,
    host,
    install_crd,
    only_workload,
    serving_logs,
    shows,
)
from tests.support.cluster import RESOURCES, condition, eventually, job_body, message

pytestmark = pytest.mark.cluster

JOINED = "app.kubernetes.io/managed-by=pykueue-cluster-join"

FOREVER = ("sleep", "3600")
SECRET = RESOURCES["Secret"]


async def stored_kubeconfig(team, worker):
    return credentials.content_of(await team.manager.client.get(SECRET, f"kueue-system/multikueue-{worker}"))


async def runs(team, name, worker, pods=1):
    """Wait until the manager shows the Job running there."""
    await shows(team.manager, "Workload of", name, host, worker)
    await shows(team.manager, "Job", name, active_pods, pods)


async def pod_phases(tenant):
    return [pod["status"]["phase"] for pod in await tenant.list("Pod") if "deletionTimestamp" not in pod["metadata"]]


async def test_a_job_runs_where_it_fits_and_reports_back(team):
    await team.set_up(first=1, second=4)
    job = await team.manager.submit("a", 1, count=2, command=("sleep", "2"), ttlSecondsAfterFinished=600)
    assert job["spec"]["managedBy"] == MULTIKUEUE
    await runs(team, "a", "worker-2", pods=2)
    sent = await team.second.get("Job", "a")
    assert sent["metadata"]["labels"][keys.MULTIKUEUE_ORIGIN] == "multikueue"
    copies = sent, *await team.second.list("Workload")
    assert [each["metadata"]["annotations"][keys.SUBMITTER] for each in (job, *copies)] == ["admin"] * 3
    assert {"managedBy", "ttlSecondsAfterFinished"}.isdisjoint(sent["spec"])
    assert "nodeSelector" not in sent["spec"]["template"]["spec"]
    assert await team.manager.list("Pod") == []

    await only_workload(team.manager, "Finished", "True/Succeeded")
    job = await team.manager.get("Job", "a")
    assert (job["status"]["succeeded"], condition(job, "Complete")) == (2, "True/CompletionsReached")
    await only_workload(team.second, "Finished", "True/Succeeded")
    await shows(team.second, "ClusterQueue", team.name, lambda queue: queue["status"]["reservingWorkloads"], 0)
    await team.manager.patch("Job", "a", {"spec": {"ttlSecondsAfterFinished": 0}})
    await team.workers_are_empty("Job")


async def test_a_user_reads_the_logs_until_the_job_is_deleted(fleet, team):
    await team.set_up()
    user = await as_user(team.manager)
    await team.first.submit("native", command=FOREVER)
    await team.manager.submit("a", command=("sleep", "2"))
    await runs(team, "a", "worker-1")
    pods = {pod["metadata"]["labels"]["job-name"]: pod["metadata"]["name"] for pod in await team.first.list("Pod")}
    async with serving_logs(team.first.client, fleet.workers["worker-1"]):
        assert (await fleet.command("logs", "a", "--follow", *user)).output == f"from {pods['a']}, tail None\n"
        workload = await only_workload(team.manager, "Finished", "True/Succeeded")
        await team.manager.delete("Workload", workload["metadata"]["name"])  # as its retention would
        assert (await fleet.command("logs", "a", "--tail=5", *user)).output == f"from {pods['a']}, tail 5\n"

        path = f"/apis/explain.pykueue.dev/v1beta1/namespaces/{team.name}/jobs/a/log"
        for params in ({"pod": pods["native"]}, {"pod": pods["a"], "kind": "Secret"}, {}):
            with pytest.raises(NotFound):
                await team.manager.client.read(Request("GET", path, params))
    await team.manager.delete("Job", "a")
    await eventually(lambda: team.first.is_gone("Job", "a"))


async def test_code_and_peers_follow_a_job_to_its_worker(fleet, team, tmp_path):
    async def owned(tenant, resource):
        found = await tenant.client.list(resource, team.name)
        return [each for each in found if each["metadata"].get("ownerReferences")]

    async def names(tenant, resource):
        return [each["metadata"]["name"] for each in await owned(tenant, resource)]

    await team.set_up()
    user = await as_user(team.manager)
    (tmp_path / "train.py").write_text("pass")
    flags = "--name=a", "--image=python", f"--code={tmp_path}", "--pods=2", "--cpu=1"
    assert (await fleet.command("submit", *flags, *user, "sleep", "600")).exit_code == 0
    await runs(team, "a", "worker-1", pods=2)
    [ours], [theirs] = await owned(team.manager, CONFIG_MAP), await owned(team.first, CONFIG_MAP)
    pod = (await team.first.get("Job", "a"))["spec"]["template"]["spec"]
    assert (pod["volumes"][0]["configMap"]["name"], theirs["binaryData"]) == (
        theirs["metadata"]["name"],
        ours["binaryData"],
    )
    await eventually(partial(names, team.first, SERVICE), [pod["subdomain"]])
    assert await owned(team.manager, SERVICE) == []

    again = json.loads((await fleet.command("resubmit", "a", "--dry-run=server", "-o", "json", *user)).output)
    assert (again["spec"]["managedBy"], again["spec"]["template"]["spec"].get("nodeSelector")) == (MULTIKUEUE, None)
    await team.manager.delete("Job", "a")
    for resource in (CONFIG_MAP, SERVICE):
        await eventually(partial(names, team.first, resource), [])


async def test_a_second_manager_leaves_the_jobs_of_the_first_alone(fleet, team):
    """The second worker is that manager, with the same origin. Its own waiting job still runs."""
    await team.set_up(second=0)
    await team.manager.submit("first", command=FOREVER)
    await runs(team, "first", "worker-1")
    await team.second.submit("earlier", command=FOREVER)
    await team.second.reaches("Job", "earlier", "QuotaReserved", "False/ExceedsMaxQuota")
    uid, other = (await team.first.get("Job", "first"))["metadata"]["uid"], fleet.workers["worker-2"]
    joined = await fleet.join("worker-1", f"--queue={team.name}", manager=other)
    try:
        assert (joined.exit_code, "Workloads that wait already: 1" in joined.output) == (0, True), joined.output
        await team.second.submit("second", command=FOREVER)
        await team.set_quota(team.second, 4)
        await eventually(team.first.running, {"first", "second"})
        await eventually(lambda: pod_phases(team.second), ["Running"])
        assert host(await team.second.workload("earlier")) is None
    finally:
        left = await fleet.cli(
            "leave", "worker-1", "--yes", f"--worker-kubeconfig={fleet.workers['worker-1']}", manager=other
        )
    assert left.exit_code == 0, left.output
    assert [job["metadata"]["uid"] for job in await team.first.list("Job")] == [uid]
    assert condition(await team.manager.workload("first"), "Evicted") is None


async def test_a_jobset_passes_over_a_worker_without_its_crd(team):
    await team.set_up(first=0, second=4)
    spec = {"replicatedJobs": [{"name": "main", "replicas": 2, "template": {"spec": job_body()}}]}
    await team.manager.create("JobSet", "a", QUEUED, spec=spec)
    await team.manager.submit("plain", command=FOREVER)
    await runs(team, "plain", "worker-2")

    async def names():
        return sorted(each["metadata"]["name"] for each in await team.manager.list("Workload"))

    async def count():
        return len(await names())

    await eventually(count, 2)  # the manager may take some seconds to notice the new CRD
    _, name = await names()
    waiting = await shows(team.manager, "Workload", name, lambda w: "worker-1: " in answer(w)["message"])
    await shows(team.manager, "Workload", name, lambda w: "worker-2: it has no CRD for JobSet" in answer(w)["message"])
    assert host(waiting) is None

    await team.set_quota(team.first, 4)
    await shows(team.first, "JobSet", "a", lambda sent: sent["spec"]["suspend"], False)
    status = {"replicatedJobsStatus": [{"name": "main", "active": 2}]}
    await team.first.patch("JobSet", "a", {"status": status}, "status")
    await shows(team.manager, "JobSet", "a", lambda job: job["status"], status)
    done = {"conditions": [{"type": "Completed", "status": "True"}]}
    await team.first.patch("JobSet", "a", {"status": done}, "status")
    await team.manager.reaches("Workload", name, "Finished", "True/Succeeded")
    assert (await team.manager.get("JobSet", "a"))["status"] == status | done
    await eventually(lambda: team.first.list("JobSet"), [])
    await team.manager.delete("Job", "plain")
    await team.workers_are_empty("Job")


async def test_a_described_kind_stays_suspended_on_the_manager(team):
    await team.set_up()
    spec = yaml.safe_load((EXAMPLE / "simulation.yaml").read_text())["spec"]
    await team.manager.create("Simulation", "a", QUEUED, spec=spec)
    sent = await shows(team.first, "Simulation", "a", lambda sent: sent["spec"]["paused"], False)
    assert sent["spec"]["mesh"] == spec["mesh"]
    await team.first.patch("Simulation", "a", {"status": {"pods": 3}}, "status")
    local = await shows(team.manager, "Simulation", "a", lambda job: job["status"], {"pods": 3})
    assert local["spec"]["paused"]
    await team.first.patch("Simulation", "a", {"status": {"phase": "Diverged", "summary": "NaN"}}, "status")
    assert message(await only_workload(team.manager, "Finished", "True/Failed"), "Finished") == "NaN"
    await team.workers_are_empty("Simulation")


async def test_an_external_kind_waits_for_its_rights(fleet, team):
    """The test plays the kind's own integration on both sides."""
    await team.set_up()
    job = await team.manager.create("Render", "a", spec={"managedBy": MULTIKUEUE, "frames": 7})
    owner = {"apiVersion": "example.com/v1", "kind": "Render", "name": "a", "uid": job["metadata"]["uid"]}
    spec = {"queueName": "main", "podSets": [{"name": "main", "template": {"spec": pod_spec()}}]}
    await team.manager.create("Workload", "a", {"ownerReferences": [owner | {"controller": True}]}, spec=spec)
    await shows(team.manager, "Workload", "a", lambda w: "--kind Render.v1.example.com" in answer(w)["message"])

    for worker in fleet.workers:
        assert (await fleet.join(worker, "--kind=Render.v1.example.com")).exit_code == 0
    sent = await shows(team.first, "Render", "a", lambda sent: sent["spec"], {"frames": 7})
    assert sent["metadata"]["annotations"] == {keys.PREBUILT_WORKLOAD_NAME: "a", keys.COPY_OF: job["metadata"]["uid"]}
    await team.first.patch("Render", "a", {"status": {"frames": 7}}, "status")
    finished = {"type": "Finished", "status": "True", "reason": "Succeeded", "message": "Rendered"}
    conditions = (await team.first.get("Workload", "a"))["status"]["conditions"]
    conditions.append(conditions[0] | finished)
    await team.first.patch("Workload", "a", {"status": {"conditions": conditions}}, "status")
    assert message(await only_workload(team.manager, "Finished", "True/Succeeded"), "Finished") == "Rendered"
    assert (await team.manager.get("Render", "a"))["status"] == {"frames": 7}
    await team.workers_are_empty("Render")


async def test_a_pod_group_is_preempted_and_runs_again(fleet, team):
    await team.set_up(manager=2)
    group = {keys.POD_GROUP_NAME: "group", keys.POD_GROUP_TOTAL_COUNT: "2"}
    for name in "ab":
        spec = job_body(command=FOREVER)["template"]["spec"]
        await team.manager.create("Pod", name, QUEUED | {"annotations": group}, spec=spec)
    urgent = await team.urgent()
    await eventually(lambda: pod_phases(team.manager), ["Running"] * 2)
    assert all(pod["spec"]["schedulingGates"] for pod in await team.manager.list("Pod"))

    await team.manager.submit("urgent", 2, labels=urgent, command=FOREVER)
    await runs(team, "urgent", "worker-1")
    assert await pod_phases(team.manager) == ["Pending"] * 2
    await eventually(lambda: team.first.is_gone("Pod", "a"))
    await team.manager.delete("Job", "urgent")
    await eventually(lambda: pod_phases(team.manager), ["Running"] * 2)
    for name in "ab":
        await team.first.patch("Pod", name, {"status": {"phase": "Succeeded"}}, "status")
    await team.manager.reaches("Workload", "group", "Finished", "True/Succeeded")
    assert await pod_phases(team.manager) == await pod_phases(team.first) == ["Succeeded"] * 2
    async with serving_logs(team.first.client, fleet.workers["worker-1"]):
        assert "from b" in (await fleet.command("logs", "workload/group", f"--namespace={team.name}")).output
    for name in "ab":
        await team.manager.delete("Pod", name)
    await team.workers_are_empty("Pod")


async def test_a_stateful_set_has_its_pods_on_the_worker(team):
    await team.set_up()
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod_spec()}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    await team.manager.create("StatefulSet", "a", QUEUED, spec=spec)
    await eventually(lambda: pod_phases(team.first), ["Running"] * 2)
    ours = await only_workload(team.manager, "PodsReady", "True/Started")
    assert (await only_workload(team.first))["metadata"]["name"] == ours["metadata"]["name"]
    assert await pod_phases(team.manager) == ["Pending"]
    await team.manager.delete("StatefulSet", "a")
    await team.workers_are_empty("StatefulSet", "Pod")


async def test_an_elastic_job_grows_and_shrinks_on_its_worker(team):
    await team.set_up()
    await team.manager.submit("a", annotations={keys.ELASTIC_JOB: "true"}, command=FOREVER, completions=9)
    await eventually(lambda: pod_phases(team.first), ["Running"])
    uid = (await team.first.get("Job", "a"))["metadata"]["uid"]
    await team.set_quota(team.second, 4)
    for size in (3, 2):
        await team.manager.patch("Job", "a", {"spec": {"parallelism": size}})
        await eventually(lambda: pod_phases(team.first), ["Running"] * size)
        await shows(team.manager, "Job", "a", active_pods, size)
    assert (await only_workload(team.first))["spec"]["podSets"][0]["count"] == 2
    assert (await team.first.get("Job", "a"))["metadata"]["uid"] == uid
    await team.manager.delete("Job", "a")
    await team.workers_are_empty("Job")


async def test_a_victim_on_the_manager_stops_in_both_clusters(team):
    await team.set_up(manager=1)
    await team.manager.submit("victim", command=FOREVER)
    await runs(team, "victim", "worker-1")
    await team.manager.submit("urgent", labels=await team.urgent(), command=FOREVER)
    await runs(team, "urgent", "worker-1")
    await eventually(lambda: team.first.is_gone("Job", "victim"))
    victim = await team.manager.get("Job", "victim")
    assert (victim["spec"]["suspend"], active_pods(victim)) == (True, 0)
    assert await pod_phases(team.first) in (["Pending"], ["Running"])
    await team.manager.delete("Job", "urgent")
    await runs(team, "victim", "worker-1")


async def test_a_victim_on_a_worker_stops_in_both_clusters_and_moves(team):
    await team.set_up(first=1)
    await team.manager.submit("victim", command=FOREVER)
    await runs(team, "victim", "worker-1")
    await team.first.submit("native", labels=await team.urgent(), command=FOREVER)
    await shows(team.first, "Job", "native", active_pods, 1)
    await eventually(lambda: team.first.is_gone("Job", "victim"))
    await shows(team.manager, "Job", "victim", lambda job: (job["spec"]["suspend"], active_pods(job)), (True, 0))
    assert "In worker cluster worker-1, it was evicted" in message(await team.manager.workload("victim"), "Evicted")
    await team.set_quota(team.second, 1)
    await runs(team, "victim", "worker-2")


async def test_only_one_worker_preempts_for_a_job(team):
    await team.set_up(first=1, second=1)
    labels = await team.urgent()
    for worker in (team.first, team.second):
        await worker.submit("native", command=FOREVER)
        await shows(worker, "Job", "native", active_pods, 1)
    await team.manager.submit("urgent", labels=labels, command=FOREVER)
    await shows(team.manager, "Job", "urgent", active_pods, 1)
    evicted = [condition(await worker.workload("native"), "Evicted") for worker in (team.first, team.second)]
    assert set(evicted) == {None, "True/Preempted"}


async def test_a_worker_is_reached_through_its_profile_and_sets_the_quota(team, tmp_path):
    stored, manager, name = parse_untrusted(await stored_kubeconfig(team, "worker-1")), team.manager, team.name
    (credential := tmp_path / "credential").write_text(json.dumps({"status": {"token": stored.user.token}}))
    await install_crd(manager.client, CLUSTER_PROFILE)
    await team.set_up(manager=1, first=3)
    source = {"clusterSource": {"clusterProfileRef": {"name": name}}}
    await manager.create("MultiKueueCluster", name, spec=source)
    await manager.create("MultiKueueConfig", name, spec={"clusters": [name], "quotaManagement": "Automated"})
    parameters = {"apiGroup": keys.GROUP, "kind": "MultiKueueConfig", "name": name}
    await manager.create("AdmissionCheck", name, spec={"controllerName": MULTIKUEUE, "parameters": parameters})
    try:
        await manager.reaches("MultiKueueCluster", name, "Active", "False/BadClusterProfile")
        await manager.client.create(CLUSTER_PROFILE, {"metadata": {"name": name, "namespace": "kueue-system"}})
        cluster = msgspec.to_builtins(stored.cluster)
        cluster["extensions"] = [{"name": "client.authentication.k8s.io/exec", "extension": str(credential)}]
        status = {"status": {"accessProviders": [{"name": "from-file", "cluster": cluster}]}}
        await manager.client.patch(CLUSTER_PROFILE, f"kueue-system/{name}", status, subresource="status")
        await manager.reaches("MultiKueueCluster", name, "Active", "True/Active")
        await manager.patch(
            "ClusterQueue", name, {"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": name}]}}}
        )
        queue = await manager.reaches("ClusterQueue", name, "MultiKueueManagerQuotaAutomation", "True/QuotaAutomated")
        assert queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] == "3"
    finally:
        await manager.patch("ClusterQueue", name, {"spec": {"admissionChecksStrategy": None}})
        for kind in ("AdmissionCheck", "MultiKueueConfig", "MultiKueueCluster"):
            await manager.delete(kind, name)


async def test_objects_of_another_origin_are_never_touched(team):
    await team.set_up()
    theirs = {keys.MULTIKUEUE_ORIGIN: "another-manager"}
    namesake = await team.first.submit("a", queue=None, labels=theirs, suspend=True)
    spec = {"queueName": "none", "podSets": [{"name": "main", "template": {"spec": pod_spec()}}]}
    await team.first.create("Workload", "theirs", {"labels": theirs}, spec=spec)
    await team.manager.submit("a", command=FOREVER)
    taken = "worker-1: it has a Job a that this manager did not make"
    waiting = await shows(team.manager, "Workload of", "a", lambda workload: taken in answer(workload)["message"])
    assert condition(waiting, "Admitted") == "False/UnsatisfiedAdmissionChecks"
    await team.manager.delete("Job", "a")
    await eventually(lambda: team.second.list("Workload"), [])
    assert (await team.first.get("Job", "a"))["metadata"]["uid"] == namesake["metadata"]["uid"]
    assert [each["metadata"]["name"] for each in await team.first.list("Workload")] == ["theirs"]


async def test_a_job_that_another_controller_manages_is_rejected(team):
    await team.set_up()
    await team.manager.submit("a", managedBy="example.com/other")
    workload = await team.manager.reaches("Job", "a", "Evicted", "True/DeactivatedDueToAdmissionCheck")
    assert f"spec.managedBy is not {MULTIKUEUE}" in message(workload, "Evicted")


async def test_explain_leads_to_the_worker_that_lacks_room(team):
    await team.set_up(first=1, second=0)
    await team.manager.submit("a", 2, command=FOREVER)
    waiting = await shows(team.manager, "Workload of", "a", lambda w: "worker-1: It needs more" in answer(w)["message"])
    subject = Subject("workload", waiting["metadata"]["name"], team.name)
    async with Explainer(team.manager.client) as manager, Explainer(team.first.client) as worker:
        here, there = await manager.explain(subject), await worker.explain(subject)
    assert (here.reason, there.reason) == ("WaitingForWorkerCluster", "ExceedsMaxQuota")
    assert "worker-1: It needs more" in here.checks[0].message and "--context WORKER" in here.remedies[0].text
    await team.set_quota(team.first, there.remedies[-1].edits[0].patch[0]["value"])
    await runs(team, "a", "worker-1")


async def test_a_worker_is_lost_and_comes_back(fleet, team):
    await team.set_up(manager=2)
    await team.manager.submit("moved", command=FOREVER)
    await runs(team, "moved", "worker-1")
    await team.set_quota(team.second, 4)
    with fleet.hanging("worker-1"):
        since = time.monotonic()
        await team.manager.submit("prompt", command=FOREVER)
        await shows(team.manager, "Workload of", "prompt", host, "worker-2")
        assert host(await team.manager.workload("moved")) == "worker-1"  # so it did not wait for the other's timeout
        await runs(team, "moved", "worker-2")
        assert time.monotonic() - since > LOST_SECONDS / 2
        lost = await team.manager.reaches("MultiKueueCluster", "worker-1", "Active", "False/ClientConnectionFailed")
        assert message(lost, "Active").startswith("The worker is unreachable: it does not answer")
    await eventually(lambda: team.first.is_gone("Job", "moved"))
    await eventually(lambda: team.first.list("Workload"), [])
    assert await team.second.running() == {"moved", "prompt"}
    await team.manager.reaches("AdmissionCheck", "multikueue", "Active", "True/Active")


async def test_the_token_has_few_rights_and_renews_itself(team):
    target = parse_untrusted(await stored_kubeconfig(team, "worker-1"))
    transport = RedactingTransport(target, "worker-1")
    worker = Client(transport)
    try:
        for resource, verbs in (
            (SECRET, ("get", "list", "create")),
            (CLUSTER_ROLE, ("create", "patch", "bind")),
            (RESOURCES["ClusterQueue"], ("create", "patch", "delete")),
            (RESOURCES["Pod"], ("patch", "update")),
        ):
            assert ", ".join(verbs) in await missing_rights(worker, resource, verbs)
        assert await missing_rights(worker, SERVICE_ACCOUNT, ("create",), "token")
        assert credentials.lifetime_of(target).expires_at == pytest.approx(time.time() + 365 * 86400, abs=3600)
        await credentials.renew(team.manager.client, worker, "kueue-system/multikueue-worker-1", target)
    finally:
        await transport.aclose()
    assert parse_untrusted(await stored_kubeconfig(team, "worker-1")).user.token != target.user.token
    await team.set_up()
    await team.manager.submit("a", command=FOREVER)
    await runs(team, "a", "worker-1")


async def test_join_is_safe_to_repeat_and_to_rehearse(fleet, team):
    before = await stored_kubeconfig(team, "worker-1")
    assert (await fleet.join("worker-1", "--queue=default")).exit_code == 0
    assert await stored_kubeconfig(team, "worker-1") == before

    await team.manager.set_up()
    rehearsal = await fleet.join("worker-1", f"--queue={team.name}", "--dry-run")
    printed = {each["kind"]: each for each in yaml.safe_load_all(rehearsal.stdout)}
    assert {"ServiceAccount", "ClusterRole", "Secret", "MultiKueueCluster", "MultiKueueConfig"} < printed.keys()
    assert "data" not in printed["Secret"]
    assert ["renders"] in [rule["resources"] for rule in printed["ClusterRole"]["rules"]]
    assert printed["ClusterQueue"]["spec"] == {"admissionChecksStrategy": {"admissionChecks": [{"name": "multikueue"}]}}
    assert "admissionChecksStrategy" not in (await team.manager.get("ClusterQueue", team.name))["spec"]

    for name, kubeconfig, flags, problem in (
        ("worker-1", fleet.workers["worker-2"], [], "another cluster has joined as worker-1"),
        ("again", fleet.workers["worker-1"], [], "has joined already, as worker-1"),
        ("itself", fleet.manager, [], "the worker is the manager itself"),
        ("worker-1", fleet.workers["worker-1"], ["--queue=absent"], "no ClusterQueue absent"),
        ("worker-1", fleet.workers["worker-1"], ["--worker-server=http://127.0.0.1:1"], "is plain HTTP"),
        ("Worker/1", fleet.workers["worker-1"], [], "cannot name a worker"),
    ):
        result = await fleet.cli("join", name, f"--worker-kubeconfig={kubeconfig}", *flags)
        assert (result.exit_code, problem in result.stderr) == (1, True), result.output


async def test_check_names_what_would_stop_a_job(fleet, team):
    await team.manager.set_up(9, admissionChecksStrategy={"admissionChecks": [{"name": "multikueue"}]})
    await team.first.set_up(4)
    await team.manager.submit("a", 5)
    lacking = f'worker-2: namespaces "{team.name}" not found; create that namespace there'
    await shows(team.manager, "Workload of", "a", lambda workload: lacking in answer(workload)["message"])
    [role] = await team.second.client.list(CLUSTER_ROLE, label_selector=JOINED)
    fewer = [rule | {"verbs": ["list", "watch"]} if rule["resources"] == ["jobs"] else rule for rule in role["rules"]]
    await team.second.client.patch(CLUSTER_ROLE, role["metadata"]["name"], {"rules": fewer})
    try:
        result = await fleet.cli("check")
    finally:
        assert (await fleet.join("worker-2")).exit_code == 0
    assert result.exit_code == 1
    for line in (
        "ok       worker worker-1",
        "worker worker-2: it has no CRD for JobSet",
        "worker worker-2: the credential has no permission to create, delete, get, patch jobs.batch; run `pykueue",
        f"worker worker-2: it has no namespace {team.name}; create it",
        f"worker worker-2: it has no LocalQueue main in namespace {team.name}; create one",
        f"ClusterQueue {team.name}: its quota of 9 cpu is above the 4 of its workers together",
    ):
        assert line in result.stdout


async def test_a_bad_kubeconfig_is_explained_and_never_quoted(fleet, team):
    good = await stored_kubeconfig(team, "worker-2")
    token, server = parse_untrusted(good).user.token, parse_untrusted(good).cluster.server
    expired = base64.urlsafe_b64encode(json.dumps({"iat": 1, "exp": 86400}).encode()).decode()
    try:
        for content, reason, words in (
            (good.replace(b"token:", b"tokenFile:"), "InsecureKubeConfig", "users[0].user.tokenFile is a file path"),
            (
                good.replace(token.encode(), f"a.{expired}.c".encode()),
                "ClientConnectionFailed",
                "expired on 1970-01-02",
            ),
            (b"", "BadKubeConfig", "has nothing under the key kubeconfig"),
        ):
            await team.manager.client.patch(
                SECRET, "kueue-system/multikueue-worker-2", {"data": {"kubeconfig": content}}
            )
            cluster = await team.manager.reaches("MultiKueueCluster", "worker-2", "Active", f"False/{reason}")
            assert words in message(cluster, "Active")
            assert words in (await fleet.cli("check", "worker-2")).stdout
    finally:
        assert (await fleet.join("worker-2")).exit_code == 0
    assert not any(secret in fleet.logs()[0] for secret in (token, server))


async def test_leave_asks_first_and_undoes_the_join(fleet, team):
    """It comes last, since no worker is left afterwards."""
    await team.set_up()
    await team.manager.submit("a", command=FOREVER)
    await runs(team, "a", "worker-1")
    await team.set_quota(team.second, 4)
    first, _ = json.loads((await fleet.cli("list", "-o", "json")).stdout)
    assert (first["name"], first["active"], team.name in first["queues"]) == ("worker-1", True, True)
    assert f"worker-1   True     {first['running']}" in (await fleet.cli("list")).stdout

    declined = await fleet.cli("leave", "worker-1", input="n\n")
    assert (declined.exit_code, f"still running on worker-1: {first['running']}" in declined.output) == (1, True)
    assert await team.first.running() == {"a"}

    for (name, kubeconfig), worker in zip(fleet.workers.items(), (team.first, team.second), strict=True):
        await runs(team, "a", name)
        result = await fleet.cli("leave", name, f"--worker-kubeconfig={kubeconfig}", input="y\n")
        assert result.exit_code == 0, result.output
        assert await worker.list("Job") == []
        assert await worker.client.list(CLUSTER_ROLE, label_selector=JOINED) == []
    kinds = ("MultiKueueCluster", "MultiKueueConfig", "AdmissionCheck")
    await eventually(lambda: asyncio.gather(*map(team.manager.list, kinds)), [[], [], []])
    assert await team.manager.client.list(SECRET, label_selector=JOINED) == []
    assert "admissionChecksStrategy" not in (await team.manager.get("ClusterQueue", "default"))["spec"]
