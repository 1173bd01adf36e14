"""The functions on lists and maps. Each gets its arguments already evaluated."""

import itertools
import json
import math
import re
from collections.abc import Hashable

from heatproof.model.values import UNKNOWN, Json, Unknown
from heatproof.template import limits
from heatproof.template.expressions import Misuse
from heatproof.template.limits import CHARACTERS_PER_VALUE, OverLimit, measure
from heatproof.template.text_functions import expect


def _map(value: Json, role: str) -> dict[Json, Json]:
    return {} if value is None else expect(value, dict, role)


def _hashable(value: Json) -> Hashable:
    """A stand-in that is equal where the values are, so that searching a list is linear."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _has_unknown_item(value: Json) -> bool:
    return isinstance(value, Unknown) or (
        isinstance(value, list) and any(isinstance(item, Unknown) for item in value)
    )


def parameter_path(arguments: Json) -> Json:
    """Walks into a parameter's value. A path that leads nowhere gives the empty string."""
    value, *path = arguments
    for step in path:
        if isinstance(value, Unknown) or isinstance(step, Unknown):
            return UNKNOWN
        if not isinstance(value, dict | list | str) or not isinstance(step, str | int):
            return ""
        try:
            value = value[step] if isinstance(value, dict) else value[int(step)]
        except (LookupError, ValueError):
            return ""
    return value


def find_in_map(arguments: Json) -> Json:
    value, *path = arguments
    for step, role in zip(path, ("mapping", "top-level key", "second-level key"), strict=True):
        try:
            value = value[step]
        except (LookupError, TypeError):
            raise Misuse(f"did not find that {role} in Mappings") from None
    return value


def select(arguments: Json) -> Json:
    index, options = arguments
    if _has_unknown_item(arguments):
        return UNKNOWN
    if options == "":
        return ""
    if isinstance(options, str):
        try:
            options = json.loads(options)
        except (ValueError, RecursionError):
            raise Misuse("was given a string that is not JSON to select from") from None
        measure(options)
    if options is None:
        return ""
    if isinstance(options, dict):
        return options.get(expect(index, str, "the key of a map"), "")
    try:
        return expect(options, list, "what it selects from")[int(index)]
    except IndexError:
        return ""
    except (ValueError, TypeError, OverflowError):
        raise Misuse("needs a whole number as the index of a list") from None


def member_list_to_map(arguments: Json) -> Json:
    key_name, value_name, members = arguments
    fields = {}
    for member in members if isinstance(members, dict) else expect(members, list, "the members"):
        name, equals, value = expect(member, str, "each member").partition("=")
        if not equals:
            raise Misuse("needs members of the form .member.0.Name=value")
        fields[name] = value
    grouped: dict[int, dict[str, str]] = {}
    for name, value in fields.items():
        if match := re.match(r"\.member\.([0-9]{1,18})\.(.*)", name):
            grouped.setdefault(int(match[1]), {})[match[2]] = value
    pairs = (grouped[number] for number in sorted(grouped))
    return {p[key_name]: p[value_name] for p in pairs if key_name in p and value_name in p}


def map_merge(maps: Json) -> Json:
    if _has_unknown_item(maps):
        return UNKNOWN
    merged: dict[Json, Json] = {}
    for one in expect(maps, list, "its argument"):
        merged |= _map(one, "each item")
    return merged


def map_replace(arguments: Json) -> Json:
    if not isinstance(arguments, list) or len(arguments) != 2:
        raise Misuse("needs a map and its replacements")
    original, changes = _map(arguments[0], "the input"), _map(arguments[1], "the replacements")
    if changes.keys() - {"keys", "values"}:
        raise Misuse("replaces only 'keys' and 'values'")
    keys, values = _map(changes.get("keys"), "keys"), _map(changes.get("values"), "values")
    result: dict[Json, Json] = {}
    for key, value in original.items():
        new_key = keys.get(key)
        if new_key is None:
            new_key = key
        elif isinstance(new_key, dict | list):
            raise Misuse("cannot use a list or a map as a key")
        elif new_key in result or (new_key != key and new_key in original):
            raise Misuse("would give two entries the same key")
        result[new_key] = value if isinstance(value, dict | list) else values.get(value, value)
    return result


def list_concat(lists: Json) -> Json:
    if _has_unknown_item(lists):
        return UNKNOWN
    present = (one for one in expect(lists, list, "its argument") if one is not None)
    return [item for one in present for item in expect(one, list, "each item")]


def list_concat_unique(lists: Json) -> Json:
    unique: dict[Hashable, Json] = {}
    for item in list_concat(lists):
        unique.setdefault(_hashable(item), item)
    return list(unique.values())


def without(arguments: Json) -> Json:
    unwanted, sequence = arguments
    if not sequence:
        return sequence
    expect(sequence, list, "what it filters")
    dropped = set(map(_hashable, expect(unwanted or [], list, "the values to leave out")))
    return [item for item in sequence if _hashable(item) not in dropped]


def contains(arguments: Json) -> bool:
    value, sequence = arguments
    if isinstance(sequence, str):
        return expect(value, str, "what it looks for in a string") in sequence
    return value in expect(sequence, list, "what it searches")


def equals(arguments: Json) -> bool:
    return bool(arguments[0] == arguments[1])


def repeat(arguments: Json, *, over_maps: bool = True, can_pair: bool = True) -> Json:
    permutations = arguments.get("permutations", True) if can_pair else True
    for_each = expect(arguments["for_each"], dict, "for_each")
    if not for_each:
        raise Misuse("needs at least one placeholder in for_each")
    lists = []
    for values in for_each.values():
        if values is None or (isinstance(values, dict) and over_maps and permutations):
            lists.append(list(values or ()))
        else:
            lists.append(expect(values, list, "each value of for_each"))
    if not permutations and len({len(v) for v in for_each.values() if v is not None}) > 1:
        raise Misuse("needs lists of one length when permutations is false")
    count = math.prod(map(len, lists)) if permutations else min(map(len, lists))
    bounds = limits.current()
    if count > bounds.repeat_items:
        raise OverLimit("repeat_items", "repeat would make too many items")
    if count * measure(arguments["template"])[0] > bounds.values:
        raise OverLimit("values", "repeat would make too large a value")
    room = bounds.values * CHARACTERS_PER_VALUE

    def filled(template: Json, row: tuple[Json, ...]) -> Json:
        nonlocal room
        if isinstance(template, list):
            return [filled(item, row) for item in template]
        if isinstance(template, dict):
            return {filled(key, row): filled(item, row) for key, item in template.items()}
        if isinstance(template, str):
            for placeholder, value in zip(for_each, row, strict=True):
                if type(placeholder) is not str or type(value) is not str:
                    expect(placeholder, str, "each placeholder")
                    expect(value, str, "each item")
                room -= template.count(placeholder) * len(value)
                room -= 16 + len(template) // 16  # The search has a cost even if it finds nothing.
                if room < 0:
                    raise OverLimit("values", "repeat would make too large a value")
                template = template.replace(placeholder, value)
        return template

    rows = itertools.product(*lists) if permutations else zip(*lists, strict=False)
    return [filled(arguments["template"], row) for row in rows]


def repeat_effort(arguments: Json, size: int) -> int:
    """Every string is searched for every placeholder."""
    return 2 * size * len(arguments["for_each"])
