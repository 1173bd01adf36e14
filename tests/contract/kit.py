"""The vocabulary of the contract tests: a request, and what its reply must be."""

import json
from contextlib import contextmanager

from tests.support import wait_for
from tests.support.api import send

NOWHERE = "00000000-0000-4000-8000-000000000000"


class Reply:
    def __init__(self, response):
        self.response = response
        self.json = response.json

    def gives(self, status):
        """Check the status. Returns the body's only member, or else the whole body."""
        assert self.response.status == status, f"{self.response.status} {self.response.text}"
        return next(iter(self.json.values())) if self.json and len(self.json) == 1 else self.json

    def refused(self, status, kind, text=""):
        """`kind` is Neutron's type of error, or the name that the others wrap theirs in."""
        error = self.gives(status)
        assert error.get("type", next(iter(self.json))) == kind, self.response.text
        assert text in error["message"], self.response.text


class Service:
    def __init__(self, api, name, version=None):
        self._api, self._name, self._version = api, name, version

    def at(self, version):
        return Service(self._api, self._name, version)

    def send(self, method, path, body=None, headers=None):
        return Reply(self._api.request(self._name, method, path, body, self._version, headers))

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, /, **body):
        return self.send("POST", path, body)

    def put(self, path, /, **body):
        return self.send("PUT", path, body)

    def delete(self, path):
        return self.send("DELETE", path)

    def ids(self, path):
        return {row["id"] for row in self.get(path).gives(200)}

    def reaches(self, path, status):
        found = self._api.wait_for_status(self._name, path, status, "ERROR", "error")
        assert found["status"] == status, found
        return self.get(path).gives(200)

    def goes(self, path):
        self._api.wait_until_gone(self._name, path)

    def passes_through(self, path, *statuses):
        """Poll until the last status. A poll may miss one, but never sees them out of order."""
        seen = []

        def arrived():
            seen.append(self.get(path).gives(200)["status"])
            assert seen[-1] in statuses, seen
            return seen[-1] == statuses[-1]

        wait_for(arrived, f"{path} to be {statuses[-1]}")
        assert seen == sorted(seen, key=statuses.index)


class Client:
    """One login's view of every service."""

    def __init__(self, api):
        self.api = api
        self.keystone = Service(api, "identity")
        self.glance = Service(api, "image")
        self.neutron = Service(api, "network")
        self.cinder = Service(api, "volume", "3.0")
        self.nova = Service(api, "compute", "2.95")

    def image(self, name="cirros"):
        return self.api.id_of("image", "/images", name)

    def network(self, cidr=None, **subnet):
        """A new network's id, and its subnet if a CIDR is given."""
        network_id = self.neutron.post("/networks", network={"name": "net"}).gives(201)["id"]
        if cidr is None:
            return network_id
        subnet |= {"network_id": network_id, "cidr": cidr, "ip_version": 6 if ":" in cidr else 4}
        return network_id, self.neutron.post("/subnets", subnet=subnet).gives(201)

    def port(self, network_id, **fields):
        return self.neutron.post("/ports", port={"network_id": network_id, **fields}).gives(201)

    def volume(self, **fields):
        volume_id = self.cinder.post("/volumes", volume={"size": 1, **fields}).gives(202)["id"]
        self.cinder.reaches(f"/volumes/{volume_id}", "available")
        return volume_id

    def boot(self, hints=None, **fields):
        server = {"name": "vm", "flavorRef": "1", "imageRef": self.image(), "networks": "none"}
        hinted = {"os:scheduler_hints": hints} if hints else {}
        return self.nova.post("/servers", server=server | fields, **hinted)

    def server(self, status="ACTIVE", **fields):
        """The path of a new server, once it is built."""
        path = f"/servers/{self.boot(**fields).gives(202)['id']}"
        self.nova.reaches(path, status)
        return path


@contextmanager
def held(project):
    """Keep this project's slow work unfinished, so that a test can look at it.

    Only the local cloud can hold work. The real one takes a second or more over a build anyway.
    """
    if project.cloud.name != "local":
        yield
        return
    url = f"{project.cloud.running.url}/control/delays/{project.id}"
    headers = {"X-Auth-Token": project.admin.token}
    assert send("PUT", url, headers, json.dumps({"delay_s": 3600})).status == 200
    try:
        yield
    finally:
        send("DELETE", url, headers)
