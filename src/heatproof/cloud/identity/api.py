"""Keystone's routes."""

from heatproof.cloud.identity import accounts, credentials, tokens
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Reply, Request, Router, Service, plain_error


def _version(request: Request) -> Row:
    links = [{"rel": "self", "href": f"{request.state.base_url}/identity/v3/"}]
    return {"id": "v3.14", "status": "stable", "updated": "2020-04-07T00:00:00Z", "links": links}


def list_versions(request: Request) -> Reply:
    return 300, {"versions": {"values": [_version(request)]}}


def show_version(request: Request) -> Reply:
    return 200, {"version": _version(request)}


_GRANTS = "/v3/projects/{project}/users/{user}/roles"
_CREDENTIALS = "/v3/users/{user}/application_credentials"

SERVICE = Service(
    "identity",
    open_routes=Router(
        [
            ("GET", "/", list_versions),
            ("GET", "/v3", show_version),
            ("POST", "/v3/auth/tokens", tokens.issue),
        ]
    ),
    routes=Router(
        [
            ("GET", "/v3/auth/tokens", tokens.validate),
            ("DELETE", "/v3/auth/tokens", tokens.revoke),
            ("GET", "/v3/auth/catalog", tokens.show_catalog),
            ("GET", "/v3/auth/projects", accounts.list_projects_of),
            ("GET", "/v3/domains", accounts.list_domains),
            ("GET", "/v3/domains/{id}", accounts.show_domain),
            ("GET", "/v3/projects", accounts.list_projects),
            ("POST", "/v3/projects", accounts.create_project),
            ("GET", "/v3/projects/{id}", accounts.show_project),
            ("DELETE", "/v3/projects/{id}", accounts.delete_project),
            ("GET", "/v3/users", accounts.list_users),
            ("POST", "/v3/users", accounts.create_user),
            ("GET", "/v3/users/{id}", accounts.show_user),
            ("DELETE", "/v3/users/{id}", accounts.delete_user),
            ("GET", "/v3/users/{id}/projects", accounts.list_projects_of),
            ("GET", "/v3/roles", accounts.list_roles),
            ("POST", "/v3/roles", accounts.create_role),
            ("GET", "/v3/roles/{id}", accounts.show_role),
            ("GET", "/v3/role_assignments", accounts.list_assignments),
            ("GET", _GRANTS, accounts.list_grants),
            ("GET", _GRANTS + "/{role}", accounts.check_grant),
            ("PUT", _GRANTS + "/{role}", accounts.grant),
            ("DELETE", _GRANTS + "/{role}", accounts.revoke_grant),
            ("GET", _CREDENTIALS, credentials.index),
            ("POST", _CREDENTIALS, credentials.create),
            ("GET", _CREDENTIALS + "/{id}", credentials.show),
            ("DELETE", _CREDENTIALS + "/{id}", credentials.delete),
        ]
    ),
    error_body=plain_error,
    authenticate=tokens.authenticate,
)
