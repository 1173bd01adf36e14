"""Imports a plug-in's type, and checks its declaration."""

import re
import sys
from collections.abc import Iterator, Mapping

from heatproof.installed.guarding import guard, told
from heatproof.installed.offers import Offer
from heatproof.resources.base import Attribute, CloudType, ResourceType
from heatproof.resources.collections import BY_NOUN, Collection
from heatproof.template.formats import FORMATS
from heatproof.template.schema import List, Map, OnChange, Property


class Unsound(Exception):
    """A mistake in a declaration."""


def load(name: str, offers: list[Offer]) -> ResourceType | str:
    """The type, or a sentence that says why it cannot be used."""
    if offers[1:]:
        packages = " and ".join(sorted(each.package for each in offers))
        return f"the plug-ins {packages} each have a type {name}; uninstall all but one"
    [(package, entry)] = offers
    try:
        kind = checked(entry.load())
        if kind.name != name:
            raise Unsound(f"its entry point leads to a type named {kind.name}")
    except (Exception, SystemExit) as error:
        why = str(error) if isinstance(error, Unsound) else told(error)
        return f"the plug-in {package} is broken, so its type {name} cannot be used: {why}"
    return guard(kind, package)


def checked(declared: object) -> ResourceType:
    """Raises `Unsound`. It makes known the collections that the type's properties refer to."""
    if not (isinstance(declared, type) and issubclass(declared, ResourceType)):
        raise Unsound(f"{declared!r} is not a subclass of heatproof.plugin.ResourceType")
    kind = declared()
    if not isinstance(getattr(kind, "name", None), str):
        raise Unsound(f"{declared.__name__} has no name")
    needs_one = isinstance(kind, CloudType) or kind.collection is not None
    if needs_one and not isinstance(kind.collection, Collection):
        raise Unsound("its collection is not a Collection")
    _require_map(kind.attributes, Attribute, "attributes", "attributes(...) makes one")
    beside = [*vars(sys.modules[declared.__module__]).values(), kind.collection]
    own = {each.noun: each for each in beside if isinstance(each, Collection)}
    for path, noun in _references(kind.properties, "properties"):
        if noun not in own and noun not in BY_NOUN:
            raise Unsound(f"{path} refers to {noun!r}, and its module has no such Collection")
        if noun in own and BY_NOUN.setdefault(noun, own[noun]) != own[noun]:
            raise Unsound(f"{path} refers to {noun!r}, a noun that another Collection has taken")
    return kind


def _require_map(given: object, of: type, path: str, hint: str) -> None:
    is_map = isinstance(given, Mapping) and all(isinstance(each, of) for each in given.values())
    if not (given is None or is_map):
        raise Unsound(f"{path} is not a map of names to {of.__name__} objects; {hint}")


def _check_constraints(field: Property, path: str) -> None:
    if field.format and field.format not in FORMATS:
        raise Unsound(f"{path} has the format {field.format!r}; there are {', '.join(FORMATS)}")
    if not isinstance(field.on_change, OnChange):
        raise Unsound(f"{path} has an on_change that is not UPDATE, REPLACE or FORBID")
    try:
        re.compile(field.pattern or "")
    except re.error as error:
        raise Unsound(f"{path} has a pattern that is not one: {error}") from None


def _references(fields: Mapping[str, Property] | None, path: str) -> Iterator[tuple[str, str]]:
    _require_map(fields, Property, path, "write String(), with the brackets")
    for name, field in (fields or {}).items():
        _check_constraints(field, f"{path}.{name}")
        if field.refers_to:
            yield f"{path}.{name}", field.refers_to
        if isinstance(field, List) and field.item:
            yield from _references({name: field.item}, path)
        elif isinstance(field, Map):
            yield from _references(field.fields, f"{path}.{name}")
