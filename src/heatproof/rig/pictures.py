"""All that a world's tables hold, in a form that does not depend on how it came about."""

import base64
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, partial

import msgspec

from heatproof.model.values import Json
from heatproof.rig.world import World

Picture = Counter[str]
Tables = Mapping[str, Mapping[str, Json]]

# The cloud's history, and what it makes for itself.
_PASSED_OVER = re.compile(
    r"tokens|jobs|counters|deleted_.*|.*_(actions|tasks|events)|migrations|resource_providers"
    r"|tombstones"
)
_CHOSEN = re.compile(
    r".*_at|created|updated|.*revision.*|_serial|.*generation|reservation_id|_secret"
    r"|heatproof_mark|_snat|_gateway_port_id"
)
# A scaling group skips the number of a member in doubt.
_NUMBERS = re.compile(r"(?<=it[/-])\d+|(?<=other[/-])\d+")
_VARYING = {
    "an id": r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    "a mark": r"(?<=[-:=])[a-z2-7]{12}\b",
    "a device": r"/dev/[sv]d.",
    "a host": r"\bhost\d\b",
    "a MAC": r"fa:16:3e(:..){3}",
    "an address": r"\b(?!10\.[1-9]\.)\d+\.\d+\.\d+\.\d+\b",
}
_is_chosen = lru_cache(4096)(_CHOSEN.fullmatch)
_may_vary = lru_cache(4096)(re.compile("|".join(_VARYING.values())).search)


def tables_of(world: World) -> Tables:
    """A fake's are named "service.table"."""
    faked = {
        f"{service}.{name}": table
        for service, fake in world.fakes.items()
        for name, table in fake.tables.items()
    }
    return {**world.cloud.tables, **faked}


class Camera:
    """With `named`, the id of a resource's object is shown as the name in angle brackets."""

    def __init__(self, world: World, named: bool = True) -> None:
        self._tables = tables_of(world)
        rows = [r for r in world.ledger() if r.alive and not r.owner] if named else []
        self._names = {row.id: f"<{row.resource}>" for row in rows if row.id}

    def rows(self, table: str) -> list[Json]:
        return [self._plain(r) for r in self._tables[table].values() if not self._is_unasked(r)]

    def picture(self) -> Picture:
        return Counter(
            _NUMBERS.sub("", f"{table} {msgspec.json.encode(row, order='sorted').decode()}")
            for table in self._tables
            if not _PASSED_OVER.fullmatch(table)
            for row in self.rows(table)
        )

    def _is_unasked(self, row: Json) -> bool:
        """Neutron gives a project its default group, and picks a network's segment."""
        group = self._tables["security_groups"].get(row.get("security_group_id"), row)
        return group.get("_default_of") in self._tables["projects"] or row.get("_picked", False)

    def _named(self, otherwise: str, match: re.Match[str]) -> str:
        return self._names.get(match[0], otherwise)

    def _plain(self, value: Json) -> Json:
        """Without what the cloud or the engine chose. An empty field is as good as none."""
        if isinstance(value, dict):
            fields = {
                self._plain(key): self._plain(each)
                for key, each in value.items()
                if not _is_chosen(key) and not _is_signed(key, each)
            }
            return {key: each for key, each in fields.items() if each}
        if isinstance(value, list | tuple):
            plain = (each for each in map(self._plain, value) if each != "heatproof:a mark")
            return sorted(plain, key=repr)  # Whether a tag holds the mark depends on the way here.
        if not isinstance(value, str):
            return value
        value = self._names.get(value, value)
        for word, pattern in _VARYING.items() if _may_vary(value) else ():
            value = re.sub(pattern, partial(self._named, word), value)
        return value


def _is_signed(key: str, value: Json) -> bool:
    """User data with a signed URL or a login in it, which has a key of its own each time."""
    given = base64.b64decode(value or "") if key == "user_data" else b""
    return any(word in given for word in (b"&Signature=", b"secret_access_key", b'"password"'))


def differences(want: Picture, have: Picture) -> list[str]:
    return [*(f"+ {row}" for row in have - want), *(f"- {row}" for row in want - have)]
