"""Requests, replies, refusals and routing, as every service uses them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from heatproof.cloud import policy
from heatproof.cloud.image.content import Content
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

# A reply with this header is one that the real service would hold back for that many seconds.
REPLY_AFTER = "X-Local-Cloud-Reply-After"

Body = TypeVar("Body")


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes | Path  # A path is a file to send.


class Refusal(Exception):
    """An error reply. Raising it undoes whatever the request has changed.

    `kind` is Neutron's name for the error; the other services have none.
    """

    def __init__(self, status: int, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.kind = kind


def not_implemented(what: str) -> Refusal:
    return Refusal(501, f"The local cloud does not implement {what}.", "NotImplemented")


class Caller(NamedTuple):
    user_id: str = ""
    project_id: str = ""
    is_admin: bool = False

    def owns(self, row: Row) -> bool:
        return self.is_admin or row["project_id"] == self.project_id


@dataclass(slots=True)
class Request:
    state: State
    id: str
    method: str
    url: str  # Without the query.
    query: dict[str, list[str]]
    headers: dict[str, str]  # Names in lower case.
    body: bytes
    content: Content | None = None  # In place of the body, for an upload.
    caller: Caller = field(default_factory=Caller)
    token: Row = field(default_factory=dict)
    version: int = 0  # The minor part of the microversion.
    reply_headers: dict[str, str] = field(default_factory=dict)

    def param(self, name: str) -> str | None:
        values = self.query.get(name)
        return values[-1] if values else None

    def flag(self, name: str) -> bool:
        value = self.param(name)
        return value is not None and value.lower() in ("", "1", "t", "true", "on", "y", "yes")

    def json(self, complaint: str = "Malformed request body") -> Row:
        return self.json_of(dict, complaint)

    def json_of(self, kind: type[Body], complaint: str) -> Body:
        try:
            body = msgspec.json.decode(self.body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Refusal(400, complaint) from None
        if not isinstance(body, kind):
            raise Refusal(400, complaint)
        return body

    def query_with(self, **changes: str) -> str:
        return urlencode({**self.query, **changes}, doseq=True)

    def allows(self, rule: policy.Rule, target: Row | None = None) -> bool:
        """`target` is the object acted on. Only a rule from a policy file reads it."""
        return policy.allows(self.state.settings.policy, rule, self.token, target)

    def enforce(self, rule: policy.Rule, target: Row | None = None) -> None:
        if not self.allows(rule, target):
            raise Refusal(403, rule.complaint.format(rule.name), "PolicyNotAuthorized")

    def require_version(self, since: int) -> None:
        if self.version < since:
            raise Refusal(404, "The resource could not be found.")


Reply = tuple[int, Any]  # The status, and the body: a JSON value, bytes, a file or None.
Handler = Callable[..., Reply]  # Takes the request, then each variable part of the path.
# The method, the path, the handler, and the rule to pass unless the handler enforces its own.
Route = tuple[str, str, Handler] | tuple[str, str, Handler, policy.Rule]


@dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)


class Router:
    """Finds the handler for a path. `{name}` in a route stands for any one segment."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Node()
        self.routes = list(routes)
        for route in self.routes:
            method, path = route[:2]
            node = self._root
            for segment in filter(None, path.split("/")):
                node = node.children.setdefault("" if segment[0] == "{" else segment, _Node())
            node.routes[method] = route

    def find(self, method: str, segments: list[str]) -> tuple[Route, list[str]] | None:
        node, arguments = self._root, []
        for segment in segments:
            child = node.children.get(segment)
            if child is None:
                child = node.children.get("")
                if child is None:
                    return None
                arguments.append(segment)
            node = child
        route = node.routes.get(method) or node.routes.get("GET" if method == "HEAD" else "")
        return (route, arguments) if route else None


@dataclass(frozen=True)
class Service:
    """One API, served under `/<prefix>`."""

    prefix: str
    open_routes: Router  # These need no token.
    routes: Router
    error_body: Callable[[Refusal], Row | bytes]
    authenticate: Callable[[Request], None] | None = None  # In place of a project's token.
    # Runs once the caller is known: reads the microversion, and may rewrite the path's segments.
    prepare: Callable[[Request, list[str]], list[str]] | None = None


def plain_error(refusal: Refusal) -> Row:
    """Keystone's form, which its middleware also gives to every service's 401."""
    title = HTTPStatus(refusal.status).phrase
    return {"error": {"code": refusal.status, "title": title, "message": refusal.message}}


_FAULT_NAMES = {
    400: "badRequest",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
    429: "overLimit",
    501: "notImplemented",
    503: "serviceUnavailable",
}


def named_error(refusal: Refusal) -> Row:
    """Nova's and Cinder's form."""
    fault: Row = {"code": refusal.status, "message": refusal.message}
    if refusal.status == 413:
        fault["retryAfter"] = "0"
    return {_FAULT_NAMES.get(refusal.status, "computeFault"): fault}


def asked_version(request: Request, service: str) -> str | None:
    """The microversion named for this service in `OpenStack-API-Version`."""
    for entry in request.headers.get("openstack-api-version", "").split(","):
        name, _, version = entry.strip().partition(" ")
        if name.lower() == service:
            return version.strip()
    return None


def without_project(request: Request, segments: list[str]) -> list[str]:
    """Nova and Cinder take the caller's project id after the version, and ignore it."""
    if len(segments) < 2 or segments[1].strip("0123456789abcdef-"):
        return segments
    if segments[1] != request.caller.project_id:
        raise Refusal(400, "Malformed request url")
    return [segments[0], *segments[2:]]


def links(root: str, version: str, path: str) -> list[Row]:
    return [
        {"rel": "self", "href": f"{root}/{version}/{path}"},
        {"rel": "bookmark", "href": f"{root}/{path}"},
    ]
