"""Cinder's quotas. Each volume type has three of its own, such as `gigabytes_fast`."""

from collections import Counter

from heatproof.cloud import checks, policy, quotas
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common
from heatproof.cloud.web import Refusal, Reply, Request, Route

_SHOW = policy.rule("volume_extension:quotas:show", "reader")
_UPDATE = policy.rule("volume_extension:quotas:update", "admin")
_DELETE = policy.rule("volume_extension:quotas:delete", "admin")
_USED = policy.rule("limits_extension:used_limits", "reader")
_PER_TYPE = ("volumes", "snapshots", "gigabytes")
_ABSOLUTE = {
    "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
    "snapshots": ("maxTotalSnapshots", "totalSnapshotsUsed"),
    "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
    "backups": ("maxTotalBackups", "totalBackupsUsed"),
    "backup_gigabytes": ("maxTotalBackupGigabytes", "totalBackupGigabytesUsed"),
}


def _defaults(state: State) -> dict[str, int]:
    types = state.volume_types.rows.values()
    per_type = {f"{name}_{each['name']}": -1 for each in types for name in _PER_TYPE}
    return quotas.DEFAULTS["volume"] | per_type


def _limits(state: State, project_id: str) -> dict[str, int]:
    stored = quotas.limits(state, "volume", project_id)
    return {name: stored.get(name, default) for name, default in _defaults(state).items()}


def _demand(state: State, kind: str | None, size: int, type_id: str | None) -> Counter[str]:
    """What `size` gigabytes, and one object of this kind, count against."""
    demand = Counter({"backup_gigabytes" if kind == "backups" else "gigabytes": size})
    if kind:
        demand[kind] = 1
    if volume_type := state.volume_types.get(type_id or ""):
        demand.update({f"{name}_{volume_type['name']}": n for name, n in demand.items()})
    return demand


def _usage(state: State, project_id: str) -> Counter[str]:
    used: Counter[str] = Counter()
    for table in (state.volumes, state.snapshots, state.backups):
        for row in table.where("project_id", project_id):
            used.update(_demand(state, table.kind, row["size"], row.get("volume_type_id")))
    return used


def require_size(state: State, project_id: str, size: int) -> None:
    if 0 <= (largest := quotas.limits(state, "volume", project_id)["per_volume_gigabytes"]) < size:
        raise Refusal(
            413,
            f"VolumeSizeExceedsLimit: Requested volume size {size}G is larger than maximum "
            f"allowed limit {largest}G.",
        )


def require_room(
    state: State,
    project_id: str,
    kind: str | None,
    size: int,
    type_id: str | None = None,
    *,
    in_type_only: bool = False,
) -> None:
    """Is there room for `size` more gigabytes, and for one more of this kind?"""
    limits = quotas.limits(state, "volume", project_id)
    if all(limit < 0 for limit in limits.values()):
        return
    if kind == "volumes":
        require_size(state, project_id, size)
    used = _usage(state, project_id)
    for name, amount in _demand(state, kind, size, type_id).items():
        limit = limits.get(name, -1)
        if not 0 <= limit < used[name] + amount or (in_type_only and name in _PER_TYPE):
            continue
        if kind and name.startswith(kind):
            ending = f" for quota '{name}'." if kind == "volumes" else ""
            raise Refusal(
                413,
                f"{kind[:-1].capitalize()}LimitExceeded: Maximum number of {kind} allowed "
                f"({limit}) exceeded{ending}",
            )
        raise Refusal(
            413,
            f"VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed "
            f"{name} quota. Requested {size}G, quota is {limit}G and {used[name]}G has "
            "been consumed.",
        )


def rename_type(state: State, old: str, new: str | None) -> None:
    """A type's quotas follow its name, and end with it."""
    for row in state.quotas.rows.values():
        if row["id"].startswith("volume "):
            limits = dict(row["limits"])
            for name in _PER_TYPE:
                if (limit := limits.pop(f"{name}_{old}", None)) is not None and new:
                    limits[f"{name}_{new}"] = limit
            state.quotas.update(row, limits=limits)


def show(request: Request, project_id: str) -> Reply:
    common.require_own(request, _SHOW, project_id)
    limits: Row = _limits(request.state, project_id)
    if request.flag("usage"):
        used = _usage(request.state, project_id)
        limits = {k: {"limit": v, "in_use": used[k], "reserved": 0} for k, v in limits.items()}
    return 200, {"quota_set": {**limits, "id": project_id}}


def show_defaults(request: Request, project_id: str) -> Reply:
    common.require_own(request, _SHOW, project_id)
    return 200, {"quota_set": {**_defaults(request.state), "id": project_id}}


def update(request: Request, project_id: str) -> Reply:
    state = request.state
    common.require_own(request, _UPDATE, project_id)
    fields = dict.fromkeys(_defaults(state), checks.integer(-1))
    check = checks.record(fields | dict.fromkeys(("tenant_id", "id"), checks.anything))
    given = checks.member(request.json(), "quota_set", check)
    changes = {name: limit for name, limit in given.items() if name in fields}
    used = _usage(state, project_id)
    for name, limit in changes.items():
        if 0 <= limit < used[name]:
            raise Refusal(400, f"Quota {name} cannot be {limit}: current usage is {used[name]}.")
    quotas.set_limits(state, "volume", project_id, changes)
    return 200, {"quota_set": _limits(state, project_id)}


def reset(request: Request, project_id: str) -> Reply:
    common.require_own(request, _DELETE, project_id)
    quotas.reset(request.state, "volume", project_id)
    return 200, None


def show_absolute(request: Request) -> Reply:
    state, project_id = request.state, request.caller.project_id
    if request.caller.is_admin and request.version >= 39:
        project_id = request.param("project_id") or project_id
    most, used = _limits(state, project_id), _usage(state, project_id)
    absolute = {names[0]: most[quota] for quota, names in _ABSOLUTE.items()}
    if request.allows(_USED):
        absolute |= {names[1]: used[quota] for quota, names in _ABSOLUTE.items()}
    return 200, {"limits": {"rate": [], "absolute": absolute}}


ROUTES: list[Route] = [
    ("GET", "/v3/limits", show_absolute),
    ("GET", "/v3/os-quota-sets/{project}", show),
    ("PUT", "/v3/os-quota-sets/{project}", update),
    ("DELETE", "/v3/os-quota-sets/{project}", reset),
    ("GET", "/v3/os-quota-sets/{project}/defaults", show_defaults),
]
