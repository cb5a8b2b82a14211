"""The types that all Kubernetes objects share: their resource and metadata."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

import msgspec

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Resource:
    """Where the API server keeps one kind of object."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


class Wire(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """A JSON object of the API. Fields that a subclass does not declare are ignored when reading."""


class OwnerReference(Wire, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class ObjectMeta(Wire, frozen=True):
    """The fields of an object's `metadata` that queueing reads."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def key(self) -> str:
        """`namespace/name`, or just the name of a cluster-scoped object."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Wire, frozen=True):
    """An object of a kind that we have a type for."""

    resource: ClassVar[Resource]
    metadata: ObjectMeta = ObjectMeta()


@dataclass(frozen=True, slots=True)
class Untyped:
    """A user's object, kept as JSON so that fields we do not know survive. Never change `body` in place."""

    metadata: ObjectMeta
    body: Json

    @classmethod
    def of(cls, body: Json) -> Untyped:
        return cls(msgspec.convert(body.get("metadata", {}), ObjectMeta), body)
