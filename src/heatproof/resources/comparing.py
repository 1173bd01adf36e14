"""What a type uses to say how its object differs from its row."""

from collections.abc import Hashable
from contextlib import suppress
from ipaddress import ip_interface
from typing import NamedTuple

from heatproof.model.objects import Object
from heatproof.model.requests import OTHER_STACKS, Read
from heatproof.model.steps import Write
from heatproof.model.values import Json
from heatproof.resources.world import World

EMPTY: tuple[Json, ...] = (None, "", [], {})


class Pair(NamedTuple):
    """A property as it should be and as it is. If the two are equal, it has not drifted."""

    expected: Json
    found: Json
    undo: Write | None = None  # Only where the type's `update` would not put it back.
    is_link: bool = False


SAME = Pair(None, None)  # For a property that cannot be read back, or that is not managed.


class Stray(NamedTuple):
    """An attachment that the stack did not make."""

    property: str | None
    what: str
    undo: Write
    in_the_way: bool = False  # It holds what the template attaches elsewhere.


def loosely(expected: Json, found: Json) -> Pair:
    """For a value that the cloud may spell, order or fill in its own way."""
    return Pair(expected, expected if _alike(expected, found) else found)


def named(row: Object, found: Json) -> dict[str, Pair]:
    """An object that was taken over keeps the name that Heat made up, and that is no drift."""
    if given := row.properties.get("name"):
        return {"name": Pair(given, given if str(found).strip() == given.strip() else found)}
    made_here = "id" not in row.data or (row.seen or {}).get("name") == row.default_name
    return {"name": Pair(row.default_name if made_here and not row.owner else found, found)}


def its_keys(want: dict[str, str], have: dict[str, Json]) -> Pair:
    """For a map in which keys that the template lacks are left alone."""
    return Pair(want, {key: have[key] for key in want if key in have})


def those_held(want: list[Json], have: list[Json]) -> Pair:
    """For a list of links, to which others may add."""
    return Pair(want, [each for each in want if each in have], is_link=True)


def is_another_stacks(world: World, *ids: str) -> bool:
    """Whether another stack in the project has a link with this id, or with these ends."""
    links = world.fetch(Read(OTHER_STACKS, world.stack.id))
    return any(set(ids) <= set(each) for each in links)


def _alike(want: Json, have: Json) -> bool:
    if want == have or (want in EMPTY and have in EMPTY):
        return True
    if isinstance(want, dict) and isinstance(have, dict):
        return bool(want) and all(_alike(each, have.get(key)) for key, each in want.items())
    if isinstance(want, list) and isinstance(have, list):
        return all(any(_alike(w, h) for h in have) for w in want) and all(
            any(_alike(w, h) for w in want) for h in have
        )
    return _spelling(want) == _spelling(have)


def _spelling(value: Json) -> Hashable:
    text = str(value).strip()
    with suppress(ValueError):
        address = ip_interface(text)
        return address.network if "/" in text else address.ip
    with suppress(ValueError):
        return repr(float(text))
    is_mac = len(text) == 17 and text.count(":") == 5
    return text.lower() if is_mac or text.lower() in ("true", "false") else text
