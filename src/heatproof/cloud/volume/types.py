"""Volume types. The only extra spec with a meaning is `multiattach`.

`_projects` lists those that may use a type that is not public. `_qos` is the id of its QoS spec.
"""

from heatproof.cloud import checks, paging, policy
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import limits, listing
from heatproof.cloud.web import Caller, Refusal, Reply, Request, Route

DEFAULT = "__DEFAULT__"
_IS_PUBLIC = "os-volume-type-access:is_public"
_SHOWN = ("id", "name", "description", "is_public")
_OPEN_SPECS = ("multiattach", "RESKEY:availability_zones", "replication_enabled")
_SEES_SPECS = policy.rule("volume_extension:access_types_extra_specs", "reader")
_SEES_ALL_SPECS = policy.rule("volume_extension:types_extra_specs:read_sensitive", "admin")
_SEES_QOS = policy.rule("volume_extension:access_types_qos_specs_id", "admin")
_SEES_ACCESS = policy.rule("volume_extension:volume_type_access", "member")
_NAME = checks.text(pattern=r"\S")
_CREATE = checks.record(
    {
        "name": _NAME,
        "description": checks.OPTIONAL_TEXT,
        "extra_specs": checks.nullable(checks.metadata),
        _IS_PUBLIC: checks.boolean,
    },
    required=["name"],
    extra=True,
)
_UPDATE = checks.record(
    {
        "name": checks.nullable(_NAME),
        "description": checks.OPTIONAL_TEXT,
        "is_public": checks.nullable(checks.boolean),
    },
    extra=True,
)


def _require_free(state: State, name: str) -> None:
    if state.volume_types.first("name", name):
        raise Refusal(409, f"Volume Type {name} already exists.")


def add(state: State, fields: Row) -> Row:
    _require_free(state, fields["name"])
    return state.volume_types.add(
        {
            "id": state.uuid(),
            "name": fields["name"],
            "description": fields.get("description"),
            "is_public": fields.get(_IS_PUBLIC, True),
            "extra_specs": fields.get("extra_specs") or {},
        }
    )


def _is_open(row: Row, caller: Caller) -> bool:
    return row["is_public"] or caller.is_admin or caller.project_id in row.get("_projects", ())


def find(state: State, name_or_id: str, caller: Caller | None = None) -> Row:
    """With a caller, only among the types that it may use."""
    row = state.volume_types.get(name_or_id) or state.volume_types.first("name", name_or_id)
    if row is None or (caller and not _is_open(row, caller)):
        label = name_or_id if checks.is_uuid(name_or_id) else f"with name {name_or_id}"
        raise Refusal(404, f"Volume type {label} could not be found.")
    return row


def by_id(request: Request, type_id: str) -> Row:
    row = request.state.volume_types.get(type_id)
    if row is None or not _is_open(row, request.caller):
        raise Refusal(404, f"Volume type {type_id} could not be found.")
    return row


def default(state: State, project_id: str) -> Row:
    chosen = state.default_types.get(project_id)
    return find(state, chosen["volume_type_id"] if chosen else DEFAULT)


def fields_of(volume_type: Row) -> Row:
    """What a volume takes from its type."""
    multiattach = volume_type["extra_specs"].get("multiattach") == "<is> True"
    if multiattach and volume_type.get("_encryption"):
        raise Refusal(400, "Invalid volume: Multiattach cannot be used with encrypted volumes.")
    return {
        "volume_type": volume_type["name"],
        "volume_type_id": volume_type["id"],
        "multiattach": multiattach,
        "_encrypted": bool(volume_type.get("_encryption")),
    }


def visible_specs(request: Request, row: Row) -> Row:
    sees_all = request.allows(_SEES_ALL_SPECS)
    return {
        key: value for key, value in row["extra_specs"].items() if sees_all or key in _OPEN_SPECS
    }


def view(request: Request, row: Row) -> Row:
    result = {name: row[name] for name in _SHOWN}
    if request.allows(_SEES_SPECS):
        result["extra_specs"] = visible_specs(request, row)
    if request.allows(_SEES_QOS) and request.method == "GET":
        result["qos_specs_id"] = row.get("_qos")
    if request.allows(_SEES_ACCESS) and request.method != "PUT":
        result[_IS_PUBLIC] = row["is_public"]
    return result


def index(request: Request) -> Reply:
    caller, wanted = request.caller, listing.filters(request, "volume_type")
    asked = wanted.pop("is_public", "true")
    rows = [row for row in request.state.volume_types.rows.values() if _is_open(row, caller)]
    if caller.is_admin and asked.lower() != "none":
        is_public = checks.checked("is_public", asked, checks.boolean)
        rows = [
            row
            for row in rows
            if row["is_public"] == is_public
            or (is_public and caller.project_id in row.get("_projects", ()))
        ]
    rows = [
        row
        for row in rows
        if listing.matching([row | {"extra_specs": visible_specs(request, row)}], wanted)
    ]
    page, following = paging.strict_page(
        request, rows, lambda marker: by_id(request, marker), _SHOWN
    )
    body = paging.listing(request, "volume_type", [view(request, row) for row in page], following)
    return 200, {"volume_types": body.pop("volume_type"), **body}


def show(request: Request, type_id: str) -> Reply:
    is_default = type_id == "default"
    row = default(request.state, request.caller.project_id) if is_default else None
    return 200, {"volume_type": view(request, row or by_id(request, type_id))}


def create(request: Request) -> Reply:
    row = add(request.state, checks.member(request.json(), "volume_type", _CREATE))
    return 200, {"volume_type": view(request, row) | {"extra_specs": row["extra_specs"]}}


def update(request: Request, type_id: str) -> Reply:
    state, given = request.state, checks.member(request.json(), "volume_type", _UPDATE)
    if not (changes := {name: value for name, value in given.items() if value is not None}):
        raise Refusal(400, "Specify a name, a description or is_public.")
    row = by_id(request, type_id)
    if (name := changes.get("name") or row["name"]) != row["name"]:
        if row["name"] == DEFAULT:
            raise Refusal(400, f"The cloud's default volume type must keep the name {DEFAULT}.")
        _require_free(state, name)
        limits.rename_type(state, row["name"], name)
        for volume in state.volumes.where("volume_type_id", type_id):
            state.volumes.update(volume, volume_type=name)
    state.volume_types.update(row, changes)
    return 200, {"volume_type": view(request, row)}


def delete(request: Request, type_id: str) -> Reply:
    state, row = request.state, by_id(request, type_id)
    if row["name"] == DEFAULT or state.default_types.where("volume_type_id", type_id):
        raise Refusal(
            400, f"The volume type {type_id} is a default volume type and cannot be deleted."
        )
    users = (*state.volumes.rows.values(), *state.snapshots.rows.values())
    if any(type_id in (user["volume_type_id"], user.get("_next_type_id")) for user in users):
        raise Refusal(400, "Target volume type is still in use.")
    limits.rename_type(state, row["name"], None)
    state.volume_types.remove(row)
    return 202, None


ROUTES: list[Route] = [
    ("GET", "/v3/types", index, policy.rule("volume_extension:type_get_all", "reader")),
    ("POST", "/v3/types", create, policy.rule("volume_extension:type_create", "admin")),
    ("GET", "/v3/types/{id}", show, policy.rule("volume_extension:type_get", "reader")),
    ("PUT", "/v3/types/{id}", update, policy.rule("volume_extension:type_update", "admin")),
    ("DELETE", "/v3/types/{id}", delete, policy.rule("volume_extension:type_delete", "admin")),
]
