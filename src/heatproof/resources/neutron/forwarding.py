"""Port forwarding: one port of a floating IP, sent to a fixed address."""

from collections.abc import Hashable, Iterable

from heatproof.model.objects import Object
from heatproof.model.steps import Claim
from heatproof.model.values import Properties, is_known
from heatproof.resources.collections import FLOATING_IPS, Collection
from heatproof.resources.neutron.base import InnerType
from heatproof.resources.neutron.router import ROUTE_OUT
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Integer, String

_PROTOCOLS = ("tcp", "udp", "icmp", "icmp6", "sctp", "dccp")


class PortForward(InnerType):
    name = "OS::Neutron::FloatingIPPortForward"
    collection = Collection(
        "port forwarding", "network", "/port_forwardings", "port_forwarding", "port_forwardings"
    )
    properties = {
        "floating_ip": String(required=True, refers_to="floating IP"),
        "external_port": Integer(required=True, minimum=1, maximum=65535, on_change=UPDATE),
        "internal_ip_address": String(required=True, format="ip_addr", on_change=UPDATE),
        "internal_port": String(required=True, refers_to="port", on_change=UPDATE),
        "internal_port_number": Integer(
            minimum=1, maximum=65535, on_change=UPDATE, doc="Without it, `external_port`."
        ),
        "protocol": String(required=True, allowed=_PROTOCOLS, on_change=UPDATE),
    }
    parent = ("floating_ip", FLOATING_IPS)
    renamed = {"internal_port": "internal_port_id", "internal_port_number": "internal_port"}
    unique = (
        "external_port",
        "internal_port",
        "internal_port_number",
        "internal_ip_address",
        "protocol",
    )
    is_link = True

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def fields(self, row: Object, world: World) -> Properties:
        fields = {"internal_port": row.properties["external_port"], **super().fields(row, world)}
        return fields | ({"protocol": "ipv6-icmp"} if fields["protocol"] == "icmp6" else {})

    def compared(self, row: Object) -> list[str]:
        names = super().compared(row)
        return [*names, "internal_port"] if "external_port" in names else names

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        """Neither side's port can be in two forwardings."""
        outer = properties.get("external_port")
        inner = properties.get("internal_port_number", outer)
        sides = (
            (properties.get("floating_ip"), outer),
            (properties.get("internal_port"), properties.get("internal_ip_address"), inner),
        )
        keys = [[*side, properties.get("protocol")] for side in sides]
        return [Claim("forwarded port", " ".join(map(str, key))) for key in keys if is_known(key)]
