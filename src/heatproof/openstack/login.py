"""What a login yields, and the password login that needs nothing but a transport."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

import msgspec

from heatproof.model.requests import Outcome
from heatproof.model.values import Json
from heatproof.openstack.catalog import Catalog, without_credentials
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.openstack.replies import classify
from heatproof.openstack.transport import NoReply, NotSent, Transport


@dataclass(frozen=True)
class Token:
    """`headers` carry the token in a request."""

    value: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    lifetime_s: float
    catalog: Catalog
    project_id: str
    project_name: str
    user_id: str
    user_name: str


class Login(Protocol):
    @property
    def auth_url(self) -> str: ...

    async def new_token(self, transport: Transport, timeout_s: float) -> Token:
        """Raise `LoginFailed` on a refusal, and `Unreachable` if trying again may help."""
        ...


@dataclass(frozen=True)
class PasswordLogin:
    """Keystone v3's password method. An id, where one is given, is used in place of the name."""

    auth_url: str
    username: str
    password: str = field(repr=False)
    project_name: str
    user_domain_name: str = "Default"
    project_domain_name: str = "Default"
    project_id: str = ""
    user_domain_id: str = ""
    project_domain_id: str = ""

    async def new_token(self, transport: Transport, timeout_s: float) -> Token:
        url = re.sub(r"(/v3)?/*$", "/v3/auth/tokens", self.auth_url, count=1)
        where = without_credentials(self.auth_url)
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        try:
            response = await transport.send("POST", url, headers, self._request(), timeout_s)
        except (NotSent, NoReply) as error:
            raise Unreachable(f"cannot reach the cloud at {where}: {error}") from None

        reply = classify(response, needs_body=True, secret=self.password)
        if reply.status == 401:
            raise LoginFailed(
                f"{where} refused the login of user {self.username!r} to project "
                f"{self.project_id or self.project_name!r}: check the password, the names and "
                f"their domains ({reply.message})"
            )
        if reply.outcome.in_doubt or reply.outcome is Outcome.UNAVAILABLE:
            raise Unreachable(f"no identity service answers at {where}: {reply.message}")
        if reply.outcome is not Outcome.OK:
            raise LoginFailed(f"{where} refused the login: {reply.message}")
        try:
            return read_token(response.header("x-subject-token"), reply.body["token"])
        except (KeyError, TypeError, ValueError, AttributeError):
            raise Unreachable(f"the answer from {where} is not a Keystone token") from None

    def _request(self) -> bytes:
        user = {
            "name": self.username,
            "password": self.password,
            "domain": _reference(self.user_domain_id, self.user_domain_name),
        }
        project = _reference(self.project_id, self.project_name)
        if not self.project_id:
            project["domain"] = _reference(self.project_domain_id, self.project_domain_name)
        identity = {"methods": ["password"], "password": {"user": user}}
        return msgspec.json.encode({"auth": {"identity": identity, "scope": {"project": project}}})


def _reference(identifier: str, name: str) -> dict[str, Json]:
    return {"id": identifier} if identifier else {"name": name}


def read_token(value: str, token: Json) -> Token:
    if not value:
        raise ValueError("no token")
    lifetime = datetime.fromisoformat(token["expires_at"]) - datetime.fromisoformat(
        token["issued_at"]
    )
    return Token(
        value=value,
        headers={"X-Auth-Token": value},
        lifetime_s=lifetime.total_seconds(),
        catalog=Catalog.of(token.get("catalog", [])),
        project_id=token["project"]["id"],
        project_name=token["project"]["name"],
        user_id=token["user"]["id"],
        user_name=token["user"]["name"],
    )
