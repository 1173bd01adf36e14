"""The five calls that Keystone has for each kind of thing that an admin manages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, rules
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Refusal, Reply, Request, Route

DESCRIPTION = checks.nullable(accounts.LONG_TEXT)
OPTIONAL_ID = checks.nullable(accounts.ID)
OPTIONS = checks.record({"immutable": checks.nullable(accounts.FLAG)})


def name(longest: int) -> checks.Check:
    check = checks.text(longest, empty=False, pattern=r"\S")
    return lambda value: check(value).strip()


@dataclass(frozen=True)
class Collection:
    kind: str
    fields: Mapping[str, checks.Check]
    defaults: Row
    filters: tuple[str, ...]
    required: tuple[str, ...] = ("name",)
    # Checks and completes a row that is about to be stored. It also gets the row as it was.
    settle: Callable[[State, Row, Row | None], None] | None = None
    before_delete: Callable[[State, Row], None] | None = None
    present: Callable[[Request, Row], Row] | None = None  # Revises the view of a row.
    select: Callable[[Request, list[Row]], list[Row]] | None = None  # Further filters.

    def table(self, state: State) -> Table:
        return state.catalog_services if self.kind == "service" else state.tables[f"{self.kind}s"]

    def routes(self) -> list[Route]:
        path = f"/{self.kind}s"
        return [
            ("GET", path, self.index),
            ("POST", path, self.create),
            ("GET", path + "/{id}", self.show),
            ("PATCH", path + "/{id}", self.update),
            ("DELETE", path + "/{id}", self.delete),
        ]

    def add(self, state: State, fields: Row) -> Row:
        row = self.defaults | fields
        row["id"] = fields.get("id") or state.hex_id()
        if row["id"] in self.table(state).rows:
            raise accounts.duplicate(self.kind, "Duplicate entry")
        return self.table(state).add(self._settled(state, row, None))

    def _settled(self, state: State, row: Row, old: Row | None) -> Row:
        table = self.table(state)
        if "options" in row:
            options = (old["options"] if old else {}) | row["options"]
            row["options"] = {key: value for key, value in options.items() if value is not None}
        if old and row.get("domain_id") != old.get("domain_id"):
            raise Refusal(400, "Cannot change Domain ID")
        if self.settle:
            self.settle(state, row, old)
        if domain_id := row.get("domain_id"):
            accounts.find(state.domains, domain_id)
        if "_name" in table.indexes:
            row["_name"] = row["name"].lower()
            if accounts.by_name(table, row["name"], domain_id) not in (None, old):
                where = f" at domain ID {domain_id}" if domain_id else ""
                why = f"Duplicate entry found with name {row['name']}{where}"
                raise accounts.duplicate(self.kind, why)
        return row

    def view(self, request: Request, row: Row) -> Row:
        shown = accounts.view(request, f"{self.kind}s", row)
        return self.present(request, shown) if self.present else shown

    def listing(self, request: Request, rows: Iterable[Row]) -> Reply:
        found = accounts.filtered(request, rows, *self.filters)
        return accounts.listing(request, f"{self.kind}s", [self.view(request, r) for r in found])

    def _enforce(self, request: Request, action: str, row: Row | None) -> None:
        """`action` has a gap for the kind. A domain's roles have rules of their own."""
        is_domain_role = self.kind == "role" and row and row.get("domain_id")
        action = action.format("domain_role" if is_domain_role else self.kind)
        rules.enforce(request, action, **{self.kind: row})

    def _find(self, request: Request, action: str, row_id: str) -> Row:
        self._enforce(request, action, self.table(request.state).get(row_id))
        return accounts.find(self.table(request.state), row_id)

    def _read(self, request: Request, required: Iterable[str]) -> Row:
        schema = checks.record(self.fields, required, extra=True)
        fields: Row = checks.member(request.json(), self.kind, schema)
        return fields | {"_extra": accounts.extras(request, self.kind, self.fields)}

    def index(self, request: Request) -> Reply:
        """A token with the scope of a domain lists only what is in that domain."""
        rows = list(self.table(request.state).rows.values())
        field = "id" if self.kind == "domain" else "domain_id"
        own = request.token["domain_id"]
        if self.kind == "role":
            self._enforce(request, "list_{}s", {field: request.param(field)})
        else:
            self._enforce(request, "list_{}s", {field: own})
        rows = self.select(request, rows) if self.select else rows
        if own and self.kind in ("domain", "project", "user", "group"):
            rows = [row for row in rows if row[field] == own]
        return self.listing(request, rows)

    def show(self, request: Request, row_id: str) -> Reply:
        return 200, {self.kind: self.view(request, self._find(request, "get_{}", row_id))}

    def create(self, request: Request, row_id: str = "") -> Reply:
        self._enforce(request, "create_{}", accounts.given(request, self.kind))
        fields = self._read(request, self.required)
        if row_id and fields.setdefault("id", row_id) != row_id:
            raise Refusal(400, f"Conflicting {self.kind} IDs specified.")
        if self.defaults.get("domain_id") and not fields.get("domain_id"):
            parent_id = fields.get("parent_id")
            parent = request.state.projects.get(parent_id or "")
            inherited = parent["domain_id"] if parent else parent_id
            fields["domain_id"] = inherited or request.token["domain_id"] or accounts.DEFAULT_DOMAIN
        return 201, {self.kind: self.view(request, self.add(request.state, fields))}

    def update(self, request: Request, row_id: str) -> Reply:
        row = self._find(request, "update_{}", row_id)
        fields, body = self._read(request, ()), accounts.given(request, self.kind)
        if not body:
            raise Refusal(400, f"Invalid input for field/attribute {self.kind}. It is empty.")
        if body.get("id", row_id) != row_id:
            raise Refusal(400, "Cannot change ID")
        if body.keys() != {"options"}:
            self.refuse_if_immutable(row)
        fields["_extra"] = row.get("_extra", {}) | fields["_extra"]
        self.table(request.state).update(row, self._settled(request.state, row | fields, row))
        return 200, {self.kind: self.view(request, row)}

    def delete(self, request: Request, row_id: str) -> Reply:
        """What depends on the row goes when `validity.restore` next runs."""
        row = self._find(request, "delete_{}", row_id)
        self.refuse_if_immutable(row)
        if self.before_delete:
            self.before_delete(request.state, row)
        self.table(request.state).remove(row)
        return 204, None

    def refuse_if_immutable(self, row: Row) -> None:
        if row.get("options", {}).get("immutable"):
            message = f"Unable to change immutable {self.kind} resource: `{row['id']}`."
            raise Refusal(403, f'{message} Set resource option "immutable" to false first.')
