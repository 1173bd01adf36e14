"""Templates and environments as text that may be shown, with what is secret masked in place."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict, replace

from heatproof.model.goal import Document
from heatproof.model.values import Json
from heatproof.template.nodes import Node
from heatproof.template.parameters import hide_defaults
from heatproof.template.parser import parse
from heatproof.template.problems import MASK, Problems
from heatproof.template.schema import Catalogue
from heatproof.template.versions import VERSION_KEYS

_SOUNDS_SECRET = re.compile(r"pass(word|wd|phrase)?$|secret$|token$|private_key$", re.IGNORECASE)
_GIVES_VALUES = ("properties", "parameters", "parameter_defaults", "resource_properties")
_HARMLESS = ("type", "hidden", "noecho", "label", "description")
_NAMES_RESOURCE = ("get_resource", "get_attr", "Fn::GetAtt")


class Masking:
    """A name that any of the documents hides is hidden in all, as is whatever is passed to it."""

    def __init__(self, documents: Iterable[Document], catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.hidden: set[str] = set()
        self._files: set[str] = set()  # Last steps of the paths of the files that are secrets.
        self._roots = {
            document: root
            for document in documents
            if (root := parse(document.name, document.text, Problems(), all_secret=True))
        }
        for root in filter(_is_template, self._roots.values()):
            self.hidden |= _declarations(root).keys() - hide_defaults(root, Problems())
        known = -1
        while known < (known := len(self.hidden)):
            self._secrets = {doc: list(self._secrets_in(root)) for doc, root in self._roots.items()}

    def values(self) -> list[Json]:
        """What it masks, for removing where else it may stand."""
        return [node.value for nodes in self._secrets.values() for node in nodes]

    def text(self, document: Document) -> str:
        if document.name.rpartition("/")[2] in self._files:
            return MASK
        if not (secrets := self._secrets.get(document)):
            return document.text
        lines = list(secrets[0].source.lines)
        spans = {(each.line, each.column, each.end_line, each.end_column) for each in secrets}
        for line, column, end_line, end_column in sorted(spans, reverse=True):
            if end_line > line and end_column == 1:  # A block ends where the next line begins.
                end_line, rest = end_line - 1, ""
            else:
                rest = lines[end_line - 1][end_column - 1 :]
            lines[line - 1 : end_line] = [lines[line - 1][: column - 1] + MASK + rest]
        return "\n".join(lines)

    def _secrets_in(self, root: Node) -> Iterator[Node]:
        declarations = _declarations(root) if _is_template(root) else {}
        for name, declaration in declarations.items():
            for key, node in _entries(declaration).items() if name in self.hidden else ():
                if key.lower() not in _HARMLESS:
                    yield from self._literals(node)
        pending = [
            (key, node, frozenset[str]())
            for key, node in _entries(root).items()
            if node.value is not declarations
        ]
        while pending:
            under, node, declared = pending.pop()
            if isinstance(node.value, list):
                pending += [(under, item, declared) for item in node.value]
            declared |= self._declared_secret(node)
            for key, item in _entries(node).items():
                if key in declared or (key in self.hidden and under.lower() in _GIVES_VALUES):
                    yield from self._literals(item)
                elif _SOUNDS_SECRET.search(key) and isinstance(item.value, str):
                    yield item
                else:
                    pending.append((key, item, declared))

    def _declared_secret(self, resource: Node) -> set[str]:
        type = resource.get("type") or resource.get("Type")
        schema = self._catalogue.get(type.value) if type and isinstance(type.value, str) else None
        fields = (schema.properties if schema else None) or {}
        return {name for name, field in fields.items() if field.secret}

    def _literals(self, node: Node) -> Iterator[Node]:
        if isinstance(node.value, list):
            for item in node.value:
                yield from self._literals(item)
        elif not isinstance(node.value, dict):
            yield from [node] * (node.value is not None)
        for key, item in _entries(node).items():
            if key in ("get_param", "Ref"):
                self.hidden.add(str(item.find([0])[0].value))
            elif key == "get_file":
                self._files.add(str(item.value).rpartition("/")[2])
            elif key not in _NAMES_RESOURCE:
                yield replace(item, **asdict(item.label) | {"value": None})  # The key tells too.
                yield from self._literals(item)


def _entries(node: Node | None) -> dict[str, Node]:
    return node.value if node and isinstance(node.value, dict) else {}


def _is_template(root: Node) -> bool:
    return any(key in _entries(root) for key in VERSION_KEYS)


def _declarations(root: Node) -> dict[str, Node]:
    return _entries(root.get("parameters") or root.get("Parameters"))
