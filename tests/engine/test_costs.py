"""Counts that repeat exactly: requests to the cloud, and statements and commits of the store."""

import json
from collections import Counter

import pytest

from tests.bench import templates
from tests.engine.kit import done, hot, ref, resource, server
from tests.simulation.world import World


def machines(count, **properties):
    resources = {}
    for n in range(count):
        ends = {"instance_uuid": ref(f"server{n}"), "volume_id": ref(f"volume{n}")}
        resources[f"server{n}"] = server(**properties)
        resources[f"volume{n}"] = resource("Volume", size=1)
        resources[f"link{n}"] = resource("VolumeAttachment", **ends)
    return hot(resources)


def requests_of(world, work):
    before = world.wire.requests
    done(work())
    return world.wire.requests - before


def test_a_no_op_update_reads_any_number_of_machines_with_the_same_requests():
    counts = []
    for count in (3, 12):
        world, template = World(), machines(count)
        done(world.up(template))
        counts.append(requests_of(world, lambda: world.up(template)))  # noqa: B023
        assert world.writes == []
    assert counts[0] == counts[1] <= 12


def test_servers_that_boot_together_are_polled_together():
    def requests(delay_s):
        world = World(delay_s=delay_s)
        return requests_of(world, lambda: world.up(hot({f"s{n}": server() for n in range(20)})))

    assert requests(60) - requests(1) < 20 * 4  # Each by itself would be read 40 times.


def test_objects_are_found_among_more_than_a_page_of_newer_ones(world):
    template = machines(2, name="web")
    done(world.up(template))
    [image] = world.api("GET", "/image/v2/images?name=cirros")[1]["images"]
    other = {"name": "web", "flavorRef": "1", "imageRef": image["id"], "networks": "none"}
    for _ in range(21):
        booted, _ = world.api("POST", "/compute/v2.1/servers", {"server": other}, "compute 2.60")
        made, _ = world.api("POST", "/volume/v3/volumes", {"volume": {"size": 1}})
        assert booted == made == 202
    done(world.up(template))
    assert world.writes == []


def test_volumes_that_no_list_shows_are_not_taken_for_gone():
    """As when an admin deletes another project's stack."""
    world = World(user="admin", delay_s=30)
    done(world.up(hot({name: resource("Volume", size=1) for name in "abc"})))
    volumes, left = world.cloud.tables["volumes"], []
    for volume in volumes.values():
        volume["project_id"] = "another"
    world.on_step = lambda _: left.append(len(volumes))
    done(world.down())
    assert left[-1] == 0


@pytest.mark.parametrize("shape", [templates.gated, templates.group, templates.chain])
def test_a_resource_that_does_nothing_costs_a_few_rows_and_no_commit_of_its_own(shape):
    def statements(count):
        world, said = World(), Counter()
        with world.database.reading() as connection:
            driver = connection.connection.driver_connection
        driver.set_trace_callback(lambda text: said.update([text.split()[0]]))
        done(world.up(json.loads(shape(count)["template"])))
        return said

    few, many = statements(10), statements(60)
    assert many - few == {"INSERT": 4 * 50}  # Its row, built and committed, and its two events.


def test_an_attachment_that_was_gone_when_it_was_read_ahead_is_read_again_at_its_turn():
    template = machines(1)
    for name in ("server0", "volume0"):
        template["resources"][name]["deletion_policy"] = "Retain"
    template["resources"]["slow"] = resource("Volume", size=1) | {"depends_on": "link0"}
    world = World(delay_s=30)
    done(world.up(template))
    ids = world.physical_ids()
    path = f"/compute/v2.1/servers/{ids['server0']}/os-volume_attachments"
    assert world.api("DELETE", f"{path}/{ids['volume0']}")[0] == 202
    world.settle()
    world.cloud.settings.delay_s, statuses = 300, []

    def attach_by_hand():
        world.cloud.settings.delay_s = 0
        statuses.append(
            world.api("POST", path, {"volumeAttachment": {"volumeId": ids["volume0"]}})[0]
        )

    world.clock.after(20, attach_by_hand)
    done(world.down())
    assert statuses == [200]
    assert world.api("GET", path)[1] == {"volumeAttachments": []}
