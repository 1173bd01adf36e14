"""Objects whose properties are fields: one POST makes them, and one PUT or PATCH changes them.

The mark goes in `description`, unless the generated name can carry it instead.
"""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Literal

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import CloudType, Release, id_of, mark_text, name_of
from heatproof.resources.collections import Collection
from heatproof.resources.comparing import SAME, Pair, loosely, named
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE

_WORDED = "worded"


class RecordType(CloudType):
    renamed: ClassVar[Mapping[str, str]] = {}  # The API's name for a property, where it differs.
    not_sent: ClassVar[tuple[str, ...]] = ()  # Properties that are not fields of the object.
    cleared: ClassVar[Mapping[str, Json]] = {}  # What a field is set to when it is left out again.
    unique: ClassVar[tuple[str, ...]] = ()  # Properties whose values no two objects share.
    # With "name", it is made under its generated name and then renamed. With None it has no room
    # for a mark, and is known by being what was asked for, where the cloud allows only one such.
    marked_by: ClassVar[Literal["description", "name"] | None] = "description"
    keeps_mark: ClassVar[bool] = True  # If not, the description is wiped once the id is recorded.
    set_after_create: ClassVar[tuple[str, ...]] = ("description",)

    def home(self, row: Object) -> Collection:
        """For an object that lives under another."""
        return self.collection

    def is_field(self, key: str) -> bool:
        return key not in self.not_sent

    def fields(self, row: Object, world: World) -> Properties:
        """The object's fields, as the template has them."""
        fields = {
            self.renamed.get(key, key): value
            for key, value in row.properties.items()
            if self.is_field(key)
        }
        if "name" in (self.properties or ()):
            fields["name"] = name_of(row)
        return fields

    def first_fields(self, row: Object, world: World) -> Properties:
        """Those that the create carries."""
        return self.fields(row, world)

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        """What the field would be had the template never set it."""
        return {"description": "", **self.cleared}.get(field, body.get(field))

    def create(self, row: Object, world: World) -> Write | None:
        fields, noun, field = self.first_fields(row, world), self.collection.noun, self.marked_by
        spare = "description" in fields or not self.keeps_mark
        if field is None:
            if not row.create_in_doubt and (ids := self.find(row, world)):
                raise Refusal(f"{noun} {ids[0]} exists already, and is not this stack's")
        elif field == "name" or (spare and fields.get("name") == row.default_name):
            field, fields["name"] = "name", row.default_name
        else:
            fields["description"] = mark_text(row)
        request, remember = self.home(row).post(fields), {"marked_by": field}
        return Write(request, f"create the {noun}", remember=remember, creates=True)

    def is_marked(self, row: Object) -> bool:
        return self.marked_by is not None

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        """A list that includes all the objects with the mark."""
        return world.search(self.home(row))

    def find(self, row: Object, world: World) -> list[str]:
        if self.marked_by is None:
            fields = self.fields(row, world)
            return [
                hit["id"]
                for hit in self.candidates(row, world)
                if all(agrees(value, hit[name]) for name, value in fields.items() if name in hit)
            ]
        field = row.data.get("marked_by", self.marked_by)
        mark = row.default_name if field == "name" else mark_text(row)
        hits = self.candidates(row, world, **{field: mark})
        return [str(hit["id"]) for hit in hits if hit.get(field) == mark]

    def read(self, row: Object, world: World) -> Json:
        return world.get(self.home(row), id_of(row))

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**body, "description": ""} if body.get("description") == mark_text(row) else body

    def compared(self, row: Object) -> list[str]:
        """The fields that the changed properties stand for."""
        return [self.renamed.get(key, key) for key in row.changed if self.is_field(key)]

    def settled(self, row: Object) -> tuple[str, ...]:
        """The changed properties that one write of fields sees to."""
        return tuple(filter(self.is_field, row.changed))

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        names, shown = self.compared(row), self.unmarked(row, body)
        if body.get("name") == row.default_name != name_of(row):
            names.append("name")
        if not self.keeps_mark and body.get("description") == mark_text(row):
            names, shown = [*names, "description"], {**shown, "description": mark_text(row)}
        if not names:
            return None
        fields, differing = self.fields(row, world), {}
        for name in names:
            if name in fields:
                value = fields[name]
            elif world.rolling_back and row.committed:
                value = self.unmarked(row, row.committed.seen).get(name)
                value = value or "" if name == "description" else value
            else:
                value = self.default(name, row, shown, world)
            if not agrees(value, shown.get(name)):
                differing[name] = value
        if not differing:
            return None
        home, id = self.home(row), id_of(row)
        does = f"set {', '.join(differing)} of {home.noun} {id}"
        shows = home.item(id) if home.service == "network" else None
        request, loses = home.put(id, differing), self.one_way(differing, body)
        return Write(request, does, settles=self.settled(row), shows=shows, loses=loses)

    def one_way(self, fields: Properties, body: Json) -> str | None:
        """Why no rollback can take back a write of these fields."""
        return None

    # Drift

    def _pairs(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """A field that the cloud does not show cannot be compared."""
        fields, shown, pairs = self.fields(row, world), self.unmarked(row, body), {}
        for key in filter(self.is_field, row.properties):
            name = self.renamed.get(key, key)
            is_cleared = name in self.cleared and row.properties[key] == self.cleared[name]
            if name in shown and (name in fields or is_cleared):
                pairs[key] = loosely(fields.get(name, row.properties[key]), shown[name])
        return pairs

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """Notes what the cloud has just read back in words of its own, which is no drift."""
        given, is_new = row.properties, row.seen is None
        if world.operation.action is Action.ADOPT or not (is_new or row.past):
            return {}
        earlier = row.data.get(_WORDED, {})
        worded = {
            key: [want, have]
            for key, (want, have, *_) in self._pairs(row, body, world).items()
            if want != have
            if is_new
            or earlier.get(key) == [want, have]
            or any(each.get(key) != given[key] for each in row.past)
        }
        return {_WORDED: worded} if worded or earlier else {}

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        declared, pairs = self.properties or {}, self._pairs(row, body, world)
        seen, shown = self.unmarked(row, row.seen or body), self.unmarked(row, body)
        for key, (want, have, *_) in pairs.items():
            name = self.renamed.get(key, key)
            is_fixed = key in declared and declared[key].on_change is not UPDATE
            as_made = is_fixed and seen.get(name) == shown[name]
            if as_made or row.data.get(_WORDED, {}).get(key) == [want, have]:
                pairs[key] = Pair(want, want)
        if "name" in declared and "name" in body and not row.properties.get("name"):
            pairs |= named(row, body["name"])
        return dict.fromkeys(filter(self.is_field, row.properties), SAME) | pairs

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        does = f"delete {self.collection.noun} {row.id}"
        return Write(self.home(row).delete(id_of(row)), does, deletes=True)

    # The exclusive key

    def key(self, properties: Properties) -> list[Json]:
        values = [properties.get(key) for key in self.unique]
        return values if values and values[0] else []

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        key = self.key(properties)
        text = " ".join(str(each) for each in key if each is not None).lower()
        return [Claim(self.collection.noun, text)] if key and is_known(key) else []

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        declared = self.properties or {}
        return self.unique[:1] == ("name",) and declared["name"].on_change is UPDATE

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        """A name is given up for the generated one, which a rollback can undo."""
        if not self.unique:
            return Release.BY_DELETING
        fields = {key: self.renamed.get(key, key) for key in self.unique}
        held = {key: body[field] for key, field in fields.items() if field in body}
        if not any(map(claim.collides, self.claims(row.properties | held, row.id))):
            return None
        if not self.can_release(row, claim, body) or (world.leaving(row) and world.retained(row)):
            return Release.BY_DELETING
        request = self.home(row).put(id_of(row), {"name": row.default_name})
        return Write(request, f"free the name of {self.collection.noun} {row.id}", releases=True)


def agrees(want: Json, have: Json) -> bool:
    """Whether the cloud's value is the wanted one, apart from parts that the cloud filled in."""
    if isinstance(want, dict) and isinstance(have, dict):
        return bool(want) == bool(have) and all(agrees(v, have.get(k)) for k, v in want.items())
    if isinstance(want, list) and isinstance(have, list):
        if want and isinstance(want[0], dict):  # Neutron keeps no order among these.
            return len(want) == len(have) and all(any(agrees(w, h) for h in have) for w in want)
        return want == have
    return bool(want == have or (want in (None, "", [], {}) and have in (None, "", [], {})))


def unchanged(row: Object, key: str) -> Object:
    """For a change that the cloud cannot make, or that another resource sees to."""
    return replace(row, changed=tuple(each for each in row.changed if each != key))


def ever(row: Object, key: str) -> list[Json]:
    """The items that a list or a map has had since the last commit."""
    return [item for each in (*row.past, row.properties) for item in each.get(key) or ()]


def texts(values: Json) -> dict[str, str]:
    """For a service that stores only strings."""
    return {str(key): str(value) for key, value in (values or {}).items()}


def map_changes(
    row: Object, key: str, have: Mapping[str, Json]
) -> tuple[dict[str, str], list[str]]:
    """What to set and what to remove. Keys that the template never had are left alone."""
    if key not in row.changed:
        return {}, []
    want, had = texts(row.properties.get(key)), set(map(str, ever(row, key)))
    differing = {name: value for name, value in want.items() if have.get(name) != value}
    return differing, [name for name in have if name in had and name not in want]
