"""The local ends of a remote command's input and output."""

import asyncio
import codecs
import io
import os
import select
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

_CHUNK = 65536
_POLL_SECONDS = 0.1


class Stdio:
    """Input from bytes or a binary file, and output to files of either kind: by default, this program's own."""

    def __init__(
        self, stdin: bytes | IO[bytes] | None, stdout: IO[Any] | None, stderr: IO[Any] | None, tty: bool
    ) -> None:
        self.tty = tty
        self._stdin = io.BytesIO(stdin or b"") if stdin is None or isinstance(stdin, bytes) else stdin
        self.stdout, self.stderr = _Output(stdout or sys.stdout), _Output(stderr or sys.stderr)

    @property
    def on_terminal(self) -> bool:
        return self.tty and self._stdin.isatty()

    def size(self) -> os.terminal_size:
        return os.get_terminal_size(self._stdin.fileno()) if self.on_terminal else os.terminal_size((80, 24))

    async def input(self) -> AsyncIterator[bytes]:
        while (data := await asyncio.to_thread(self._read)) != b"":
            if data:
                yield data

    @contextmanager
    def raw(self) -> Iterator[None]:
        """Leave echo, line editing and Ctrl-C to the remote terminal."""
        if not self.on_terminal or sys.platform == "win32":
            yield
            return
        import termios
        import tty

        settings = termios.tcgetattr(self._stdin)
        tty.setraw(self._stdin.fileno(), termios.TCSANOW)
        try:
            yield
        finally:
            with suppress(termios.error):  # the terminal may have been closed
                termios.tcsetattr(self._stdin, termios.TCSADRAIN, settings)

    def _read(self) -> bytes | None:
        """None if there is nothing yet. A read that blocked would outlast the command, and take another's input."""
        if self._stdin.seekable() and not self._stdin.isatty():
            return self._stdin.read(_CHUNK)
        if sys.platform != "win32" and not select.select([self._stdin], [], [], _POLL_SECONDS)[0]:
            return None
        try:
            return os.read(self._stdin.fileno(), _CHUNK)
        except OSError:  # the terminal has been closed
            return b""


class _Output:
    def __init__(self, file: IO[Any]) -> None:
        file.flush()
        self._file = getattr(file, "buffer", file)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    async def write(self, data: bytes) -> None:
        await asyncio.to_thread(self._write, data)  # a pager may not read for hours

    def _write(self, data: bytes) -> None:
        self._file.write(self._decoder.decode(data) if isinstance(self._file, io.TextIOBase) else data)
        self._file.flush()
