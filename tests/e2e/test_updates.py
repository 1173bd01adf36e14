"""Updates and replacements, whole, failed or killed."""

import itertools

import pytest

from tests.support import faults
from tests.support.cli import KILLED
from tests.support.stack import SCENARIOS

LONG = pytest.mark.exhaustive


def scenario(name, *values):
    return pytest.param(SCENARIOS / name, *values, marks=[LONG, pytest.mark.shared], id=name)


@pytest.mark.parametrize(
    "template",
    ["on-port.yaml", scenario("server-with-port.yaml")],
)
def test_heat_1356084_a_new_server_takes_over_the_port(project, stack_of, template):
    stack = stack_of(template)
    stack.up()
    server = project.inventory().one("server")
    port = project.inventory().one("port", device_id=server["id"])

    for change in ({"image": "cirros-alt"}, {"image": "cirros-alt", "user_data": "two"}):
        stack.up(**change)
        now = project.inventory()
        previous, server = server, now.one("server", status="ACTIVE")
        assert list(now["server"]) == [server["id"]] != [previous["id"]]
        assert server["image"]["id"] == project.api.id_of("image", "/images", "cirros-alt")
        assert (
            now.one("port", device_id=server["id"], fixed_ips=port["fixed_ips"])["id"] == port["id"]
        )


def test_heat_1356084_a_refused_replacement_can_be_deleted(proxy, stack_of):
    stack = stack_of("on-port.yaml")
    stack.up()
    refusal = faults.answer(400, {"badRequest": {"code": 400, "message": "Not today."}})
    proxy.on("POST /servers", refusal, times=None)
    assert "Not today." in stack.up(user_data="two", status=1).output
    assert stack.status() == "UPDATE_FAILED"


def test_a_failure_after_a_replacement_rolls_back_only_if_asked(project, stack_of):
    stack = stack_of("on-port.yaml")
    stack.up()
    original = project.inventory().exact()
    stack.up("--rollback-on-failure", user_data="two", fail=True, status=1)
    assert stack.status() == "ROLLBACK_COMPLETE"
    assert project.inventory().exact() == original

    stack.up(user_data="two", fail=True, status=1)
    assert stack.status() == "UPDATE_FAILED"
    assert len(project.inventory()["server"]) == 2


def killed_at(nth, proxy, stack, **parameters):
    """Run an update. False if it ended well before its nth write."""
    proxy.reset()
    rule = proxy.on(None, faults.kill_after(stack), nth=nth)
    up = stack.up(status=None, **parameters)
    proxy.drain()
    proxy.reset()
    up.wait(KILLED if rule.calls else 0)
    return bool(rule.calls)


@pytest.mark.parametrize("template", [
    "root-volume.json",
    pytest.param("second-disk.yaml", marks=LONG),
    pytest.param("on-port.yaml", marks=LONG),
    scenario("boot-from-volume.json"),
])  # fmt: skip
def test_heat_1334514_resume_finishes_a_new_image_killed_anywhere(
    project, proxy, stack_of, template
):
    stack = stack_of(template)
    pictures = {}
    for image in ("cirros-alt", "cirros"):
        stack.down()
        stack.up(image=image)
        pictures[image] = project.inventory().picture()
    assert pictures["cirros"] != pictures["cirros-alt"]

    for nth, image in enumerate(itertools.cycle(pictures), 1):
        if not killed_at(nth, proxy, stack, image=image):
            break
        stack.resume()
        assert project.inventory().picture() == pictures[image], f"killed at write {nth}"
    assert nth > 3
    assert stack.status() == "UPDATE_COMPLETE"


@pytest.mark.parametrize("template", [
    "on-port.yaml",
    pytest.param("second-disk.yaml", marks=LONG),
    pytest.param("root-volume.json", marks=LONG),
    scenario("server-with-port.yaml"),
    scenario("boot-from-volume.json"),
])  # fmt: skip
def test_down_leaves_nothing_of_a_new_image_killed_anywhere(project, proxy, stack_of, template):
    before = project.inventory().exact()
    stack = stack_of(template)
    for nth in itertools.count(1):
        stack.up()
        if not killed_at(nth, proxy, stack, image="cirros-alt"):
            break
        stack.down()
        assert project.inventory().exact() == before, f"killed at write {nth}"
    assert nth > 3


CHANGED = {"image": "cirros-alt", "flavor": "m1.small", "label": "new", "size": 2, "open_port": 22}


@pytest.mark.quick
def test_an_update_in_place_gives_what_a_create_gives(project, stack_of):
    stack = stack_of("in-place.yaml")
    stack.up()
    first = project.inventory()
    stack.up(**CHANGED)
    updated = project.inventory()
    assert (updated - first).counts() == {"security_group_rule": 1}
    assert updated.one("server")["flavor"]["original_name"] == "m1.small"
    assert updated.one("volume")["size"] == 2

    stack.down()
    stack.up(**CHANGED)
    assert updated.picture() == project.inventory().picture()


def test_earlier_parameters_are_kept_only_with_existing(project, stack_of):
    def label_and_size():
        now = project.inventory()
        return now.one("server")["metadata"]["label"], now.one("volume")["size"]

    stack = stack_of("in-place.yaml")
    stack.up(label="new")
    stack.up("--existing", size=2)
    assert label_and_size() == ("new", 2)
    stack.start("up", "--existing", "-Psize=3", "--yes").wait()  # It keeps the template too.
    assert label_and_size() == ("new", 3)
    stack.up(size=3)
    assert label_and_size() == ("old", 3)


def test_a_plan_names_what_forces_a_replacement_and_changes_nothing(proxy, cli, stack_of):
    stack = stack_of("on-port.yaml")
    stack.up()
    proxy.reset()
    plan = cli.run("plan", "web", *stack.goal(flavor="m1.small")).stdout
    assert [word for word in ("replace", "flavor", "m1.tiny", "m1.small") if word not in plan] == []
    assert proxy.writes == []


def test_f1_a_killed_resize_is_resumed_and_the_next_update_works(project, proxy, cli, stack_of):
    def flavor():
        return project.inventory().one("server", status="ACTIVE")["flavor"]["original_name"]

    stack = stack_of("in-place.yaml")
    stack.up()
    proxy.on("POST /servers/ID/action resize", faults.kill_after(stack))
    stack.up(flavor="m1.small", status=KILLED)
    cli.run("resume")
    assert flavor() == "m1.small"
    stack.up()
    assert flavor() == "m1.tiny"
    assert [r for r in stack.show()["resources"] if not r["status"].endswith("COMPLETE")] == []


def test_f11_a_fixed_address_moves_to_the_new_port_and_back(project, stack_of):
    before = project.inventory()
    stack = stack_of("fixed-address.yaml")
    stack.up()
    first = project.inventory()
    stack.up(round="second")
    second = project.inventory()
    port = (second - first).one("port", device_id=first.one("server")["id"])
    assert [fixed["ip_address"] for fixed in port["fixed_ips"]] == ["10.0.9.9"]
    assert (second - before).counts() == {"server": 1, "port": 1}

    stack.up("--rollback-on-failure", round="third", fail=True, status=1)
    assert stack.status() == "ROLLBACK_COMPLETE"
    assert project.inventory().exact() == second.exact()


def test_f12_a_root_volume_is_not_lost_with_its_server(project, stack_of):
    stack = stack_of("root-volume.json")
    stack.up(ephemeral="true")
    first = project.inventory()
    up = stack.up(ephemeral="true", greeting="goodbye", status=None)
    now = project.inventory()
    assert list(now["volume"]) == list(first["volume"])
    if up.status == 0:
        assert now.one("server")["id"] != first.one("server")["id"]
        assert now.picture() == first.picture()
    else:
        assert now.exact() == first.exact()


def test_f13_a_port_deleted_behind_the_stack_can_be_replaced(project, stack_of):
    stack = stack_of("fixed-address.yaml")
    stack.up()
    first = project.inventory()
    server_id = first.one("server")["id"]
    project.admin.delete("network", f"/ports/{first.one('port', device_id=server_id)['id']}")
    stack.up(round="second")
    now = project.inventory()
    assert (now - first).one("port")["device_id"] == server_id
    assert now.picture() == first.picture()
