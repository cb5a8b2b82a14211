"""What the commands about an installation share."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from pykueue.cli._cluster import given_flags


def _own_namespace(_context: click.Context, _option: click.Parameter, given: str | None) -> str:
    """The context's namespace is where a person works, and no place for the controller."""
    from pykueue.api.names import DEFAULT_NAMESPACE
    from pykueue.api.validation import is_dns_label

    namespace: str = given or given_flags().get("namespace") or DEFAULT_NAMESPACE
    if not is_dns_label(namespace):
        raise click.BadParameter("use at most 63 lower-case letters, digits and '-'")
    return namespace


own_namespace_option = click.option(
    "-n", "--namespace", metavar="NAME", callback=_own_namespace, help="The controller's.  [default: kueue-system]"
)


@contextmanager
def refusals() -> Iterator[None]:
    from pykueue.api.config import ConfigurationError
    from pykueue.api.v1beta1.definitions import StoredVersionError
    from pykueue.deploy.installing import Refusal

    try:
        yield
    except StoredVersionError as error:
        raise click.ClickException(f"nothing was changed: {error}") from None
    except (ConfigurationError, Refusal) as error:
        raise click.ClickException(str(error)) from None
