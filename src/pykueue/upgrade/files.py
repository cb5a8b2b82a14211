"""Converting the Kueue objects in a manifest file. All else in it stays as it is, byte for byte. Pure."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any

import yaml

from pykueue.api.config.decoding import suggestion
from pykueue.api.config.document import parse_documents
from pykueue.api.crds import KINDS
from pykueue.api.keys import GROUP
from pykueue.api.manifests import LIMITS, ConfigurationError
from pykueue.api.meta import Json
from pykueue.api.v1beta1 import V1BETA1, ConversionError, obsolete_fields, upgraded
from pykueue.api.validation.violation import shown
from pykueue.upgrade.editing import Edit, Editor, Reshaped, edited

_KINDS = [kind.resource.kind for kind in KINDS]


@dataclass(slots=True)
class Converted:
    data: bytes
    objects: int = 0
    """How many were changed."""
    notes: list[str] = field(default_factory=list)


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
