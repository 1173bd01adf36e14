"""What reaches one object from outside. It waits in the stack's inbox until an engine takes it."""

from typing import TypeAlias

from msgspec import Struct

from heatproof.model.values import Json


class Signal(Struct, frozen=True, tag="signal"):
    key: str
    at: float
    details: Json = None


class HealthMark(Struct, frozen=True, tag="health"):
    key: str
    unhealthy: bool
    reason: str


Message: TypeAlias = Signal | HealthMark
