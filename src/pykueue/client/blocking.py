"""The SDK for code that is not async. The event loop has a thread of its own, so this also works in a notebook."""

from __future__ import annotations

import asyncio
import copy
import functools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar
from weakref import WeakSet

from pykueue.client.asynchronous import AsyncClient
from pykueue.client.objects import BadArgument

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    """A thread with an event loop, which keeps a client connected until `stop`. Owns the calls in flight."""

    def __init__(self, client: AsyncClient) -> None:
        self._stopped = False
        self._stopping = asyncio.Event()
        self._calls: WeakSet[asyncio.Future[Any]] = WeakSet()
        self._iterators: WeakSet[AsyncGenerator[Any, None]] = WeakSet()
        connected: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(client, connected),), daemon=True)
        self._thread.start()
        self._loop = connected.result()

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        if self._stopped:
            raise BadArgument("the client has been closed; make another")

        async def call() -> T:
            self._calls.add(task := asyncio.ensure_future(work()))
            return await task

        future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def iterate(self, items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        self._iterators.add(items)
        try:
            while True:
                yield self.call(items.__anext__)
        except StopAsyncIteration:
            return
        except GeneratorExit:  # which the garbage collector may raise on the loop's own thread
            if not self._stopped and threading.current_thread() is not self._thread:
                self.call(items.aclose)

    async def _serve(self, client: AsyncClient, connected: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            await client.__aenter__()
        except Exception as error:
            connected.set_exception(error)
            return
        connected.set_result(asyncio.get_running_loop())
        await self._stopping.wait()
        await asyncio.gather(*(call for call in self._calls if call.cancel()), return_exceptions=True)
        await asyncio.gather(*(items.aclose() for items in self._iterators))
        await client.__aexit__()


def _blocking(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate[Client, P], T]:
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.call(lambda: method(self._client, *args, **kwargs))

    return functools.update_wrapper(call, method)


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Client, P], Generator[T, None, None]]:
    def iterate(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return self._loop.iterate(method(self._client, *args, **kwargs))

    return functools.update_wrapper(iterate, method)


def _managing(
    method: Callable[Concatenate[AsyncClient, P], AbstractAsyncContextManager[T]],
) -> Callable[Concatenate[Client, P], AbstractContextManager[T]]:
    @contextmanager
    def manage(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        manager = method(self._client, *args, **kwargs)
        value = self._loop.call(manager.__aenter__)
        try:
            yield value
        finally:
            self._loop.call(lambda: manager.__aexit__(None, None, None))

    return functools.update_wrapper(manage, method)


class Client:
    """`AsyncClient` with blocking methods, which any thread may call. Use it with `with`, or `close` it."""

    def __init__(
        self, *, namespace: str = "", context: str | None = None, kubeconfig: str | os.PathLike[str] | None = None
    ) -> None:
        self._client = AsyncClient(namespace=namespace, context=context, kubeconfig=kubeconfig)
        self._loop = _Loop(self._client)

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
    resubmit = _blocking(AsyncClient.resubmit)
    wait = _blocking(AsyncClient.wait)
    cancel = _blocking(AsyncClient.cancel)
    logs = _iterating(AsyncClient.logs)
    pods = _blocking(AsyncClient.pods)
    jobs = _blocking(AsyncClient.jobs)
    run = _blocking(AsyncClient.run)
    exec = _blocking(AsyncClient.exec)
    port_forward = _managing(AsyncClient.port_forward)
    workloads = _blocking(AsyncClient.workloads)
    watch = _iterating(AsyncClient.watch)
    allowance = _blocking(AsyncClient.allowance)
    explain = _blocking(AsyncClient.explain)
    pending = _blocking(AsyncClient.pending)
    usage = _blocking(AsyncClient.usage)
    history = _blocking(AsyncClient.history)
    queues = _blocking(AsyncClient.queues)
    reserve = _blocking(AsyncClient.reserve)
    reservations = _blocking(AsyncClient.reservations)
    list = _blocking(AsyncClient.list)
    create = _blocking(AsyncClient.create)
    get = _blocking(AsyncClient.get)
    patch = _blocking(AsyncClient.patch)
    stop = _blocking(AsyncClient.stop)
    resume = _blocking(AsyncClient.resume)
    delete = _blocking(AsyncClient.delete)
