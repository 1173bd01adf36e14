"""POST /servers: what Nova checks before it answers 202. `lifecycle` does the rest."""

import base64
import re
from functools import cache
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import (
    block_devices,
    common,
    flavors,
    groups,
    guests,
    history,
    hosts,
    interfaces,
    keypairs,
    lifecycle,
    limits,
)
from heatproof.cloud.image import images
from heatproof.cloud.network import addresses, security_groups
from heatproof.cloud.network.collection import check_quota
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented


def user_data(value: Any) -> Any:
    try:
        base64.b64decode(checks.text(65535)(value))
    except ValueError:
        raise checks.Invalid(f"{value!r} is not a 'base64'") from None
    return value


def _ids(value: Any) -> Any:
    return checks.array(checks.uuid)(value if isinstance(value, list) else [value])


# What an update or a rebuild can change too, and the microversion that brought each field.
EDITABLE = {
    "name": common.NAME,
    "description": checks.OPTIONAL_TEXT,
    "hostname": checks.text(empty=False, pattern="^[a-zA-Z0-9]+[a-zA-Z0-9-.]*$"),
    "accessIPv4": checks.ip_address,
    "accessIPv6": checks.ip_address,
    "OS-DCF:diskConfig": checks.one_of("AUTO", "MANUAL"),
}
SINCE = {"description": 19, "tags": 52, "hostname": 90}
PERSONALITY = checks.array(checks.record({"path": checks.TEXT, "contents": user_data}), longest=5)

_NETWORK = {
    "uuid": checks.TEXT,
    "port": checks.nullable(checks.uuid),
    "fixed_ip": checks.ip_address,
    "tag": common.TAG,
}
_HINTS = checks.record(
    {"group": checks.uuid, "same_host": _ids, "different_host": _ids}, extra=True
)


@cache
def _schema(version: int) -> checks.Check:
    listed = checks.array(common.versioned(_NETWORK, {"tag": 42}, version))
    fields = {
        **EDITABLE,
        "imageRef": lambda value: value if value == "" else checks.uuid(value),
        "flavorRef": common.reference,
        "adminPass": checks.TEXT,
        "metadata": checks.metadata,
        "networks": lambda v: v if version >= 37 and v in ("auto", "none") else listed(v),
        "availability_zone": common.NAME,
        "block_device_mapping": checks.array(checks.anything),
        "block_device_mapping_v2": checks.array(checks.anything),
        "config_drive": checks.boolean,
        "key_name": common.NAME,
        "min_count": checks.integer(1),
        "max_count": checks.integer(1),
        "return_reservation_id": checks.boolean,
        "security_groups": checks.array(checks.record({"name": common.NAME})),
        "user_data": user_data,
        "tags": common.TAGS,
        **({"personality": PERSONALITY} if version < 57 else {}),
    }
    required = ("name", "flavorRef", *(["networks"] if version >= 37 else []))
    return common.versioned(fields, SINCE, version, required)


def facts_of(image: Row) -> Row:
    return common.boot_facts(image["disk_format"], images.properties(image))


def _root_facts(state: State, image_id: str | None, root: Row) -> Row:
    source = root.get("source_type")
    if source in ("volume", "snapshot"):
        metadata = state.tables[f"{source}s"][root["uuid"]]["volume_image_metadata"]
        return common.boot_facts("raw", metadata or {})
    image = state.images.get(root["uuid"] if source == "image" else image_id or "")
    return facts_of(image) if image else common.boot_facts("raw", {})


def check_key(request: Request, name: str | None) -> None:
    if name and not keypairs.get(request.state, request.caller.user_id, name):
        raise Refusal(400, "Invalid key_name provided.")


def check_image(image: Row, flavor: Row, *, on_volume: bool) -> None:
    if image["status"] != "active":
        raise Refusal(400, f"Image {image['id']} is not active.")
    if flavor["ram"] < image["min_ram"]:
        raise Refusal(400, "Flavor's memory is too small for requested image.")
    if not on_volume and 0 < flavor["disk"] < image["min_disk"]:
        raise Refusal(
            400,
            "Flavor's disk is smaller than the minimum size specified in image metadata. Flavor "
            f"disk is {flavor['disk'] << 30} bytes, minimum size is {image['min_disk'] << 30} "
            "bytes.",
        )


def find_group(state: State, project_id: str, name: str) -> Row | None:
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


def _security_groups(request: Request, asked: list[Row]) -> list[str]:
    names = list(dict.fromkeys(entry["name"] for entry in asked if "name" in entry))
    ids = []
    for name in names if names != ["default"] else ():
        group = find_group(request.state, request.caller.project_id, name)
        if group is None:
            raise Refusal(400, f"Unable to find security_group with name or id '{name}'")
        ids.append(group["id"])
    return list(dict.fromkeys(ids))


def _networks(request: Request, asked: list[Row] | str | None) -> list[Row]:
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
        if wanted.get("port"):
            _check_port(request, wanted)
        else:
            _check_network(request, wanted)
    port_ids = [wanted["port"] for wanted in asked if wanted.get("port")]
    if len(set(port_ids)) < len(port_ids):
        raise Refusal(400, f"Port {port_ids[0]} is specified more than once.")
    if to_make := len(asked) - len(port_ids):
        try:
            check_quota(state, "port", caller.project_id, more=to_make)
        except Refusal:
            raise Refusal(403, "Maximum number of ports exceeded") from None
    return asked


def _check_port(request: Request, wanted: Row) -> None:
    if "fixed_ip" in wanted:
        raise Refusal(
            400,
            f"Specified Fixed IP '{wanted['fixed_ip']}' cannot be used with port "
            f"'{wanted['port']}': the two cannot be specified together.",
        )
    port = interfaces.free_port(request.state, request.caller, wanted["port"], 400)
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


def _group_id(request: Request, hints: Row) -> str:
    if "group" not in hints:
        return ""
    state, group_id = request.state, str(groups.find(request, hints["group"], 400)["id"])
    limit = limits.of(state, request.caller.project_id)["server_group_members"]
    if 0 <= limit <= len(state.servers.where("group_id", group_id)):
        raise Refusal(403, "Quota exceeded, too many servers in group")
    return group_id


def _hostname(name: str) -> str:
    return (
        re.sub(r"[^a-z0-9-]", "", re.sub(r"[ _.]", "-", name.lower()))[:63].strip("-") or "server"
    )


def create(request: Request) -> Reply:
    state, caller, body = request.state, request.caller, request.json()
    fields = checks.member(body, "server", _schema(request.version))
    hints = body.get("os:scheduler_hints") or body.get("OS-SCH-HNT:scheduler_hints") or {}
    hints = checks.checked("os:scheduler_hints", hints, _HINTS)
    if max(fields.get("min_count", 1), fields.get("max_count", 1)) > 1:
        raise not_implemented("creating several servers in one request")
    if fields.get("return_reservation_id"):
        raise not_implemented("reservation ids")
    mappings = block_devices.read(request, fields)
    flavor = flavors.find(state, fields["flavorRef"], 400)
    if fields.get("imageRef"):
        image = images.get(state, caller, fields["imageRef"])
        if image is None:
            raise Refusal(400, "Can not find requested image")
        check_image(image, flavor, on_volume=any(m.get("boot_index") == 0 for m in mappings))
    zone = fields.get("availability_zone")
    if zone and not any(hosts.zone_of(state, name) == zone for name in state.hosts.rows):
        raise Refusal(400, "The requested availability zone is not available")
    check_key(request, fields.get("key_name"))
    limits.check_metadata(state, caller.project_id, fields.get("metadata", {}))
    plan: Row = {
        "security_groups": _security_groups(request, fields.get("security_groups", [])),
        "networks": _networks(request, fields.get("networks")),
    }
    limits.check_room(
        state, caller.project_id, cores=flavor["vcpus"], instances=1, ram=flavor["ram"]
    )
    root = mappings[0] if mappings and mappings[0].get("boot_index") == 0 else {}
    defaults = {
        **dict.fromkeys(("description", "key_name", "user_data", "host", "fault", "launched_at")),
        **dict.fromkeys(("locked_by", "locked_reason", "before_resize")),
        **{"accessIPv4": "", "accessIPv6": "", "OS-DCF:diskConfig": "MANUAL"},
        **{"metadata": {}, "config_drive": False, "hostname": _hostname(fields["name"])},
    }
    server = state.servers.add(
        {
            "id": state.uuid(),
            "name": fields["name"],
            "_name": fields["name"].lower(),
            "project_id": caller.project_id,
            "user_id": caller.user_id,
            **{name: fields.get(name, default) for name, default in defaults.items()},
            **flavors.embedded(flavor),
            "image_id": fields.get("imageRef", ""),
            "tags": sorted(set(fields.get("tags", ()))),
            "vm_state": "building",
            "task_state": "scheduling",
            "epoch": 0,
            "last_epoch": 0,
            "abandoning": False,
            "guest": guests.new(state.settings.driver),
            "on_volume": bool(root),
            "image": _root_facts(state, fields.get("imageRef"), root),
            "zone": zone,
            "group_id": _group_id(request, hints),
            "hints": hints,
            "given_ports": [],
            "port_tags": {},
            "root_device_name": root.get("device") or "/dev/sda",
            "created_at": state.stamp(),
            "updated_at": state.stamp(),
        }
    )
    plan["volumes"] = block_devices.apply(request, server, mappings)
    history.begin(request, server, "create")
    state.later(lifecycle.schedule_server, server, plan, slow=False, queue=server["id"])
    links = common.links_of(request, f"servers/{server['id']}")
    request.reply_headers["Location"] = links[0]["href"]
    view = {
        "id": server["id"],
        "links": links,
        "OS-DCF:diskConfig": server["OS-DCF:diskConfig"],
        "security_groups": fields.get("security_groups") or [{"name": "default"}],
        "adminPass": fields.get("adminPass") or common.new_password(state),
    }
    return 202, {"server": view}
