"""The dashboard in `serve`: logins, projects, policy and other sites."""

import json

import pytest

from tests.support.api import send
from tests.support.service import Heat, Served
from tests.web.kit import Visitor, grant, hot, slow

READS = (
    *("", "/events", "/outputs", "/resources", "/resources/key", "/why", "/history", "/drift"),
    *("/difference?old=1&new=1", "/plans/delete", "/plans/rest", "/plans/rollback"),
)
WRITES = ("/outputs", "/drift", "/actions/delete", "/actions/rollback", "/actions/cancel")


def member(served, project, **fields):
    visitor = Visitor(served.url)
    response = visitor.log_in(user=project.name, password=project.password, **fields)
    assert response.status == 200, response.text
    return visitor


def id_of(path):
    return path.rpartition("/")[2]


def test_each_way_to_log_in_and_no_token_for_the_browser(served, project, heat):
    heat.create(hot({}))
    path = f"/users/{project.user_id}/application_credentials"
    credential = project.api.post("identity", path, {"application_credential": {"name": "c"}})
    ways = {
        "password": ("password", {"user": project.name, "password": project.password}),
        "application_credential": ("secret", credential["application_credential"]),
        "token": ("token", {"token": project.api.token}),
    }
    for method, (secret, fields) in ways.items():
        visitor = Visitor(served.url)
        assert visitor.log_in(method=method, **fields | {secret: "wrong"}).status == 401
        assert visitor.request("GET", "stacks").status == 401
        response = visitor.log_in(method=method, **fields)
        assert set(response.json) == {"mode", "user", "proof", "project", "projects"}
        assert {"HttpOnly", "SameSite=Strict"} <= set(response.headers["set-cookie"].split("; "))
        assert fields[secret] not in response.text + visitor.cookie + served.process.stderr
        assert visitor.names() == ["s"]
    assert visitor.request("DELETE", "session").status == 200
    assert visitor.request("GET", "stacks").status == 401


def test_a_project_sees_only_its_own_stacks(served, project, heat, new_project):
    id, other = id_of(heat.create(hot({"a": slow()}))), new_project(furnished=False)
    grant(other, other.user_id, "admin")
    outsider = member(served, other)
    assert outsider.names() == []
    for method, paths in (("GET", READS), ("POST", WRITES)):
        for path in paths:
            response = outsider.request(method, f"stacks/{id}{path}", {"operation": 1})
            assert (response.status, response.json["error"]["message"][:9]) == (404, "The Stack")
    assert outsider.request("PUT", "session", {"project": project.id}).status == 403

    grant(project, other.user_id, "reader")
    reader = member(served, other)
    assert reader.request("GET", "stacks").status == 401  # Until a project is chosen.
    chosen = reader.request("PUT", "session", {"project": project.name}).json
    assert reader.request("GET", "stacks").status == 401  # A page that was open before.
    reader.proof = chosen["proof"]
    assert reader.names() == ["s"]
    assert reader.get(f"stacks/{id}")["stack"]["actions"] == []
    assert reader.act(id, "delete").status == 403
    assert member(served, project).get(f"stacks/{id}")["stack"]["actions"] == ["delete"]


def test_only_the_dashboards_own_pages_can_act(served, project, heat):
    id, visitor = id_of(heat.create(hot({}))), member(served, project)
    delete = "POST", f"stacks/{id}/actions/delete", {"operation": 1}
    for status, headers in (
        (403, {"X_Heatproof_Proof": None}),
        (401, {"X_Heatproof_Proof": "guessed"}),
        (401, {"Cookie": None}),
        (403, {"Origin": "http://elsewhere.example"}),
        (403, {"Origin": "null"}),
        (403, {"Sec_Fetch_Site": "same-site"}),
    ):
        assert visitor.request(*delete, **headers).status == status, headers
    assert visitor.request("GET", delete[1]).status == 404
    assert visitor.request("POST", "session", {}, X_Heatproof_Proof=None).status == 403
    assert visitor.act(id, "delete", operation=7).status == 409
    assert visitor.get(f"stacks/{id}")["stack"]["status"] == "CREATE_COMPLETE"
    assert visitor.request(*delete).status == 202
    visitor.wait(id, "DELETE_COMPLETE")

    assert send("GET", f"{served.url}/ui").headers["location"] == "ui/"
    policy = send("GET", f"{served.url}/ui/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert send("GET", f"{served.url}/ui/..%2Fguard.py").status == 404


def test_a_number_that_a_nested_stack_hides_is_not_shown(served, project, heat):
    inner = hot({}, parameters={"pin": {"type": "number", "hidden": True}})
    template = hot({"a": {"type": "inner.yaml", "properties": {"pin": 98765}}})
    path = heat.create(template, files={"inner.yaml": json.dumps(inner)})
    stack, visitor = f"stacks/{id_of(path)}", member(served, project)
    [nested] = visitor.get(f"{stack}/resources")["resources"]
    assert visitor.get(f"{stack}/resources/{nested['key']}")["properties"] == {"pin": "******"}


def test_polls_secrets_and_the_way_back(served, project, heat):
    template = hot(
        {"a": slow(value={"get_param": "key"}), "b": slow(["a"], value={"get_param": "size"})},
        parameters={"key": {"type": "string", "hidden": True}, "size": {"type": "string"}},
        outputs={name: {"value": {"get_param": name}} for name in ("key", "size")},
    )
    path = heat.create(template, parameters={"key": "first-secret", "size": "S"})
    heat.update(path, template, parameters={"key": "second-secret", "size": "L"})
    id, visitor = id_of(path), member(served, project)
    stack = f"stacks/{id}"
    resources = visitor.get(f"{stack}/resources")["resources"]
    assert [each.get("after") for each in resources] == [None, ["a"]]
    further = f"/resources/{resources[0]['key']}", "/difference?old=1&new=2"
    for each in {*READS, *further} - {"/resources/key"}:
        assert "-secret" not in str(visitor.get(stack + each)), each
    revealed = visitor.request("POST", f"{stack}/outputs", {"name": "key"})
    assert revealed.json == {"value": "second-secret"}

    assert visitor.get(f"{stack}/plans/rollback")["revision"] == 1
    stamp = visitor.get(stack)["stamp"]
    assert visitor.act(id, "rollback").status == 202
    visitor.wait(id, "UPDATE_COMPLETE")
    assert heat.outputs(path)["size"] == "S"
    last = visitor.get(f"{stack}/history")[-1]
    assert (last["by"], last["returns_to"]) == (project.name, 1)
    assert visitor.request("GET", f"{stack}?seen={stamp}").status == 200
    for bad in ("?after=x", "/events?before=-1", "/difference", "/plans/rollback?revision=9"):
        assert visitor.request("GET", stack + bad).status == 400, bad


@pytest.mark.local
def test_processes_share_a_login_and_each_obeys_its_policy(served, cloud, project, tmp_path):
    heat = Heat(served, project.api)
    path, visitor = heat.create(hot({})), member(served, project)
    (tmp_path / "policy.yaml").write_text('"stacks:delete": "!"\n"events:index": "!"')
    login = cloud.environment(admin=True) | {"HEATPROOF_HOME": str(served.cli.home)}
    with Served(tmp_path, login, config='[api]\npolicy_file = "policy.yaml"') as second:
        visitor.origin = second.url
        polled = visitor.get(f"stacks/{id_of(path)}")
        assert (polled["stack"]["actions"], polled["events"]) == ([], [])
        assert visitor.request("GET", f"stacks/{id_of(path)}/events").status == 403
        assert visitor.act(id_of(path), "delete").status == 403
        assert visitor.request("DELETE", "session").status == 200
    visitor.origin = served.url
    assert visitor.request("GET", "stacks").status == 401
    heat.delete(path)
