"""The processes that serve this database, as each last described itself."""

from msgspec import Struct

from heatproof.store.documents import Documents
from heatproof.store.presence import Presence

REPORT_S = 3
_KIND = "engine"
_REMEMBERED_S = 3600.0


class Engine(Struct, frozen=True):
    name: str
    host: str
    started_at: float
    seen_at: float
    key_ids: tuple[str, ...] = ()


class Engines:
    """For sharing work and for operators. Leases do not depend on it."""

    def __init__(self, documents: Documents, presence: Presence) -> None:
        self._documents, self._presence = documents, presence

    def report(self, engine: Engine) -> None:
        if not self._documents.put(_KIND, engine.name, engine, engine.seen_at + _REMEMBERED_S):
            self._documents.add(_KIND, engine.name, engine, "", "", engine.seen_at + _REMEMBERED_S)
        for each in self._documents.due(_KIND, Engine):
            self.leave(each.name)

    def leave(self, name: str) -> None:
        self._documents.remove(_KIND, name)

    def all(self) -> list[Engine]:
        return self._documents.find(_KIND, Engine)

    def is_up(self, engine: Engine, now: float) -> bool:
        return now < engine.seen_at + 3 * REPORT_S and not self._presence.is_dead(engine.name)

    def up(self, now: float) -> list[Engine]:
        return [each for each in self.all() if self.is_up(each, now)]
