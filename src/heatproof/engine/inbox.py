"""Takes messages from a stack's inbox. Each takes effect, and leaves the inbox, in one commit."""

from msgspec.structs import replace

from heatproof.engine.journal import Journal
from heatproof.engine.requests import scoped_update
from heatproof.model.messages import Message
from heatproof.model.stacks import Stack
from heatproof.plan.context import Situation
from heatproof.plan.delivery import deliver
from heatproof.store.store import Changes


def take(journal: Journal, situation: Situation, number: int, message: Message) -> bool:
    """True if the stack's record may have changed. Then the message may still be there."""
    row, stack = journal.facts.objects.get(message.key), journal.stack
    if row is None or not row.alive:
        journal.consume(number)
        return False
    result = deliver(situation, row, message)
    wider: Stack | str | None = None
    if result.rebuild:
        wider = scoped_update(stack, result.rebuild, journal.facts.now)
    if isinstance(wider, str):
        result = replace(result, rows=[], note=f"Nothing was done: {wider}", failed=True)
    status = "SIGNAL_FAILED" if result.failed else "SIGNAL_COMPLETE"
    events = [journal.event(row.resource, status, result.note, row)] if result.note else []
    if isinstance(wider, Stack):
        rows = {each.key: each for each in result.rows}
        journal.change_stack(wider, Changes(rows, events=events, consumed=[number]))
        return True
    for each in result.rows:
        journal.put(each)
    journal.consume(number, events)
    return False
