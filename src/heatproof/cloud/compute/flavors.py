"""Flavors, and the projects that may use a private one."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from heatproof.cloud import checks, paging
from heatproof.cloud.compute import common, queries
from heatproof.cloud.compute.common import NAME, links_of
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal, Reply, Request

_EPHEMERAL = "OS-FLV-EXT-DATA:ephemeral"
_IS_PUBLIC = "os-flavor-access:is_public"
_DISABLED = "OS-FLV-DISABLED:disabled"
_SEE_SPECS = rule("os-flavor-extra-specs:index", "reader")
_ACCESS = {
    "addTenantAccess": rule("os-flavor-access:add_tenant_access", "admin"),
    "removeTenantAccess": rule("os-flavor-access:remove_tenant_access", "admin"),
}
_ID = checks.text(empty=False, pattern=r"^(?! )[a-zA-Z0-9. _-]+(?<! )\Z")
_DESCRIPTION = checks.nullable(checks.text(65535))
_PARAMETERS = (*queries.PAGING, "is_public", "minRam", "minDisk", "sort_key", "sort_dir")
_SORT_KEYS = {
    **{"flavorid": "id", "memory_mb": "ram", "root_gb": "disk", "ephemeral_gb": _EPHEMERAL},
    **{"is_public": _IS_PUBLIC, "disabled": _DISABLED},
    **dict.fromkeys(("id", "created_at", "updated_at", "vcpu_weight"), "_serial"),
    **{name: name for name in ("name", "description", "vcpus", "swap", "rxtx_factor")},
}


def _factor(value: Any) -> float:
    try:
        if not isinstance(value, bool) and 0 < float(value) < 3.4e38:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise checks.Invalid(f"{value!r} is not a positive number")


_FIELDS = {
    "id": checks.nullable(lambda value: _ID(str(value) if type(value) is int else value)),
    "name": NAME,
    **dict.fromkeys(("ram", "vcpus"), checks.integer(1)),
    **dict.fromkeys(("disk", "swap", _EPHEMERAL), checks.integer()),
    "description": _DESCRIPTION,
    "rxtx_factor": _factor,
    _IS_PUBLIC: checks.boolean,
}


def add(state: State, fields: Row) -> Row:
    defaults = {"swap": 0, _EPHEMERAL: 0, _DISABLED: False, _IS_PUBLIC: True}
    return state.flavors.add({**defaults, "rxtx_factor": 1.0, "description": None, **fields})


def _projects(flavor: Row) -> list[str]:
    return list(flavor.get("_projects", ()))


def _is_open_to(caller: Caller, flavor: Row) -> bool:
    return flavor[_IS_PUBLIC] or caller.project_id in _projects(flavor)


def _get(request: Request, flavor_id: str) -> Row | None:
    flavor, caller = request.state.flavors.get(flavor_id), request.caller
    return flavor if flavor and (caller.is_admin or _is_open_to(caller, flavor)) else None


def find(request: Request, flavor_id: str, status: int = 404) -> Row:
    if flavor := _get(request, flavor_id):
        return flavor
    raise Refusal(status, f"Flavor {flavor_id} could not be found.")


def specs(flavor: Row) -> Row:
    return dict(flavor.get("_extra_specs", ()))


def embedded(flavor: Row) -> Row:
    """The copy that a server keeps."""
    sizes = {name: flavor[name] for name in ("vcpus", "ram", "disk", "swap")}
    named = {"original_name": flavor["name"], "ephemeral": flavor[_EPHEMERAL]}
    return {"flavor_id": flavor["id"], "flavor": sizes | named | {"extra_specs": specs(flavor)}}


def _view(request: Request, flavor: Row) -> Row:
    view = {**public(flavor), "links": links_of(request, f"flavors/{flavor['id']}")}
    if request.version < 55:
        del view["description"]
    if request.version >= 61 and request.allows(_SEE_SPECS):
        view["extra_specs"] = specs(flavor)
    if request.version < 75:
        view["swap"] = view["swap"] or ""
    return view


def _order(request: Request, rows: Iterable[Row]) -> list[Row]:
    key = request.param("sort_key") or "flavorid"
    if key not in _SORT_KEYS:
        raise queries.invalid("sort_key", key, f"{key!r} is not one of {sorted(_SORT_KEYS)}")
    field, descending = _SORT_KEYS[key], queries.directions(request, "asc")[0]
    return sorted(
        rows,
        key=lambda row: (row[field] is not None, row[field], row["_serial"]),
        reverse=descending,
    )


def _is_listed(request: Request, flavor: Row) -> bool:
    """Only an admin may ask for the private ones, or with `none` for all."""
    asked = request.param("is_public") if request.caller.is_admin else None
    if asked is not None and asked.lower() == "none":
        return True
    if asked is None or queries.boolean(request, "is_public"):
        return _is_open_to(request.caller, flavor)
    return not flavor[_IS_PUBLIC] or request.caller.project_id in _projects(flavor)


def detail(request: Request) -> Reply:
    queries.only(request, 75, _PARAMETERS)
    ram, disk = (paging.number_param(request, name, 0) for name in ("minRam", "minDisk"))
    rows = [
        row
        for row in request.state.flavors.rows.values()
        if row["ram"] >= ram and row["disk"] >= disk and _is_listed(request, row)
    ]
    page, following = queries.page(request, rows, partial(_get, request), partial(_order, request))
    return 200, paging.listing(request, "flavors", [_view(request, row) for row in page], following)


def index(request: Request) -> Reply:
    status, body = detail(request)
    shown = ("id", "name", "links", "description")
    body["flavors"] = [{k: view[k] for k in shown if k in view} for view in body["flavors"]]
    return status, body


def show(request: Request, flavor_id: str) -> Reply:
    return 200, {"flavor": _view(request, find(request, flavor_id))}


def create(request: Request) -> Reply:
    state, required = request.state, ("name", "ram", "vcpus", "disk")
    check = common.versioned(_FIELDS, {"description": 55}, request.version, required)
    fields = checks.member(request.json(), "flavor", check)
    fields["id"] = fields.get("id") or state.uuid()
    for name, label in (("id", "ID"), ("name", "name")):
        if any(row[name] == fields[name] for row in state.flavors.rows.values()):
            raise Refusal(409, f"Flavor with {label} {fields[name]} already exists.")
    return 200, {"flavor": _view(request, add(state, fields))}


def update(request: Request, flavor_id: str) -> Reply:
    request.require_version(55)
    check = checks.record({"description": _DESCRIPTION}, ["description"])
    changes = checks.member(request.json(), "flavor", check)
    request.state.flavors.update(find(request, flavor_id), changes)
    return show(request, flavor_id)


def delete(request: Request, flavor_id: str) -> Reply:
    request.state.flavors.remove(find(request, flavor_id))
    return 202, None


def _access(flavor: Row) -> Reply:
    grants = [{"flavor_id": flavor["id"], "tenant_id": project} for project in _projects(flavor)]
    return 200, {"flavor_access": grants}


def list_access(request: Request, flavor_id: str) -> Reply:
    flavor = find(request, flavor_id)
    if flavor[_IS_PUBLIC]:
        raise Refusal(404, "Access list not available for public flavors.")
    return _access(flavor)


def change_access(request: Request, flavor_id: str) -> Reply:
    action, body = common.action(request, _ACCESS)
    request.enforce(_ACCESS[action])
    project_id = common.argument(action, body, "tenant", checks.text(empty=False))
    flavor = find(request, flavor_id)
    projects = _projects(flavor)
    if action == "addTenantAccess":
        common.check_project(request, project_id)
        if flavor[_IS_PUBLIC] and request.version >= 7:
            raise Refusal(409, "Can not add access to a public flavor.")
        if project_id in projects:
            raise Refusal(409, f"Flavor access already exists for flavor {flavor_id}.")
        projects.append(project_id)
    elif project_id in projects:
        projects.remove(project_id)
    else:
        raise Refusal(404, f"Flavor access not found for {flavor_id} / {project_id} combination.")
    request.state.flavors.update(flavor, _projects=projects)
    return _access(flavor)
