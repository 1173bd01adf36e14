"""Placement's routes, microversions, policy and errors."""

import re
from email.utils import formatdate
from http import HTTPStatus

from heatproof.cloud import policy
from heatproof.cloud.identity import tokens
from heatproof.cloud.placement import allocations, candidates, inventories, names, providers
from heatproof.cloud.tables import Row
from heatproof.cloud.web import (
    Handler,
    Refusal,
    Reply,
    Request,
    Route,
    Router,
    Service,
    asked_version,
)

NEWEST = 39
_RANGE = {"min_version": "1.0", "max_version": f"1.{NEWEST}"}


class _Answered(Refusal):
    """A refusal, with the members that its request adds to the error's body."""

    def __init__(self, refusal: Refusal, request: Request) -> None:
        super().__init__(refusal.status, refusal.message)
        self.members = {"request_id": request.id} | (_RANGE if refusal.status == 406 else {})
        if request.version >= 23:
            has_code = refusal.kind.startswith("placement.")
            self.members["code"] = refusal.kind if has_code else "placement.undefined_code"


def _error_body(refusal: Refusal) -> Row:
    title = HTTPStatus(refusal.status).phrase
    error = {"status": refusal.status, "title": title, "detail": refusal.message}
    return {"errors": [error | (refusal.members if isinstance(refusal, _Answered) else {})]}


def _read_version(request: Request) -> None:
    asked = asked_version(request, "placement") or "1.0"
    match = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", asked.replace("latest", f"1.{NEWEST}"))
    if match is None:
        raise Refusal(400, f"invalid version string: {asked}")
    if int(match[1]) != 1 or int(match[2]) > NEWEST:
        raise Refusal(406, f"Unacceptable version header: {asked}")
    request.version = int(match[2])
    request.reply_headers["OpenStack-API-Version"] = f"placement 1.{request.version}"
    request.reply_headers["Vary"] = "openstack-api-version"


def _is_service(token: Row, target: Row) -> bool:
    return "service" in token["roles"]


def _is_service_or_reader(token: Row, target: Row) -> bool:
    reads_own = "reader" in token["roles"] and token["project_id"] == target.get("project_id")
    return reads_own or _is_service(token, target)


def _route(method: str, path: str, handler: Handler, action: str = "", since: int = 0) -> Route:
    """The handler enforces the rule, because the form of a refusal depends on the microversion."""
    role = "service" if action == "reshaper:reshape" else "admin"
    unless = _is_service_or_reader if action == "usages" else _is_service
    rule = policy.rule(f"placement:{action}", role, unless=unless) if action else None

    def serve(request: Request, *arguments: str) -> Reply:
        try:
            _read_version(request)
            request.require_version(since)
            if rule:
                if not request.caller.project_id:
                    raise Refusal(403, f"{rule.name} needs a token with the scope of a project.")
                project_id = request.param("project_id") if action == "usages" else None
                request.enforce(rule, {"project_id": project_id or request.caller.project_id})
            status, body = handler(request, *arguments)
        except Refusal as refusal:
            raise _Answered(refusal, request) from None
        if body is not None and request.version >= 15:
            request.reply_headers["Cache-Control"] = "no-cache"
            request.reply_headers["Last-Modified"] = formatdate(request.state.now, usegmt=True)
        return status, body

    return method, path, serve


def list_versions(request: Request) -> Reply:
    version = {"id": "v1.0", **_RANGE, "status": "CURRENT", "links": [{"rel": "self", "href": ""}]}
    return 200, {"versions": [version]}


def _of_provider(method: str, path: str, handler: Handler, action: str, since: int = 0) -> Route:
    action = f"resource_providers:{action}"
    return _route(method, f"/resource_providers{path}", handler, action, since)


_ROUTES = [
    _of_provider("GET", "", providers.index, "list"),
    _of_provider("POST", "", providers.create, "create"),
    _of_provider("GET", "/{id}", providers.show, "show"),
    _of_provider("PUT", "/{id}", providers.update, "update"),
    _of_provider("DELETE", "/{id}", providers.delete, "delete"),
    _of_provider("GET", "/{id}/inventories", inventories.index, "inventories:list"),
    _of_provider("POST", "/{id}/inventories", inventories.create, "inventories:create"),
    _of_provider("PUT", "/{id}/inventories", inventories.set_all, "inventories:update"),
    _of_provider("DELETE", "/{id}/inventories", inventories.delete_all, "inventories:delete"),
    _of_provider("GET", "/{id}/inventories/{name}", inventories.show, "inventories:show"),
    _of_provider("PUT", "/{id}/inventories/{name}", inventories.update, "inventories:update"),
    _of_provider("DELETE", "/{id}/inventories/{name}", inventories.delete, "inventories:delete"),
    _of_provider("GET", "/{id}/usages", inventories.usages, "usages"),
    _of_provider("GET", "/{id}/allocations", allocations.of_provider, "allocations:list"),
    _of_provider("GET", "/{id}/aggregates", providers.list_aggregates, "aggregates:list", 1),
    _of_provider("PUT", "/{id}/aggregates", providers.set_aggregates, "aggregates:update", 1),
    _of_provider("GET", "/{id}/traits", providers.list_traits, "traits:list", 6),
    _of_provider("PUT", "/{id}/traits", providers.set_traits, "traits:update", 6),
    _of_provider("DELETE", "/{id}/traits", providers.clear_traits, "traits:delete", 6),
    _route("GET", "/resource_classes", names.list_classes, "resource_classes:list", 2),
    _route("POST", "/resource_classes", names.create_class, "resource_classes:create", 2),
    _route("GET", "/resource_classes/{name}", names.show_class, "resource_classes:show", 2),
    _route("PUT", "/resource_classes/{name}", names.put_class, "resource_classes:update", 2),
    _route("DELETE", "/resource_classes/{name}", names.delete_class, "resource_classes:delete", 2),
    _route("GET", "/traits", names.list_traits, "traits:list", 6),
    _route("GET", "/traits/{name}", names.show_trait, "traits:show", 6),
    _route("PUT", "/traits/{name}", names.put_trait, "traits:update", 6),
    _route("DELETE", "/traits/{name}", names.delete_trait, "traits:delete", 6),
    _route("POST", "/allocations", allocations.put_many, "allocations:manage", 13),
    _route("GET", "/allocations/{id}", allocations.of_consumer, "allocations:list"),
    _route("PUT", "/allocations/{id}", allocations.put, "allocations:update"),
    _route("DELETE", "/allocations/{id}", allocations.delete, "allocations:delete"),
    _route("GET", "/allocation_candidates", candidates.index, "allocation_candidates:list", 10),
    _route("GET", "/usages", allocations.usages, "usages", 9),
    _route("POST", "/reshaper", allocations.reshape, "reshaper:reshape", 30),
]

SERVICE = Service(
    "placement",
    open_routes=Router([_route("GET", "/", list_versions)]),
    routes=Router(_ROUTES),
    error_body=_error_body,
    authenticate=tokens.authenticate,
)
