"""What the client needs from HTTP. A simulation passes in a transport of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(slots=True)
class HttpResponse:
    """Header names may be in any case. The repr leaves out what can hold a token."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    def header(self, lowercase_name: str) -> str:
        for name, value in self.headers.items():
            if name.lower() == lowercase_name:
                return value
        return ""


class NotSent(Exception):
    """The request surely never reached the server."""


class NoReply(Exception):
    """The request may have reached the server, and no whole reply came back."""


class Transport(Protocol):
    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> HttpResponse:
        """Send once, following no redirect. Raise `NotSent` or `NoReply` within the timeout."""
        ...
