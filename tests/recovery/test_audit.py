"""`heatproof audit`: what it finds, what it must not find, and that its remedies work."""

import uuid

import pytest

from tests.recovery.kit import by_id, open_evacuation, rewrite
from tests.support import wait_for

exhaustive = pytest.mark.exhaustive


def audit(cli, *options, status):
    """The findings, by kind and by the server or else the consumer."""
    found = cli.run("audit", "--json", *options, status=status).json["findings"]
    return {(each["kind"], each["server_id"] or each["consumer_id"]): each for each in found}


def test_it_finds_each_wrong_allocation_and_changes_nothing(site, cli, proxy):
    doubled, misplaced, missing, resized, _healthy = (site.boot() for _ in range(5))
    bigger = site.admin.id_of("compute", "/flavors", "m1.small")
    site.act(resized, "resize", {"flavorRef": bigger}, until="VERIFY_RESIZE")
    assert audit(cli, status=0) == {}

    orphan, other = str(uuid.uuid4()), site.others[0]
    site.allocate(doubled, site.source, other)
    site.allocate(misplaced, other)
    site.allocate(missing)
    site.allocate(orphan, other)
    try:
        found = audit(cli, status=3)
    finally:
        site.allocate(orphan)
    wrong = [site.provider(other)]
    assert {key: each["providers"] for key, each in found.items()} == {
        ("doubled_allocation", doubled): wrong,
        ("doubled_allocation", misplaced): wrong,
        ("missing_allocation", missing): [],
        ("orphaned_allocation", orphan): wrong,
    }
    assert not proxy.writes
    assert sum(call.label == "GET /servers/ID" for call in proxy.calls) <= 2  # For the orphan.


@exhaustive
def test_work_in_flight_is_no_finding(site, cli):
    moving, going = site.boot(), site.boot(host=site.others[0])
    site.kill()
    with site.cloud.delay(8 if site.is_local else 20):
        site.act(moving, "evacuate", {})
        site.admin.delete("compute", f"/servers/{going}")
        fields = {"imageRef": site.image, "flavorRef": site.tiny, "networks": "none"}
        site.project.api.create("compute", "/servers", name="coming", **fields)
        report = cli.run("audit", "--json").json
    assert [each["server_id"] for each in report["under_way"]] == [moving]
    wait_for(lambda: site.host_of(moving) != site.source, "the move to end")


@exhaustive
def test_what_one_reading_alone_shows_is_no_finding(site, cli, proxy):
    site.boot()
    path = "GET /(placement/)?resource_providers/ID/allocations"
    rule = proxy.on(
        path, rewrite(lambda body, call: body["allocations"].clear()), times=len(site.services())
    )
    assert audit(cli, status=0) == {}
    assert rule.calls


@exhaustive
@pytest.mark.local
def test_a_soft_deleted_server_is_no_orphan(site, cli):
    server = site.boot()
    with site.cloud.soft_delete():
        site.act(server, "os-stop", until="SHUTOFF")
        site.admin.delete("compute", f"/servers/{server}")
        site.at_rest(server, "SOFT_DELETED")
        assert site.placement("GET", f"/allocations/{server}")["allocations"]
        assert audit(cli, status=0) == {}
        site.act(server, "forceDelete")


@exhaustive
@pytest.mark.local
@pytest.mark.parametrize("status", ["accepted", "pre-migrating"])
def test_it_finds_an_open_evacuation_that_nothing_works_on(site, cli, proxy, status):
    server = site.boot()
    fault = open_evacuation(server, site.source, status, site.others[0])
    proxy.on("GET /os-migrations", fault, times=None)
    [(key, finding)] = audit(cli, status=3).items()
    assert key == ("stuck_evacuation", server)
    assert f"Do not start nova-compute on {site.source}" in finding["remedy"]


@pytest.mark.reference
def test_a_killed_conductor_leaves_an_evacuation_accepted(site, cli):
    """It also follows the remedies, until the audit is clean."""
    server = site.boot()
    site.kill()
    # With no scheduler, the conductor takes the request and is still waiting when it is killed.
    site.cloud._run("kill", "nova-scheduler")
    try:
        site.act(server, "evacuate", {})
        path = f"/servers/{server}/os-instance-actions"
        request = site.admin.get("compute", path)["instanceActions"][0]["request_id"]
        wait_for(
            lambda: site.admin.get("compute", f"{path}/{request}")["instanceAction"]["events"],
            "the conductor to take the request",
        )
        site.cloud._run("kill", "nova-conductor")
    finally:
        site.cloud._run("start", "nova-conductor", "nova-scheduler")
    [move] = site.migrations(server)
    assert audit(cli, status=3)["stuck_evacuation", server]["migration_id"] == move["uuid"]

    command = ("evacuate", site.source, "--yes", "--json", "--stuck-after", 10)
    assert by_id(cli.run(*command, status=1))[server]["outcome"] == "stuck"
    assert len(site.migrations(server)) == 1
    cli.run(*command, "--retry-stuck")
    assert site.state(server) == ("ACTIVE", True, ["accepted", "done"])

    found = audit(cli, status=3)
    assert found.keys() == {("stuck_evacuation", server), ("doubled_allocation", server)}
    assert all(each["remedy"].startswith("Restart nova-compute") for each in found.values())
    for closed in (1, 2):
        site.cloud._run("kill", f"nova-{site.source}")
        site.cloud._run("start", f"nova-{site.source}")
        wait_for(
            lambda n=closed: site.state(server)[2].count("completed") == n, "a record to close"
        )
    assert audit(cli, status=0) == {}
