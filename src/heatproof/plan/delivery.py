"""What a message from the inbox does to the ledger."""

from msgspec.structs import replace

from heatproof.model.messages import HealthMark, Message
from heatproof.model.objects import Object
from heatproof.plan.context import Context, Situation
from heatproof.plan.removal import with_status
from heatproof.plan.standing import no_choice
from heatproof.resources.base import Signalled
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal


def deliver(situation: Situation, row: Object, message: Message) -> Signalled:
    if isinstance(message, HealthMark):
        return Signalled(_marked(row, message, situation.facts.now))
    world = Context(situation, ("message", row.key), no_choice).about(row)
    try:
        return situation.kind(row).signal(row, message, world)
    except Refusal as refusal:
        return Signalled(note=str(refusal), failed=True)


def after_failure(situation: Situation, failed: list[str], changed: dict[str, Object]) -> None:
    """Adds to `changed` what it means for the groups that these resources are in."""
    for row in list(situation.facts.objects.values()):
        kind = situation.kind(row)
        if isinstance(kind, Composite) and any(
            f"{p}/".startswith(f"{row.resource}/") for p in failed
        ):
            world = Context(situation, ("message", row.key), no_choice).about(None)
            row = changed.get(row.key, row)
            if (new := kind.after_failure(row, world)) != row:
                changed[row.key] = new


def _marked(row: Object, mark: HealthMark, now: float) -> list[Object]:
    """An operation that has begun meanwhile keeps its status, and the mark waits for the next."""
    if not mark.unhealthy and not row.unhealthy:
        return []
    row = replace(row, unhealthy=mark.reason if mark.unhealthy else "")
    status = "CHECK_FAILED" if mark.unhealthy else "CHECK_COMPLETE"
    is_busy = row.status.endswith("IN_PROGRESS")
    return [row if is_busy else with_status(row, status, now, mark.reason)]
