"""One kubelet for every node, which runs each pod's commands."""

import asyncio
import os
import resource
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from pykueue.api.meta import Untyped
from pykueue.api.resources import NODE, POD, SERVICE
from pykueue.kube import Client, Store
from pykueue.local import pods
from pykueue.local.control_plane import ControlPlane
from pykueue.local.execute import environment
from pykueue.local.execute.container import Container
from pykueue.local.execute.runtime import Runtime
from pykueue.local.execute.server import Server
from pykueue.local.execute.volumes import Provisioner
from pykueue.local.execute.worker import Host, PodWorker
from pykueue.local.sandbox import LOOPBACK, free_ports

_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "TZ")
_OPEN_FILES = 10_240  # a container takes six, and the usual limit is 1024 or 256


class ExecutingKubelet:
    """The kubelet that runs commands. Owns a worker for each pod, the kubelet's port and the provisioner of claims."""

    def __init__(self, client: Client, plane: ControlPlane) -> None:
        [self.port] = free_ports(1)
        self.runtime = Runtime(plane.sandbox)
        self._nodes = Store.untyped(client, NODE)
        self._services = Store.untyped(client, SERVICE)
        self._pods = Store.untyped(client, POD, field_selector="spec.nodeName!=")
        self._pods.subscribe(self._pod_changed)
        self._nodes.subscribe(self._node_changed)
        self._services.subscribe(self._service_changed)
        self._provisioner = Provisioner(client, plane.sandbox.folder / "claims")
        self._server = Server(self._container, self.port, plane.kubelet_tls)
        self._workers: dict[str, PodWorker] = {}
        self._tasks = asyncio.TaskGroup()
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        inherited["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        api_server = {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(urlsplit(plane.url).port)}
        folder, port_of = plane.sandbox.folder / "pods", cache(lambda _job: free_ports(1)[0])
        self._host = Host(client, self._pods, self.runtime, folder, inherited, api_server, port_of)

    async def prepare(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
        await self.runtime.probe()
        await self._provisioner.register()

    async def run(self) -> None:
        """Work until cancelled, and then kill every container."""
        async with self._server.serving(), self._tasks:
            for part in (self._nodes, self._services, self._pods, self._provisioner):
                self._tasks.create_task(part.run())
            await asyncio.Future()

    def _container(self, key: str, name: str) -> Container | None:
        worker = self._workers.get(key)
        return worker.containers.get(name) if worker else None

    def _pod_changed(self, old: Untyped | None, new: Untyped | None) -> None:
        if new and new.metadata.key in self._workers:
            self._workers[new.metadata.key].update(new)
        elif new:
            self._adopt(new)
        elif old and (worker := self._workers.pop(old.metadata.key, None)):
            worker.update(None)

    def _node_changed(self, old: Untyped | None, new: Untyped | None) -> None:
        if new and not old:
            for pod in list(self._pods.values()):
                self._pod_changed(pod, pod)

    def _service_changed(self, old: Untyped | None, new: Untyped | None) -> None:
        if new and not old:
            self._announce(new.metadata.namespace, environment.qualified(new.metadata.name, new.metadata.namespace))

    def _adopt(self, pod: Untyped) -> None:
        if not (node := self._nodes.get(pod.body["spec"]["nodeName"])):
            return  # until the node appears, or Kubernetes collects the orphan
        namespace = pod.metadata.namespace
        worker = PodWorker(self._host, pod, node.body["status"].get("allocatable", {}))
        self._workers[pod.metadata.key] = worker
        self._announce(namespace, tuple(environment.dns_names(pod.body)))
        self._tasks.create_task(worker.run())
        worker.resolve(environment.qualified("kubernetes", "default")[1:])
        for service in self._services.outlines():
            if service.metadata.namespace == namespace:
                worker.resolve(environment.qualified(service.metadata.name, namespace))
        for key, other in self._workers.items():
            if key.startswith(f"{namespace}/") and not pods.has_ended(other.pod.body):
                worker.resolve(environment.dns_names(other.pod.body))

    def _announce(self, namespace: str, names: tuple[str, ...]) -> None:
        for key, worker in self._workers.items() if names else ():
            if key.startswith(f"{namespace}/"):
                worker.resolve(names)
