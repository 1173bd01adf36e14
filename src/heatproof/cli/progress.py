"""Shows an operation as it goes: a live view on a terminal, and plain lines anywhere else.

Both follow the stored events, so they work just as well when another process runs the engine.
"""

import asyncio
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from heatproof.cli import text
from heatproof.engine.driver import Driver
from heatproof.model.stacks import Event, Stack
from heatproof.store.store import Store

if TYPE_CHECKING:
    from rich.console import RenderableType

_REFRESH_S = 0.1
_MOST_ROWS = 12
_WIDEST_NAME = 40


class Lines:
    def __init__(self, store: Store, stack: Stack, after_event: int, *, to_stderr: bool) -> None:
        self._store, self._stack, self._last = store, stack, after_event
        self._to_stderr = to_stderr
        self._width = max(
            map(len, [stack.name, *stack.operation.resources, *stack.committed_resources])
        )

    async def follow(self, driver: Driver) -> None:
        while True:
            self.catch_up(driver)
            await asyncio.sleep(_REFRESH_S)

    def catch_up(self, driver: Driver) -> None:
        if events := self._store.events(self._stack.id, self._last):
            self._last = events[-1].id
            longest = max(len(event.resource or "") for event in events)
            self._width = min(max(self._width, longest), _WIDEST_NAME)
            with suppress(OSError):  # A closed pipe is no reason to leave a stack half built.
                self._show(events)

    def _show(self, events: list[Event]) -> None:
        lines = (text.event_line(self._stack, event, self._width) for event in events)
        click.echo("\n".join(lines), err=self._to_stderr)

    def close(self) -> None:
        pass


class LiveView(Lines):
    """What has ended scrolls past. Below it is what is under way, and what each is waiting for."""

    def __init__(self, store: Store, stack: Stack, after_event: int, *, to_stderr: bool) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(store, stack, after_event, to_stderr=to_stderr)
        self._under_way: dict[str, Event] = {}
        self._done = 0
        self._live = Live(console=Console(stderr=to_stderr), auto_refresh=False, transient=True)
        self._live.start()

    def catch_up(self, driver: Driver) -> None:
        super().catch_up(driver)
        with suppress(OSError):
            self._live.update(self._render(driver), refresh=True)

    def _show(self, events: list[Event]) -> None:
        from rich.text import Text

        for event in events:
            begins = event.status.endswith("IN_PROGRESS")
            if event.resource and begins:
                self._under_way.setdefault(event.resource, event)
            elif event.resource:
                self._under_way.pop(event.resource, None)
                self._done += 1
            if not begins or event.reason or not event.resource:
                line = Text.from_ansi(text.event_line(self._stack, event, self._width))
                self._live.console.print(line[11:19] + line[20:], soft_wrap=True)

    def _render(self, driver: Driver) -> "RenderableType":
        from rich.table import Table
        from rich.text import Text

        now, waits = self._store.now(), driver.run.waits() if driver.run else {}
        spinner = "|/-\\"[int(now * 5) % 4]
        grid = Table.grid(padding=(0, 2))
        for name, event in list(self._under_way.items())[:_MOST_ROWS]:
            why = f"waiting for {waits[name].why}" if name in waits and driver.run else ""
            cells = [
                f"{spinner} {name}",
                event.status,
                f"{now - event.at:.0f}s",
                driver.run.redact(why) if driver.run else "",
            ]
            grid.add_row(
                *(Text(text.plain(cell), no_wrap=True, overflow="ellipsis") for cell in cells)
            )
        elapsed_s = now - self._stack.operation.started_at
        grid.add_row(
            Text(f"{self._done} done, {len(self._under_way)} under way, {elapsed_s:.0f}s", "dim")
        )
        return grid

    def close(self) -> None:
        with suppress(OSError):
            self._live.stop()


def display(store: Store, stack: Stack, after_event: int, *, to_stderr: bool) -> Lines:
    stream = sys.stderr if to_stderr else sys.stdout
    kind = LiveView if stream is not None and stream.isatty() else Lines
    return kind(store, stack, after_event, to_stderr=to_stderr)
