"""SIGKILL while a stack is created or deleted. The same command again must finish the job."""

import signal

import pytest

from tests.support import faults
from tests.support.cli import KILLED

SHARDS = 3


def repeat_until_done(proxy, command):
    """Run the command again after each kill. Returns how often it was killed."""
    kills = 0
    while (process := command()).status == KILLED:
        proxy.drain()
        kills += 1
    process.wait(0)
    return kills


@pytest.mark.quick
def test_one_run_is_killed_after_each_of_its_writes(undisturbed, project, proxy, stack_of):
    before = project.inventory().exact()
    stack = stack_of("one-of-each.yaml")

    for label, count in undisturbed.creating.items():
        proxy.on(label, faults.kill_after(stack), times=count)
    assert repeat_until_done(proxy, lambda: stack.up(status=None)) >= 5
    assert project.inventory().picture() == undisturbed.picture

    proxy.reset()
    for label, count in undisturbed.deleting.items():
        proxy.on(label, faults.kill_after(stack), times=count)
    assert repeat_until_done(proxy, lambda: stack.down(status=None)) >= 5
    assert project.inventory().exact() == before


def points(writes):
    return [(label, nth) for label, count in sorted(writes.items()) for nth in range(1, count + 1)]


@pytest.mark.exhaustive
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize(
    "kill", [faults.kill_after, pytest.param(faults.kill_before, marks=pytest.mark.local)]
)
def test_a_kill_at_any_one_write(undisturbed, project, proxy, stack_of, kill, shard):
    before = project.inventory().exact()
    stack = stack_of("one-of-each.yaml")

    def kill_and_repeat(command, remaining):
        point = remaining.pop() if remaining else None
        if point:
            proxy.reset()
            proxy.on(point[0], kill(stack), nth=point[1])
            command(status=KILLED)
            proxy.drain()
        command()
        return point

    creating = points(undisturbed.creating)[shard::SHARDS]
    deleting = points(undisturbed.deleting)[shard::SHARDS]
    while creating or deleting:
        point = kill_and_repeat(stack.up, creating)
        assert project.inventory().picture() == undisturbed.picture, point
        point = kill_and_repeat(stack.down, deleting)
        assert project.inventory().exact() == before, point


def test_f7_a_server_whose_id_was_never_saved_is_found(project, proxy, stack_of):
    stack = stack_of("on-network.yaml")
    proxy.on("POST /servers", faults.kill_after(stack))
    stack.up(status=KILLED)
    first = project.inventory().one("server")["id"]
    stack.up()
    assert list(project.inventory()["server"]) == [first]
    assert [resource["physical_id"] for resource in stack.show()["resources"]] == [first]


def test_down_finds_a_server_whose_id_was_never_saved(project, proxy, stack_of):
    stack = stack_of("on-network.yaml")
    proxy.on("POST /servers", faults.kill_after(stack))
    stack.up(status=KILLED)
    assert project.inventory()["server"]
    stack.down()
    assert not project.inventory()["server"]


def test_ctrl_c_stops_and_says_how_to_go_on(project, proxy, stack_of):
    stack = stack_of("on-port.yaml")
    proxy.on("POST /ports", hold := faults.Hold(after=True))
    before = project.inventory()
    up = stack.start_up()
    hold.wait(up)
    up.send_signal(signal.SIGINT)
    hold.release()
    assert up.wait(None).status != 0
    assert "heatproof resume" in up.output
    stack.resume()
    assert (project.inventory() - before).counts() == {"server": 1, "port": 1}
