"""Kinds of job that are declared as data.

A `description` says by `paths` where a kind keeps things, and `adapter` is the one `Job` that follows any description.
It reads the user's object through `fields`, so that whatever is wrong there becomes a `JobError` with its place.
"""

from pykueue.jobs.described.adapter import DescribedJob
from pykueue.jobs.described.loading import decode_kinds, described_kinds

__all__ = ["DescribedJob", "decode_kinds", "described_kinds"]
