"""A Heat to import from: the reference cloud's own, or `heatproof serve` standing in for one."""

import json
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.support.api import send
from tests.support.service import Heat


class OtherHeat(Heat):
    def request(self, method, path, body=None, token=None):
        url = f"{self.served.url}/v1/{self.api.project_id}{path}"
        headers = {"X-Auth-Token": self.api.token, "Content-Type": "application/json"}
        return send(method, url, headers, None if body is None else json.dumps(body))

    def names(self):
        return sorted(stack["stack_name"] for stack in self.stacks())

    def stacks(self):
        listed = self.expect("GET", "/stacks?show_hidden=true")["stacks"]
        return [each for each in listed if each["stack_status"] != "DELETE_COMPLETE"]

    def path_of(self, name):
        [id] = [stack["id"] for stack in self.stacks() if stack["stack_name"] == name]
        return f"/stacks/{name}/{id}"

    def send_as_the_client_does(self, files, root, name="s", **fields):
        """`files` are templates or texts by their paths. The client makes each path a URL."""

        def absolute(value, folder):
            if isinstance(value, list):
                return [absolute(each, folder) for each in value]
            if not isinstance(value, dict):
                return value
            return {
                key: f"file:///home/me/{folder}{each}"
                if key in ("type", "get_file") and f"{folder}{each}" in files
                else absolute(each, folder)
                for key, each in value.items()
            }

        sent = {
            f"file:///home/me/{path}": each
            if isinstance(each, str)
            else json.dumps(absolute(each, path[: path.rfind("/") + 1]))
            for path, each in files.items()
        }
        return self.create(
            json.loads(sent.pop(f"file:///home/me/{root}")), name, files=sent, **fields
        )


def heat_of(request, api):
    """Needs the fixtures `cloud` and, for the local one, `served`."""
    if request.getfixturevalue("cloud").name == "local":
        return OtherHeat(request.getfixturevalue("served"), api)
    catalog = api.get("identity", "/auth/catalog")["catalog"]
    [service] = [each for each in catalog if each["type"] == "orchestration"]
    url = urlsplit(next(e["url"] for e in service["endpoints"] if e["interface"] == "public"))
    return OtherHeat(SimpleNamespace(url=f"{url.scheme}://{url.netloc}"), api)
