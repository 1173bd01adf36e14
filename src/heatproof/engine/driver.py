"""Sees a stack to rest: by running the engine here or, while another has the lease, by waiting."""

import asyncio
from contextlib import suppress

from heatproof.engine.run import Run
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Stack
from heatproof.store.errors import LeaseLost, StoreError
from heatproof.store.store import Lease


class Driver:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.run: Run | None = None

    async def finish(self, stack_id: str) -> Stack:
        store = self._setting.store
        while (stack := store.stack(stack_id)).operation.running:
            if lease := store.acquire(stack_id):
                if ended := await self.under(lease):
                    return ended
            else:
                await asyncio.sleep(self._setting.pace.inbox_s)
        return stack

    async def sweep(self, stack_id: str) -> None:
        """Deletes what late requests have made. An engine that is at work does that itself."""
        if lease := self._setting.store.acquire(stack_id):
            await self.under(lease)

    async def under(self, lease: Lease) -> Stack | None:
        try:
            self.run = Run(self._setting, lease)
            return await self.run.to_the_end()
        except LeaseLost:
            return None
        finally:
            self.run = None
            with suppress(StoreError):  # A lease that is not given back ends with this process.
                self._setting.store.release(lease)
