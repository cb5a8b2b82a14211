"""JobSet: each replicated Job is a pod set, and its child Jobs are the sub-groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from pykueue.api.resources import JOB
from pykueue.api.topology import TopologyRequest
from pykueue.jobs.batch import BatchJob
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.described.parts import Part, pod_set_name
from pykueue.jobs.fields import Field, FieldPath, JobError
from pykueue.jobs.kinds import shipped
from pykueue.jobs.templates import dig

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


def pods_at_once(job_spec: Field) -> int:
    """Of a batch Job."""
    parallelism = job_spec["parallelism"].count()
    return min(parallelism, job_spec["completions"].count(parallelism))


def replicated_jobs(job_set: Field) -> list[Part]:
    parts = []
    for entry in job_set["spec"]["replicatedJobs"].items():
        name = pod_set_name(entry["name"].required().text(), entry["name"])
        replicas, spec = entry["replicas"].count(), entry["template"]["spec"]
        ranks = TopologyRequest(
            pod_index_label=COMPLETION_INDEX,
            sub_group_index_label="jobset.sigs.k8s.io/job-index",
            sub_group_count=replicas,
        )
        parts.append(Part(name, entry, spec["template"], replicas * pods_at_once(spec), ranks))
    return parts


class JobSet(DescribedJob):
    """A JobSet. A child Job that succeeds gives back its quota, unless a restart could run it again."""

    _CHILDREN: ClassVar[FieldPath] = FieldPath.parse("status.replicatedJobsStatus[*]")

    def _parts(self, job: Field) -> list[Part]:
        if not (parts := replicated_jobs(job_set := self._job_set(job))):
            raise job_set["spec"]["replicatedJobs"].error("is missing, so the job has no pods; add it")
        return parts

    @property
    def pods_ready(self) -> bool:
        reported = sum(_tally(each, "ready") + _tally(each, "succeeded") for each in self._CHILDREN.values(self.body))
        children = self._children()
        return bool(children) and (reported == sum(replicas for replicas, _ in children.values()) or self._is_healthy())

    def _is_healthy(self) -> bool:
        """Whether each child Job awaits an earlier step, or is ready by our count, which knows of failed indexes."""
        if self.suspended:
            return False
        in_order = self._job_set(self._root)["spec"]["startupPolicy"]["startupPolicyOrder"].text() == "InOrder"
        running = False
        for part in self._charged():
            for name in self._kept_jobs(part):
                found = self.related(JOB, f"{self.metadata.namespace}/{name}")
                child = BatchJob(found, self.related) if found and self._owns(found) else None
                if child and child.outcome and child.outcome.succeeded:
                    continue
                if child and not child.suspended and not child.outcome and child.pods_ready:
                    running = True
                elif (child and not child.suspended) or not (in_order or part.source["dependsOn"].items()):
                    return False
                else:
                    break  # the whole step has yet to begin
        return running

    def reclaimable_pods(self) -> Mapping[str, int]:
        succeeded = {
            str(dig(each, "name")).lower(): _tally(each, "succeeded") for each in self._CHILDREN.values(self.body)
        }
        if not any(succeeded.values()) or self._may_restart():
            return {}
        spare = {name: min(succeeded.get(name, 0), jobs) * pods for name, (jobs, pods) in self._children().items()}
        return {name: count for name, count in spare.items() if count}

    def _kept_jobs(self, part: Part) -> Iterable[str]:
        return (f"{self.metadata.name}-{part.name}-{index}" for index in range(part.source["replicas"].count()))

    def _job_set(self, job: Field) -> Field:
        """The JobSet that runs for `job`, this object or a draft of it."""
        return job

    def _may_restart(self) -> bool:
        """Whether a failure can make JobSet create every child Job anew, the succeeded ones too."""
        try:
            policy = self._job_set(self._root)["spec"]["failurePolicy"]
            actions = [rule["action"].text() for rule in policy["rules"].items()]
            return policy["maxRestarts"].integer() > 0 or "RestartJobSetAndIgnoreMaxRestarts" in actions
        except JobError:
            return True

    def _children(self) -> dict[str, tuple[int, int]]:
        """By pod set: how many child Jobs it has, and how many pods each of those has."""
        try:
            parts = self._charged()
        except JobError:
            return {}
        return {
            part.name: (part.source["replicas"].count(), pods_at_once(part.source["template"]["spec"]))
            for part in parts
        }


def _tally(status: Any, name: str) -> int:
    value = dig(status, name)
    return value if type(value) is int and value > 0 else 0


KINDS = (shipped("jobset", JobSet, reads=(JOB,), children=(JOB,), checks_groups=True),)
