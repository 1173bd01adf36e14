"""`import` and `export`, against the real Heat or against the service in its place."""

import json
import os
import pty
import re
import select
import shlex
import subprocess
from contextlib import suppress

import pytest
import yaml

from tests.engine.kit import attr, hot, param, ref, resource, server
from tests.support import PATIENCE_S, ROOT, faults, wait_for
from tests.support.cli import EXECUTABLE, KILLED, Cli
from tests.support.heats import heat_of
from tests.support.project import PUBLIC_KEY
from tests.support.proxy import FaultProxy

exhaustive = pytest.mark.exhaustive
PASSWORD = "open-sesame-42"
NETS = hot({"a": resource("Net"), "b": resource("Net") | {"depends_on": "a"}})
HIDDEN = hot({"net": resource("Net", name=param("pass"))})
HIDDEN["parameters"] = {"pass": {"type": "string", "hidden": True}}
OFF = {"error": {"type": "NotSupported", "message": "Stack Abandon is not supported."}}


@pytest.fixture
def theirs(request, cloud, project, proxy, cli):
    """Heat. What was imported from it must be deletable here, and must leave nothing."""
    heat, before = heat_of(request, project.api), project.inventory().exact()
    url = proxy.front("orchestration", f"{heat.served.url}/v1/{project.id}")
    cli.environment["OS_ORCHESTRATION_ENDPOINT_OVERRIDE"] = url
    yield heat
    proxy.reset()
    try:
        for stack in cli.run("list", "--json").json:
            cli.run("down", stack["name"], "--yes")
    finally:
        while names := heat.names():
            heat.delete(heat.path_of(names[0]))
    assert project.inventory().exact() == before


def write(cli, files):
    for name, each in files.items():
        (path := cli.directory / name).parent.mkdir(exist_ok=True)
        path.write_text(each if isinstance(each, str) else yaml.safe_dump(each))


def planned(cli, *arguments, name="s"):
    resources = cli.run("plan", name, *arguments, "--json").json["resources"]
    return {each["name"]: each["action"] for each in resources if each["action"] != "unchanged"}


def answering(cli, arguments, answers):
    """Runs the command at a terminal, and types each answer once its question shows."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    options = {"env": cli.environment, "start_new_session": True, **streams}
    process, shown = subprocess.Popen([EXECUTABLE, *arguments], **options), ""
    os.close(theirs)
    with suppress(OSError):  # Linux's way to say that the other end has closed.
        while select.select([ours], [], [], PATIENCE_S)[0] and (more := os.read(ours, 4096)):
            shown += more.decode(errors="replace")
            for question in [each for each in answers if each in shown]:
                os.write(ours, f"{answers.pop(question)}\n".encode())
    os.close(ours)
    assert (process.wait(PATIENCE_S), answers) == (0, {}), shown
    return shown


def joined(*parts):
    return {"list_join": ["-", list(parts)]}


def test_the_how_to(theirs, project, proxy, cli):
    """Runs the page's commands up to the way back, in their order."""
    node = hot({"net": resource("Net", name=joined(param("OS::stack_name"), "net"))})
    group = resource("ResourceGroup", count=2, resource_def=resource("node.yaml"))
    shop = hot({"group": group, "word": resource("RandomString")}, {"word": attr("word", "value")})
    shop["parameters"] = {"db_password": {"type": "string", "hidden": True}}
    write(cli, files := {"shop.yaml": shop, "node.yaml": node})
    secrets = {"db_password": PASSWORD}
    write(cli, {"secrets.yaml": {"parameters": secrets}})
    path = theirs.send_as_the_client_does(files, "shop.yaml", "shop", parameters=secrets, tags="a")
    word, before = theirs.outputs(path)["word"], project.inventory().exact()

    page = (ROOT / "docs/moving-from-heat.md").read_text().partition("## Going back")[0]
    ran = [cli.run(*shlex.split(line)) for line in re.findall(r"^\$ heatproof (.*)", page, re.M)]
    first, plan, *_ = ran
    assert "Heat still has shop" in first.stderr
    assert plan.stdout == "Plan for shop: 6 unchanged.\n"
    assert not any(secret in each.output for each in ran for secret in (PASSWORD, word))
    assert [call.label for call in proxy.writes] == ["DELETE /stacks/shop/ID/abandon"]
    assert (theirs.names(), project.inventory().exact()) == ([], before)
    data = cli.run("export", "shop").json
    assert data["resources"]["word"]["resource_data"]["value"] == word
    assert (data["tags"], data["environment"]["parameters"]) == (["a"], secrets)


@exhaustive
@pytest.mark.parametrize("exports", [True, False])
def test_all_that_nests_is_taken_over(theirs, project, proxy, cli, exports):
    # The real Heat cannot have Nova generate a key any more.
    key = (
        {"save_private_key": True} if project.cloud.name == "local" else {"public_key": PUBLIC_KEY}
    )
    member = hot(
        {
            "key": resource("KeyPair", name=param("OS::stack_name"), **key),
            "config": resource("OS::Heat::SoftwareConfig", config={"get_file": "boot.sh"}),
            "word": resource("RandomString"),
        },
        {"secrets": [attr("key", "private_key"), attr("word", "value")]},
    )
    rolling = {"min_in_service": 2, "max_batch_size": 1}
    ports = [{"network": "private"}, {"subnet": "private-subnet"}]
    gone = [{"resource_list": param("gone")}]
    root = hot(
        {
            "vm": server(networks=ports, metadata={"stack": param("OS::stack_id")}),
            "bare": server(networks=[{"allocate_network": "auto"}], user_data_format=None),
            "group": resource(
                "ResourceGroup",
                count=2,
                resource_def=resource("lib/member.yaml"),
                removal_policies=gone,
            )
            | {"update_policy": {"rolling_update": rolling}},
            "pool": resource(
                "OS::Heat::AutoScalingGroup",
                min_size=2,
                max_size=3,
                resource=resource("nets.yaml"),
                rolling_updates=rolling,
            ),
            "chain": resource("ResourceChain", resources=["OS::Neutron::Net", "My::Router"]),
            "apart": resource("Stack", template={"get_file": "nets.yaml"}),
            "delay": resource("OS::Heat::Delay"),
        },
        {"secrets": attr("group", "attributes", "secrets"), "name": attr("vm", "name")},
    )
    for name in ("pool", "chain", "apart"):  # Nova picks a network only if there is just one.
        root["resources"][name]["depends_on"] = "bare"
    root["parameters"] = {"gone": {"type": "comma_delimited_list", "default": ""}}
    environment = {"resource_registry": {"My::Router": "OS::Neutron::Router"}}
    files = {"t.yaml": root, "nets.yaml": NETS, "lib/member.yaml": member, "lib/boot.sh": "true\n"}
    write(cli, files | {"e.yaml": environment})
    path = theirs.send_as_the_client_does(
        files, "t.yaml", environment=environment, parameters={"gone": "0"}
    )
    theirs.expect("PATCH", path, {"parameters": {"gone": ""}})
    wait_for(lambda: theirs.get(path)["stack_status"] == "UPDATE_COMPLETE", "the update")
    outputs, before = theirs.outputs(path), project.inventory().exact()
    if not exports:
        proxy.on("GET /stacks/.*/export", faults.answer(400, OFF), times=None)

    [told] = cli.run("import", "--all", "--yes", "--json").json
    assert (told["status"], told["notes"], told["still_in_heat"]) == ("ADOPT_COMPLETE", [], True)
    assert cli.run("show", "s", "--json").json["outputs"] == outputs
    assert planned(cli, "--existing") == planned(cli, "-t", "t.yaml", "-e", "e.yaml") == {}
    cli.run("drift", "s")
    cli.run("up", "s", "-t", "t.yaml", "-e", "e.yaml", "--yes")
    assert (proxy.writes, project.inventory().exact()) == ([], before)
    cli.run("import", "s", "--abandon", "--yes")
    assert (theirs.names(), project.inventory().exact()) == ([], before)


@exhaustive
@pytest.mark.parametrize("transport", ["CFN_SIGNAL", "HEAT_SIGNAL"])
def test_guests_keep_what_heat_gave_them(theirs, project, cli, transport):
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    deployment = {"config": ref("config"), "server": ref("vm"), "signal_transport": transport}
    template = hot(
        {
            "handle": resource("OS::Heat::WaitConditionHandle"),
            "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=900),
            "vm": server(user_data_format="SOFTWARE_CONFIG", user_data=attr("handle", "curl_cli")),
            "config": resource("OS::Heat::SoftwareConfig", outputs=[{"name": "a"}, {"name": "b"}]),
            "run": resource("OS::Heat::SoftwareDeployment", **deployment, name=param("name")),
            "said": resource("Net", name=attr("run", "a")),
            "pool": resource(
                "OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource=resource("Net")
            ),
            "grow": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("pool"), **step),
        },
        {
            "data": attr("wait", "data"),
            "said": [attr("run", "a"), attr("run", "b")],
            "urls": [attr("handle", "curl_cli"), attr("grow", "alarm_url")],
        },
        ["name"],
    )
    write(cli, {"t.yaml": template})
    path = theirs.create(template, until=None, parameters={"name": "first"})
    wait_for(lambda: theirs.get("/software_deployments"), "the deployment")
    assert "CREATE_IN_PROGRESS in Heat" in cli.run("import", "s", "--yes", status=1).stderr
    theirs.expect("POST", f"{path}/resources/handle/signal", {"data": "up"})
    theirs.expect("POST", f"{path}/resources/run/signal", {"a": "hello"})
    theirs.wait(path, "CREATE_COMPLETE")
    outputs, before = theirs.outputs(path), project.inventory().exact()

    told = cli.run("import", "s", "--yes", "--abandon", "--json").json
    notes = {note["resource"]: note["text"] for note in told["notes"]}
    assert notes.keys() == {"vm", "run", "handle", "grow"}
    assert "still polls Heat" in notes["vm"]
    assert cli.run("show", "s", "--json").json["outputs"] == outputs
    assert planned(cli, "-t", "t.yaml", "--existing") == {}
    cli.run("up", "s", "--existing", "--yes")
    address = ("--signal-address", "127.0.0.1:0")
    refused = cli.run("up", "s", "--existing", "-Pname=second", *address, "--yes", status=1)
    assert "vm does not poll for deployments" in refused.stderr
    assert project.inventory().exact() == before


@exhaustive
def test_hidden_parameters_are_needed_and_checked(theirs, proxy, cli):
    theirs.create(HIDDEN, parameters={"pass": PASSWORD})
    assert "Heat hides these parameters of s: pass" in cli.run("import", "s", "-y", status=2).stderr
    known = {"environment": {"parameters": {"pass": PASSWORD}}}  # The real Heat tells this much.
    proxy.on("GET /stacks/.*/export", faults.answer(200, known))
    wrong = cli.run("import", "s", "-y", "-Ppass=other", status=2)
    assert "not the one that s has" in wrong.stderr
    assert cli.run("list", "--json").json == []
    shown = answering(cli, ["import", "s", "--abandon"], {"pass of s": PASSWORD, "Heat?": "y"})
    assert "has abandoned s" in shown
    assert PASSWORD not in shown + wrong.output
    write(cli, {"t.yaml": HIDDEN})
    assert planned(cli, "-t", "t.yaml", f"-Ppass={PASSWORD}") == {}


@exhaustive
def test_a_failed_stack_with_lost_objects_is_mended_by_the_next_up(theirs, project, cli):
    port = attr("lost", "addresses", "private", 0, "port")
    resources = {
        "lost": server(),
        "bereft": server(),
        "disk": resource("Volume", size=1),
        "link": resource("VolumeAttachment", instance_uuid=ref("lost"), volume_id=ref("disk")),
        "ip": resource("FloatingIP", floating_network="public"),
        "bound": resource("FloatingIPAssociation", floatingip_id=ref("ip"), port_id=port),
    }
    resources["bad"] = resource("TestResource", fail=param("fail")) | {"depends_on": [*resources]}
    resources["late"] = resource("ResourceGroup", resource_def=resource("Net")) | {
        "depends_on": "bad"
    }
    template = hot(resources, parameters=["fail"])
    path = theirs.create(template, until="CREATE_FAILED", parameters={"fail": "true"})
    ids, api = theirs.resources(path, "physical_resource_id"), project.api
    api.delete("compute", f"/servers/{ids['lost']}")
    [port] = api.list("network", "/ports", device_id=ids["bereft"])
    api.delete("compute", f"/servers/{ids['bereft']}/os-interface/{port['id']}")
    wait_for(lambda: not api.list("network", "/ports", device_id=ids["bereft"]), "the detach")
    api.wait_until_gone("compute", f"/servers/{ids['lost']}")
    api.wait_for_status("volume", f"/volumes/{ids['disk']}", "available")
    for port in api.list("network", "/ports"):  # The service's own, which Nova leaves.
        if not port["device_id"] and port["network_id"] == project.network["id"]:
            api.delete("network", f"/ports/{port['id']}")

    told = cli.run("import", "s", "--yes", "--abandon", "--json").json
    missing = {note["resource"] for note in told["notes"] if "`up` makes it" in note["text"]}
    assert missing == {"lost", "link", "bound", "bad", "late/0"}
    assert "bereft" in {note["resource"] for note in told["notes"]}
    cli.run("up", "s", "--existing", "-Pfail=false", "--yes")
    held = project.inventory()
    assert ids["bereft"] in held["server"] and len(held["server"]) == 2
    assert held.one("volume")["status"] == "in-use"
    assert held.one("floatingip", id=ids["ip"])["port_id"]


@exhaustive
def test_what_a_failed_update_left_is_taken_over_or_named(theirs, project, cli):
    pool = [{"start": "10.1.0.5", "end": "10.1.0.9"}]
    resources = {
        "net": resource("Net"),
        "moved": resource("Subnet", network=ref("net"), cidr=param("a")),
        "stuck": resource("Subnet", network=ref("net"), cidr=param("b"), allocation_pools=pool),
    }
    resources["stuck"]["depends_on"] = "moved"
    template = hot(resources, parameters="ab")
    path = theirs.create(template, parameters={"a": "10.2.0.0/24", "b": "10.1.0.0/24"})
    old = theirs.resources(path, "physical_resource_id")
    theirs.update(
        path, template, "UPDATE_FAILED", parameters={"a": "10.3.0.0/24", "b": "10.4.0.0/24"}
    )

    told = cli.run("import", "s", "--yes", "--abandon", "--json").json
    notes = {note["resource"]: note["text"] for note in told["notes"]}
    assert notes["moved"].startswith(f"{old['moved']} stays in the cloud, untracked")
    assert notes["stuck"].startswith("the next `up` will replace it")
    assert old["stuck"] in [each["physical_id"] for each in told["resources"]]
    project.api.delete("network", f"/subnets/{old['moved']}")
    cli.run("up", "s", "--existing", "-Pb=10.1.0.0/24", "--yes")
    assert project.inventory().one("subnet", cidr="10.1.0.0/24")["id"] != old["stuck"]


@exhaustive
def test_a_secret_that_heat_does_not_show_is_named_first(theirs, proxy, cli):
    theirs.create(hot({"word": resource("RandomString"), "net": resource("Net", name=ref("word"))}))
    proxy.on("GET /stacks/.*/export", faults.answer(400, OFF), times=None)
    proxy.on("GET .*/resources/word", faults.answer(403, {}), times=None)
    asked = cli.run("import", "s", status=1)
    assert "word: Heat does not show its value; the next `up` makes it" in asked.stdout
    assert cli.run("list", "--json").json == []
    cli.run("import", "s", "--yes")
    assert planned(cli, "--existing") == {"word": "create", "net": "update"}


@exhaustive
def test_names_keep_what_they_meant(theirs, project, cli):
    project.api.create("compute", "/os-keypairs", name="old")
    theirs.create(hot({"vm": server(key_name="old")}))
    project.api.delete("compute", "/os-keypairs/old")
    assert cli.run("import", "s", "--yes", "--abandon", "--json").json["notes"] == []
    assert planned(cli, "--existing") == {}


@exhaustive
def test_an_import_that_is_killed_is_finished_and_never_updated(theirs, project, proxy, cli):
    path = theirs.create(NETS)
    before = project.inventory().exact()

    def kill_once_stored(call):
        return cli.kill() if cli.run("list", "--json").json else call.forward()

    proxy.on("GET /networks/ID", kill_once_stored, times=None)
    cli.run("import", "s", "--yes", "--abandon", status=KILLED)
    proxy.reset()
    assert theirs.get(path)["stack_status"] == "CREATE_COMPLETE"
    assert "is not finished" in cli.run("up", "s", "--existing", "--yes", status=1).stderr
    proxy.on("DELETE .*/abandon", faults.kill_after(cli))
    assert "Carrying on" in cli.run("import", "s", "--yes", "--abandon", status=KILLED).stdout
    assert "imported earlier" in cli.run("import", "s", "--yes", "--abandon").stdout
    assert (theirs.names(), project.inventory().exact()) == ([], before)
    assert planned(cli, "--existing") == {}


@exhaustive
def test_what_heat_has_made_since_is_not_abandoned(theirs, cli):
    path = theirs.create(hot({"a": resource("Net")}))
    cli.run("import", "s", "--yes")
    theirs.update(path, NETS)
    assert "has since made b" in cli.run("import", "s", "--yes", "--abandon", status=1).stderr
    cli.run("down", "s", "--forget", "--yes")
    cli.run("import", "s", "--yes", "--abandon")
    assert theirs.names() == []


@exhaustive
def test_refusals_change_nothing(theirs, proxy, cli):
    write(cli, {"empty.yaml": hot({})})
    for name in ("fine", "taken", "asleep"):
        path = theirs.create(hot({"a": resource("Net")}), name)
    theirs.act(path, "suspend", "SUSPEND_COMPLETE")
    cli.run("up", "taken", "-t", "empty.yaml", "--yes")
    for arguments, status, words in (
        ((), 2, "either a stack's name or --all"),
        (("nothing", "-y"), 1, "no stack named nothing"),
        (("fine",), 1, "pass --yes"),
        (("fine", "-y", "-Pa=b"), 2, "changes no parameter"),
        (("fine", "-y", "-e", "absent.yaml"), 2, "cannot read absent.yaml"),
    ):
        assert words in cli.run("import", *arguments, status=status).stderr
    proxy.on("GET /stacks/.*/export", faults.answer(400, OFF))
    assert "not allow abandon" in cli.run("import", "fine", "-y", "--abandon", status=1).stderr
    lacked = hot({"a": resource("OS::Trove::Instance")})
    proxy.on("GET /stacks/.*/template", faults.answer(200, lacked))
    assert "not have Heat's type OS::Trove" in cli.run("import", "fine", "-y", status=1).stderr
    proxy.on("GET /stacks/.*/resources", faults.answer(200, {"resources": [7]}))
    assert "not as expected" in cli.run("import", "fine", "-y", status=1).stderr
    assert [each["name"] for each in cli.run("list", "--json").json] == ["taken"]

    told = {
        each["name"]: each for each in cli.run("import", "--all", "-y", "--json", status=1).json
    }
    assert told["fine"]["status"] == "ADOPT_COMPLETE"
    assert "another stack named taken" in told["taken"]["error"]
    assert "openstack stack resume" in told["asleep"]["error"]
    assert proxy.writes == []


@exhaustive
def test_heat_adopts_an_export(theirs, project, cli):
    inner = hot({"vm": server(user_data={"get_file": "boot.sh"}), "more": resource("../nets.yaml")})
    template = hot(
        {
            "net": resource("Net", name=param("pass")),
            "subnet": resource("Subnet", network=ref("net"), cidr="10.7.0.0/24"),
            "router": resource("Router"),
            "way": resource("RouterInterface", router=ref("router"), subnet=ref("subnet")),
            "word": resource("RandomString"),
            "group": resource("ResourceGroup", resource_def=resource("lib/inner.yaml")),
        },
        {"word": attr("word", "value")},
    ) | {"parameters": HIDDEN["parameters"]}
    write(cli, {"t.yaml": template, "nets.yaml": NETS, "lib/inner.yaml": inner, "lib/boot.sh": "x"})
    cli.run("up", "s", "-t", "t.yaml", f"-Ppass={PASSWORD}", "--yes")
    outputs, before = cli.run("show", "s", "--json").json["outputs"], project.inventory().exact()
    assert cli.run("export", "s", "--out", "s.json", "--json").json["notes"] == []
    assert (cli.directory / "s.json").stat().st_mode & 0o777 == 0o600
    text = (cli.directory / "s.json").read_text()
    files = json.loads(text)["files"]  # `openstack stack adopt` sends them beside the data.
    path = theirs.create(None, until="ADOPT_COMPLETE", adopt_stack_data=text, files=files)
    cli.run("down", "s", "--forget", "--yes")
    theirs.expect("PATCH", path, {})
    wait_for(lambda: theirs.get(path)["stack_status"] == "UPDATE_COMPLETE", "the update")
    assert (theirs.outputs(path), project.inventory().exact()) == (outputs, before)


@exhaustive
def test_heats_own_types_need_no_other_service(request, cloud, new_project, tmp_path):
    project = new_project(furnished=False)
    heat = heat_of(request, project.api)
    word = hot({"w": resource("RandomString")}, {"w": attr("w", "value")})
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    rolling = {"min_in_service": 2, "max_batch_size": 1}
    root = hot(
        {
            "pool": resource(
                "OS::Heat::AutoScalingGroup",
                min_size=2,
                max_size=3,
                resource=resource("word.yaml"),
                rolling_updates=rolling,
            ),
            "grow": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("pool"), **step),
            "apart": resource("Stack", template={"get_file": "word.yaml"}),
            "chain": resource("ResourceChain", resources=["OS::Heat::RandomString"]),
            "handle": resource("OS::Heat::WaitConditionHandle"),
        },
        {
            "pool": attr("pool", "outputs_list", "w"),
            "others": [attr("apart", "outputs"), attr("chain", "refs"), attr("handle", "curl_cli")],
        },
    )
    outputs = heat.outputs(
        heat.send_as_the_client_does(files := {"t.yaml": root, "word.yaml": word}, "t.yaml")
    )
    with FaultProxy(project) as proxy, Cli(tmp_path, project.environment) as cli:
        url = proxy.front("orchestration", f"{heat.served.url}/v1/{project.id}")
        cli.environment["OS_ORCHESTRATION_ENDPOINT_OVERRIDE"] = url
        proxy.on("GET /stacks/.*/export", faults.answer(403, {}), times=None)
        write(cli, files)
        [told] = cli.run("import", "--all", "--abandon", "--yes", "--json").json
        assert {note["resource"] for note in told["notes"]} == {"grow", "handle"}
        assert (heat.names(), planned(cli, "-t", "t.yaml")) == ([], {})
        assert cli.run("show", "s", "--json").json["outputs"] == outputs
