"""The one error that the local cluster raises on purpose."""


class LocalClusterError(Exception):
    """A failure to start or run the local cluster. The message is fit to show without a traceback."""
