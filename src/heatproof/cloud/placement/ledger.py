"""Providers and allocations, as Nova and the API both change them.

A provider's row holds its `inventories` and what is `used` of each. An allocation's row is keyed by
its consumer, and holds `resources` by provider. Every change raises the generations it touches.
"""

from collections.abc import Mapping

from heatproof.cloud.checks import MAX_INT
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

Amounts = Mapping[str, int]  # By resource class.

INVENTORY_DEFAULTS = {
    "reserved": 0,
    "min_unit": 1,
    "max_unit": MAX_INT,
    "step_size": 1,
    "allocation_ratio": 1.0,
}


def add_provider(state: State, name: str, provider_id: str = "", parent: Row | None = None) -> Row:
    provider_id = provider_id or state.uuid()
    return state.resource_providers.add(
        {
            "id": provider_id,
            "name": name,
            "generation": 0,
            "parent_id": parent and parent["id"],
            "root_id": parent["root_id"] if parent else provider_id,
            "inventories": {},
            "used": {},
            "traits": [],
            "aggregates": [],
        }
    )


def revise(state: State, provider: Row, **changes: object) -> None:
    state.resource_providers.update(provider, changes, generation=provider["generation"] + 1)


def capacity(inventory: Row) -> int:
    return int((inventory["total"] - inventory["reserved"]) * inventory["allocation_ratio"])


def fits(provider: Row, amounts: Amounts) -> bool:
    return all(_fits(provider, name, amount) for name, amount in amounts.items())


def _fits(provider: Row, name: str, amount: int) -> bool:
    inventory = provider["inventories"].get(name)
    return bool(
        inventory
        and inventory["min_unit"] <= amount <= inventory["max_unit"]
        and amount % inventory["step_size"] == 0
        and provider["used"].get(name, 0) + amount <= capacity(inventory)
    )


def allocate(
    state: State,
    consumer_id: str,
    owner: Row,
    consumer_type: str | None,
    resources: Mapping[str, Amounts],
) -> None:
    """Replace what a consumer holds. `owner` has its `project_id` and `user_id`."""
    before = release(state, consumer_id)
    for provider_id, amounts in resources.items():
        for name, amount in amounts.items():
            if not _fits(state.resource_providers[provider_id], name, amount):
                raise Refusal(
                    409,
                    f"Unable to allocate inventory: Unable to create allocation for '{name}' on "
                    f"resource provider '{provider_id}'. The requested amount would exceed the "
                    "capacity or violate inventory constraints.",
                )
    record(
        state, consumer_id, owner, consumer_type, resources, before["generation"] if before else 0
    )


def record(
    state: State,
    consumer_id: str,
    owner: Row,
    consumer_type: str | None,
    resources: Mapping[str, Amounts],
    last_generation: int = 0,
) -> None:
    """Write down what a consumer that has no allocation holds, whether or not it fits."""
    held = {provider_id: dict(amounts) for provider_id, amounts in resources.items() if amounts}
    if not held:
        return
    _count(state, held, 1)
    state.allocations.add(
        {
            "id": consumer_id,
            "project_id": owner["project_id"],
            "user_id": owner["user_id"],
            "consumer_type": consumer_type,
            "generation": last_generation + 1,
            "resources": held,
            "_providers": list(held),
        }
    )


def release(state: State, consumer_id: str) -> Row | None:
    """Returns the allocation, if there was one."""
    allocation = state.allocations.get(consumer_id)
    if allocation:
        _count(state, allocation["resources"], -1)
        state.allocations.remove(allocation)
    return allocation


def hand_over(state: State, giver_id: str, taker_id: str, consumer_type: str) -> None:
    """One consumer takes what another holds, in place of its own."""
    replaced = release(state, taker_id)
    if given := release(state, giver_id):
        generation = replaced["generation"] if replaced else 0
        record(state, taker_id, given, consumer_type, given["resources"], generation)


def _count(state: State, resources: Mapping[str, Amounts], sign: int) -> None:
    for provider_id, amounts in resources.items():
        provider = state.resource_providers[provider_id]
        used = provider["used"]
        changed = {name: used.get(name, 0) + sign * amount for name, amount in amounts.items()}
        revise(state, provider, used=used | changed)
