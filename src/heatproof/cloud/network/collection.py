"""What every Neutron resource has in common: validation, visibility, quota and revisions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from heatproof.cloud import quotas
from heatproof.cloud.network import sharing
from heatproof.cloud.network.attributes import REQUIRED, UNSET, Attribute, not_blank, read
from heatproof.cloud.network.errors import forbidden, over_quota
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table, public
from heatproof.cloud.web import Caller, Refusal

OWNED = ("id", "project_id", "tenant_id")
STANDARD = (*OWNED, "tags", "created_at", "updated_at", "revision_number")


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


def just_revise(state: State, caller: Caller, row: Row, changes: Row) -> None:
    revise(state, row, changes)


def plural_of(name: str) -> str:
    return f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"


def limits(state: State, project_id: str) -> dict[str, int]:
    return quotas.DEFAULTS["network"] | quotas.limits(state, "network", project_id)


def used(state: State, name: str, project_id: str) -> int:
    table = state.tables.get(plural_of(name))
    return len(table.where("project_id", project_id)) if table else 0


def check_quota(state: State, name: str, project_id: str, more: int = 1) -> None:
    limit = limits(state, project_id).get(name, -1)
    if limit >= 0 and limit < used(state, name, project_id) + more:
        raise over_quota(name)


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
    standard: tuple[str, ...] = STANDARD
    admin_view: tuple[str, ...] = ()  # Fields that only an admin sees.
    # Fields that a list can be filtered by, but does not show.
    filter_only: Mapping[str, Callable[[State, Caller, Row], object]] = field(default_factory=dict)
    stored_in: str = ""  # The table, if it is not named after the resource.
    marks: Row = field(default_factory=dict)  # What tells its rows from others in that table.
    # What it is part of. Whoever owns that sees it; with `follows`, so does whoever may use that.
    container: "Collection | None" = None
    follows: bool = False
    # The projects that depend on an object. Only a kind that has this can be lent.
    borrowers: Callable[[State, Row], Iterable[str]] | None = None
    writer: str = "member"  # The role that may write by default.
    # What a default rule, given by name, asks beyond a role.
    entitled: Callable[[State, Caller, str, Row], bool] = lambda state, caller, rule, row: True

    @property
    def plural(self) -> str:
        return plural_of(self.name)

    @property
    def kind(self) -> str:
        return self.stored_in or self.plural

    @property
    def object_type(self) -> str:
        """Its name in an RBAC policy, and before `_id` in a row that refers to it."""
        return "qos_policy" if self.name == "policy" else self.name

    @property
    def is_nested(self) -> bool:
        """Whether its path, and its rules' names, start with its container's."""
        return "project_id" not in self.standard

    @property
    def link(self) -> str:
        assert self.container
        return f"{self.container.object_type}_id"

    def rule(self, verb: str) -> str:
        inside = f"{self.container.name}_" if self.container and self.is_nested else ""
        return f"{verb}_{inside}{self.name}"

    def table(self, state: State) -> Table:
        return state.tables[self.kind]

    def container_of(self, state: State, row: Row) -> Row | None:
        return self.container.table(state)[row[self.link]] if self.container else None

    # Who sees what

    def is_lent(self, state: State, caller: Caller, row: Row) -> bool:
        if self.container and self.follows:
            return self.container.is_lent(
                state, caller, self.container.table(state)[row[self.link]]
            )
        return bool(self.borrowers) and sharing.reaches(state, row, caller.project_id)

    def is_shared(self, state: State, caller: Caller, row: Row) -> bool:
        """What `shared` says to this caller."""
        return sharing.reaches(state, row, caller.project_id, sharing.SHARED)

    def belongs(self, state: State, caller: Caller, row: Row) -> bool:
        if caller.owns(row):
            return True
        container = self.container_of(state, row)
        return container is not None and caller.owns(container)

    def sees(self, state: State, caller: Caller, row: Row) -> bool:
        if not self.marks.items() <= row.items():
            return False
        return self.belongs(state, caller, row) or self.is_lent(state, caller, row)

    def borrowed(self, state: State, caller: Caller) -> list[Row]:
        """What is lent to the caller, perhaps with repeats."""
        public_rows = self.table(state).where("_public", "yes") if self.borrowers else ()
        loans = state.rbac_policies.where("target_tenant", caller.project_id)
        rows = (self.table(state).get(loan["object_id"]) for loan in loans)
        return [*public_rows, *filter(None, rows)]

    def get(self, state: State, caller: Caller, row_id: str) -> Row | None:
        """An object that the caller may use. Seeing a stranger's port gives no such right."""
        row = self.table(state).get(row_id)
        if row is None:
            return None
        owns = self.belongs(state, caller, row) if self.follows else caller.owns(row)
        return row if owns or self.is_lent(state, caller, row) else None

    def find(self, state: State, caller: Caller, row_id: str) -> Row:
        row = self.get(state, caller, row_id)
        if row is None:
            raise self.not_found(row_id)
        return row

    def not_found(self, row_id: str) -> Refusal:
        return Refusal(404, self.missing[1].format(row_id), self.missing[0])

    def render(self, state: State, caller: Caller, row: Row) -> Row:
        view = self.view(state, row)
        if self.borrowers and not view.get("shared"):
            view["shared"] = self.is_shared(state, caller, row)
        for name in () if self.standard is STANDARD else {*STANDARD} - {*self.standard}:
            view.pop(name, None)
        return view

    # Writing

    def make(self, state: State, caller: Caller, body: Row) -> Row:
        """Create for another service, which has applied its own policy."""
        fields = self.creation_fields(caller, body)
        if self.container:
            self.container.find(state, caller, fields[self.link])
        for rule in self.rules("create", fields):
            if not (caller.is_admin or self.entitled(state, caller, rule, fields)):
                raise forbidden(rule)
        return self.add(state, caller, fields)

    def add(self, state: State, caller: Caller, fields: Row) -> Row:
        self._check_references(state, caller, fields)
        check_quota(state, self.name, fields["project_id"])
        row = self.create(state, caller, fields | self.marks)
        if self.borrowers:
            sharing.publish(state, row, self.object_type)
        return row

    def change(self, state: State, caller: Caller, row: Row, changes: Row) -> None:
        assert self.update
        self._check_references(state, caller, changes)
        self.update(state, caller, row, changes)
        if self.borrowers:
            sharing.publish(state, row, self.object_type)

    def remove(self, state: State, caller: Caller, row: Row) -> None:
        self.delete(state, caller, row)
        state.rbac_policies.remove_where("object_id", row["id"])

    def rules(self, verb: str, fields: Row) -> Iterator[str]:
        """The names of the rules that such a write must pass."""
        action = self.rule(verb)
        yield action
        for name, value in fields.items():
            attribute = self.attributes.get(name)
            if not (attribute and attribute.role):
                continue
            if verb == "create" and value == attribute.default:
                continue
            yield f"{action}:{name}"
            for part in attribute.parts:
                if any(
                    part in (each or ()) for each in (value if type(value) is list else [value])
                ):
                    yield f"{action}:{name}:{part}"

    def creation_fields(self, caller: Caller, body: Row) -> Row:
        body = dict(body)
        named = [body.pop(name) for name in ("project_id", "tenant_id") if name in body]
        if named and named[0] != named[-1]:
            raise Refusal(400, "'project_id' and 'tenant_id' do not match")
        project_id = read("project_id", named[0] if named else caller.project_id, not_blank)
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
        return fields | self._read(body)

    def changed_fields(self, body: Row) -> Row:
        self._refuse_unknown(body)
        for name in body:
            if name not in self.attributes or not self.attributes[name].put:
                raise Refusal(400, f"Cannot update read-only attribute {name}")
        return self._read(body)

    def knows(self, name: str) -> bool:
        return name in self.attributes or name in self.read_only or name in self.standard

    def _refuse_unknown(self, body: Row) -> None:
        if unknown := [name for name in body if not self.knows(name)]:
            raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")

    def _read(self, body: Row) -> Row:
        return {
            name: read(name, value, self.attributes[name].check) for name, value in body.items()
        }

    def _check_references(self, state: State, caller: Caller, fields: Row) -> None:
        for name, attribute in self.attributes.items():
            if attribute.refers and fields.get(name):
                attribute.refers(state, caller, fields[name])
