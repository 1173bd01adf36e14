"""A fixed set of seeds, and the simulation's own honesty."""

import pytest

from tests.hosts.promises import Broken
from tests.hosts.safeguards import SAFEGUARDS, without
from tests.hosts.story import Story


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_no_promise_is_broken(first):
    stories = [Story(seed).tell() for seed in range(first, first + 20)]
    assert sum(story.completed for story in stories) > 0


@pytest.mark.parametrize("seed", [2463, 4515])
def test_the_guest_of_a_server_in_error_has_the_volumes_on_record(seed):
    assert Story(seed).tell().world.rows("servers")


def test_a_seed_replays_exactly():
    def trace(seed):
        lines = []
        Story(seed, lambda *words: lines.append(words)).tell()
        return lines

    assert trace(3) == trace(3) != trace(4)


@pytest.mark.parametrize(
    "safeguard",
    [
        pytest.param(name, marks=[pytest.mark.exhaustive] * (name == "one-transaction"))
        for name in SAFEGUARDS
    ],
)
def test_it_notices_a_missing_safeguard(safeguard):
    with without(safeguard), pytest.raises(Broken):
        for seed in range(2000):
            Story(seed).tell()
