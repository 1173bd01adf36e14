"""What rows of an older format lack."""

from heatproof.cloud.identity import accounts, bootstrap, validity
from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    """Its one domain, its catalog and the ranks of its roles were not stored."""
    for table in (state.projects, state.users, state.roles):
        for row in table.rows.values():
            table.update(row, _name=row["name"].lower())
    for row in state.application_credentials.rows.values():
        state.application_credentials.update(row, _access_rules=[])
    for row in state.tokens.rows.values():
        home = accounts.DEFAULT_DOMAIN if row["project_id"] else None
        state.tokens.update(row, validity.UNSCOPED | row, project_domain_id=home)
    bootstrap.add_basics(state)
    if admin := accounts.by_name(state.users, "admin", accounts.DEFAULT_DOMAIN):
        bootstrap.make_system_admin(state, admin["id"])
