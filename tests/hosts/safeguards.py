"""Ways to take a safeguard out, to show that the simulation notices."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from heatproof.cloud.compute import evacuation
from heatproof.cloud.host import agent
from heatproof.cloud.state import State

_fate, _advance, _move_allocation = agent.fate, State.advance, evacuation.move_allocation


def _trusting_fate(host, standing):
    """As in Nova, a migration from this host is taken for a move."""
    return agent.Fate.REMOVE if standing.leaving == "accepted" else _fate(host, standing)


def _move_later(state, migration):
    vars(state).setdefault("to_move", []).append(migration)


def _advance_and_move(state, now):
    _advance(state, now)
    for migration in vars(state).pop("to_move", ()):
        with state:
            if migration["server_id"] in state.servers.rows:
                _move_allocation(state, migration)


SAFEGUARDS = {
    "distrust-of-accepted": [(agent, "fate", _trusting_fate)],
    "epoch-check": [(evacuation, "is_current", lambda server, migration: True)],
    "one-transaction": [
        (evacuation, "move_allocation", _move_later),
        (State, "advance", _advance_and_move),
    ],
}


@contextmanager
def without(name):
    with ExitStack() as stack:
        for target in SAFEGUARDS[name] if name else ():
            stack.enter_context(patch.object(*target))
        yield
