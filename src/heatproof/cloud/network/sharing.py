"""Objects that their owner lends to other projects.

Each loan is an RBAC policy. An object's `shared`, `router:external` and `_public` repeat what its
policies say, and either side can be written: `publish` and `reflect` bring the other into line.
"""

from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

EVERYONE = "*"
SHARED = "access_as_shared"
EXTERNAL = "access_as_external"


def loans(state: State, row: Row, action: str | None = None) -> list[Row]:
    found = state.rbac_policies.where("object_id", row["id"])
    return [loan for loan in found if action in (None, loan["action"])]


def reaches(state: State, row: Row, project_id: str, action: str | None = None) -> bool:
    if row.get("shared" if action else "_public") and action != EXTERNAL:
        return True
    targets = (loan["target_tenant"] for loan in loans(state, row, action))
    return any(target in (EVERYONE, project_id) for target in targets)


def lend(state: State, fields: Row) -> Row:
    return state.rbac_policies.add(
        {"id": state.uuid(), "tenant_id": fields["project_id"], **fields}
    )


def _to_everyone(found: list[Row]) -> list[Row]:
    return [loan for loan in found if loan["target_tenant"] == EVERYONE]


def _flags(state: State, row: Row) -> dict[str, tuple[str, list[Row]]]:
    """Each flag that the object has, with its action and the loans that raise it."""
    flags = {"shared": (SHARED, _to_everyone(loans(state, row, SHARED)))}
    if "router:external" in row:
        flags["router:external"] = (EXTERNAL, loans(state, row, EXTERNAL))
    return flags


def publish(state: State, row: Row, object_type: str) -> None:
    """Add or remove loans, as the object's flags say."""
    for flag, (action, found) in _flags(state, row).items():
        if not row.get(flag):
            for loan in found:
                state.rbac_policies.remove(loan)
        elif not found:
            subject = {"object_type": object_type, "object_id": row["id"], "action": action}
            lend(state, {"project_id": row["project_id"], "target_tenant": EVERYONE, **subject})
    state.tables[row["_kind"]].update(row, _public="yes" if _to_everyone(loans(state, row)) else "")


def reflect(state: State, row: Row) -> None:
    """Set the object's flags, as its loans say."""
    flags = {flag: bool(found) for flag, (_, found) in _flags(state, row).items()}
    public = "yes" if _to_everyone(loans(state, row)) else ""
    state.tables[row["_kind"]].update(row, flags, _public=public)


def chosen_projects(state: State, row: Row) -> list[str]:
    """Who keeps the use of an object that is no longer shared with everyone."""
    return [row["project_id"], *(loan["target_tenant"] for loan in loans(state, row, SHARED))]
