"""What Keystone holds before anyone has called it."""

import hashlib
from functools import cache
from itertools import pairwise

from heatproof.cloud.identity import accounts, catalog, grants, projects, roles, users
from heatproof.cloud.state import State
from heatproof.cloud.web import Caller

REGION = "RegionOne"
_RANKS = ("admin", "manager", "member", "reader")  # Each implies the next.
ENDPOINTS = (  # A cloud that is older than one of these gains it when it is opened.
    ("identity", "keystone", "/identity/v3"),
    ("image", "glance", "/image"),
    ("compute", "nova", "/compute/v2.1"),
    ("network", "neutron", "/network"),
    ("alarming", "aodh", "/alarming"),
    ("load-balancer", "octavia", "/load-balancer"),
    ("placement", "placement", "/placement"),
    ("object-store", "swift", "/object-store/v1/AUTH_%(project_id)s"),
    ("dns", "designate", "/dns"),
    ("key-manager", "barbican", "/key-manager"),
    ("block-storage", "cinder", "/volume/v3"),
    ("volumev3", "cinderv3", "/volume/v3"),  # The only name that older clients know.
)


@cache
def _stable_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def role_id(state: State, name: str) -> str:
    """The role is made if it is missing."""
    row = accounts.by_name(state.roles, name) or roles.ROLES.add(state, {"name": name})
    return str(row["id"])


def add_basics(state: State) -> None:
    domain = {"id": accounts.DEFAULT_DOMAIN, "name": "Default", "description": "The default domain"}
    projects.DOMAINS.add(state, domain)
    for prior_id, implied_id in pairwise([role_id(state, name) for name in _RANKS]):
        roles.imply(state, prior_id, implied_id)
    if not accounts.by_name(state.roles, "service"):
        roles.ROLES.add(state, {"id": _stable_id("service"), "name": "service"})
    for name in (*_RANKS, "service"):
        state.roles.update(state.roles[role_id(state, name)], options={"immutable": True})
    catalog.REGIONS.add(state, {"id": REGION})


def add_service(state: State, kind: str, name: str, path: str) -> None:
    """Unless an operator has put a service of this type in the catalog."""
    if any(row["type"] == kind for row in state.catalog_services.rows.values()):
        return
    if REGION not in state.regions.rows:
        catalog.REGIONS.add(state, {"id": REGION})
    service = catalog.SERVICES.add(state, {"id": _stable_id(kind), "type": kind, "name": name})
    for interface in catalog.INTERFACES:
        state.endpoints.add(
            {"id": _stable_id(kind + interface), "interface": interface, "url": path}
            | {"service_id": service["id"], "region_id": REGION, "enabled": True}
        )


def add_account(state: State, name: str, role: str) -> Caller:
    """A user with a role on a project of the same name, and a password that the cloud keeps."""
    password = state.hex_id()
    project = projects.PROJECTS.add(state, {"name": name})
    user = users.USERS.add(state, {"name": name, "password": password})
    ids = project["id"], user["id"], role_id(state, role)
    state.assignments.add(grants.Grants("project", "user").row(*ids))
    if role == "admin":
        make_system_admin(state, user["id"])
    state.logins.add({"id": name, "password": password})
    return Caller(user["id"], project["id"], role == "admin")


def make_system_admin(state: State, user_id: str) -> None:
    ids = grants.SYSTEM, user_id, role_id(state, "admin")
    state.assignments.add(grants.Grants("system", "user").row(*ids))
