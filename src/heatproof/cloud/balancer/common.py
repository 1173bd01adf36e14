"""How each kind of object is declared, found and listed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from heatproof.cloud import checks, paging, wsme
from heatproof.cloud.checks import Check
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table, public
from heatproof.cloud.tags import TAG_FILTERS
from heatproof.cloud.web import Refusal, Reply, Request

FORBIDDEN = "Policy does not allow this request to be performed."
PROVIDERS = ("amphora", "octavia", "ovn")
PORT = checks.integer(1, 65535)
TEXTS = checks.array(checks.TEXT)
REQUIRED: Any = object()
Fields = Mapping[str, tuple[Check, Any]]  # Each has a check, and a default or REQUIRED.

RULE_COMMON: Fields = {"admin_state_up": (checks.boolean, True), "tags": (TEXTS, [])}
NAMED: Fields = {**RULE_COMMON, "name": (checks.TEXT, "")}
DESCRIBED: Fields = {**NAMED, "description": (checks.TEXT, "")}
OWNER: Fields = dict.fromkeys(("project_id", "tenant_id"), (checks.text(36), None))

_NOT_FILTERS = (*paging.PARAMETERS, "fields", "page_reverse")


def failure(detail: str) -> Refusal:
    return Refusal(400, f"Validation failure: {detail}")


def bad_option(value: object, option: str) -> Refusal:
    return Refusal(400, f"{value} is not a valid option for {option}")


def provider_of(state: State, part: Row) -> str:
    return str(state.load_balancers[part["_balancer_id"]]["provider"])


def unsupported_by(provider: str, option: str) -> Refusal:
    return Refusal(501, f"Provider '{provider}' does not support a requested option: {option}")


def ids(rows: Iterable[Row]) -> list[Row]:
    return [{"id": row["id"]} for row in rows]


@dataclass(frozen=True)
class Resource:
    """`place` makes a new row of what was asked, and `check` judges it after any change.

    `refuse_twin` comes once the load balancer is locked, as a clash does in Octavia's database.
    """

    noun: str
    member: str
    kind: str
    fixed: Fields  # Those that only a create takes.
    changeable: Fields
    place: Callable[[Request, Row], None] = lambda request, row: None
    check: Callable[[Request, Row, Row], None] = lambda request, row, given: None
    refuse_twin: Callable[[State, Row], None] = lambda state, row: None
    check_delete: Callable[[Request, Row], None] = lambda request, row: None
    related: Callable[[State, Row], Row] = lambda state, row: {}  # What it shows of others.
    hidden: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # Filters that name a hidden field.

    @property
    def plural(self) -> str:
        return f"{self.member[:-1]}ies" if self.member.endswith("y") else f"{self.member}s"

    def table(self, state: State) -> Table:
        return state.tables[self.kind]

    def find(self, request: Request, row_id: str) -> Row:
        """Octavia admits that another project's object exists."""
        row = self.table(request.state).get(row_id)
        if row is None:
            raise Refusal(404, f"{self.noun} {row_id} not found.")
        if "project_id" in row and not request.caller.owns(row):
            raise Refusal(403, FORBIDDEN)
        return row

    def given(self, request: Request, *, creating: bool) -> Row:
        """A null stands for the default."""
        fields = {**self.fixed, **self.changeable} if creating else self.changeable
        needed = [name for name, (_, default) in fields.items() if default is REQUIRED]
        inner = wsme.record({name: each[0] for name, each in fields.items()}, needed * creating)
        body = wsme.read("body", request.json(), wsme.record({self.member: inner}, [self.member]))
        given: Row = body[self.member]
        for name in needed:
            if given.get(name, "") is None:
                raise bad_option(None, name)
        return wsme.filled(
            {name: fields[name][1] for name in (fields if creating else given)}, given
        )

    def view(self, state: State, row: Row) -> Row:
        owner = {"tenant_id": row["project_id"]} if "project_id" in row else {}
        shown = public(row) | owner | self.related(state, row)
        return {name: value for name, value in shown.items() if name not in self.hidden}

    def reply(self, request: Request, row: Row, status: int = 200) -> Reply:
        return status, {self.member: _chosen(request, self.view(request.state, row))}

    def listing(self, request: Request, rows: Iterable[Row]) -> Reply:
        known = {*self.fixed, *self.changeable, *self.aliases, *TAG_FILTERS, "id"}
        known |= {"provisioning_status", "operating_status", "created_at", "updated_at"}
        filters = {k: v for k, v in request.query.items() if k not in _NOT_FILTERS}
        if filters.keys() - known:
            raise Refusal(400, "One or more arguments are either duplicate or invalid")
        pairs = [(row, self.view(request.state, row)) for row in rows]
        for name, values in filters.items():
            key = self.aliases.get(name, name)
            pairs = [pair for pair in pairs if _matches(pair[0] | pair[1], key, values)]
        views = [view for _, view in sorted(pairs, key=lambda pair: pair[0]["_serial"])]
        paging.sort_rows(views, paging.sort_order(request, "asc"))
        keys = [view.get("id", view.get("name")) for view in views]
        if (marker := request.param("marker")) and marker not in keys:
            raise Refusal(400, f"Supplied pagination marker '{marker}' is not valid.")
        start = keys.index(marker) + 1 if marker else 0
        limit = min(paging.number_param(request, "limit", 0), paging.LARGEST_PAGE)
        end = start + (limit or paging.LARGEST_PAGE)
        following = request.query_with(marker=str(keys[end - 1])) if end < len(keys) else None
        page = [_chosen(request, view) for view in views[start:end]]
        return 200, {f"{self.plural}_links": []} | paging.listing(
            request, self.plural, page, following
        )


def _matches(row: Row, name: str, values: list[str]) -> bool:
    if name in TAG_FILTERS:
        asked = {tag.strip() for value in values for tag in value.split(",")}
        return TAG_FILTERS[name](asked, set(row.get("tags", ())))
    have = row.get(name)
    return str(have).lower() == values[-1].lower() if type(have) is bool else str(have) in values


def _chosen(request: Request, view: Row) -> Row:
    names = request.query.get("fields")
    return {name: value for name, value in view.items() if name in names} if names else view
