"""Reaching into a job's running pod: exec, attach and port-forward."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress

from pykueue.api.meta import Json
from pykueue.api.resources import POD
from pykueue.client import related
from pykueue.client.interactive import SHELL
from pykueue.client.objects import BadArgument
from pykueue.client.related import FoundJob
from pykueue.client.stdio import Stdio
from pykueue.kube import Client, KubeError, Unreachable, channels, requests, spdy
from pykueue.kube.requests import WebSocket

INDEX = "batch.kubernetes.io/job-completion-index"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_TUNNEL = "SPDY/3.1+portforward.k8s.io"
_RESIZE_SECONDS = 0.2
_CTRL_D = b"\x04"  # the only end that a terminal's input has
_CHUNK = 65536


async def running_pod(client: Client, job: FoundJob, wanted: str = "") -> Json:
    """The job's running pod of this name or index, or else its first."""
    pods = await related.pods_of(client, job.target.namespace, await related.pods_query(client, job))
    running = sorted((pod for pod in pods if pod["status"].get("phase") == "Running"), key=_order)
    if not running:
        for workload in await related.workloads_of(client, job):
            if worker := workload.get("status", {}).get("clusterName"):
                raise BadArgument(f"{job.target} was sent to worker cluster {worker}; use that cluster's context")
        raise BadArgument(f"{job.target} has no running pod; try `pykueue explain {job.target}`")
    for pod in running:
        if wanted in ("", pod["metadata"]["name"], index_of(pod)):
            return pod
    names = ", ".join(pod["metadata"]["name"] for pod in running[:10])
    raise BadArgument(f"{job.target} has no running pod {wanted!r}; it has {names}")


def index_of(pod: Json) -> str:
    return str(pod["metadata"].get("annotations", {}).get(INDEX, "0"))


def _order(pod: Json) -> tuple[bool, int, str, str]:
    return "deletionTimestamp" in pod["metadata"], len(index_of(pod)), index_of(pod), pod["metadata"]["name"]


def _open(
    client: Client, pod: Json, subresource: str, protocol: str, params: Sequence[tuple[str, str]] = ()
) -> AbstractAsyncContextManager[WebSocket]:
    path = requests.get(POD, requests.key_of(POD, pod)).path
    return client.websocket(f"{path}/{subresource}", params, protocol)


def _streams(container: str, stdio: Stdio) -> list[tuple[str, str]]:
    return [
        ("container", container),
        *((name, "true") for name in ("stdin", "stdout", "tty" if stdio.tty else "stderr")),
    ]


async def execute(client: Client, pod: Json, container: str, command: Sequence[str], stdio: Stdio) -> int:
    """Run a command in a container, and return its exit code."""
    if isinstance(command, str):
        raise BadArgument(f"the command must be a list of words, such as {['sh', '-c', command]}")
    default = pod["metadata"].get("annotations", {}).get(_DEFAULT_CONTAINER) or pod["spec"]["containers"][0]["name"]
    params = [*_streams(container or default, stdio), *(("command", word) for word in command or SHELL)]
    async with _open(client, pod, "exec", channels.PROTOCOL, params) as socket:
        return await _converse(socket, stdio, pod)


async def attach(client: Client, pod: Json, container: str, stdio: Stdio) -> None:
    """Attach to a container whose command waits for a first, empty line, and stay until its output ends."""
    async with _open(client, pod, "attach", channels.PROTOCOL, _streams(container, stdio)) as socket:
        await _converse(socket, stdio, pod, first_line=b"\n")


async def _send_input(socket: WebSocket, stdio: Stdio, first_line: bytes) -> None:
    stdin = bytes([channels.STDIN])
    if first_line:
        await socket.send(stdin + first_line)
    async for data in stdio.input():
        await socket.send(stdin + data)
    await socket.send(stdin + _CTRL_D if stdio.tty else bytes([channels.CLOSE]) + stdin)


async def _send_sizes(socket: WebSocket, stdio: Stdio) -> None:
    """Polled, since only the main thread could handle SIGWINCH."""
    sent = None
    while stdio.tty:
        if (size := stdio.size()) != sent:
            sent, text = size, json.dumps({"Width": size.columns, "Height": size.lines})
            await socket.send(bytes([channels.RESIZE]) + f"{text}\n".encode())
        await asyncio.sleep(_RESIZE_SECONDS)


async def _converse(socket: WebSocket, stdio: Stdio, pod: Json, first_line: bytes = b"") -> int:
    senders = [
        asyncio.create_task(each) for each in (_send_sizes(socket, stdio), _send_input(socket, stdio, first_line))
    ]
    echo = b"\r\n" if first_line and stdio.tty else b""
    try:
        with stdio.raw():
            while message := await socket.receive():
                channel, data = message[0], message[1:]
                if data and channel == channels.ERROR:
                    return _exit_code(json.loads(data))
                if data:
                    await (stdio.stderr if channel == channels.STDERR else stdio.stdout).write(data.removeprefix(echo))
                    echo = b""
    finally:
        for sender in senders:
            sender.cancel()
        await asyncio.gather(*senders, return_exceptions=True)
    raise Unreachable(f"the connection to pod {pod['metadata']['name']} was lost")


def _exit_code(status: Json) -> int:
    if status.get("status") == "Success":
        return 0
    for cause in (status.get("details") or {}).get("causes") or ():
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise KubeError(status.get("message") or "the command failed for no stated reason")


@asynccontextmanager
async def port_forward(
    client: Client, job: FoundJob, pod: str, port: int, address: tuple[str, int], on_problem: Callable[[str], None]
) -> AsyncIterator[int]:
    """Listen at `address`, and give the port. Each connection goes to the pod that runs then, so it may be replaced."""
    if not (0 < port < 2**16 and 0 <= address[1] < 2**16):
        raise BadArgument("a port is a number from 1 to 65535")
    async with _open(client, await running_pod(client, job, pod), "portforward", _TUNNEL):
        pass  # so that missing rights show now
    connections: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            try:
                async with _open(client, await running_pod(client, job, pod), "portforward", _TUNNEL) as socket:
                    await _forward(spdy.Connection(socket.receive, socket.send), port, reader, writer)
            except KubeError as error:
                on_problem(str(error))

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(connections.discard)

    try:
        server = await asyncio.start_server(accept, *address)
    except OSError as error:
        raise BadArgument(f"cannot listen on port {address[1]}: {error.strerror}; choose another local port") from None
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _forward(
    connection: spdy.Connection, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    headers = {"port": str(port), "requestID": "0"}
    errors = await connection.open(headers | {"streamType": "error"})
    await connection.send(errors, b"")
    stream = await connection.open(headers | {"streamType": "data"})

    async def upload() -> None:
        try:
            while data := await reader.read(_CHUNK):
                await connection.send(stream, data)
        except OSError:
            await connection.reset(stream)
        await connection.send(stream, b"")

    uploading, unfinished = asyncio.create_task(upload()), {errors, stream}
    try:
        while unfinished and (event := await connection.receive()):
            if not (isinstance(event, spdy.Data) and event.data):
                unfinished.discard(event.stream)
            elif event.stream == errors:
                raise KubeError(event.data.decode(errors="replace"))
            else:
                writer.write(event.data)
                await writer.drain()
            if stream not in unfinished:
                writer.write_eof()
    finally:
        uploading.cancel()
        await asyncio.gather(uploading, return_exceptions=True)
