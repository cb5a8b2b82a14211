"""A B-tree of rows in which each node holds the least value of every column, so a search can skip whole ranges."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush, heapreplace
from itertools import zip_longest
from typing import Any, Protocol

FANOUT = 16

Row = tuple[Any, ...]
"""Values that compare column by column. The first is unique, and gives the order in which a search finds rows."""
Test = Callable[[Row, bool], bool]
"""Whether a row is wanted or, with True, whether any may be of which this is the least. Lower values must pass too."""


class Range(Protocol):
    """What a search reads of a tree's node."""

    @property
    def least(self) -> Row: ...

    def in_order(self) -> Iterable[tuple[Row, Range | None]]: ...


class _Node:
    """A range of the tree. Its lists run in parallel, and a leaf has no children."""

    __slots__ = ("_in_order", "children", "least", "places", "rows")

    def __init__(self, places: list[Any], rows: list[Row], children: list[_Node]) -> None:
        self.places, self.rows, self.children = places, rows, children
        self.least = _least(rows)
        self._in_order: list[tuple[Row, _Node | None]] = []

    def in_order(self) -> list[tuple[Row, _Node | None]]:
        """The rows with their children, as a search finds them. The list is kept until the range changes."""
        if not self._in_order:
            self._in_order = sorted(zip_longest(self.rows, self.children))
        return self._in_order

    def add(self, place: object, row: Row) -> None:
        self._in_order = []
        at = bisect_right(self.places, place)  # type: ignore[call-overload]
        self.least = tuple(map(min, self.least, row)) if self.rows else row
        if not self.children:
            self.places.insert(at, place)
            self.rows.insert(at, row)
            return
        if at == 0:
            self.places[0], at = place, 1
        child = self.children[at - 1]
        child.add(place, row)
        if len(child.rows) > FANOUT:
            sibling = child.split()
            self.places.insert(at, sibling.places[0])
            self.rows.insert(at, sibling.least)
            self.children.insert(at, sibling)
        self.rows[at - 1] = child.least

    def remove(self, place: object) -> None:
        self._in_order = []
        if not self.children:
            at = bisect_left(self.places, place)  # type: ignore[call-overload]
            del self.places[at], self.rows[at]
        else:
            at = bisect_right(self.places, place) - 1  # type: ignore[call-overload]
            child = self.children[at]
            child.remove(place)
            if not child.rows:
                del self.places[at], self.rows[at], self.children[at]
            elif self.rows[at] == child.least:
                return
            else:
                self.rows[at] = child.least
        self.least = _least(self.rows)

    def split(self) -> _Node:
        half = FANOUT // 2
        sibling = _Node(self.places[half:], self.rows[half:], self.children[half:])
        del self.places[half:], self.rows[half:], self.children[half:]
        self.least = _least(self.rows)
        return sibling

    def is_sound(self) -> bool:
        in_order = self.places == sorted(self.places)
        summed_up = not self.children or self.rows == [child.least for child in self.children]
        return in_order and summed_up and self.least == _least(self.rows) and all(map(_Node.is_sound, self.children))


_Step = tuple[Row, Range | None, Iterator[tuple[Row, Range | None]], Test]
"""A row or range that a search has reached, and the later ones of the same parent."""


class MinTree:
    """A set of rows, each stored at a given place. The more alike neighbours are, the less a search reads."""

    def __init__(self) -> None:
        self.root = _Node([], [], [])

    def __bool__(self) -> bool:
        return bool(self.root.rows)

    def __iter__(self) -> Iterator[Row]:
        nodes = [self.root]
        for node in nodes:
            nodes += node.children
            yield from () if node.children else node.rows

    def add(self, place: object, row: Row) -> None:
        root = self.root
        root.add(place, row)
        if len(root.rows) > FANOUT:
            sibling = root.split()
            self.root = _Node([root.places[0], sibling.places[0]], [root.least, sibling.least], [root, sibling])

    def remove(self, place: object) -> None:
        self.root.remove(place)
        while len(self.root.children) == 1:
            self.root = self.root.children[0]

    def is_sound(self) -> bool:
        return self.root.is_sound()

    def whole(self) -> Range:
        """The range at which a search starts."""
        return self.root

    def matching(self, test: Test) -> Iterator[Row]:
        return filter(None, search([(self, test)]))


def search(trees: Iterable[tuple[MinTree, Test]]) -> Iterator[Row | None]:
    """The rows that pass their tree's test, in order, and None after each range. No tree may change meanwhile."""
    heap: list[_Step] = [(root.least, root, iter(()), test) for tree, test in trees if (root := tree.whole()).least]
    heapify(heap)
    while heap:
        row, node, siblings, test = heap[0]
        if following := next(siblings, None):
            heapreplace(heap, (*following, siblings, test))
        else:
            heappop(heap)
        if node is None:
            if test(row, False):
                yield row
            continue
        if test(row, True):
            parts = iter(node.in_order())
            if first := next(parts, None):
                heappush(heap, (*first, parts, test))
        yield None


def _least(rows: list[Row]) -> Row:
    return tuple(map(min, *rows)) if len(rows) > 1 else rows[0] if rows else ()
