"""The Python SDK. It needs only Kueue's API, so it works whichever controller a cluster runs.

    with Client() as kueue:
        job = kueue.submit(batch_job("busybox", ["sleep", "5"], requests={"cpu": 1}))
        print(kueue.wait(job).succeeded)

The names below are all that programs may rely on. Each is loaded at its first use, so that a command
which needs one module of this package does not wait for all of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

_HOMES = {
    "api.explanation": "Allowance Explanation",
    "api.usage": "RunSummary UsageRow",
    "api.visibility": "PendingWorkload",
    "client.arrays": "job_array with_dependencies",
    "client.asynchronous": "AsyncClient",
    "client.batch": "batch_job",
    "client.blocking": "Client",
    "client.calendar": "Occurrence ReservationOptions",
    "client.logs": "LogLine",
    "client.manifests": "cluster_queue local_queue resource_flavor",
    "client.options": "JobOptions",
    "client.project": "project_defaults",
    "client.rows": "JobRow",
    "client.summary": "WorkloadSummary",
    "client.tree": "QueueNode Quota",
    "kube": "Conflict Forbidden KubeError NotFound",
}

if not TYPE_CHECKING:  # which would take any misspelt name for one of ours

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"pykueue.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
