"""POST /servers: what Nova checks before it answers 202. `lifecycle` does the rest."""

import re

from heatproof.cloud import checks, policy
from heatproof.cloud.compute import (
    block_devices,
    common,
    flavors,
    groups,
    guests,
    history,
    hosts,
    keypairs,
    lifecycle,
    limits,
    networking,
    scheduler,
)
from heatproof.cloud.compute.fields import HINTS, to_create
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.image import images
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

MOST_AT_ONCE = 1000  # A project may have no quota to stop it.
_FORCED_HOST = rule("servers:create:forced_host", "admin")
_DESTINATION = policy.rule("compute:servers:create:requested_destination", "admin")
_NETWORKS = rule("servers:create:attach_network", "member")
_VOLUMES = rule("servers:create:attach_volume", "member")
_ZERO_DISK = rule("servers:create:zero_disk_flavor", "admin")
_DEFAULTS = {
    **dict.fromkeys(("description", "key_name", "user_data")),
    **{"accessIPv4": "", "accessIPv6": "", "OS-DCF:diskConfig": "MANUAL", "config_drive": False},
}


def facts_of(image: Row) -> Row:
    return common.boot_facts(image["disk_format"], images.properties(image))


def _root_facts(state: State, image_id: str | None, root: Row) -> Row:
    source = root.get("source_type")
    if source in ("volume", "snapshot"):
        metadata = state.tables[f"{source}s"][root["uuid"]]["volume_image_metadata"]
        return common.boot_facts("raw", metadata or {})
    image = state.images.get(root["uuid"] if source == "image" else image_id or "")
    return facts_of(image) if image else common.boot_facts("raw", {})


def check_contents(request: Request, project_id: str, fields: Row) -> None:
    """Of what a guest is given, when it is built or rebuilt."""
    state, key_name = request.state, fields.get("key_name")
    if key_name and not keypairs.get(state, request.caller.user_id, key_name):
        raise Refusal(400, "Invalid key_name provided.")
    limits.check_metadata(state, project_id, fields.get("metadata", {}))
    limits.check_files(state, project_id, fields.get("personality", []))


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


def _group_id(request: Request, hints: Row) -> str:
    if "group" not in hints:
        return ""
    state, caller = request.state, request.caller
    group_id = str(groups.find(request, hints["group"], 400)["id"])
    limit = limits.of(state, caller.project_id, caller.user_id)["server_group_members"]
    if 0 <= limit <= len(state.servers.where("group_id", group_id)):
        raise Refusal(403, "Quota exceeded, too many servers in group")
    return group_id


def _hostname(name: str) -> str:
    return (
        re.sub(r"[^a-z0-9-]", "", re.sub(r"[ _.]", "-", name.lower()))[:63].strip("-") or "server"
    )


def _place(request: Request, fields: Row) -> tuple[str | None, str | None]:
    """The zone that the server must stay in, and the host that it must start on."""
    state = request.state
    zone, *forced = fields.get("availability_zone", "").split(":")
    if len(forced) > 2:
        raise Refusal(400, "Invalid input received: Unable to parse availability_zone")
    asked = [fields[name] for name in ("host", "hypervisor_hostname") if name in fields]
    if forced := [name for name in forced if name]:
        request.enforce(_FORCED_HOST)
        if asked:
            raise Refusal(400, "`host` and the form zone:host:node are mutually exclusive.")
        # A host is its own node, so two different names match none. The host outranks the zone.
        host = ":".join(dict.fromkeys(forced))
        return zone if zone == hosts.zone_of(state, host) else None, host
    if asked:
        request.enforce(_DESTINATION)
        if hosts.find(state, asked[0], 400)["id"] != asked[-1]:
            raise Refusal(400, f"Compute host {asked[0]} could not be found.")
    usable = (host["id"] for host in hosts.registered(state) if not host["disabled"])
    if zone and not any(hosts.zone_of(state, name) == zone for name in usable):
        raise Refusal(400, "The requested availability zone is not available")
    return zone or None, asked[0] if asked else None


def _counts(fields: Row) -> tuple[int, int]:
    fewest = fields.get("min_count", 1)
    most = fields.get("max_count") or fewest
    if fewest > most:
        raise Refusal(400, "min_count must be <= max_count")
    if fewest > MOST_AT_ONCE:
        raise Refusal(403, f"Quota exceeded for instances: at most {MOST_AT_ONCE} at once.")
    if most > 1 and "hostname" in fields:
        raise Refusal(400, "Unable to allocate a single hostname to multiple instances")
    return fewest, min(most, MOST_AT_ONCE)


def _disks(request: Request, fields: Row, flavor: Row, count: int) -> list[Row]:
    if fields.get("block_device_mapping") or fields.get("block_device_mapping_v2"):
        request.enforce(_VOLUMES)
    image = images.get(request.state, request.caller, fields.get("imageRef", ""))
    if image is None and fields.get("imageRef"):
        raise Refusal(400, "Can not find requested image")
    mappings = block_devices.read(request, fields, flavor, image)
    on_volume = any(mapping.get("boot_index") == 0 for mapping in mappings)
    if image:
        check_image(image, flavor, on_volume=on_volume)
    if not (on_volume or flavor["disk"] or request.allows(_ZERO_DISK)):
        raise Refusal(403, "Only volume-backed servers are allowed for flavors with zero disk.")
    if count > 1 and any(mapping["source_type"] == "volume" for mapping in mappings):
        raise Refusal(400, "Cannot attach one or more volumes to multiple instances")
    return mappings


def _add(request: Request, fields: Row, mappings: list[Row], suffix: str, **given: object) -> Row:
    state, name = request.state, fields["name"] + suffix
    root = mappings[0] if mappings and mappings[0].get("boot_index") == 0 else {}
    return state.servers.add(
        {
            "id": state.uuid(),
            "name": name,
            "_name": name.lower(),
            "project_id": request.caller.project_id,
            "user_id": request.caller.user_id,
            **{field: fields.get(field, default) for field, default in _DEFAULTS.items()},
            **dict.fromkeys(("host", "fault", "launched_at", "before_resize")),
            **dict.fromkeys(("locked_by", "locked_reason")),
            "hostname": fields.get("hostname") or _hostname(fields["name"]) + suffix,
            "metadata": fields.get("metadata", {}),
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
            "given_ports": [],
            "port_tags": {},
            "root_device_name": root.get("device") or "/dev/sda",
            "created_at": state.stamp(),
            "updated_at": state.stamp(),
            **given,
        }
    )


def create(request: Request) -> Reply:
    state, caller, body = request.state, request.caller, request.json()
    fields = checks.member(body, "server", to_create(request.version))
    if request.version < 19:
        fields["description"] = fields["name"]
    hints = body.get("os:scheduler_hints") or body.get("OS-SCH-HNT:scheduler_hints") or {}
    hints = checks.checked("os:scheduler_hints", hints, HINTS)
    (fewest, most), (zone, host) = _counts(fields), _place(request, fields)
    if fields.get("networks") not in (None, [], "none"):
        request.enforce(_NETWORKS)
    flavor = flavors.find(request, fields["flavorRef"], 400)
    scheduler.check_specs(flavors.specs(flavor))
    mappings = _disks(request, fields, flavor, most)
    check_contents(request, caller.project_id, fields)
    count = limits.check_size(state, caller.project_id, caller.user_id, flavor, fewest, most)
    plan = {
        "security_groups": networking.security_groups(request, fields.get("security_groups", [])),
        "networks": networking.networks(request, fields.get("networks"), count),
        "host": host,
    }
    made: list[Row] = []
    for index in range(count):
        given = flavors.embedded(flavor) | {"zone": zone, "hints": hints}
        given |= {"first_id": made[0]["id"], "launch_index": index} if made else {}
        given["group_id"] = _group_id(request, hints)
        server = _add(request, fields, mappings, f"-{index + 1}" * (count > 1), **given)
        own_plan = plan | {"volumes": block_devices.apply(request, server, mappings)}
        history.begin(request, server, "create")
        state.later(lifecycle.schedule_server, server, own_plan, slow=False, queue=server["id"])
        made.append(server)
    if fields.get("return_reservation_id"):
        return 202, {"reservation_id": common.reservation_id(made[0])}
    links = common.links_of(request, f"servers/{made[0]['id']}")
    request.reply_headers["Location"] = links[0]["href"]
    view = {
        "id": made[0]["id"],
        "links": links,
        "OS-DCF:diskConfig": made[0]["OS-DCF:diskConfig"],
        "security_groups": fields.get("security_groups") or [{"name": "default"}],
        "adminPass": fields.get("adminPass") or common.new_password(state),
    }
    return 202, {"server": view}
