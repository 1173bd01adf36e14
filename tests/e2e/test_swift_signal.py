"""A guest and the plain command line, with only Swift between them."""

import json
from base64 import b64decode

import pytest

from tests.engine.kit import attr, hot, ref, resource, server
from tests.support import wait_for
from tests.support.api import send
from tests.support.stack import Stack

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


def test_a_signal_that_comes_while_no_command_runs_counts(project, cli, tmp_path):
    resources = {
        "handle": resource("OS::Heat::SwiftSignalHandle"),
        "vm": server(user_data=attr("handle", "endpoint")),
        "wait": resource("OS::Heat::SwiftSignal", handle=ref("handle"), count=2, timeout=600),
    }
    stack = Stack(cli, tmp_path / "template.json")
    stack.template.write_text(json.dumps(hot(resources, {"data": attr("wait", "data")})))
    stack.start_up()
    [vm] = wait_for(lambda: project.api.list("compute", "/servers"), "the server")
    shown = project.admin.get("compute", f"/servers/{vm['id']}")["server"]
    url = b64decode(shown["OS-EXT-SRV-ATTR:user_data"]).decode()
    stack.kill()
    for data in ("a", "b"):
        assert send("PUT", url, body=json.dumps({"data": data})).status == 201
    stack.resume()
    assert json.loads(stack.show()["outputs"]["data"]) == {"1": "a", "2": "b"}
    stack.down()
    assert send("PUT", url, body=b"").status == 401
    assert not any("temp_url_sig" in each.output for each in cli.processes)
