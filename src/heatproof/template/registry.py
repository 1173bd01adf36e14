"""An environment's `resource_registry`: which type or template stands behind a written type."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from heatproof.template import paths
from heatproof.template.heat_types import DEFAULT_MAPPINGS
from heatproof.template.nodes import Node, entries, names
from heatproof.template.problems import Problems, did_you_mean

HOOKS = ("pre-create", "pre-update", "pre-delete", "post-create", "post-update", "post-delete")
ACTIONS = ("update", "replace")


class Target(NamedTuple):
    """A type's name, or a template's key in the goal's files."""

    name: str
    is_template: bool = False


@dataclass(frozen=True)
class Registry:
    """`resources` maps a name or pattern to its mappings, its actions and its own children."""

    types: dict[str, Target] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)

    def resolve(self, written: str, resource: str, exists: Callable[[str], bool]) -> Target:
        """Follows mappings to a template or a type that exists, or else to the first dead end."""
        if not self.types and not self.resources and exists(written):
            return Target(written)
        pending = [Target(written)]
        seen: set[str] = set()
        dead_end = None
        while pending and len(seen) < 1000:  # A wildcard can make a name grow for ever.
            target = pending.pop()
            if target.is_template:
                return target
            if target.name in seen:
                if exists(target.name):
                    return target
                dead_end = dead_end or target
                continue
            seen.add(target.name)
            pending += [target, *reversed(list(self._mappings(target.name, resource)))]
        return dead_end or Target(written)

    def _mappings(self, name: str, resource: str) -> Iterator[Target]:
        own = self.resources.get(resource)
        if isinstance(own, dict) and isinstance(own.get(name), Target):
            yield own[name]
        yield from _matching(self.types, name)
        yield from _matching(_DEFAULTS, name)

    def facade(self, written: str, resource: str) -> str | None:
        """The template that the type stands for elsewhere, if this resource has one of its own."""
        own, usual = self.resources.get(resource), self.types.get(written)
        overridden = isinstance(own, dict) and own.get(written) not in (None, usual)
        return usual.name if overridden and usual and usual.is_template else None

    def restricted_actions(self, resource: str) -> frozenset[str]:
        return frozenset(
            action
            for entry in self._entries_for(resource)
            for action in entry.get("restricted_actions", ())
        )

    def hooks(self, resource: str) -> tuple[str, ...]:
        entries = self._entries_for(resource)
        return tuple(sorted({hook for entry in entries for hook in entry.get("hooks", ())}))

    def _entries_for(self, resource: str) -> list[dict[str, Any]]:
        """The exact name comes last, so that it wins over patterns."""
        matching = [name for name in self.resources if fnmatchcase(resource, name)]
        matching.sort(key=lambda name: name == resource)
        return [self.resources[name] for name in matching if isinstance(self.resources[name], dict)]

    def inside(self, resource: str, template: str | None) -> "Registry":
        """The registry of a nested stack. A template may use the very type that it stands for."""
        types = {name: to for name, to in self.types.items() if to != (template, True)}
        below = {key: item for entry in self._entries_for(resource) for key, item in entry.items()}
        return Registry(types, below)


_DEFAULTS = {name: Target(to) for name, to in DEFAULT_MAPPINGS.items()}


def _matching(types: Mapping[str, Target], name: str) -> Iterator[Target]:
    """In the order of their keys, as Heat tries them: a wildcard comes before an exact name."""
    keys = [key for key in types if key == name or (key[-1:] == "*" and name.startswith(key[:-1]))]
    for key in sorted(keys):
        target = types[key]
        if key != name and target.is_template:
            continue
        if key != name and target.name.endswith("*"):
            target = Target(target.name[:-1] + name[len(key) - 1 :])
        if target.name != name:
            yield target


def template_entries(section: Node) -> Iterator[tuple[Node, str]]:
    """Each entry of a registry that names a template, with what its path is relative to."""
    base_url = section.get("base_url")
    base = section.file
    if base_url and isinstance(base_url.value, str):
        base = paths.join(base, base_url.value.rstrip("/") + "/.")
        base = base.removesuffix(".").rstrip("/") + "/_" if base != "." else "_"
    pending = [section]
    while pending:
        node = pending.pop()
        if isinstance(node.value, dict):
            pending += reversed(node.value.values())
        elif isinstance(node.value, str) and node.value.endswith(paths.TEMPLATE_SUFFIXES):
            yield node, base


def extend(registry: Registry, section: Node, files: Mapping[str, str], problems: Problems) -> None:
    """Lays one file's section over the registry so far. Null takes an entry away."""
    templates = {
        id(node): paths.find(files, base, node.value) or paths.join(base, node.value)
        for node, base in template_entries(section)
    }

    def put(into: dict[str, Any], name: str, node: Node) -> None:
        if node.value is None:
            for key in list(into):
                if key == name or (name.endswith("*") and key.startswith(name[:-1])):
                    del into[key]
        elif id(node) in templates:
            into[name] = Target(templates[id(node)], True)
        elif isinstance(node.value, str):
            into[name] = Target(node.value)
        else:
            problems.add(node, f"{name} must map to a type or to a template's path")

    def choices(name: str, node: Node, allowed: tuple[str, ...]) -> tuple[str, ...]:
        found = names(node, name, problems)
        for item in found:
            if item.value not in allowed:
                hint = did_you_mean(item.value, allowed)
                problems.add(item, f"{name} cannot hold {item.value!r}", hint=hint)
        return tuple(item.value for item in found)

    def put_resources(into: dict[str, Any], node: Node) -> None:
        for name, item in entries(node, "resources", problems).items():
            if name == "restricted_actions":
                into[name] = choices(name, item, ACTIONS)
            elif name == "hooks":
                into[name] = choices(name, item, HOOKS)
            elif isinstance(item.value, dict):
                if not isinstance(into.get(name), dict):
                    into[name] = {}
                put_resources(into[name], item)
            else:
                put(into, name, item)

    for name, node in entries(section, "resource_registry", problems).items():
        if name == "resources":
            put_resources(registry.resources, node)
        elif name != "base_url":
            put(registry.types, name, node)
