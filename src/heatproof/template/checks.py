"""Judges what is known of each resource, and follows nested templates and groups' members."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from heatproof.model.values import UNKNOWN, Json, Properties
from heatproof.template import limits
from heatproof.template.compiler import Spent, another_value_hint
from heatproof.template.definitions import Resource, Template
from heatproof.template.environment import Given
from heatproof.template.expressions import no_attribute_is_secret
from heatproof.template.facades import check_facade
from heatproof.template.heat_types import DEPRECATED_ATTRIBUTES
from heatproof.template.levels import UNKNOWN_FACADE, Level, spend_resources
from heatproof.template.limits import CommandHint, OverLimit
from heatproof.template.nodes import Node, parameter_among
from heatproof.template.outlines import outlines
from heatproof.template.parameters import Caller
from heatproof.template.problems import MASK, Kind, Nesting, Problems, Span, did_you_mean
from heatproof.template.properties import Fault, Path, check_fields, current_name, examine
from heatproof.template.registry import Target
from heatproof.template.schema import TypeSchema
from heatproof.template.sections import hide_secrets
from heatproof.template.update_policies import UPDATE_POLICIES

# For each kind of group: the property that defines a member, and the one that counts them.
_GROUPS = {
    "OS::Heat::ResourceGroup": ("resource_def", "count"),
    "OS::Heat::AutoScalingGroup": ("resource", "min_size"),
}


@dataclass(frozen=True)
class _Subject:
    """A resource, or a member that stands for its whole group.

    `path` leads from `node` to the properties. A `tentative` subject may never be built.
    """

    name: str
    type: str  # As written.
    target: Target
    values: Json
    span: Span
    node: Node | None
    path: Path
    secret: Collection[str]
    tentative: bool

    def written(self, *path: str | int) -> Node | None:
        node, found = self.node.find((*self.path, *path)) if self.node else (None, False)
        return node if found else None

    def provisional_source(self, level: Level, *path: str | int) -> str | None:
        """A parameter that this value draws on, and that may hold a mere placeholder."""
        if self.node is None:
            return None
        return parameter_among(self.node.find((*self.path, *path))[0], level.provisional)

    def place(self, *path: str | int, of_name: bool = False) -> Span:
        if self.node is None or not (path or self.path):
            return self.span
        node, found = self.node.find((*self.path, *path))
        if node is self.node:
            return self.span
        return node.label if of_name or not found or isinstance(node.value, dict | list) else node


class Checker:
    """With `spent`, it descends into nested templates and counts their resources there."""

    def __init__(self, problems: Problems, spent: Spent | None) -> None:
        self.problems = problems
        self.spent = spent
        self.below: dict[tuple[Nesting, ...], Template | None] = {}

    def check(self, level: Level, template: Template, tentative: bool = False) -> None:
        outputs = {}
        for name, resource in template.resources.items():
            self._update_policy(resource)
            if resource.external_id is not None:
                continue
            subject = _Subject(
                name,
                resource.written_type,
                Target(resource.type, resource.is_template),
                resource.properties.known,
                resource.span,
                resource.written_properties,
                (),
                resource.secret_properties(no_attribute_is_secret),
                tentative or resource.undecided,
            )
            outputs[name] = self._subject(level, subject)
        for use in level.uses:
            if use.attribute and (used := template.resources.get(use.resource)):
                known = outputs.get(use.resource) if used.is_template else _attributes(used)
                if known is not None and not _has_attribute(used, known, use.attribute):
                    self.problems.add(
                        use.attribute_span,
                        f"{used.type} has no {'output' if used.is_template else 'attribute'} "
                        f"{use.attribute!r}",
                        hint=did_you_mean(use.attribute, known) or _listing_hint(used),
                        warning=use.tentative or (use.lenient and used.is_template),
                        kind=Kind.ATTRIBUTE,
                        subject=f"{use.resource} {use.attribute}",
                    )
                elif successor := DEPRECATED_ATTRIBUTES.get((used.type, use.attribute)):
                    message = f"the attribute {use.attribute!r} is deprecated"
                    self.problems.warn(use.attribute_span, message, hint=f"use {successor}")

    def _update_policy(self, resource: Resource) -> None:
        policy = resource.update_policy.known
        if not policy or not isinstance(policy, dict):
            return
        if (fields := UPDATE_POLICIES.get(resource.type)) is not None:
            faults: list[Fault] = []
            check_fields(fields, policy, resource.type, ("update_policy",), faults)
            for fault in faults:
                self.problems.add(resource.span, fault.message, hint=fault.hint)
        elif not resource.is_template and not resource.type.endswith(("Group", "Deployments")):
            self.problems.add(
                resource.span, f"{resource.type} takes no update_policy", hint="remove it"
            )

    def _subject(self, level: Level, subject: _Subject) -> Mapping[str, object] | None:
        """Gives the outputs of a nested template, if they can be told."""
        kind = subject.target.name
        if subject.target.is_template:
            return self._nested(level, subject, kind, ()) if kind in level.files else None
        values = subject.values
        if schema := level.catalogue.get(kind):
            self._properties(level, schema, subject)
        elif (outline := outlines().get(kind)) and isinstance(values, dict):
            for name in values:
                if name not in outline.properties:
                    at = subject.place(name, of_name=True)
                    hint = did_you_mean(str(name), outline.properties)
                    self.problems.add(
                        at,
                        f"{kind} has no property {name!r}",
                        hint=hint,
                        kind=Kind.UNKNOWN_PROPERTY,
                        subject=str(name),
                    )
        if self.spent is None or not isinstance(values, dict):
            return None
        if kind in _GROUPS:
            self._group(level, subject, *_GROUPS[kind], self.spent)
        elif kind == "OS::Heat::ResourceChain" and isinstance(values.get("resources"), list):
            shared = values.get("resource_properties") or {}
            for index, written in enumerate(values["resources"]):
                spend_resources(self.spent, 1, subject.span, self.problems)
                paths = ("resources", index), ("resource_properties",)
                self._member(level, subject, written, shared, *paths, name=str(index))
        elif kind == "OS::Heat::Stack" and isinstance(values.get("template"), str):
            # A problem would quote the text, and here the text is secret.
            if "template" not in subject.secret:
                self._nested(level, subject, values["template"], ("parameters",))
        elif kind == "AWS::CloudFormation::Stack":
            url = values.get("TemplateURL")
            if isinstance(url, str) and url in level.files:
                self._nested(level, subject, url, ("Parameters",))
        return None

    def _properties(self, level: Level, schema: TypeSchema, subject: _Subject) -> None:
        properties, faults = examine(schema, subject.values)
        for fault in faults:
            message = fault.message
            hint = fault.hint or CommandHint(f"`heatproof types {schema.name}` shows what it takes")
            if source := _placeholder_behind(fault, level, schema, subject):
                hint = another_value_hint(source)
            if fault.from_type:
                message = _masked(message, properties, schema, subject.secret)
            kind, about = _classified(fault, schema, subject)
            self.problems.add(
                subject.place(*fault.path, of_name=fault.in_name),
                message,
                hint=hint,
                warning=fault.is_warning or bool(source) or (subject.tentative and fault.by_value),
                kind=kind,
                subject=about,
            )

    def _group(self, level: Level, group: _Subject, key: str, size: str, spent: Spent) -> None:
        try:
            count = max(0, int(group.values.get(size, 1)))
        except (ValueError, TypeError, OverflowError):
            count = 1
        if count > limits.current().group_size:
            limit = OverLimit("group_size", "the group is too large")
            raise self.problems.over_limit(group.place(size), limit)
        definition = group.values.get(key)
        if not isinstance(definition, dict):
            return
        values = definition.get("properties") or {}
        index_var = group.values.get("index_var", "%index%")
        values = (
            _indexed(values, index_var) if isinstance(index_var, str) and index_var else UNKNOWN
        )
        before = spent.resources
        group = replace(group, tentative=group.tentative or count == 0)
        lenient = self.problems.lenient
        # As in Heat, a count of 0 is a way to switch off what could not be built.
        self.problems.lenient = lenient or (count == 0 and size == "count")
        self._member(
            level, group, definition.get("type"), values, (key, "type"), (key, "properties")
        )
        self.problems.lenient = lenient
        each, spent.resources = spent.resources - before + 1, before
        spend_resources(spent, max(count, 1) * each, group.place(size), self.problems)

    def _member(
        self,
        level: Level,
        group: _Subject,
        written: Json,
        values: Json,
        type_at: Path,
        at: Path,
        name: str = "0",
    ) -> None:
        if not isinstance(written, str):
            return
        members = level.members_of(group.name)
        target = members.target(written, "", group.place(*type_at), self.problems)
        schema = level.catalogue.get(target.name)
        if schema and schema.properties and (node := group.written(*at)):
            hide_secrets(node, schema.properties, self.problems)
        secret = values if at[0] in group.secret and isinstance(values, dict) else ()
        member = replace(
            group,
            name=name,
            type=written,
            target=target,
            values=values,
            path=(*group.path, *at),
            secret=secret,
        )
        with self.problems.inside(Nesting(group.name, group.type, None)):
            self.below[self.problems.trail] = None
            self._subject(members, member)

    def _nested(
        self, level: Level, subject: _Subject, source: str, at: Path
    ) -> Mapping[str, object] | None:
        values = (subject.values.get(at[0]) or {}) if at else subject.values
        if self.spent is None or not isinstance(values, dict):
            return None
        given = {
            name: Given(
                value,
                subject.written(*at, name),
                fallback=subject.place(*at, name),
                provisional=subject.tentative or bool(subject.provisional_source(level, *at, name)),
            )
            for name, value in values.items()
        }
        secret = values if at and at[0] in subject.secret else subject.secret
        awaited = frozenset() if values or level.environment.defaults else level.provisional
        caller = Caller(
            subject.span, frozenset(secret), is_template_resource=not at, awaited=awaited
        )
        with self.problems.inside(Nesting(subject.name, subject.type, "" if at else source)):
            found = level.below(
                source, given, subject.name, None, caller, UNKNOWN_FACADE, self.problems, self.spent
            )
            if found is None:
                return None
            self.below[self.problems.trail] = found[1]
            self.check(*found, subject.tentative)
        facade = level.environment.registry.facade(subject.type, subject.name)
        if facade and facade in level.files:
            check_facade(subject.type, level.files[facade], found[1], subject.span, self.problems)
        return found[1].outputs


def _classified(fault: Fault, schema: TypeSchema, subject: _Subject) -> tuple[Kind, str]:
    if len(fault.path) == 1 and schema.properties is not None:
        written = str(fault.path[0])
        name = current_name(schema.properties, written)
        if (field := schema.properties.get(name)) is None:
            return Kind.UNKNOWN_PROPERTY, written
        value = subject.values.get(written)
        is_word = isinstance(value, str) and not any(map(str.isdigit, value))
        if field.kind == "integer" and is_word:
            return Kind.NOT_INTEGER, MASK if field.secret or name in subject.secret else value
    return Kind.VALUE, ""


def _placeholder_behind(
    fault: Fault, level: Level, schema: TypeSchema, subject: _Subject
) -> str | None:
    """A provisional parameter to which another value could be given that mends the fault."""
    if not fault.from_type:
        source = subject.provisional_source(level, *fault.path)
        # A json parameter can take a value of any shape.
        any_shape = source in level.json_parameters and not fault.in_name
        return source if fault.by_value or any_shape else None
    for name in subject.values:
        if source := subject.provisional_source(level, name):
            _, left = examine(schema, subject.values | {name: UNKNOWN})
            if fault not in left and not isinstance(subject.values[name] or None, dict | list):
                return source
    return None


def _attributes(resource: Resource) -> Collection[str] | None:
    known = resource.schema or outlines().get(resource.type)
    return known.attributes if known else None


def _listing_hint(resource: Resource) -> str:
    if resource.is_template:
        return "add it to that template's outputs"
    if resource.schema:
        return CommandHint(f"`heatproof types {resource.type}` lists them")
    return "for a resource's id, use get_resource"


def _has_attribute(resource: Resource, known: Collection[str], name: str) -> bool:
    if name in known or name == "show":
        return True
    return resource.is_template and (name.startswith("resource.") or name == "OS::stack_id")


def _indexed(value: Json, index_var: str) -> Json:
    """The properties of a group's first member."""
    if isinstance(value, dict):
        return {key: _indexed(item, index_var) for key, item in value.items()}
    if isinstance(value, list):
        return [_indexed(item, index_var) for item in value]
    return value.replace(index_var, "0") if isinstance(value, str) else value


def _masked(message: str, values: Properties, schema: TypeSchema, secret: Collection[str]) -> str:
    """A type's own message may show a value."""
    for name, value in values.items():
        field = (schema.properties or {}).get(name)
        if (name in secret or (field and field.secret)) and isinstance(value, str) and value:
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, message)
    return message
