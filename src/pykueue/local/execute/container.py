"""One container of a pod, through all of its starts."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pykueue.api.meta import Json
from pykueue.local.execute import status
from pykueue.local.execute.environment import ConfigError
from pykueue.local.execute.logs import Log
from pykueue.local.execute.runtime import ContainerConfig, Mount, Pipe, Runtime, Shim, StartError
from pykueue.local.execute.status import ContainerState
from pykueue.local.kubelet import timestamp
from pykueue.local.sandbox import remove

RETRY_SECONDS = 1.0
_HEALTHY_SECONDS = 600  # a run so long resets the back-off
_START_FAILED = 128
_MESSAGE_BYTES, _LOG_MESSAGE_LINES, _LOG_MESSAGE_BYTES = 4096, 80, 2048
_BACKLOG = 16  # pieces of output that an attached client may lag, before the container has to wait for it
_NO_COMMAND = "the container has no command, and `pykueue up --execute` ignores its image; give it one"

Output = asyncio.Queue[tuple[int, bytes] | None]
"""Pieces of stdout (1) and stderr (2), and None at the end."""


class Container:
    """A container and its restarts. Owns its state, its running shim, its last two logs and its folder."""

    def __init__(
        self,
        spec: Json,
        policy: str,
        state: ContainerState,
        runtime: Runtime,
        folder: Path,
        changed: Callable[["Container"], None],
    ) -> None:
        self.spec, self.state = spec, state
        self.name: str = spec["name"]
        self.shim: Shim | None = None
        self.logs: list[Log] = []
        self.settled = asyncio.Event()  # it has run, or never will
        self._policy, self._runtime, self._folder, self._changed = policy, runtime, folder, changed
        self._attached: list[Output] = []
        self._stopping = asyncio.Event()
        self._killed = False

    async def run(self, configure: Callable[[Json], Awaitable[ContainerConfig]]) -> None:
        """Start the container, and again as its restart policy says, until it is done or stopped."""
        crashes = 0
        while not self._stopping.is_set():
            try:
                config = await configure(self.spec)
            except ConfigError as error:
                self._become(self.state.waiting("CreateContainerConfigError", str(error)))
                await pause(self._stopping, RETRY_SECONDS)
                continue
            began = time.monotonic()
            await self._run_once(config)
            if self._policy == "Never" or (self._policy == "OnFailure" and self.state.succeeded):
                break
            crashes = 0 if time.monotonic() - began > _HEALTHY_SECONDS else crashes
            if (delay := status.back_off(crashes)) and not self._stopping.is_set():
                why = f"back-off {delay}s restarting failed container={self.name}"
                self._become(self.state.waiting("CrashLoopBackOff", why))
                await pause(self._stopping, delay)
            crashes += 1
        self.settled.set()

    def stop(self) -> None:
        """Run the preStop hook, send SIGTERM, and restart no more."""
        self._stopping.set()

    def kill(self) -> None:
        self._stopping.set()
        self._killed = True
        if self.shim:
            self.shim.kill()

    @contextmanager
    def attach(self) -> Iterator[Output]:
        """The running container's output from now on."""
        self._attached.append(output := Output())
        if not self.shim:
            output.put_nowait(None)
        try:
            yield output
        finally:
            self._attached.remove(output)

    def _become(self, state: ContainerState) -> None:
        if state != self.state:
            self.state = state
            self._changed(self)

    async def _run_once(self, config: ContainerConfig) -> None:
        await asyncio.to_thread(remove, self._folder / str(self.state.starts - 2))
        (scratch := self._folder / str(self.state.starts)).mkdir(parents=True)
        (message_file := scratch / "termination-log").touch()
        (home := scratch / "home").mkdir()
        self.logs = [*self.logs[-1:], log := Log(scratch)]
        config = replace(
            config,
            argv=config.argv or self._stand_in(),
            env={"HOME": str(home), **config.env},
            mounts=[*config.mounts, Mount(str(message_file), self.spec["terminationMessagePath"])],
        )
        try:
            if not config.argv:
                raise StartError(_NO_COMMAND)
            shim = await self._runtime.start(config, scratch)
        except (StartError, OSError) as error:
            log.close()
            self._become(self.state.started(timestamp()).ended(_START_FAILED, timestamp(), str(error), "StartError"))
            return
        code = await self._supervise(shim, log)
        message = _end_of(message_file)
        if code and not message and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            message = log.end(_LOG_MESSAGE_LINES, _LOG_MESSAGE_BYTES)
        self._become(self.state.ended(code, timestamp(), message))

    def _stand_in(self) -> list[str]:
        """What takes the place of the image's entry point: a shell to type into, or a server that idles."""
        if self.spec.get("stdin"):
            return ["sh"]
        return ["sleep", str(2**31 - 1)] if self._policy == "Always" else []

    async def _supervise(self, shim: Shim, log: Log) -> int:
        self.shim = shim
        try:
            if self._killed:
                shim.kill()
            if not (self.spec.get("stdin") or shim.main.tty):
                shim.main.stdin.close()
            self._become(self.state.started(timestamp()))
            async with asyncio.TaskGroup() as tasks:
                for number, pipe in enumerate(shim.main.outputs, start=1):
                    tasks.create_task(self._copy(shim, number, pipe, log))
                hooks = tasks.create_task(self._run_hooks(shim))
                code = await shim.main.exit_code
                hooks.cancel()
            return code
        finally:
            self.shim = None
            for output in self._attached:
                output.put_nowait(None)
            log.close()
            shim.main.close()
            await shim.close()

    async def _copy(self, shim: Shim, number: int, pipe: Pipe, log: Log) -> None:
        while data := await pipe.read():
            log.write(number, data)
            for output in self._attached:
                output.put_nowait((number, data))
            while any(output.qsize() > _BACKLOG for output in self._attached) and not shim.main.exit_code.done():
                await asyncio.sleep(0.01)

    async def _run_hooks(self, shim: Shim) -> None:
        hooks = self.spec.get("lifecycle", {})
        if await _run_hook(shim, hooks.get("postStart", {})):
            self.settled.set()
            await self._stopping.wait()
            await _run_hook(shim, hooks.get("preStop", {}))
            await shim.main.signal(signal.SIGTERM)
        else:
            shim.kill()


async def _run_hook(shim: Shim, hook: Json) -> bool:
    """Run a lifecycle hook, and say whether it succeeded."""
    await asyncio.sleep(hook.get("sleep", {}).get("seconds", 0))
    if "exec" not in hook:
        return True
    try:
        process = await shim.spawn(hook["exec"]["command"])
    except StartError:
        return False

    async def discard(pipe: Pipe) -> None:
        while await pipe.read():
            pass

    try:
        process.stdin.close()
        await asyncio.gather(*map(discard, process.outputs))
        return await process.exit_code == 0
    finally:
        process.close()


def _end_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as content:
        content.seek(max(file.stat().st_size - _MESSAGE_BYTES, 0))
        return content.read().decode(errors="replace")
    return ""


async def pause(unless: asyncio.Event, seconds: float) -> None:
    """Sleep, but no longer than until the event is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await unless.wait()
