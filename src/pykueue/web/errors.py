"""Why the dashboard cannot start, and why a page lacks something, in words for people."""

import re
from typing import Literal, Self

from pykueue.client.objects import BadArgument
from pykueue.kube import ApiError, Conflict, CredentialsError, Forbidden, Invalid, KubeError, NotFound, Unreachable

Reason = Literal["BadRequest", "Unauthorized", "Forbidden", "NotFound", "NotInstalled", "Changed", "Loading", "Failed"]
_STATUS: dict[Reason, int] = {
    "BadRequest": 400,
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "NotInstalled": 404,
    "Changed": 409,
    "Failed": 502,
    "Loading": 503,
}
_BY_RBAC = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "[^"]*"(?: in the namespace "([^"]+)")?')
_SUBRESOURCES = {"explanation": "explanations", "pendingworkloads": "the order of this queue"}
_VERBS = {"get": "see", "patch": "change"}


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
    def forbidden(cls, verb: str, what: str, namespace: str = "") -> Self:
        return cls("Forbidden", f"You may not {verb} {what}{namespace and ' in namespace '}{namespace}.")

    @classmethod
    def of(cls, error: KubeError) -> Self:
        match error:
            case Forbidden() if refused := _BY_RBAC.search(error.message):
                verb, resource, namespace = refused.groups("")
                what = _SUBRESOURCES.get(resource.partition("/")[2], resource)
                return cls.forbidden(_VERBS.get(verb, verb), what, namespace)
            case Forbidden():
                return cls("Forbidden", error.message)
            case CredentialsError():
                return cls("Forbidden", "The API server does not accept your credentials.")
            case NotFound() if error.kind_missing:
                return cls("NotInstalled", "The cluster does not serve the API that this takes.")
            case NotFound():
                return cls("NotFound", error.message)
            case Conflict() | Invalid():
                return cls("Changed" if isinstance(error, Conflict) else "BadRequest", error.message)
            case ApiError():
                return cls("Failed", f"The API server answered: {error.message}")
            case Unreachable():
                return cls("Failed", "The API server does not answer.")
        return cls("BadRequest" if isinstance(error, BadArgument) else "Failed", str(error))
