"""A `MinTree` in which all the rows of one user can be hidden, capped or moved in one step.

Each user's rows are in a tree of their own. The main tree has one row for each user who is not held: the least of that
user's rows. A search descends from it into the user's tree.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

from pykueue.scheduler.queue.min_tree import MinTree, Range, Row
from pykueue.scheduler.records import QueueKey

_AFTER_RANK = 1 - len(QueueKey._fields)

Order = tuple[Any, ...]


class Standing(NamedTuple):
    """How a user stands in a sub-queue."""

    caps_left: Mapping[str, int] | None = {}
    """None if no Workload of theirs may start."""
    usage: float | None = None
    """Set if users are ordered by it."""


def with_usage(order: Order, usage: float | None) -> Order:
    """An order that ends in a `QueueKey`, with a user's recent usage put in after the rank."""
    return order if usage is None else (*order[:_AFTER_RANK], usage, *order[_AFTER_RANK:])


class UserTree(MinTree):
    """Rows by user. Without `standings`, it is a plain `MinTree`."""

    def __init__(self, columns: Sequence[tuple[str, int]], standings: Mapping[str, Standing] | None) -> None:
        """`columns` says where a row has the amount of each resource. Call `refresh` when a standing has changed."""
        super().__init__()
        self._columns, self._standings = columns, standings
        self._trees: dict[str, MinTree] = {}
        self._shown: dict[str, tuple[object, Row]] = {}
        """The place and row of each user in the main tree."""
        self._user_of: dict[str, str] = {}
        """By the key with which such a row's order ends."""
        self._narrowed: dict[str, Standing] = {}

    def __bool__(self) -> bool:
        return bool(self._trees or self.root.rows)

    def __iter__(self) -> Iterator[Row]:
        return super().__iter__() if self._standings is None else chain.from_iterable(self._trees.values())

    def add(self, place: object, row: Row, user: str = "") -> None:
        if self._standings is None:
            super().add(place, row)
        else:
            self._trees.setdefault(user, MinTree()).add(place, row)
            self.refresh(user)

    def remove(self, place: object, user: str = "") -> None:
        if self._standings is None:
            super().remove(place)
            return
        self._trees[user].remove(place)
        if not self._trees[user]:
            del self._trees[user]
        self.refresh(user)

    def refresh(self, user: str) -> None:
        old, row = self._shown.get(user), self._row_of(user)
        if row == (old[1] if old else None):
            return
        if old:
            super().remove(old[0])
            del self._shown[user], self._user_of[old[1][0][-1]]
        if row:
            place = [row[column].bit_length() for _, column in self._columns], row[0]
            super().add(place, row)
            self._shown[user], self._user_of[row[0][-1]] = (place, row), user

    def narrowed(self, standings: dict[str, Standing]) -> Self:
        """A view for one search, in which some users have less left."""
        view = copy.copy(self)
        view._narrowed = standings
        return view

    def whole(self) -> Range:
        return self.root if self._standings is None else _Users(self.root, self)

    def rows_behind(self, row: Row) -> Range:
        """The rows of the user for whom a row of the main tree stands."""
        assert self._standings is not None
        user = self._user_of[row[0][-1]]
        return _Rows(self._trees[user].root, self._narrowed.get(user) or self._standings[user], self._columns)

    def is_sound(self) -> bool:
        wanted = {user: row for user in self._trees if (row := self._row_of(user))}
        shown = {user: row for user, (_, row) in self._shown.items()}
        in_main = self._standings is None or sorted(super().__iter__()) == sorted(wanted.values())
        return in_main and shown == wanted and super().is_sound() and all(map(MinTree.is_sound, self._trees.values()))

    def _row_of(self, user: str) -> Row | None:
        if self._standings is None or (tree := self._trees.get(user)) is None:
            return None
        return _as_seen(tree.root.least, self._standings[user], self._columns)


@dataclass(slots=True)
class _Users:
    """A range of the main tree."""

    node: Range
    tree: UserTree

    @property
    def least(self) -> Row:
        return self.node.least

    def in_order(self) -> Iterator[tuple[Row, Range]]:
        for row, child in self.node.in_order():
            yield row, self.tree.rows_behind(row) if child is None else _Users(child, self.tree)


@dataclass(slots=True)
class _Rows:
    """A range of one user's tree."""

    node: Range
    standing: Standing
    columns: Sequence[tuple[str, int]]

    @property
    def least(self) -> Row:
        return self.node.least

    def in_order(self) -> Iterator[tuple[Row, Range | None]]:
        for row, child in self.node.in_order():
            if seen := _as_seen(row, self.standing, self.columns):
                yield seen, None if child is None else _Rows(child, self.standing, self.columns)


def _as_seen(row: Row, standing: Standing, columns: Sequence[tuple[str, int]]) -> Row | None:
    """A user's row as a search finds it, or None if their limits rule it out."""
    left, usage = standing
    if left is None or (left and any(resource in left and row[at] > left[resource] for resource, at in columns)):
        return None
    return row if usage is None else (with_usage(row[0], usage), *row[1:])
