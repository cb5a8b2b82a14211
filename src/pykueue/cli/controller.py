"""`pykueue controller`."""

from pathlib import Path

import click

from pykueue.cli._options import job_kind_option


@click.command()
@click.option("--config", "config_file", type=Path, metavar="FILE", help="A Configuration file, in Kueue's format.")
@job_kind_option
@click.option("--install", is_flag=True, help="First put the CRDs and webhooks in place. Safe to repeat.")
@click.option(
    "--serve-v1beta1/--no-serve-v1beta1",
    default=None,
    help="With --install: whether to serve Kueue's older API version too.  [default: where it is served already]",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning"]), default="info", show_default=True)
def controller(
    config_file: Path | None, job_kinds: tuple[Path, ...], install: bool, serve_v1beta1: bool | None, log_level: str
) -> None:
    """Queue the jobs of the cluster that kubectl would use, or of the pod's own."""
    import uvloop

    from pykueue.api.config import ConfigurationError, load_configuration
    from pykueue.controller import logs, process
    from pykueue.controller.process import LostLease
    from pykueue.install.errors import StartError
    from pykueue.jobs.registry import KindError, enabled_kinds
    from pykueue.kube import CredentialsError

    if serve_v1beta1 is not None and not install:
        raise click.UsageError("the CRDs say which versions are served, so this flag needs --install")
    try:
        config = load_configuration(config_file)
        kinds = enabled_kinds(config.integrations, job_kinds)
        logs.log_as_json(log_level)
        uvloop.run(process.run(config, kinds, installs=install, serve_v1beta1=serve_v1beta1))
    except (ConfigurationError, CredentialsError, KindError, LostLease, StartError) as error:
        raise click.ClickException(str(error)) from None
