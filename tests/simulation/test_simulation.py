"""A fixed set of seeds, and proof that the simulation replays and can fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from heatproof.resources.catalogue import CATALOGUE
from tests.simulation import balancers
from tests.simulation.mixtures import candidates, seed_led_by
from tests.simulation.safeguards import SAFEGUARDS, first_to_miss
from tests.simulation.seeds import simulate
from tests.simulation.world import World

NETWORKS = {
    "heat_template_version": "2021-04-16",
    "resources": {
        "first": {"type": "OS::Neutron::Net"},
        "second": {"type": "OS::Neutron::Net", "depends_on": "first"},
    },
}


# Each of these meets a case that fewer than one seed in a thousand does.
RARE = (1353, 3330, 4790, 5059, 5347, 5952, 6200, 9396, 10141, 10466, 19595)
BALANCERS = [
    pytest.param(balancers.FIRST_SEED + n, marks=pytest.mark.exhaustive) for n in range(10)
]


@pytest.mark.parametrize("seed", [*range(20), *RARE, *BALANCERS])
def test_seed_keeps_every_promise(seed):
    result = simulate(seed)
    replay = f"python -m tests.simulation --seed {seed} --trace"
    assert result.promise is None, f"{result.detail}\n{replay}"


SAMPLED = ("OS::Heat::SoftwareDeployment", "OS::Neutron::Trunk")


@pytest.mark.parametrize(
    "type",
    [pytest.param(t, marks=[pytest.mark.exhaustive] * (t not in SAMPLED)) for t in CATALOGUE],
)
def test_type_keeps_every_promise_in_mixed_company(type):
    result = simulate(seed := seed_led_by(type))
    replay = f"python -m tests.simulation --seed {seed} --trace"
    assert result.promise is None, f"{result.detail}\n{replay}"
    assert type in result.types


def test_every_type_has_a_place():
    for type in CATALOGUE:
        types, goals = next(candidates(seed_led_by(type)))
        assert types[0] == type and f'"{type}"' in goals[0].goal.template.text


def test_seed_replays_exactly_in_another_process_and_after_other_seeds():
    here = []
    simulate(6)
    simulate(7, here.append, trace_reads=True)
    for hash_seed in ("1", "2"):
        there = subprocess.run(
            [sys.executable, "-m", "tests.simulation", "--seed", "7", "--reads"],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
            capture_output=True,
            text=True,
        )
        assert there.stdout.splitlines()[:-1] == here
    assert len(here) > 100


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_missing_safeguard_is_caught(safeguard):
    # Retries hide most deletes that are out of order, so that search starts at its last find.
    assert first_to_miss(safeguard, range(130 if safeguard == "delete-order" else 0, 2000))


def test_killed_process_does_nothing_more_but_its_request_lands():
    world = World()
    stack = world.up(NETWORKS, kill_at_write=1)
    assert stack.operation.status == "CREATE_IN_PROGRESS"
    assert [write.status for write in world.writes] == [201]
    assert [row.writing for row in world.ledger()] == [True]
    with world.database.reading() as connection:  # It did not give its lease back.
        assert connection.exec_driver_sql("SELECT lease_holder FROM stacks").scalar() == "up#1"

    assert world.resume().operation.status == "CREATE_COMPLETE"
    assert sorted(world.picture()) == ["first", "second"]


def test_frozen_process_is_overtaken_and_its_request_lands_when_it_wakes():
    world = World()

    def freeze(process, call):
        process.freeze(100)
        world.start_resume()

    world.when("write", 1, freeze)
    assert world.up(NETWORKS).operation.status == "CREATE_COMPLETE"
    landed = sorted(world.writes, key=lambda write: write.landed_at)
    assert [write.process.name for write in landed] == ["resume#2", "resume#2", "up#1"]

    world.resume()
    assert sorted(world.picture()) == ["first", "second"]
