"""Mistakes: where they are, what they are and what to try. Gathered, then reported once."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from heatproof.model.errors import BadInput
from heatproof.model.values import Json
from heatproof.template.limits import CommandHint, OverLimit

MASK = "******"
MOST_ERRORS = 100
WIDEST_QUOTE = 140
LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")

# A misspelt name is in no schema, so a literal under a name that sounds secret is masked too.
_SOUNDS_SECRET = re.compile(
    r"""(?:pass(?:word|wd|phrase|\b)|secret|token|private_key)\w{0,40}["']?\s*:\s*(?=[^\s{])""",
    re.IGNORECASE,
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        """As `LINE_BREAK` would split it, which takes many times as long."""
        text = self.text.replace("\r\n", "\n")
        for other in "\r\x85\u2028\u2029":
            text = text.replace(other, "\n")
        return text.split("\n")


class Span(Struct, gc=False, eq=False):
    """A stretch of a file. Lines and columns count from 1, and the end is just past it."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def file(self) -> str:
        return self.source.name

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    __repr__ = __str__


class Kind(Enum):
    """The mistakes that Heat's clients tell apart. Each comment says what the subject is."""

    VERSION = auto()
    SECTION = auto()  # The unknown section.
    NO_VALUE = auto()  # The parameter, for these three.
    UNKNOWN_PARAMETER = auto()
    UNDECLARED = auto()
    REFERENCE = auto()  # The resource that is not there.
    ATTRIBUTE = auto()  # The resource and the attribute.
    CYCLE = auto()
    LIMIT = auto()  # The limit's name.
    UNKNOWN_TYPE = auto()  # The type, for these two.
    UNAVAILABLE = auto()
    UNKNOWN_PROPERTY = auto()  # The property.
    VALUE = auto()
    NOT_INTEGER = auto()  # The value, unless it is secret.
    FACADE = auto()


class Nesting(NamedTuple):
    """One step into a nested stack. `template` is None for a group, and empty for a Stack."""

    resource: str
    type: str
    template: str | None


@dataclass(frozen=True)
class Problem:
    """`quote` is the source line with secrets masked, and `marker` the carets that go under it.

    `trail` leads to the nested stack that was being checked.
    """

    span: Span | None
    message: str
    hint: str | None = None
    is_warning: bool = False
    quote: str | None = None
    marker: str = ""
    kind: Kind | None = None
    subject: str = ""
    trail: tuple[Nesting, ...] = ()

    def without_commands(self) -> "Problem":
        """For a reader who may not be using the command line."""
        return replace(self, hint=None) if isinstance(self.hint, CommandHint) else self

    def render(self, shown_as: Callable[[str], str] = str) -> str:
        span = self.span
        place = f"{shown_as(span.file)}:{span.line}:{span.column}: " if span else ""
        lines = [place + ("warning: " if self.is_warning else "") + self.message]
        if span and self.quote is not None:
            gutter = " " * len(str(span.line))
            lines += [f"  {span.line} | {self.quote}", f"  {gutter} | {self.marker}"]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


class InvalidTemplate(BadInput):
    """`problems` holds the warnings too, since one of them often explains an error."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)

    def without_commands(self) -> str:
        return "\n".join(str(each.without_commands()) for each in self.problems)


class GiveUp(Exception):
    """Going on would be useless or too costly. The reason is among the problems."""


class Problems:
    """An error that it `forgives` is a warning."""

    def __init__(self, forgives: Callable[[Problem], bool] | None = None) -> None:
        self.errors = 0
        self.trail: tuple[Nesting, ...] = ()
        self._forgives = forgives
        self.lenient = False  # While it is set, what would be an error is a warning.
        self._found: dict[tuple[str, str], Problem] = {}
        self._secrets: list[Span] = []

    def add(
        self,
        span: Span | None,
        message: str,
        *,
        hint: str | None = None,
        warning: bool = False,
        kind: Kind | None = None,
        subject: str = "",
    ) -> None:
        problem = Problem(span, message, hint, kind=kind, subject=subject, trail=self.trail)
        key = str(span), message
        warning = warning or self.lenient or bool(self._forgives and self._forgives(problem))
        earlier = self._found.get(key)
        if earlier and (warning or not earlier.is_warning):
            return
        self._found[key] = replace(problem, is_warning=warning)
        self.errors += not warning
        if self.errors == MOST_ERRORS and not warning:
            self.add(None, f"stopped after {MOST_ERRORS} errors")
            raise GiveUp

    def warn(self, span: Span | None, message: str, *, hint: str | None = None) -> None:
        self.add(span, message, hint=hint, warning=True)

    def over_limit(self, span: Span | None, limit: OverLimit) -> GiveUp:
        self.lenient = False
        self.add(span, str(limit), hint=limit.hint, kind=Kind.LIMIT, subject=limit.limit)
        return GiveUp()

    @contextmanager
    def inside(self, step: Nesting) -> Iterator[None]:
        outer, self.trail = self.trail, (*self.trail, step)
        try:
            yield
        finally:
            self.trail = outer

    def hide(self, span: Span) -> None:
        """Keeps this text out of every quoted line."""
        self._secrets.append(span)

    def report(self) -> list[Problem]:
        """All problems with their source lines, file by file and from the top."""
        if not self._found:
            return []
        hidden: dict[tuple[str, int], list[tuple[int, int]]] = {}
        for span in {str(span): span for span in self._secrets}.values():
            for line in range(span.line, span.end_line + 1):
                start = span.column - 1 if line == span.line else 0
                end = span.end_column - 1 if line == span.end_line else len(span.source.text)
                if start < end:
                    hidden.setdefault((span.file, line), []).append((start, end))
        files: dict[str, int] = {}
        placed, unplaced = [], []
        for problem in self._found.values():
            if at := problem.span:
                order = (files.setdefault(at.file, len(files)), at.line, at.column)
                placed.append((order, _quoted(problem, at, hidden.get((at.file, at.line), []))))
            else:
                unplaced.append(problem)
        return [problem for _, problem in sorted(placed, key=lambda pair: pair[0])] + unplaced


def _quoted(problem: Problem, span: Span, hidden: list[tuple[int, int]]) -> Problem:
    if span.line > len(span.source.lines):
        return problem
    text = span.source.lines[span.line - 1]
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(text)
    left = max(0, start - WIDEST_QUOTE // 2) if len(text) > WIDEST_QUOTE else 0
    right = min(len(text), left + WIDEST_QUOTE)
    if sounds := _SOUNDS_SECRET.search(text, max(0, left - WIDEST_QUOTE), right):
        hidden = [*hidden, (sounds.end(), len(text))]
    hidden = [(first, last) for first, last in hidden if first < right and last > left]
    quote = "..." if left else ""
    carets: list[int] = []
    masking = False
    for index in range(left, right):
        secret = any(first <= index < last for first, last in hidden)
        piece = MASK if secret else _UNPRINTABLE.sub(" ", text[index])
        if not (secret and masking):
            quote += piece
        masking = secret
        if start <= index < max(end, start + 1):
            carets += [len(quote) - len(piece), len(quote)]
    if right < len(text):
        quote += "..."
    if not quote.strip():
        return problem
    first, last = (carets[0], carets[-1]) if carets else (len(quote), len(quote) + 1)
    return replace(problem, quote=quote.rstrip(), marker=" " * first + "^" * (last - first))


def closest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in islice(choices, 500)}
    matches = difflib.get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """The nearest choice or, if none is near and they are few, all of them."""
    choices = list(islice(choices, 500))
    if match := closest(word, choices):
        return f"did you mean {match!r}?"
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= 12 else None


def kind_of(value: Json) -> str:
    """Describes a value without giving it away."""
    kinds = {str: "a string", bool: "a boolean", list: "a list", dict: "a map", type(None): "null"}
    if isinstance(value, float):
        return "a decimal number"
    return kinds.get(type(value), "a number" if isinstance(value, int) else "a function")
