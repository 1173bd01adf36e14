"""Placeholders, stored values and generated strings."""

import string
import uuid
from collections.abc import Mapping
from random import Random

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Attribute, Mistakes, ResourceType, attributes
from heatproof.resources.world import Refusal, World
from heatproof.template.properties import PropertyError, normalise
from heatproof.template.schema import (
    UPDATE,
    Anything,
    Boolean,
    Integer,
    List,
    Map,
    Number,
    Property,
    String,
)


class Nothing(ResourceType):
    """Takes any properties, and every attribute is null."""

    name = "OS::Heat::None"
    properties = None
    attributes = None

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return {"id": str(uuid.UUID(int=random.getrandbits(128), version=4))}

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data["id"])


_KINDS: dict[str, Property] = {
    "string": String(),
    "number": Number(),
    "comma_delimited_list": List(),
    "json": Map(),
    "boolean": Boolean(),
}


class _Typed(ResourceType):
    name = "OS::Heat::Value"
    properties = _KINDS


class Value(ResourceType):
    name = "OS::Heat::Value"
    properties = {
        "value": Anything(required=True, on_change=UPDATE),
        "type": String(on_change=UPDATE, allowed=tuple(_KINDS)),
    }
    attributes = attributes(value=Attribute(read=lambda row, *_: row.properties.get("value")))

    def mistakes(self, properties: Properties) -> Mistakes:
        """As in Heat, the type is checked, and the value is not converted to it."""
        try:
            if isinstance(kind := properties.get("type"), str):
                normalise(_Typed(), {kind: properties.get("value")})
        except PropertyError:
            yield "value", f"the value is not of type {properties['type']}"


_CLASSES = {
    "lettersdigits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "digits": string.digits,
    "hexdigits": string.digits + "ABCDEF",
    "octdigits": string.octdigits,
}
_AT_LEAST = Integer(default=1, minimum=1, maximum=512)


def _alphabets(properties: Properties) -> list[tuple[str, int]]:
    """Each set of characters, with how many of them there must be."""
    classes = properties["character_classes"]
    if "sequence" in properties:
        classes = [{"class": properties["sequence"], "min": 1}]
    sequences = properties.get("character_sequences", ())
    alphabets = [(each["sequence"], each["min"]) for each in sequences if each["sequence"]]
    alphabets += [(_CLASSES[each["class"]], each["min"]) for each in classes]
    return alphabets or [(_CLASSES["lettersdigits"], 1)]


class RandomString(ResourceType):
    name = "OS::Heat::RandomString"
    properties = {
        "length": Integer(default=32, minimum=1, maximum=512),
        "character_classes": List(
            Map(
                {
                    "class": String(default="lettersdigits", allowed=tuple(_CLASSES)),
                    "min": _AT_LEAST,
                }
            ),
            default=[{"class": "lettersdigits", "min": 1}],
        ),
        "character_sequences": List(Map({"sequence": String(required=True), "min": _AT_LEAST})),
        "salt": String(doc="Change it to get a new string."),
        "sequence": String(allowed=tuple(_CLASSES), doc="The old way to name one class."),
    }
    attributes = attributes(value=Attribute(read=lambda row, *_: row.data["value"], secret=True))
    secret_data = ("value",)
    reference_is_secret = True

    def mistakes(self, properties: Properties) -> Mistakes:
        if (
            is_known(properties)
            and sum(n for _, n in _alphabets(properties)) > properties["length"]
        ):
            yield "length", "length is less than the minimums add up to"

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        alphabets = _alphabets(properties)
        characters = [random.choice(letters) for letters, count in alphabets for _ in range(count)]
        anything = sorted({letter for letters, _ in alphabets for letter in letters})
        characters += [
            random.choice(anything) for _ in range(properties["length"] - len(characters))
        ]
        random.shuffle(characters)
        return {"value": "".join(characters)}

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        if "value" not in stated:
            raise Refusal("its resource_data has no value, and a new one would be another secret")
        return super().adopted(row, stated, world)

    def reference(self, row: Object) -> Json:
        return row.data["value"]

    def delete_loses(self, row: Object) -> str | None:
        return "its generated string is lost"
