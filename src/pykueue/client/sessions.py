"""The client of an interactive job: it waits, attaches, extends the lease and cleans up."""

import asyncio
import math
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from pykueue.api import keys, state
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB, POD
from pykueue.api.workload import Workload
from pykueue.client import objects, related, remote, submitting, waiting
from pykueue.client.interactive import LEASE_SECONDS, interactive
from pykueue.client.objects import BadArgument, Target
from pykueue.client.pod_problems import problem_of
from pykueue.client.related import FoundJob
from pykueue.client.stdio import Stdio
from pykueue.client.submitting import Submission
from pykueue.client.summary import WorkloadSummary
from pykueue.jobs.job import MULTIKUEUE
from pykueue.kube import Client, KubeError, NotFound, Unreachable, requests
from pykueue.kube.errors import first_error

_RENEWAL_SECONDS = 5
_POLL_SECONDS = 0.2
_PATIENCE = 10.0


class Stopped(KubeError):
    """An interactive job ended before its command did."""


class _Failed(Stopped):
    """The job has failed by itself. It holds no quota, and is kept for its logs."""


async def run(client: Client, submission: Submission, namespace: str, stdio: Stdio, tell: Callable[[str], None]) -> int:
    """Queue a job, attach to it, and return its command's exit code once its quota is free.

    A job that is cut short is deleted, whatever the cause.
    """
    submission = replace(submission, manifest=interactive(submission.manifest, tty=stdio.tty))
    job = Untyped.of(await submitting.submit(client, submission, namespace))
    target = Target(JOB, job.metadata.name, job.metadata.namespace, job.metadata.uid)
    session = _Session(client, FoundJob(target, job), tell)
    try:
        async with asyncio.TaskGroup() as tasks:
            lease = tasks.create_task(session.keep_alive())
            code = await session.converse(stdio)
            lease.cancel()
    except BaseException as error:
        if not isinstance(first_error(error), _Failed):
            with suppress(KubeError, TimeoutError):  # the lease sees to it otherwise
                async with asyncio.timeout(_PATIENCE):
                    await objects.delete(client, target, dry_run=False)
        raise first_error(error) from None
    return code


class _Session:
    """The client's side of one interactive job. Owns the lease, and what the user was last told."""

    def __init__(self, client: Client, job: FoundJob, tell: Callable[[str], None]) -> None:
        self._client, self._job, self._target, self._tell = client, job, job.target, tell
        self._told = ""

    async def keep_alive(self) -> None:
        """Extend the deadline, which counts from the Job's start. Our own clock may differ, so it only measures."""
        clock = asyncio.get_running_loop().time
        seen_at: dict[str, float] = {}  # by the Job's startTime
        renewed_at, holds_quota = clock(), False
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            try:
                async with asyncio.timeout(2 * _RENEWAL_SECONDS):
                    job = await self._client.get(JOB, self._target.key)
                    started = job["status"].get("startTime")
                    if holds_quota := bool(started and not job["spec"].get("suspend")):
                        elapsed = clock() - seen_at.setdefault(started, clock())
                        lease = {"activeDeadlineSeconds": math.ceil(elapsed) + LEASE_SECONDS}
                        await self._client.patch(
                            JOB, self._target.key, {"metadata": {"uid": self._target.uid}, "spec": lease}
                        )
                renewed_at = clock()
            except NotFound:
                return
            except (KubeError, TimeoutError) as error:
                if holds_quota and clock() - renewed_at > LEASE_SECONDS:
                    why = str(error) or "the API server does not answer"
                    raise Stopped(f"{self._target} has ended, as it could not be kept alive: {why}") from None

    async def converse(self, stdio: Stdio) -> int:
        if self._job.object.body["spec"].get("managedBy") == MULTIKUEUE:
            problem = "its queue sends jobs to worker clusters, where this cluster cannot attach"
            raise BadArgument(f"{self._target} cannot be interactive: {problem}; use a worker's context, or submit")
        pod = await self._started()
        try:
            await remote.attach(self._client, pod, pod["spec"]["containers"][0]["name"], stdio)
        except KubeError:
            with suppress(TimeoutError):  # the pod may know a better reason
                async with asyncio.timeout(5 * _POLL_SECONDS):
                    await self._exit_code(pod)
            raise
        code = await self._exit_code(pod)
        if code or self._job.object.body["spec"]["completions"] == 1:
            with suppress(KubeError):  # the exit code stands, even if the controller is down
                await waiting.wait(self._client, self._job, "Finished", _PATIENCE)
            return code
        await self._other_pods()
        return code

    async def _other_pods(self) -> None:
        self._say("waits for its other pods")
        async with aclosing(waiting.changes(self._client, self._target.namespace, self._job.workloads)) as feed:
            async for changed in feed:
                for workload in changed:
                    if workload.succeeded:
                        return
                    if workload.status == "Finished":
                        raise _Failed(f"{self._target} failed in another pod; see `pykueue logs {self._target}`")
                    if workload.status != "Admitted" or workload.deleted:
                        raise Stopped(f"{self._target} {await self._why_stopped()}")

    async def _started(self) -> Json:
        """The first pod, once its command is waiting for us."""
        workload: WorkloadSummary | None = None
        query = await related.pods_query(self._client, self._job)
        async with aclosing(waiting.changes(self._client, self._target.namespace, self._job.workloads)) as feed:
            async for changed in feed:
                workload = changed[-1] if changed else workload
                with suppress(Unreachable):
                    if not workload or workload.deleted:
                        await self._require_job()
                    elif workload.status in ("Admitted", "Finished") and (pod := await self._first_pod(query)):
                        if _main_state(pod).get("running"):
                            return pod
                        obstacle = problem_of(pod)
                        self._say(f"is waiting: {obstacle}" if obstacle else f"is admitted by {workload.cluster_queue}")
                    if workload and (workload.status == "Finished" or waiting.has_stopped(workload)):
                        raise Stopped(f"{self._target} did not start: {workload.message or 'it was stopped'}")
                    why = workload.message if workload and workload.status != "Admitted" else ""
                    if why and keys.UPLOAD not in why:  # the gate of our own upload is open by now
                        self._say(f"is waiting: {why}")
        raise AssertionError("a watch has no end")

    async def _first_pod(self, query: related.Query) -> Json | None:
        for pod in await related.pods_of(self._client, self._target.namespace, query):
            if remote.index_of(pod) == "0" and "deletionTimestamp" not in pod["metadata"]:
                if pod["status"].get("phase") == "Failed":
                    raise _Failed(f"{self._target} did not start: {problem_of(pod)}")
                return pod
        return None

    async def _exit_code(self, pod: Json) -> int:
        while True:
            found = await self._client.find(POD, requests.key_of(POD, pod))
            if not found or "deletionTimestamp" in found["metadata"]:
                raise Stopped(f"{self._target} {await self._why_stopped()}")
            if ending := _main_state(found).get("terminated"):
                if ending.get("reason") == "OOMKilled":
                    self._say("ran out of memory")
                return int(ending["exitCode"])
            await asyncio.sleep(_POLL_SECONDS)

    async def _why_stopped(self) -> str:
        job = await self._require_job()
        for condition in job["status"].get("conditions", ()):
            if condition.get("reason") == "DeadlineExceeded":
                return f"was stopped: it did not hear from this client for {LEASE_SECONDS} s"
            if condition.get("reason") == "BackoffLimitExceeded":
                return "was stopped: one of its pods failed, or was deleted"
        for body in await related.workloads_of(self._client, self._job):
            if evicted := state.holds(objects.typed(body, Workload), state.EVICTED):
                return f"was {'preempted' if evicted.reason == state.PREEMPTED else 'stopped'}: {evicted.message}"
        return "was stopped: its pod was deleted"

    async def _require_job(self) -> Json:
        job = await self._client.find(JOB, self._target.key)
        if not job or job["metadata"]["uid"] != self._target.uid or "deletionTimestamp" in job["metadata"]:
            raise Stopped(f"{self._target} was cancelled")
        return job

    def _say(self, news: str) -> None:
        if news != self._told:
            self._told = news
            self._tell(f"{self._target} {news}")


def _main_state(pod: Json) -> Json:
    name = pod["spec"]["containers"][0]["name"]
    return next((each["state"] for each in pod["status"].get("containerStatuses", ()) if each["name"] == name), {})
