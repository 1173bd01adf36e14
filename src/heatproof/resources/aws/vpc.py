"""A VPC is a network and a router of the same name, and a route table is a further router.

A subnet is on the VPC's own router until an association moves it to a route table.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, Unknown
from heatproof.resources.aws.instance_schema import NO_EFFECT, PAIRS
from heatproof.resources.aws.translated import Translated, renamed
from heatproof.resources.base import Attribute, ResourceType, attributes, id_of, known
from heatproof.resources.collections import NETWORKS, ROUTERS, SUBNETS
from heatproof.resources.neutron.base import NeutronType, ports_where
from heatproof.resources.neutron.network import Net, Subnet
from heatproof.resources.neutron.router import (
    GATEWAY,
    ROUTE_OUT,
    Router,
    RouterInterface,
    change_interface,
    subnet_ids,
)
from heatproof.resources.nova.floating_ip import external_network
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import List, String

_TAGS = List(PAIRS, doc=NO_EFFECT)
_VPC_ID = String(required=True, refers_to="network")
_EXTERNAL = "external_gateway_info"


def router_of(network_id: str, world: World) -> Json:
    """A VPC's own router. A network that is no VPC has none."""
    if (network := world.get(NETWORKS, network_id)) is None:
        return None
    if (vpc := world.ours(network_id)) and vpc.properties.get("$router"):
        return world.get(ROUTERS, vpc.properties["$router"])
    name, project = network["name"], network["project_id"]
    hits = world.search(ROUTERS, name=name) if name else []
    routers = [hit for hit in hits if (hit["name"], hit["project_id"]) == (name, project)]
    if len(routers) > 1:
        raise Refusal(f"{len(routers)} routers have the name of the VPC's network, {name!r}")
    return routers[0] if routers else None


def open_gateway(router_id: str, network_id: str, **remember: Json) -> Write:
    request = ROUTERS.put(router_id, {_EXTERNAL: {"network_id": network_id}})
    does = f"give router {router_id} a gateway on {network_id}"
    return Write(request, does, router_id, remember, shows=ROUTERS.item(router_id))


def close_gateway(router_id: str) -> Write:
    request, does = ROUTERS.put(router_id, {_EXTERNAL: None}), f"clear the gateway of {router_id}"
    return Write(request, does, router_id, shows=ROUTERS.item(router_id))


def _routers_on(subnet: Json, world: World) -> list[str]:
    return [
        port["device_id"]
        for port in ports_where(world, "network_id", subnet["network_id"])
        if "interface" in port["device_owner"] and subnet["id"] in subnet_ids(port)
    ]


def _join_own_router(subnet: Json, but: Object, world: World) -> Write | None:
    """Unless a router has the subnet, or a resource other than `but` is to give it one."""
    holders = world.holders(Claim(GATEWAY, subnet["id"]))
    if any(each.alive and each.key != but.key for each in holders):
        return None
    if not (router := router_of(subnet["network_id"], world)) or _routers_on(subnet, world):
        return None
    request = change_interface(router["id"], "add", {"subnet_id": subnet["id"]})
    return Write(request, f"add subnet {subnet['id']} to router {router['id']}", router["id"])


def _leave_own_router(subnet: Json, world: World) -> Write | None:
    router = router_of(subnet["network_id"], world)
    if not router or router["id"] not in _routers_on(subnet, world):
        return None
    request = change_interface(router["id"], "remove", {"subnet_id": subnet["id"]})
    does = f"remove subnet {subnet['id']} from router {router['id']}"
    return Write(request, does, router["id"], releases=True)


class VpcRouter(Router):
    """The part that a VPC has besides its network. No template can name it."""

    name = "VPC router"

    def parts_of(self, owner: Object, want: Properties, world: World) -> list[str]:
        return [router["id"]] if (router := router_of(id_of(owner), world)) else []


class Vpc(NeutronType):
    name = "AWS::EC2::VPC"
    collection = NETWORKS
    properties = {
        "CidrBlock": String(doc=NO_EFFECT),
        "InstanceTenancy": String(
            default="default", allowed=("default", "dedicated"), doc=NO_EFFECT
        ),
        "Tags": _TAGS,
    }
    takes_users_along = True
    blocker = Net.blocker

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        return [(VpcRouter.name, {})]

    def wire(self, properties: Properties, part_ids: list[str | None]) -> Properties:
        return {**properties, "$router": part_ids[0]}

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return filter(known, [properties.get("$router", "")])

    def fields(self, row: Object, world: World) -> Properties:
        """Other stacks, and Heat, find the router by the name."""
        if not row.properties["$router"]:
            raise Refusal("policy forbids creating the VPC's router")
        return {"name": require(world, ROUTERS, row.properties["$router"])["name"]}

    def compared(self, row: Object) -> list[str]:
        return ["name"]


class AwsSubnet(Translated):
    name = "AWS::EC2::Subnet"
    inner = Subnet()
    properties = {
        "VpcId": _VPC_ID,
        "CidrBlock": String(required=True, format="net_cidr"),
        "AvailabilityZone": String(doc="Only given back as the attribute, as in Heat."),
        "Tags": _TAGS,
    }
    attributes = attributes(
        AvailabilityZone=Attribute(read=lambda row, *_: row.properties.get("AvailabilityZone"))
    )

    def translate(self, given: Properties) -> Properties:
        place = renamed(given, network="VpcId", cidr="CidrBlock")
        return {"ip_version": 4, "dns_nameservers": [], **place}

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return _join_own_router(body, row, world) or super().update(row, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        return _leave_own_router(body, world) or super().delete(row, body, world)


def _tables_of(vpc: Json) -> Hashable:
    return "route tables", vpc if isinstance(vpc, str | Unknown) else None


class RouteTable(NeutronType):
    name = "AWS::EC2::RouteTable"
    collection = ROUTERS
    properties = {"VpcId": _VPC_ID, "Tags": _TAGS}
    not_sent = tuple(properties)
    blocker = Router.blocker

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [_tables_of(properties.get("VpcId"))]

    def first_fields(self, row: Object, world: World) -> Properties:
        """It has a way out if the VPC's own router has."""
        gateway = (router_of(row.properties["VpcId"], world) or {}).get(_EXTERNAL)
        way_out = {_EXTERNAL: {"network_id": gateway["network_id"]}} if gateway else {}
        return {"name": row.default_name, **way_out}


class SubnetRouteTableAssociation(Translated):
    name = "AWS::EC2::SubnetRouteTableAssociation"
    inner = RouterInterface()
    properties = {
        "RouteTableId": String(required=True, refers_to="router"),
        "SubnetId": String(required=True, refers_to="subnet"),
    }

    def translate(self, given: Properties) -> Properties:
        return renamed(given, router="RouteTableId", subnet="SubnetId")

    def create(self, row: Object, world: World) -> Write | None:
        subnet = require(world, SUBNETS, row.properties["SubnetId"])
        return _leave_own_router(subnet, world) or super().create(row, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """It is not gone until `undo_links` has had its turn."""
        write = super().delete(row, body, world)
        return write and replace(write, deletes=False)

    def undo_links(self, row: Object, world: World) -> Write | None:
        ours = world.ours(row.properties["SubnetId"])
        if ours and world.leaving(ours) and not world.retained(ours):
            return None
        subnet = world.get(SUBNETS, row.properties["SubnetId"])
        return _join_own_router(subnet, row, world) if subnet else None

    undo_groundwork = undo_links


class InternetGateway(ResourceType):
    """It makes nothing, as in Heat: the attachment does the work."""

    name = "AWS::EC2::InternetGateway"
    properties = {"Tags": _TAGS}


class VpcGatewayAttachment(ResourceType):
    """Gives each of the template's route tables in the VPC a gateway on the external network."""

    name = "AWS::EC2::VPCGatewayAttachment"
    properties = {
        "VpcId": _VPC_ID,
        "InternetGatewayId": String(doc=NO_EFFECT),
        "VpnGatewayId": String(doc=NO_EFFECT),
    }
    is_link = True

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [_tables_of(properties.get("VpcId"))]

    def derived_id(self, properties: Properties) -> str | None:
        return f"{vpc}:gateway" if known(vpc := properties.get("VpcId")) else None

    def _routers(self, row: Object, world: World, *, leaving_too: bool) -> list[Json]:
        tables = [
            table
            for table in world.rows(("type", RouteTable.name))
            if table.alive and table.id and not table.surplus and not table.external
            if table.ancestors == row.ancestors
            if table.properties["VpcId"] == row.properties["VpcId"]
            if leaving_too or not world.leaving(table)
        ]
        return list(filter(None, (world.get(ROUTERS, id_of(table)) for table in tables)))

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        for router in self._routers(row, world, leaving_too=False):
            if not router[_EXTERNAL]:
                return open_gateway(router["id"], external_network(world))
        return None

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        routers = self._routers(row, world, leaving_too=True)
        return next((close_gateway(each["id"]) for each in routers if each[_EXTERNAL]), None)

    def delete_loses(self, row: Object) -> str | None:
        return "the route tables' external addresses are given up"
