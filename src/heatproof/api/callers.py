"""Tells who is calling."""

from heatproof.api.call import Call, Caller
from heatproof.api.faults import Fault
from heatproof.api.policy import Credentials


async def identify(call: Call) -> Caller:
    keystone = call.service.keystone
    identity = await keystone.identify(call.headers.get("X-Auth-Token", ""))
    if identity is None:
        challenge = {"WWW-Authenticate": f'Keystone uri="{keystone.url.removesuffix("/v3")}"'}
        message = "The request you have made requires authentication."
        raise Fault(401, "HTTPUnauthorized", message, challenge)
    token = identity.token
    credentials = Credentials(
        token.user_id, token.project_id, identity.roles, identity.is_admin_project
    )
    return Caller(credentials, identity)
