"""The SDK's own refusals. The API server's are in `pykueue.kube.errors`."""

from pykueue.kube import KubeError


class BadArgument(KubeError, ValueError):
    """An argument makes no sense, or names an object that cannot do what was asked."""


class TimedOut(KubeError, TimeoutError):
    """A wait ran out of time."""
