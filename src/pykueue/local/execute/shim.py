"""The parent of one container's processes. It gives them their file system, starts them, and leaves none behind.

This is a program of its own, on the standard library alone so that it starts quickly. Its argument is the container as
JSON. Its standard input is a socket, over which the kubelet sends one further socket for each process:

    kubelet: the process, as a line of JSON     shim: a line of JSON, with the ends of the pipes or the terminal
    kubelet: a byte for each signal             shim: the exit code

The container is over when its first process ends or standard input closes, as it does however the kubelet dies.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path
from typing import Any

_NEW_NAMESPACES = 0x10000000 | 0x04000000 | 0x00020000  # user, host name, mounts
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 17, 1 << 18
_LOCKED_FLAGS = 2 | 4 | 8  # nosuid, nodev and noexec, which a remount must repeat
_DETACH = 2
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_LINUX = sys.platform == "linux"
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: str | Path | int | None) -> None:
    encoded = (os.fsencode(each) if isinstance(each, str | Path) else ctypes.c_ulong(each or 0) for each in arguments)
    if getattr(_libc, function)(*encoded):
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")


def _bind(source: str | Path, target: Path) -> None:
    _call("mount", source, target, None, _BIND | _RECURSIVE, None)


class _FileSystem:
    """The host's files as this process sees them, with volumes on top. Owns the folders that the host does not see.

    A mount point must exist, but must not be made on the host. So the folder that would hold it is first covered with a
    private one, in which each of its entries is mounted again.
    """

    def __init__(self, scratch: Path) -> None:
        self._private = {Path("/")}
        self._volumes: list[Path] = []
        _call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
        (root := scratch / "root").mkdir()
        _bind(root, root)
        _call("mount", None, root, None, _UNBINDABLE, None)  # or the host's files would show again below the scratch
        os.chdir("/")
        self._mirror_into(root)
        os.chdir(root)
        _call("pivot_root", ".", ".")
        _call("umount2", ".", _DETACH)
        os.chdir("/")
        self._scratch = self._pinned(scratch)

    def mount(self, mounts: list[dict[str, Any]]) -> None:
        sources = [mount["source"] and self._pinned(Path(mount["source"])) for mount in mounts]
        for mount, source in zip(mounts, sources, strict=True):
            try:
                target = self.make(mount["target"], folder=not source or source.is_dir())
                if source:
                    _bind(source, target)
                else:
                    _call("mount", "tmpfs", target, "tmpfs", 0, mount["size"] and f"size={mount['size']}")
            except OSError as error:
                raise OSError(error.errno, f"cannot mount a volume at {mount['target']}: {error.strerror}") from None
            self._volumes.append(target)
        for mount, target in zip(mounts, self._volumes, strict=True):  # last, as one may hold another's mount point
            if mount["read_only"]:
                flags = os.statvfs(target).f_flag & _LOCKED_FLAGS
                _call("mount", None, target, None, _REMOUNT | _BIND | _READ_ONLY | flags, None)

    def make(self, name: str, *, folder: bool) -> Path:
        """The real path of `name`, which is created if it is missing."""
        path = Path("/", name).resolve()
        if not path.exists():
            holder = next(parent for parent in path.parents if parent.exists())
            if holder not in self._private and not any(map(holder.is_relative_to, self._volumes)):
                self._cover(holder)
            (path if folder else path.parent).mkdir(parents=True, exist_ok=True)
            if not folder:
                path.touch()
            self._private.update(each for each in (path, *path.parents) if each.is_relative_to(holder))
        return path

    def _cover(self, folder: Path) -> None:
        (cover := self._scratch / f"cover-{len(self._private)}").mkdir()
        os.chdir(folder)  # which goes on showing what is covered
        _bind(cover, folder)
        self._mirror_into(folder)
        if folder == Path("/dev"):  # /dev/ptmx does not work when mounted alone
            _call("mount", "devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666")
            _bind("/dev/pts/ptmx", folder / "ptmx")

    @staticmethod
    def _mirror_into(folder: Path) -> None:
        for entry in list(os.scandir()):
            copy = folder / entry.name
            with suppress(FileNotFoundError, PermissionError):
                if entry.is_symlink():
                    copy.symlink_to(Path(entry).readlink())
                else:
                    copy.mkdir() if entry.is_dir() else copy.touch()
                    _bind(entry.name, copy)

    @staticmethod
    def _pinned(path: Path) -> Path:
        """A name for `path` that holds whatever is mounted over it later."""
        return Path(f"/proc/self/fd/{os.open(path, os.O_PATH)}")


def _isolate(container: dict[str, Any]) -> None:
    user, group = os.getuid(), os.getgid()
    _call("unshare", _NEW_NAMESPACES)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    socket.sethostname(container["hostname"])
    files = _FileSystem(Path(container["scratch"]))
    files.mount(container["mounts"])
    for folder in (container["cwd"], f"{container['scratch']}/home"):  # a volume may have covered the second
        files.make(folder, folder=True)


class _Processes:
    """The container's processes. Owns them, and the socket of each that the kubelet asked for."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._running: dict[socket.socket, subprocess.Popen[bytes]] = {}
        self._ended: dict[int, int] = {}

    def serve(self, control: socket.socket, first: socket.socket) -> None:
        signals, wakeup = socket.socketpair()
        wakeup.setblocking(False)
        signal.set_wakeup_fd(wakeup.fileno())
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        self._start(first)
        while first in self._running and self._running[first].pid not in self._ended:
            self._report()
            ready = select.select([control, signals, *self._running], [], [])[0][0]
            if ready is signals:
                if set(signals.recv(4096)) != {signal.SIGCHLD}:
                    return
                self._reap(os.WNOHANG)
            elif ready is not control:
                self._signal(ready)
            elif channel := _accept(control):
                self._start(channel)
            else:
                return

    def end(self) -> None:
        """Kill every process. Orphans become our children, so killing children until none is left gets them all."""
        for process in self._running.values():
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        while self._reap(os.WNOHANG):
            for child in _children():
                os.kill(child, signal.SIGKILL)
            self._reap(0)
        self._report()

    def _start(self, channel: socket.socket) -> None:
        request = _request(channel)
        if request["tty"]:
            ours, theirs = ([end] for end in os.openpty())
        else:
            (read_in, write_in), (read_out, write_out), (read_err, write_err) = os.pipe(), os.pipe(), os.pipe()
            ours, theirs = [write_in, read_out, read_err], [read_in, write_out, write_err]

        def prepare() -> None:
            if request["tty"]:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            if _LINUX:
                _call("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)

        stdin, stdout, stderr = theirs * 3 if request["tty"] else theirs
        program = request["argv"][0]
        try:
            self._running[channel] = subprocess.Popen(
                request["argv"],
                env=request["env"],
                cwd=self._cwd,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=prepare,
            )
        except (OSError, ValueError) as error:
            unknown = isinstance(error, FileNotFoundError) and "/" not in program
            why = "executable file not found in $PATH" if unknown else getattr(error, "strerror", str(error)).lower()
            _refuse(channel, f'exec: "{program}": {why}')
        else:
            with suppress(ConnectionError):
                socket.send_fds(channel, [b"{}\n"], ours)
        for end in (*ours, *theirs):
            os.close(end)

    def _signal(self, channel: socket.socket) -> None:
        numbers = b""
        with suppress(ConnectionError):
            numbers = channel.recv(1)
        process = self._running[channel]
        os.kill(process.pid, numbers[0] if numbers else signal.SIGKILL)
        if not numbers:
            self._ended[process.pid] = os.waitpid(process.pid, 0)[1]

    def _reap(self, options: int) -> bool:
        """Collect the children that have ended, and say whether any remain."""
        try:
            while (ended := os.waitpid(-1, options))[0]:
                self._ended[ended[0]] = ended[1]
                options = os.WNOHANG
        except ChildProcessError:
            return False
        return True

    def _report(self) -> None:
        for channel, process in list(self._running.items()):
            if process.pid in self._ended:
                code = process.returncode = os.waitstatus_to_exitcode(self._ended[process.pid])
                with channel, suppress(ConnectionError):
                    channel.sendall(bytes([128 - code if code < 0 else code]))
                del self._running[channel]
        self._ended.clear()


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.name))
    return children


def _accept(control: socket.socket) -> socket.socket | None:
    descriptors = socket.recv_fds(control, 1, 1)[1]
    return socket.socket(fileno=descriptors[0]) if descriptors else None


def _request(channel: socket.socket) -> Any:
    with channel.makefile("rb") as lines:
        return json.loads(lines.readline())


def _refuse(channel: socket.socket, why: str) -> None:
    with channel, suppress(ConnectionError):
        channel.sendall(json.dumps({"error": why}).encode() + b"\n")


def _main() -> None:
    container, control = json.loads(sys.argv[1]), socket.socket(fileno=0)
    if not (first := _accept(control)):
        return
    try:
        if _LINUX:
            _call("prctl", _SET_CHILD_SUBREAPER, 1)
        if container["isolated"]:
            _isolate(container)
    except OSError as error:
        _request(first)
        _refuse(first, error.strerror or str(error))
        return
    processes = _Processes(container["cwd"])
    try:
        processes.serve(control, first)
    finally:
        processes.end()


if __name__ == "__main__":
    _main()
