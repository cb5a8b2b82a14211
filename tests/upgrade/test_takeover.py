"""One cluster's life: it is Kueue's and stores v1beta1, is taken over and migrated, drops v1beta1, and goes back.

Each stage is a fixture that builds on the one before. Kueue is stood in for by what it leaves in a cluster.
"""

import asyncio
import dataclasses
import json
import re

import pytest
import yaml
from click.testing import CliRunner

from pykueue.api import keys, names
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import CONFIG_MAP, CRD, DEPLOYMENT
from pykueue.api.v1beta1.definitions import (
    conversion_route,
    definitions_serving_v1beta1,
    served_versions,
    stored_versions,
)
from pykueue.api.workload import Workload
from pykueue.cli import main
from pykueue.install.crds import installed_crds, put
from pykueue.install.webhooks import NAMES
from pykueue.kube import ApiError, Invalid, connect
from pykueue.local import ControlPlane
from pykueue.upgrade import stored
from tests.support.cluster import RESOURCES, condition, eventually, job_body
from tests.upgrade.controllers import Controller

pytestmark = pytest.mark.cluster

KUEUES_SERVICE = {"service": {"namespace": "kueue-system", "name": "kueue-webhook-service", "path": "/convert"}}
QUOTA = [{"coveredResources": ["cpu"], "flavors": [{"name": "f", "resources": [{"name": "cpu", "nominalQuota": "2"}]}]}]
POD_SETS = [{"name": "main", "count": 1, "template": job_body()["template"]}]
WAITING = [f"default/w{n}" for n in range(5)]
GOLD = {"priority": 5, "priorityClassName": "gold", "priorityClassSource": "scheduling.k8s.io/priorityclass"}
KUEUES_OBJECTS = [
    ("ResourceFlavor", "f", {}),
    ("ClusterQueue", "team", {"cohort": "all", "namespaceSelector": {}, "resourceGroups": QUOTA}),
    ("ClusterQueue", "checked", {"cohort": "all", "admissionChecks": ["a", "b"]}),
    ("ClusterQueue", "faulty", {"fairSharing": {"weight": "7"}}),
    ("LocalQueue", "default/main", {"clusterQueue": "team"}),
    ("Workload", "default/admitted", {"queueName": "main", "podSets": POD_SETS, **GOLD}),
    *(("Workload", key, {"queueName": "absent", "podSets": POD_SETS}) for key in WAITING),
]


def at(version, resource):
    return dataclasses.replace(resource, version=version)


def on(plane, work):
    async def connected():
        async with connect(plane.admin_kubeconfig) as client:
            return await work(client)

    return asyncio.run(connected())


def pykueue(plane, *arguments):
    return CliRunner().invoke(main, [*arguments, f"--kubeconfig={plane.admin_kubeconfig}"], catch_exceptions=False)


def doctors_complaints(plane):
    findings = json.loads(pykueue(plane, "doctor", "-o", "json").stdout)["findings"]
    complaints = [each for each in findings if each["level"] != "ok" and each["topic"] != "Kubernetes"]
    return "\n".join(f"{each['level']}: {each['message']}" for each in complaints)


async def install_kueues_crds(client, *versions):
    """The first version is stored. No Service exists, so every conversion fails, as it does once Kueue has gone."""
    for crd in definitions_serving_v1beta1(KUEUES_SERVICE):
        spec = crd["spec"]
        if spec["group"] == "kueue.x-k8s.io":
            kept = (each for each in spec["versions"] if each["name"] in versions)
            spec["versions"] = [each | {"storage": each["name"] == versions[0]} for each in kept]
            await put(client, CRD, crd)

    async def established():
        return {condition(crd, "Established") for crd in await installed_crds(client)}

    await eventually(established, {"True/InitialNamesAccepted"})


async def forbid_weights(client):
    """A rule of the cluster's own, which is younger than the ClusterQueue `faulty`."""
    rule = {"apiGroups": ["*"], "apiVersions": ["v1beta2"], "resources": ["clusterqueues"], "operations": ["UPDATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "!has(object.spec.fairSharing)", "reason": "Forbidden"}],
    }
    binding = {"policyName": "no-weights", "validationActions": ["Deny"]}
    for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
        resource = await client.discover("admissionregistration.k8s.io", "v1", kind)
        await client.create(resource, {"metadata": {"name": "no-weights"}, "spec": spec})


async def outcome(request):
    try:
        await request
    except ApiError as error:
        return error.message
    return "done"


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
async def client(plane):
    async with connect(plane.admin_kubeconfig) as client:
        yield client


@pytest.fixture(scope="module")
def kueues(plane):
    async def set_up(client):
        await install_kueues_crds(client, "v1beta1")
        writes = (
            client.apply(at("v1beta1", RESOURCES[kind]), key, {"spec": spec}, manager="gitops")
            for kind, key, spec in KUEUES_OBJECTS
        )
        await asyncio.gather(*writes)
        await install_kueues_crds(client, "v1beta2", "v1beta1")
        await forbid_weights(client)

    on(plane, set_up)


@pytest.fixture(scope="module")
def taken_over(plane, kueues):
    with Controller(plane, "--install") as controller:
        yield controller


@pytest.fixture(scope="module")
def migrated(plane, taken_over):
    on(plane, lambda client: client.patch(ClusterQueue.resource, "faulty", {"spec": {"fairSharing": None}}))
    result = pykueue(plane, "migrate")
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def retired(plane, taken_over, migrated):
    late = {"spec": {"clusterQueue": "team"}}
    on(plane, lambda client: client.apply(at("v1beta1", LocalQueue.resource), "default/late", late, manager="gitops"))
    taken_over.kill()
    with Controller(plane, "--install", "--no-serve-v1beta1") as controller:
        yield controller


def test_the_doctor_reads_kueues_settings_from_its_deployment(plane, kueues):
    metadata = {"namespace": "kueue-system", "name": names.CONTROLLER}
    config = {"apiVersion": "config.kueue.x-k8s.io/v1beta1", "kind": "Configuration", "queueVisibility": {"a": 1}}
    pod = {
        "containers": [{"name": "manager", "image": "kueue", "args": ["--feature-gates=PartialAdmision=false"]}],
        "volumes": [{"name": "config", "configMap": {"name": names.CONTROLLER}}],
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}}

    async def deploy(client):
        await client.create(CONFIG_MAP, {"metadata": metadata, "data": {names.CONFIG_KEY: yaml.safe_dump(config)}})
        await client.create(DEPLOYMENT, {"metadata": metadata, "spec": spec})

    on(plane, deploy)
    result = pykueue(plane, "doctor")
    on(plane, lambda client: client.delete(DEPLOYMENT, f"kueue-system/{names.CONTROLLER}"))
    assert result.exit_code == 1
    for said in ("This cluster is Kueue's", "[PartialAdmision]", "queueVisibility", "stored as v1beta1", "conversion"):
        assert said in result.stdout


def test_a_replica_that_needs_its_own_conversions_is_ready_for_them_before_its_caches(plane, kueues):
    with Controller(plane) as controller:
        assert '"ready"' not in controller.log.read_text()


async def test_taking_over_converts_what_kueue_stored_and_keeps_serving_v1beta1(client, taken_over):
    async def admitted():
        return condition(await client.get(at("v1beta1", Workload.resource), "default/admitted"), "Admitted")

    await eventually(admitted, "True/Admitted")
    assert (await client.get(at("v1", ClusterQueue.resource), "team"))["spec"]["cohortName"] == "all"


async def test_the_rules_of_the_current_version_hold_at_v1beta1(client, taken_over):
    old = at("v1beta1", Workload.resource)
    for change in ({"priorityClassName": "silver"}, {"priorityClassName": None}, {"priorityClassSource": ""}):
        with pytest.raises(Invalid, match="while quota is held"):
            await client.patch(old, "default/admitted", {"spec": change})
    await client.patch(old, "default/admitted", {"spec": {"priority": 6}})


async def test_reading_editing_and_writing_at_v1beta1_erases_nothing(client, taken_over):
    gate = {"name": "g", "position": "Open", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    spec = {"podSets": POD_SETS, "preemptionGates": [{"name": "g"}]}
    await client.apply(at("v1", Workload.resource), "default/gated", {"spec": spec}, manager="user")
    await client.patch(
        Workload.resource, "default/gated", {"status": {"preemptionGates": [gate]}}, subresource="status"
    )

    old = at("v1beta1", Workload.resource)
    seen = await client.get(old, "default/gated")
    assert "preemptionGates" not in seen["spec"] | seen["status"]

    async def replace():
        seen = await client.get(old, "default/gated")
        return await outcome(client.replace(old, seen | {"spec": seen["spec"] | {"priority": 7}}))

    await eventually(replace, "done")
    await client.patch(
        old, "default/gated", {"status": {"accumulatedPastExexcutionTimeSeconds": 9}}, subresource="status"
    )
    await client.apply(old, "default/gated", {"spec": {"maximumExecutionTimeSeconds": 60}}, manager="other")

    now = await client.get(Workload.resource, "default/gated")
    assert (now["spec"]["priority"], now["spec"]["preemptionGates"]) == (7, [{"name": "g"}])
    assert now["status"]["preemptionGates"] == [gate]
    assert keys.NEWER_FIELDS not in now["metadata"].get("annotations", {})


def test_v1beta1_cannot_be_dropped_before_the_migration(plane, taken_over):
    controller = Controller(plane, "--install", "--no-serve-v1beta1")
    with pytest.raises(Exception, match="until `pykueue migrate` has run"), controller:
        pass


async def test_an_interrupted_migration_goes_on_where_it_stopped(client, taken_over, monkeypatch):
    def interrupt(tally):
        if tally.kind == "Workload" and tally.seen == 4:
            raise InterruptedError

    async def tallies(**options):
        return {each.kind: each for each in await stored.migrate(client, lambda _: None, **options)}

    monkeypatch.setattr("pykueue.kube.client.PAGE_SIZE", 2)
    whole = (await tallies(dry_run=True))["Workload"]
    assert whole.rewritten == whole.seen > 4
    with pytest.raises(InterruptedError):
        await stored.migrate(client, interrupt)
    assert "v1beta1" in stored_versions(await client.get(CRD, "workloads.kueue.x-k8s.io"))

    rest = await tallies()
    assert rest["Workload"].rewritten == whole.seen - 4
    assert [line.partition(":")[0] for line in rest["ClusterQueue"].refused] == ["ClusterQueue faulty"]
    unfinished = [crd["spec"]["names"]["kind"] for crd in await installed_crds(client) if stored_versions(crd)[1:]]
    assert unfinished == ["ClusterQueue"]


async def test_a_migrated_cluster_stores_one_version_and_managers_keep_what_they_own(client, migrated):
    crds = await installed_crds(client)
    assert {tuple(stored_versions(crd)) for crd in crds} == {("v1beta2",)}
    assert not any(keys.MIGRATED_UP_TO in crd["metadata"].get("annotations", {}) for crd in crds)
    strategy = {"admissionChecksStrategy": {"admissionChecks": [{"name": "b"}]}}
    queue = await client.apply(at("v1", ClusterQueue.resource), "checked", {"spec": strategy}, manager="gitops")
    assert "cohortName" not in queue["spec"]
    assert queue["spec"]["admissionChecksStrategy"] == strategy["admissionChecksStrategy"]


async def test_without_v1beta1_all_is_readable_and_applicable_with_no_webhook(client, retired):
    crds = await installed_crds(client)
    assert {(*served_versions(crd), *conversion_route(crd)) for crd in crds} == {("v1", "v1beta2")}
    assert (await client.get(ClusterQueue.resource, "team"))["spec"]["cohortName"] == "all"
    assert (await client.get(Workload.resource, "default/admitted"))["spec"]["priorityClassRef"]["name"] == "gold"
    await client.apply(LocalQueue.resource, "default/late", {"spec": {"stopPolicy": "Hold"}}, manager="user")


async def test_the_doctor_tells_a_working_controller_from_a_dead_one(plane, retired):
    async def problems():
        return re.findall("problem: .*", await asyncio.to_thread(doctors_complaints, plane))

    await eventually(problems, [])  # the API server takes a moment to find the APIServices at their new port
    retired.kill()
    assert (await problems())[0].startswith("problem: A dry run at v1beta2 failed")


def test_migrate_mends_what_was_written_at_v1_for_a_kueue_that_has_no_v1(plane, retired):
    def apply(version, manager, spec):
        return on(
            plane,
            lambda client: outcome(
                client.apply(at(version, LocalQueue.resource), "default/new", {"spec": spec}, manager=manager)
            ),
        )

    async def go_back(client):
        for resource in NAMES:
            await client.delete(resource, NAMES[resource])
        await install_kueues_crds(client, "v1beta2", "v1beta1")

    assert apply("v1", "user", {"clusterQueue": "team"}) == "done"
    retired.kill()
    on(plane, go_back)
    assert "problem: Server-side apply fails on LocalQueue default/new" in doctors_complaints(plane)
    result = pykueue(plane, "migrate")
    assert result.exit_code == 0, result.output
    assert apply("v1beta2", "kueue", {"stopPolicy": "Hold"}) == "done"
    assert "Server-side apply" not in doctors_complaints(plane)
