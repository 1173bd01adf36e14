"""Users' regular expressions, matched in bounded time.

`re` backtracks, so `(a+)+b` would hold the cloud's only thread for ever. Here `re` matches only
single characters and anchors. Each part of a pattern maps all the places in the text where it may
start to all those where it may end, as the bits of a number, so nothing is tried twice.
"""

import re
from collections.abc import Callable

from heatproof.cloud.compute import queries
from heatproof.cloud.web import Refusal, not_implemented

LONGEST = 600  # Room for the longest name with every character escaped.
MOST_STEPS = 500_000  # For all the texts of one request.
_DEEPEST = 30
_COUNT = r"[*+?]|\{(?:[0-9]+|[0-9]*,[0-9]*)\}"
_TOKEN = re.compile(
    rf"\[\^?+\]?+(?:\\.|[^\]\\])*\]|\\(?:x..|u....|.)|\(\?(?:P<\w+>|.)|(?:{_COUNT})[?+]?|.",
    re.DOTALL,
)
_REPEAT = re.compile(rf"({_COUNT})\??")
_UNSERVED = re.compile(rf"\\[0-9NU]|\(\?[^:=!]|(?:{_COUNT})\+", re.DOTALL)
_BOUNDS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}

Part = Callable[[int], int]


class Pattern:
    """Case does not matter, as in the database under Nova."""

    def __init__(self, name: str, source: str) -> None:
        self._name, self._source = name, source
        if len(source) > LONGEST:
            raise self._refusal("It is too long")
        try:
            whole = re.compile(source, re.IGNORECASE)
        except (re.error, RecursionError, OverflowError, ValueError):
            raise self._refusal(f"{source!r} is not a 'regex'") from None
        self._tokens = _TOKEN.findall(source.removeprefix("(?i)"))[::-1]
        if unserved := next(filter(_UNSERVED.fullmatch, self._tokens), None):
            raise not_implemented(f"{unserved} in a regular expression")
        self._text, self._steps = "", 0
        self._matches: dict[str, tuple[int, int]] = {}
        is_plain = not any(token[0] == "(" or _REPEAT.fullmatch(token) for token in self._tokens)
        self._plain = whole if is_plain else None
        self._root = None if is_plain else self._choice(0)

    def search(self, text: str) -> bool:
        if self._root is None:
            return bool(self._plain and self._plain.search(text))
        self._text, self._matches = text, {}
        return bool(self._root((2 << len(text)) - 1))

    def _refusal(self, why: str) -> Refusal:
        return queries.invalid(self._name, self._source, why)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise self._refusal("It takes too long to match")

    def _choice(self, depth: int) -> Part:
        """Reads up to the end of the group or of the pattern."""
        if depth > _DEEPEST:
            raise self._refusal("It nests too deeply")
        branches: list[list[Part]] = [[]]
        while self._tokens and (token := self._tokens.pop()) != ")":
            if token == "|":
                branches.append([])
            elif count := _REPEAT.fullmatch(token):
                branches[-1].append(self._repeat(branches[-1].pop(), count[1]))
            elif token in ("(?=", "(?!"):
                branches[-1].append(self._ahead(self._choice(depth + 1), token == "(?="))
            else:
                part = self._choice(depth + 1) if token[0] == "(" else self._atom(token)
                branches[-1].append(part)

        def match(starts: int) -> int:
            ends = 0
            for branch in branches:
                self._spend(1 + len(branch))
                places = starts
                for step in branch:
                    places = places and step(places)
                ends |= places
            return ends

        return match

    def _atom(self, token: str) -> Part:
        atom = re.compile(token, re.IGNORECASE)

        def match(starts: int) -> int:
            if token not in self._matches:
                hits = list(atom.finditer(self._text))
                self._spend(1 + len(hits))
                width = len(hits[0][0]) if hits else 0
                self._matches[token] = sum(1 << hit.start() for hit in hits), width
            places, width = self._matches[token]
            return (starts & places) << width

        return match

    def _repeat(self, part: Part, count: str) -> Part:
        bounds = _BOUNDS.get(count, count)[1:-1].split(",")
        fewest, most = int(bounds[0] or 0), int(bounds[-1] or MOST_STEPS)

        def match(starts: int) -> int:
            self._spend(fewest)
            for _ in range(fewest):
                starts = part(starts)
            ends = starts
            for _ in range(most - fewest):
                self._spend(1)
                if not (starts := part(starts) & ~ends):
                    break
                ends |= starts
            return ends

        return match

    def _ahead(self, part: Part, wanted: bool) -> Part:
        def match(starts: int) -> int:
            self._spend(starts.bit_length())
            places = (1 << n for n in range(starts.bit_length()) if starts >> n & 1)
            return sum(place for place in places if bool(part(place)) == wanted)

        return match
