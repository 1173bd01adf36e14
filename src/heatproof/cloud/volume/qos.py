"""QoS specs, and the volume types that have them. They are stored, and slow nothing down."""

from heatproof.cloud import checks, paging, policy
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import types
from heatproof.cloud.web import Refusal, Reply, Request, Route, links

_SHOWN = ("id", "name", "consumer", "specs")
_CONSUMER = checks.one_of("front-end", "back-end", "both")
_NAME = checks.text(pattern=r"\S")


def _find(state: State, spec_id: str) -> Row:
    if (row := state.qos_specs.get(spec_id)) is None:
        raise Refusal(404, f"No such QoS spec {spec_id}.")
    return row


def _users(state: State, spec_id: str) -> list[Row]:
    _find(state, spec_id)
    return [row for row in state.volume_types.rows.values() if row.get("_qos") == spec_id]


def _view(row: Row) -> Row:
    return {name: row[name] for name in _SHOWN}


def _detail(request: Request, row: Row) -> Reply:
    own = links(f"{request.state.base_url}/volume", "v3", f"qos-specs/{row['id']}")
    return 200, {"qos_specs": _view(row), "links": own}


def _merged(row: Row, given: Row) -> Row:
    specs = row["specs"] | given
    consumer = checks.checked("consumer", specs.pop("consumer", row["consumer"]), _CONSUMER)
    return {"consumer": consumer, "specs": specs}


def index(request: Request) -> Reply:
    state = request.state
    page, following = paging.strict_page(
        request,
        list(state.qos_specs.rows.values()),
        lambda marker: _find(state, marker),
        _SHOWN[:2],
    )
    return 200, paging.listing(request, "qos_specs", [_view(row) for row in page], following)


def show(request: Request, spec_id: str) -> Reply:
    return _detail(request, _find(request.state, spec_id))


def create(request: Request) -> Reply:
    state, given = request.state, dict(checks.member(request.json(), "qos_specs", checks.metadata))
    name = checks.checked("name", given.pop("name", None), _NAME).strip()
    if state.qos_specs.first("name", name):
        raise Refusal(409, f"QoS Specs {name} already exists.")
    fields = _merged({"consumer": "back-end", "specs": {}}, given)
    return _detail(request, state.qos_specs.add({"id": state.uuid(), "name": name, **fields}))


def update(request: Request, spec_id: str) -> Reply:
    given = checks.member(request.json(), "qos_specs", checks.metadata)
    row = _find(request.state, spec_id)
    request.state.qos_specs.update(row, _merged(row, given))
    return 200, {"qos_specs": given}


def delete_keys(request: Request, spec_id: str) -> Reply:
    keys = checks.member(request.json(), "keys", checks.array(checks.TEXT))
    row = _find(request.state, spec_id)
    if missing := [key for key in keys if key not in row["specs"]]:
        raise Refusal(400, f"QoS spec {spec_id} has no spec with key {missing[0]}.")
    kept = {key: value for key, value in row["specs"].items() if key not in keys}
    request.state.qos_specs.update(row, specs=kept)
    return 202, None


def delete(request: Request, spec_id: str) -> Reply:
    state = request.state
    if _users(state, spec_id) and not request.flag("force"):
        raise Refusal(400, "Qos specs still in use.")
    disassociate_all(request, spec_id)
    state.qos_specs.remove(state.qos_specs[spec_id])
    return 202, None


def list_associations(request: Request, spec_id: str) -> Reply:
    return 200, {
        "qos_associations": [
            {"association_type": "volume_type", "id": row["id"], "name": row["name"]}
            for row in _users(request.state, spec_id)
        ]
    }


def _volume_type(request: Request, spec_id: str) -> Row:
    if not (type_id := request.param("vol_type_id")):
        raise Refusal(400, "Volume Type id must not be None.")
    _find(request.state, spec_id)
    return types.by_id(request, type_id)


def associate(request: Request, spec_id: str) -> Reply:
    row = _volume_type(request, spec_id)
    if (other := row.get("_qos")) not in (None, spec_id):
        raise Refusal(
            400, f"Type {row['id']} is already associated with another qos specs: {other}"
        )
    request.state.volume_types.update(row, _qos=spec_id)
    return 202, None


def disassociate(request: Request, spec_id: str) -> Reply:
    if (row := _volume_type(request, spec_id)).get("_qos") == spec_id:
        request.state.volume_types.update(row, _qos=None)
    return 202, None


def disassociate_all(request: Request, spec_id: str) -> Reply:
    for row in _users(request.state, spec_id):
        request.state.volume_types.update(row, _qos=None)
    return 202, None


_LIST, _GET, _CREATE, _UPDATE, _DELETE = (
    policy.rule(f"volume_extension:qos_specs_manage:{action}", "admin")
    for action in ("get_all", "get", "create", "update", "delete")
)
_SPEC = "/v3/qos-specs/{id}"
ROUTES: list[Route] = [
    ("GET", "/v3/qos-specs", index, _LIST),
    ("POST", "/v3/qos-specs", create, _CREATE),
    ("GET", _SPEC, show, _GET),
    ("PUT", _SPEC, update, _UPDATE),
    ("DELETE", _SPEC, delete, _DELETE),
    ("PUT", _SPEC + "/delete_keys", delete_keys, _DELETE),
    ("GET", _SPEC + "/associations", list_associations, _LIST),
    # Cinder takes these three changes as a GET.
    ("GET", _SPEC + "/associate", associate, _UPDATE),
    ("GET", _SPEC + "/disassociate", disassociate, _UPDATE),
    ("GET", _SPEC + "/disassociate_all", disassociate_all, _UPDATE),
]
