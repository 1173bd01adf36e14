"""Networks and segments that an administrator maps onto the physical network."""

from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.steps import Claim
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes, attributes, known
from heatproof.resources.collections import SEGMENTS
from heatproof.resources.neutron.base import NAME, NeutronType
from heatproof.resources.neutron.network import Net
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, String

_TUNNELS = ("vxlan", "gre", "geneve")
_TYPES = ("local", "vlan", *_TUNNELS, "flat")
_SEGMENT = ("network_type", "physical_network", "segmentation_id")
_AS_NET = ("name", "admin_state_up", "dns_domain", "port_security_enabled", "tags", "tenant_id")


def _mistakes(properties: Properties) -> Mistakes:
    kind = properties["network_type"]
    if properties.get("segmentation_id") and kind in ("local", "flat"):
        yield "segmentation_id", f"a {kind} network has no segmentation_id"
    if properties.get("physical_network") and kind in ("local", *_TUNNELS):
        yield "physical_network", f"a {kind} network has no physical_network"


def _claims(properties: Properties) -> Iterable[Claim]:
    """With no id, Neutron picks a segment that is free."""
    key = [properties.get(each) for each in _SEGMENT]
    exclusive = is_known(key) and (key[0] == "flat" or key[2])
    return [Claim("segment", " ".join(map(str, filter(None, key))))] if exclusive else []


class ProviderNet(Net):
    name = "OS::Neutron::ProviderNet"
    properties = {
        **{key: Net.properties[key] for key in _AS_NET},
        "availability_zone_hints": List(on_change=UPDATE),
        "network_type": String(required=True, allowed=_TYPES, on_change=UPDATE),
        "physical_network": String(on_change=UPDATE),
        "segmentation_id": String(on_change=UPDATE),
        "router_external": Boolean(default=False, on_change=UPDATE),
        "shared": Boolean(default=True, on_change=UPDATE),
    }
    attributes = attributes("status", "subnets", segments=Net.attributes["segments"])
    renamed = {"router_external": "router:external", **{k: f"provider:{k}" for k in _SEGMENT}}
    unique = _SEGMENT

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from _mistakes(properties)
        if known(number := properties.get("segmentation_id", "")) and not number.isdecimal():
            yield "segmentation_id", "segmentation_id is not a number"

    def fields(self, row: Object, world: World) -> Properties:
        fields: dict[str, Json] = {k: v for k, v in super().fields(row, world).items() if v != ""}
        if number := fields.get("provider:segmentation_id"):
            fields["provider:segmentation_id"] = int(number)
        return fields

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return _claims(properties)


class Segment(NeutronType):
    name = "OS::Neutron::Segment"
    collection = SEGMENTS
    properties = {
        "name": NAME,
        "description": String(on_change=UPDATE),
        "network": String(required=True, refers_to="network"),
        "network_type": String(required=True, allowed=_TYPES),
        "physical_network": String(),
        "segmentation_id": Integer(minimum=1),
    }
    renamed = {"network": "network_id"}
    unique = _SEGMENT

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from _mistakes(properties)
        kind, number = properties["network_type"], properties.get("segmentation_id")
        if kind in ("flat", "vlan") and not properties.get("physical_network"):
            yield "network_type", f"a {kind} segment needs a physical_network"
        if kind == "vlan" and (number is None or (isinstance(number, int) and number > 4094)):
            yield "network_type", "a vlan segment needs a segmentation_id of at most 4094"

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return _claims(properties)
