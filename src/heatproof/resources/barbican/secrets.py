"""Secrets, and orders, which have Barbican generate some."""

import base64
from collections.abc import Iterator

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.barbican.base import BarbicanType, payload_of
from heatproof.resources.base import Attribute, Mistakes, attributes, name_of
from heatproof.resources.collections import ORDERS, SECRET_CONTAINERS, SECRETS, Collection
from heatproof.resources.world import World
from heatproof.template.schema import Integer, Property, String

_TEXT, _BINARY = "text/plain", "application/octet-stream"
_COMMON: dict[str, Property] = {
    "name": String(),
    "algorithm": String(),
    "mode": String(),
    "expiration": String(format="expiration"),
}
_FOR_KEYS = (*_COMMON, "bit_length", "payload_content_type")
_FOR_CERTIFICATES = ("subject_dn", "ca_id", "profile", "request_data")
_TAKEN_BY = {
    "key": _FOR_KEYS,
    "asymmetric": (*_FOR_KEYS, "pass_phrase"),
    "certificate": ("name", "request_type", "source_container_ref", *_FOR_CERTIFICATES),
}


def _as_read(properties: Properties) -> str | None:
    """The payload, as `payload_of` will give it."""
    text: str | None = properties.get("payload", "").strip() or None
    if text is None or not properties.get("payload_content_encoding"):
        return text
    data = base64.b64decode(text)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()


class Secret(BarbicanType):
    name = "OS::Barbican::Secret"
    collection = SECRETS
    reference_field = "secret_ref"
    properties = {
        **_COMMON,
        "payload": String(secret=True, doc="Barbican strips the white space around it."),
        "secret_type": String(
            default="opaque",
            allowed=("symmetric", "public", "private", "certificate", "passphrase", "opaque"),
        ),
        "payload_content_type": String(allowed=(_TEXT, _BINARY)),
        "payload_content_encoding": String(allowed=("base64",)),
        "bit_length": Integer(minimum=0),
    }
    attributes = attributes(
        "status",
        decrypted_payload=Attribute(
            "In base64, if it is not text.",
            lambda row, body, world: payload_of(body["secret_ref"], world),
            secret=True,
        ),
    )

    def mistakes(self, properties: Properties) -> Mistakes:
        payload, type = properties.get("payload"), properties.get("payload_content_type")
        encoding = properties.get("payload_content_encoding")
        if type and not payload:
            yield "payload_content_type", "payload_content_type needs a payload"
        elif type == _BINARY and not encoding:
            yield "payload_content_type", f"{_BINARY} needs a payload_content_encoding"
        elif encoding and type in (None, _TEXT):
            yield "payload_content_encoding", f"only a payload of type {_BINARY} has an encoding"
        elif encoding == "base64" and isinstance(payload, str):
            try:
                base64.b64decode(payload)
            except ValueError:  # It points elsewhere, so that no message quotes the payload's line.
                yield "payload_content_encoding", "the payload is not base64"

    def fields(self, row: Object) -> Properties:
        """Barbican refuses an empty payload and no bits, where a template means "none"."""
        given = {key: value for key, value in super().fields(row).items() if value}
        return ({"payload_content_type": _TEXT} if "payload" in given else {}) | given

    def is_as_asked(self, row: Object, found: Json, world: World) -> bool:
        keys = ("secret_type", "algorithm", "bit_length", "mode")
        fits = all(found.get(key) == (row.properties.get(key) or None) for key in keys)
        return fits and payload_of(found["secret_ref"], world) == _as_read(row.properties)

    def delete_loses(self, row: Object) -> str | None:
        return None if row.properties.get("payload") else "any payload that it was given is lost"


def _generated(name: str) -> Attribute:
    def read(row: Object, body: Json, world: World) -> Json:
        reference = _held_by(body, world).get(name)
        return reference and payload_of(reference, world)

    return Attribute("Null unless the order makes one.", read, secret=name == "private_key")


def _held_by(order: Json, world: World) -> dict[str, str]:
    reference = order.get("container_ref")
    container = (reference and world.get(SECRET_CONTAINERS, reference)) or {}
    return {each["name"]: each["secret_ref"] for each in container.get("secret_refs", ())}


def _made_by(order: Json, world: World) -> Iterator[tuple[Collection, str | None]]:
    """In an order that leaves each findable until it has gone."""
    for reference in (order.get("secret_ref"), *sorted(_held_by(order, world).values())):
        yield SECRETS, reference
    yield SECRET_CONTAINERS, order.get("container_ref")


class Order(BarbicanType):
    """Its `meta` takes any key, but one for a mark would break Barbican's own client."""

    name = "OS::Barbican::Order"
    collection = ORDERS
    reference_field = "order_ref"
    properties = {
        "type": String(
            required=True,
            allowed=tuple(_TAKEN_BY),
            doc="Today's Barbican refuses `certificate`.",
        ),
        **_COMMON,
        "bit_length": Integer(),
        "payload_content_type": String(),
        "pass_phrase": String(secret=True),
        "request_type": String(allowed=("stored-key", "simple-cmc", "custom")),
        "source_container_ref": String(refers_to=SECRET_CONTAINERS.noun),
        **{key: String() for key in _FOR_CERTIFICATES},
    }
    attributes = attributes(
        *("status", "order_ref", "secret_ref", "container_ref"),
        **{n: _generated(n) for n in ("public_key", "private_key", "certificate", "intermediates")},
    )

    def mistakes(self, properties: Properties) -> Mistakes:
        if not isinstance(type := properties["type"], str):
            return
        for key in properties:
            if key not in ("type", *_TAKEN_BY[type]):
                yield key, f"an order of type {type} takes no {key}"
        if type != "certificate" and not {"algorithm", "bit_length"} <= properties.keys():
            yield None, f"an order of type {type} needs algorithm and bit_length"
        if properties.get("profile") and not properties.get("ca_id"):
            yield "profile", "profile needs ca_id"

    def fields(self, row: Object) -> Properties:
        renamed = {"pass_phrase": "passphrase", "source_container_ref": "container_ref"}
        meta = {renamed.get(key, key): value for key, value in row.properties.items()}
        return {"type": meta.pop("type"), "meta": meta | {"name": name_of(row)}}

    def is_as_asked(self, row: Object, found: Json, world: World) -> bool:
        asked, keys = self.fields(row), ("algorithm", "bit_length", "mode", "passphrase")
        fits = all(found["meta"].get(key) == asked["meta"].get(key) for key in keys)
        return fits and found["type"] == asked["type"]

    def unmarked(self, row: Object, body: Json) -> Json:
        hidden = ("passphrase", "pass_phrase")
        return {**body, "meta": {k: v for k, v in body["meta"].items() if k not in hidden}}

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """What it made goes first, since only the order says what that is."""
        self.await_rest(row, body, world)
        for collection, reference in _made_by(body, world):
            if reference and world.get(collection, reference):
                does = f"delete {collection.noun} {reference}"
                return Write(collection.delete(reference), does, deletes=True)
        return super().delete(row, body, world)

    def delete_loses(self, row: Object) -> str | None:
        return "its generated key is lost"
