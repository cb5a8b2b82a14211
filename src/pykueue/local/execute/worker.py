"""One pod, from its binding to its deletion."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import EVENT, JOB
from pykueue.kube import Client, Conflict, KubeError, NotFound, Store
from pykueue.kube.errors import first_error
from pykueue.local import pods
from pykueue.local.execute import environment, status
from pykueue.local.execute.container import RETRY_SECONDS, Container, pause
from pykueue.local.execute.environment import ConfigError
from pykueue.local.execute.runtime import ContainerConfig, Runtime
from pykueue.local.execute.status import ContainerState, PodState
from pykueue.local.execute.volumes import SOURCES, Volumes
from pykueue.local.kubelet import finish_deletion, timestamp
from pykueue.local.sandbox import LOOPBACK, remove

log = logging.getLogger(__name__)

_SHORTEST_GRACE = 2
_REFRESH_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Host:
    """What all pods share."""

    client: Client
    pods: Store[Untyped]
    runtime: Runtime
    folder: Path
    inherited: Mapping[str, str]  # variables in place of an image's
    api_server: Mapping[str, str]  # variables that a kubelet sets
    port_of: Callable[[str], int]  # by the key of an Indexed Job, as all Jobs share one network


class PodWorker:
    """The runner of one pod. Owns its containers, volumes, hosts file and folder, and writes its status."""

    def __init__(self, host: Host, pod: Untyped, allocatable: Json) -> None:
        self._host, self.pod, self._allocatable = host, pod, allocatable
        self._folder = host.folder / pod.metadata.uid
        self._volumes = Volumes(host.client, pod.body, allocatable, self._folder / "volumes")
        self._progress = PodState(timestamp())
        self._began = asyncio.get_running_loop().time()
        self._timers: list[asyncio.TimerHandle] = []
        self._warnings: dict[tuple[str, str], bool] = {}  # whether each has been sent
        self._dirty, self._relabelled, self._stopping = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._gone = False
        self._peers: set[str] = set()
        self._hosts_file = self._folder / "hosts"
        self._folder.mkdir(parents=True)
        self._hosts_file.write_text(_hosts(pod.body))
        first = ContainerState(
            {"waiting": {"reason": "PodInitializing" if "initContainers" in pod.body["spec"] else "ContainerCreating"}}
        )
        self.containers = {
            spec["name"]: Container(
                spec,
                status.restart_policy(pod.body, spec),
                first,
                host.runtime,
                self._folder / "containers" / spec["name"],
                self._container_changed,
            )
            for spec in environment.containers(pod.body)
        }
        self._init = [self.containers[each["name"]] for each in pod.body["spec"].get("initContainers", ())]
        self._sidecars = [each for each in self._init if status.is_sidecar(each.spec)]
        self.update(pod)

    def update(self, pod: Untyped | None) -> None:
        """Take note of the pod as it is now, or that it is gone."""
        self._dirty.set()
        if pod is None:
            self._gone = True
            self._stop(0)
            return
        if any(
            pod.body["metadata"].get(part) != self.pod.body["metadata"].get(part) for part in ("labels", "annotations")
        ):
            self._relabelled.set()
        self.pod = pod
        if pod.metadata.deleting:
            self._stop(pod.metadata.deletion_grace_period_seconds or 0)
        elif pods.has_ended(pod.body):
            self._stop(self._grace)
        elif seconds := pod.body["spec"].get("activeDeadlineSeconds"):
            self._timers.append(asyncio.get_running_loop().call_at(self._began + seconds, self._expire))

    def resolve(self, names: Iterable[str]) -> None:
        """Let these names lead to loopback."""
        if not self._progress.ended and (new := set(names) - self._peers):
            self._peers |= new
            with self._hosts_file.open("a") as file:
                file.writelines(f"{LOOPBACK} {name}\n" for name in sorted(new))

    async def run(self) -> None:
        """Run the pod, and keep its logs until it is gone."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._report())
                refreshing = tasks.create_task(self._refresh_volumes())
                try:
                    await self._prepare()
                    await self._run_containers()
                except Exception as error:  # such as a full disk. The other pods go on
                    log.exception("cannot run pod %s", self.pod.metadata.key)
                    self._warn("Failed", f"Error: {first_error(error)}")
                refreshing.cancel()
                self._advance(ended=True)
        finally:
            for timer in self._timers:
                timer.cancel()
        await asyncio.to_thread(remove, self._folder)

    @property
    def _grace(self) -> int:
        return int(self.pod.body["spec"].get("terminationGracePeriodSeconds", 30))

    def _advance(self, **progress: bool) -> None:
        self._progress = replace(self._progress, **progress)  # type: ignore[arg-type]
        self._dirty.set()

    def _expire(self) -> None:
        if not self._stopping.is_set():
            self._advance(past_deadline=True)
            self._stop(self._grace)

    def _stop(self, grace: float) -> None:
        """Stop all but the sidecars, whose turn comes last, and kill whatever is left after `grace` seconds."""
        self._stopping.set()
        for container in self.containers.values():
            if container not in self._sidecars or not self._progress.initialized:
                container.stop()
            self._timers.append(asyncio.get_running_loop().call_later(max(grace, _SHORTEST_GRACE), container.kill))

    async def _prepare(self) -> None:
        pod = self.pod.body
        if name := environment.indexed_job(pod):  # a pod may look its peers up before they exist
            with suppress(KubeError):
                job = await self._host.client.get(JOB, f"{self.pod.metadata.namespace}/{name}")
                self.resolve(environment.dns_names(pod, job["spec"]["completions"]))
        while not (self._stopping.is_set() or self._progress.has_volumes):
            try:
                await self._volumes.set_up()
                self._advance(has_volumes=True)
            except ConfigError as error:
                self._warn("FailedMount", str(error))
                await pause(self._stopping, RETRY_SECONDS)

    async def _refresh_volumes(self) -> None:
        while True:
            await pause(self._relabelled, _REFRESH_SECONDS)
            self._relabelled.clear()
            if self._progress.has_volumes:
                await self._volumes.refresh(self.pod.body)

    async def _run_containers(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            sidecars = []
            for container in self._init:
                running = tasks.create_task(container.run(self._configure))
                if container in self._sidecars:
                    sidecars.append((container, running))
                    await container.settled.wait()
                else:
                    await running
                    if not container.state.succeeded:
                        break
            else:
                self._advance(initialized=not (self._init and self._stopping.is_set()))
                main = (each for each in self.containers.values() if each not in self._init)
                await asyncio.wait([tasks.create_task(each.run(self._configure)) for each in main])
            self._stop(self._grace)
            for container, running in reversed(sidecars):
                container.stop()
                await running

    async def _configure(self, container: Json) -> ContainerConfig:
        pod, host = self.pod.body, self._host
        if job := environment.indexed_job(pod):
            container = environment.with_peers_port(container, host.port_of(f"{self.pod.metadata.namespace}/{job}"))
        try:
            sources = {
                (kind, name): await host.client.find(SOURCES[kind], f"{self.pod.metadata.namespace}/{name}")
                for kind, name in environment.references(container)
            }
            variables = environment.variables(pod, container, sources, self._allocatable, host.api_server)
            mounts = self._volumes.mounts(container, variables)
        except (KubeError, OSError) as error:
            raise ConfigError(str(error)) from None
        return ContainerConfig(
            environment.command(container, variables),
            {**host.inherited, "HOSTNAME": environment.hostname(pod), **variables},
            cwd=container.get("workingDir", "/"),
            tty=container.get("tty", False),
            hostname=environment.hostname(pod),
            mounts=mounts,
            hosts_file=str(self._hosts_file),
            peers=self._peers,
        )

    def _container_changed(self, container: Container) -> None:
        self._dirty.set()
        match container.state.state:
            case {"waiting": {"reason": "CrashLoopBackOff"}}:
                self._warn("BackOff", f"Back-off restarting failed container {container.name}")
            case {"waiting": {"message": message}} | {"terminated": {"reason": "StartError", "message": message}}:
                self._warn("Failed", f"Error: {message}")

    def _warn(self, reason: str, message: str) -> None:
        self._warnings.setdefault((reason, message), False)
        self._dirty.set()

    async def _report(self) -> None:
        """Keep the pod's status up to date, and end its deletion once its processes are gone."""
        reported = None
        while not self._gone:
            await self._dirty.wait()
            self._dirty.clear()
            pod = self.pod
            try:
                await self._send_warnings()
                states = {name: each.state for name, each in self.containers.items()}
                current = status.pod_status(pod.body, self._progress, states, timestamp())
                if not pods.has_ended(pod.body) and current != reported:
                    await self._host.pods.patch(pod, {"status": current}, subresource="status")
                    reported = current
                elif self._progress.ended and pod.metadata.deletion_grace_period_seconds:
                    await finish_deletion(self._host.client, pod)
            except (Conflict, NotFound):
                pass  # the pod has changed, which wakes us again
            except KubeError as error:
                log.warning("cannot report on pod %s, will retry: %s", pod.metadata.key, error)
                await asyncio.sleep(RETRY_SECONDS)
                self._dirty.set()

    async def _send_warnings(self) -> None:
        metadata, now = self.pod.metadata, timestamp()
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": metadata.namespace, "name": metadata.name}
        for reason, message in [warning for warning, sent in self._warnings.items() if not sent]:
            self._warnings[reason, message] = True
            event = {
                "metadata": {"generateName": f"{metadata.name}-", "namespace": metadata.namespace},
                "involvedObject": about | {"uid": metadata.uid},
                "source": {"component": "kubelet", "host": self.pod.body["spec"]["nodeName"]},
                "type": "Warning",
                "reason": reason,
                "message": message,
                "count": 1,
                "firstTimestamp": now,
                "lastTimestamp": now,
            }
            with suppress(KubeError):
                await self._host.client.create(EVENT, event)


def _hosts(pod: Json) -> str:
    """The start of a pod's hosts file: this machine's, the pod's own name and its aliases."""
    lines = [f"{LOOPBACK} localhost {environment.hostname(pod)}"]
    lines += [f"{each['ip']} {' '.join(each.get('hostnames', ()))}" for each in pod["spec"].get("hostAliases", ())]
    with suppress(OSError):
        lines.append(Path("/etc/hosts").read_text(errors="replace"))
    return "\n".join(lines) + "\n"
