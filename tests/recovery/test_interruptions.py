"""`heatproof evacuate` under kills, lost replies and moves that go wrong."""

import pytest

from tests.recovery.kit import EVACUATE, by_id, open_evacuation, rewrite
from tests.support import faults, wait_for
from tests.support.cli import KILLED

exhaustive = pytest.mark.exhaustive
MOVED, MOVED_STOPPED = ("ACTIVE", True, ["done"]), ("SHUTOFF", True, ["done"])


@pytest.mark.parametrize(
    "kill", [faults.kill_after, pytest.param(faults.kill_before, marks=exhaustive)]
)
def test_a_killed_run_carries_on(site, cli, proxy, kill):
    servers = [site.boot(name) for name in "abc"]
    site.act(servers[1], "os-stop", until="SHUTOFF")
    site.kill()
    proxy.on(EVACUATE, kill(cli), nth=2)
    with site.cloud.delay(0.5 if site.is_local else 2):
        cli.run("evacuate", site.source, "--yes", "--parallel", 1, status=KILLED)
        report = by_id(cli.run("evacuate", site.source, "--yes", "--json"))
    assert list(map(site.state, servers)) == [MOVED, MOVED_STOPPED, MOVED]
    assert [report[each]["outcome"] for each in servers] == ["moved"] * 3


@pytest.mark.parametrize(
    "broken",
    [
        (faults.lose_reply, faults.error_after),
        pytest.param((faults.lose_request, faults.error_before), marks=exhaustive),
    ],
    ids=["after", "before"],
)
def test_a_request_in_doubt_moves_the_server_once(site, cli, proxy, broken):
    servers = [site.boot() for _ in broken]
    site.kill()
    rules = [proxy.on(EVACUATE, fault) for fault in broken]
    rules.append(proxy.on("GET /servers/ID", faults.error_before, nth=3, times=2))
    cli.run("evacuate", site.source, "--yes")
    assert all(rule.calls for rule in rules)
    assert list(map(site.state, servers)) == [MOVED] * 2


@exhaustive
def test_a_late_request_is_not_sent_again(site, cli, proxy):
    server = site.boot()
    site.kill()
    proxy.on(EVACUATE, late := faults.Late())
    process = cli.start("evacuate", site.source, "--yes")
    wait_for(
        lambda: proxy.writes and proxy.calls[-3:][0].method == "GET" and hasattr(late, "call"),
        "a look",
    )
    late.deliver()
    process.wait()
    assert site.state(server) == MOVED
    assert len(proxy.writes) == 1


@exhaustive
@pytest.mark.parametrize("killed", [False, True])
def test_a_stopped_server_that_once_found_no_host_arrives_stopped(site, cli, proxy, killed):
    """Nova starts any server that it evacuates from ERROR."""
    group = site.group("anti-affinity")
    peers = [site.boot("peer", host, group) for host in site.others]
    server = site.act(site.boot(group=group), "os-stop", until="SHUTOFF")
    site.kill()
    site.act(server, "evacuate", {}, until="ERROR")
    site.admin.delete("compute", f"/servers/{peers[0]}")
    site.admin.wait_until_gone("compute", f"/servers/{peers[0]}")
    if killed:
        proxy.on("POST /servers/ID/action os-stop", faults.kill_before(cli))
        cli.run("evacuate", site.source, "--yes", status=KILLED)
    cli.run("evacuate", site.source, "--yes")
    assert site.state(server) == ("SHUTOFF", True, ["done", "error"])

    site.act(server, "os-start", until="ACTIVE")
    cli.run("evacuate", site.source, "--yes")
    assert site.state(server)[0] == "ACTIVE"


@exhaustive
def test_a_move_under_way_that_would_arrive_stopped_is_started(site, cli, proxy):
    server = site.boot()
    site.kill()
    with site.cloud.delay(3):
        site.act(server, "evacuate", {}, microversion="2.95")
        cli.run("evacuate", site.source, "--yes")
    assert site.state(server) == MOVED
    assert [each.label for each in proxy.writes] == ["POST /servers/ID/action os-start"]


@exhaustive
@pytest.mark.local
def test_a_failed_move_is_reported_and_the_next_run_tries_again(site, cli):
    server = site.boot()
    site.kill()
    site.cloud.command("fault", "add", "fail-claim")
    told = by_id(cli.run("evacuate", site.source, "--yes", "--json", status=1))[server]
    assert (told["outcome"], told["host"]) == ("failed", site.source)
    assert site.state(server)[1:] == (False, ["failed"])
    cli.run("evacuate", site.source, "--yes")
    assert site.state(server) == ("ACTIVE", True, ["done", "failed"])


@exhaustive
@pytest.mark.local
def test_a_server_deleted_in_mid_move_is_no_failure(site, cli, proxy):
    server = site.boot()
    site.kill()

    def delete(call):
        response = call.forward()
        site.admin.delete("compute", f"/servers/{server}")
        return response

    proxy.on(EVACUATE, delete)
    with site.cloud.delay(1):
        report = by_id(cli.run("evacuate", site.source, "--yes", "--json"))
    assert report[server]["outcome"] == "deleted"


@pytest.mark.local
@exhaustive
def test_a_stuck_evacuation_gets_no_second_unless_asked(site, cli, proxy):
    stuck, other = site.boot(), site.boot()
    site.kill()
    proxy.on("GET /os-migrations", open_evacuation(stuck, site.source, "accepted"), times=None)
    report = by_id(cli.run("evacuate", site.source, "--yes", "--json", status=1))
    assert report[stuck]["outcome"] == "stuck"
    assert (site.state(stuck), site.state(other)) == (("ACTIVE", False, []), MOVED)
    cli.run("evacuate", site.source, "--yes", "--retry-stuck")
    assert site.state(stuck) == MOVED


@exhaustive
@pytest.mark.local
def test_no_move_starts_once_the_host_is_back(site, cli, proxy):
    first, second = site.boot("a"), site.boot("b")
    site.kill()

    def come_back(body, call):
        for service in body["services"] if proxy.writes else ():
            service.update(state="up", forced_down=False)

    proxy.on("GET /os-services", rewrite(come_back), times=None)
    process = cli.run("evacuate", site.source, "--yes", "--parallel", 1, "--json", status=1)
    assert (site.state(first), site.state(second)) == (MOVED, ("ACTIVE", False, []))
    assert "up again" in by_id(process)[second]["reason"]


@exhaustive
@pytest.mark.local
def test_a_second_run_is_refused_and_the_timeout_ends_the_first(site, cli, proxy):
    first, second = site.boot("a"), site.boot("b")
    site.kill()
    proxy.on(EVACUATE, hold := faults.Hold())
    with site.cloud.delay(4):
        process = cli.start(
            "evacuate", site.source, "-y", "--parallel=1", "--timeout=0.04", "--json"
        )
        hold.wait(process)
        assert "another process" in cli.run("evacuate", site.source, "--yes", status=1).stderr
        hold.release()
        report = by_id(process.wait(1))
    assert [report[each]["outcome"] for each in (first, second)] == ["unfinished", "skipped"]
    assert len(proxy.writes) == 1
