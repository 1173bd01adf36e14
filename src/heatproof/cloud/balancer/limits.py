"""A project's quotas."""

from heatproof.cloud import checks, quotas, wsme
from heatproof.cloud.balancer.common import FORBIDDEN
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_SERVICE = "load-balancer"
_OLD_NAMES = {"load_balancer": "loadbalancer", "health_monitor": "healthmonitor"}
_LIMITS = wsme.record(dict.fromkeys([*quotas.DEFAULTS[_SERVICE], *_OLD_NAMES], checks.integer(-1)))


def _view(request: Request, project_id: str, limits: dict[str, int]) -> Row:
    if not request.caller.owns({"project_id": project_id}):
        raise Refusal(403, FORBIDDEN)
    return {"quota": limits | {old: limits[new] for old, new in _OLD_NAMES.items()}}


def show(request: Request, project_id: str) -> Reply:
    return 200, _view(request, project_id, quotas.limits(request.state, _SERVICE, project_id))


def show_defaults(request: Request, project_id: str) -> Reply:
    return 200, _view(request, project_id, quotas.DEFAULTS[_SERVICE])


def update(request: Request, project_id: str) -> Reply:
    given = wsme.read("body", request.json(), wsme.record({"quota": _LIMITS}, ["quota"]))["quota"]
    limits = {_OLD_NAMES.get(name, name): -1 if to is None else to for name, to in given.items()}
    quotas.set_limits(request.state, _SERVICE, project_id, limits)
    return 202, show(request, project_id)[1]


def reset(request: Request, project_id: str) -> Reply:
    show(request, project_id)
    quotas.reset(request.state, _SERVICE, project_id)
    return 202, None
