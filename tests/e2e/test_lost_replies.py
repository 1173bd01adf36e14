"""Writes with an unknown outcome. The F numbers are those of docs/testing.md."""

import time

import pytest

from tests.support import faults

ROUTED = {"network": 1, "subnet": 1, "port": 2, "floatingip": 1}


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(faults.lose_reply, id="lost reply"),
        pytest.param(faults.error_after, id="500 after"),
        pytest.param(faults.lose_request, id="lost request", marks=pytest.mark.exhaustive),
        pytest.param(faults.error_before, id="500 before", marks=pytest.mark.exhaustive),
        pytest.param(faults.garble_reply, id="garbled reply", marks=pytest.mark.exhaustive),
    ],
)
def test_a_fault_at_every_write_changes_nothing(undisturbed, project, proxy, stack_of, fault):
    before = project.inventory().exact()
    stack = stack_of("one-of-each.yaml")

    rules = [proxy.on(label, fault) for label in undisturbed.creating]
    stack.up()
    assert project.inventory().picture() == undisturbed.picture

    rules += [proxy.on(label, fault) for label in undisturbed.deleting]
    stack.down()
    assert project.inventory().exact() == before
    assert all(rule.calls for rule in rules)


def arrive_with_the_retry(proxy, label):
    """The first request is delayed until just before the second, which then meets its twin."""
    late = faults.Late()

    def both(call):
        late.deliver()
        return call.forward()

    proxy.on(label, late)
    return proxy.on(label, both)


def test_creates_that_arrive_late_leave_no_twins(undisturbed, project, proxy, stack_of):
    creates = [label for label in undisturbed.creating if label.startswith("POST")]
    rules = [arrive_with_the_retry(proxy, label) for label in creates]
    stack_of("one-of-each.yaml").up()
    assert all(rule.calls for rule in rules)
    assert project.inventory().picture() == undisturbed.picture


def test_a_reply_that_outlasts_the_timeout_gives_one_object(project, proxy, cli, stack_of):
    stack = stack_of("on-network.yaml")
    proxy.on("POST /servers", hold := faults.Hold(after=True))
    cli.environment["OS_API_TIMEOUT"] = "3" if project.cloud.name == "local" else "15"
    stack.up()
    hold.release()
    project.inventory().one("server", status="ACTIVE")


def test_a_twin_that_arrives_after_the_delete_is_swept(project, proxy, cli, stack_of):
    before = project.inventory()
    stack = stack_of("routed.yaml")
    proxy.on("POST /networks", late := faults.Late())
    stack.up()
    stack.down()
    assert late.deliver().status == 201
    cli.run("resume")
    assert project.inventory().exact() == before.exact()


def test_f8_an_unrecorded_create_is_recognised_and_kept(project, proxy, stack_of):
    before, label = project.inventory(), "POST /floatingips"
    proxy.on(label, faults.lose_reply)
    stack_of("routed.yaml").up()
    assert (project.inventory() - before).counts() == ROUTED
    assert [call.status for call in proxy.writes if call.label == label] == [201]


@pytest.mark.local  # The reference cloud has no Octavia.
@pytest.mark.parametrize("retries", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_f9_a_pool_member_whose_post_answers_500_is_kept(project, proxy, stack_of, retries):
    """With `retries`, the member shows in no list until the POST has been sent again."""
    members = "/lbaas/pools/ID/members"

    def posts():
        return [call.status for call in proxy.writes if call.label == f"POST {members}"]

    def listing(call):
        hidden = retries and posts() == [201]
        return faults.answer(200, {"members": []})(call) if hidden else call.forward()

    proxy.on(f"POST {members}", faults.error_after)
    proxy.on(f"GET {members}", listing, times=None)
    (stack := stack_of("pool-member.yaml")).up()
    ids = {each["name"]: each["physical_id"] for each in stack.show()["resources"]}
    held = project.api.get("load-balancer", members.replace("ID", ids["pool"]))["members"]
    assert [each["id"] for each in held] == [ids["member"]]
    assert stack.status() == "CREATE_COMPLETE"
    assert posts() == [201, 409][: 1 + retries]
    assert [call.label for call in proxy.writes if call.method == "DELETE"] == []


def test_f10_look_alikes_are_never_touched(project, proxy, stack_of):
    api = project.api
    api.create("network", "/networks", name="alike")
    api.create("network", "/routers", name="alike")
    api.create("network", "/security-groups", name="alike", description="alike")
    api.create("network", "/floatingips", floating_network_id=project.cloud.public_network_id)
    api.create("compute", "/os-server-groups", name="alike", policies=["affinity"])
    port = api.create("network", "/ports", name="alike", network_id=project.network["id"])
    volume = api.create("volume", "/volumes", name="alike", size=1)
    server = api.create(
        "compute",
        "/servers",
        name="alike",
        imageRef=api.id_of("image", "/images", "cirros"),
        flavorRef=api.id_of("compute", "/flavors", "m1.tiny"),
        networks=[{"port": port["id"]}],
    )
    api.wait_for_status("compute", f"/servers/{server['id']}", "ACTIVE")
    api.wait_for_status("volume", f"/volumes/{volume['id']}", "available")
    theirs = project.inventory()

    collections = "networks routers security-groups floatingips os-server-groups ports volumes"
    rules = [proxy.on(f"POST /{c}", faults.lose_request) for c in [*collections.split(), "servers"]]
    stack = stack_of("named.yaml")
    stack.up()
    ours = (project.inventory() - theirs).counts()
    stack.down()

    del ours["security_group_rule"]
    assert list(ours.values()) == [1] * len(rules)
    assert all(rule.calls for rule in rules)
    assert not [call for call in proxy.writes if any(i in call.path for i in theirs.ids())]


def test_a_keypair_of_the_same_name_is_not_adopted(proxy, stack_of):
    proxy.on("POST /os-keypairs", faults.lose_request)
    assert "sample" in stack_of("keypair.yaml").up(status=1).output


def test_f3_an_enormous_error_is_shortened(proxy, stack_of):
    body = {"badRequest": {"code": 400, "message": "Nova says no. " + "x" * 70_000}}
    proxy.on("POST /servers", faults.answer(400, body), times=None)
    stack = stack_of("on-port.yaml")
    assert len(stack.up(status=1).output) < 10_000
    shown = stack.show()
    assert shown["status"] == "CREATE_FAILED"
    assert "Nova says no." in shown["status_reason"]
    assert len(shown["status_reason"]) < 2000


@pytest.mark.local
def test_f5_a_soft_deleted_server_gives_up_its_volume(cloud, project, stack_of):
    stack = stack_of("second-disk.yaml")
    stack.up()
    server = project.inventory().one("server")
    with cloud.soft_delete():
        stack.down()
    assert project.api.request("compute", "GET", f"/servers/{server['id']}").status == 404
    assert not project.inventory()["volume"]


@pytest.mark.parametrize(
    "slow", [r"PUT .*add_router_interface|DELETE /floatingips/ID", "POST /subnets"]
)
def test_f6_the_interface_comes_first_and_goes_last(proxy, stack_of, slow):
    def dawdle(call):
        time.sleep(0.5)  # Time for a step that should have waited to overtake this one.
        return call.forward()

    proxy.on(slow, dawdle, times=None)
    stack = stack_of("routed.yaml")
    stack.up()
    stack.down()
    assert [call for call in proxy.writes if call.status >= 400] == []


def test_f14_an_expired_token_is_replaced(project, proxy, stack_of):
    expired = set()

    def check_token(call):
        token = call.headers.get("X-Auth-Token")
        if call.label == "POST /servers" and not expired:
            expired.add(token)
        return faults.unauthorized(call) if token in expired else call.forward()

    proxy.on(".*", check_token, times=None)
    stack_of("on-port.yaml").up()
    project.inventory().one("server", status="ACTIVE")
    assert [call.label for call in proxy.calls].count("POST /auth/tokens") == 2


def test_a_proxys_404_does_not_pass_for_a_deleted_object(project, proxy, stack_of):
    stack = stack_of("on-network.yaml")
    stack.up()
    page = faults.answer(404, "<html><h1>404 Not Found</h1></html>")
    rule = proxy.on("DELETE /servers/ID", page)
    proxy.on("GET /servers/ID", page, times=2)
    stack.down()
    assert rule.calls
    assert not project.inventory()["server"]
