"""The constraints of a parameter, in HOT's spelling and in CFN's."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from heatproof.model.values import Json, Unknown
from heatproof.template.formats import CLOUD_CONSTRAINTS, FORMATS, format_fault
from heatproof.template.limits import OverLimit, processor_time
from heatproof.template.nodes import Node, entries, items, text_of
from heatproof.template.problems import Problems, Span, did_you_mean
from heatproof.template.properties import bounds_fault, matches, to_number
from heatproof.template.versions import Version

_FITS = {
    "range": ("number",),
    "modulo": ("number",),
    "length": ("string", "comma_delimited_list", "json"),
    "allowed_values": ("string", "number", "boolean", "comma_delimited_list"),
    "allowed_pattern": ("string",),
    "custom_constraint": ("string", "number", "boolean", "comma_delimited_list"),
}


@dataclass(frozen=True)
class Constraint:
    """`fault` says what a value must be, if it is not that. `custom` names a custom constraint."""

    fault: Callable[[Json], str | None]
    description: str
    custom: str | None = None


class _Malformed(Exception):
    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = message
        self.hint = hint


def read_constraints(
    definition: Node,
    kind: str,
    coerce: Callable[[Json], Json],
    hidden: bool,
    version: Version,
    problems: Problems,
) -> list[Constraint]:
    constraints = []
    for name, value, span, description in (_hot if version.is_hot else _cfn)(definition, problems):
        try:
            if name == "modulo" and not version.since("2017-02-24"):
                raise _Malformed("modulo needs heat_template_version 2017-02-24 or later")
            if kind not in _FITS[name]:
                raise _Malformed(f"{name} cannot constrain a parameter of type {kind}")
            if name == "allowed_values":
                fault = _allowed_values(value, kind, coerce, hidden)
            else:
                fault = _READERS[name](value)
        except _Malformed as error:
            problems.add(span, error.message, hint=error.hint)
        else:
            custom = value if name == "custom_constraint" else None
            constraints.append(Constraint(fault, " ".join(description.split()), custom))
    return constraints


def _hot(definition: Node, problems: Problems) -> list[tuple[str, Json, Span, str]]:
    found: list[tuple[str, Json, Span, str]] = []
    for node in items(definition.get("constraints"), "constraints", problems):
        errors = problems.errors
        keys = entries(node, "a constraint", problems, [*_FITS, "description"])
        present = [name for name in ("modulo", *_FITS) if name in keys]
        if not present:
            if errors == problems.errors:
                hint = f"choose from {', '.join(_FITS)}"
                problems.add(node, "this constraint constrains nothing", hint=hint)
            continue
        name = present[0]
        for other in present:
            if other != name:
                hint = "start each constraint with its own '-'"
                problems.warn(keys[other].label, f"{other} is ignored beside {name}", hint=hint)
        found.append((name, keys[name].plain(), keys[name], text_of(keys.get("description"))))
    return found


def _cfn(definition: Node, problems: Problems) -> list[tuple[str, Json, Span, str]]:
    description = text_of(definition.get("ConstraintDescription"))
    found: list[tuple[str, Json, Span, str]] = []
    for name, suffix in (("range", "Value"), ("length", "Length")):
        ends = {
            end: node for end in ("min", "max") if (node := definition.get(end.title() + suffix))
        }
        if ends:
            bounds = {end: node.plain() for end, node in ends.items()}
            found.append((name, bounds, next(iter(ends.values())), description))
    for name, key in (("allowed_values", "AllowedValues"), ("allowed_pattern", "AllowedPattern")):
        if node := definition.get(key):
            found.append((name, node.plain(), node, description))
    return found


def _numbers(value: Json, first: str, second: str) -> tuple[Json, Json]:
    wrong = _Malformed(f"this constraint takes the numbers {first!r} and {second!r}")
    if not isinstance(value, dict) or value.keys() - {first, second}:
        raise wrong
    try:
        a, b = (None if value.get(k) is None else to_number(value[k]) for k in (first, second))
    except (ValueError, TypeError):
        raise wrong from None
    if a is None and b is None:
        raise wrong
    return a, b


def _range(value: Json) -> Callable[[Json], str | None]:
    least, most = _numbers(value, "min", "max")
    return lambda number: bounds_fault(number, least, most)


def _length(value: Json) -> Callable[[Json], str | None]:
    least, most = _numbers(value, "min", "max")
    if isinstance(least, float) or isinstance(most, float):
        raise _Malformed("a length is a whole number")
    return lambda sized: (
        bounds_fault(sized, least, most)
        if isinstance(sized, str | list | dict)
        else "has no length"
    )


def _modulo(value: Json) -> Callable[[Json], str | None]:
    step, offset = _numbers(value, "step", "offset")
    if step is None or offset is None or step % 1 or offset % 1 or step == 0:
        raise _Malformed("modulo needs a whole step other than 0, and a whole offset")
    if abs(offset) >= abs(step) or step * offset < 0:
        raise _Malformed("the offset must be smaller than the step, and of the same sign")
    message = f"must be a multiple of {step}" + (f" plus {offset}" if offset else "")
    return lambda number: None if number % step == offset else message


def _allowed_values(
    value: Json, kind: str, coerce: Callable[[Json], Json], hidden: bool
) -> Callable[[Json], str | None]:
    if not isinstance(value, list):
        raise _Malformed("the allowed values must be a list")
    is_list = kind == "comma_delimited_list"
    try:
        allowed = [str(one) if is_list else coerce(one) for one in value]
    except ValueError as error:
        raise _Malformed(f"each allowed value {error}") from None
    listed = "the allowed values" if hidden else ", ".join(map(str, allowed[:30]))

    def fault(given: Json) -> str | None:
        each = given if is_list else [given]
        fine = all(one in allowed or isinstance(one, Unknown) for one in each)
        return None if fine else f"must {'hold only' if is_list else 'be one of'} {listed}"

    return fault


def _pattern(pattern: Json) -> Callable[[Json], str | None]:
    if not isinstance(pattern, str):
        raise _Malformed("a pattern must be a string", "put it in quotes")
    try:
        with warnings.catch_warnings(), processor_time("pattern_ms", "the pattern is too long"):
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError, OverLimit) as error:
        raise _Malformed(f"this is not a usable regular expression: {error}") from None

    def fault(text: Json) -> str | None:
        with processor_time("pattern_ms", "matching the allowed pattern takes too long"):
            return None if matches(pattern, text) else f"must match {pattern}"

    return fault


def _custom(name: Json) -> Callable[[Json], str | None]:
    if name in CLOUD_CONSTRAINTS:
        return lambda _: None
    if not isinstance(name, str) or name not in FORMATS:
        hint = did_you_mean(str(name), [*FORMATS, *CLOUD_CONSTRAINTS])
        raise _Malformed(f"there is no custom constraint {name!r}", hint)

    def fault(value: Json) -> str | None:
        each = value if isinstance(value, list) else [value]
        faults = (format_fault(name, one) for one in each if not isinstance(one, Unknown))
        return next(filter(None, faults), None)

    return fault


_READERS = {
    "range": _range,
    "length": _length,
    "modulo": _modulo,
    "allowed_pattern": _pattern,
    "custom_constraint": _custom,
}
