"""A container's log, on disk."""

import asyncio
import struct
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

FILE_BYTES = 10 * 2**20  # a kubelet's containerLogMaxSize
_LONGEST_LINE = 16 * 2**10  # beyond which a line is written before it has ended
_HEADER = struct.Struct("!QI")  # a record's time in nanoseconds, and its length


class Log:
    """The output of one start of a container. Owns its files, of which the current one and the one before are kept."""

    def __init__(self, folder: Path, file_bytes: int = FILE_BYTES) -> None:
        self._folder, self._file_bytes = folder, file_bytes
        self._number = 0
        self._file = self._path(0).open("wb", buffering=0)
        self._unfinished: dict[int, bytes] = {}
        self._grown = asyncio.Event()

    def write(self, stream: int, data: bytes) -> None:
        """Add output. A line waits for its end, so that stdout and stderr do not mix within it."""
        data = self._unfinished.get(stream, b"") + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_LINE:
            end = len(data)
        self._unfinished[stream] = data[end:]
        self._append(data[:end])

    def close(self) -> None:
        self._append(b"".join(self._unfinished.values()))
        self._unfinished.clear()
        self._file.close()
        self._grown.set()

    async def read(
        self, *, follow: bool = False, tail: int | None = None, since: float = 0, timestamps: bool = False
    ) -> AsyncGenerator[bytes, None]:
        """The log, in pieces. `since` is a Unix time."""
        position, in_line = [0, 0], False
        while True:
            grown, is_last = self._grown, self._file.closed or not follow
            records = list(self._records(position))
            if tail is not None:
                records, tail = _last_lines(records, tail), None
            pieces = []
            for written, data in records:
                if written >= since * 1e9:
                    pieces.append(_stamped(data, written, in_line) if timestamps else data)
                    in_line = not data.endswith(b"\n")
            if pieces:
                yield b"".join(pieces)
            if is_last:
                return
            await grown.wait()

    def end(self, lines: int, size: int) -> str:
        """The last lines, in at most `size` bytes."""
        records = _last_lines(list(self._records([0, 0])), lines)
        return b"".join(data for _, data in records)[-size:].decode(errors="replace")

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.log"

    def _append(self, data: bytes) -> None:
        if not data:
            return
        if self._file.tell() >= self._file_bytes:
            self._file.close()
            self._path(self._number - 1).unlink(missing_ok=True)
            self._number += 1
            self._file = self._path(self._number).open("wb", buffering=0)
        self._file.write(_HEADER.pack(time.time_ns(), len(data)) + data)
        self._grown.set()
        self._grown = asyncio.Event()

    def _records(self, position: list[int]) -> Iterator[tuple[int, bytes]]:
        """The records from `position` on, which is a file's number and an offset, and is moved to the end."""
        for number in range(max(position[0], self._number - 1), self._number + 1):
            with suppress(FileNotFoundError), self._path(number).open("rb") as file:  # the pod may just have gone
                file.seek(position[1] if number == position[0] else 0)
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    written, length = _HEADER.unpack(header)
                    yield written, file.read(length)
                position[:] = number, file.tell()


def _last_lines(records: list[tuple[int, bytes]], count: int) -> list[tuple[int, bytes]]:
    if not records or not count:
        return []
    breaks = count + records[-1][1].endswith(b"\n")  # to pass on the way back
    for index in reversed(range(len(records))):
        written, data = records[index]
        if (found := data.count(b"\n")) >= breaks:
            rest = data.split(b"\n", found - breaks + 1)[-1]
            return [(written, rest)][: bool(rest)] + records[index + 1 :]
        breaks -= found
    return records


def _stamped(data: bytes, written: int, in_line: bool) -> bytes:
    seconds, nanoseconds = divmod(written, 10**9)
    stamp = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{nanoseconds:09}Z ".encode()
    return (b"" if in_line else stamp) + data[:-1].replace(b"\n", b"\n" + stamp) + data[-1:]
