"""The vocabulary in which wire types describe their fields.

`Doc` rides in `Annotated[...]` and `Rule` in a class's `rules`. Only the CRD generator reads them: the API server
enforces the limits, so decoding checks nothing but shape.
"""

from dataclasses import KW_ONLY, dataclass
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec

from pykueue.api.keys import GROUP
from pykueue.api.meta import Resource

STORED_VERSION = "v1beta2"

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Rule:
    """A CEL expression that must hold, and what the user is told when it does not."""

    expression: str
    message: str
    field: str = ""  # the field to blame, relative to the object that has the rule


Rules = tuple[Rule, ...]


@dataclass(frozen=True, slots=True)
class Doc:
    """A field's description and limits. Of several on one field, the later adds to the earlier."""

    description: str = ""
    _: KW_ONLY
    min: int | None = None  # of a number's value, or of the length of a string, list or map
    max: int | None = None
    pattern: str = ""
    format: str = ""
    keys: tuple[str, ...] = ()  # the fields that identify an item of this list
    distinct: bool = False  # the list is a set
    atomic: bool = False  # server-side apply replaces this map or object whole
    required: bool = False  # although Python has a default; a field without one is always required
    defaulted: bool = False  # the API server creates this object when it is left out, to fill in its defaults
    without: str = ""  # a field, anywhere below, that the shared type has but this use of it does not


@dataclass(frozen=True, slots=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True, slots=True)
class Listing:
    """How kubectl names, prints and selects a kind."""

    short_names: tuple[str, ...]
    columns: tuple[Column, ...] = ()
    selectable: tuple[str, ...] = ()


def kueue_resource(kind: str, plural: str, *, namespaced: bool = False) -> Resource:
    return Resource(GROUP, STORED_VERSION, kind, plural, namespaced)


def unwrap(annotation: Any) -> tuple[Any, list[Any]]:
    """A field's type without `Annotated` and `| None`, and all its metadata, innermost first."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        bare, metadata = unwrap(arguments[0])
        return bare, [*metadata, *arguments[1:]]
    if origin in (Union, UnionType) and NoneType in arguments:
        return unwrap(reduce(or_, (argument for argument in arguments if argument is not NoneType)))
    return annotation, []


def always(default: T) -> T:
    """A default that is encoded like any other value: msgspec never omits what a factory made."""
    return msgspec.field(default_factory=lambda: default)


DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
NAME_PART = r"([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"

Int32 = Annotated[int, Doc(format="int32")]
Int64 = Annotated[int, Doc(format="int64")]
Count = Annotated[Int32, Doc(min=0)]
Positive = Annotated[Int32, Doc(min=1)]
DnsLabel = Annotated[str, Doc(max=63, pattern=f"^{DNS_LABEL}$")]
ObjectName = Annotated[str, Doc(max=253, pattern=f"^{DNS_SUBDOMAIN}$")]
QualifiedName = Annotated[str, Doc(max=316, pattern=f"^({DNS_SUBDOMAIN}/)?({NAME_PART})$")]

BY_NAME = ("name",)
AGE = Column("Age", ".metadata.creationTimestamp", "date")
