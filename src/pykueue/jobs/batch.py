"""Kubernetes' own Job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pykueue.api import keys
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.job import Edit, Job, JobError, JobKind, ManagedBy, Outcome, timestamp
from pykueue.jobs.templates import Additions, ConflictingAddition, dig, put
from pykueue.jobs.topology import topology_request
from pykueue.jobs.values import boolean, positive_integer

_RANKS = TopologyRequest(pod_index_label="batch.kubernetes.io/job-completion-index")
_INSTANCE_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/controller-uid")
_GENERATED_LABELS = (*_INSTANCE_LABELS, "batch.kubernetes.io/job-name")
_COUNTERS = ("succeeded", "failed")
_STOPPING = ("metadata", "annotations", keys.STOPPING)


class BatchJob(Job):
    @property
    def _spec(self) -> Json:
        return self.body.get("spec") or {}

    @property
    def _status(self) -> Json:
        return self.body.get("status") or {}

    @property
    def _parallelism(self) -> int:
        return int(self._spec.get("parallelism", 1))

    @property
    def _count(self) -> int:
        return min(self._parallelism, int(self._spec.get("completions", self._parallelism)))

    @property
    def _min_count(self) -> int | None:
        text = self.metadata.annotations.get(keys.JOB_MIN_PARALLELISM)
        return None if text is None else positive_integer(keys.JOB_MIN_PARALLELISM, text)

    @property
    def _completions_follow(self) -> bool:
        key = keys.JOB_COMPLETIONS_EQUAL_PARALLELISM
        return boolean(key, self.metadata.annotations.get(key, "false"))

    def pod_sets(self) -> tuple[PodSet, ...]:
        template = templates.for_workload(self._spec.get("template") or {}, _INSTANCE_LABELS)
        request = topology_request(template["metadata"].get("annotations", {}), _RANKS)
        return (PodSet("main", template, self._count, self._min_count, request),)

    @property
    def suspended(self) -> bool:
        return bool(self._spec.get("suspend")) and not self.stopping

    @property
    def stopping(self) -> bool:
        return self.metadata.annotations.get(keys.STOPPING) == "true"

    @property
    def active(self) -> bool:
        return bool(self._status.get("active"))

    @property
    def pods_ready(self) -> bool:
        status = self._status
        uncounted = dig(status, "uncountedTerminatedPods", "succeeded") or ()
        return bool(status.get("succeeded", 0) + status.get("ready", 0) + len(uncounted) >= self._count)

    @property
    def outcome(self) -> Outcome | None:
        for condition in self._status.get("conditions") or ():
            if condition["type"] in ("Complete", "Failed") and condition["status"] == "True":
                return Outcome(condition["type"] == "Complete", condition.get("message", ""))
        return None

    def reclaimable_pods(self) -> Mapping[str, int]:
        parallelism, status = self._parallelism, self._status
        completions = self._spec.get("completions", parallelism)
        done = status.get("succeeded", 0)
        if self._spec.get("completionMode") == "Indexed":
            done = _count_indexes(
                f"{status.get('completedIndexes', '')},{status.get('failedIndexes', '')}", completions
            )
        spare = self._count - max(completions - done, 0)
        return {"main": spare} if spare > 0 and parallelism > 1 and done > 0 else {}

    def suspend(self, body: Json) -> None:
        put(body, ("spec", "suspend"), True)

    def templates_in(self, body: Json) -> Sequence[Json]:
        return [body["spec"]["template"]]

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        if not self.suspended:
            return ()
        if len(additions) != 1:
            raise ConflictingAddition(f"a Job has one pod set, but the admission has {len(additions)}")
        body = self.draft()
        templates.add_to(body["spec"]["template"], additions[0])
        if body["spec"]["template"] != self._spec["template"] and (thaw := self._thaw()):
            return thaw
        self._resize(body, additions[0].count)
        body["spec"]["suspend"] = False
        return [Edit(self.object, body)]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        """Kubernetes lets a template change only once the Job is suspended and has no start time: three writes."""
        body = self.draft()
        if not self._spec.get("suspend"):
            self.suspend(body)
            put(body, _STOPPING, "true")
            return [Edit(self.object, body)]
        if len(originals) == 1:
            templates.restore(body["spec"]["template"], originals[0].template, _GENERATED_LABELS)
            if originals[0].min_count is not None:
                self._resize(body, originals[0].count)
        put(body, _STOPPING, None)
        return () if body == self.body else self._thaw() or [Edit(self.object, body)]

    def _thaw(self) -> Sequence[Edit]:
        if not self._status.get("startTime"):
            return ()
        body = self.draft()
        del body["status"]["startTime"]
        return [Edit(self.object, body, "status")]

    def _resize(self, body: Json, count: int) -> None:
        if keys.JOB_MIN_PARALLELISM in self.metadata.annotations:
            body["spec"]["parallelism"] = count
            if self._completions_follow:
                body["spec"]["completions"] = count

    def strip_local_fields(self, body: Json) -> None:
        """Without a time to live, the worker cannot delete the Job before its outcome has been copied back."""
        put(body, ("spec", "ttlSecondsAfterFinished"), None)
        if not self._spec.get("manualSelector"):
            put(body, ("spec", "selector"), None)
            for label in _INSTANCE_LABELS:
                put(body, ("spec", "template", "metadata", "labels", label), None)

    def update_remote(self, remote: Json) -> None:
        if self.elastic:
            put(remote, ("spec", "parallelism"), self._parallelism)

    def status_from(self, remote: Untyped, now: datetime) -> Json | None:
        """Kubernetes lets no counter fall and no start time move, even when a job starts afresh on another worker."""
        twin, ours = BatchJob(remote, self.related), self._status
        theirs, held, twin_held = twin._status, self._spec.get("suspend"), twin._spec.get("suspend")
        if not theirs or (twin_held and not held and not twin.outcome):
            return None
        if held and not twin_held and not twin.outcome:
            return _marked_suspended(ours, now)
        status = theirs | {name: max(ours[name], theirs.get(name, 0)) for name in _COUNTERS if ours.get(name)}
        # With a start time, the template of a suspended Job could not take its next admission.
        status["startTime"] = ours.get("startTime") or (None if held and not twin.outcome else theirs.get("startTime"))
        return status

    def idle_status(self) -> Json | None:
        return self._status | {"active": None, "ready": 0, "terminating": 0} if self.active else None

    def violations(self, old: Job | None) -> Iterator[Violation]:
        assert old is None or isinstance(old, BatchJob)
        minimum = f"metadata.annotations[{keys.JOB_MIN_PARALLELISM}]"
        if self._min_count is not None and self._min_count >= self._count:
            yield Violation(minimum, f"must be below the Job's {self._count} pods; lower it or remove it")
        if self.elastic:
            yield from self._elastic_violations()
        if self._completions_follow:
            follow = f"metadata.annotations[{keys.JOB_COMPLETIONS_EQUAL_PARALLELISM}]"
            if self._spec.get("completionMode") != "Indexed":
                yield Violation(follow, "works only on an Indexed Job; set spec.completionMode")
            if self._spec.get("completions") != self._parallelism:
                yield Violation("spec.completions", f"must equal spec.parallelism, because of {follow}")
        if old is not None and not old.suspended:
            yield from self._changes_while_running(old)

    def _elastic_violations(self) -> Iterator[Violation]:
        problem = "does not work on an elastic Job; remove one of the two annotations"
        if self._min_count is not None:
            yield Violation(f"metadata.annotations[{keys.JOB_MIN_PARALLELISM}]", problem)
        for key in (keys.PODSET_REQUIRED_TOPOLOGY, keys.PODSET_PREFERRED_TOPOLOGY):
            if dig(self._spec, "template", "metadata", "annotations", key) is not None:
                yield Violation(f"spec.template.metadata.annotations[{key}]", problem)

    def _changes_while_running(self, old: BatchJob) -> Iterator[Violation]:
        if keys.JOB_MIN_PARALLELISM in old.metadata.annotations and self._parallelism != old._parallelism:
            yield Violation("spec.parallelism", "is set by partial admission while the Job runs; suspend it first")
        key = keys.JOB_COMPLETIONS_EQUAL_PARALLELISM
        if self.metadata.annotations.get(key) != old.metadata.annotations.get(key):
            yield Violation(f"metadata.annotations[{key}]", "cannot change while the Job runs; suspend it first")


def _marked_suspended(status: Json, now: datetime) -> Json | None:
    """No Job controller will say so, and newer versions of Kubernetes ask for it before a template may change."""
    conditions = status.get("conditions") or ()
    others = [each for each in conditions if each["type"] != "Suspended"]
    if any(each["type"] == "Suspended" and each["status"] == "True" for each in conditions):
        return None
    mark = {"type": "Suspended", "status": "True", "reason": "MultiKueueAdapter", "lastTransitionTime": timestamp(now)}
    return status | {"conditions": [*others, mark]}


def _count_indexes(text: str, limit: int) -> int:
    """How many distinct indexes below `limit` a list like "1,3-5" names."""
    try:
        spans = sorted((int(part.partition("-")[0]), int(part.rpartition("-")[2])) for part in text.split(",") if part)
    except ValueError:
        raise JobError("is not a list of indexes", field="status.completedIndexes") from None
    total = unseen = 0
    for first, last in spans:
        total += max(0, min(last + 1, limit) - max(first, unseen))
        unseen = max(unseen, last + 1)
    return total


BATCH_JOB = JobKind(
    "batch/job",
    JOB,
    BatchJob,
    can_be_elastic=True,
    managed_by=ManagedBy(operator="kubernetes.io/job-controller"),
    takes_edits=True,
)
