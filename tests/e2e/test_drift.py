"""`heatproof drift`, on either cloud."""

import shutil

import pytest

from tests.support import faults
from tests.support.cli import KILLED
from tests.support.stack import SCENARIOS, Stack


def ids_of(stack):
    shown = stack.cli.run("show", stack.name, "--nested", "--json").json
    return {each["name"]: each["physical_id"] for each in shown["resources"]}


def drift(stack, *options, status):
    """By resource: each property that differs, or the kind of a difference that has none."""
    result = stack.start("drift", "--json", *options).wait(status).json
    return {
        each["name"]: [one["property"] or one["kind"] for one in each["differences"]]
        for each in result["resources"]
    }


def test_drift_is_shown_and_repaired_through_a_kill(project, proxy, cli, stack_of):
    stack, api = stack_of("on-port.yaml"), project.api
    assert "no stack" in cli.run("drift", "web", status=1).stderr
    stack.up()
    ids, before = ids_of(stack), project.inventory().exact()
    assert drift(stack, status=0) == {}
    api.put("network", f"/ports/{ids['port']}", {"port": {"admin_state_up": False}})
    proxy.reset()
    shown = " ".join(cli.run("drift", "web", status=3).stdout.split())
    assert "admin_state_up: changed expected: true found: false" in shown
    assert "--yes" in cli.run("drift", "web", "--repair", status=1).stderr
    assert proxy.writes == []

    proxy.on("PUT /ports/ID", faults.kill_before(stack))
    stack.start("drift", "--repair", "--yes").wait(KILLED)
    assert "busy" in cli.run("drift", "web", status=1).stderr
    assert drift(stack, "--repair", "--yes", status=0) == {}
    assert project.inventory().exact() == before


@pytest.mark.exhaustive
def test_one_of_each(project, stack_of):
    stack, api = stack_of("one-of-each.yaml"), project.api
    stack.up()
    ids, before = ids_of(stack), project.inventory().picture()
    assert drift(stack, status=0) == {}

    server = f"/servers/{ids['server']}"
    api.put("network", f"/networks/{ids['net']}", {"network": {"name": "x"}})
    api.put("network", f"/subnets/{ids['subnet']}", {"subnet": {"dns_nameservers": ["10.5.0.9"]}})
    api.put("network", f"/ports/{ids['port']}", {"port": {"security_groups": []}})
    api.put("network", f"/floatingips/{ids['address']}", {"floatingip": {"port_id": None}})
    api.put("network", f"/routers/{ids['router']}", {"router": {"external_gateway_info": None}})
    leave = f"/routers/{ids['router']}/remove_router_interface"
    api.put("network", leave, {"subnet_id": ids["subnet"]})
    api.delete("network", f"/security-group-rules/{ids['rule']}")
    ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "direction": "ingress"}
    api.create("network", "/security-group-rules", security_group_id=ids["firewall"], **ssh)
    api.put("volume", f"/volumes/{ids['volume']}", {"volume": {"name": "x"}})
    api.put("compute", f"{server}/metadata", {"metadata": {"role": "x"}})
    api.delete("compute", f"{server}/os-volume_attachments/{ids['volume']}")
    api.delete("compute", f"/os-keypairs/{ids['keypair']}")
    api.wait_for_status("volume", f"/volumes/{ids['volume']}", "available")
    assert drift(stack, status=3) == {
        "association": ["detached"], "attachment": ["detached"], "firewall": ["rules"],
        "interface": ["detached"], "keypair": ["deleted"], "net": ["name"],
        "port": ["security_groups"], "router": ["external_gateway_info"], "rule": ["deleted"],
        "server": ["metadata"], "subnet": ["dns_nameservers"], "volume": ["name"],
    }  # fmt: skip
    assert drift(stack, "--repair", "--yes", status=0) == {}
    assert (project.inventory().picture(), ids_of(stack)["server"]) == (before, ids["server"])

    api.delete("compute", server)
    api.wait_until_gone("compute", server)
    assert drift(stack, status=3)["server"] == ["deleted"]
    assert drift(stack, "--repair", "--yes", status=0) == {}
    assert project.inventory().picture() == before


@pytest.mark.exhaustive
def test_values_that_the_cloud_spells_its_own_way_are_no_drift(stack_of):
    stack = stack_of("spellings.yaml")
    stack.up()
    assert drift(stack, status=0) == {}


@pytest.mark.exhaustive
@pytest.mark.shared
def test_three_tiers(project, stack_of):
    stack, api = stack_of(SCENARIOS / "three-tier.yaml"), project.api
    stack.up(web_count=2, app_count=1)
    ids, before = ids_of(stack), project.inventory().picture()
    assert drift(stack, status=0) == {}

    api.put("network", f"/ports/{ids['app/0/port']}", {"port": {"security_groups": []}})
    api.delete("compute", server := f"/servers/{ids['web/1/server']}")
    api.wait_until_gone("compute", server)
    assert drift(stack, status=3) == {
        "app/0/port": ["security_groups"],
        "web/1/attachment": ["detached"],
        "web/1/server": ["deleted"],
    }
    assert drift(stack, "--repair", "--yes", status=0) == {}
    assert project.inventory().picture() == before


@pytest.mark.exhaustive
def test_the_types_that_take_an_admin(project, cli):
    """An update whose record is thrown away is a change behind the stack."""
    admin = project.admin
    role = admin.id_of("identity", "/roles", "admin")
    admin.put("identity", f"/projects/{project.id}/users/{project.user_id}/roles/{role}")
    stack, given = Stack(cli, "administered.yaml"), {"owner": project.id}
    try:
        stack.up(**given)
        ids = ids_of(stack)
        assert drift(stack, status=0) == {}
        shutil.copytree(cli.home, kept := cli.directory / "kept")
        stack.up(n=16, **given)
        shutil.rmtree(cli.home)
        kept.rename(cli.home)
        admin.delete("identity", f"/groups/{ids['group']}/users/{ids['user']}")
        admin.delete(
            "identity", f"/projects/{ids['project']}/users/{ids['user']}/roles/{ids['role']}"
        )
        admin.put("network", f"/routers/{ids['table']}", {"router": {"routes": []}})
        assert drift(stack, status=3) == {
            "aggregate": ["metadata"], "compute_quota": ["cores"], "domain": ["description"],
            "encryption": ["key_size"], "firewall": ["SecurityGroupIngress"],
            "flavor": ["extra_specs"], "group": ["description"], "instance": ["Tags"],
            "limit": ["max_kbps"], "marking": ["dscp_mark"], "network_quota": ["port"],
            "policy": ["description"], "pool": ["min_prefixlen"],
            "project": ["description", "tags"], "provider": ["name"], "role": ["name"],
            "routes": ["routes"], "scope": ["name"], "specs": ["specs"],
            "user": ["email", "groups"], "user_grant": ["roles"], "volume_quota": ["volumes"],
            "volume_type": ["metadata"],
        }  # fmt: skip
        assert drift(stack, "--repair", "--yes", status=0) == {}
        assert ids_of(stack) == ids
    finally:
        stack.down()
