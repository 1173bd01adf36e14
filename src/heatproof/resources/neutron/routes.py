"""A router's static routes. Each is a link: "ROUTER DESTINATION NEXTHOP"."""

from collections.abc import Hashable, Iterable
from ipaddress import ip_address, ip_network

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.values import Json, Properties
from heatproof.resources.base import known
from heatproof.resources.collections import ROUTERS, SUBNETS
from heatproof.resources.link_sets import LinkSet, listed
from heatproof.resources.neutron.router import ROUTE_OUT, interfaces_of, subnet_ids
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, List, Map, Property, String

_ROUTER = String(required=True, refers_to="router")
_ROUTE: dict[str, Property] = {
    "destination": String(required=True, format="net_cidr"),
    "nexthop": String(required=True, format="ip_addr"),
}


def _links(router: Json, routes: list[Json]) -> list[str]:
    return [
        f"{router} {ip_network(each['destination'], False)} {ip_address(each['nexthop'])}"
        for each in routes
        if isinstance(each, dict) and known(router, each.get("destination"), each.get("nexthop"))
    ]


class ExtraRouteSet(LinkSet):
    name = "OS::Neutron::ExtraRouteSet"
    properties = {"router": _ROUTER, "routes": List(Map(_ROUTE), default=[], on_change=UPDATE)}
    link_noun = "route"

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [ROUTE_OUT]

    def links(self, properties: Properties, id: str | None) -> list[str]:
        return _links(properties.get("router"), listed(properties, "routes"))

    def exists(self, link: str, world: World) -> bool:
        router = link.split()[0]
        return link in _links(router, (world.get(ROUTERS, router) or {}).get("routes") or [])

    def request(self, link: str, *, add: bool) -> Request:
        router, destination, nexthop = link.split()
        path = ROUTERS.url(router, "/add_extraroutes" if add else "/remove_extraroutes")
        routes = [{"destination": destination, "nexthop": nexthop}]
        return Request("network", "PUT", path, {"router": {"routes": routes}})

    def physical_id(self, row: Object) -> str | None:
        return row.id and row.properties["router"]

    def read(self, row: Object, world: World) -> Json:
        """With the ids of the interfaces that lead to its next hops, which cannot go before it."""
        router = row.properties.get("router") or row.properties["router_id"]
        if world.get(ROUTERS, router) is None:
            return None
        hops = [ip_address(link.split()[2]) for link in self.links(row.properties, row.id)]
        through = []
        for port in interfaces_of(router, world):
            for subnet in filter(None, (world.get(SUBNETS, each) for each in subnet_ids(port))):
                if any(hop in ip_network(subnet["cidr"]) for hop in hops):
                    ends = f"subnet_id={subnet['id']}", f"port_id={port['id']}"
                    through += [f"{router}:{end}" for end in ends]
        return {"interfaces": through}

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return [*super().needs(properties, seen), *(seen or {}).get("interfaces", ())]


class ExtraRoute(ExtraRouteSet):
    name = "OS::Neutron::ExtraRoute"
    properties = {"router_id": _ROUTER, **_ROUTE}

    def links(self, properties: Properties, id: str | None) -> list[str]:
        return _links(properties.get("router_id"), [properties])

    def physical_id(self, row: Object) -> str | None:
        return row.id and "{router_id}:{destination}:{nexthop}".format_map(row.properties)
