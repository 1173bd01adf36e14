"""Containers, which give names to some secrets."""

from collections.abc import Mapping
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources.barbican.base import BarbicanType
from heatproof.resources.base import Attribute, Mistakes, attributes, name_of
from heatproof.resources.collections import SECRET_CONTAINERS, SECRETS
from heatproof.resources.world import World
from heatproof.template.schema import List, Map, Property, String


def _held(body: Json) -> dict[str, str]:
    return {each["name"]: each["secret_ref"] for each in body["secret_refs"]}


def _references(*names: str) -> dict[str, Property]:
    return {"name": String()} | {f"{name}_ref": String(refers_to=SECRETS.noun) for name in names}


class GenericContainer(BarbicanType):
    name: ClassVar[str] = "OS::Barbican::GenericContainer"
    collection = SECRET_CONTAINERS
    reference_field = "container_ref"
    type: ClassVar[str] = "generic"
    properties: ClassVar[Mapping[str, Property]] = {
        "name": String(),
        "secrets": List(
            Map({"name": String(required=True), "ref": String(required=True, refers_to="secret")})
        ),
    }
    attributes = attributes(
        *("status", "container_ref", "consumers"),
        secret_refs=Attribute("By name.", lambda row, body, _: _held(body)),
    )

    def _entries(self, properties: Properties) -> list[tuple[Json, Json]]:
        listed = properties.get("secrets")
        items = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
        named = [(key[:-4], each) for key, each in properties.items() if key.endswith("_ref")]
        return [*named, *((each["name"], each["ref"]) for each in items)]

    def mistakes(self, properties: Properties) -> Mistakes:
        for position, what in enumerate(("name", "secret")):
            given = [entry[position] for entry in self._entries(properties)]
            given = [each for each in given if each and isinstance(each, str)]
            if len(set(given)) < len(given):
                yield None, f"a container cannot hold the same {what} twice"

    def fields(self, row: Object) -> Properties:
        held = [{"name": name, "secret_ref": ref} for name, ref in self._entries(row.properties)]
        return {"name": name_of(row), "type": self.type, "secret_refs": held}

    def is_as_asked(self, row: Object, found: Json, world: World) -> bool:
        return found["type"] == self.type and _held(found) == dict(self._entries(row.properties))


class CertificateContainer(GenericContainer):
    name = "OS::Barbican::CertificateContainer"
    type = "certificate"
    properties = _references(
        "certificate", "private_key", "private_key_passphrase", "intermediates"
    )


class RSAContainer(GenericContainer):
    name = "OS::Barbican::RSAContainer"
    type = "rsa"
    properties = _references("private_key", "private_key_passphrase", "public_key")
