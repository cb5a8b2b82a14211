"""One small, pure adapter for each kind of job, and the rules that all kinds share."""

from pykueue.jobs.job import Edit, Job, JobError, JobKind, Outcome
from pykueue.jobs.templates import Additions, ConflictingAddition

__all__ = ["Additions", "ConflictingAddition", "Edit", "Job", "JobError", "JobKind", "Outcome"]
