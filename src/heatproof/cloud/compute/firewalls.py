"""A server's security groups, which are those of its ports."""

from typing import Any

from heatproof.cloud.compute import common, queries
from heatproof.cloud.network import collection as neutron
from heatproof.cloud.network import security_groups
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request


def find(state: State, project_id: str, name: str) -> Row | None:
    """A security group of this project, by name or id."""
    default = security_groups.default_group(state, project_id)
    if name == "default":
        return default
    named = [state.security_groups.get(name), *state.security_groups.where("name", name)]
    found = [group for group in named if group and group["project_id"] == project_id]
    if len(found) > 1:
        raise Refusal(
            409, f"Multiple security groups found matching '{name}'. Use an ID to be more specific."
        )
    return found[0] if found else None


def _named(request: Request, server: Row, action: str, body: Any) -> str:
    name = common.argument(action, body, "name", common.NAME)
    group = find(request.state, server["project_id"], name)
    if group is None:
        raise Refusal(404, f"Security group {name} is not found for project {server['project_id']}")
    return str(group["id"])


def add(request: Request, server: Row, body: Any) -> Reply:
    group_id = _named(request, server, "addSecurityGroup", body)
    for port in common.ports_of(request.state, server):
        if not (port["port_security_enabled"] and port["fixed_ips"]):
            raise Refusal(
                400,
                "Network requires port_security_enabled and subnet associated in order to apply "
                "security groups.",
            )
        if group_id in port["security_groups"]:
            reason = f"Duplicate items in the list: '{group_id}'"
            raise Refusal(400, f"Invalid input for security_groups. Reason: {reason}.")
        neutron.revise(
            request.state, port, {"security_groups": [*port["security_groups"], group_id]}
        )
    return 202, None


def remove(request: Request, server: Row, body: Any) -> Reply:
    group_id = _named(request, server, "removeSecurityGroup", body)
    ports = [p for p in common.ports_of(request.state, server) if group_id in p["security_groups"]]
    if not ports:
        raise Refusal(
            404, f"Security group {body['name']} not associated with the instance {server['id']}"
        )
    for port in ports:
        kept = [other for other in port["security_groups"] if other != group_id]
        neutron.revise(request.state, port, {"security_groups": kept})
    return 202, None


def _rule(state: State, row: Row) -> Row:
    protocol, peer = row["protocol"], state.security_groups.get(row["remote_group_id"])
    ports = row["port_range_min"], row["port_range_max"]
    if protocol and ports == (None, None):
        ports = (1, 65535) if protocol in ("tcp", "udp") else (-1, -1)
    return {
        "id": row["id"],
        "parent_group_id": row["security_group_id"],
        "ip_protocol": protocol,
        "from_port": ports[0],
        "to_port": ports[1],
        "group": {"name": peer["name"], "tenant_id": peer["project_id"]} if peer else {},
        "ip_range": {} if peer else {"cidr": row["remote_ip_prefix"] or "0.0.0.0/0"},
    }


def _view(state: State, group: Row) -> Row:
    rules = queries.oldest_first(state.security_group_rules.where("security_group_id", group["id"]))
    return {name: group[name] for name in ("id", "name", "description")} | {
        "tenant_id": group["project_id"],
        "rules": [_rule(state, row) for row in rules if row["direction"] == "ingress"],
    }


def index(request: Request, server_id: str) -> Reply:
    state, server = request.state, common.find(request, server_id)
    ids = [group for port in common.ports_of(state, server) for group in port["security_groups"]]
    views = [_view(state, state.security_groups[group_id]) for group_id in ids]
    return 200, {"security_groups": sorted(views, key=lambda view: view["name"])}
