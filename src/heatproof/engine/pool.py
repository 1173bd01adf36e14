"""A service's engine: it works on its share of the stacks that want one."""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from heatproof.engine.attendant import Attendant
from heatproof.engine.setting import Setting
from heatproof.engine.sharing import choose
from heatproof.engine.trusts import Trusts
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Stack
from heatproof.store.engines import REPORT_S, Engine
from heatproof.store.errors import StoreError
from heatproof.store.store import Store

_log = logging.getLogger("heatproof.engine")
_LOOK_S = 0.5  # How soon work that another process has left is noticed.
_LEFT_TO_OTHERS_S = 1.5
_TAKEN_PER_LOOK = 10  # Starting many at once would hold up requests and leases.
_TIDY_S = 30.0
_WIND_DOWN_S = 5.0  # For writes that are in flight. One that is cut short is in doubt.


class Pool:
    def __init__(
        self,
        store: Store,
        trusts: Trusts,
        setting_for: Callable[[Stack], Setting],
        most: int,
        most_events: int = 1000,
    ) -> None:
        self._store, self._trusts, self._most = store, trusts, most
        self._attendant = Attendant(store, trusts, setting_for, most_events)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._projects: dict[str, str] = {}  # Of each stack that has a task.
        self._free_since: dict[str, float] = {}
        self._woken = asyncio.Event()
        self._started_at, self._report_at = store.now(), 0.0
        self.queued = Counter[str]()  # By project: stacks that found no room at the last look.
        self.tally = self._attendant.tally

    @property
    def held(self) -> int:
        return len(self._tasks)

    def busy(self) -> list[str]:
        return [id for id in self._tasks if self._attendant.is_busy(id)]

    def nudge(self, stack_id: str) -> None:
        """After a request or a message for this stack has been stored."""
        if run := self._attendant.runs.get(stack_id):
            run.nudge()
        else:
            self._woken.set()

    async def run(self) -> None:
        """Until cancelled. What is then under way is left for the next engine, at once."""
        tidying, trouble = asyncio.create_task(self._tidy()), ""
        try:
            while True:
                self._woken.clear()
                try:
                    self._report()
                    self._take_work()
                    if trouble:
                        _log.info("the database is back")
                    trouble = ""
                except StoreError as error:
                    if not trouble:
                        _log.warning("%s", error)
                    trouble = str(error)
                await asyncio.sleep(0.01)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_S):
                        await self._woken.wait()
        finally:
            tidying.cancel()
            await self._wind_down()
            await asyncio.gather(tidying, return_exceptions=True)

    async def _wind_down(self) -> None:
        with suppress(StoreError):
            self._store.engines.leave(self._store.presence.announce())
        self._attendant.leave()
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=_WIND_DOWN_S)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _tidy(self) -> None:
        while True:
            try:
                await self._trusts.tidy_due()
            except HeatproofError as error:
                _log.warning("cannot tidy the trusts: %s", error)
            except Exception:
                _log.exception("cannot tidy the trusts")
            await asyncio.sleep(_TIDY_S)

    def _report(self) -> None:
        store, now = self._store, self._store.now()
        if not 0 < self._report_at - now <= REPORT_S:
            name, key_ids = store.presence.announce(), tuple(store.seal.key_ids())
            store.engines.report(Engine(name, socket.gethostname(), self._started_at, now, key_ids))
            self._report_at = now + REPORT_S

    def _take_work(self) -> None:
        store, now = self._store, self._store.now()
        due = store.due()
        free = [each.stack_id for each in due if not each.has_engine]
        self._free_since = {
            id: self._free_since.get(id, now) for id in free if id not in self._tasks
        }
        if not self._free_since:
            self.queued = Counter()
            return
        overdue = {id for id, at in self._free_since.items() if now > at + _LEFT_TO_OTHERS_S}
        engines = max(1, len(store.engines.up(now)))
        taken, self.queued = choose(
            due, self._projects, self.busy(), overdue, engines=engines, most=self._most
        )
        for id, project_id, _ in taken[:_TAKEN_PER_LOOK]:
            if lease := store.acquire(id):
                self._projects[id] = project_id
                self._tasks[id] = task = asyncio.create_task(self._attendant.attend(lease), name=id)
                task.add_done_callback(self._ended)
        if taken[_TAKEN_PER_LOOK:]:
            self._woken.set()

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task.get_name()], self._projects[task.get_name()]
        self._woken.set()
