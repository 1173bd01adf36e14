"""What the scaling groups share: their size, their members, and the definition of each.

Members are numbered as they join, and no number is used twice. A signal only writes a size into the
row's `data`. The wiring turns that into members and counts the signal, so a resize is under way
exactly while the row has had more signals than its committed wiring. There is no flag to stick.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import within
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes
from heatproof.resources.heat import batching
from heatproof.resources.heat.composite import Composite, Expansion, Inside, Site
from heatproof.resources.world import Refusal, World
from heatproof.template import limits
from heatproof.template.definitions import Member


class SizeKeys(NamedTuple):
    """The names of the properties."""

    desired: str
    least: str
    most: str
    cooldown: str


def is_sound(group: str, member: str, world: World) -> bool:
    """It has begun, and nothing in it has failed."""
    path = f"{group}/{member}"
    rows = [*world.rows(("resource", path)), *world.rows(("under", path))]
    newest = {
        row.resource: row
        for row in sorted(rows, key=lambda row: (row.chosen_in, row.serial))
        if row.alive and not row.owner and not row.surplus
    }
    return bool(newest) and not any(
        row.unhealthy or row.status.endswith("FAILED") for row in newest.values()
    )


def is_asked_to_resize(data: Json, wiring: Properties) -> bool:
    """Whether the row has had a signal that this wiring does not answer."""
    return bool(data.get("signals", 0) > wiring.get("$signals", 0))


def in_service(inside: Inside) -> list[str]:
    return [name for name in inside.properties["$members"] if inside.is_there(name)]


class ScalingGroup(Composite):
    keys: ClassVar[SizeKeys]
    renews_id = True

    def definition(self, want: Properties, site: Site) -> Json:
        """A new member's `type`, `properties` and so on, and under `secret` what draws on one."""
        raise NotImplementedError

    def rolling_policy(self, want: Properties, site: Site) -> Json:
        """With none, a new definition is only for new members."""
        raise NotImplementedError

    def mistakes(self, properties: Properties) -> Mistakes:
        keys = self.keys
        desired, least, most = (properties.get(key) for key in keys[:3])
        if not (isinstance(least, int) and isinstance(most, int)):
            return
        if least < 0:
            yield keys.least, f"{keys.least} cannot be less than zero"
        elif most < least:
            yield keys.least, f"{keys.least} can not be greater than {keys.most}"
        elif isinstance(desired, int) and not least <= desired <= most:
            yield keys.desired, f"{keys.desired} must be between {keys.least} and {keys.most}"

    def bounded(self, properties: Properties, size: int) -> int:
        return int(max(properties[self.keys.least], min(size, properties[self.keys.most])))

    # Members

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        committed = site.committed or {}
        definition = committed["$definition"] if site.frozen else self.definition(want, site)
        inputs = {
            "$operation": site.world.operation.number,
            "$signals": site.state.get("signals", 0),
            "$definition": definition,
            "$source": batching.source_digest(definition.get("type"), site),
        }
        # Which members go depends on their health, which the operation itself changes.
        if all(current.get(key) == value for key, value in (want | inputs).items()) and all(
            key in want for key in current if key[:1] != "$"
        ):
            return {key: value for key, value in current.items() if key[:1] == "$"}
        changed = not site.rolling_back and any(
            site.meant(committed.get(key, inputs[key])) != site.meant(inputs[key])
            for key in ("$definition", "$source")
        )
        rolling = self.rolling_policy(want, site)
        wiring = _members(self._size(want, site), rolling if changed else None, site, current)
        earlier = [] if changed and rolling is not None else _earlier(committed, changed)
        return inputs | wiring | {"$earlier": _among(earlier, wiring["$members"])}

    def _size(self, want: Properties, site: Site) -> int:
        """It stays as it is, unless the template changes what it asks for."""
        committed, desired = site.committed or {}, want.get(self.keys.desired)
        size, asked = len(committed.get("$members", ())), committed.get(self.keys.desired)
        if is_asked_to_resize(site.state, committed):
            size, asked = site.state["size"], site.state["desired"]
        if not self._is_sized(want):
            return size or 1  # A guess, for a plan.
        if desired is not None and desired != asked and not site.rolling_back:
            size = desired
        if (size := self.bounded(want, size)) > limits.current().group_size:
            raise Refusal(str(limits.OverLimit("group_size", "the group is too large")))
        return size

    def _is_sized(self, want: Properties) -> bool:
        return is_known([want.get(key) for key in self.keys[:3]])

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        definitions: Properties = dict.fromkeys(want["$members"], want["$definition"])
        for definition, names in want["$earlier"]:
            definitions |= dict.fromkeys(names, definition)
        if not all(
            isinstance(each.get("type"), str) and isinstance(each.get("properties"), dict)
            for each in definitions.values()
        ):
            return None
        members = [
            Member(
                name,
                each["type"],
                each["properties"],
                frozenset(each["secret"]),
                each.get("metadata"),
                secret_metadata=each["secret_metadata"],
                deletion_policy=each.get("deletion_policy") or "Delete",
                update_policy=each.get("update_policy"),
            )
            for name, each in definitions.items()
        ]
        old = want["$old"]
        new = sorted({*definitions} - {*old}, key=int)
        rolling = None if site.world.operation.scope else self.rolling_policy(want, site)
        return Expansion(
            site.template.of_members(site.definition, members),
            self._is_sized(want),
            batching.batches(new, old, None, rolling, want["$rolls"], site),
            new if want["$rolls"] and old else (),
        )

    def composed_reference(self, inside: Inside) -> Json:
        return inside.properties["$id"]

    def adopted_wiring(self, members: Sequence[str]) -> Properties:
        """Heat names members at random. They are numbered as they are listed."""
        return {"$members": [str(each) for each in range(len(members))], "$next": len(members)}

    def exported_name(self, member: str, members: Sequence[str]) -> str:
        return members[int(member)] if int(member) < len(members) else ""

    # State

    def cooldown_s(self, row: Object) -> float:
        return float(max(row.properties.get(self.keys.cooldown, 0), row.data.get("cooldown_s", 0)))

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """A cooldown runs from the end of a create, an update or a resize."""
        if not row.status.endswith("IN_PROGRESS"):
            return {}
        until = max(row.data.get("cool_at", 0), world.now + self.cooldown_s(row))
        return {"cool_at": until, "cooldown_s": 0}

    def after_failure(self, row: Object, world: World) -> Object:
        """Gives up the members that a signal could not add, or they would fail every update."""
        committed = row.committed.properties if row.committed else {}
        if not is_asked_to_resize(row.data, committed):
            return row
        had = set(committed.get("$members", ()))
        added = [name for name in row.properties["$members"] if name not in had]
        reached = len(had) + sum(is_sound(row.resource, name, world) for name in added)
        is_barred = any(map(world.operation.was_barred, world.operation.failures))
        size = reached if is_barred else min(row.data["size"], reached)  # Or could not remove.
        lapsed = {"size": size, "cooldown_s": 0, "cool_at": 0}
        return replace(row, data=row.data | lapsed)

    def metadata(self, row: Object, world: World) -> Json:
        busy = row.status.endswith("IN_PROGRESS") or (
            world.stack.operation.running and row.resource in world.stack.operation.scope
        )
        return {**(row.metadata or {}), "scaling_in_progress": busy}


def _members(size: int, rolling: Json, site: Site, current: Properties) -> Properties:
    """Failed members go first, then the oldest, and protected ones last.

    With `rolling`, some go for stand-ins.
    """
    committed = site.committed or {}
    had = set(committed.get("$members", ()))
    pool = sorted(
        {*had, *current.get("$members", ())},
        key=lambda name: (
            site.rolling_back and name in had,
            any(within(path, [f"{site.path}/{name}"]) for path in site.world.stack.protected),
            is_sound(site.path, name, site.world),
            int(name),
        ),
    )
    kept = pool[max(len(pool) - size, 0) :]
    old = [name for name in kept if name in had]
    if rolling is not None:
        going = set(old[: batching.shortfall(rolling, size, len(old), max(len(pool), size))])
        kept, old = ([name for name in names if name not in going] for names in (kept, old))
    first = current["$next"] if "$next" in current else _first_unused(site)
    new = [str(number) for number in range(first, first + size - len(kept))]
    return {
        "$members": sorted(kept + new, key=int),
        "$old": old,
        "$next": first + len(new),
        "$rolls": rolling is not None,
        "$id": site.state.get("id", site.identity.id),
    }


def _first_unused(site: Site) -> int:
    """A group that replaces another shares its path, and none of its members."""
    rows, number = site.world.rows(("under", site.path)), site.world.operation.number
    names = {
        row.resource.removeprefix(f"{site.path}/").partition("/")[0]
        for row in rows
        if row.born_in < number
    }
    return max((int(name) + 1 for name in names if name.isdecimal()), default=0)


def _earlier(committed: Properties, changed: bool) -> list[Json]:
    """Pairs of a definition that is no longer the group's, and the members that have it."""
    earlier = list(committed.get("$earlier", ()))
    if not changed:
        return earlier
    older = {name for _, names in earlier for name in names}
    names = [name for name in committed["$members"] if name not in older]
    return [*earlier, [committed["$definition"], names]]


def _among(earlier: list[Json], members: list[str]) -> list[Json]:
    staying = set(members)
    pairs = ([each, [name for name in names if name in staying]] for each, names in earlier)
    return [pair for pair in pairs if pair[1]]
