"""Sees a stack to rest for a service, where no user is at hand to read an error and try again."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from heatproof.engine import requests
from heatproof.engine.redaction import Redactor
from heatproof.engine.run import Run
from heatproof.engine.setting import Setting
from heatproof.engine.trusts import Trusts
from heatproof.model.errors import HeatproofError
from heatproof.model.objects import DOUBT_S
from heatproof.model.stacks import DEFAULT_TIMEOUT_S, Stack
from heatproof.openstack.errors import LoginFailed
from heatproof.store.errors import LeaseLost, StoreError
from heatproof.store.pruning import FRESH_S, trim_events
from heatproof.store.store import Lease, Store
from heatproof.template.problems import InvalidTemplate

_log = logging.getLogger("heatproof.engine")
_SWEEP_S = 300.0
_RETRY_S = 5.0
_QUIET_S = 3.0  # A stack that has changed nothing for this long only waits.
_MOST_CRASHES = 3


class Attendant:
    def __init__(
        self,
        store: Store,
        trusts: Trusts,
        setting_for: Callable[[Stack], Setting],
        most_events: int,
    ) -> None:
        self._store, self._trusts, self._setting_for = store, trusts, setting_for
        self._most_events = most_events
        self._crashes = Counter[str]()
        self._is_leaving = False
        self.runs: dict[str, Run] = {}
        self.tally = Counter[str]()  # Of the statuses that it reached, and of its troubles.

    def is_busy(self, stack_id: str) -> bool:
        return stack_id not in self.runs or self.runs[stack_id].quiet_s < _QUIET_S

    def leave(self) -> None:
        self._is_leaving = True
        for run in self.runs.values():
            run.leave()

    async def attend(self, lease: Lease) -> None:
        """Gives the lease back, whatever happens."""
        about, pause_s = {"stack_id": lease.stack_id}, 1.0
        if lease.contested:
            self.tally["taken_over"] += 1
            _log.warning("taking over from an engine whose lease has run out", extra=about)
        try:
            pause_s = await self._work(lease)
            await self._rest(lease.stack_id)
        except LeaseLost as error:
            self.tally["lease_lost"] += 1
            _log.warning("%s", error, extra=about)
        except StoreError as error:
            self.tally["database"] += 1
            _log.warning("%s", error, extra=about)
        except Exception:
            _log.exception("cannot put the stack to rest", extra=about)
        finally:
            self._release(lease)
        if pause_s and not self._is_leaving:
            await asyncio.sleep(pause_s)

    def _release(self, lease: Lease) -> None:
        with suppress(StoreError):
            self._store.release(lease)

    async def _work(self, lease: Lease) -> float:
        """Returns how long to leave the stack alone."""
        stack, about = self._store.stack(lease.stack_id), {"stack_id": lease.stack_id}
        operation, redact = stack.operation, Redactor()
        if operation.running and not stack.login:  # Only the command line has a login for it.
            self._store.rest(stack.id, (stack.revision, self._store.news(stack.id)[1]), None)
            return 0.0
        try:
            setting = self._setting_for(stack)
            await setting.take_turn()
            self.runs[stack.id] = run = Run(setting, lease)
            redact = run.redact
            if self._is_leaving:
                run.leave()
            if operation.running:
                _log.info("%s", operation.status, extra=about)
            self._tell_end(stack, await run.to_the_end())
            self._crashes.pop(stack.id, None)
            return 0.0
        except (StoreError, LeaseLost):
            raise
        except (LoginFailed, InvalidTemplate) as error:
            self._give_up(lease, stack, redact(str(error)))
        except HeatproofError as error:  # The cloud is out. That fails nothing before its timeout.
            self.tally["cloud"] += 1
            _log.warning("%s", why := redact(str(error)), extra=about)
            timeout_s = operation.timeout_s or DEFAULT_TIMEOUT_S
            if self._store.now() > operation.started_at + timeout_s:
                self._give_up(lease, stack, f"timed out: {why}")
            return _RETRY_S
        except Exception:
            self.tally["crash"] += 1
            _log.exception("the engine failed", extra=about)
            self._crashes[stack.id] += 1
            if self._crashes[stack.id] >= _MOST_CRASHES:
                del self._crashes[stack.id]
                self._give_up(lease, stack, "the engine failed; the service's log has the cause")
        finally:
            self.runs.pop(stack.id, None)
        return 1.0

    def _tell_end(self, before: Stack, after: Stack) -> None:
        if not after.operation.running and after.operation != before.operation:
            self.tally[after.operation.status] += 1
            _log.info("%s", after.operation.status, extra={"stack_id": after.id})

    def _give_up(self, lease: Lease, stack: Stack, reason: str) -> None:
        """Unless somebody has asked for something else meanwhile, perhaps with a better login."""
        now = self._store.stack(stack.id)
        if now.login == stack.login:
            self._release(lease)
            requests.fail(self._store, now, reason)
            self._tell_end(now, self._store.stack(stack.id))

    async def _rest(self, stack_id: str) -> None:
        store, stack = self._store, self._store.stack(stack_id)
        has_extra_events = trim_events(store, stack, self._most_events)
        if stack.operation.running or self._is_leaving:
            return
        doubt_s = store.doubt_until(stack_id) - store.now()
        access = stack.access
        if access and (access.trust_id or (stack.deleted and doubt_s <= 0)):
            access = replace(access, token=None)
        if stack.lent or access != stack.access:
            stack = store.change(stack, replace(stack, access=access, lent=None), []) or stack
        await self._trusts.tidy_after(stack)
        rest_s = FRESH_S * has_extra_events
        if doubt_s > 0:  # A late request is likeliest soon, as when a frozen engine wakes.
            rest_s = min(doubt_s, _SWEEP_S, max(_RETRY_S, (DOUBT_S - doubt_s) / 3))
        if not stack.deleted and any(each.deleting for each in stack.snapshots):
            rest_s = _RETRY_S  # It takes a sweep, and the last run may have been an operation.
        news = store.news(stack_id)
        if news[0] == stack.revision and not store.messages(stack_id):
            store.rest(stack_id, news, store.now() + rest_s if rest_s else None)
