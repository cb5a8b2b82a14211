"""One page of a long list."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pykueue.api.meta import Json

T = TypeVar("T")


def page(items: Sequence[T], shown: Callable[[T], Json], offset: int, size: int = 200) -> Json:
    """Past the end, as when the list has shrunk under its reader, it is the last page."""
    if offset >= len(items):
        offset = max(len(items) - 1, 0) // size * size
    rows = [shown(each) for each in items[offset : offset + size]]
    return {"rows": rows, "total": len(items), "offset": offset, "pageSize": size}
