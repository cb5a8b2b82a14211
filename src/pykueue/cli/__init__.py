"""The `pykueue` command.

A command imports its heavy parts only when it runs, so that help is instant.
"""

import atexit
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager

import click

from pykueue.cli._cluster import ClusterCommand, ClusterGroup, given_flags
from pykueue.cli._output import printable

_SECTIONS = {
    "Try it out": ("demo", "up", "simulate"),
    "Run jobs": ("submit", "resubmit", "run", "jobs", "wait", "logs", "exec", "port-forward", "cancel"),
    "See what is going on": ("explain", "top", "list", "usage", "history", "dashboard"),
    "Manage queues": ("create", "stop", "resume", "delete", "reserve"),
    "Through kubectl": ("get", "describe", "edit", "patch"),
    "Operate": ("install", "uninstall", "migrate", "doctor", "cluster", "controller"),
    "Other": ("completion", "help", "options", "version"),
}
_COMMANDS = sorted(name for names in _SECTIONS.values() for name in names)

# Any other command is in the module of its own name.
_SHARED_MODULES = {
    "help": ("options", "completion"),
    "install": ("uninstall", "version", "controller", "doctor"),
    "jobs": ("wait", "logs", "cancel"),
    "kubectl": ("get", "describe", "edit", "patch"),
    "local": ("up", "demo"),
    "queues": ("create", "stop", "resume", "delete"),
    "sessions": ("run", "exec", "port-forward"),
    "submit": ("resubmit",),
    "usage": ("history",),
}


class _Misuse(click.ClickException):
    exit_code = click.UsageError.exit_code


@contextmanager
def _misuse_on_one_line() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except UnicodeEncodeError as error:
        text = ascii(error.object[error.start : error.end][:20])
        raise _Misuse(f"cannot write {text} as {error.encoding}; use UTF-8 in arguments and in the locale") from None
    except click.UsageError as error:
        problem = printable(" ".join(error.format_message().split()))
        stop = "" if problem.endswith((".", "?", "?)")) else "."
        raise _Misuse(f"{problem}{stop} See `{error.ctx.command_path if error.ctx else 'pykueue'} --help`.") from None


class _Commands(ClusterGroup):
    """The top-level group. It loads a command when it is asked for, and lists them by section."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        home = next((module for module, names in _SHARED_MODULES.items() if cmd_name in names), cmd_name)
        module = importlib.import_module(f"{__name__}.{home}")
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(module, name, None) or getattr(module, f"{name}_")  # as in list_
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _misuse_on_one_line():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _misuse_on_one_line():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _SECTIONS.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(formatter.width - width - 4))
                for name in names
                if (command := self.get_command(ctx, name)) and not command.hidden
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pykueue", message="%(package)s %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Job queueing for Kubernetes. New here? Try `pykueue demo`."""
    # Imports and long lists make many objects and no garbage, so search them rarely, and not at all on the way out.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    name = ctx.invoked_subcommand or ""
    if given_flags() and not isinstance(main.get_command(ctx, name), ClusterCommand):
        # Ignoring the flag could aim the command at another cluster than the one that was named.
        raise click.UsageError(f"{name} does not take --{next(iter(given_flags()))}.")
