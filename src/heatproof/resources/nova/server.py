"""Servers.

The mark is the generated name, or a tag if the template names the server.
"""

import base64
import hashlib
import json
from collections.abc import Hashable, Iterable, Mapping
from random import Random

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.stacks import Action
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, Unknown
from heatproof.resources import links
from heatproof.resources.base import (
    RESTORING,
    CloudType,
    Mistakes,
    Release,
    id_of,
    mark_text,
    name_of,
)
from heatproof.resources.collections import PORTS, SERVERS, VOLUMES
from heatproof.resources.comparing import Pair, Stray
from heatproof.resources.copies import ServerImage, VolumeBackup
from heatproof.resources.heat import signals, transports
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.neutron.port import Port
from heatproof.resources.neutron.router import ROUTE_OUT
from heatproof.resources.nova import (
    disks,
    interfaces,
    polling,
    resize,
    server_drift,
    server_schema,
    user_data,
)
from heatproof.resources.swift import feeds
from heatproof.resources.world import Refusal, Waiting, World, require
from heatproof.template.schema import REPLACE, OnChange

_SCHEDULING_S = 30.0
_STUCK_BUILD_S = 600.0  # After waiting this long to delete it, a build is taken to be stuck.
_USER_DATA_NOTE = "heatproof user_data "


class Server(CloudType):
    name = "OS::Nova::Server"
    collection = SERVERS
    properties = server_schema.PROPERTIES
    attributes = server_schema.ATTRIBUTES
    name_limit = 53
    set_after_create = ("tags",)
    uses_metadata = True
    secret_data = (signals.SECRET,)
    restored_properties = ("image",)

    def mistakes(self, properties: Properties) -> Mistakes:
        return server_schema.mistakes(properties)

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        networks = server_schema.entries(properties, "networks")
        if not networks:
            yield from subnets_of(None)
        given = properties.get("networks")
        if any(
            isinstance(each, Unknown) for each in (given if isinstance(given, list) else [given])
        ):
            yield ROUTE_OUT  # It may turn out to have a floating IP.
        for entry in networks:
            if not entry.get("port"):
                yield from subnets_of(entry.get("network"))
            if entry.get("floating_ip"):
                yield ROUTE_OUT

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        if name == "console_urls" and isinstance(key, str):  # Each one is a request.
            return {key: server_schema.console_url(row, key, world)}
        return super().attribute(name, row, body, world)

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**body, "tags": [tag for tag in body.get("tags") or () if tag != mark_text(row)]}

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        ports = [(Port.name, port) for port in interfaces.own_ports(properties, world)]
        return [*ports, *polling.parts(properties, world)]

    def wire(self, properties: Properties, part_ids: list[str | None]) -> Properties:
        named = interfaces.named_ports(properties)
        ids = (each for each in part_ids if each not in named)
        return transports.wire(interfaces.wire(properties, ids), list(ids))

    # Its guest

    def needs_address(self, properties: Properties) -> bool | None:
        return None if polling.is_asked(properties) else False

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return signals.new_keys(random) if polling.is_asked(properties) else {}

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (*signals.aliases(row), *feeds.aliases(row))

    def metadata(self, row: Object, world: World) -> Json:
        if not polling.is_asked(row.properties):
            return super().metadata(row, world)
        return transports.with_collectors(row.metadata, transports.collector(row, world), "ec2")

    # Creating

    def create(self, row: Object, world: World) -> Write | None:
        polling.keep_site(row, world)
        if write := interfaces.prepare_boot(row, world):
            return write
        given, held_back = row.properties, disks.handed_over(row, world)
        for volume_id in disks.given_volumes(given):
            links.await_volume(require(world, VOLUMES, volume_id))
        by_tag = name_of(row) != row.default_name
        fields = {
            "name": name_of(row),
            "imageRef": given.get("image", ""),
            "flavorRef": given["flavor"],
            "networks": interfaces.for_boot(row, world),
            **disks.for_boot(given, held_back),
        }
        optional = {
            "adminPass": given.get("admin_pass"),
            "availability_zone": given.get("availability_zone"),
            "config_drive": given.get("config_drive"),
            "key_name": given.get("key_name"),
            "metadata": _metadata(given),
            "OS-DCF:diskConfig": given.get("diskConfig"),
            "personality": _personality(given),
            "tags": [mark_text(row)] if by_tag else given.get("tags"),
            "user_data": user_data.for_server(row, world),
        }
        if interfaces.left_to_nova(given):
            optional["security_groups"] = [{"name": group} for group in given["security_groups"]]
        fields |= {key: value for key, value in optional.items() if value}
        hints = (
            {"os:scheduler_hints": given["scheduler_hints"]} if given.get("scheduler_hints") else {}
        )
        request = SERVERS.post(fields, _boot_microversion(given, bool(held_back), world), **hints)
        remember = {"user_data": _digest(given), "by_tag": by_tag}
        return Write(request, "create the server", remember=remember, creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        if row.data.get("by_tag"):
            hits = world.search(SERVERS, tags=mark_text(row))
            return [hit["id"] for hit in hits if mark_text(row) in (hit.get("tags") or ())]
        hits = world.search(SERVERS, name=row.mark)  # The filter is a pattern.
        return [hit["id"] for hit in hits if hit.get("name") == row.default_name]

    # Reading

    def read(self, row: Object, world: World) -> Json:
        body = super().read(row, world)
        if body and body["status"] == "UNKNOWN":
            raise Waiting(f"the cell or host of server {row.id} to answer", patience_s=300.0)
        return None if body and body["status"] == "DELETED" else body

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        links.await_server(body)

    def failure(self, row: Object, body: Json) -> str | None:
        if body["status"] not in ("ERROR", "SOFT_DELETED"):
            return None
        fault = (body.get("fault") or {}).get("message")
        return f"server {row.id} is in {body['status']}" + (f": {fault}" if fault else "")

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        learnt = {
            "nova_volumes": disks.inline_volumes(row, body),
            "resizing": resize.is_open(row, body),
        }
        return learnt | interfaces.learn(row, world)

    # Updating

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        if key in ("flavor", "image") and _id_in(body, key) == want.get(key):
            return OnChange.UPDATE
        if want.get(f"{key}_update_policy") == "REPLACE":
            return REPLACE
        rebuilds = key == "image" or (
            key == "user_data" and want["user_data_update_policy"] == "REBUILD"
        )
        if rebuilds and not (_id_in(body, "image") and want.get("image")):
            return REPLACE  # Nova cannot rebuild onto or off a root volume.
        return super().effect(key, want, body)

    def why_stuck(self, row: Object, want: Properties) -> str | None:
        return polling.why_cut_off(row, want)

    def update_erases(self, want: Properties, keys: Iterable[str]) -> str | None:
        keys = set(keys)
        new_data = "user_data" in keys and want["user_data_update_policy"] == "REBUILD"
        return "the rebuild erases the server's root disk" if new_data or "image" in keys else None

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        keys = set(keys)
        if erased := self.update_erases(want, keys):
            yield erased
        if "networks" in keys and row.data.get("nova_ports") and not interfaces.left_to_nova(want):
            yield "Nova deletes the ports that it made"

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        write = (
            interfaces.finish_detach(row, body, world)
            or self._update_labels(row, body)
            or interfaces.update(row, body, world)
            or disks.update(row, body, world)
            or resize.begin(row, body)
            or _rebuild(row, body, world)
            or _change_password(row)
        )
        if resize.is_open(row, body) and (write or resize.is_due(row, world)):
            return resize.end(row, body, row.properties["flavor"])
        return write

    def repair(self, row: Object, body: Json, world: World) -> Write | None:
        ran_before = row.seen is not None  # Nova rebuilds no other.
        return _rebuild(row, body, world) if ran_before and body["status"] == "ERROR" else None

    def _update_labels(self, row: Object, body: Json) -> Write | None:
        server_id, tags = id_of(row), row.properties.get("tags", [])
        if "name" in row.changed and body["name"] != name_of(row):
            request = SERVERS.put(server_id, {"name": name_of(row)})
            return Write(request, f"rename server {server_id}", settles=("name",))
        if "tags" in row.changed and set(tags) != set(body.get("tags") or ()):
            request = Request(
                "compute", "PUT", SERVERS.url(server_id, "/tags"), {"tags": tags}, "2.26"
            )
            return Write(request, f"tag server {server_id}", settles=("tags",))
        if "metadata" in row.changed and body["metadata"] != (
            metadata := _metadata(row.properties)
        ):
            request = Request(
                "compute", "PUT", SERVERS.url(server_id, "/metadata"), {"metadata": metadata}
            )
            return Write(request, f"set the metadata of server {server_id}", settles=("metadata",))
        return None

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        return server_drift.compare(row, self.unmarked(row, body), _metadata(row.properties), world)

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        return server_drift.strays(row, body, world)

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        links.await_server(body)
        if failure := self.failure(row, body):
            raise Refusal(failure)
        status = body["status"]
        if action is Action.CHECK and status != "ACTIVE":
            raise Refusal(f"server {row.id} is {status}, not ACTIVE")
        # A server that is switched off has nothing to suspend, and stays off.
        if (action, status) in ((Action.SUSPEND, "ACTIVE"), (Action.RESUME, "SUSPENDED")):
            verb = action.lower()
            return Write(SERVERS.action(id_of(row), verb, None), f"{verb} server {row.id}")
        return None

    # Snapshots and adoption

    def copies(self, row: Object, body: Json) -> list[tuple[str, str]]:
        """An image of a server on a volume would be volume snapshots, which block its delete."""
        if _id_in(body, "image"):
            return [(ServerImage.name, id_of(row))]
        return [(VolumeBackup.name, each) for each in disks.inline_volumes(row, body)]

    def restore(self, row: Object, body: Json, copies: list[Object], world: World) -> Write | None:
        if any(each.type != ServerImage.name for each in copies):
            backups = ", ".join(map(id_of, copies))
            raise Refusal(f"Nova cannot give up a root volume; its data is in backup {backups}")
        if resize.is_open(row, body):
            return resize.end(row, body, row.properties["flavor"])
        fields, password = {"imageRef": id_of(copies[0])}, row.properties.get("admin_pass")
        request = SERVERS.action(
            id_of(row), "rebuild", fields | ({"adminPass": password} if password else {})
        )
        does, loses = f"restore server {row.id}", "the restore overwrites the server's root disk"
        return Write(request, does, settles=(RESTORING,), loses=loses, erases=True)

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        return {"user_data": _digest(row.properties)}

    # Links

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        users = transports.needs(properties)
        return [*interfaces.port_ids(properties), *disks.given_volumes(properties), *users]

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return [*interfaces.claims(properties), *disks.claims(properties, id)]

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        volumes = [
            links.volume_claim(each, row.id, world) for each in disks.given_volumes(row.properties)
        ]
        return [*interfaces.claims(row.properties), *volumes]

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        disk = disks.given_volumes(row.properties).get(claim.scope)
        return not self.failure(row, body) and not (disk and disks.is_root(row.properties, disk))

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        links.await_server(body)  # During a build, Nova may delete a port that it is asked to free.
        if claim.kind not in (links.PORT, links.VOLUME):
            return interfaces.release_floating_ip(row, claim, world)
        if not self.can_release(row, claim, body):
            port = world.get(PORTS, claim.scope) if claim.kind == links.PORT else None
            committed_and_free = row.committed and port and port["device_id"] != row.id
            return None if committed_and_free else Release.BY_DELETING
        release = interfaces.release if claim.kind == links.PORT else disks.release
        write = interfaces.finish_detach(row, body, world) or release(row, claim.scope, body, world)
        if write and resize.is_open(row, body):
            return resize.end(row, body, None if world.leaving(row) else row.properties["flavor"])
        return write

    # Deleting

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        server_id = id_of(row)
        if body["status"] == "BUILD":
            _await_safe_delete(row, body, world)
        if "delet" in (body.get("OS-EXT-STS:task_state") or ""):
            raise Waiting(f"server {server_id} to be deleted")
        if write := disks.before_delete(row, body, world) or self.undo_links(row, world):
            return write
        soft = body["status"] == "SOFT_DELETED"
        request = (
            SERVERS.action(server_id, "forceDelete", None) if soft else SERVERS.delete(server_id)
        )
        flags = disks.flags(body)
        remember = {
            "going": [volume_id for volume_id, flag in flags.items() if flag],
            "staying": [
                each for each in disks.inline_volumes(row, body) if flags.get(each) is False
            ],
        }
        does = f"delete server {server_id}"
        return Write(request, does, remember=remember, deletes=True, takes_s=10.0)

    def undo_links(self, row: Object, world: World) -> Write | None:
        return interfaces.unbind(row, interfaces.all_bindings(row), world)

    def await_gone(self, row: Object, world: World) -> str | None:
        staying = list(row.data.get("staying", ()))
        for volume_id in row.data.get("going", ()):
            if (volume := world.get(VOLUMES, volume_id)) is None:
                continue
            if volume["status"] == "deleting" or (row.intent and world.now < row.intent.at + 30):
                raise Waiting(f"Nova to delete volume {volume_id}")
            staying.append(volume_id)
        return f"volume {', '.join(staying)} outlives the server" if staying else None

    def delete_loses(self, row: Object) -> str | None:
        lost = ["its root disk"] if row.properties.get("image") else []
        mapped = disks.mapped(row.properties)
        if any(disk.get("delete_on_termination") and not disk.get("volume_id") for disk in mapped):
            lost.append("the volumes that Nova made for it")
        lost += [
            f"volume {id}, unless another server takes it"
            for id, disk in disks.given_volumes(row.properties).items()
            if disk.get("delete_on_termination") and id in row.names.values()
        ]
        return f"the server is destroyed{' with ' if lost else ''}{' and '.join(lost)}"


def _await_safe_delete(row: Object, body: Json, world: World) -> None:
    """Deleting a server in mid-build can cost it a port, or leave a volume reserved."""
    ports = [world.ours(each) for each in interfaces.port_ids(row.properties)]
    needed = any(not port or not world.leaving(port) or world.retained(port) for port in ports)
    unscheduled = (
        not body.get("hostId") and row.intent and world.now < row.intent.at + _SCHEDULING_S
    )
    risky = needed or unscheduled or disks.has_inline_volumes(row.properties)
    if risky and world.now < row.status_at + _STUCK_BUILD_S:
        raise Waiting(f"server {row.id} (BUILD)")


def _id_in(body: Json, key: str) -> str | None:
    return (body.get(key) or {}).get("id")


def _metadata(properties: Properties) -> dict[str, str]:
    metadata = properties["metadata"].items()
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in metadata}


def _personality(properties: Properties) -> list[Json]:
    return [
        {"path": path, "contents": base64.b64encode(str(contents or "").encode()).decode()}
        for path, contents in properties["personality"].items()
    ]


def _digest(properties: Properties) -> str:
    return hashlib.sha256(properties["user_data"].encode()).hexdigest()[:16]


def _boot_microversion(properties: Properties, hands_over: bool, world: World) -> str:
    """The oldest that will do, so that older clouds work."""
    if properties["personality"]:
        return "2.52"
    if hands_over:
        return "2.85"  # Refuse now if the flag could not be restored later.
    ports = [require(world, PORTS, each) for each in interfaces.port_ids(properties)]
    if any(port.get("qos_policy_id") or port.get("qos_network_policy_id") for port in ports):
        return "2.72"
    mapped = disks.mapped(properties)
    return "2.67" if any("volume_type" in disk for disk in mapped) else "2.60" if mapped else "2.52"


def _rebuild(row: Object, body: Json, world: World) -> Write | None:
    """A member cannot read user data back, so a rebuild notes its digest in the description."""
    given, digest = row.properties, _digest(row.properties)

    def applied(server: Json) -> str:
        note = server.get("description") or ""
        return (
            note.removeprefix(_USER_DATA_NOTE)
            if note.startswith(_USER_DATA_NOTE)
            else row.data["user_data"]
        )

    if world.rolling_back and row.committed:
        asked = applied(body) != applied(row.committed.seen)
    else:
        asked = given["user_data_update_policy"] == "REBUILD"
    new_data = "user_data" in row.changed and asked and applied(body) != digest
    new_image = "image" in row.changed and _id_in(body, "image") != given.get("image")
    if not new_data and not new_image:
        return None
    fields = {"imageRef": given["image"]}
    if given["image_update_policy"] == "REBUILD_PRESERVE_EPHEMERAL":
        fields["preserve_ephemeral"] = True
    if given.get("admin_pass"):
        fields["adminPass"] = given["admin_pass"]
    if new_data:
        fields |= {
            "user_data": user_data.for_server(row, world),
            "description": _USER_DATA_NOTE + digest,
        }
    elif given["personality"]:
        fields["personality"] = _personality(given)
    request = SERVERS.action(id_of(row), "rebuild", fields, "2.57" if new_data else None)
    loses = "the rebuild erases the server's root disk"
    return Write(request, f"rebuild server {row.id}", loses=loses, erases=True)


def _change_password(row: Object) -> Write | None:
    password = row.properties.get("admin_pass")
    if "admin_pass" not in row.changed or not password or "image" in row.changed:
        return None
    request = SERVERS.action(id_of(row), "changePassword", {"adminPass": password})
    return Write(request, f"change the password of server {row.id}", settles=("admin_pass",))
