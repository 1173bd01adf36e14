"""The resource types of this installation: the built-in ones, and those of plug-ins.

No entry point is looked for until a name is asked for that only a plug-in could have, or all the
names are. A plug-in is imported only for its own types, so a broken one harms no other.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from heatproof.resources import catalogue
from heatproof.resources.absent import absent
from heatproof.resources.base import ResourceType
from heatproof.template.registry import Registry

if TYPE_CHECKING:
    from heatproof.installed.offers import Offer

BUILT_IN = catalogue.CATALOGUE
_NAME = re.compile(r"[A-Za-z]\w*(::\w+)+", re.ASCII)


def why_reserved(name: str) -> str | None:
    """Why no plug-in can have a type of this name."""
    if name in BUILT_IN:
        return "a built-in type has that name, and is used instead"
    if not _NAME.fullmatch(name):
        return "a type's name is words with :: between them, such as Acme::Queue"
    if (mapped := Registry().resolve(name, "", BUILT_IN.__contains__).name) != name:
        return f"that is an old name for {mapped}, which is used instead"
    return None


class Installed(Mapping[str, ResourceType]):
    """`in`, `get` and listing know the types that work. A stored row finds one even so."""

    def __init__(self, given: Mapping[str, ResourceType] | None = None) -> None:
        self._loaded: dict[str, ResourceType | str] = dict(given or {})

    @cached_property
    def _offers(self) -> "dict[str, list[Offer]]":
        from heatproof.installed.offers import offers

        return offers()

    def _plugged(self, name: str) -> ResourceType | str | None:
        """The type, or why it cannot be used, or None if no plug-in offers it."""
        if name not in self._loaded:
            if why_reserved(name) or name not in self._offers:
                return None
            from heatproof.installed.loading import load

            self._loaded[name] = load(name, self._offers[name])
        return self._loaded[name]

    def get(self, name: str, default: None = None) -> ResourceType | None:  # type: ignore[override]
        kind = BUILT_IN.get(name) or self._plugged(name)
        return kind if isinstance(kind, ResourceType) else default

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __getitem__(self, name: str) -> ResourceType:
        try:
            return BUILT_IN[name]
        except KeyError:
            gone = f"the plug-in that has the type {name} is not installed; install it again"
            return self.get(name) or absent(name, self.why_unusable(name) or gone)

    def __iter__(self) -> Iterator[str]:
        yield from BUILT_IN
        yield from (name for name in sorted(self._offers) if name not in BUILT_IN and name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def why_unusable(self, name: str) -> str | None:
        found = self._plugged(name)
        return found if isinstance(found, str) else None

    def ignored(self) -> dict[str, str]:
        """The names that plug-ins offer and may not have, each with a sentence that says so."""
        return {
            name: f"the plug-in {offers[0].package} cannot add the type {name}: {why}"
            for name, offers in self._offers.items()
            if (why := why_reserved(name))
        }

    def faults(self) -> list[str]:
        """All that is wrong with the plug-ins. It imports every one."""
        return [*self.ignored().values(), *filter(None, map(self.why_unusable, self._offers))]


class AsStored(Mapping[str, ResourceType]):
    """To read a template that was accepted once: a type whose plug-in has gone still counts."""

    def __init__(self, types: Mapping[str, ResourceType]) -> None:
        self._types = types

    def __getitem__(self, name: str) -> ResourceType:
        if name not in self._types and why_reserved(name):
            raise KeyError(name)
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)


CATALOGUE = Installed()
