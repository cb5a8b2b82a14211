"""Why the controller stops."""


class StartError(Exception):
    """It cannot run as it is set up, and trying again would not help. The message says what to change."""


class LostLease(Exception):
    """Another replica may be leading by now."""
