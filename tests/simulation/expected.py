"""The picture that a design should give, worked out with none of the engine's code."""

from itertools import permutations
from unittest.mock import ANY

from tests.simulation.design import (
    SECRET,
    SECRET_VALUE,
    Attr,
    Ref,
    attachments,
    bindings,
    interfaces,
    mapped,
    of_kind,
    subnet_of,
)

_EGRESS = ["egress IPv4", "egress IPv6"]


def differences(want, have, path=""):
    """Each place where `have` differs. Below the top, a field that `want` omits may be anything."""
    if isinstance(want, dict) and isinstance(have, dict) and not path.endswith(("data", "volumes")):
        keys = want if path else {**want, **have}
        return [
            line
            for key in keys
            for line in differences(want.get(key), have.get(key), f"{path}.{key}".lstrip("."))
        ]
    if path.endswith("own_ports") and len(want) == len(have):
        pairings = (zip(want, order, strict=True) for order in permutations(have))
        found = (
            [d for w, h in pairs for d in differences(w, h, f"{path}[]")] for pairs in pairings
        )
        return min(found, key=len)
    return [] if want == have else [f"{path} is {have!r} and should be {want!r}"]


class Expectation:
    """Addresses that the design leaves open come from `seen`, random strings from `strings`.

    The values of the resources in `stale` may be anything.
    """

    def __init__(self, design, seen, strings, stale):
        self._design, self._seen, self._strings, self._stale = design, seen, strings, stale

    def picture(self):
        return {
            name: describe(name, mapped(each.properties, self._value))
            for name, each in self._design.items()
            if (describe := getattr(self, f"_{each.kind}", None))
        }

    def outputs(self, shown):
        return {name: self._value(each) for name, each in shown.items()}

    def _value(self, leaf):
        if type(leaf) is Ref:
            return leaf.name
        if type(leaf) is not Attr:
            return SECRET_VALUE if leaf == SECRET else leaf
        source, seen = self._design[leaf.name], self._seen.get(leaf.name, {})
        if leaf.name in self._stale:
            return ANY
        if source.kind == "Port":
            return next(iter(seen.get("addresses", ())), None)
        if source.kind == "FloatingIP":
            return seen.get("address")
        if source.kind == "RandomString":
            return self._strings.get(leaf.name)
        return self._value(
            source.properties["config" if source.kind == "SoftwareConfig" else "value"]
        )

    def _labels(self, given):
        return {
            "name": given.get("name"),
            "description": given.get("description"),
            "tags": sorted(given.get("tags", ())),
        }

    def _Net(self, name, given):
        return self._labels(given)

    def _Subnet(self, name, given):
        fields = {key: given[key] for key in ("network", "cidr", "allocation_pools")}
        return {
            **self._labels(given),
            **fields,
            "dns_nameservers": given.get("dns_nameservers", []),
        }

    def _wiring(self, network, address, groups, server, floating_ips):
        return {
            "network": network,
            "subnets": [subnet_of(self._design, Ref(network)) or "private-subnet"],
            "addresses": [address or ANY],
            "security_groups": sorted(groups or ["default"]),
            "server": server,
            "floating_ips": floating_ips,
        }

    def _Port(self, name, given):
        design, port = self._design, Ref(name)
        return self._labels(given) | self._wiring(
            given["network"],
            given.get("fixed_ips", [{}])[0].get("ip_address"),
            given.get("security_groups"),
            next((server for server, e in interfaces(design) if e.get("port") == port), None),
            [floating_ip for _, floating_ip, e in bindings(design) if e.get("port") == port],
        )

    def _Router(self, name, given):
        links = of_kind(self._design, "RouterInterface").values()
        subnets = [each["subnet"].name for each in links if each["router"].name == name]
        gateway = ["public-subnet"] if "external_gateway_info" in given else []
        return {**self._labels(given), "subnets": sorted(subnets + gateway)}

    def _FloatingIP(self, name, given):
        return {"bound": any(name == each for _, each, _ in bindings(self._design))}

    def _SecurityGroup(self, name, given):
        apart = of_kind(self._design, "SecurityGroupRule").values()
        rules = [*given.get("rules", ()), *(r for r in apart if r["security_group"].name == name)]
        lines = ["ingress IPv4 tcp {port_range_min} {port_range_max}".format(**r) for r in rules]
        return {**self._labels(given), "rules": sorted(_EGRESS + lines)}

    def _Volume(self, name, given):
        servers = [server for server, volume, _ in attachments(self._design) if volume == name]
        return {
            **self._labels(given),
            "size": given["size"],
            "image": given.get("image"),
            "metadata": given.get("metadata", {}),
            "servers": servers,
            "status": "in-use" if servers else "available",
        }

    def _Server(self, name, given):
        key = given.get("key_name")
        own_ports = [
            self._wiring(
                entry["network"],
                entry.get("fixed_ip"),
                given.get("security_groups"),
                name,
                [entry["floating_ip"]] if "floating_ip" in entry else [],
            )
            for entry in given["networks"]
            if "port" not in entry
        ]
        return {
            **self._labels(given),
            "vm_state": "active",
            "task_state": None,
            "flavor": given["flavor"],
            "image": given.get("image"),
            "metadata": given.get("metadata", {}),
            "user_data": given.get("user_data", ""),
            "key_name": key and self._design[key].properties["name"],
            "group": given.get("scheduler_hints", {}).get("group"),
            "own_ports": own_ports,
            "volumes": {v: flag for s, v, flag in attachments(self._design) if s == name},
        }

    def _KeyPair(self, name, given):
        return given

    def _ServerGroup(self, name, given):
        return {"name": given.get("name"), "policy": given["policies"][0]}
