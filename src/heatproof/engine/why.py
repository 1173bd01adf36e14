"""What a stack is waiting for, or why it failed. It reads the store alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from heatproof.engine import advice
from heatproof.engine.bulletin import posted_waits, request_behind
from heatproof.engine.history import Outcome, outcome_of
from heatproof.engine.setting import template_of
from heatproof.model.objects import Object
from heatproof.model.stacks import (
    ROLLED_BACK,
    Action,
    Diagnosis,
    FailureKind,
    Operation,
    Progress,
    Stack,
)
from heatproof.resources.base import ResourceType
from heatproof.resources.heat.composite import Composite
from heatproof.store.store import Store
from heatproof.template.definitions import Template
from heatproof.template.places import Written, trail
from heatproof.template.problems import InvalidTemplate

_OWN_PLACE = re.compile(r"(\S+):(\d+):\d+: ")  # A mistake in the template says where it is.
_GUEST = re.compile(r"signals |the server's signal")
_MOST = 100


class Verdict(StrEnum):
    FINE = "fine"
    WAITING = "waiting"  # An engine is at work.
    INTERRUPTED = "interrupted"  # None is, and none will come unasked.
    QUEUED = "queued"  # A service's engine will take it up.
    FAILED = "failed"
    CANCELLED = "cancelled"


class Location(Struct, frozen=True):
    resource: str
    type: str
    file: str  # As the goal names it: from the template's own folder.
    line: int


class Finding(Struct, frozen=True, kw_only=True):
    """`kind` is a failure's, or else what is waited for: "cloud", "signal" or "hook"."""

    resource: str  # A path. Empty if it is about the whole stack.
    kind: str
    reason: str
    type: str = ""
    physical_id: str | None = None
    file: str | None = None
    line: int | None = None
    property: str | None = None
    through: list[Location] = []  # The nested stacks and groups around it, outermost first.
    request_id: str | None = None
    since: float | None = None
    advice: list[str] = []


class Explanation(Struct, frozen=True, kw_only=True):
    name: str
    status: str
    verdict: Verdict
    summary: str
    revision: int  # The operation that the failures are of.
    failures: list[Finding] = []  # The root cause first. Others failed by themselves, later.
    waits: list[Finding] = []  # The longest first.
    advice: list[str] = []


def explain(
    store: Store, stack: Stack, catalogue: Mapping[str, ResourceType], *, locate_waits: bool = True
) -> Explanation:
    """Finding a line means reading the template, which is most of the cost."""
    return _Inquiry(store, stack, catalogue, locate_waits).explanation()


class _Inquiry:
    def __init__(
        self, store: Store, stack: Stack, catalogue: Mapping[str, ResourceType], locate_waits: bool
    ) -> None:
        self._store, self._stack, self._catalogue = store, stack, catalogue
        self._locate_waits = locate_waits
        self._rows: dict[str, list[Object]] = {}
        for row in store.objects(stack.id):
            self._rows.setdefault(row.resource, []).append(row)
        self._operation, self._outcome, self._reason = self._at_fault()

    def _at_fault(self) -> tuple[Operation, Outcome, str]:
        """A rollback that went well is explained by what it undid."""
        stack, operation = self._stack, self._stack.operation
        if operation.scope and operation.progress is Progress.COMPLETE:
            operation = stack.shown
        if operation.action is Action.ROLLBACK and not (
            operation.stopping or operation.progress is Progress.FAILED
        ):
            undone = self._store.operation(stack.id, operation.number - 1)
            while undone.scope:  # A group may have scaled between the failure and the cancel.
                undone = self._store.operation(stack.id, undone.number - 1)
            return undone, *outcome_of(undone, operation)
        return operation, *outcome_of(operation, None)

    def explanation(self) -> Explanation:
        stack, failures = self._stack, self._failures()
        waits = self._waits(stack.operation) if stack.operation.running else []
        verdict, summary, way_on = self._running() if stack.operation.running else self._at_rest()
        return Explanation(
            name=stack.name, status=stack.shown.status, verdict=verdict, summary=summary,
            revision=self._operation.number, failures=failures, waits=waits, advice=way_on,
        )  # fmt: skip

    def _running(self) -> tuple[Verdict, str, list[str]]:
        store, stack, operation = self._store, self._stack, self._stack.operation
        what = _what(operation)
        if store.has_engine(stack.id):
            if operation.stopping:
                return Verdict.WAITING, f"{what} is stopping, once what has begun has ended.", []
            doing = "is cleaning up" if operation.committed and operation.goal else "is under way"
            return Verdict.WAITING, f"{what} {doing}, and an engine is at work on it.", []
        resume = f"`heatproof resume {stack.name}` finishes it."
        if not stack.login:
            undo = [f"`heatproof cancel {stack.name}` undoes it."] * (not operation.committed)
            undo *= operation.action in (Action.CREATE, Action.UPDATE)
            summary = f"{what} was interrupted: no engine is working on it."
            return Verdict.INTERRUPTED, summary, [resume, *undo]
        if store.engines.up(store.now()):
            summary = (
                f"{what} is waiting for one of the service's engines, which are busy "
                "or cannot reach the cloud."
            )
            return Verdict.QUEUED, summary, ["If it stays so, the service's log has the cause."]
        summary = f"{what} was interrupted: no engine of the service is running."
        return Verdict.INTERRUPTED, summary, ["`heatproof serve` takes it up unasked.", resume]

    def _at_rest(self) -> tuple[Verdict, str, list[str]]:
        stack, what = self._stack, _what(self._operation)
        if self._outcome is Outcome.COMPLETE:
            broken = [name for name, output in stack.outputs.items() if output.error]
            if broken:
                return Verdict.FINE, f"{what} is complete, but some outputs have no value.", []
            return Verdict.FINE, f"{what} is complete. Nothing failed, and nothing is awaited.", []
        undone = ", and was rolled back" * (stack.shown.status == "ROLLBACK_COMPLETE")
        if self._outcome is Outcome.CANCELLED:
            way_on = [] if undone else advice.way_on(stack)
            return Verdict.CANCELLED, f"{what} was cancelled{undone}.", way_on
        cause = f" It was begun because {self._operation.cause.replace(ROLLED_BACK, 'of ')}."
        cause *= self._operation.action is Action.ROLLBACK
        return Verdict.FAILED, f"{what} failed{undone}.{cause}", advice.way_on(stack)

    def _failures(self) -> list[Finding]:
        operation = self._operation
        reasons = dict(operation.failures)
        for row in (row for rows in self._rows.values() for row in rows):
            if row.key in operation.undeletable and row.status == "DELETE_FAILED":
                reasons.setdefault(row.resource, row.reason)
        # `stopping` is the first failure's.
        first = (operation.stopping or "").startswith
        paths = sorted(reasons, key=lambda path: not first(f"{path}: "))[:_MOST]
        if paths or self._outcome is not Outcome.FAILED:
            return [self._failure(path, reasons[path]) for path in paths] or self._outputs()
        if self._reason.startswith("timed out"):
            waits = posted_waits(self._store, self._stack.id, operation.number)
            timeout = self._reason.partition(":")[0]
            inner = {path: why for path, why in waits.items() if not self._is_composite(path)}
            if inner:
                return [self._failure(k, f"{timeout}, waiting for {v}") for k, v in inner.items()]
        return [self._failure("", self._reason)]

    def _failure(self, path: str, reason: str) -> Finding:
        operation, rows = self._operation, self._rows.get(path, [])
        diagnosis = operation.diagnoses.get(path) or Diagnosis(
            request_id=request_behind(reason, rows, operation.number)
        )
        told = advice.for_failure(self._stack, operation, path, diagnosis.kind, reason)
        return self._finding(path, diagnosis.kind, reason, diagnosis.request_id, told)

    def _outputs(self) -> list[Finding]:
        if self._outcome is not Outcome.COMPLETE:
            return []
        errors = {name: each.error for name, each in self._stack.outputs.items() if each.error}
        return [
            self._finding("", FailureKind.REFUSED, f"output {name}: {error}", "", [])
            for name, error in errors.items()
        ]

    def _waits(self, operation: Operation) -> list[Finding]:
        stack, posted = self._stack, posted_waits(self._store, self._stack.id, operation.number)
        findings = [
            self._finding(
                path,
                "hook",
                f"the {hook} hook to be cleared",
                "",
                advice.for_hook(stack, path, hook),
            )
            for path, hook in operation.paused[:_MOST]
        ]
        paused = {path for path, _ in operation.paused}
        busy = [
            row
            for path, rows in self._rows.items()
            for row in rows
            if row.alive and row.status.endswith("IN_PROGRESS") and path not in paused
            if not self._is_composite(path) or "pause" in posted.get(path, "")
        ]
        longest = {row.resource: row for row in sorted(busy, key=lambda row: row.status_at)}
        for path, row in list(longest.items())[:_MOST]:
            why = posted.get(path) or self._guess(row, operation)
            is_guest = bool(_GUEST.match(why))
            request_id = request_behind(why, self._rows[path], operation.number)
            kind, told = ("signal", advice.for_signal(stack)) if is_guest else ("cloud", [])
            findings.append(self._finding(path, kind, why, request_id, told, row))
        return findings

    def _guess(self, row: Object, operation: Operation) -> str:
        """From the ledger, while the engine has posted nothing."""
        if row.id and row.type.endswith(("WaitCondition", "Deployment")):
            return "signals from a guest"
        intents = [
            each.intent
            for each in self._rows[row.resource]
            if each.intent and each.intent.operation == operation.number
        ]
        if intents:
            intent = max(intents, key=lambda each: each.at)
            return f"the {'cloud' if intent.outcome else 'reply to the request'} to {intent.does}"
        return f"its {row.status.partition('_')[0].lower()} to end"

    def _is_composite(self, path: str) -> bool:
        kinds = (self._catalogue[row.type] for row in self._rows.get(path, ()))
        return any(isinstance(kind, Composite) for kind in kinds)

    def _finding(
        self,
        path: str,
        kind: str,
        reason: str,
        request_id: str,
        told: list[str],
        waiting: Object | None = None,
    ) -> Finding:
        is_located = self._locate_waits or not waiting
        places = self._locate(path, "" if waiting else reason) if is_located else []
        own = places.pop() if places and places[-1].path == path else None
        main = [row for row in self._rows.get(path, ()) if not row.owner and row.alive]
        row = waiting if waiting and not waiting.owner else main[-1] if main else None
        file, line = (own.span.file, own.span.line) if own else (None, None)
        if stated := _OWN_PLACE.match(reason):
            file, line = stated[1], int(stated[2])
        id = self._catalogue[row.type].physical_id(row) if row else None
        is_secret = row and row.secret and self._catalogue[row.type].id_is_name
        return Finding(
            resource=path, kind=str(kind), reason=reason, file=file, line=line,
            property=own.property if own else None,
            through=[Location(e.path, e.type, e.span.file, e.span.line) for e in places],
            type=own.type if own else row.type if row else "",
            physical_id=None if is_secret else id, request_id=request_id or None,
            since=waiting.status_at if waiting else None, advice=told,
        )  # fmt: skip

    def _locate(self, path: str, clue: str) -> list[Written]:
        trails = [trail(template, path, clue) for template in self._templates if path]
        return max(trails, key=len, default=[])

    @cached_property
    def _templates(self) -> list[Template]:
        """The operation's, and then those that a resource may have been removed from."""
        stack = self._stack
        return (
            []
            if stack.deleted
            else list(self._load(self._operation.goal, stack.last_goal, stack.committed_goal))
        )

    def _load(self, *numbers: int | None) -> Iterator[Template]:
        for number in dict.fromkeys(numbers):
            if goal := self._store.goal(self._stack.id, number):
                with suppress(InvalidTemplate):  # A plug-in that it needs may have gone.
                    yield template_of(self._stack, goal, self._catalogue)


def _what(operation: Operation) -> str:
    scope = f" of {', '.join(operation.scope)}" * bool(operation.scope)
    return f"The {operation.action.lower()}{scope}"
