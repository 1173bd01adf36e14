"""Further users for a `World`, and requests that need more than its `send`."""

import json

from tests.cloud.world import World


class Crowd(World):
    """Requests are `demo`'s unless they are given a token, such as `admin`."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.admin = self.log_in("admin")
        self.project, self.user = self.id_of("projects", "demo"), self.id_of("users", "demo")

    def id_of(self, kind, name):
        return next(row["id"] for row in self.rows(kind) if row["name"] == name)

    def ask(self, token, method, url, body=None):
        headers = {"X-Auth-Token": token, "Content-Type": "application/json"}
        if url.startswith("/image/") and method == "PATCH":
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        elif url.startswith("/image/") and url.endswith(("/file", "/stage")):
            headers["Content-Type"] = "application/octet-stream"
        headers["OpenStack-API-Version"] = "compute 2.95, volume 3.71, placement 1.39"
        return self.cloud.handle(method, url, headers, json.dumps(body).encode())

    def manage(self, method, url, body=None):
        """The decoded reply to an admin's request, which must succeed."""
        response = self.ask(self.admin, method, url, body)
        assert response.status < 300, response.body
        return json.loads(response.body or "null")

    def make(self, kind, **fields):
        return self.manage("POST", f"/identity/v3/{kind}s", {kind: fields})[kind]["id"]

    def try_login(self, method, proof, **scope):
        auth = {"identity": {"methods": [method], method: proof}}
        auth |= {"scope": scope} if scope else {}
        return self.ask("", "POST", "/identity/v3/auth/tokens", {"auth": auth})

    def newcomer(self, name, role=None):
        """The token of a new user with this role on `demo`, or with no scope."""
        user, scope = self.make("user", name=name, password="secret"), {}
        if role:
            grant = f"projects/{self.project}/users/{user}/roles/{self.id_of('roles', role)}"
            self.manage("PUT", f"/identity/v3/{grant}")
            scope = {"project": {"id": self.project}}
        proof = {"user": {"id": user, "password": "secret"}}
        return self.try_login("password", proof, **scope).headers["X-Subject-Token"]

    def set_policy(self, rules):
        return self.ask(self.admin, "PATCH", "/control/settings", {"settings": {"policy": rules}})
