"""Request bodies and errors of the services that are built on WSME: Aodh and Octavia."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from heatproof.cloud.checks import Check, Invalid
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal


def fault(refusal: Refusal) -> Row:
    side = "Client" if refusal.status < 500 else "Server"
    return {"faultcode": side, "faultstring": refusal.message, "debuginfo": None}


def invalid(name: str, value: Any, why: object) -> Refusal:
    return Refusal(400, f"Invalid input for field/attribute {name}. Value: '{value}'. {why}")


def number(value: Any) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise Invalid("unable to convert to float")


def record(fields: Mapping[str, Check], required: Iterable[str] = ()) -> Check:
    """An object with only these fields. Any that is not required may be null."""

    def check(value: Any) -> Row:
        if not isinstance(value, dict):
            raise Invalid("Wrong type. Expected an object")
        if unknown := sorted(value.keys() - fields.keys()):
            raise Refusal(400, f"Unknown attribute for argument: {', '.join(unknown)}")
        for name in required:
            if value.get(name) is None:
                raise invalid(name, None, "Mandatory field missing.")
        return {
            name: None if entry is None else read(name, entry, fields[name])
            for name, entry in value.items()
        }

    return check


def read(name: str, value: Any, check: Check) -> Any:
    try:
        return check(value)
    except Invalid as why:
        raise invalid(name, value, why) from None


def filled(defaults: Row, given: Row) -> Row:
    return defaults | {name: value for name, value in given.items() if value is not None}
