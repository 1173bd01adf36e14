"""A stack's files may come from a container in Swift."""

import json

import pytest

from tests.engine.kit import hot, param
from tests.support.api import send

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


def test_files_come_from_the_callers_container(heat, project, new_project):
    def put(path, body=None, api=project.api):
        url = api.root("object-store") + path
        assert send("PUT", url, {"X-Auth-Token": api.token}, body).status == 201

    def create(name, container):
        outputs = {"a": {"get_file": "dir/a.txt"}, "b": {"get_file": "b"}, "p": param("p")}
        body = {"stack_name": name, "template": hot({}, outputs, ["p"]), "files": {"b": "sent"}}
        body |= {"files_container": container, "environment_files": ["env.yaml"]}
        return heat.request("POST", "/stacks", body)

    put("/files")
    put("/files/dir/a.txt", "é".encode())
    put("/files/b", b"\xff")
    put("/files/env.yaml", json.dumps({"parameters": {"p": "from Swift"}}))
    path = f"/stacks/web/{create('web', 'files').json['stack']['id']}"
    heat.wait(path, "CREATE_COMPLETE")
    assert heat.outputs(path) == {"a": "é", "b": "sent", "p": "from Swift"}

    put("/theirs", api=new_project(furnished=False).api)
    assert [create("x", name).status for name in ("theirs", "..", "a/b")] == [404, 404, 400]
    put("/files/c", b"\xff")
    assert "'c' is not UTF-8" in create("x", "files").text
    put("/files/c", bytes(2 << 20))
    assert "may hold" in create("x", "files").text
