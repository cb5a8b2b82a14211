"""The output of all of a job's containers."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from pykueue.api.meta import Json
from pykueue.client import dispatched, related, waiting
from pykueue.client.objects import BadArgument
from pykueue.client.related import FoundJob
from pykueue.kube import ApiError, Client, NotFound, Request, requests

_POLL_SECONDS = 1.0
_LINES_AHEAD = 1000  # how far the containers may get ahead of a slow reader


@dataclass(frozen=True, slots=True)
class LogLine:
    """One line of a container's log, without its line break."""

    pod: str
    container: str
    text: str


@dataclass(frozen=True, slots=True)
class _Run:
    """One start of one container."""

    pod: str
    pod_uid: str
    container: str
    restarts: int
    request: Request = field(compare=False)


class Logs:
    """A reader of the logs of one job's containers. `params` are those of a pod's log in the Kubernetes API."""

    def __init__(self, client: Client, job: FoundJob, container: str, params: Mapping[str, str]) -> None:
        self._client = client
        self._job = job
        self._container = container
        self._params = params

    async def so_far(self) -> AsyncGenerator[LogLine, None]:
        """The lines written so far, one container after another."""
        runs = await self._runs()
        if not runs:
            target = self._job.target
            raise BadArgument(
                f"{target} has no pod that has started; follow its logs to wait, or try `pykueue explain {target}`"
            )
        for run in runs:
            async with aclosing(self._lines(run, follow=False)) as lines:
                async for line in lines:
                    yield line

    async def follow(self) -> AsyncGenerator[LogLine, None]:
        """Lines as they come, also from pods that start later, until the job has ended."""
        lines: asyncio.Queue[LogLine | Exception | None] = asyncio.Queue(_LINES_AHEAD)

        async def gather() -> None:
            try:
                await self._gather(lines)
                await lines.put(None)
            except ExceptionGroup as errors:
                await lines.put(errors.exceptions[0])

        gathering = asyncio.create_task(gather())
        try:
            while isinstance(item := await lines.get(), LogLine):
                yield item
            if item:
                raise item
        finally:
            gathering.cancel()
            await asyncio.wait([gathering])

    async def _gather(self, lines: asyncio.Queue[LogLine | Exception | None]) -> None:
        async def copy(run: _Run) -> None:
            async with aclosing(self._lines(run, follow=True)) as source:
                async for line in source:
                    await lines.put(line)

        seen: set[_Run] = set()
        async with asyncio.TaskGroup() as tasks:
            ending = tasks.create_task(waiting.wait(self._client, self._job, "Finished", None))
            while True:
                is_last_look = ending.done()
                for run in await self._runs():
                    if run not in seen:
                        seen.add(run)
                        tasks.create_task(copy(run))
                if is_last_look:
                    return
                await asyncio.wait([ending], timeout=_POLL_SECONDS)

    async def _runs(self) -> list[_Run]:
        try:  # read anew, as a RayJob names its cluster late
            job = await related.find_job(self._client, str(self._job.target), self._job.target.namespace)
            query = await related.pods_query(self._client, job)
        except NotFound:  # cleared away as it ended, while we are still reading its last lines
            return []
        pods = await related.pods_of(self._client, self._job.target.namespace, query)
        if not any(_containers(pod["status"], "initContainerStatuses", "containerStatuses") for pod in pods):
            pods = await dispatched.pods_of(self._client, job) or pods
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        names = {each["name"] for pod in pods for each in _containers(pod["spec"], "initContainers", "containers")}
        if self._container and names and self._container not in names:
            raise BadArgument(
                f"{self._job.target} has no container {self._container!r}; it has {', '.join(sorted(names))}"
            )
        return [
            _Run(
                pod["metadata"]["name"],
                pod["metadata"]["uid"],
                each["name"],
                each["restartCount"],
                dispatched.log_request(pod),
            )
            for pod in pods
            for each in _containers(pod["status"], "initContainerStatuses", "containerStatuses")
            if self._container in ("", each["name"]) and (each["restartCount"] or "waiting" not in each["state"])
        ]

    async def _lines(self, run: _Run, *, follow: bool) -> AsyncGenerator[LogLine, None]:
        request = requests.with_params(
            run.request, container=run.container, follow="true" if follow else "", **self._params
        )
        try:
            with suppress(NotFound):  # the pod has just gone
                async with aclosing(self._client.watch(request)) as lines:
                    async for line in lines:
                        yield LogLine(run.pod, run.container, line.decode(errors="replace"))
        except ApiError as error:
            if error.status < 500:
                raise
            advice = "check the node's kubelet. The simulated nodes of `pykueue up` have none, and no logs"
            raise ApiError(
                error.status, error.reason, f"cannot read the log of pod {run.pod}: {error.message}; {advice}"
            ) from None


def _containers(part: Json, *fields: str) -> list[Json]:
    return [each for name in fields for each in part.get(name) or ()]
