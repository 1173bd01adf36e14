"""A resource's `metadata`, which is kept in the ledger alone."""

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Record
from heatproof.model.values import Json, is_known
from heatproof.plan.context import Context
from heatproof.plan.graph import Node
from heatproof.plan.scope import Scope
from heatproof.plan.standing import Standing
from heatproof.resources.world import Refusal
from heatproof.template.expressions import Constant, EvaluationError


def metadata_of(context: Context, node: Node) -> Json:
    metadata = node.definition.metadata
    if isinstance(metadata, Constant):
        return metadata.known or None
    try:
        return metadata.evaluate(Scope(context, node.graph)) or None
    except EvaluationError as error:
        raise Refusal(str(error)) from None


def follow_scope(context: Context, row: Object) -> Record | None:
    """Outside a committed scope: a load balancer learns of a group's members in this way."""
    situation, operation = context.situation, context.operation
    if not isinstance(situation, Standing) or not (operation.committed and operation.goal):
        return None
    if not row.metadata or not row.committed or operation.covers(row.resource):
        return None
    if not all(map(situation.built_as, situation.roots)):
        return None
    try:
        node = situation.node(row.resource)
        metadata = metadata_of(context, node) if node else row.metadata
    except Refusal:
        return None  # What is outside the scope cannot fail the operation.
    is_new = metadata != row.metadata and is_known(metadata)
    return Record(replace(row, metadata=metadata)) if is_new else None
