"""`pykueue dashboard`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pykueue.api.names import OIDC_CLIENT_SECRET
from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._options import duration

if TYPE_CHECKING:
    from pykueue.kube import Client
    from pykueue.web.shared.settings import Settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(cls=ClusterCommand)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Where to listen. Default: a free port."
)
@click.option("--shared", is_flag=True, help="Serve a team: each viewer signs in, and has their own rights.")
@click.option("--address", metavar="IP", help="Where a shared one listens; * is everywhere. Default: 127.0.0.1.")
@click.option("--url", metavar="URL", help="The address that people open, if it is not the one listened on.")
@click.option("--tls-cert-file", type=_FILE, help="The certificate to serve, in PEM. A renewed one is picked up.")
@click.option("--tls-private-key-file", type=_FILE, help="The key of that certificate.")
@click.option("--behind-proxy", is_flag=True, help="Serve plain HTTP beyond loopback: a proxy serves TLS at --url.")
@click.option("--session-lifetime", type=duration, metavar="TIME", help="How long a sign-in lasts. Default: 8h.")
@click.option("--oidc-issuer-url", metavar="URL", help="The OpenID Connect provider to sign in with.")
@click.option("--oidc-client-id", metavar="ID", help=f"Our name there. Any secret is in ${OIDC_CLIENT_SECRET}.")
@click.option("--oidc-ca-file", type=_FILE, help="The authority that signed the provider's certificate.")
@click.option("--oidc-scopes", metavar="SCOPES", help="What to ask the provider for. Default: openid,email,profile.")
@click.option("--oidc-username-claim", metavar="CLAIM", help="Only if the API server does not trust the provider.")
@click.option("--oidc-username-prefix", metavar="TEXT", help="With that: as for kube-apiserver.")
@click.option("--oidc-groups-claim", metavar="CLAIM", help="With that: as for kube-apiserver.")
@click.option("--oidc-groups-prefix", metavar="TEXT", help="With that: as for kube-apiserver.")
def dashboard(port: int, shared: bool, **flags: Any) -> None:
    """Show quota, queues and workloads on a live web page, and act on jobs.

    Prints an address on 127.0.0.1, and serves it until Ctrl-C. The page shows what your kubeconfig may read: all
    namespaces if it can, else the context's, or the one given with -n. Whoever has the address and an account on this
    machine has your rights there, so keep it to yourself.

    With --shared the address is no secret. People sign in with OpenID Connect or a Kubernetes token.
    """
    import logging

    from pykueue.web.errors import DashboardError

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in flags.items() if source(name) is ParameterSource.COMMANDLINE}
    if given and not shared:
        raise click.UsageError(f"--{min(given).replace('_', '-')} is for a shared dashboard; add --shared.")
    namespace = given_flags().get("namespace", "")
    try:
        if shared:
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            logging.getLogger("pykueue.web").setLevel(logging.INFO)
            settings = _settings(given | {"port": port, "namespace": namespace})
            run(lambda client: _serve_team(client, settings))
        else:
            logging.getLogger("pykueue.kube").setLevel(logging.ERROR)  # the page says what cannot be watched
            run(lambda client: _serve(client, namespace, port))
    except DashboardError as error:
        raise click.ClickException(str(error)) from error


def _settings(given: dict[str, Any]) -> Settings:
    from pykueue.web.shared.settings import OidcSettings, Settings

    oidc = {name.removeprefix("oidc_"): given.pop(name) for name in list(given) if name.startswith("oidc_")}
    defaults: dict[str, Any] = {
        "issuer_url": "",
        "client_id": "",
        "client_secret": os.environ.get(OIDC_CLIENT_SECRET, ""),
    }
    return Settings(**given, oidc=OidcSettings(**defaults | oidc) if oidc else None)


async def _serve(client: Client, namespace: str, port: int) -> None:
    import asyncio

    from pykueue.web.server import serving

    async with serving(client, namespace=namespace, port=port) as address:
        click.echo(address)
        click.echo("Open that address in a browser. Ctrl-C stops the dashboard.", err=True)
        await asyncio.Future()


async def _serve_team(client: Client, settings: Settings) -> None:
    import asyncio
    import signal

    from pykueue.web.shared.server import serving_shared

    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    signal.signal(
        signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopped.set)
    )  # a pod's first process has no default
    async with serving_shared(client, settings) as address:
        click.echo(address)
        await stopped.wait()
