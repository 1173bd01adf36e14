"""The name and id of a stack, root or nested. They follow from its path."""

import base64
import uuid

from heatproof.model.stacks import Stack
from heatproof.template.definitions import StackIdentity


def identity_inside(outer: StackIdentity, resource: str) -> StackIdentity:
    id = uuid.uuid5(uuid.NAMESPACE_OID, f"{outer.id}/{resource}")
    short = base64.b32encode(id.bytes).decode()[:12].lower()
    return StackIdentity(
        f"{outer.name}-{resource}-{short}", str(id), outer.project_id, outer.region
    )


def identity_at(root: Stack, path: str) -> StackIdentity:
    identity = StackIdentity(root.name, root.id, root.place.project_id, root.place.region)
    for step in path.split("/") if path else ():
        identity = identity_inside(identity, step)
    return identity
