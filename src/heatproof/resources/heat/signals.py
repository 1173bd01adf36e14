"""What a type needs to hand out signal URLs.

A row that guests may reach holds an access key and a secret. The API finds the row by the key and
checks a signature or a token against the secret, so Keystone has no part and nothing expires.
"""

import base64
import hmac
import uuid
from collections.abc import Mapping
from random import Random
from typing import ClassVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from heatproof.model.objects import Object
from heatproof.model.stacks import GuestSite, Stack
from heatproof.model.values import Json, Properties
from heatproof.resources.base import INHERITED, ResourceType
from heatproof.resources.heat.identity import identity_at
from heatproof.resources.world import Refusal, World
from heatproof.template.definitions import StackIdentity

ACCESS_KEY, SECRET, SITE = "access_key", "secret_key", "site"  # In a row's data.
TOKEN_PREFIX = "guest."
VERBS = {"signal": "POST", "waitcondition": "PUT"}
NO_ADDRESS = "guests have to reach it, and the stack has no address for them"


def new_id(random: Random) -> str:
    return str(uuid.UUID(int=random.getrandbits(128), version=4))


def new_keys(random: Random) -> dict[str, Json]:
    return {ACCESS_KEY: new_id(random), SECRET: f"{random.getrandbits(160):040x}"}


def aliases(row: Object) -> tuple[str, ...]:
    return (row.data[ACCESS_KEY],) if ACCESS_KEY in row.data and not row.surplus else ()


def token_of(row: Object) -> str:
    return f"{TOKEN_PREFIX}{row.data[ACCESS_KEY]}.{row.data[SECRET]}"


def site_of(row: Object, stack: Stack) -> GuestSite | None:
    """A row keeps the address that it first gave out, so that a new one replaces no server."""
    return msgspec.convert(row.data[SITE], GuestSite) if SITE in row.data else stack.site


def require_site(row: Object, world: World) -> GuestSite:
    if (site := site_of(row, world.stack)) is None:
        raise Refusal(NO_ADDRESS)
    return site


def kept_site(row: Object, world: World) -> dict[str, Json]:
    """To add to the row's data."""
    site = site_of(row, world.stack)
    return {SITE: msgspec.to_builtins(site)} if site else {}


def address_of(row: Object, stack: Stack) -> tuple[StackIdentity, str]:
    """The stack that the resource is in, and its name there."""
    outer, _, name = row.resource.rpartition("/")
    return identity_at(stack, outer), name


def stack_path(stack: StackIdentity) -> str:
    return f"{quote(stack.name, safe='')}/{stack.id}"


def stack_arn(stack: StackIdentity) -> str:
    return f"arn:openstack:heat::{stack.project_id}:stacks/{stack_path(stack)}"


def sign(secret: str, verb: str, host: str, path: str, params: Mapping[str, str]) -> str:
    """AWS's signature version 2."""
    pairs = (f"{quote(name, safe='')}={quote(params[name], safe='')}" for name in sorted(params))
    text = "\n".join([verb, host, path, "&".join(pairs)]).encode(errors="replace")
    method = "sha1" if params.get("SignatureMethod") == "HmacSHA1" else "sha256"
    return base64.b64encode(hmac.digest(secret.encode(), text, method)).decode()


def cfn_path(row: Object, stack: Stack, route: str) -> str:
    outer, name = address_of(row, stack)
    return f"/{route}/" + quote(f"{stack_arn(outer)}/resources/{quote(name, safe='')}")


def signed_url(row: Object, world: World, route: str = "signal") -> str:
    """`route` is "signal", for a POST, or "waitcondition", for a PUT."""
    url = require_site(row, world).cfn_url + cfn_path(row, world.stack, route)
    params = {
        "SignatureMethod": "HmacSHA256",
        "SignatureVersion": "2",
        "AWSAccessKeyId": row.data[ACCESS_KEY],
    }
    parts = urlsplit(url)
    signature = sign(row.data[SECRET], VERBS[route], parts.netloc.lower(), parts.path, params)
    return f"{url}?{urlencode({**params, 'Signature': signature})}"


def native_url(row: Object, world: World, project_id: str = "") -> str:
    """It takes a token: a user's, or `token_of(row)`. A stack user's names its own project."""
    base = require_site(row, world).heat_url
    base = f"{base.rpartition('/')[0]}/{project_id}" if project_id else base
    outer, name = address_of(row, world.stack)
    return f"{base}/stacks/{stack_path(outer)}/resources/{quote(name, safe='')}/signal"


class Reachable(ResourceType):
    """A type that has keys. Its URLs can be made once its row has an id."""

    secret_data: ClassVar[tuple[str, ...]] = (SECRET,)
    takes_signals = True

    def needs_address(self, properties: Properties) -> bool | None:
        return True

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return new_keys(random)

    def aliases(self, row: Object) -> tuple[str, ...]:
        return aliases(row)

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        """What Heat gave to guests stays, or their servers would be replaced."""
        is_free = world.live or self.needs_address(row.properties) is None
        if name in row.data.get(INHERITED, ()) and not (is_free and site_of(row, world.stack)):
            return row.data[INHERITED][name]
        return super().attribute(name, row, body, world, key)

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        return kept_site(row, world)
