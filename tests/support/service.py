"""Runs `heatproof serve`, and talks to it as a bare HTTP client."""

import json
import subprocess
from urllib.parse import urlsplit

from tests.support import wait_for
from tests.support.api import send
from tests.support.cli import Cli
from tests.support.clouds import REFERENCE_CLOUD


class Served:
    """One process. `options` follow `serve`, and `config` is the text of its TOML file."""

    def __init__(self, directory, login, *options, config="", wait=True):
        self.cli, self._options = Cli(directory, login), options
        (directory / "serve.toml").write_text(config)
        self.url = "http://127.0.0.1:0"
        self.start(wait)

    def start(self, wait=True):
        """On the port that it had before."""
        options = ("--bind", urlsplit(self.url).netloc, "--config", "serve.toml", *self._options)
        self.process = self.cli.start("serve", "--json", *options)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        process = self.process
        wait_for(lambda: "\n" in process.stdout or not process.running, "the service")
        assert process.running, process
        self.url = process.json["url"]

    @property
    def log(self):
        return [json.loads(line) for line in self.process.stderr.splitlines()]

    def kill(self):
        self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cli.__exit__()
        assert not any("Traceback" in each.stderr for each in self.cli.processes)


def register(cloud, served):
    """Makes it the catalog's orchestration service."""
    endpoint = f"{served.url}/v1/%(project_id)s"
    if cloud.name == "reference":
        subprocess.run([REFERENCE_CLOUD, "orchestration-endpoint", endpoint], check=True)
        return
    service = cloud.admin.create("identity", "/services", type="orchestration", name="heat")
    for interface in ("public", "internal", "admin"):
        fields = {"service_id": service["id"], "region_id": "RegionOne", "url": endpoint}
        cloud.admin.create("identity", "/endpoints", interface=interface, **fields)


class Heat:
    """A user of a service. `api` is their login."""

    def __init__(self, served, api):
        self.served, self.api = served, api

    def request(self, method, path, body=None, token=None):
        """`path` follows the project's id, or is a whole URL."""
        url = path if "://" in path else f"{self.served.url}/v1/{self.api.project_id}{path}"
        headers = {"X-Auth-Token": self.api.token if token is None else token}
        encoded = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return send(method, url, headers, encoded)

    def expect(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status < 300, f"{method} {path}: {response.status} {response.text}"
        return response.json if response.text[:1] in ("{", "[") else None

    def get(self, path):
        """The only member of the reply."""
        [member] = self.expect("GET", path).values()
        return member

    def create(self, template, name="s", until="CREATE_COMPLETE", **fields):
        """Returns the stack's path."""
        made = self.expect("POST", "/stacks", {"stack_name": name, "template": template, **fields})
        path = f"/stacks/{name}/{made['stack']['id']}"
        self.wait(path, until)
        return path

    def update(self, path, template, until="UPDATE_COMPLETE", **fields):
        self.expect("PUT", path, {"template": template, **fields})
        self.wait(path, until)

    def act(self, path, action, until):
        self.expect("POST", f"{path}/actions", {action: None})
        self.wait(path, until)

    def delete(self, path):
        self.expect("DELETE", path)
        self.wait(path, "DELETE_COMPLETE")

    def wait(self, path, status):
        """With None, does not wait."""

        def ended():
            stack = self.get(f"{path}?resolve_outputs=false")
            return not stack["stack_status"].endswith("IN_PROGRESS") and stack

        if status:
            stack = wait_for(ended, status)
            assert stack["stack_status"] == status, stack["stack_status_reason"]

    def outputs(self, path):
        return {each["output_key"]: each["output_value"] for each in self.get(path)["outputs"]}

    def resources(self, path, field="resource_status"):
        return {each["resource_name"]: each[field] for each in self.get(f"{path}/resources")}
