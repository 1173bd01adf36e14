"""Subnet pools, which hand out prefixes, and address scopes, within which pools never overlap."""

import ipaddress
from collections.abc import Iterable
from typing import Any

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute, Block
from heatproof.cloud.network.collection import OWNED, Collection, insert, revise
from heatproof.cloud.network.errors import bad_request, invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")
_PREFIXES = a.items(a.cidr)


def _scope_borrowers(state: State, scope: Row) -> list[str]:
    return [pool["project_id"] for pool in state.subnetpools.where("address_scope_id", scope["id"])]


def _update_scope(state: State, caller: Caller, scope: Row, changes: Row) -> None:
    if scope["shared"] and changes.get("shared") is False:
        message = f"Unable to update address scope {scope['id']} : it cannot be unshared."
        raise Refusal(400, message, "AddressScopeUpdateError")
    revise(state, scope, changes)


def _delete_scope(state: State, caller: Caller, scope: Row) -> None:
    if _scope_borrowers(state, scope):
        message = f"One or more subnet pools are in use on the address scope {scope['id']}."
        raise Refusal(409, message, "AddressScopeInUse")
    state.address_scopes.remove(scope)


ADDRESS_SCOPES = Collection(
    "address_scope",
    missing=("AddressScopeNotFound", "Address scope {} could not be found."),
    attributes={
        "name": a.NAME,
        "ip_version": a.IP_VERSION,
        "shared": Attribute(a.boolean, False, role="admin"),
    },
    read_only=(),
    create=lambda state, caller, fields: insert(state, state.address_scopes, fields),
    update=_update_scope,
    delete=_delete_scope,
    standard=OWNED,
    borrowers=_scope_borrowers,
)


def _merged(prefixes: list[str]) -> list[str]:
    blocks: list[Any] = [a.block(prefix) for prefix in prefixes]
    if len({block.version for block in blocks}) > 1:
        message = "Cannot mix IPv4 and IPv6 prefixes in a subnet pool."
        raise Refusal(400, message, "PrefixVersionMismatch")
    return [str(block) for block in ipaddress.collapse_addresses(blocks)]


def _without(prefixes: Iterable[str], taken: Iterable[str]) -> list[Block]:
    left: list[Any] = [a.block(prefix) for prefix in prefixes]
    for cut in map(a.block, taken):
        parts = []
        for block in left:
            if block.version != cut.version or not block.overlaps(cut):
                parts.append(block)
            elif block.prefixlen < cut.prefixlen:
                parts.extend(block.address_exclude(cut))
        left = parts
    return left


def _subnets(state: State, pool: Row) -> list[Row]:
    return list(state.subnets.where("subnetpool_id", pool["id"]))


def default_pool(state: State, version: int) -> Row | None:
    pools = state.subnetpools.rows.values()
    return next((p for p in pools if p["is_default"] and p["ip_version"] == version), None)


def _check(state: State, pool: Row) -> None:
    version, (shortest, usual, longest) = pool["ip_version"], (pool[name] for name in _LENGTHS)
    if not 0 <= shortest <= usual <= longest <= (32 if version == 4 else 128):
        bounds = ", ".join(f"{name}={pool[name]}" for name in _LENGTHS)
        raise Refusal(400, f"Illegal prefix bounds: {bounds}.", "IllegalSubnetPoolPrefixBounds")
    default = default_pool(state, version)
    if pool["is_default"] and default and default["id"] != pool.get("id"):
        raise invalid_input("A default subnetpool for this IP family has already been set")
    if scope := state.address_scopes.get(pool["address_scope_id"]):
        if scope["ip_version"] != version:
            raise Refusal(
                400,
                f"Illegal subnetpool association: address scope {scope['id']} is not IPv{version}.",
                "IllegalSubnetPoolIpVersionAssociationToAddressScope",
            )
        own = [a.block(prefix) for prefix in pool["prefixes"]]
        for other in state.subnetpools.where("address_scope_id", scope["id"]):
            if (
                other["id"] != pool.get("id")
                and _without(pool["prefixes"], other["prefixes"]) != own
            ):
                message = "Subnet pools within an address scope must have unique prefixes."
                raise Refusal(409, message, "AddressScopePrefixConflict")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    if not fields["prefixes"]:
        raise Refusal(400, "Empty subnet pool prefix list.", "EmptySubnetPoolPrefixList")
    fields["prefixes"] = _merged(fields["prefixes"])
    first = a.block(fields["prefixes"][0])
    fields.setdefault("min_prefixlen", 8 if first.version == 4 else 64)
    fields.setdefault("max_prefixlen", first.max_prefixlen)
    fields.setdefault("default_prefixlen", fields["min_prefixlen"])
    fields["ip_version"] = first.version
    _check(state, fields)
    return insert(state, state.subnetpools, fields, revision=0)


def _update(state: State, caller: Caller, pool: Row, changes: Row) -> None:
    if "prefixes" in changes:
        if _without(pool["prefixes"], changes["prefixes"]):
            message = "Illegal update to prefixes: Existing prefixes must be a subset of the new."
            raise Refusal(400, message, "IllegalSubnetPoolPrefixUpdate")
        changes["prefixes"] = _merged(changes["prefixes"])
        if any(a.block(each).version != pool["ip_version"] for each in changes["prefixes"]):
            raise Refusal(400, "The prefixes are of another IP version.", "PrefixVersionMismatch")
    _check(state, pool | changes)
    revise(state, pool, changes)


def _delete(state: State, caller: Caller, pool: Row) -> None:
    if _subnets(state, pool):
        message = "Unable to delete subnet pool: Subnet pool has existing allocations."
        raise Refusal(400, message, "SubnetPoolDeleteError")
    state.subnetpools.remove(pool)


def add_prefixes(state: State, caller: Caller, pool: Row, body: Row) -> Row:
    given = a.required("prefixes", body, _PREFIXES)
    _update(state, caller, pool, {"prefixes": pool["prefixes"] + given})
    return {"prefixes": pool["prefixes"]}


def remove_prefixes(state: State, caller: Caller, pool: Row, body: Row) -> Row:
    left = [str(b) for b in _without(pool["prefixes"], a.required("prefixes", body, _PREFIXES))]
    if _without((subnet["cidr"] for subnet in _subnets(state, pool)), left):
        message = "Illegal update to prefixes: One or more of the prefixes is in use by a subnet."
        raise Refusal(400, message, "IllegalSubnetPoolPrefixUpdate")
    revise(state, pool, {"prefixes": _merged(left)})
    return {"prefixes": pool["prefixes"]}


SUBNET_POOLS = Collection(
    "subnetpool",
    missing=("SubnetPoolNotFound", "Subnet pool {} could not be found."),
    attributes={
        "name": Attribute(a.not_blank, REQUIRED),
        "description": a.NAME,
        "prefixes": Attribute(_PREFIXES, REQUIRED),
        **dict.fromkeys(_LENGTHS, Attribute(a.between(0))),
        "default_quota": Attribute(nullable(a.between(0)), None),
        "address_scope_id": Attribute(nullable(a.uuid), None, refers=ADDRESS_SCOPES.find),
        "is_default": Attribute(a.boolean, False, role="admin"),
        "shared": Attribute(a.boolean, False, put=False, role="admin"),
    },
    read_only=("ip_version",),
    create=_create,
    update=_update,
    delete=_delete,
    view=lambda state, pool: public(pool) | {name: str(pool[name]) for name in _LENGTHS},
    borrowers=lambda state, pool: [subnet["project_id"] for subnet in _subnets(state, pool)],
)


def allocate(state: State, pool: Row, subnet: Row, length: int | None) -> str:
    """The subnet's own prefix if the pool has it free, or else one from its smallest gap."""
    if subnet["ip_version"] != pool["ip_version"]:
        raise bad_request(
            "subnets",
            f"Cannot allocate IPv{subnet['ip_version']} subnet from IPv{pool['ip_version']} "
            "subnet pool",
        )
    if "cidr" in subnet:
        length = a.block(subnet["cidr"]).prefixlen
    elif length is None:
        length = pool["default_prefixlen"]
    _check_size(state, pool, subnet["project_id"], length)
    taken = [other["cidr"] for other in _subnets(state, pool)]
    gaps = _without(pool["prefixes"], taken)
    if "cidr" in subnet and not _without([subnet["cidr"]], map(str, gaps)):
        return str(subnet["cidr"])
    fitting = [gap for gap in gaps if gap.prefixlen <= length and "cidr" not in subnet]
    if not fitting:  # Neutron answers 500 here, which a client would take as worth a retry.
        message = "Failed to allocate subnet: the pool has no such prefix space available."
        raise Refusal(409, message, "SubnetAllocationError")
    best = min(fitting, key=lambda gap: (gap.num_addresses, int(gap.network_address)))
    return f"{best.network_address}/{length}"


def _check_size(state: State, pool: Row, project_id: str, length: int) -> None:
    if not pool["min_prefixlen"] <= length <= pool["max_prefixlen"]:
        raise Refusal(
            400,
            f"Unable to allocate subnet with prefix length {length}, the allowed lengths are "
            f"{pool['min_prefixlen']} to {pool['max_prefixlen']}.",
            f"{'Min' if length < pool['min_prefixlen'] else 'Max'}PrefixSubnetAllocationError",
        )
    own = [subnet for subnet in _subnets(state, pool) if subnet["project_id"] == project_id]
    lengths = [length, *(a.block(subnet["cidr"]).prefixlen for subnet in own)]
    unit = 32 if pool["ip_version"] == 4 else 64
    if pool["default_quota"] and sum(2 ** (unit - n) for n in lengths) > pool["default_quota"]:
        message = "Per-project subnet pool prefix quota exceeded."
        raise Refusal(409, message, "SubnetPoolQuotaExceeded")
