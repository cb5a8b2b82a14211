"""Submitters, limits for each user and budgets on a real API server, with people who have only a namespace's rights."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from click.testing import CliRunner

from pykueue.api import keys
from pykueue.api.resources import CRON_JOB, DEPLOYMENT, JOB, POD, ROLE, ROLE_BINDING
from pykueue.api.workload import Workload
from pykueue.cli import main
from pykueue.deploy.objects import rule
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.kube import ApiError, Forbidden, Invalid, Overrides, connect
from tests.support.cluster import Tenant, eventually, job_body

pytestmark = pytest.mark.cluster

CONFIGURATION = {"integrations": {"frameworks": ["batch/job", "pod"]}, "trustedFrontEnds": {"users": ["hub"]}}
REPLICA_SET = next(each for each in KNOWN_OWNERS if each.kind == "ReplicaSet")
QUEUED = {keys.QUEUE_NAME: "main"}
AS_BOB = {keys.SUBMITTER: "bob"}
EDIT = ("create", "get", "list", "patch", "update", "delete")


class People:
    """Gives each user a client, as a `Tenant` of one namespace."""

    def __init__(self, plane, tenant, stack):
        self._plane, self._tenant, self._stack = plane, tenant, stack

    async def named(self, name, *more_rules):
        if not name.startswith("system:"):
            meta = {"name": name, "namespace": self._tenant.name}
            kinds = (JOB, CRON_JOB, POD, DEPLOYMENT, REPLICA_SET, Workload.resource)
            rules = [*(rule(each.group, each.plural, EDIT) for each in kinds), *more_rules]
            to = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": name}]}
            await self._tenant.client.create(ROLE, {"metadata": meta, "rules": rules})
            await self._tenant.client.create(ROLE_BINDING, {"metadata": meta, **to})
        connecting = connect(self._plane.admin_kubeconfig, overrides=Overrides(user={"as": name}))
        person = Tenant(await self._stack.enter_async_context(connecting))
        person.name = self._tenant.name

        async def may_list():
            try:
                return name.startswith("system:") or await person.list("Job") is not None
            except Forbidden:
                return False

        await eventually(may_list)
        return person


@pytest.fixture
async def people(plane, tenant):
    async with AsyncExitStack() as stack:
        yield People(plane, tenant, stack)


def submitter(obj):
    return obj["metadata"].get("annotations", {}).get(keys.SUBMITTER)


async def make(person, resource, name, spec, owner=None, **metadata):
    if owner:
        reference = {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": True}
        metadata["ownerReferences"] = [reference | {key: owner[key] for key in ("apiVersion", "kind")}]
    body = {"metadata": {"name": name, "namespace": person.name, **metadata}, "spec": spec}
    return await person.client.create(resource, body)


async def test_the_submitter_cannot_be_forged_changed_or_removed(people, tenant):
    alice, hub = await people.named("alice"), await people.named("hub")
    assert submitter(await alice.submit("a", annotations=AS_BOB)) == "alice"
    workload = await alice.reaches("Job", "a", "Admitted", "True/Admitted")
    direct = await alice.create("Workload", "w", {"annotations": AS_BOB}, spec=workload["spec"])
    pod = await make(alice, POD, "p", job_body()["template"]["spec"], labels=QUEUED, annotations=AS_BOB)
    assert [submitter(each) for each in (workload, direct, pod)] == ["alice"] * 3
    for kind, name in (("Job", "a"), ("Workload", "w"), ("Pod", "p")):
        for annotations in (AS_BOB, {keys.SUBMITTER: None}):
            assert submitter(await hub.patch(kind, name, {"metadata": {"annotations": annotations}})) == "alice"
    assert submitter(await tenant.patch("Job", "a", {"metadata": {"annotations": AS_BOB}}, "status")) == "alice"

    assert submitter(await alice.submit("free", queue="", annotations=AS_BOB, suspend=True)) is None
    assert submitter(await alice.patch("Job", "free", {"metadata": {"annotations": AS_BOB}})) is None
    assert submitter(await alice.patch("Job", "free", {"metadata": {"labels": QUEUED}})) == "alice"


async def test_only_front_ends_and_managers_name_the_user(people):
    alice, hub = await people.named("alice"), await people.named("hub")
    manager = await people.named("manager", rule(keys.GROUP, "workloads/status", ("patch",)))
    assert submitter(await hub.submit("for-bob", annotations=AS_BOB)) == "bob"
    assert submitter(await hub.submit("own")) == "hub"
    with pytest.raises(ApiError, match="is not a user's name"):
        await hub.submit("junk", annotations={keys.SUBMITTER: "a\nb"})
    sent = {"labels": {keys.MULTIKUEUE_ORIGIN: "multikueue"}, "annotations": AS_BOB}
    assert submitter(await manager.submit("copy", **sent)) == "bob"
    assert submitter(await manager.submit("no-copy", annotations=AS_BOB)) == "manager"
    assert submitter(await alice.submit("false-copy", **sent)) == "alice"


async def test_what_a_controller_makes_belongs_to_whoever_made_the_original(people):
    alice, bob = await people.named("alice"), await people.named("bob")
    cron, deployer, replicator = [
        await people.named(f"system:serviceaccount:kube-system:{each}-controller")
        for each in ("cronjob", "deployment", "replicaset")
    ]
    nightly = await make(alice, CRON_JOB, "nightly", {"schedule": "@daily", "jobTemplate": {"spec": job_body()}})
    replaced = nightly | {"metadata": nightly["metadata"] | {"annotations": {}}}
    assert submitter(await bob.client.replace(CRON_JOB, replaced)) == "alice"
    assert submitter(await make(cron, JOB, "n-1", job_body(), nightly, labels=QUEUED, annotations=AS_BOB)) == "alice"
    assert submitter(await make(bob, JOB, "n-2", job_body(), nightly, labels=QUEUED)) == "bob"

    pod = job_body()["template"]["spec"] | {"restartPolicy": "Always"}
    spec = {"selector": {"matchLabels": QUEUED}, "template": {"metadata": {"labels": QUEUED}, "spec": pod}}
    deployment = await make(alice, DEPLOYMENT, "web", spec)
    replicas = await make(deployer, REPLICA_SET, "web-1", spec, deployment)
    assert submitter(await make(replicator, POD, "web-1-a", pod, replicas, labels=QUEUED)) == "alice"
    assert submitter(await make(bob, REPLICA_SET, "web-2", spec, deployment)) == "bob"


async def test_a_burst_stops_at_max_waiting(people, tenant):
    alice, bob = await people.named("alice"), await people.named("bob")
    await tenant.create("LocalQueuePolicy", "main", spec={"perUser": {"maxWaiting": 3}})
    await tenant.reaches("LocalQueuePolicy", "main", "Active", "True/Applied")
    answers = await asyncio.gather(*(alice.submit(f"a{n}", 5) for n in range(12)), return_exceptions=True)
    refusals = [each for each in answers if isinstance(each, Forbidden)]
    assert (len(refusals), len(await tenant.list("Job"))) == (9, 3)
    assert "user alice already has 3 jobs waiting in LocalQueue main" in str(refusals[0])
    await bob.submit("b", 5)


async def test_a_budget_holds_and_evicts_and_lists_show_it(people, tenant, plane):
    alice, bob = await people.named("alice"), await people.named("bob")
    spec = {"scope": {"clusterQueue": tenant.name}, "resource": "cpu", "hours": "0.001", "period": "Year"}
    with pytest.raises(Invalid, match="is no time zone"):
        await tenant.create("Budget", tenant.name, spec=spec | {"timeZone": "Europe/Atlantis"})
    with pytest.raises(Invalid, match=r"spec\.hours"):
        await tenant.create("Budget", tenant.name, spec=spec | {"hours": -1})
    await tenant.create("Budget", tenant.name, spec=spec | {"timeZone": "Asia/Kolkata", "whenSpent": "Evict"})
    await tenant.reaches("Budget", tenant.name, "Active", "True/Applied")
    await bob.submit("long", labels={keys.MAX_EXEC_TIME_SECONDS: "60"})
    await alice.submit("open", 4)
    await tenant.reaches("Job", "long", "QuotaReserved", "False/ExceedsBudget")
    await tenant.reaches("Job", "open", "QuotaReserved", "False/HeldByBudget")
    assert (await tenant.reaches("Budget", tenant.name, "Spent", "True/BudgetSpent"))["status"]["left"] == "0"

    async def pykueue(*words):
        flags = "--kubeconfig", str(plane.admin_kubeconfig), "-n", tenant.name
        result = await asyncio.to_thread(CliRunner().invoke, main, [*words, *flags])
        assert result.exit_code == 0, result.output
        return result.stdout

    assert f"ClusterQueue {tenant.name}" in await pykueue("list", "budget")
    for flags, shown, hidden in ((("--mine", "--as", "bob"), "bob", "alice"), (("--user", "alice"), "alice", "bob")):
        listed = await pykueue("list", "workload", *flags)
        assert (shown in listed, hidden in listed) == (True, False)
    explained = await pykueue("explain", "job/open")
    assert all(each in explained for each in ("alice", f"Budget {tenant.name}", "it renews on"))
    await tenant.patch("Budget", tenant.name, {"spec": {"hours": 10}})
    await eventually(lambda: _is_any(tenant.running()))


async def _is_any(found):
    return bool(await found)


async def test_a_cron_job_needs_the_controller_only_to_name_a_submitter_or_a_queue(people, controller):
    alice, spec = await people.named("alice"), {"schedule": "@daily", "jobTemplate": {"spec": job_body()}}
    queued = spec | {"jobTemplate": {"metadata": {"labels": QUEUED}, "spec": job_body()}}
    await make(alice, CRON_JOB, "before", queued)
    await asyncio.to_thread(controller.stop)
    for name in ("claimed", "rewritten"):
        assert submitter(await make(alice, CRON_JOB, name, spec)) is None
    with pytest.raises(ApiError, match=r"cron-queued\.submitter"):
        await make(alice, CRON_JOB, "for-nobody", queued)
    with pytest.raises(ApiError, match=r"cron-queued\.submitter"):
        await alice.client.patch(CRON_JOB, f"{alice.name}/before", {"metadata": {"annotations": None}})
    assert submitter(await alice.client.patch(CRON_JOB, f"{alice.name}/before", {"spec": {"suspend": True}})) == "alice"
    with pytest.raises(ApiError, match=r"changed\.submitter"):
        await make(alice, CRON_JOB, "forged", spec, annotations=AS_BOB)
    controller.start()
    await asyncio.to_thread(controller.wait_until_ready)
    for name, edit in (("claimed", {"metadata": {"annotations": AS_BOB}}), ("rewritten", {"spec": queued})):
        assert submitter(await alice.client.patch(CRON_JOB, f"{alice.name}/{name}", edit)) == "alice"
