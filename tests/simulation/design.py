"""What a generated template means, apart from how it is written.

A design is a dict from names to `Resource`s, whose properties are HOT's, with `Ref`, `Attr` and
`SECRET` in place of its functions. `render` is one way to write it down.
"""

import graphlib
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
        name: Resource(each.type, mapped(each.properties, change), list(each.depends_on))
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


def is_buildable(design):
    """Whether a sound engine can create it in an empty project."""
    routed = routed_networks(design)
    return (
        all(subnet_of(design, Ref(name)) for name in of_kind(design, "Net"))
        and all(_is_sound_server(design, p) for p in of_kind(design, "Server").values())
        and all(network_of(design, entry) in routed for *_, entry in bindings(design))
        and max(Counter(_exclusive_holds(design)).values(), default=1) == 1
        and _has_an_order(design)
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
        if resource.kind == "SecurityGroupRule":
            yield "rule", given["security_group"].name, given["port_range_min"]
        elif resource.kind == "RouterInterface":
            yield "gateway", given["subnet"]


def _has_an_order(design):
    """With the orderings that the engine has to work out for itself."""
    after = {name: [*each.depends_on, *mentions(each.properties)] for name, each in design.items()}
    for name, entry in [*interfaces(design), *of_kind(design, "Port").items()]:
        if subnet := subnet_of(design, entry.get("network")):
            after[name].append(subnet)
    for name, *_ in bindings(design):
        after[name] += of_kind(design, "Router", "RouterInterface")
    try:
        graphlib.TopologicalSorter(after).prepare()
    except graphlib.CycleError:
        return False
    return True


def outputs(design):
    attributes = {"Value": "value", "TestResource": "output", "FloatingIP": "floating_ip_address"}
    return {
        name: Attr(name, (attributes[each.kind],))
        for name, each in design.items()
        if each.kind in attributes
    }


def render(design):
    """A flat HOT template, and the values of its parameters."""
    template = {
        "heat_template_version": "2021-04-16",
        "parameters": {"secret": {"type": "string", "hidden": True}},
        "resources": {
            name: {
                "type": each.type,
                "properties": mapped(each.properties, _function),
                **({"depends_on": each.depends_on} if each.depends_on else {}),
            }
            for name, each in design.items()
        },
        "outputs": {name: {"value": _function(value)} for name, value in outputs(design).items()},
    }
    return template, {"secret": SECRET_VALUE}


def _function(leaf):
    if type(leaf) is Ref:
        return {"get_resource": leaf.name}
    if type(leaf) is Attr:
        return {"get_attr": [leaf.name, *leaf.path]}
    return {"get_param": "secret"} if leaf == SECRET else leaf
