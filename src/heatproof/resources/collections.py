"""The kinds of cloud object, where each lives, and how it is read."""

from dataclasses import dataclass
from urllib.parse import quote

from heatproof.model.requests import Read, Request
from heatproof.model.values import Json


@dataclass(frozen=True)
class Collection:
    """`member` and `listing` are the keys that wrap one object and a list of them.

    A `pinned` kind matters only when an object is made from it, so a name keeps the meaning it
    had then: a new image under an old name rebuilds nothing.
    """

    noun: str
    service: str
    path: str
    member: str | None
    listing: str
    list_suffix: str = ""
    microversion: str | None = None
    filters_by_name: bool = True
    pinned: bool = False
    list_all: tuple[tuple[str, str], ...] = ()  # The query without which a list leaves some out.

    def url(self, id: str, tail: str = "") -> str:
        # Dots are encoded too, so that no name can act as a path segment such as "..".
        encoded = quote(id, safe="")
        return f"{self.path}/{encoded.replace('.', '%2E') if not id.strip('.') else encoded}{tail}"

    def item(self, id: str) -> Read:
        return Read(self.service, self.url(id), microversion=self.microversion)

    def search(self, **filters: str) -> Read:
        query = (*self.list_all, *filters.items())
        path = self.path + self.list_suffix
        return Read(self.service, path, query, self.listing, self.microversion)

    def post(self, fields: Json, microversion: str | None = None, **beside: Json) -> Request:
        body = {self.member: fields, **beside} if self.member else fields
        return Request(self.service, "POST", self.path, body, microversion)

    def put(self, id: str, fields: Json) -> Request:
        method = "PATCH" if self.service == "identity" or self is ZONES else "PUT"
        body = {self.member: fields} if self.member else fields
        return Request(self.service, method, self.url(id), body)

    def delete(self, id: str, query: str = "") -> Request:
        return Request(self.service, "DELETE", self.url(id, query))

    def action(self, id: str, name: str, fields: Json, microversion: str | None = None) -> Request:
        return Request(self.service, "POST", self.url(id, "/action"), {name: fields}, microversion)


def _neutron(noun: str, path: str, member: str, listing: str | None = None) -> Collection:
    return Collection(noun, "network", path, member, listing or f"{member}s")


NETWORKS = _neutron("network", "/networks", "network")
SUBNETS = _neutron("subnet", "/subnets", "subnet")
PORTS = _neutron("port", "/ports", "port")
ROUTERS = _neutron("router", "/routers", "router")
SECURITY_GROUPS = _neutron("security group", "/security-groups", "security_group")
RULES = _neutron("rule", "/security-group-rules", "security_group_rule")
FLOATING_IPS = Collection(
    "floating IP", "network", "/floatingips", "floatingip", "floatingips", filters_by_name=False
)
SUBNET_POOLS = _neutron("subnet pool", "/subnetpools", "subnetpool")
QOS_POLICIES = _neutron("QoS policy", "/qos/policies", "policy", "policies")
SEGMENTS = _neutron("segment", "/segments", "segment")
ADDRESS_SCOPES = _neutron("address scope", "/address-scopes", "address_scope")
RBAC_POLICIES = _neutron("RBAC policy", "/rbac-policies", "rbac_policy", "rbac_policies")
TRUNKS = _neutron("trunk", "/trunks", "trunk")

# 2.46 is the last microversion in which a server names its flavor by id.
SERVERS = Collection("server", "compute", "/servers", "server", "servers", "/detail", "2.46")
FLAVORS = Collection(
    "flavor", "compute", "/flavors", "flavor", "flavors", filters_by_name=False, pinned=True
)
KEYPAIRS = Collection("keypair", "compute", "/os-keypairs", "keypair", "keypairs", pinned=True)
SERVER_GROUPS = Collection(
    "server group", "compute", "/os-server-groups", "server_group", "server_groups", "", "2.15"
)
AGGREGATES = Collection(
    "aggregate", "compute", "/os-aggregates", "aggregate", "aggregates", filters_by_name=False
)

IMAGES = Collection("image", "image", "/images", None, "images", pinned=True)
VOLUMES = Collection("volume", "volume", "/volumes", "volume", "volumes", "/detail")
SOURCE_VOLUMES = Collection(
    "source volume", "volume", "/volumes", "volume", "volumes", "/detail", pinned=True
)
SNAPSHOTS = Collection("snapshot", "volume", "/snapshots", "snapshot", "snapshots", pinned=True)
BACKUPS = Collection("backup", "volume", "/backups", "backup", "backups", "/detail", pinned=True)
VOLUME_TYPES = Collection(
    "volume type", "volume", "/types", "volume_type", "volume_types", filters_by_name=False,
    list_all=(("is_public", "None"),),
)  # fmt: skip
QOS_SPECS = Collection(
    "QoS spec", "volume", "/qos-specs", "qos_specs", "qos_specs", filters_by_name=False
)

CONTAINERS = Collection("container", "object-store", "", None, "")
ZONES = Collection("DNS zone", "dns", "/zones", None, "zones")
RECORD_SETS = Collection("record set", "dns", "/recordsets", None, "recordsets")


class Referenced(Collection):
    """Barbican's ids are URLs. Only the end of one is used, so none can lead a token elsewhere."""

    def url(self, id: str, tail: str = "") -> str:
        return super().url(id.rstrip("/").rpartition("/")[2] or "-", tail)


def _barbican(noun: str, listing: str) -> Collection:
    pages = (("limit", "100"),)
    return Referenced(noun, "key-manager", f"/{listing}", None, listing, list_all=pages)


SECRETS, ORDERS = _barbican("secret", "secrets"), _barbican("order", "orders")
SECRET_CONTAINERS = _barbican("secret container", "containers")


def _keystone(noun: str, *, named: bool = True) -> Collection:
    return Collection(noun, "identity", f"/{noun}s", noun, f"{noun}s", filters_by_name=named)


DOMAINS, PROJECTS, ROLES = _keystone("domain"), _keystone("project"), _keystone("role")
USERS, GROUPS, SERVICES = _keystone("user"), _keystone("group"), _keystone("service")
REGIONS, ENDPOINTS = _keystone("region", named=False), _keystone("endpoint", named=False)


def _octavia(noun: str, path: str, member: str, listing: str = "") -> Collection:
    return Collection(noun, "load-balancer", path, member, listing or f"{member}s")


LOAD_BALANCERS = _octavia("load balancer", "/lbaas/loadbalancers", "loadbalancer")
LISTENERS = _octavia("listener", "/lbaas/listeners", "listener")
POOLS = _octavia("pool", "/lbaas/pools", "pool")
MEMBERS = _octavia("pool member", "/members", "member")
MONITORS = _octavia("health monitor", "/lbaas/healthmonitors", "healthmonitor")
L7_POLICIES = _octavia("L7 policy", "/lbaas/l7policies", "l7policy", "l7policies")
L7_RULES = _octavia("L7 rule", "/rules", "rule")
BALANCER_FLAVORS = _octavia("load balancer flavor", "/lbaas/flavors", "flavor")
FLAVOR_PROFILES = _octavia("flavor profile", "/lbaas/flavorprofiles", "flavorprofile")
BALANCER_ZONES = _octavia("load balancer zone", "/lbaas/availabilityzones", "availability_zone")
ZONE_PROFILES = _octavia(
    "zone profile", "/lbaas/availabilityzoneprofiles", "availability_zone_profile"
)
ALARMS = Collection("alarm", "alarming", "/alarms", None, "alarms", filters_by_name=False)

BY_NOUN = {each.noun: each for each in globals().copy().values() if isinstance(each, Collection)}

# Heat's custom constraints that ask whether something exists.
BY_CONSTRAINT = {
    "barbican.container": SECRET_CONTAINERS,
    "barbican.secret": SECRETS,
    "cinder.backup": BACKUPS,
    "cinder.qos_specs": QOS_SPECS,
    "cinder.snapshot": SNAPSHOTS,
    "cinder.volume": VOLUMES,
    "cinder.vtype": VOLUME_TYPES,
    "designate.zone": ZONES,
    "glance.image": IMAGES,
    "keystone.domain": DOMAINS,
    "keystone.group": GROUPS,
    "keystone.project": PROJECTS,
    "keystone.region": REGIONS,
    "keystone.role": ROLES,
    "keystone.service": SERVICES,
    "keystone.user": USERS,
    "neutron.address_scope": ADDRESS_SCOPES,
    "neutron.network": NETWORKS,
    "neutron.port": PORTS,
    "neutron.qos_policy": QOS_POLICIES,
    "neutron.router": ROUTERS,
    "neutron.security_group": SECURITY_GROUPS,
    "neutron.segment": SEGMENTS,
    "neutron.subnet": SUBNETS,
    "neutron.subnetpool": SUBNET_POOLS,
    "nova.flavor": FLAVORS,
    "nova.keypair": KEYPAIRS,
    "nova.network": NETWORKS,
    "nova.server": SERVERS,
    "octavia.availabilityzone": BALANCER_ZONES,
    "octavia.availabilityzoneprofile": ZONE_PROFILES,
    "octavia.flavor": BALANCER_FLAVORS,
    "octavia.flavorprofile": FLAVOR_PROFILES,
    "octavia.l7policy": L7_POLICIES,
    "octavia.listener": LISTENERS,
    "octavia.loadbalancer": LOAD_BALANCERS,
    "octavia.pool": POOLS,
}
