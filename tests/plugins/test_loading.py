"""Finding plug-ins, and what comes of those that are broken, clash or have gone."""

import sys

import pytest

from heatproof.installed import Installed
from heatproof.model.errors import HeatproofError
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate
from tests.engine.kit import attr, done, goal, hot, ref, resource
from tests.plugins.kit import FILES, GROUP, install, uninstall
from tests.simulation.world import World

ACME = FILES["acme.py"]
OFFICE = resource("Acme::AddressGroup", addresses=["10.1.0.0/24"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("acme", None)


def world_with(folder, source=ACME, types=GROUP):
    install(folder, "acme", types, acme=source)
    return World(catalogue=Installed())


def groups(world):
    return list(world.cloud.tables["address_groups"])


def test_built_in_types_need_no_look_for_entry_points(monkeypatch):
    monkeypatch.setattr("heatproof.installed.offers.offers", lambda: pytest.fail("it looked"))
    kinds = ("Net", "OS::Quantum::Net", "OS::Neutron::Pool", "inner.yaml")
    resources = {str(number): resource(kind) for number, kind in enumerate(kinds)}
    resources["group"] = resource("ResourceGroup", resource_def=resource("inner.yaml"))
    load(goal(resources, inner=hot({"a": resource("Net")})), Installed(), stack=None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_thing", r"No module named 'no_such_thing' \(acme.py, line 1\)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "has no attribute 'AddressGroup'"),
        ("AddressGroup = 5", "5 is not a subclass"),
        (ACME.replace('"Acme::AddressGroup"', '"Acme::Other"'), "a type named Acme::Other"),
        (ACME.replace("collection = GROUPS", ""), "not a Collection"),
        (ACME.replace("String(on_change=UPDATE)", "String"), "with the brackets"),
        (ACME.replace("on_change=UPDATE", "refers_to='thing'"), "refers to 'thing'"),
        (ACME.replace("net_cidr", "no_such"), "the format 'no_such'"),
        (ACME.replace("on_change=UPDATE", "pattern='('"), "properties.name has a pattern"),
        (ACME.replace('attributes("name", "addresses")', '["name"]'), "attributes is not a map"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_plug_in_is_named_and_harms_no_other_type(folder, source, cause):
    install(folder, "acme", GROUP, acme=source)
    catalogue = Installed()
    with pytest.raises(InvalidTemplate, match=f"the plug-in acme is broken.*{cause}"):
        load(goal({"it": OFFICE}), catalogue, stack=None)
    assert "Acme::AddressGroup" not in list(catalogue) and "OS::Nova::Server" in list(catalogue)
    assert len(catalogue.faults()) == 1


def test_two_plug_ins_cannot_share_a_name(folder):
    install(folder, "acme", GROUP, acme=ACME)
    install(folder, "rival", GROUP)
    with pytest.raises(InvalidTemplate, match="the plug-ins acme and rival each have"):
        load(goal({"it": OFFICE}), Installed(), stack=None)


@pytest.mark.parametrize("name", ["OS::Neutron::Net", "OS::Quantum::Net", "a.yaml"])
def test_a_reserved_name_is_refused(folder, name):
    install(folder, "acme", {name: "acme:AddressGroup"}, acme=ACME)
    catalogue = Installed()
    [fault] = catalogue.faults()
    assert fault.startswith(f"the plug-in acme cannot add the type {name}")
    assert "addresses" not in getattr(catalogue.get(name), "properties", ())


def test_a_property_can_name_an_object_of_the_plug_ins_own(folder):
    rule = """
from heatproof.resources.neutron.base import NeutronType
class Rule(NeutronType):
    name = "Acme::Rule"
    collection = Collection("acme rule", "network", "/security-group-rules", "security_group_rule",
                            "security_group_rules")
    properties = {
        "security_group_id": String(refers_to="security group"), "direction": String(),
        "remote_address_group_id": String(refers_to="address group"),
    }
"""
    world = world_with(folder, ACME + rule, GROUP | {"Acme::Rule": "acme:Rule"})
    named = resource("Acme::AddressGroup", name="office", addresses=[])
    given = {"security_group_id": ref("sg"), "remote_address_group_id": "office"}
    resources = {"rule": resource("Acme::Rule", direction="ingress", **given), "group": named}
    done(world.up(hot(resources | {"sg": resource("SecurityGroup")})))
    rules = world.cloud.tables["security_group_rules"].values()
    assert groups(world) == [*filter(None, (each["remote_address_group_id"] for each in rules))]
    done(world.down())
    assert groups(world) == []


@pytest.mark.parametrize(
    "method",
    [
        *("mistakes", "awaits", "generate", "claims", "needs", "create", "read", "await_rest"),
        *("update", "learn", "physical_id", "aliases"),
    ],
)
def test_a_bug_in_a_method_is_named_and_loses_nothing(folder, method):
    bug = f"""
    def {method}(self, *arguments):
        return {{}}["oops"] if BUGGY else super().{method}(*arguments)
BUGGY = True
"""
    world, template = world_with(folder, ACME + bug), hot({"it": OFFICE})
    try:
        told = world.up(template).operation.reason
    except HeatproofError as error:
        told = str(error)
    assert f"plug-in acme failed in Acme::AddressGroup's {method}: KeyError: 'oops'" in told
    sys.modules["acme"].BUGGY = False
    done(world.up(template))
    assert len(groups(world)) == 1


@pytest.mark.parametrize("way_out", ["install", "retain"])
def test_a_stack_outlives_its_plug_in(folder, way_out):
    world = world_with(folder)
    template = hot({"it": OFFICE, "net": resource("Net")}, {"name": attr("it", "name")})
    done(world.up(template))
    before, with_it = groups(world), world.catalogue
    uninstall(folder, "acme")
    world.catalogue = Installed()
    assert [world.physical_ids()["it"]] == before
    with pytest.raises(
        HeatproofError, match=r"no resource type 'Acme::AddressGroup'[\s\S]*plug-in"
    ):
        world.up(template)
    reason = world.down().operation.reason
    assert reason.startswith("it: the plug-in that has the type Acme::AddressGroup is not install")
    if way_out == "retain":
        assert world.down(retain=["it"]).deleted
    else:
        world.catalogue = with_it
        done(world.up(template))
    assert groups(world) == before
