"""A service's engine: it works on every stack that wants one and has none."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from heatproof.engine import requests
from heatproof.engine.driver import Driver
from heatproof.engine.setting import Setting
from heatproof.engine.trusts import Trusts
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import DEFAULT_TIMEOUT_S, Stack
from heatproof.openstack.errors import LoginFailed
from heatproof.store.errors import StoreError
from heatproof.store.store import Lease, Store
from heatproof.template.problems import InvalidTemplate

_log = logging.getLogger("heatproof.engine")
_LOOK_S = 0.5  # How soon work that another process has left is noticed.
_TIDY_S = 30.0
_SWEEP_S = 300.0
_RETRY_S = 5.0
_MOST_CRASHES = 3


class Pool:
    def __init__(
        self, store: Store, trusts: Trusts, setting_for: Callable[[Stack], Setting], most: int
    ) -> None:
        self._store, self._trusts, self._setting_for, self._most = store, trusts, setting_for, most
        self._drivers: dict[str, Driver] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._crashes = Counter[str]()
        self._woken = asyncio.Event()
        self.waiting = 0  # Stacks that wanted an engine at the last look, and found no room.

    @property
    def working(self) -> int:
        return len(self._tasks)

    def nudge(self, stack_id: str) -> None:
        """After a request or a message for this stack has been stored."""
        driver = self._drivers.get(stack_id)
        if driver and driver.run:
            driver.run.nudge()
        else:
            self._woken.set()

    async def run(self) -> None:
        """Until cancelled. What is then under way is left for the next engine, at once."""
        tidying = asyncio.create_task(self._tidy())
        try:
            while True:
                self._woken.clear()
                try:
                    self._take_work()
                except StoreError as error:
                    _log.warning("%s", error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_S):
                        await self._woken.wait()
        finally:
            tasks = [tidying, *self._tasks.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _tidy(self) -> None:
        while True:
            try:
                await self._trusts.tidy_due()
            except HeatproofError as error:
                _log.warning("cannot tidy the trusts: %s", error)
            await asyncio.sleep(_TIDY_S)

    def _take_work(self) -> None:
        due = [id for id in self._store.due() if id not in self._tasks]
        room = max(0, self._most - self.working)
        self.waiting = len(due[room:])
        for stack_id in due[:room]:
            if lease := self._store.acquire(stack_id):
                self._tasks[stack_id] = asyncio.create_task(self._attend(lease))

    async def _attend(self, lease: Lease) -> None:
        stack_id = lease.stack_id
        try:
            await self._work(lease)
            await self._rest(stack_id)
            self._woken.set()
        except StoreError as error:
            _log.warning("stack %s: %s", stack_id, error)
        finally:
            self._drivers.pop(stack_id, None)
            del self._tasks[stack_id]

    async def _work(self, lease: Lease) -> None:
        stack = self._store.stack(lease.stack_id)
        self._drivers[stack.id] = driver = Driver(self._setting_for(stack))
        try:
            await driver.under(lease)
            self._crashes.pop(stack.id, None)
        except StoreError:
            raise
        except (LoginFailed, InvalidTemplate) as error:
            self._give_up(stack, str(error))
        except HeatproofError as error:  # The cloud is out. That fails nothing before its timeout.
            _log.warning("stack %s: %s", stack.id, error)
            operation = stack.operation
            if self._store.now() > operation.started_at + (
                operation.timeout_s or DEFAULT_TIMEOUT_S
            ):
                self._give_up(stack, f"timed out: {error}")
            await asyncio.sleep(_RETRY_S)
        except Exception:
            _log.exception("stack %s: the engine failed", stack.id)
            self._crashes[stack.id] += 1
            if self._crashes[stack.id] >= _MOST_CRASHES:
                del self._crashes[stack.id]
                self._give_up(stack, "the engine failed; the service's log has the cause")
            await asyncio.sleep(1)

    def _give_up(self, stack: Stack, reason: str) -> None:
        """Unless somebody has asked for something else meanwhile, perhaps with a better login."""
        now = self._store.stack(stack.id)
        if now.access == stack.access:
            requests.fail(self._store, now, reason)

    async def _rest(self, stack_id: str) -> None:
        store, stack = self._store, self._store.stack(stack_id)
        if stack.operation.running:
            return
        doubt_s = store.doubt_until(stack_id) - store.now()
        if (access := stack.access) and access.token:
            is_needed = not access.trust_id and (doubt_s > 0 or not stack.deleted)
            if not is_needed:
                changed = store.change(
                    stack, replace(stack, access=replace(access, token=None)), []
                )
                stack = changed or stack
        await self._trusts.tidy_after(stack)
        if not stack.deleted and any(each.deleting for each in stack.snapshots):
            doubt_s = _RETRY_S  # It takes a sweep, and the last run may have been an operation.
        news = store.news(stack_id)
        if news[0] == stack.revision and not store.messages(stack_id):
            store.rest(
                stack_id, news, store.now() + min(doubt_s, _SWEEP_S) if doubt_s > 0 else None
            )
