"""`heatproof evacuate`: what it plans, refuses and moves."""

import pytest

from tests.recovery.kit import EVACUATE, TASK, by_id, rewrite
from tests.support.cli import Cli


def test_it_refuses_and_changes_nothing(site, cli, proxy, new_project):
    server = site.boot()
    assert "Fence the host first" in cli.run("evacuate", site.source, "--yes", status=1).stderr
    assert site.source in cli.run("evacuate", "nowhere", "--json", status=2).json["error"]
    cli.run("evacuate", site.source, "--target", "nowhere", status=2)
    cli.run("evacuate", site.source, "--timeout", "nan", status=2)
    member = new_project(furnished=False).environment | {
        "OS_AUTH_URL": cli.environment["OS_AUTH_URL"]
    }
    for command in (("evacuate", site.source, "--yes"), ("audit",)):
        assert "needs an admin" in cli.run(*command, environment=member, status=1).stderr
    site.kill()
    unasked = cli.run("evacuate", site.source, status=1)
    assert server in unasked.stdout
    assert "pass --yes" in unasked.stderr
    assert by_id(cli.run("evacuate", site.source, "--dry-run", "--json"))[server]["step"] == "move"
    assert not proxy.writes


def test_each_server_arrives_in_its_power_state(site, cli, proxy):
    running = site.boot("running")
    stopped = site.act(site.boot("stopped"), "os-stop", until="SHUTOFF")
    scratch = site.boot("scratch", flavorRef=site.flavor(**{"OS-FLV-EXT-DATA:ephemeral": 1}))
    root = {"source_type": "image", "destination_type": "volume", "volume_size": 1, "boot_index": 0}
    mapping = [root | {"uuid": site.image, "delete_on_termination": True}]
    on_volume = site.boot("on-volume", imageRef="", block_device_mapping_v2=mapping)
    bystander = site.boot("bystander", site.others[0])
    site.kill()

    def one_a_page(call):
        call.url += "" if "limit=" in call.url else "&limit=1"
        return call.forward()

    proxy.on("GET /servers/detail", one_a_page, times=None)
    report = by_id(cli.run("evacuate", site.source, "--yes", "--json"))

    assert {each: report[each]["loses"] for each in (running, scratch, on_volume)} == {
        running: ["root"],
        scratch: ["root", "ephemeral"],
        on_volume: [],
    }
    assert bystander not in report
    for server in (running, stopped, scratch, on_volume):
        assert site.state(server) == ("SHUTOFF" if server == stopped else "ACTIVE", True, ["done"])
        told = report[server]
        assert (told["outcome"], told["host"]) == ("moved", site.host_of(server))
        assert told["migration_id"] == site.migrations(server)[0]["uuid"]
    proxy.reset()
    assert by_id(cli.run("evacuate", site.source, "--json"))[running]["step"] == "arrived"
    assert not proxy.writes


def test_what_cannot_move_is_named_and_left_alone(site, cli):
    """Each big server fits by itself, but together they are one too many."""
    path = f"/resource_providers/{site.provider(site.source)}/inventories"
    inventory = site.placement("GET", path)["inventories"]["MEMORY_MB"]
    big = site.flavor(ram=inventory["total"] * 2 // 5)
    site.boot("ballast", site.others[0], flavorRef=big)
    bigs = [site.boot("big", flavorRef=big) for _ in range(2)]
    suspended = site.act(site.boot(), "suspend", until="SUSPENDED")
    group = site.group("anti-affinity")
    site.boot("peer", site.others[0], group)
    apart = site.boot("apart", group=group)
    site.kill()

    with site.disabled(site.others[1:]):
        report = by_id(cli.run("evacuate", site.source, "--yes", "--json", status=1))

    assert sorted(map(site.state, bigs)) == [("ACTIVE", False, []), ("ACTIVE", True, ["done"])]
    assert sorted(report[each]["step"] for each in bigs) == ["move", "no_room"]
    assert site.state(suspended) == ("SUSPENDED", False, [])
    assert (report[suspended]["step"], report[suspended]["outcome"]) == ("blocked", "skipped")
    assert site.state(apart) == ("ACTIVE", False, [])
    assert "server group" in report[apart]["reason"]


@pytest.mark.local
@pytest.mark.exhaustive
def test_no_more_than_the_bound_move_at_once_and_all_go_to_the_target(site, cli, proxy):
    servers = [site.boot() for _ in range(5)]
    site.kill()
    moving = []

    def count(call):
        response = call.forward()
        moving.append(
            sum(bool(it[TASK]) for it in site.project.api.list("compute", "/servers/detail"))
        )
        return response

    proxy.on(EVACUATE, count, times=None)
    with site.cloud.delay(0.5):
        cli.run("evacuate", site.source, "--yes", "--parallel", 2, "--target", site.others[1])
    assert max(moving) == 2
    assert set(map(site.host_of, servers)) == {site.others[1]}


@pytest.mark.local
@pytest.mark.exhaustive
def test_with_no_cloud_chosen_it_is_the_local_clouds_admin(site):
    site.kill()
    home = site.cloud.directory.parent
    with Cli(home, {"HEATPROOF_HOME": str(home)}) as cli:
        assert "no servers" in cli.run("evacuate", site.source).stdout
        assert cli.run("audit", "--json").json["findings"] == []


@pytest.mark.local
@pytest.mark.exhaustive
def test_a_name_cannot_steer_the_terminal(site, cli, proxy):
    site.boot()
    site.kill()

    def rename(body, call):
        for server in body.get("servers", [body.get("server", {})]):
            server["name"] = "\x1b[2Jname\r"

    proxy.on("GET /servers/(ID|detail)", rewrite(rename), times=None)
    lines = cli.run("evacuate", site.source, "--yes").stdout.splitlines()
    assert sum(r"\x1b[2Jname\r" in line for line in lines) == 3  # Table, lost disk and outcome.
