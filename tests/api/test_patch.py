"""An update with `existing` starts from all that the stack was given."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.test_whose_rights import ended
from tests.engine.kit import hot, param, resource

SECRET = 'hun"ter-2-wörd'


def patched(heat, path):
    heat.expect("PATCH", path, {})
    assert ended(heat, path) == "UPDATE_COMPLETE"


def test_two_at_once_both_count(heat):
    template = hot({"n": resource("Net")}, {"a": param("a"), "b": param("b")}, ["a", "b"])
    path = heat.create(template, parameters={"a": "0", "b": "0"})

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: heat.expect("PATCH", path, {"parameters": {name: "1"}}), "ab"))

    assert ended(heat, path) == "UPDATE_COMPLETE"
    assert heat.outputs(path) == {"a": "1", "b": "1"}


def test_merged_defaults_stay_merged(heat):
    template = hot({}, {"o": param("p")})
    template["parameters"]["p"] = {"type": "json"}
    files = {
        f"{key}.yaml": {
            "parameter_merge_strategies": {"p": "merge"},
            "parameter_defaults": {"p": {key: 1}},
        }
        for key in "ab"
    }
    path = heat.create(template, files=files, environment_files=list(files))
    patched(heat, path)
    assert heat.outputs(path) == {"o": {"a": 1, "b": 1}}


def test_a_registry_entry_stays_relative_to_its_environment(heat):
    files = {
        "envs/e.yaml": {"resource_registry": {"My::T": "../lib/x.yaml"}},
        "lib/x.yaml": hot({}),
    }
    path = heat.create(
        hot({"r": resource("My::T")}), files=files, environment_files=["envs/e.yaml"]
    )
    patched(heat, path)
    assert [each["resource_type"] for each in heat.get(f"{path}/resources")] == ["My::T"]


@pytest.mark.parametrize("is_nested", [False, True])
def test_files_never_show_a_hidden_parameter(heat, is_nested):
    template = hot({"v": resource("Value", value=param("p"))})
    template["parameters"]["p"] = {"type": "string", "hidden": True}
    files = {"e.yaml": json.dumps({"parameter_defaults": {"p": SECRET}})}
    if is_nested:
        template, files = hot({"i": resource("i.yaml")}), files | {"i.yaml": template}
    path = heat.create(template, files=files, environment_files=["e.yaml"])

    before = heat.request("GET", f"{path}/files")
    patched(heat, path)
    after = heat.request("GET", f"{path}/files")

    assert (before.status, after.status) == (200, 200)
    assert "ter-2" not in before.text + after.text


def test_a_create_has_no_update_to_roll_back(heat):
    slow = hot({"w": resource("TestResource", action_wait_secs={"create": 40})})
    path = heat.create(slow, until=None)
    assert heat.request("POST", f"{path}/actions", {"cancel_update": None}).status == 400
    assert heat.get(path)["stack_status"] == "CREATE_IN_PROGRESS"
    heat.delete(path)


def test_a_restricted_update_fails_the_stack_and_leaves_the_resource(heat, project):
    path = heat.create(hot({"n": resource("Net", name="before")}))
    rules = {"resource_registry": {"resources": {"n": {"restricted_actions": "update"}}}}
    template = hot({"n": resource("Net", name="after")})

    heat.expect("PATCH", path, {"template": template, "environment": rules})

    assert ended(heat, path) == "UPDATE_FAILED"
    assert [each["resource_status"] for each in heat.get(f"{path}/resources")] == [
        "CREATE_COMPLETE"
    ]
    assert len(project.api.list("network", "/networks", name="before")) == 1
