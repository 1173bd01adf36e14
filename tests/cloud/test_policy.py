"""Policy files, and the defaults of every route."""

import json

import pytest
from click.testing import CliRunner

from heatproof.cli.cloud import cloud as command
from heatproof.cloud import control
from heatproof.model.errors import BadInput
from tests.cloud.people import Crowd
from tests.support.api import Api

SERVERS = "/compute/v2.1/servers"
USERS = "/identity/v3/users"


@pytest.fixture
def world():
    return Crowd()


@pytest.mark.parametrize(
    ("rule", "url"),
    [
        ("identity:list_users", USERS),
        ("placement:resource_providers:list", "/placement/resource_providers"),
        ("os_compute_api:os-services:list", "/compute/v2.1/os-services"),
    ],
)
def test_a_file_gives_an_action_and_takes_it(world, rule, url):
    def statuses():
        return [world.ask(token, "GET", url).status for token in (world.token, world.admin)]

    assert statuses() == [403, 200]
    world.set_policy({rule: "role:member"})
    assert statuses() == [200, 200]
    world.set_policy({rule: "!"})
    assert statuses() == [403, 403]
    assert rule in world.ask(world.admin, "GET", url).body.decode()
    world.set_policy({})
    assert statuses() == [403, 200]


def test_a_rule_reads_the_user_of_its_target(world):
    colleague, server = world.newcomer("colleague", "member"), f"{SERVERS}/{world.boot()}"
    world.settle()
    actions = ("os_compute_api:servers:delete", "os_compute_api:servers:stop")
    world.set_policy({"mine": "user_id:%(user_id)s"} | dict.fromkeys(actions, "rule:mine"))
    for token, expected in ((colleague, [403, 403]), (world.token, [202, 204])):
        stop = world.ask(token, "POST", f"{server}/action", {"os-stop": None})
        assert [stop.status, world.ask(token, "DELETE", server).status] == expected


def test_a_file_does_not_open_one_project_to_another(world):
    server = world.boot()
    world.set_policy({"os_compute_api:servers:show": "@"})
    world.project = world.make("project", name="other")
    assert world.ask(world.newcomer("a", "member"), "GET", f"{SERVERS}/{server}").status == 404


@pytest.mark.parametrize(
    "text",
    ["user_id:%(target.user.id)s", "rule:owner", "rule:admin_or_owner", "rule:identity:get_user"],
)
def test_keystones_own_forms_of_a_rule(world, text):
    other = world.make("user", name="other")
    assert world.set_policy({"identity:update_user": text}).status == 200
    for user, status in ((world.user, 200), (other, 403), ("nobody", 403)):
        change = {"user": {"email": "a@example.org"}}
        assert world.ask(world.token, "PATCH", f"{USERS}/{user}", change).status == status


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (["a"], "maps the name of each rule to a string"),
        ({"identity:get_user": 1}, "maps the name of each rule to a string"),
        ({"identity:get_usr": "@"}, "no rule 'identity:get_usr'"),
        ({"identity:get_user": "rule:missing"}, "'missing', which is not defined"),
        ({"identity:get_user": "rule:a", "a": "rule:identity:get_user"}, "in a circle"),
        ({"identity:get_user": "http://policy.invalid/check"}, "asks another server"),
        *(
            ({"identity:get_user": text}, "cannot be read")
            for text in ("admin", "role:a and", "(role:a", "role:100%", "user_id:%(a)d", "1a:b")
        ),
        ({"identity:get_user": "roles.name:admin"}, "cannot be read"),
    ],
)
def test_a_bad_policy_is_refused_and_the_old_one_stays(world, rules, complaint):
    world.set_policy({"identity:list_users": "@"})
    refusal = world.set_policy(rules)
    assert refusal.status == 400 and complaint in json.loads(refusal.body)["error"]["message"]
    assert world.ask(world.token, "GET", USERS).status == 200


def test_the_command_reads_a_file(tmp_path):
    def run(*arguments):
        environment = {"HEATPROOF_HOME": str(tmp_path)}
        CliRunner().invoke(command, arguments, env=environment, catch_exceptions=False)

    file = tmp_path / "policy.yaml"
    try:
        demo = Api(control.start(tmp_path / "cloud").environment())
        with pytest.raises(BadInput, match="No such file"):
            run("set", "policy", str(file))
        for text, complaint in (("{", "not YAML"), ("- a", "maps the name"), ("a: '@'", "no rule")):
            file.write_text(text)
            with pytest.raises(BadInput, match=complaint):
                run("set", "policy", str(file))
        file.write_text('"identity:list_users": role:member\n')
        for value, status in ((str(file), 200), ("default", 403)):
            run("set", "policy", value)
            assert demo.request("identity", "GET", "/users").status == status
    finally:
        control.stop(tmp_path / "cloud")
