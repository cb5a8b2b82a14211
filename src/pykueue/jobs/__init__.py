"""One small, pure adapter for each kind of job, and the rules that all kinds share."""

from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.job import Edit, Job, JobError, JobKind, Outcome
from pykueue.jobs.templates import Additions, ConflictingAddition

BUILT_IN = {kind.name: kind for kind in (BATCH_JOB,)}

__all__ = ["BUILT_IN", "Additions", "ConflictingAddition", "Edit", "Job", "JobError", "JobKind", "Outcome"]
