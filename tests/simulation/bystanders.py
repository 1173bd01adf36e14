"""Objects of someone else's in the same project, which look like the stack's own."""

import msgspec

from tests.simulation import picture
from tests.simulation.generate import GROUP_POLICIES, LABELS, PUBLIC_KEYS

_WATCHED = (*picture.KINDS, "security_group_rules", "volume_attachments")


class Bystanders:
    def __init__(self, world, random, with_network=True):
        self._tables = tables = world.cloud.tables
        name, mark = random.choice(LABELS), "heatproof:aaaaaaaaaaaa"
        private = next(row for row in tables["subnets"].values() if row["name"] == "private-subnet")

        def send(method, path, body, microversion=None):
            status, reply = world.api(method, path, body, microversion)
            assert status < 300, reply

        # Leaves the top of the range to the addresses that designs fix.
        pools = {"allocation_pools": [{"start": "10.0.0.2", "end": "10.0.7.254"}]}
        send("PUT", f"/network/v2.0/subnets/{private['id']}", {"subnet": pools})
        on_private = {"network_id": private["network_id"]}
        nouns = (("network", {}), ("security_group", {}), ("port", on_private))
        for noun, more in nouns[not with_network :]:
            path = f"/network/v2.0/{noun.replace('_', '-')}s"
            send("POST", path, {noun: {"name": name, "description": mark, **more}})
        volume = {"name": name, "size": 1, "metadata": {"heatproof_mark": "aaaaaaaaaaaa"}}
        send("POST", "/volume/v3/volumes", {"volume": volume})
        server = {"name": name, "flavorRef": "1", "imageRef": next(iter(tables["images"]))}
        server |= {"networks": "none", "tags": [mark]}
        send("POST", "/compute/v2.1/servers", {"server": server}, "compute 2.52")
        group = {"name": name, "policies": [random.choice(GROUP_POLICIES)]}
        send("POST", "/compute/v2.1/os-server-groups", {"server_group": group}, "compute 2.15")
        keypair = {"name": "theirs", "public_key": PUBLIC_KEYS[0]}
        send("POST", "/compute/v2.1/os-keypairs", {"keypair": keypair})
        world.settle()
        world.foreign = picture.ids_in(tables)
        self._rows = {
            (kind, id): _fingerprint(row) for kind in _WATCHED for id, row in tables[kind].items()
        }

    def disturbed(self):
        return [
            f"{kind} {id}"
            for (kind, id), before in self._rows.items()
            if id not in self._tables[kind] or _fingerprint(self._tables[kind][id]) != before
        ]


def _fingerprint(row):
    return msgspec.json.encode(row, order="sorted")
