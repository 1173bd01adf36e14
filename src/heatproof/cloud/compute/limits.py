"""Nova's quotas."""

from heatproof.cloud import checks, quotas
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_QUOTA_SET = checks.record(
    dict.fromkeys(quotas.DEFAULTS["compute"], checks.integer(-1)) | {"force": checks.boolean}
)


def of(state: State, project_id: str) -> dict[str, int]:
    return quotas.limits(state, "compute", project_id)


def _usage(state: State, project_id: str) -> dict[str, int]:
    flavors = [server["flavor"] for server in state.servers.where("project_id", project_id)]
    return {
        "instances": len(flavors),
        "cores": sum(flavor["vcpus"] for flavor in flavors),
        "ram": sum(flavor["ram"] for flavor in flavors),
        "server_groups": len(state.server_groups.where("project_id", project_id)),
    }


def check_room(state: State, project_id: str, **wanted: int) -> None:
    limits = of(state, project_id)
    if all(limits[name] < 0 for name in wanted):
        return
    used = _usage(state, project_id)
    if over := [k for k, more in wanted.items() if more > 0 and 0 <= limits[k] < used[k] + more]:
        names = ", ".join(over)
        asked, held, most = (", ".join(str(t[k]) for k in over) for t in (wanted, used, limits))
        raise Refusal(
            403,
            f"Quota exceeded for {names}: Requested {asked}, but already used {held} of {most} "
            f"{names}",
        )


def check_metadata(state: State, project_id: str, metadata: Row) -> None:
    if 0 <= (limit := of(state, project_id)["metadata_items"]) < len(metadata):
        raise Refusal(403, f"Maximum number of metadata items exceeds {limit}")


def show(request: Request, project_id: str) -> Reply:
    if project_id != request.caller.project_id:
        request.require_admin("os_compute_api:os-quota-sets:show")
    return 200, {"quota_set": {"id": project_id, **of(request.state, project_id)}}


def detail(request: Request, project_id: str) -> Reply:
    if project_id != request.caller.project_id:
        request.require_admin("os_compute_api:os-quota-sets:detail")
    used = _usage(request.state, project_id)
    details = {
        name: {"limit": limit, "in_use": used.get(name, 0), "reserved": 0}
        for name, limit in of(request.state, project_id).items()
    }
    return 200, {"quota_set": {"id": project_id, **details}}


def change(request: Request, project_id: str) -> Reply:
    request.require_admin("os_compute_api:os-quota-sets:update")
    changes = checks.member(request.json(), "quota_set", _QUOTA_SET)
    if not changes.pop("force", False):
        for name, used in _usage(request.state, project_id).items():
            if 0 <= changes.get(name, -1) < used:
                raise Refusal(
                    400,
                    f"Quota limit {changes[name]} for {name} must be greater than or equal to "
                    f"already used and reserved {used}.",
                )
    quotas.set_limits(request.state, "compute", project_id, changes)
    return 200, {"quota_set": of(request.state, project_id)}


def reset(request: Request, project_id: str) -> Reply:
    request.require_admin("os_compute_api:os-quota-sets:delete")
    quotas.reset(request.state, "compute", project_id)
    return 202, None


def show_limits(request: Request) -> Reply:
    state, project_id = request.state, request.caller.project_id
    most, used = of(state, project_id), _usage(state, project_id)
    absolute = {
        "maxTotalCores": most["cores"],
        "maxTotalInstances": most["instances"],
        "maxTotalKeypairs": most["key_pairs"],
        "maxServerMeta": most["metadata_items"],
        "maxTotalRAMSize": most["ram"],
        "maxServerGroups": most["server_groups"],
        "maxServerGroupMembers": most["server_group_members"],
        "totalRAMUsed": used["ram"],
        "totalCoresUsed": used["cores"],
        "totalInstancesUsed": used["instances"],
        "totalServerGroupsUsed": used["server_groups"],
    }
    if request.version < 57:
        absolute |= {"maxPersonality": 5, "maxPersonalitySize": 10240}
    return 200, {"limits": {"rate": [], "absolute": absolute}}
