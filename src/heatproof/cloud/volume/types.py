"""Volume types. The only extra spec with a meaning is `multiattach`."""

from heatproof.cloud import checks
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

DEFAULT = "__DEFAULT__"
_IS_PUBLIC = "os-volume-type-access:is_public"
_TYPE = checks.record(
    {
        "name": checks.text(empty=False),
        "description": checks.OPTIONAL_TEXT,
        "extra_specs": checks.nullable(checks.metadata),
        _IS_PUBLIC: checks.boolean,
    },
    required=["name"],
    extra=True,
)


def add(state: State, fields: Row) -> Row:
    if state.volume_types.first("name", fields["name"]):
        raise Refusal(409, f"Volume Type {fields['name']} already exists.")
    if fields.get(_IS_PUBLIC) is False:
        raise not_implemented("private volume types")
    defaults = {"id": state.uuid(), "description": None, "is_public": True, _IS_PUBLIC: True}
    return state.volume_types.add(
        defaults | fields | {"extra_specs": fields.get("extra_specs") or {}}
    )


def find(state: State, name_or_id: str) -> Row:
    row = state.volume_types.get(name_or_id) or state.volume_types.first("name", name_or_id)
    if row is None:
        label = name_or_id if checks.is_uuid(name_or_id) else f"with name {name_or_id}"
        raise Refusal(404, f"Volume type {label} could not be found.")
    return row


def fields_of(volume_type: Row) -> Row:
    """What a volume takes from its type."""
    return {
        "volume_type": volume_type["name"],
        "volume_type_id": volume_type["id"],
        "multiattach": volume_type["extra_specs"].get("multiattach") == "<is> True",
    }


def _by_id(state: State, type_id: str) -> Row:
    row = state.volume_types.get(type_id)
    if row is None:
        raise Refusal(404, f"Volume type {type_id} could not be found.")
    return row


def index(request: Request) -> Reply:
    return 200, {"volume_types": [public(row) for row in request.state.volume_types.rows.values()]}


def show(request: Request, type_id: str) -> Reply:
    state = request.state
    row = find(state, DEFAULT) if type_id == "default" else _by_id(state, type_id)
    return 200, {"volume_type": public(row)}


def create(request: Request) -> Reply:
    request.require_admin("volume_extension:type_create")
    row = add(request.state, checks.member(request.json(), "volume_type", _TYPE))
    return 200, {"volume_type": public(row)}


def set_extra_specs(request: Request, type_id: str) -> Reply:
    request.require_admin("volume_extension:types_extra_specs:create")
    row = _by_id(request.state, type_id)
    specs = checks.member(request.json(), "extra_specs", checks.metadata)
    request.state.volume_types.update(row, extra_specs=row["extra_specs"] | specs)
    return 200, {"extra_specs": specs}


def delete(request: Request, type_id: str) -> Reply:
    request.require_admin("volume_extension:type_delete")
    row = _by_id(request.state, type_id)
    if row["name"] == DEFAULT:
        raise Refusal(
            400, f"The volume type {type_id} is a default volume type and cannot be deleted."
        )
    if request.state.volumes.where("volume_type_id", type_id):
        raise Refusal(400, "Target volume type is still in use.")
    request.state.volume_types.remove(row)
    return 202, None
