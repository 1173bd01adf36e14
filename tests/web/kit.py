"""The dashboard's JSON, asked for as its pages ask."""

import json
from urllib.parse import urlsplit

from tests.support import wait_for
from tests.support.api import send

TEST = "OS::Heat::TestResource"


def hot(resources, **sections):
    return {"heat_template_version": "2018-08-31", "resources": resources, **sections}


def slow(after=(), **properties):
    return {"type": TEST, "depends_on": list(after), "properties": properties}


def grant(project, user_id, role):
    role_id = project.admin.id_of("identity", "/roles", role)
    project.admin.put("identity", f"/projects/{project.id}/users/{user_id}/roles/{role_id}")


def start_ui(cli):
    """The process, and the link that it prints."""
    process = cli.start("ui", "--json")
    wait_for(lambda: "\n" in process.stdout or not process.running, "the dashboard")
    assert process.running, process
    return process, process.json["url"]


def start_up(cli, name, template, *options):
    (cli.directory / f"{name}.json").write_text(json.dumps(template))
    return cli.start("up", name, "-t", f"{name}.json", "--yes", *options)


class Visitor:
    def __init__(self, url):
        self.origin = f"http://{urlsplit(url).netloc}"
        self.cookie, self.proof = "", "none"

    def request(self, method, path, body=None, **changed):
        """A header that is given as None is left out."""
        headers = {"Cookie": self.cookie, "X-Heatproof-Proof": self.proof, "Origin": self.origin}
        headers |= {name.replace("_", "-"): value for name, value in changed.items()}
        headers = {name: value for name, value in headers.items() if value is not None}
        encoded = None if body is None else json.dumps(body)
        return send(method, f"{self.origin}/ui/api/{path}", headers, encoded)

    def get(self, path):
        response = self.request("GET", path)
        assert response.status == 200, response.text
        return response.json

    def log_in(self, **fields):
        response = self.request("POST", "session", fields)
        if response.status == 200:
            self.cookie = response.headers["set-cookie"].partition(";")[0]
            self.proof = response.json["proof"]
        return response

    def names(self):
        return [each["name"] for each in self.get("stacks")["stacks"]]

    def act(self, id, action, **fields):
        number = self.get(f"stacks/{id}")["stack"]["operation"]["number"]
        return self.request("POST", f"stacks/{id}/actions/{action}", {"operation": number} | fields)

    def wait(self, id, status):
        def ended():
            stack = self.get(f"stacks/{id}")["stack"]
            return not stack["running"] and stack

        assert wait_for(ended, status)["status"] == status
