"""Template values that are ready to evaluate. All that needs no resource is already worked out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from heatproof.model.errors import HeatproofError
from heatproof.model.values import UNKNOWN, Json, Unknown, is_known
from heatproof.template.limits import READS_PER_VALUE, OverLimit, measure
from heatproof.template.problems import Span

IsSecretAttribute: TypeAlias = Callable[[str, str | None], bool]


class EvaluationError(HeatproofError):
    """A function was given something that it cannot work on. The message says where."""

    def __init__(self, message: str, as_in_heat: str = "") -> None:
        super().__init__(message)
        self.as_in_heat = as_in_heat or message  # For clients of the API.


class Misuse(Exception):
    """What a function says of bad arguments. It follows the function's name and shows no value."""


class Scope(Protocol):
    def reference(self, resource: str) -> Json:
        """What `get_resource` and `Ref` give."""

    def attribute(self, resource: str, name: str | None, path: Sequence[Json]) -> Json:
        """The part of an attribute at `path`; see `select`. With no name, all attributes."""

    def zones(self) -> Json:
        """The names of Nova's availability zones."""


def select(value: Json, path: Sequence[Json]) -> Json:
    """Walks into an attribute. A path that leads nowhere gives null."""
    for step in path:
        if isinstance(value, Unknown) or isinstance(step, Unknown):
            return UNKNOWN
        if not isinstance(step, str | int) or not isinstance(value, dict | list | str):
            return None
        try:
            value = value[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    return value


@dataclass(frozen=True)
class Function:
    """`usage` shows the right form, and `well_formed` judges arguments as they are written.

    A function that `passes_unknowns` is applied even to arguments with unknown parts. Where
    a call costs more than reading and making its values, `effort` says by how many values' worth,
    given the arguments and the size of the result.
    """

    apply: Callable[[Json], Json]
    usage: str
    well_formed: Callable[[Json], bool] = lambda _: True
    passes_unknowns: bool = False
    effort: Callable[[Json, int], int] = lambda arguments, size: 0

    def __call__(self, arguments: Json) -> Json:
        _, known = measure(arguments)
        return self.apply(arguments) if known or self.passes_unknowns else UNKNOWN

    def costed(self, arguments: Json) -> tuple[Json, int]:
        """The result, and what it counts towards the limit `computed_values`."""
        read, known = measure(arguments)
        if not known and not self.passes_unknowns:
            return UNKNOWN, read // READS_PER_VALUE
        result = self.apply(arguments)
        size, _ = measure(result)
        made = size if type(result) is str else 4 * size
        return result, read // READS_PER_VALUE + made + self.effort(arguments, size)


class Expression:
    """`known` is the value as far as it can be told without any resource."""

    __slots__ = ("known",)
    known: Json

    def evaluate(self, scope: Scope) -> Json:
        raise NotImplementedError

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        """Whether the value draws on a hidden parameter or on a secret attribute."""
        raise NotImplementedError

    def part(self, key: str) -> "Expression":
        """The narrowest expression that is known to give this entry of the value."""
        return self


class Constant(Expression):
    __slots__ = ("secret", "unfolded")

    def __init__(
        self, value: Json, secret: bool = False, unfolded: Expression | None = None
    ) -> None:
        self.unfolded = unfolded
        self.known = value
        self.secret = secret

    def evaluate(self, scope: Scope) -> Json:
        return self.known

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return self.secret

    def part(self, key: str) -> Expression:
        return self.unfolded.part(key) if self.unfolded else self


class Failing(Expression):
    """A mistake that Heat lets pass until the value is asked for."""

    __slots__ = ("as_in_heat", "message")

    def __init__(self, message: str, as_in_heat: str = "") -> None:
        self.known = UNKNOWN
        self.message, self.as_in_heat = message, as_in_heat

    def evaluate(self, scope: Scope) -> Json:
        raise EvaluationError(self.message, self.as_in_heat)

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return False


class ListOf(Expression):
    __slots__ = ("items",)

    def __init__(self, items: list[Expression]) -> None:
        self.known = [item.known for item in items]
        self.items = items

    def evaluate(self, scope: Scope) -> Json:
        return [item.evaluate(scope) for item in self.items]

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return any(item.is_secret(is_secret_attribute) for item in self.items)


class MapOf(Expression):
    __slots__ = ("entries",)

    def __init__(self, entries: dict[str, Expression]) -> None:
        self.known = {key: item.known for key, item in entries.items()}
        self.entries = entries

    def evaluate(self, scope: Scope) -> Json:
        return {key: item.evaluate(scope) for key, item in self.entries.items()}

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return any(item.is_secret(is_secret_attribute) for item in self.entries.values())

    def part(self, key: str) -> Expression:
        return self.entries.get(key, self)


class Call(Expression):
    __slots__ = ("arguments", "function", "name", "span")

    def __init__(
        self, name: str, function: Function, arguments: Expression, span: Span, known: Json
    ) -> None:
        self.known = known
        self.name = name
        self.function = function
        self.arguments = arguments
        self.span = span

    def evaluate(self, scope: Scope) -> Json:
        arguments = self.arguments.evaluate(scope)
        try:
            return self.function(arguments)
        except Misuse as error:
            raise EvaluationError(f"{self.span}: {self.name} {error}") from None
        except OverLimit as error:
            raise EvaluationError(f"{self.span}: {self.name}: {error}") from None

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return self.arguments.is_secret(is_secret_attribute)


class Reference(Expression):
    __slots__ = ("resource",)

    def __init__(self, resource: str) -> None:
        self.known = UNKNOWN
        self.resource = resource

    def evaluate(self, scope: Scope) -> Json:
        return scope.reference(self.resource)

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        """A random string's reference is its value, and a config's leads to its text."""
        return is_secret_attribute(self.resource, None)


class Zones(Expression):
    __slots__ = ()

    def __init__(self) -> None:
        self.known = UNKNOWN

    def evaluate(self, scope: Scope) -> Json:
        return scope.zones()

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        return False


class Attribute(Expression):
    """`steps` is the name and then the path. The oldest versions keep the path from the scope."""

    __slots__ = ("hands_over_path", "resource", "span", "steps")

    def __init__(self, resource: str, steps: Expression, hands_over_path: bool, span: Span) -> None:
        self.known = UNKNOWN
        self.resource = resource
        self.steps = steps
        self.hands_over_path = hands_over_path
        self.span = span

    def evaluate(self, scope: Scope) -> Json:
        steps = self.steps.evaluate(scope)
        if not steps:
            return scope.attribute(self.resource, None, ())
        if not is_known(steps):
            return UNKNOWN
        name, *path = steps
        if not isinstance(name, str):
            raise EvaluationError(f"{self.span}: the name of an attribute must be a string")
        if self.hands_over_path:
            return scope.attribute(self.resource, name, path)
        return select(scope.attribute(self.resource, name, ()), path)

    def is_secret(self, is_secret_attribute: IsSecretAttribute) -> bool:
        steps = self.steps.known
        name = steps[0] if steps and isinstance(steps[0], str) else None
        return is_secret_attribute(self.resource, name) or self.steps.is_secret(is_secret_attribute)


def no_attribute_is_secret(resource: str, name: str | None) -> bool:
    return False


def any_attribute_is_secret(resource: str, name: str | None) -> bool:
    return True
