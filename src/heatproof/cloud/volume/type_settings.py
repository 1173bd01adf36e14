"""What an admin sets on a volume type: its extra specs, who may use it, and whose default it is."""

from heatproof.cloud import checks, policy
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, types
from heatproof.cloud.volume.common import Action
from heatproof.cloud.web import Refusal, Reply, Request, Route

_DEFAULTS_SINCE = 62
_PROJECT = common.arguments({}, project=checks.text(empty=False))
_DEFAULT = common.arguments({}, volume_type=checks.text(empty=False))


def _rule(name: str, role: str = "admin") -> policy.Rule:
    return policy.rule(f"volume_extension:{name}", role)


_GET_DEFAULT = _rule("default_get")
_SET_DEFAULT = _rule("default_set_or_update")
_UNSET_DEFAULT = _rule("default_unset")


def _spec(row: Row, specs: Row, key: str) -> Row:
    if key not in specs:
        raise Refusal(404, f"Volume Type {row['id']} has no extra specs with key {key}.")
    return {key: specs[key]}


def _store_specs(request: Request, row: Row, specs: Row) -> None:
    if request.state.volumes.where("volume_type_id", row["id"]):
        raise Refusal(400, "Volume Type is currently in use.")
    request.state.volume_types.update(row, extra_specs=specs)


def list_specs(request: Request, type_id: str) -> Reply:
    return 200, {"extra_specs": types.visible_specs(request, types.by_id(request, type_id))}


def show_spec(request: Request, type_id: str, key: str) -> Reply:
    row = types.by_id(request, type_id)
    return 200, _spec(row, types.visible_specs(request, row), key)


def add_specs(request: Request, type_id: str) -> Reply:
    row = types.by_id(request, type_id)
    specs = checks.member(request.json(), "extra_specs", checks.metadata)
    _store_specs(request, row, row["extra_specs"] | specs)
    return 200, {"extra_specs": specs}


def update_spec(request: Request, type_id: str, key: str) -> Reply:
    row = types.by_id(request, type_id)
    spec = checks.checked("extra_specs", request.json(), checks.metadata)
    if list(spec) != [key]:
        raise Refusal(400, "Request body and URI mismatch")
    _store_specs(request, row, row["extra_specs"] | spec)
    return 200, spec


def delete_spec(request: Request, type_id: str, key: str) -> Reply:
    row = types.by_id(request, type_id)
    _spec(row, row["extra_specs"], key)
    _store_specs(request, row, {k: v for k, v in row["extra_specs"].items() if k != key})
    return 202, None


def _projects(row: Row, status: int) -> list[str]:
    if row["is_public"]:
        raise Refusal(status, "A public volume type has no access list.")
    return list(row.get("_projects", ()))


def list_access(request: Request, type_id: str) -> Reply:
    projects = _projects(types.by_id(request, type_id), 404)
    entries = [{"volume_type_id": type_id, "project_id": each} for each in projects]
    return 200, {"volume_type_access": entries}


def _grant(request: Request, row: Row, fields: Row) -> Reply:
    projects, project_id = _projects(row, 400), fields["project"]
    if project_id in projects:
        raise Refusal(409, f"Project {project_id} has access to volume type {row['id']} already.")
    request.state.volume_types.update(row, _projects=[*projects, project_id])
    return 202, None


def _revoke(request: Request, row: Row, fields: Row) -> Reply:
    projects, project_id = _projects(row, 400), fields["project"]
    if project_id not in projects:
        raise Refusal(404, f"Project {project_id} has no access to volume type {row['id']}.")
    projects.remove(project_id)
    request.state.volume_types.update(row, _projects=projects)
    return 202, None


_ACTIONS = {
    name: Action(run, _PROJECT, _rule(f"volume_type_access:{name}"))
    for name, run in (("addProjectAccess", _grant), ("removeProjectAccess", _revoke))
}


def act(request: Request, type_id: str) -> Reply:
    return common.act(request, lambda: types.by_id(request, type_id), _ACTIONS)


def _default_view(row: Row) -> Row:
    return {"project_id": row["id"], "volume_type_id": row["volume_type_id"]}


def _chosen(request: Request, rule: policy.Rule, project_id: str) -> Row | None:
    request.require_version(_DEFAULTS_SINCE)
    common.require_own(request, rule, project_id)
    return request.state.default_types.get(project_id)


def list_defaults(request: Request) -> Reply:
    request.require_version(_DEFAULTS_SINCE)
    rows = filter(request.caller.owns, request.state.default_types.rows.values())
    return 200, {"default_types": [_default_view(row) for row in rows]}


def show_default(request: Request, project_id: str) -> Reply:
    if (row := _chosen(request, _GET_DEFAULT, project_id)) is None:
        raise Refusal(404, f"Default type for project {project_id} not found.")
    return 200, {"default_type": _default_view(row)}


def set_default(request: Request, project_id: str) -> Reply:
    state = request.state
    _chosen(request, _SET_DEFAULT, project_id)
    reference = checks.member(request.json(), "default_type", _DEFAULT)["volume_type"]
    if state.projects.get(project_id) is None:
        raise Refusal(404, f"Project with id {project_id} not found.")
    try:
        volume_type = types.find(state, reference, request.caller)
    except Refusal as refusal:
        raise Refusal(400, refusal.message) from None
    row = {"id": project_id, "project_id": project_id, "volume_type_id": volume_type["id"]}
    state.default_types.put(row)
    return 200, {"default_type": _default_view(row)}


def unset_default(request: Request, project_id: str) -> Reply:
    if row := _chosen(request, _UNSET_DEFAULT, project_id):
        request.state.default_types.remove(row)
    return 204, None


_TYPE = "/v3/types/{id}"
_SPECS, _SPEC = _TYPE + "/extra_specs", _TYPE + "/extra_specs/{key}"
_WHO = _rule("volume_type_access:get_all_for_type")
ROUTES: list[Route] = [
    ("GET", _SPECS, list_specs, _rule("types_extra_specs:index", "reader")),
    ("POST", _SPECS, add_specs, _rule("types_extra_specs:create")),
    ("GET", _SPEC, show_spec, _rule("types_extra_specs:show", "reader")),
    ("PUT", _SPEC, update_spec, _rule("types_extra_specs:update")),
    ("DELETE", _SPEC, delete_spec, _rule("types_extra_specs:delete")),
    ("GET", _TYPE + "/os-volume-type-access", list_access, _WHO),
    ("POST", _TYPE + "/action", act),
    ("GET", "/v3/default-types", list_defaults, _rule("default_get_all")),
    ("GET", "/v3/default-types/{project}", show_default),
    ("PUT", "/v3/default-types/{project}", set_default),
    ("DELETE", "/v3/default-types/{project}", unset_default),
]
