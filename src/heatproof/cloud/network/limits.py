"""The calls that show and set quotas."""

from heatproof.cloud import quotas
from heatproof.cloud.network import access, listing
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.collection import limits, used
from heatproof.cloud.network.errors import forbidden
from heatproof.cloud.network.handlers import body_of
from heatproof.cloud.web import Refusal, Reply, Request, Route

_GET = access.declare("get_quota", "manager")
_UPDATE = access.declare("update_quota", "admin")
_DELETE = access.declare("delete_quota", "admin")


def _enforce(request: Request, rule: str, project_id: str) -> None:
    """Neutron asks no rule of a project that reads its own."""
    target = {"project_id": project_id}
    if not request.caller.owns(target):
        raise forbidden(rule)
    if rule != _GET or project_id != request.caller.project_id:
        access.enforce(request, rule, target)


def _index(request: Request) -> Reply:
    state, caller = request.state, request.caller
    access.enforce(request, _GET, {"project_id": caller.project_id})
    changed = [key.partition(" ")[2] for key in state.quotas.rows if key.startswith("network ")]
    views = [{"project_id": each, "tenant_id": each, **limits(state, each)} for each in changed]
    return 200, {"quotas": listing.filtered(request, filter(caller.owns, views))}


def _whose(request: Request) -> Reply:
    return 200, {"tenant": {"tenant_id": request.caller.project_id}}


def _show(request: Request, project_id: str) -> Reply:
    _enforce(request, _GET, project_id)
    return 200, {"quota": limits(request.state, project_id)}


def _show_default(request: Request, project_id: str) -> Reply:
    _enforce(request, _GET, project_id)
    return 200, {"quota": quotas.DEFAULTS["network"]}


def _show_details(request: Request, project_id: str) -> Reply:
    _enforce(request, _GET, project_id)
    details = {
        name: {"limit": limit, "used": used(request.state, name, project_id), "reserved": 0}
        for name, limit in limits(request.state, project_id).items()
    }
    return 200, {"quota": details}


def _update(request: Request, project_id: str) -> Reply:
    _enforce(request, _UPDATE, project_id)
    state, body = request.state, a.member("quota", body_of(request))
    force = a.boolean(body.pop("force", False))
    body.pop("check_limit", None)
    if unknown := [name for name in body if name not in quotas.DEFAULTS["network"]]:
        raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")
    changes = {name: a.read(name, value, a.between(-1)) for name, value in body.items()}
    for name, limit in changes.items():
        if not force and 0 <= limit < (count := used(state, name, project_id)):
            raise Refusal(
                400,
                f"Quota limit {limit} for {name} must be greater than or equal to already used "
                f"and reserved {count}.",
            )
    quotas.set_limits(state, "network", project_id, changes)
    return 200, {"quota": limits(state, project_id)}


def _reset(request: Request, project_id: str) -> Reply:
    _enforce(request, _DELETE, project_id)
    quotas.reset(request.state, "network", project_id)
    return 204, None


ROUTES: list[Route] = [
    ("GET", "/v2.0/quotas", _index),
    ("GET", "/v2.0/quotas/tenant", _whose),
    ("GET", "/v2.0/quotas/{project}", _show),
    ("GET", "/v2.0/quotas/{project}/default", _show_default),
    ("GET", "/v2.0/quotas/{project}/details", _show_details),
    ("PUT", "/v2.0/quotas/{project}", _update),
    ("DELETE", "/v2.0/quotas/{project}", _reset),
]
