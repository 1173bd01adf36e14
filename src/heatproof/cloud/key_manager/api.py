"""Barbican's routes, at microversion 1.0."""

from http import HTTPStatus

from heatproof.cloud import policy
from heatproof.cloud.key_manager import containers, orders, secrets
from heatproof.cloud.key_manager.common import CONTAINERS, FORBIDDEN, ORDERS, SECRETS
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Handler, Refusal, Request, Route, Router, Service


def _route(method: str, path: str, handler: Handler, action: str = "") -> Route:
    """A rule is named for the collection, or in the singular for one of its objects."""
    family = path.split("/")[1]
    name = f"{family[:-1] if '{' in path else family}:{action or method.lower()}"
    return method, f"/v1{path}", handler, policy.rule(name, "member", FORBIDDEN)


def _version(request: Request) -> Row:
    links = [{"rel": "self", "href": f"{request.state.base_url}/key-manager/v1/"}]
    return {"id": "v1", "status": "stable", "updated": "2015-04-28T00:00:00Z", "links": links}


def _error_body(refusal: Refusal) -> Row:
    title = HTTPStatus(refusal.status).phrase
    return {"code": refusal.status, "title": title, "description": refusal.message}


SERVICE = Service(
    "key-manager",
    Router([("GET", "/", lambda request: (300, {"versions": {"values": [_version(request)]}}))]),
    Router(
        [
            ("GET", "/v1", lambda request: (200, {"version": _version(request)})),
            _route("GET", "/secrets", secrets.index),
            _route("POST", "/secrets", secrets.create),
            _route("GET", "/secrets/{id}", secrets.show),
            _route("PUT", "/secrets/{id}", secrets.fill),
            _route("DELETE", "/secrets/{id}", SECRETS.delete),
            _route("GET", "/secrets/{id}/payload", secrets.decrypt, "decrypt"),
            _route("GET", "/containers", containers.index),
            _route("POST", "/containers", containers.create),
            _route("GET", "/containers/{id}", containers.show),
            _route("DELETE", "/containers/{id}", CONTAINERS.delete),
            _route("GET", "/orders", orders.index),
            _route("POST", "/orders", orders.create),
            _route("GET", "/orders/{id}", orders.show),
            _route("DELETE", "/orders/{id}", ORDERS.delete),
        ]
    ),
    _error_body,
)
