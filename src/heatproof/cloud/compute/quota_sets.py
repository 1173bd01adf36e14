"""Showing and setting Nova's quotas."""

from heatproof.cloud import checks, quotas
from heatproof.cloud.compute import common, limits, queries
from heatproof.cloud.compute.rules import enforce_for, rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_SHOW = rule("os-quota-sets:show", "reader")
_DETAIL = rule("os-quota-sets:detail", "reader")
_OTHER_PROJECT = rule("limits:other_project", "admin")
_NETWORK = ("fixed_ips", "floating_ips", "security_groups", "security_group_rules")
_FILES = ("injected_files", "injected_file_content_bytes", "injected_file_path_bytes")
_GROUPS = ("server_groups", "server_group_members")
_MAXIMA = {
    "cores": "maxTotalCores",
    "floating_ips": "maxTotalFloatingIps",
    "injected_files": "maxPersonality",
    "injected_file_content_bytes": "maxPersonalitySize",
    "instances": "maxTotalInstances",
    "key_pairs": "maxTotalKeypairs",
    "metadata_items": "maxServerMeta",
    "ram": "maxTotalRAMSize",
    "security_groups": "maxSecurityGroups",
    "security_group_rules": "maxSecurityGroupRules",
    "server_groups": "maxServerGroups",
    "server_group_members": "maxServerGroupMembers",
}
_TOTALS = {
    "cores": "totalCoresUsed",
    "floating_ips": "totalFloatingIpsUsed",
    "instances": "totalInstancesUsed",
    "ram": "totalRAMUsed",
    "security_groups": "totalSecurityGroupsUsed",
    "server_groups": "totalServerGroupsUsed",
}


def _current(request: Request, values: Row, network_until: int = 36) -> Row:
    """Without the quotas that the microversion has dropped."""
    gone = _NETWORK * (request.version >= network_until) + _FILES * (request.version >= 57)
    return {name: value for name, value in values.items() if name not in gone}


def _changes(request: Request, member: str, network_until: int = 36) -> Row:
    known = dict.fromkeys(quotas.DEFAULTS["compute"], checks.integer(-1))
    known |= {"force": checks.boolean} if member == "quota_set" else {}
    check = checks.record(_current(request, known, network_until))
    changes = checks.member(request.json(), member, check)
    return {name: value for name, value in changes.items() if name not in _NETWORK}  # Neutron's.


def _store(state: State, changes: Row, *scope: str | None) -> None:
    state.quotas.put({"id": limits.key(*scope), "limits": limits.stored(state, *scope) | changes})


def _user(request: Request, project_id: str) -> str | None:
    queries.only(request, 75, ("user_id",))
    common.check_project(request, project_id)
    return request.param("user_id") or None


def show(request: Request, project_id: str) -> Reply:
    enforce_for(request, _SHOW, project_id=project_id)
    values = limits.of(request.state, project_id, _user(request, project_id))
    return 200, {"quota_set": {"id": project_id, **_current(request, values)}}


def detail(request: Request, project_id: str) -> Reply:
    enforce_for(request, _DETAIL, project_id=project_id)
    user_id = _user(request, project_id)
    used = limits.usage(request.state, project_id, user_id)
    details = {
        name: {"limit": limit, "in_use": used.get(name, 0), "reserved": 0}
        for name, limit in limits.of(request.state, project_id, user_id).items()
    }
    return 200, {"quota_set": {"id": project_id, **_current(request, details)}}


def show_defaults(request: Request, project_id: str) -> Reply:
    common.check_project(request, project_id)
    values = _current(request, limits.defaults(request.state))
    return 200, {"quota_set": {"id": project_id, **values}}


def change(request: Request, project_id: str) -> Reply:
    state, changes = request.state, _changes(request, "quota_set")
    user_id = _user(request, project_id)
    used, ceilings = limits.usage(state, project_id, user_id), limits.of(state, project_id)
    for name, limit in () if changes.pop("force", False) else changes.items():
        if 0 <= limit < used.get(name, 0):
            raise Refusal(
                400,
                f"Quota limit {limit} for {name} must be greater than or equal to already used "
                f"and reserved {used[name]}.",
            )
        if user_id and ceilings[name] >= 0 and not 0 <= limit <= ceilings[name]:
            raise Refusal(
                400,
                f"Quota limit {limit} for {name} must be less than or equal to {ceilings[name]}.",
            )
    _store(state, changes, project_id, user_id)
    return 200, {"quota_set": _current(request, limits.of(state, project_id, user_id))}


def reset(request: Request, project_id: str) -> Reply:
    """A project's reset takes its users' limits too."""
    table, scope = request.state.quotas, limits.key(project_id, request.param("user_id"))
    for row in list(table.rows.values()):
        if f"{row['id']} ".startswith(f"{scope} "):
            table.remove(row)
    return 202, None


def _class(request: Request, name: str) -> Row:
    values = quotas.DEFAULTS["compute"] | limits.stored(request.state, "class", name)
    hidden = _GROUPS if request.version < 50 else ()
    return {k: limit for k, limit in _current(request, values, 50).items() if k not in hidden}


def show_class(request: Request, name: str) -> Reply:
    return 200, {"quota_class_set": {"id": name, **_class(request, name)}}


def change_class(request: Request, name: str) -> Reply:
    """As in Nova, only the class `default` has any effect."""
    _store(request.state, _changes(request, "quota_class_set", 50), "class", name)
    return 200, {"quota_class_set": _class(request, name)}


def show_limits(request: Request) -> Reply:
    queries.only(request, 75, ("tenant_id", "reserved"))
    state, project_id = request.state, request.param("tenant_id") or request.caller.project_id
    if project_id != request.caller.project_id:
        request.enforce(_OTHER_PROJECT)
    most, used = _current(request, limits.of(state, project_id)), limits.usage(state, project_id)
    absolute = {label: most[name] for name, label in _MAXIMA.items() if name in most}
    absolute |= {label: used.get(name, 0) for name, label in _TOTALS.items() if name in most}
    if request.version < 39:
        absolute["maxImageMeta"] = most["metadata_items"]
    return 200, {"limits": {"rate": [], "absolute": absolute}}
