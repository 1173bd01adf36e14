"""Containers, which give names to some secrets."""

from heatproof.cloud import checks
from heatproof.cloud.key_manager import common
from heatproof.cloud.key_manager.common import CONTAINERS, SECRETS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_NAME = checks.nullable(checks.TEXT)
_FIELDS = {"name": _NAME, "type": checks.one_of("generic", "rsa", "certificate")}
# The names that a type needs, and those that it may have too.
_NAMES = {
    "rsa": ({"public_key", "private_key"}, {"private_key_passphrase"}),
    "certificate": ({"certificate"}, {"private_key", "private_key_passphrase", "intermediates"}),
}


def _held(request: Request, kind: str, entries: object) -> list[Row]:
    def refuse(why: str) -> Refusal:
        return common.invalid("Container", why, "secret_refs")

    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise refuse("It is not a list of objects")
    state, held = request.state, []
    for each in entries:
        entry = common.checked("Container", each, {"name": _NAME, "secret_ref": checks.text(2000)})
        if not entry.get("secret_ref", "").startswith(state.base_url):
            raise refuse("Secret_ref does not match the configured hostname, please try again")
        secret_id = entry["secret_ref"].rstrip("/").rpartition("/")[2]
        held.append({"name": entry.get("name"), "id": secret_id})
    names = {each["name"] for each in held}
    if len(names) < len(held) or len({each["id"] for each in held}) < len(held):
        raise refuse("Duplicate reference names or secret ids are not allowed")
    needed, optional = _NAMES.get(kind, (set(), names))
    if held and not needed <= names <= needed | optional:
        raise refuse(f"Its type needs {sorted(needed)}, and allows {sorted(optional)}")
    for each in held:
        secret = SECRETS.live(state, each["id"])
        if secret is None or secret["project_id"] != request.caller.project_id:
            raise Refusal(404, f"Secret provided for '{each['name']}' doesn't exist.")
    return held


def create(request: Request) -> Reply:
    given = common.body_of(request)
    row = {"name": None} | common.checked("Container", {"type": None} | given, _FIELDS)
    row["_held"] = _held(request, given["type"], given.get("secret_refs", []))
    return CONTAINERS.made(request, 201, row)[1]


def view(state: State, row: Row) -> Row:
    held = [
        {"name": each["name"], "secret_ref": SECRETS.reference(state, each["id"])}
        for each in row["_held"]
    ]
    return CONTAINERS.shown(state, row) | {"secret_refs": held, "consumers": []}


def index(request: Request) -> Reply:
    return CONTAINERS.listing(request, view, {"name": "name", "type": "type"})


def show(request: Request, row_id: str) -> Reply:
    return 200, view(request.state, CONTAINERS.find(request, row_id))
