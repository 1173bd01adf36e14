"""A type that is another type in other words, as most of CloudFormation's are."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import ClassVar

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Release, ResourceType
from heatproof.resources.comparing import Pair, Stray
from heatproof.resources.world import World

_SHARED = (
    "collection", "deletion_policies", "detachable", "is_link", "replace_if_failed",
    "takes_users_along",
)  # fmt: skip


def reworded(
    row: Object, translate: Callable[[Properties], Properties], keys: Mapping[str, str]
) -> Object:
    """`keys` gives the other type's name for each property that may change or drift."""
    committed = row.committed
    return replace(
        row,
        properties=translate(row.properties),
        past=tuple(map(translate, row.past)),
        changed=tuple(keys.get(key, key) for key in row.changed),
        committed=committed and replace(committed, properties=translate(committed.properties)),
    )


def settling(write: Write | None, keys: Mapping[str, str]) -> Write | None:
    """The other type's write, with what it settles in this type's words."""
    if write is None:
        return None
    settles = [key for key in keys if keys[key] in write.settles]
    return dataclasses.replace(write, settles=(*settles, *write.settles))


def renamed(given: Properties, **names: str) -> Properties:
    """Each keyword is a property of the other type. Empty text counts as not given."""
    return {key: given[name] for key, name in names.items() if given.get(name) not in (None, "")}


class Translated(ResourceType):
    """Each question goes to `inner`, about the row as that type would have it."""

    inner: ClassVar[ResourceType]
    keys: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls) -> None:
        for name in _SHARED:
            setattr(cls, name, getattr(cls.inner, name))

    def translate(self, given: Properties) -> Properties:
        """Any part may be unknown."""
        raise NotImplementedError

    def inner_for(self, given: Properties) -> ResourceType:
        return self.inner

    def view(self, row: Object, world: World | None = None) -> Object:
        """`world` is given for a question that may read the cloud."""
        return reworded(row, self.translate, self.keys)

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return self.inner_for(properties).provides(self.translate(properties))

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return self.inner_for(properties).awaits(self.translate(properties))

    def derived_id(self, properties: Properties) -> str | None:
        return self.inner_for(properties).derived_id(self.translate(properties))

    def physical_id(self, row: Object) -> str | None:
        return self.inner_for(row.properties).physical_id(self.view(row))

    def unmarked(self, row: Object, body: Json) -> Json:
        return self.inner_for(row.properties).unmarked(row, body)

    def create(self, row: Object, world: World) -> Write | None:
        return self.inner_for(row.properties).create(self.view(row, world), world)

    def created_id(self, row: Object, reply: Json) -> str:
        return self.inner_for(row.properties).created_id(self.view(row), reply)

    def find(self, row: Object, world: World) -> list[str]:
        return self.inner_for(row.properties).find(self.view(row), world)

    def is_marked(self, row: Object) -> bool:
        return self.inner_for(row.properties).is_marked(self.view(row))

    def read(self, row: Object, world: World) -> Json:
        return self.inner_for(row.properties).read(self.view(row), world)

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        self.inner_for(row.properties).await_rest(self.view(row), body, world)

    def failure(self, row: Object, body: Json) -> str | None:
        return self.inner_for(row.properties).failure(self.view(row), body)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        write = self.inner_for(row.properties).update(self.view(row, world), body, world)
        return settling(write, self.keys)

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        return self.inner_for(row.properties).learn(self.view(row), body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs = self.inner_for(row.properties).compare(self.view(row), body, world)
        keys = {key: name for key, name in self.keys.items() if key in row.properties}
        found = {key: pairs[name] for key, name in keys.items() if name in pairs}
        return found | ({"name": pairs["name"]} if "name" in pairs else {})

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        return self.inner_for(row.properties).strays(self.view(row), body, world)

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        return self.inner_for(row.properties).act(action, self.view(row), body, world)

    def copies(self, row: Object, body: Json) -> list[tuple[str, str]]:
        return self.inner_for(row.properties).copies(self.view(row), body)

    def restore(self, row: Object, body: Json, copies: list[Object], world: World) -> Write | None:
        return self.inner_for(row.properties).restore(self.view(row), body, copies, world)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return self.inner_for(properties).claims(self.translate(properties), id)

    def acquired(self, seen: Json) -> Iterable[Claim]:
        return self.inner.acquired(seen)

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        return self.inner_for(row.properties).wants(self.view(row, world), body, world)

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        return self.inner_for(want).keeps(self.view(row), claim, self.translate(want))

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return self.inner_for(row.properties).can_release(self.view(row), claim, body)

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        return self.inner_for(row.properties).release(self.view(row), claim, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        return self.inner_for(row.properties).delete(self.view(row), body, world)

    def await_gone(self, row: Object, world: World) -> str | None:
        return self.inner_for(row.properties).await_gone(self.view(row), world)

    def blocker(self, row: Object, world: World) -> str | None:
        return self.inner_for(row.properties).blocker(self.view(row), world)

    def delete_loses(self, row: Object) -> str | None:
        return self.inner_for(row.properties).delete_loses(self.view(row))
