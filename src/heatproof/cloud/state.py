"""Everything the services share: tables, transactions, time, randomness and pending work.

Work that a real service finishes after its reply is a *job*: a row with a due time and the name of
a function. Jobs run, each in its own transaction and at its own due time, before the next request
is served. Jobs in one *queue* run one after another, as under Nova's lock on a server.
"""

import heapq
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from heatproof.cloud.disk import Disk
from heatproof.cloud.tables import KINDS, Journal, Row, Table

INSTANT_S = 0.02  # What a job takes when there is no delay.
LONGEST_SETTING_S = 365 * 24 * 3600
ZONE = "nova"

Work = TypeVar("Work", bound=Callable[..., None])
_JOBS: dict[str, Callable[..., None]] = {}


def job(work: Work) -> Work:
    """Let `State.later` run this function. Its name and arguments are part of the file format."""
    assert work.__name__ not in _JOBS, work.__name__
    _JOBS[work.__name__] = work
    return work


@dataclass
class Settings:
    delay_s: float = 0.0  # Added to boot, destroy, interface and volume work.
    token_lifetime_s: float = 3600.0
    soft_delete: bool = False
    project_delays_s: dict[str, float] = field(default_factory=dict)  # In place of `delay_s`.


class State:
    def __init__(self, now: float, random: Random, base_url: str, path: Path | None) -> None:
        self.now = now
        self.random = random
        self.base_url = base_url
        self._journal = Journal()
        self.tables = {kind: Table(kind, self._journal) for kind in KINDS}
        self.jobs = self.tables["jobs"]
        self.faults = self.tables["faults"]
        self.quotas = self.tables["quotas"]
        self.logins = self.tables["logins"]
        self.projects = self.tables["projects"]
        self.users = self.tables["users"]
        self.roles = self.tables["roles"]
        self.assignments = self.tables["assignments"]
        self.application_credentials = self.tables["application_credentials"]
        self.tokens = self.tables["tokens"]
        self.images = self.tables["images"]
        self.deleted_images = self.tables["deleted_images"]
        self.networks = self.tables["networks"]
        self.subnets = self.tables["subnets"]
        self.ports = self.tables["ports"]
        self.routers = self.tables["routers"]
        self.floatingips = self.tables["floatingips"]
        self.security_groups = self.tables["security_groups"]
        self.security_group_rules = self.tables["security_group_rules"]
        self.volume_types = self.tables["volume_types"]
        self.volumes = self.tables["volumes"]
        self.snapshots = self.tables["snapshots"]
        self.backups = self.tables["backups"]
        self.volume_attachments = self.tables["volume_attachments"]
        self.hosts = self.tables["hosts"]
        self.flavors = self.tables["flavors"]
        self.keypairs = self.tables["keypairs"]
        self.server_groups = self.tables["server_groups"]
        self.servers = self.tables["servers"]

        self._due: list[tuple[float, int, str]] = []  # A heap; entries may be stale.
        self._stamp = (-1, "")
        self._disk = Disk(path) if path else None
        for kind, row in self._disk.read() if self._disk else ():
            self.tables[kind].load(row)
            self._journal.serial = row["_serial"]
        for row in self.jobs.rows.values():
            if row["due"] is not None:
                heapq.heappush(self._due, (row["due"], row["_serial"], row["id"]))
        saved = self.tables["settings"].get("settings")
        self.settings = Settings(**saved["values"]) if saved else Settings()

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
        self.tables["settings"].put({"id": "settings", "values": asdict(self.settings)})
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
        added = self.jobs.add(
            {
                "id": str(self._journal.serial + 1),
                "work": work.__name__,
                "kind": row["_kind"],
                "row_id": row["id"],
                "project_id": row["project_id"],
                "args": list(args),
                "slow": slow,
                "queue": queue,
                "started": None,
                "due": None,
            }
        )
        if not waiting:
            self._start(added, self.now)

    def cancel(self, row: Row) -> None:
        """Drop a job, and start the next in its queue."""
        self.jobs.remove(row)
        if row["due"] is not None and (waiting := self.jobs.where("queue", row["queue"])):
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
            with self:
                self.cancel(row)
                if subject := self.tables[row["kind"]].get(row["row_id"]):
                    _JOBS[row["work"]](self, subject, *row["args"])
        self.now = now

    def _start(self, row: Row, started: float) -> None:
        takes_s = INSTANT_S + (self.delay_s(row["project_id"]) if row["slow"] else 0)
        self.jobs.update(row, started=started, due=max(started + takes_s, self.now))
        heapq.heappush(self._due, (row["due"], row["_serial"], row["id"]))


def iso(epoch_s: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_s))
