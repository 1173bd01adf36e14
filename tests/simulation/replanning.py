"""Checks that the planner is a pure function: a new one, given the same facts, plans the same."""

from dataclasses import replace

from heatproof.model.steps import Observe, Wait
from heatproof.plan.context import Phase
from heatproof.plan.facts import Facts
from heatproof.plan.planner import Planner
from tests.simulation.promises import require_none


def check_planner(process):
    """Leaves out the decisions that wait: time alone changes those, and a timer renews them."""
    run = process.driver.run
    old = run and getattr(run._executor, "planner", None)
    if not old or run._ended or (known := old.situation.facts).dirty:
        return
    facts = Facts(known.catalogue, known.objects.values())
    for name in ("observations", "floors", "touched", "now", "tick", "last_deletion_at"):
        setattr(facts, name, getattr(known, name))
    if old.situation.phase is Phase.CLEAN:
        new = Planner(replace(old.situation, facts=facts))
    else:
        new = Planner(replace(old.situation, facts=facts, built={}, opened={}))
    new.advance()
    pairs = [(task, old.plans[task].steps, plan.steps) for task, plan in new.plans.items()]
    if any(isinstance(step, Observe) for _, _, fresh in pairs for step in fresh):
        return  # It wants newer observations than the old one did, and all else follows those.
    require_none(
        "the planner is pure",
        [
            f"{task} plans {_words(kept)}, and afresh {_words(fresh)}"
            for task, kept, fresh in pairs
            if _words(kept) != _words(fresh) and not any(isinstance(s, Wait) for s in kept)
        ],
    )


def _words(steps):
    return [str(step) for step in steps]
