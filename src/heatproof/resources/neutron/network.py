"""Networks and subnets."""

from collections.abc import Hashable, Iterable
from ipaddress import ip_address, ip_network

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, Unknown
from heatproof.resources.base import (
    Attribute,
    Mistakes,
    at_most_one,
    attributes,
    exactly_one,
    id_of,
    known,
)
from heatproof.resources.collections import NETWORKS, SEGMENTS, SUBNETS
from heatproof.resources.comparing import Pair
from heatproof.resources.neutron.base import (
    ADMIN_STATE_UP,
    NAME,
    QOS_POLICY,
    TAGS,
    VALUE_SPECS,
    NeutronType,
    place_on_agents,
    ports_in_the_way,
    ports_where,
)
from heatproof.resources.records import unchanged
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String

_IPV6_MODES = ("dhcpv6-stateful", "dhcpv6-stateless", "slaac")


def _segments(row: Object, body: Json, world: World) -> Json:
    segments = world.search(SEGMENTS, network_id=id_of(row))
    return sorted(segments, key=lambda segment: segment.get("name") is not None)


class Net(NeutronType):
    name = "OS::Neutron::Net"
    collection = NETWORKS
    properties = {
        "name": NAME,
        "admin_state_up": ADMIN_STATE_UP,
        "availability_zone_hints": List(),
        "dhcp_agent_ids": List(String(), on_change=UPDATE),
        "dns_domain": String(on_change=UPDATE, format="dns_domain"),
        "port_security_enabled": Boolean(on_change=UPDATE, if_null=False),
        "qos_policy": QOS_POLICY,
        "shared": Boolean(default=False, on_change=UPDATE),
        "tags": TAGS,
        "tenant_id": String(),
        "value_specs": VALUE_SPECS,
    }
    attributes = attributes(
        "admin_state_up",
        "l2_adjacency",
        "mtu",
        "name",
        "port_security_enabled",
        "qos_policy_id",
        "status",
        "subnets",
        "tenant_id",
        segments=Attribute(read=_segments),
    )
    renamed = {"qos_policy": "qos_policy_id"}
    not_sent = ("dhcp_agent_ids",)
    takes_users_along = True
    cleared = {"dns_domain": "", "port_security_enabled": True, "qos_policy_id": None}
    set_after_create = (*NeutronType.set_after_create, "dhcp_agent_ids")

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        agents = NETWORKS.url(id_of(row), "/dhcp-agents")
        return super().update(row, body, world) or place_on_agents(
            row, world, self.not_sent, agents, "dhcp-networks", "network_id"
        )

    def blocker(self, row: Object, world: World) -> str | None:
        return ports_in_the_way(ports_where(world, "network_id", id_of(row)))


class Subnet(NeutronType):
    name = "OS::Neutron::Subnet"
    collection = SUBNETS
    properties = {
        "name": NAME,
        "network": String(required=True, refers_to="network", old_names=("network_id",)),
        "cidr": String(format="net_cidr"),
        "subnetpool": String(refers_to="subnet pool"),
        "prefixlen": Integer(minimum=0),
        "ip_version": Integer(default=4, allowed=(4, 6)),
        "allocation_pools": List(
            Map({name: String(required=True, format="ip_addr") for name in ("start", "end")}),
            on_change=UPDATE,
        ),
        "dns_nameservers": List(default=[], on_change=UPDATE),
        "enable_dhcp": Boolean(default=True, on_change=UPDATE),
        "gateway_ip": String(on_change=UPDATE, if_null="", doc="Empty or null for no gateway."),
        "host_routes": List(
            Map(
                {
                    "destination": String(required=True, format="net_cidr"),
                    "nexthop": String(required=True, format="ip_addr"),
                }
            ),
            on_change=UPDATE,
        ),
        "ipv6_address_mode": String(allowed=_IPV6_MODES),
        "ipv6_ra_mode": String(allowed=_IPV6_MODES),
        "segment": String(on_change=UPDATE, refers_to="segment"),
        "tags": TAGS,
        "tenant_id": String(),
        "value_specs": VALUE_SPECS,
    }
    attributes = attributes(
        "allocation_pools",
        "dns_nameservers",
        "enable_dhcp",
        "host_routes",
        "name",
        "tenant_id",
        **dict.fromkeys(("cidr", "ip_version", "network_id"), Attribute(follows=())),
        gateway_ip=Attribute(follows=("gateway_ip",)),
    )
    renamed = {"network": "network_id", "subnetpool": "subnetpool_id", "segment": "segment_id"}
    cleared = {"host_routes": []}

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from super().mistakes(properties)
        yield from exactly_one(properties, "cidr", "subnetpool")
        yield from at_most_one(properties, "cidr", "prefixlen")
        modes = [properties.get(key) for key in ("ipv6_ra_mode", "ipv6_address_mode")]
        if properties["ip_version"] == 4 and any(known(mode) for mode in modes):
            yield "ip_version", "ipv6_ra_mode and ipv6_address_mode need ip_version 6"
        if known(*modes) and modes[0] != modes[1]:
            yield "ipv6_ra_mode", "ipv6_ra_mode and ipv6_address_mode must be equal"
        gateway = properties.get("gateway_ip")
        if known(gateway) and gateway not in ("~", "auto"):
            try:
                ip_address(str(gateway))
            except ValueError:
                yield "gateway_ip", "gateway_ip is not an IP address"

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [("subnet", "any"), ("subnet", _network_token(properties.get("network")))]

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        if fields.get("gateway_ip") == "auto":
            del fields["gateway_ip"]
        elif fields.get("gateway_ip") in ("", "~"):
            fields["gateway_ip"] = None
        if not fields.get("cidr"):
            fields.pop("cidr", None)
        return fields

    def compared(self, row: Object) -> list[str]:
        names = super().compared(row)
        # The pools that Neutron made leave out the gateway, so they move with it.
        return [*names, "allocation_pools"] if "gateway_ip" in names else names

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        """As in Heat, a gateway or pools that the template drops are cleared."""
        network = ip_network(body["cidr"])
        given = [each.get(field) not in (None, "", "~", "auto") for each in row.past]
        if (
            field in ("gateway_ip", "allocation_pools")
            and field not in row.properties
            and any(given)
            and not world.rolling_back
        ):
            return None if field == "gateway_ip" else []
        if field == "gateway_ip":
            return str(network[1 if network.version == 4 else 0])
        if field == "allocation_pools":
            usual = self.default("gateway_ip", row, body, world)
            gateway = self.fields(row, world).get("gateway_ip", usual)
            first, last = network[1], network[-2 if network.version == 4 else -1]
            spans = [(first, last)]
            if gateway and (split := ip_address(gateway)) in network:
                spans = [(first, split - 1), (split + 1, last)]
            return [{"start": str(a), "end": str(b)} for a, b in spans if int(a) <= int(b)]
        return super().default(field, row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs, servers = super().compare(row, body, world), row.properties.get("dns_nameservers")
        if servers and set(servers) == set(
            body["dns_nameservers"]
        ):  # Guests ask them in this order.
            pairs["dns_nameservers"] = Pair(servers, body["dns_nameservers"])
        return pairs

    def one_way(self, fields: Properties, body: Json) -> str | None:
        is_first = fields.get("segment_id") and not body.get("segment_id")
        return "a subnet cannot leave its segment" if is_first else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        stays = world.rolling_back and body.get("segment_id")
        return super().update(unchanged(row, "segment") if stays else row, body, world)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        network, cidr = properties.get("network"), properties.get("cidr")
        return [Claim("CIDR", str(network), cidr)] if known(network, cidr) else []

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return [Claim("CIDR", seen["network_id"], seen["cidr"])]

    def blocker(self, row: Object, world: World) -> str | None:
        ports = ports_where(world, "network_id", row.properties["network"])
        return ports_in_the_way(
            [port for port in ports if any(ip["subnet_id"] == row.id for ip in port["fixed_ips"])]
        )


def subnets_of(network: Json) -> list[Hashable]:
    """What to await so that the template's subnets of this network exist."""
    token = _network_token(network)
    return [("subnet", "any")] if token == "unknown" else [("subnet", token), ("subnet", "unknown")]


def _network_token(network: Json) -> Hashable:
    if isinstance(network, Unknown) and network.id_of:
        return network
    # A name and an id may mean one network, so all that are outside the template count as one.
    return "outside" if isinstance(network, str) else "unknown"
