"""Makes up designs. Each addition is tried on a copy, and kept if the result can be built."""

from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.heat_types import DEPRECATED
from tests.simulation.design import (
    SECRET,
    Attr,
    Ref,
    Resource,
    copied,
    of_kind,
    routed_networks,
    subnet_of,
)
from tests.simulation.nests import GROUPS, STACKS, is_buildable, nests_in

IMAGES, FLAVORS = ("cirros", "cirros-alt"), ("m1.tiny", "m1.small")
LABELS = ("web", "db")  # Few, so that the stack's objects and the foreign ones share names.
GROUP_POLICIES = ("soft-anti-affinity", "soft-affinity")
PUBLIC_KEYS = tuple(
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letter * 43} simulation" for letter in "ABC"
)
_TYPES = {
    name.rpartition("::")[2]: name
    for name in CATALOGUE
    if name not in DEPRECATED and not name.startswith("AWS::EC2::")
}
_ATTRIBUTES = {
    "Port": ("fixed_ips", 0, "ip_address"),
    "FloatingIP": ("floating_ip_address",),
    "RandomString": ("value",),
    "Value": ("value",),
    "SoftwareConfig": ("config",),
    "TestResource": ("output",),
}


class NothingToPick(Exception):
    pass


class Generator:
    """The methods work on `self.design`."""

    def __init__(self, random):
        self.random = random
        self.design = {}
        self._serial = 0

    def first_design(self, size):
        design = {}
        while len(design) < size:
            design = self.attempt(design, self.add_something) or design
        return design

    def attempt(self, design, change):
        self.design = copied(design)
        try:
            change()
        except NothingToPick:
            return None
        return self.design if self.design != design and is_buildable(self.design) else None

    # Choices

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, options):
        if not (options := list(options)):
            raise NothingToPick
        return self.random.choice(options)

    def pick(self, *kinds):
        return self.one_of(of_kind(self.design, *kinds))

    def some(self, probability, **properties):
        return {key: value for key, value in properties.items() if self.chance(probability)}

    def serial(self):
        self._serial += 1
        return self._serial

    def label(self):
        return self.one_of(LABELS)

    def tags(self):
        return self.random.sample(("red", "green", "blue"), self.random.randint(1, 2))

    def text(self):
        """A plain string, a secret, or another resource's attribute."""
        sources = of_kind(self.design, *_ATTRIBUTES)
        if sources and self.chance(0.6):
            name = self.one_of(sources)
            return Attr(name, _ATTRIBUTES[self.design[name].kind])
        return SECRET if self.chance(0.3) else f"text {self.serial()}"

    def network(self):
        return self.one_of(["private", *(2 * [Ref(name) for name in of_kind(self.design, "Net")])])

    def address(self, network):
        """A new one, which the cloud would never hand out by itself."""
        subnet = subnet_of(self.design, network)
        prefix = self.design[subnet].properties["cidr"][:-4] if subnet else "10.0.15."
        return f"{prefix}{100 + self.serial() % 150}"

    def subnet_range(self):
        prefix = f"10.{1 + self.serial() % 250}.0."
        pool = {"start": f"{prefix}2", "end": f"{prefix}99"}
        return {"cidr": f"{prefix}0/24", "allocation_pools": [pool]}

    def fixed_ips(self, network):
        subnet = subnet_of(self.design, network)
        if subnet and self.chance(0.3):
            return [{"subnet": Ref(subnet)}]
        return [{"ip_address": self.address(network)}]

    def rule(self):
        port = self.one_of((22, 80, 443, 5432))
        return {"protocol": "tcp", "port_range_min": port, "port_range_max": port}

    def interface(self):
        if self.chance(0.5):
            return {"port": self.existing_or(self.add_port, "Port", 0.4)}
        network = self.network()
        return {"network": network, **self.some(0.3, fixed_ip=self.address(network))}

    def disk(self, boot_index):
        volume = self.existing_or(self.add_volume, "Volume", 0.3)
        if boot_index == 0:
            self.design[volume.name].properties.setdefault("image", self.one_of(IMAGES))
        flag = self.some(0.4, delete_on_termination=True)
        return {"volume_id": volume, "boot_index": boot_index, **flag}

    def existing_or(self, add, kind, probability=0.8):
        reuse = of_kind(self.design, kind) and self.chance(probability)
        return Ref(self.pick(kind)) if reuse else add()

    # Additions

    def add(self, kind, **properties):
        name = f"{kind.lower()}{self.serial()}"
        self.design[name] = Resource(_TYPES[kind], properties)
        return Ref(name)

    def add_something(self):
        weights = {
            self.add_server: 7,
            self.add_network: 3,
            self.add_port: 1,
            self.add_volume: 1,
            self.add_attachment: 3,
            self.add_floating_ip: 4,
            self.add_route: 1,
            self.add_security_group: 1,
            self.add_rule: 1,
            self.add_value: 3,
            self.add_config: 1,
            self.add_nest: 3,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def add_nest(self):
        name, form = f"nest{self.serial()}", self.one_of((*STACKS, *GROUPS, *2 * GROUPS[:1]))
        given = {"count": self.one_of((1, 2, 2)), **self.some(0.6, update_policy=self.batches())}
        self.design[name] = Resource(form, given)
        self.add_within(name)

    def add_within(self, nest):
        before = set(self.design)
        self.add_something()
        for name, resource in self.design.items():
            if name not in before and resource.within is None:
                resource.within = nest

    def nest(self):
        return self.one_of(nests_in(self.design))

    def batches(self):
        batch = {"max_batch_size": self.one_of((1, 1, 2)), **self.some(0.3, pause_time=3)}
        rolling = batch | self.some(0.4, min_in_service=2)
        return self.some(0.6, batch_create=batch, rolling_update=rolling)

    def add_network(self):
        network = self.add("Net", **self.some(0.3, name=self.label(), tags=self.tags()))
        subnet = self.add("Subnet", network=network, **self.subnet_range())
        if self.chance(0.4):
            self.add_route(subnet)

    def add_route(self, subnet=None):
        subnet = subnet or Ref(self.pick("Subnet"))
        self.add(
            "RouterInterface", router=self.existing_or(self.add_router, "Router"), subnet=subnet
        )

    def add_router(self):
        gateway = self.some(0.85, external_gateway_info={"network": "public"})
        return self.add("Router", **gateway, **self.some(0.3, name=self.label()))

    def add_port(self, network=None):
        network = network or self.network()
        given = self.some(0.3, name=self.label(), tags=self.tags())
        given |= self.some(0.5, fixed_ips=self.fixed_ips(network))
        if self.chance(0.2):
            given["security_groups"] = [self.existing_or(self.add_security_group, "SecurityGroup")]
        return self.add("Port", network=network, **given)

    def add_security_group(self):
        given = self.some(0.4, name=self.label(), description="made up", rules=[self.rule()])
        return self.add("SecurityGroup", **given)

    def add_rule(self):
        group = self.existing_or(self.add_security_group, "SecurityGroup")
        self.add("SecurityGroupRule", security_group=group, **self.rule())

    def add_volume(self):
        given = self.some(0.3, name=self.label(), image=self.one_of(IMAGES))
        return self.add("Volume", size=1, **given, **self.some(0.2, metadata={"a": self.text()}))

    def add_attachment(self):
        server, volume = Ref(self.pick("Server")), self.existing_or(self.add_volume, "Volume", 0.4)
        self.add("VolumeAttachment", instance_uuid=server, volume_id=volume)

    def add_keypair(self):
        return self.add("KeyPair", name=f"key{self.serial()}", public_key=self.one_of(PUBLIC_KEYS))

    def add_server_group(self):
        named = self.some(0.4, name=self.label())
        return self.add("ServerGroup", policies=[self.one_of(GROUP_POLICIES)], **named)

    def add_server(self):
        given = {
            "flavor": self.one_of(FLAVORS),
            "networks": [self.interface() for _ in range(1 + self.chance(0.2))],
            "user_data_format": "RAW",
            **self.some(0.4, flavor_update_policy="REPLACE", image_update_policy="REPLACE"),
            **self.some(0.25, name=self.label(), tags=self.tags(), metadata={"a": self.text()}),
            **self.some(0.2, user_data=self.text(), user_data_update_policy="REBUILD"),
        }
        if self.chance(0.25):
            given["block_device_mapping_v2"] = [self.disk(0)]
        else:
            given["image"] = self.one_of(IMAGES)
        if self.chance(0.2):
            given.setdefault("block_device_mapping_v2", []).append(self.disk(-1))
        if self.chance(0.15):
            given["key_name"] = self.existing_or(self.add_keypair, "KeyPair")
        if self.chance(0.15):
            group = self.existing_or(self.add_server_group, "ServerGroup")
            given["scheduler_hints"] = {"group": group}
        if self.chance(0.2) and not any("port" in entry for entry in given["networks"]):
            given["security_groups"] = [self.existing_or(self.add_security_group, "SecurityGroup")]
        self.add("Server", **given)

    def add_floating_ip(self):
        self.bind(self.add("FloatingIP", floating_network="public"))

    def bind(self, floating_ip):
        """In one of the three ways that there are."""
        way = self.one_of(("property", "association", "server"))
        if way == "server":
            server = self.design[self.pick("Server")].properties
            self.one_of(server["networks"])["floating_ip"] = floating_ip
            return
        network = self.one_of(routed_networks(self.design))
        port = self.existing_or(lambda: self.add_port(network), "Port")
        if way == "property":
            self.design[floating_ip.name].properties["port_id"] = port
        else:
            self.add("FloatingIPAssociation", floatingip_id=floating_ip, port_id=port)

    def add_value(self):
        kind = self.one_of(("Value", "TestResource", "RandomString", "None"))
        given = {"length": 20} if kind == "RandomString" else {"value": self.text()}
        if kind == "TestResource":
            given |= self.some(0.4, wait_secs=2, update_replace=True)
        self.add(kind, **given)

    def add_config(self):
        kind = self.one_of(("CloudConfig", "StructuredConfig", "MultipartMime"))
        if kind == "MultipartMime":
            self.add(kind, parts=[{"config": self.add("SoftwareConfig", config=self.text())}])
        else:
            key = "cloud_config" if kind == "CloudConfig" else "config"
            self.add(kind, **{key: {"a": self.text()}})
