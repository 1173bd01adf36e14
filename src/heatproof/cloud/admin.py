"""The local cloud's own API, for admins: settings and faults. Faults never strike it."""

import hmac
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from heatproof.cloud import checks, faults
from heatproof.cloud.identity import accounts, tokens
from heatproof.cloud.state import LONGEST_SETTING_S
from heatproof.cloud.tables import public
from heatproof.cloud.web import Refusal, Reply, Request, Router, Service, plain_error


def _number(lowest: float, highest: float) -> checks.Check:
    def check(value: Any) -> float:
        if type(value) not in (int, float) or not lowest <= value <= highest:
            raise checks.Invalid(f"{value!r} is not a number from {lowest} to {highest}")
        return float(value)

    return check


def _error_status(value: Any) -> Any:
    if type(value) is not int or value < 400 or value not in list(HTTPStatus):
        raise checks.Invalid(f"{value!r} is not an HTTP error status")
    return value


_DELAY = _number(0, LONGEST_SETTING_S)
_SETTINGS = checks.record(
    {
        "delay_s": _DELAY,
        "token_lifetime_s": _number(1, LONGEST_SETTING_S),
        "soft_delete": checks.boolean,
    }
)
_FAULT = checks.record(
    {
        "kind": checks.one_of(*faults.KINDS),
        "service": checks.one_of(*faults.SERVICES),
        "method": checks.one_of(*faults.METHODS),
        "path": checks.text(empty=False),
        "project": checks.text(empty=False),
        "count": checks.integer(1),
        "probability": _number(0, 1),
        "seconds": _number(0, faults.LATEST_S),
        "status": _error_status,
        "text": checks.text(1 << 20),
    },
    required=["kind"],
)


def show_settings(request: Request) -> Reply:
    return 200, {"settings": asdict(request.state.settings)}


def change_settings(request: Request) -> Reply:
    for name, value in checks.member(request.json(), "settings", _SETTINGS).items():
        setattr(request.state.settings, name, value)
    request.state.save_settings()
    return show_settings(request)


def set_project_delay(request: Request, project_id: str) -> Reply:
    accounts.find(request.state.projects, project_id)
    delay_s = checks.member(request.json(), "delay_s", _DELAY)
    request.state.settings.project_delays_s[project_id] = delay_s
    request.state.save_settings()
    return show_settings(request)


def clear_project_delay(request: Request, project_id: str) -> Reply:
    request.state.settings.project_delays_s.pop(project_id, None)
    request.state.save_settings()
    return 204, None


def add_fault(request: Request) -> Reply:
    fields = checks.member(request.json(), "fault", _FAULT)
    if project := fields.pop("project", None):
        projects = request.state.projects
        found = projects.first("name", project) or accounts.find(projects, project)
        fields["project_id"] = found["id"]
    if "?" in fields.get("path", "") and "=" in fields["path"]:
        raise Refusal(400, "A fault's path is matched without the query.")
    for name, kinds in faults.USED_BY.items():
        if name in fields and fields["kind"] not in kinds:
            raise Refusal(400, f"A fault of kind {fields['kind']} takes no {name}.")
    return 201, {"fault": public(faults.add(request.state, **fields))}


def list_faults(request: Request) -> Reply:
    return 200, {"faults": [public(fault) for fault in request.state.faults.rows.values()]}


def clear_faults(request: Request) -> Reply:
    faults.clear(request.state)
    return 204, None


def remove_fault(request: Request, fault_id: str) -> Reply:
    request.state.faults.remove(accounts.find(request.state.faults, fault_id))
    return 204, None


def expire_tokens(request: Request) -> Reply:
    tokens.expire_all(request.state)
    return 204, None


def authenticate(request: Request) -> None:
    """Take an admin's token, or the admin's password: a fault may make logging in impossible."""
    given = request.headers.get("x-control-password", "").encode(errors="replace")
    if hmac.compare_digest(given, request.state.logins["admin"]["password"].encode()):
        return
    tokens.authenticate(request)
    if not request.caller.is_admin:
        raise Refusal(403, "Only an admin may control the local cloud.")


SERVICE = Service(
    "control",
    open_routes=Router([]),
    routes=Router(
        [
            ("GET", "/settings", show_settings),
            ("PATCH", "/settings", change_settings),
            ("PUT", "/delays/{project}", set_project_delay),
            ("DELETE", "/delays/{project}", clear_project_delay),
            ("GET", "/faults", list_faults),
            ("POST", "/faults", add_fault),
            ("DELETE", "/faults", clear_faults),
            ("DELETE", "/faults/{id}", remove_fault),
            ("DELETE", "/tokens", expire_tokens),
        ]
    ),
    error_body=plain_error,
)
