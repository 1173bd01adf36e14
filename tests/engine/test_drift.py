"""Drift that the types' examples do not show: links, strangers, secrets, faults and schedules."""

import msgspec
import pytest

from heatproof.engine import drift, patrol, protection, requests
from heatproof.engine.requests import Options
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Access, Action, Repair
from tests.engine.drift_kit import check, found, repair
from tests.engine.kit import attr, done, goal, hot, param, ref, resource, server, writes
from tests.resources.test_importing_every_type import take_over
from tests.simulation import serving
from tests.simulation.world import goal_of

exhaustive = pytest.mark.exhaustive
NODE = {
    "group": resource("SecurityGroup", rules=[{"protocol": "icmp"}]),
    "port": resource("Port", network="private", security_groups=[ref("group")]),
    "server": server(name="web", networks=[{"port": ref("port")}], metadata={"a": "b"}),
    "volume": resource("Volume", size=1),
    "attachment": resource(
        "VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("volume")
    ),
    "ip": resource("FloatingIP", floating_network="public", port_id=ref("port")),
}
NET = {"net": resource("Net", name="mine")}


class Someone:
    """Another user of the project. `{name}` in a path stands for that resource's id."""

    def __init__(self, world):
        self.world = world

    def __getitem__(self, name):
        return self.world.physical_ids()[name]

    def send(self, service, method, path, body=None):
        project = self.world.place.project_id
        root = {"network": "v2.0", "compute": "v2.1", "volume": f"v3/{project}"}[service]
        version = "compute 2.60" if service == "compute" else None
        path = f"/{service}/{root}{path.format_map(self)}"
        status, reply = self.world.api(method, path, body, version)
        assert status < 300, reply
        self.world.settle()
        return reply and next(iter(reply.values()))

    def neutron(self, noun, name, /, **fields):
        return self.send("network", "PUT", f"/{noun}s/{{{name}}}", {noun: fields})

    def act(self, **action):
        self.send("compute", "POST", "/servers/{server}/action", action)

    def id_of(self, table, name):
        return next(r["id"] for r in self.world.cloud.tables[table].values() if r["name"] == name)

    def boot(self):
        fields = {"name": "theirs", "flavorRef": "1", "imageRef": self.id_of("images", "cirros")}
        return self.send("compute", "POST", "/servers", {"server": fields | {"networks": "none"}})

    def attach(self, server, *, volume=None, port=None):
        path, body = "os-volume_attachments", {"volumeAttachment": {"volumeId": volume}}
        if port:
            path, body = "os-interface", {"interfaceAttachment": {"port_id": port}}
        self.send("compute", "POST", f"/servers/{server}/{path}", body)

    def detach(self, *names):
        for name in names:
            path = "os-interface" if name == "port" else "os-volume_attachments"
            self.send("compute", "DELETE", f"/servers/{{server}}/{path}/{{{name}}}")

    def add_volume(self):
        id = self.send("volume", "POST", "/volumes", {"volume": {"size": 1}})["id"]
        self.attach(self["server"], volume=id)
        return id

    def rebuild(self):
        self.act(rebuild={"imageRef": self.id_of("images", "cirros-alt")})

    def break_server(self):
        self.world.cloud.tables["servers"][self["server"]]["vm_state"] = "error"

    def meddle(self):
        self.detach("port", "volume")
        self.neutron("port", "port", security_groups=[])
        self.neutron("floatingip", "ip", port_id=None)
        self.send("compute", "PUT", "/servers/{server}", {"server": {"name": "other"}})
        rule = {"security_group_id": self["group"], "direction": "ingress", "protocol": "tcp"}
        self.send("network", "POST", "/security-group-rules", {"security_group_rule": rule})


@pytest.fixture
def someone(world):
    return Someone(world)


def values(world, name):
    [entry] = [each for each in check(world).resources if each.name == name]
    return {one.property: (one.expected, one.found) for one in entry.differences}


def test_links_and_properties_are_reported_together_and_put_back(world, someone):
    done(world.up(hot(NODE)))
    before, stack, ledger = world.picture(), world.stack, world.ledger()
    someone.meddle()
    assert found(world) == {
        "attachment": ["detached"],
        "group": ["rules"],
        "ip": ["port_id"],
        "port": ["security_groups"],
        "server": ["name", "networks"],
    }
    assert values(world, "server")["name"] == ("web", "other")
    assert (world.stack, world.ledger()) == (stack, ledger)
    done(repair(world))
    planned = {each.name: [c.property for c in each.changes] for each in world.plan.resources}
    assert (planned["port"], world.plan.irreversible) == (["security_groups"], [])
    assert (world.picture(), found(world)) == (before, {})


@exhaustive
@pytest.mark.parametrize("fault", ["kill", "cancel", "lost reply"])
def test_a_repair_survives_a_fault_at_each_write(world, someone, fault):
    done(world.up(hot(NODE)))
    before = world.picture()
    someone.meddle()
    done(repair(world))
    for write in range(1, 1 + len(world.writes)):
        someone.meddle()
        faults = {"mishaps": {write: fault}} if " " in fault else {f"{fault}_at_write": write}
        stack = repair(world, **faults)
        assert stack.operation.running == (fault == "kill")
        done(world.resume())
        if fault == "cancel":
            done(repair(world))
        assert (world.picture(), found(world)) == (before, {}), f"write {write}"


def test_a_deleted_server_in_a_nested_group_is_made_again(world, someone):
    group = resource("ResourceGroup", count=2, resource_def={"type": "node.yaml"})
    done(world.up(goal({"web": group}, node=hot({"server": server()}))))
    ids = world.physical_ids()
    someone.send("compute", "DELETE", "/servers/{web/1/server}")
    assert found(world) == {"web/1/server": ["deleted"]}
    done(repair(world))
    assert [name for name, id in world.physical_ids().items() if id != ids[name]] == [
        "web/1/server"
    ]
    assert (len(world.cloud.tables["servers"]), found(world)) == (2, {})


@exhaustive
def test_what_others_attach_is_detached_and_kept(world, someone):
    done(world.up(hot(NODE)))
    volume = someone.add_volume()
    network = someone.id_of("networks", "private")
    port = someone.send("network", "POST", "/ports", {"port": {"network_id": network}})["id"]
    someone.attach(someone["server"], port=port)
    assert found(world) == {"server": ["networks", "attached"]}
    done(repair(world))
    tables = world.cloud.tables
    assert (tables["volumes"][volume]["status"], tables["ports"][port]["device_id"]) == (
        "available",
        "",
    )
    assert found(world) == {}


@exhaustive
def test_a_port_and_a_volume_are_taken_back_from_another_server(world, someone):
    done(world.up(hot(NODE)))
    theirs = someone.boot()["id"]
    before = world.picture()
    someone.detach("port", "volume")
    someone.attach(theirs, port=someone["port"])
    someone.attach(theirs, volume=someone["volume"])
    assert found(world) == {
        "attachment": ["detached"],
        "port": ["attached"],
        "server": ["networks"],
        "volume": ["attached"],
    }
    done(repair(world))
    assert (world.picture(), found(world)) == (before, {})


@exhaustive
def test_another_stacks_attachment_and_rule_are_no_drift(world, someone):
    done(world.up(hot(NODE)))
    first = world.stack
    theirs = {
        "volume": NODE["volume"],
        "link": resource(
            "VolumeAttachment", instance_uuid=someone["server"], volume_id=ref("volume")
        ),
        "rule": resource("SecurityGroupRule", security_group=someone["group"], description="x"),
    }

    async def build(process):
        setting, other = process.setting, goal(theirs)
        stack = requests.draft(setting, "other")
        requests.set_goal(setting, stack, other, setting.graph(stack, other), Options())
        done(await process.driver.finish(stack.id))
        assert (await drift.check(setting, first)).resources == []

    world._run(world._start, "other", build)


@exhaustive
def test_what_the_template_does_not_manage_is_no_drift(world, someone):
    resources = {
        "net": resource("Net"),
        "shares": resource("Port", network="private"),
        "group": resource("SecurityGroup"),
        "server": server(),
        "ip": resource("FloatingIP", floating_network="public"),
    }
    done(world.up(hot(resources)))
    someone.neutron("network", "net", description="theirs", mtu=1300)
    someone.neutron("port", "shares", security_groups=[someone["group"]])
    someone.neutron("floatingip", "ip", port_id=someone["shares"])
    someone.send("compute", "POST", "/servers/{server}/metadata", {"metadata": {"x": "y"}})
    someone.act(**{"os-stop": None})
    assert found(world) == {}


@exhaustive
@pytest.mark.parametrize("confirmed", [True, False])
def test_a_resize_is_undone_in_place(world, someone, confirmed):
    done(world.up(hot({"server": server(flavor_update_policy="REPLACE")})))
    before = world.picture()
    someone.act(resize={"flavorRef": someone.id_of("flavors", "m1.small")})
    if confirmed:
        someone.act(confirmResize=None)
    assert values(world, "server") == {"flavor": ("m1.tiny", "m1.small")}
    done(repair(world))
    assert (world.picture(), found(world)) == (before, {})


@exhaustive
def test_a_rebuild_is_named_in_the_plan_and_protection_forbids_it(world, someone):
    done(world.up(hot({"server": server()})))
    someone.rebuild()
    protection.protect(world.store, world.stack, ["server"])
    with pytest.raises(HeatproofError, match="it is protected"):
        repair(world)
    assert world.writes == []
    protection.unprotect(world.store, world.stack, [])
    done(repair(world))
    assert "erases" in world.plan.irreversible[0].text
    assert found(world) == {}


@exhaustive
def test_an_extended_volume_is_reported_and_never_replaced(world, someone):
    done(world.up(hot({"volume": NODE["volume"]})))
    someone.send("volume", "POST", "/volumes/{volume}/action", {"os-extend": {"new_size": 2}})
    [[difference]] = [each.differences for each in check(world).resources]
    assert (difference.expected, difference.found, difference.repairable) == (1, 2, False)
    done(repair(world))
    assert writes(world) == []


@exhaustive
def test_what_reads_a_drifted_value_is_not_replaced(world, someone):
    done(world.up(hot(NET | {"server": server(user_data=attr("net", "name"))})))
    someone.neutron("network", "net", name="other")
    done(repair(world))
    assert (world.plan.irreversible, writes(world)) == ([], ["PUT /networks/ID"])


@exhaustive
def test_an_update_does_not_make_drift_pass_for_normal(world, someone):
    done(world.up(hot(NET)))
    someone.neutron("network", "net", name="other")
    done(world.up(hot({"net": resource("Net", name="mine", tags=["x"])})))
    assert values(world, "net") == {"name": ("mine", "other")}


@exhaustive
def test_a_value_that_the_cloud_rewords_is_no_drift(world, someone):
    real = world.cloud.handle
    world.cloud.handle = lambda method, path, headers, body: real(
        method, path, headers, body and body.replace(b'"Mine"', b'"mine"')
    )
    done(world.up(hot({"net": resource("Net", name="Mine")})))
    assert found(world) == {}
    someone.neutron("network", "net", name="other")
    assert found(world) == {"net": ["name"]}
    done(repair(world))
    assert found(world) == {}


def test_secrets_stay_hidden(world, someone):
    template = hot({"server": server(metadata={"token": param("token")})}, parameters=["token"])
    template["parameters"]["token"]["hidden"] = True
    done(world.up(template, {"token": "s3cr3t-one"}))
    changed = {"metadata": {"token": "s3cr3t-two"}}
    someone.send("compute", "PUT", "/servers/{server}/metadata", changed)
    result = check(world)
    assert result.resources[0].differences[0].property == "metadata"
    done(repair(world))
    assert b"s3cr3t" not in msgspec.json.encode([result, world.plan, world.events()])
    assert found(world) == {}


@exhaustive
def test_a_stack_that_is_busy_or_half_updated_is_not_repaired(world, someone):
    done(world.up(hot(NET)))
    failing = {"net": resource("Net", name="new"), "bad": resource("TestResource", fail=True)}
    failing["bad"]["depends_on"] = "net"
    world.up(hot(failing), kill_at_write=1)
    with pytest.raises(HeatproofError, match="busy"):
        check(world)
    assert world.resume().operation.status == "UPDATE_FAILED"
    assert [note.resource for note in check(world).unchecked] == ["net"]
    with pytest.raises(HeatproofError, match="`cancel` first"):
        repair(world)


@exhaustive
def test_a_check_fails_on_drift_and_the_next_update_mends_it(world, someone):
    done(world.up(hot(NODE)))
    before = world.picture()
    done(serving.act(world, Action.CHECK))
    someone.neutron("port", "port", security_groups=[])
    failed = serving.act(world, Action.CHECK).operation
    assert (failed.status, failed.reason) == (
        "CHECK_FAILED",
        "port: security_groups changed behind the stack",
    )
    done(world.up(hot(NODE)))
    assert (writes(world), world.picture()) == (["PUT /ports/ID"], before)


@exhaustive
def test_converge_mends_while_it_updates_and_detaches_no_stranger(world, someone):
    done(world.up(hot(NODE)))
    someone.meddle()
    someone.add_volume()
    new = goal(NODE | {"group": resource("SecurityGroup", rules=[{"protocol": "udp"}])})
    done(world._run(world.start_up, new, Options(repair=Repair.CONVERGE)))
    assert found(world) == {"server": ["attached"]}


@exhaustive
def test_what_heat_had_lost_before_an_import_is_drift(world, someone):
    done(world.up(hot(NODE)))
    before = world.picture()
    someone.send("compute", "DELETE", "/servers/{server}")
    take_over(world)
    assert found(world) == {"attachment": ["deleted"], "server": ["deleted"]}
    done(repair(world))
    assert (world.picture().keys(), found(world)) == (before.keys(), {})


@exhaustive
def test_a_repair_keeps_the_size_that_a_group_has_scaled_to(world, someone):
    sizes = {"min_size": 1, "max_size": 3, "desired_capacity": 1, "resource": NET["net"]}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    resources = {
        "group": resource("OS::Heat::AutoScalingGroup", **sizes),
        "grow": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **step),
    }
    done(world.up(hot(resources)))
    serving.signal(world, "grow")
    members = [name for name in world.physical_ids() if name.startswith("group/")]
    assert (len(members), found(world)) == (2, {})
    someone.neutron("network", members[1], name="other")
    assert found(world) == {members[1]: ["name"]}
    done(repair(world))
    assert writes(world) == ["PUT /networks/ID"]


def served(world, resources, *tags):
    built = msgspec.structs.replace(goal_of(hot(resources)), tags=tags)
    done(world._run(world.start_up, built, Options(access=Access("user"))))


def patrolled(world, engines=1):
    """The reasons of the events that a round of checks has added."""

    async def command(process):
        setting = process.setting
        await patrol.one_round(setting.store, lambda _: setting, 60)
        await process.driver.finish(world.stack.id)

    last = world.events()[-1].id
    world.clock.time += 61
    for _ in range(engines - 1):
        world._start("engine", command)
    world._run(world._start, "engine", command)
    return [event.reason for event in world.events(last) if event.status.startswith("CHECK")]


def test_a_schedule_records_and_repairs_only_a_stack_that_opts_in(world, someone):
    served(world, NET)
    assert patrolled(world) == []
    someone.neutron("network", "net", name="other")
    assert patrolled(world) == ["Drift in net (name)"]
    assert (patrolled(world), world.writes) == ([], [])
    assert drift.last_check(world.store, world.stack.id).resources[0].name == "net"

    served(world, NET, patrol.OPT_IN)
    number = world.stack.operation.number
    assert patrolled(world, engines=3) == ["Drift in net (name)"]
    assert (writes(world), world.stack.operation.number) == (["PUT /networks/ID"], number + 1)
    assert (patrolled(world), world.stack.tags) == (["No drift"], (patrol.OPT_IN,))
    done(world.down())
    assert drift.last_check(world.store, world.stack.id) is None


@exhaustive
@pytest.mark.parametrize("harm", ["break_server", "rebuild", "add_volume"])
def test_an_unattended_repair_destroys_and_detaches_nothing(world, someone, harm):
    served(world, NODE, patrol.OPT_IN)
    getattr(someone, harm)()
    [reason] = patrolled(world)
    assert ("Not repaired" in reason, world.writes) == (True, [])


@exhaustive
def test_an_unattended_repair_makes_a_deleted_server_again(world, someone):
    served(world, NODE, patrol.OPT_IN)
    someone.send("compute", "DELETE", "/servers/{server}")
    patrolled(world)
    done(world.stack)
    assert found(world) == {}


@exhaustive
def test_an_unattended_repair_spares_a_server_that_fails_after_the_check(world, someone):
    resources = NET | {"server": server() | {"depends_on": "net"}}
    served(world, resources, patrol.OPT_IN)
    someone.neutron("network", "net", name="other")
    id = someone["server"]
    world.when("write", 1, lambda *_: someone.break_server())
    patrolled(world)
    assert world.stack.operation.status == "UPDATE_FAILED"
    assert list(world.cloud.tables["servers"]) == [id]


@exhaustive
def test_a_scheduled_repair_gives_way_to_an_update_that_comes_first(world, someone):
    served(world, NET, patrol.OPT_IN)
    someone.neutron("network", "net", name="other")
    new = goal({"net": resource("Net", name="new")})
    world.when("read", 3, lambda *_: world.start_up(new, Options(), plan_first=False))
    assert patrolled(world) == []
    assert world.stack.operation.repair is None
    assert someone.id_of("networks", "new") == someone["net"]
