"""Who gets in where, on every route, and what hostile or careless input comes to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from heatproof.api.routes import ROUTES
from tests.engine.kit import attr, hot, param, resource
from tests.support import wait_for
from tests.support.api import Api
from tests.support.service import Heat, Served

SECRET = "hunter2-in-a-parameter"
OF_A_PROJECT = [route for route in ROUTES if route.path.startswith("/v1/{project}")]
GUESTS_OWN = [("GET", "/metadata"), ("POST", "/signal")]


def handle():
    return resource("OS::Heat::WaitConditionHandle")


@pytest.fixture
def stack(heat):
    """It has a hidden parameter that reaches properties, metadata and a nested stack."""
    inner = hot({"v": resource("Value", value=param("p"))}, parameters=["p"])
    resources = {
        "mine": handle(),
        "other": handle(),
        "v": resource("Value", value=param("p")) | {"metadata": {"m": param("p")}},
        "net": resource("Net", name=param("p")),
        "inner": resource("inner.yaml", p=param("p")),
        "group": resource("ResourceGroup", resource_def=resource("Value", value=param("p"))),
    }
    template = hot(resources, {"token": attr("mine", "token")})
    template["parameters"]["p"] = {"type": "string", "hidden": True}
    files = {"inner.yaml": inner, "env.yaml": f"parameters: {{p: {SECRET}}}"}
    return heat.create(template, files=files, environment_files=["env.yaml"])


def url_of(route, heat, stack, resource_name="mine", project_id=None):
    _, _, name, id = stack.split("/")
    values = {"project": project_id or heat.api.project_id, "name": name, "id": id, "text": id}
    values |= {"resource": resource_name, "key": "token", "type": "OS::Heat::None"}
    return heat.served.url + re.sub(r"{(\w+)}", lambda m: values.get(m[1], "x"), route.path)


def statuses(heat, stack, token, routes=OF_A_PROJECT, body=None, **where):
    def status(route):
        sent = {"suspend": None} if route.path.endswith("}/actions") else body
        return heat.request(route.method, url_of(route, heat, stack, **where), sent, token).status

    return {(route.method, route.path): status(route) for route in routes}


def test_with_no_token_only_the_versions_and_the_health_are_shown(heat, stack):
    for token in ("", "not-a-token"):
        found = statuses(heat, stack, token, ROUTES)
        assert {path for (_, path), status in found.items() if status not in (400, 401, 403)} == {
            "/",
            "/versions",
            "/healthz",
            "/metrics",
        }
        assert {found[route.method, route.path] for route in OF_A_PROJECT} == {401}


def test_another_project_finds_nothing(heat, stack, new_project):
    stranger, before = new_project(furnished=False).api, heat.get(f"{stack}/events")
    assert set(statuses(heat, stack, stranger.token).values()) == {403}
    naming = [route for route in OF_A_PROJECT if re.search("stacks/{", route.path)]
    assert set(
        statuses(heat, stack, stranger.token, naming, project_id=stranger.project_id).values()
    ) <= {400, 404}
    assert Heat(heat.served, stranger).get("/stacks?show_nested=true&show_deleted=true") == []
    assert heat.get(f"{stack}/events") == before


def test_a_reader_changes_nothing(cloud, heat, stack, project, new_project):
    other, reader_id = (
        new_project(furnished=False),
        cloud.admin.id_of("identity", "/roles", "reader"),
    )
    cloud.admin.put(
        "identity",
        f"/projects/{project.api.project_id}/users/{other.api.user_id}/roles/{reader_id}",
    )
    reader = Api(other.environment | {"OS_PROJECT_NAME": project.environment["OS_PROJECT_NAME"]})
    writes = [r for r in OF_A_PROJECT if r.method != "GET" and "{text}" not in r.path]
    allowed = {
        path
        for (_, path), status in statuses(heat, stack, reader.token, writes).items()
        if status != 403
    }
    assert {path.rpartition("/")[2] for path in allowed} == {"preview", "signal"}  # As in Heat.


def test_a_guest_reaches_only_its_own_resource(heat, stack):
    token = heat.outputs(stack)["token"]
    for name, wanted in (("mine", GUESTS_OWN), ("other", [])):
        found = statuses(heat, stack, token, resource_name=name)
        let_in = [(m, path[path.rindex("/") :]) for (m, path), s in found.items() if s < 300]
        assert let_in == wanted
        assert {s for (_, path), s in found.items() if s >= 300 and "{text}" not in path} == {403}


def test_a_hidden_parameter_is_in_no_reply_and_no_log(heat, stack):
    nested = [f"/stacks/{s['stack_name']}/{s['id']}" for s in heat.get("/stacks?show_nested=true")]
    # An export is for making the stack again, so it has to hold the values.
    reads = [r for r in OF_A_PROJECT if r.method == "GET" and not r.path.endswith("/export")]
    urls = {
        url_of(route, heat, path, name)
        for path in nested
        for name in heat.resources(path)
        for route in reads
    }
    urls |= {event["links"][0]["href"] for event in heat.get(f"{stack}/events?nested_depth=2")}
    assert len(nested) == 3
    assert [url for url in sorted(urls) if SECRET in heat.request("GET", url).text] == []
    assert SECRET not in heat.request("PATCH", f"{stack}/preview?show_nested=true", {}).text
    assert SECRET not in heat.served.process.output


ODD = [
    None,
    True,
    -1,
    1.5,
    10**30,
    "",
    "\x00",
    "x" * 300,
    [],
    [None],
    [[]],
    {},
    {"a": None},
    {"": []},
]
FIELDS = [
    *("stack_name", "template", "template_url", "environment", "environment_files", "files"),
    *("parameters", "tags", "timeout_mins", "disable_rollback", "clear_parameters"),
    *("adopt_stack_data", "mark_unhealthy", "resource_status_reason", "unset_hook", "name"),
    *("config", "inputs", "outputs", "options", "config_id", "server_id", "input_values"),
]
QUERY = "limit marker sort_keys sort_dir nested_depth with_attr show_nested tags name status type"


@pytest.mark.exhaustive
def test_no_input_is_a_500(heat):
    sound = {"stack_name": "odd", "template": hot({"mine": handle()})}
    path = heat.create(sound["template"])
    bodies = [b"{", b"\xff", b"[]", b'"\\ud800"', b"[" * 5000, b" " * 2_000_000]
    bodies += [sound | {field: value} for field in FIELDS for value in ODD]
    for route in (
        route for route in ROUTES if route.method != "DELETE" and "{text}" not in route.path
    ):
        url = url_of(route, heat, path)
        asked = [
            (f"{url}?{name}={value}", None)
            for name in QUERY.split()
            for value in ("x", "-1", "%00", "9" * 30)
        ]
        for each, body in asked if route.method == "GET" else [(url, body) for body in bodies]:
            response = heat.request(route.method, each, body)
            assert response.status < 500, (route.method, each, str(body)[:300], response.text)
            if response.status >= 400 and route in OF_A_PROJECT:
                assert response.json["error"]["type"] and response.json["code"] == response.status
    assert "Traceback" not in heat.served.process.stderr


class Site(HTTPServer):
    """Serves a template at any path, or a redirect to what follows `/to/`."""

    def __init__(self):
        asked = self.asked = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                self.send_response(302 if self.path.startswith("/to/") else 200)
                self.send_header("Location", f"http://{self.path.removeprefix('/to/')}")
                self.end_headers()
                self.wfile.write(json.dumps(hot({"fetched": resource("None")})).encode())

        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_templates_come_from_allowed_hosts_and_never_from_files(cloud, project, tmp_path):
    (local := tmp_path / "local.yaml").write_text(json.dumps(hot({}, {"o": SECRET})))
    with Site() as allowed, Site() as other:
        config = f'[api]\nfetch_hosts = ["{allowed.host}"]'
        with Served(tmp_path, cloud.environment(admin=True), config=config) as served:
            heat = Heat(served, project.api)
            refused = [local.as_uri(), str(local), f"http://{other.host}/t.yaml"]
            for url in [*refused, f"http://{allowed.host}/to/{other.host}/t.yaml"]:
                for fields in (
                    {"template_url": url},
                    {"template": hot({"r": {"type": url}})},
                    {
                        "template": hot(
                            {"r": resource("AWS::CloudFormation::Stack", TemplateURL=url)}
                        )
                    },
                    {"template": hot({}, {"o": {"get_file": url}})},
                ):
                    response = heat.request("POST", "/stacks", {"stack_name": "s", **fields})
                    assert (response.status, SECRET in response.text) == (400, False), fields
            nested = resource("AWS::CloudFormation::Stack", TemplateURL={"get_param": "url"})
            computed = {"stack_name": "s", "template": hot({"r": nested}, parameters=["url"])}
            for url in (refused[0], refused[2]):
                response = heat.request("POST", "/stacks", computed | {"parameters": {"url": url}})
                assert (response.status, SECRET in response.text) == (400, False), url
            url = f"http://{allowed.host}/t.yaml"
            heat.delete(heat.create(computed["template"], parameters={"url": url}))
            assert other.asked == []
            path = heat.create(None, template_url=f"http://{allowed.host}/to/{allowed.host}/t.yaml")
            assert list(heat.resources(path)) == ["fetched"]
            heat.delete(path)
            trusts = f"/OS-TRUST/trusts?trustor_user_id={project.api.user_id}"
            wait_for(lambda: not cloud.admin.get("identity", trusts)["trusts"], "the trust to go")
