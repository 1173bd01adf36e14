"""The harness judges every other test, so it must be able to see what they look for."""

import pytest

from tests.support import faults
from tests.support.api import send


def add_port(project, name, **fields):
    fields = {"network_id": project.network["id"], **fields}
    return project.api.create("network", "/ports", name=name, **fields)


def test_pictures_ignore_ids_and_marks_but_not_twins_or_wiring(new_project):
    one, other = new_project(), new_project()
    add_port(one, "web-port-abcdefgh2345", description="heatproof:abcdefgh2345")
    port = add_port(other, "web-port-zzzzzzzz7777", description="heatproof:zzzzzzzz7777")
    assert one.inventory().picture() == other.inventory().picture()
    assert one.inventory().exact() != other.inventory().exact()

    add_port(one, "web-port-abcdefgh2345", description="heatproof:abcdefgh2345")
    assert one.inventory().picture() != other.inventory().picture()

    before = other.inventory()
    other.api.put("network", f"/ports/{port['id']}", {"port": {"security_groups": []}})
    assert other.inventory().picture() != before.picture()


def test_the_proxy_loses_a_request_or_only_its_reply(project, proxy):
    before = project.inventory()
    proxy.on("POST /networks", faults.lose_request)
    proxy.on("POST /networks", faults.lose_reply)
    url = proxy.environment["OS_NETWORK_ENDPOINT_OVERRIDE"].removesuffix("/v2.0") + "/v2.0/networks"
    headers = {"X-Auth-Token": project.api.token, "Content-Type": "application/json"}
    for _ in range(2):
        with pytest.raises(ConnectionError):
            send("POST", url, headers, '{"network": {}}')
    assert send("POST", url, headers, '{"network": {}}').status == 201
    assert [call.status for call in proxy.writes] == [None, 201, 201]
    assert (project.inventory() - before).counts() == {"network": 2}
