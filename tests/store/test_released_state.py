"""State that a release has written still opens, whole.

`released/` has one dump for each format. Never change one: add the next with `python -m
tests.store.test_released_state`, which leaves a stack that is killed in the middle of an update.
"""

import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from heatproof.store.database import SCHEMA
from heatproof.store.folder import open_store
from tests.engine.kit import attr, goal, hot, ref, resource, server
from tests.simulation.world import NAME, World

RELEASED = Path(__file__).with_name("released")


def contents(store):
    stack = store.find(NAME)
    goals = [store.goal(stack.id, n) for n in (stack.committed_goal, stack.operation.goal)]
    rows = {row.key: row for row in store.objects(stack.id)}
    return json.loads(msgspec.json.encode([stack, goals, rows, store.events(stack.id)]))


def holds(whole, part):
    """A later release may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], each) for key, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("dump", sorted(RELEASED.glob("*.sql")), ids=lambda path: path.stem)
def test_it_opens_with_all_that_it_held(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as connection:
        connection.executescript(dump.read_text())
    (tmp_path / "key").write_bytes(base64.b64encode(bytes(32)))
    with open_store(tmp_path, tmp_path / "key") as store:
        assert holds(contents(store), json.loads(dump.with_suffix(".json").read_text()))


def test_the_present_format_has_a_dump():
    assert (RELEASED / f"{SCHEMA}.sql").exists()


def record():
    def web(user_data):
        resources = {
            "port": resource("Port", network="private"),
            "server": server(networks=[{"port": ref("port")}], user_data=user_data),
            "group": resource("ResourceGroup", resource_def=resource("inner.yaml")),
        }
        inner = hot({"secret": resource("RandomString")}, {"value": attr("secret", "value")})
        return goal(resources, {"secrets": attr("group", "value")}, inner=inner)

    world = World()
    world.up(web("old"))
    world.up(web("new"), kill_at_write=2)
    with world.database.reading() as connection:
        dump = "\n".join(connection.connection.driver_connection.iterdump())
    (RELEASED / f"{SCHEMA}.sql").write_text(dump + "\n")
    (RELEASED / f"{SCHEMA}.json").write_text(json.dumps(contents(world.store)) + "\n")


if __name__ == "__main__":
    record()
