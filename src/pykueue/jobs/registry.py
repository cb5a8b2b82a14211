"""The kinds of job that the controller queues."""

from __future__ import annotations

from collections.abc import Sequence

from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.job import JobKind

_BUILT_IN = {kind.name: kind for kind in (BATCH_JOB,)}


class KindError(Exception):
    """A kind that cannot be enabled. The message names the setting and the fix."""


def enabled_kinds(frameworks: Sequence[str]) -> list[JobKind]:
    if missing := [name for name in frameworks if name not in _BUILT_IN]:
        raise KindError(
            f"integrations.frameworks: pykueue cannot queue {', '.join(missing)}; remove that from the list"
        )
    return [_BUILT_IN[name] for name in frameworks]
