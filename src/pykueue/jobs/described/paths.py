"""Paths into an object, like `spec.workers[*].replicas` or `metadata.annotations['example.com/phase']`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pykueue.api.validation.violation import quoted

MAX_STEPS = 32

Step = str | int | None
"""A key, an index, or None for every item."""

_KEY = re.compile(r"[-\w]+", re.ASCII)
_STEP = re.compile(rf"\.({_KEY.pattern})|\['([^']+)'\]|\[([0-9]{{1,9}})\]|\[\*\]", re.ASCII)


@dataclass(frozen=True, slots=True)
class FieldPath:
    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(cls, text: str) -> FieldPath:
        """Raises ValueError with the fix."""
        dotted = text if text.startswith((".", "[")) else f".{text}"
        matches = list(_STEP.finditer(dotted))
        if "".join(match[0] for match in matches) != dotted:
            raise ValueError(f"{quoted(text)} is not a path; write one like spec.workers[0].replicas")
        if len(matches) > MAX_STEPS:
            raise ValueError(f"has {len(matches)} steps; use at most {MAX_STEPS}")
        return cls(tuple(int(match[3]) if match[3] else match[1] or match[2] for match in matches))

    def __str__(self) -> str:
        return "".join(map(_spelled, self.steps)).removeprefix(".")

    @property
    def keys(self) -> tuple[str, ...]:
        """The steps of a path that passes through no list."""
        return tuple(map(str, self.steps))

    def values(self, root: Any) -> list[Any]:
        """All that it leads to. What has another shape than the path expects holds nothing."""
        found = [root]
        for step in self.steps:
            found = [child for value in found for child in _children(value, step) if child is not None]
        return found


def _children(value: Any, step: Step) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values() if step is None else (value.get(step),)
    if isinstance(value, list) and not isinstance(step, str):
        return value if step is None else value[step : step + 1]
    return ()


def _spelled(step: Step) -> str:
    if isinstance(step, str):
        return f".{step}" if len(step) <= 100 and _KEY.fullmatch(step) else f"[{quoted(step)}]"
    return f"[{'*' if step is None else step}]"
