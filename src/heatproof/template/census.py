"""Counts a crowded file's values before any is built, so that one past a limit is refused early.

Building a value costs several times as much as counting it. The parser keeps the same counts, and
is left to apply them to ordinary files.
"""

import re
from collections.abc import Callable
from itertools import accumulate, islice
from typing import Any, NamedTuple

import yaml

from heatproof.template.limits import CHARACTERS_PER_VALUE, Limits

_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_JSON_EMPTY = re.compile(r"[\[{]\s*[\]}]")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_FEW_EVENTS = 20_000
_IN_LIST, _AT_KEY, _AT_VALUE = 0, 1, -1  # Negating one gives the place of the next node.


class Excess(NamedTuple):
    limit: str
    line: int = 1
    column: int = 1


def is_crowded(text: str, bounds: Limits) -> bool:
    """Every value that is spelt out comes with one of these signs."""
    return sum(map(text.count, ",:-?[{")) > bounds.values // 4


def is_plainly_too_full(text: str, next_event: Callable[[], Any], bounds: Limits) -> bool:
    """Goes by punctuation, since merely scanning that many values would take seconds.

    Punctuation inside strings counts too, so a file that is only a few long strings is let off.
    """
    in_blocks = sum(text.count(sign + space) for sign in ":-" for space in " \r\n")
    in_brackets = sum(map(text.count, ",[{")) - text.count("[]") - text.count("{}")
    if max(in_blocks, in_brackets) <= bounds.values:
        return False
    try:
        return any(islice(iter(next_event, None), _FEW_EVENTS, None))
    except yaml.YAMLError:
        return False


def in_json(text: str, bounds: Limits) -> Excess | None:
    """The text is known to be sound JSON."""
    bare = _JSON_STRING.sub("0", text)
    depths = accumulate(filter(None, map(_DEPTH_CHANGE.get, bare)))
    if max(depths) > bounds.nesting:
        return Excess("nesting")
    size = sum(map(bare.count, ",[{")) - _JSON_EMPTY.subn("", bare)[1]
    size += sum(len(each) // CHARACTERS_PER_VALUE for each in _JSON_STRING.findall(text))
    return Excess("values") if size > bounds.values else None


def in_yaml(next_event: Callable[[], Any], bounds: Limits) -> Excess | None:
    most, deepest = bounds.values, bounds.nesting
    size, place, height = 0, _IN_LIST, 0
    anchors: dict[str, tuple[int, int]] = {}  # The size and the height of each.
    above: list[tuple[int, int, int, str | None]] = []
    for event in iter(next_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            own = 1 + len(event.value) // CHARACTERS_PER_VALUE
            if event.anchor:
                anchors[event.anchor] = own, 0
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(above) >= deepest:
                return _at("nesting", event)
            above.append((size, place, height, event.anchor))
            place, height = _AT_KEY if kind is yaml.MappingStartEvent else _IN_LIST, 0
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            own, inner = 1, height + 1
            before, place, height, anchor = above.pop()
            if anchor:
                anchors[anchor] = size - before + 1, inner
            if inner > height:
                height = inner
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                return None  # The parser will stop here too, and say why.
            own, inner = anchors[event.anchor]
            if len(above) + inner > deepest:
                return _at("nesting", event)
            if inner > height:
                height = inner
        else:
            continue
        if above:
            size += own - (place == _AT_KEY)
            place = -place
            if size > most:
                return _at("values", event)
    return None


def _at(limit: str, event: Any) -> Excess:
    return Excess(limit, event.start_mark.line + 1, event.start_mark.column + 1)
