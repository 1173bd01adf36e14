"""What a commit, a failure and the end of an operation change in the ledger."""

from msgspec.structs import replace

from heatproof.engine.bulletin import request_behind
from heatproof.engine.journal import Journal
from heatproof.model.objects import Object, Snapshot, State
from heatproof.model.stacks import DRIFTED, Action, Diagnosis, Operation
from heatproof.model.steps import Fail
from heatproof.plan.context import Phase, Situation
from heatproof.plan.facts import Facts
from heatproof.plan.removal import with_status
from heatproof.store.store import Changes


def commit(situation: Situation, now: float) -> Changes:
    """The chosen objects become those that a rollback returns to."""
    chosen, changes = {key for keys in situation.built.values() for key in keys}, Changes()
    for key, row in situation.facts.objects.items():
        if not situation.operation.covers(row.resource):
            continue
        new = replace(row, committed=None)
        if key in chosen:
            new = replace(row, committed=Snapshot(row.properties, row.seen), adopting=False)
            new = new if row.in_doubt(now) else replace(new, past=(), changed=())
        if new != row:
            changes.rows[key] = new
    return changes


def forget_what_is_gone(facts: Facts, operation: Operation, now: float) -> Changes:
    changes = Changes()
    for key, row in facts.objects.items():
        if row.alive or not operation.covers(row.resource):
            continue
        marked = facts.catalogue[row.type].is_marked(row)
        # A twin's row stays as long as the row that would find it again.
        if not facts.objects.get(row.mark, row).in_doubt(now) or (
            row.state is State.RETAINED and not marked
        ):
            changes.dropped.append(key)
        elif row.state is State.RETAINED:
            changes.rows[key] = replace(row, state=State.GONE)
    return changes


def complete(facts: Facts, operation: Operation, now: float) -> tuple[Changes, str]:
    """Also gives the reason, which for a rollback says what it could not undo."""
    changes = forget_what_is_gone(facts, operation, now)
    rows = [row for row in facts.objects.values() if row.lasting and operation.covers(row.resource)]
    kept = [f"not undone: {row.lasting}" for row in rows if row.committed]
    kept = kept if operation.action is Action.ROLLBACK else []
    changes.rows |= {row.key: replace(row, lasting="") for row in rows if row.alive}
    return changes, "; ".join(filter(None, [operation.cause, *kept]))


def fail(
    journal: Journal, phase: Phase, operation: Operation, failure: Fail, changes: Changes
) -> Operation:
    """Adds its event and its status to `changes`. Returns the operation, now stopping."""
    facts, resource, reason = journal.facts, failure.resource, journal.redact(failure.reason)
    rows = facts.rows(("resource", resource))
    row = facts.objects[failure.key] if failure.key else _main_row(rows, operation)
    action = "DELETE" if failure.key else "UPDATE" if row and row.seen is not None else "CREATE"
    if (phase is Phase.ACT or operation.action is Action.ADOPT) and not (row and row.surplus):
        action = operation.action
        is_unhealthy = action is Action.CHECK and not reason.endswith(DRIFTED)
        row = replace(row, unhealthy=reason) if row and is_unhealthy else row
    if is_bar := failure.kind.is_bar:
        action = "DELETE" if operation.action is Action.DELETE else "UPDATE"
    event = journal.event(resource, f"{action}_FAILED", reason, row)
    changes.events.append(event)
    if row and phase is not Phase.SWEEP and not is_bar:
        changes.rows[row.key] = with_status(row, event.status, event.at, reason)
    request_id = "" if is_bar else request_behind(failure.reason, rows, operation.number)
    operation = replace(
        operation,
        diagnoses=operation.diagnoses | {resource: Diagnosis(failure.kind, request_id)},
        stopping=operation.stopping or f"{resource}: {reason}",
    )
    if failure.key:
        return replace(operation, undeletable=(*operation.undeletable, failure.key))
    return replace(operation, failures={**operation.failures, resource: reason})


def _main_row(rows: list[Object], operation: Operation) -> Object | None:
    chosen = (r for r in rows if not r.owner and r.alive and r.chosen_in == operation.number)
    return max(chosen, key=lambda row: row.serial, default=None)


def stop_what_is_in_progress(journal: Journal, reason: str, now: float) -> Changes:
    changes = Changes()
    for key, row in journal.facts.objects.items():
        if row.alive and row.status.endswith("IN_PROGRESS"):
            status = row.status.replace("IN_PROGRESS", "FAILED")
            why = reason if reason.startswith(f"{row.resource}/") else "the operation stopped"
            changes.rows[key] = with_status(row, status, now, why)
            if not row.owner:
                changes.events.append(journal.event(row.resource, status, why, row))
    return changes
