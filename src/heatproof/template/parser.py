"""Text to nodes, in Heat's dialect: JSON if it is JSON, and otherwise YAML 1.1.

Dates stay strings and keys become strings, as they do on the way through Heat's client. The tree
is built from libyaml's events and not by its composer, which recurses in C and so crashes the
process on deep nesting before any limit can be applied.
"""

import base64
import json
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

import yaml

from heatproof.model.recent import Recent
from heatproof.model.values import Json
from heatproof.template import census, limits
from heatproof.template.limits import CHARACTERS_PER_VALUE, Limits, OverLimit
from heatproof.template.nodes import Node
from heatproof.template.problems import LINE_BREAK, Problem, Problems, Source, Span
from heatproof.template.syntax_errors import explain, guarded_part

_TAG = "tag:yaml.org,2002:"
_RESOLVERS: dict[str, list[tuple[str, re.Pattern[str]]]] = yaml.SafeLoader.yaml_implicit_resolvers
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LONGEST_NUMBER = 1000
_MERGE = object()
_EXCESSES = {
    "file_bytes": "the file is too large",
    "nesting": "lists and maps are nested too deeply",
    "values": "the file holds too much, with aliases written out",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE = "write the character itself, or both of its \\u escapes"
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|[^\s\[\]{}:,]+')


@dataclass(frozen=True)
class _Parsed:
    root: Node | None
    problems: list[Problem]
    replaced: list[Node] = field(default_factory=list)
    values: int = 0


# In bytes, roughly. A command keeps all that it reads, and a service sets a lower bound.
recent = Recent[_Parsed](most_weight=500_000_000)
_BYTES_PER_FILE, _BYTES_PER_VALUE = 2000, 400


def parse(name: str, text: str, problems: Problems, *, all_secret: bool = False) -> Node | None:
    """The document, or None if it cannot be read. An empty one is a node that holds null."""
    key = name, text, limits.current()
    if (parsed := recent.get(key)) is None:
        parsed = _parse(*key)
        recent.put(key, parsed, _BYTES_PER_FILE + len(text) + _BYTES_PER_VALUE * parsed.values)
    # No schema will ever see a value that a duplicate key replaced, and it may be a secret.
    for node in parsed.replaced:
        problems.hide(node)
    for problem in parsed.problems:
        if parsed.root is None and problem.span:
            for secret in guarded_part(problem.span, all_secret):
                problems.hide(secret)
        problems.add(problem.span, problem.message, hint=problem.hint, warning=problem.is_warning)
    return parsed.root


class _Unreadable(Exception):
    def __init__(self, span: Span, message: str, hint: str | None = None) -> None:
        self.problem = Problem(span, message, hint)


def _parse(name: str, text: str, bounds: Limits) -> _Parsed:
    source = Source(name, text.removeprefix("\ufeff"))
    tree = _Tree(source, bounds)
    try:
        if len(text) > bounds.file_bytes:
            raise tree.over(Span(source, 1, 1, 1, 1), "file_bytes")
        crowded = census.is_crowded(source.text, bounds)
        if crowded and census.is_plainly_too_full(text, _LOADER(source.text).get_event, bounds):
            raise tree.over(Span(source, 1, 1, 1, 1), "values")
        is_json = _is_json(source.text)
        if crowded:
            _count_first(tree, is_json)
        if is_json:
            _read_json(tree)
        else:
            _read_yaml(tree)
    except _Unreadable as error:
        return _Parsed(None, [error.problem])
    except (yaml.YAMLError, UnicodeError) as error:
        return _Parsed(None, [explain(source, error)])
    root = tree.root or Node(source, 1, 1, 1, 1, None)
    return _Parsed(root, tree.warnings, tree.replaced, tree.size)


@dataclass(slots=True)
class _Open:
    """A list or map whose end has not come yet."""

    node: Node
    anchor: str | None
    size_before: int
    height: int = 1
    key: Node | None = None
    merged: list[Node] = field(default_factory=list)


class _Tree:
    def __init__(self, source: Source, bounds: Limits) -> None:
        self.source = source
        self.bounds = bounds
        self.root: Node | None = None
        self.warnings: list[Problem] = []
        self.replaced: list[Node] = []
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.open: list[_Open] = []
        self.size = 0

    def over(self, span: Span, limit: str) -> _Unreadable:
        error = OverLimit(limit, _EXCESSES[limit])
        return _Unreadable(span, str(error), error.hint)

    def add(self, node: Node, size: int) -> None:
        if not self.open:
            if self.root is None or self.root.value is None:
                self.root = node
            elif node.value is not None:
                hint = "remove the '---' before this line, or split the file"
                raise _Unreadable(node, "the file holds more than one YAML document", hint)
            return
        parent = self.open[-1]
        into = parent.node.value
        if type(into) is list:
            into.append(node)
        elif (key := parent.key) is None:
            parent.key = node
            size -= 1
        else:
            parent.key = None
            name = key.value
            if name is _MERGE:
                parent.merged += node.value if type(node.value) is list else [node]
            else:
                if type(name) is not str:
                    name = self._key_text(key)
                if name in into:
                    self.replaced.append(into[name])
                    message = f"duplicate key {name!r} replaces the one on line "
                    hint = "the last one wins; remove the other"
                    self.warnings.append(
                        Problem(key, message + str(into[name].label.line), hint, is_warning=True)
                    )
                node.key = key
                into[name] = node
        self.size += size
        if self.size > self.bounds.values:
            raise self.over(node, "values")

    def _key_text(self, key: Node) -> str:
        if isinstance(key.value, list | dict):
            hint = "put quotes around text that starts with '{' or '['"
            raise _Unreadable(key, "a key must be a string, not a list or a map", hint)
        return json.dumps(key.value)

    def begin(self, node: Node, anchor: str | None) -> None:
        if len(self.open) >= self.bounds.nesting:
            raise self.over(node, "nesting")
        self.open.append(_Open(node, anchor, self.size))

    def end(self, line: int, column: int) -> None:
        done = self.open.pop()
        node = done.node
        node.end_line, node.end_column = line, column
        if done.merged:
            inherited: dict[str, Node] = {}
            for other in reversed(done.merged):
                if type(other.value) is not dict:
                    raise _Unreadable(other, "'<<' merges a map or a list of maps")
                inherited |= other.value
            node.value = inherited | node.value
        if done.anchor:
            self.anchors[done.anchor] = (node, self.size - done.size_before + 1, done.height)
        if self.open and self.open[-1].height <= done.height:
            self.open[-1].height = done.height + 1
        self.add(node, 1)

    def alias(self, anchor: str, at: Span) -> None:
        if anchor not in self.anchors:
            hint = "an alias comes after its anchor's value; quote text that starts with '*'"
            raise _Unreadable(at, "this alias has no anchor", hint)
        node, size, height = self.anchors[anchor]
        if len(self.open) + height > self.bounds.nesting:
            raise self.over(at, "nesting")
        if self.open:
            self.open[-1].height = max(self.open[-1].height, height + 1)
        place = (node.line, node.column, node.end_line, node.end_column)
        self.add(Node(self.source, *place, node.value), size)

    def expects_key(self) -> bool:
        return bool(self.open) and type(self.open[-1].node.value) is dict and not self.open[-1].key


def _count_first(tree: _Tree, is_json: bool) -> None:
    text, bounds = tree.source.text, tree.bounds
    found = (
        census.in_json(text, bounds) if is_json else census.in_yaml(_LOADER(text).get_event, bounds)
    )
    if found:
        limit, line, column = found
        raise tree.over(Span(tree.source, line, column, line, column + 1), limit)


def _read_yaml(tree: _Tree) -> None:
    source, add = tree.source, tree.add
    next_event = _LOADER(source.text).get_event
    resolved: dict[str, Json] = {}
    event: Any
    while (event := next_event()) is not None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            start, end, text = event.start_mark, event.end_mark, event.value
            node = Node(
                source, start.line + 1, start.column + 1, end.line + 1, end.column + 1, text
            )
            if event.tag and event.tag != "!":
                node.value = _construct(event.tag, node)
            elif event.implicit[0]:
                if text in resolved:
                    node.value = resolved[text]
                else:
                    _resolve(node, tree)
                    # A merge key depends on its place, and a base-60 number is warned of each time.
                    if text != "<<" and (node.value is text or ":" not in text):
                        resolved[text] = node.value
            size = 1 + len(text) // CHARACTERS_PER_VALUE
            if event.anchor:
                tree.anchors[event.anchor] = (node, size, 0)
            add(node, size)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            line, column = event.start_mark.line + 1, event.start_mark.column + 1
            is_map = kind is yaml.MappingStartEvent
            node = Node(source, line, column, line, column + 1, {} if is_map else [])
            if event.tag not in (None, "!", _TAG + ("map" if is_map else "seq")):
                raise _unknown_tag(node)
            tree.begin(node, event.anchor)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            tree.end(event.end_mark.line + 1, event.end_mark.column + 1)
        elif kind is yaml.AliasEvent:
            line, column = event.start_mark.line + 1, event.start_mark.column + 1
            tree.alias(event.anchor, Span(source, line, column, line, event.end_mark.column + 1))


def _resolve(node: Node, tree: _Tree) -> None:
    """Gives an unquoted scalar the type that it looks like."""
    text = node.value
    for tag, pattern in _RESOLVERS.get(text[:1], ()):
        if not pattern.match(text):
            continue
        kind = tag.removeprefix(_TAG)
        if kind == "merge" and tree.expects_key():
            node.value = _MERGE
        elif kind in ("null", "bool", "int", "float"):
            node.value = _construct(tag, node)
            if ":" in text:
                message = "YAML reads digits joined by colons as one number, in base 60"
                hint = "if this is a MAC address, a time or a pair of ports, put it in quotes"
                tree.warnings.append(Problem(node, message, hint, is_warning=True))
        return


def _construct(tag: str, node: Node) -> Json:
    kind = tag.removeprefix(_TAG)
    try:
        if kind in ("str", "timestamp"):
            return node.value
        if kind == "binary":
            return base64.b64decode(node.value).decode()
        if kind in ("null", "bool", "int", "float"):
            if len(node.value) > _LONGEST_NUMBER:
                raise ValueError
            return getattr(_CONSTRUCTOR, f"construct_yaml_{kind}")(yaml.ScalarNode(tag, node.value))
    except (ValueError, LookupError, OverflowError):
        hint = "if it is meant as text, put it in quotes"
        raise _Unreadable(node, f"this cannot be read as YAML's {kind}", hint) from None
    raise _unknown_tag(node)


def _unknown_tag(node: Node) -> _Unreadable:
    hint = "write a function as a map, such as {Ref: name}; quote text that starts with '!'"
    return _Unreadable(node, "Heat's YAML has no such tag", hint)


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith("{"):
        return False
    try:
        json.loads(text, object_pairs_hook=lambda _: None)
    except (ValueError, RecursionError):
        return False
    return True


def _read_json(tree: _Tree) -> None:
    """Places the values of a text that is known to be sound JSON."""
    source = tree.source
    starts = [0, *(match.end() for match in LINE_BREAK.finditer(source.text))]
    for match in _JSON_TOKEN.finditer(source.text):
        token = match.group()
        line = bisect_right(starts, match.start())
        column = match.start() - starts[line - 1] + 1
        if token in ("]", "}"):
            tree.end(line, column + 1)
            continue
        node = Node(source, line, column, line, column + len(token), None)
        if token in ("[", "{"):
            node.value = [] if token == "[" else {}
            tree.begin(node, None)
        else:
            node.value = token[1:-1] if token[0] == '"' and "\\" not in token else json.loads(token)
            if "\\u" in token and _SURROGATE.search(node.value):
                raise _Unreadable(node, "this holds half of a UTF-16 surrogate pair", _WHOLE)
            tree.add(node, 1 + len(token) // CHARACTERS_PER_VALUE)
