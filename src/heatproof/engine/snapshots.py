"""A stack's snapshots. Each is a record in the stack, and the ledger rows of its copies."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import Access, Progress, Stack, StackSnapshot
from heatproof.store.store import Changes, Store


def progress_of(store: Store, stack: Stack, snapshot: StackSnapshot) -> tuple[Progress, str]:
    """Of taking it, with the reason for a failure."""
    is_current = stack.operation.number == snapshot.operation
    operation = stack.operation if is_current else store.operation(stack.id, snapshot.operation)
    if operation.running and not is_current:
        return Progress.FAILED, "another operation began before it was complete"
    return operation.progress, operation.reason


def discard(store: Store, stack: Stack, id: str, access: Access | None) -> Stack:
    """The stack's status stays as it is. The copies go when an engine next sweeps."""
    while True:
        snapshots = tuple(
            replace(each, deleting=True, failure="") if each.id == id else each
            for each in stack.snapshots
        )
        asked = replace(stack, snapshots=snapshots, access=access or stack.access)
        if changed := store.change(stack, asked, []):
            return changed
        stack = store.stack(stack.id)


def after_sweep(
    stack: Stack, rows: Iterable[Object], undeletable: Collection[str], changes: Changes
) -> tuple[StackSnapshot, ...]:
    """One that is being deleted goes with its last copy. A refused delete may be asked again."""
    copies, kept = [row for row in rows if row.snapshot and row.alive], []
    for snapshot in stack.snapshots:
        left = [row for row in copies if row.snapshot == snapshot.operation]
        if stuck := [row for row in left if snapshot.deleting and row.key in undeletable]:
            changes.rows |= {row.key: replace(row, intent=None) for row in stuck}
            why = (stuck[0].intent and stuck[0].intent.message) or "the stack's events say why"
            failure = f"could not delete {stuck[0].id}: {why}"
            kept.append(replace(snapshot, deleting=False, failure=failure))
        elif left or not snapshot.deleting:
            kept.append(snapshot)
    return tuple(kept)
