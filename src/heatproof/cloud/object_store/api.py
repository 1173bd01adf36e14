"""Swift's routes. It is a Swift with keystoneauth, tempurl and versioned_writes."""

from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import unquote

from heatproof.cloud.object_store import access, common, containers, objects
from heatproof.cloud.object_store.access import Target
from heatproof.cloud.web import Refusal, Reply, Request, Route, Router, Service

_ACCOUNT = "/v1/{account}"
_CONTAINER = _ACCOUNT + "/{container}"
_OBJECT = _CONTAINER + "/{object}"
_INFO = {
    "swift": common.LIMITS | {"account_autocreate": True, "valid_api_versions": ["v1"]},
    "tempurl": {
        "methods": ["GET", "HEAD", "PUT", "POST", "DELETE"],
        "allowed_digests": list(access.DIGESTS.values()),
    },
    "versioned_writes": {"allowed_flags": [containers.VERSIONS]},
}
_STOCK_TEXTS = {
    404: "The resource could not be found.",
    409: "There was a conflict when trying to complete your request.",
}


def _route(method: str, path: str, handler: Callable[[Request, Target, bool], Reply]) -> Route:
    def guarded(request: Request, *names: str) -> Reply:
        target = Target(*names)
        return handler(request, target, access.authorize(request, target))

    return method, path, guarded


def _not_allowed(request: Request, account: str) -> Reply:
    raise Refusal(405, "")


def _split(request: Request, segments: list[str]) -> list[str]:
    """An object's name is the whole rest of the path, slashes and all."""
    path = request.url.removeprefix(request.state.base_url)
    try:
        common.size(text := unquote(path, errors="strict"))
    except (UnicodeDecodeError, Refusal):
        raise Refusal(412, "Invalid UTF8 or contains NULL") from None
    parts = text.lstrip("/").split("/", 4)[1:]
    return parts[:-1] if parts and not parts[-1] else parts


def _error_body(refusal: Refusal) -> bytes:
    if refusal.message:
        return refusal.message.encode(errors="replace")
    status = HTTPStatus(refusal.status)
    text = _STOCK_TEXTS.get(status, status.description)
    return f"<html><h1>{status.phrase}</h1><p>{text}</p></html>".encode()


SERVICE = Service(
    "object-store",
    open_routes=Router([("GET", "/info", lambda request: (200, _INFO))]),
    routes=Router(
        [
            _route("GET", _ACCOUNT, containers.show_account),
            _route("POST", _ACCOUNT, containers.update_account),
            ("PUT", _ACCOUNT, _not_allowed),
            ("DELETE", _ACCOUNT, _not_allowed),
            _route("GET", _CONTAINER, containers.show),
            _route("PUT", _CONTAINER, containers.put),
            _route("POST", _CONTAINER, containers.update),
            _route("DELETE", _CONTAINER, containers.delete),
            _route("GET", _OBJECT, objects.show),
            _route("PUT", _OBJECT, objects.put),
            _route("POST", _OBJECT, objects.update),
            _route("DELETE", _OBJECT, objects.delete),
        ]
    ),
    error_body=_error_body,
    authenticate=access.identify,
    prepare=_split,
)
