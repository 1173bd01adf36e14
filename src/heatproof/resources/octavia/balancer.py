"""Load balancers and their listeners."""

from collections.abc import Iterable
from ipaddress import ip_address

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Attribute, Mistakes, attributes, known
from heatproof.resources.collections import LISTENERS, LOAD_BALANCERS, SUBNETS
from heatproof.resources.neutron import addresses
from heatproof.resources.octavia.base import ADMIN_STATE_UP, DESCRIPTION, NAME, Balanced
from heatproof.resources.records import unchanged
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Integer, List, String

PROTOCOL = String(
    required=True, allowed=("TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP")
)
PROTOCOL_PORT = Integer(required=True, minimum=1, maximum=65535)
PARTS_PROJECT = String(doc="Octavia gives it the project of its load balancer instead.")
_FOR_LIFE = Attribute(follows=())


class LoadBalancer(Balanced):
    name = "OS::Octavia::LoadBalancer"
    collection = LOAD_BALANCERS
    properties = {
        "admin_state_up": ADMIN_STATE_UP,
        "availability_zone": String(refers_to="load balancer zone"),
        "description": DESCRIPTION,
        "flavor": String(refers_to="load balancer flavor"),
        "name": NAME,
        "provider": String(),
        "tenant_id": String(),
        "vip_address": String(format="ip_addr"),
        "vip_subnet": String(required=True, refers_to="subnet"),
    }
    attributes = attributes(
        "pools",
        **dict.fromkeys(("flavor_id", "vip_address", "vip_port_id", "vip_subnet_id"), _FOR_LIFE),
    )
    renamed = {"flavor": "flavor_id", "tenant_id": "project_id", "vip_subnet": "vip_subnet_id"}

    def balancer_id(self, row: Object, world: World) -> str | None:
        return row.id

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return [*super().needs(properties, seen), *([seen["vip_network_id"]] if seen else [])]

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        """A port's claim names the network, which is known only once the subnet has been read."""
        address, subnet = properties.get("vip_address"), properties.get("vip_subnet")
        if known(address, subnet):
            yield Claim("address", f"{ip_address(str(address))} on subnet {subnet}")

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return addresses.claims(seen["vip_network_id"], [{"ip_address": seen["vip_address"]}])

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        if body is None and (address := row.properties.get("vip_address")):
            yield from self.claims(row.properties, None)
            if subnet := world.get(SUBNETS, row.properties["vip_subnet"]):
                yield from addresses.claims(subnet["network_id"], [{"ip_address": address}])

    def delete_loses(self, row: Object) -> str | None:
        return None if row.properties.get("vip_address") else "its address is given up"


class Listener(Balanced):
    name = "OS::Octavia::Listener"
    collection = LISTENERS
    properties = {
        "admin_state_up": ADMIN_STATE_UP,
        "allowed_cidrs": List(String(format="net_cidr"), on_change=UPDATE),
        "connection_limit": Integer(default=-1, minimum=-1, on_change=UPDATE),
        "default_pool": String(on_change=UPDATE, refers_to="pool"),
        "default_tls_container_ref": String(on_change=UPDATE),
        "description": DESCRIPTION,
        "loadbalancer": String(required=True, refers_to="load balancer"),
        "name": NAME,
        "protocol": PROTOCOL,
        "protocol_port": PROTOCOL_PORT,
        "sni_container_refs": List(on_change=UPDATE),
        "tenant_id": PARTS_PROJECT,
    }
    attributes = attributes("default_pool_id", "loadbalancers")
    parents = (("loadbalancer", LOAD_BALANCERS),)
    renamed = {
        "default_pool": "default_pool_id",
        "loadbalancer": "loadbalancer_id",
        "tenant_id": "project_id",
    }
    cleared = {"allowed_cidrs": [], "default_tls_container_ref": None, "sni_container_refs": []}

    def mistakes(self, properties: Properties) -> Mistakes:
        key = "default_tls_container_ref"
        if properties["protocol"] == "TERMINATED_HTTPS" and key not in properties:
            yield "protocol", f"TERMINATED_HTTPS needs a {key}"

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        if "sni_container_refs" in fields:
            fields["sni_container_refs"] = list(filter(None, fields["sni_container_refs"]))
        return {"default_pool_id": None, **fields} if row.id else fields

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        """A default pool that this resource never named is there by the pool's own `listener`."""
        named = [each.get("default_pool") for each in row.past]
        if "default_pool" not in row.properties and body["default_pool_id"] not in named:
            row = unchanged(row, "default_pool")
        return super().update(row, body, world)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        key = [properties.get(each) for each in ("protocol", "protocol_port", "loadbalancer")]
        if all(key) and is_known(key):
            protocol, port, balancer = key
            carrier = "UDP" if protocol == "UDP" else "TCP"
            yield Claim(f"{carrier} port", f"{port} of load balancer {balancer}")
