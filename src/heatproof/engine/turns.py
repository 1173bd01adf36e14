"""Keeps a process answering requests while many stacks have work for it."""

import asyncio


class Turns:
    """Stacks go on one at a time, in order. Between any two, waiting requests are answered."""

    def __init__(self) -> None:
        self._next = asyncio.Lock()

    async def take(self) -> None:
        """The turn lasts until the caller next awaits something."""
        async with self._next:
            for _ in range(3):  # So many rounds of the loop take a request to its handler.
                await asyncio.sleep(0)
