"""Validation, mistakes, types, versions and previews, through the API."""

import json

import pytest

from tests.engine.kit import attr, hot, param, ref, resource, server

NONE = resource("None")
SECRET = "open-sesame-42"


def after(name):
    return NONE | {"depends_on": name}


def group(count, member):
    return resource("ResourceGroup", count=count, resource_def=member)


MISTAKES = [
    ({"heat_template_version": "soon"}, "InvalidTemplateVersion", "version is invalid"),
    ({"resource_registry": {"a": "b"}}, "InvalidTemplateVersion", "does not name its version"),
    (hot({}) | {"resource": {}}, "InvalidTemplateSection", "section is invalid: resource"),
    (hot({}, parameters=["p"]), "UserParameterMissing", "The Parameter (p) was not provided."),
    (hot({"a": after("b")}), "InvalidTemplateReference", '"b" (in a.depends_on) is incorrect'),
    (hot({"a": after("b"), "b": after("a")}), "CircularDependencyException", "b -> a -> b"),
    (hot({"a": group(1001, NONE)}), "RequestLimitExceeded", "Maximum resources per stack"),
    (hot({"a": resource("OS::Zun::Container")}), "ResourceTypeUnavailable", "HEAT-E99001"),
    (hot({"a": resource("My::Type")}), "StackValidationFailed", "Type (My::Type) could not be"),
    (
        hot({"a": resource("Net", qqq=1)}),
        "StackValidationFailed",
        "resources.a.properties: : Unknown Property qqq",
    ),
    (
        hot({"a": resource("Net"), "b": resource("Net", name=attr("a", "qqq"))}),
        "StackValidationFailed",
        "The Referenced Attribute (a qqq) is incorrect.",
    ),
    (
        hot({"g": group(1, resource("bad.yaml"))}),
        "StackValidationFailed",
        "resources.g<nested_stack>.resources.0<bad.yaml>.resources.r: : Value 'BAD' is not an",
    ),
]
FILES = {"bad.yaml": hot({"r": resource("RandomString", length="BAD")})}


def test_a_mistake_has_heats_type_and_no_advice_for_the_command_line(heat):
    for template, type, phrase in MISTAKES:
        body = {"stack_name": "s", "template": template, "files": FILES}
        response = heat.request("POST", "/stacks", body)
        error = response.json["error"]
        assert (response.status, error["type"]) == (400, type), error
        assert phrase in error["message"]
        assert not any(each in error["message"] for each in ("HEATPROOF", "`heat", "-P ", " -e"))
    body = {"stack_name": "s", "template": hot({}), "parameters": {"p": "1"}}
    assert heat.request("POST", "/stacks", body).json["error"]["type"] == "UnknownUserParameter"


def test_validation_describes_parameters_and_hides_a_hidden_value(heat):
    length = {"length": {"min": "2"}, "description": "Short."}
    inner = hot({}) | {"parameters": {"n": {"type": "string", "constraints": [length]}}}
    template = hot({"g": group(2, resource("inner.yaml", n="abc")), "r": resource("bad.yaml")})
    template["parameters"] = {"p": {"type": "string", "hidden": True}}
    body = {"template": template, "files": FILES | {"inner.yaml": inner}}
    shown = heat.expect("POST", "/validate?show_nested=true", body | {"parameters": {"p": SECRET}})
    assert SECRET not in json.dumps(shown)
    assert shown["NestedParameters"]["g"]["NestedParameters"]["0"]["Parameters"]["n"] == {
        **{"Type": "String", "Label": "n", "Description": "", "NoEcho": "false", "Value": "abc"},
        **{"MinLength": 2, "ConstraintDescription": "Short."},
    }


@pytest.mark.parametrize(("query", "status"), [("", 400), ("99001", 200), ("1", 400)])
def test_validation_can_ignore_a_missing_service(heat, query, status):
    body = {"template": hot({"a": resource("OS::Manila::Share")})}
    assert heat.request("POST", f"/validate?ignore_errors={query}", body).status == status


def test_each_listed_type_has_a_schema_and_valid_templates(heat):
    names = heat.get("/resource_types")
    assert {"OS::Nova::Server", "OS::Heat::Value"} <= set(names)
    assert not {"OS::Neutron::Pool", "OS::Nova::Flavor"} & set(names)
    for name in names:
        schema = heat.expect("GET", f"/resource_types/{name}")
        for form in ("hot", "cfn"):
            template = heat.expect("GET", f"/resource_types/{name}/template?template_type={form}")
            shown = heat.expect("POST", "/validate", {"template": template})
            assert shown["Parameters"].keys() == schema["properties"].keys()
    assert heat.get("/resource_types?name=OS::Nova::Server.&version=2014.2") == [
        "OS::Nova::ServerGroup"
    ]
    refused = ("OS::Neutron::Pool", "OS::Nova::Flavor", "No::Such")
    assert [heat.request("GET", f"/resource_types/{n}").status for n in refused] == [400, 403, 404]


def test_each_version_lists_its_own_functions(heat):
    def functions(version):
        listed = heat.get(f"/template_versions/{version}/functions?with_condition_func=true")
        return {each["functions"] for each in listed}

    listed = {
        each["version"]: functions(each["version"]) for each in heat.get("/template_versions")
    }
    first, last = (listed[f"heat_template_version.{each}"] for each in ("2013-05-23", "2021-04-16"))
    assert ("Ref" in first - last, "equals" in last - first) == (True, True)
    assert functions("heat_template_version.wallaby") == last


def test_a_preview_makes_nothing_and_shows_no_secret(heat):
    vm = server(networks=[{"port": ref("port")}], admin_pass=param("p"), metadata={"a": param("p")})
    template = hot({"port": resource("Port", network="private"), "vm": vm})
    template["parameters"] = {"p": {"type": "string", "hidden": True}}
    body = {"stack_name": "s", "template": template, "parameters": {"p": SECRET}}
    shown = heat.expect("POST", "/stacks/preview", body)["stack"]
    assert [each["required_by"] for each in shown["resources"]] == [["vm"], []]
    assert (SECRET in json.dumps(shown), heat.get("/stacks")) == (False, [])
