"""Records that are in no stack's ledger: trusts, snapshots, and what the API's users store."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from heatproof.store.database import Database
from heatproof.store.sealing import Seal
from heatproof.store.tables import documents

Record = TypeVar("Record")
SNAPSHOT = "snapshot"  # What a stack's snapshot shows. It goes with the stack.
DRIFT = "drift"  # Its last check, which goes with it too.


def _this(kind: str, id: str) -> ColumnElement[bool]:
    return (documents.c.kind == kind) & (documents.c.id == id)


class Documents:
    """`owner` is the id of whatever a record hangs on. It asks for attention from `due_at` on."""

    def __init__(self, database: Database, seal: Seal, now: Callable[[], float]) -> None:
        self._database, self._seal, self._now = database, seal, now

    def add(
        self,
        kind: str,
        id: str,
        record: object,
        project_id: str,
        owner: str = "",
        due_at: float | None = None,
    ) -> None:
        values = {"kind": kind, "id": id, "project_id": project_id, "owner": owner}
        row = values | {"created_at": self._now(), "due_at": due_at}
        with self._database.writing() as connection:
            connection.execute(insert(documents), {**row, "sealed": self._seal.close(record)})

    def put(self, kind: str, id: str, record: object, due_at: float | None = None) -> bool:
        """False if there is no such record."""
        statement = update(documents).where(_this(kind, id))
        with self._database.writing() as connection:
            values = {"sealed": self._seal.close(record), "due_at": due_at}
            return bool(connection.execute(statement, values).rowcount)

    def remove(self, kind: str, id: str) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(documents).where(_this(kind, id)))

    def find(self, kind: str, type: type[Record], **equal: str) -> list[Record]:
        """By `id`, `project_id` or `owner`. Oldest first."""
        return self._select(kind, type, *(documents.c[name] == equal[name] for name in equal))

    def due(self, kind: str, type: type[Record]) -> list[Record]:
        return self._select(kind, type, documents.c.due_at <= self._now())

    def count(self, kind: str, **equal: str) -> int:
        conditions = [documents.c[name] == value for name, value in {**equal, "kind": kind}.items()]
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).where(*conditions)) or 0

    def _select(self, kind: str, type: type[Record], *where: ColumnElement[bool]) -> list[Record]:
        query = select(documents.c.sealed).where(documents.c.kind == kind, *where)
        with self._database.reading() as connection:
            rows = connection.scalars(query.order_by(documents.c.created_at, documents.c.id)).all()
        return [self._seal.open(sealed, type) for sealed in rows]
