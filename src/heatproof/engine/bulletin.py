"""What an engine leaves in the store for those who ask about it from another process."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from heatproof.engine.journal import Journal
from heatproof.model.objects import Object
from heatproof.model.stacks import Stack, Takeover
from heatproof.model.steps import Wait
from heatproof.store.store import Changes, Lease, Store

_KIND = "waits"
_EVERY_S = 2.0  # So a quick operation posts nothing.
_MOST_WAITS = 100
_MOST_TAKEOVERS = 50
_REQUEST_ID = re.compile(r" \[([\w-]{8,})\]")


class Waits(Struct, frozen=True):
    operation: int
    reasons: dict[str, str]  # By resource. Each completes "waiting for ...".


def posted_waits(store: Store, stack_id: str, operation: int) -> dict[str, str]:
    """As last posted. The ledger is newer, and says which of them are still under way."""
    found = store.documents.find(_KIND, Waits, id=stack_id)
    return found[0].reasons if found and found[0].operation == operation else {}


class Bulletin:
    def __init__(self, store: Store, journal: Journal) -> None:
        self._store, self._journal = store, journal
        self._due_at = store.now() + _EVERY_S
        self._posted: Waits | None = None

    def post(self, now: float, waits: Callable[[], Mapping[str, Wait]]) -> None:
        if now < self._due_at:
            return
        self._due_at, stack, redact = now + _EVERY_S, self._journal.stack, self._journal.redact
        reasons = {name: redact(wait.why) for name, wait in islice(waits().items(), _MOST_WAITS)}
        posting = Waits(stack.operation.number, reasons)
        if stack.operation.running and posting != self._posted and (reasons or self._posted):
            self._journal.check_lease()
            if not self._store.documents.put(_KIND, stack.id, posting):
                self._store.documents.add(
                    _KIND, stack.id, posting, stack.place.project_id, stack.id
                )
            self._posted = posting


def note_takeover(store: Store, journal: Journal, lease: Lease, *, in_service: bool) -> None:
    """Notes on the operation that another engine left it unfinished. It adds no event."""
    while takeover := _takeover(store, journal, lease, in_service):
        operation = journal.stack.operation
        noted = replace(operation, takeovers=(*operation.takeovers, takeover)[-_MOST_TAKEOVERS:])
        if journal.change_stack(replace(journal.stack, operation=noted), Changes()):
            return
        journal.reload_stack()


def _takeover(store: Store, journal: Journal, lease: Lease, in_service: bool) -> Takeover | None:
    operation, now = journal.stack.operation, store.now()
    if not operation.running:
        return None
    if lease.abandoned_at is not None:
        if lease.abandoned_at < operation.began_at and not _follows_unfinished(
            store, journal.stack
        ):
            return None  # That engine died with nothing left to do.
        return Takeover(lease.abandoned_at, now, "froze" if lease.contested else "died")
    if in_service:  # Its engines hand a stack on as a matter of course.
        return None
    begun = [row for row in journal.facts.objects.values() if row.status_at > operation.began_at]
    return Takeover(max(row.status_at for row in begun), now, "stopped") if begun else None


def _follows_unfinished(store: Store, stack: Stack) -> bool:
    number = stack.operation.number
    return number > 1 and store.operation(stack.id, number - 1).running


def request_behind(reason: str, rows: Iterable[Object], operation: int) -> str:
    """The id of the request that a failure quotes or, failing that, of the last one sent for it."""
    if quoted := _REQUEST_ID.search(reason):
        return quoted[1]
    intents = [row.intent for row in rows if row.intent and row.intent.operation == operation]
    return max(intents, key=lambda intent: intent.at).request_id if intents else ""
