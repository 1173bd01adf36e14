"""A plug-in through the real command and the service."""

import json

import pytest

from tests.engine.kit import attr, hot, resource
from tests.plugins.kit import FILES, GROUP, install, uninstall
from tests.support.service import Heat, Served

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]
TYPE = "Acme::AddressGroup"
TEMPLATE = hot({"it": resource(TYPE, addresses=["10.1.0.0/24"])}, {"a": attr("it", "addresses")})


@pytest.fixture
def site(tmp_path):
    install(folder := tmp_path / "site", "acme", GROUP, acme=FILES["acme.py"])
    return folder


def groups(project):
    return [each["id"] for each in project.api.list("network", "/address-groups")]


def test_the_command_line(project, cli, site):
    def run(*words, **options):
        return cli.run(*words, environment={"PYTHONPATH": str(site)}, **options)

    both = TEMPLATE | {"resources": TEMPLATE["resources"] | {"net": resource("Net")}}
    (cli.directory / "t.json").write_text(json.dumps(both))
    assert {"name": TYPE, "retired": False} in run("types", "--json").json
    install(site, "rival", {"OS::Neutron::Net": "acme:AddressGroup", "Bad::One": "nowhere:One"})
    listing = run("types", status=1)
    assert TYPE in listing.stdout and listing.stderr.count("the plug-in rival") == 2
    assert "No module named 'nowhere'" in run("types", "Bad::One", status=2).stderr
    planned = run("plan", "s", "-t", "t.json")
    assert TYPE in planned.stdout and "rival cannot add the type OS::Neutron::Net" in planned.stderr
    run("up", "s", "-t", "t.json", "--yes")
    [id] = groups(project)

    uninstall(site, "acme")
    assert id in run("show", "s").stdout
    assert "plug-in" in run("up", "s", "-t", "t.json", "--yes", status=2).stderr
    assert "is not installed" in run("down", "s", "--yes", status=1).stderr
    assert groups(project) == [id]
    install(site, "acme", GROUP)
    run("down", "s", "--yes")
    assert groups(project) == []


def test_the_service(cloud, project, site, tmp_path):
    install(site, "rival", {"Bad::One": "nowhere:One"})
    login = cloud.environment(admin=True) | {"PYTHONPATH": str(site)}
    with Served(tmp_path / "served", login) as served:
        heat = Heat(served, project.api)
        assert any("the plug-in rival is broken" in str(line) for line in served.log)
        assert TYPE in heat.get("/resource_types")
        assert heat.expect("GET", f"/resource_types/{TYPE}")["properties"]["addresses"]["required"]
        heat.expect("GET", f"/resource_types/{TYPE}/template")
        for refused in (
            heat.request("GET", "/resource_types/Bad::One"),
            heat.request("POST", "/validate", {"template": hot({"a": resource("Bad::One")})}),
        ):
            assert refused.status == 400 and "the plug-in rival is broken" in refused.text
        path = heat.create(TEMPLATE)
        assert heat.outputs(path) == {"a": ["10.1.0.0/24"]}
        [id] = groups(project)

        def restart():
            served.kill()
            served.start()

        uninstall(site, "acme")
        restart()
        assert heat.get(f"{path}?resolve_outputs=false")["stack_status"] == "CREATE_COMPLETE"
        assert heat.resources(path, "physical_resource_id") == {"it": id}
        for tail in ("", "/events", "/template", "/outputs/a", "/resources/it"):
            assert heat.request("GET", path + tail).status == 200, tail
        assert heat.request("PUT", path, {"template": TEMPLATE}).status == 400
        heat.expect("DELETE", path)
        heat.wait(path, "DELETE_FAILED")
        assert "is not installed" in heat.get(path)["stack_status_reason"]
        assert groups(project) == [id]
        install(site, "acme", GROUP)
        restart()
        heat.delete(path)
        assert groups(project) == []
