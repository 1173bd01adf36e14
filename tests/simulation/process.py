"""One run of the command line: its own loop, client, store connection and randomness.

A killed process is unwound at once, but from the instant of the kill every use of the store or of
the wire raises `Killed`, so its `finally` blocks achieve nothing.
"""

import asyncio
import functools
from contextlib import contextmanager
from random import Random

from heatproof.engine.driver import Driver
from heatproof.engine.setting import Pace, Setting
from heatproof.model.errors import HeatproofError
from heatproof.openstack.client import Client, Limits, PasswordLogin
from heatproof.resources.catalogue import CATALOGUE
from heatproof.store.sealing import Seal
from heatproof.store.sqlite import Sqlite
from heatproof.store.store import Store
from heatproof.store.tables import metadata
from tests.simulation.clock import Loop

REQUEST_TIMEOUT_S = 20.0
PACE = Pace(inbox_s=2.0, shortest_poll_s=0.5)
SEAL = Seal(bytes(32))


class Killed(BaseException):
    pass


@functools.cache
def _migrated_database():
    return Sqlite(None)


def empty_database():
    """Migrating takes longer than a seed does, so each world takes over the last one's database."""
    database = _migrated_database()
    with database.writing() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.exec_driver_sql(f"DELETE FROM {table.name}")
    return database


class _WatchedStore(Store):
    def __init__(self, process, world):
        super().__init__(process, SEAL, process, world.clock.now)
        self._world = world

    def _add_goal(self, connection, stack, goal):
        super()._add_goal(connection, stack, goal)
        self._world.notice_stack(stack)

    def save(self, lease, changes, doubt_until, stack=None):
        try:
            return super().save(lease, changes, doubt_until, stack)
        finally:  # Even if the process died just after the commit.
            if stack and stack[0].committed_goal != stack[1].committed_goal:
                self._world.notice_commit(stack[0])


class Process:
    """It is the database, the presence and the transport of its own engine."""

    def __init__(self, world, name, command):
        self._world, self.name = world, name
        self.loop = Loop(world.clock, self)
        self.killed = self.ended = False
        self.refusal = None  # The message that the user would have been given.
        self.crash = None
        random = Random(world.random.getrandbits(64))
        client = Client(
            self,
            PasswordLogin(**world.cloud.login(world.user)),
            request_timeout_s=REQUEST_TIMEOUT_S,
            limits=Limits(rate_per_s=10_000),
            random=random,
        )
        store = _WatchedStore(self, world)
        login = PasswordLogin(**world.cloud.login("admin"))
        own = Client(self, login, request_timeout_s=REQUEST_TIMEOUT_S, random=random)
        self.setting = Setting(store, client, world.place, CATALOGUE, random, PACE, own)
        self.driver = Driver(self.setting)
        self.loop.create_task(self._main(command))

    async def _main(self, command):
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

    def kill(self):
        self.killed = True
        self.loop.cancel_tasks()
        self.loop.wake()

    def freeze(self, seconds):
        self.loop.freeze()
        self._world.clock.after(seconds, self._wake)

    def _wake(self):
        self._world.say(f"{self.name} wakes")
        self.loop.wake()

    def check_alive(self):
        if self.killed:
            raise Killed

    # Presence

    def announce(self):
        return self.name

    def is_dead(self, engine):
        process = self._world.processes[engine]
        return process.killed or process.ended

    # Database

    def reading(self):
        self.check_alive()
        return self._world.database.reading()

    @contextmanager
    def writing(self):
        self._pass("before commit")
        with self._world.database.writing() as connection:
            yield connection
        self._pass("after commit")

    def _pass(self, point):
        self.check_alive()
        self._world.reach(point, self)
        self.check_alive()

    # Transport

    def send(self, method, url, headers, body, timeout_s):
        return self._world.wire.send(self, method, url, headers, body, timeout_s)
