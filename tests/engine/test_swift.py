"""Containers, and the guests that talk to their stack through Swift. No stack has an address."""

import json
import re
from base64 import b64decode

import pytest

from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, hot, ref, resource, server
from tests.simulation.guests import heat, waiting

exhaustive = pytest.mark.exhaustive


class Swift:
    """Someone else in the project, and any guest."""

    def __init__(self, world):
        self.world, self.applied = world, []
        self.root = f"/object-store/v1/AUTH_{world.place.project_id}"
        world.api("GET", "/network/v2.0/networks")

    def send(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["X-Auth-Token"] = next(iter(self.world.cloud.tables["tokens"]))
        return self.world.cloud.handle(method, self.root + path, headers, body)

    def containers(self):
        rows = self.world.cloud.tables["swift_containers"].values()
        return {row["name"]: row["headers"] for row in rows}

    def objects(self):
        return sorted(row["name"] for row in self.world.cloud.tables["swift_objects"].values())

    def as_guest(self, method, url, body=None):
        body = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        response = self.world.cloud.handle(method, url, {}, body)
        assert response.status < 300, response.body
        return response

    def guest_url(self):
        [user_data] = [row["user_data"] for row in self.world.cloud.tables["servers"].values()]
        return b64decode(user_data).decode()

    def signal_in(self, delay_s, body):
        self.world.clock.after(delay_s, lambda: self.as_guest("PUT", self.guest_url(), body))

    def run_agent(self, for_s=40):
        for second in range(1, for_s):
            self.world.clock.after(second, self._poll)

    def _poll(self):
        for row in list(self.world.cloud.tables["servers"].values()):
            url = re.search(r'"metadata_url": "(.*?)"', b64decode(row["user_data"]).decode())[1]
            reply = self.world.cloud.handle("GET", url, {})
            for config in json.loads(reply.body)["deployments"] if reply.status == 200 else ():
                given = {each["name"]: each["value"] for each in config["inputs"]}
                if config["id"] not in [id for id, _ in self.applied]:
                    self.applied.append((config["id"], f"{given['deploy_action']} {given['v']}"))
                    answer = {"result": given["v"].upper(), "deploy_status_code": 0}
                    self.as_guest(given["deploy_signal_verb"], given["deploy_signal_id"], answer)


@pytest.fixture
def swift(world):
    return Swift(world)


def container(**properties):
    return hot({"it": resource("OS::Swift::Container", **properties)})


def fails(world, template, reason, **faults):
    try:
        said = world.up(template, **faults).operation.reason
    except HeatproofError as refusal:
        said = str(refusal)
    assert reason in said


def test_a_container_has_heats_attributes_and_keeps_its_objects_through_an_update(world, swift):
    template = container(name="a b?é", **{"X-Account-Meta": {"Owner": "me"}})
    names = ("DomainName", "WebsiteURL", "RootURL", "ObjectCount", "BytesUsed", "HeadContainer")
    template["outputs"] = {name: {"value": attr("it", name)} for name in names}
    done(world.up(template))
    assert swift.send("PUT", "/a%20b%3F%C3%A9/x", b"12345").status == 201
    template["resources"]["it"]["properties"]["X-Container-Read"] = " .referrer: * , .rlistings"
    shown = done(world.up(template))
    root = f"http://cloud.test{swift.root}"
    assert [shown[name] for name in names[:5]] == [
        *("cloud.test", f"{root}/a%20b%3F%C3%A9", root, "1", "5")
    ]
    assert shown["HeadContainer"]["x-container-read"] == ".r:*,.rlistings"
    assert "heatproof" not in str(shown)
    assert swift.as_guest("GET", shown["WebsiteURL"] + "/x").body == b"12345"
    assert swift.send("HEAD", "").headers["X-Account-Meta-Owner"] == "me"


def test_objects_are_deleted_only_if_the_template_says_so(world, swift):
    world.up(container(name="c"))
    swift.send("PUT", "/old")
    swift.send("POST", "/c", X_Versions_Location="old")
    for name in ("a", "a", "x/../y", "z//", "%2E%2E"):
        assert swift.send("PUT", f"/c/{name}", b"1").status == 201
    assert "container c is not empty" in world.down().operation.reason
    assert len(swift.objects()) == 5
    done(world.up(container(name="c", PurgeOnDelete=True)))
    done(world.down())
    assert list(swift.containers()) == ["old"] and len(swift.objects()) == 1


@pytest.mark.parametrize("when", ["before", "after a lost request", "after the look", "later"])
def test_a_container_that_someone_else_made_is_left_as_it_is(world, swift, when):
    def make(*_):
        assert swift.send("PUT", "/c", X_Container_Meta_Owner="them").status == 201
        swift.send("PUT", "/c/theirs", b"1")

    template = container(name="c", PurgeOnDelete=True, **{"X-Container-Read": ".r:*"})
    if when == "before":
        make()
    elif when == "later":
        done(world.up(template))
        swift.send("DELETE", "/c")
        make()
    else:
        world.when("write", 1, make)
    mishaps = {1: "lost request"} if when == "after a lost request" else {}
    fails(world, template, "exists already, and is not this stack's", mishaps=mishaps)
    if world.stack:
        done(world.down())
    assert swift.containers() == {"c": {"x-container-meta-owner": "them"}}
    assert swift.objects() == ["theirs"]


def test_a_container_that_lands_after_its_stack_has_gone_is_swept(world, swift):
    world.up(container(name="c"), kill_at_write=1, mishaps={1: "lost request"})
    [call] = world.writes
    done(world.down())
    assert world.cloud.handle(call.method, call.path, call.headers, call.body).status == 201
    world.resume()
    assert swift.containers() == {}


def test_a_container_may_share_its_name_with_a_network(world):
    box = resource("OS::Swift::Container", name="private")
    done(world.up(hot({"it": box, "vm": server() | {"depends_on": "it"}})))


@pytest.mark.parametrize(
    ("properties", "reason"),
    [
        ({"name": "a/b"}, "slash"),
        ({"X-Container-Meta": {"a": "b\r\nX-Container-Read: .r:*"}}, "line break"),
        ({"X-Container-Meta": {"a: b": "c"}}, "header's name"),
        ({"X-Container-Write": ".r:*"}, "Referrers not allowed in write ACL"),
    ],
)
@exhaustive
def test_what_swift_cannot_take_is_refused(world, properties, reason):
    fails(world, container(**properties), reason)


def signalled(count=1, timeout=600):
    resources = {
        "handle": heat("SwiftSignalHandle"),
        "vm": server(user_data=attr("handle", "endpoint")),
        "wait": heat("SwiftSignal", handle=ref("handle"), count=count, timeout=timeout),
    }
    return hot(resources, {"data": attr("wait", "data")})


@pytest.mark.parametrize("killed", [False, pytest.param(True, marks=exhaustive)])
def test_each_signal_counts_once(world, swift, killed):
    if killed:
        world.clock.after(15, world.kill_all)
    for delay_s, body in enumerate([{"id": "a"}, {"id": "a", "data": "A"}, b"", b""], 1):
        swift.signal_in(10 * delay_s, body)
    started = world.clock.time
    assert world.up(signalled(count=3)).operation.running is killed
    assert json.loads(done(world.resume())["data"]) == {"a": "A", "2": None, "3": None}
    assert world.clock.time >= started + 40
    done(world.up(signalled(count=3)))
    assert world.writes == []
    assert not any("temp_url_sig" in event.reason for event in world.events())
    done(world.down())
    assert swift.containers() == {}


@exhaustive
def test_a_timeout_or_a_bad_signal_fails_one_operation(world, swift):
    template = signalled(count=2, timeout=60)
    swift.signal_in(5, {"reason": "first"})
    fails(world, template, "SwiftSignalTimeout: 1 of 2 received - first")
    for body, reason in [
        ({"status": "FAILURE", "reason": "no disk"}, "SwiftSignalFailure: no disk"),
        ({"status": "BOO"}, "Unknown status: BOO"),
        (b"[1", "Failed to parse JSON data"),
    ]:
        swift.signal_in(5, body)
        fails(world, template, reason)
    swift.signal_in(5, {})
    done(world.up(template))


def test_a_signal_needs_a_handle_of_its_own_stack(world):
    wait = heat("SwiftSignal", handle="http://other.test/v1/AUTH_x/c/signal?a=b", timeout=5)
    fails(world, hot({"wait": wait}), "not a valid SwiftSignalHandle")


@exhaustive
def test_a_wait_condition_is_signalled_through_swift(world, swift):
    resources = waiting(count=2, signal_transport="TEMP_URL_SIGNAL")
    resources["vm"] = server(user_data=attr("handle", "signal"))

    def signal(data):
        swift.as_guest("PUT", json.loads(swift.guest_url())["alarm_url"], {"data": data})

    world.clock.after(5, signal, "a")
    world.clock.after(9, signal, "b")
    shown = done(world.up(hot(resources, {"data": attr("wait", "data")})))
    assert json.loads(shown["data"]) == {"1": "a", "2": "b"}
    done(world.down())
    assert swift.containers() == {}


def deployed(*values, **vm):
    vm |= {"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "POLL_TEMP_URL"}
    slots = {"inputs": [{"name": "v"}], "outputs": [{"name": "result"}]}
    resources = {"vm": server(**vm), "config": heat("SoftwareConfig", config="run", **slots)}
    common = {"server": ref("vm"), "config": ref("config"), "signal_transport": "TEMP_URL_SIGNAL"}
    common["actions"] = ["CREATE", "UPDATE", "DELETE"]
    for number, value in enumerate(values):
        resources[f"d{number}"] = heat("SoftwareDeployment", **common, input_values={"v": value})
    return hot(resources, {"result": attr("d0", "result")})


@pytest.mark.parametrize("kill", [None, *(pytest.param(n, marks=exhaustive) for n in range(1, 9))])
def test_deployments_run_through_swift_alone(world, swift, kill):
    def run(command, *arguments):
        swift.run_agent()
        stack = command(*arguments, kill_at_write=kill)
        swift.run_agent()
        return done(world.resume() if stack.operation.running else stack)

    assert run(world.up, deployed("a", "b")) == {"result": "A"}
    assert run(world.up, deployed("c")) == {"result": "C"}
    [feed] = [name for name in swift.containers() if "-vm-" in name]
    assert len(json.loads(swift.send("GET", f"/{feed}/metadata").body)["deployments"]) == 1
    run(world.down)
    actions = ["CREATE a", "CREATE b", "DELETE b", "DELETE c", "UPDATE c"]
    assert sorted(action for _, action in swift.applied) == actions
    assert swift.containers() == {}


@exhaustive
@pytest.mark.parametrize(
    "change",
    [
        {"deployment_swift_data": {"object": "new"}},
        {"software_config_transport": "POLL_SERVER_CFN"},
    ],
)
def test_a_guest_keeps_the_place_that_it_polls_until_it_is_replaced(world, swift, change):
    def polling(**vm):
        given = {"software_config_transport": "POLL_TEMP_URL", **vm}
        return hot({"vm": server(user_data_format="SOFTWARE_CONFIG", **given)})

    done(world.up(polling()))
    done(world.up(polling(name="renamed", deployment_swift_data={"object": "metadata"})))
    with pytest.raises(HeatproofError, match="would not learn of another place"):
        world.up(polling(**change))
    assert swift.objects() == ["metadata"]
    done(world.up(polling(user_data="new", **change)))
    assert "metadata" not in swift.objects()


@exhaustive
def test_a_named_feed_passes_to_the_servers_successor(world, swift):
    where = {"deployment_swift_data": {"container": "feed", "object": "my/vm"}}
    for user_data in ("a", "b"):
        swift.run_agent()
        assert done(world.up(deployed("a", user_data=user_data, **where))) == {"result": "A"}
        assert "my/vm" in swift.objects() and "feed" in swift.containers()
    assert [action for _, action in swift.applied][:2] == ["CREATE a", "CREATE a"]


@pytest.mark.parametrize("where", ["X-Container-Meta", "X-Account-Meta"])
def test_a_key_for_temporary_urls_stays_out_of_plans(world, where):
    for key in ("sesame-1", "sesame-2"):
        done(world.up(container(**{where: {"Temp-URL-Key": key}})))
        assert where in repr(world.plan) and "sesame" not in repr(world.plan)


@exhaustive
def test_a_successor_does_not_find_its_predecessors_deployments(world, swift):
    def at_boot(*_):
        found.extend(json.loads(swift.send("GET", "/feed/metadata").body)["deployments"])

    where, found = {"deployment_swift_data": {"container": "feed"}}, []
    swift.run_agent()
    done(world.up(deployed("a", **where)))
    world.when("write", 1, at_boot, only=lambda call: call.path.endswith("/servers"))
    done(world.up(hot({"vm": deployed(user_data="new", **where)["resources"]["vm"]})))
    at_boot()
    assert found == []


@exhaustive
def test_a_feeds_name_cannot_reach_into_another_container(world, swift):
    swift.send("PUT", "/theirs")
    where = {"deployment_swift_data": {"container": "theirs/feed"}}
    assert "cannot hold a slash" in world.up(deployed("a", **where)).operation.reason
    assert swift.objects() == []
