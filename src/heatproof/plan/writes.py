"""Whether a write may be sent, sent again or given up, and what its reply means for the row."""

import hashlib

import msgspec
from msgspec.structs import replace

from heatproof.model.objects import DOUBT_S, Intent, Object, State
from heatproof.model.requests import Outcome, Reply
from heatproof.model.steps import Record, Send, Write
from heatproof.plan.context import Context
from heatproof.plan.doubt import GRACE_S
from heatproof.plan.facts import DELETIONS
from heatproof.plan.guards import Harm, check
from heatproof.resources.base import ResourceType
from heatproof.resources.world import Refusal, Waiting

BUSY_PATIENCE_S = 300.0
_LONGEST_PAUSE_S = 5.0
# How often the same request may get the same answer. A lost reply is never the cloud's "no".
_TRIES = {
    Outcome.OK: 5,  # Accepted, yet nothing came of it.
    Outcome.ERROR: 5,
    Outcome.CONFLICT: 5,
    Outcome.NOT_FOUND: 3,
    Outcome.FORBIDDEN: 1,
    Outcome.OVER_QUOTA: 1,
    Outcome.REFUSED: 1,
}


def send(context: Context, row: Object, write: Write) -> Send | Record:
    """The step that sends the write. Raises `Waiting` or `Refusal` if it has been tried."""
    now, number = context.facts.now, context.operation.number
    digest = hashlib.blake2b(msgspec.json.encode(write.request), digest_size=12).hexdigest()
    last = row.intent if row.intent and row.intent.digest == digest else None
    if (
        last
        and last.operation != number
        and not (row.accepted and now < last.ended_at + write.takes_s)
    ):
        last = None
    if last and write.settles and last.tries.get(Outcome.OK, 0) > row.in_doubt(now):
        changed = tuple(key for key in row.changed if key not in write.settles)
        if changed != row.changed:
            return Record(replace(row, changed=changed))
    if last:
        _hold_back(context, row, write, last)
    if write.loses and not write.deletes:
        check(context, row, Harm.ERASE if write.erases else Harm.LASTING, write.loses)
    intent = Intent(
        digest=digest, does=write.does, subject=write.subject, operation=number,
        first_at=last.first_at if last else now, at=now, tries=last.tries if last else {},
    )  # fmt: skip
    data = {**row.data, **write.remember}
    state = State.DELETING if write.deletes else row.state
    if write.creates:
        state = State.CREATING
        if row.create_in_doubt:
            data["resent"] = True
    sending = replace(
        row, intent=intent, state=state, data=data, built_in=min(row.built_in, number - 1),
        disturbed_in=number if write.releases or write.deletes else row.disturbed_in,
    )  # fmt: skip
    return Send(sending, write)


def stands(context: Context, intent: Intent) -> bool:
    """A refusal no longer stands once something of ours, perhaps its cause, has been deleted."""
    context.facts.watch(DELETIONS)
    return context.facts.last_deletion_at < intent.at


def _hold_back(context: Context, row: Object, write: Write, last: Intent) -> None:
    now, outcome = context.facts.now, last.outcome
    assert outcome is not None, "nothing is decided about a row while it is being written"
    tries, failure = last.tries[outcome], f"could not {write.does}: {last.message}"
    exhausted = tries >= _TRIES[outcome] if outcome in _TRIES else False
    if outcome is Outcome.OK:
        if now < last.ended_at + write.takes_s:
            raise Waiting(f"the cloud to {write.does}")
        if exhausted:
            raise Refusal(f"the cloud agreed {tries} times to {write.does}, and did not do it")
        return
    if outcome is Outcome.BUSY and not write.turn and now > last.first_at + BUSY_PATIENCE_S:
        raise Refusal(failure)
    if exhausted and (outcome is Outcome.ERROR or stands(context, last)):
        # A request that is refused may have met its own earlier copy, still at work.
        if (
            row.accepted
            and not outcome.in_doubt
            and now < last.ended_at + max(write.takes_s, GRACE_S)
        ):
            raise Waiting(f"the outcome of the request to {write.does}")
        raise Refusal(failure)
    pause_s = min(0.125 * 2 ** min(tries, 8), _LONGEST_PAUSE_S)
    until = last.ended_at + (max(pause_s, GRACE_S) if outcome.in_doubt else pause_s)
    if now < until:
        raise Waiting(f"another try to {write.does} ({last.message})", until=until)


def conclude(kind: ResourceType, row: Object, write: Write, reply: Reply, now: float) -> Object:
    """The row once its write has ended."""
    outcome = reply.outcome
    if write.loses and (outcome is Outcome.OK or outcome.in_doubt):
        row = replace(row, lasting=f"{write.does}: {write.loses}")
    if outcome is Outcome.OK and write.creates:
        try:
            id = kind.created_id(row, reply.body)
            return replace(row, state=State.PRESENT, id=id, intent=_ended(row, reply, now))
        except (LookupError, TypeError):
            return unanswered(row, now, "the reply did not name what was made")
    if outcome.in_doubt:
        return _doubting(replace(row, intent=_ended(row, reply, now)), now)
    row = replace(row, intent=_ended(row, reply, now))
    if outcome is not Outcome.OK and not row.accepted:
        if write.creates and not row.create_in_doubt:
            return replace(row, state=State.PLANNED)
        if write.deletes and outcome is not Outcome.NOT_FOUND and not row.in_doubt(now):
            return replace(row, state=State.PRESENT)
    return row


def unanswered(row: Object, now: float, why: str) -> Object:
    """The row of a write that nobody saw the end of."""
    assert row.intent is not None
    return _doubting(
        replace(row, intent=_ended(row, Reply(Outcome.LOST, message=why), row.intent.at)), now
    )


def _doubting(row: Object, now: float) -> Object:
    creating = row.create_in_doubt or row.state is State.CREATING
    subject = row.intent and row.intent.subject
    doubted = tuple(dict.fromkeys([*row.doubted, subject])) if subject else row.doubted
    return replace(row, doubt_until=now + DOUBT_S, create_in_doubt=creating, doubted=doubted)


def _ended(row: Object, reply: Reply, now: float) -> Intent:
    intent = row.intent
    assert intent is not None, "a write's intent is committed before it is sent"
    tries = {**intent.tries, reply.outcome: intent.tries.get(reply.outcome, 0) + 1}
    message = reply.message + (
        f" [{reply.request_id}]" if reply.request_id and reply.message else ""
    )
    return replace(
        intent,
        outcome=reply.outcome,
        status=reply.status,
        message=message,
        ended_at=now,
        tries=tries,
        request_id=reply.request_id,
    )
