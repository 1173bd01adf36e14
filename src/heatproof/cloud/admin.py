"""The local cloud's own API, for admins: settings, faults and disks. Faults never strike it."""

import hmac
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from heatproof.cloud import checks, faults, policy
from heatproof.cloud.compute import common, hosts, lifecycle, services
from heatproof.cloud.host.protocol import DRIVERS, SHORTEST_SILENCE_S
from heatproof.cloud.identity import accounts, tokens
from heatproof.cloud.state import LONGEST_SETTING_S
from heatproof.cloud.tables import public
from heatproof.cloud.web import Caller, Refusal, Reply, Request, Router, Service, plain_error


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


def _lease(value: Any) -> Any:
    return 0.0 if value == 0 else _SILENCE(value)


def _policy(value: Any) -> Any:
    try:
        return policy.checked(value)
    except ValueError as error:
        raise Refusal(400, str(error)) from None


_SILENCE = _number(SHORTEST_SILENCE_S, LONGEST_SETTING_S)
_DELAY = _number(0, LONGEST_SETTING_S)
_SETTINGS = checks.record(
    {
        "delay_s": _DELAY,
        "token_lifetime_s": _number(1, LONGEST_SETTING_S),
        "soft_delete": checks.boolean,
        "driver": checks.one_of(*DRIVERS),
        "host_timeout_s": _SILENCE,
        "lease_s": _lease,
        "policy": _policy,
    }
)
_ENTRY = checks.record(
    {"host": checks.TEXT, "name": checks.text(pattern=r"^[0-9a-f.-]+\Z")}, ["host", "name"]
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


def list_hosts(request: Request) -> Reply:
    state = request.state
    return 200, {"hosts": [services.view(state, host) for host in state.hosts.rows.values()]}


def show_server(request: Request, server_id: str) -> Reply:
    server = common.find(request, server_id)
    return 200, {"server": {name: server[name] for name in ("vm_state", "task_state", "fault")}}


def restore_disk(request: Request, server_id: str) -> Reply:
    """Give a server a disk from a host's quarantine, where its present one goes in turn."""
    state, server = request.state, common.find(request, server_id)
    entry = checks.member(request.json(), "disk", _ENTRY)
    accounts.find(state.hosts, entry["host"])
    if not entry["name"].startswith(f"{server_id}."):
        raise Refusal(400, f"{entry['name']} is not a disk of server {server_id}.")
    if server["vm_state"] not in ("stopped", "error") or server["task_state"]:
        raise Refusal(409, f"Stop server {server_id} first: its disk is about to be exchanged.")
    if not (server["host"] and hosts.is_up(state.hosts[server["host"]])):
        raise Refusal(409, f"The host of server {server_id} is down.")
    lifecycle.restore_disk(state, server, entry)
    return 202, None


def authenticate(request: Request) -> None:
    """Take an admin's token, or the admin's password: a fault may make logging in impossible."""
    given = request.headers.get("x-control-password", "").encode(errors="replace")
    if hmac.compare_digest(given, request.state.logins["admin"]["password"].encode()):
        request.caller = Caller(is_admin=True)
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
            ("GET", "/hosts", list_hosts),
            ("GET", "/servers/{id}", show_server),
            ("PUT", "/servers/{id}/disk", restore_disk),
        ]
    ),
    error_body=plain_error,
    authenticate=authenticate,
)
