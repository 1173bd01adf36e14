"""Logins and the meaning of replies, checked against a running cloud."""

import asyncio
import json
import socket

import pytest

from heatproof.model.requests import Outcome, Read, Request
from heatproof.openstack.config import open_client
from heatproof.openstack.errors import LoginFailed, Unreachable

pytestmark = pytest.mark.quick
NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"
THROUGH_THE_SDK = {"OS_INSECURE": "false"}


def using(environment, action, os_cloud=None):
    async def run():
        async with open_client(os_cloud, environment) as client:
            return await action(client)

    return asyncio.run(run())


def connect(environment, os_cloud=None):
    return using(environment, lambda client: client.connect(), os_cloud)


def outcomes(project, *calls):
    async def send(client):
        return [
            await (
                client.read(call) if isinstance(call, Read) else client.write(call, lambda: None)
            )
            for call in calls
        ]

    return [reply.outcome for reply in using(project.environment, send)]


def test_every_way_of_logging_in_reaches_the_same_account(project, proxy, tmp_path):
    url = project.environment["OS_AUTH_URL"]
    auth = {
        "auth_url": url.removesuffix("/v3"),
        "username": project.name,
        "password": project.password,
        "project_name": project.name,
    }
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"work": {"auth": auth}}}))
    accounts = [
        connect(project.environment),
        connect(proxy.environment),
        connect({"OS_CLIENT_CONFIG_FILE": str(tmp_path / "clouds.yaml")}, "work"),
        connect({"OS_AUTH_URL": url, "OS_TOKEN": project.api.token, "OS_PROJECT_ID": project.id}),
    ]
    assert {(a.project_id, a.user_name) for a in accounts} == {(project.id, project.name)}
    assert len({(account.identity_url, account.region) for account in accounts}) == 1


@pytest.mark.reference
def test_an_application_credential_logs_in(new_project):
    project = new_project(furnished=False)
    path = f"/users/{project.user_id}/application_credentials"
    [made] = project.api.post("identity", path, {"application_credential": {"name": "a"}}).values()
    environment = {
        "OS_AUTH_URL": project.environment["OS_AUTH_URL"],
        "OS_AUTH_TYPE": "v3applicationcredential",
        "OS_APPLICATION_CREDENTIAL_ID": made["id"],
        "OS_APPLICATION_CREDENTIAL_SECRET": made["secret"],
    }
    assert connect(environment).project_id == project.id
    reply = using(
        environment, lambda client: client.read(Read("volume", "/volumes", (), "volumes"))
    )
    assert reply.body["volumes"] == []


@pytest.mark.parametrize("way", [{}, THROUGH_THE_SDK])
def test_a_wrong_password_is_named_but_not_shown(cloud, way):
    with pytest.raises(LoginFailed, match="password") as caught:
        connect(cloud.environment() | way | {"OS_USERNAME": "nobody", "OS_PASSWORD": "hunter2"})
    assert "hunter2" not in str(caught.value)


def test_a_closed_port_is_unreachable_through_the_sdk_too(cloud):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v3"
        with pytest.raises(Unreachable, match=url):
            connect(cloud.environment() | THROUGH_THE_SDK | {"OS_AUTH_URL": url})


@pytest.mark.parametrize(
    ("service", "listing"), [("compute", "flavors"), ("image", "images"), ("network", "networks")]
)
def test_a_paged_list_is_the_whole_list(project, service, listing):
    read = Read(service, f"/{listing}", (("limit", "1"),), listing)
    paged = using(project.environment, lambda client: client.read(read)).body[listing]
    whole = project.api.list(service, f"/{listing}")
    assert len(whole) > 1
    assert sorted(item["id"] for item in paged) == sorted(item["id"] for item in whole)


def test_a_missing_object_is_told_from_a_missing_route(project):
    collections = {
        "compute": ["servers", "os-keypairs", "os-server-groups", "flavors"],
        "network": ["ports", "routers", "security-group-rules", "floatingips"],
        "volume": ["volumes"],
        "image": ["images"],
    }
    objects = [Read(s, f"/{c}/{NO_SUCH_ID}") for s, names in collections.items() for c in names]
    routes = [Read(service, f"/gadgets/{NO_SUCH_ID}") for service in collections]
    assert outcomes(project, *objects) == [Outcome.NOT_FOUND] * len(objects)
    assert outcomes(project, *routes) == [Outcome.REFUSED] * len(routes)


def test_real_refusals_are_classified(project):
    api = project.api
    port = api.create("network", "/ports", network_id=project.network["id"])
    volume = api.create("volume", "/volumes", size=1)
    boot = {
        "name": "one",
        "imageRef": api.id_of("image", "/images", "cirros"),
        "flavorRef": api.id_of("compute", "/flavors", "m1.tiny"),
    }
    created = api.create("compute", "/servers", **boot, networks=[{"port": port["id"]}])
    server = f"/servers/{created['id']}"
    attachment = {"volumeAttachment": {"volumeId": volume["id"]}}
    api.wait_for_status("compute", server, "ACTIVE")
    api.wait_for_status("volume", f"/volumes/{volume['id']}", "available")
    api.post("compute", f"{server}/os-volume_attachments", attachment)
    api.wait_for_status("volume", f"/volumes/{volume['id']}", "in-use")
    project.set_quota("compute", instances=1)
    project.set_quota("network", network=1)
    project.set_quota("volume", volumes=1)
    twin = {"network_id": project.network["id"], "cidr": "10.0.0.0/24", "ip_version": 4}
    interface = f"/routers/{project.router['id']}/add_router_interface"
    unnetworked = {"server": {**boot, "networks": "none"}}

    table = [
        (Request("compute", "POST", "/servers", unnetworked, "2.60"), "OVER_QUOTA"),
        (Request("network", "POST", "/networks", {"network": {}}), "OVER_QUOTA"),
        (Request("volume", "POST", "/volumes", {"volume": {"size": 1}}), "OVER_QUOTA"),
        (Request("volume", "DELETE", f"/volumes/{volume['id']}"), "BUSY"),
        (Request("compute", "POST", f"{server}/os-volume_attachments", attachment), "CONFLICT"),
        (Request("network", "POST", "/subnets", {"subnet": twin}), "CONFLICT"),
        (Request("network", "PUT", interface, {"subnet_id": project.subnet["id"]}), "CONFLICT"),
        (Request("network", "DELETE", f"/networks/{project.network['id']}"), "CONFLICT"),
        (Request("network", "DELETE", f"/ports/{port['id']}"), "FORBIDDEN"),
        (Request("compute", "POST", f"{server}/action", {"confirmResize": None}), "REFUSED"),
        (Request("compute", "POST", f"{server}/action", {"lock": None}), "OK"),
        (Request("compute", "DELETE", server), "REFUSED"),
    ]
    assert outcomes(project, *(call for call, _ in table)) == [Outcome[name] for _, name in table]
