"""Each type's example through its life on a real service, with the real command."""

import json
import time

import pytest

from heatproof.rig.bench import template_of
from tests.peers import load
from tests.resources.examples import EXAMPLES
from tests.support import PATIENCE_S, faults
from tests.support.stack import Stack

pytestmark = pytest.mark.local


def pytest_generate_tests(metafunc):
    name = metafunc.config.getoption("peer")
    types = [type for type in EXAMPLES if name and type.startswith(load(name).TYPES)]
    metafunc.parametrize("type", types or [pytest.param("", marks=pytest.mark.exhaustive)])


@pytest.fixture
def peer(request):
    if not (name := request.config.getoption("peer")):
        pytest.skip("needs --peer: run `make test-peers`")
    return load(name)


@pytest.mark.parametrize("loses_replies", [False, True], ids=["calm", "lost replies"])
def test_a_life(peer, project, proxy, cli, tmp_path, type, loses_replies):
    if type in getattr(peer, "FOR_ADMINS", ()):
        role_id = project.admin.id_of("identity", "/roles", "admin")
        grant = f"/projects/{project.id}/users/{project.user_id}/roles/{role_id}"
        project.admin.put("identity", grant)
        project.api.log_in()
    example, stack = EXAMPLES[type], Stack(cli, tmp_path / "template.json")

    def up(stage):
        stack.template.write_text(json.dumps(template_of(example.resources(type, stage))))
        process, deadline = stack.start_up(), time.monotonic() + PATIENCE_S
        while hasattr(peer, "guest") and process.running and time.monotonic() < deadline:
            peer.guest(project.api)
            time.sleep(0.3)
        process.wait()
        return {each["name"]: each["physical_id"] for each in stack.show()["resources"]}.get("it")

    before, ids = peer.held(project.api), {}
    up("delete")
    without = peer.held(project.api)
    for stage in example.stages:
        proxy.reset()
        if loses_replies:
            proxy.on(None, faults.lose_reply)
        ids[stage] = up(stage)
        proxy.reset()
        assert up(stage) == ids[stage]
        assert proxy.writes == [], f"the {stage} is not at rest"
    assert ids.get("update", ids["create"]) == ids["create"] != ids["delete"]
    assert peer.held(project.api) == without
    stack.down()
    assert peer.held(project.api) == before
