"""Gives a world's cloud the images, flavors, networks and so on that a template names."""

import copy
import re
from collections import defaultdict
from functools import partialmethod
from ipaddress import ip_network
from itertools import count

from msgspec.structs import replace

from tests.corpus.guesses import PUBLIC_ADDRESS
from tests.support.project import PUBLIC_KEY

_MISSING = re.compile(r"there is no ([\w ]+) named (['\"])(.*?)\2(?=;|$)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NETWORK_KEYS = ("network", "network_id", "uuid")
_SUBNET_KEYS = ("subnet", "subnet_id", "vip_subnet", "SubnetId")
_OUTSIDE_KEYS = ("floating_network", "floating_network_id", "floating_network_name", "pool")
_NEUTRON = "/network/v2.0"


def missing_in(message):
    """The kind and name of each thing that a refusal says the cloud lacks."""
    groups = {("server group", name) for name in re.findall(r"group\. Value: (\S+)\. ", message)}
    servers = {("server", id) for id in re.findall(r"server: (\S+) is not in the cloud", message)}
    return groups | servers | {(match[1], match[3]) for match in _MISSING.finditer(message)}


def _maps_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _maps_in(each)


def _text(entry, keys):
    return next(
        (entry[key] for key in keys if isinstance(entry.get(key), str) and entry[key]), None
    )


def _as_admin(world):
    [project] = (row for row in world.cloud.tables["projects"].values() if row["name"] == "admin")
    admin = copy.copy(world)
    admin.user, admin.place = "admin", replace(world.place, project_id=project["id"])
    admin._log_in()
    return admin


class Furniture:
    """What the template does with a network tells what the network has to be like."""

    def __init__(self, world, template):
        self._world, self._admin, self._serials = world, _as_admin(world), count(1)
        self._ids = {}
        self._outside, self._network_of, self._addresses = set(), {}, defaultdict(list)
        for level in filter(None, [template, *template.below.values()]):
            for resource in level.resources.values():
                for entry in _maps_in(resource.properties.known):
                    self._note(entry)
        self._routers = [self._find("router", "router1")]

    def _note(self, entry):
        gateway = entry.get("external_gateway_info")
        self._outside.add(_text(entry, _OUTSIDE_KEYS))
        self._outside.add(isinstance(gateway, dict) and _text(gateway, _NETWORK_KEYS))
        if network := _text(entry, _NETWORK_KEYS):
            for each in _maps_in(entry):
                self._network_of.setdefault(_text(each, _SUBNET_KEYS), network)
                address = _text(each, ("ip_address", "fixed_ip"))
                if address and re.fullmatch(r"[\d.]{7,15}", address):
                    self._addresses[_text(each, _SUBNET_KEYS) or network].append(address)

    @property
    def new_ids(self):
        """No API lets its caller choose an id, so the template has to be given the real ones."""
        return {
            name: id
            for (kind, name), id in self._ids.items()
            if _UUID.fullmatch(name) or kind in ("floating IP", "server group")
            if name != PUBLIC_ADDRESS
        }

    def add(self, kind, name):
        """Returns False if it cannot be given, or has been."""
        make = getattr(self, "_" + kind.lower().replace(" ", "_"), None)
        if make is None or (kind, name) in self._ids:
            return False
        self._ids[kind, name] = make(name)
        return True

    def add_all(self, missing):
        added = [self.add(kind, name) for kind, name in sorted(missing)]
        for network in [name for kind, name in self._ids if kind == "network"]:
            named = [each for each in self._network_of if self._network_of[each] == network]
            named = [each for each in named if each and each != "private-subnet"]
            for subnet in named or [f"{network}-subnet"]:
                self._network_of[subnet] = network
                self.add("subnet", subnet)
        self._route()
        return any(added)

    def _route(self):
        """So that floating IPs work: the routers get the template's one external network."""
        outside = [self._ids.get(("network", name)) for name in self._outside - {None, False}]
        for router in self._routers if len(outside) == 1 and outside[0] else ():
            gateway = {"router": {"external_gateway_info": {"network_id": outside[0]}}}
            self._admin.api("PUT", f"{_NEUTRON}/routers/{router}", gateway)

    def share_public(self):
        """For servers that go straight onto it. Returns False if it was shared already."""
        public = self._world.cloud.tables["networks"][self._find("network", "public")]
        was_shared = public["shared"]
        self._admin.api("PUT", f"{_NEUTRON}/networks/{public['id']}", {"network": {"shared": True}})
        return not was_shared

    def remove_private(self):
        """For a server with no `networks` that is meant for the template's own network."""
        network, subnet = self._find("network", "private"), self._find("subnet", "private-subnet")
        path = f"{_NEUTRON}/routers/{self._routers[0]}/remove_router_interface"
        self._world.api("PUT", path, {"subnet_id": subnet})
        return self._world.api("DELETE", f"{_NEUTRON}/networks/{network}")[0] == 204

    def _find(self, kind, name):
        rows = self._world.cloud.tables[f"{kind}s"].values()
        found = (row["id"] for row in rows if name in (row["id"], row["name"]))
        return self._ids.get((kind, name)) or next(found, None)

    def _post(self, path, member, by=None, **fields):
        status, reply = (by or self._world).api(
            "POST", path, {member: fields} if member else fields
        )
        assert status < 300, reply
        return reply.get(member, reply).get("id")

    def _image(self, name):
        formats = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
        id = self._post("/image/v2/images", None, self._admin, name=name, **formats)
        headers = {"X-Auth-Token": self._admin._token, "Content-Type": "application/octet-stream"}
        self._world.cloud.handle("PUT", f"/image/v2/images/{id}/file", headers, bytes(512))
        return id

    def _flavor(self, name):
        size = {"ram": 512, "vcpus": 1, "disk": 1}
        return self._post("/compute/v2.1/flavors", "flavor", self._admin, name=name, **size)

    def _keypair(self, name):
        self._post("/compute/v2.1/os-keypairs", "keypair", name=name, public_key=PUBLIC_KEY)
        return name

    def _network(self, name):
        if name in self._outside:
            fields = {"router:external": True, "shared": True}
            return self._post(f"{_NEUTRON}/networks", "network", self._admin, name=name, **fields)
        return self._post(f"{_NEUTRON}/networks", "network", name=name)

    def _subnet(self, name):
        network = self._network_of.get(name) or "private"
        if not self._find("network", network):
            self.add("network", network)
        cidr = ip_network(f"198.18.{16 * next(self._serials) % 256}.0/20")
        if addresses := self._addresses.pop(name, []) + self._addresses.pop(network, []):
            cidr = ip_network(f"{addresses[0]}/24", strict=False)
            while not all(ip_network(each).subnet_of(cidr) for each in addresses):
                cidr = cidr.supernet()
        fields = {"network_id": self._find("network", network), "cidr": str(cidr), "ip_version": 4}
        # Templates take the low addresses, and the usual gateway with them.
        fields |= {"gateway_ip": str(cidr[-2]), "name": name}
        by = self._admin if network in self._outside else None
        id = self._post(f"{_NEUTRON}/subnets", "subnet", by, **fields)
        if network not in self._outside:
            self._routers.append(self._router(f"{name}-router"))
            path = f"{_NEUTRON}/routers/{self._routers[-1]}/add_router_interface"
            self._world.api("PUT", path, {"subnet_id": id})
        return id

    def _router(self, name):
        gateway = {"network_id": self._find("network", "public")}
        return self._post(f"{_NEUTRON}/routers", "router", name=name, external_gateway_info=gateway)

    def _port(self, name):
        network = self._find("network", "private")
        return self._post(f"{_NEUTRON}/ports", "port", name=name, network_id=network)

    def _floating_ip(self, name):
        outside = next(iter(sorted(filter(None, self._outside))), "public")
        if not self._find("network", outside):
            self.add_all({("network", outside)})
        network = self._find("network", outside)
        fields = {"floating_network_id": network, "project_id": self._world.place.project_id}
        if name == PUBLIC_ADDRESS and outside == "public":
            fields["floating_ip_address"] = name
        return self._post(f"{_NEUTRON}/floatingips", "floatingip", self._admin, **fields)

    def _security_group(self, name):
        return self._post(f"{_NEUTRON}/security-groups", "security_group", name=name)

    def _volume(self, name):
        return self._post(
            f"/volume/v3/{self._world.place.project_id}/volumes", "volume", name=name, size=1
        )

    def _volume_type(self, name):
        path = f"/volume/v3/{self._admin.place.project_id}/types"
        return self._post(path, "volume_type", self._admin, name=name)

    def _server(self, name):
        fields = {"imageRef": self._find("image", "cirros"), "flavorRef": "1"}
        networks = [{"uuid": self._find("network", "private")}]
        return self._post("/compute/v2.1/servers", "server", name=name, networks=networks, **fields)

    def _server_group(self, name):
        path = "/compute/v2.1/os-server-groups"
        return self._post(path, "server_group", name="given", policies=["affinity"])

    def _snapshot(self, name):
        volumes = f"/volume/v3/{self._world.place.project_id}"
        image = self._find("image", "cirros")
        volume = self._post(f"{volumes}/volumes", "volume", size=1, imageRef=image)
        self._world.settle()
        return self._post(f"{volumes}/snapshots", "snapshot", name=name, volume_id=volume)

    def _subnet_pool(self, name):
        prefix, length = ("2001:db8::/32", 64) if "6" in name else ("198.19.0.0/16", 24)
        fields = {"name": name, "prefixes": [prefix], "default_prefixlen": length}
        return self._post(f"{_NEUTRON}/subnetpools", "subnetpool", **fields)

    def _pool(self, name):
        octavia, subnet = "/load-balancer/v2/lbaas", self._find("subnet", "private-subnet")
        balancer = self._post(f"{octavia}/loadbalancers", "loadbalancer", vip_subnet_id=subnet)
        self._world.settle()
        fields = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN", "loadbalancer_id": balancer}
        return self._post(f"{octavia}/pools", "pool", name=name, **fields)

    def _dns_zone(self, name):
        return self._post("/dns/v2/zones", None, name=name, email="owner@example.org")

    def _in_keystone(self, name, kind):
        return self._post(f"/identity/v3/{kind}s", kind, self._admin, name=name)

    _group = partialmethod(_in_keystone, kind="group")
    _project = partialmethod(_in_keystone, kind="project")
    _role = partialmethod(_in_keystone, kind="role")
