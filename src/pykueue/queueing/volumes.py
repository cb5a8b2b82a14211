"""Claims and volumes, cut down as they are read to the nodes from which a pod can reach them."""

from collections.abc import Callable, Iterator

import msgspec

from pykueue.api.core import NodeSelector, NodeSelectorTerm
from pykueue.api.meta import Json, ObjectMeta, Wire
from pykueue.jobs.templates import dig

Reach = tuple[NodeSelectorTerm, ...]
"""The nodes that can reach a volume: those that match any term. With none, all can."""


class _Identity(Wire, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _VolumeAffinity(Wire, frozen=True):
    required: NodeSelector = NodeSelector()


class _Spec(Wire, frozen=True):
    volume_name: str = ""
    node_affinity: _VolumeAffinity = _VolumeAffinity()


class _Storage(Wire, frozen=True):
    metadata: _Identity
    spec: _Spec = _Spec()


class Storage(msgspec.Struct, frozen=True):
    """A PersistentVolumeClaim with the name of its volume, or a PersistentVolume with its reach."""

    metadata: ObjectMeta
    volume_name: str
    reach: Reach


_decode = msgspec.json.Decoder(_Storage).decode


def read_storage(data: bytes | msgspec.Raw) -> Storage:
    found = _decode(data)
    metadata = ObjectMeta(*msgspec.structs.astuple(found.metadata))
    return Storage(metadata, found.spec.volume_name, found.spec.node_affinity.required.node_selector_terms)


def claims_of(template: Json, namespace: str) -> Iterator[str]:
    """The keys of the PersistentVolumeClaims that a pod template names."""
    volumes = dig(template, "spec", "volumes")
    for volume in volumes if isinstance(volumes, list) else ():
        if name := dig(volume, "persistentVolumeClaim", "claimName"):
            yield f"{namespace}/{name}"


def reach_of(template: Json, namespace: str, reach_of_claim: Callable[[str], Reach]) -> tuple[Reach, ...]:
    """The reach of each of a pod template's volumes that only some nodes can reach."""
    return tuple(filter(None, map(reach_of_claim, claims_of(template, namespace))))
