"""Keystone's routes. Each handler enforces its own rule, since most rules read their target."""

from functools import partial

from heatproof.cloud.identity import (
    assignments,
    catalog,
    credentials,
    ec2,
    grants,
    login,
    projects,
    roles,
    tokens,
    trusts,
    users,
    validity,
)
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Reply, Request, Route, Router, Service, plain_error

_MEDIA_TYPE = {"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}


def _version(request: Request) -> Row:
    return {
        "id": "v3.14",
        "status": "stable",
        "updated": "2020-04-07T00:00:00Z",
        "links": [{"rel": "self", "href": f"{request.state.base_url}/identity/v3/"}],
        "media-types": [_MEDIA_TYPE],
    }


def list_versions(request: Request) -> Reply:
    return 300, {"versions": {"values": [_version(request)]}}


def show_version(request: Request) -> Reply:
    return 200, {"version": _version(request), "heatproof": "local cloud"}


def _served(route: Route) -> Route:
    """A POST only adds. Any other change may cost rows and tokens what they rest on."""
    method, path, handler = route[:3]

    def change(request: Request, *ids: str) -> Reply:
        reply = handler(request, *ids)
        validity.restore(request.state)
        return reply

    return method, f"/v3/{path.lstrip('/')}", handler if method in _ONLY_ADD_OR_READ else change


_ONLY_ADD_OR_READ = ("GET", "HEAD", "POST")
_COLLECTIONS = (
    *(projects.DOMAINS, users.USERS, users.GROUPS, roles.ROLES),
    *(catalog.REGIONS, catalog.SERVICES, catalog.ENDPOINTS),
)
_TAGS = "/projects/{id}/tags"
_MEMBER = "/groups/{group}/users/{user}"
_IMPLIED = "/roles/{prior}/implies/{implied}"
_CREDENTIALS = "/users/{user}/application_credentials"
_RULES = "/users/{user}/access_rules"
_TRUSTS = "/OS-TRUST/trusts"
_ROUTES: list[Route] = [
    *(route for collection in _COLLECTIONS for route in collection.routes()),
    *(route for route in projects.PROJECTS.routes() if route[:2] != ("GET", "/projects/{id}")),
    *(route for kind in grants.ALL for route in kind.routes()),
    *ec2.ROUTES,
    ("GET", "/auth/tokens", tokens.validate),
    ("DELETE", "/auth/tokens", tokens.revoke),
    ("GET", "/auth/catalog", catalog.show),
    ("GET", "/auth/projects", grants.list_own_projects),
    ("GET", "/auth/domains", grants.list_own_domains),
    ("GET", "/auth/system", grants.show_own_system),
    ("PUT", "/regions/{id}", catalog.REGIONS.create),
    ("GET", "/projects/{id}", partial(projects.show, reachable=grants.projects_of)),
    ("GET", _TAGS, projects.list_tags),
    ("PUT", _TAGS, projects.set_tags),
    ("DELETE", _TAGS, projects.clear_tags),
    ("GET", _TAGS + "/{tag}", projects.check_tag),
    ("PUT", _TAGS + "/{tag}", projects.add_tag),
    ("DELETE", _TAGS + "/{tag}", projects.delete_tag),
    ("GET", "/users/{id}/projects", grants.list_user_projects),
    ("GET", "/users/{id}/groups", users.list_groups),
    ("DELETE", "/users/{id}/tokens", users.revoke_tokens),
    ("GET", "/groups/{id}/users", users.list_members),
    ("GET", _MEMBER, users.check_member),
    ("PUT", _MEMBER, users.add_member),
    ("DELETE", _MEMBER, users.remove_member),
    ("GET", "/role_assignments", assignments.index),
    ("GET", "/role_inferences", roles.list_inferences),
    ("GET", "/roles/{prior}/implies", roles.list_implied),
    ("GET", _IMPLIED, roles.show_implied),
    ("HEAD", _IMPLIED, roles.check_implied),
    ("PUT", _IMPLIED, roles.add_implied),
    ("DELETE", _IMPLIED, roles.delete_implied),
    ("GET", _CREDENTIALS, credentials.index),
    ("POST", _CREDENTIALS, credentials.create),
    ("GET", _CREDENTIALS + "/{id}", credentials.show),
    ("DELETE", _CREDENTIALS + "/{id}", credentials.delete),
    ("GET", _RULES, credentials.list_rules),
    ("GET", _RULES + "/{id}", credentials.show_rule),
    ("DELETE", _RULES + "/{id}", credentials.delete_rule),
    ("GET", _TRUSTS, trusts.index),
    ("POST", _TRUSTS, trusts.create),
    ("GET", _TRUSTS + "/{id}", trusts.show),
    ("DELETE", _TRUSTS + "/{id}", trusts.delete),
    ("GET", _TRUSTS + "/{id}/roles", trusts.list_roles),
    ("GET", _TRUSTS + "/{id}/roles/{role}", trusts.show_role),
]

SERVICE = Service(
    "identity",
    open_routes=Router(
        [
            ("GET", "/", list_versions),
            ("GET", "/v3", show_version),
            ("POST", "/v3/auth/tokens", login.log_in),
            ("POST", "/v3/users/{id}/password", users.change_password),
        ]
    ),
    routes=Router(map(_served, _ROUTES)),
    error_body=plain_error,
    authenticate=tokens.authenticate,
)
