"""What a person can say about a job: as flags, in a project's file, in #SBATCH lines or to the SDK. Pure."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

Amounts = Mapping[str, str | int | float]


class JobOptions(TypedDict, total=False):
    """The options of `pykueue submit`. One that is left out keeps its default, or what a resubmitted job had."""

    image: str
    command: Sequence[str]
    """With a `script`, its arguments."""
    script: str | os.PathLike[str]
    """A batch script. The other options outrank its #SBATCH lines."""
    code: str | os.PathLike[str]
    """A folder, in a copy of which the command runs."""
    name: str
    queue: str
    requests: Amounts
    """Of each pod."""
    pods: int
    time_limit: float
    """In seconds."""
    priority_class: str
    flavor: str
    retries: int
    env: Mapping[str, str]
    labels: Mapping[str, str]
    volumes: Sequence[str]
    """Each is `CLAIM:PATH` or `CLAIM:PATH:ro`."""
    secrets: Sequence[str]
    """Each is `NAME`, for variables, or `NAME:PATH`, for files."""
    workdir: str
    shm: str
    array: str
    """Indexes as in Slurm, such as `0-11%3`."""
    after: Sequence[str]
    after_any: Sequence[str]
    after_failure: Sequence[str]


_ADDED_UP = ("volumes", "secrets")


def merged(*layers: JobOptions) -> JobOptions:
    """The options of all layers, of which a later one outranks an earlier. Mappings, volumes and secrets add up."""
    result: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if name in result and isinstance(value, Mapping):
                result[name] = {**result[name], **value}
            elif name in result and name in _ADDED_UP:
                result[name] = [*result[name], *cast(Sequence[str], value)]
            else:
                result[name] = value
    return cast(JobOptions, result)
