"""Routers and their interfaces."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import (
    Mistakes,
    Release,
    ResourceType,
    at_most_one,
    attributes,
    exactly_one,
    id_of,
    known,
)
from heatproof.resources.collections import FLOATING_IPS, PORTS, ROUTERS, SUBNETS
from heatproof.resources.neutron import addresses
from heatproof.resources.neutron.base import (
    ADMIN_STATE_UP,
    NAME,
    TAGS,
    VALUE_SPECS,
    NeutronType,
    place_on_agents,
    ports_in_the_way,
    ports_where,
)
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.records import unchanged
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import UPDATE, Boolean, List, Map, String

ROUTE_OUT = "a route to the outside"  # What a floating IP awaits before it is bound.
GATEWAY = "gateway of subnet"
_WAY_OUT = "gateway of router"
_EXTERNAL = "external_gateway_info"


class Router(NeutronType):
    name = "OS::Neutron::Router"
    collection = ROUTERS
    properties = {
        "name": NAME,
        "admin_state_up": ADMIN_STATE_UP,
        "availability_zone_hints": List(on_change=UPDATE),
        "distributed": Boolean(),
        "external_gateway_info": Map(
            {
                "network": String(required=True, refers_to="network"),
                "enable_snat": Boolean(),
                "external_fixed_ips": List(
                    Map(
                        {
                            "ip_address": String(format="ip_addr"),
                            "subnet": String(refers_to="subnet"),
                        }
                    )
                ),
            },
            on_change=UPDATE,
        ),
        "ha": Boolean(),
        "l3_agent_id": String(on_change=UPDATE),
        "l3_agent_ids": List(String(), on_change=UPDATE),
        "tags": TAGS,
        "tenant_id": String(),
        "value_specs": VALUE_SPECS,
    }
    attributes = attributes(
        "admin_state_up", "external_gateway_info", "name", "status", "tenant_id"
    )
    not_sent = ("l3_agent_id", "l3_agent_ids")
    cleared = {"availability_zone_hints": [], "external_gateway_info": None}
    set_after_create = (*NeutronType.set_after_create, *not_sent)

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from super().mistakes(properties)
        yield from at_most_one(properties, "l3_agent_id", "l3_agent_ids")
        if properties.get("distributed") is True:
            yield from at_most_one(properties, "distributed", "l3_agent_id", "l3_agent_ids")

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT] if "external_gateway_info" in properties else []

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        gateway = properties.get("external_gateway_info")
        return subnets_of(gateway.get("network")) if isinstance(gateway, dict) else []

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        if given := fields.get("external_gateway_info"):
            gateway = {"network_id": given["network"]}
            if "enable_snat" in given:
                gateway["enable_snat"] = given["enable_snat"]
            if given.get("external_fixed_ips"):
                gateway["external_fixed_ips"] = [
                    {"subnet_id" if key == "subnet" else key: value for key, value in each.items()}
                    for each in given["external_fixed_ips"]
                ]
            fields["external_gateway_info"] = gateway
        return fields

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        have = (body["external_gateway_info"] or {}).get("network_id")
        want = (row.properties.get(_EXTERNAL) or {}).get("network")
        if want and not have:  # It is a link, and so is restored even if the template is the same.
            row = replace(row, changed=(*row.changed, _EXTERNAL))
        elif have and have != want and _EXTERNAL in row.changed:
            if not want and world.claimants(Claim(_WAY_OUT, id_of(row))):
                row = unchanged(row, _EXTERNAL)  # It is a RouterGateway's now.
            elif write := _unbind_all(id_of(row), world):
                return write
        agents = ROUTERS.url(id_of(row), "/l3-agents")
        return super().update(row, body, world) or place_on_agents(
            row, world, self.not_sent, agents, "l3-routers", "router_id"
        )

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        old, new = (each.get("external_gateway_info") for each in (row.properties, want))
        if old and not (isinstance(new, dict) and new.get("network") == old["network"]):
            yield "the router's external address is given up"

    def blocker(self, row: Object, world: World) -> str | None:
        return ports_in_the_way(interfaces_of(id_of(row), world))


def _unbind_all(router_id: str, world: World) -> Write | None:
    for floating_ip in world.search(FLOATING_IPS, router_id=router_id):
        if floating_ip["router_id"] == router_id and floating_ip["port_id"]:
            return links.unbind_own_floating_ip(floating_ip, world)
    return None


class RouterGateway(ResourceType):
    """A link between a router and an external network."""

    name = "OS::Neutron::RouterGateway"
    properties = {
        "router_id": String(required=True, refers_to="router"),
        "network": String(required=True, refers_to="network", old_names=("network_id",)),
    }
    is_link = True

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return subnets_of(properties.get("network"))

    def derived_id(self, properties: Properties) -> str | None:
        ends = properties.get("router_id"), properties.get("network")
        return "{}:{}".format(*ends) if known(*ends) else None

    def read(self, row: Object, world: World) -> Json:
        gateway = (world.get(ROUTERS, row.properties["router_id"]) or {}).get(_EXTERNAL)
        return gateway if gateway and gateway["network_id"] == row.properties["network"] else None

    def create(self, row: Object, world: World) -> Write | None:
        router, network = row.properties["router_id"], row.properties["network"]
        if require(world, ROUTERS, router)[_EXTERNAL] and not world.ours(router):
            raise Refusal(f"router {router} has a gateway already, and this stack did not set it")
        request = ROUTERS.put(router, {_EXTERNAL: {"network_id": network}})
        return Write(request, f"give router {router} a gateway on {network}", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [self.created_id(row, None)] if self.read(row, world) else []

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return [Claim(_WAY_OUT, router)] if known(router := properties.get("router_id", "")) else []

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        router = row.properties["router_id"]
        owner = world.ours(router)
        own = owner and not world.leaving(owner) and owner.properties.get(_EXTERNAL)
        if own and own["network"] == body["network_id"]:
            return None  # The router's own property asks for it.
        if not world.operation.committed and (write := _unbind_all(router, world)):
            return write
        request = ROUTERS.put(router, {_EXTERNAL: None})
        return Write(request, f"clear the gateway of router {router}", deletes=True)

    def delete_loses(self, row: Object) -> str | None:
        return "the router's external address is given up"


def interfaces_of(router_id: str, world: World) -> list[Json]:
    ports = ports_where(world, "device_id", router_id)
    return [port for port in ports if "interface" in port["device_owner"]]


class RouterInterface(ResourceType):
    """A link between a router and a subnet or port. Its two ends are its identity."""

    name = "OS::Neutron::RouterInterface"
    properties = {
        "router": String(required=True, refers_to="router", old_names=("router_id",)),
        "subnet": String(refers_to="subnet", old_names=("subnet_id",)),
        "port": String(refers_to="port", old_names=("port_id",)),
    }
    is_link = True

    def mistakes(self, properties: Properties) -> Mistakes:
        return exactly_one(properties, "subnet", "port")

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def derived_id(self, properties: Properties) -> str | None:
        router, (field, end) = properties.get("router"), _far_end(properties)
        return f"{router}:{field}={end}" if known(router, end) else None

    def read(self, row: Object, world: World) -> Json:
        router, (field, end) = row.properties["router"], _far_end(row.properties)
        if field == "port_id":
            port = world.get(PORTS, end)
            return port if port and port["device_id"] == router else None
        for port in interfaces_of(router, world):
            if end in subnet_ids(port):
                return port
        return None

    def create(self, row: Object, world: World) -> Write | None:
        field, end = _far_end(row.properties)
        thing, router = f"{field.removesuffix('_id')} {end}", row.properties["router"]
        if self.read(row, world):
            raise Refusal(f"{thing} is on router {router} already, and this stack did not add it")
        return Write(_change(row, "add"), f"add {thing} to router {router}", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [self.created_id(row, None)] if self.read(row, world) else []

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        field, end = _far_end(properties)
        kind = links.PORT if field == "port_id" else GATEWAY
        return [Claim(kind, end)] if known(end) else []

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return addresses.claims(seen["network_id"], seen["fixed_ips"])

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        return claim.kind == "address" or super().keeps(row, claim, want)

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        """A router cannot be on two subnets that overlap, as a subnet and its successor may."""
        yield from self.claims(row.properties, row.id)
        others = [] if body else interfaces_of(row.properties["router"], world)
        if not others:
            return
        field, end = _far_end(row.properties)
        ours = [end] if field == "subnet_id" else subnet_ids(world.get(PORTS, end))
        for port in others:
            for subnet_id in subnet_ids(port):
                if any(_overlap(subnet_id, each, world) for each in ours):
                    yield from (Claim(GATEWAY, subnet_id), Claim(links.PORT, port["id"]))

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        return _unbind_floating_ips(body, world) or Release.BY_DELETING

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        # In the clean-up, whatever is still bound is wanted.
        if not world.operation.committed and (write := _unbind_floating_ips(body, world)):
            return write
        does = f"remove port {body['id']} from router {row.properties['router']}"
        return Write(_change(row, "remove"), does, deletes=True)

    def delete_loses(self, row: Object) -> str | None:
        return "Neutron deletes the interface's port" if "port" in row.properties else None


def _unbind_floating_ips(interface: Json, world: World) -> Write | None:
    """Neutron keeps an interface for as long as a floating IP is reached through it."""
    subnets = set(subnet_ids(interface))
    for floating_ip in world.search(FLOATING_IPS, router_id=interface["device_id"]):
        port = floating_ip["port_id"] and world.get(PORTS, floating_ip["port_id"])
        if subnets.intersection(subnet_ids(port)):
            return links.unbind_own_floating_ip(floating_ip, world)
    return None


def subnet_ids(port: Json) -> list[str]:
    return [each["subnet_id"] for each in port["fixed_ips"]] if port else []


def _overlap(first_id: str, second_id: str, world: World) -> bool:
    subnets = [world.get(SUBNETS, each) for each in (first_id, second_id)]
    if not all(subnets):
        return False
    first, second = (Claim("CIDR", "", each["cidr"]) for each in subnets)
    return first.collides(second)


def _far_end(properties: Properties) -> tuple[str, Json]:
    key = "subnet" if properties.get("subnet") else "port"
    return f"{key}_id", properties.get(key)


def _change(row: Object, verb: str) -> Request:
    return change_interface(row.properties["router"], verb, dict([_far_end(row.properties)]))


def change_interface(router_id: str, verb: str, far_end: Json) -> Request:
    return Request("network", "PUT", ROUTERS.url(router_id, f"/{verb}_router_interface"), far_end)
