"""Kubernetes' own Job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from pykueue.api import keys
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.fields import Field, JobError, boolean, positive_integer
from pykueue.jobs.job import Edit, Job, JobKind, ManagedBy, Outcome, Related, timestamp
from pykueue.jobs.templates import Additions, ConflictingAddition, put
from pykueue.jobs.topology import topology_request

_RANKS = TopologyRequest(pod_index_label="batch.kubernetes.io/job-completion-index")
_INSTANCE_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/controller-uid")
_GENERATED_LABELS = (*_INSTANCE_LABELS, "batch.kubernetes.io/job-name")
_COUNTERS = ("succeeded", "failed")
_ENDING = ("SuccessCriteriaMet", "FailureTarget")
_SHRUNK = re.compile("([0-9]{1,9}) to ([0-9]{1,9})")
_STOPPING = ("metadata", "annotations", keys.STOPPING)


class BatchJob(Job):
    """A batch/v1 Job: one pod set, which partial admission can shrink by setting its parallelism."""

    def __init__(self, obj: Untyped, related: Related) -> None:
        super().__init__(obj, related)
        self._spec, self._status = self._root["spec"], self._root["status"]

    @cached_property
    def _parallelism(self) -> int:
        return self._spec["parallelism"].integer(1)

    @cached_property
    def _count(self) -> int:
        return min(self._parallelism, self._spec["completions"].integer(self._parallelism))

    @property
    def _min_count(self) -> int | None:
        text = self.metadata.annotations.get(keys.JOB_MIN_PARALLELISM)
        return None if text is None else positive_integer(keys.JOB_MIN_PARALLELISM, text)

    @property
    def _completions_follow(self) -> bool:
        key = keys.JOB_COMPLETIONS_EQUAL_PARALLELISM
        return boolean(key, self.metadata.annotations.get(key, "false"))

    def pod_sets(self) -> tuple[PodSet, ...]:
        return self._pod_sets

    @cached_property
    def _pod_sets(self) -> tuple[PodSet, ...]:
        template = templates.for_workload(self._spec["template"], _INSTANCE_LABELS)
        request = topology_request(template["metadata"].get("annotations", {}), _RANKS)
        return (PodSet("main", template, self._count, self._min_count, request),)

    @cached_property
    def suspended(self) -> bool:
        return self._spec["suspend"].flag() and not self.stopping

    @property
    def stopping(self) -> bool:
        return self.metadata.annotations.get(keys.STOPPING) == "true"

    @property
    def active(self) -> bool:
        return bool(self._status["active"].integer())

    @property
    def settling(self) -> bool:
        """From Kubernetes 1.36, the template changes only once no pod is active and the Job shows as suspended."""
        acknowledged = self._status.condition("Suspended")["status"].text() == "True"
        return self._spec["suspend"].flag() and (self.active or not acknowledged)

    @cached_property
    def pods_ready(self) -> bool:
        status = self._status
        succeeded = status["succeeded"].integer() + len(status["uncountedTerminatedPods"]["succeeded"].items())
        completions, ready = self._spec["completions"], status["ready"].integer()
        if succeeded and not completions.present:  # a work queue is empty by now, so no pod is replaced
            return ready >= min(self._count - succeeded, status["active"].integer())
        failed_for_good = _count_indexes(status["failedIndexes"].text(), completions.integer())
        is_ending = any(status.condition(type)["status"].text() == "True" for type in _ENDING)
        return is_ending or succeeded + failed_for_good + ready >= self._count

    @cached_property
    def outcome(self) -> Outcome | None:
        for end in ("Complete", "Failed"):
            if (condition := self._status.condition(end))["status"].text() == "True":
                return Outcome(end == "Complete", condition["message"].text())
        return None

    def reclaimable_pods(self) -> Mapping[str, int]:
        parallelism, status = self._parallelism, self._status
        if parallelism <= 1:
            return {}
        completions = self._spec["completions"].integer(parallelism)
        done = status["succeeded"].integer()
        if self._spec["completionMode"].text() == "Indexed":
            done = _count_indexes(f"{status['completedIndexes'].text()},{status['failedIndexes'].text()}", completions)
        spare = self._count - max(completions - done, 0)
        return {"main": spare} if spare > 0 and done > 0 else {}

    @property
    def min_pods(self) -> int | None:
        text = self.metadata.annotations.get(keys.MIN_PARALLELISM, "")
        return int(text) if self.elastic and re.fullmatch("[1-9][0-9]{0,8}", text) else None

    def shrink(self, pods: int | None) -> Sequence[Edit]:
        """Deleted pods would count as failures, so it lowers the parallelism. An owner's edit meanwhile is kept."""
        noted = _SHRUNK.fullmatch(self.metadata.annotations.get(keys.SHRUNK, ""))
        if not (noted if pods is None else pods < self._parallelism) or not self.elastic:
            return ()
        own, body = int(noted[1]) if noted and int(noted[2]) == self._parallelism else self._parallelism, self.draft()
        body["spec"]["parallelism"] = pods or own
        put(body, ("metadata", "annotations", keys.SHRUNK), f"{own} to {pods}" if pods else None)
        return [Edit(self.object, body)]

    def suspend(self, body: Json) -> None:
        Field(body)["spec"]["suspend"].set(True)

    def templates_in(self, body: Json) -> Sequence[Json]:
        templates.check_placement(self._spec["template"].required())
        return [body["spec"]["template"]]

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        if not self.suspended:
            return ()
        if len(additions) != 1:
            raise ConflictingAddition(f"a Job has one pod set, but the admission has {len(additions)}")
        body = self.draft()
        templates.add_to(body["spec"]["template"], additions[0])
        if body["spec"]["template"] != self._spec["template"].value and (edits := self._clear_start_time()):
            return edits
        self._resize(body, additions[0].count)
        body["spec"]["suspend"] = False
        return [Edit(self.object, body)]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        """Kubernetes lets a template change only once the Job is suspended and has no start time: three writes."""
        body = self.draft()
        if not self._spec["suspend"].flag():
            self.suspend(body)
            put(body, _STOPPING, "true")
            return [Edit(self.object, body)]
        if len(originals) == 1:
            templates.check_placement(self._spec["template"].required())
            templates.restore(body["spec"]["template"], originals[0].template, _GENERATED_LABELS)
            if originals[0].min_count is not None:
                self._resize(body, originals[0].count)
        put(body, _STOPPING, None)
        return () if body == self.body else self._clear_start_time() or [Edit(self.object, body)]

    def _clear_start_time(self) -> Sequence[Edit]:
        if not self._status["startTime"].value:
            return ()
        body = self.draft()
        del body["status"]["startTime"]
        return [Edit(self.object, body, "status")]

    def _resize(self, body: Json, count: int) -> None:
        if keys.JOB_MIN_PARALLELISM in self.metadata.annotations:
            body["spec"]["parallelism"] = count
            if self._completions_follow:
                body["spec"]["completions"] = count

    def trim(self, body: Json) -> None:
        """Without a time to live, the worker cannot delete the Job before its outcome has been copied back."""
        put(body, ("spec", "ttlSecondsAfterFinished"), None)
        if not self._spec["manualSelector"].flag():
            put(body, ("spec", "selector"), None)
            for label in _INSTANCE_LABELS:
                put(body, ("spec", "template", "metadata", "labels", label), None)

    def pass_on(self, remote: Json) -> None:
        if self.elastic:
            put(remote, ("spec", "parallelism"), self._parallelism)

    def status_from(self, remote: Untyped, now: datetime) -> Json | None:
        """Kubernetes lets no counter fall and no start time move, even when a job starts afresh on another worker."""
        worker = BatchJob(remote, self.related)
        ours, theirs = self._status.mapping(), worker._status.mapping()
        suspended, worker_suspended = self._spec["suspend"].flag(), worker._spec["suspend"].flag()
        if not theirs or (worker_suspended and not suspended and not worker.outcome):
            return None
        if suspended and not worker_suspended and not worker.outcome:
            return _marked_suspended(ours, now)
        status = theirs | {name: max(ours[name], theirs.get(name, 0)) for name in _COUNTERS if ours.get(name)}
        # With a start time, the template of a suspended Job could not take its next admission.
        waiting = suspended and not worker.outcome
        status["startTime"] = ours.get("startTime") or (None if waiting else theirs.get("startTime"))
        return status

    def idle_status(self) -> Json | None:
        return self._status.mapping() | {"active": None, "ready": 0, "terminating": 0} if self.active else None

    def violations(self, old: Job | None) -> Iterator[Violation]:
        assert old is None or isinstance(old, BatchJob)
        minimum = f"metadata.annotations[{keys.JOB_MIN_PARALLELISM}]"
        if self._min_count is not None and self._min_count >= self._count:
            yield Violation(minimum, f"must be below the Job's {self._count} pods; lower it or remove it")
        if self.elastic:
            yield from self._elastic_violations()
        text = self.metadata.annotations.get(keys.MIN_PARALLELISM)
        is_new = text is not None and (old is None or text != old.metadata.annotations.get(keys.MIN_PARALLELISM))
        if is_new and self.min_pods is None:
            fix = f'must be a number of pods from 1 up, on a Job with the annotation {keys.ELASTIC_JOB}: "true"'
            yield Violation(f"metadata.annotations[{keys.MIN_PARALLELISM}]", fix)
        if self._completions_follow:
            follow = f"metadata.annotations[{keys.JOB_COMPLETIONS_EQUAL_PARALLELISM}]"
            if self._spec["completionMode"].text() != "Indexed":
                yield Violation(follow, "works only on an Indexed Job; set spec.completionMode")
            if self._spec["completions"].value != self._parallelism:
                yield Violation("spec.completions", f"must equal spec.parallelism, because of {follow}")
        if old is not None and not old.suspended:
            yield from self._changes_while_running(old)

    def _elastic_violations(self) -> Iterator[Violation]:
        problem = "does not work on an elastic Job; remove one of the two annotations"
        if self._min_count is not None:
            yield Violation(f"metadata.annotations[{keys.JOB_MIN_PARALLELISM}]", problem)
        for key in (keys.PODSET_REQUIRED_TOPOLOGY, keys.PODSET_PREFERRED_TOPOLOGY):
            if self._spec["template"]["metadata"]["annotations"][key].present:
                yield Violation(f"spec.template.metadata.annotations[{key}]", problem)

    def _changes_while_running(self, old: BatchJob) -> Iterator[Violation]:
        if keys.JOB_MIN_PARALLELISM in old.metadata.annotations and self._parallelism != old._parallelism:
            yield Violation("spec.parallelism", "is set by partial admission while the Job runs; suspend it first")
        key = keys.JOB_COMPLETIONS_EQUAL_PARALLELISM
        if self.metadata.annotations.get(key) != old.metadata.annotations.get(key):
            yield Violation(f"metadata.annotations[{key}]", "cannot change while the Job runs; suspend it first")


def _marked_suspended(status: Json, now: datetime) -> Json | None:
    """The status with a Suspended condition, which newer versions of Kubernetes need before a template may change."""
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
