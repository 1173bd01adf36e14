"""Nested templates and groups, built, grown, shrunk and deleted while things go wrong."""

import pytest

from tests.support import faults
from tests.support.cli import KILLED
from tests.support.stack import SCENARIOS

pytestmark = pytest.mark.shared

SMALL, LARGE = {"web_count": 1, "app_count": 1}, {"web_count": 2, "app_count": 2}
GROWTH = (
    *("POST /ports", "POST /volumes", "POST /servers"),
    "POST /servers/ID/os-volume_attachments",
)


def assert_machines(project, before, count):
    built = project.inventory() - before
    assert built.counts() == {
        **{"server": count, "volume": count, "port": count + 1},
        **{"network": 1, "subnet": 1, "router": 1, "floatingip": 1},
        **{"security_group": 1, "security_group_rule": 4},
    }
    held = [each["server_id"] for v in built["volume"].values() for each in v["attachments"]]
    plugged = [port["device_id"] for port in built["port"].values()]
    assert sorted(held) == sorted(built["server"])
    assert sorted(plugged) == sorted([*built["server"], *built["router"]])
    assert built["port"][built.one("floatingip")["port_id"]]["device_id"] in built["server"]


def under_kills(proxy, stack, command, every):
    """Runs the command again and again, killed after every so many writes. Returns the kills."""
    kills = 0
    while True:
        proxy.reset()
        proxy.on(None, faults.kill_after(stack), nth=every)
        process = command(status=None)
        proxy.drain()
        if process.status != KILLED:
            proxy.reset()
            process.wait(0)
            return kills
        kills += 1


@pytest.mark.parametrize("every", [4, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_three_tiers_build_grow_shrink_and_delete_under_kills(project, proxy, stack_of, every):
    before = project.inventory()
    stack = stack_of(SCENARIOS / "three-tier.yaml")

    def reach(size):
        return under_kills(proxy, stack, lambda **how: stack.up(**size, **how), every)

    assert reach(SMALL)
    assert_machines(project, before, 3)
    small = project.inventory().exact()
    assert reach(LARGE)
    assert_machines(project, before, 5)
    assert len(stack.show()["outputs"]["app_addresses"]) == 2
    assert reach(SMALL)
    assert project.inventory().exact() == small
    assert under_kills(proxy, stack, stack.down, every)
    assert project.inventory().exact() == before.exact()


def cancel_at(label, proxy, stack, size):
    proxy.reset()
    proxy.on(label, hold := faults.Hold(after=True))
    up = stack.start_up(**size)
    hold.wait(up)
    cancel = stack.redirect("ROLLBACK", "cancel")
    hold.release()
    return up.wait(None).status, cancel.wait(None).status


@pytest.mark.exhaustive
def test_three_tiers_are_restored_by_a_cancel_until_the_commit(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of(SCENARIOS / "three-tier.yaml")
    assert cancel_at("POST /servers", proxy, stack, SMALL) == (1, 0)
    assert project.inventory().exact() == before.exact()

    stack.up(**SMALL)
    small = project.inventory().exact()
    for label in GROWTH:
        assert cancel_at(label, proxy, stack, LARGE) == (1, 0), label
        assert project.inventory().exact() == small, label

    stack.up(**LARGE)
    assert cancel_at(None, proxy, stack, SMALL) == (0, 1)  # Shrinking is all clean-up.
    assert project.inventory().exact() == small


@pytest.mark.exhaustive
def test_three_tiers_at_full_size(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of(SCENARIOS / "three-tier.yaml")
    stack.up()
    assert_machines(project, before, 10)
    proxy.reset()
    stack.up()
    assert proxy.writes == []
