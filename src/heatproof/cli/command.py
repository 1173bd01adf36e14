"""What the commands that use the cloud share: the login, Ctrl-C, progress, and telling the end."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from heatproof.cli import text
from heatproof.cli.connect import connected
from heatproof.cli.inspect import details
from heatproof.cli.listening import Listening
from heatproof.cli.progress import display
from heatproof.engine.driver import Driver
from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Action, Progress, Stack
from heatproof.store.store import Store


class Command:
    def __init__(self, store: Store, os_cloud: str | None, as_json: bool) -> None:
        self.store, self.as_json = store, as_json
        self._os_cloud = os_cloud or click.get_current_context().meta.get("os_cloud")
        self._unfinished: str | None = None
        self.listening = Listening()

    def run(self, work: Callable[[Setting], Awaitable[bool]]) -> bool:
        async def logged_in() -> bool:
            task = asyncio.current_task()
            assert task is not None
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            async with connected(self.store, self._os_cloud) as setting:
                return await work(setting)

        try:
            return asyncio.run(logged_in())
        except (asyncio.CancelledError, KeyboardInterrupt):
            self._stop("stopped")
        except HeatproofError as error:
            if self._unfinished is None:
                raise
            self._stop(str(error))

    def _stop(self, why: str) -> NoReturn:
        if (name := self._unfinished) is None:
            raise HeatproofError(f"{why}; nothing was changed") from None
        raise HeatproofError(
            f"{why}\nNothing is lost. To go on, run the same command again "
            f"or `heatproof resume {name}`."
        ) from None

    def say(self, line: str) -> None:
        click.echo(line, err=self.as_json)

    def confirm(self, question: str) -> None:
        with self._asking():
            text.ask(question)

    def ask_for_secret(self, question: str) -> str:
        try:
            with self._asking():
                return str(click.prompt(question, "", True, show_default=False, err=True))
        except click.Abort:
            raise asyncio.CancelledError from None

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Reading the answer blocks the loop, so Ctrl-C goes back to its default meanwhile."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        loop.remove_signal_handler(signal.SIGINT)
        try:
            yield
        finally:
            loop.add_signal_handler(signal.SIGINT, task.cancel)

    async def see_through(
        self, setting: Setting, stack: Stack, ask: Callable[[], Stack] | None = None
    ) -> Stack:
        """Makes the request, if there is one, and waits until the stack is at rest."""
        after_event = self.store.last_event_id(stack.id)
        self._asked = stack = ask() if ask else stack
        self._unfinished = stack.name
        driver = Driver(setting)
        view = display(self.store, stack, after_event, to_stderr=self.as_json)
        following = asyncio.create_task(view.follow(driver))
        try:
            if stack.operation.running:
                async with self.listening.during(setting, stack):
                    stack = await driver.finish(stack.id)
            else:
                await driver.sweep(stack.id)
            view.catch_up(driver)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            view.close()
        self._unfinished = None
        return stack

    async def sweep(self, setting: Setting, name: str | None, but: str = "") -> None:
        """Only the command line has a login for its stacks, so this is when they are swept."""
        for stack in self.store.stacks_in_doubt():
            here = stack.place.same_as(setting.place) and not stack.operation.running
            if here and name in (None, stack.name) and stack.id != but:
                await self.see_through(setting, stack)

    def conclude(self, stack: Stack, *, expected: Progress = Progress.COMPLETE) -> bool:
        """Tells how it ended. True if that is what was asked for."""
        operation, asked = stack.operation, self._asked.operation
        self.print_result(stack)
        same_end = operation.action is asked.action is Action.DELETE
        if operation.number != asked.number and not same_end:
            what = operation.cause or f"a later {operation.action.lower()}"
            problem = f"superseded ({what})" if not what.startswith("rolled back") else what
            failure = f": {operation.reason}" if operation.progress is Progress.FAILED else ""
            click.echo(
                text.plain(f"heatproof: {problem}; {stack.name} is {operation.status}{failure}"),
                err=True,
            )
            return False
        return self.tell_end(stack, expected)

    def print_result(self, stack: Stack) -> None:
        if self.as_json:
            text.print_json(details(self.store, stack, reveal=False))

    def tell_end(self, stack: Stack, expected: Progress = Progress.COMPLETE) -> bool:
        operation = stack.operation
        if operation.progress is not expected:
            click.echo(
                f"heatproof: {stack.name} is {operation.status}: {text.plain(operation.reason)}",
                err=True,
            )
            if operation.action is Action.DELETE:
                click.echo(
                    "Clear the way and run it again, or leave the object with --retain RESOURCE.",
                    err=True,
                )
            click.echo(f"`heatproof why {stack.name}` says where, and what to try.", err=True)
            return False
        if not self.as_json and expected is Progress.COMPLETE:
            for line in text.output_lines(stack, reveal=False):
                click.echo(line)
        return True
