"""What a stack's snapshot keeps in the cloud: images of servers, and backups of volumes.

No template can name these types. The mark is the generated name.
"""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json
from heatproof.resources import links
from heatproof.resources.base import CloudType
from heatproof.resources.collections import BACKUPS, IMAGES, SERVERS, VOLUMES
from heatproof.resources.world import Refusal, Waiting, World, require


class _Copy(CloudType):
    """`properties["of"]` is the id of the original."""

    exported_as: str  # The key of Heat's `resource_data` that holds its id.

    def find(self, row: Object, world: World) -> list[str]:
        hits = world.search(self.collection, name=row.default_name)
        return [hit["id"] for hit in hits if hit["name"] == row.default_name]

    def delete_loses(self, row: Object) -> str | None:
        return f"the {self.collection.noun} that a snapshot took is deleted"


class ServerImage(_Copy):
    name = "Snapshot::Image"
    collection = IMAGES
    exported_as = "snapshot_image_id"

    def create(self, row: Object, world: World) -> Write | None:
        server = require(world, SERVERS, row.properties["of"])
        links.await_server(server)
        request = SERVERS.action(server["id"], "createImage", {"name": row.default_name}, "2.45")
        return Write(request, f"make an image of server {server['id']}", creates=True)

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply["image_id"])

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if server := world.get(SERVERS, row.properties["of"]):
            links.await_server(server)
        if (status := body["status"]) in ("queued", "saving", "uploading", "importing"):
            # Nova has finished, so no data is likely to come for an image that has none yet.
            raise Waiting(
                f"image {row.id} ({status})", patience_s=60.0 if status == "queued" else None
            )

    def failure(self, row: Object, body: Json) -> str | None:
        return None if body["status"] == "active" else f"image {row.id} is {body['status']}"


class VolumeBackup(_Copy):
    name = "Snapshot::Backup"
    collection = BACKUPS
    exported_as = "backup_id"

    def create(self, row: Object, world: World) -> Write | None:
        if any(not s.may_back_up for s in world.stack.snapshots if s.operation == row.snapshot):
            raise Refusal("the cloud has no volume backup service")
        volume = require(world, VOLUMES, row.properties["of"])
        links.await_volume(volume)
        request = BACKUPS.post({"volume_id": volume["id"], "name": row.default_name, "force": True})
        return Write(request, f"back up volume {volume['id']}", creates=True)

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if body["status"] in ("creating", "restoring", "deleting"):
            raise Waiting(f"backup {row.id} ({body['status']})")

    def failure(self, row: Object, body: Json) -> str | None:
        why = body.get("fail_reason") or body["status"]
        return None if body["status"] == "available" else f"backup {row.id} failed: {why}"

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        self.await_rest(row, body, world)
        if body["status"] == "error" and row.intent and "cinder-backup" in row.intent.message:
            return None  # With no backup service it holds nothing, and nobody can delete it.
        return super().delete(row, body, world)


COPY_TYPES = {kind.name: kind() for kind in (ServerImage, VolumeBackup)}
