"""What-ifs. Each books on the live accounts and nodes, which is far cheaper than a copy, through a journal."""

from collections.abc import Generator
from typing import Any, Protocol, Self, TypeVar

Amount_contra = TypeVar("Amount_contra", contravariant=True)
Result = TypeVar("Result")

Paused = Generator[tuple[()], None, Result]
"""Work that yields an empty tuple wherever it may pause, and returns its result. A trial may stay open meanwhile."""


class Bookable(Protocol[Amount_contra]):
    def book(self, amount: Amount_contra, sign: int = 1, /) -> None: ...


class Journal(list[tuple[Bookable[Any], Any, int]]):
    """The bookings of one what-if. Leaving its `with` block undoes them, however it is left."""

    def book(self, target: Bookable[Amount_contra], amount: Amount_contra, sign: int = 1) -> None:
        target.book(amount, sign)
        self.append((target, amount, sign))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for target, amount, sign in reversed(self):
            target.book(amount, -sign)


def trial() -> Journal:
    """Begin a what-if: `with trial() as journal:`. Trials nest."""
    return Journal()
