"""A guest signals a wait condition, and reaches nothing else on the machine."""

import json
import select
import socket
from urllib.parse import urlsplit

import pytest

from tests.guests.lab import Server

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

# QEMU's name for the machine's loopback is 198.18.0.2, unless its network is restricted.
SCRIPT = """
url=ENDPOINT
authority=$(echo $url | cut -d / -f 3)
knock() { timeout 30 wget -q -O - "http://$1/"; }
knock ${authority%:*}:BYSTANDER
knock 198.18.0.2:BYSTANDER
wget -q -O - --header "X-Auth-Token: TOKEN" --header "Content-Type: application/json" \\
    --post-data '{"id": "vm", "data": "'$(cat /proc/sys/kernel/random/boot_id)'"}' "$url"
echo
while sleep 1; do knock $authority; say knocked; done &
"""


def template(lab, bystander):
    params = {
        "ENDPOINT": {"get_attr": ["handle", "endpoint"]},
        "TOKEN": {"get_attr": ["handle", "token"]},
        "BYSTANDER": str(bystander.getsockname()[1]),
    }
    server = {
        "image": lab.image,
        "flavor": lab.flavor["id"],
        "networks": [{"network": "private"}],
        "user_data_format": "RAW",
        "user_data": {"str_replace": {"template": SCRIPT, "params": params}},
    }
    wait = {"handle": {"get_resource": "handle"}, "timeout": 600}
    return {
        "heat_template_version": "2021-04-16",
        "resources": {
            "handle": {"type": "OS::Heat::WaitConditionHandle"},
            "ready": {"type": "OS::Heat::WaitCondition", "properties": wait},
            "vm": {"type": "OS::Nova::Server", "properties": server},
        },
        "outputs": {
            "data": {"value": {"get_attr": ["ready", "data"]}},
            "server": {"value": {"get_resource": "vm"}},
            "url": {"value": {"get_attr": ["handle", "endpoint"]}},
        },
    }


def was_reached(listener):
    return bool(select.select([listener], [], [], 0)[0])


def test_a_guest_signals_a_wait_condition_and_reaches_no_other_listener(lab):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        (lab.cli.directory / "web.json").write_text(json.dumps(template(lab, bystander)))
        stack = lab.cli.run("up", "web", "-t", "web.json", "--yes", "--json").json
        assert not was_reached(bystander)
    outputs = stack["outputs"]
    guest = Server(lab, outputs["server"])
    assert stack["status"] == "CREATE_COMPLETE"
    assert json.loads(outputs["data"]) == {"vm": guest.hear("boot")}

    with socket.create_server(("127.0.0.1", urlsplit(outputs["url"]).port)) as next_on_that_port:
        guest.hear("knocked", len(guest.said("knocked")) + 2)
        assert not was_reached(next_on_that_port)

    lab.cli.run("down", "web", "--yes")
    assert list(lab.cli.home.glob("cloud/*/doors/*")) == []
