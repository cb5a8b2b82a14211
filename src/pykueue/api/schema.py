"""Turns a wire type into the structural OpenAPI schema that a CRD holds.

Shape and defaults come from the Python definition, limits and descriptions from `Doc`, and an object's own description
from its class docstring.
"""

import inspect
from datetime import datetime
from typing import Any, Literal, get_args, get_origin

import msgspec

from pykueue.api import quantity
from pykueue.api.fields import Doc, Rule, unwrap
from pykueue.api.meta import Json, ObjectMeta

_LEAVES: tuple[tuple[Any, Json], ...] = (
    (str, {"type": "string"}),
    (int, {"type": "integer"}),
    (bool, {"type": "boolean"}),
    (datetime, {"type": "string", "format": "date-time"}),
    (Json, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
    (ObjectMeta, {"type": "object"}),
    (
        quantity.Quantity,
        {
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "x-kubernetes-int-or-string": True,
            "pattern": f"^{quantity.PATTERN}$",
        },
    ),
)
_BOUNDS = {
    "integer": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}


def schema_of(annotation: Any) -> Json:
    bare, docs = unwrap(annotation)
    schema = _shape(bare)
    for doc in docs:
        schema |= _keywords(doc, schema.get("type", ""))
        if doc.without:
            _remove(doc.without, schema)
    return schema


def _shape(bare: Any) -> Json:
    for leaf, schema in _LEAVES:
        if bare == leaf:
            return dict(schema)
    origin, arguments = get_origin(bare), get_args(bare)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": schema_of(arguments[0]), "x-kubernetes-list-type": "atomic"}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    return _object(bare)


def _object(struct: type[msgspec.Struct]) -> Json:
    properties, required = {}, []
    for field in msgspec.structs.fields(struct):
        docs = unwrap(field.type)[1]
        properties[field.encode_name] = schema = schema_of(field.type)
        if field.required or any(doc.required for doc in docs):
            required.append(field.encode_name)
            continue
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if (default and isinstance(default, str | int)) or any(doc.defaulted for doc in docs):
            schema["default"] = msgspec.to_builtins(default)
    return _present(
        {
            "type": "object",
            "description": inspect.cleandoc(struct.__doc__ or ""),
            "properties": properties,
            "required": required,
            "x-kubernetes-validations": [_validation(rule) for rule in getattr(struct, "rules", ())],
        }
    )


def _keywords(doc: Doc, json_type: str) -> Json:
    keywords = {"description": doc.description, "pattern": doc.pattern, "format": doc.format}
    lists = {
        "x-kubernetes-list-type": "map" if doc.keys else "set" if doc.distinct else "",
        "x-kubernetes-list-map-keys": list(doc.keys),
        "x-kubernetes-map-type": "atomic" if doc.atomic else "",
    }
    bounds = {_BOUNDS[json_type][end]: bound for end, bound in enumerate((doc.min, doc.max)) if bound is not None}
    return _present(keywords | lists) | bounds


def _remove(field: str, schema: Json) -> None:
    properties = schema.get("items", schema).get("properties", {})
    properties.pop(field, None)
    for child in properties.values():
        _remove(field, child)


def _validation(rule: Rule) -> Json:
    return _present({"rule": rule.expression, "message": rule.message, "fieldPath": rule.field})


def _present(keywords: Json) -> Json:
    return {name: value for name, value in keywords.items() if value}
