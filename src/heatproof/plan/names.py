"""Resolves the names in a resource's properties to ids."""

import re

from heatproof.model.values import Json
from heatproof.plan.context import View
from heatproof.resources.collections import (
    BALANCER_ZONES,
    DOMAINS,
    KEYPAIRS,
    SECURITY_GROUPS,
    SUBNETS,
    USERS,
    Collection,
    Referenced,
)
from heatproof.resources.world import Missing

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_IN_DOMAIN = re.compile(r"(.+)\{(.+)\}")  # Keystone's names are unique only in a domain.


def name_key(collection: Collection, value: str) -> str:
    return f"{collection.noun}/{value}"


def resolve(collection: Collection, value: str, earlier: dict[str, str], world: View) -> str:
    """`earlier` is what names meant to the object that is being considered."""
    before = earlier.get(name_key(collection, value))
    if before and (collection.pinned or before == value):
        return before
    if row := world.ours(value):
        kind = world.kind(row)
        if not kind.id_is_name or kind.collection is collection:  # Others may share its name.
            return value
    looks_like_id = bool(_ID.fullmatch(value))
    if collection in (KEYPAIRS, BALANCER_ZONES):  # The name is the id.
        if world.get(collection, value) is None:
            raise Missing(f"there is no {collection.noun} named {value!r}")
        return value
    if isinstance(collection, Referenced):
        if (found := world.get(collection, value)) is None:
            raise Missing(f"there is no {collection.noun} with the reference {value!r}")
        return str(found[f"{collection.listing[:-1]}_ref"])
    # A member may use the subnets of an external network without being shown them.
    if looks_like_id and (collection in (SUBNETS, USERS) or world.get(collection, value)):
        return value
    name, filters = value, {}
    if collection.service == "identity" and not looks_like_id:
        if qualified := _IN_DOMAIN.fullmatch(value):
            name, filters = qualified[1], {"domain_id": resolve(DOMAINS, qualified[2], {}, world)}
        elif re.fullmatch(r"[\w-]+", value) and world.get(collection, value):
            return value  # Its ids take any form, such as "default".
    listed = world.search(
        collection, **({"name": name} if collection.filters_by_name else {}), **filters
    )
    ids = [hit["id"] for hit in listed if str(hit["id"]) == value]
    ids = ids or [hit["id"] for hit in _named(collection, name, listed, world)]
    if len(ids) > 1:  # While one of ours is being replaced, its name means its successor.
        ids = [id for id in ids if not ((row := world.ours(id)) and world.superseded(row))] or ids
    if before in ids or len(ids) == 1:
        return str(before if before in ids else ids[0])
    if ids:
        raise Missing(
            f"{len(ids)} {collection.noun}s are named {value!r}; "
            f"give the id of one: {', '.join(ids[:4])}"
        )
    if (
        not looks_like_id
        and collection.pinned
        and collection.service == "compute"
        and world.get(collection, value)
    ):
        return value  # A flavor that is private or retired is in no list.
    raise Missing(f"there is no {collection.noun} named {value!r}")


def _named(collection: Collection, value: str, listed: list[Json], world: View) -> list[Json]:
    hits = [hit for hit in listed if value == hit.get("name", hit.get("floating_ip_address"))]
    if collection is SECURITY_GROUPS:  # An administrator sees every project's "default".
        return [hit for hit in hits if hit.get("project_id") == world.project_id] or hits
    return hits
