"""What every Neutron resource has in common: validation, policy, quota and revisions."""

from collections.abc import Callable
from dataclasses import dataclass

from heatproof.cloud import quotas
from heatproof.cloud.network.attributes import REQUIRED, UNSET, Attribute, not_blank, read
from heatproof.cloud.network.errors import forbidden
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table, public
from heatproof.cloud.web import Caller, Refusal

STANDARD = ("id", "project_id", "tenant_id", "tags", "created_at", "updated_at", "revision_number")


def insert(state: State, table: Table, fields: Row, revision: int = 1) -> Row:
    stamp = f"{state.stamp()}Z"
    return table.add(
        {
            "id": state.uuid(),
            "tenant_id": fields["project_id"],
            "tags": [],
            "created_at": stamp,
            "updated_at": stamp,
            "revision_number": revision,
            **fields,
        }
    )


def revise(state: State, row: Row, changes: Row | None = None) -> None:
    table, revision = state.tables[row["_kind"]], row["revision_number"] + 1
    table.update(row, changes, revision_number=revision, updated_at=f"{state.stamp()}Z")


def check_quota(state: State, name: str, project_id: str, more: int = 1) -> None:
    limit = quotas.limits(state, "network", project_id)[name]
    if 0 <= limit < len(state.tables[f"{name}s"].where("project_id", project_id)) + more:
        raise Refusal(409, f"Quota exceeded for resources: ['{name}'].", "OverQuota")


@dataclass(frozen=True)
class Collection:
    """One kind of resource. `create` and `update` get fields that are already validated."""

    name: str
    missing: tuple[str, str]  # The error's type, and its message with {} for the id.
    attributes: dict[str, Attribute]
    read_only: tuple[str, ...]
    create: Callable[[State, Caller, Row], Row]
    update: Callable[[State, Caller, Row, Row], None] | None
    delete: Callable[[State, Caller, Row], None]
    view: Callable[[State, Row], Row] = lambda state, row: public(row)
    public_rows: Callable[[State], list[Row]] = lambda state: []  # Every project sees these.
    admin_view: tuple[str, ...] = ()  # Fields that only an admin sees.

    def table(self, state: State) -> Table:
        return state.tables[f"{self.name}s"]

    def get(self, state: State, caller: Caller, row_id: str) -> Row | None:
        row = self.table(state).get(row_id)
        visible = row and (caller.owns(row) or any(r is row for r in self.public_rows(state)))
        return row if visible else None

    def find(self, state: State, caller: Caller, row_id: str) -> Row:
        row = self.get(state, caller, row_id)
        if row is None:
            raise Refusal(404, self.missing[1].format(row_id), self.missing[0])
        return row

    def find_own(self, state: State, caller: Caller, row_id: str, verb: str) -> Row:
        row = self.find(state, caller, row_id)
        if not caller.owns(row):
            raise forbidden(f"{verb}_{self.name}")
        return row

    def render(self, state: State, caller: Caller, row: Row) -> Row:
        view = self.view(state, row)
        if not caller.is_admin:
            for name in self.admin_view:
                del view[name]
        return view

    def make(self, state: State, caller: Caller, body: Row) -> Row:
        fields = self.creation_fields(caller, body)
        check_quota(state, self.name, fields["project_id"])
        return self.create(state, caller, fields)

    def creation_fields(self, caller: Caller, body: Row) -> Row:
        body = dict(body)
        tenant_id = body.pop("tenant_id", caller.project_id)
        project_id = read("project_id", body.pop("project_id", tenant_id), not_blank)
        if project_id != caller.project_id and not caller.is_admin:
            raise Refusal(
                400,
                "Specifying 'project_id' other than the authenticated project in request is not "
                "allowed for the current user.",
            )
        self._refuse_unknown(body)
        fields = {"project_id": project_id}
        for name, attribute in self.attributes.items():
            if name in body:
                continue
            if attribute.default is REQUIRED:
                raise Refusal(
                    400, f"Failed to parse request. Required attribute '{name}' not specified"
                )
            if attribute.default is not UNSET:
                fields[name] = attribute.default
        for name in body:
            if name not in self.attributes or not self.attributes[name].post:
                raise Refusal(400, f"Attribute '{name}' not allowed in POST")
        return fields | self._read(caller, "create", body)

    def change(self, state: State, caller: Caller, row_id: str, body: Row) -> Row:
        assert self.update is not None
        self._refuse_unknown(body)
        for name in body:
            if name not in self.attributes or not self.attributes[name].put:
                raise Refusal(400, f"Cannot update read-only attribute {name}")
        row = self.find_own(state, caller, row_id, "update")
        self.update(state, caller, row, self._read(caller, "update", body))
        return row

    def knows(self, name: str) -> bool:
        return name in self.attributes or name in self.read_only or name in STANDARD

    def _refuse_unknown(self, body: Row) -> None:
        if unknown := [name for name in body if not self.knows(name)]:
            raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")

    def _read(self, caller: Caller, verb: str, body: Row) -> Row:
        fields = {}
        for name, value in body.items():
            attribute = self.attributes[name]
            fields[name] = read(name, value, attribute.check)
            is_default = verb == "create" and fields[name] == attribute.default
            if attribute.admin and not caller.is_admin and not is_default:
                raise forbidden(f"{verb}_{self.name}", name)
        return fields
