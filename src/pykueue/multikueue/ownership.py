"""Which objects on a worker are this manager's. Several managers may share a worker, and all have the same origin."""

from __future__ import annotations

import re
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload

_HASHED_NAME = re.compile(r"-[0-9a-f]{5}$")


class Manager(NamedTuple):
    """The manager as its workers see it. Kueue and pykueue 0.1 write and read only the origin."""

    origin: str
    id: str
    """The UID of its namespace kube-system."""

    @property
    def labels(self) -> dict[str, str]:
        return {keys.MULTIKUEUE_ORIGIN: self.origin, keys.MANAGER_ID: self.id}

    def made(self, metadata: ObjectMeta) -> bool:
        return self.labels.items() <= metadata.labels.items()

    def may_have_made(self, metadata: ObjectMeta) -> bool:
        """Whether the object has this manager's origin, and not another manager's ID."""
        labels = metadata.labels
        return labels.get(keys.MULTIKUEUE_ORIGIN) == self.origin and labels.get(keys.MANAGER_ID, self.id) == self.id


def was_sent(workload: Workload | None, worker: str, copy: Workload | None) -> bool:
    """Whether a copy without a manager's ID, or a job that has lost its copy, was sent for this Workload."""
    if workload is None:
        return False
    if copy is not None and (revision := copy.metadata.annotations.get(keys.COPY_OF)):
        return revision.partition("/")[0] == workload.metadata.uid
    if _HASHED_NAME.search(workload.metadata.name):  # from the job's UID, so no other manager has a namesake
        return True
    status = workload.status
    if state.is_admitted(workload) and state.is_evicted(workload):  # which has cleared the worker's name
        return True
    has_job = copy is None or bool(copy.metadata.owner_references)
    return worker == status.cluster_name or (worker in status.nominated_cluster_names and not has_job)
