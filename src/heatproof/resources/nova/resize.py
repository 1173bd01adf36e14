"""A server's resize.

It is confirmed only after the commit. Until then a rollback can revert it, whereas a second resize
could not make the root disk smaller again.
"""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json
from heatproof.resources.base import id_of
from heatproof.resources.collections import SERVERS
from heatproof.resources.world import World


def begin(row: Object, body: Json) -> Write | None:
    flavor = row.properties["flavor"]
    if "flavor" not in row.changed or body["flavor"].get("id") == flavor:
        return None
    request = SERVERS.action(id_of(row), "resize", {"flavorRef": flavor})
    return Write(request, f"resize server {row.id}", remember={"resizing": True}, releases=True)


def is_open(row: Object, body: Json) -> bool:
    """Whether a resize of ours awaits its confirmation."""
    return bool(body["status"] == "VERIFY_RESIZE" and row.data.get("resizing"))


def is_due(row: Object, world: World) -> bool:
    operation = world.operation
    return bool(operation.committed or operation.stopping or _ending(row))


def _ending(row: Object) -> str | None:
    sent = row.accepted
    return sent.does.split()[0] if sent and " the resize " in sent.does else None


def end(row: Object, body: Json, wanted: str | None) -> Write:
    """One that was sent is seen through: it shows nothing until it ends, and cannot be undone."""
    committed = row.committed.properties["flavor"] if row.committed else wanted
    verb = _ending(row) or ("confirm" if body["flavor"]["id"] in (wanted, committed) else "revert")
    request = SERVERS.action(id_of(row), f"{verb}Resize", None)
    return Write(request, f"{verb} the resize of server {row.id}", takes_s=60.0)
