"""The Python SDK. It needs only Kueue's API, so it works whichever controller a cluster runs.

    with Client() as kueue:
        job = kueue.submit(batch_job("busybox", ["sleep", "5"], requests={"cpu": 1}))
        print(kueue.wait(job).succeeded)

The names below are all that programs may rely on.
"""

from pykueue.api.explanation import Allowance, Explanation
from pykueue.api.usage import RunSummary, UsageRow
from pykueue.api.visibility import PendingWorkload
from pykueue.client.arrays import job_array, with_dependencies
from pykueue.client.asynchronous import AsyncClient
from pykueue.client.batch import batch_job
from pykueue.client.blocking import Client
from pykueue.client.calendar import Occurrence, ReservationOptions
from pykueue.client.logs import LogLine
from pykueue.client.manifests import cluster_queue, local_queue, resource_flavor
from pykueue.client.options import JobOptions
from pykueue.client.project import project_defaults
from pykueue.client.rows import JobRow
from pykueue.client.summary import WorkloadSummary
from pykueue.client.tree import QueueNode, Quota
from pykueue.kube import Conflict, Forbidden, KubeError, NotFound

__all__ = [
    "Allowance",
    "AsyncClient",
    "Client",
    "Conflict",
    "Explanation",
    "Forbidden",
    "JobOptions",
    "JobRow",
    "KubeError",
    "LogLine",
    "NotFound",
    "Occurrence",
    "PendingWorkload",
    "QueueNode",
    "Quota",
    "ReservationOptions",
    "RunSummary",
    "UsageRow",
    "WorkloadSummary",
    "batch_job",
    "cluster_queue",
    "job_array",
    "local_queue",
    "project_defaults",
    "resource_flavor",
    "with_dependencies",
]
