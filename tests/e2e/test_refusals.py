"""Each mistake or obstacle gets a short message that names it, and loses nothing."""

import re
import resource
import socket
import stat

import pytest

from tests.support import faults
from tests.support.cli import KILLED
from tests.support.stack import Stack


def assert_short_and_says(process, pattern):
    assert re.search(pattern, process.output, re.IGNORECASE), process
    assert len(process.output.splitlines()) <= 30, process


def test_a_bad_template(proxy, cli):
    up = Stack(cli, "misspelt.yaml").up(status=2)
    assert_short_and_says(up, r"misspelt\.yaml:9:7.*sise")
    assert proxy.writes == []


def test_a_wrong_password(proxy, cli):
    cli.environment["OS_PASSWORD"] = "hunter2"
    up = Stack(cli, "on-port.yaml").up(status=1)
    assert_short_and_says(up, "password")
    assert "hunter2" not in up.output
    assert [call.label for call in proxy.calls] == ["POST /auth/tokens"]


def test_an_unreachable_cloud(project, proxy, cli, stack_of):
    stack = stack_of("routed.yaml")
    stack.up()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v3"
        down = cli.run("down", "web", "--yes", environment={"OS_AUTH_URL": url}, status=1)
    assert_short_and_says(down, f"cannot reach the cloud at {url}")
    assert stack.status() == "CREATE_COMPLETE"


def test_an_unknown_image(proxy, stack_of):
    assert_short_and_says(stack_of("on-port.yaml").up(image="plan9", status=1), "image.*plan9")
    assert proxy.writes == []


@pytest.mark.parametrize(("service", "quota"), [
    pytest.param("compute", "instances", marks=pytest.mark.quick),
    pytest.param("volume", "volumes", marks=pytest.mark.exhaustive),
    pytest.param("network", "port", marks=pytest.mark.exhaustive),
])  # fmt: skip
def test_a_full_quota(project, stack_of, service, quota):
    before = project.inventory()
    stack = stack_of("second-disk.yaml")
    project.set_quota(service, **{quota: 0})
    assert_short_and_says(stack.up(status=1), f"quota.*{quota}")
    kept = (project.inventory() - before).ids()

    project.set_quota(service, **{quota: -1})
    stack.up()
    built = project.inventory() - before
    assert built.counts() == {"server": 1, "port": 1, "volume": 1}
    assert kept <= built.ids()


def test_a_disk_that_is_full_from_the_start(proxy, cli, stack_of):
    stack = stack_of("routed.yaml")
    up = cli.run("up", "web", *stack.goal(), "--yes", shell_setup="ulimit -f 0", status=1)
    assert_short_and_says(up, "disk|space")
    assert proxy.writes == []
    stack.up()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_fills_before_an_id_is_saved(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of("on-port.yaml")
    proxy.on("POST /servers", hold := faults.Hold(after=True))
    up = stack.start_up()
    hold.wait(up)
    resource.prlimit(up.pid, resource.RLIMIT_FSIZE, (0, 0))
    hold.release()
    assert_short_and_says(up.wait(1), "disk|space")
    stack.up()
    assert (project.inventory() - before).counts() == {"server": 1, "port": 1}


def test_a_second_up_on_a_busy_stack(project, proxy, stack_of):
    before = project.inventory()
    stack = stack_of("on-port.yaml")
    proxy.on("POST /servers", hold := faults.Hold())
    first = stack.start_up()
    hold.wait(first)
    assert_short_and_says(stack.up(status=1), "busy")
    hold.release()
    first.wait()
    assert (project.inventory() - before).counts() == {"server": 1, "port": 1}


def test_another_projects_login(project, new_project, cli, stack_of):
    stack = stack_of("routed.yaml")
    stack.up()
    built = project.inventory().exact()
    other = new_project(furnished=False)
    for command in (["down", "web", "--yes"], ["up", "web", *stack.goal(), "--yes"]):
        refused = cli.run(*command, environment=other.environment, status=1)
        assert_short_and_says(refused, project.name)
    assert project.inventory().exact() == built
    assert other.inventory().counts() == {}


def test_without_a_terminal_up_needs_yes(proxy, cli):
    up = cli.run("up", "web", *Stack(cli, "on-port.yaml").goal(), status=None)
    assert up.status in (1, 2)
    assert "--yes" in up.output
    assert proxy.writes == []


def test_state_is_private_and_holds_no_secret_in_the_clear(project, proxy, cli, stack_of):
    stack = stack_of("secrets.yaml")
    proxy.on("POST /servers", faults.kill_after(stack))  # So that the journal is left on disk too.
    goal = stack.goal(token="first-hidden-value")
    stack.start("up", *goal, "--yes", shell_setup="umask 0").wait(KILLED)
    state = {path: path.read_bytes() for path in cli.home.rglob("*") if path.is_file()}
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in [cli.home, *state]}
    assert [path for path, mode in modes.items() if mode & 0o077] == []

    stack.resume()
    cli.run("plan", "web", *stack.goal(token="second-hidden-value"))
    stack.up(token="second-hidden-value")
    cli.run("show", "web", "--json")
    cli.run("events", "web", "--json")
    metadata = project.inventory().one("server")["metadata"]
    assert metadata["token"] == "bearer second-hidden-value"

    tokens = {call.headers.get("X-Auth-Token") for call in proxy.calls} - {None}
    secrets = ["hidden-value", "PRIVATE KEY", metadata["password"], project.password, *tokens]
    seen = [*state.values(), *(path.read_bytes() for path in cli.home.rglob("*") if path.is_file())]
    seen += [process.output.encode() for process in cli.processes]
    assert any(data.startswith(b"SQLite format 3") for data in seen)
    assert [secret for secret in secrets if any(secret.encode() in data for data in seen)] == []
