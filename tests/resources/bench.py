"""One type's example in a world of its own, and what the cloud's tables hold for it."""

import re
from collections import Counter

import msgspec

from heatproof.model.errors import HeatproofError
from tests.engine.kit import done, goal
from tests.resources.examples import EXAMPLES, FILES
from tests.resources.stand_ins import add_stand_ins
from tests.simulation.world import World

# The cloud's history, and what it makes for itself.
_PASSED_OVER = re.compile(
    r"tokens|jobs|counters|deleted_.*|.*_(actions|tasks|events)|migrations|resource_providers|tombstones"
)
_CHOSEN = re.compile(
    r".*_at|created|updated|.*revision.*|_serial|.*generation|reservation_id|_secret|heatproof_mark|_snat|_gateway_port_id"
)
# Neutron picks a network's segment, and a scaling group skips the number of a member in doubt.
_NUMBERS = re.compile(r'"provider:segmentation_id":\d+|(?<=it[/-])\d+')
_VARYING = {
    "an id": r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    "a mark": r"(?<=[-:=])[a-z2-7]{12}\b",
    "a device": r"/dev/[sv]d.",
    "a host": r"\bhost\d\b",
    "a MAC": r"fa:16:3e(:..){3}",
    "an address": r"\b(?!10\.[1-9]\.)\d+\.\d+\.\d+\.\d+\b",
}


class Bench:
    def __init__(self, type):
        self.type, self.example = type, EXAMPLES[type]
        self.world = World(user="admin")
        self.tables = {**self.world.cloud.tables, "segments": add_stand_ins(self.world)}
        self.empty = self.picture()
        self.stages, properties = {}, {}
        for stage in ("create", "update", "replace"):
            if (changes := getattr(self.example, stage)) is not None:
                properties = {k: v for k, v in (properties | changes).items() if v is not None}
                self.stages[stage] = properties
        self.stages["delete"] = None
        done(self.up("delete"))
        self.without = self.picture()

    def up(self, stage, name="it", policy="Delete", **faults):
        resources = dict(self.example.beside)
        if (properties := self.stages[stage]) is not None:
            resources[name] = {
                "type": self.type,
                "properties": properties,
                "deletion_policy": policy,
            }
        stack = self.world.up(goal(resources, **FILES), **faults)
        return self.world.resume() if stack.operation.running else stack

    def attempt(self, stage, **options):
        try:
            self.up(stage, **options)
        except HeatproofError as refusal:
            assert "cannot be built" in str(refusal)

    def key(self):
        """Of the example's own row in the ledger."""
        [row] = [r for r in self.world.ledger() if r.resource == "it" and r.alive and not r.owner]
        return row.key

    def rows(self, table, named=True):
        rows = [r for r in self.world.ledger() if r.alive and r.id and not r.owner and named]
        names = {row.id: f"<{row.resource}>" for row in rows}
        return [
            _plain(row, names)
            for row in self.tables[table].values()
            if not _is_unasked(row, self.tables)
        ]

    def picture(self, named=True):
        """Every row of every table, with each id replaced by the name of its resource."""
        return Counter(
            _NUMBERS.sub("", f"{table} {msgspec.json.encode(row, order='sorted').decode()}")
            for table in self.tables
            if not _PASSED_OVER.fullmatch(table)
            for row in self.rows(table, named)
        )

    def differences(self, picture, named=True):
        now = self.picture(named)
        return [*(f"+ {row}" for row in now - picture), *(f"- {row}" for row in picture - now)]


def _is_unasked(row, tables):
    """Neutron gives a project its default group at its first request."""
    group = tables["security_groups"].get(row.get("security_group_id"), row)
    return group.get("_default_of") in tables["projects"]


def _plain(value, names):
    """Without what the cloud or the engine chose. An empty field is as good as none."""
    if isinstance(value, dict):
        fields = {
            _plain(k, names): _plain(v, names) for k, v in value.items() if not _CHOSEN.fullmatch(k)
        }
        return {key: each for key, each in fields.items() if each}
    if isinstance(value, list | tuple):
        return sorted((_plain(each, names) for each in value), key=repr)
    if not isinstance(value, str):
        return value
    value = names.get(value, value)
    for word, pattern in _VARYING.items():
        value = re.sub(pattern, lambda match, word=word: names.get(match[0], word), value)
    return value
