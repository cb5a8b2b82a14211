"""The jobs of Kubeflow's training and MPI operators."""

from __future__ import annotations

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.jobs.described import DescribedJob, described_kinds
from pykueue.jobs.fields import Field
from pykueue.jobs.kinds import FOLDER, shipped


class MPIJob(DescribedJob):
    """An MPIJob: a launcher and its workers."""

    def suspend(self, body: Json) -> None:
        """A launcher that works too takes rank 0, unless it is placed in a group with the workers."""
        super().suspend(body)
        spec = Field(body)["spec"]
        launcher, worker = (spec["mpiReplicaSpecs"][role]["template"] for role in ("Launcher", "Worker"))
        grouped = launcher["metadata"]["annotations"][keys.PODSET_GROUP_NAME].present
        if spec["runLauncherAsWorker"].flag() and launcher.present and worker.present and not grouped:
            worker["metadata"]["annotations"][keys.POD_INDEX_OFFSET].set("1")


KINDS = (
    *described_kinds(FOLDER / "kubeflow.yaml"),
    shipped("jaxjob", DescribedJob, takes_prebuilt=False),
    shipped("mpijob", MPIJob, checks_groups=True),
)
