"""Why the controller stops."""


class LostLease(Exception):
    """Another replica may be leading by now."""
