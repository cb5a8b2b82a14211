"""JobArray, from which the controller makes one batch Job for each index, and Slurm's notation for indexes."""

import re
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, ClassVar, Final

from pykueue.api import keys
from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, Column, Count, Doc, Listing, Positive
from pykueue.api.meta import Json, Object, Resource, Wire

MAX_POINTS = 100_000
"""However they fail, the status of so many fits into one object."""
INDEX_VARIABLE: Final = "PYKUEUE_INDEX"
POINT_LABELS = (keys.ARRAY, keys.ARRAY_UID, keys.ARRAY_INDEX)

COMPLETE: Final = "Complete"
FAILED: Final = "Failed"
SUSPENDED: Final = "Suspended"
BLOCKED: Final = "Blocked"

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")


class TemplateMeta(Wire, frozen=True):
    """Labels and annotations for each Job, beside those of the array itself."""

    labels: Annotated[dict[str, str], Doc("Added to the labels of each Job.")] = {}
    annotations: Annotated[dict[str, str], Doc("Added to the annotations of each Job.")] = {}


class JobTemplate(Wire, frozen=True):
    """The batch Job that each point is."""

    spec: Annotated[Json, Doc(f"The spec of a batch Job. Each container gets ${INDEX_VARIABLE}.")]
    metadata: TemplateMeta = TemplateMeta()


class JobArraySpec(Wire, frozen=True):
    """The points, and what each runs. Only the limits can change."""

    indexes: Annotated[
        str, Doc(f"As in Slurm: 0-11, 1,5,9 or 0-100:10. At most {MAX_POINTS} points.", min=1, max=2**18)
    ]
    job_template: JobTemplate
    max_running: Annotated[Positive | None, Doc("The most points that are queued or running at one time.")] = None
    successful_jobs_history_limit: Annotated[
        Count, Doc("How many succeeded points keep their Job, and so their logs: those with the highest indexes.")
    ] = 100
    failed_jobs_history_limit: Annotated[Count, Doc("The same for failed points.")] = 1000


class JobArrayStatus(Wire, frozen=True):
    """Written by the controller. A point that was created, and is neither active nor failed, has succeeded."""

    points: Annotated[Count, Doc("How many there are.")] = 0
    created: Annotated[Count, Doc("How many have been given a Job, counted from the lowest index.")] = 0
    running: Annotated[Count, Doc("How many are admitted now.")] = 0
    succeeded: Annotated[Count, Doc("How many points have succeeded.")] = 0
    failed: Annotated[Count, Doc("How many points have failed.")] = 0
    active_indexes: Annotated[str, Doc("The points whose Jobs wait or run.")] = ""
    failed_indexes: Annotated[str, Doc("The points that failed, ran out of time or were deleted.")] = ""
    conditions: Annotated[
        Conditions, Doc("Complete or Failed once every point has ended. Blocked or Suspended while no Job is made.")
    ] = ()


class JobArray(Object, frozen=True):
    """One Job for each of many indexes. The Jobs are made as they are needed, and each is queued by itself."""

    resource: ClassVar[Resource] = Resource(keys.OUR_GROUP, "v1beta1", "JobArray", "jobarrays", True)
    listing: ClassVar[Listing] = Listing(
        ("array",),
        (
            *(
                Column(name.title(), f".status.{name}", "integer")
                for name in ("points", "running", "succeeded", "failed")
            ),
            Column("Blocked", f".status.conditions[?(@.type=='{BLOCKED}')].reason"),
            AGE,
        ),
    )
    spec: Annotated[JobArraySpec, Doc(required=True)] = JobArraySpec("", JobTemplate({}))
    status: JobArrayStatus = JobArrayStatus()


def is_array_type(typed: str) -> bool:
    """Whether a type, as people write it for kubectl, is JobArray."""
    noun, _, group = typed.lower().partition(".")
    kind = JobArray.resource
    return noun in (kind.kind.lower(), kind.plural, *JobArray.listing.short_names) and group in ("", kind.group)


def parse_array(text: str) -> tuple[str, int | None]:
    """The indexes and the limit of an argument like `0-11%3`. Raises `ValueError`."""
    indexes, percent, limit = text.strip().partition("%")
    if percent and not re.fullmatch("0*[1-9][0-9]{0,8}", limit):
        raise ValueError(f"{limit[:40]!r} is not a limit; after % write how many may run at once, as in 0-11%3")
    if not parse_indexes(indexes):
        raise ValueError("there is no index; write a range like 0-11, or a list like 1,5,9")
    return indexes, int(limit) if percent else None


@lru_cache(maxsize=256)
def parse_indexes(text: str) -> Sequence[int]:
    """The distinct indexes of a list like `1,5-9,20-40:10`, in ascending order. Raises `ValueError`."""
    ranges = [_parse_range(part) for part in text.split(",")] if text else []
    if (count := sum(map(len, ranges))) > MAX_POINTS:
        raise ValueError(f"{count} points are more than the {MAX_POINTS} of one array; submit several")
    return ranges[0] if len(ranges) == 1 else array("l", sorted(set[int]().union(*ranges)))


def _parse_range(text: str) -> range:
    if not (found := _RANGE.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not an index of up to 9 digits, or a range; write 7, 0-11 or 0-100:10")
    first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
    if last < first or not step:
        raise ValueError(f"the range {text} is empty; put the lower index first, and make the step 1 or more")
    return range(first, last + 1, step)


def format_indexes(indexes: Iterable[int]) -> str:
    """Distinct indexes as `parse_indexes` reads them. Three or more at even distances become a range."""
    ordered, parts, start = sorted(indexes), [], 0
    while start < len(ordered):
        end = start + 1
        step = ordered[end] - ordered[start] if end < len(ordered) else 0
        while end < len(ordered) and ordered[end] - ordered[end - 1] == step:
            end += 1
        if end - start < 3:
            parts.append(str(ordered[start]))
            start += 1
        else:
            parts.append(f"{ordered[start]}-{ordered[end - 1]}{f':{step}' if step > 1 else ''}")
            start = end
    return ",".join(parts)


def progress(status: JobArrayStatus) -> str:
    """How far an array has come, as in `3 succeeded, 1 failed (7), 2 running, 6 waiting`."""
    which = status.failed_indexes
    which = which if len(which) <= 60 else f"{which[:60].rpartition(',')[0]},..."
    waiting = status.points - status.succeeded - status.failed - status.running
    counts = {"succeeded": status.succeeded, f"failed ({which})": status.failed, "running": status.running}
    return ", ".join(f"{count} {what}" for what, count in (counts | {"waiting": waiting}).items() if count)
