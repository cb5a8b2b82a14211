"""Copying runs from the UsageRecords to a store, and answering from both. Every replica does, and nothing waits.

The records are the store's queue: the leader keeps them while its store is behind, and a store that is new or was lost
starts with all that they hold.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from pykueue.accounting import Ledger, records
from pykueue.accounting.reports import Reach, page_of
from pykueue.api import names
from pykueue.api.resources import SECRET
from pykueue.api.usage import HistoryPage, HistoryQuery, UsageRecord
from pykueue.history.stores import Postgres, RunStore, Sqlite, StoreError
from pykueue.kube import Client, KubeError, Store, decoding

log = logging.getLogger(__name__)

RETRY_PAUSE = 2.0
_WHY_LOST = {
    False: "this replica's file has no older ones, and `pykueue doctor` tells how to keep them all",
    True: "the database has no older ones",
}
"""By whether the store is PostgreSQL."""


class History:
    """One replica's past runs. It owns the store, which the Secret chooses, and knows how far that has come."""

    def __init__(self, client: Client, namespace: str, file: Callable[[], Path]) -> None:
        self._file, self._secret = file, f"{namespace}/{names.HISTORY_SECRET}"
        self._records = Store.typed(client, UsageRecord, optional=True)
        only = f"metadata.name={names.HISTORY_SECRET}"
        self._secrets = Store(client, SECRET, decoding.untyped, "", only, False, namespace)
        self._store: RunStore | None = None
        self._url: str | None = None
        self._copied: dict[str, str] = {}
        """By name, the version of each record that the store has."""
        self._last_runs: set[tuple[str, int]] = set()
        self._changed = asyncio.Event()
        self.problem = ""
        """Why the store cannot be written, while that lasts."""
        for store in (self._records, self._secrets):
            store.subscribe(lambda *_: self._changed.set())

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for store in (self._records, self._secrets):
                    tasks.create_task(store.run())
                await self._secrets.synced.wait()
                await self._keep_copying()
        finally:
            if self._store:
                await self._store.close()

    def stored_through(self) -> int:
        """The number of the last record that the store has, with all before it."""
        behind = self._behind()
        return behind[0].spec.number - 1 if behind else max((r.spec.number for r in self._records.values()), default=0)

    async def page(self, query: HistoryQuery) -> HistoryPage:
        if not self._records.synced.is_set():
            raise KubeError("the controller has yet to read the UsageRecords")
        unstored, stored, reach, notes = self._behind(), [], Reach(), []
        try:
            if self._store is None or self.problem:
                raise StoreError(self.problem or "it has yet to be opened")
            stored, reach = await self._store.select(query), await self._store.reach()
        except StoreError as error:
            self._changed.set()
            self._copied.clear()
            unstored = list(self._records.values())
            log.debug("cannot read the history: %s", error)
            notes = ["older runs may be left out, since the store of past runs is down; see the controller's log"]
        try:
            page = await asyncio.to_thread(lambda: page_of([*stored, *Ledger(unstored).ended()], query))
        except records.Damaged as error:
            raise KubeError(str(error)) from None
        page.notes.extend(notes or reach.notes_on(page, query, _WHY_LOST[bool(self._url)]))
        return page

    def _behind(self) -> list[UsageRecord]:
        in_order = records.in_order(self._records.values())
        return [each for each in in_order if self._copied.get(each.metadata.name) != each.metadata.resource_version]

    async def _keep_copying(self) -> None:
        while True:
            self._changed.clear()
            try:
                await self._copy()
            except (StoreError, records.Damaged) as error:
                if str(error) != self.problem:
                    log.warning("past runs are not being stored, and wait in the UsageRecords: %s", error)
                self.problem = str(error)
                self._copied.clear()
                await asyncio.sleep(RETRY_PAUSE)
            else:
                if self.problem:
                    log.info("past runs are being stored again")
                self.problem = ""
                await self._changed.wait()

    async def _copy(self) -> None:
        store = await self._chosen_store()
        if not self._copied:
            self._last_runs = set()
            await store.prepare()
        for record in self._behind():
            ended = {(run.id, run.end): run for run in records.runs_in(record) if run.end is not None}
            if new := [run for key, run in ended.items() if key not in self._last_runs]:
                await store.add(new)
            if record.metadata.name not in self._copied:
                await store.note_copied(record)
            self._last_runs = set(ended)
            self._copied[record.metadata.name] = record.metadata.resource_version
        self._copied = {name: version for name, version in self._copied.items() if self._records.get(name)}

    async def _chosen_store(self) -> RunStore:
        url = None
        if secret := self._secrets.get(self._secret):
            data = secret.body.get("data") or {}
            with contextlib.suppress(ValueError):
                url = base64.b64decode(data.get("url") or data.get("uri") or "").decode().strip()
            if not url:
                raise StoreError(f"Secret {self._secret} has no key url; put a postgresql:// URL there")
        if self._store is None or url != self._url:
            if self._store:
                await self._store.close()
            self._store, self._url, self._copied = Postgres(url) if url else Sqlite(self._file()), url, {}
        return self._store
