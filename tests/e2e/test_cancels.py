"""Cancels and other changes of mind in the middle of an operation."""

import itertools
import re

import pytest

from tests.support import faults, wait_for
from tests.support.cli import KILLED
from tests.support.stack import SCENARIOS

LONG, QUICK, SHARED = pytest.mark.exhaustive, pytest.mark.quick, pytest.mark.shared
BIGGER, MOVED = {"flavor": "m1.small"}, {"network": "other"}
CLEAN_UP = r"DELETE /(servers|ports)/ID"


def updates(*marks_of_our_own):
    """MOS 1570825 is the new flavor, in both forms of template. Heat 1693495 is the move."""
    ours = [("on-port.yaml", BIGGER), ("on-network.yaml", BIGGER), ("on-network.yaml", MOVED)]
    theirs = [
        (SCENARIOS / "server-with-port.yaml", BIGGER),
        (SCENARIOS / "server-on-network.yaml", BIGGER),
        (SCENARIOS / "server-on-network.yaml", MOVED),
    ]
    return pytest.mark.parametrize(
        ("template", "change"),
        [pytest.param(*case, marks=marks_of_our_own) for case in ours]
        + [pytest.param(*case, marks=[LONG, SHARED]) for case in theirs],
        ids=lambda value: "-".join(value) if isinstance(value, dict) else str(value).split("/")[-1],
    )


@pytest.fixture
def built(project, stack_of):
    """Builds a template in a project that has a second network to move to."""
    project.add_subnet(
        project.api.create("network", "/networks", name="other"), "other", "10.2.0.0/24"
    )

    def build(template):
        stack = stack_of(template)
        stack.up()
        return stack

    return build


def cancel_at(pattern, nth, proxy, stack, change, kill_at=None):
    """Cancel an update while the reply to one write is held back.

    With `kill_at`, both commands are killed at that write of the rollback, if it has so many.
    Returns the held write's label, and the ended `up` and `cancel`.
    """
    proxy.reset()
    held = proxy.on(pattern, hold := faults.Hold(after=True), nth=nth)
    up = stack.start_up(**change)
    hold.wait(up)
    if kill_at:
        proxy.on(None, faults.kill_after(stack), nth=kill_at)
    cancel = stack.redirect("ROLLBACK", "cancel")
    hold.release()
    up.wait(None)
    cancel.wait(None)
    proxy.drain()
    proxy.reset()
    return held.calls[0].label, up, cancel


@updates()
def test_a_cancel_at_every_write_restores_the_original(project, proxy, built, template, change):
    stack = built(template)
    original = project.inventory()
    for nth in itertools.count(1):
        label, up, cancel = cancel_at(None, nth, proxy, stack, change)
        if re.fullmatch(CLEAN_UP, label):
            break
        assert (up.status, cancel.status) == (1, 0), label
        assert stack.status() == "ROLLBACK_COMPLETE", label
        assert project.inventory().exact() == original.exact(), label

    # Clean-up comes after the commit, and then it is too late.
    assert nth > 2
    assert (up.status, cancel.status) == (0, 1)
    assert "already applied" in cancel.output
    assert stack.status() == "UPDATE_COMPLETE"
    assert project.inventory().counts() == original.counts()
    assert project.inventory().exact() != original.exact()


@pytest.mark.parametrize("template", [
    pytest.param("on-port.yaml", marks=QUICK),
    pytest.param("on-network.yaml", marks=LONG),
    pytest.param(SCENARIOS / "server-with-port.yaml", marks=[LONG, SHARED]),
    pytest.param(SCENARIOS / "server-on-network.yaml", marks=[LONG, SHARED]),
])  # fmt: skip
def test_mos_1570825_a_cancel_during_build_restores_the_original(
    cloud, project, proxy, built, template
):
    stack = built(template)
    original = project.inventory()
    # The cancel's login is held, so that it is ready to act the moment the server is in BUILD.
    proxy.on("POST /servers", boot := faults.Hold())
    up = stack.start_up(**BIGGER)
    boot.wait(up)
    proxy.on("POST /auth/tokens", login := faults.Hold(after=True))
    cancel = stack.start("cancel")
    login.wait(cancel)
    with cloud.delay(3 if cloud.name == "local" else 10):
        boot.release()
        wait_for(lambda: project.api.list("compute", "/servers", status="BUILD"), "BUILD")
        login.release()
        cancel.wait(0)
    up.wait(1)
    assert stack.status() == "ROLLBACK_COMPLETE"
    assert project.inventory().exact() == original.exact()


def kill_the_rollback_at_every_write(project, proxy, stack, change, pattern, nth):
    """Returns how many writes the rollback had, or None if the cancel came too late."""
    original = project.inventory().exact()
    kill_at = 1
    while True:
        label, up, cancel = cancel_at(pattern, nth, proxy, stack, change, kill_at)
        if re.fullmatch(CLEAN_UP, label):
            return None
        killed = KILLED in (up.status, cancel.status)
        if killed:
            stack.resume()
        where = f"cancelled at {label}, killed at write {kill_at} of the rollback"
        assert stack.status() == "ROLLBACK_COMPLETE", where
        assert project.inventory().exact() == original, where
        if not killed:
            return kill_at - 1
        kill_at += 1


@pytest.mark.parametrize(("template", "change", "last_write"), [
    ("on-port.yaml", BIGGER, "POST /servers"),
    ("on-network.yaml", MOVED, "POST /servers/ID/os-interface"),
], ids=["replacement", "move"])  # fmt: skip
def test_a_kill_in_the_longest_rollback_changes_nothing(
    project, proxy, built, template, change, last_write
):
    stack = built(template)
    assert kill_the_rollback_at_every_write(project, proxy, stack, change, last_write, 1) >= 2


@updates(LONG)
def test_a_kill_in_any_rollback_changes_nothing(project, proxy, built, template, change):
    stack = built(template)
    nth = 1
    while kill_the_rollback_at_every_write(project, proxy, stack, change, None, nth) is not None:
        nth += 1
    assert nth > 2


def test_f2_an_update_works_after_a_cancel_that_came_before_the_replacement(
    project, proxy, stack_of
):
    stack = stack_of("on-port.yaml")
    stack.up()
    original = project.inventory()
    cancel_at("DELETE /servers/ID/os-interface/ID", 1, proxy, stack, BIGGER)
    assert project.inventory().exact() == original.exact()
    stack.up(**BIGGER)
    assert project.inventory().one("server")["flavor"]["original_name"] == "m1.small"


def test_a_cancel_runs_the_engine_itself_if_none_is_alive(project, proxy, stack_of):
    stack = stack_of("on-port.yaml")
    stack.up()
    original = project.inventory()
    proxy.on("POST /servers", faults.kill_after(stack))
    stack.up(**BIGGER, status=KILLED)
    stack.start("cancel").wait()
    assert project.inventory().exact() == original.exact()


def test_a_cancel_without_rollback_keeps_what_was_built(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of("on-port.yaml")
    proxy.on("POST /ports", faults.kill_after(stack))
    stack.up(status=KILLED)
    stack.start("cancel", "--no-rollback").wait()
    assert stack.status() == "CREATE_FAILED"
    stopped = project.inventory() - before
    assert stopped.counts() == {"port": 1}
    stack.up()
    assert (project.inventory() - before).one("port")["id"] == stopped.one("port")["id"]


@pytest.mark.parametrize(("action", "objects"), [
    ("UPDATE", {"server": 1, "port": 1}),
    ("DELETE", {}),
])  # fmt: skip
def test_a_new_goal_supersedes_a_running_create(project, proxy, stack_of, action, objects):
    before = project.inventory()
    stack = stack_of("on-port.yaml")
    proxy.on("POST /servers", hold := faults.Hold(after=True))
    first = stack.start_up()
    hold.wait(first)
    command = ["up", *stack.goal(**BIGGER)] if action == "UPDATE" else ["down"]
    second = stack.redirect(action, *command, "--yes")
    hold.release()
    second.wait(0)
    assert "superseded" in first.wait(1).output
    built = project.inventory() - before
    assert built.counts() == objects
    assert all(s["flavor"]["original_name"] == "m1.small" for s in built["server"].values())


def test_a_timeout_fails_the_stack_and_says_so(stack_of):
    stack = stack_of("slow.yaml")
    stack.up("--timeout", "0.02", status=1)
    shown = stack.show()
    assert shown["status"] == "CREATE_FAILED"
    assert re.search("timed out|timeout", shown["status_reason"], re.IGNORECASE)
