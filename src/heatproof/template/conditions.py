"""Deciding conditions. They may name each other in chains of any length, so nothing recurses."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from heatproof.model.values import Unknown
from heatproof.template.compiler import Compiler
from heatproof.template.nodes import Node
from heatproof.template.problems import Span, did_you_mean, kind_of
from heatproof.template.versions import Form

# Asks for other conditions by name, is sent their truth, and ends with its own.
_Decision: TypeAlias = Generator[tuple[str, Span], bool | None, bool | None]


@dataclass(kw_only=True)
class ConditionalCompiler(Compiler):
    """A compiler that knows the template's conditions. One at fault counts as not decided."""

    conditions: Mapping[str, Node]
    _decided: dict[str, bool | None] = field(default_factory=dict)
    _deciding: dict[str, None] = field(default_factory=dict)

    def truth(self, node: Node) -> bool | None:
        lenient, self.lenient = self.lenient, self.tentative
        truth = self._run(self._decide(node))
        self.lenient = lenient
        self.undecided |= truth is None
        return truth

    def check_unused(self) -> None:
        """Heat works a condition out only if it is used, so here a wrong value is a warning."""
        with self.under(None):
            for name, node in self.conditions.items():
                self._run(self._named(name, node))

    def _run(self, decision: _Decision) -> bool | None:
        functions, self.functions = self.functions, self.version.condition_functions
        waiting: list[tuple[str, _Decision]] = []
        truth: bool | None = None
        while True:
            try:
                name, at = decision.send(truth)
            except StopIteration as end:
                truth = end.value
                if not waiting:
                    break
                name, decision = waiting.pop()
                self._decided[name] = truth
                del self._deciding[name]
                continue
            truth = self._decided.get(name)
            if name in self._deciding:
                self.problems.add(
                    at, f"condition {name!r} depends on itself", hint="break the circle"
                )
            elif name not in self._decided:
                self._deciding[name] = None
                waiting.append((name, decision))
                decision = self._definition(name)
        self.functions = functions
        return None if truth is None else bool(truth)

    def _definition(self, name: str) -> _Decision:
        node = self.conditions[name]
        if isinstance(node.value, str) and node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        named = node.value if isinstance(node.value, dict) else ()
        is_call = len(named) == 1 and any(
            key in self.functions or key in self.version.functions for key in named
        )
        if not isinstance(node.value, bool) and not is_call:
            hint = f"use true, false or one of {', '.join(self.functions)}"
            self.problems.add(
                node, f"condition {name!r} cannot be {kind_of(node.value)}", hint=hint
            )
            return None
        return (yield from self._decide(node, may_name=False))

    def _named(self, name: str, at: Span) -> _Decision:
        if name in self.conditions:
            return (yield name, at)
        if name.lower() in ("true", "false"):
            return name.lower() == "true"
        self.fail(at, f"there is no condition {name!r}", did_you_mean(name, self.conditions))
        return None

    def _decide(self, node: Node, may_name: bool = True) -> _Decision:
        if isinstance(node.value, dict) and len(node.value) == 1:
            [(name, argument)] = node.value.items()
            form = self.functions.get(name)
            if form is Form.NOT:
                return (yield from self._negation(name, argument))
            if form in (Form.AND, Form.OR):
                return (yield from self._junction(name, argument, decisive=form is Form.OR))
        expression = self.compile(node)
        value = expression.known
        if isinstance(value, bool | Unknown):
            return value if isinstance(value, bool) else None
        if value is None:
            return True
        if isinstance(value, str) and may_name and not expression.is_secret(lambda *_: False):
            return (yield from self._named(value, node))
        hint = "compare it with equals, or use a boolean parameter"
        self.fail(node, f"a condition must be true or false, not {kind_of(value)}", hint)
        return None

    def _negation(self, name: str, argument: Node) -> _Decision:
        operands = [argument] if self.version.is_hot else argument.value
        if not isinstance(operands, list) or len(operands) != 1 or argument.value is None:
            self.malformed(name, argument, "condition" if self.version.is_hot else "[condition]")
            return None
        truth = yield from self._decide(operands[0])
        return None if truth is None else not truth

    def _junction(self, name: str, argument: Node, decisive: bool) -> _Decision:
        if not isinstance(argument.value, list) or len(argument.value) < 2:
            self.malformed(name, argument, "[condition, condition, ...]")
            return None
        result: bool | None = not decisive
        for operand in argument.value:
            truth = yield from self._decide(operand)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result
