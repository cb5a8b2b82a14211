"""The seam between what we ask of the API server and how the bytes get there."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str  # already URL-quoted
    params: Mapping[str, str] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)
    content_type: str = "application/json"
    fence: Callable[[Request], None] | None = field(default=None, repr=False, compare=False)
    """Raises `Fenced` if the request must not go out. A transport that waits before it sends calls this afterwards."""
    accept: str = "application/json"

    @property
    def for_lease(self) -> bool:
        """Lease traffic decides who may write, so it waits for nothing else and is never fenced."""
        return self.path.startswith("/apis/coordination.k8s.io/")

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes = field(repr=False)
    retry_after: float | None = None  # seconds


class Transport(Protocol):
    async def send(self, request: Request) -> Response:
        """The answer, whatever its status. Raises `Unreachable` when there is none."""

    def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Each line of a watch or a log, until the server ends it. Raises `Unreachable` or the server's refusal."""
