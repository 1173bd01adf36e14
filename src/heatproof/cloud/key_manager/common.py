"""References, ownership and paging, which are the same for all of Barbican's objects."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from heatproof.cloud import checks
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

FORBIDDEN = "The attempt is not allowed - please review your user/project privileges"
_PAGE, _LONGEST_PAGE = 10, 100


class Family(NamedTuple):
    table: str
    path: str
    missing: str

    def reference(self, state: State, row_id: str) -> str:
        return f"{state.base_url}/key-manager/v1/{self.path}/{row_id}"

    def live(self, state: State, row_id: str) -> Row | None:
        row = state.tables[self.table].get(row_id)
        return row if row and (row.get("_expires_at") or state.now) >= state.now else None

    def find(self, request: Request, row_id: str) -> Row:
        row = self.live(request.state, row_id)
        is_foreign = row and row["project_id"] != request.caller.project_id
        if row is None or (is_foreign and self is ORDERS):
            raise Refusal(404, self.missing)
        if is_foreign and not (self is SECRETS and request.caller.is_admin and _may_pry(request)):
            raise Refusal(403, FORBIDDEN)
        return row

    def delete(self, request: Request, row_id: str) -> Reply:
        request.state.tables[self.table].remove(self.find(request, row_id))
        return 204, None

    def add(self, state: State, owner: Row, fields: Row) -> Row:
        """`owner` has a project and a creator."""
        own = {key: owner[key] for key in ("project_id", "creator_id")}
        times = dict.fromkeys(("created", "updated"), state.stamp())
        row = {"id": state.uuid(), "status": "ACTIVE", **own, **times, **fields}
        return state.tables[self.table].add(row)

    def made(self, request: Request, status: int, fields: Row) -> tuple[Row, Reply]:
        caller = request.caller
        owner = {"project_id": caller.project_id, "creator_id": caller.user_id}
        row = self.add(request.state, owner, fields)
        request.reply_headers["Location"] = reference = self.reference(request.state, row["id"])
        return row, (status, {f"{self.path[:-1]}_ref": reference})

    def shown(self, state: State, row: Row) -> Row:
        fields = {k: v for k, v in row.items() if k[0] != "_" and k not in ("id", "project_id")}
        return fields | {f"{self.path[:-1]}_ref": self.reference(state, row["id"])}

    def listing(
        self, request: Request, view: Callable[[State, Row], Row], filters: Mapping[str, str]
    ) -> Reply:
        """`filters` gives the field for each. Only a list of secrets keeps them in its links."""
        state = request.state
        rows: Iterable[Row] = state.tables[self.table].where(
            "project_id", request.caller.project_id
        )
        asked = {field: value for name, field in filters.items() if (value := request.param(name))}
        found = [
            row
            for row in sorted(rows, key=lambda row: row["_serial"])
            if self.live(state, row["id"]) and all(str(row[k]) == v for k, v in asked.items())
        ]
        start = max(checks.whole_number(request.param("offset")) or 0, 0)
        limit = min(max(checks.whole_number(request.param("limit")) or _PAGE, 1), _LONGEST_PAGE)
        body: Row = {self.path: [view(state, row) for row in found[start : start + limit]]}
        for name, offset, is_there in (
            ("previous", max(start - limit, 0), start > 0),
            ("next", start + limit, start + limit < len(found)),
        ):
            query = f"limit={limit}&offset={offset}"
            if self is SECRETS:
                query = request.query_with(limit=str(limit), offset=str(offset))
            if is_there and body[self.path]:
                body[name] = f"{request.url}?{query}"
        return 200, body | {"total": len(found)}


def _may_pry(request: Request) -> bool:
    """An admin may see and delete any secret, and read none."""
    return not request.url.rstrip("/").endswith("/payload") and request.method != "PUT"


SECRETS = Family("secrets", "secrets", "Secret not found.")
CONTAINERS = Family("secret_containers", "containers", "Secrets container not found.")
ORDERS = Family("secret_orders", "orders", "Order not found.")


def invalid(schema: str, why: object, field: str) -> Refusal:
    message = f"Provided object does not match schema '{schema}': {why}."
    return Refusal(400, f"{message} Invalid property: '{field}'")


def checked(schema: str, given: Row, known: Mapping[str, checks.Check]) -> Row:
    """Other fields are passed over."""
    fields = {}
    for key in (key for key in known if key in given):
        try:
            fields[key] = known[key](given[key])
        except checks.Invalid as why:
            raise invalid(schema, why, key) from None
    return fields


def body_of(request: Request) -> Row:
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise Refusal(415, "Unexpected content type. Expected content types are: application/json")
    return request.json("Malformed JSON")
