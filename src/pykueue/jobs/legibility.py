"""Turning an adapter's stumble over odd data into an error that names the field.

Adapters read plain JSON and trust its shape, which a CRD without a schema does not guarantee. When one fails, it is run
again on a copy of the object that notes each field as it is read. The last one is where it stumbled.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any, TypeVar

from pykueue.api.meta import Untyped
from pykueue.jobs.job import Job, JobError

Result = TypeVar("Result")
View = TypeVar("View", bound=Job)

ODD_DATA = (ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""msgspec's `ValidationError` is a `ValueError`."""


class Illegible(JobError):
    def __init__(self, error: Exception, field: str = "spec") -> None:
        problem = "is missing" if isinstance(error, KeyError) else f"cannot be interpreted ({str(error)[:200]})"
        super().__init__(f"{problem}; write it as the kind's reference describes", field=field)


def interpret(job: View, read: Callable[[View], Result]) -> Result:
    """`read(job)`, which must change nothing. Raises `JobError`."""
    try:
        return read(job)
    except ODD_DATA as error:
        trail = ["spec"]
        with contextlib.suppress(JobError, *ODD_DATA):
            twin = copy.copy(job)
            twin.body = _traced(job.body, "", trail)
            twin.object = Untyped(job.metadata, twin.body)
            read(twin)
        raise Illegible(error, trail[-1]) from None


def _traced(value: Any, path: str, trail: list[str]) -> Any:
    if isinstance(value, list):
        return [_traced(item, f"{path}[{index}]", trail) for index, item in enumerate(value)]
    return _Traced(value, f"{path}." if path else "", trail) if isinstance(value, dict) else value


class _Traced(dict[str, Any]):
    def __init__(self, fields: dict[str, Any], prefix: str, trail: list[str]) -> None:
        super().__init__({key: _traced(item, prefix + key, trail) for key, item in fields.items()})
        self._prefix, self._trail = prefix, trail

    def __getitem__(self, key: str) -> Any:
        self._trail.append(f"{self._prefix}{key}")
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
