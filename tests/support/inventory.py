"""What a project holds, read from the cloud, and forms of it that can be compared."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

# For each kind: its service, its list, and the fields that say what it is and how it is wired.
KINDS = {
    "server": (
        "compute",
        "/servers/detail",
        "name description status flavor image key_name metadata tags"
        " OS-EXT-STS:task_state os-extended-volumes:volumes_attached",
    ),
    "keypair": ("compute", "/os-keypairs", "name"),
    "server_group": ("compute", "/os-server-groups", "name policies members"),
    "volume": (
        "volume",
        "/volumes/detail",
        "name description status size bootable metadata attachments volume_image_metadata",
    ),
    "network": ("network", "/networks", "name description tags admin_state_up shared"),
    "subnet": (
        "network",
        "/subnets",
        "name description tags network_id cidr gateway_ip enable_dhcp dns_nameservers",
    ),
    "port": (
        "network",
        "/ports",
        "name description tags network_id fixed_ips mac_address device_id device_owner"
        " security_groups allowed_address_pairs port_security_enabled admin_state_up",
    ),
    "router": ("network", "/routers", "name description tags external_gateway_info"),
    "floatingip": (
        "network",
        "/floatingips",
        "description tags floating_network_id floating_ip_address port_id fixed_ip_address",
    ),
    "security_group": ("network", "/security-groups", "name description tags"),
    "security_group_rule": (
        "network",
        "/security-group-rules",
        "description security_group_id direction ethertype protocol port_range_min"
        " port_range_max remote_ip_prefix remote_group_id",
    ),
}
_PARTS_KEPT = {
    "flavor": ("original_name",),
    "image": ("id",),
    "attachments": ("server_id", "device"),
    "volume_image_metadata": ("image_id",),
}
_SET_BY_CINDER = ("attached_mode", "readonly")
_CHOSEN_BY_THE_CLOUD = ("ip_address", "mac_address", "floating_ip_address", "fixed_ip_address")
_MARK = re.compile(r"(?:(?<=-)|(?<=heatproof:))[a-z2-7]{12}(?=$|[^a-z0-9])")


class Inventory:
    """`inventory["port"]` maps ids to objects as the API shows them. A keypair's id is its name.

    What Neutron makes unasked is left out: the default security group and DHCP ports.
    """

    def __init__(self, objects, labels):
        self._objects = objects
        self._labels = labels  # Names for ids that are used but not held here.

    @classmethod
    def read(cls, api):
        def listed(kind):
            service, path, _ = KINDS[kind]
            query = {"project_id": api.project_id} if service == "network" else {}
            items = api.list(service, path, **query)
            if kind == "keypair":
                return {item["keypair"]["name"]: item["keypair"] for item in items}
            return {item["id"]: item for item in items}

        with ThreadPoolExecutor(3) as pool:
            objects = dict(zip(KINDS, pool.map(listed, KINDS), strict=True))
        default = {
            i for i, group in objects["security_group"].items() if group["name"] == "default"
        }
        unasked = {
            *default,
            *(
                i
                for i, r in objects["security_group_rule"].items()
                if r["security_group_id"] in default
            ),
            *(i for i, port in objects["port"].items() if port["device_owner"] == "network:dhcp"),
        }
        inventory = cls(objects, dict.fromkeys(default, "security_group:default"))
        return inventory._without(unasked)

    def __getitem__(self, kind):
        return self._objects[kind]

    def __sub__(self, earlier):
        """The objects that are here and were not there."""
        return self._without(earlier.ids())

    def _without(self, ids):
        objects = {
            kind: {i: item for i, item in items.items() if i not in ids}
            for kind, items in self._objects.items()
        }
        return Inventory(objects, self._all_labels())

    def ids(self):
        return {identifier for items in self._objects.values() for identifier in items}

    def counts(self):
        return {kind: len(items) for kind, items in self._objects.items() if items}

    def one(self, kind, **fields):
        """The only object of this kind that has these fields."""
        found = [item for item in self[kind].values() if fields.items() <= item.items()]
        assert len(found) == 1, f"expected one {kind} with {fields}, found {found}"
        return found[0]

    def exact(self):
        """Equal only for the very same objects, with the same addresses, wired the same way."""
        return {
            f"{kind} {identifier}": _fields(kind, item)
            for kind, items in self._objects.items()
            for identifier, item in items.items()
        }

    def picture(self):
        """Equal for two runs that built the same thing, in one project or in two.

        An id becomes a description of its object; marks and allocated addresses are blanked.
        """
        labels = self._all_labels()
        return sorted(
            f"{kind} {json.dumps(_normal(_fields(kind, item), labels), sort_keys=True)}"
            for kind, items in self._objects.items()
            for item in items.values()
        )

    def _all_labels(self):
        labels = dict(self._labels)
        for kind, items in self._objects.items():
            for identifier, item in items.items():
                name = item.get("name") or item.get("cidr") or ""
                if kind != "keypair":
                    labels[identifier] = f"{kind}:{_MARK.sub('MARK', name)}"
        return labels


def _fields(kind, item):
    fields = {name: _trimmed(name, item.get(name)) for name in KINDS[kind][2].split()}
    if kind == "volume":
        metadata = fields["metadata"] or {}
        fields["metadata"] = {k: v for k, v in metadata.items() if k not in _SET_BY_CINDER}
    return fields


def _trimmed(name, value):
    if isinstance(value, list):
        return sorted((_trimmed(name, item) for item in value), key=repr)
    if isinstance(value, dict) and name in _PARTS_KEPT:
        return {part: value.get(part) for part in _PARTS_KEPT[name]}
    return value


def _normal(value, labels, key=None):
    if isinstance(value, dict):
        return {name: _normal(item, labels, name) for name, item in value.items()}
    if isinstance(value, list):
        return sorted((_normal(item, labels) for item in value), key=repr)
    if not value or not isinstance(value, str):
        return value
    if key in _CHOSEN_BY_THE_CLOUD:
        return "ADDRESS"
    if key == "heatproof_mark":
        return "MARK"
    return labels.get(value) or _MARK.sub("MARK", value)
