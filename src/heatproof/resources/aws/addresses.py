"""Elastic IPs, which are floating IPs on the cloud's one external network."""

from collections.abc import Hashable, Iterable

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import UNKNOWN, Json, Properties
from heatproof.resources import links
from heatproof.resources.aws.translated import Translated, renamed
from heatproof.resources.aws.vpc import close_gateway, open_gateway, router_of
from heatproof.resources.base import Attribute, Mistakes, attributes, exactly_one, id_of, known
from heatproof.resources.collections import FLOATING_IPS, PORTS, ROUTERS
from heatproof.resources.comparing import SAME, Pair
from heatproof.resources.neutron.floating_ip import FloatingIP, FloatingIPAssociation, link_claims
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.neutron.router import ROUTE_OUT, interfaces_of, subnet_ids
from heatproof.resources.nova.floating_ip import (
    NovaFloatingIPAssociation,
    external_network,
    first_address,
    server_of,
)
from heatproof.resources.world import World, require
from heatproof.template.schema import UPDATE, String


class ElasticIp(FloatingIP):
    name = "AWS::EC2::EIP"
    properties = {
        "InstanceId": String(on_change=UPDATE, refers_to="server"),
        "Domain": String(allowed=("vpc",), doc="Has no effect, as in Heat."),
    }
    attributes = attributes(AllocationId=Attribute(read=lambda row, *_: row.id, follows=()))
    not_sent = ("InstanceId", "Domain")

    def reference(self, row: Object) -> Json:
        return row.seen["floating_ip_address"] if row.seen else UNKNOWN

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [*subnets_of("outside"), *([ROUTE_OUT] if properties.get("InstanceId") else [])]

    def fields(self, row: Object, world: World) -> Properties:
        return {"floating_network_id": external_network(world)}

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        return {"server": row.properties.get("InstanceId")}

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        wanted = row.properties.get("InstanceId")
        earlier = {each.get("InstanceId") for each in row.past} - {None}
        if not (wanted or earlier) or (bound_to := server_of(body, world)) == wanted:
            return None
        if wanted:
            return links.bind_floating_ip(row, body, *first_address(wanted, world), world)
        taken_over = world.claimants(Claim(links.FLOATING_IP, id_of(row)))
        return links.unbind_floating_ip(body) if bound_to in earlier and not taken_over else None

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        wanted = row.properties.get("InstanceId")
        return {
            "InstanceId": Pair(wanted, server_of(body, world), is_link=True) if wanted else SAME
        }

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return link_claims(id, None, None) if properties.get("InstanceId") else ()

    def acquired(self, seen: Json) -> Iterable[Claim]:
        on_port = link_claims(None, seen["port_id"], seen["fixed_ip_address"])
        return [*super().acquired(seen), *on_port]

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        server = row.properties.get("InstanceId")
        if not server or not body:
            return ()
        bound = server_of(body, world) == server
        return link_claims(row.id, *((None, None) if bound else first_address(server, world)))

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        if claim.kind == links.FLOATING_IP_ON_PORT:
            return bool(want.get("InstanceId") == row.data.get("server"))
        return super().keeps(row, claim, want)


class ElasticIpAssociation(Translated):
    """As in Heat, it gives a VPC's own router the gateway that the address needs."""

    name = "AWS::EC2::EIPAssociation"
    inner = NovaFloatingIPAssociation()
    _on_port = FloatingIPAssociation()
    properties = {
        "EIP": String(format="ip_addr", refers_to="floating IP"),
        "AllocationId": String(refers_to="floating IP"),
        "InstanceId": String(refers_to="server"),
        "NetworkInterfaceId": String(refers_to="port"),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from exactly_one(properties, "EIP", "AllocationId")
        if not properties.get("InstanceId") and properties.get("EIP"):
            yield "EIP", "EIP needs InstanceId"
        elif not properties.get("InstanceId") and not properties.get("NetworkInterfaceId"):
            yield None, "one of InstanceId, NetworkInterfaceId is required"

    def inner_for(self, given: Properties) -> FloatingIPAssociation:
        return self._on_port if "port_id" in self.translate(given) else self.inner

    def translate(self, given: Properties) -> Properties:
        if given.get("NetworkInterfaceId") and not given.get("EIP"):
            return renamed(given, floatingip_id="AllocationId", port_id="NetworkInterfaceId")
        address = "EIP" if given.get("EIP") else "AllocationId"
        return renamed(given, floating_ip=address, server_id="InstanceId")

    def physical_id(self, row: Object) -> str | None:
        by_address = row.seen and row.properties.get("EIP")
        given = (
            row.seen["floating_ip_address"] if by_address else row.properties.get("AllocationId")
        )
        return given if row.id and known(given) else row.id

    def create(self, row: Object, world: World) -> Write | None:
        given = self.translate(row.properties)
        port_id = given.get("port_id") or first_address(given["server_id"], world)[0]
        port = require(world, PORTS, port_id)
        router = router_of(port["network_id"], world)
        if router and not router["external_gateway_info"]:
            routed = {id for each in interfaces_of(router["id"], world) for id in subnet_ids(each)}
            if routed.intersection(subnet_ids(port)):
                address = given.get("floatingip_id") or given["floating_ip"]
                network = require(world, FLOATING_IPS, address)["floating_network_id"]
                return open_gateway(router["id"], network, opened=router["id"])
        return super().create(row, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        if "opened" in row.data:  # It is not gone until `undo_links` has had its turn.
            return links.give_back_floating_ip(row, body, world)
        return super().delete(row, body, world)

    def undo_links(self, row: Object, world: World) -> Write | None:
        router = "opened" in row.data and world.get(ROUTERS, row.data["opened"])
        if not router or not router["external_gateway_info"] or not world.operation.committed:
            return None
        hits = world.search(FLOATING_IPS, router_id=router["id"])
        in_use = any(hit["router_id"] == router["id"] for hit in hits)
        return None if in_use else close_gateway(router["id"])

    undo_groundwork = undo_links
