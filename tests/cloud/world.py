"""The core on a virtual clock, with a client for it."""

import json
from random import Random

from heatproof.cloud.core import Cloud

ROOTS = {
    "identity": "/identity/v3",
    "image": "/image/v2",
    "network": "/network/v2.0",
    "volume": "/volume/v3",
    "compute": "/compute/v2.1",
    "control": "/control",
}


class World:
    version = "2.95"  # Nova's.

    def __init__(self, seed=1, path=None, now=1_800_000_000.0):
        self.now = now
        self.cloud = Cloud(lambda: self.now, Random(seed), path=path)
        self.replies = []
        self.token = ""
        self.token = self.log_in("demo")
        self.image = next(iter(self.cloud.tables["images"]))
        [self.network] = [n["id"] for n in self.rows("networks") if n["name"] == "private"]

    def log_in(self, name):
        domain = {"domain": {"name": "Default"}}
        user = {"name": name, "password": self.cloud.login(name)["password"], **domain}
        identity = {"methods": ["password"], "password": {"user": user}}
        auth = {"identity": identity, "scope": {"project": {"name": name, **domain}}}
        return self.send("identity", "POST", "/auth/tokens", {"auth": auth}).headers[
            "X-Subject-Token"
        ]

    def send(self, service, method, path, body=None, token=None):
        headers = {
            "X-Auth-Token": token or self.token,
            "OpenStack-API-Version": f"compute {self.version}, volume 3.70",
        }
        if (service, method) == ("image", "PATCH"):
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        encoded = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.replies.append(self.cloud.handle(method, ROOTS[service] + path, headers, encoded))
        return self.replies[-1]

    def call(self, service, method, path, body=None):
        """The only member of a successful reply."""
        response = self.send(service, method, path, body)
        assert response.status < 300, response.body
        return next(iter(json.loads(response.body).values())) if response.body else None

    def rows(self, kind):
        return list(self.cloud.tables[kind].values())

    def snapshot(self):
        return json.dumps({k: dict(rows) for k, rows in self.cloud.tables.items()}, sort_keys=True)

    def step(self):
        self.now = self.cloud.next_due()
        self.cloud.advance()

    def settle(self):
        while self.cloud.next_due() is not None:
            self.step()

    def port(self):
        return self.call("network", "POST", "/ports", {"port": {"network_id": self.network}})["id"]

    def volume(self, **fields):
        return self.call("volume", "POST", "/volumes", {"volume": {"size": 1, **fields}})["id"]

    def boot(self, hints=None, **fields):
        server = {"name": "vm", "flavorRef": "1", "imageRef": self.image, "networks": "none"}
        body = {"server": server | fields, "os:scheduler_hints": hints or {}}
        return self.call("compute", "POST", "/servers", body)["id"]

    def server(self, server_id):
        return self.call("compute", "GET", f"/servers/{server_id}")

    def history(self, service, path, field="status"):
        """Each value that the field takes until the cloud is at rest."""
        seen = []
        while True:
            response = self.send(service, "GET", path)
            [shown] = json.loads(response.body).values()
            value = shown[field] if response.status == 200 else "gone"
            if not seen or seen[-1] != value:
                seen.append(value)
            if self.cloud.next_due() is None:
                return seen
            self.step()
