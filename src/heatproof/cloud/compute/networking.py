"""The networks, ports and security groups that a new server asks for."""

from heatproof.cloud import checks
from heatproof.cloud.compute import firewalls, interfaces
from heatproof.cloud.network import addresses
from heatproof.cloud.network.collection import check_quota
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request


def security_groups(request: Request, asked: list[Row]) -> list[str]:
    names = list(dict.fromkeys(entry["name"] for entry in asked if "name" in entry))
    ids = []
    for name in names if names != ["default"] else ():
        group = firewalls.find(request.state, request.caller.project_id, name)
        if group is None:
            raise Refusal(400, f"Unable to find security_group with name or id '{name}'")
        ids.append(group["id"])
    return list(dict.fromkeys(ids))


def networks(request: Request, asked: list[Row] | str | None, count: int) -> list[Row]:
    state, caller = request.state, request.caller
    if asked == "none":
        return []
    if not asked or isinstance(asked, str):
        network = interfaces.only_network(state, caller.project_id, 409)
        if network is None and asked == "auto":
            raise Refusal(
                400, f"Unable to automatically allocate a network for project {caller.project_id}"
            )
        asked = [{"uuid": network["id"]}] if network else []
    for wanted in asked:
        if count > 1 and (wanted.get("port") or "fixed_ip" in wanted):
            raise Refusal(400, "Several instances cannot be given the same port or fixed IP.")
        if wanted.get("port"):
            _check_port(request, wanted)
        else:
            _check_network(request, wanted)
    port_ids = [wanted["port"] for wanted in asked if wanted.get("port")]
    if len(set(port_ids)) < len(port_ids):
        raise Refusal(400, f"Port {port_ids[0]} is specified more than once.")
    if to_make := len(asked) - len(port_ids):
        try:
            check_quota(state, "port", caller.project_id, more=to_make * count)
        except Refusal:
            raise Refusal(403, "Maximum number of ports exceeded") from None
    return [wanted | {"by_admin": True} for wanted in asked] if caller.is_admin else asked


def _check_port(request: Request, wanted: Row) -> None:
    if "fixed_ip" in wanted:
        raise Refusal(
            400,
            f"Specified Fixed IP '{wanted['fixed_ip']}' cannot be used with port "
            f"'{wanted['port']}': the two cannot be specified together.",
        )
    port = interfaces.free_port(request.state, request.caller, wanted["port"], 400)
    if port["project_id"] != request.caller.project_id:
        raise Refusal(400, f"Port {port['id']} not usable for an instance of another project.")
    if not port["fixed_ips"]:
        raise Refusal(400, f"Port {port['id']} requires a FixedIP in order to be used.")


def _check_network(request: Request, wanted: Row) -> None:
    state, network_id = request.state, wanted.get("uuid")
    if not checks.is_uuid(network_id):
        raise Refusal(
            400, f"Bad networks format: network uuid is not in proper format ({network_id})"
        )
    network = interfaces.find_network(state, request.caller, wanted["uuid"], 400)
    subnets = state.subnets.where("network_id", network["id"])
    if not subnets:
        raise Refusal(400, f"Network {network_id} requires a subnet in order to boot instances on.")
    for subnet in subnets if "fixed_ip" in wanted else ():
        if holder := addresses.holder(state, subnet["id"], wanted["fixed_ip"]):
            raise Refusal(
                400,
                f"Fixed IP address {wanted['fixed_ip']} is already in use on instance "
                f"{holder['device_id']}.",
            )
