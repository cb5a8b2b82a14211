"""The output of all of a job's containers."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from pykueue.api import last_lines
from pykueue.api.meta import Json
from pykueue.client import dispatched, objects, related, waiting
from pykueue.client.objects import BadArgument
from pykueue.client.related import FoundJob
from pykueue.kube import ApiError, Client, Forbidden, KubeError, NotFound, Request, Unreachable, requests

_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d) ")
_LONGEST_PAUSE = 30.0
_POLL_SECONDS = 1.0
_LINES_AHEAD = 1000  # how far the containers may get ahead of a slow reader

_Wait = Callable[[], Coroutine[Any, Any, object]]


@dataclass(frozen=True, slots=True)
class LogLine:
    """One line of a container's log, without its line break."""

    pod: str
    container: str
    text: str
    kept: bool = False
    """Its pod was evicted and is gone, and only its last lines were kept."""


@dataclass(frozen=True, slots=True)
class _Run:
    """One start of one container."""

    pod: str
    pod_uid: str
    container: str
    restarts: int
    request: Request = field(compare=False)


class _Position:
    """How far a container's log has been read. A reopened stream starts at a whole second, and so repeats lines."""

    def __init__(self) -> None:
        self.since = ""
        self._stamp, self._count, self._repeats = "", 0, 0

    def rewind(self) -> None:
        self._repeats = self._count

    def advance(self, stamp: re.Match[str] | None) -> bool:
        """Take note of a line with this time stamp. Returns whether it is new."""
        text = stamp[0] if stamp else self._stamp
        if self._repeats and text <= self._stamp:
            self._repeats -= text == self._stamp
            return False
        self._stamp, self._count, self._repeats = text, self._count + 1 if text == self._stamp else 1, 0
        if stamp:
            self.since = stamp[1] + stamp[2]
        return True


class _Unreadable(KubeError):
    """One container's log cannot be read, though others may be."""


class Logs:
    """A reader of the logs of one job's containers. `params` are those of a pod's log in the Kubernetes API.

    A container that cannot be read is reported to `on_unreadable`. That is an error only if none can be.
    `choose` picks the pods to read from all of the job's, which come oldest first.
    """

    def __init__(
        self,
        client: Client,
        job: FoundJob,
        container: str,
        params: Mapping[str, str],
        on_unreadable: Callable[[str], None],
        choose: Callable[[list[Json]], list[Json]] = list,
    ) -> None:
        self._client, self._job, self._container = client, job, container
        self._params, self._on_unreadable, self._choose = params, on_unreadable, choose
        self._unreadable: set[_Run] = set()
        self._running: dict[_Run, bool] = {}
        """Whether each run of the latest look still goes on."""
        self._any_read = False

    async def so_far(self) -> AsyncGenerator[LogLine, None]:
        """The lines written so far, one container after another."""
        runs = await self._runs()
        for line in await self._kept(runs):
            yield line
        if not (runs or self._any_read):
            target = self._job.target
            raise BadArgument(
                f"{target} has no pod that has started; follow its logs to wait, or try `pykueue explain {target}`"
            )
        for run in runs:
            try:
                async with aclosing(self._lines(run, self._params)) as lines:
                    async for text in lines:
                        yield LogLine(run.pod, run.container, text)
            except _Unreadable as error:
                self._note(run, error)
        self._require_any()

    async def follow(self, ended: _Wait | None = None) -> AsyncGenerator[LogLine, None]:
        """Lines as they come, also from pods that start later, until the job has ended.

        `ended` waits for that, if the caller can tell without a further watch.
        """
        ended = ended or partial(waiting.wait, self._client, self._job, "Finished", None)
        lines: asyncio.Queue[LogLine | Exception | None] = asyncio.Queue(_LINES_AHEAD)

        async def gather() -> None:
            try:
                await self._gather(lines, ended)
                await lines.put(None)
            except ExceptionGroup as errors:
                await lines.put(errors.exceptions[0])

        gathering = asyncio.create_task(gather())
        try:
            while isinstance(item := await lines.get(), LogLine):
                yield item
            if item:
                raise item
            self._require_any()
        finally:
            gathering.cancel()
            await asyncio.wait([gathering])

    async def _gather(self, lines: asyncio.Queue[LogLine | Exception | None], ended: _Wait) -> None:
        seen: set[_Run] = set()
        is_first_look = True
        async with asyncio.TaskGroup() as tasks:
            ending = tasks.create_task(ended())
            while True:
                is_last_look = ending.done()
                try:
                    self._running = await self._runs()
                except Unreachable:  # the wait outlasts a restart of the API server, and so do the streams
                    if is_last_look or not seen:
                        raise
                for line in await self._kept(self._running) if is_first_look else ():
                    await lines.put(line)
                is_first_look = False
                for run in self._running:
                    if run not in seen:
                        seen.add(run)
                        tasks.create_task(self._copy(run, lines, ending))
                if is_last_look:
                    return
                await asyncio.wait([ending], timeout=_POLL_SECONDS)

    async def _copy(
        self, run: _Run, lines: asyncio.Queue[LogLine | Exception | None], ending: asyncio.Future[object]
    ) -> None:
        """Pass on one run's lines. Any stream may be cut short, so it is read again until the run has ended."""
        position, pause = _Position(), _POLL_SECONDS
        while run in self._running:
            is_last = ending.done() or not self._running[run]
            start = {"sinceTime": position.since} if position.since else self._params
            position.rewind()
            try:
                async with aclosing(self._lines(run, {**start, "timestamps": "true", "follow": "true"})) as source:
                    async for text in source:
                        if position.advance(stamp := _STAMP.match(text)):
                            shown = text if self._params.get("timestamps") or not stamp else text[stamp.end() :]
                            await lines.put(LogLine(run.pod, run.container, shown))
                            pause = _POLL_SECONDS
            except _Unreadable as error:
                self._note(run, error)
            if is_last:
                return
            await asyncio.wait([ending], timeout=pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _kept(self, runs: Iterable[_Run]) -> list[LogLine]:
        """The lines that were kept of evicted pods, but for those whose log can still be read."""
        job = self._job.object.metadata
        if self._job.is_workload and job.controller:
            with suppress(Forbidden, NotFound):
                job = (await objects.read(self._client, (await related.owners_of(self._client, job))[0])).metadata
        tail, since, pods = self._params.get("tailLines"), self._params.get("sinceSeconds"), {run.pod for run in runs}
        oldest = f"{datetime.now(UTC) - timedelta(seconds=min(int(since), 2**31)):%Y-%m-%dT%H:%M:%S}" if since else ""
        found = []
        for each in last_lines.kept_on(job):
            if each.pod not in pods and self._container in ("", each.container):
                self._any_read = True
                for text in each.lines[max(0, len(each.lines) - int(tail)) if tail else 0 :]:
                    start = stamp.end() if (stamp := _STAMP.match(text)) and not self._params.get("timestamps") else 0
                    found += [LogLine(each.pod, each.container, text[start:], kept=True)] if text >= oldest else []
        return found

    def _note(self, run: _Run, error: KubeError) -> None:
        if run not in self._unreadable:
            self._unreadable.add(run)
            self._on_unreadable(str(error))

    def _require_any(self) -> None:
        if self._unreadable and not self._any_read:
            advice = "check the nodes' kubelets. Without --execute, the nodes of `pykueue up` have none"
            raise ApiError(503, "ServiceUnavailable", f"no log of {self._job.target} can be read; {advice}")

    async def _runs(self) -> dict[_Run, bool]:
        """The containers that have started, oldest pod first, and whether each still runs."""
        try:  # read anew, as a RayJob names its cluster late
            job = await related.find_job(self._client, str(self._job.target), self._job.target.namespace)
            query = await related.pods_query(self._client, job)
        except NotFound:  # cleared away as it ended, while we are still reading its last lines
            return {}
        pods = await related.pods_of(self._client, self._job.target.namespace, query)
        if not any(_containers(pod["status"], "initContainerStatuses", "containerStatuses") for pod in pods):
            pods = await dispatched.pods_of(self._client, job) or pods
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        names = {each["name"] for pod in pods for each in _containers(pod["spec"], "initContainers", "containers")}
        if self._container and names and self._container not in names:
            raise BadArgument(
                f"{self._job.target} has no container {self._container!r}; it has {', '.join(sorted(names))}"
            )
        return {
            _Run(
                pod["metadata"]["name"],
                pod["metadata"]["uid"],
                each["name"],
                each["restartCount"],
                dispatched.log_request(pod),
            ): "running" in each["state"]
            for pod in self._choose(pods)
            for each in _containers(pod["status"], "initContainerStatuses", "containerStatuses")
            if self._container in ("", each["name"]) and (each["restartCount"] or "waiting" not in each["state"])
        }

    async def _lines(self, run: _Run, params: Mapping[str, str]) -> AsyncGenerator[str, None]:
        """Raises `_Unreadable` for a container that never started, a dead node or a broken stream."""
        request = requests.with_params(run.request, container=run.container, **params)
        try:
            with suppress(NotFound):  # the pod has just gone
                async with aclosing(self._client.watch(request)) as lines:
                    async for line in lines:
                        self._any_read = True
                        yield line.decode(errors="replace")
                self._any_read = True
        except (ApiError, Unreachable) as error:
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
            raise _Unreadable(f"cannot read the log of pod {run.pod}, container {run.container}: {error}") from None


def _containers(part: Json, *fields: str) -> list[Json]:
    return [each for name in fields for each in part.get(name) or ()]
