"""Commands of the form `VERB NOUN`, with kueuectl's nouns."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterGroup, run_sdk

if TYPE_CHECKING:
    from pykueue.client import AsyncClient

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

ALIASES = {
    "clusterqueue": ("cq", "clusterqueues"),
    "localqueue": ("lq", "localqueues"),
    "resourceflavor": ("rf", "resourceflavors"),
    "workload": ("kwl", "kueueworkload", "kueueworkloads", "workloads"),
    "pods": ("po", "pod"),
}
_NOUNS = {alias: noun for noun, aliases in ALIASES.items() for alias in (noun, *aliases)}
_COMPLETION_SECONDS = 3.0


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

        try:
            with ctx.scope(cleanup=False):
                found = run_sdk(lambda sdk: asyncio.wait_for(candidates(sdk), _COMPLETION_SECONDS))
        except (click.ClickException, TimeoutError):
            return []
        return [each for each in found if each.startswith(start)]

    return complete


complete_job = _completer(_jobs)
