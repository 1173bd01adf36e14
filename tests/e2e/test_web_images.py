"""`OS::Glance::WebImage` on the local cloud, which fetches from a server of the test's own."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.engine.kit import hot, resource

pytestmark = pytest.mark.local
DATA = bytes(range(256)) * 1000


@pytest.fixture
def web(tmp_path):
    (folder := tmp_path / "web").mkdir()
    (folder / "disk").write_bytes(DATA)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def up(cli, tmp_path, location, **expected):
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = resource("OS::Glance::WebImage", name="fetched", location=location, **formats)
    (template := tmp_path / "image.yaml").write_text(json.dumps(hot({"image": image})))
    return cli.run("up", "s", "-t", template, "--yes", **expected)


def fetched(project):
    return project.api.get("image", "/images?name=fetched")["images"]


def test_an_image_is_fetched_and_a_bad_url_fails_it(project, cli, web, tmp_path):
    assert "could not fetch" in up(cli, tmp_path, f"{web}/nothing", status=1).stderr
    up(cli, tmp_path, f"{web}/disk")
    [image] = fetched(project)
    assert (image["status"], image["size"]) == ("active", len(DATA))
    assert image["os_hash_value"] == hashlib.sha512(DATA).hexdigest()
    cli.run("down", "s", "--yes")
    assert fetched(project) == []
