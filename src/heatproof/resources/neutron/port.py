"""Ports, both those of the template and those that the engine makes for a server."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import (
    Attribute,
    Mistakes,
    Release,
    at_most_one,
    attributes,
    id_of,
    known,
    without_mark,
)
from heatproof.resources.collections import (
    FLOATING_IPS,
    NETWORKS,
    PORTS,
    SECURITY_GROUPS,
    SERVERS,
    SUBNETS,
)
from heatproof.resources.comparing import SAME, Pair, Stray
from heatproof.resources.neutron import addresses
from heatproof.resources.neutron.base import (
    ADMIN_STATE_UP,
    NAME,
    QOS_POLICY,
    TAGS,
    VALUE_SPECS,
    NeutronType,
    ports_where,
)
from heatproof.resources.neutron.network import Net, Subnet, subnets_of
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import UPDATE, Boolean, List, Map, Property, String

_VNIC_TYPES = (
    "normal",
    "direct",
    "macvtap",
    "direct-physical",
    "baremetal",
    "virtio-forwarder",
    "smart-nic",
)

# A server's `port_extra_properties` are these too.
EXTRA_PROPERTIES: dict[str, Property] = {
    "admin_state_up": ADMIN_STATE_UP,
    "allowed_address_pairs": List(
        Map(
            {
                "ip_address": String(required=True, format="ip_or_cidr"),
                "mac_address": String(format="mac_addr"),
            }
        ),
        on_change=UPDATE,
    ),
    "binding:vnic_type": String(default="normal", on_change=UPDATE, allowed=_VNIC_TYPES),
    "mac_address": String(format="mac_addr"),
    "no_fixed_ips": Boolean(default=False, on_change=UPDATE),
    "port_security_enabled": Boolean(on_change=UPDATE, if_null=False),
    "propagate_uplink_status": Boolean(on_change=UPDATE),
    "qos_policy": QOS_POLICY,
    "value_specs": VALUE_SPECS,
}
_ADDRESS_KEYS = ("fixed_ips", "no_fixed_ips")


def _subnets(row: Object, body: Json, world: World) -> Json:
    return [without_mark(world.get(SUBNETS, each["subnet_id"])) for each in body["fixed_ips"]]


def _network(row: Object, body: Json, world: World) -> Json:
    return without_mark(world.get(NETWORKS, body["network_id"]))


class Port(NeutronType):
    name = "OS::Neutron::Port"
    collection = PORTS
    properties = {
        "name": NAME,
        "network": String(required=True, refers_to="network", old_names=("network_id",)),
        "device_id": String(default="", on_change=UPDATE),
        "device_owner": String(default="", on_change=UPDATE),
        "dns_name": String(on_change=UPDATE, format="dns_name"),
        "fixed_ips": List(
            Map(
                {
                    "ip_address": String(format="ip_addr"),
                    "subnet": String(refers_to="subnet", old_names=("subnet_id",)),
                }
            ),
            on_change=UPDATE,
        ),
        "replacement_policy": String(
            default="AUTO", on_change=UPDATE, allowed=("AUTO", "REPLACE_ALWAYS")
        ),
        "security_groups": List(String(refers_to="security group"), on_change=UPDATE, if_null=[]),
        "tags": TAGS,
        **EXTRA_PROPERTIES,
    }
    attributes = attributes(
        "admin_state_up",
        "allowed_address_pairs",
        "device_id",
        "device_owner",
        "dns_assignment",
        "name",
        "port_security_enabled",
        "propagate_uplink_status",
        "qos_policy_id",
        "security_groups",
        "status",
        "tenant_id",
        fixed_ips=Attribute(follows=_ADDRESS_KEYS, indirect=()),
        mac_address=Attribute(follows=()),
        network=Attribute(read=_network, follows=(), indirect=tuple(Net.properties)),
        network_id=Attribute(follows=()),
        subnets=Attribute(read=_subnets, follows=_ADDRESS_KEYS, indirect=tuple(Subnet.properties)),
    )
    renamed = {"network": "network_id", "qos_policy": "qos_policy_id"}
    not_sent = (*_ADDRESS_KEYS, "replacement_policy")
    cleared = {
        "allowed_address_pairs": [],
        "binding:vnic_type": "normal",
        "device_id": "",
        "device_owner": "",
        "dns_name": "",
        "qos_policy_id": None,
    }
    detachable = True

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from super().mistakes(properties)
        if properties["no_fixed_ips"] is True:
            yield from at_most_one(properties, *_ADDRESS_KEYS)

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return subnets_of(properties.get("network"))

    def always_replaced(self, want: Properties) -> bool:
        return want.get("replacement_policy") == "REPLACE_ALWAYS"

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        for name, value in self.cleared.items():  # Policy may forbid naming these at all.
            if name in fields and fields[name] == value:
                del fields[name]
        if "security_groups" in fields:
            fields["security_groups"] = sorted(set(fields["security_groups"]))
        elif row.past and fields.get("port_security_enabled") is False:
            fields["security_groups"] = []
        if row.id is None and (wanted := addresses.for_new_port(row, world)) is not None:
            fields["fixed_ips"] = wanted
        return fields

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        if field == "port_security_enabled":
            return require(world, NETWORKS, body["network_id"]).get(field, True)
        if field == "security_groups":
            if not self.fields(row, world).get(
                "port_security_enabled", self.default("port_security_enabled", row, body, world)
            ):
                return []
            groups = world.search(SECURITY_GROUPS, name="default", project_id=body["project_id"])
            return [group["id"] for group in groups if group["name"] == "default"][:1]
        return super().default(field, row, body, world)

    def compared(self, row: Object) -> list[str]:
        names = super().compared(row)
        # Security groups and port security are valid only together.
        return [*names, "security_groups"] if "port_security_enabled" in names else names

    def unmarked(self, row: Object, body: Json) -> Json:
        groups = sorted(body.get("security_groups") or ())
        return {**super().unmarked(row, body), "security_groups": groups}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        """A port's status follows its server, which has its own resource to wait for it."""

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        wanted = addresses.for_existing_port(row, body, world)
        if wanted is not None:
            return self._set_addresses(row, body, wanted, world)
        return super().update(row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs, given = super().compare(row, body, world), row.properties
        is_held = world.holders(Claim(links.PORT, id_of(row)))
        for key in ("device_id", "device_owner", "dns_name"):  # Whatever takes the port sets these.
            if not given.get(key) or (is_held and key != "dns_name"):
                pairs[key] = SAME
        if given.get("security_groups") and "port_security_enabled" not in given:
            pairs["port_security_enabled"] = Pair(True, body.get("port_security_enabled", True))
        have = addresses.as_properties(body)
        is_bare = not have and addresses.as_properties(row.seen)
        asking = replace(row, changed=_ADDRESS_KEYS)
        is_asked = is_bare or any(map(given.get, _ADDRESS_KEYS))
        if is_asked and addresses.for_existing_port(asking, body, world) is not None:
            if given.get("fixed_ips"):
                pairs["fixed_ips"] = Pair(given["fixed_ips"], have)
            else:
                pairs["no_fixed_ips"] = Pair(bool(have), not have)
        return dict.fromkeys(_ADDRESS_KEYS, SAME) | pairs

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        on_server = body["device_id"] and body["device_owner"].startswith("compute:")
        return links.misplaced(links.PORT, body, [body["device_id"]] if on_server else [], world)

    def _set_addresses(self, row: Object, body: Json, wanted: list[Json], world: World) -> Write:
        kept = [each.get("ip_address") for each in wanted]
        for floating_ip in world.search(FLOATING_IPS, port_id=id_of(row)):
            if floating_ip["port_id"] == row.id and floating_ip["fixed_ip_address"] not in kept:
                return links.unbind_own_floating_ip(floating_ip, world)
        request = PORTS.put(id_of(row), {"fixed_ips": wanted})
        does = f"{'change' if wanted else 'release'} the addresses of port {row.id}"
        return Write(request, does, shows=PORTS.item(id_of(row)), releases=bool(body["fixed_ips"]))

    def fit(self, row: Object, want: Properties, same_owner: bool) -> int | None:
        have = row.properties
        if any(have.get(key) != want.get(key) for key in ("network", "mac_address")):
            return None
        asked = want.get("fixed_ips") or [{}]
        held: list[Json] = [*(have.get("fixed_ips") or ()), *addresses.as_properties(row.seen), {}]
        held += addresses.as_properties(row.committed and row.committed.seen)
        fits = any(all(each.get(key) == value for key, value in asked[0].items()) for each in held)
        if not fits or not (same_owner or "ip_address" in asked[0]):
            return None
        return int(have == want)

    def parts_of(self, owner: Object, want: Properties, world: World) -> list[str]:
        asked = (want.get("fixed_ips") or [{}])[0]
        return [
            port["id"]
            for port in ports_where(world, "device_id", id_of(owner))
            if port["network_id"] == want["network"]
            if not asked or any(asked.items() <= e.items() for e in addresses.as_properties(port))
        ]

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        subnets = [each["subnet_id"] for each in addresses.assigned(seen)]
        return [*super().needs(properties, seen), *subnets]

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        network, fixed_ips = properties.get("network"), properties.get("fixed_ips")
        if known(network):
            yield from addresses.claims(network, fixed_ips)
            if known(mac := properties.get("mac_address")):
                yield Claim("MAC address", f"{str(mac).lower()} on network {network}")

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return addresses.claims(seen["network_id"], seen["fixed_ips"])

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        if body is None:
            return self.claims(row.properties, None)
        return addresses.claims(body["network_id"], addresses.for_existing_port(row, body, world))

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        """An address that the template never named is not taken from a port that stays."""
        holds = super().keeps
        if holds(row, claim, want):
            return True
        asked = want.get("fixed_ips") or [{}]
        pinned = isinstance(asked, list) and all(
            isinstance(each, dict) and each.get("ip_address") for each in asked
        )
        named_before = any(holds(row, claim, each) for each in (row.properties, *row.past))
        return not (pinned or named_before or want.get("no_fixed_ips"))

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return claim.kind == "address"

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        if not self.can_release(row, claim, body):
            return Release.BY_DELETING
        network = body["network_id"]
        rest = [ip for ip in body["fixed_ips"] if claim not in addresses.claims(network, [ip])]
        return None if rest == body["fixed_ips"] else self._set_addresses(row, body, rest, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        device = body["device_id"]
        if device and body["device_owner"].startswith("compute:"):
            if write := links.free_port(body, world):
                return write
            server = require(world, SERVERS, device)
            if not links.made_by_us(world, Claim(links.PORT, id_of(row)), device):
                raise Refusal(f"port {row.id} is attached to server {device}, outside this stack")
            links.await_server(server)
            return links.detach_port(device, id_of(row), deletes=True)
        return super().delete(row, body, world)
