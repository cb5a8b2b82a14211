"""Why the dashboard cannot start, and why a page cannot have its data."""

from typing import Literal, Self

from pykueue.kube import Forbidden, KubeError, NotFound

Reason = Literal["BadRequest", "Forbidden", "NotFound", "NotInstalled", "Loading", "Failed"]
_STATUS: dict[Reason, int] = {
    "BadRequest": 400,
    "Forbidden": 403,
    "NotFound": 404,
    "NotInstalled": 404,
    "Failed": 502,
    "Loading": 503,
}


class DashboardError(Exception):
    """The dashboard cannot start. The message says what to do."""


class Unavailable(Exception):
    """Data that cannot be had. The page shows `message` in its place, under a heading that it chooses by `reason`."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.status = _STATUS[reason]

    @classmethod
    def of(cls, error: KubeError) -> Self:
        if isinstance(error, Forbidden | NotFound):
            return cls("Forbidden" if isinstance(error, Forbidden) else "NotFound", error.message)
        return cls("Failed", str(error))
