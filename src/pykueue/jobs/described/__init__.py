"""Kinds of job that are declared as data: a JobKind document, and the one `Job` that follows any such document."""

from pykueue.jobs.described.adapter import DescribedJob
from pykueue.jobs.described.loading import decode_kinds, described_kinds

__all__ = ["DescribedJob", "decode_kinds", "described_kinds"]
