"""Commands that talk to a cluster: kubectl's connection flags, kueuectl's nouns, and running with a client.

The flags may stand before or after any subcommand, and the last one given wins.
"""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from pykueue.cli._options import duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient
    from pykueue.kube import Client

T = TypeVar("T")

INTERRUPTED = 130  # what a shell reports after Ctrl-C

_PROMINENT = ("namespace", "context", "kubeconfig")
_TRUTH = {"true": True, "false": False}
Completer = Callable[[click.Context, click.Parameter, str], list[str]]

ALIASES = {
    "clusterqueue": ("cq", "clusterqueues"),
    "localqueue": ("lq", "localqueues"),
    "resourceflavor": ("rf", "resourceflavors"),
    "workload": ("kwl", "kueueworkload", "kueueworkloads", "workloads"),
    "budget": ("budgets",),
    "pods": ("po", "pod"),
    "job": ("jobs",),
    "reservation": ("reservations", "resv"),
}
_NOUNS = {alias: noun for noun, aliases in ALIASES.items() for alias in (noun, *aliases)}
_COMPLETION_SECONDS = 3.0


def given_flags() -> dict[str, Any]:
    """The connection flags on the command line, by their long names without the dashes."""
    flags: dict[str, Any] = click.get_current_context().meta.setdefault(__name__, {})
    return flags


def _remember(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    if ctx.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
        name, flags = option.opts[-1].removeprefix("--"), given_flags()
        flags[name] = flags.get(name, ()) + value if option.multiple else value


def _flag(names: str, metavar: str | None, help: str, **settings: Any) -> click.Option:
    hidden = names.rpartition("--")[2] not in _PROMINENT
    return click.Option(
        names.split(), metavar=metavar, help=help, hidden=hidden, expose_value=False, callback=_remember, **settings
    )


CONNECTION_FLAGS = (
    _flag("-n --namespace", "NAME", "The namespace to work in. Default: the context's."),
    _flag("--context", "NAME", "The kubeconfig context to use."),
    _flag("--kubeconfig", "FILE", "The kubeconfig to use. `pykueue options` lists more such flags.", type=click.Path()),
    _flag("--cluster", "NAME", "The kubeconfig cluster to use."),
    _flag("--user", "NAME", "The kubeconfig user to use."),
    _flag("-s --server", "URL", "The address of the API server."),
    _flag("--certificate-authority", "FILE", "The authority that signed the server's certificate.", type=click.Path()),
    _flag("--tls-server-name", "NAME", "The name to expect in the server's certificate."),
    _flag("--insecure-skip-tls-verify", None, "Accept any certificate from the server.", is_flag=True),
    _flag("--client-certificate", "FILE", "A certificate to log in with.", type=click.Path()),
    _flag("--client-key", "FILE", "The key of that certificate.", type=click.Path()),
    _flag("--token", "TOKEN", "A bearer token to log in with."),
    _flag("--as", "USER", "Act as this user."),
    _flag("--as-group", "GROUP", "Act as a member of this group. Can be repeated.", multiple=True),
    _flag("--as-uid", "UID", "Act with this UID."),
    _flag("--as-user-extra", "KEY=VALUE", "Act with this extra attribute. Can be repeated.", multiple=True),
    _flag("--request-timeout", "TIME", "How long to wait for each answer. Default: 30s.", type=duration),
    _flag("--cache-dir", "FOLDER", "Only passed on to kubectl: pykueue keeps no cache."),
    _flag("--disable-compression", None, "Only passed on to kubectl: pykueue asks for none.", is_flag=True),
)


class ClusterCommand(click.Command):
    """A command that takes the connection flags, but for any whose name it uses itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        taken = {name for param in self.params for name in param.opts}
        self.params += [flag for flag in CONNECTION_FLAGS if taken.isdisjoint(flag.opts)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(self._respelled(args)))

    def _respelled(self, args: list[str]) -> Iterator[str]:
        """The arguments with kubectl's `-o=json` and `--yes=true` rewritten, as click would misread them."""
        options = {name: param for param in self.params if isinstance(param, click.Option) for name in param.opts}
        words = iter(args)
        for word in words:
            name, equals, value = word.partition("=")
            option = options.get(name)
            if option and option.is_flag and value.lower() in _TRUTH:
                yield from [name] if _TRUTH[value.lower()] else option.secondary_opts[:1]
            elif option and equals and not option.is_flag and not name.startswith("--"):
                yield from (name, value)
            else:
                yield word
            if word == "--":
                yield from words


class ClusterGroup(ClusterCommand, click.Group):
    """A group whose commands, and which itself, take the connection flags."""

    command_class = ClusterCommand
    group_class = type


def connected() -> AbstractAsyncContextManager[Client]:
    """A client for the cluster that the flags name. Its `namespace` is that of `-n`, or else the context's."""
    from pykueue.kube import Overrides, connect

    flags = given_flags()

    def among(*names: str) -> dict[str, Any]:
        return {name: flags[name] for name in names if flags.get(name)}

    user = among("client-certificate", "client-key", "token", "as", "as-uid")
    if "as-group" in flags:
        user["as-groups"] = flags["as-group"]
    for pair in flags.get("as-user-extra", ()):
        key, _, value = pair.partition("=")
        user.setdefault("as-user-extra", {}).setdefault(key, []).append(value)
    cluster = among("server", "certificate-authority", "tls-server-name", "insecure-skip-tls-verify")
    return connect(
        Path(flags["kubeconfig"]) if flags.get("kubeconfig") else None,
        flags.get("context"),
        overrides=Overrides(among("cluster", "user", "namespace"), cluster, user),
        request_seconds=flags.get("request-timeout"),
    )


def run(work: Callable[[Client], Awaitable[T]]) -> T:
    """Await `work` with a client. A `KubeError` becomes one line and exit code 1, and Ctrl-C exit code 130."""
    import asyncio

    _import_aiohttp()
    from pykueue.kube.errors import KubeError, first_error

    async def connect_and_work() -> T:
        async with connected() as client:
            return await work(client)

    try:
        try:
            return asyncio.run(connect_and_work())
        except* KubeError as errors:  # also those of a TaskGroup, of which the first says enough
            first = first_error(errors)
        raise click.ClickException(str(first))
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None


def run_sdk(work: Callable[[AsyncClient], Awaitable[T]]) -> T:
    """Like `run`, with the SDK's client."""
    _import_aiohttp()
    from pykueue.client.asynchronous import from_client

    async def with_sdk(client: Client) -> T:
        async with from_client(client) as sdk:
            return await work(sdk)

    return run(with_sdk)


def _import_aiohttp() -> None:
    """Import it without the system's authorities, which it would parse twice. Each request here brings its own."""
    name = "SSL_CERT_FILE"
    before, os.environ[name] = os.environ.get(name), os.devnull
    try:
        import aiohttp  # noqa: F401
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


class Verb(ClusterGroup):
    """A group of nouns. It accepts their aliases, and a noun's flags before the noun."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(_NOUNS.get(cmd_name, ""))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for noun in self.commands.values() for each in noun.params if isinstance(each, click.Option))
        before_a_value = {name for option in options if not option.is_flag for name in option.opts}
        for position, word in enumerate(args):
            if self.get_command(ctx, word) and not (position and args[position - 1] in before_a_value):
                return click.Group.parse_args(self, ctx, [word, *args[:position], *args[position + 1 :]])
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(
                [(f"{noun}, {ALIASES[noun][0]}", each.get_short_help_str(60)) for noun, each in self.commands.items()]
            )


def names_of(kind: str) -> Completer:
    """Completes the names of a type's objects."""

    async def names(sdk: AsyncClient) -> Iterable[str]:
        return [each["metadata"]["name"] for each in await sdk.list(kind)]

    return _completer(names)


async def _jobs(sdk: AsyncClient) -> Iterable[str]:
    jobs = {job for workload in await sdk.workloads() for job in workload.jobs}
    return sorted(job.replace("job.batch/", "job/") if job.startswith("job.batch/") else job for job in jobs)


def _completer(candidates: Callable[[AsyncClient], Awaitable[Iterable[str]]]) -> Completer:
    def complete(ctx: click.Context, _param: click.Parameter, start: str) -> list[str]:
        import asyncio

        async def in_time(sdk: AsyncClient) -> Iterable[str]:
            async with asyncio.timeout(_COMPLETION_SECONDS):
                return await candidates(sdk)

        try:
            with ctx.scope(cleanup=False):
                found = run_sdk(in_time)
        except (click.ClickException, TimeoutError):
            return []
        return [each for each in found if each.startswith(start)]

    return complete


complete_job = _completer(_jobs)
