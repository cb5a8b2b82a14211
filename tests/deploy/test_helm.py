"""One release of the chart, from `helm install` to `helm uninstall`. The test runs what the pods would."""

import asyncio
import subprocess
import sys

import pytest
import yaml

from pykueue.api import keys, names
from pykueue.api.resources import API_SERVICE, CONFIG_MAP, CRD, DEPLOYMENT, MUTATING, VALIDATING
from pykueue.deploy.objects import key_of, resource_of
from pykueue.install.api_services import API_SERVICES
from pykueue.install.webhooks import NAMES
from pykueue.local import ControllerProcess
from tests.support.cluster import Tenant, eventually
from tests.support.confined import as_in_a_pod, kubeconfig_of
from tools.generate import CHART

pytestmark = pytest.mark.cluster

WORKLOADS = f"workloads.{keys.GROUP}"


async def test_a_release_queues_jobs_survives_upgrades_and_leaves_nothing_in_the_way(plane, client, helm):
    home = Tenant(client)
    await home.create("Namespace", home.name, {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})

    async def release(*arguments):
        return await asyncio.to_thread(
            helm, *arguments, "-n", home.name, "--qps=1000", "--kubeconfig", plane.admin_kubeconfig
        )

    async def callbacks():
        hooks = [(await client.get(resource, name)).get("webhooks") for resource, name in NAMES.items()]
        return hooks, [(await client.get(API_SERVICE, name))["spec"].get("caBundle") for name in API_SERVICES]

    async def conversion():
        return (await client.get(CRD, WORKLOADS))["spec"]["conversion"]

    assert "pykueue doctor" in await release("install", "pykueue", CHART, "--set=image=one,serveV1beta1=true")
    deployment = await client.get(DEPLOYMENT, f"{home.name}/{names.CONTROLLER}")
    await home.create("Pod", "restricted", spec=deployment["spec"]["template"]["spec"])

    config = yaml.safe_load((await client.get(CONFIG_MAP, f"{home.name}/{names.SETTINGS}"))["data"][names.CONFIG_KEY])
    account = await kubeconfig_of(plane, client, home.name, names.CONTROLLER)
    with as_in_a_pod(ControllerProcess(plane, config), account) as controller:
        tenant = await Tenant(client).set_up()
        await tenant.create("LocalQueue", "default", spec={"clusterQueue": tenant.name})

        async def is_claimed_and_trusted():
            hooks, bundles = await callbacks()
            return tenant.name in str(hooks) and set(bundles) == {hooks[0][0]["clientConfig"]["caBundle"]}

        await eventually(is_claimed_and_trusted)
        await tenant.submit("runs", 4, queue=None)
        await eventually(tenant.running, {"runs"})
        await tenant.submit("waits", 4)
        await tenant.reaches("Job", "waits", "QuotaReserved", "False/WaitingForQuota")

        before = await callbacks()
        await client.patch(MUTATING, NAMES[MUTATING], {"webhooks": None})  # as a forced upgrade would
        await eventually(callbacks, before)
        assert controller.stop() == 0

    converting = await conversion()
    assert converting["webhook"]["clientConfig"]["caBundle"] == before[1][0]
    await release("upgrade", "pykueue", CHART, "--set=image=two")
    assert (await callbacks(), await conversion()) == (before, converting)
    await release("upgrade", "pykueue", CHART, "--set=image=two,serveV1beta1=false", "--server-side=false")
    assert await conversion() == {"strategy": "None"}

    uninstalling = asyncio.create_task(release("uninstall", "pykueue"))
    for hook in ("pykueue-uninstall-check", "pykueue-cleanup"):
        await run_the_hook(plane, home, hook)
    await uninstalling
    assert [await client.list(resource) for resource in (MUTATING, VALIDATING)] == [[], []]
    assert not {each["metadata"]["name"] for each in await client.list(API_SERVICE)} & set(API_SERVICES)
    kept = [await tenant.get("ClusterQueue", tenant.name), *await tenant.list("Workload")]
    assert [each["metadata"].get("finalizers") for each in kept] == [None] * 3
    assert await tenant.running() == {"runs"}


def drift(rendered, live, path):
    """The rendered values that the live object does not have."""
    if isinstance(rendered, dict) and isinstance(live, dict):
        return [each for name, value in rendered.items() for each in drift(value, live.get(name), f"{path}.{name}")]
    if isinstance(rendered, list) and isinstance(live, list) and len(rendered) == len(live):
        return [each for pair in zip(rendered, live, strict=True) for each in drift(*pair, f"{path}[]")]
    return [] if rendered == live else [path]


async def test_a_rendered_chart_upgrades_with_kubectl_and_shows_no_drift(plane, client, helm, tmp_path):
    kubectl = [plane.binary("kubectl"), f"--kubeconfig={plane.admin_kubeconfig}", f"--cache-dir={tmp_path}"]
    for values in ("image=one", "image=two,serveV1beta1=true"):
        text = helm("template", "pykueue", CHART, "-n=kueue-system", "--kube-version=1.34.0", f"--set={values}")
        await asyncio.to_thread(subprocess.run, [*kubectl, "apply", "-f-"], input=text, text=True, check=True)
        for obj in filter(None, yaml.load_all(text, yaml.CSafeLoader)):
            assert drift(obj, await client.get(resource_of(obj), key_of(obj)), key_of(obj)) == []


async def run_the_hook(plane, home, name):
    async def is_there():
        return not await home.is_gone("Job", name)

    await eventually(is_there)
    pod = (await home.get("Job", name))["spec"]["template"]["spec"]
    await home.create("Pod", f"{name}-is-restricted", spec=pod)
    account = await kubeconfig_of(plane, home.client, home.name, pod["serviceAccountName"])
    command = [sys.executable, "-m", "pykueue", *pod["containers"][0]["args"], f"--kubeconfig={account}"]
    await asyncio.to_thread(subprocess.run, command, check=True)
    await home.finish(name)
