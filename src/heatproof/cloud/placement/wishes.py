"""What a query asks of providers: `resources`, `required`, `member_of` and `in_tree`."""

from collections.abc import Collection
from typing import NamedTuple

from heatproof.cloud import checks
from heatproof.cloud.placement import common, names
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request

BAD_VALUE = "placement.query.bad_value"


class Condition(NamedTuple):
    """On a set of traits or aggregates."""

    one_of_each: list[set[str]]
    forbidden: set[str]

    def is_met(self, present: Collection[str]) -> bool:
        has_all = not any(choices.isdisjoint(present) for choices in self.one_of_each)
        return has_all and self.forbidden.isdisjoint(present)


class Wish(NamedTuple):
    resources: dict[str, int]
    traits: Condition
    aggregates: Condition
    root_id: str | None

    def suits(self, provider: Row) -> bool:
        """All but the room."""
        return (
            self.root_id in (None, provider["root_id"])
            and self.traits.is_met(provider["traits"])
            and self.aggregates.is_met(provider["aggregates"])
        )


def read(request: Request, suffix: str = "") -> Wish:
    state = request.state
    root_id = request.param(f"in_tree{suffix}")
    if root_id is not None:
        member = state.resource_providers.get(checks.checked("in_tree", root_id, common.uuid))
        root_id = member["root_id"] if member else ""
    return Wish(
        _resources(state, request.param(f"resources{suffix}")),
        traits(request, f"required{suffix}", any_of=request.version >= 39),
        _aggregates(request, f"member_of{suffix}"),
        root_id,
    )


def _resources(state: State, text: str | None) -> dict[str, int]:
    amounts = {}
    for entry in () if text is None else text.split(","):
        name, _, digits = entry.partition(":")
        amount = checks.whole_number(digits.strip())
        if amount is None or amount < 1:
            raise common.bad_query(f"Expected resources=VCPU:2,MEMORY_MB:1024. Got: {text}")
        amounts[name] = amount
    names.check_classes(state, amounts)
    return amounts


def traits(request: Request, parameter: str, *, any_of: bool) -> Condition:
    wanted = Condition([], set())
    values = request.query.get(parameter, [])
    for value in values if any_of else values[-1:]:
        is_choice = value.startswith("in:")
        words = [word.strip() for word in value.removeprefix("in:").split(",")]
        forbidden = {word[1:] for word in words if word.startswith("!")}
        if (is_choice and (forbidden or not any_of)) or (forbidden and request.version < 22):
            raise common.bad_query(f"'{parameter}' cannot be {value} at this microversion.")
        names.check_traits(request.state, (word.removeprefix("!") for word in words))
        required = [word for word in words if not word.startswith("!")]
        wanted.one_of_each.extend([set(required)] if is_choice else ({word} for word in required))
        wanted.forbidden.update(forbidden)
    return wanted


def _aggregates(request: Request, parameter: str) -> Condition:
    wanted = Condition([], set())
    values = request.query.get(parameter, [])
    if len(values) > 1 and request.version < 24:
        raise common.bad_query(f"Multiple {parameter} parameters are not supported")
    for value in values:
        text = value.removeprefix("!")
        if text != value and request.version < 32:
            raise common.bad_query("Forbidden member_of parameters need microversion 1.32.")
        words = text[3:].split(",") if text.startswith("in:") else [text]
        ids = {checks.checked(parameter, word, common.uuid) for word in words}
        if text == value:
            wanted.one_of_each.append(ids)
        else:
            wanted.forbidden.update(ids)
    return wanted
