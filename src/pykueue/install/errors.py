"""The error of a controller that cannot be installed or started."""


class StartError(Exception):
    """The controller cannot run as it is set up, and trying again would not help. The message says what to change."""
