"""Everything the services share: tables, transactions, time, randomness and pending work.

Work that a real service finishes after its reply is a *job*: a row with a due time and the name of
a function. Jobs run, each in its own transaction and at its own due time, before the next request
is served. Jobs in one *queue* run one after another, as under Nova's lock on a server. A *parked*
job has no due time: it holds its queue until `resume` runs it, when a host has answered.
"""

import heapq
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from heatproof.cloud.alarming.kinds import AlarmingTables
from heatproof.cloud.balancer.kinds import BalancerTables
from heatproof.cloud.compute.kinds import ComputeTables
from heatproof.cloud.disk import FORMAT, Disk
from heatproof.cloud.dns.kinds import DnsTables
from heatproof.cloud.identity.kinds import IdentityTables
from heatproof.cloud.image.kinds import ImageTables
from heatproof.cloud.key_manager.kinds import KeyManagerTables
from heatproof.cloud.network.kinds import NetworkTables
from heatproof.cloud.object_store.kinds import ObjectStoreTables
from heatproof.cloud.placement.kinds import PlacementTables
from heatproof.cloud.storage import WITH_DATA, FolderStorage, Storage
from heatproof.cloud.tables import Journal, Kind, Row, Table
from heatproof.cloud.volume.kinds import VolumeTables

INSTANT_S = 0.02  # What a job takes when there is no delay.
LONGEST_SETTING_S = 365 * 24 * 3600
ZONE = "nova"

Work = TypeVar("Work", bound=Callable[..., None])
_JOBS: dict[str, Callable[..., None]] = {}
_RESCUES: dict[str, Callable[..., None]] = {}
_log = logging.getLogger(__name__)


def job(work: Work) -> Work:
    """Let `State.later` run this function. Its name and arguments are part of the file format."""
    assert work.__name__ not in _JOBS, work.__name__
    _JOBS[work.__name__] = work
    return work


def rescues(kind: str) -> Callable[[Work], Work]:
    """`rescue(state, row, message)` ends the work on such a row when one of its jobs has raised."""

    def declare(rescue: Work) -> Work:
        _RESCUES[kind] = rescue
        return rescue

    return declare


@dataclass
class Settings:
    delay_s: float = 0.0  # Added to boot, destroy, interface and volume work.
    token_lifetime_s: float = 3600.0
    soft_delete: bool = False
    project_delays_s: dict[str, float] = field(default_factory=dict)  # In place of `delay_s`.
    driver: str = "simulated"  # For servers built from now on.
    host_timeout_s: float = 20.0  # A host that is silent for this long is down.
    lease_s: float = 0.0  # If not 0, a host that gets no answer for this long stops its guests.
    policy: dict[str, str] = field(default_factory=dict)  # Rules in place of the defaults.


@dataclass
class Contact:
    """What the control plane knows of an agent and does not store."""

    heard: float  # At a restart, every host is taken to have been heard from just then.
    news: set[str] = field(default_factory=set)  # Ids of servers to tell it about.


class State(
    IdentityTables,
    ImageTables,
    NetworkTables,
    VolumeTables,
    ComputeTables,
    PlacementTables,
    AlarmingTables,
    ObjectStoreTables,
    BalancerTables,
    DnsTables,
    KeyManagerTables,
):
    jobs = Kind("queue")
    faults = Kind("kind")
    quotas = Kind()
    logins = Kind()
    additions = Kind()  # What `upgrade` has added, by name.
    saved_settings = Kind()

    def __init__(
        self, now: float, random: Random, base_url: str, path: Path | None, has_agents: bool
    ) -> None:
        self.now = now
        self.random = random
        self.base_url = base_url
        self.has_agents = has_agents  # If not, hosts do at once whatever they are asked.
        self.is_private = True  # Only this machine can reach it.
        self.survives_bugs = False  # A test wants to hear of one.
        self.contacts: defaultdict[str, Contact] = defaultdict(lambda: Contact(now))
        self.storage = FolderStorage(path.parent) if path else Storage()
        self._journal = Journal()
        self.tables: dict[str, Table] = {}
        for name, declared in _kinds():
            stored_as = name.removeprefix("saved_")
            self.tables[stored_as] = Table(stored_as, declared.indexed, self._journal)
            setattr(self, name, self.tables[stored_as])

        self._due: list[tuple[float, int, str]] = []  # A heap; entries may be stale.
        self._stamp = (-1, "")
        self._disk = Disk(path) if path else None
        for kind, row in self._disk.read() if self._disk else ():
            self.tables[kind].load(row)
            self._journal.serial = row["_serial"]
        for row in self.jobs.rows.values():
            if row["due"] is not None:
                heapq.heappush(self._due, (row["due"], row["_serial"], row["id"]))
        saved = self.saved_settings.get("settings")
        self.settings = Settings(**saved["values"]) if saved else Settings()
        self.format = self._disk.format if self._disk else FORMAT
        for kind in WITH_DATA:
            self.storage.keep_only(kind, self.tables[kind].rows)

    def close(self) -> None:
        if self._disk:
            self._disk.close()

    # Transactions

    def __enter__(self) -> None:
        """Open a transaction. They do not nest."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        touched = self._journal.touched
        if not touched:
            return
        try:
            if error is not None:
                self._undo()
            elif self._disk:
                self._disk.write((k, i, self.tables[k].get(i)) for k, i in touched)
        except BaseException:
            self._undo()
            raise
        else:
            for name, row_id in touched:
                if name in WITH_DATA and row_id not in self.tables[name].rows:
                    self.storage.remove(name, row_id)
        finally:
            touched.clear()

    def _undo(self) -> None:
        for (kind, row_id), (row, before) in self._journal.touched.items():
            table = self.tables[kind]
            if current := table.get(row_id):
                table.unload(current)
            if before is not None:
                row.clear()
                row.update(before)
                table.load(row)

    def save_settings(self) -> None:
        """Store the settings, and let work under way follow the new delay."""
        self.saved_settings.put({"id": "settings", "values": asdict(self.settings)})
        for row in self.jobs.rows.values():
            if row["due"] is not None:
                self._start(row, row["started"])

    # Ids and times

    def hex_id(self) -> str:
        return f"{self.random.getrandbits(128):032x}"

    def uuid(self) -> str:
        h = self.hex_id()
        return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-{'89ab'[int(h[16], 16) & 3]}{h[17:20]}-{h[20:]}"

    def stamp(self) -> str:
        """The time to the second, in ISO 8601 with no zone. Each service adds its own ending."""
        if self._stamp[0] != int(self.now):
            self._stamp = (int(self.now), iso(self.now))
        return self._stamp[1]

    # Jobs

    def delay_s(self, project_id: str) -> float:
        return self.settings.project_delays_s.get(project_id, self.settings.delay_s)

    def later(
        self, work: Callable[..., None], row: Row, *args: Any, slow: bool = True, queue: str = ""
    ) -> None:
        """Call `work(state, row, *args)` later, unless the row is gone by then.

        Slow work takes the delay of the row's project.
        """
        waiting = bool(self.jobs.where("queue", queue))
        added = self._add_job(work, row, args, slow=slow, queue=queue)
        if not waiting:
            self._start(added, self.now)

    def park(
        self, work: Callable[..., None], row: Row, *args: Any, queue: str, awaits: int
    ) -> None:
        """Hold the queue with this job. Only a job of that queue, while it runs, may park one."""
        self._add_job(work, row, args, slow=False, queue=queue, awaits=awaits)

    def parked(self, queue: str) -> Row | None:
        return next((row for row in self.jobs.where("queue", queue) if "awaits" in row), None)

    def resume(self, row: Row, *more: Any) -> None:
        """Run a job now, with these arguments before its own, and start the next in its queue."""
        self.jobs.remove(row)
        if subject := self.tables[row["kind"]].get(row["row_id"]):
            _JOBS[row["work"]](self, subject, *more, *row["args"])
        self._start_next(row["queue"])

    def cancel(self, row: Row) -> None:
        """Drop a job, and start the next in its queue."""
        self.jobs.remove(row)
        self._start_next(row["queue"])

    def _add_job(self, work: Callable[..., None], row: Row, args: Any, **fields: Any) -> Row:
        return self.jobs.add(
            {
                "id": str(self._journal.serial + 1),
                "work": work.__name__,
                "kind": row["_kind"],
                "row_id": row["id"],
                "project_id": row["project_id"],
                "args": list(args),
                "started": None,
                "due": None,
                **fields,
            }
        )

    def _start_next(self, queue: str) -> None:
        waiting = self.jobs.where("queue", queue)
        if waiting and not any(row["due"] is not None or "awaits" in row for row in waiting):
            self._start(min(waiting, key=lambda other: other["_serial"]), self.now)

    def next_due(self) -> float | None:
        while self._due:
            due, _, job_id = self._due[0]
            row = self.jobs.get(job_id)
            if row and row["due"] == due:
                return due
            heapq.heappop(self._due)
        return None

    def advance(self, now: float) -> None:
        while (due := self.next_due()) is not None and due <= now:
            self.now = due
            row = self.jobs[self._due[0][2]]
            try:
                with self:
                    self.resume(row)
            except sqlite3.Error:
                raise
            except Exception as error:
                if not (isinstance(error, OSError) or self.survives_bugs):
                    raise
                _log.exception("the job %s failed", row["work"])
                self._give_up(row, getattr(error, "strerror", None) or "an internal error")
        self.now = now

    def _give_up(self, row: Row, cause: str) -> None:
        """Or it would fail again before every request."""
        with self:
            self.cancel(row)
        subject, rescue = self.tables[row["kind"]].get(row["row_id"]), _RESCUES.get(row["kind"])
        with self:
            if subject and rescue:
                rescue(self, subject, f"The cloud could not finish its work: {cause}.")
            elif subject and "status" in subject:
                self.tables[row["kind"]].update(subject, status="error")

    def _start(self, row: Row, started: float) -> None:
        takes_s = INSTANT_S + (self.delay_s(row["project_id"]) if row["slow"] else 0)
        self.jobs.update(row, started=started, due=max(started + takes_s, self.now))
        heapq.heappush(self._due, (row["due"], row["_serial"], row["id"]))


@cache
def _kinds() -> list[tuple[str, Kind]]:
    declared = (pair for part in State.__mro__ for pair in vars(part).items())
    return [(name, kind) for name, kind in declared if isinstance(kind, Kind)]


def iso(epoch_s: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_s))
