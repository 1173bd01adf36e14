"""Floating IPs, and their link to a port."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import (
    Attribute,
    Mistakes,
    Release,
    ResourceType,
    attributes,
    id_of,
    known,
)
from heatproof.resources.collections import FLOATING_IPS
from heatproof.resources.comparing import SAME, Pair
from heatproof.resources.neutron.base import NeutronType
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.neutron.router import ROUTE_OUT
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import UPDATE, Map, String


def link_claims(floating_ip_id: Json, port_id: Json, address: Json) -> list[Claim]:
    claims = [Claim(links.FLOATING_IP, floating_ip_id)] if known(floating_ip_id) else []
    if known(port_id):
        claims.append(Claim(links.FLOATING_IP_ON_PORT, port_id, address if known(address) else ""))
    return claims


def is_bound(floating_ip: Json, port_id: str, address: str | None) -> bool:
    on_port = floating_ip is not None and floating_ip["port_id"] == port_id
    return on_port and (not address or floating_ip["fixed_ip_address"] == address)


class FloatingIP(NeutronType):
    name = "OS::Neutron::FloatingIP"
    collection = FLOATING_IPS
    properties = {
        "floating_network": String(
            required=True, refers_to="network", old_names=("floating_network_id",)
        ),
        "floating_subnet": String(refers_to="subnet"),
        "floating_ip_address": String(format="ip_addr"),
        "port_id": String(on_change=UPDATE, refers_to="port"),
        "fixed_ip_address": String(on_change=UPDATE, format="ip_addr"),
        "dns_domain": String(on_change=UPDATE, format="dns_domain"),
        "dns_name": String(on_change=UPDATE, format="rel_dns_name"),
        "value_specs": Map(default={}),
    }
    attributes = attributes(
        "fixed_ip_address",
        "port_id",
        "router_id",
        **dict.fromkeys(
            ("floating_ip_address", "floating_network_id", "tenant_id"), Attribute(follows=())
        ),
    )
    renamed = {"floating_network": "floating_network_id", "floating_subnet": "subnet_id"}
    not_sent = ("port_id", "fixed_ip_address")
    cleared = {"dns_domain": "", "dns_name": ""}

    def mistakes(self, properties: Properties) -> Mistakes:
        if properties.get("fixed_ip_address") and not properties.get("port_id"):
            yield "fixed_ip_address", "fixed_ip_address needs port_id"

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        route = [ROUTE_OUT] if properties.get("port_id") else []
        return [*subnets_of(properties.get("floating_network")), *route]

    def fields(self, row: Object, world: World) -> Properties:
        link = {key: row.properties[key] for key in self.not_sent if key in row.properties}
        return {
            key: value for key, value in (super().fields(row, world) | link).items() if value != ""
        }

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        port_id, address = row.properties.get("port_id"), row.properties.get("fixed_ip_address")
        if port_id and not is_bound(body, port_id, address):
            return links.bind_floating_ip(row, body, port_id, address, world)
        bound_by_us = body["port_id"] and any(p.get("port_id") == body["port_id"] for p in row.past)
        if (
            not port_id
            and bound_by_us
            and not links.taken_over(row, id_of(row), body["port_id"], world)
        ):
            return links.unbind_floating_ip(body)
        return super().update(row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs = super().compare(row, body, world) | dict.fromkeys(self.not_sent, SAME)
        for key in filter(row.properties.get, self.not_sent):
            if row.properties[key] != body[key]:
                return pairs | {key: Pair(row.properties[key], body[key], is_link=True)}
        return pairs

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        if properties.get("port_id"):
            yield from link_claims(id, properties["port_id"], properties.get("fixed_ip_address"))
        if known(address := properties.get("floating_ip_address")):
            yield Claim("floating address", str(address))

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return [Claim("floating address", seen["floating_ip_address"])]

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        return claim.kind == "floating address" or super().keeps(row, claim, want)

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return claim.kind != "floating address"

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        if not self.can_release(row, claim, body):
            return Release.BY_DELETING
        on_port = claim.kind == links.FLOATING_IP_ON_PORT and body["port_id"] == claim.scope
        if on_port and not links.taken_over(row, id_of(row), claim.scope, world):
            return links.unbind_floating_ip(body)
        return None  # Binding it to another port moves it in one write.

    def delete_loses(self, row: Object) -> str | None:
        address = (row.seen or {}).get("floating_ip_address")
        return f"the address {address} is given up" if address else None


class FloatingIPAssociation(ResourceType):
    name = "OS::Neutron::FloatingIPAssociation"
    properties = {
        "floatingip_id": String(required=True, refers_to="floating IP"),
        "port_id": String(required=True, refers_to="port"),
        "fixed_ip_address": String(format="ip_addr"),
    }
    is_link = True

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def derived_id(self, properties: Properties) -> str | None:
        ends = properties.get("floatingip_id"), properties.get("port_id")
        return "{}:{}".format(*ends) if known(*ends) else None

    def read(self, row: Object, world: World) -> Json:
        floating_ip = world.get(FLOATING_IPS, row.properties["floatingip_id"])
        address = row.properties.get("fixed_ip_address")
        return floating_ip if is_bound(floating_ip, row.properties["port_id"], address) else None

    def create(self, row: Object, world: World) -> Write | None:
        floating_ip = require(world, FLOATING_IPS, row.properties["floatingip_id"])
        port_id = row.properties["port_id"]
        ours = world.ours(floating_ip["id"]) or world.ours(port_id)
        if floating_ip["port_id"] == port_id and not ours:
            raise Refusal(
                f"floating IP {floating_ip['id']} was bound to this port by another owner"
            )
        address = row.properties.get("fixed_ip_address")
        return replace(
            links.bind_floating_ip(row, floating_ip, port_id, address, world), creates=True
        )

    def find(self, row: Object, world: World) -> list[str]:
        return [self.created_id(row, None)] if self.read(row, world) else []

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return link_claims(*map(properties.get, self.properties))

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        return links.give_back_floating_ip(row, body, world, deletes=True)
