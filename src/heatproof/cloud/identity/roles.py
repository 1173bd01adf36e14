"""Roles, and which imply which. A domain's own role never reaches a token: what it implies does."""

from collections.abc import Iterable

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, collection, rules
from heatproof.cloud.identity.collection import DESCRIPTION, OPTIONAL_ID, OPTIONS, Collection
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

REFERENCES = checks.array(checks.record({"id": checks.TEXT, "name": checks.TEXT}, extra=True))


def _before_delete(state: State, role: Row) -> None:
    for row in list(state.application_credentials.rows.values()):
        if any(each["id"] == role["id"] for each in row["roles"]):
            state.application_credentials.remove(row)


ROLES = Collection(
    "role",
    {"name": collection.name(255), "description": DESCRIPTION}
    | {"domain_id": OPTIONAL_ID, "options": OPTIONS},
    {"domain_id": None, "description": None, "options": {}},
    filters=("name",),
    before_delete=_before_delete,
    select=lambda request, rows: [r for r in rows if r["domain_id"] == request.param("domain_id")],
)


def with_implied(state: State, role_ids: Iterable[str]) -> list[str]:
    found = list(dict.fromkeys(role_ids))
    for role_id in found:  # It grows meanwhile.
        implied = (row["implied_id"] for row in state.implications.where("prior_id", role_id))
        found += [other for other in implied if other not in found]
    return found


def referred_to(state: State, reference: Row) -> Row:
    if reference.get("id"):
        return accounts.find(state.roles, reference["id"])
    if "name" not in reference:
        raise Refusal(400, "Expecting to find id or name in role.")
    found = list(state.roles.where("_name", reference["name"].lower()))
    if not found:
        raise accounts.not_found("role", reference["name"])
    if len(found) > 1:
        raise Refusal(400, f"There are multiple role entities named '{reference['name']}'.")
    return found[0]


def imply(state: State, prior_id: str, implied_id: str) -> None:
    ends = {"prior_id": prior_id, "implied_id": implied_id}
    state.implications.put({"id": f"{prior_id} {implied_id}", **ends})


def _brief(request: Request, role_id: str) -> Row:
    name = request.state.roles[role_id]["name"]
    return accounts.view(request, "roles", {"id": role_id, "name": name})


def _inference(request: Request, prior_id: str, implies: Row | list[Row]) -> Row:
    return {"prior_role": _brief(request, prior_id), "implies": implies}


def _all_implied(request: Request, prior_id: str) -> Row:
    rows = request.state.implications.where("prior_id", prior_id)
    return _inference(request, prior_id, [_brief(request, row["implied_id"]) for row in rows])


def list_inferences(request: Request) -> Reply:
    rules.enforce(request, "list_role_inference_rules")
    prior_ids = request.state.implications.indexes["prior_id"]
    return 200, {"role_inferences": [_all_implied(request, prior_id) for prior_id in prior_ids]}


def list_implied(request: Request, prior_id: str) -> Reply:
    accounts.permitted(request, "list_implied_roles", role=prior_id)
    return 200, {"role_inference": _all_implied(request, prior_id), "links": {"self": request.url}}


def _implication(request: Request, action: str, prior_id: str, implied_id: str) -> Row:
    accounts.permitted(request, action, role=prior_id)
    row = request.state.implications.get(f"{prior_id} {implied_id}")
    if row is None:
        raise Refusal(404, f"{prior_id} does not imply {implied_id}.")
    return row


def _shown(request: Request, prior_id: str, implied_id: str) -> Row:
    inference = _inference(request, prior_id, _brief(request, implied_id))
    return {"role_inference": inference, "links": {"self": request.url}}


def show_implied(request: Request, *ids: str) -> Reply:
    _implication(request, "get_implied_role", *ids)
    return 200, _shown(request, *ids)


def check_implied(request: Request, *ids: str) -> Reply:
    _implication(request, "check_implied_role", *ids)
    return 204, None


def add_implied(request: Request, prior_id: str, implied_id: str) -> Reply:
    [prior] = accounts.permitted(request, "create_implied_role", role=prior_id)
    implied = accounts.find(request.state.roles, implied_id)
    if implied["name"] == "admin" or (implied["domain_id"] and not prior["domain_id"]):
        raise Refusal(403, f"{implied_id} cannot be an implied roles.")
    imply(request.state, prior_id, implied_id)
    return 201, _shown(request, prior_id, implied_id)


def delete_implied(request: Request, *ids: str) -> Reply:
    request.state.implications.remove(_implication(request, "delete_implied_role", *ids))
    return 204, None
