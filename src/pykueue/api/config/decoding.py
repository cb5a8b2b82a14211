"""Fills the settings types from plain data, with the checks of single values that `api.openapi` also uses.

`msgspec.convert` stops at the first fault and suggests nothing. People edit this file by hand, so this reports every
fault, each with its path and what would be accepted.
"""

import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

import msgspec

from pykueue.api.config.values import Read, describe
from pykueue.api.fields import Doc, unwrap
from pykueue.api.meta import Json
from pykueue.api.validation.violation import Violation, shown

_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text, in quotes if it looks like a number",
    list: "a list",
    dict: "a mapping",
}


def decode(value: Any, annotation: Any, path: str, violations: list[Violation]) -> Any:
    """The value as its type, or None for the default. The result means nothing once a violation has been added."""
    bare, metadata = unwrap(annotation)
    try:
        for read in metadata:
            if isinstance(read, Read) and (value := read.convert(value)) is None:
                return None
        decoded = _decode(value, bare, path, violations)
        for doc in metadata:
            if isinstance(doc, Doc) and isinstance(decoded, tuple):
                check_bounds(len(decoded), doc.min, doc.max, f"has {len(decoded)} entries")
            elif isinstance(doc, Doc):
                check_bounds(decoded, doc.min, doc.max, f"is {decoded}")
    except ValueError as error:
        violations.append(Violation(path, str(error)))
        return None
    return decoded


def check_header(document: Json, header: Mapping[str, tuple[str, ...]]) -> list[Violation]:
    """The faults in `apiVersion` and `kind`, whose accepted values `header` gives."""
    return [
        Violation(name, f"is {describe(document[name]) if name in document else 'missing'}; use {' or '.join(known)}")
        for name, known in header.items()
        if document.get(name) not in known
    ]


def check_type(value: Any, expected: type) -> None:
    """Raises ValueError with the fix, as `check_choice` and `check_bounds` do."""
    if type(value) is not expected or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{describe(value)} is not valid here; write {_EXPECTED[expected]}")


def check_choice(value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{describe(value)} is unknown; {suggestion(str(value), choices)}")


def check_bounds(size: float, least: float | None, most: float | None, found: str) -> None:
    """`found` opens the message, as in "has 3 entries"."""
    if least is not None and size < least:
        raise ValueError(f"{found}; use at least {least}")
    if most is not None and size > most:
        raise ValueError(f"{found}; use at most {most}")


def unknown_field(prefix: str, name: str, known: Collection[str]) -> Violation:
    return Violation(prefix + shown(name), f"unknown field; {suggestion(name, known)}")


def missing_field(prefix: str, name: str) -> Violation:
    return Violation(prefix + name, "is missing; add it")


def suggestion(word: str, known: Collection[str]) -> str:
    """The fix for an unknown word: the closest known one, or else all of them."""
    close = get_close_matches(word[:100], known, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"


def _decode(value: Any, bare: Any, path: str, violations: list[Violation]) -> Any:
    origin, arguments = get_origin(bare), get_args(bare)
    if origin is Literal:
        check_choice(value, arguments)
        return value
    if origin is tuple:
        items = enumerate(_expect(value, list))
        return tuple(decode(item, arguments[0], f"{path}[{index}]", violations) for index, item in items)
    if origin is dict:
        entries = _expect(value, dict).items()
        return {key: decode(item, arguments[1], f"{path}[{shown(key)}]", violations) for key, item in entries}
    if issubclass(bare, msgspec.Struct):
        return _decode_struct(_expect(value, dict), bare, f"{path}." if path else "", violations)
    return _expect(value, bare)


def _decode_struct(given: Json, struct: type[msgspec.Struct], prefix: str, violations: list[Violation]) -> Any:
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    violations += [unknown_field(prefix, name, fields) for name in given if name not in fields]
    values = {}
    for name, field in fields.items():
        if given.get(name, "") != "":  # as in Kubernetes, empty text is the same as no field
            values[field.name] = decode(given[name], field.type, prefix + name, violations)
        elif field.required:
            violations.append(missing_field(prefix, name))
    return None if violations else struct(**{name: value for name, value in values.items() if value is not None})


def _expect(value: Any, expected: type) -> Any:
    if type(value) is int and abs(value) >= 2**63:
        raise ValueError("is too large a number; keep it below 2^63")
    if expected is float and type(value) is int:
        return float(value)
    check_type(value, expected)
    return value
