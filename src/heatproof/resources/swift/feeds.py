"""`POLL_TEMP_URL`: a server's metadata, kept in an object that its guest polls.

The box writes the object when the server's own metadata changes, and each deployment does when its
run does. All write the whole of it, and look again afterwards, so the order is of no account.
Only the server's stack has the lease under which to do so, so other deployments are refused.
"""

import hashlib
import json
from datetime import UTC, datetime

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.requests import FED_BY, OBJECT_STORE, Read, Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType, id_of
from heatproof.resources.swift import boxes
from heatproof.resources.swift.base import fetch, path_of
from heatproof.resources.world import World

WITHDRAWN = "withdrawn_in"  # In a deployment's data: the operation that is deleting it.
_DEPLOYMENTS = ("OS::Heat::SoftwareDeployment", "OS::Heat::StructuredDeployment")


class Feed(boxes.Box):
    name = "metadata container"

    def fit(self, row: Object, want: Properties, same_owner: bool) -> int | None:
        """A name can be had only once, so such a container passes to the server's successor."""
        return super().fit(row, want, same_owner or "name" in want)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        if write := super().update(row, body, world):
            return write
        owners = [each for each in world.rows(("resource", row.resource)) if each.key == row.owner]
        if not owners:
            return None
        want = _whole(row, owners[0], world)
        return None if _published(row, world) == want else _put(row, want)


def part(properties: Properties) -> tuple[str, Properties]:
    given = properties.get("deployment_swift_data") or {}
    named = {"name": given["container"]} if given.get("container") else {}
    return Feed.name, named | {"object": given.get("object") or "metadata"}


def url(feed: Object) -> str:
    return boxes.temp_url(feed, "GET", feed.properties["object"])


def alias(server_id: str) -> str:
    return f"fed {hashlib.sha256(server_id.encode()).hexdigest()}"


def aliases(server: Object) -> tuple[str, ...]:
    given = server.properties
    asks = given.get("user_data_format", "SOFTWARE_CONFIG") == "SOFTWARE_CONFIG"
    polls = asks and given.get("software_config_transport") == "POLL_TEMP_URL"
    return (alias(server.id),) if server.id and polls and not server.external else ()


def closed_to_others(stack_name: str) -> str:
    return (
        f"uses POLL_TEMP_URL, which carries only the deployments of its own stack, {stack_name}; "
        "put the deployment there, or use a server with another software_config_transport"
    )


def why_closed(server_id: str, world: World) -> str | None:
    """If the server polls a feed of another stack's."""
    ours = world.ours(server_id)
    if ours and ours.alive and not ours.external:
        return None
    feeder = world.fetch(Read(FED_BY, server_id))
    return closed_to_others(feeder) if feeder and feeder != world.stack.name else None


def _feed_of(server: Object, world: World) -> Object | None:
    feed = boxes.box_of(server, world) if server.properties.get(boxes.WIRING) else None
    return feed if feed and feed.owner == server.key and Feed().read(feed, world) else None


def is_lost(server: Object, world: World) -> bool:
    """Its container was deleted, or has passed to its successor."""
    return boxes.WIRING in server.properties and _feed_of(server, world) is None


def of_server(deployment: Object, world: World) -> tuple[Object, Object] | None:
    """The deployment's server and that server's feed, if it polls Swift."""
    server = world.ours(deployment.properties["server"])
    feed = _feed_of(server, world) if server and server.alive else None
    return (server, feed) if server and feed else None


def publish(deployment: Object, world: World) -> Write | None:
    """The write that tells the deployment's server of its run, if it polls Swift and needs one."""
    if (found := of_server(deployment, world)) is None:
        return None
    server, feed = found
    want = _whole(feed, server, world)
    have = (_published(feed, world) or {}).get("deployments")
    return None if have == want["deployments"] else _put(feed, want)


def _whole(feed: Object, server: Object, world: World) -> dict[str, Json]:
    kind = world.kind(server)
    assert isinstance(kind, ResourceType)
    wired = replace(server, properties=server.properties | {boxes.WIRING: feed.id})
    own = json.loads(json.dumps(kind.metadata(wired, world)))
    return {**own, "deployments": _deployed_on(server, world)}


def _deployed_on(server: Object, world: World) -> list[Json]:
    runs = [
        row.data["run"]
        for type in _DEPLOYMENTS
        for row in (world.rows(("type", type)) if server.id else ())
        if row.alive and "run" in row.data and row.properties["server"] == server.id
        if row.data.get(WITHDRAWN) != world.operation.number
    ]
    configs = [
        run["config"] | {"creation_time": f"{datetime.fromtimestamp(run['at'], UTC):%FT%TZ}"}
        for run in runs
    ]
    configs.sort(key=lambda each: (each["name"] or "", each["creation_time"], each["id"]))
    return list(json.loads(json.dumps(configs)))


def _published(feed: Object, world: World) -> dict[str, Json] | None:
    reply = fetch(world, path_of(id_of(feed), feed.properties["object"]))
    return boxes.details_of(reply["text"]) if reply else None


def _put(feed: Object, metadata: Json) -> Write:
    path = path_of(id_of(feed), feed.properties["object"])
    return Write(Request(OBJECT_STORE, "PUT", path, metadata), "give the guest its metadata")
