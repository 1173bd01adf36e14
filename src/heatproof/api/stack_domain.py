"""Finds or creates the domain and the role of the users that guests are given."""

import logging

from heatproof.api.config import Identity
from heatproof.model.requests import Outcome, Read, Request
from heatproof.openstack.client import Client

_log = logging.getLogger("heatproof.api")


async def _ensure(own: Client, kind: str, name: str) -> str:
    """Another process may be doing the same, so the list decides."""
    read = Read("identity", f"/{kind}s", (("name", name),), f"{kind}s")
    reply = await own.read(read)
    if reply.outcome is Outcome.OK and not reply.body[f"{kind}s"]:
        request = Request("identity", "POST", f"/{kind}s", {kind: {"name": name}})
        reply = await own.write(request, lambda: None)
        if reply.outcome not in (Outcome.FORBIDDEN, Outcome.REFUSED):
            reply = await own.read(read)
    if reply.outcome is Outcome.OK and reply.body[f"{kind}s"]:
        return str(reply.body[f"{kind}s"][0]["id"])
    _log.warning(
        "cannot find or create the %s %s, so HEAT_SIGNAL and POLL_SERVER_HEAT are refused: %s",
        *(kind, name, reply.message),
    )
    return ""


async def prepare(own: Client, config: Identity) -> dict[str, str]:
    """Their ids, as fields of a `GuestSite`. Empty if this login cannot have them."""
    domain_id = await _ensure(own, "domain", config.stack_domain)
    role_id = domain_id and await _ensure(own, "role", config.stack_user_role)
    return {"domain_id": domain_id, "role_id": role_id} if role_id else {}
