"""Nodes to expressions. A function whose arguments are known is applied here, once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import itemgetter

from msgspec import structs

from heatproof.model.values import UNKNOWN, Json, Unknown
from heatproof.template import data_functions, limits, paths
from heatproof.template.expressions import (
    Attribute,
    Call,
    Constant,
    Expression,
    Failing,
    Function,
    ListOf,
    MapOf,
    Misuse,
    Reference,
    Zones,
    no_attribute_is_secret,
)
from heatproof.template.limits import OverLimit
from heatproof.template.nodes import Node, parameter_among
from heatproof.template.problems import Kind, Problems, Span, did_you_mean, kind_of
from heatproof.template.versions import (
    SUCCESSORS,
    Form,
    Functions,
    Version,
    warn_if_meant_as_function,
)

# What an `if` with no else gives: the item that holds it is left out.
ABSENT = Constant(None)
UNKNOWN_RESOURCE_HINT = "only a resource of this same file can be named"
_UNKNOWN = Constant(UNKNOWN)
_PARAMETER_PATH = Function(data_functions.parameter_path, "", passes_unknowns=True)
_FIND_IN_MAP = Function(data_functions.find_in_map, "[mapping, key, key]")
_FACADE_PARTS = ("metadata", "deletion_policy", "update_policy")
_LOOK_UPS = ("get_param", "get_resource", "get_attr", "get_file")


@dataclass(frozen=True, slots=True)
class Use:
    """A mention of a resource. A `tentative` one is under a condition that is not decided."""

    resource: str
    span: Span
    tentative: bool
    attribute: str | None = None
    attribute_span: Span | None = None
    lenient: bool = False  # Nothing is built from it, as in an output.


@dataclass
class Spent:
    """What one load has used so far, across all its nested templates."""

    computed_values: int = 0
    resources: int = 0

    def compute(self, values: int) -> None:
        self.computed_values += values
        if self.computed_values > limits.current().computed_values:
            raise OverLimit("computed_values", "the template's functions handle too much data")


@dataclass(kw_only=True)
class Compiler:
    """While `lenient`, a value that cannot be worked out is a warning, and fails only if used.

    So is one that draws on a `provisional` parameter, whose value may be a mere placeholder.
    """

    version: Version
    parameters: Mapping[str, Constant]
    resources: Mapping[str, Node]
    mappings: Json
    files: Mapping[str, str]
    base: str
    facade: Mapping[str, Json] | None
    problems: Problems
    spent: Spent
    functions: Functions
    provisional: frozenset[str] = frozenset()
    uses: list[Use] = field(default_factory=list)
    switched_off: set[str] = field(default_factory=set)
    lenient: bool = False
    tentative: bool = False
    undecided: bool = False

    def truth(self, node: Node) -> bool | None:
        """Whether a condition holds, or None if that rests on something unknown."""
        raise NotImplementedError

    @contextmanager
    def under(self, truth: bool | None) -> Iterator[None]:
        before = self.lenient, self.tentative
        if truth is None:
            self.lenient = self.tentative = True
        try:
            yield
        finally:
            self.lenient, self.tentative = before

    def compile(self, node: Node) -> Expression:
        value = node.value
        kind = type(value)
        if kind is list:
            parts = [part for item in value if (part := self.compile(item)) is not ABSENT]
            return _folded(ListOf(parts), parts)
        if kind is not dict:
            return Constant(value)
        expression = self.compile_map(node)
        if type(expression) is MapOf:
            return _folded(expression, list(expression.entries.values()))
        return expression

    def compile_map(self, node: Node) -> Expression:
        """Like `compile`, but a plain map keeps its entries apart."""
        if type(node.value) is not dict:
            return self.compile(node)
        if len(node.value) == 1:
            [(name, argument)] = node.value.items()
            if function := self.functions.get(name):
                try:
                    return self._function(name, function, argument)
                except OverLimit as limit:
                    raise self.problems.over_limit(argument.label, limit) from None
            if name in self.version.functions:
                self.problems.add(
                    argument.label,
                    f"{name} cannot be used in a condition",
                    hint=f"choose from {', '.join(self.functions)}",
                )
                return _UNKNOWN
            warn_if_meant_as_function(name, argument.label, self.version, self.problems)
        entries = {}
        for name, item in node.value.items():
            if name in _LOOK_UPS and len(node.value) > 1 and name in self.functions:
                message = f"{name} is plain data here, because its map has other keys"
                self.problems.warn(item.label, message, hint="check the indentation")
            if (part := self.compile(item)) is not ABSENT:
                entries[name] = part
        return MapOf(entries)

    def fail(
        self,
        at: Span,
        message: str,
        hint: str | None = None,
        kind: Kind = Kind.VALUE,
        subject: str = "",
    ) -> Expression:
        self.problems.add(at, message, hint=hint, warning=self.lenient, kind=kind, subject=subject)
        heats = f"The Parameter ({subject}) was not provided." if kind is Kind.UNDECLARED else ""
        return _UNKNOWN if self.tentative else Failing(f"{at}: {message}", heats)

    def malformed(self, name: str, node: Node, usage: str) -> Expression:
        self.problems.add(node.label, f"{name} has the wrong form", hint=f"write {name}: {usage}")
        return _UNKNOWN

    def _function(self, name: str, function: Function | Form, node: Node) -> Expression:
        if function is Form.IF:
            return self._choice(name, node)
        if function in (Form.NOT, Form.AND, Form.OR):
            truth = self.truth(structs.replace(node, value={name: node}))
            return Constant(UNKNOWN if truth is None else truth)
        if function is Form.REMOVED:
            hint = f"use {SUCCESSORS[name]}" if name in SUCCESSORS else None
            message = f"{name} is no longer a function in version {self.version.name}"
            self.problems.add(node.label, message, hint=hint)
            return _UNKNOWN
        arguments = self.compile(node)
        if isinstance(function, Function):
            try:
                if not function.well_formed(_as_written(arguments, node)):
                    return self.malformed(name, node, function.usage)
            except Misuse as error:
                self.problems.add(node.label, f"{name} {error}", hint=_usage(name, function))
                return _UNKNOWN
            return self._call(name, function, arguments, node)
        if isinstance(arguments, Failing):
            return arguments
        if function is Form.REF:
            is_resource = isinstance(arguments.known, str) and arguments.known in self.resources
            function = Form.RESOURCE if is_resource else Form.PARAMETER
        match function:
            case Form.PARAMETER:
                return self._parameter(name, arguments, node)
            case Form.RESOURCE:
                resource = self._resource_name(name, arguments, node, self.lenient)
                if not isinstance(resource, str):
                    return resource
                self.uses.append(Use(resource, node, self.tentative))
                return Reference(resource)
            case Form.ATTRIBUTE:
                return self._attribute(name, arguments, node)
            case Form.FILE:
                return self._file(arguments, node)
            case Form.FACADE:
                return self._facade(name, node)
            case Form.MAPPING:
                if not isinstance(arguments.known, list) or len(arguments.known) != 3:
                    return self.malformed(name, node, _FIND_IN_MAP.usage)
                whole = ListOf([Constant(self.mappings), *_parts(arguments)])
                return self._call(name, _FIND_IN_MAP, whole, node)
        return Zones()

    def _call(self, name: str, function: Function, arguments: Expression, node: Node) -> Expression:
        at = node.label
        try:
            if function is _PARAMETER_PATH:
                known = function.apply(arguments.known)
            else:
                known, cost = function.costed(arguments.known)
                self.spent.compute(cost)
        except Misuse as error:
            if source := parameter_among(node, self.provisional):
                self.problems.warn(at, f"{name} {error}", hint=another_value_hint(source))
                return _UNKNOWN
            return self.fail(at, f"{name} {error}", _usage(name, function))
        except OverLimit as error:
            if error.limit not in ("yaql_items", "yaql_bytes"):
                raise
            return self.fail(at, str(error), error.hint)
        parts = _parts(arguments) if type(arguments) is ListOf else [arguments]
        if all(type(part) is Constant for part in parts):
            return Constant(known, arguments.is_secret(no_attribute_is_secret))
        return Call(name, function, arguments, at, known)

    def _choice(self, name: str, node: Node) -> Expression:
        lengths = (2, 3) if self.version.since("2021-04-16") else (3,)
        if not isinstance(node.value, list) or len(node.value) not in lengths:
            return self.malformed(name, node, "[condition, value if true, value if false]")
        condition, *branches = node.value
        truth = self.truth(condition)
        if truth is None:
            with self.under(None):
                both = ListOf([self.compile(branch) for branch in branches])
            return Constant(UNKNOWN, both.is_secret(no_attribute_is_secret))
        taken = branches[:1] if truth else branches[1:]
        return self.compile(taken[0]) if taken else ABSENT

    def _parameter(self, name: str, arguments: Expression, node: Node) -> Expression:
        has_path = name == "get_param" and isinstance(arguments.known, list) and arguments.known
        first, *path = _parts(arguments) if has_path else [arguments]
        at = node.find([0])[0]
        if isinstance(first.known, Unknown):
            if type(first) is Constant:
                return _UNKNOWN
            return self._late_parameter(name, first, path, node)
        if not isinstance(first.known, str):
            return self.fail(
                at, f"{name} needs a name, not {kind_of(first.known)}", hint=f"write {name}: NAME"
            )
        parameter = self.parameters.get(first.known)
        if parameter is None:
            what, choices = "parameter", list(self.parameters)
            if name == "Ref":
                what, choices = "parameter or resource", [*choices, *self.resources]
            if first.is_secret(no_attribute_is_secret):
                return self.fail(at, f"there is no {what} of that name")
            hint = did_you_mean(first.known, choices) or "declare it among the parameters"
            if name != "Ref" and first.known in self.resources:
                hint = "that is a resource; use get_resource"
            return self.fail(
                at, f"there is no {what} {first.known!r}", hint, Kind.UNDECLARED, first.known
            )
        if not path:
            return parameter
        return self._call(name, _PARAMETER_PATH, ListOf([parameter, *path]), node)

    def _late_parameter(
        self, name: str, first: Expression, path: list[Expression], node: Node
    ) -> Expression:
        """A parameter whose very name comes from a resource."""
        values = {key: parameter.known for key, parameter in self.parameters.items()}
        everything = Constant(values, any(one.secret for one in self.parameters.values()))

        def look_up(arguments: Json) -> Json:
            if not isinstance(arguments[1], str) or arguments[1] not in values:
                raise Misuse("was given a name that no parameter has")
            return data_functions.parameter_path(arguments)

        whole = ListOf([everything, first, *path])
        return Call(name, Function(look_up, ""), whole, node.label, UNKNOWN)

    def _resource_name(
        self, name: str, argument: Expression, node: Node, lenient: bool
    ) -> str | Expression:
        """The name or, if it is no good, what the whole function gives."""
        resource, hint, missing = argument.known, None, ""
        if isinstance(resource, Unknown) and type(argument) is Constant:
            self.undecided = True
            return _UNKNOWN
        if isinstance(resource, Unknown):
            message = f"{name} needs the name of a resource, and it cannot come from a resource"
        elif not isinstance(resource, str):
            message = f"{name} needs the name of a resource, not {kind_of(resource)}"
        elif resource in self.switched_off:
            if self.tentative:
                return _UNKNOWN
            message = f"resource {resource!r} is switched off by its condition"
            hint = "put this under the same condition"
        elif resource in self.resources:
            return resource
        elif argument.is_secret(no_attribute_is_secret):
            message = "there is no resource of that name"
        else:
            message, missing = f"there is no resource {resource!r}", resource
            hint = did_you_mean(resource, self.resources) or UNKNOWN_RESOURCE_HINT
            if resource in self.parameters:
                hint = "that is a parameter; use get_param"
        kind = Kind.REFERENCE if missing else None
        self.problems.add(node, message, hint=hint, warning=lenient, kind=kind, subject=missing)
        return _UNKNOWN if self.tentative else Failing(f"{node}: {message}")

    def _attribute(self, name: str, arguments: Expression, node: Node) -> Expression:
        version = self.version
        count = len(arguments.known) if isinstance(arguments.known, list) else 0
        if count < (1 if version.since("2015-10-15") else 2) or (count > 2 and not version.is_hot):
            usage = "[resource, attribute, key or index, ...]"
            return self.malformed(name, node, usage if version.is_hot else "[resource, attribute]")
        first, *steps = _parts(arguments)
        resource = self._resource_name(name, first, node.find([0])[0], self.tentative)
        if not isinstance(resource, str):
            return resource
        if steps and steps[0].known is None and version.since("2015-10-15"):
            steps = []
        attribute = steps[0].known if steps else UNKNOWN
        if not isinstance(attribute, str | Unknown):
            message = f"the name of an attribute must be a string, not {kind_of(attribute)}"
            self.problems.add(node.find([1])[0], message, hint="write it as text")
        if not isinstance(attribute, str) or steps[0].is_secret(no_attribute_is_secret):
            attribute = None
        self.uses.append(
            Use(
                resource,
                node.find([0])[0],
                self.tentative,
                attribute,
                node.find([1])[0],
                self.lenient,
            )
        )
        path = _folded(ListOf(steps), steps)
        return Attribute(resource, path, version.since("2014-10-16"), node.label)

    def _file(self, argument: Expression, node: Node) -> Expression:
        if isinstance(node.value, str):
            key = paths.find(self.files, self.base, node.value)
            if key is not None:
                return Constant(self.files[key])
            self.problems.add(node, f"the file {node.value!r} was not supplied")
            return _UNKNOWN
        if isinstance(argument.known, str) and (
            key := paths.find(self.files, self.base, argument.known)
        ):
            return Constant(self.files[key])
        if isinstance(argument.known, Unknown) and type(argument) is Constant:
            return _UNKNOWN
        hint = "files are read before any function runs"
        return self.fail(node, "get_file needs a path that is written out", hint)

    def _facade(self, name: str, node: Node) -> Expression:
        words = {
            part if name == "resource_facade" else part.title().replace("_", ""): part
            for part in _FACADE_PARTS
        }
        if not isinstance(node.value, str) or node.value not in words:
            return self.malformed(name, node, " or ".join(words))
        if self.facade is None:
            return self.fail(
                node.label,
                f"{name} works only in a nested template",
                hint="use this file as a resource's type",
            )
        part = words[node.value]
        value = self.facade.get(part, "Delete" if part == "deletion_policy" else {})
        return value if isinstance(value, Constant) else Constant(value)


def another_value_hint(parameter: str) -> str:
    return f"give the parameter {parameter!r} another value before you build"


def _usage(name: str, function: Function) -> str | None:
    return f"write {name}: {function.usage}" if function.usage else None


def _as_written(arguments: Expression, node: Node) -> Json:
    """The arguments, with those that a function gives as unknown: their form is not at fault."""
    known = arguments.known
    if isinstance(known, dict) and isinstance(node.value, dict):
        return {k: UNKNOWN if _is_call(node.get(k), v) else v for k, v in known.items()}
    return known


def _is_call(node: Node | None, value: Json) -> bool:
    if node is None or not isinstance(node.value, dict) or len(node.value) != 1:
        return False
    return not isinstance(value, dict) or value.keys() != node.value.keys()


def _folded(whole: Expression, parts: list[Expression]) -> Expression:
    secret = False
    for part in parts:
        if type(part) is not Constant:
            return whole
        secret = secret or part.secret
    return Constant(whole.known, secret, whole if secret else None)


def _parts(expression: Expression) -> list[Expression]:
    """The items of an expression that is known to be a list."""
    if isinstance(expression, ListOf):
        return expression.items
    if isinstance(expression, Constant):
        return [Constant(item, expression.secret) for item in expression.known]
    return [
        Call(
            "a list",
            Function(itemgetter(index), "", passes_unknowns=True),
            expression,
            expression.span,
            item,
        )
        for index, item in enumerate(expression.known)
        if isinstance(expression, Call)
    ]
