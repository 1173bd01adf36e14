"""The changes that lead from one design to the next."""

from dataclasses import replace

from tests.simulation.design import (
    Attr,
    Ref,
    bindings,
    copied,
    interfaces,
    mentions,
    of_kind,
    subnet_of,
)
from tests.simulation.generate import FLAVORS, GROUP_POLICIES, IMAGES, PUBLIC_KEYS, Generator
from tests.simulation.nests import GROUPS, STACKS, nests_in

# Without one of these, a resource goes too.
_ESSENTIAL = (
    *("network", "router", "subnet", "security_group", "instance_uuid", "volume_id"),
    *("floatingip_id", "value", "config", "parts"),
)
_EDITS = {}


def edit(weight):
    def register(method):
        _EDITS[method] = weight
        return method

    return register


class Editor(Generator):
    def edited(self, design, count):
        """The next design, and the names of the edits that made it."""
        made = []
        while len(made) < count:
            method = self.random.choices(list(_EDITS), list(_EDITS.values()))[0]
            if changed := self.attempt(design, method.__get__(self)):
                design = changed
                made.append(method.__name__)
        return design, made

    def given(self, *kinds):
        return self.design[self.pick(*kinds)].properties

    def toggle(self, given, key, value):
        """Sets the property or, at times, leaves it out again."""
        if key in given and self.chance(0.35):
            del given[key]
        else:
            given[key] = value

    def two(self, options):
        first = self.one_of(options)
        return first, self.one_of(each for each in options if each is not first)

    # In place

    @edit(3)
    def relabel(self):
        kinds = ("Net", "Subnet", "Port", "Router", "SecurityGroup", "Volume", "Server")
        self.toggle(self.given(*kinds, "ServerGroup"), "name", self.label())

    @edit(2)
    def retag(self):
        self.toggle(self.given("Net", "Subnet", "Port", "Router", "Server"), "tags", self.tags())

    @edit(2)
    def change_metadata(self):
        self.toggle(self.given("Server", "Volume"), "metadata", {self.one_of("ab"): self.text()})

    @edit(1)
    def describe(self):
        self.toggle(self.given("SecurityGroup", "Volume"), "description", f"take {self.serial()}")

    @edit(2)
    def change_rules(self):
        rules = [self.rule() for _ in range(self.random.randint(1, 2))]
        self.toggle(self.given("SecurityGroup"), "rules", rules)

    @edit(1)
    def move_rule_inline(self):
        rule = self.design.pop(name := self.pick("SecurityGroupRule")).properties
        self.design[rule.pop("security_group").name].properties.setdefault("rules", []).append(rule)
        self.forget(name)

    @edit(2)
    def change_security_groups(self):
        given = self.given("Port", "Server")
        self.toggle(given, "security_groups", [Ref(self.pick("SecurityGroup"))])

    @edit(1)
    def change_name_servers(self):
        self.toggle(self.given("Subnet"), "dns_nameservers", [f"192.0.2.{self.serial() % 250}"])

    @edit(1)
    def change_gateway(self):
        given = self.given("Router")
        if not given.pop("external_gateway_info", None):
            given["external_gateway_info"] = {"network": "public"}

    @edit(2)
    def extend_volume(self):
        self.given("Volume")["size"] += 1

    @edit(2)
    def change_value(self):
        self.given("Value", "TestResource", "None")["value"] = self.text()

    @edit(3)
    def change_address(self):
        given = self.given("Port")
        self.toggle(given, "fixed_ips", self.fixed_ips(given["network"]))

    @edit(4)
    def change_interfaces(self):
        networks = self.given("Server")["networks"]
        if self.chance(0.7):
            networks.remove(self.one_of(networks))
        if not networks or self.chance(0.6):
            networks.insert(self.random.randint(0, len(networks)), self.interface())

    # In place or by replacement, as the server's policies say

    @edit(4)
    def change_flavor(self):
        self.given("Server")["flavor"] = self.one_of(FLAVORS)

    @edit(6)
    def change_image(self):
        holders = [p for p in of_kind(self.design, "Server", "Volume").values() if "image" in p]
        self.one_of(holders)["image"] = self.one_of(IMAGES)

    @edit(3)
    def change_user_data(self):
        self.given("Server")["user_data"] = self.text()

    # By replacement

    @edit(2)
    def replace_port(self):
        """It keeps its fixed address, which the new port has to take from the old."""
        serial = self.serial()
        self.given("Port")["mac_address"] = f"fa:16:3f:00:{serial >> 8:02x}:{serial & 255:02x}"

    @edit(1)
    def move_port(self):
        given = self.given("Port")
        given["network"] = self.network()
        given.pop("fixed_ips", None)

    @edit(1)
    def renumber_subnet(self):
        old, new = self.given("Subnet")["cidr"][:-4], self.subnet_range()["cidr"][:-4]
        self.design = copied(self.design, lambda v: v.replace(old, new) if type(v) is str else v)

    @edit(2)
    def change_disks(self):
        given = self.given("Server")
        disks = given.pop("block_device_mapping_v2", [])
        if disks and self.chance(0.5):
            disk = self.one_of(disks)
            disk["delete_on_termination"] = not disk.get("delete_on_termination")
        elif disks and self.chance(0.5):
            if disks.pop()["boot_index"] == 0:
                given["image"] = self.one_of(IMAGES)
        elif self.chance(0.5) and given.pop("image", None):
            disks.insert(0, self.disk(0))
        else:
            disks.append(self.disk(-1))
        if disks:
            given["block_device_mapping_v2"] = disks

    @edit(2)
    def replace_small_thing(self):
        changes = {
            "KeyPair": {"public_key": self.one_of(PUBLIC_KEYS)},
            "ServerGroup": {"policies": [self.one_of(GROUP_POLICIES)]},
            "RandomString": {"salt": str(self.serial())},
            "SecurityGroupRule": self.rule(),
        }
        resource = self.design[self.pick(*changes)]
        resource.properties |= changes[resource.kind]

    # Links that move

    @edit(3)
    def swap_interfaces(self):
        (_, first), (_, second) = self.two(interfaces(self.design))
        held = dict(first)
        first.clear()
        first |= second
        second.clear()
        second |= held

    @edit(2)
    def swap_addresses(self):
        first, second = self.two(
            [p for p in of_kind(self.design, "Port").values() if "fixed_ips" in p]
        )
        if first["network"] == second["network"]:
            first["fixed_ips"], second["fixed_ips"] = second["fixed_ips"], first["fixed_ips"]

    @edit(3)
    def swap_volumes(self):
        holders = list(of_kind(self.design, "VolumeAttachment").values())
        for given in of_kind(self.design, "Server").values():
            holders += given.get("block_device_mapping_v2", ())
        first, second = self.two(holders)
        first["volume_id"], second["volume_id"] = second["volume_id"], first["volume_id"]

    @edit(2)
    def move_attachment(self):
        self.given("VolumeAttachment")["instance_uuid"] = Ref(self.pick("Server"))

    @edit(1)
    def move_route(self):
        self.given("RouterInterface")["router"] = self.existing_or(self.add_router, "Router", 0.5)

    @edit(2)
    def swap_floating_ips(self):
        first, second = self.two(list(of_kind(self.design, "FloatingIP")))
        swapped = {Ref(first): Ref(second), Ref(second): Ref(first)}
        self.design = copied(self.design, lambda leaf: swapped.get(leaf, leaf))
        one, other = self.design[first], self.design[second]
        one.properties, other.properties = other.properties, one.properties

    @edit(3)
    def move_floating_ip(self):
        name = self.pick("FloatingIP")
        for asker, floating_ip, entry in bindings(self.design):
            if floating_ip == name:
                entry.pop("floating_ip", None)
                if self.design[asker].kind == "FloatingIPAssociation":
                    self.remove(asker)
        self.design[name].properties.pop("port_id", None)
        if self.chance(0.8):
            self.bind(Ref(name))

    # The shape of the template

    @edit(5)
    def grow(self):
        self.add_something()

    @edit(5)
    def shrink(self):
        self.remove(self.one_of(self.design))

    @edit(4)
    def rename(self):
        old = self.one_of(self.design)
        new = f"{old.rstrip('0123456789')}{self.serial()}"

        def renamed(leaf):
            return (
                replace(leaf, name=new) if type(leaf) in (Ref, Attr) and leaf.name == old else leaf
            )

        self.design = {new if n == old else n: r for n, r in copied(self.design, renamed).items()}
        for resource in self.design.values():
            resource.depends_on = [new if name == old else name for name in resource.depends_on]
            resource.within = new if resource.within == old else resource.within

    @edit(3)
    def grow_within(self):
        self.add_within(self.nest())

    @edit(4)
    def move_across_levels(self):
        name = self.one_of(each for each in self.design if each not in nests_in(self.design))
        self.design[name].within = self.one_of((None, self.nest(), self.nest()))

    @edit(6)
    def resize_group(self):
        groups = (each for each in self.design.values() if each.type in GROUPS)
        self.one_of(groups).properties["count"] = self.random.randint(0, 3)

    @edit(2)
    def respell_nest(self):
        self.design[self.nest()].type = self.one_of((*STACKS, *GROUPS))

    @edit(2)
    def add_ordering(self):
        first, second = self.two(list(self.design))
        if second not in self.design[first].depends_on:
            self.design[first].depends_on.append(second)

    @edit(4)
    def reverse_ordering(self):
        later = self.one_of(name for name, each in self.design.items() if each.depends_on)
        earlier = self.design[later].depends_on.pop()
        self.design[earlier].depends_on.append(later)

    def remove(self, name):
        """With all that cannot do without it."""
        if (resource := self.design.pop(name, None)) is None:
            return
        for inside in [other for other, each in self.design.items() if each.within == name]:
            self.remove(inside)
        self.forget(name)
        if resource.kind == "Subnet" and not subnet_of(self.design, resource.properties["network"]):
            self.remove(resource.properties["network"].name)

    def forget(self, name):
        doomed = []
        for other, resource in self.design.items():
            given = resource.properties
            resource.depends_on = [each for each in resource.depends_on if each != name]
            for entry in given.get("networks", ()):
                if entry.get("floating_ip") == Ref(name):
                    del entry["floating_ip"]
            for key in [key for key, value in given.items() if name in mentions(value)]:
                if key in _ESSENTIAL or resource.kind == "FloatingIPAssociation":
                    doomed.append(other)
                elif type(given[key]) is list:
                    given[key] = [each for each in given[key] if name not in mentions(each)]
                    if key == "networks":
                        given[key] = given[key] or [{"network": "private"}]
                    elif not given[key]:
                        del given[key]
                else:
                    del given[key]
        for other in doomed:
            self.remove(other)
