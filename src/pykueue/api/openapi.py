"""What the API server does with a new object before any webhook sees it: defaults, the CRD's schema and its rules."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec

from pykueue.api.config.decoding import check_bounds, check_choice, check_type, describe, missing_field, unknown_field
from pykueue.api.meta import Json
from pykueue.api.rules import holds
from pykueue.api.validation.common import Violation, shown

_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": float, "boolean": bool}
_QUANTITY = 'a whole number or a quantity, like 2, "0.5", 500m or 4Gi'
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_BITS = {"int32": 31, "int64": 63}


def admit(value: Any, schema: Json, path: str, violations: list[Violation]) -> Any:
    """The value with its defaults. The result means nothing once a violation has been added."""
    before = len(violations)
    try:
        _check(value, schema)
    except ValueError as error:
        violations.append(Violation(path, str(error)))
        return value
    if "properties" in schema:
        value = _admit_fields(value, schema, f"{path}." if path else "", violations)
    elif inner := schema.get("additionalProperties"):
        value = {key: admit(item, inner, f"{path}[{shown(key)}]", violations) for key, item in value.items()}
    elif inner := schema.get("items"):
        value = [admit(item, inner, f"{path}[{index}]", violations) for index, item in enumerate(value)]
    if len(violations) == before:
        violations += _repeats(value, schema, path)
        violations += _broken_rules(value, schema, path)
    return value


def _admit_fields(given: Json, schema: Json, prefix: str, violations: list[Violation]) -> Json:
    known = schema["properties"]
    fields = {name: field["default"] for name, field in known.items() if "default" in field} | given
    for name in fields:
        if name in known:
            fields[name] = admit(fields[name], known[name], prefix + name, violations)
        else:
            violations.append(unknown_field(prefix, name, known))
    violations += (missing_field(prefix, name) for name in schema.get("required", ()) if name not in fields)
    return fields


def _check(value: Any, schema: Json) -> None:
    """Raises ValueError for the first fault of the value itself. Its fields and items are not looked at."""
    if schema.get("x-kubernetes-int-or-string"):
        if type(value) is not int and not (isinstance(value, str) and re.fullmatch(schema["pattern"], value)):
            raise ValueError(f"{describe(value)} is not valid here; write {_QUANTITY}")
        return
    check_type(value, int if schema["type"] == "number" and type(value) is int else _TYPES[schema["type"]])
    check_choice(value, schema.get("enum", [value]))
    if isinstance(value, int | float):
        limit = 2 ** _BITS.get(schema.get("format", ""), 63)
        check_bounds(value, schema.get("minimum", -limit), schema.get("maximum", limit - 1), f"is {describe(value)}")
        return
    if schema.get("format") == "date-time":
        _check_time(value)
    unit = _SIZES[schema["type"]]
    check_bounds(len(value), schema.get(f"min{unit}"), schema.get(f"max{unit}"), f"has a length of {len(value)}")
    if "pattern" in schema and not re.search(schema["pattern"].replace("^(?i)", "(?i)^"), value):
        raise ValueError(f"{describe(value)} is not valid; it must match {schema['pattern']}")


def _check_time(value: str) -> None:
    try:
        msgspec.convert(value, Annotated[datetime, msgspec.Meta(tz=True)])
    except msgspec.ValidationError:
        raise ValueError(f"{describe(value)} is not a time; write one like 2027-03-01T09:00:00Z") from None


def _repeats(value: Any, schema: Json, path: str) -> Iterator[Violation]:
    if schema.get("x-kubernetes-list-type") in ("map", "set"):
        keys = schema.get("x-kubernetes-list-map-keys")
        identities = Counter("/".join(str(item.get(key)) for key in keys) if keys else item for item in value)
        for identity, times in identities.items():
            if times > 1:
                yield Violation(path, f"{describe(identity)} is repeated; list it once")


def _broken_rules(value: Any, schema: Json, path: str) -> Iterator[Violation]:
    for rule in schema.get("x-kubernetes-validations", ()):
        if "oldSelf" not in rule["rule"] and not holds(rule["rule"], value):
            yield Violation((path + rule.get("fieldPath", "")).lstrip("."), rule["message"])
