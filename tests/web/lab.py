"""A research lab on an ordinary day, in memory: jobs of every shape, logs, past usage, Budgets and Reservations.

`ada` works in `vision`, `bob` in `speech`, and `root` may read everything.
"""

import asyncio
import random
import time
from collections import defaultdict
from functools import partial

import msgspec

from pykueue.accounting import Run, Step, records
from pykueue.accounting.periods import DAY
from pykueue.api import keys
from pykueue.api.budgets import BudgetScope, BudgetSpec
from pykueue.api.clock import as_text
from tests.support.cluster import job_body
from tests.web.stage import USER_ROLE, Stage, answer, condition, running

GPU, HOUR = "nvidia.com/gpu", 3600
TEAMS = {"vision": ("ada", "chen"), "speech": ("bob",), "language": ("dara", "emil", "farid"), "search": ("gus",)}
CLUSTER_WIDE = ("clusterqueues", "cohorts", "resourceflavors", "budgets", "reservations")
NO_QUOTA = "Pod set main needs more nvidia.com/gpu than is free in flavor h100"


class Lab(Stage):
    """A stage that also serves the logs of pods, and explanations with the `starts` and the `allowance` given."""

    def __init__(self):
        super().__init__()
        self.now = int(time.time())
        self.logs, self.starts, self.allowance = defaultdict(list), {}, {}
        self.following, self.explained = 0, []
        self.runs = []

    def ago(self, hours):
        return as_text(self.now - hours * HOUR)

    def stored(self, plural, key):
        return self._inner._server.objects[plural][key]

    def submit(self, key, user, state, hours=1, *, gpus=4, limit=None, after=(), labels=None, why=None):
        """A Job with its Workload, which has been in a state for so many hours."""
        (namespace, _, name), at = key.partition("/"), self.ago(hours)
        notes = {keys.SUBMITTER: user}
        notes |= {f"{keys.PREDECESSOR_PREFIX}{n}": f"after {each}" for n, each in enumerate(after)}
        meta = {"annotations": notes, "labels": labels or {}, "creationTimestamp": self.ago(hours + 0.1)}
        admitted = [condition("QuotaReserved", at=at), condition("Admitted", at=at)]
        reason, message = why or ("WaitingForQuota", NO_QUOTA)
        ending = "Job has reached the specified backoff limit" if state == "Failed" else ""
        conditions = {
            "Waiting": [condition("QuotaReserved", reason, message, holds=False, at=at)],
            "Running": admitted,
        }.get(state) or [*admitted, condition("Finished", state, ending, at=self.ago(hours / 3))]
        holds = {} if state == "Waiting" else running(namespace, cpu=8 * gpus, **{GPU: gpus})
        self.job(key, *conditions, metadata=meta, resourceRequests=[_requests(gpus)], **holds)
        workload = self.stored("workloads", f"{namespace}/job-{name}")
        workload["spec"] |= {"maximumExecutionTimeSeconds": int(limit * HOUR)} if limit else {}
        meta = {"uid": f"job-uid-{name}", "annotations": notes, "labels": {keys.QUEUE_NAME: "main"} | meta["labels"]}
        spec = job_body(1) | {"selector": {"matchLabels": {"job": name}}}
        self.put("jobs", key, meta, apiVersion="batch/v1", kind="Job", spec=spec, status={})

    def pod(self, job, *lines, ending=None):
        name, state = job.partition("/")[2], {"terminated": ending} if ending else {"running": {}}
        containers = [{"name": "main", "restartCount": 0, "state": state}]
        status = {"phase": "Failed" if ending else "Running", "containerStatuses": containers}
        labels = {"job": name, keys.PODSET: "main", "batch.kubernetes.io/controller-uid": f"job-uid-{name}"}
        meta = {"labels": labels, "annotations": {keys.WORKLOAD: f"job-{name}"}}
        self.put("pods", f"{job}-0", meta, spec={"containers": [{"name": "main"}]}, status=status)
        self.logs[f"{name}-0"] += lines

    def array(self, key, user, states, total):
        """An array whose first points are in these states."""
        name, labels = key.partition("/")[2], {keys.QUEUE_NAME: "main"}
        status = {"points": total, "created": len(states)}
        status |= {each.lower(): states.count(each) for each in ("Running", "Succeeded", "Failed")}
        status["failedIndexes"] = ",".join(str(index) for index, each in enumerate(states) if each == "Failed")
        meta = {"annotations": {keys.SUBMITTER: user}, "labels": labels, "creationTimestamp": self.ago(2)}
        spec = {"indexes": f"0-{total - 1}", "jobTemplate": {"spec": job_body(1)}}
        self.put("jobarrays", key, meta, apiVersion="pykueue.dev/v1beta1", kind="JobArray", spec=spec, status=status)
        for index, state in enumerate(states):
            point = {keys.ARRAY: name, keys.ARRAY_UID: f"uid-{name}", keys.ARRAY_INDEX: str(index)}
            self.submit(f"{key}-{index}", user, state, 0.4 + index / 50, gpus=1, limit=2, labels=point)

    def used(self, namespace, user, start, hours, gpus):
        held, end = {"h100": {GPU: gpus, "cpu": 8 * gpus}}, int(start + hours * HOUR)
        whose = {"user": user, "local_queue": "main", "cluster_queue": namespace}
        steps = (Step(int(start), held),)
        self.runs.append(Run(f"run-{len(self.runs)}", namespace, "past", steps, end=end, outcome="Succeeded", **whose))

    def record(self):
        """Store the runs as the controller would."""
        last = None
        for first in range(0, len(self.runs), records.RUNS_PER_RECORD):
            last = records.appended(last, self.runs[first : first + records.RUNS_PER_RECORD], self.now)
            self.put("usagerecords", last.metadata.name, spec=msgspec.to_builtins(last.spec))

    def budget(self, name, scope, period, share, *, runs_out_in=None):
        """A Budget of which the runs have spent this share."""
        span = BudgetSpec(BudgetScope(), GPU, 1, period).period_at(self.now)
        runs = (run for run in self.runs if scope.get("user", run.user) == run.user)
        runs = (run for run in runs if scope.get("clusterQueue", run.namespace) == run.namespace)
        spent = sum(max(0, run.end - max(run.start, span.start)) * run.held["h100"][GPU] for run in runs) / HOUR
        hours = max(100, round(spent / share, -2))
        status = {"spent": f"{spent:.4f}", "left": f"{max(0, hours - spent):.4f}", "promised": "0"}
        status |= {"updatedAt": as_text(self.now), "conditions": [condition("Active")]}
        status |= {"renewsAt": as_text(span.end)} if period != "Never" else {}
        status |= {"runsOutOn": self.ago(-24 * runs_out_in)[:10]} if runs_out_in else {}
        spec = {"scope": scope, "resource": GPU, "hours": int(hours), "period": period}
        self.put("budgets", name, spec=spec, status=status)

    def reserve(self, name, start, hours, **spec):
        self.put("reservations", name, spec={"start": self.ago(-start), "end": self.ago(-start - hours), **spec})

    async def _aggregated(self, user, subject, part):
        if part != "explanation":
            return await super()._aggregated(user, subject, part)
        told = {"subject": subject, "state": "Waiting", "reason": "WaitingForQuota"}
        told["summary"] = "It needs more nvidia.com/gpu than its ClusterQueue has free"
        if subject.kind == "localqueues":
            return answer(told | {"allowance": self.allowance.get(user, {})})
        self.explained.append(subject.name)
        hours = self.starts.get(subject.name.removeprefix("job-"))
        return answer(told | ({"estimatedStart": self.ago(-hours)} if hours else {}))

    def stream(self, request):
        return self._log(request) if request.path.endswith("/log") else super().stream(request)

    async def _log(self, request):
        lines, params = self.logs[request.path.split("/")[-2]], request.params
        sent = max(0, len(lines) - int(params.get("tailLines", len(lines))))
        pod = partial(self.stored, "pods", "/".join(request.path.split("/")[4:7:2]))
        self.following += 1
        try:
            while sent < len(lines) or (params.get("follow") and pod()["status"]["phase"] == "Running"):
                if sent < len(lines):
                    stamp = f"2026-01-01T00:00:00.{sent:09}Z " if params.get("timestamps") else ""
                    yield f"{stamp}{lines[sent]}".encode()
                    sent += 1
                else:
                    await asyncio.sleep(0.02)
        finally:
            self.following -= 1


def _requests(gpus):
    return {"name": "main", "resources": {GPU: gpus, "cpu": 8 * gpus}}


def lab(teams=tuple(TEAMS)):
    stage = Lab()
    stage.grant("root", *USER_ROLE, *CLUSTER_WIDE, "jobarrays", "usage", "log")
    for user, namespace in (("ada", "vision"), ("bob", "speech")):
        stage.grant(user, *USER_ROLE, "jobarrays", "usage", "log", namespace=namespace)
    for team in teams:
        stage.queue(team, {GPU: (24, 20)}, "lab")
        stage.local_queue(f"{team}/main", team)
        dice = random.Random(team)
        for day in range(2, 70):
            for user in TEAMS[team]:
                busy = 0.3 if day % 7 in (2, 3) else 1
                stage.used(team, user, stage.now - day * DAY, dice.uniform(8, 40) * busy, dice.choice((4, 8, 8)))
        stage.used(team, TEAMS[team][0], stage.now - DAY, 23, 8)
        _JOBS[team](stage)
    stage.record()
    stage.budget("vision-quarter", {"clusterQueue": "vision"}, "Quarter", 0.7)
    stage.budget("ada-grant", {"user": "ada"}, "Never", 0.8, runs_out_in=17)
    stage.budget("speech-pilot", {"clusterQueue": "speech"}, "Never", 1.1)
    stage.reserve("firmware", 22, 3, **{"from": {"cohort": "lab"}})
    course = {"from": {"clusterQueue": "vision"}, "resources": {GPU: 8}, "for": {"users": ["chen"]}}
    stage.reserve("course", 3, 2, repeat={"schedule": "0 9 * * *"}, **course)
    return stage


def _vision(stage):
    stage.submit("vision/finetune", "ada", "Running", 5.2, gpus=8, limit=12)
    stage.pod("vision/finetune", *(f"epoch {n}  loss {2.4 / n:.3f}  lr 3e-4" for n in range(1, 9)))
    stage.array("vision/sweep", "ada", ["Succeeded"] * 7 + ["Failed"] + ["Running"] * 3 + ["Waiting"], 24)
    stage.submit("vision/prepare", "chen", "Succeeded", 4)
    stage.submit("vision/train", "ada", "Running", 2.5, limit=8, after=["job.batch/prepare job-uid-prepare Succeeded"])
    why = "Dependency", "It waits for job.batch/train to succeed"
    stage.submit("vision/evaluate", "ada", "Waiting", 3, after=["job.batch/train job-uid-train"], why=why)
    stage.submit("vision/ablation", "ada", "Waiting", 0.7, gpus=16, limit=6)
    stage.submit("vision/large-batch", "ada", "Failed", 0.9, gpus=8)
    lines = "loading shard 41 of 64", "loading shard 42 of 64", "Killed"
    stage.pod("vision/large-batch", *lines, ending={"exitCode": 137, "reason": "OOMKilled"})
    stage.submit("vision/baseline", "ada", "Succeeded", 9)
    stage.starts |= {"ablation": 6.81, "sweep-11": 1.5}
    limits = [
        {"queue": "LocalQueue main", "limit": "maxRunning", "used": "5", "most": "8"},
        {"queue": "ClusterQueue vision", "limit": "maxResources", "used": "15", "most": "32", "resource": GPU},
    ]
    budget = {"name": "ada-grant", "scope": "User ada", "resource": GPU, "whenSpent": "Hold"}
    budget |= {"hours": "10000", "spent": "7920", "promised": "480", "available": "1600"}
    stage.allowance["ada"] = {"limits": limits, "budgets": [budget]}


def _speech(stage):
    stage.submit("speech/transcribe", "bob", "Running", 9, gpus=8, limit=20)
    stage.array("speech/accents", "bob", ["Waiting"], 3)
    stage.starts["accents-0"] = 11


def _language(stage):
    stage.submit("language/pretrain", "dara", "Running", 30, gpus=16, limit=48)
    stage.submit("language/distill", "emil", "Waiting", 2, gpus=16, limit=10)
    stage.starts["distill"] = 25


def _search(stage):
    stage.submit("search/notebook", "gus", "Running", 3, gpus=1)


_JOBS = {"vision": _vision, "speech": _speech, "language": _language, "search": _search}
