"""A project of a test's own, with a user who has only the member role."""

import secrets

from tests.support import wait_for
from tests.support.api import Api
from tests.support.inventory import Inventory

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
_QUOTAS = {
    "compute": ("/os-quota-sets", "quota_set"),
    "volume": ("/os-quota-sets", "quota_set"),
    "network": ("/quotas", "quota"),
}


class Project:
    """`api` is the member's client, `admin` the cloud admin's, `environment` the member's OS_*."""

    def __init__(self, cloud):
        self.cloud = cloud
        self.admin = admin = cloud.admin
        if admin.request("identity", "GET", f"/users/{admin.user_id}").status == 401:
            admin.log_in()  # A long run outlasts a token.
        self.name = f"test-{secrets.token_hex(5)}"
        self.password = f"pw-{secrets.token_hex(12)}"
        self.id = admin.create("identity", "/projects", name=self.name, domain_id="default")["id"]
        self.user_id = admin.create(
            "identity", "/users", name=self.name, password=self.password, domain_id="default"
        )["id"]
        admin.put(
            "identity", f"/projects/{self.id}/users/{self.user_id}/roles/{cloud.member_role_id}"
        )
        self.environment = {
            **admin.environment,
            "OS_USERNAME": self.name,
            "OS_PASSWORD": self.password,
            "OS_PROJECT_NAME": self.name,
        }
        self.api = Api(self.environment)

    def furnish(self):
        """Add `private`, `private-subnet`, `router1` with a gateway on `public`, and `sample`."""
        api = self.api
        self.network = api.create("network", "/networks", name="private")
        self.subnet = self.add_subnet(self.network, "private-subnet", "10.0.0.0/20")
        gateway = {"network_id": self.cloud.public_network_id}
        self.router = api.create(
            "network", "/routers", name="router1", external_gateway_info=gateway
        )
        api.put(
            "network",
            f"/routers/{self.router['id']}/add_router_interface",
            {"subnet_id": self.subnet["id"]},
        )
        api.create("compute", "/os-keypairs", name="sample", public_key=PUBLIC_KEY)

    def add_subnet(self, network, name, cidr):
        return self.api.create(
            "network", "/subnets", name=name, network_id=network["id"], cidr=cidr, ip_version=4
        )

    def inventory(self):
        return Inventory.read(self.api)

    def set_quota(self, service, **limits):
        path, key = _QUOTAS[service]
        forced = {"force": True} if service == "network" else {}  # To go below what is in use.
        self.admin.put(service, f"{path}/{self.id}", {key: limits | forced})

    def purge(self):
        """Delete all that the project holds, then its user and the project itself."""
        self.api.log_in()
        wait_for(self._delete_servers_and_volumes, f"the servers and volumes of {self.name} to go")
        held = self.inventory()
        for name in held["keypair"]:
            self.api.request("compute", "DELETE", f"/os-keypairs/{name}")
        for identifier in held["server_group"]:
            self.api.request("compute", "DELETE", f"/os-server-groups/{identifier}")
        self._delete_from_neutron("/floatingips", held["floatingip"])
        for identifier, port in held["port"].items():
            if port["device_id"] in held["router"]:
                path = f"/routers/{port['device_id']}/remove_router_interface"
                self.admin.request("network", "PUT", path, {"port_id": identifier})
            else:
                self._delete_from_neutron("/ports", [identifier])
        self._delete_from_neutron("/routers", held["router"])
        self._delete_from_neutron("/networks", held["network"])
        groups = self.admin.list("network", "/security-groups", project_id=self.id)
        self._delete_from_neutron("/security-groups", [group["id"] for group in groups])
        self.admin.request("identity", "DELETE", f"/users/{self.user_id}")
        self.admin.request("identity", "DELETE", f"/projects/{self.id}")

    def _delete_servers_and_volumes(self):
        servers = self.api.list("compute", "/servers/detail")
        for server in servers:
            if server.get("OS-EXT-STS:task_state") != "deleting":
                path = f"/servers/{server['id']}"
                if self.api.request("compute", "DELETE", path).status == 409:
                    self.admin.request("compute", "POST", f"{path}/action", {"unlock": None})
        if servers:
            return False
        snapshots = self.api.request("volume", "GET", "/snapshots")
        for snapshot in snapshots.json["snapshots"] if snapshots.status == 200 else []:
            self.api.request("volume", "DELETE", f"/snapshots/{snapshot['id']}")
        volumes = self.api.list("volume", "/volumes/detail")
        for volume in volumes:
            path = f"/volumes/{volume['id']}"
            if volume["status"] in ("in-use", "reserved", "attaching", "detaching"):
                reset = {"status": "available", "attach_status": "detached"}
                self.admin.request("volume", "POST", f"{path}/action", {"os-reset_status": reset})
            self.api.request("volume", "DELETE", path)
        return not volumes

    def _delete_from_neutron(self, collection, ids):
        for identifier in ids:
            self.admin.request("network", "DELETE", f"{collection}/{identifier}")
