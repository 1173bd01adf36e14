"""A template's parameters: their definitions, and the values that they get."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from heatproof.model.values import UNKNOWN, Json, Unknown, is_known
from heatproof.template.constraints import Constraint, read_constraints
from heatproof.template.definitions import Parameter, StackIdentity
from heatproof.template.environment import Environment, Given, merge
from heatproof.template.formats import CLOUD_CONSTRAINTS
from heatproof.template.limits import CommandHint, OverLimit, measure
from heatproof.template.nodes import Node, entries, items, text_of
from heatproof.template.problems import Kind, Problems, Span, closest, did_you_mean, kind_of
from heatproof.template.properties import to_number
from heatproof.template.versions import Version

_HOT_KEYS = ("type", "label", "description", "default", "hidden", "immutable", "constraints")
_CFN_KEYS = (
    *("Type", "Label", "Description", "Default", "NoEcho", "ConstraintDescription"),
    *("AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue"),
)
_TRUTH = {
    **dict.fromkeys(("1", "t", "true", "on", "y", "yes"), True),
    **dict.fromkeys(("0", "f", "false", "off", "n", "no"), False),
}


def _string(value: Json) -> Json:
    return str(value) if is_known(value) else UNKNOWN


def _number(value: Json) -> Json:
    try:
        return to_number(value)
    except (ValueError, TypeError):
        raise ValueError("must be a number") from None


def _boolean(value: Json) -> bool:
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise ValueError("must be true or false")
    return truth


def _list(value: Json) -> Json:
    if isinstance(value, list):
        return [item if isinstance(item, Unknown) else _string(item) for item in value]
    if not isinstance(value, str):
        raise ValueError("must be a list, or a string of items separated by commas")
    return value.split(",") if value else []


def _json(value: Json) -> Json:
    if not isinstance(value, str) or not value:
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("must be valid JSON") from None


_COERCIONS: dict[str, Callable[[Json], Json]] = {
    "string": _string,
    "number": _number,
    "boolean": _boolean,
    "comma_delimited_list": _list,
    "json": _json,
}
_EMPTY: dict[str, Json] = {
    "string": "",
    "number": 0,
    "boolean": False,
    "comma_delimited_list": [],
    "json": {},
}


@dataclass(frozen=True)
class Caller:
    """The resource whose properties are a nested template's parameters.

    The `awaited` parameters are likely to come from `parameter_defaults` that are not given yet.
    """

    span: Span | None
    secret: frozenset[str]
    is_template_resource: bool
    awaited: frozenset[str] = frozenset()


def _is_hidden(definition: Node) -> bool:
    flag = definition.get("hidden") or definition.get("NoEcho")
    return flag is not None and _TRUTH.get(str(flag.value).lower(), True)


def hide_defaults(root: Node, problems: Problems) -> frozenset[str]:
    """Masks what hidden parameters say of their values, and gives the names of the others."""
    section = root.get("parameters") or root.get("Parameters")
    public = []
    for name, definition in (
        section.value.items() if section and type(section.value) is dict else ()
    ):
        if not _is_hidden(definition):
            public.append(name)
            continue
        for key, node in definition.value.items():
            if key == "constraints" and isinstance(node.value, list):
                for allowed in filter(None, (one.get("allowed_values") for one in node.value)):
                    problems.hide(allowed)
            elif key.lower() not in ("type", "hidden", "noecho", "label", "description"):
                problems.hide(node)
    return frozenset(public)


def pseudo_parameters(version: Version, stack: StackIdentity | None) -> dict[str, Json]:
    if version.is_hot:
        return {
            "OS::stack_name": stack.name if stack else UNKNOWN,
            "OS::stack_id": stack.id if stack else UNKNOWN,
            "OS::project_id": stack.project_id if stack else UNKNOWN,
            "OS::region": stack.region if stack else UNKNOWN,
        }
    return {
        "AWS::StackName": stack.name if stack else UNKNOWN,
        "AWS::StackId": stack.arn if stack else UNKNOWN,
        # Heat always says this, and templates use it as a key into Mappings.
        "AWS::Region": "ap-southeast-1",
    }


class Binder:
    """Gives each parameter its value. One that is at fault is unknown, to spare further errors."""

    def __init__(
        self,
        version: Version,
        environment: Environment,
        caller: Caller | None,
        needs_values: bool,
        problems: Problems,
    ) -> None:
        self.version = version
        self.environment = environment
        self.caller = caller
        self.needs_values = needs_values
        self.problems = problems
        self.types = {version.word(kind): kind for kind in _COERCIONS}

    def bind(self, root: Node) -> dict[str, Parameter]:
        word = self.version.word("parameters")
        section = entries(root.get(word), word, self.problems)
        parameters = {name: self._parameter(name, node) for name, node in section.items()}
        for name, layers in self.environment.parameters.items():
            for given in layers if name not in parameters else ():
                meant = parameters.get(closest(name, parameters) or "")
                if given.node and meant and meant.hidden:
                    self.problems.hide(given.node)
                self.problems.add(
                    given.node.label if given.node else given.fallback,
                    f"{root.file} has no parameter {name!r}",
                    hint=did_you_mean(name, parameters),
                    warning=given.may_stray,
                    kind=Kind.UNKNOWN_PARAMETER,
                    subject=name,
                )
        self._check_groups(root.get("parameter_groups"), parameters)
        return parameters

    def _parameter(self, name: str, node: Node) -> Parameter:
        version, problems, word = self.version, self.problems, self.version.word
        allowed: tuple[str, ...] = _CFN_KEYS
        if version.is_hot:
            allowed = (*_HOT_KEYS, "schema", *(["tags"] if version.since("2018-03-02") else []))
        errors = problems.errors
        keys = entries(node, f"parameter {name!r}", problems, allowed)
        hidden = _is_hidden(node) or bool(self.caller and name in self.caller.secret)
        layers = self.environment.parameters.get(name, [])
        for given in layers if hidden else ():
            if given.node:
                problems.hide(given.node)
        written = text_of(keys.get(word("type")))
        kind = self.types.get(written)
        constraints: list[Constraint] = []
        value: Json = UNKNOWN
        if kind:
            coerce = _COERCIONS[kind]
            constraints = read_constraints(node, kind, coerce, hidden, version, problems)
            value = self._value(name, node, kind, constraints, hidden)
        elif written:
            message = f"there is no parameter type {written!r}"
            problems.add(keys[word("type")], message, hint=did_you_mean(written, self.types))
        elif errors == problems.errors:
            hint = f"add '{word('type')}: {word('string')}'"
            problems.add(node.label, f"parameter {name!r} has no type", hint=hint)
        return Parameter(
            name=name,
            type=kind or "string",
            value=value,
            span=next((given.span for given in reversed(layers) if given.span), node.label),
            given=bool(layers),
            hidden=hidden,
            immutable=_TRUTH.get(text_of(keys.get("immutable")).lower(), False),
            cloud_constraints=tuple(
                c.custom for c in constraints if c.custom and c.custom in CLOUD_CONSTRAINTS
            ),
            label=text_of(keys.get(word("label"))),
            description=text_of(keys.get(word("description"))),
            tags=tuple(map(text_of, items(keys.get("tags"), "tags", problems))),
        )

    def _value(
        self, name: str, node: Node, kind: str, constraints: list[Constraint], hidden: bool
    ) -> Json:
        def settled(layers: Sequence[Given], role: str, rules: list[Constraint]) -> Json:
            return self._settle(layers, f"{role} {name!r}", node.label, kind, rules, hidden)

        def present(section: Mapping[str, list[Given]]) -> list[Given]:
            return [given for given in section.get(name, ()) if given.value is not None]

        layers = present(self.environment.parameters) or present(self.environment.defaults)
        if default := node.get(self.version.word("default")):
            # Heat holds a default to the constraints even when it is not used, custom ones apart.
            # With no stack, a default may be a placeholder that every user overrides.
            used = not layers and (self.needs_values or self.caller)
            rules = constraints if used else [c for c in constraints if not c.custom]
            # With no constraint, one of the wrong type does no harm until it is used.
            harmless = not used and not constraints and kind != "comma_delimited_list"
            given = Given(default.plain(), default, provisional=harmless)
            value = settled([given], "the default of parameter", rules)
            if not layers:
                return value
        if layers:
            return settled(layers, "parameter", constraints)
        if self.caller and self.caller.is_template_resource and name in self.environment.parameters:
            return _EMPTY[kind]  # The property is there, but null.
        if self.caller:
            message = f"{node.file} needs a value for its parameter {name!r}"
            hint = "pass it here, set it in parameter_defaults, or give it a default"
            self.problems.add(
                self.caller.span,
                message,
                hint=hint,
                warning=name in self.caller.awaited,
                kind=Kind.NO_VALUE,
                subject=name,
            )
        elif self.needs_values:
            hint = CommandHint(f"pass -P {name}=VALUE, or set it in an environment file")
            self.problems.add(
                node.label,
                f"parameter {name!r} has no value",
                hint=hint,
                kind=Kind.NO_VALUE,
                subject=name,
            )
        return UNKNOWN

    def _settle(
        self,
        layers: Sequence[Given],
        what: str,
        definition: Span,
        kind: str,
        constraints: list[Constraint],
        hidden: bool,
    ) -> Json:
        value: Json = None
        start = max(i for i, one in enumerate(layers) if i == 0 or one.strategy == "overwrite")
        given, hint = layers[start], f"it is declared at {definition}"
        try:
            for given in layers[start:]:
                if isinstance(given.value, Unknown):
                    return given.value
                measure(given.value)
                as_property = self.caller and self.caller.is_template_resource and given.fallback
                new = _COERCIONS[kind](_passed(given.value, kind) if as_property else given.value)
                deep = given.strategy == "deep_merge"
                value = new if value is None else merge(value, new, deep=deep)
            measure(value)
            for constraint in constraints if not isinstance(value, Unknown) else ():
                if fault := constraint.fault(value):
                    hint = constraint.description or hint
                    raise ValueError(fault)
        except (ValueError, OverflowError) as error:
            shown = "" if hidden or not is_known(given.value) else f", but is {given.value!r:.60}"
            message = f"{what} {error}{shown}"
            self.problems.add(
                given.span or definition, message, hint=hint, warning=given.provisional
            )
            return UNKNOWN
        except OverLimit as limit:
            raise self.problems.over_limit(given.span or definition, limit) from None
        return value

    def _check_groups(self, section: Node | None, parameters: Mapping[str, Parameter]) -> None:
        problems = self.problems
        if section and section.value in ({}, ""):
            return
        grouped = set()
        for group in items(section, "parameter_groups", problems):
            keys = entries(group, "a parameter group", problems)
            if not group.get("parameters"):
                problems.add(
                    group,
                    "a parameter group needs a list of parameters",
                    hint="add 'parameters: [NAME]', or remove the group",
                )
            for node in items(keys.get("parameters"), "a group's parameters", problems):
                name = text_of(node)
                if name in grouped:
                    problems.add(
                        node,
                        f"parameter {name!r} is in a group already",
                        hint="keep it in one group",
                    )
                elif name not in parameters and name not in pseudo_parameters(self.version, None):
                    hint = did_you_mean(name, parameters)
                    problems.add(node, f"there is no parameter {name!r}", hint=hint)
                grouped.add(name)


def _passed(value: Json, kind: str) -> Json:
    """A template resource's property on its way in. Heat sends a list as one joined string."""
    if kind == "string" and isinstance(value, dict | list):
        raise ValueError(f"must be a string, not {kind_of(value)}")
    if kind != "comma_delimited_list" or not isinstance(value, list) or not is_known(value):
        return value
    if value and all(isinstance(item, dict) for item in value):
        return ",".join(
            f".member.{index}.{key}={field}"
            for index, item in enumerate(value)
            for key, field in item.items()
        )
    return ",".join("" if item is None else str(item) for item in value)
