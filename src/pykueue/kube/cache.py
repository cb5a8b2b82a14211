"""The objects of one kind, merged from sources that race: lists, the watch, and answers to our own requests.

No I/O happens here. The cache has a *position*: the version up to which the last list and the watch have told us
everything. An answer matters only while it is ahead of that position. An object that an answer showed to be gone leaves
a *tombstone*, which holds back the watch's older news of it and is dropped when the watch reports the deletion too.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic

from pykueue.api.meta import ObjectMeta
from pykueue.kube import decoding
from pykueue.kube.decoding import T, Unreadable
from pykueue.kube.packing import Packed, PackedObjects, Packing

log = logging.getLogger(__name__)


class Index(Generic[T]):
    """The cached objects by some value of theirs."""

    def __init__(self, keys_of: Callable[[T], Iterable[str]], objects: Mapping[str, T], *, whole: bool) -> None:
        self._keys_of, self._objects, self.whole = keys_of, objects, whole
        self._members: dict[str, dict[str, None]] = {}

    def __getitem__(self, value: str) -> list[T]:
        """The objects that have `value`, in the order in which they came to have it."""
        return [self._objects[key] for key in self._members.get(value, ())]

    def keys(self, value: str) -> list[str]:
        """The keys of the same objects, which are cheaper than the objects."""
        return list(self._members.get(value, ()))

    def count(self, value: str) -> int:
        return len(self._members.get(value, ()))

    def _update(self, key: str, old: T | None, new: T | None) -> None:
        values = self._values(new)
        for value in self._values(old):
            if value not in values and (members := self._members.get(value)):
                members.pop(key, None)
                if not members:
                    del self._members[value]
        for value in values:
            self._members.setdefault(value, {})[key] = None

    def _values(self, item: T | None) -> dict[str, None]:
        if item is None:
            return {}
        try:
            return dict.fromkeys(self._keys_of(item))
        except Exception:
            log.exception("cannot index %s", item.metadata.key)
            return {}


class Cache(Generic[T]):
    """The latest known state of each object of one kind. Owns the objects, their indexes and the tombstones."""

    def __init__(self, kind: str, *, selective: bool = False, packing: Packing[T] | None = None) -> None:
        """`selective` says that the watch has a selector, and so may never mention an object that an answer brought."""
        self.objects = PackedObjects(packing)
        self._packed = self.objects.packed
        self.position = 0
        self._kind = kind
        self._selective = selective
        self._handlers: list[Callable[[T | None, T | None], None]] = []
        self._indexes: list[Index[T]] = []
        self._tombstones: dict[str, ObjectMeta] = {}
        self._unconfirmed: dict[str, int] = {}  # selective only: versions that the watch has yet to mention
        self._answered_during_list: set[str] | None = None
        self._listed: dict[str, Packed[T] | Unreadable | None] = {}  # what remains to be merged of a list
        self._answered_keys: set[str] = set()  # keys in `_listed` that an answer touched while the list was in flight

    def get(self, key: str) -> T | None:
        return self.objects[key] if key in self._packed else None

    def subscribe(self, handler: Callable[[T | None, T | None], None]) -> None:
        self._handlers.append(handler)

    def unsubscribe(self, handler: Callable[[T | None, T | None], None]) -> None:
        self._handlers = [each for each in self._handlers if each is not handler]

    def copy_from(self, source: "Cache[T]", key: str) -> None:
        """Make one key agree with another cache. The two then share the object's memory."""
        if (packed := source._packed.get(key)) is not self._packed.get(key):
            self._put(key, packed)

    def index(self, keys_of: Callable[[T], Iterable[str]], *, whole: bool = False) -> Index[T]:
        index = Index(keys_of, self.objects, whole=whole)
        for key, packed in self._packed.items():
            index._update(key, None, self.objects.unpack(packed) if whole else packed.outline)
        self._indexes.append(index)
        return index

    def has_passed(self, seen: ObjectMeta) -> bool:
        """Whether we know of a later state of the object, its deletion included."""
        if (cached := self._packed.get(seen.key)) is not None:
            return _version(cached.metadata) > _version(seen)
        return _version(seen) <= self.position or self._has_tombstone(seen)

    # The watch

    def watched(self, item: T | Unreadable) -> None:
        version = _version(item.metadata)
        if version > self.position:
            self._put_if_newer(item, version)
            self._confirm(item.metadata.key, version)
            self.advance(version)

    def watched_deletion(self, metadata: ObjectMeta) -> None:
        key, version = metadata.key, _version(metadata)
        if (known := self._last_known(key)) is not None and version >= _version(known):
            self._forget(key)
        self.advance(version)

    def advance(self, version: int) -> None:
        self.position = max(self.position, version)
        for key in [key for key, answered in self._unconfirmed.items() if answered <= self.position]:
            self._forget(key)  # the watch went by without a word, so the selector does not match it

    # Answers to our own requests

    def answered(self, item: T | Unreadable) -> None:
        key, version = item.metadata.key, _version(item.metadata)
        self._before_answer(key)
        if version > self.position and self._put_if_newer(item, version) and self._selective:
            self._unconfirmed[key] = version

    def answered_gone(self, metadata: ObjectMeta) -> None:
        """Record that the object with this UID no longer exists. Another of the same name is left alone."""
        key = metadata.key
        self._before_answer(key)
        if (cached := self._packed.get(key)) is not None and cached.metadata.uid == metadata.uid:
            self._tombstones[key] = cached.metadata
            self._set(key, None)

    def _before_answer(self, key: str) -> None:
        if self._answered_during_list is not None:
            self._answered_during_list.add(key)
        if key in self._listed:
            self._merge_listed(key)

    # Lists

    @property
    def merging(self) -> bool:
        """Whether the objects have yet to reach the position."""
        return bool(self._listed)

    def list_started(self) -> None:
        self._answered_during_list = set()

    def list_failed(self) -> None:
        self._answered_during_list = None

    def listed(self, item: T | Unreadable) -> Packed[T] | Unreadable:
        """The form in which an item waits for the end of its list. One that is cached already takes no more memory."""
        if isinstance(item, Unreadable):
            return item
        packed, cached = self.objects.pack(item), self._packed.get(item.metadata.key)
        return packed if cached is None or _differ(packed, cached) else cached

    def merge_list(self, items: dict[str, Packed[T] | Unreadable], version: int) -> Iterator[None]:
        """Make the cache agree with a list, one object per step. Answers may come between steps, but no watch event."""
        self.position = version
        self._answered_keys, self._answered_during_list = self._answered_during_list or set(), None
        self._listed = {key: None for key in (*self.objects, *self._tombstones) if key not in items}
        self._listed.update(items)
        for key in list(self._listed):
            if key in self._listed:
                self._merge_listed(key)
                yield
        self._listed, self._answered_keys = {}, set()

    def _merge_listed(self, key: str) -> None:
        item = self._listed.pop(key)
        if key in self._answered_keys and (known := self._last_known(key)) is not None:
            if _version(known) > self.position:
                return
            if item is not None and key in self._tombstones and item.metadata.uid == known.uid:
                self._unconfirmed.pop(key, None)
                return
        self._tombstones.pop(key, None)
        self._unconfirmed.pop(key, None)
        if _differ(item, self._packed.get(key)):
            self._put(key, item)

    # Changing the cache

    def _last_known(self, key: str) -> ObjectMeta | None:
        cached = self._packed.get(key)
        return self._tombstones.get(key) if cached is None else cached.metadata

    def _has_tombstone(self, metadata: ObjectMeta) -> bool:
        tombstone = self._tombstones.get(metadata.key)
        return tombstone is not None and (tombstone.uid == metadata.uid or _version(metadata) <= _version(tombstone))

    def _confirm(self, key: str, version: int) -> None:
        if self._unconfirmed.get(key) == version:
            del self._unconfirmed[key]

    def _put_if_newer(self, item: T | Unreadable, version: int) -> bool:
        key = item.metadata.key
        cached = self._packed.get(key)
        if self._has_tombstone(item.metadata) or (cached is not None and version <= _version(cached.metadata)):
            return False
        self._tombstones.pop(key, None)
        self._put(key, item)
        return True

    def _forget(self, key: str) -> None:
        self._tombstones.pop(key, None)
        self._unconfirmed.pop(key, None)
        self._set(key, None)

    def _put(self, key: str, item: T | Packed[T] | Unreadable | None) -> None:
        cached = self._packed.get(key)
        if cached is not None and (item is None or item.metadata.uid != cached.metadata.uid):
            self._set(key, None)
        if isinstance(item, Unreadable):
            log.warning("skipping %s %s until it is corrected: %s", self._kind, key, item.problem)
        elif item is not None:
            self._set(key, item)

    def _set(self, key: str, item: T | Packed[T] | None) -> None:
        old, new = self.get(key), self.objects.unpack(item) if isinstance(item, Packed) else item
        before, after = self._packed.get(key), None
        if new is not None:
            self.objects.put(key, new, after := item if isinstance(item, Packed) else self.objects.pack(new))
        elif old is not None:
            self.objects.remove(key)
        else:
            return
        outlines = before.outline if before else None, after.outline if after else None
        for index in self._indexes:
            index._update(key, *((old, new) if index.whole else outlines))
        for handler in self._handlers:
            try:
                handler(old, new)
            except Exception:
                log.exception("a handler failed on %s %s", self._kind, key)


def _differ(left: object, right: object) -> bool:
    """Whether two objects differ. Versions cannot tell: after a restore of etcd, one can stand for two states."""
    try:
        return left != right
    except RecursionError:
        return True


def _version(metadata: ObjectMeta) -> int:
    return decoding.version(metadata.resource_version)
