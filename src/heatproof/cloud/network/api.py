"""Neutron's routes, and the handlers that its resources share."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus

from heatproof.cloud import quotas
from heatproof.cloud.checks import Invalid
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import listing, routers, security_groups
from heatproof.cloud.network.collection import Collection, check_quota, revise
from heatproof.cloud.network.errors import forbidden, invalid_input
from heatproof.cloud.network.floating_ips import FLOATING_IPS
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.network.ports import PORTS
from heatproof.cloud.network.security_groups import RULES, SECURITY_GROUPS
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Route, Router, Service

_MALFORMED = "Body contains invalid data"
_EXTENSIONS = (
    *("allowed-address-pairs", "availability_zone", "binding", "dns-integration", "ext-gw-mode"),
    *("empty-string-filtering", "external-net", "extra_dhcp_opt", "extraroute", "net-mtu"),
    *("filter-validation", "fip-port-details", "ip-substring-filtering", "net-mtu-writable"),
    *("network_availability_zone", "pagination", "port-security", "project-id", "provider"),
    *("port-security-groups-filtering", "qos", "quota_details", "quotas", "revision-if-match"),
    *("router", "router_availability_zone", "security-group", "security-groups-normalized-cidr"),
    *("sorting", "standard-attr-description", "standard-attr-revisions", "standard-attr-tag"),
    *("standard-attr-timestamp", "stateful-security-group", "subnet_allocation"),
)


def _member(name: str, body: object) -> Row:
    if not isinstance(body, dict):
        raise Refusal(400, f"Unable to find '{name}' in request body")
    return body


def _reply(kind: Collection, request: Request, row: Row) -> Row:
    return {
        kind.name: listing.only_fields(request, kind.render(request.state, request.caller, row))
    }


def _check_revision(kind: Collection, request: Request, row_id: str) -> None:
    name, _, expected = request.headers.get("if-match", "").strip('"').partition("=")
    if name == "revision_number":
        current = kind.find(request.state, request.caller, row_id)["revision_number"]
        if a.integer(expected) != current:
            message = f"Constrained to {expected}, but current revision is {current}"
            raise Refusal(412, message, "RevisionNumberConstraintFailed")


def index(kind: Collection, request: Request) -> Reply:
    if kind is SECURITY_GROUPS:
        security_groups.default_group(request.state, request.caller.project_id)
    return listing.index(kind, request)


def show(kind: Collection, request: Request, row_id: str) -> Reply:
    return 200, _reply(kind, request, kind.find(request.state, request.caller, row_id))


def create(kind: Collection, request: Request) -> Reply:
    state, caller, body = request.state, request.caller, request.json(_MALFORMED)
    plural = f"{kind.name}s"
    if plural not in body:
        row = kind.make(state, caller, _member(kind.name, body.get(kind.name)))
        return 201, _reply(kind, request, row)
    if not body[plural] or not isinstance(body[plural], list):
        raise Refusal(400, "Resources required")
    batch = [kind.creation_fields(caller, _member(kind.name, item)) for item in body[plural]]
    if kind is RULES:
        security_groups.check_bulk(batch)
    views = []
    for fields in batch:
        check_quota(state, kind.name, fields["project_id"])
        views.append(kind.render(state, caller, kind.create(state, caller, fields)))
    return 201, {plural: views}


def update(kind: Collection, request: Request, row_id: str) -> Reply:
    body = _member(kind.name, request.json(_MALFORMED).get(kind.name))
    _check_revision(kind, request, row_id)
    return 200, _reply(kind, request, kind.change(request.state, request.caller, row_id, body))


def delete(kind: Collection, request: Request, row_id: str) -> Reply:
    state, caller = request.state, request.caller
    _check_revision(kind, request, row_id)
    kind.delete(state, caller, kind.find_own(state, caller, row_id, "delete"))
    return 204, None


def show_tags(kind: Collection, request: Request, row_id: str) -> Reply:
    return 200, {"tags": kind.find(request.state, request.caller, row_id)["tags"]}


def _set_tags(kind: Collection, request: Request, row_id: str, tags: object) -> list[str]:
    row = kind.find_own(request.state, request.caller, row_id, "update")
    try:
        checked: list[str] = a.items(a.string)(tags)
    except Invalid as why:
        raise invalid_input(str(why)) from None
    if len(checked) > 50:
        raise invalid_input("The number of tags exceed the per-resource limit of 50")
    revise(request.state, row, {"tags": sorted(checked)})
    return checked


def replace_tags(kind: Collection, request: Request, row_id: str) -> Reply:
    tags = request.json(_MALFORMED).get("tags")
    if tags is None:
        raise invalid_input("Invalid tags body")
    return 200, {"tags": _set_tags(kind, request, row_id, tags)}


def clear_tags(kind: Collection, request: Request, row_id: str) -> Reply:
    _set_tags(kind, request, row_id, [])
    return 204, None


def add_tag(kind: Collection, request: Request, row_id: str, tag: str) -> Reply:
    held = kind.find(request.state, request.caller, row_id)["tags"]
    _set_tags(kind, request, row_id, list(dict.fromkeys([*held, tag])))
    return 201, None


def remove_tag(kind: Collection, request: Request, row_id: str, tag: str) -> Reply:
    held = kind.find(request.state, request.caller, row_id)["tags"]
    if tag not in held:
        raise Refusal(404, f"Tag {tag} could not be found.", "TagNotFound")
    _set_tags(kind, request, row_id, [other for other in held if other != tag])
    return 204, None


def _limits(request: Request, project_id: str) -> dict[str, int]:
    if not request.caller.owns({"project_id": project_id}):
        raise forbidden("get_quota")
    return quotas.limits(request.state, "network", project_id)


def _used(request: Request, name: str, project_id: str) -> int:
    table = request.state.tables.get(f"{name}s")
    return len(table.where("project_id", project_id)) if table else 0


def show_quota(request: Request, project_id: str) -> Reply:
    return 200, {"quota": _limits(request, project_id)}


def show_quota_details(request: Request, project_id: str) -> Reply:
    details = {
        name: {"limit": limit, "used": _used(request, name, project_id), "reserved": 0}
        for name, limit in _limits(request, project_id).items()
    }
    return 200, {"quota": details}


def set_quota(request: Request, project_id: str) -> Reply:
    if not request.caller.is_admin:
        raise forbidden("update_quota")
    body = _member("quota", request.json(_MALFORMED).get("quota"))
    force = a.boolean(body.pop("force", False))
    body.pop("check_limit", None)
    if unknown := [name for name in body if name not in quotas.DEFAULTS["network"]]:
        raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")
    limits = {name: max(a.integer(value), -1) for name, value in body.items()}
    for name, limit in limits.items():
        if not force and 0 <= limit < (used := _used(request, name, project_id)):
            raise Refusal(
                400,
                f"Quota limit {limit} for {name} must be greater than or equal to already used "
                f"and reserved {used}.",
            )
    quotas.set_limits(request.state, "network", project_id, limits)
    return show_quota(request, project_id)


def reset_quota(request: Request, project_id: str) -> Reply:
    if not request.caller.is_admin:
        raise forbidden("delete_quota")
    quotas.reset(request.state, "network", project_id)
    return 204, None


def _extension(alias: str) -> Row:
    return {"alias": alias, "name": alias, "description": "", "updated": None, "links": []}


def list_extensions(request: Request) -> Reply:
    return 200, {"extensions": [_extension(alias) for alias in sorted(_EXTENSIONS)]}


def show_extension(request: Request, alias: str) -> Reply:
    if alias not in _EXTENSIONS:
        raise Refusal(404, f"Extension with alias {alias} does not exist")
    return 200, {"extension": _extension(alias)}


def list_nothing(name: str, request: Request) -> Reply:
    """For the kinds that templates refer to by name, and of which this cloud has none."""
    return 200, {name: []}


def list_versions(request: Request) -> Reply:
    links = [{"rel": "self", "href": f"{request.state.base_url}/network/v2.0/"}]
    return 200, {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}


def _resource_routes() -> Iterator[Route]:
    for kind in (NETWORKS, SUBNETS, PORTS, routers.ROUTERS, FLOATING_IPS, SECURITY_GROUPS, RULES):
        path = f"/v2.0/{kind.name.replace('_', '-')}s"
        yield "GET", path, partial(index, kind)
        yield "POST", path, partial(create, kind)
        yield "GET", path + "/{id}", partial(show, kind)
        yield "DELETE", path + "/{id}", partial(delete, kind)
        if kind is not RULES:
            yield "PUT", path + "/{id}", partial(update, kind)
            yield "GET", path + "/{id}/tags", partial(show_tags, kind)
            yield "PUT", path + "/{id}/tags", partial(replace_tags, kind)
            yield "DELETE", path + "/{id}/tags", partial(clear_tags, kind)
            yield "PUT", path + "/{id}/tags/{tag}", partial(add_tag, kind)
            yield "DELETE", path + "/{id}/tags/{tag}", partial(remove_tag, kind)


def _error_body(refusal: Refusal) -> Row:
    kind = refusal.kind or "HTTP" + HTTPStatus(refusal.status).phrase.replace(" ", "")
    return {"NeutronError": {"type": kind, "message": refusal.message, "detail": ""}}


SERVICE = Service(
    "network",
    open_routes=Router([("GET", "/", list_versions)]),
    routes=Router(
        [
            *_resource_routes(),
            ("PUT", "/v2.0/routers/{id}/add_router_interface", routers.add_interface),
            ("PUT", "/v2.0/routers/{id}/remove_router_interface", routers.remove_interface),
            ("GET", "/v2.0/quotas/{project}", show_quota),
            ("GET", "/v2.0/quotas/{project}/details", show_quota_details),
            ("PUT", "/v2.0/quotas/{project}", set_quota),
            ("DELETE", "/v2.0/quotas/{project}", reset_quota),
            ("GET", "/v2.0/extensions", list_extensions),
            ("GET", "/v2.0/extensions/{alias}", show_extension),
            ("GET", "/v2.0/availability_zones", partial(list_nothing, "availability_zones")),
            ("GET", "/v2.0/qos/policies", partial(list_nothing, "policies")),
            ("GET", "/v2.0/subnetpools", partial(list_nothing, "subnetpools")),
        ]
    ),
    error_body=_error_body,
)
