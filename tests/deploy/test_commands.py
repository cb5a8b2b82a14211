"""`pykueue install`, `version` and `uninstall`, one after the other on one cluster."""

import asyncio
import contextlib
import json

import pytest
import yaml
from click.testing import CliRunner

from pykueue.api import keys, names
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.resources import CONFIG_MAP, CRD, DEPLOYMENT, MUTATING, SECRET, SERVICE_ACCOUNT
from pykueue.cli import main
from pykueue.clusters.objects import MADE_BY
from pykueue.deploy.installing import installed
from pykueue.install.crds import put
from pykueue.kube import ApiError
from pykueue.local.binaries import DEFAULT_KUBERNETES
from tests.support.cluster import Tenant, eventually, job_body

CONTROLLER, SETTINGS = f"kueue-system/{names.CONTROLLER}", f"kueue-system/{names.SETTINGS}"
QUEUES = f"clusterqueues.{keys.GROUP}"
KUEUES_CONFIG = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, manageJobsWithoutQueueName: true}"


@pytest.fixture
def pykueue(plane):
    async def run(*arguments, fails=False, input=None):
        words = [*map(str, arguments), f"--kubeconfig={plane.admin_kubeconfig}"]
        result = await asyncio.to_thread(CliRunner().invoke, main, words, input=input, catch_exceptions=False)
        assert result.exit_code == fails, result.output
        return result.output

    return run


async def serve(client, group, kind):
    """Another project's kind, with no schema."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    plural = f"{kind.lower()}s"
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}
    await put(client, CRD, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})


async def or_none(request):
    with contextlib.suppress(ApiError):
        return await request


async def kinds_installed(client):
    return {resource.kind for resource, _ in await installed(client)}


@pytest.mark.cluster
async def test_taking_over_upgrading_and_uninstalling(client, pykueue, tmp_path):
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "manager", "image": "kueue"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    await client.apply(DEPLOYMENT, CONTROLLER, {"spec": spec}, manager="kueue")
    await client.apply(CONFIG_MAP, SETTINGS, {"data": {names.CONFIG_KEY: KUEUES_CONFIG}}, manager="kueue")
    assert "is Kueue's, so nothing was changed" in await pykueue("install", "--image=one", fails=True)
    assert "is Kueue's, so nothing was changed" in await pykueue("uninstall", fails=True)
    assert "Kueue Controller Manager Image: kueue\n" in await pykueue("version")
    await client.delete(DEPLOYMENT, CONTROLLER)

    (values := tmp_path / "values.yaml").write_text(
        "{replicas: 0, certManager: {enabled: true}, serviceMonitor: {enabled: true}}"
    )
    assert "does not serve Issuer" in await pykueue("install", "--image=one", "-f", values, fails=True)
    assert await client.list(CRD) == []
    for group, kind in (
        ("cert-manager.io", "Issuer"),
        ("cert-manager.io", "Certificate"),
        ("monitoring.coreos.com", "ServiceMonitor"),
    ):
        await serve(client, group, kind)
    assert "not ready within 0.1 s" in await pykueue(
        "install", "--image=one", "-f", values, "--serve-v1beta1", "--timeout=100ms", fails=True
    )
    assert {"Certificate", "ServiceMonitor", "APIService"} <= await kinds_installed(client)

    upgrade = {
        obj["kind"]: obj
        for obj in yaml.load_all(await pykueue("install", "--image=two", "--dry-run=server"), yaml.CSafeLoader)
    }
    assert upgrade["Deployment"]["spec"]["replicas"] == 0
    assert "manageJobsWithoutQueueName: true" in upgrade["ConfigMap"]["data"][names.CONFIG_KEY]
    facts = json.loads(await pykueue("version", "-o", "json"))
    assert (facts["controllerImage"], facts["covered"]) == ("one", True)
    assert f"tested on Kubernetes {DEFAULT_KUBERNETES}." in facts["support"]

    assert "add `-n kueue-system`" in await pykueue("install", "--image=two", "-n=other", fails=True)
    values.write_text("tolerations: [{operator: Sometimes}]")
    assert "so nothing was applied" in await pykueue("install", "-f", values, fails=True)
    values.write_text("replicas: 3")
    await pykueue("install", "-f", values, "--no-wait")
    assert {"Certificate", "Issuer", "ServiceMonitor"} <= await kinds_installed(client)
    assert "but the image r:9.9.9 is 9.9.9" in await pykueue("install", "--image=r:9.9.9", fails=True)

    async def roll_out():
        deployment = await client.get(DEPLOYMENT, CONTROLLER)
        status = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 3)
        status["observedGeneration"] = deployment["metadata"]["generation"]
        await client.patch(DEPLOYMENT, CONTROLLER, {"status": status}, subresource="status")

    await roll_out()
    assert "calls no webhook of ours" in await pykueue("install", "--timeout=1s", fails=True)

    await client.patch(DEPLOYMENT, CONTROLLER, {"metadata": {"labels": {names.VERSION_LABEL: "9.9.9"}}})
    assert "but the image one is 9.9.9" in await pykueue("install", fails=True)
    flavors = await client.get(CRD, f"resourceflavors.{keys.GROUP}")
    for version in flavors["spec"]["versions"]:
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["newer"] = {"type": "string"}
    await client.replace(CRD, flavors)

    async def newer_field():
        made = await client.apply(ResourceFlavor.resource, "new", {"spec": {"newer": "a"}}, manager="tests")
        return made["spec"].get("newer")

    await eventually(lambda: or_none(newer_field()), "a")
    assert "- ResourceFlavor new: spec.newer" in await pykueue("install", "--image=older", fails=True)
    await client.delete(ResourceFlavor.resource, "new")
    await pykueue("install", "--image=older", "-f", values, "--reset-values", "--no-wait")
    assert not {"Certificate", "Issuer", "ServiceMonitor"} & await kinds_installed(client)
    assert (await client.get(DEPLOYMENT, CONTROLLER))["spec"]["replicas"] == 3
    assert (await client.get(CRD, QUEUES))["spec"]["conversion"]["strategy"] == "Webhook"

    tenant = Tenant(client)
    await tenant.create("Namespace", tenant.name)
    await tenant.create("ClusterQueue", "q", {"finalizers": [keys.RESOURCE_IN_USE]}, spec={})
    held = {"labels": {keys.MANAGED: "true"}, "finalizers": [keys.MANAGED, "example.com/theirs"]}
    await tenant.create("Pod", "p", held, spec=job_body()["template"]["spec"])

    async def finalizers():
        return [
            (await tenant.get(*each))["metadata"].get("finalizers") for each in (("ClusterQueue", "q"), ("Pod", "p"))
        ]

    gates = {"schedulingGates": [{"name": keys.ELASTIC_JOB}, {"name": keys.TOPOLOGY}]}
    template = {"spec": job_body()["template"]["spec"] | gates}
    await tenant.create("Pod", "gated", spec=template["spec"])
    for name in ("runs", "waits"):
        job = await tenant.create("Job", name, spec=job_body(template=template, suspend=name == "waits"))
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
        await tenant.create("Workload", name, {"ownerReferences": [owner]}, spec={"podSets": [{"template": template}]})
    admission = {"clusterQueue": "q", "podSetAssignments": [{"name": "main"}]}
    await tenant.patch("Workload", "runs", {"status": {"admission": admission}}, "status")
    for resource in (SECRET, SERVICE_ACCOUNT):
        await client.apply(resource, "kueue-system/joined", {"metadata": {"labels": MADE_BY}}, manager="tests")
    for flags in ((), ("--check",)):
        said = await pykueue("uninstall", *flags, fails=True)
        assert f"- Job {tenant.name}/runs: pykueue stop workload runs -n {tenant.name}\n" in said
        assert "waits" not in said

    assert f"delete Deployment {CONTROLLER}\n" in await pykueue("uninstall", "--dry-run", "--force")
    assert "is still there, so nothing was changed" in await pykueue("uninstall", "--leftovers", fails=True)
    assert "Aborted" in await pykueue("uninstall", "--delete-queues", "--force", input="n\n", fails=True)
    assert len(await client.list(MUTATING)) == 1
    await pykueue("uninstall", "--keep-finalizers")
    assert (await installed(client), await client.list(MUTATING)) == ([], [])
    assert (await client.get(CRD, QUEUES))["spec"]["conversion"] == {"strategy": "None"}
    assert await finalizers() == [[keys.RESOURCE_IN_USE], held["finalizers"]]
    assert await client.find(SECRET, "kueue-system/joined")
    assert f"Job {tenant.name}/runs keeps our scheduling gate" in await pykueue("uninstall", "--force")
    assert not (await tenant.get("Job", "waits"))["spec"]["template"]["spec"].get("schedulingGates")
    assert not (await tenant.get("Pod", "gated"))["spec"].get("schedulingGates")
    assert [await client.list(resource, "kueue-system") for resource in (SECRET, SERVICE_ACCOUNT)] == [[], []]
    assert await finalizers() == [None, ["example.com/theirs"]]
    await pykueue("uninstall", "--delete-queues", "--yes", "--force")

    async def groups():
        return {crd["spec"]["group"] for crd in await client.list(CRD)}

    await eventually(groups, {"cert-manager.io", "monitoring.coreos.com"})
    said = await pykueue("install", "--image=one", "--no-wait")
    assert "`pykueue migrate FILE`" in said and "--serve-v1beta1" in said


def test_version_without_a_cluster_still_gives_our_own(tmp_path):
    alone = CliRunner().invoke(main, ["version", "--client"])
    failed = CliRunner().invoke(
        main, ["version"], env={"KUBECONFIG": str(tmp_path / "absent"), "KUBERNETES_SERVICE_HOST": None}
    )
    assert alone.stdout.startswith("Client Version: ")
    assert (alone.exit_code, failed.exit_code, failed.stdout) == (0, 1, alone.stdout)
    assert "found no kubeconfig" in failed.stderr
