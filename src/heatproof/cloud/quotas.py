"""Each project's limits. -1 means none, and is the default for everything that is counted."""

from heatproof.cloud.state import State

_COUNTED = {
    "network": "network subnet subnetpool port router floatingip rbac_policy security_group "
    "security_group_rule trunk",
    "volume": "volumes snapshots gigabytes per_volume_gigabytes backups backup_gigabytes groups",
    "load-balancer": "loadbalancer listener pool member healthmonitor l7policy l7rule",
    "compute": "instances cores ram key_pairs server_groups server_group_members "
    "fixed_ips floating_ips security_groups security_group_rules",
}
DEFAULTS = {service: dict.fromkeys(names.split(), -1) for service, names in _COUNTED.items()}
DEFAULTS["network"]["router_route"] = 30  # For each router.
DEFAULTS["compute"] |= {"metadata_items": 128, "injected_files": 5}
DEFAULTS["compute"] |= {"injected_file_content_bytes": 10240, "injected_file_path_bytes": 255}


def limits(state: State, service: str, project_id: str) -> dict[str, int]:
    row = state.quotas.get(f"{service} {project_id}")
    return row["limits"] if row else DEFAULTS[service]


def set_limits(state: State, service: str, project_id: str, changes: dict[str, int]) -> None:
    merged = {**limits(state, service, project_id), **changes}
    state.quotas.put({"id": f"{service} {project_id}", "limits": merged})


def reset(state: State, service: str, project_id: str) -> None:
    if row := state.quotas.get(f"{service} {project_id}"):
        state.quotas.remove(row)
