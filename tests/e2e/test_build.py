"""Templates build what they say, and `down` takes it all away (`stack_of` checks that)."""

import csv
import json
import re

import pytest

from tests.support import SHARED
from tests.support.cli import Cli
from tests.support.stack import SCENARIOS, Stack

CORPUS = SHARED / "corpus"


def test_one_of_each_type_is_built_and_wired(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of("one-of-each.yaml")
    stack.up()

    built = project.inventory() - before
    assert built.counts() == {
        "server": 1,
        "keypair": 1,
        "server_group": 1,
        "volume": 1,
        "network": 1,
        "subnet": 1,
        "port": 3,
        "router": 1,
        "floatingip": 1,
        "security_group": 1,
        "security_group_rule": 4,
    }
    server, address = built.one("server", status="ACTIVE"), built.one("floatingip")
    port = built["port"][address["port_id"]]
    firewall = built.one("security_group", description="Lets the web in.")
    assert (port["device_id"], port["security_groups"]) == (server["id"], [firewall["id"]])
    assert built.one("port", network_id=project.network["id"])["device_id"] == server["id"]
    assert (
        built.one("port", device_id=built.one("router")["id"])["network_id"] == port["network_id"]
    )
    assert [held["server_id"] for held in built.one("volume")["attachments"]] == [server["id"]]
    assert built.one("server_group")["members"] == [server["id"]]
    assert (server["key_name"], server["metadata"]) == ("web-key", {"role": "frontend"})

    shown = stack.show()
    resources = {resource["name"]: resource for resource in shown["resources"]}
    assert shown["status"] == "CREATE_COMPLETE"
    assert shown["outputs"] == {
        "public_address": address["floating_ip_address"],
        "private_address": port["fixed_ips"][0]["ip_address"],
        "server_id": server["id"],
    }
    assert len(resources) == 18
    assert {resource["status"] for resource in resources.values()} == {"CREATE_COMPLETE"}
    assert resources["server"]["physical_id"] == server["id"]
    assert resources["server"]["type"] == "OS::Nova::Server"

    proxy.reset()
    stack.up()
    assert proxy.writes == []


def test_list_and_events_tell_what_happened(cli, stack_of):
    stack = stack_of("routed.yaml")
    stack.up()
    assert re.search(r"web.*CREATE_COMPLETE", cli.run("list").stdout)
    events = cli.run("events", "web", "--json").json
    assert [e["status"] for e in events if e["resource"] == "port"][-1] == "CREATE_COMPLETE"
    assert events[-1]["status"] == "CREATE_COMPLETE"
    assert events[-1]["resource"] in (None, "web")
    stack.down()
    assert "web" not in cli.run("list").stdout


def test_retained_objects_outlive_the_stack(project, cli):
    before = project.inventory()
    stack = Stack(cli, "retained.yaml")
    stack.up()
    stack.down("--retain", "by_option")
    left = project.inventory() - before
    assert left.counts() == {"volume": 1, "network": 1}
    assert (left.one("volume")["name"], left.one("network")["name"]) == ("by-policy", "by-option")


def test_a_forgotten_stack_leaves_its_objects_and_frees_its_name(project, proxy, cli):
    stack = Stack(cli, "on-network.yaml")
    stack.up()
    built = project.inventory().exact()
    stack.down("--forget")
    assert "web" not in cli.run("list").stdout
    stack.down()
    assert project.inventory().exact() == built


@pytest.mark.local
def test_with_no_cloud_chosen_the_local_one_is_started(tmp_path):
    with Cli(tmp_path, {}) as cli:
        stack = Stack(cli, "on-network.yaml")
        try:
            assert "local cloud" in stack.up().output
            stack.down()
        finally:
            cli.run("cloud", "down")


@pytest.mark.shared
@pytest.mark.parametrize(("scenario", "objects"), [
    ("server-with-port.yaml", {"server": 1, "port": 1}),
    ("server-on-network.yaml", {"server": 1, "port": 1}),
    ("node.yaml", {"server": 1, "port": 1, "volume": 1}),
    ("boot-from-volume.json", {"server": 1, "port": 1, "volume": 1}),
])  # fmt: skip
def test_a_scenario_builds(project, stack_of, scenario, objects):
    before = project.inventory()
    stack_of(SCENARIOS / scenario).up()
    built = project.inventory() - before
    assert built.counts() == objects
    assert built.one("port")["device_id"] == built.one("server", status="ACTIVE")["id"]
    assert all(volume["status"] == "in-use" for volume in built["volume"].values())


def table(name):
    if not CORPUS.is_dir():
        return []
    with (CORPUS / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


SAMPLED = ("hot/servers_in_existing_neutron_net.yaml", "F17/Neutron.template")
DEPLOYS = [
    pytest.param(
        row, id=row["path"], marks=[] if row["path"].endswith(SAMPLED) else pytest.mark.exhaustive
    )
    for row in table("deploys.tsv")
]
NOT_COUNTED_FOR_HEAT = ("keypair", "server_group", "security_group_rule")


@pytest.mark.shared
@pytest.mark.parametrize("row", DEPLOYS)
def test_a_public_template_builds_what_heat_built(row, project, proxy, stack_of):
    options = [word for name in row["env"].split(",") if name for word in ("-e", CORPUS / name)]
    for key, value in json.loads(row["parameters"]).items():
        options += ["-P", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
    if "OS::Heat::ScalingPolicy" in (CORPUS / row["path"]).read_text():
        options += ["--signal-address", "127.0.0.1:0"]
    before, stack = project.inventory(), stack_of(CORPUS / row["path"])
    stack.up(*options)
    counts = (project.inventory() - before).counts()
    counted = {kind: n for kind, n in counts.items() if kind not in NOT_COUNTED_FOR_HEAT}
    assert counted == json.loads(row["objects"])
    proxy.reset()
    stack.up(*options)
    assert proxy.writes == []
