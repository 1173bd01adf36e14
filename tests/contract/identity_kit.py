"""Accounts that a test makes for itself, and their logins."""

import base64
import hashlib
import hmac
import json
from uuid import uuid4

from tests.contract.kit import Reply
from tests.support.api import send

PASSWORD = "correct-horse"


class Keystone:
    """Keystone, as the holder of one token sees it."""

    def __init__(self, url, token="", undo=None):
        self.url, self.token, self.undo = url, token, undo
        self.about = {}

    def __call__(self, method, path, headers=None, /, **body):
        sent = {"X-Auth-Token": self.token} if self.token else {}
        sent |= {"Content-Type": "application/json", **(headers or {})}
        return Reply(send(method, self.url + path, sent, json.dumps(body) if body else None))

    def make(self, kind, **fields):
        """The id of a new thing, which is removed when the test ends."""
        fields = {
            "name": uuid4().hex,
            **({"password": PASSWORD} if kind == "user" else {}),
        } | fields
        made = self("POST", f"/{kind}s", **{kind: fields}).gives(201)["id"]
        if self.undo:
            self.undo.callback(self, "DELETE", f"/{kind}s/{made}")
            if kind == "domain":
                self.undo.callback(self.change, kind, made, enabled=False)
        return made

    def change(self, kind, made, /, **fields):
        return self("PATCH", f"/{kind}s/{made}", **{kind: fields})

    def role(self, name):
        return self("GET", f"/roles?name={name}").gives(200)["roles"][0]["id"]

    def grant(self, path, role):
        self("PUT", f"{path}/roles/{self.role(role)}").gives(204)

    def ask(self, method, proof, **scope):
        auth = {"identity": {"methods": [method], method: proof}}
        auth |= {"scope": scope} if scope else {}
        return Keystone(self.url)("POST", "/auth/tokens", auth=auth)

    def try_login(self, user, password=PASSWORD, **ids):
        scope = {kind.replace("trust", "OS-TRUST:trust"): {"id": ids[kind]} for kind in ids}
        return self.ask("password", {"user": {"id": user, "password": password}}, **scope)

    def holder(self, reply, status=201):
        about = reply.gives(status)
        holder = Keystone(self.url, reply.response.headers["x-subject-token"])
        holder.about = about
        return holder

    def login(self, user, **ids):
        return self.holder(self.try_login(user, **ids))

    def roles_of(self, holder):
        """The names of the roles that a token has now, or None if it is dead."""
        reply = self("GET", "/auth/tokens", {"X-Subject-Token": holder.token})
        if reply.response.status == 404:
            return None
        return {role["name"] for role in reply.gives(200).get("roles", ())}

    def member(self, **fields):
        """A new user, and a new project where they are a member."""
        user, project = self.make("user", **fields), self.make("project", **fields)
        self.grant(f"/projects/{project}/users/{user}", "member")
        return user, project


def sign(secret, version):
    """A call as Amazon's documents say to sign it."""
    call = {"verb": "GET", "host": "heat.test", "path": "/v1", "body_hash": "0" * 64}
    if version == 2:
        query = "Action=a%20b&SignatureMethod=HmacSHA256&SignatureVersion=2"
        signed = hmac.digest(secret.encode(), f"GET\nheat.test\n/v1\n{query}".encode(), "sha256")
        params = {"SignatureVersion": "2", "SignatureMethod": "HmacSHA256", "Action": "a b"}
        return call | {"params": params, "signature": base64.b64encode(signed).decode()}
    scope, moment = "20350101/one/heat/aws4_request", "20350101T000000Z"
    canonical = f"GET\n/v1\nAction=a%20b\nhost:heat.test\n\nhost\n{call['body_hash']}"
    text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    key = f"AWS4{secret}".encode()
    for word in (*scope.split("/"), text):
        key = hmac.digest(key, word.encode(), "sha256")
    authorization = f"AWS4-HMAC-SHA256 Credential=key/{scope}, SignedHeaders=host"
    headers = {"Host": "heat.test", "X-Amz-Date": moment, "Authorization": authorization}
    return call | {"params": {"Action": "a b"}, "headers": headers, "signature": key.hex()}
