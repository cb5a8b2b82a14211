"""Compact storage for cached objects whose size their users choose: jobs, pods and Workloads.

As Python objects, a pod template takes six times its size in JSON. So a cache keeps each such object as an *outline*,
which is the object without its templates and long annotations, and the rest as compressed bytes. Readers get the whole
object unless they ask for the outline.
"""

import marshal
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api.meta import Json, Object, ObjectMeta, Untyped
from pykueue.api.workload import Workload
from pykueue.kube.decoding import T

LONGEST_ANNOTATION = 1024
"""The longest that an outline keeps. `kubectl apply` copies the whole manifest into one."""
RECENT_BYTES = 2**19
"""How much of the objects that were used last is also kept whole."""
_WORTH_COMPRESSING = 2048
_MARSHAL_VERSION = 2  # the last in which equal values give equal bytes
_LEFT_OUT: Json = {}


class Packing(NamedTuple, Generic[T]):
    """How the objects of one kind are split into an outline and the rest, as plain data, and joined again."""

    split: Callable[[T], tuple[T, Any]]
    join: Callable[[T, Any], T]


class Packed(msgspec.Struct, Generic[T], frozen=True, gc=False):
    """One object as it is stored. With no `rest`, the outline is the whole object."""

    outline: T
    rest: bytes = b""
    size: int = 0
    """The length of `rest` before compression."""

    @property
    def metadata(self) -> ObjectMeta:
        return self.outline.metadata


class PackedObjects(Mapping[str, T]):
    """Whole objects by key. Owns their packed forms, and the few that were used last."""

    def __init__(self, packing: Packing[T] | None) -> None:
        self.packed: dict[str, Packed[T]] = {}
        self._packing = packing
        self._recent: OrderedDict[str, T] = OrderedDict()
        self._recent_bytes = 0

    def __len__(self) -> int:
        return len(self.packed)

    def __iter__(self) -> Iterator[str]:
        return iter(self.packed)

    def __getitem__(self, key: str) -> T:
        packed = self.packed[key]
        if not packed.size:
            return packed.outline
        if (whole := self._recent.get(key)) is not None:
            self._recent.move_to_end(key)
            return whole
        return self._remember(key, self.unpack(packed))

    def pack(self, item: T) -> Packed[T]:
        if self._packing is None:
            return Packed(item)
        outline, rest = self._packing.split(item)
        if not rest:
            return Packed(item)
        try:
            data = marshal.dumps(rest, _MARSHAL_VERSION)  # unlike JSON, it reads back however deep the stack is then
        except ValueError:  # nested too deeply
            return Packed(item)
        return Packed(outline, zlib.compress(data, 1) if len(data) > _WORTH_COMPRESSING else data, len(data))

    def unpack(self, packed: Packed[T]) -> T:
        if self._packing is None or not packed.size:
            return packed.outline
        data = zlib.decompress(packed.rest, bufsize=packed.size) if packed.size > _WORTH_COMPRESSING else packed.rest
        return self._packing.join(packed.outline, marshal.loads(data))

    def put(self, key: str, whole: T, packed: Packed[T]) -> None:
        self._forget(key)
        self.packed[key] = packed
        if packed.size:
            self._remember(key, whole)

    def remove(self, key: str) -> None:
        self._forget(key)
        del self.packed[key]

    def _remember(self, key: str, whole: T) -> T:
        self._recent[key] = whole
        self._recent_bytes += self.packed[key].size
        while self._recent_bytes > RECENT_BYTES and len(self._recent) > 1:
            self._forget(next(iter(self._recent)))
        return whole

    def _forget(self, key: str) -> None:
        if self._recent.pop(key, None) is not None:
            self._recent_bytes -= self.packed[key].size


def without_long_annotations(meta: ObjectMeta) -> ObjectMeta:
    """The metadata of an outline. It is `meta` itself if that has no long annotation."""
    if not meta.annotations or max(map(len, meta.annotations.values())) <= LONGEST_ANNOTATION:
        return meta
    return replace(
        meta, annotations={k: text for k, text in meta.annotations.items() if len(text) <= LONGEST_ANNOTATION}
    )


def _split_untyped(obj: Untyped) -> tuple[Untyped, Json]:
    return Untyped(without_long_annotations(obj.metadata), _LEFT_OUT), obj.body


def _join_untyped(outline: Untyped, body: Json) -> Untyped:
    meta, annotations = outline.metadata, body.get("metadata", {}).get("annotations", {})
    return Untyped(meta if len(annotations) == len(meta.annotations) else replace(meta, annotations=annotations), body)


def _split_typed(obj: Object) -> tuple[Object, dict[str, str]]:
    meta = without_long_annotations(obj.metadata)
    return (obj, {}) if meta is obj.metadata else (replace(obj, metadata=meta), obj.metadata.annotations)


def _join_typed(outline: Object, annotations: dict[str, str]) -> Object:
    return replace(outline, metadata=replace(outline.metadata, annotations=annotations)) if annotations else outline


def _split_workload(workload: Workload) -> tuple[Workload, tuple[list[Json], dict[str, str]]]:
    (outline, annotations), pod_sets = _split_typed(workload), workload.spec.pod_sets
    spec = replace(workload.spec, pod_sets=tuple(replace(each, template=_LEFT_OUT) for each in pod_sets))
    return Workload(outline.metadata, spec, workload.status), ([each.template for each in pod_sets], annotations)


def _join_workload(outline: Workload, rest: tuple[list[Json], dict[str, str]]) -> Workload:
    (templates, annotations), spec = rest, outline.spec
    pod_sets = tuple(replace(each, template=template) for each, template in zip(spec.pod_sets, templates, strict=True))
    return Workload(_join_typed(outline, annotations).metadata, replace(spec, pod_sets=pod_sets), outline.status)


UNTYPED = Packing(_split_untyped, _join_untyped)


def of_type(cls: type[Object]) -> Packing[Any]:
    return Packing(_split_workload, _join_workload) if cls is Workload else Packing(_split_typed, _join_typed)
