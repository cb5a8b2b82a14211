"""The SDK for code that is not async. The event loop has a thread of its own, so this also works in a notebook."""

from __future__ import annotations

import asyncio
import copy
import functools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from typing import Concatenate, ParamSpec, Self, TypeVar

from pykueue.client.asynchronous import AsyncClient
from pykueue.client.errors import Unusable

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    """Keeps a client connected on a thread, from `start` to `stop`."""

    def __init__(self) -> None:
        self._running: tuple[threading.Thread, asyncio.AbstractEventLoop, asyncio.Event] | None = None

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def start(self, client: AsyncClient) -> None:
        connected: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def serve() -> None:
            try:
                async with client:
                    connected.set_result((asyncio.get_running_loop(), stopping := asyncio.Event()))
                    await stopping.wait()
            except Exception as error:
                connected.set_exception(error)

        thread = threading.Thread(target=asyncio.run, args=(serve(),), name="pykueue", daemon=True)
        thread.start()
        self._running = (thread, *connected.result())

    def stop(self) -> None:
        if self._running:
            (thread, loop, stopping), self._running = self._running, None
            loop.call_soon_threadsafe(stopping.set)
            thread.join()

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        if self._running is None:
            raise Unusable("the client has been closed; make another")

        async def call() -> T:
            return await work()

        future = asyncio.run_coroutine_threadsafe(call(), self._running[1])
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C


def _blocking(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate[Client, P], T]:
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.call(lambda: method(self._client, *args, **kwargs))

    return functools.update_wrapper(call, method)


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Client, P], Generator[T, None, None]]:
    def iterate(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = method(self._client, *args, **kwargs)
        try:
            while True:
                yield self._loop.call(items.__anext__)
        except StopAsyncIteration:
            return
        except GeneratorExit:
            if self._loop.is_running:  # or else the loop has closed it
                self._loop.call(items.aclose)

    return functools.update_wrapper(iterate, method)


class Client:
    """`AsyncClient` with blocking methods, which any thread may call. Use it with `with`, or `close` it."""

    def __init__(
        self, *, namespace: str = "", context: str | None = None, kubeconfig: str | os.PathLike[str] | None = None
    ) -> None:
        self._client = AsyncClient(namespace=namespace, context=context, kubeconfig=kubeconfig)
        self._loop = _Loop()
        self._loop.start(self._client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._loop.stop()

    @property
    def namespace(self) -> str:
        return self._client.namespace

    def in_namespace(self, namespace: str) -> Self:
        """A client for another namespace that shares this one's connection, and lasts as long."""
        other = copy.copy(self)
        other._client = self._client.in_namespace(namespace)
        return other

    submit = _blocking(AsyncClient.submit)
    wait = _blocking(AsyncClient.wait)
    cancel = _blocking(AsyncClient.cancel)
    logs = _iterating(AsyncClient.logs)
    pods = _blocking(AsyncClient.pods)
    workloads = _blocking(AsyncClient.workloads)
    watch = _iterating(AsyncClient.watch)
    explain = _blocking(AsyncClient.explain)
    pending = _blocking(AsyncClient.pending)
    queues = _blocking(AsyncClient.queues)
    list = _blocking(AsyncClient.list)
    create = _blocking(AsyncClient.create)
    get = _blocking(AsyncClient.get)
    patch = _blocking(AsyncClient.patch)
    stop = _blocking(AsyncClient.stop)
    resume = _blocking(AsyncClient.resume)
    delete = _blocking(AsyncClient.delete)
