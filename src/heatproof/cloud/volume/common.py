"""What Cinder's resources share: look-up, data, statuses and actions."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from heatproof.cloud import checks, policy
from heatproof.cloud.policy import Rule
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Caller, Refusal, Reply, Request, links, not_implemented

INCORRECT = (
    "The server could not comply with the request since it is either malformed or otherwise "
    "incorrect."
)
NAMING = dict.fromkeys(
    ("name", "description", "display_name", "display_description"), checks.OPTIONAL_TEXT
)
METADATA = checks.nullable(checks.metadata)
GIB = 1 << 30


def invalid_volume(reason: str) -> Refusal:
    return Refusal(400, f"Invalid volume: {reason}")


def invalid_input(reason: str) -> Refusal:
    return Refusal(400, f"Invalid input received: {reason}")


def find(table: Table, caller: Caller, row_id: str) -> Row:
    row = table.get(row_id)
    if row is None or not caller.owns(row):
        raise Refusal(404, f"{table.kind[:-1].capitalize()} {row_id} could not be found.")
    return row


def require_own(request: Request, rule: Rule, project_id: str) -> None:
    """For a path that names a project. No policy opens another's to whoever is not an admin."""
    target = {"project_id": project_id}
    request.enforce(rule, target)
    if not request.caller.owns(target):
        raise Refusal(403, rule.complaint.format(rule.name))


def since(request: Request, *additions: tuple[int, Row]) -> Row:
    """The fields that the request's microversion has, from pairs of a version and its fields."""
    return {k: v for minor, new in additions if request.version >= minor for k, v in new.items()}


def naming(fields: Row) -> Row:
    """The name and description that a request gives, under their new or old names."""
    pairs = (
        (name, given) for name in ("name", "description") for given in (f"display_{name}", name)
    )
    return {
        name: fields[given] and fields[given].strip() for name, given in pairs if given in fields
    }


def with_metadata(metadata: Row | None) -> Row:
    metadata = metadata or {}
    return {"metadata": metadata, "_metadata": [f"{k}={v}" for k, v in metadata.items()]}


def insert(state: State, table: Table, caller: Caller, fields: Row) -> Row:
    return table.add(
        {
            "id": state.uuid(),
            "project_id": caller.project_id,
            "user_id": caller.user_id,
            "name": None,
            "description": None,
            "status": "creating",
            "created_at": f"{state.stamp()}.000000",
            "updated_at": None,
            **fields,
        }
    )


def copy_data(state: State, source: Row, target: Row) -> None:
    """Call it once nothing can refuse the request: data is not part of the transaction."""
    state.storage.copy(source["_kind"], source["id"], target["_kind"], target["id"])
    is_qcow2 = source.get("_format", source.get("disk_format")) == "qcow2"
    state.tables[target["_kind"]].update(target, _format="qcow2" if is_qcow2 else "raw")


def revise(state: State, row: Row, **changes: Any) -> None:
    state.tables[row["_kind"]].update(row, changes, updated_at=f"{state.stamp()}.000000")


@job
def finish_storage_work(state: State, row: Row, during: str, changes: Row) -> None:
    if row["status"] == during:
        revise(state, row, **changes)


@job
def remove_storage(state: State, row: Row) -> None:
    state.tables[row["_kind"]].remove(row)
    state.transfers.remove_where("volume_id", row["id"])
    for attachment in list(state.volume_attachments.where("volume_id", row["id"])):
        if not attachment["server_id"]:
            state.volume_attachments.remove(attachment)


def work(state: State, row: Row, during: str, **result: Any) -> None:
    """Show this status for a while, and then apply the result."""
    if row["status"] != during:
        revise(state, row, status=during)
    state.later(finish_storage_work, row, during, result)


def start_deleting(state: State, row: Row) -> None:
    revise(state, row, status="deleting")
    state.later(remove_storage, row)


def links_of(request: Request, row: Row) -> list[Row]:
    return links(f"{request.state.base_url}/volume", "v3", f"{row['_kind']}/{row['id']}")


class Action(NamedTuple):
    run: Callable[[Request, Row, Any], Reply]  # Takes the object and the checked arguments.
    check: checks.Check
    rule: Rule | None  # None if `run` chooses one.
    since: int = 0


def arguments(fields: Mapping[str, checks.Check], **required: checks.Check) -> checks.Check:
    return checks.record({**fields, **required}, required=tuple(required))


def act(request: Request, row: Callable[[], Row], actions: Mapping[str, Action | None]) -> Reply:
    """Serve POST …/action. None stands for an action that only the real service has."""
    body = request.json()
    if len(body) != 1:
        raise Refusal(400, "Malformed request body")
    (name,) = body
    if name not in actions:
        raise Refusal(
            400,
            f"There is no such action: {name}. Verify the request body and Content-Type header "
            "and try again.",
        )
    if (action := actions[name]) is None:
        raise not_implemented(f"the action {name}")
    request.require_version(action.since)
    fields, subject = checks.member(body, name, action.check), row()
    if action.rule:
        request.enforce(action.rule, subject)
    return action.run(request, subject, fields)


def status(*choices: str) -> checks.Check:
    return lambda value: checks.one_of(*choices)(checks.TEXT(value).lower())


def _reset_status(request: Request, row: Row, fields: Row) -> Reply:
    revise(request.state, row, status=fields["status"])
    return 202, None


def admin_actions(
    kind: str, statuses: checks.Check, force_delete: Callable[[Request, Row, Any], Reply]
) -> dict[str, Action | None]:
    """Those of a snapshot or a backup."""
    return {
        f"os-{name}": Action(
            run, check, policy.rule(f"volume_extension:{kind}_admin_actions:{name}", "admin")
        )
        for name, run, check in (
            ("reset_status", _reset_status, arguments({}, status=statuses)),
            ("force_delete", force_delete, checks.anything),
        )
    }
