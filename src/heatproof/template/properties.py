"""A resource's properties, brought to one form and checked against its type's schema.

No message here shows a value: any of them may have come from a hidden parameter.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from heatproof.model.errors import HeatproofError
from heatproof.model.values import Json, Properties, Unknown
from heatproof.template.formats import format_fault
from heatproof.template.heat_types import DEPRECATED_PROPERTIES
from heatproof.template.problems import closest, did_you_mean, kind_of
from heatproof.template.schema import List, Map, Property, TypeSchema

Path: TypeAlias = tuple[str | int, ...]


class PropertyError(HeatproofError):
    """`property` is the top-level property at fault, if there is just one."""

    def __init__(self, property: str | None, message: str) -> None:
        super().__init__(message)
        self.property = property
        self.message = message


@dataclass(frozen=True)
class Fault:
    """`path` is as written. `in_name` says that the name is wrong, and not the value.

    `by_value` says that another value of the same type could be right. `from_type` marks one
    of the type's own `mistakes`.
    """

    path: Path
    message: str
    hint: str | None = None
    in_name: bool = False
    is_warning: bool = False
    by_value: bool = False
    from_type: bool = False


def normalise(schema: TypeSchema, values: Json) -> Properties:
    """Coerced, under current names, with defaults and without nulls. Raises `PropertyError`."""
    properties, faults = examine(schema, values)
    for fault in faults:
        if not fault.is_warning:
            name = current_name(schema.properties, str(fault.path[0])) if fault.path else None
            raise PropertyError(name, fault.message + (f" ({fault.hint})" if fault.hint else ""))
    return properties


def examine(schema: TypeSchema, values: Json) -> tuple[Properties, list[Fault]]:
    """Like `normalise`, but gives every fault."""
    if isinstance(values, Unknown):
        return dict.fromkeys(schema.properties or (), Unknown()), []
    if values is None:
        values = {}
    if not isinstance(values, dict):
        return {}, [Fault((), f"properties must be a map, not {kind_of(values)}")]
    faults: list[Fault] = []
    if schema.properties is None:
        properties = dict(values)  # For a nested template, null is not the same as no value.
    else:
        properties = check_fields(schema.properties, values, schema.name, (), faults)
    for written in values:
        if advice := DEPRECATED_PROPERTIES.get((schema.name, written)):
            message = f"the property {written!r} is deprecated"
            faults.append(Fault((written,), message, advice, in_name=True, is_warning=True))
    if all(fault.is_warning for fault in faults):
        for name, message in schema.mistakes(properties):
            faults.append(Fault((name,) if name else (), message, in_name=True, from_type=True))
    return properties, faults


def current_name(fields: Mapping[str, Property] | None, written: str) -> str:
    if fields is None or written in fields:
        return written
    return next((name for name, field in fields.items() if written in field.old_names), written)


def _dotted(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def check_fields(
    fields: Mapping[str, Property], values: Properties, owner: str, path: Path, faults: list[Fault]
) -> Properties:
    written_as: dict[str, str] = {}
    misspelt = set()
    for written, value in values.items():
        name = written if written in fields else current_name(fields, written)
        if name not in fields:
            holder = f"{_dotted(path)} has no key" if path else f"{owner} has no property"
            hint = did_you_mean(str(written), fields)
            faults.append(Fault((*path, written), f"{holder} {written!r}", hint, in_name=True))
            misspelt.add(closest(str(written), fields))
            continue
        if name != written:
            message, hint = f"{written!r} is a deprecated name", f"write {name!r}"
            faults.append(Fault((*path, written), message, hint, in_name=True, is_warning=True))
        other = written_as.get(name)
        if other is None or values[other] in (None, ""):
            written_as[name] = written
        elif value not in (None, ""):
            message = f"{other!r} and {written!r} cannot be given at the same time"
            faults.append(Fault((*path, written), message, f"keep {name!r}", in_name=True))
    result = {}
    for name, field in fields.items():
        given = written_as.get(name)
        if given is not None and values[given] is not None:
            result[name] = _checked(field, values[given], owner, (*path, given), faults)
        elif given is not None and field.if_null is not None:
            result[name] = field.if_null
        elif field.default is not None:
            result[name] = _checked(field, field.default, owner, (*path, name), [])
        elif field.required and name not in misspelt and not (given and field.kind == "any"):
            holder = f"{_dotted(path)} needs the key" if path else f"{owner} needs the property"
            faults.append(Fault(path, f"{holder} {name!r}", in_name=True))
    return result


def to_number(value: Json) -> int | float:
    if isinstance(value, int | float):
        return value
    try:
        return int(value)
    except ValueError:
        return float(value)


def _to_string(value: Json) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value)


def _to_boolean(value: Json) -> bool:
    return value if isinstance(value, bool) else {"true": True, "false": False}[str(value).lower()]


def _only(kind: type) -> Callable[[Json], Json]:
    def same(value: Json) -> Json:
        if not isinstance(value, kind):
            raise TypeError
        return value

    return same


_COERCIONS: dict[str, tuple[str, Callable[[Json], Json]]] = {
    "any": ("anything", lambda value: value),
    "string": ("a string", _to_string),
    "integer": ("a whole number", int),
    "number": ("a number", to_number),
    "boolean": ("true or false", _to_boolean),
    "list": ("a list", _only(list)),
    "map": ("a map", _only(dict)),
}


def _checked(field: Property, value: Json, owner: str, path: Path, faults: list[Fault]) -> Json:
    if isinstance(value, Unknown):
        return value
    wanted, coerce = _COERCIONS[field.kind]
    try:
        value = coerce(value)
    except (ValueError, TypeError, KeyError, OverflowError):
        found = "this string" if isinstance(value, str) else kind_of(value)
        hint = "put it in quotes" if field.kind == "string" and isinstance(value, float) else None
        if field.kind == "list" and isinstance(value, str):
            hint = "put it between [ and ]"
        by_value = isinstance(value, str) and field.kind not in ("list", "map")
        message = f"{_dotted(path)} must be {wanted}, not {found}"
        faults.append(Fault(path, message, hint, by_value=by_value))
        return value
    if isinstance(field, Map) and field.fields is not None:
        value = check_fields(field.fields, value, owner, path, faults)
    elif isinstance(field, List) and field.item is not None:
        value = [
            _checked(field.item, item, owner, (*path, index), faults)
            for index, item in enumerate(value)
            if item is not None
        ]
    if broken := _broken_constraint(field, value):
        faults.append(Fault(path, f"{_dotted(path)} {broken}", by_value=True))
    return value


def bounds_fault(value: Json, least: float | None, most: float | None) -> str | None:
    """Bounds a number, or the length of anything else."""
    is_number = isinstance(value, int | float)
    size = value if is_number else len(value)
    if (-math.inf if least is None else least) <= size <= (math.inf if most is None else most):
        return None
    if least is None or most is None:
        span = f"at least {least}" if most is None else f"at most {most}"
    else:
        span = f"from {least} to {most}"
    return (
        f"must be {span}" if is_number else f"must have a length {'of ' * (span[0] == 'a')}{span}"
    )


def matches(pattern: str, text: str) -> bool:
    """As in Heat, the first match must reach the end: `a|ab` does not accept "ab"."""
    match = re.match(pattern, text)
    return match is not None and match.end() == len(text)


def _broken_constraint(field: Property, value: Json) -> str | None:
    if field.allowed:
        for one in value if isinstance(value, list) else [value]:
            if one not in field.allowed and not isinstance(one, Unknown):
                return f"must be one of {', '.join(map(str, field.allowed))}"
    bounded = field.minimum is not None or field.maximum is not None
    if bounded and (fault := bounds_fault(value, field.minimum, field.maximum)):
        return fault
    if field.pattern and isinstance(value, str) and not matches(field.pattern, value):
        return f"must match {field.pattern}"
    return format_fault(field.format, value) if field.format else None
