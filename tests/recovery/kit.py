"""A cloud in which a test may kill a host, and what the tests ask of it."""

import json
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.support import wait_for
from tests.support.api import Response, send
from tests.support.proxy import FaultProxy

EVACUATE = "POST /servers/ID/action evacuate"
HOST, TASK = "OS-EXT-SRV-ATTR:host", "OS-EXT-STS:task_state"


class Site:
    """`source` is the host to lose. Servers are made in `project`, whose user is an admin too."""

    def __init__(self, cloud, project):
        self.cloud, self.project, self.admin = cloud, project, cloud.admin
        self.is_local = cloud.name == "local"
        self.source = "host2" if self.is_local else "compute2"
        self.others = sorted(self.services().keys() - {self.source})
        self._is_dead, self._flavors = False, []
        role = self.admin.id_of("identity", "/roles", "admin")
        self.admin.put("identity", f"/projects/{project.id}/users/{project.user_id}/roles/{role}")
        project.api.log_in()
        self.image = self.admin.id_of("image", "/images", "cirros")
        self.tiny = self.admin.id_of("compute", "/flavors", "m1.tiny")
        [self.placement_url] = [
            endpoint["url"].rstrip("/")
            for service in self.admin.get("identity", "/auth/catalog")["catalog"]
            for endpoint in service["endpoints"]
            if (service["type"], endpoint["interface"]) == ("placement", "public")
        ]

    def restore(self):
        if self._is_dead:
            self.revive()
        for flavor in self._flavors:
            self.admin.delete("compute", f"/flavors/{flavor}")

    def services(self):
        found = self.admin.list("compute", "/os-services", binary="nova-compute")
        return {each["host"]: each for each in found}

    def set_service(self, host, **changes):
        self.admin.put("compute", f"/os-services/{self.services()[host]['id']}", changes)

    def kill(self):
        self._is_dead = True
        self._power("kill")
        self.set_service(self.source, forced_down=True)

    def revive(self):
        self._power("start")
        path = f"/os-services/{self.services()[self.source]['id']}"

        def is_up():
            reply = self.admin.request("compute", "PUT", path, {"forced_down": False})
            return reply.status == 200 and self.services()[self.source]["state"] == "up"

        wait_for(is_up, "the source to come back")
        self._is_dead = False

    def _power(self, verb):
        if self.is_local:
            self.cloud.command("host", verb, self.source)
        else:
            self.cloud._run(verb, f"nova-{self.source}")

    def flavor(self, **fields):
        name = f"{self.project.name}-{len(self._flavors)}"
        fields = {"name": name, "ram": 64, "vcpus": 1, "disk": 1} | fields
        self._flavors.append(self.admin.create("compute", "/flavors", **fields)["id"])
        return self._flavors[-1]

    def group(self, policy):
        path = "/os-server-groups"
        return self.project.api.create("compute", path, name=policy, policies=[policy])["id"]

    def boot(self, name="server", host=None, group=None, **fields):
        host = host or self.source
        server = {"name": name, "imageRef": self.image, "flavorRef": self.tiny, "networks": "none"}
        body = {"server": server | fields, "os:scheduler_hints": {"group": group} if group else {}}
        if not self.is_local:
            body["server"]["host"] = host
        with self.disabled(self.services().keys() - {host} if self.is_local else ()):
            made = self.project.api.post("compute", "/servers", body, "2.74")["server"]["id"]
            assert self.at_rest(made, "ACTIVE", "ERROR")["status"] == "ACTIVE"
        return made

    @contextmanager
    def disabled(self, hosts):
        try:
            for host in hosts:
                self.set_service(host, status="disabled")
            yield
        finally:
            for host in hosts:
                self.set_service(host, status="enabled")

    def act(self, server, action, body=None, until=None, microversion=None):
        self.admin.post("compute", f"/servers/{server}/action", {action: body}, microversion)
        if until:
            self.at_rest(server, until)
        return server

    def at_rest(self, server, *statuses):
        return self.admin.wait_for_status("compute", f"/servers/{server}", *statuses)

    def state(self, server):
        """Its status, whether it has left the source, and its evacuations' statuses."""
        found = self.admin.get("compute", f"/servers/{server}")["server"]
        assert not found[TASK]
        moves = [each["status"] for each in self.migrations(server)]
        return found["status"], found[HOST] != self.source, sorted(moves)

    def host_of(self, server):
        return self.admin.get("compute", f"/servers/{server}")["server"][HOST]

    def migrations(self, server):
        return self.admin.list("compute", "/os-migrations", instance_uuid=server)

    def placement(self, method, path, body=None):
        headers = {
            "X-Auth-Token": self.admin.token,
            "OpenStack-API-Version": "placement 1.28",
            "Content-Type": "application/json",
        }
        response = send(method, self.placement_url + path, headers, body and json.dumps(body))
        assert response.status < 300, response.text
        return response.json

    def provider(self, host):
        return self.placement("GET", f"/resource_providers?name={host}")["resource_providers"][0][
            "uuid"
        ]

    def allocate(self, consumer, *hosts):
        """Replace what the consumer holds with a little of each of these hosts."""
        path = f"/allocations/{consumer}"
        body = {
            "allocations": {self.provider(each): {"resources": {"VCPU": 1}} for each in hosts},
            "consumer_generation": self.placement("GET", path).get("consumer_generation"),
            "project_id": self.project.id,
            "user_id": self.project.user_id,
        }
        self.placement("PUT", path, body)


class AdminProxy(FaultProxy):
    """The admin's login, with placement behind the proxy too."""

    def __init__(self, site):
        super().__init__(SimpleNamespace(environment=site.admin.environment, api=site.admin))
        parts = urlsplit(site.placement_url)
        self._origins["placement"] = f"{parts.scheme}://{parts.netloc}"
        address = f"http://127.0.0.1:{self._server.server_port}"
        self.environment["OS_PLACEMENT_ENDPOINT_OVERRIDE"] = f"{address}/placement{parts.path}"


def rewrite(change):
    """A fault that lets `change(body, call)` alter the cloud's answer."""

    def fault(call):
        response = call.forward()
        change(body := response.json, call)
        return Response(response.status, response.headers, json.dumps(body).encode())

    return fault


def open_evacuation(server, source, status, destination=None, at="2020-01-01T00:00:00.000000"):
    """A fault that adds a record which the local cloud would never leave open."""
    record = {
        "uuid": "11111111-1111-4111-8111-111111111111",
        "instance_uuid": server,
        "migration_type": "evacuation",
        "status": status,
        "source_compute": source,
        "dest_compute": destination,
        "created_at": at,
    }

    def add(body, call):
        filters = (each.split("=") for each in urlsplit(call.url).query.split("&") if each)
        if all(record[name] == value for name, value in filters):
            body["migrations"].insert(0, record)

    return rewrite(add)


def by_id(process):
    return {each["id"]: each for each in process.json["servers"]}
