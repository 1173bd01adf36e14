"""A bare HTTP client for OpenStack's APIs: no retries, and no opinion about errors."""

import http.client
import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from tests.support import PATIENCE_S, wait_for

# For each service: its types in a catalog, its version, and the microversion used by default.
SERVICES = {
    "compute": (("compute",), "v2.1", "2.60"),
    "network": (("network",), "v2.0", None),
    "volume": (("block-storage", "volumev3"), "v3", "3.42"),
    "image": (("image",), "v2", None),
    "alarming": (("alarming",), "v2", None),
    "load-balancer": (("load-balancer",), "v2", None),
    "identity": (("identity",), "v3", None),
    "object-store": (("object-store",), "v1", None),
    "dns": (("dns",), "v2", None),
    "key-manager": (("key-manager",), "v1", None),
}


@dataclass
class Response:
    status: int
    headers: dict  # Names are in lower case.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body) if self.body.lstrip().startswith((b"{", b"[")) else None

    @property
    def text(self):
        return self.body.decode(errors="replace")


def send(method, url, headers=None, body=None):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE_S)
    try:
        connection.request(method, url.partition(parts.netloc)[2] or "/", body, headers or {})
        response = connection.getresponse()
        received = {name.lower(): value for name, value in response.getheaders()}
        return Response(response.status, received, response.read())
    finally:
        connection.close()


class Api:
    """One login, made from OS_* variables. Paths follow the service's versioned root."""

    def __init__(self, environment):
        self.environment = environment
        self.log_in()

    def log_in(self):
        variables = self.environment
        user = {
            "name": variables["OS_USERNAME"],
            "password": variables["OS_PASSWORD"],
            "domain": {"id": "default"},
        }
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {
                "project": {"name": variables["OS_PROJECT_NAME"], "domain": {"id": "default"}}
            },
        }
        url = f"{variables['OS_AUTH_URL']}/auth/tokens"
        response = send(
            "POST", url, {"Content-Type": "application/json"}, json.dumps({"auth": auth})
        )
        assert response.status == 201, response.text
        token = response.json["token"]
        self.token = response.headers["x-subject-token"]
        self.project_id = token["project"]["id"]
        self.user_id = token["user"]["id"]
        public = {
            service["type"]: endpoint["url"].rstrip("/")
            for service in token["catalog"]
            for endpoint in service["endpoints"]
            if endpoint["interface"] == "public"
        }
        self.endpoints = {
            service: next(public[name] for name in types if name in public)
            for service, (types, _, _) in SERVICES.items()
            if public.keys() & types
        }

    def root(self, service):
        url = self.endpoints[service]
        return url if re.search(r"/v\d", urlsplit(url).path) else f"{url}/{SERVICES[service][1]}"

    def request(self, service, method, path, body=None, microversion=None, headers=None):
        """Return the `Response`, whatever its status."""
        sent = {"X-Auth-Token": self.token, "Accept": "application/json"}
        if microversion := microversion or SERVICES[service][2]:
            sent["OpenStack-API-Version"] = f"{service} {microversion}"
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = json.dumps(body)
        return send(method, self.root(service) + path, sent | (headers or {}), body)

    def expect(self, service, method, path, body=None, microversion=None):
        """Return the decoded body of a request that must succeed."""
        response = self.request(service, method, path, body, microversion)
        assert response.status < 300, f"{method} {path}: {response.status} {response.text}"
        return response.json

    def get(self, service, path, microversion=None):
        return self.expect(service, "GET", path, None, microversion)

    def post(self, service, path, body, microversion=None):
        return self.expect(service, "POST", path, body, microversion)

    def put(self, service, path, body=None, microversion=None):
        return self.expect(service, "PUT", path, body, microversion)

    def delete(self, service, path, microversion=None):
        return self.expect(service, "DELETE", path, None, microversion)

    def create(self, service, path, **fields):
        """POST one object to a collection such as "/security-groups", and return it."""
        key = path.removeprefix("/").removeprefix("os-").removesuffix("s").replace("-", "_")
        return self.post(service, path, {key: fields})[key]

    def list(self, service, path, **query):
        """The first page of a collection such as "/servers/detail"."""
        key = path.split("/")[1].removeprefix("os-").replace("-", "_")
        return self.get(service, f"{path}?{urlencode(query)}" if query else path)[key]

    def id_of(self, service, path, name):
        [found] = [item["id"] for item in self.list(service, path) if item["name"] == name]
        return found

    def wait_for_status(self, service, path, *statuses):
        def reached():
            [found] = self.get(service, path).values()
            settled = found["status"] in statuses and not found.get("OS-EXT-STS:task_state")
            return settled and found

        return wait_for(reached, f"{path} to be {' or '.join(statuses)}")

    def wait_until_gone(self, service, path):
        wait_for(lambda: self.request(service, "GET", path).status == 404, f"{path} to go")
