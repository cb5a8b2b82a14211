"""A cluster that runs its pods' commands, and users who have only the shipped user role in one namespace."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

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
