"""A cluster that runs its pods' commands, and users who have only the shipped user role in one namespace."""

import asyncio
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import termios
import threading
import time
from contextlib import contextmanager, suppress

import yaml

from pykueue.client import cluster_queue, local_queue
from pykueue.local import LocalCluster
from pykueue.local.binaries import ensure_binaries

PATIENCE = 90


def until(read, what="the condition"):
    """The first true value of `read()`."""
    deadline = time.monotonic() + PATIENCE
    while not (found := read()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class User:
    """A user, and a namespace of the same name. Its LocalQueue `default` leads to a ClusterQueue of that name too."""

    def __init__(self, cluster, cpu=16, memory="64Gi", gpu=4, **queue):
        self.cluster = cluster
        self.name = self.namespace = f"u{secrets.token_hex(4)}"
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = self.name
        config["contexts"][0]["context"]["namespace"] = self.namespace
        self.kubeconfig = cluster.kubeconfig.with_name(f"{self.name}.kubeconfig")
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self.env = {**os.environ, "KUBECONFIG": str(self.kubeconfig)}
        binding = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "user"},
            "roleRef": {"kind": "ClusterRole", "name": "kueue-batch-user-role"},
            "subjects": [{"kind": "User", "name": self.name}],
        }
        self.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}},
            binding,
            cluster_queue(self.name, {"default": {"cpu": cpu, "memory": memory, "nvidia.com/gpu": gpu}}, **queue),
            local_queue("default", self.name),
        )
        self.admin("wait", "--for=condition=Active", "localqueue/default", f"--timeout={PATIENCE}s")
        until(lambda: self.kubectl("auth", "can-i", "create", "jobs").returncode == 0, "the user's role")

    def tenant(self, **queue):
        """Another user, with a namespace and quota (`cpu`, `memory`, `gpu`) and other arguments of `cluster_queue`."""
        return User(self.cluster, **queue)

    def pykueue(self, *args, **options):
        return self._run([sys.executable, "-m", "pykueue", *args], **options)

    def kubectl(self, *args, **options):
        return self._run([self.cluster.plane.binary("kubectl"), *args], **options)

    def admin(self, *args, **options):
        """The output of kubectl as the administrator, in the user's namespace. It must succeed."""
        done = self.kubectl("--kubeconfig", self.cluster.kubeconfig, "-n", self.namespace, *args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, *manifests):
        """Create objects as the administrator."""
        self.admin("create", "--validate=false", "-f", "-", input="".join(map(json.dumps, manifests)))

    def get(self, *args):
        return json.loads(self.admin("get", *args, "-o", "json"))

    def _run(self, command, **options):
        self.cluster.check()
        options = {"env": self.env, "text": True, "timeout": PATIENCE, "capture_output": True, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([str(word) for word in command], **options)


@contextmanager
def executing_cluster():
    """The cluster's first user. The kubelet has a thread of its own, so tests may block."""
    ensure_binaries()
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    cluster = LocalCluster(execute=True, roles=True)
    asyncio.run_coroutine_threadsafe(cluster.__aenter__(), loop).result()
    try:
        yield User(cluster)
    finally:
        asyncio.run_coroutine_threadsafe(cluster.__aexit__(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


ECHO_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as peer:
        peer.sendall(peer.makefile("rb").read())
"""


def echoed(port, data):
    """What `ECHO_SERVER` answers, which it does only once we have closed our half of the connection."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as peer:
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        with peer.makefile("rb") as answer:
            return answer.read()


class Terminal:
    """A command on a terminal of 30 rows and 100 columns."""

    def __init__(self, command, env):
        self._near, self.far = os.openpty()
        os.set_blocking(self._near, False)
        termios.tcsetwinsize(self._near, (30, 100))
        self.screen = ""
        self.process = subprocess.Popen(command, env=env, stdin=self.far, stdout=self.far, stderr=self.far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._near)
        os.close(self.far)

    def type(self, text):
        os.write(self._near, text.encode())

    def shows(self, text):
        def read():
            with suppress(BlockingIOError):
                self.screen += os.read(self._near, 65536).decode(errors="replace")
            return text in self.screen

        until(read, f"{text!r} on the terminal")

    def shows_size_as_it_changes(self):
        """Check that the shell behind the command learns each size."""
        for rows, columns in ((30, 100), (40, 120)):
            termios.tcsetwinsize(self._near, (rows, columns))
            self.process.send_signal(signal.SIGWINCH)
            self.type(f'until [ "`stty size`" = "{rows} {columns}" ]; do sleep 0.1; done; echo $(({rows}*{columns}))\n')
            self.shows(f"{rows * columns}\r\n")
