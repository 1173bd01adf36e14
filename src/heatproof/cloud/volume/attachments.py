"""Attachments, by the newer routes and by the older actions.

Nova's rows are in the same table. One that a client makes here is only a record, as in Cinder: its
`server_id` is empty, so Nova never sees it, and `instance` is the server that the client named.
"""

from heatproof.cloud import checks, paging, policy
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, listing
from heatproof.cloud.volume.common import Action, arguments, invalid_volume, revise
from heatproof.cloud.web import Refusal, Reply, Request, Route, not_implemented

_SINCE = 27
_SHOWN = ("id", "status", "volume_id")
_MODE = checks.one_of("rw", "ro")
_CREATE = arguments(
    {
        "instance_uuid": checks.nullable(checks.uuid),
        "connector": checks.anything,
        "mode": checks.one_of("rw", "ro", "null", None),
    },
    volume_uuid=checks.uuid,
)


def instance(row: Row) -> str | None:
    return row["server_id"] or row.get("instance") or None


def live(state: State, volume: Row) -> list[Row]:
    rows = state.volume_attachments.where("volume_id", volume["id"])
    return [row for row in rows if row["status"] != "detached"]


def _settle(state: State, volume: Row) -> None:
    left = [row["status"] for row in live(state, volume)]
    revise(state, volume, status="in-use" if "attached" in left else (*left, "available")[0])


def _add(state: State, volume: Row, fields: Row) -> Row:
    return state.volume_attachments.add(
        {
            "id": state.uuid(),
            "project_id": volume["project_id"],
            "volume_id": volume["id"],
            "server_id": "",
            "instance": fields.get("instance_uuid"),
            "host_name": fields.get("host_name"),
            "device": fields.get("mountpoint"),
            "mode": "ro" if volume["readonly"] else fields.get("mode") or "rw",
            "status": "reserved",
            "attached_at": None,
            "plugged": False,
        }
    )


def _require_own(row: Row) -> None:
    if row["server_id"] and row["status"] == "attached":
        raise Refusal(
            409,
            f"ConflictNovaUsingAttachment: Detach volume from instance {row['server_id']} using "
            "the Compute API",
        )
    if row["server_id"]:
        raise not_implemented("changing an attachment that Nova is still making")


def _complete(request: Request, row: Row, fields: object = None) -> Reply:
    state = request.state
    _require_own(row)
    state.volume_attachments.update(row, status="attached", attached_at=f"{state.stamp()}.000000")
    revise(state, state.volumes[row["volume_id"]], status="in-use")
    return 204, None


def _remove(state: State, row: Row) -> None:
    _require_own(row)
    state.volume_attachments.remove(row)
    _settle(state, state.volumes[row["volume_id"]])


def _require_reservable(volume: Row, *also: str) -> None:
    usable = ["available", *also, *(["in-use"] if volume["multiattach"] else [])]
    if volume["status"] not in usable:
        raise invalid_volume(
            f"Volume {volume['id']} status must be {' or '.join(usable)} to reserve, but the "
            f"current status is {volume['status']}."
        )


# The routes


def _summary(row: Row) -> Row:
    return {name: row[name] for name in _SHOWN} | {"instance": instance(row)}


def _detail(row: Row) -> Row:
    return _summary(row) | {
        "attached_at": row["attached_at"] or "",
        "detached_at": "",
        "attach_mode": row.get("mode", "rw"),
        "connection_info": None,
    }


def _find(request: Request, attachment_id: str) -> Row:
    request.require_version(_SINCE)
    row = request.state.volume_attachments.get(attachment_id)
    if row is None or row["status"] == "detached" or not request.caller.owns(row):
        raise Refusal(
            404,
            f"Volume attachment could not be found with filter: attachment_id = {attachment_id}.",
        )
    return row


def index(request: Request) -> Reply:
    request.require_version(_SINCE)
    table = request.state.volume_attachments
    wanted = listing.owned(request, listing.filters(request, "attachment"))
    volume_id = wanted.get("volume_id")
    candidates = {
        row["id"]: row | {"instance_id": instance(row), "attach_status": row["status"]}
        for row in (table.where("volume_id", volume_id) if volume_id else table.rows.values())
        if row["status"] != "detached"
    }
    rows = [table[row["id"]] for row in listing.matching(candidates.values(), wanted)]
    page, following = paging.strict_page(
        request, rows, lambda marker: _find(request, marker), _SHOWN
    )
    view = _detail if request.url.endswith("/detail") else _summary
    return 200, paging.listing(request, "attachments", [view(row) for row in page], following)


def show(request: Request, attachment_id: str) -> Reply:
    return 200, {"attachment": _detail(_find(request, attachment_id))}


def create(request: Request) -> Reply:
    request.require_version(_SINCE)
    fields = checks.member(request.json(), "attachment", _CREATE)
    volume = common.find(request.state.volumes, request.caller, fields["volume_uuid"])
    request.enforce(_RULES["create"], volume)
    if fields.get("connector"):
        raise not_implemented("connecting a volume to a machine outside the cloud")
    _require_reservable(volume)
    revise(request.state, volume, status="reserved")
    return 200, {"attachment": _detail(_add(request.state, volume, fields))}


def delete(request: Request, attachment_id: str) -> Reply:
    state, row = request.state, _find(request, attachment_id)
    _remove(state, row)
    left = live(state, state.volumes[row["volume_id"]])
    return 200, {"attachments": [_summary(each) for each in left]}


def act(request: Request, attachment_id: str) -> Reply:
    actions = {"os-complete": Action(_complete, checks.anything, _RULES["complete"], since=44)}
    return common.act(request, lambda: _find(request, attachment_id), actions)


_RULES = {
    verb: policy.rule(f"volume:attachment_{verb}", "member")
    for verb in ("create", "complete", "delete")
}
_LIST = policy.rule("volume:get_all", "reader")  # Cinder has no rule of their own for reading.
ROUTES: list[Route] = [
    ("GET", "/v3/attachments", index, _LIST),
    ("GET", "/v3/attachments/detail", index, _LIST),
    ("POST", "/v3/attachments", create),
    ("GET", "/v3/attachments/{id}", show, policy.rule("volume:get", "reader")),
    ("DELETE", "/v3/attachments/{id}", delete, _RULES["delete"]),
    ("POST", "/v3/attachments/{id}/action", act),
]


# The actions on a volume


def _attach(request: Request, volume: Row, fields: Row) -> Reply:
    if not fields.keys() & {"instance_uuid", "host_name"}:
        raise common.invalid_input("Give instance_uuid or host_name.")
    if volume["readonly"] and fields.get("mode") != "ro":
        raise Refusal(400, f"Invalid attaching mode 'rw' for volume {volume['id']}.")
    if live(request.state, volume) and not volume["multiattach"]:
        raise invalid_volume("volume is already attached and multiple attachments are not enabled")
    _require_reservable(volume, "attaching")
    _complete(request, _add(request.state, volume, fields))
    return 202, None


def _detach(request: Request, volume: Row, fields: Row | None) -> Reply:
    rows = live(request.state, volume)
    if wanted := (fields or {}).get("attachment_id"):
        rows = [row for row in rows if row["id"] == wanted]
        if not rows:
            raise Refusal(400, f"Volume {volume['id']} has no attachment {wanted}.")
    if len(rows) > 1:
        raise invalid_volume("It has more than one attachment, so give an attachment_id.")
    if rows:
        _remove(request.state, rows[0])
    elif volume["status"] in ("attaching", "in-use", "detaching"):
        _settle(request.state, volume)
    return 202, None


def _reserve(request: Request, volume: Row, fields: object) -> Reply:
    _require_reservable(volume)
    revise(request.state, volume, status="attaching")
    return 202, None


def _unreserve(request: Request, volume: Row, fields: object) -> Reply:
    if volume["status"] == "attaching":
        _settle(request.state, volume)
    return 202, None


def _begin_detaching(request: Request, volume: Row, fields: object) -> Reply:
    if volume["status"] != "in-use":
        raise invalid_volume("Unable to detach volume. Volume status must be 'in-use'.")
    revise(request.state, volume, status="detaching")
    return 202, None


def _roll_detaching(request: Request, volume: Row, fields: object) -> Reply:
    if volume["status"] == "detaching":
        revise(request.state, volume, status="in-use")
    return 202, None


_WHICH = {"attachment_id": checks.OPTIONAL_TEXT}
_ATTACH = arguments(
    {"instance_uuid": checks.uuid, "host_name": checks.TEXT, "mode": _MODE},
    mountpoint=checks.text(empty=False),
)
VOLUME_ACTIONS = {
    f"os-{name}": Action(
        run, check, policy.rule(f"volume_extension:volume_actions:{name}", "member")
    )
    for name, run, check in (
        ("attach", _attach, _ATTACH),
        ("detach", _detach, checks.nullable(arguments(_WHICH))),
        ("reserve", _reserve, checks.anything),
        ("unreserve", _unreserve, checks.anything),
        ("begin_detaching", _begin_detaching, checks.anything),
        ("roll_detaching", _roll_detaching, checks.anything),
    )
}
VOLUME_ACTIONS["os-force_detach"] = Action(
    _detach,
    arguments(_WHICH | {"connector": checks.anything}),
    policy.rule("volume_extension:volume_admin_actions:force_detach", "admin"),
)
