"""A place in a user's object. No schema may have checked that object, so every read checks the type that it finds."""

from __future__ import annotations

from typing import Any, TypeVar

from pykueue.api.config.values import describe
from pykueue.api.meta import Json
from pykueue.jobs.described.paths import FieldPath, Step
from pykueue.jobs.job import JobError

MAX_COUNT = 2**31 - 1

T = TypeVar("T")

_EXPECTED = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


class Field:
    """Its `value` is None if it is absent. Reading on through an absent field is no error."""

    __slots__ = ("_parent", "step", "value")

    def __init__(self, value: Any, parent: Field | None = None, step: str | int = "") -> None:
        self.value, self._parent, self.step = value, parent, step

    def __getitem__(self, step: str | int) -> Field:
        if isinstance(step, str):
            return Field(self.mapping().get(step), self, step)
        items = self._typed(list, [])
        return Field(items[step] if step < len(items) else None, self, step)

    @property
    def present(self) -> bool:
        return self.value is not None

    @property
    def path(self) -> str:
        return str(FieldPath(self._steps()))

    def at(self, path: FieldPath) -> Field:
        """`path` has no `[*]`."""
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
        return self._typed(dict, {})

    def items(self) -> list[Field]:
        return [Field(item, self, index) for index, item in enumerate(self._typed(list, []))]

    def text(self) -> str:
        return self._typed(str, "")

    def texts(self) -> dict[str, str]:
        """A mapping like labels."""
        return {key: self[key].required().text() for key in self.mapping()}

    def flag(self) -> bool:
        return self._typed(bool, False)

    def count(self, default: int = 1) -> int:
        count = self._typed(int, default)
        if not 0 <= count <= MAX_COUNT:
            raise self.error(f"{describe(count)} is not a count; write a whole number from 0 to {MAX_COUNT}")
        return count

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
        """Remove it, and each mapping below `up_to` that this leaves empty."""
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
