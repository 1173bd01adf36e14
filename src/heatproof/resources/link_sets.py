"""Resources that stand for a set of links, such as routes or grants of roles.

A link has no id and no room for a mark. So the row notes each one in the intent to make it, having
seen that it is not there, and undoes only those. A link may pass between resources of one stack.
"""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType
from heatproof.resources.comparing import Pair, those_held
from heatproof.resources.world import Refusal, World


class HoldsLinks(ResourceType):
    """A link is a text that names its ends."""

    link_noun: ClassVar[str]
    shares_links: ClassVar[bool] = False  # One that someone else made will do, and is left alone.

    def links(self, properties: Properties, id: str | None) -> list[str]:
        """Less those with an end that is not known yet."""
        raise NotImplementedError

    def exists(self, link: str, world: World) -> bool:
        raise NotImplementedError

    def request(self, link: str, *, add: bool) -> Request:
        raise NotImplementedError

    def rival(self, link: str, world: World) -> str | None:
        """A link that has to go before this one can be made."""
        return None

    def _claim(self, link: str) -> Claim:
        return Claim(self.link_noun, link)

    def link_claims(self, properties: Properties, id: str | None) -> list[Claim]:
        """They say who asks for a link. They exclude nobody, so they are no part of `wants`."""
        return [self._claim(link) for link in self.links(properties, id)]

    def _is_ours(self, link: str, world: World) -> bool:
        return any(link in row.data.get("made", ()) for row in world.holders(self._claim(link)))

    def _made(self, row: Object, world: World) -> list[str]:
        asked = [link for each in (*row.past, row.properties) for link in self.links(each, row.id)]
        inherited = [link for link in asked if self._is_ours(link, world)]
        return list(dict.fromkeys([*row.data.get("made", ()), *inherited]))

    def _undo(self, link: str, row: Object, world: World, *, deletes: bool = False) -> Write | None:
        others = [each for each in world.claimants(self._claim(link)) if each.key != row.key]
        if not self.exists(link, world) or not all(map(world.leaving, others)):
            return None
        does = f"remove the {self.link_noun} {link}"
        return Write(self.request(link, add=False), does, deletes=deletes)

    def next_link(self, row: Object, world: World) -> Write | None:
        """New links come before old ones go, so that nobody is left without for a moment."""
        wanted, made = self.links(row.properties, row.id), self._made(row, world)
        # A stack that an older release adopted has links that no row notes.
        kept = self.links(row.committed.properties, row.id) if row.committed else []
        for link in wanted:
            if not self.exists(link, world):
                rival = self.rival(link, world)
                if (
                    rival
                    and self._is_ours(rival, world)
                    and (undo := self._undo(rival, row, world))
                ):
                    return undo
                remember = {"made": list(dict.fromkeys([*made, link]))}
                does = f"add the {self.link_noun} {link}"
                return Write(self.request(link, add=True), does, remember=remember)
            if link not in made and not self.shares_links and link not in kept:
                raise Refusal(f"the {self.link_noun} {link} exists, and this stack did not add it")
        undoing = (self._undo(link, row, world) for link in made if link not in wanted)
        return next(filter(None, undoing), None)

    def compare_links(self, row: Object, world: World) -> dict[str, Pair]:
        """Each list of links, and those of its entries that are there."""

        def exists(key: str, entry: Json) -> bool:
            without, alone = (self.links(row.properties | {key: e}, row.id) for e in ([], [entry]))
            return all(self.exists(link, world) for link in alone if link not in without)

        lists = {key: listed(row.properties, key) for key in row.properties}
        return {
            key: those_held(entries, [each for each in entries if exists(key, each)])
            for key, entries in lists.items()
            if entries
        }

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        """Heat undoes every link that the template names."""
        return super().adopted(row, stated, world) | {"made": self.links(row.properties, row.id)}

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        # One that was removed is forgotten, unless a late request may yet bring it back.
        doubtful = row.in_doubt(world.now)
        made = [each for each in self._made(row, world) if doubtful or self.exists(each, world)]
        return {"made": made}


class LinkSet(HoldsLinks):
    """A resource that is nothing but its links."""

    is_link = True

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return self.link_claims(properties, id)

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        return ()

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return self.next_link(row, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        return self.compare_links(row, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        undoing = (self._undo(link, row, world, deletes=True) for link in self._made(row, world))
        return next(filter(None, undoing), None)


def listed(properties: Properties, key: str) -> list[Json]:
    """The items of a list, unless it is missing or not known yet."""
    value = properties.get(key)
    return value if isinstance(value, list) else []
