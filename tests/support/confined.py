"""Running the controller with the rights of the chart's ServiceAccount, so that cluster tests also prove those."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from pathlib import Path

import pytest
import yaml

from pykueue.api import names
from pykueue.api.config.document import ConfigurationError, read_documents
from pykueue.cli import main
from pykueue.deploy.objects import binding, key_of, resource_of, role, rule
from pykueue.deploy.rbac import rights
from pykueue.deploy.templating import render
from pykueue.deploy.values import values_of
from pykueue.install.addresses import VISIBILITY_SERVICE
from pykueue.install.crds import ensure_namespace
from pykueue.kube import Request, connect
from pykueue.local import ControllerProcess, ControlPlane
from pykueue.local.sandbox import LOOPBACK, Sandbox
from tests.support.proxy import write_kubeconfig

_REFUSAL = "grant this with a Role or ClusterRole"


def confine_every_controller(patch, *, deployed):
    """`deployed` installs the manifests and drops `--install`. Otherwise the account also gets what that flag needs."""
    start, close, restart = ControllerProcess.start, Sandbox.close, ControlPlane.restart_api_server
    restarted = set()

    @wraps(start)
    def start_confined(controller):
        if "--install" in controller._flags:
            with ThreadPoolExecutor() as thread, suppress(ConfigurationError):  # which the controller is to report
                thread.submit(asyncio.run, _confine(controller, deployed)).result()  # this thread may have a loop
        start(controller)

    @wraps(restart)
    def note_restart(plane):
        restarted.add(plane.sandbox)  # an API server refuses everything until it has loaded the roles
        restart(plane)

    def close_unless_refused(sandbox):
        logs = "".join(log.read_text() for log in sandbox.folder.glob("controller-*.log"))
        close(sandbox)
        refused = [line for line in logs.splitlines() if _REFUSAL in line and "system:serviceaccount:" in line]
        assert sandbox in restarted or not refused, f"add the right to src/pykueue/deploy/rights.py: {refused[0]}"

    patch.setattr(ControllerProcess, "start", start_confined)
    patch.setattr(ControlPlane, "restart_api_server", note_restart)
    patch.setattr(Sandbox, "close", close_unless_refused)


def as_in_a_pod(controller, kubeconfig):
    kubeconfig.replace(controller._plane.controller_kubeconfig)
    controller._flags.remove("--install")
    return controller


async def _confine(controller, deployed):
    config = yaml.safe_load(controller._config_file.read_text())
    namespace = config.get("namespace", "kueue-system")
    files = [Path(flag.partition("=")[2]) for flag in controller._flags if flag.startswith("--job-kind=")]
    described = [document for path in files for document in read_documents(path)]
    values = values_of({"image": "unused", "replicas": 0, "config": config, "jobKinds": described}, "values", namespace)
    dot = values.dot(namespace)
    if deployed:
        objects = [_on_loopback(obj, controller.webhook_port) for obj in values.manifests(namespace)]
    else:
        objects = render([*rights(), *_as_role("installer", _INSTALLING)], dot)
    async with connect(controller._plane.admin_kubeconfig) as client:
        await ensure_namespace(client, namespace)
        for obj in (*objects, *render(_as_role("external", _external(config)), dot)):
            await client.apply(resource_of(obj), key_of(obj), obj, manager="tests")
        kubeconfig = await kubeconfig_of(controller._plane, client, namespace, names.CONTROLLER)
    kubeconfig.replace(controller._plane.controller_kubeconfig)
    if deployed:
        controller._flags.remove("--install")


async def kubeconfig_of(plane, client, namespace, account):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    token = yaml.safe_load(await client.read(Request("POST", path, body=b"{}")))["status"]["token"]
    cluster = {"server": plane.url, "certificate-authority": str(plane.ca_file)}
    return write_kubeconfig(plane.sandbox.folder / f"{namespace}-{account}.kubeconfig", cluster, {"token": token})


_INSTALLING = [
    rule("", "namespaces services", ("get", "create", "patch")),
    rule("apiextensions.k8s.io", "customresourcedefinitions", ("get", "create", "update")),
    rule("apiregistration.k8s.io", "apiservices", ("create", "update", "delete")),
    rule("admissionregistration.k8s.io", "*", ("get", "create", "update", "delete")),
]


def _external(config):
    """What an administrator adds for kinds that only the Configuration names."""
    remote = [each["name"] for each in config.get("multiKueue", {}).get("externalFrameworks", ())]
    for name in (*config.get("integrations", {}).get("externalFrameworks", ()), *remote):
        kind, _, group = name.lower().split(".", 2)
        yield rule(group, f"{kind}s", ("get", "list", "watch") if name in remote else ("get",))
        if name in remote:
            yield rule(group, f"{kind}s/status", ("patch",))


def _as_role(name, rules):
    return [role(name, list(rules)), binding(name, name, names.CONTROLLER)]


def _on_loopback(obj, port):
    """No pod runs, so the aggregated APIs lead to the process instead."""
    if obj["kind"] == "APIService":
        obj["spec"]["service"]["port"] = port
    elif (obj["kind"], obj["metadata"]["name"]) == ("Service", VISIBILITY_SERVICE):
        obj["spec"] = {"type": "ExternalName", "externalName": LOOPBACK}
    return obj


if __name__ == "__main__":  # in place of `python -m pykueue`, for a test that runs `up`
    confine_every_controller(pytest.MonkeyPatch(), deployed=False)
    main()
