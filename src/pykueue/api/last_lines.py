"""The last log lines of a job's evicted pods, as they are kept in an annotation of the job."""

from collections.abc import Sequence

import msgspec

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta, Wire

MOST_CONTAINERS = 4
MOST_LINES = 50
"""Of each container."""
LONGEST_LINE = 500
MOST_BYTES = 16 * 2**10


class LastLines(Wire, frozen=True):
    """The end of one container's log."""

    pod: str
    container: str
    lines: tuple[str, ...]
    """Each starts with its time and a space, as in a log that is asked for with time stamps."""


def encode(tails: Sequence[LastLines]) -> str:
    """The annotation's value. Each container has an equal share of `MOST_BYTES`, and loses its oldest lines."""
    share, kept = (MOST_BYTES - MOST_CONTAINERS - 1) // max(1, len(tails)), []
    for tail in tails:
        while len(msgspec.json.encode(tail)) > share and tail.lines:
            tail = LastLines(tail.pod, tail.container, tail.lines[1:])
        kept.append(tail)
    return msgspec.json.encode(kept).decode()


def kept_on(job: ObjectMeta) -> list[LastLines]:
    try:
        return msgspec.json.decode(job.annotations.get(keys.LAST_LINES, "[]"), type=list[LastLines])
    except msgspec.DecodeError:  # the job's owner can write anything there
        return []
