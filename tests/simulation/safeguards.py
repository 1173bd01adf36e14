"""Takes a safeguard out of the engine, to show that the simulation notices."""

from unittest.mock import patch

from sqlalchemy import bindparam

from heatproof.engine.executor import Executor
from heatproof.plan import doubt, planner
from heatproof.store import store
from tests.simulation.seeds import simulate

_UNDER_ANY_LEASE = store._CHANGE_STACK.where(store.stacks.c.lease_epoch >= bindparam("epoch"))

SAFEGUARDS = {
    "mark-lookup": (doubt, "_unclaimed", lambda context, row: []),
    "epoch-check": (store, "_UNDER_LEASE", _UNDER_ANY_LEASE),
    "verify": (Executor, "verify", lambda self: True),
    "delete-order": (planner, "deletion_order", lambda facts, doomed: {}),
}


def without(safeguard):
    return patch.object(*SAFEGUARDS[safeguard])


def first_to_miss(safeguard, seeds, run=simulate):
    """The result of the first seed that passes with the safeguard, and fails without it."""
    for seed in seeds:
        with without(safeguard):
            result = run(seed)
        if result.promise and not run(seed).promise:
            return result
    return None
