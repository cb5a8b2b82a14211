"""The container runtime: processes of this machine, each container's under a shim of its own."""

import asyncio
import dataclasses
import fcntl
import json
import os
import re
import signal
import socket
import struct
import sys
import termios
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pykueue.local.sandbox import LOOPBACK, Sandbox

KILLED = 128 + signal.SIGKILL
_SHIM = Path(__file__).with_name("shim.py")
_CHUNK = 65536


class StartError(Exception):
    """A process could not be started."""


@dataclass(frozen=True, slots=True)
class Mount:
    """A file or folder of the host, at a path of the container."""

    source: str
    target: str
    read_only: bool = False
    memory: int | None = None  # if set, a tmpfs of so many bytes may take its place. 0 is the default size


@dataclass(frozen=True, slots=True)
class ContainerConfig:
    """What a container runs, and what it sees."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = "/"
    tty: bool = False
    hostname: str = "localhost"
    mounts: Sequence[Mount] = ()
    hosts_file: str = ""
    peers: Collection[str] = ()  # the names in that file


class Pipe:
    """Our end of a process's pipe or terminal. Owns the descriptor."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._writing = asyncio.Lock()
        self._open = self._patient = True

    async def read(self) -> bytes:
        """The next bytes, or none at the end."""
        await asyncio.sleep(0)  # a process that floods its output must not hold up the others
        while self._open:
            try:
                return os.read(self._descriptor, _CHUNK)
            except BlockingIOError:
                if not self._patient:
                    break
                await self._wait(self._loop.add_reader, self._loop.remove_reader)
            except OSError:  # how a terminal ends
                break
        return b""

    async def write(self, data: bytes) -> None:
        """Write all of `data`, or drop it if nothing reads any more."""
        async with self._writing:
            while data and self._open:
                try:
                    data = data[os.write(self._descriptor, data) :]
                except BlockingIOError:
                    await self._wait(self._loop.add_writer, self._loop.remove_writer)
                except OSError:
                    return

    def resize(self, columns: int, rows: int) -> None:
        if self._open:
            with suppress(OSError, struct.error):
                fcntl.ioctl(self._descriptor, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def stop_waiting(self) -> None:
        """End after what has been written so far, even if a background process holds the other end."""
        self._patient = False
        self._ready.set()

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)
            self._ready.set()

    async def _wait(self, watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], bool]) -> None:
        self._ready.clear()
        watch(self._descriptor, self._ready.set)
        try:
            await self._ready.wait()
        finally:
            if self._open:
                unwatch(self._descriptor)


class Process:
    """A process in a container. Owns its pipes, and its socket to the shim. Closing it kills the process."""

    def __init__(self, channel: socket.socket, descriptors: list[int]) -> None:
        self.tty = len(descriptors) == 1
        self.stdin = Pipe(os.dup(descriptors[0]) if self.tty else descriptors.pop(0))
        self.outputs = [Pipe(descriptor) for descriptor in descriptors]  # stdout, and stderr unless on a terminal
        self._channel = Pipe(channel.detach())
        self.exit_code = asyncio.create_task(self._wait())

    async def signal(self, number: int) -> None:
        await self._channel.write(bytes([number]))

    async def end_input(self) -> None:
        if self.tty:
            await self.stdin.write(b"\x04")
        else:
            self.stdin.close()

    def close(self) -> None:
        for pipe in (self.stdin, *self.outputs, self._channel):
            pipe.close()

    async def _wait(self) -> int:
        code = await self._channel.read()
        self.stdin.close()
        for output in self.outputs:
            output.stop_waiting()
        return code[0] if code else KILLED


class Shim:
    """One start of a container. Owns the shim's process, and through it all of the container's."""

    main: Process

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        control: socket.socket,
        env: Mapping[str, str],
        translate: Callable[[str], str],
    ) -> None:
        self._process, self._control, self._translate = process, control, translate
        self._env = {name: value if name == "HOSTNAME" else translate(value) for name, value in env.items()}

    async def spawn(self, argv: Sequence[str], *, tty: bool = False) -> Process:
        loop = asyncio.get_running_loop()
        env = {"TERM": "xterm", **self._env} if tty else self._env
        request = {"argv": [self._translate(word) for word in argv], "env": env, "tty": tty}
        channel, theirs = socket.socketpair()
        with channel:
            channel.setblocking(False)
            try:
                with theirs:
                    socket.send_fds(self._control, [b"."], [theirs.fileno()])
                await loop.sock_sendall(channel, json.dumps(request).encode() + b"\n")
                readable = asyncio.Event()
                loop.add_reader(channel, readable.set)
                try:
                    await readable.wait()
                finally:
                    loop.remove_reader(channel)
                reply, descriptors, _, _ = socket.recv_fds(channel, len(b"{}\n"), 3)
                if descriptors:
                    return Process(channel, descriptors)
                while more := await loop.sock_recv(channel, _CHUNK):
                    reply += more
            except OSError:
                reply = b""
        raise StartError(json.loads(reply)["error"] if reply else "the container has ended")

    def kill(self) -> None:
        self._control.close()

    async def close(self) -> None:
        """Kill the container, and wait until its last process is gone."""
        self.kill()
        await self._process.wait()


class Runtime:
    """The starter of containers.

    With user namespaces, a container has its own mounts and host name. Without them, its mount paths and its peers'
    names are replaced in its command, variables and working folder by ones that work on the host.
    """

    def __init__(self, sandbox: Sandbox, *, isolated: bool = True) -> None:
        self._sandbox = sandbox
        self.isolated = isolated

    async def probe(self) -> None:
        """Find out whether this machine grants user namespaces."""
        (scratch := self._sandbox.folder / "probe").mkdir()
        (file := scratch / "file").touch()
        config = ContainerConfig(["true"], mounts=[Mount(str(file), "/dev/termination-log", read_only=True)])
        try:
            shim = await self.start(config, scratch)
        except StartError:
            self.isolated = False
        else:
            await shim.close()
            shim.main.close()

    async def start(self, config: ContainerConfig, scratch: Path) -> Shim:
        """Start a container. `scratch` is a folder for what it writes outside its volumes and the host's folders."""
        mounts = sorted(config.mounts, key=lambda mount: len(PurePosixPath("/", mount.target).parts))
        translate: Callable[[str], str] = str
        if self.isolated:
            cwd = str(PurePosixPath("/", config.cwd))
            mounts[:0] = [Mount(config.hosts_file, "/etc/hosts")] if config.hosts_file else []
        else:
            translate = _translation(scratch / "root", [mount.target for mount in mounts], config.peers)
            cwd = _link(scratch / "root", mounts, translate(config.cwd))
        container = {
            "isolated": self.isolated,
            "scratch": str(scratch),
            "hostname": config.hostname,
            "cwd": cwd,
            "mounts": [
                dataclasses.asdict(mount) | ({} if mount.memory is None else {"source": "", "size": mount.memory})
                for mount in mounts
            ],
        }
        control, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", _SHIM, json.dumps(container)),
                stdin=theirs.fileno(),
                stdout=self._sandbox.hold,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        shim = Shim(process, control, config.env, translate)
        try:
            shim.main = await shim.spawn(config.argv, tty=config.tty)
        except BaseException:
            await shim.close()
            raise
        return shim


def _translation(root: Path, targets: Collection[str], peers: Collection[str]) -> Callable[[str], str]:
    """A function that puts `root` before each mount path in a text, and loopback in place of each peer's name."""

    def any_of(words: Collection[str]) -> str:
        return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"

    paths = any_of([str(PurePosixPath("/", target)) for target in targets])
    names = any_of([name for name in peers if "." in name])  # a bare one could be any word
    pattern = re.compile(rf"(?<![\w./~}})*-])({paths})(?![\w.-])|(?<![\w.-])(?:{names})(?![\w.-])")
    return lambda text: pattern.sub(lambda found: f"{root}{found[1]}" if found[1] else LOOPBACK, text)


def _link(root: Path, mounts: Sequence[Mount], cwd: str) -> str:
    """Link each mount at its path below `root`. Returns the working folder: the host's if it has one of that name."""
    folder = Path("/", cwd)
    if folder == Path("/") or not (folder.is_relative_to(root) or folder.is_dir()):
        folder = root / folder.relative_to("/")
    try:
        for mount in mounts:
            link = root / mount.target.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            if link.is_symlink():  # inside a volume, from an earlier container
                link.unlink()
            link.symlink_to(mount.source)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StartError(f"cannot make {error.filename2 or error.filename}: {error.strerror}") from None
    return str(folder)
