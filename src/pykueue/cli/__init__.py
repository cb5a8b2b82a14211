"""The `pykueue` command.

Each command is in the module of its name, and imports its heavy parts only when it runs, so that help is instant.
"""

import importlib
import pkgutil

import click

_COMMANDS = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pykueue", message="%(package)s %(version)s")
def main() -> None:
    """Job queueing for Kubernetes. New here? Try `pykueue demo`."""
