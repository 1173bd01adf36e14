"""Giving a volume to another project. Whoever has the transfer's id and key may take it."""

import hashlib
import hmac

from heatproof.cloud import checks, policy
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, limits, listing, views
from heatproof.cloud.volume.common import arguments, find, invalid_volume, revise
from heatproof.cloud.web import Refusal, Reply, Request, Route

_CREATE = arguments(
    {"name": checks.OPTIONAL_TEXT, "no_snapshots": checks.boolean}, volume_id=checks.uuid
)
_ACCEPT = arguments({}, auth_key=checks.TEXT)
_OFFER = policy.rule("volume:create_transfer", "member")
_WAITING = "awaiting-transfer"


def _digest(key: str) -> str:
    """The key is random, so it needs neither salt nor stretching."""
    return hashlib.sha256(key.encode()).hexdigest()


def _summary(request: Request, transfer: Row) -> Row:
    row = transfer | {"_kind": "os-volume-transfer"}
    return views.summary(request, row) | {"volume_id": transfer["volume_id"]}


def _view(request: Request, transfer: Row) -> Row:
    history = {"source_project_id": transfer["project_id"], "destination_project_id": None}
    return _summary(request, transfer) | common.since(
        request,
        (0, {"created_at": transfer["created_at"]}),
        (55, {"no_snapshots": transfer["no_snapshots"]}),
        (57, history | {"accepted": False}),
    )


def create(request: Request) -> Reply:
    state, fields = request.state, checks.member(request.json(), "transfer", _CREATE)
    volume = find(state.volumes, request.caller, fields["volume_id"])
    request.enforce(_OFFER, volume)
    if volume["status"] != "available":
        raise invalid_volume("status must be available")
    alone = fields.get("no_snapshots", False)
    for snapshot in () if alone else state.snapshots.where("volume_id", volume["id"]):
        if snapshot["status"] != "available":
            raise Refusal(400, f"Invalid snapshot: {snapshot['id']} status must be available")
    key = state.hex_id()[:16]
    row = {"project_id": volume["project_id"]} | common.naming(fields)
    row |= {"volume_id": volume["id"], "no_snapshots": alone, "_digest": _digest(key)}
    transfer = common.insert(state, state.transfers, request.caller, row)
    revise(state, volume, status=_WAITING)
    return 202, {"transfer": _view(request, transfer) | {"auth_key": key}}


def accept(request: Request, transfer_id: str) -> Reply:
    state, caller = request.state, request.caller
    key = checks.member(request.json(), "accept", _ACCEPT)["auth_key"]
    transfer = find(state.transfers, caller._replace(is_admin=True), transfer_id)
    if not hmac.compare_digest(_digest(key), transfer["_digest"]):
        raise Refusal(400, f"Invalid auth key: it is not that of transfer {transfer_id}.")
    volume = state.volumes[transfer["volume_id"]]
    if volume["status"] != _WAITING:
        raise invalid_volume(f"Volume {volume['id']} is no longer awaiting a transfer.")
    snapshots = () if transfer["no_snapshots"] else state.snapshots.where("volume_id", volume["id"])
    for row in (
        volume,
        *(each for each in snapshots if each["project_id"] == volume["project_id"]),
    ):
        if row["project_id"] != caller.project_id:
            type_id = row["volume_type_id"]
            limits.require_room(state, caller.project_id, row["_kind"], row["size"], type_id)
        revise(state, row, project_id=caller.project_id, user_id=caller.user_id, status="available")
    state.transfers.remove(transfer)
    return 202, {"transfer": _summary(request, transfer)}


def index(request: Request) -> Reply:
    return listing.index(request, request.state.transfers, _summary)


def detail(request: Request) -> Reply:
    return listing.index(request, request.state.transfers, _view)


def show(request: Request, transfer_id: str) -> Reply:
    transfer = find(request.state.transfers, request.caller, transfer_id)
    return 200, {"transfer": _view(request, transfer)}


def delete(request: Request, transfer_id: str) -> Reply:
    state = request.state
    transfer = find(state.transfers, request.caller, transfer_id)
    state.transfers.remove(transfer)
    if (volume := state.volumes[transfer["volume_id"]])["status"] == _WAITING:
        revise(state, volume, status="available")
    return 202, None


_LIST = policy.rule("volume:get_all_transfers", "reader")
_PATH = "/v3/os-volume-transfer"
ROUTES: list[Route] = [
    ("GET", _PATH, index, _LIST),
    ("GET", _PATH + "/detail", detail, _LIST),
    ("POST", _PATH, create),
    ("GET", _PATH + "/{id}", show, policy.rule("volume:get_transfer", "reader")),
    ("DELETE", _PATH + "/{id}", delete, policy.rule("volume:delete_transfer", "member")),
    ("POST", _PATH + "/{id}/accept", accept, policy.rule("volume:accept_transfer", "member")),
]
