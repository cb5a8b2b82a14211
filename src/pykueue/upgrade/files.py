"""Converting the Kueue objects in a manifest file by the fewest edits. All else stays, byte for byte. Pure."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from pykueue.api.config.decoding import suggestion
from pykueue.api.config.document import parse_documents
from pykueue.api.crds import KINDS
from pykueue.api.keys import GROUP
from pykueue.api.manifests import LIMITS, ConfigurationError
from pykueue.api.meta import Json
from pykueue.api.v1beta1 import V1BETA1, ConversionError, obsolete_fields, upgraded
from pykueue.api.validation.common import shown

_INDENT = "  "
_COMMENT = re.compile(r"#[^\r\n]*")
_BEFORE_TEXT = re.compile(r"\n(?=.*\S)")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<newline>\r?\n)?")
_VERSION = re.compile(rb"^[^#\n]*?(?<![\w.])kueue\.x-k8s\.io/(v[0-9]\w*|[{$])", re.MULTILINE)
"""An API version of Kueue's objects outside a comment, or the start of a placeholder for one."""
_KINDS = [kind.resource.kind for kind in KINDS]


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


@dataclass(slots=True)
class Converted:
    data: bytes
    objects: int = 0
    """How many were changed."""
    notes: list[str] = field(default_factory=list)


def can_pass_over(data: bytes, version: str) -> bool:
    """Whether a file is not YAML, as a template is not, and names no API version of Kueue's other than `version`."""
    if len(data) > LIMITS.size or set(_VERSION.findall(data)) - {version.encode()}:
        return False
    try:
        parse_documents(data, "", LIMITS)
    except ConfigurationError:
        return True
    return False


def convert_file(data: bytes, source: str, version: str) -> Converted:
    """Raises `ConfigurationError`, also if the new text would not say exactly what the converted objects do."""
    documents = _documents(data, source)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise ConfigurationError(source, "is not UTF-8; save it as that") from None
    result, editor, edits = Converted(data), Editor(text), set[Edit]()
    wanted = [_converted(body, node, source, version, result) for body, node in documents]
    with contextlib.suppress(ConfigurationError, Reshaped):
        for (body, node), new in zip(documents, wanted, strict=True):
            edits.update(editor.edits(node, body, new))
        result.data = edited(text, edits).encode()
        if not edits or [body for body, _ in _documents(result.data, source)] == wanted:
            return result
    fix = "write out any field that must change and is shared through a YAML anchor, and end lines with LF or CRLF"
    raise ConfigurationError(source, f"cannot be edited safely; {fix}")


def _converted(body: Any, node: yaml.Node, source: str, version: str, result: Converted) -> Any:
    if not isinstance(body, dict):
        return body
    place = _place(body, node)
    try:
        new = upgraded(body, version)
    except ConversionError as error:
        raise ConfigurationError(source, f"{place}: {error}") from None
    if str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list):
        implied = {"apiVersion": body.get("apiVersion"), "kind": str(body["kind"]).removesuffix("List")}
        items = []
        for item, item_node in zip(body["items"], _nodes(node)["items"].value, strict=True):
            left_out = implied.keys() - item.keys() if isinstance(item, dict) and implied["kind"] else set()
            whole = _converted({**implied, **item} if left_out else item, item_node, source, version, result)
            items.append({name: whole[name] for name in whole if name not in left_out} if left_out else whole)
        return {**new, "items": items}
    if new is not body and new["kind"] not in _KINDS:
        raise ConfigurationError(source, f"{place}: kind: is unknown; {suggestion(new['kind'], _KINDS)}")
    result.objects += new != body
    if body.get("apiVersion") == f"{GROUP}/{V1BETA1}":
        result.notes += [f"{source}: {place}: dropped {path}, which had no effect" for path in obsolete_fields(body)]
    return new


def _place(body: Json, node: yaml.Node) -> str:
    metadata = body.get("metadata")
    words = (body.get("kind"), metadata.get("name") if isinstance(metadata, dict) else None)
    return f"line {node.start_mark.line + 1}: " + (" ".join(shown(str(word)) for word in words if word) or "an object")


def _documents(data: bytes, source: str) -> list[tuple[Any, yaml.Node]]:
    return [(_with_nulls(body, node), node) for body, node in parse_documents(data, source, LIMITS)]


def _with_nulls(value: Any, node: yaml.Node) -> Any:
    """The reader leaves out fields that are null, but an old name must go even then."""
    if isinstance(value, dict):
        return {name: _with_nulls(value.get(name), inner) for name, inner in _nodes(node).items()}
    if isinstance(value, list):
        return list(map(_with_nulls, value, node.value))
    return value


def _nodes(mapping: yaml.Node) -> dict[str, yaml.Node]:
    return {key.value: value for key, value in mapping.value}
