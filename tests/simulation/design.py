"""What a generated template means, apart from how it is written.

A design is a dict from names to `Resource`s, whose properties are HOT's, with `Ref`, `Attr` and
`SECRET` in place of its functions.
"""

from collections import Counter
from dataclasses import dataclass, field

SECRET_VALUE = "s3cret-of-the-simulation"


@dataclass(frozen=True)
class Ref:
    name: str


@dataclass(frozen=True)
class Attr:
    name: str
    path: tuple


@dataclass(frozen=True)
class Secret:
    pass


SECRET = Secret()


@dataclass
class Resource:
    type: str
    properties: dict
    depends_on: list = field(default_factory=list)
    within: str | None = None  # The nested stack or group that holds it.

    @property
    def kind(self):
        return self.type.rpartition("::")[2]


def mapped(value, change):
    """A copy, with `change` applied to each leaf."""
    if type(value) is dict:
        return {key: mapped(each, change) for key, each in value.items()}
    if type(value) is list:
        return [mapped(each, change) for each in value]
    return change(value)


def copied(design, change=lambda leaf: leaf):
    return {
        name: Resource(
            each.type, mapped(each.properties, change), list(each.depends_on), each.within
        )
        for name, each in design.items()
    }


def mentions(value):
    """The names of the resources that a value refers to."""
    if type(value) in (dict, list):
        parts = value.values() if type(value) is dict else value
        return [name for each in parts for name in mentions(each)]
    return [value.name] if type(value) in (Ref, Attr) else []


def of_kind(design, *kinds):
    return {name: each.properties for name, each in design.items() if each.kind in kinds}


def subnet_of(design, network):
    """Each network of a design has exactly one."""
    return next((n for n, p in of_kind(design, "Subnet").items() if p["network"] == network), None)


def network_of(design, entry):
    """Of an entry in a server's `networks`."""
    return design[entry["port"].name].properties["network"] if "port" in entry else entry["network"]


def interfaces(design):
    """(server, entry) for each entry of each server's `networks`."""
    return [(n, entry) for n, p in of_kind(design, "Server").items() for entry in p["networks"]]


def attachments(design):
    """(server, volume, delete_on_termination), however it is asked for."""
    links = of_kind(design, "VolumeAttachment").values()
    return [(p["instance_uuid"].name, p["volume_id"].name, False) for p in links] + [
        (name, disk["volume_id"].name, disk.get("delete_on_termination", False))
        for name, p in of_kind(design, "Server").items()
        for disk in p.get("block_device_mapping_v2", ())
    ]


def bindings(design):
    """(resource that asks, floating IP, entry), where the entry is as in a server's `networks`."""
    found = [(n, e["floating_ip"].name, e) for n, e in interfaces(design) if "floating_ip" in e]
    for name, p in of_kind(design, "FloatingIP", "FloatingIPAssociation").items():
        if "port_id" in p:
            found.append((name, p.get("floatingip_id", Ref(name)).name, {"port": p["port_id"]}))
    return found


def routed_networks(design):
    return ["private"] + [
        design[p["subnet"].name].properties["network"]
        for p in of_kind(design, "RouterInterface").values()
        if "external_gateway_info" in design[p["router"].name].properties
    ]


def is_sound(design):
    """Whether the cloud can hold all of it at once."""
    routed = routed_networks(design)
    return (
        all(subnet_of(design, Ref(name)) for name in of_kind(design, "Net"))
        and all(_is_sound_server(design, p) for p in of_kind(design, "Server").values())
        and all(network_of(design, entry) in routed for *_, entry in bindings(design))
        and max(Counter(_exclusive_holds(design)).values(), default=1) == 1
    )


def _is_sound_server(design, server):
    roots = [d for d in server.get("block_device_mapping_v2", ()) if d["boot_index"] == 0]
    return (
        server["networks"]
        and len(roots) + ("image" in server) == 1
        and all("image" in design[disk["volume_id"].name].properties for disk in roots)
        and not (server.get("security_groups") and any("port" in e for e in server["networks"]))
    )


def _exclusive_holds(design):
    for _, entry in interfaces(design):
        if "port" in entry:
            yield "port", entry["port"]
        if "fixed_ip" in entry:
            yield "address", entry["fixed_ip"]
    yield from (("volume", volume) for _, volume, _ in attachments(design))
    for _, floating_ip, entry in bindings(design):
        yield "floating IP", floating_ip
        if "port" in entry:
            yield "floating IP on", entry["port"]
    for name, resource in design.items():
        given = resource.properties
        yield from (
            ("address", each.get("ip_address", name)) for each in given.get("fixed_ips", ())
        )
        yield from (("rule", name, rule["port_range_min"]) for rule in given.get("rules", ()))
        if "mac_address" in given:
            yield "MAC address", given["mac_address"]
        if resource.kind == "KeyPair":
            yield "keypair", given["name"]
        elif resource.kind == "SecurityGroupRule":
            yield "rule", given["security_group"].name, given["port_range_min"]
        elif resource.kind == "RouterInterface":
            yield "gateway", given["subnet"]


def orderings(design):
    """(later, earlier), with those that the engine has to work out for itself."""
    for name, each in design.items():
        yield from ((name, other) for other in (*each.depends_on, *mentions(each.properties)))
    for name, entry in [*interfaces(design), *of_kind(design, "Port").items()]:
        if subnet := subnet_of(design, entry.get("network")):
            yield name, subnet
    for name, *_ in bindings(design):
        yield from ((name, route) for route in of_kind(design, "Router", "RouterInterface"))


def outputs(design):
    attributes = {"Value": "value", "TestResource": "output", "FloatingIP": "floating_ip_address"}
    return {
        name: Attr(name, (attributes[each.kind],))
        for name, each in design.items()
        if each.kind in attributes
    }
