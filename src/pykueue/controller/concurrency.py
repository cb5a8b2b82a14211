"""Working on many pods at once without flooding the API server or the CPU."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

WRITES_AT_ONCE = 16
REST_PER_ITEM = 0.0002
"""Seconds. Many times what it takes to look at one pod."""


async def for_each(items: Sequence[Item], write: Callable[[Item], Awaitable[object]]) -> None:
    """Write for several items at a time. The first error is raised once all have been tried."""
    remaining, errors = iter(items), []

    async def work() -> None:
        for item in remaining:
            try:
                await write(item)
            except Exception as error:
                errors.append(error)

    if len(items) > 1:
        await asyncio.gather(*(work() for _ in range(min(len(items), WRITES_AT_ONCE))))
    else:
        await work()
    if errors:
        raise errors[0]


async def rest_after(items: int) -> None:
    """Pause in proportion to the pods looked at. Each pod's event means a look at all, and this merges them."""
    await asyncio.sleep(items * REST_PER_ITEM)
