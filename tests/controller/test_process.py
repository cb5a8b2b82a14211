"""`pykueue controller` as an operator meets it: what it says when it cannot run, and what `--install` does."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml

from pykueue.api.crds import custom_resource_definitions
from pykueue.api.resources import CRD, MUTATING, VALIDATING
from pykueue.local import ControllerProcess
from pykueue.local.sandbox import free_ports
from tests.support.cluster import eventually
from tests.support.proxy import admin_token, write_kubeconfig


@contextmanager
def running(folder, kubeconfig, *flags, **settings):
    config = {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    config |= {"health": {"healthProbeBindAddress": "0"}, "webhook": {"port": free_ports(1)[0]}, **settings}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "pykueue", "controller", "--config", folder / "config.yaml", *flags]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    with subprocess.Popen(
        command, env=environment | {"KUBECONFIG": str(kubeconfig)}, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def refusal(*args, **settings):
    with running(*args, **settings) as child:
        said = child.stderr.read()
        assert child.wait() == 1
    assert "Traceback" not in said
    return said


@pytest.fixture
def nowhere(tmp_path):
    return write_kubeconfig(
        tmp_path / "kubeconfig", {"server": f"https://127.0.0.1:{free_ports(1)[0]}"}, {"token": "s3cret"}
    )


def test_a_wrong_configuration_names_its_field(tmp_path, nowhere):
    assert "waitForPodsReady.timeout" in refusal(tmp_path, nowhere, waitForPodsReady={"timeout": "-1s"})


def test_missing_credentials_are_one_line(tmp_path):
    assert len(refusal(tmp_path, tmp_path / "absent").splitlines()) == 1


def test_install_refuses_to_give_a_loopback_address_to_a_remote_api_server(tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"server": "https://cluster.invalid"}, {"token": "s3cret"})
    assert "could not reach webhooks on 127.0.0.1" in refusal(tmp_path, kubeconfig, "--install")


def test_an_unreachable_cluster_is_one_line_and_a_retry(tmp_path, nowhere):
    with running(tmp_path, nowhere) as child:
        line = json.loads(child.stderr.readline())
        assert line["level"] == "WARNING"
        assert "will keep trying" in line["message"]
        child.terminate()
        rest = child.stderr.read()
        assert child.wait() == 0
    assert [json.loads(each)["message"] for each in rest.splitlines()] == ["stopped"]
    assert "s3cret" not in line["message"]


@pytest.mark.cluster
def test_a_missing_permission_is_one_line_and_a_retry(tmp_path, plane):
    cluster = {"server": plane.url, "certificate-authority": str(plane.ca_file)}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, {"token": admin_token(plane), "as": "nobody"})
    with running(tmp_path, kubeconfig, "--install") as child:
        said = json.loads(child.stderr.readline())["message"]
        assert "will keep trying" in said
        assert "grant this with a Role or ClusterRole" in said


@pytest.mark.cluster
async def test_install_changes_nothing_if_the_api_server_cannot_call_back(tmp_path, plane, client):
    """The API server does not trust the given certificate, so its call fails as it would through a tunnel."""
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).write_bytes((plane.sandbox.folder / name).read_bytes())
    settings = {
        "webhook": {"port": free_ports(1)[0], "certDir": str(tmp_path)},
        "internalCertManagement": {"enable": False},
    }
    said = await asyncio.to_thread(refusal, tmp_path, plane.controller_kubeconfig, "--install", **settings)
    assert "could not reach the webhooks" in said
    assert [await client.list(resource) for resource in (CRD, MUTATING, VALIDATING)] == [[], [], []]


@pytest.mark.cluster
async def test_installing_again_changes_nothing_and_removes_foreign_hooks(plane, client):
    async def installed():
        return {
            (each["metadata"]["name"], each["metadata"]["generation"]): len(each.get("webhooks", ()))
            for resource in (CRD, MUTATING, VALIDATING)
            for each in await client.list(resource)
        }

    with ControllerProcess(plane) as controller:
        first = await installed()
        assert len(first) == len(custom_resource_definitions()) + 2
        assert controller.stop() == 0
        controller.start()
        controller.wait_until_ready()
        assert await installed() == first

        controller.kill()
        (hooks,) = await client.list(MUTATING)
        hooks["webhooks"].append({**hooks["webhooks"][0], "name": "left.behind.example.com"})
        await client.replace(MUTATING, hooks)
        controller.start()

        async def replaced():
            return "left.behind" not in str(await client.list(MUTATING))

        await eventually(replaced)
