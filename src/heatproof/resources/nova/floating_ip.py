"""Nova's old floating IP types. As in Heat, it is Neutron that serves them."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import Attribute, attributes, known
from heatproof.resources.collections import FLOATING_IPS, NETWORKS, PORTS, SERVERS
from heatproof.resources.neutron.floating_ip import FloatingIP, FloatingIPAssociation, link_claims
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import String


def _field(name: str) -> Attribute:
    return Attribute(read=lambda row, body, world: body[name], follows=())


def external_network(world: World, remedy: str = "") -> str:
    external = world.search(NETWORKS, **{"router:external": "true"})
    if len(external) != 1:
        raise Refusal(f"there are {len(external)} external networks, and it takes just one{remedy}")
    return str(external[0]["id"])


def server_of(floating_ip: Json, world: World) -> str | None:
    port = floating_ip and floating_ip["port_id"] and world.get(PORTS, floating_ip["port_id"])
    return port["device_id"] if port else None


def first_address(server_id: str, world: World) -> tuple[str, str]:
    """The port and the address that a server's floating IP goes to."""
    listed = world.fetch(Read("compute", SERVERS.url(server_id, "/os-interface"))) or {}
    for each in listed.get("interfaceAttachments", ()):
        for address in (ip["ip_address"] for ip in each["fixed_ips"]):
            if ":" not in address:
                return each["port_id"], address
    raise Refusal(f"server {server_id} has no port with an IPv4 address")


class NovaFloatingIP(FloatingIP):
    name = "OS::Nova::FloatingIP"
    properties = {"pool": String(refers_to="network", doc="Without it, the one external network.")}
    attributes = attributes(ip=_field("floating_ip_address"), pool=_field("floating_network_id"))

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return subnets_of(properties.get("pool"))

    def fields(self, row: Object, world: World) -> Properties:
        pool = row.properties.get("pool") or external_network(world, "; name one in pool")
        return {"floating_network_id": pool}


class NovaFloatingIPAssociation(FloatingIPAssociation):
    name = "OS::Nova::FloatingIPAssociation"
    properties = {
        "floating_ip": String(required=True, refers_to="floating IP"),
        "server_id": String(required=True, refers_to="server"),
    }

    def derived_id(self, properties: Properties) -> str | None:
        ends = properties.get("floating_ip"), properties.get("server_id")
        return "{}:{}".format(*ends) if known(*ends) else None

    def read(self, row: Object, world: World) -> Json:
        floating_ip = world.get(FLOATING_IPS, row.properties["floating_ip"])
        return floating_ip if server_of(floating_ip, world) == row.properties["server_id"] else None

    def create(self, row: Object, world: World) -> Write | None:
        floating_ip = require(world, FLOATING_IPS, row.properties["floating_ip"])
        server = row.properties["server_id"]
        if self.read(row, world) and not (world.ours(floating_ip["id"]) or world.ours(server)):
            raise Refusal(f"floating IP {floating_ip['id']} was bound to it by another owner")
        write = links.bind_floating_ip(row, floating_ip, *first_address(server, world), world)
        return replace(write, creates=True)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return link_claims(properties.get("floating_ip"), None, None)

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return link_claims(None, seen["port_id"], seen["fixed_ip_address"])

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        """The address may have another floating IP, which this one takes the place of."""
        end = (None, None) if body else first_address(row.properties["server_id"], world)
        return link_claims(row.properties["floating_ip"], *end)

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        return want == row.properties or super().keeps(row, claim, want)
