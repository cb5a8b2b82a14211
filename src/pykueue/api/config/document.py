"""Reads YAML or JSON from a file, refusing repeated keys and anything past a limit of size or nesting."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from pykueue.api.meta import Json
from pykueue.api.validation.common import quoted

_MAX_REPORTED = 20
_TAG = "tag:yaml.org,2002:"
_JSON_TAGS = {_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null", "merge")}


@dataclass(frozen=True, slots=True)
class Limits:
    size: int  # in bytes
    depth: int
    values: int  # counted with every alias expanded
    scalar_length: int

    @property
    def text(self) -> int:
        """The characters in all keys and values, with every alias expanded."""
        return 2 * self.size


_LIMITS = Limits(size=128 * 1024, depth=32, values=20_000, scalar_length=2048)


class ConfigurationError(Exception):
    """A file that cannot be used. Each line of the message names the file, the place and the fix."""

    def __init__(self, path: Path | str, *problems: object) -> None:
        super().__init__("\n".join(f"{path}: {problem}" for problem in problems))


def read_document(path: Path) -> Json:
    """The one mapping that a Configuration file holds. Says nothing of whether it is valid."""
    documents = read_documents(path)
    if len(documents) > 1:
        raise ConfigurationError(path, f"holds {len(documents)} YAML documents; keep only the Configuration")
    if not documents or not isinstance(documents[0], dict):
        raise ConfigurationError(path, "holds no YAML mapping; start it with apiVersion and kind: Configuration")
    return documents[0]


def read_documents(path: Path) -> list[Any]:
    """The documents that are not empty, as plain data, less every field that is null."""
    return [document for document, _ in parse_documents(read_bytes(path, _LIMITS), path, _LIMITS)]


def read_bytes(path: Path, limits: Limits) -> bytes:
    """A file's content, up to one byte past the size limit, which `parse_documents` then reports."""
    try:
        with path.open("rb") as file:
            return file.read(limits.size + 1)
    except OSError as error:
        raise ConfigurationError(path, f"{error.strerror}; give the path of a readable file") from None


def parse_documents(data: bytes, path: Path | str, limits: Limits) -> list[tuple[Any, yaml.Node]]:
    """Each document that is not empty, with the node that knows its lines."""
    if len(data) > limits.size:
        raise ConfigurationError(path, f"is too large; keep it within {limits.size // 1024} KiB")
    try:
        return list(_Loader(data, limits).documents())
    except yaml.MarkedYAMLError as error:
        raise ConfigurationError(path, _located(error)) from None
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two for escapes of no character
        raise ConfigurationError(path, "is not plain text; save it as UTF-8, with printable characters only") from None


def refuse(path: Path | str, problems: Sequence[object]) -> None:
    """Raise `ConfigurationError` if there are any problems."""
    if problems:
        more = [f"and {len(problems) - _MAX_REPORTED} more"] if len(problems) > _MAX_REPORTED else []
        raise ConfigurationError(path, *problems[:_MAX_REPORTED], *more)


def _located(error: yaml.MarkedYAMLError) -> str:
    mark, problem = error.problem_mark, " ".join(filter(None, (error.context, error.problem)))
    if mark is None:
        return problem
    lines = (mark.buffer or "").rstrip("\0").splitlines()
    for index in range(max(0, mark.line - 1), min(mark.line + 1, len(lines))):  # a fault can show one line late
        if invisible := next((character for character in lines[index] if not character.isprintable()), ""):
            problem += f"; replace the invisible {invisible!r} on line {index + 1} with spaces"
    return f"line {mark.line + 1}, column {mark.column + 1}: {problem}"


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """A YAML reader that agrees with Kubernetes: it yields only what JSON can hold, with text for keys.

    It reads JSON too. A JSON parser would not report repeated keys, nor the positions that errors and `migrate` need.
    """

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__(data)
        self._limits = limits
        self._depth = 0
        self._written, self._values = count(1), count(1)
        self._text = 0

    def documents(self) -> Iterator[tuple[Any, yaml.Node]]:
        while self.check_node() and (node := self.get_node()):
            if (document := self.construct_document(node)) is not None:
                yield document, node

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":
            self.forward()  # YAML and kubectl allow tabs inside brackets and braces, but PyYAML does not
            super().scan_to_next_token()

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        self._check_depth(self._depth, mark)
        if index is not None or parent is None:  # not a key. A node takes a hundred times its size in the file.
            self._check_count(next(self._written), mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return tag if tag in _JSON_TAGS else f"{_TAG}str"  # what looks like a date is text

    def construct_document(self, node: yaml.Node) -> Any:
        self._check(node, 1)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, OverflowError):
            raise _refusal("this is not a valid number or boolean; correct it, or quote it", node.start_mark) from None

    def construct_scalar(self, node: Any) -> Any:
        """A scalar's text, with JSON's surrogate pairs (an escaped emoji, say) joined into one character."""
        try:
            return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise _refusal("a \\u escape is only half of a character; complete or remove it", node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}

    def _check(self, node: yaml.Node, depth: int) -> None:
        limits = self._limits
        self._check_depth(depth, node.start_mark)
        self._check_count(next(self._values), node.start_mark)
        if node.tag not in _JSON_TAGS:
            raise _refusal(f"the tag {quoted(node.tag)} is not supported; remove it", node.start_mark)
        if isinstance(node, yaml.MappingNode):
            self._check_mapping(node, depth)
        elif isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif len(node.value) > limits.scalar_length:
            raise _refusal(f"a value is too long; keep it within {limits.scalar_length} characters", node.start_mark)
        else:
            self._add_text(node)

    def _check_mapping(self, node: yaml.MappingNode, depth: int) -> None:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal("a key is a list or a mapping; use a plain name", key.start_mark)
            if key.value in lines:
                raise _refusal(
                    f"{quoted(key.value)} is already set on line {lines[key.value]}; keep one", key.start_mark
                )
            self._add_text(key)
            lines[key.value] = key.start_mark.line + 1
            if key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"
            self._check(value, depth + 1)

    def _add_text(self, scalar: yaml.Node) -> None:
        self._text += len(scalar.value)
        if self._text > self._limits.text:
            problem = f"over {self._limits.text // 1024} KiB of text with aliases expanded; use fewer aliases of this"
            raise _refusal(problem, scalar.start_mark)

    def _check_count(self, values: int, mark: Any) -> None:
        if values > self._limits.values:
            raise _refusal(f"over {self._limits.values} values with aliases expanded; use fewer", mark)

    def _check_depth(self, depth: int, mark: Any) -> None:
        if depth > self._limits.depth:
            raise _refusal(f"nested too deeply; keep within {self._limits.depth} levels", mark)


# YAML 1.1 takes 1e3 for text, and Kubernetes for a number.
_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+$"), list("-+0123456789")
)
