"""The SDK's client. `blocking.Client` is made from it, method by method."""

from __future__ import annotations

import asyncio
import builtins
import copy
import logging
import math
import os
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, Unpack

from pykueue import kube
from pykueue.api import visibility
from pykueue.api.conditions import is_true
from pykueue.api.explanation import Allowance, Explanation, Subject
from pykueue.api.meta import Json
from pykueue.api.policies import ClusterQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.state import local_queue_key
from pykueue.api.usage import Filters, RunSummary, UsageRow
from pykueue.api.visibility import PendingWorkload
from pykueue.api.workload import Workload
from pykueue.client import calendar, job_list, objects, related, remote, sessions, stopping, submitting, waiting
from pykueue.client.calendar import Occurrence, ReservationOptions
from pykueue.client.explaining import Explainer
from pykueue.client.logs import LogLine, Logs
from pykueue.client.objects import BadArgument, Typed, chosen_user
from pykueue.client.options import JobOptions
from pykueue.client.outlines import blocked_workloads, long_list
from pykueue.client.related import FoundJob, Query
from pykueue.client.rows import JobRow
from pykueue.client.stdio import Stdio
from pykueue.client.summary import Status, WorkloadSummary, summarize
from pykueue.client.tree import QueueNode, queue_tree

log = logging.getLogger(__name__)


class _Connection(NamedTuple):
    client: kube.Client
    explainer: Explainer


class AsyncClient:
    """Jobs and queues of the cluster that kubectl would use, or of the pod's own. Use it with `async with`.

    Objects are named as kubectl names them, `TYPE/NAME`. A name alone is a batch Job's, and a Workload may stand
    wherever a job does. Every failure is a `KubeError` whose text is one line.
    """

    def __init__(
        self, *, namespace: str = "", context: str | None = None, kubeconfig: str | os.PathLike[str] | None = None
    ) -> None:
        self.namespace = namespace
        self._connect: Callable[[], AbstractAsyncContextManager[kube.Client]]
        self._connect = lambda: kube.connect(Path(kubeconfig) if kubeconfig else None, context)
        self._connection: _Connection | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        client = await self._stack.enter_async_context(self._connect())
        self._connection = _Connection(client, await self._stack.enter_async_context(Explainer(client)))
        self.namespace = self.namespace or client.namespace
        return self

    async def __aexit__(self, *_: object) -> None:
        self._connection = None
        await self._stack.aclose()

    def in_namespace(self, namespace: str) -> Self:
        """A client for another namespace that shares this one's connection, and lasts as long."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    # Jobs

    async def submit(self, manifest: Json | None = None, **options: Unpack[JobOptions]) -> str:
        """Queue the batch Job that the options describe, or a manifest of any kind, and return its `TYPE/NAME`.

        Unless `queue` or the manifest names one, the LocalQueue is the namespace's `default`, or its only one. What
        cannot be honoured in a script or the code is logged as a warning.
        """
        submission = await asyncio.to_thread(submitting.prepare, manifest, options, log.warning)
        return objects.reference_of(await submitting.submit(self._kube, submission, self.namespace))

    async def resubmit(self, job: str, *, failed: bool = False, **options: Unpack[JobOptions]) -> str:
        """Queue a job again under a new name, with its code and any options changed. `failed` is for arrays."""
        from pykueue.client import resubmitting  # it imports the adapters of job kinds

        submission = await resubmitting.prepare(self._kube, await self._job(job), options, log.warning, failed=failed)
        return objects.reference_of(await submitting.submit(self._kube, submission, self.namespace))

    async def wait(
        self, job: str, *, until: waiting.Goal = "Finished", timeout: float | None = None
    ) -> WorkloadSummary:
        """Wait until the job reaches `until` or is deactivated. Raises `TimeoutError` after `timeout` seconds."""
        return await waiting.wait(self._kube, await self._job(job), until, timeout)

    async def cancel(self, job: str, *, dry_run: bool = False) -> builtins.list[str]:
        """Delete a queued job with its pods, or all of a pod group. Returns what was deleted."""
        targets = await related.objects_to_delete(self._kube, await self._job(job))
        for target in targets:
            with suppress(kube.NotFound):
                await objects.delete(self._kube, target, dry_run=dry_run)
        return [str(target) for target in targets]

    async def logs(
        self,
        job: str,
        *,
        follow: bool = False,
        container: str = "",
        tail: int | None = None,
        since: float | None = None,
        timestamps: bool = False,
        on_unreadable: Callable[[str], None] | None = None,
    ) -> AsyncGenerator[LogLine, None]:
        """What the job's containers wrote. `follow` waits for its pods, and goes on until the job has ended.

        A container that cannot be read is passed over, and `on_unreadable` is told why. By default that is logged.
        """
        params = {
            "tailLines": "" if tail is None else str(tail),
            "sinceSeconds": str(math.ceil(since)) if since else "",
            "timestamps": "true" if timestamps else "",
        }
        logs = Logs(self._kube, await self._job(job), container, params, on_unreadable or log.warning)
        async with aclosing(logs.follow() if follow else logs.so_far()) as lines:
            async for line in lines:
                yield line

    async def pods(self, job: str, *, selector: str = "", field_selector: str = "") -> builtins.list[Json]:
        """The job's pods. For a member of a pod group, the whole group."""
        query = await related.pods_query(self._kube, await self._job(job))
        return await related.pods_of(self._kube, self.namespace, query.narrowed(selector, field_selector))

    # Interactive jobs. Output goes to text or binary files, by default this program's own.

    async def run(
        self,
        *,
        stdin: bytes | IO[bytes] | None = None,
        stdout: IO[Any] | None = None,
        stderr: IO[Any] | None = None,
        tty: bool = False,
        on_progress: Callable[[str], None] | None = None,
        **options: Unpack[JobOptions],
    ) -> int:
        """Queue a command or a shell, attach to it, and return its exit code. The job does not outlast this call."""
        submission = await asyncio.to_thread(submitting.prepare, None, options, log.warning)
        stdio = Stdio(stdin, stdout, stderr, tty)
        return await sessions.run(self._kube, submission, self.namespace, stdio, on_progress or log.info)

    async def exec(
        self,
        job: str,
        command: Sequence[str] = (),
        *,
        pod: str = "",
        container: str = "",
        stdin: bytes | IO[bytes] | None = None,
        stdout: IO[Any] | None = None,
        stderr: IO[Any] | None = None,
        tty: bool = False,
    ) -> int:
        """Run a command or a shell in the job's first pod, or that of this name or index. Returns its exit code."""
        found = await remote.running_pod(self._kube, await self._job(job), pod)
        return await remote.execute(self._kube, found, container, command, Stdio(stdin, stdout, stderr, tty))

    @asynccontextmanager
    async def port_forward(
        self,
        job: str,
        port: int,
        *,
        local_port: int = 0,
        pod: str = "",
        on_problem: Callable[[str], None] | None = None,
    ) -> AsyncIterator[int]:
        """Forward a port of 127.0.0.1, by default a free one, to a running job. The `with` block gets its number."""
        found, address = await self._job(job), ("127.0.0.1", local_port)
        async with remote.port_forward(self._kube, found, pod, port, address, on_problem or log.warning) as listening:
            yield listening

    # Looking

    async def jobs(
        self,
        *,
        user: str = "",
        mine: bool = False,
        queue: str = "",
        all_namespaces: bool = False,
        estimates: bool = True,
    ) -> builtins.list[JobRow]:
        """Jobs of every kind, oldest first, with an array as one. `estimates` asks when the first 20 will start."""
        namespace = "" if all_namespaces else self.namespace
        rows = await job_list.list_jobs(self._kube, namespace, user=user, mine=mine, queue=queue)
        return await job_list.with_estimates(self._open.explainer, rows) if estimates else rows

    async def workloads(
        self,
        job: str = "",
        *,
        local_queue: str = "",
        cluster_queue: str = "",
        status: Status | Collection[Status] = (),
        user: str = "",
        mine: bool = False,
        selector: str = "",
        all_namespaces: bool = False,
    ) -> builtins.list[WorkloadSummary]:
        """The Workloads of one job, or all. `cluster_queue` matches only those that have been given quota."""
        if job:
            bodies = await related.workloads_of(self._kube, await self._job(job), selector)
            workloads = [objects.typed(body, Workload) for body in bodies]
        elif not selector and (outlines := await long_list(self._kube, "" if all_namespaces else self.namespace)):
            workloads = outlines.items
        else:
            bodies = await self.list("workload", selector=selector, all_namespaces=all_namespaces)
            workloads = [objects.typed(body, Workload) for body in bodies]
        statuses = [status] if isinstance(status, str) else status
        wanted = local_queue, cluster_queue, statuses, await chosen_user(self._kube, user, mine=mine)
        return [each for each in map(summarize, workloads) if each.matches(*wanted)]

    async def watch(
        self, job: str = "", *, selector: str = "", all_namespaces: bool = False
    ) -> AsyncGenerator[WorkloadSummary, None]:
        """Each Workload as it is now, and again whenever its summary changes. It ends when you stop reading."""
        found, namespace = await self._job(job) if job else None, "" if all_namespaces else self.namespace
        if found and found.is_array:  # which is summarized as one
            changes = waiting.changes_of(self._kube, found)
        else:
            changes = waiting.changes(
                self._kube, namespace, (found.workloads if found else Query()).narrowed(selector, "")
            )
        async with aclosing(changes) as feed:
            async for batch in feed:
                for summary in batch:
                    yield summary

    async def explain(self, subject: str | Json) -> Explanation:
        """Why a job or a queue waits. Given a manifest, what would happen if it were submitted now."""
        explainer = self._open.explainer
        if isinstance(subject, str):
            return await explainer.explain(Subject(*objects.split(subject), self.namespace))
        return await explainer.preview(subject, submitting.namespace_of(subject, self.namespace))

    async def allowance(self, queue: str = "default") -> Allowance:
        """What is left of your own limits in a LocalQueue, and of the Budgets that your jobs there spend."""
        return await self._open.explainer.allowance(self.namespace, queue)

    async def pending(
        self, queue: str, *, offset: int = 0, limit: int = visibility.DEFAULT_LIMIT
    ) -> Sequence[PendingWorkload]:
        """The pending Workloads of `localqueue/NAME` or `clusterqueue/NAME`, in order."""
        target = await objects.locate(self._kube, queue, self.namespace)
        if target.resource not in (LocalQueue.resource, ClusterQueue.resource):
            raise BadArgument(f"{queue!r} is not a queue; write localqueue/NAME or clusterqueue/NAME")
        subject = Subject(target.resource.kind, target.name, self.namespace if target.resource.namespaced else "")
        return (await self._open.explainer.pending(subject, offset=offset, limit=limit)).items

    async def usage(
        self,
        by: str | Sequence[str] = "user",
        *,
        resource: str = "",
        prices: Mapping[str, Mapping[str, float]] | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[UsageRow]:
        """The hours of each resource, grouped as by `pykueue usage`. `prices` are by flavor and resource."""
        from pykueue.client import usage  # here, so that other commands start sooner

        names = by.split(",") if isinstance(by, str) else by
        return await usage.usage(self._kube, self.namespace, filters, names, resource, prices or {}, log.warning)

    async def history(
        self, name: str = "", *, outcome: str = "", limit: int | None = None, **filters: Unpack[Filters]
    ) -> builtins.list[RunSummary]:
        """The runs that have ended, of all jobs or of those with this name, the latest first."""
        from pykueue.client import usage

        return await usage.history(self._kube, self.namespace, filters, name, outcome, limit, log.warning)

    async def queues(self, *, all_namespaces: bool = False) -> builtins.list[QueueNode]:
        """The roots of the tree of cohorts and queues. What the caller may not list is left out."""
        unreadable = set()

        async def visible(kind: type[Typed], *namespaces: str) -> builtins.list[Typed]:
            for namespace in namespaces:
                with suppress(kube.Forbidden):
                    return [objects.typed(body, kind) for body in await self._kube.list(kind.resource, namespace)]
            unreadable.add(kind.resource.kind)
            return []

        async def policies() -> builtins.list[ClusterQueuePolicy]:
            with suppress(kube.NotFound):
                return await visible(ClusterQueuePolicy, "")
            return []

        scopes = ("", self.namespace) if all_namespaces else (self.namespace,)
        found = await asyncio.gather(
            visible(ClusterQueue, ""), visible(Cohort, ""), visible(LocalQueue, *scopes), policies()
        )
        if not any(found):
            await self.list("localqueue")  # so that having no rights does not pass for having no queues
        inactive = {each.metadata.namespace for each in found[2] if not is_true(each.status.conditions, "Active")}
        lists = await asyncio.gather(*(visible(Workload, namespace) for namespace in inactive))
        waiting = Counter(local_queue_key(each) for listed in lists for each in listed if summarize(each).waits)
        blocked = Counter(map(local_queue_key, await blocked_workloads(self._kube, scopes)))
        return queue_tree(*found, waiting=waiting, blocked=blocked, unreadable=unreadable)

    async def list(
        self, kind: str, *, selector: str = "", field_selector: str = "", all_namespaces: bool = False
    ) -> builtins.list[Json]:
        """The objects of a type, such as `clusterqueue`, as the API server has them."""
        resource, namespace = await objects.resource_named(self._kube, kind), "" if all_namespaces else self.namespace
        bodies = await self._kube.list(resource, namespace, label_selector=selector, field_selector=field_selector)
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **body} for body in bodies]

    # Reservations

    async def reserve(
        self, name: str, start: datetime, end: datetime, *, dry_run: bool = False, **options: Unpack[ReservationOptions]
    ) -> Json:
        """Create a Reservation. A time without a zone is local."""
        if (owner := options.get("local_queue")) and not (options.get("cluster_queue") or options.get("cohort")):
            key = owner if "/" in owner else f"{self.namespace}/{owner}"
            options["cluster_queue"] = (await self._kube.get(LocalQueue.resource, key))["spec"]["clusterQueue"]
        manifest = calendar.reservation(name, start, end, self.namespace, options)
        if queue := options.get("cluster_queue"):  # with a misspelt name, it would hold nothing
            await self.get(f"clusterqueue/{queue}")
        return await self.create(manifest, dry_run=dry_run)

    async def reservations(
        self, start: datetime | None = None, end: datetime | None = None
    ) -> builtins.list[Occurrence]:
        """The occurrences of all Reservations in a window of time, by their start. By default, the week from now."""
        start = start or datetime.now(UTC)
        found = (objects.typed(body, Reservation) for body in await self._kube.list(Reservation.resource))
        return calendar.occurrences(found, start, end or start + timedelta(weeks=1))

    # Managing queues

    async def create(self, manifest: Json, *, dry_run: bool = False) -> Json:
        """Create an object as it is. With `dry_run` the API server checks it and stores nothing."""
        return await objects.create(self._kube, manifest, self.namespace, dry_run=dry_run)

    async def get(self, name: str) -> Json:
        """An object as the API server has it."""
        return (await objects.read(self._kube, await self._target(name))).body

    async def patch(self, name: str, changes: Json, *, dry_run: bool = False) -> Json:
        """Apply a JSON merge patch."""
        return await objects.patch(self._kube, await self._target(name), changes, dry_run=dry_run)

    async def stop(self, name: str, *, keep_running: bool = False, dry_run: bool = False) -> Json:
        """Hold a queue and evict what it has admitted, unless `keep_running`. Or deactivate a job or a Workload."""
        return await stopping.stop(self._kube, await self._target(name), keep_running=keep_running, dry_run=dry_run)

    async def resume(self, name: str, *, dry_run: bool = False) -> Json:
        """Undo `stop`, or the controller's deactivation of a job."""
        return await stopping.resume(self._kube, await self._target(name), dry_run=dry_run)

    async def delete(self, name: str, *, dry_run: bool = False) -> None:
        """Delete an object. A queue or flavor stays until nothing uses it."""
        await objects.delete(self._kube, await self._target(name), dry_run=dry_run)

    @property
    def _open(self) -> _Connection:
        if self._connection is None:
            raise BadArgument("the client is not connected; use it inside `async with`")
        return self._connection

    @property
    def _kube(self) -> kube.Client:
        return self._open.client

    async def _target(self, name: str) -> objects.Target:
        return await objects.locate(self._kube, name, self.namespace)

    async def _job(self, name: str) -> FoundJob:
        return await related.find_job(self._kube, name, self.namespace)


def from_client(client: kube.Client) -> AsyncClient:
    """The SDK on a connection that the caller has opened, and will close."""
    sdk = AsyncClient()
    sdk._connect = lambda: nullcontext(client)
    return sdk
