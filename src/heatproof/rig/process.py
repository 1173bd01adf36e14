"""One run of the command line: its own loop, client, store connection and randomness.

A killed process is unwound at once, but from the instant of the kill every use of the store or of
the wire raises `Killed`, so its `finally` blocks achieve nothing.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from random import Random
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import Connection

from heatproof.engine.driver import Driver
from heatproof.engine.setting import Pace, Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import Stack
from heatproof.openstack.client import Client, Limits, PasswordLogin
from heatproof.openstack.transport import HttpResponse
from heatproof.rig.clock import Loop
from heatproof.store.database import Database
from heatproof.store.sealing import Seal
from heatproof.store.sqlite import Sqlite
from heatproof.store.store import Changes, Lease, Store
from heatproof.store.tables import metadata

if TYPE_CHECKING:
    from heatproof.rig.world import World

Command = Callable[["Process"], Awaitable[None]]
REQUEST_TIMEOUT_S = 20.0
PACE = Pace(inbox_s=2.0, shortest_poll_s=0.5)
SEAL = Seal(bytes(32))


class Killed(BaseException):
    pass


@functools.cache
def _migrated_database() -> Sqlite:
    return Sqlite(None)


def empty_database() -> Sqlite:
    """Migrating takes longer than a seed does, so each world takes over the last one's database."""
    database = _migrated_database()
    with database.writing() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.exec_driver_sql(f"DELETE FROM {table.name}")
    return database


def _login(world: "World", user: str) -> PasswordLogin:
    given: dict[str, Any] = world.cloud.login(user)
    return PasswordLogin(**given)


class _WatchedStore(Store):
    def __init__(self, process: "Process", world: "World") -> None:
        super().__init__(cast(Database, process), SEAL, process, world.clock.now)
        self._world = world

    def _add_goal(self, connection: Connection, stack: Stack, goal: Goal) -> None:
        super()._add_goal(connection, stack, goal)
        self._world.notice_stack(stack)

    def save(
        self,
        lease: Lease,
        changes: Changes,
        doubt_until: float,
        stack: tuple[Stack, Stack] | None = None,
    ) -> Stack | None:
        try:
            return super().save(lease, changes, doubt_until, stack)
        finally:  # Even if the process died just after the commit.
            if stack and stack[0].committed_goal != stack[1].committed_goal:
                self._world.notice_commit(stack[0])


class Process:
    """It is the database, the presence and the transport of its own engine."""

    def __init__(self, world: "World", name: str, command: Command) -> None:
        self._world, self.name = world, name
        self.loop = Loop(world.clock, self)  # type: ignore[abstract]
        self.killed = self.ended = False
        self.refusal: str | None = None  # The message that the user would have been given.
        self.crash: Exception | None = None
        random = Random(world.random.getrandbits(64))
        client = Client(
            self,
            _login(world, world.user),
            request_timeout_s=REQUEST_TIMEOUT_S,
            limits=Limits(rate_per_s=10_000),
            random=random,
        )
        store = _WatchedStore(self, world)
        login = _login(world, "admin")
        own = Client(self, login, request_timeout_s=REQUEST_TIMEOUT_S, random=random)
        self.setting = Setting(store, client, world.place, world.catalogue, random, PACE, own)
        self.driver = Driver(self.setting)
        self.loop.create_task(self._main(command))

    async def _main(self, command: Command) -> None:
        try:
            await command(self)
        except (Killed, asyncio.CancelledError):
            if not self.killed:
                self.crash = RuntimeError("it was cancelled, and nobody had killed it")
        except HeatproofError as error:
            self.refusal = str(error)
            self._world.say(f"{self.name} says: {error}")
        except Exception as error:
            self.crash = error
        finally:
            self.ended = True
            self.loop.cancel_tasks()

    def kill(self) -> None:
        self.killed = True
        self.loop.cancel_tasks()
        self.loop.wake()

    def freeze(self, seconds: float) -> None:
        self.loop.freeze()
        self._world.clock.after(seconds, self._wake)

    def _wake(self) -> None:
        self._world.say(f"{self.name} wakes")
        self.loop.wake()

    def check_alive(self) -> None:
        if self.killed:
            raise Killed

    # Presence

    def announce(self) -> str:
        return self.name

    def is_dead(self, engine: str) -> bool:
        process = self._world.processes[engine]
        return process.killed or process.ended

    # Database

    def reading(self) -> AbstractContextManager[Connection]:
        self.check_alive()
        return self._world.database.reading()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self._pass("before commit")
        with self._world.database.writing() as connection:
            yield connection
        self._pass("after commit")

    def _pass(self, point: str) -> None:
        self.check_alive()
        self._world.reach(point, self)
        self.check_alive()

    # Transport

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> HttpResponse:
        return await self._world.wire.send(self, method, url, headers, body, timeout_s)
