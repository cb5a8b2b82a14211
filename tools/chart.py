"""Writes the manifests as a Helm chart."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from importlib.metadata import metadata
from pathlib import Path
from typing import Any

import msgspec
import yaml

from pykueue.api.config.settings import Integrations
from pykueue.api.fields import unwrap
from pykueue.deploy.installing import HISTORY_FIX, HISTORY_HINT, V1BETA1_HINT
from pykueue.deploy.kueue_values import KUEUES_KEYS
from pykueue.deploy.manifests import DROPPED_SECTIONS, FIXED_SETTINGS, PORTS, cleanup, manifests
from pykueue.deploy.rbac import KUEUE_CRDS
from pykueue.deploy.support import policy
from pykueue.deploy.templating import Each, Expression, When
from pykueue.deploy.values import Values

_NOTICE = "Written by `make generate` from src/pykueue/deploy. Do not edit."
_PRELUDES = {
    "crds": '{{- $v1beta1 := eq (include "pykueue.v1beta1" .) "true" }}\n',
    **dict.fromkeys(
        ("rights", "dashboard", "cleanup"), '{{- $frameworks := include "pykueue.frameworks" . | fromJsonArray }}\n'
    ),
}
"""The variables that the expressions of these files use."""
_NOTES = f"""`pykueue doctor` checks that the API server reaches the controller, once its pods are ready.
{{{{- if and .Release.IsInstall (ne (include "pykueue.v1beta1" .) "true") }}}}
{V1BETA1_HINT.format(setting="--set serveV1beta1=true")}
{{{{- end }}}}
{{{{- if and .Release.IsInstall (not .Values.historyClaim) }}}}
{HISTORY_HINT} {HISTORY_FIX.format(namespace="{{ .Release.Namespace }}")}
{{{{- end }}}}
"""
_PLAIN = re.compile(r"[A-Za-z][-\w./]*", re.ASCII)


def chart() -> dict[str, str]:
    """The text of each file, by its path in the chart."""
    templates = {
        f"templates/{topic}.yaml": _comment() + _PRELUDES.get(topic, "") + _text(_documents(objects))
        for topic, objects in (manifests() | {"cleanup": cleanup()}).items()
    }
    return templates | {
        "Chart.yaml": f"# {_NOTICE}\n{yaml.safe_dump(_description(), sort_keys=False)}",
        "values.yaml": f"# {_NOTICE}\n{_text(_commented(Values()))}",
        "values.schema.json": json.dumps(_schema(), indent=2) + "\n",
        "templates/wrong-values.yaml": _comment() + '{{- include "pykueue.check" . }}\n',  # which Helm renders first
        "templates/NOTES.txt": _comment() + _NOTES,
        "templates/_helpers.tpl": _comment() + _helpers(),
    }


def _description() -> dict[str, str]:
    package = metadata("pykueue")
    return {
        "apiVersion": "v2",
        "name": package["Name"],
        "description": package["Summary"],
        "version": package["Version"],
        "appVersion": package["Version"],
        "kubeVersion": f">={policy().releases[0].kubernetes[0]}.0-0",
    }


def _commented(section: msgspec.Struct, indent: str = "") -> Iterator[str]:
    for field in msgspec.structs.fields(section):
        notes = [meta.description for meta in unwrap(field.type)[1] if isinstance(meta, msgspec.Meta)]
        yield from (f"{indent}# {note}" for note in notes if note)
        value = getattr(section, field.name)
        if isinstance(value, msgspec.Struct):
            yield f"{indent}{field.encode_name}:"
            yield from _commented(value, indent + "  ")
        else:
            yield from _field(field.encode_name, value, indent)


def _schema() -> dict[str, Any]:
    (_,), definitions = msgspec.json.schema_components([Values], ref_template="#/definitions/{name}")
    schema = definitions.pop("Values")
    del schema["description"]  # the docstring, which is for contributors
    schema["properties"]["global"] = {"type": "object"}  # Helm adds it to the values of a subchart
    schema["properties"] |= {name: {"description": "Kueue's, and refused."} for name in KUEUES_KEYS}  # with the fix
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "definitions": definitions}


def _helpers() -> str:
    """The text of `_helpers.tpl`: the templates written by hand, and the facts that they share with Python."""
    facts = {
        "fixedSettings": _text(_fields(FIXED_SETTINGS, "")),
        "droppedSections": json.dumps(DROPPED_SECTIONS),
        "defaultFrameworks": json.dumps(Integrations().frameworks),
        "ports": _text(_fields(PORTS, "")),
        "kueuesKeys": json.dumps(KUEUES_KEYS),
        "crdNames": json.dumps(KUEUE_CRDS),
    }
    defined = (
        f'\n{{{{- define "pykueue.{name}" -}}}}\n{text.strip()}\n{{{{- end }}}}\n' for name, text in facts.items()
    )
    return Path(__file__).with_name("helpers.tpl").read_text() + "".join(defined)


def _comment() -> str:
    return f"{{{{- /* {_NOTICE} */}}}}\n"


def _text(lines: Iterator[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _documents(objects: list[Any]) -> Iterator[str]:
    for obj in objects:
        if isinstance(obj, When):
            yield from _block(obj, _documents([obj.content]), "")
        else:
            yield "---"
            yield from _fields(obj, "")


def _fields(mapping: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in mapping.items():
        yield from _field(key, value, indent)


def _field(key: str, value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, When):
        yield from _block(value, _field(key, value.content, indent), indent)
    elif _is_inline(key, value):
        yield f"{indent}{_inline(key)}: {_inline(value)}"
    else:
        yield f"{indent}{_inline(key)}:"
        yield from _fields(value, indent + "  ") if isinstance(value, dict) else _items(value, indent)


def _items(items: list[Any], indent: str) -> Iterator[str]:
    for item in items:
        if isinstance(item, When | Each):
            yield from _block(item, _items([item.content], indent), indent)
        elif _is_inline("", item):
            yield f"{indent}- {_inline(item)}"
        else:
            first, *rest = _fields(item, indent + "  ")
            yield from (f"{indent}- {first.lstrip()}", *rest)


def _block(part: When | Each, lines: Iterator[str], indent: str) -> Iterator[str]:
    action = f"if {part.condition.helm}" if isinstance(part, When) else f"range {part.items.helm}"
    yield from (f"{indent}{{{{- {action} }}}}", *lines, f"{indent}{{{{- end }}}}")


def _is_inline(key: str, value: Any) -> bool:
    """A schema takes one line, or the CRDs would be most of the repository."""
    if isinstance(value, dict):
        return not value or key == "openAPIV3Schema"
    return not isinstance(value, list | tuple) or all(isinstance(item, str | Expression) for item in value)


def _inline(value: Any) -> str:
    match value:
        case Expression():
            return f"{{{{ {value.helm} | toJson }}}}"
        case list() | tuple():
            return f"[{', '.join(map(_inline, value))}]"
        case str() if _PLAIN.fullmatch(value) and yaml.safe_load(value) == value and len(value) > 1:
            return value
    return json.dumps(value)
