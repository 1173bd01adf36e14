"""History, rollback, saved plans, protection and `why`, by the real command and the API."""

import json

import pytest

from tests.engine.kit import hot, ref, resource
from tests.support import ROOT, wait_for
from tests.support.service import Heat, Served

DATABASE = ROOT / "examples" / "database.yaml"
FIRST, SECOND = "first-s3cret", "second-s3cret"
pytestmark = pytest.mark.exhaustive


def test_a_stack_through_a_saved_plan_protection_a_rollback_and_a_failure(project, cli, stack_of):
    stack = stack_of(DATABASE)

    def servers():
        return list(project.inventory()["server"])

    stack.up(password=FIRST)
    [old] = servers()
    cli.run("plan", "web", *stack.goal(password=SECOND), "--out", "new.plan")
    assert "s3cret" not in (cli.directory / "new.plan").read_text()
    cli.run("protect", "web", "server")
    assert "it is protected" in cli.run("up", "--plan", "new.plan", status=1).stderr
    assert "server is protected" in stack.down(status=1).stderr
    assert (servers(), stack.show()["protected_resources"]) == ([old], ["server"])
    cli.run("unprotect", "web")
    assert "not for other" in cli.run("up", "other", "--plan", "new.plan", status=2).stderr
    cli.run("up", "--plan", "new.plan")
    assert servers() != [old]

    cli.run("plan", "web", "--existing", "-P", "size=2", "--out", "grow.plan")
    port = next(r["physical_id"] for r in stack.show()["resources"] if r["name"] == "port")
    project.api.put("network", f"/ports/{port}", {"port": {"name": "renamed"}})
    assert "port: name changed" in cli.run("up", "--plan", "grow.plan", status=1).stderr

    assert "(hidden)" in cli.run("rollback", "web", "--yes").stdout
    listed = cli.run("history", "web", "--json").json
    assert [(each["outcome"], each["returns_to"]) for each in listed] == [
        ("complete", None), ("complete", None), ("complete", 1)
    ]  # fmt: skip
    assert {each["user"] for each in listed} == {cli.environment["OS_USERNAME"]}
    assert "password: changed (hidden)" in cli.run("history", "web", "--diff", 1, 2).stdout
    assert "are the same" in cli.run("history", "web", "--diff", 1, 3).stdout

    port = (
        "type: OS::Neutron::Port, properties: {network: private, fixed_ips: [ip_address: 9.9.9.9]}"
    )
    text = DATABASE.read_text().replace("resources:\n", f"resources:\n  stray: {{{port}}}\n")
    (cli.directory / "bad.yaml").write_text(text)
    cli.run("up", "web", "-t", "bad.yaml", "--existing", "--yes", status=1)
    [cause] = cli.run("why", "web", "--json").json["failures"]
    assert (cause["resource"], cause["file"]) == ("stray", "bad.yaml")
    assert "stray" in text.splitlines()[cause["line"] - 1]
    assert cause["request_id"] in cli.run("why", "web").stdout
    assert not any("s3cret" in each.output for each in cli.processes)


@pytest.fixture
def served(cloud, tmp_path):
    with Served(tmp_path, cloud.environment(admin=True)) as served:
        yield served


@pytest.mark.local
def test_protection_holds_for_api_clients(served, project):
    heat, cli = Heat(served, project.api), served.cli
    group = resource("ResourceGroup", count=1, resource_def=resource("Volume", size=1))
    path = heat.create(hot({"g": group}))
    cli.run("protect", "s", "g/0")
    nested = heat.request("GET", f"/stacks/{heat.resources(path, 'physical_resource_id')['g']}")
    for method, url, body in (
        ("DELETE", path, None),
        ("DELETE", f"{path}/abandon", None),
        ("DELETE", nested.headers["location"], None),
        ("PUT", path, {"template": hot({})}),
    ):
        reply = heat.request(method, url, body)
        assert (reply.status, reply.json["error"]["type"]) == (409, "StackProtected")
    assert len(project.inventory()["volume"]) == 1
    [revision] = cli.run("history", "s", "--json").json
    assert revision["user"] == project.environment["OS_USERNAME"]
    cli.run("unprotect", "s", "g/0")
    heat.delete(path)


@pytest.mark.local
def test_why_tells_of_a_hook_a_signal_and_a_service_that_has_died(served, project):
    resources = {
        "held": resource("Value", value=1),
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    }
    hooks = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    heat = Heat(served, project.api)
    path = heat.create(json.dumps(hot(resources)), until=None, environment=hooks)

    def told():
        answer = served.cli.run("why", "s", "--json").json
        return answer["verdict"], [(each["resource"], each["kind"]) for each in answer["waits"]]

    waits = [("held", "hook"), ("wait", "signal")]
    wait_for(lambda: told() == ("waiting", waits), "the waits")
    served.kill()
    assert told() == ("interrupted", waits)
    served.start()
    heat.delete(path)


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", ["why", "history", "rollback", "protect", "drift", "export"])
def test_a_name_that_is_not_text_is_refused(cli, command):
    assert "is not valid text" in cli.run(command, "a\udcff", status=2).stderr
