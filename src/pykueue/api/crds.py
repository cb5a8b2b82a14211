"""The CustomResourceDefinitions, generated from the wire types.

Both versions share one schema, so the API server converts between them alone and reading never depends on us.

Shape and defaults come from the Python definition, limits and descriptions from `Doc`, and an object's own description
from its class docstring.
"""

import inspect
from datetime import datetime
from typing import Any, Literal, get_args, get_origin

import msgspec

from pykueue.api import quantity
from pykueue.api.arrays import JobArray
from pykueue.api.budgets import Budget
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig
from pykueue.api.fields import STORED_VERSION, Doc, Listing, Rule, unwrap
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, ObjectMeta
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.topology import Topology
from pykueue.api.usage import UsageRecord, UsageTotal
from pykueue.api.workload import Workload, WorkloadPriorityClass

VERSIONS = ("v1", STORED_VERSION)
KINDS: tuple[type[Object], ...] = (
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    LocalQueue,
    MultiKueueCluster,
    MultiKueueConfig,
    ProvisioningRequestConfig,
    ResourceFlavor,
    Topology,
    Workload,
    WorkloadPriorityClass,
)
"""Those that Kueue has too."""
POLICY_KINDS: tuple[type[Object], ...] = (Budget, ClusterQueuePolicy, LocalQueuePolicy, Reservation)
USAGE_KINDS: tuple[type[Object], ...] = (UsageRecord, UsageTotal)
"""Those that only the controller writes."""
_LEAVES: tuple[tuple[Any, Json], ...] = (
    (str, {"type": "string"}),
    (int, {"type": "integer"}),
    (float, {"type": "number"}),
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
    "": ("minimum", "maximum"),  # of a quantity that is written as a number
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}


def custom_resource_definitions() -> list[Json]:
    return [_definition(kind) for kind in (*KINDS, *POLICY_KINDS, *USAGE_KINDS, JobArray)]


def _definition(kind: Any) -> Json:
    resource, version = kind.resource, _version(schema_of(kind), kind.listing)
    names = VERSIONS if kind in KINDS else (resource.version,)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{resource.group}"},
        "spec": {
            "group": resource.group,
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **_unless_empty(shortNames=list(kind.listing.short_names)),
            },
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "conversion": {"strategy": "None"},
            "versions": [{"name": name, "storage": name == resource.version, **version} for name in names],
        },
    }


def _version(schema: Json, listing: Listing) -> Json:
    schema["properties"] |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    columns = [
        {"name": column.name, "jsonPath": column.path, "type": column.type, **_unless_empty(priority=int(column.wide))}
        for column in listing.columns
    ]
    return {"served": True, "schema": {"openAPIV3Schema": schema}} | _unless_empty(
        subresources={"status": {}} if "status" in schema["properties"] else {},
        selectableFields=[{"jsonPath": path} for path in listing.selectable],
        additionalPrinterColumns=columns,
    )


def _unless_empty(**fields: Any) -> Json:
    """The API server drops empty fields, which tools such as Argo CD would then show as drift."""
    return {name: value for name, value in fields.items() if value}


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
