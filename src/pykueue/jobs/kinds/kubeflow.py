"""The jobs of Kubeflow's training and MPI operators."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.resources import JOB
from pykueue.api.validation import Violation
from pykueue.jobs.described import DescribedJob, described_kinds
from pykueue.jobs.described.parts import Part
from pykueue.jobs.fields import Field
from pykueue.jobs.kinds import FOLDER, shipped

_ORDER = {role: index for index, role in enumerate(("chief", "master", "ps", "worker", "evaluator"))}


class TrainingJob(DescribedJob):
    """A job of the training operator, which runs every role that it finds, whatever its name or case."""

    def suspend(self, body: Json) -> None:
        super().suspend(body)
        if any(role.lower() == "ps" for role in self._root["spec"]["tfReplicaSpecs"].mapping()):
            _end_pods_with_job(Field(body))

    def _parts(self, job: Field) -> list[Part]:
        return sorted(super()._parts(job), key=lambda part: _ORDER.get(part.name, len(_ORDER)))

    def _unknown_size(self) -> Iterator[Violation]:
        metrics = self._root["spec"]["elasticPolicy"]["metrics"]
        if metrics.items() and self._root["spec"]["pytorchReplicaSpecs"].present:
            yield Violation(metrics.path, "would have an autoscaler add workers that have no quota; remove it")


class MPIJob(DescribedJob):
    """An MPIJob: a launcher and its workers."""

    def suspend(self, body: Json) -> None:
        """A launcher that works too takes rank 0, unless it is placed in a group with the workers."""
        super().suspend(body)
        _end_pods_with_job(Field(body))
        spec = Field(body)["spec"]
        launcher, worker = (spec["mpiReplicaSpecs"][role]["template"] for role in ("Launcher", "Worker"))
        grouped = launcher["metadata"]["annotations"][keys.PODSET_GROUP_NAME].present
        if spec["runLauncherAsWorker"].flag() and launcher.present and worker.present and not grouped:
            worker["metadata"]["annotations"][keys.POD_INDEX_OFFSET].set("1")

    def _kept_jobs(self, part: Part) -> Iterable[str]:
        return [f"{self.metadata.name}-launcher"] if part.name == "launcher" else []

    def _parts(self, job: Field) -> list[Part]:
        """Unlike any other role, an MPI worker has no replicas by default."""
        return [
            replace(part, count=part.source["replicas"].count(0)) if part.name == "worker" else part
            for part in super()._parts(job)
        ]


def _end_pods_with_job(job: Field) -> None:
    """MPI workers and parameter servers never exit, and by default their operators leave them running."""
    policy = job["spec"]["runPolicy"]["cleanPodPolicy"]
    policy.set(policy.value or "Running")


KINDS = (
    *described_kinds(FOLDER / "kubeflow.yaml", TrainingJob),
    shipped("jaxjob", TrainingJob, takes_prebuilt=False),
    shipped("mpijob", MPIJob, reads=(JOB,), children=(JOB,), checks_groups=True),
)
