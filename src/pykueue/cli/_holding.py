"""What `stop` and `resume` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._formats import Printer, printer_options
from pykueue.cli._nouns import names_of
from pykueue.cli._options import dry_run_option

if TYPE_CHECKING:
    from pykueue.client import AsyncClient


def holding_command(noun: str, help: str, *, stop: bool) -> click.Command:
    @click.command(noun, cls=ClusterCommand, help=help)
    @click.argument("name", shell_complete=names_of(noun))
    @dry_run_option
    @printer_options()
    def command(name: str, dry_run: str, printer: Printer, keep_already_running: bool = False) -> None:
        from pykueue.client.objects import holding

        async def change(sdk: AsyncClient) -> dict[str, Any]:
            target, trial = f"{noun}/{name}", dry_run == "server"
            if dry_run == "client":
                body = await sdk.get(target)
                return body | {"spec": body.get("spec", {}) | holding(body["kind"], stop, keep_already_running)}
            if stop:
                return await sdk.stop(target, keep_running=keep_already_running, dry_run=trial)
            return await sdk.resume(target, dry_run=trial)

        printer.outcome(run_sdk(change), "stopped" if stop else "resumed", dry_run)

    if stop and noun != "workload":
        keep = click.Option(["--keep-already-running"], is_flag=True, help="Evict nothing; only admit no more.")
        command.params.insert(1, keep)
    return command
