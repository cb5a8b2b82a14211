"""One small, pure adapter for each kind of job, and the rules that all kinds share.

The names below are what an adapter in another package may rely on.
"""

from pykueue.api.meta import Resource
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.described import DescribedJob, described_kinds
from pykueue.jobs.fields import Field, JobError
from pykueue.jobs.job import Cause, Edit, Job, JobKind, ManagedBy, Outcome, Related
from pykueue.jobs.templates import Additions, ConflictingAddition

__all__ = [
    "Additions",
    "Cause",
    "ConflictingAddition",
    "DescribedJob",
    "Edit",
    "Field",
    "Job",
    "JobError",
    "JobKind",
    "ManagedBy",
    "Outcome",
    "PodSet",
    "Related",
    "Resource",
    "Violation",
    "described_kinds",
]
