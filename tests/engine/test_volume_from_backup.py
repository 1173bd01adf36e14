"""Cinder gives a restored volume its original's metadata, in the place of its own."""

import pytest

from tests.engine.kit import done, hot, resource


@pytest.mark.parametrize("write", [1, 2, 3])
def test_a_named_volume_from_a_backup_survives_a_kill(world, write):
    original = {"size": 1, "metadata": {"heatproof_mark": "aaaaaaaaaaaa", "a": "b"}}
    theirs = world.api("POST", "/volume/v3/volumes", {"volume": original})[1]["volume"]["id"]
    world.settle()
    backup = world.api("POST", "/volume/v3/backups", {"backup": {"volume_id": theirs}})[1]["backup"]
    world.settle()
    template = hot({"it": resource("Volume", name="restored", backup_id=backup["id"])})
    assert world.up(template, kill_at_write=write).operation.running
    done(world.resume())
    [ours] = [row for id, row in world.cloud.tables["volumes"].items() if id != theirs]
    assert (ours["name"], ours["metadata"]) == ("restored", {"a": "b"})
