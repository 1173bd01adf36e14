"""Subnet pools, and the address scopes that keep them from overlapping."""

from collections.abc import Iterable
from ipaddress import collapse_addresses, ip_network
from itertools import combinations
from typing import Any

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes, known
from heatproof.resources.collections import ADDRESS_SCOPES, SUBNET_POOLS
from heatproof.resources.comparing import SAME, Pair
from heatproof.resources.link_sets import listed
from heatproof.resources.neutron.base import NAME, TAGS, NeutronType
from heatproof.resources.records import unchanged
from heatproof.resources.world import World
from heatproof.template.schema import FORBID, UPDATE, Boolean, Integer, List, OnChange, String

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")
_BOUNDS = {4: (8, 32), 6: (64, 128)}  # Neutron's, for a pool that gives none.
_SHARED = "a shared address scope cannot be made private again"
_GROWN = "a subnet pool cannot shrink again"


def _shrinks(want: Properties, body: Json) -> bool:
    if not is_known(prefixes := want["prefixes"]):
        return False
    blocks: list[Any] = [ip_network(each, False) for each in prefixes]
    merged = list(collapse_addresses(b for b in blocks if b.version == body["ip_version"]))
    return not all(
        any(ip_network(old).subnet_of(new) for new in merged) for old in body["prefixes"]
    )


class AddressScope(NeutronType):
    name = "OS::Neutron::AddressScope"
    collection = ADDRESS_SCOPES
    properties = {
        "name": NAME,
        "ip_version": Integer(default=4, allowed=(4, 6)),
        "shared": Boolean(default=False, on_change=UPDATE),
        "tenant_id": String(refers_to="project"),
    }
    marked_by = "name"

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        unshares = key == "shared" and body["shared"] and want["shared"] is False
        return FORBID if unshares else super().effect(key, want, body)

    def why_forbidden(self, key: str, want: Properties, body: Json) -> str:
        return _SHARED

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        return [_SHARED] if "shared" in keys else []

    def one_way(self, fields: Properties, body: Json) -> str | None:
        return _SHARED if "shared" in fields else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return super().update(unchanged(row, "shared") if body["shared"] else row, body, world)


class SubnetPool(NeutronType):
    name = "OS::Neutron::SubnetPool"
    collection = SUBNET_POOLS
    properties = {
        "name": NAME,
        "prefixes": List(String(format="net_cidr"), required=True, minimum=1, on_change=UPDATE),
        "address_scope": String(on_change=UPDATE, refers_to="address scope"),
        **dict.fromkeys((*_LENGTHS, "default_quota"), Integer(minimum=0, on_change=UPDATE)),
        "is_default": Boolean(default=False, on_change=UPDATE),
        "shared": Boolean(default=False),
        "tags": TAGS,
        "tenant_id": String(),
    }
    renamed = {"address_scope": "address_scope_id"}
    cleared = {"address_scope_id": None, "default_quota": None}
    unique = ("address_scope", "prefixes")

    def mistakes(self, properties: Properties) -> Mistakes:
        given = [key for key in _LENGTHS if isinstance(properties.get(key), int)]
        for low, high in combinations(given, 2):
            if properties[low] > properties[high]:
                yield low, f"{low} cannot be greater than {high}"

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        scope, prefixes = properties.get("address_scope", ""), listed(properties, "prefixes")
        return [Claim("CIDR", scope, each) for each in prefixes if known(scope, each)]

    def unmarked(self, row: Object, body: Json) -> Json:
        """Neutron gives the lengths as strings."""
        return {**super().unmarked(row, body), **{key: int(body[key]) for key in _LENGTHS}}

    def compared(self, row: Object) -> list[str]:
        names = super().compared(row)
        return [*names, "default_prefixlen"] if "min_prefixlen" in names else names

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        shortest, longest = _BOUNDS[body["ip_version"]]
        usual = shortest, row.properties.get("min_prefixlen", shortest), longest
        if field in _LENGTHS:
            return usual[_LENGTHS.index(field)]
        return super().default(field, row, body, world)

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        shrinks = key == "prefixes" and _shrinks(want, body)
        return FORBID if shrinks else super().effect(key, want, body)

    def why_forbidden(self, key: str, want: Properties, body: Json) -> str:
        return f"subnet pool {body['id']} has {', '.join(body['prefixes'])} and cannot shrink"

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        return [_GROWN] if "prefixes" in keys else []

    def one_way(self, fields: Properties, body: Json) -> str | None:
        return _GROWN if "prefixes" in fields else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        stuck = _shrinks(row.properties, body)
        return super().update(unchanged(row, "prefixes") if stuck else row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """Neutron merges prefixes that adjoin. A pool can only have grown."""
        pairs = super().compare(row, body, world)
        return pairs if _shrinks(row.properties, body) else pairs | {"prefixes": SAME}
