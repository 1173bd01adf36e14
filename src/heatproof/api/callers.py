"""Tells who is calling."""

from heatproof.api import guests
from heatproof.api.call import Call, Caller
from heatproof.api.faults import Fault
from heatproof.api.policy import Credentials
from heatproof.resources.heat.signals import TOKEN_PREFIX


async def identify(call: Call) -> Caller:
    return await by_token(call, call.headers.get("X-Auth-Token", ""))


async def by_token(call: Call, token: str) -> Caller:
    service, caller, challenge = call.service, None, {}
    if token.startswith(TOKEN_PREFIX):
        caller = guests.by_token(call, token)
    elif service.serves_users:
        caller = await _by_keystone(call, token)
        challenge["WWW-Authenticate"] = f'Keystone uri="{service.keystone.url.removesuffix("/v3")}"'
    if caller is None:
        message = "The request you have made requires authentication."
        raise Fault(401, "HTTPUnauthorized", message, challenge)
    return caller


async def _by_keystone(call: Call, value: str) -> Caller | None:
    if (identity := await call.service.keystone.identify(value)) is None:
        return None
    stack_user_role = call.service.config.identity.stack_user_role
    if stack_user_role in identity.roles:
        return guests.stack_user(call, identity)
    token = identity.token
    credentials = Credentials(
        token.user_id, token.project_id, identity.roles, identity.is_admin_project
    )
    return Caller(credentials, identity)
