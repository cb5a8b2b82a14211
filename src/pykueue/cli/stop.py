"""`pykueue stop` and `resume`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._formats import Printer, printer_options
from pykueue.cli._nouns import Verb, names_of
from pykueue.cli._options import dry_run_option

if TYPE_CHECKING:
    from pykueue.client import AsyncClient


def _subcommand(noun: str, help: str, *, stop: bool) -> click.Command:
    @click.command(noun, cls=ClusterCommand, help=help)
    @click.argument("name", shell_complete=names_of(noun))
    @dry_run_option
    @printer_options()
    def command(name: str, dry_run: str, printer: Printer, keep_already_running: bool = False) -> None:
        from pykueue.client.objects import stop_fields

        async def change(sdk: AsyncClient) -> dict[str, Any]:
            target, trial = f"{noun}/{name}", dry_run == "server"
            if dry_run == "client":
                body = await sdk.get(target)
                return body | {"spec": body.get("spec", {}) | stop_fields(body["kind"], stop, keep_already_running)}
            if stop:
                return await sdk.stop(target, keep_running=keep_already_running, dry_run=trial)
            return await sdk.resume(target, dry_run=trial)

        printer.outcome(run_sdk(change), "stopped" if stop else "resumed", dry_run)

    if stop and noun != "workload":
        keep = click.Option(["--keep-already-running"], is_flag=True, help="Evict nothing; only admit no more.")
        command.params.insert(1, keep)
    return command


stop = Verb(
    "stop",
    [
        _subcommand("clusterqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        _subcommand("localqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        _subcommand("workload", "Evict it, and keep it out of its queue.", stop=True),
    ],
    help="Put a queue or a Workload on hold.",
)

resume = Verb(
    "resume",
    [
        _subcommand("clusterqueue", "Let it admit again.", stop=False),
        _subcommand("localqueue", "Let it admit again.", stop=False),
        _subcommand("workload", "Put it back in its queue.", stop=False),
    ],
    help="Take a queue or a Workload off hold.",
)
