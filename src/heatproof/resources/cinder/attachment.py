"""A volume on a server. Its two ends are its identity."""

from collections.abc import Iterable
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.requests import Outcome
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import ResourceType, known
from heatproof.resources.collections import SERVERS, VOLUMES
from heatproof.resources.nova import disks
from heatproof.resources.world import Obstacle, Refusal, Waiting, World, require
from heatproof.template.schema import String

_FOLLOWED_S = 60.0  # For so long after a write, polls leave Nova alone until Cinder is at rest.


class VolumeAttachment(ResourceType):
    name = "OS::Cinder::VolumeAttachment"
    properties = {
        "instance_uuid": String(required=True, refers_to="server"),
        "volume_id": String(required=True, refers_to="volume"),
        "mountpoint": String(),
    }
    is_link = is_read_ahead_of_delete = True

    def derived_id(self, properties: Properties) -> str | None:
        ends = properties.get("instance_uuid"), properties.get("volume_id")
        return "{}:{}".format(*ends) if known(*ends) else None

    def physical_id(self, row: Object) -> str | None:
        return row.properties["volume_id"] if row.id else None

    def read(self, row: Object, world: World) -> Json:
        """The link exists from the moment Nova lists it until both services have dropped it."""
        server_id, volume_id = row.properties["instance_uuid"], row.properties["volume_id"]
        volume = world.get(VOLUMES, volume_id)
        if volume and row.id and row.intent and world.now < row.intent.ended_at + _FOLLOWED_S:
            links.await_volume(volume)
        server = world.get(SERVERS, server_id)
        if volume is None or server is None:
            return None
        in_nova, in_cinder = (
            volume_id in disks.flags(server),
            server_id in links.attached_to(volume),
        )
        if in_nova or in_cinder or row.id:
            links.await_volume(volume)
        if in_nova != in_cinder:
            raise Waiting(f"Nova and Cinder to agree on volume {volume_id}", patience_s=120.0)
        if not in_nova:
            return None
        device = next(a["device"] for a in volume["attachments"] if a["server_id"] == server_id)
        return {"id": volume_id, "serverId": server_id, "volumeId": volume_id, "device": device}

    def create(self, row: Object, world: World) -> Write | None:
        server = require(world, SERVERS, row.properties["instance_uuid"])
        volume = require(world, VOLUMES, row.properties["volume_id"])
        if self.read(row, world):
            raise Refusal(f"volume {volume['id']} is attached already, and not by this resource")
        write = links.attach_volume(server, volume, row.properties.get("mountpoint"))
        return replace(write, creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [self.created_id(row, None)] if self.read(row, world) else []

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        server_id, volume_id, device = map(properties.get, self.properties)
        if known(volume_id):
            yield Claim(links.VOLUME, str(volume_id), server_id if known(server_id) else "")
        if known(server_id, device):
            yield Claim(links.DEVICE, f"{device} of server {server_id}")

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        _, *device = self.claims(row.properties, row.id)
        given = row.properties
        return [links.volume_claim(given["volume_id"], given["instance_uuid"], world), *device]

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        server = require(world, SERVERS, body["serverId"])
        volume, holder = require(world, VOLUMES, body["volumeId"]), world.ours(server["id"])
        stuck = server["status"] in ("ERROR", "SOFT_DELETED") or (
            world.operation.committed and _cannot_detach(row, server, volume, world)
        )
        if stuck and holder and world.leaving(holder) and not world.retained(holder):
            raise Obstacle(holder, f"Nova will not detach volume {volume['id']} from it")
        return links.detach_volume(server, volume, deletes=True)


def _cannot_detach(row: Object, server: Json, volume: Json, world: World) -> bool:
    last = row.intent if row.intent and row.intent.operation == world.operation.number else None
    refused = last is not None and last.outcome in (Outcome.REFUSED, Outcome.CONFLICT)
    asleep = server["status"] in ("SUSPENDED", "RESCUE")
    return asleep or volume["status"].startswith("error") or (refused and not row.accepted)
