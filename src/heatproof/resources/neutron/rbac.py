"""RBAC policies. One has no room for a mark, and Neutron allows no two that say the same."""

from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources import collections
from heatproof.resources.base import Mistakes, known
from heatproof.resources.neutron.base import NeutronType
from heatproof.resources.world import Missing, World
from heatproof.template.schema import UPDATE, String

_OBJECTS = {
    "network": collections.NETWORKS,
    "qos_policy": collections.QOS_POLICIES,
    "security_group": collections.SECURITY_GROUPS,
    "address_scope": collections.ADDRESS_SCOPES,
    "subnetpool": collections.SUBNET_POOLS,
}


def _object_id(properties: Properties, world: World) -> str:
    """`object_type` decides what a name means, so the engine cannot resolve it."""
    collection, value = _OBJECTS[properties["object_type"]], properties["object_id"]
    if world.ours(value) or world.get(collection, value):
        return str(value)
    ids = [hit["id"] for hit in world.search(collection, name=value) if hit["name"] == value]
    if len(ids) != 1:
        raise Missing(f"there is {'more than one' if ids else 'no'} {collection.noun} {value!r}")
    return str(ids[0])


class RBACPolicy(NeutronType):
    name = "OS::Neutron::RBACPolicy"
    collection = collections.RBAC_POLICIES
    properties = {
        "action": String(required=True, allowed=("access_as_shared", "access_as_external")),
        "object_id": String(required=True, doc="The name or id of the object."),
        "object_type": String(required=True, allowed=tuple(_OBJECTS)),
        "target_tenant": String(required=True, on_change=UPDATE, doc="A project's id, or `*`."),
        "tenant_id": String(),
    }
    unique = ("object_id", "action", "target_tenant")
    marked_by = None

    def mistakes(self, properties: Properties) -> Mistakes:
        kind = properties["object_type"]
        if properties["action"] == "access_as_external" and known(kind) and kind != "network":
            yield "action", "access_as_external is only for a network"

    def fields(self, row: Object, world: World) -> Properties:
        return {**super().fields(row, world), "object_id": _object_id(row.properties, world)}

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        return world.search(self.collection, object_id=_object_id(row.properties, world))

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return list(filter(known, [(seen or properties)["object_id"], properties["target_tenant"]]))
