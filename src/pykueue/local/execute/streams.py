"""The kubelet's side of exec, attach and port-forward.

The API server turns kubectl's WebSockets into SPDY. It passes on those of older protocols, which client libraries use.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol, cast

from aiohttp import WSMsgType, web

from pykueue.api.meta import Json
from pykueue.kube import spdy
from pykueue.kube.channels import CLOSE, ERROR, RESIZE, STDERR, STDIN, STDOUT
from pykueue.local.execute.container import Container
from pykueue.local.execute.runtime import Pipe, Process, Shim, StartError

_CHANNELS = {"stdin": STDIN, "stdout": STDOUT, "stderr": STDERR, "error": ERROR, "resize": RESIZE}
_CHUNK = 65536
_SUCCESS = {"metadata": {}, "status": "Success"}


class Channels(Protocol):
    """The channels of an exec or attach. Empty data closes one."""

    async def send(self, channel: int, data: bytes) -> None: ...

    async def receive(self) -> tuple[int, bytes] | None:
        """The next data from the client, or None once it has gone."""

    async def finish(self) -> None: ...


class _SpdyChannels:
    def __init__(self, connection: spdy.Connection, channels: dict[int, int]) -> None:
        self._connection, self._channels = connection, channels
        self._streams = {channel: stream for stream, channel in channels.items()}

    async def send(self, channel: int, data: bytes) -> None:
        if channel in self._streams:
            await self._connection.send(self._streams[channel], data)

    async def receive(self) -> tuple[int, bytes] | None:
        while event := await self._connection.receive():
            if isinstance(event, spdy.Data):
                return self._channels[event.stream], event.data
        return None

    async def finish(self) -> None:
        for channel in self._streams:
            await self.send(channel, b"")


class _WebSocketChannels:
    def __init__(self, socket: web.WebSocketResponse, wanted: set[int]) -> None:
        self._socket, self._wanted = socket, wanted

    async def send(self, channel: int, data: bytes) -> None:
        if channel in self._wanted:
            await self._socket.send_bytes(bytes([channel]) + data)

    async def receive(self) -> tuple[int, bytes] | None:
        async for message in self._socket:
            data = message.data.encode() if message.type is WSMsgType.TEXT else message.data
            if message.type is not WSMsgType.ERROR and len(data) > 1:
                return (data[1], b"") if data[0] == CLOSE else (data[0], data[1:])
        return None

    async def finish(self) -> None:
        await self._socket.close()


@asynccontextmanager
async def upgraded(request: web.Request, protocol: str) -> AsyncIterator[spdy.Connection]:
    """The request's connection as SPDY, which aiohttp does not speak. So it is taken over, and closed at the end."""
    offered = ",".join(request.headers.getall("X-Stream-Protocol-Version", ()))
    if request.headers.get("Upgrade", "").upper() != "SPDY/3.1" or protocol not in offered:
        raise web.HTTPBadRequest(text=f"the local cluster needs an upgrade to SPDY/3.1 with {protocol}")
    transport, reader = cast(asyncio.Transport, request.transport), asyncio.StreamReader()
    transport.set_protocol(receiver := asyncio.StreamReaderProtocol(reader))
    receiver.connection_made(transport)
    writer = asyncio.StreamWriter(transport, receiver, reader, asyncio.get_running_loop())

    async def write(data: bytes) -> None:
        if transport.is_closing():
            raise ConnectionResetError
        writer.write(data)
        await writer.drain()

    headers = f"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {protocol}"
    try:
        await write(f"HTTP/1.1 101 Switching Protocols\r\n{headers}\r\n\r\n".encode())
        yield spdy.Connection(lambda: reader.read(_CHUNK), write)
    except* OSError:
        pass  # the client has gone
    finally:
        transport.close()
        asyncio.get_running_loop().call_soon(request.protocol.connection_lost, None)


@asynccontextmanager
async def channels_of(request: web.Request, response: web.WebSocketResponse) -> AsyncIterator[Channels]:
    """The channels that an exec or attach asks for, once the client has opened them all."""
    flags = {"input": STDIN, "output": STDOUT, "error": STDERR, "tty": RESIZE}
    wanted = {ERROR, *(channel for flag, channel in flags.items() if request.query.get(flag) == "1")}
    wanted -= {STDERR} if RESIZE in wanted else set()
    if response.can_prepare(request):
        await response.prepare(request)
        try:
            await response.send_bytes(bytes([min(wanted - {STDIN})]))  # which tells the client that all is ready
            yield _WebSocketChannels(response, wanted)
        except* OSError:
            pass
        return
    async with upgraded(request, "v4.channel.k8s.io") as connection:
        channels: dict[int, int] = {}
        while len(channels) < len(wanted):
            if not (event := await connection.receive()):
                raise web.HTTPBadRequest(text="the client left before it had opened its streams")
            if isinstance(event, spdy.Opened):
                channels[event.stream] = _CHANNELS[event.headers["streamtype"]]
        yield _SpdyChannels(connection, channels)


async def execute(channels: Channels, shim: Shim, argv: list[str], *, stdin: bool, tty: bool) -> None:
    """Run a further process in a container, until it ends or the client goes."""
    try:
        process = await shim.spawn(argv, tty=tty)
    except StartError as error:
        await _conclude(channels, {"status": "Failure", "reason": "InternalError", "message": str(error)})
        while await channels.receive():
            pass
        return

    async def copy(channel: int, pipe: Pipe) -> None:
        while data := await pipe.read():
            await channels.send(channel, data)

    async def answer() -> None:
        await asyncio.gather(*map(copy, (STDOUT, STDERR), process.outputs))
        await _conclude(channels, _outcome(await asyncio.shield(process.exit_code)))

    try:
        if not (stdin or tty):
            process.stdin.close()
        async with asyncio.TaskGroup() as tasks:
            answering = tasks.create_task(answer())
            await _feed(channels, process, ends_input=True)
            answering.cancel()
    finally:
        process.close()


async def attach(channels: Channels, container: Container, process: Process, *, stdin: bool) -> None:
    """Connect a client to a container's first process, until that ends or the client goes."""
    once = stdin and container.spec.get("stdinOnce", False)
    with container.attach() as output:

        async def answer() -> None:
            while piece := await output.get():
                await channels.send(*piece)
            await _conclude(channels, _SUCCESS)

        try:
            async with asyncio.TaskGroup() as tasks:
                answering = tasks.create_task(answer())
                await _feed(channels, process, ends_input=once)
                answering.cancel()
        finally:
            if once:
                await process.end_input()


async def _feed(channels: Channels, process: Process, *, ends_input: bool) -> None:
    """Pass on the client's input and the size of its terminal, until it goes."""
    while message := await channels.receive():
        channel, data = message
        if channel == RESIZE:
            for line in data.splitlines():
                with suppress(ValueError, KeyError, AttributeError):
                    size = {name.lower(): value for name, value in json.loads(line).items()}
                    process.outputs[0].resize(size["width"], size["height"])
        elif channel == STDIN and data:
            await process.stdin.write(data)
        elif channel == STDIN and ends_input:
            await process.end_input()


def _outcome(code: int) -> Json:
    if not code:
        return _SUCCESS
    return {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


async def _conclude(channels: Channels, status: Json) -> None:
    await channels.send(ERROR, json.dumps(status).encode())
    await channels.finish()


class Forwarder:
    """The port-forwards of one connection. Each is an error stream, and then a data stream. Owns their sockets."""

    def __init__(self, connection: spdy.Connection) -> None:
        self._connection = connection
        self._errors: dict[str, int] = {}  # by request ID
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._copies: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            while event := await self._connection.receive():
                if isinstance(event, spdy.Opened):
                    await self._open(event)
                elif writer := self._writers.get(event.stream):
                    with suppress(OSError):
                        await _pass_on(event, writer)
        finally:
            for copy in self._copies:
                copy.cancel()
            await asyncio.gather(*self._copies, return_exceptions=True)

    async def _open(self, opened: spdy.Opened) -> None:
        request, port = opened.headers.get("requestid", ""), opened.headers["port"]
        if opened.headers["streamtype"] == "error":
            self._errors[request] = opened.stream
            return
        errors = self._errors.pop(request)
        try:
            reader, self._writers[opened.stream] = await asyncio.open_connection("localhost", int(port))
        except OSError:
            await self._connection.send(errors, f"error forwarding port {port}: connection refused".encode())
            await self._end(opened.stream, errors)
        else:
            self._copies.add(copy := asyncio.create_task(self._copy(reader, opened.stream, errors)))
            copy.add_done_callback(self._copies.discard)

    async def _copy(self, reader: asyncio.StreamReader, stream: int, errors: int) -> None:
        try:
            with suppress(OSError):
                while data := await reader.read(_CHUNK):
                    await self._connection.send(stream, data)
        finally:
            self._writers.pop(stream).close()
        with suppress(OSError):
            await self._end(stream, errors)

    async def _end(self, *streams: int) -> None:
        for stream in streams:
            await self._connection.send(stream, b"")


async def _pass_on(event: spdy.Data | spdy.Reset, writer: asyncio.StreamWriter) -> None:
    if isinstance(event, spdy.Reset):
        writer.transport.abort()
    elif event.data:
        writer.write(event.data)
        await writer.drain()
    else:
        writer.write_eof()
