"""One template at its place in a tree of nested stacks, and the reading of it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from heatproof.model.values import UNKNOWN, Json
from heatproof.template import limits, paths
from heatproof.template.compiler import Spent, Use
from heatproof.template.conditions import ConditionalCompiler
from heatproof.template.definitions import Member, Resource, StackIdentity, Template
from heatproof.template.environment import Environment, Given
from heatproof.template.expressions import Constant, MapOf, any_attribute_is_secret
from heatproof.template.heat_types import DEPRECATED, HEAT_TYPES, RETIRED
from heatproof.template.limits import CommandHint, OverLimit
from heatproof.template.nodes import Node, entries, text_of
from heatproof.template.parameters import Binder, Caller, hide_defaults, pseudo_parameters
from heatproof.template.parser import parse
from heatproof.template.problems import (
    GiveUp,
    InvalidTemplate,
    Kind,
    Problem,
    Problems,
    Span,
    closest,
)
from heatproof.template.registry import Target
from heatproof.template.schema import Catalogue, Pluggable
from heatproof.template.sections import Sections
from heatproof.template.versions import VERSION_KEYS, version_of

T = TypeVar("T")
NOT_SUPPLIED = "was not supplied"
UNKNOWN_FACADE = dict.fromkeys(("metadata", "deletion_policy", "update_policy"), UNKNOWN)


def reporting(
    work: Callable[[Problems], T | None], forgives: Callable[[Problem], bool] | None = None
) -> tuple[T, list[Problem]]:
    """Does the work, and gives its result and its warnings. Raises `InvalidTemplate`."""
    problems = Problems(forgives)
    result = None
    try:
        result = work(problems)
    except GiveUp:
        pass
    except RecursionError:
        problems.errors = 0
        problems.add(None, "conditions or functions are nested too deeply to work out")
    if result is None or problems.errors:
        raise InvalidTemplate(problems.report())
    return result, problems.report()


@dataclass(kw_only=True)
class Level:
    """`base` is what the template's paths are relative to. `building` is false for a mere check.

    `ancestry` holds the templates above this one, each with the parameters that it was given.
    The `provisional` parameters may hold placeholders, so a property that one spoils is a warning.
    """

    files: Mapping[str, str]
    catalogue: Catalogue
    building: bool
    environment: Environment
    base: str
    check: Callable[["Level", Template, Problems], None]
    ancestry: tuple[tuple[str, Json], ...] = ()
    provisional: frozenset[str] = frozenset()
    json_parameters: frozenset[str] = frozenset()
    is_top: bool = False
    places: dict[str, Span] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    types_used: set[str] = field(default_factory=set)  # Shared by the whole tree.

    def read(
        self,
        root: Node,
        stack: StackIdentity | None,
        caller: Caller | None,
        facade: Mapping[str, Json] | None,
        problems: Problems,
        spent: Spent,
    ) -> Template | None:
        version = version_of(root, problems)
        if version is None:
            return None
        word = version.word
        sections = entries(
            root, f"a template of version {version.name}", problems, version.sections, Kind.SECTION
        )
        parameters = Binder(version, self.environment, caller, self.building, problems).bind(root)
        self.json_parameters = frozenset(n for n in parameters if parameters[n].type == "json")
        values = {
            name: Constant(value) for name, value in pseudo_parameters(version, stack).items()
        }
        values = {name: Constant(p.value, p.hidden) for name, p in parameters.items()} | {
            name: value for name, value in values.items() if name not in parameters
        }
        nodes = entries(sections.get(word("resources")), word("resources"), problems)
        spend_resources(spent, len(nodes), sections.get(word("resources")), problems)
        if (conditions := sections.get(word("conditions"))) and conditions.value is None:
            problems.add(conditions.label, "this section cannot be empty", hint="remove it")
        mappings = entries(sections.get("Mappings"), "Mappings", problems)
        compiler = ConditionalCompiler(
            version=version,
            parameters=values,
            resources=nodes,
            conditions=entries(conditions, word("conditions"), problems),
            mappings={name: node.plain() for name, node in mappings.items()},
            files=self.files,
            base=self.base,
            facade=facade,
            problems=problems,
            spent=spent,
            functions=version.functions,
            provisional=self.provisional,
            uses=self.uses,
        )

        def resolve(written: str, resource: str, at: Span, quietly: bool) -> Target:
            return self.target(written, resource, at, Problems() if quietly else problems)

        reader = Sections(compiler, self.catalogue, self.environment.registry, resolve)
        resources = reader.resources()
        outputs = reader.outputs(sections.get(word("outputs")))
        for name in resources.keys() & parameters.keys():
            message = f"{name!r} names both a resource and a parameter"
            problems.add(resources[name].span, message, hint="rename one of them")
        undecided = compiler.undecided
        compiler.check_unused()
        self.places = {name: resource.span for name, resource in resources.items()}
        return Template(
            description=text_of(sections.get(word("description"))),
            parameters=parameters,
            resources=resources,
            outputs=outputs,
            undecided=undecided,
            source=root.source.text,
            pseudo_parameters=pseudo_parameters(version, stack),
            stated={name: layers[-1].value for name, layers in self.environment.parameters.items()},
            types_used=self.types_used,
            level=self,
        )

    def target(self, written: str, resource: str, at: Span | None, problems: Problems) -> Target:
        """What stands behind a written type. Reports whatever is wrong with it."""
        if written.endswith(paths.TEMPLATE_SUFFIXES):
            target = Target(paths.find(self.files, self.base, written) or written, True)
        else:
            target = self.environment.registry.resolve(
                written, resource, lambda name: name in self.catalogue or name in HEAT_TYPES
            )
        name = target.name
        self.types_used.add(name)
        if target.is_template:
            if name not in self.files:
                problems.add(at, f"the template {name!r} {NOT_SUPPLIED}", subject=name)
        elif name not in self.catalogue and (why := self._why_unusable(name)):
            problems.add(at, why)
        elif name not in self.catalogue and name not in HEAT_TYPES:
            match = closest(name, [*self.catalogue, *HEAT_TYPES])
            elsewhere = "map it in a resource_registry, or install the plug-in that has it"
            hint = f"did you mean {match!r}?" if match else elsewhere
            if "::" not in name and "." in name:
                hint = "the name of a nested template must end in .yaml or .template"
            mapped = "" if name == written else f", which {written} is mapped to"
            message = f"there is no resource type {name!r}{mapped}"
            problems.add(
                at,
                message,
                hint=hint,
                warning=not match and self._may_be_mapped(name),
                kind=Kind.UNKNOWN_TYPE,
                subject=name,
            )
        elif name not in self.catalogue:
            outcome = "" if self.building else ", so it cannot be built"
            message = f"heatproof does not have Heat's type {name} yet{outcome}"
            problems.add(
                at,
                message,
                warning=not self.building,
                hint=CommandHint("`heatproof types` lists the types that it has"),
                kind=Kind.UNAVAILABLE,
                subject=name,
            )
        if name in RETIRED:
            problems.warn(
                at,
                f"{name} is retired: Heat accepts it but creates nothing",
                hint="remove it, or use a current type",
            )
        elif name in DEPRECATED:
            problems.warn(at, f"{written} is deprecated", hint=f"use {DEPRECATED[name]}")
        elif name != written and written.startswith(("OS::Quantum", "OS::Ceilometer")):
            problems.warn(at, f"{written} is a deprecated name", hint=f"write {name}")
        return target

    def _why_unusable(self, name: str) -> str | None:
        return self.catalogue.why_unusable(name) if isinstance(self.catalogue, Pluggable) else None

    def _may_be_mapped(self, name: str) -> bool:
        """Heat's own check passes a nested type whose registry has not been given yet."""
        registry = self.environment.registry
        if self.building or self.is_top or registry.types or registry.resources:
            return False
        return "::" in name and not name.startswith(("OS::", "AWS::"))

    def members_of(self, group: str) -> "Level":
        """The level of a group's members. In Heat they make up a nested stack of their own."""
        registry = self.environment.registry.inside(group, None)
        return replace(self, environment=replace(self.environment, registry=registry), is_top=False)

    def resolve_type(self, written_type: str, resource_name: str) -> str:
        at = self.places.get(resource_name)
        members = self.members_of(resource_name)
        return reporting(lambda problems: members.target(written_type, "", at, problems))[0].name

    def of_members(self, group: Resource, members: Sequence[Member]) -> Template:
        level = replace(self.members_of(group.name), places={m.name: group.span for m in members})
        metadata = group.properties.part("resource_def").part("metadata")
        secret_metadata = metadata.is_secret(any_attribute_is_secret)

        def define(member: Member, problems: Problems) -> Resource:
            target = level.target(member.written_type, member.name, group.span, problems)
            values = member.properties.items()
            hides = secret_metadata if member.secret_metadata is None else member.secret_metadata
            return replace(
                group,
                name=member.name,
                type=target.name,
                written_type=member.written_type,
                is_template=target.is_template,
                properties=MapOf({k: Constant(v, k in member.secret) for k, v in values}),
                metadata=Constant(member.metadata, hides and bool(member.metadata)),
                update_policy=Constant(member.update_policy),
                depends_on=member.after,
                deletion_policy=member.deletion_policy,
                restricted_actions=level.environment.registry.restricted_actions(member.name),
                hooks=level.environment.registry.hooks(member.name),
                schema=self.catalogue.get(target.name),
                written_properties=None,
            )

        resources, _ = reporting(lambda found: {m.name: define(m, found) for m in members})
        return Template(
            description="",
            parameters={},
            resources=resources,
            outputs={},
            undecided=False,
            level=level,
        )

    def nested(
        self,
        source: str | dict[str, Json],
        parameters: Mapping[str, Json],
        resource: str,
        stack: StackIdentity | None,
        secret: frozenset[str],
        facade: Mapping[str, Json] | None,
        as_properties: bool,
    ) -> Template:
        at = self.places.get(resource)
        given = {name: Given(value, fallback=at) for name, value in parameters.items()}
        caller = Caller(
            at, secret, as_properties and isinstance(source, str) and source in self.files
        )

        def work(problems: Problems) -> Template | None:
            found = self.below(
                source, given, resource, stack, caller, facade or {}, problems, Spent()
            )
            if found is None:
                return None
            self.check(*found, problems)
            return found[1]

        template, warnings = reporting(work)
        template.warnings = warnings
        return template

    def below(
        self,
        source: str | dict[str, Json],
        given: Mapping[str, Given],
        resource: str,
        stack: StackIdentity | None,
        caller: Caller,
        facade: Mapping[str, Json],
        problems: Problems,
        spent: Spent,
    ) -> tuple["Level", Template] | None:
        """Reads a nested template."""
        key, text = self._locate(source)
        name = key or f"{self.base}#{resource}"
        entry = (key or text, {parameter: one.value for parameter, one in given.items()})
        too_deep = len(self.ancestry) > limits.current().stack_depth
        if entry in self.ancestry or (too_deep and entry[0] in (up for up, _ in self.ancestry)):
            problems.add(
                caller.span,
                f"the template {name} includes itself",
                hint="check its types, and what the resource_registry maps them to",
                kind=Kind.LIMIT,
                subject="stack_depth",
            )
            raise GiveUp
        if too_deep:
            limit = OverLimit("stack_depth", "stacks are nested too deeply")
            raise problems.over_limit(caller.span, limit)
        root = parse(name, text, problems)
        if root is None:
            return None
        hide_defaults(root, problems)
        environment = Environment(
            {parameter: [one] for parameter, one in given.items()},
            self.environment.defaults,
            self.environment.registry.inside(resource, key),
        )
        level = replace(
            self,
            environment=environment,
            base=key or self.base,
            ancestry=(*self.ancestry, entry),
            provisional=frozenset(name for name in given if given[name].provisional),
            is_top=False,
            uses=[],
        )
        template = level.read(root, stack, caller, facade, problems, spent)
        return None if template is None else (level, template)

    def _locate(self, source: str | dict[str, Json]) -> tuple[str | None, str]:
        """A template's key among the files, if it has one, and its text."""
        if isinstance(source, dict):
            return None, json.dumps(source, indent=2)
        if source in self.files:
            return source, self.files[source]
        if not any(key in source for key in VERSION_KEYS) and (
            key := paths.find(self.files, self.base, source)
        ):
            return key, self.files[key]
        # Text from get_file keeps its file's name, for messages and for its own relative paths.
        return next((key for key, text in self.files.items() if text == source), None), source


def spend_resources(spent: Spent, count: int, at: Span | None, problems: Problems) -> None:
    spent.resources += count
    if spent.resources > limits.current().resources:
        limit = OverLimit("resources", "the stack has too many resources, nested ones included")
        raise problems.over_limit(at.label if isinstance(at, Node) else at, limit)
