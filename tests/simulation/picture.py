"""What the cloud's own tables hold, with each id replaced by the name of its resource.

An object that no resource names is listed as "stray <kind> <id>", except for the parts of another
object: a server's own ports, a router's interfaces and a group's rules are shown inside it.
"""

import base64
import re

KINDS = (
    *("networks", "subnets", "ports", "routers", "floatingips", "security_groups"),
    *("volumes", "servers", "keypairs", "server_groups"),
)
_MARK = re.compile(r"heatproof:[a-z2-7]{12}|sim?-.*-[a-z2-7]{12}")
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+")
_RULE = ("direction", "ethertype", "protocol", "port_range_min", "port_range_max")


def ids_in(tables):
    return {id for kind in KINDS for id in tables[kind]}


def public_id(kind, row):
    return row["name"] if kind == "keypairs" else row["id"]


def new_rows(tables, foreign):
    """Less those that Neutron makes for itself."""
    for kind in KINDS:
        for id, row in tables[kind].items():
            own = row.get("device_owner", "").startswith("network:") or row.get("_default_of")
            if id not in foreign and not own:
                yield kind, row


def goes_with(tables, server_id):
    """The volumes that are deleted if the server is."""
    held = tables["volume_attachments"].values()
    return [
        a["volume_id"] for a in held if a["server_id"] == server_id and a["delete_on_termination"]
    ]


def take(tables, physical_ids, foreign):
    labels = {id: name for name, id in physical_ids.items() if id}
    camera, picture = _Camera(tables, labels, foreign), {}
    for kind, row in new_rows(tables, foreign):
        id = public_id(kind, row)
        if kind == "ports" and id not in labels and row["device_id"] in tables["servers"]:
            continue
        picture[labels.get(id, f"stray {kind} {id}")] = {"id": id, **getattr(camera, kind)(row)}
    return picture


def canonical(value):
    """Without what the cloud or the engine chose: ids, addresses, and the order of parts."""
    if isinstance(value, dict):
        return {key: canonical(each) for key, each in value.items() if key != "id"}
    if isinstance(value, list):
        return sorted(map(canonical, value), key=repr)
    return _ADDRESS.sub("an address", value) if isinstance(value, str) else value


def _unmarked(text):
    return text if text and not _MARK.fullmatch(text) else None


class _Camera:
    """One method for each kind."""

    def __init__(self, tables, labels, foreign):
        self._tables, self._labels, self._foreign = tables, labels, foreign

    def _label(self, kind, id):
        if not id:
            return None
        if id in self._foreign or self._tables[kind].get(id, {}).get("_default_of"):
            return self._tables[kind][id]["name"]
        return self._labels.get(id, f"stray {id}")

    def _where(self, kind, field, value):
        return [row for row in self._tables[kind].values() if row[field] == value]

    def _labelled(self, row, *fields):
        return {
            "name": _unmarked(row.get("name")),
            "description": _unmarked(row.get("description")),
            "tags": sorted(filter(_unmarked, row.get("tags", ()))),
            **{field: row[field] for field in fields},
        }

    def networks(self, row):
        return self._labelled(row, "admin_state_up", "port_security_enabled", "shared")

    def subnets(self, row):
        fields = ("cidr", "gateway_ip", "allocation_pools", "dns_nameservers", "enable_dhcp")
        return {
            **self._labelled(row, *fields),
            "network": self._label("networks", row["network_id"]),
        }

    def ports(self, row):
        groups = [self._label("security_groups", id) for id in row["security_groups"]]
        return {
            **self._labelled(row, "admin_state_up", "port_security_enabled"),
            "network": self._label("networks", row["network_id"]),
            "subnets": [self._label("subnets", each["subnet_id"]) for each in row["fixed_ips"]],
            "addresses": [each["ip_address"] for each in row["fixed_ips"]],
            "security_groups": sorted(groups),
            "server": self._label("servers", row["device_id"]),
            "floating_ips": [
                self._label("floatingips", each["id"])
                for each in self._where("floatingips", "port_id", row["id"])
            ],
        }

    def routers(self, row):
        ports = self._where("ports", "device_id", row["id"])
        subnets = [self._label("subnets", ip["subnet_id"]) for p in ports for ip in p["fixed_ips"]]
        return {**self._labelled(row, "admin_state_up"), "subnets": sorted(subnets)}

    def floatingips(self, row):
        return {"address": row["floating_ip_address"], "bound": bool(row["port_id"])}

    def security_groups(self, row):
        rules = self._where("security_group_rules", "security_group_id", row["id"])
        lines = [" ".join(str(rule[key]) for key in _RULE if rule[key]) for rule in rules]
        return {**self._labelled(row), "rules": sorted(lines)}

    def volumes(self, row):
        held = self._where("volume_attachments", "volume_id", row["id"])
        return {
            **self._labelled(row, "size", "status"),
            "metadata": {k: v for k, v in row["metadata"].items() if k != "heatproof_mark"},
            "image": (row["volume_image_metadata"] or {}).get("image_name"),
            "servers": [self._label("servers", each["server_id"]) for each in held],
        }

    def servers(self, row):
        ports = self._where("ports", "device_id", row["id"])
        disks = self._where("volume_attachments", "server_id", row["id"])
        image = self._tables["images"].get(row["image_id"])
        return {
            **self._labelled(row, "vm_state", "task_state"),
            "description": None,  # A rebuild leaves a note of the engine's there.
            "metadata": dict(row["metadata"]),
            "flavor": row["flavor"]["original_name"],
            "image": image and image["name"],
            "user_data": base64.b64decode(row["user_data"] or "").decode(),
            "key_name": row["key_name"],
            "group": self._label("server_groups", row["group_id"]),
            "own_ports": [
                {"id": port["id"], **self.ports(port)}
                for port in sorted(ports, key=lambda port: port["id"])
                if port["id"] not in self._labels
            ],
            "volumes": {
                self._label("volumes", each["volume_id"]): each["delete_on_termination"]
                for each in disks
            },
        }

    def keypairs(self, row):
        return {"name": row["name"], "public_key": row["public_key"]}

    def server_groups(self, row):
        return {"name": _unmarked(row["name"]), "policy": row["policy"]}
