"""Asks for a repair: an update to the goal that the stack has, which also undoes drift."""

from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import Busy, HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import Action, Repair, Stack
from heatproof.plan.graph import Graph
from heatproof.store.store import Store


def prepare(setting: Setting, stack: Stack, repair: Repair) -> tuple[Goal, Graph, Options]:
    """What `foresee` and `set_goal` take. The request gives way to any that comes in before it."""
    store, shown = setting.store, stack.shown
    if stack.operation.running and not is_repair(stack):
        raise Busy(f"stack {stack.name} is busy: it is {stack.operation.status}")
    if shown.action is Action.SUSPEND:
        raise HeatproofError(f"stack {stack.name} is suspended; resume it first")
    goal = store.goal(stack.id, stack.committed_goal)
    if goal is None or not is_at_its_goal(store, stack):
        raise HeatproofError(
            f"stack {stack.name} is {shown.status}, so a repair has nothing to return to; "
            "finish with `up` or go back with `cancel` first"
        )
    options = Options(shown.timeout_s, is_final=False, repair=repair)
    return goal, setting.graph(stack, goal), options


def is_repair(stack: Stack) -> bool:
    """Whether that is what its latest operation is."""
    return bool(stack.operation.repair and stack.operation.repair.keeps_goal)


def is_at_its_goal(store: Store, stack: Stack) -> bool:
    """False if an update to something else has failed or was stopped."""
    asked, committed = stack.shown.goal, stack.committed_goal
    return asked == committed or store.goal(stack.id, asked) == store.goal(stack.id, committed)
