"""Takes a stack's operations to their end, under its lease.

    build -> verify -> commit -> clean up -> build (which verifies again) -> complete

A cancel or a new goal can arrive at any point, and only replaces the operation that this works on.
"""

from functools import partial

from msgspec.structs import replace

from heatproof.engine import endings, inbox, snapshots
from heatproof.engine.bulletin import Bulletin, note_takeover
from heatproof.engine.executor import Executor
from heatproof.engine.journal import Journal
from heatproof.engine.requests import rollback_of
from heatproof.engine.setting import Setting
from heatproof.model.objects import Object
from heatproof.model.stacks import (
    DEFAULT_TIMEOUT_S,
    ROLLED_BACK,
    Action,
    Operation,
    Progress,
    Stack,
)
from heatproof.model.steps import Fail, Wait
from heatproof.plan.context import Phase, Situation
from heatproof.plan.delivery import after_failure
from heatproof.plan.graph import Graph
from heatproof.plan.planner import Planner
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
        self._ended = self._is_leaving = False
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
            while not (self._ended or self._is_leaving):
                await setting.take_turn()
                failures = await executor.settle()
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
            if not self._ended:
                await executor.await_writes()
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
            self._is_leaving = True  # What they ask for is done with their login, afresh.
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
        changes, rows = endings.commit(self._situation, self._setting.now()), self._facts.objects
        newcomers = any(
            bool(new.committed) != bool(rows[key].committed) for key, new in changes.rows.items()
        )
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
        operation = self._operation
        changes, reason = endings.complete(self._facts, operation, self._setting.now())
        reason = self._journal.redact(reason)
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

    def _end_sweep(self) -> None:
        changes = Changes()
        if self._operation.progress is Progress.COMPLETE:
            changes = endings.forget_what_is_gone(self._facts, self._operation, self._setting.now())
        rows, stuck = self._facts.objects.values(), self._situation.operation.undeletable
        kept = snapshots.after_sweep(self._stack, rows, stuck, changes)
        self._ended = self._change(changes, self._operation, snapshots=kept)

    def _fail(self, failures: list[Fail]) -> None:
        """Records that these have failed. From now on nothing new starts."""
        journal, phase = self._journal, self._situation.phase
        operation = self._situation.operation if phase is Phase.SWEEP else self._operation
        changes = Changes()
        for failure in failures:
            operation = endings.fail(journal, phase, operation, failure, changes)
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
            changes = endings.stop_what_is_in_progress(journal, failed.reason, now)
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
