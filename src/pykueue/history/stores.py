"""The stores of single runs: a SQLite file, or PostgreSQL. Both have the same tables, and take the same SQL."""

from __future__ import annotations

import asyncio
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pykueue.accounting import Run
from pykueue.accounting.records import created_at
from pykueue.accounting.reports import Reach, page_size
from pykueue.api.usage import HistoryQuery, UsageRecord

if TYPE_CHECKING:
    import asyncpg

EMBEDDED_RUNS = 250_000
"""The most that a file keeps, in about 200 MB."""
TIMEOUT = 10.0

_TEXTS = ("namespace", "name", "user", "local_queue", "cluster_queue", "outcome")
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS runs (id TEXT {collation} PRIMARY KEY, started BIGINT NOT NULL, ended BIGINT NOT NULL,"
    + "".join(f' "{name}" TEXT NOT NULL,' for name in _TEXTS)
    + " record TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS runs_by_end ON runs (ended, id)",
    "CREATE INDEX IF NOT EXISTS runs_by_namespace ON runs (namespace, ended)",
    'CREATE INDEX IF NOT EXISTS runs_by_user ON runs ("user", ended)',
    "CREATE TABLE IF NOT EXISTS records (number BIGINT PRIMARY KEY, created BIGINT NOT NULL)",
)
_LAST_GAP = (
    "SELECT number, created FROM records r WHERE NOT EXISTS (SELECT 1 FROM records WHERE number = r.number - 1)"
    " ORDER BY number DESC LIMIT 1"
)
_INSERT = (
    "INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO UPDATE SET"
    " ended = excluded.ended, outcome = excluded.outcome, record = excluded.record WHERE excluded.ended > runs.ended"
)
_LAST_TIME = 2**62
_decode = msgspec.json.Decoder(Run).decode

Row = Sequence[Any]


class StoreError(Exception):
    """A store cannot be used. The text holds no part of a database's URL."""


class RunStore(ABC):
    """Runs that have ended, and the numbers of the UsageRecords that they came from.

    Adding either twice changes nothing. Every method raises `StoreError`.
    """

    @abstractmethod
    async def prepare(self) -> None:
        """Create whatever is missing."""

    async def add(self, runs: Sequence[Run]) -> None:
        await self._execute(_INSERT, [_row(run) for run in runs])

    async def note_copied(self, record: UsageRecord) -> None:
        row = record.spec.number, created_at(record)
        await self._execute("INSERT INTO records VALUES ($1, $2) ON CONFLICT DO NOTHING", [row])

    async def reach(self) -> Reach:
        """The start of the last unbroken series of records that were copied."""
        rows = await self._fetch(_LAST_GAP, ())
        return Reach(rows[0][1], lost_earlier=rows[0][0] > 1) if rows else Reach()

    async def select(self, query: HistoryQuery) -> list[Run]:
        """The query's page, and one run more if there is one."""
        until = _LAST_TIME if query.until is None else min(query.until, _LAST_TIME)
        values: list[Any] = [int(min(query.since, _LAST_TIME)), int(until) + 1, *(query.after or (_LAST_TIME, ""))]
        terms = ["ended >= $1", "started < $2", "(ended, id) < ($3, $4)"]
        for name, value in query.where.items():
            values.append(_text(value))
            terms.append(f'"{name}" = ${len(values)}')
        order = f"ORDER BY ended DESC, id DESC LIMIT {page_size(query) + 1}"
        rows = await self._fetch(f"SELECT record FROM runs WHERE {' AND '.join(terms)} {order}", values)
        try:
            return [_decode(record) for (record,) in rows]
        except msgspec.DecodeError as error:
            raise StoreError(f"a row of the table runs is damaged: {error}") from None

    async def close(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    async def _execute(self, sql: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    async def _fetch(self, sql: str, values: Row) -> Sequence[Row]: ...


def _row(run: Run) -> Row:
    texts = (_text(getattr(run, name)) for name in _TEXTS)
    return run.id, run.start, run.end, *texts, msgspec.json.encode(run).decode()


def _text(value: str) -> str:
    return value.replace("\0", "")  # which PostgreSQL refuses


class Sqlite(RunStore):
    """A file that keeps the last `EMBEDDED_RUNS`. It is opened for each statement, so its loss is noticed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    async def prepare(self) -> None:
        try:
            await asyncio.to_thread(self._path.parent.mkdir, 0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{self._path.parent}: {error.strerror}") from None
        for sql in ("PRAGMA journal_mode = WAL", *_SCHEMA):
            await self._fetch(sql.format(collation=""), ())

    async def add(self, runs: Sequence[Run]) -> None:
        await super().add(runs)
        await self._execute("DELETE FROM runs WHERE rowid <= (SELECT max(rowid) FROM runs) - $1", [[EMBEDDED_RUNS]])

    async def reach(self) -> Reach:
        oldest = await self._fetch("SELECT rowid, ended FROM runs ORDER BY rowid LIMIT 1", ())
        return max([await super().reach(), *(Reach(ended, lost_earlier=True) for row, ended in oldest if row > 1)])

    async def _execute(self, sql: str, rows: Sequence[Row]) -> None:
        await asyncio.to_thread(self._run, sql, rows)

    async def _fetch(self, sql: str, values: Row) -> Sequence[Row]:
        return await asyncio.to_thread(self._run, sql, [values])

    def _run(self, sql: str, rows: Sequence[Row]) -> list[Row]:
        named = ({str(number): value for number, value in enumerate(row, 1)} for row in rows)
        try:
            with closing(sqlite3.connect(self._path, TIMEOUT)) as connection, connection:
                return [found for values in named for found in connection.execute(sql, values)]
        except (sqlite3.Error, OverflowError) as error:
            raise StoreError(f"{self._path}: {error}") from None


class Postgres(RunStore):
    """A database that all replicas share, and from which nothing is ever deleted. It owns a pool of connections."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: asyncpg.Pool | None = None

    async def prepare(self) -> None:
        async with self._connection() as connection, connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(hashtext('pykueue'))")  # replicas start together
            for sql in _SCHEMA:
                await connection.execute(sql.format(collation='COLLATE "C"'))

    async def close(self) -> None:
        if pool := self._pool:
            self._pool = None
            pool.terminate()

    async def _execute(self, sql: str, rows: Sequence[Row]) -> None:
        async with self._connection() as connection:
            await connection.executemany(sql, rows)

    async def _fetch(self, sql: str, values: Row) -> Sequence[Row]:
        async with self._connection() as connection:
            return [tuple(row) for row in await connection.fetch(sql, *values)]

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        import asyncpg

        try:
            async with asyncio.timeout(TIMEOUT):
                # Without cached statements it also works behind a pooler such as PgBouncer.
                self._pool = self._pool or await asyncpg.create_pool(
                    self._url, min_size=0, max_size=4, statement_cache_size=0
                )
                async with self._pool.acquire() as connection:
                    yield connection
        except Exception as error:  # its text may quote the URL, so only its type is passed on
            raise StoreError(f"PostgreSQL: {type(error).__name__}") from None
