"""Reading a user's job, which no schema may have checked. Whatever is malformed raises `JobError` with its path."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from pykueue.api.config.decoding import describe
from pykueue.api.meta import Json
from pykueue.api.validation.common import Violation, quoted

MAX_COUNT = 2**31 - 1
MAX_STEPS = 32

Step = str | int | None
"""A key, an index, or None for every item."""

_KEY = re.compile(r"[-\w]+", re.ASCII)
_STEP = re.compile(rf"\.({_KEY.pattern})|\['([^']+)'\]|\[([0-9]{{1,9}})\]|\[\*\]", re.ASCII)
_INTEGER = re.compile(r"\+?[0-9]{1,18}")
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False)
_EXPECTED = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", bool: "true or false"}

T = TypeVar("T")


class JobError(Exception):
    """A fault in a job that keeps it from being queued or started. It becomes a refusal, or a Warning Event."""

    def __init__(self, message: str, *, field: str = "", reason: str = "ErrWorkloadCompose") -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.violation = Violation(field or "spec", message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class FieldPath:
    """A path into an object, like `spec.workers[*].replicas` or `metadata.annotations['example.com/phase']`."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(cls, text: str) -> FieldPath:
        """The path that `text` spells. Raises ValueError with the fix."""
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
        """The values at this path. Never raises: data of another shape than the path expects has none."""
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


class Field:
    """A value in a job's JSON, with the path to it. Each read checks the type, and raises `JobError` with that path.

    `value` is None if the field is absent. Reading on through an absent field is no error.
    """

    __slots__ = ("_parent", "step", "value")

    def __init__(self, value: Any, parent: Field | None = None, step: str | int = "") -> None:
        self.value, self._parent, self.step = value, parent, step

    def __getitem__(self, step: str | int) -> Field:
        if isinstance(step, str):
            return Field((self.value if type(self.value) is dict else self.mapping()).get(step), self, step)
        items = self._typed(list, [])
        return Field(items[step] if step < len(items) else None, self, step)

    @property
    def present(self) -> bool:
        return self.value is not None

    @property
    def path(self) -> str:
        return str(FieldPath(self._steps()))

    def at(self, path: FieldPath) -> Field:
        """The field at `path`, which has no `[*]`."""
        field = self
        for step in path.steps:
            assert step is not None
            field = field[step]
        return field

    def matches(self, path: FieldPath) -> list[Field]:
        """The fields that `path` leads to and that are present."""
        found = [self]
        for step in path.steps:
            found = [child for field in found for child in (field._members() if step is None else [field[step]])]
        return [field for field in found if field.present]

    def mapping(self) -> Json:
        return self.value if type(self.value) is dict else self._typed(dict, {})

    def items(self) -> list[Field]:
        if self.value is None:
            return []
        return [Field(item, self, index) for index, item in enumerate(self._typed(list, []))]

    def text(self) -> str:
        return self._typed(str, "")

    def texts(self) -> dict[str, str]:
        """A mapping of text to text, such as labels."""
        mapping = self.mapping()
        return {key: text if type(text) is str else self[key].required().text() for key, text in mapping.items()}

    def flag(self) -> bool:
        return self._typed(bool, False)

    def integer(self, default: int = 0) -> int:
        return self._typed(int, default)

    def count(self, default: int = 1) -> int:
        count = self.integer(default)
        if not 0 <= count <= MAX_COUNT:
            raise self.error(f"{describe(count)} is not a count; write a whole number from 0 to {MAX_COUNT}")
        return count

    def condition(self, type: str) -> Field:
        """The entry of this status's `conditions` that has the type. It may be absent."""
        conditions = self["conditions"].items()
        return next((each for each in conditions if each["type"].required().text() == type), Field(None))

    def required(self) -> Field:
        if not self.present:
            raise self.error("is missing; add it")
        return self

    def set(self, value: Any) -> None:
        """Write into the object, making the way here. None removes the field."""
        parent = self._parent
        assert parent is not None
        if isinstance(self.step, int):
            self.required()
            parent.value[self.step] = value
        elif value is None:
            parent.mapping().pop(self.step, None)
        else:
            parent._reach()[self.step] = value
        self.value = value

    def remove(self, *, up_to: Field) -> None:
        """Remove the field, and each mapping below `up_to` that this leaves empty."""
        self.set(None)
        if self._parent is not None and self._parent is not up_to and not self._parent.value:
            self._parent.remove(up_to=up_to)

    def error(self, message: str) -> JobError:
        return JobError(message, field=self.path)

    def _reach(self) -> Json:
        if not self.present:
            self.set({})
        return self.mapping()

    def _members(self) -> list[Field]:
        return [self[key] for key in sorted(self.value)] if isinstance(self.value, dict) else self.items()

    def _steps(self) -> tuple[Step, ...]:
        return () if self._parent is None else (*self._parent._steps(), self.step)

    def _typed(self, expected: type[T], default: T) -> T:
        if self.value is None:
            return default
        if type(self.value) is not expected:
            raise self.error(f"{describe(self.value)} is not valid here; write {_EXPECTED[expected]}")
        return self.value


def positive_integer(key: str, text: str) -> int:
    """The number in the label or annotation `key`, read as Kubernetes' Go programs do."""
    if not _INTEGER.fullmatch(text) or not 0 < int(text) < 2**31:
        raise JobError(f"{text[:64]!r} is not valid; write a whole number from 1 to {2**31 - 1}", field=key)
    return int(text)


def boolean(key: str, text: str) -> bool:
    """The switch in the label or annotation `key`, read as Kubernetes' Go programs do."""
    if text not in _BOOLEANS:
        raise JobError(f'{text[:64]!r} is not a switch; write "true" or "false"', field=key)
    return _BOOLEANS[text]
