"""Environment files, laid one over another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from heatproof.model.goal import Document
from heatproof.model.values import Json
from heatproof.template import registry
from heatproof.template.limits import CommandHint
from heatproof.template.nodes import Node, entries, items
from heatproof.template.parser import parse
from heatproof.template.problems import Problems, Span, did_you_mean
from heatproof.template.registry import Registry

SECTIONS = (
    "parameters",
    "parameter_defaults",
    "resource_registry",
    "parameter_merge_strategies",
    "encrypted_param_names",
    "event_sinks",
)
STRATEGIES = ("overwrite", "merge", "deep_merge")


@dataclass(frozen=True)
class Given:
    """One value for a parameter. `strategy` says how it joins those given before it.

    If it `may_stray`, Heat passes it over when the template has no such parameter. One that
    is `provisional` may be a placeholder, to be overridden when a stack is built.
    """

    value: Json
    node: Node | None = None
    strategy: str = "overwrite"
    may_stray: bool = False
    fallback: Span | None = None
    provisional: bool = False

    @property
    def span(self) -> Span | None:
        return self.node or self.fallback


@dataclass(frozen=True)
class Environment:
    parameters: dict[str, list[Given]] = field(default_factory=dict)
    defaults: dict[str, list[Given]] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)


def read_environments(
    documents: Sequence[Document],
    parameters: Mapping[str, Json],
    files: Mapping[str, str],
    public: frozenset[str],
    problems: Problems,
) -> Environment | None:
    """`parameters` win over the files'. Only the values of `public` ones may be quoted."""
    environment = Environment()
    chosen: dict[str, str] = {}
    readable = True
    for document in documents:
        root = parse(document.name, document.text, problems, all_secret=True)
        if root is None:
            readable = False
            continue
        if not document.text.strip():
            problems.warn(root, "this environment file is empty")
        _hide_values(root, public, problems)
        if root.get("heat_template_version"):
            problems.add(
                root.value["heat_template_version"].label,
                "this is a template, not an environment",
                hint=CommandHint("pass it with -t"),
            )
            readable = False
            continue
        sections = entries(root, "an environment", problems, SECTIONS)
        strategies = _strategies(sections.get("parameter_merge_strategies"), problems)
        for section, into in (
            ("parameters", environment.parameters),
            ("parameter_defaults", environment.defaults),
        ):
            may_stray = bool(into or parameters)
            for name, node in entries(sections.get(section), section, problems).items():
                strategy = strategies.get(name) or chosen.get(name) or strategies["default"]
                if chosen.setdefault(name, strategy) != strategy:
                    message = f"an earlier file merges {name!r} by {chosen[name]}, not {strategy}"
                    problems.add(node.label, message)
                into.setdefault(name, []).append(Given(node.plain(), node, strategy, may_stray))
        if mappings := root.get("resource_registry"):
            registry.extend(environment.registry, mappings, files, problems)
        items(sections.get("encrypted_param_names"), "encrypted_param_names", problems)
        if items(sections.get("event_sinks"), "event_sinks", problems):
            message = "event_sinks are not acted on: no event will be sent there"
            problems.warn(sections["event_sinks"].label, message)
    for name, value in parameters.items():
        environment.parameters.setdefault(name, []).append(Given(value))
    return environment if readable else None


def _hide_values(root: Node, public: frozenset[str], problems: Problems) -> None:
    """Goes by exclusion, since a value may be misplaced or meant for a nested template."""
    if not isinstance(root.value, dict):
        problems.hide(root)
        return
    for section, node in root.value.items():
        if section in ("resource_registry", "parameter_merge_strategies"):
            continue
        if not isinstance(node.value, dict):
            problems.hide(node)
            continue
        for name, value in node.value.items():
            if section != "parameters" or name not in public:
                problems.hide(value)


def _strategies(section: Node | None, problems: Problems) -> dict[str, str]:
    strategies = {"default": "overwrite"}
    for name, node in entries(section, "parameter_merge_strategies", problems).items():
        if node.value in STRATEGIES:
            strategies[name] = node.value
        else:
            hint = did_you_mean(str(node.plain()), STRATEGIES)
            problems.warn(node, "there is no such merge strategy, so it is ignored", hint=hint)
    return strategies


def merge(old: Json, new: Json, *, deep: bool) -> Json:
    """Joins two values of one parameter. Raises ValueError if they cannot be joined."""
    if isinstance(old, dict) and isinstance(new, dict):
        merged = dict(old)
        for key, value in new.items():
            joins = deep and isinstance(value, dict | list | str)
            if joins and type(old.get(key)) is type(value):
                merged[key] = merge(old[key], value, deep=True)
            elif value is not None:
                merged[key] = value
        return merged
    if isinstance(old, bool | dict) or isinstance(new, dict):
        raise ValueError("cannot be merged with the value before it")
    try:
        return old + new
    except TypeError:
        raise ValueError("cannot be merged with the value before it") from None
