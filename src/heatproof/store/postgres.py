"""The state in PostgreSQL, for a service on several machines.

A statement holds up the whole process, so every wait is bounded, and a new connection is made by
another thread. Nothing is sent twice: after a commit with an unknown outcome, the caller gets a
`StoreError` and goes on as it would after a kill.
"""

import math
import re
import select
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer, PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.pool import NullPool

from heatproof.model.errors import BadInput
from heatproof.store.database import FENCE, Database
from heatproof.store.errors import StoreError

_SILENCE_S = 6.0  # Longer than the wait for a lock, which is longer than a frozen holder keeps one.
_RECONNECT_S = 0.5  # How long a caller waits for a new connection, and the pause after a failure.
_SESSION = """
    SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '4s';
    SET application_name = 'heatproof';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
_CLOCK = "extract(epoch FROM clock_timestamp())::float8"
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_LOCK = int.from_bytes(b"heatproo")
_WITH_OTHERS = f"SELECT pg_advisory_xact_lock_shared({_LOCK})"
_ALONE = f"""
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '5min';
    SET LOCAL application_name = 'heatproof, alone'; SELECT pg_advisory_xact_lock({_LOCK})"""
# The server's own timeout misses a process that froze in the middle of a statement.
_END_FROZEN = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'heatproof' AND datname = current_database()
    AND usename = current_user AND wait_event_type = 'Client' AND xact_start IS NOT NULL
    AND state_change < now() - interval '3s'"""
_MALFORMED = "the database's URL is malformed; write any @, / or % in a password as %40, %2F or %25"


class _Text(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\ufffd"))


class _Driver(psycopg.Connection[Any]):
    """Gives up on a server that has fallen silent, which TCP alone may never do."""

    patience_s = _SILENCE_S

    def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        return super().wait(self._bounded(gen), *arguments, **options)

    def _bounded(self, steps: PQGen[Any]) -> PQGen[Any]:
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience_s:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server does not answer")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value

    def last_row(self, statements: str) -> Any:
        cursor = self.execute(statements, prepare=False)
        while cursor.nextset():
            pass
        return cursor.fetchone()

    @property
    def is_cut(self) -> bool:
        """Between statements, a server speaks only to say that it is hanging up."""
        if self.closed:
            return True
        poll = select.poll()
        poll.register(self.fileno(), select.POLLIN)
        return bool(poll.poll(0))


def _parameters(url: str) -> dict[str, Any]:
    """libpq would take part of a badly written password for the host, and quote it."""
    rest = url.partition("://")[2]
    if re.search(r"[/@].*@", rest):
        raise BadInput(_MALFORMED)
    try:
        given = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, ValueError):
        raise BadInput(_MALFORMED) from None
    if not re.fullmatch(r"[0-9,]*", str(given.get("port", ""))):
        raise BadInput(_MALFORMED)
    return {"connect_timeout": 5, **given, "client_encoding": "UTF8"}


def _ticks() -> float:
    """Runs on while the machine sleeps, where there is such a clock."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Postgres(Database):
    def __init__(self, url: str) -> None:
        self._parameters = given = _parameters(url)
        address = ":".join(given[part] for part in ("host", "port") if part in given)
        self.name = f"postgresql://{address}/{given.get('dbname', '')}"
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._driver,
            poolclass=NullPool,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            paramstyle="format",
            use_native_hstore=False,
            hide_parameters=True,
        )
        self._dialler = ThreadPoolExecutor(1)
        self._dialling: Future[_Driver] | None = None
        self._dialled_at = -math.inf
        self._connection: Connection | None = None
        self._in_transaction = False
        self._offset_s = time.time() - _ticks()
        with self._explained():
            self._attach(self._dial())
        self._migrate()

    def now(self) -> float:
        """The server's time, as of the last transaction's start, plus what has passed since."""
        return _ticks() + self._offset_s

    def _with_clock(self, statements: str) -> list[Any]:
        """The last row's last column is the server's time, at some point of the round trip."""
        sent = _ticks()
        *row, clock = self._driver.last_row(statements)
        self._offset_s = min(max(self._offset_s, clock - _ticks()), clock - sent)
        return list(row)

    def _dial(self) -> _Driver:
        driver = _Driver.connect(autocommit=True, **self._parameters)
        driver.adapters.register_dumper(str, _Text)
        return driver

    def _attach(self, driver: _Driver) -> None:
        self._driver = driver
        try:
            self._with_clock(f"{_SESSION}; SELECT {_CLOCK}")
            self._connection = self._engine.connect()
        except BaseException:
            driver.close()
            raise

    def _connected(self) -> Connection:
        if self._connection and (self._in_transaction or not self._driver.is_cut):
            return self._connection
        self._drop()
        dialling = self._dialling
        has_failed = dialling and dialling.done() and dialling.exception()
        if dialling is None or (has_failed and _ticks() > self._dialled_at + _RECONNECT_S):
            is_first, self._dialled_at = dialling is None, _ticks()
            self._dialling = dialling = self._dialler.submit(self._dial)
            wait([dialling], _RECONNECT_S if is_first else _RECONNECT_S / 10)
        if not dialling.done():
            raise psycopg.OperationalError("there is no connection yet")
        if error := dialling.exception():
            raise psycopg.OperationalError(str(error))
        self._dialling = None
        self._attach(dialling.result())
        assert self._connection
        return self._connection

    def _drop(self) -> None:
        if connection := self._connection:
            self._connection = None
            self._driver.close()
            connection.invalidate()
            connection.close()

    def close(self) -> None:
        self._drop()
        self._dialler.shutdown(wait=False)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained():
            yield self._connected()

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction(_WITH_OTHERS, _SILENCE_S)

    def alone(self) -> AbstractContextManager[Connection]:
        return self._transaction(f"{_END_FROZEN}; {_ALONE}", math.inf)

    @contextmanager
    def _transaction(self, lock: str, patience_s: float) -> Iterator[Connection]:
        with self._explained():
            connection, driver = self._connected(), self._driver
            self._in_transaction, driver.patience_s = True, patience_s
            try:
                ask = f"{FENCE}, {_CLOCK}" if self.on_key else f"SELECT {_CLOCK}"
                if fence := self._with_clock(f"{_BEGIN}; {lock}; {ask}"):
                    self._check_fence(*fence)
                yield connection
                if driver.execute("COMMIT", prepare=False).statusmessage != "COMMIT":
                    raise psycopg.OperationalError("the transaction was rolled back")
            except BaseException:
                with suppress(psycopg.Error):
                    driver.rollback()
                raise
            finally:
                self._in_transaction, driver.patience_s = False, _SILENCE_S

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(cause, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
                raise BadInput("a name or a number is too long to be stored") from None
            if isinstance(cause, psycopg.errors.LockNotAvailable):
                with suppress(psycopg.Error):
                    self._driver.execute(_END_FROZEN)
            else:  # Such as a primary that has become a standby.
                self._drop()
            why = str(cause).partition("\n")[0]  # The lines after it can quote values.
            if password := self._parameters.get("password"):
                why = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "******", why)
            raise StoreError(f"cannot use the state in {self.name}: {why}") from None

    def _version(self) -> str | None:
        # Unlike a look-up by name, this query sees a table that was made while we waited.
        tables = "SELECT 1 FROM pg_tables WHERE tablename = 'alembic_version' AND schemaname = "
        with self.reading():
            if self._driver.last_row(f"{tables} current_schema()") is None:
                return None
            [version] = self._driver.last_row("SELECT version_num FROM alembic_version")
        return str(version)
