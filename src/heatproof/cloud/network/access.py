"""Neutron's policy: a rule for each action, and further rules for some attributes."""

from heatproof.cloud import policy
from heatproof.cloud.network.collection import Collection
from heatproof.cloud.network.errors import forbidden
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request

_RULES: dict[str, policy.Rule] = {}


def declare(name: str, role: str) -> str:
    _RULES[name] = policy.rule(name, role, "rule:{} is disallowed by policy")
    return name


def declare_all(kind: Collection) -> None:
    for verb in ("get", "create", "delete", *(["update"] if kind.update else [])):
        role = "reader" if verb == "get" else kind.writer
        declare(kind.rule(verb), role)
        if kind.update and "tags" in kind.standard:
            declare(f"{kind.rule(verb)}:tags", role)
    for name in kind.admin_view:
        declare(f"{kind.rule('get')}:{name}", "admin")
    for name, attribute in kind.attributes.items():
        for verb, is_allowed, role in (
            ("create", attribute.post, attribute.role),
            ("update", attribute.put, attribute.put_role or attribute.role),
        ):
            if is_allowed and role:
                declare(f"{kind.rule(verb)}:{name}", role)
                for part, parts_role in attribute.parts.items():
                    declare(f"{kind.rule(verb)}:{name}:{part}", parts_role)


def allows(request: Request, name: str, row: Row, kind: Collection | None = None) -> bool:
    state, caller, rule = request.state, request.caller, _RULES[name]
    if name in state.settings.policy:
        return request.allows(rule, row | _owners(request, row, kind))
    if caller.is_admin and rule.role != "service":
        return True
    return request.allows(rule) and (not kind or kind.entitled(state, caller, name, row))


def enforce(request: Request, name: str, row: Row, kind: Collection | None = None) -> None:
    if not allows(request, name, row, kind):
        raise forbidden(name)


def _owners(request: Request, row: Row, kind: Collection | None) -> Row:
    """The container's project, by the names that Neutron's own rules use for it."""
    container = kind.container_of(request.state, row) if kind else None
    if not (kind and kind.container and container):
        return {}
    return {
        f"{prefix}:{name}": container["project_id"]
        for prefix in (kind.container.name, "ext_parent")
        for name in ("project_id", "tenant_id")
    }


def may_read(request: Request, kind: Collection, row: Row) -> bool:
    state, caller, name = request.state, request.caller, kind.rule("get")
    if not kind.sees(state, caller, row):
        return False
    if allows(request, name, row, kind):
        return True
    return name not in state.settings.policy and kind.is_lent(state, caller, row)


def readable(request: Request, kind: Collection, row_id: str) -> Row:
    """Neutron says that what policy hides does not exist."""
    row = kind.table(request.state).get(row_id)
    if row is None or not may_read(request, kind, row):
        raise kind.not_found(row_id)
    return row


def enforce_on(request: Request, kind: Collection, row: Row, name: str, changes: Row) -> None:
    """No rule opens another project's object to a write."""
    if not (
        kind.belongs(request.state, request.caller, row)
        and allows(request, name, row | changes, kind)
    ):
        readable(request, kind, row["id"])
        raise forbidden(name)


def censored(request: Request, kind: Collection, row: Row, view: Row) -> Row:
    for name in kind.admin_view:
        if not allows(request, f"{kind.rule('get')}:{name}", row):
            view.pop(name, None)
    return view
