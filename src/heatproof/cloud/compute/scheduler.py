"""The choice of a host for a server, and its claim in placement."""

import re
from collections import Counter
from operator import itemgetter

from heatproof.cloud.checks import whole_number
from heatproof.cloud.compute import hosts, migrations
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import not_implemented

NO_HOST = "No valid host was found. There are not enough hosts available."
# Properties of a flavor, as name=value, that ask for hardware which no host has.
_SPECIAL = re.compile(
    r"hw:(cpu_policy=(dedicated|mixed)|mem_page_size=(?!small|any)|(numa_nodes|pmem|tpm_version)="
    r"|(mem|ephemeral)_encryption=(true|yes|on|1))|os:secure_boot=required|pci_passthrough:alias="
    r"|accel:device_profile=",
    re.IGNORECASE,
)


def check_specs(specs: Row) -> None:
    if name := next((name for name in specs if name.startswith("capabilities:")), None):
        raise not_implemented(f"the flavor property {name}")


def _specs(specs: Row, family: str) -> list[tuple[str, str]]:
    """A host is one provider, so numbered groups are all asked of it."""
    split = ((*name.partition(":"), value) for name, value in specs.items())
    return [(name, value) for group, _, name, value in split if name and group.startswith(family)]


def needs(server: Row, flavor: Row) -> dict[str, int]:
    root_gb = 0 if server["on_volume"] else flavor["disk"]
    disk_gb = root_gb + flavor["ephemeral"] + -(-flavor["swap"] // 1024)
    amounts = {"VCPU": flavor["vcpus"], "MEMORY_MB": flavor["ram"], "DISK_GB": disk_gb}
    asked = _specs(flavor["extra_specs"], "resources")
    amounts |= {name: 0 for name, _ in asked}
    for name, amount in asked:
        amounts[name] += whole_number(amount) or 0
    return {name: amount for name, amount in amounts.items() if amount > 0}


def fits(state: State, host: Row, server: Row, flavor: Row) -> bool:
    provider = state.resource_providers.get(host["provider_id"])
    if provider is None or not ledger.fits(provider, needs(server, flavor)):
        return False
    specs = flavor["extra_specs"]
    if any(_SPECIAL.match(f"{name}={value}") for name, value in specs.items()):
        return False
    traits = _specs(specs, "trait") + _specs(server["image"].get("traits", {}), "trait")
    return all((name in provider["traits"]) == (how == "required") for name, how in traits)


def claim(state: State, consumer_id: str, host: Row, server: Row, flavor: Row) -> None:
    """For the server itself, or for a migration of it. The flavor must fit."""
    kind = "INSTANCE" if consumer_id == server["id"] else "MIGRATION"
    ledger.allocate(state, consumer_id, server, kind, {host["provider_id"]: needs(server, flavor)})


def choose(state: State, server: Row, only: str | None = None) -> Row | None:
    """The emptiest host that may have the server, other than the one that has it."""
    group = state.server_groups.get(server["group_id"])
    peers = _peers(state, server) if group else Counter()
    policy = group["policy"] if group else ""
    choices = [
        host
        for name, host in state.hosts.rows.items()
        if only in (None, name)
        and name != server["host"]
        and hosts.is_up(host)
        and not host["disabled"]
        and server["zone"] in (None, hosts.zone_of(state, name))
        and fits(state, host, server, server["flavor"])
        and _suits_hints(state, server, name)
        and (policy != "affinity" or peers[name] or not peers)
        and not (
            group
            and policy == "anti-affinity"
            and peers[name] >= group["rules"].get("max_server_per_host", 1)
        )
    ]
    weight = {"soft-affinity": -1, "soft-anti-affinity": 1}.get(policy, 0)

    def load(host: Row) -> tuple[int, int]:
        used = state.resource_providers[host["provider_id"]]["used"]
        return weight * peers[host["id"]], used.get("MEMORY_MB", 0)

    return min(choices, key=load, default=None)


def _peers(state: State, server: Row) -> Counter[str]:
    """How many others of its group each host has, or may be about to have."""
    group_id = server["group_id"]
    peers = Counter(map(itemgetter("host"), state.servers.where("group_id", group_id)))
    peers[server["host"]] -= 1
    heading = {
        (row["server_id"], row["destination"])
        for row in state.migrations.where("status", "pre-migrating")
        if row["type"] == "evacuation" and row["server_id"] != server["id"]
    }
    peers.update(host for id, host in heading if state.servers[id]["group_id"] == group_id)
    return Counter({host: count for host, count in peers.items() if host and count})


def _places(state: State, server: Row) -> set[str]:
    """Where it is, and where it may be about to be."""
    heading = (row["destination"] for row in migrations.open_evacuations(state, server))
    return set(filter(None, (server["host"], *heading)))


def _suits_hints(state: State, server: Row, name: str) -> bool:
    def is_there(other_id: str) -> bool:
        other = state.servers.get(other_id)
        return other is not None and name in _places(state, other)

    together, apart = (server["hints"].get(hint, ()) for hint in ("same_host", "different_host"))
    return (not together or any(map(is_there, together))) and not any(map(is_there, apart))
