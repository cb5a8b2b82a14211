"""kubectl's exec, attach and port-forward, in both of its protocols, and who may reach the kubelet."""

import asyncio
import http.client
import json
import random
import re
import ssl
import subprocess
import sys

import pytest

from pykueue.kube import connect
from tests.support.executing import ECHO_SERVER, Terminal, echoed, until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(240)]


@pytest.fixture(scope="module")
def server(executing):
    """The port of the pod `server`, which also has a container `shell` to attach to."""
    containers = [
        {"name": "main", "image": "x", "command": [sys.executable, "-c", ECHO_SERVER], "workingDir": "/here"},
        {"name": "shell", "image": "x", "stdin": True},
    ]
    containers[0]["env"] = [{"name": "WHO", "value": "pod"}]
    spec = {"containers": containers, "terminationGracePeriodSeconds": 0}
    executing.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "server"}, "spec": spec})
    executing.admin("wait", "--for=condition=Ready", "pod/server", "--timeout=80s")
    yield int(until(lambda: executing.kubectl("logs", "server").stdout))
    executing.admin("delete", "pod", "server", "--wait=false")


@pytest.mark.parametrize("websockets", ["true", "false"])
def test_kubectl_reaches_into_a_container(executing, server, websockets):
    switches = ("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS")
    env, kubectl = executing.env | dict.fromkeys(switches, websockets), executing.cluster.plane.binary("kubectl")
    run = ("exec", "server", "-c", "main")

    done = executing.kubectl(*run, "--", "sh", "-c", "echo $WHO $PWD; echo oops >&2; exit 4", env=env)
    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (4, "pod /here\n", "oops")
    assert "executable file not found" in executing.kubectl(*run, "--", "no-such-program", env=env).stderr
    data = random.Random(0).randbytes(8 * 2**20)  # more than all buffers on the way hold
    assert executing.kubectl(*run, "-i", "--", "cat", input=data, text=False, env=env).stdout == data

    with Terminal([kubectl, *run, "-it", "--", "sh"], env) as terminal:
        terminal.shows_size_as_it_changes()
        terminal.type("exit 3\n")
        assert terminal.process.wait(60) == 3

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": env}
    with subprocess.Popen([kubectl, "attach", "-qi", "server", "-c", "shell"], **pipes) as attached:
        try:
            attached.stdin.write(b"echo $((6 * 7))\n")
            attached.stdin.flush()
            assert attached.stdout.readline() == b"42\n"
        finally:
            attached.kill()

    with subprocess.Popen([kubectl, "port-forward", "--address=127.0.0.1", "server", f":{server}"], **pipes) as forward:
        try:
            port = int(re.search(rb":(\d+) ", forward.stdout.readline())[1])
            assert [echoed(port, b"one"), echoed(port, data)] == [b"one", data]
        finally:
            forward.kill()


def test_client_libraries_can_exec_over_the_older_websocket_protocol(executing, server):
    async def messages():
        params = [("container", "main"), ("stdout", "true"), ("command", "echo"), ("command", "hi")]
        path = f"/api/v1/namespaces/{executing.namespace}/pods/server/exec"
        async with connect(executing.kubeconfig) as client, client.websocket(path, params, "v4.channel.k8s.io") as peer:
            return [await peer.receive() for _ in range(4)]

    ready, output, status, end = asyncio.run(messages())
    assert (ready, output, json.loads(status[1:])["status"], end) == (b"\x01", b"\x01hi\n", "Success", b"")


def test_the_kubelet_admits_only_the_api_server(executing, server):
    plane = executing.cluster.plane
    port = executing.get("node", "node-1")["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]

    def status_with(*certificate):
        context = ssl.create_default_context(cafile=plane.ca_file)
        if certificate:
            context.load_cert_chain(*(plane.sandbox.folder / name for name in certificate))
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=30)
        try:
            connection.request("GET", f"/containerLogs/{executing.namespace}/server/main")
            return connection.getresponse().status
        except OSError:
            return None
        finally:
            connection.close()

    assert [status_with(), status_with("tls.crt", "tls.key"), status_with("kubelet-client.pem")] == [None, None, 200]
