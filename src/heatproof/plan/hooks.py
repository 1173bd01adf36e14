"""Holds a resource at the hooks that the environment sets on it, until a user clears them."""

from heatproof.model.objects import Object
from heatproof.model.stacks import EVERYTHING, Action
from heatproof.model.steps import Pause
from heatproof.plan.context import Context
from heatproof.plan.graph import Node


def _pause(context: Context, resource: str, hooks: tuple[str, ...], hook: str) -> Pause | None:
    operation = context.operation
    is_set = (
        hook in hooks
        and operation.action not in (Action.ROLLBACK, Action.ADOPT)
        and not operation.stopping
    )
    return Pause(resource, hook) if is_set and (resource, hook) not in operation.cleared else None


def around_build(context: Context, node: Node, when: str) -> Pause | None:
    """`when` is "pre" or "post". A resource that was there before is updated, changed or not."""
    if not node.definition.hooks or context.is_scope(node):
        return None
    rows = context.facts.rows(("resource", node.name))
    is_older = any(row.alive and row.born_in < context.operation.number for row in rows)
    return _pause(
        context, node.name, node.definition.hooks, f"{when}-{'update' if is_older else 'create'}"
    )


def around_delete(context: Context, row: Object, when: str) -> Pause | None:
    hooks = () if EVERYTHING in context.operation.retain else row.hooks
    return _pause(context, row.resource, hooks, f"{when}-delete")
