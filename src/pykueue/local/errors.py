"""The one error that the local cluster raises on purpose."""


class LocalClusterError(Exception):
    """Something outside our control went wrong. The message is complete, and fit to show without a traceback."""
