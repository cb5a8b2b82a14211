"""The whole local cluster: a control plane that runs pods, simulated nodes, our controller and a default queue."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self

from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.queues import LocalQueue
from pykueue.clusters.joining import JoinOptions, join
from pykueue.kube import Client, connect
from pykueue.local import manifests
from pykueue.local.binaries import DEFAULT_KUBERNETES, fetch_binaries
from pykueue.local.control_plane import ControlPlane
from pykueue.local.controller_process import ControllerProcess
from pykueue.local.errors import LocalClusterError
from pykueue.local.execute.kubelet import ExecutingKubelet
from pykueue.local.kubelet import Kubelet

_QUEUE_TIMEOUT = 60


class LocalCluster:
    """A running cluster, as an async context manager. Owns its control plane, controller, kubelet and workers.

    `configuration` holds fields of the controller's Configuration.
    With `workers`, it is the manager of so many further clusters, and its default queue sends every job to them.
    With `roles`, it has an installation's ClusterRoles for people, which take a few seconds more.
    With `execute`, each container's command runs as a process of this machine, with the caller's rights.
    The kubelet runs on the caller's event loop, so pods stand still while that loop is blocked.
    """

    workers: dict[str, "LocalCluster"]
    plane: ControlPlane
    controller: ControllerProcess
    client: Client  # acts as the admin
    has_namespaces = False  # whether containers that execute get mounts and host names of their own

    def __init__(
        self,
        configuration: Mapping[str, Any] | None = None,
        *,
        kubernetes: str = DEFAULT_KUBERNETES,
        job_kinds: Sequence[Path] = (),
        workers: int = 0,
        serve_v1beta1: bool = False,
        roles: bool = False,
        execute: bool = False,
    ) -> None:
        self.workers = {
            f"worker-{number}": LocalCluster(
                configuration,
                kubernetes=kubernetes,
                job_kinds=job_kinds,
                serve_v1beta1=serve_v1beta1,
                roles=roles,
                execute=execute,
            )
            for number in range(1, workers + 1)
        }
        self._job_kinds = job_kinds
        self._serve_v1beta1 = serve_v1beta1
        self._roles = roles
        self._execute = execute
        self._configuration = configuration
        self._kubernetes = kubernetes
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self._cleanup.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    @property
    def kubeconfig(self) -> Path:
        return self.plane.admin_kubeconfig

    def check(self) -> None:
        """Raise if any part of the cluster has died."""
        self.plane.check()
        self.controller.check()
        if self._kubelet.done():
            self._kubelet.result()
        for worker in self.workers.values():
            worker.check()

    async def _start(self) -> None:
        await fetch_binaries(self._kubernetes)
        try:
            async with asyncio.TaskGroup() as starts:
                starts.create_task(self._start_own())
                for worker in self.workers.values():
                    starts.create_task(self._cleanup.enter_async_context(worker))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        namespace = (self._configuration or {}).get("namespace") or DEFAULT_NAMESPACE
        for name, worker in self.workers.items():
            options = JoinOptions(
                name, worker.kubeconfig, queues=["default"], namespace=namespace, worker_namespace=namespace
            )
            await join(self.client, options)

    async def _start_own(self) -> None:
        # Pods that execute have the loopback address, which is no valid endpoint.
        self.plane = ControlPlane(run_pods=True, endpoints=not self._execute, kubernetes=self._kubernetes)
        self._cleanup.callback(self.plane.close)  # which also ends a wait that cancellation left behind in a thread
        await asyncio.to_thread(self.plane.start)

        self.controller = ControllerProcess(
            self.plane, self._configuration, job_kinds=self._job_kinds, serve_v1beta1=self._serve_v1beta1
        )
        self.controller.start()
        self.client = await self._cleanup.enter_async_context(connect(self.kubeconfig))
        kubelet = await self._add_nodes()
        if self._roles:
            await manifests.apply_roles(self.client)
        self._kubelet = asyncio.create_task(kubelet.run())
        self._cleanup.push_async_callback(self._stop_kubelet)

        await asyncio.to_thread(self.controller.wait_until_ready)
        await manifests.create_all(self.client, manifests.default_queue(clusters=len(self.workers) or 1))
        await self._wait_for_default_queue()

    async def _add_nodes(self) -> Kubelet | ExecutingKubelet:
        if not self._execute:
            await manifests.create_all(self.client, manifests.nodes())
            return Kubelet(self.client)
        kubelet = ExecutingKubelet(self.client, self.plane)
        await kubelet.prepare()
        self.has_namespaces = kubelet.runtime.isolated
        await manifests.create_all(self.client, manifests.nodes(kubelet.port))
        return kubelet

    async def _stop_kubelet(self) -> None:
        self._kubelet.cancel()
        with suppress(asyncio.CancelledError):
            await self._kubelet

    async def _wait_for_default_queue(self) -> None:
        """Wait until the default queue is active. From then on, Jobs that name no queue are put into it."""
        try:
            async with asyncio.timeout(_QUEUE_TIMEOUT):
                while not await self._default_queue_is_active():
                    self.check()
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise LocalClusterError(f"the default queue was not active within {_QUEUE_TIMEOUT} s") from None

    async def _default_queue_is_active(self) -> bool:
        queue = await self.client.get(LocalQueue.resource, "default/default")
        conditions = queue.get("status", {}).get("conditions", [])
        return any((condition["type"], condition["status"]) == ("Active", "True") for condition in conditions)
