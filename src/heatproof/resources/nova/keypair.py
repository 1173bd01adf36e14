"""Keypairs. The name is the id. There is no field for a mark, so the public key serves as one."""

from collections.abc import Iterable, Mapping
from random import Random
from urllib.parse import urlencode

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, Mistakes, ResourceType, attributes, known
from heatproof.resources.collections import KEYPAIRS
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import Boolean, String


def _public_key(row: Object) -> str:
    return str(row.properties.get("public_key") or row.data["public_key"])


def _generate_rsa() -> tuple[str, str]:
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    private = key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
    )
    return public.decode(), private.decode()


class KeyPair(ResourceType):
    name = "OS::Nova::KeyPair"
    collection = KEYPAIRS
    properties = {
        "name": String(required=True, minimum=1, maximum=255),
        "public_key": String(doc="Without it, an RSA key is generated."),
        "save_private_key": Boolean(default=False),
        "type": String(allowed=("ssh", "x509")),
        "user": String(refers_to="user"),
    }
    attributes = attributes(
        "public_key",
        private_key=Attribute(read=lambda row, *_: row.data.get("private_key", ""), secret=True),
    )
    secret_data = ("private_key",)
    id_is_name = True

    def mistakes(self, properties: Properties) -> Mistakes:
        if properties.get("type") == "x509" and not properties.get("public_key"):
            yield "type", "an x509 keypair needs its certificate in public_key"

    def derived_id(self, properties: Properties) -> str | None:
        return properties["name"] if known(properties.get("name")) else None

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        if properties.get("public_key"):
            return {}
        public, private = _generate_rsa()
        return {
            "public_key": public,
            "private_key": private if properties["save_private_key"] else "",
        }

    def _item(self, row: Object) -> Read:
        user = row.properties.get("user")
        path = KEYPAIRS.url(row.id or row.properties["name"])
        return Read("compute", path, (("user_id", user),) if user else (), microversion="2.10")

    def read(self, row: Object, world: World) -> Json:
        keypair = (world.fetch(self._item(row)) or {}).get("keypair")
        ours = row.external or (
            keypair and keypair["public_key"].split() == _public_key(row).split()
        )
        return keypair if ours else None

    def create(self, row: Object, world: World) -> Write | None:
        name = row.properties["name"]
        if world.fetch(self._item(row)):
            raise Refusal(f"a keypair named {name} exists already, and is not this stack's")
        fields = {"name": name, "public_key": _public_key(row)}
        for key, field in (("type", "type"), ("user", "user_id")):
            if key in row.properties:
                fields[field] = row.properties[key]
        return Write(KEYPAIRS.post(fields, "2.10"), f"create keypair {name}", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [row.properties["name"]] if self.read(row, world) else []

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        keypair = (world.fetch(self._item(row)) or {}).get("keypair") or {"public_key": ""}
        return {"public_key": keypair["public_key"], "private_key": stated.get("private_key", "")}

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        name, user = properties.get("name"), properties.get("user", "")
        return [Claim("keypair name", str(name), user)] if known(name) else []

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        item = self._item(row)
        path = f"{item.path}?{urlencode(item.query)}" if item.query else item.path
        request = Request("compute", "DELETE", path, microversion="2.10")
        return Write(request, f"delete keypair {row.id}", deletes=True)

    def delete_loses(self, row: Object) -> str | None:
        return "its generated key is lost" if row.data.get("private_key") else None
