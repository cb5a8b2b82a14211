"""What can go wrong between us and the API server. Each error reads as one line: what, where, and what to do."""

import logging

import msgspec

_LONGEST_LINE = 2000
_NO_SUCH_PATH = ("404 page not found", "the server could not find the requested resource")
_TOO_LARGE = ("etcdserver: request is too large", "trying to send message larger than max")  # both come as a 500


class KubeError(Exception):
    """A request that did not succeed."""

    may_have_landed = False
    """Whether some attempt of the request could have taken effect. `Client` sets it."""

    def __str__(self) -> str:
        line = " ".join(self._describe().split())[:_LONGEST_LINE]
        return "".join(character if character.isprintable() else "?" for character in line)

    def _describe(self) -> str:
        return super().__str__()


class CredentialsError(KubeError):
    """Credentials are missing, unreadable or refused."""


class Unreachable(KubeError):
    """A request that got no answer. A write may have landed all the same."""


class Fenced(KubeError):
    """A write was held back because `Client.may_write` said no."""


class ApiError(KubeError):
    """The API server's refusal. `message` is in its own words, and `request` says what we had asked."""

    def __init__(self, status: int, reason: str, message: str, request: str = "") -> None:
        super().__init__(status, reason, message, request)
        self.status = status
        self.reason = reason
        self.message = message
        self.request = request

    def _describe(self) -> str:
        answer = f"{self.status} {self.reason}".strip()
        return f"{self.message} ({answer} for {self.request})" if self.request else f"{self.message} ({answer})"


class NotFound(ApiError):
    """404: there is no such object, or no such kind."""

    @property
    def kind_missing(self) -> bool:
        """Whether the server lacks the whole kind, and not just the object."""
        return self.message.startswith(_NO_SUCH_PATH)

    def _describe(self) -> str:
        advice = "; this kind is not served: install its CustomResourceDefinition" if self.kind_missing else ""
        return super()._describe() + advice


class Conflict(ApiError):
    """409: the object has changed since we read it, or exists already."""


class Forbidden(ApiError):
    """403: RBAC or an admission plugin said no."""

    def _describe(self) -> str:
        by_rbac = " cannot " in self.message and 'User "' in self.message
        return super()._describe() + ("; grant this with a Role or ClusterRole" if by_rbac else "")


class Invalid(ApiError):
    """400, 413 or 422: the request is wrong, and repeating it will not help."""


class Gone(ApiError):
    """410: the version that we asked for is older than the server's history."""


_BY_STATUS = {400: Invalid, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Gone, 422: Invalid}


class Status(msgspec.Struct):
    """The body of a refusal."""

    code: int = 500
    reason: str = ""
    message: str = ""

    def error(self, request: str) -> KubeError:
        if self.code == 401:
            return CredentialsError(f"the API server refused our credentials for {request}; log in again or renew them")
        if self.code == 413 or (self.code == 500 and any(words in self.message for words in _TOO_LARGE)):
            return Invalid(413, "RequestEntityTooLarge", f"the object is too large to store: {self.message}", request)
        return _BY_STATUS.get(self.code, ApiError)(self.code, self.reason, self.message or "no explanation", request)


def refusal(code: int, body: bytes, request: str) -> KubeError:
    """The error for an HTTP answer, whose body is a Status unless a proxy wrote it."""
    try:
        status = msgspec.json.decode(body, type=Status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = Status(message=body[:200].decode(errors="replace").strip())
    status.code = code
    return status.error(request)


def first_error(error: BaseException) -> BaseException:
    """The error itself, or the first one in the exception group of a TaskGroup, however nested."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


class ProblemLog:
    """Warns once of each kind of problem, however often it recurs, until things work again."""

    def __init__(self, log: logging.Logger, activity: str) -> None:
        self._log = log
        self._activity = activity
        self._reported: set[tuple[type[KubeError], int]] = set()

    def report(self, error: KubeError) -> None:
        problem = (type(error), error.status if isinstance(error, ApiError) else 0)
        if problem not in self._reported:
            self._reported.add(problem)
            self._log.warning("cannot %s, will keep trying: %s", self._activity, error)

    def clear(self) -> None:
        if self._reported:
            self._reported.clear()
            self._log.info("able to %s again", self._activity)
