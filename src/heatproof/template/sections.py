"""Reads the `resources` and `outputs` of one template."""

from collections.abc import Callable, Mapping

from heatproof.model.values import Json, Unknown
from heatproof.template.compiler import UNKNOWN_RESOURCE_HINT, Compiler
from heatproof.template.definitions import Output, Resource
from heatproof.template.expressions import Constant, Expression, Failing, MapOf
from heatproof.template.limits import READS_PER_VALUE, CommandHint, OverLimit, measure
from heatproof.template.nodes import Node, entries, names, text_of
from heatproof.template.ordering import in_dependency_order
from heatproof.template.problems import Kind, Problems, Span, closest, did_you_mean, kind_of
from heatproof.template.properties import current_name
from heatproof.template.registry import Registry, Target
from heatproof.template.schema import UPDATE, Catalogue, List, Map, Property, TypeSchema

_EMPTY = Constant({})
_POLICIES = ("Delete", "Retain", "Snapshot")
_KEYS = (
    *("type", "properties", "metadata", "depends_on"),
    *("deletion_policy", "update_policy", "description"),
)
_NAMING = ("get_param", "get_resource", "get_attr", "get_file", "Ref", "Fn::GetAtt")


class Sections:
    """`resolve(written type, resource, place, quietly)` says what stands behind a type."""

    def __init__(
        self,
        compiler: Compiler,
        catalogue: Catalogue,
        registry: Registry,
        resolve: Callable[[str, str, Span, bool], Target],
    ) -> None:
        self.compiler = compiler
        self.problems = compiler.problems
        self.version = version = compiler.version
        self.catalogue = catalogue
        self.registry = registry
        self.resolve = resolve
        extra = ["condition"] if version.condition_functions else []
        self.output_keys = [version.word(key) for key in ("value", "description", *extra)]
        extra += ["external_id"] if version.since("2016-10-14") else []
        self.words = {key: version.word(key) for key in (*_KEYS, *extra)}
        self.truths: dict[str, bool | None] = {}

    def resources(self) -> dict[str, Resource]:
        nodes = self.compiler.resources
        self.truths = {name: self._truth(node) for name, node in nodes.items()}
        self.compiler.switched_off = {name for name in nodes if self.truths[name] is False}
        resources, needs = {}, {}
        for name, node in nodes.items():
            with self.compiler.under(self.truths[name]):
                if found := self._resource(name, node):
                    resources[name], needs[name] = found
        for name, others in needs.items():
            needs[name] = {other: at for other, at in others.items() if other in resources}
            resources[name].depends_on = tuple(needs[name])
        return {name: resources[name] for name in in_dependency_order(needs, self.problems)}

    def _truth(self, definition: Node) -> bool | None:
        node = definition.get(self.words["condition"]) if "condition" in self.words else None
        return self.compiler.truth(node) if node else True

    def _keys(self, node: Node, what: str, allowed: list[str], strict: bool) -> dict[str, Node]:
        """Heat passes over a stray key, except in a HOT resource."""
        keys = entries(node, what, self.problems)
        for key, item in keys.items():
            if key not in allowed:
                hint = did_you_mean(key, allowed)
                if self.version.is_hot and key in ("condition", "external_id"):
                    hint = "it needs heat_template_version 2016-10-14 or later"
                message = f"{what} has no key {key!r}"
                self.problems.add(item.label, message, hint=hint, warning=not strict)
        return keys

    def _resource(self, name: str, node: Node) -> tuple[Resource, dict[str, Span]] | None:
        problems, words = self.problems, self.words
        errors = problems.errors
        keys = self._keys(node, f"resource {name!r}", list(words.values()), self.version.is_hot)
        if "/" in name:
            problems.add(node.label, "the name of a resource cannot hold '/'", hint="rename it")
        description = keys.get(words["description"])
        if description and not isinstance(description.value, str):
            message = f"a description must be a string, not {kind_of(description.value)}"
            problems.add(description.label, message, hint="put it in quotes")
        type_node = keys.get(words["type"])
        if type_node is None or not isinstance(type_node.value, str) or not type_node.value:
            if errors == problems.errors:
                message = f"resource {name!r} needs a type, written as a string"
                problems.add(
                    type_node or node.label,
                    message,
                    hint=CommandHint("check the indentation; `heatproof types` lists the types"),
                )
            return None
        switched_off = self.truths[name] is False
        target = self.resolve(type_node.value, name, type_node, switched_off)
        schema = None if target.is_template else self.catalogue.get(target.name)
        written = node.get(words["properties"])
        if written and schema and schema.properties:
            hide_secrets(written, schema.properties, problems)
        if switched_off:
            return None
        first_use = len(self.compiler.uses)
        resource = Resource(
            name=name,
            type=target.name,
            written_type=type_node.value,
            is_template=target.is_template,
            span=node.label,
            properties=_described(self._map(node, "properties"), description, schema),
            metadata=self._map(node, "metadata"),
            update_policy=self._map(node, "update_policy"),
            depends_on=(),
            deletion_policy=self._deletion_policy(
                node, schema.deletion_policies if schema else None
            ),
            external_id=self._fixed_text(node, "external_id"),
            restricted_actions=self.registry.restricted_actions(name),
            hooks=self.registry.hooks(name),
            undecided=self.truths[name] is None,
            schema=schema,
            written_properties=written,
        )
        needs = self._explicit(keys.get(words["depends_on"]))
        for use in self.compiler.uses[first_use:]:
            # Branches that exclude each other could close a cycle that no real stack has.
            if not use.tentative:
                needs.setdefault(use.resource, use.span)
        if resource.external_id is not None and needs:
            message = "a resource with an external_id cannot depend on another"
            problems.add(
                next(iter(needs.values())),
                message,
                hint="remove the dependency, or the external_id",
            )
        return resource, needs

    def _explicit(self, node: Node | None) -> dict[str, Span]:
        needs: dict[str, Span] = {}
        for item in names(node, self.words["depends_on"], self.problems):
            if item.value in self.truths:
                needs.setdefault(item.value, item)
            else:
                hint = did_you_mean(item.value, self.truths) or UNKNOWN_RESOURCE_HINT
                self.problems.add(
                    item,
                    f"there is no resource {item.value!r}",
                    hint=hint,
                    kind=Kind.REFERENCE,
                    subject=item.value,
                )
        return needs

    def _map(self, definition: Node, key: str) -> Expression:
        node = definition.get(self.words[key])
        if node is None:
            return _EMPTY
        expression = self._bounded(self.compiler.compile_map(node), node)
        if expression.known is None:
            return _EMPTY
        if not isinstance(expression.known, dict | Unknown):
            self.problems.add(
                node,
                f"{key} must be a map, not {kind_of(expression.known)}",
                hint="write 'key: value' lines, indented and with no '- '",
            )
            return Constant(Unknown())
        return expression

    def _bounded(self, expression: Expression, node: Node) -> Expression:
        """A large parameter named many times is cheap here, but not once it is written out."""
        try:
            self.compiler.spent.compute(measure(expression.known)[0] // (2 * READS_PER_VALUE))
        except OverLimit as limit:
            raise self.problems.over_limit(node.label, limit) from None
        return expression

    def _fixed_text(self, definition: Node, key: str) -> str | None:
        """A string that has to be settled before any resource exists."""
        node = definition.get(self.words[key]) if key in self.words else None
        if node is None:
            return None
        expression = self.compiler.compile(node)
        value: Json = expression.known
        if not isinstance(expression, Constant | Failing):
            self.problems.add(
                node,
                f"{key} cannot come from a resource",
                hint="write it out, or take it as a parameter",
            )
        elif isinstance(value, Unknown):
            self.compiler.undecided = True
        elif value is not None and not isinstance(value, str):
            self.problems.add(node, f"{key} must be a string, not {kind_of(value)}")
        return value if isinstance(value, str) else None

    def _deletion_policy(self, definition: Node, supported: tuple[str, ...] | None) -> str:
        policy = self._fixed_text(definition, "deletion_policy")
        if policy is None:
            return "Delete"
        node = definition.value[self.words["deletion_policy"]]
        if self.version.since("2016-10-14") and policy.islower():
            policy = policy.title()
        if policy not in _POLICIES:
            hint = did_you_mean(policy, _POLICIES)
            self.problems.add(node, "there is no such deletion policy", hint=hint)
        elif supported is not None and policy not in supported:
            hint = f"choose from {', '.join(supported)}"
            self.problems.add(node, f"this type has no deletion policy {policy}", hint=hint)
        return policy

    def outputs(self, section: Node | None) -> dict[str, Output]:
        """Heat builds a stack whose outputs cannot be worked out, so they are read leniently."""
        compiler, word = self.compiler, self.version.word
        outputs = {}
        for name, node in entries(section, word("outputs"), self.problems).items():
            errors = self.problems.errors
            keys = self._keys(node, f"output {name!r}", self.output_keys, strict=False)
            value: Expression = Constant(None)
            if word("value") not in keys:
                if errors == self.problems.errors:
                    self.problems.add(
                        node.label,
                        f"output {name!r} has no {word('value')}",
                        hint="add one, or check the indentation",
                    )
            elif (truth := self._truth(node)) is not False:
                with compiler.under(truth):
                    compiler.lenient = True
                    value = self._bounded(compiler.compile(keys[word("value")]), node)
                if truth is None:
                    value = Constant(Unknown())
            outputs[name] = Output(value, text_of(keys.get(word("description"))))
        return outputs


def _described(properties: Expression, text: Node | None, schema: TypeSchema | None) -> Expression:
    """As in Heat, a resource's description stands in for the property, if that can be updated."""
    field = (schema.properties or {}).get("description") if schema else None
    if not text or not field or field.on_change is not UPDATE or field.default is not None:
        return properties
    if not isinstance(properties, MapOf) and properties is not _EMPTY:
        return properties
    given = properties.entries if isinstance(properties, MapOf) else {}
    return MapOf({"description": Constant(text.plain()), **given})


def hide_secrets(node: Node, fields: Mapping[str, Property], problems: Problems) -> None:
    """Masks what is written for secret properties, even under a misspelt name."""
    for written, item in node.value.items() if type(node.value) is dict else ():
        field = fields.get(written) or fields.get(current_name(fields, written))
        if field is None:
            if closest(written, (name for name in fields if fields[name].secret)):
                hide_literals(item, problems)
            continue
        inner = field.item if isinstance(field, List) else field
        if field.secret or (inner and inner.secret):
            hide_literals(item, problems)
        elif isinstance(inner, Map) and inner.fields:
            for one in item.value if type(item.value) is list else [item]:
                hide_secrets(one, inner.fields, problems)


def hide_literals(node: Node, problems: Problems) -> None:
    if isinstance(node.value, dict):
        for key, item in node.value.items():
            if key not in _NAMING:
                hide_literals(item, problems)
    elif isinstance(node.value, list):
        for item in node.value:
            hide_literals(item, problems)
    else:
        problems.hide(node)
