"""Stores that run and become ready together."""

import asyncio
from collections.abc import Iterable
from typing import Any

from pykueue.kube.store import Store


class StoreGroup:
    def __init__(self, stores: Iterable[Store[Any]]) -> None:
        self._stores = list(stores)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for store in self._stores:
                tasks.create_task(store.run())

    async def synced(self) -> None:
        for store in self._stores:
            await store.synced.wait()

    async def catch_up(self) -> None:
        """Return once the stores show all that was written before this call."""
        await asyncio.gather(*(store.catch_up() for store in self._stores))
