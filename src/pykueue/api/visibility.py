"""The visibility API: who waits in a queue, in order. It is aggregated, so nothing here is stored."""

from pykueue.api.fields import always
from pykueue.api.meta import ObjectMeta, Wire

GROUP = "visibility.kueue.x-k8s.io"
VERSIONS = ("v1", "v1beta2", "v1beta1")
"""They have the same fields. The first is preferred."""
DEFAULT_LIMIT = 1000
MAX_LIMIT = 100_000


class PendingWorkload(Wire, frozen=True):
    """A Workload and its positions, from 0. The metadata has only the name, namespace, creation time and owners."""

    metadata: ObjectMeta
    priority: int
    local_queue_name: str
    position_in_cluster_queue: int
    position_in_local_queue: int


class PendingWorkloadsSummary(Wire, frozen=True):
    metadata: ObjectMeta
    items: tuple[PendingWorkload, ...] = always(())
