"""How a volume type's volumes are to be encrypted. They say so, and their data is plain."""

from heatproof.cloud import checks, policy
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import types
from heatproof.cloud.web import Refusal, Reply, Request, Route

_FIELDS = {
    "provider": checks.TEXT,
    "control_location": checks.one_of("front-end", "back-end"),
    "cipher": checks.OPTIONAL_TEXT,
    "key_size": checks.nullable(checks.integer()),
}


def _unused(request: Request, type_id: str, verb: str) -> Row:
    row = types.by_id(request, type_id)
    if request.state.volumes.where("volume_type_id", type_id):
        raise Refusal(400, f"Cannot {verb} encryption specs. Volume type in use.")
    return row


def _stored(row: Row) -> Row:
    if not row.get("_encryption"):
        raise Refusal(404, f"Volume type encryption for type {row['id']} does not exist.")
    return dict(row["_encryption"])


def _given(request: Request, *required: str) -> Row:
    check = checks.record(_FIELDS, required, extra=True)
    given = checks.member(request.json(), "encryption", check)
    return {name: value for name, value in given.items() if name in _FIELDS}


def show(request: Request, type_id: str) -> Reply:
    return 200, types.by_id(request, type_id).get("_encryption") or {}


def show_field(request: Request, type_id: str, name: str) -> Reply:
    stored = types.by_id(request, type_id).get("_encryption") or {}
    if name not in stored:
        raise Refusal(404, f"Volume type encryption for type {type_id} does not exist.")
    return 200, {name: stored[name]}


def create(request: Request, type_id: str) -> Reply:
    state, given = request.state, _given(request, "provider", "control_location")
    row = _unused(request, type_id, "create")
    if row.get("_encryption"):
        raise Refusal(400, f"Volume type encryption for type {type_id} already exists.")
    made = given | {"volume_type_id": type_id, "encryption_id": state.uuid()}
    unset = dict.fromkeys(("cipher", "key_size", "updated_at", "deleted_at"))
    stored = unset | made | {"created_at": f"{state.stamp()}.000000", "deleted": False}
    state.volume_types.update(row, _encryption=stored)
    return 200, {"encryption": made}


def update(request: Request, type_id: str, _: str) -> Reply:
    given, row = _given(request), _unused(request, type_id, "update")
    stamp = {"updated_at": f"{request.state.stamp()}.000000"}
    request.state.volume_types.update(row, _encryption=_stored(row) | given | stamp)
    return 200, {"encryption": given}


def delete(request: Request, type_id: str, _: str) -> Reply:
    row = _unused(request, type_id, "delete")
    _stored(row)
    request.state.volume_types.update(row, _encryption=None)
    return 202, None


def _rule(action: str) -> policy.Rule:
    return policy.rule(f"volume_extension:volume_type_encryption:{action}", "admin")


_PATH, _GET = "/v3/types/{id}/encryption", _rule("get")
ROUTES: list[Route] = [
    ("GET", _PATH, show, _GET),
    ("POST", _PATH, create, _rule("create")),
    ("GET", _PATH + "/{key}", show_field, _GET),
    ("PUT", _PATH + "/{key}", update, _rule("update")),
    ("DELETE", _PATH + "/{key}", delete, _rule("delete")),
]
