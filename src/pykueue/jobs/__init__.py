"""One small, pure adapter for each kind of job, and the rules that all kinds share.

The names below are what an adapter in another package may rely on.
"""

from pykueue.api.meta import Resource
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.described import DescribedJob, described_kinds
from pykueue.jobs.job import Edit, Job, JobError, JobKind, ManagedBy, Outcome
from pykueue.jobs.templates import Additions, ConflictingAddition

__all__ = [
    "Additions",
    "ConflictingAddition",
    "DescribedJob",
    "Edit",
    "Job",
    "JobError",
    "JobKind",
    "ManagedBy",
    "Outcome",
    "PodSet",
    "Resource",
    "Violation",
    "described_kinds",
]
