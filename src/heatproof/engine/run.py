"""Takes a stack's operations to their end, under its lease.

    build -> verify -> commit -> clean up -> build (which verifies again) -> complete

A cancel or a new goal can arrive at any point, and only replaces the operation that this works on.
"""

from functools import partial

from msgspec.structs import replace

from heatproof.engine import inbox, snapshots
from heatproof.engine.bulletin import Bulletin, note_takeover, request_behind
from heatproof.engine.executor import Executor
from heatproof.engine.journal import Journal
from heatproof.engine.requests import rollback_of
from heatproof.engine.setting import Setting
from heatproof.model.objects import Object, Snapshot, State
from heatproof.model.stacks import (
    DEFAULT_TIMEOUT_S,
    DRIFTED,
    ROLLED_BACK,
    Action,
    Diagnosis,
    Operation,
    Progress,
    Stack,
)
from heatproof.model.steps import Fail, Wait
from heatproof.plan.context import Phase, Situation
from heatproof.plan.delivery import after_failure
from heatproof.plan.graph import Graph
from heatproof.plan.planner import Planner
from heatproof.plan.removal import with_status
from heatproof.plan.standing import Standing, shown_rows
from heatproof.plan.writes import unanswered
from heatproof.store.store import Changes, Lease

_LONGEST_SWEEP_S = 120.0


class Run:
    def __init__(self, setting: Setting, lease: Lease) -> None:
        self._setting, self._lease = setting, lease
        self._journal = Journal(setting, lease)
        self._facts = self._journal.facts
        self._executor = Executor(setting, self._journal)
        self._bulletin = Bulletin(setting.store, self._journal)
        self.redact = self._journal.redact
        self._number = 0  # Of the operation that the graph and the observations are for.
        self._ended = self._is_leaving = self._is_another_users = False
        self._inbox_at = 0.0

    @property
    def _stack(self) -> Stack:
        return self._journal.stack

    @property
    def _operation(self) -> Operation:
        return self._journal.stack.operation

    def waits(self) -> dict[str, Wait]:
        """By resource, for a progress display."""
        waits = self._executor.waits() if self._number else ()
        return {self._facts.objects[wait.key].resource: wait for wait in waits}

    def nudge(self) -> None:
        """Has it look at once for a new goal or a message."""
        self._inbox_at = 0.0
        self._executor.wake()

    def leave(self) -> None:
        """Has it return once its writes are answered, so that the next engine doubts none."""
        self._is_leaving = True
        self._executor.wake()

    @property
    def quiet_s(self) -> float:
        """How long it has only waited."""
        return 0.0 if self._executor.writing else self._setting.now() - self._journal.changed_at

    async def to_the_end(self) -> Stack:
        """Finishes the operation or, if there is none, sweeps."""
        setting, journal, executor = self._setting, self._journal, self._executor
        note_takeover(setting.store, journal, self._lease, in_service=bool(setting.login))
        self._take_over()
        self._adopt()
        try:
            while not (self._ended or self._is_another_users):
                await setting.take_turn()
                failures = await executor.settle()
                if self._is_leaving and not executor.writing:
                    journal.flush()
                    break
                now = setting.now()
                if failures or executor.can_send or executor.idle or now >= self._inbox_at:
                    self._inbox_at = now + setting.pace.inbox_s
                    if journal.reload_stack():
                        self._adopt()
                        continue
                    if journal.has_mail:
                        self._take_mail()
                        continue
                if failures:
                    self._fail(failures)
                elif pauses := self._new_pauses():
                    self._pause(pauses)
                elif now >= self._deadline and not executor.writing:
                    self._time_out()
                elif not (executor.idle and self._move_on()):
                    executor.act(may_write=now < self._deadline and not self._is_leaving)
                    self._bulletin.post(now, self.waits)
                    await executor.pause(min(self._inbox_at, journal.renew_at))
            while self._is_another_users and executor.writing:
                self._facts.dirty.clear()
                journal.flush()
                await executor.pause(setting.now() + setting.pace.shortest_poll_s)
            if self._is_another_users:
                journal.flush()
        finally:
            await executor.stop()
        return self._stack

    def _take_over(self) -> None:
        """An intent that is still open was left by an engine that died, or lost its lease."""
        self._facts.now = now = self._setting.now()
        for row in list(self._facts.objects.values()):
            if row.writing:
                row = unanswered(row, now, "the engine stopped before the reply")
                if self._lease.contested:
                    row = replace(row, contested_until=now + self._setting.client.request_timeout_s)
                self._journal.put(row)

    def _adopt(self) -> None:
        setting, operation = self._setting, self._operation
        if setting.login and self._stack.login != setting.login:
            self._is_another_users = True  # What they ask for is done with their login, afresh.
            return
        if operation.number != self._number:
            builds = operation.running and operation.action.has_goal
            goal = setting.store.goal(self._stack.id, operation.goal) if builds else None
            self._graph: Graph = setting.graph(self._stack, goal)
            self._journal.redact.learn_goal(self._graph)
            self._facts.observations.clear()
            self._number, self._began_at = operation.number, setting.now()
        phase = Phase.BUILD if operation.action.has_goal else Phase.ACT
        self._begin(phase if operation.running else Phase.SWEEP)

    def _take_mail(self) -> None:
        journal = self._journal
        journal.flush()
        for number, message in self._setting.store.messages(self._stack.id):
            if inbox.take(journal, self._situation, number, message):
                journal.reload_stack()
                self._adopt()
                return
        journal.flush()
        journal.has_mail = False

    def _new_pauses(self) -> list[tuple[str, str]]:
        pauses = ((each.resource, each.hook) for each in self._executor.pauses.values())
        return [each for each in dict.fromkeys(pauses) if each not in self._operation.paused]

    def _pause(self, pauses: list[tuple[str, str]]) -> None:
        changes, operation = Changes(), self._operation
        for resource, hook in pauses:
            row = shown_rows(self._facts.rows(("resource", resource))).get(resource)
            reason = f"{hook.partition('-')[2].upper()} paused until Hook {hook} is cleared"
            status = row.status if row else "INIT_COMPLETE"
            changes.events.append(self._journal.event(resource, status, reason, row))
        self._change(changes, replace(operation, paused=(*operation.paused, *pauses)))

    @property
    def _deadline(self) -> float:
        """A timeout that the user gave runs on while no engine does. The default one does not."""
        operation = self._operation
        if not operation.running:
            return self._began_at + _LONGEST_SWEEP_S
        if operation.timeout_s is None:
            return self._began_at + DEFAULT_TIMEOUT_S
        return operation.started_at + operation.timeout_s

    def _begin(self, phase: Phase, operation: Operation | None = None) -> None:
        operation = operation or self._operation
        kind = partial(Standing, as_committed=True) if operation.scope else Situation
        self._situation = kind(self._facts, operation, self._graph, self._stack, phase)
        self._executor.begin(Planner(self._situation))

    def _change(self, changes: Changes, operation: Operation, **fields: object) -> bool:
        """If a cancel or a new goal got in first, that is taken up instead."""
        if self._journal.change_stack(replace(self._stack, operation=operation, **fields), changes):
            return True
        self._journal.reload_stack()
        self._adopt()
        return False

    def _move_on(self) -> bool:
        """With nothing left to do in this phase: what comes next. False while it is verifying."""
        situation, operation = self._situation, self._operation
        if situation.phase is not Phase.SWEEP and operation.stopping:
            self._end_in_failure(operation.stopping)
        elif situation.phase is Phase.CLEAN:
            if left := self._unwanted():
                self._end_in_failure(
                    f"could not find an order in which to delete {left[0].resource}"
                )
            else:
                self._begin(Phase.BUILD)
        elif not self._executor.verify():
            return False
        elif situation.phase is Phase.SWEEP:
            self._end_sweep()
        elif situation.phase is Phase.ACT:
            self._complete()
        elif unbuilt := [name for name in situation.roots if name not in situation.built]:
            self._end_in_failure(f"could not find a way to build {unbuilt[0]}")
        else:
            self._commit()
        return True

    def _unwanted(self) -> list[Object]:
        return list(self._situation.doomed().values())

    def _commit(self) -> None:
        chosen = {key for keys in self._situation.built.values() for key in keys}
        now, changes, newcomers = self._setting.now(), Changes(), False
        for key, row in self._facts.objects.items():
            if not self._operation.covers(row.resource):
                continue
            new = replace(
                row, committed=Snapshot(row.properties, row.seen) if key in chosen else None
            )
            if key in chosen and row.adopting:
                new = replace(new, adopting=False)
            if key in chosen and not row.in_doubt(now):
                new = replace(new, past=(), changed=())
            if new != row:
                changes.rows[key] = new
                newcomers |= bool(new.committed) != bool(row.committed)
        operation = self._operation
        if changes or not operation.committed:
            fields = {"committed_goal": operation.goal, "committed_resources": operation.resources}
            fields = {} if operation.scope else fields
            if not self._change(changes, replace(operation, committed=True), **fields):
                return
        if self._unwanted():
            self._begin(Phase.CLEAN)
        elif newcomers or not operation.committed:
            self._begin(Phase.BUILD)  # Some things are done only once they are committed.
        else:
            self._complete()

    def _complete(self) -> None:
        operation, changes = self._operation, self._forget_what_is_gone()
        rows = [row for row in self._facts.objects.values() if operation.covers(row.resource)]
        kept = [f"not undone: {row.lasting}" for row in rows if row.lasting and row.committed]
        kept = kept if operation.action is Action.ROLLBACK else []
        changes.rows |= {
            row.key: replace(row, lasting="") for row in rows if row.lasting and row.alive
        }
        reason = self._journal.redact("; ".join(filter(None, [operation.cause, *kept])))
        done = self._ending(Progress.COMPLETE, reason)
        if not done.scope:
            changes.events.append(self._journal.event(None, done.status, reason))
        outputs = {
            name: replace(output, error=output.error and self._journal.redact(output.error))
            for name in (self._graph.template.outputs if self._graph.template else ())
            for output in [self._executor.planner.outputs[name]]
        }
        if not operation.action.has_goal or (operation.scope and operation.goal is None):
            outputs = self._stack.outputs
        self._ended = self._change(changes, done, outputs=outputs)

    def _ending(self, progress: Progress, reason: str) -> Operation:
        now = self._setting.now()
        return replace(self._operation, progress=progress, reason=reason, paused=(), ended_at=now)

    def _forget_what_is_gone(self) -> Changes:
        now, changes = self._setting.now(), Changes()
        for key, row in self._facts.objects.items():
            if row.alive or not self._operation.covers(row.resource):
                continue
            marked = self._setting.catalogue[row.type].is_marked(row)
            # A twin's row stays as long as the row that would find it again.
            if not self._facts.objects.get(row.mark, row).in_doubt(now) or (
                row.state is State.RETAINED and not marked
            ):
                changes.dropped.append(key)
            elif row.state is State.RETAINED:
                changes.rows[key] = replace(row, state=State.GONE)
        return changes

    def _end_sweep(self) -> None:
        complete = self._operation.progress is Progress.COMPLETE
        changes = self._forget_what_is_gone() if complete else Changes()
        rows, stuck = self._facts.objects.values(), self._situation.operation.undeletable
        kept = snapshots.after_sweep(self._stack, rows, stuck, changes)
        self._ended = self._change(changes, self._operation, snapshots=kept)

    def _fail(self, failures: list[Fail]) -> None:
        """Records that these have failed. From now on nothing new starts."""
        journal, phase = self._journal, self._situation.phase
        operation = self._situation.operation if phase is Phase.SWEEP else self._operation
        changes = Changes()
        for failure in failures:
            reason = journal.redact(failure.reason)
            row = (
                self._facts.objects[failure.key]
                if failure.key
                else self._main_row(failure.resource)
            )
            action = (
                "DELETE" if failure.key else "UPDATE" if row and row.seen is not None else "CREATE"
            )
            if (phase is Phase.ACT or operation.action is Action.ADOPT) and not (
                row and row.surplus
            ):
                action = operation.action
                is_unhealthy = action is Action.CHECK and not reason.endswith(DRIFTED)
                row = replace(row, unhealthy=reason) if row and is_unhealthy else row
            rows = self._facts.rows(("resource", failure.resource))
            if is_bar := failure.kind.is_bar:
                action = "DELETE" if operation.action is Action.DELETE else "UPDATE"
            request_id = "" if is_bar else request_behind(failure.reason, rows, operation.number)
            diagnosis = {failure.resource: Diagnosis(failure.kind, request_id)}
            operation = replace(operation, diagnoses=operation.diagnoses | diagnosis)
            changes.events.append(journal.event(failure.resource, f"{action}_FAILED", reason, row))
            if row and phase is not Phase.SWEEP and not is_bar:
                changes.rows[row.key] = with_status(
                    row, f"{action}_FAILED", self._setting.now(), reason
                )
            operation = replace(
                operation, stopping=operation.stopping or f"{failure.resource}: {reason}"
            )
            if failure.key:
                operation = replace(operation, undeletable=(*operation.undeletable, failure.key))
            else:
                operation = replace(
                    operation, failures={**operation.failures, failure.resource: reason}
                )
        if phase is Phase.SWEEP:  # The operation has ended already, so this is only told.
            for failure, event in zip(failures, changes.events, strict=True):
                is_copy = failure.key and self._facts.objects[failure.key].snapshot
                when = "deleting a snapshot" if is_copy else "after a late request"
                journal.tell(event.resource or "", event.status, f"{when}: {event.reason}")
            self._begin(phase, operation)
        elif self._change(changes, operation):
            if self._rolls_back:
                self._end_in_failure(str(operation.stopping))
            else:
                self._begin(phase)

    def _main_row(self, resource: str) -> Object | None:
        rows = [
            row for row in self._facts.rows(("resource", resource)) if not row.owner and row.alive
        ]
        return max(
            (row for row in rows if row.chosen_in == self._number),
            key=lambda r: r.serial,
            default=None,
        )

    @property
    def _rolls_back(self) -> bool:
        operation = self._operation
        return (
            operation.rollback_on_failure
            and not operation.committed
            and operation.action is not Action.DELETE
        )

    def _time_out(self) -> None:
        operation = self._operation
        if not operation.running:
            self._end_sweep()
            return
        waits = "; ".join(
            f"{name} was waiting for {wait.why}" for name, wait in list(self.waits().items())[:3]
        ) or "; ".join(f"{name} was paused at {hook}" for name, hook in operation.paused[:3])
        minutes = (operation.timeout_s or DEFAULT_TIMEOUT_S) / 60
        reason = f"timed out after {minutes:.4g} minutes" + (f": {waits}" if waits else "")
        self._end_in_failure(
            f"{operation.stopping}; then {reason}" if operation.stopping else reason
        )

    def _end_in_failure(self, reason: str) -> None:
        journal, now, changes = self._journal, self._setting.now(), Changes()
        failed = self._ending(Progress.FAILED, journal.redact(reason))
        if not self._rolls_back:
            for key, row in self._facts.objects.items():
                if row.alive and row.status.endswith("IN_PROGRESS"):
                    status = row.status.replace("IN_PROGRESS", "FAILED")
                    inside = failed.reason.startswith(f"{row.resource}/")
                    why = failed.reason if inside else "the operation stopped"
                    changes.rows[key] = with_status(row, status, now, why)
                    if not row.owner:
                        changes.events.append(journal.event(row.resource, status, why, row))
        after_failure(self._situation, list(failed.failures), changes.rows)
        if not failed.scope:
            changes.events.append(journal.event(None, failed.status, reason))
        if not self._rolls_back:
            self._ended = self._change(changes, failed)
            return
        rollback, event = rollback_of(self._stack, ROLLED_BACK + failed.reason, now)
        changes.events.append(event)
        if self._change(changes, rollback):
            self._adopt()
