"""`pykueue demo`."""

import click


@click.command()
def demo() -> None:
    """Watch two teams share GPUs on a local cluster.

    Starts the same cluster as `pykueue up`, and plays a story of under a minute with real Jobs: queueing, borrowing,
    preemption and priorities. Exits 0 only if every Job finished.
    """
    from pykueue.cli._local import run_until_signalled

    if not run_until_signalled(_demo()):
        raise click.Abort


async def _demo() -> None:
    from pykueue.cli._demo_view import LiveView, PlainView
    from pykueue.cli._local import plain_console, running_cluster
    from pykueue.local.demo.player import play

    console = plain_console()
    async with running_cluster(console) as cluster:
        if console.is_interactive:
            with LiveView() as view:
                await play(cluster, view)
        else:
            await play(cluster, PlainView(console))
    console.print("The cluster is gone. To try your own Jobs, run `pykueue up`.")
