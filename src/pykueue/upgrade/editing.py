"""Changing what a YAML or JSON text says by as few edits as possible, so that its comments and layout stay. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from pykueue.api.meta import Json

_INDENT = "  "
_COMMENT = re.compile(r"#[^\r\n]*")
_BEFORE_TEXT = re.compile(r"\n(?=.*\S)")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<newline>\r?\n)?")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Reshaped(Exception):
    """A value changes too much to be edited, so the entry that holds it is written anew."""


class _Entry(NamedTuple):
    key: yaml.ScalarNode
    value: yaml.Node
    flow: bool

    @property
    def start(self) -> int:
        return int(self.key.start_mark.index)

    @property
    def end(self) -> int:
        return _end(self.value)


def edited(text: str, edits: set[Edit]) -> str:
    """The text with the edits made. They are a set, because each alias of an anchor asks for the same edit."""
    pieces: list[str] = []
    done = 0
    for edit in sorted(edits):
        pieces += (text[done : edit.start], edit.text)
        done = edit.end
    return "".join((*pieces, text[done:]))


class Editor:
    """Finds the smallest edits that give one YAML or JSON text new values. It holds the text, and never changes it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def edits(self, node: yaml.Node, old: Any, new: Any) -> list[Edit]:
        """What makes the text of `node`, which says `old`, say `new`."""
        if old == new:
            return []
        if isinstance(old, str) and isinstance(new, str):
            return [self._reworded(node, old, new)]
        if isinstance(old, dict) and isinstance(new, dict) and new:
            return list(self._mapping(node, old, new))
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            items = zip(node.value, old, new, strict=True)
            return [edit for item in items for edit in self._item(*item, flow=_is_flow(node))]
        raise Reshaped

    def _reworded(self, node: yaml.Node, old: str, new: str) -> Edit:
        """The edit that changes a string, and keeps its quotes and anchor."""
        start = self._text.rfind(old, node.start_mark.index, node.end_mark.index)
        if start < 0:
            raise Reshaped
        return Edit(start, start + len(old), new)

    def _item(self, node: yaml.Node, old: Any, new: Any, *, flow: bool) -> list[Edit]:
        if not (isinstance(old, str) and isinstance(new, dict) and list(new.values()) == [old]):
            return self.edits(node, old, new)
        (name,), start, end = new, node.start_mark.index, node.end_mark.index
        return _in_braces(start, end, f"{_spelled_like(node, name)}: ") if flow else [Edit(start, start, f"{name}: ")]

    def _mapping(self, node: yaml.Node, old: Json, new: Json) -> Iterator[Edit]:
        entries = {key.value: _Entry(key, value, _is_flow(node)) for key, value in node.value}
        removed = [name for name in old if name not in new]
        for name, value in new.items():
            if name in old:
                yield from self._entry(entries[name], old[name], name, value)
            elif removed:
                was = next((each for each in removed if old[each] == value or _wraps(value, each)), removed[0])
                removed.remove(was)
                yield from self._entry(entries[was], old[was], name, value)
            else:
                raise Reshaped
        for name in removed:
            yield self._deleted(entries[name], list(entries.values()), removed)

    def _entry(self, entry: _Entry, old: Any, name: str, new: Any) -> list[Edit]:
        was = entry.key.value
        try:
            if name == was:
                return self.edits(entry.value, old, new)
            if old == new:
                return [self._reworded(entry.key, was, name)]
            if _wraps(new, was):
                return [*self._nested(entry, name), *self.edits(entry.value, old, new[was])]
        except Reshaped:
            pass
        return [self._replaced(entry.start, entry.end, entry, self._dumped(entry, {name: new}))]

    def _nested(self, entry: _Entry, name: str) -> list[Edit]:
        if entry.flow:
            return _in_braces(entry.start, entry.end, "", f"{_spelled_like(entry.key, name)}: ")
        lines = _BEFORE_TEXT.finditer(self._text, entry.start, entry.end)
        opening = Edit(entry.start, entry.start, f"{name}:{self._next_line(entry)}{_INDENT}")
        return [opening, *(Edit(line.end(), line.end(), _INDENT) for line in lines)]

    def _deleted(self, entry: _Entry, siblings: list[_Entry], removed: list[str]) -> Edit:
        start, end, at = entry.start, entry.end, siblings.index(entry)
        if entry.flow:  # with one comma
            if all(later.key.value in removed for later in siblings[at:]):
                return self._replaced(siblings[at - 1].end, end, entry, "")
            return self._replaced(start, siblings[at + 1].start, entry, "")
        indent = self._text[start - entry.key.start_mark.column : start]
        rest = _REST_OF_LINE.match(self._text, end)
        assert rest
        if rest["newline"] and not indent.strip():  # the entry has its lines to itself
            comments = "".join(indent + each + rest["newline"] for each in self._comments(start, end, entry))
            return Edit(start - len(indent), rest.end(), comments)
        return self._replaced(start, end if rest["newline"] else rest.end(), entry, "")

    def _replaced(self, start: int, end: int, entry: _Entry, text: str) -> Edit:
        """The edit that writes an entry anew, with the comments that were inside it above."""
        comments = "".join(comment + self._next_line(entry) for comment in self._comments(start, end, entry))
        return Edit(start, end, comments + text)

    def _comments(self, start: int, end: int, entry: _Entry) -> list[str]:
        scalars = [(node.start_mark.index, node.end_mark.index) for node in (entry.key, *_scalars(entry.value))]
        gaps = zip((start, *(after for _, after in scalars)), (*(before for before, _ in scalars), end), strict=True)
        return [comment for gap in gaps for comment in _COMMENT.findall(self._text, *gap)]

    def _dumped(self, entry: _Entry, mapping: Json) -> str:
        if entry.flow:
            return json.dumps(mapping)[1:-1]
        return self._next_line(entry).join(yaml.safe_dump(mapping, sort_keys=False).splitlines())

    def _next_line(self, entry: _Entry) -> str:
        return self._newline + " " * int(entry.key.start_mark.column)


def _wraps(value: Any, name: str) -> bool:
    return isinstance(value, dict) and list(value) == [name]


def _in_braces(start: int, end: int, inside: str, before: str = "") -> list[Edit]:
    return [Edit(start, start, f"{before}{{{inside}"), Edit(end, end, "}")]


def _spelled_like(node: Any, name: str) -> str:
    return f'"{name}"' if node.style == '"' else name


def _is_flow(node: Any) -> bool:
    return bool(node.flow_style)


def _children(node: yaml.Node) -> list[yaml.Node]:
    return [each for pair in node.value for each in pair] if isinstance(node, yaml.MappingNode) else list(node.value)


def _scalars(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        yield node
    else:
        for child in _children(node):
            yield from _scalars(child)


def _end(node: yaml.Node) -> int:
    """The index at which a node's text ends. A block's own mark lies after the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or _is_flow(node):
        return int(node.end_mark.index)
    return _end(_children(node)[-1])
