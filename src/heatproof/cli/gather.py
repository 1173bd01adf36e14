"""Reads a template and all that it names into a goal. Only here are files read or URLs fetched.

Files are keyed by their path from the template's own folder, so that a goal depends neither on
the working directory nor on how the path was spelt.
"""

import base64
import codecs
import os
import string
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit

import click

from heatproof.model.errors import BadInput
from heatproof.model.goal import Document, Goal
from heatproof.template import limits, paths
from heatproof.template.limits import Limits, OverLimit
from heatproof.template.nodes import Node
from heatproof.template.parameters import hide_defaults
from heatproof.template.parser import parse
from heatproof.template.problems import GiveUp, InvalidTemplate, Problems, closest
from heatproof.template.registry import template_entries
from heatproof.template.versions import VERSION_KEYS

Command = TypeVar("Command", bound=Callable[..., Any])
_LONGEST_WAIT_S = 1_000_000  # The system refuses a far longer timeout.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def template_options(command: Command, *, required: bool = True) -> Command:
    """Adds `template`, `environments` and `parameters`, which are what `gather` takes."""
    for option in (
        click.option(
            "-P",
            "--parameter",
            "parameters",
            multiple=True,
            metavar="NAME=VALUE",
            help="A parameter's value. It wins over environment files. May be repeated.",
        ),
        click.option(
            "-e",
            "--environment",
            "environments",
            multiple=True,
            metavar="FILE",
            help="An environment file or URL. May be repeated; later ones win.",
        ),
        click.option(
            "-t",
            "--template",
            required=required,
            metavar="FILE",
            help="The template's file or URL.",
        ),
    ):
        command = option(command)
    return command


def apply_limits() -> None:
    """Puts HEATPROOF_LIMITS, such as `resources=50000,nesting=150`, into effect."""
    known = [field.name for field in fields(Limits)]
    chosen = {}
    for setting in os.environ.get("HEATPROOF_LIMITS", "").replace(",", " ").split():
        name, _, number = setting.partition("=")
        if name not in known:
            raise BadInput(
                f"HEATPROOF_LIMITS: there is no limit {name!r}; choose from {', '.join(known)}"
            )
        if not number.isdecimal() or not 0 < len(number.lstrip("0")) < 13:
            raise BadInput(f"HEATPROOF_LIMITS: {name} must be a whole number above 0")
        chosen[name] = int(number)
    limits.use(Limits(**chosen))


def gather(
    template: str, environments: Sequence[str], parameters: Sequence[str], tags: Sequence[str] = ()
) -> Goal:
    """Raises `BadInput` if a file cannot be read. What the files say is for `load` to judge."""
    gatherer = Gatherer(template, follow_stack_urls=True)
    goal = gatherer.gather(environments, parameters, tags)
    if gatherer.problems.errors:
        raise InvalidTemplate(gatherer.problems.report())
    return goal


class Unreadable(Exception):
    def __init__(self, reason: str, hint: str | None = None) -> None:
        super().__init__(reason)
        self.hint = hint


class Gatherer:
    """Files that other files name, and that cannot be read, end up in `problems`."""

    def __init__(self, template: str, *, follow_stack_urls: bool) -> None:
        apply_limits()
        self.template = template
        self.follow_stack_urls = follow_stack_urls
        self.folder = None if _is_remote(template) else _local(template).parent
        self.problems = Problems()
        self.files: dict[str, str] = {}
        self._bytes = 0

    def gather(
        self, environments: Sequence[str], parameters: Sequence[str], tags: Sequence[str] = ()
    ) -> Goal:
        values = dict(assignment(number, text) for number, text in enumerate(parameters, 1))
        template = self._document(self.template)
        documents = tuple(map(self._document, environments))
        wanted = deque(self._named_by_template(template.name, template.text))
        for document in documents:
            root = _tree(document.name, document.text)
            if root and (registry := root.get("resource_registry")):
                wanted += [(node, base, True) for node, base in template_entries(registry)]
        while True:
            self._follow_all(wanted)
            goal = Goal(template, documents, dict(sorted(self.files.items())), values, tuple(tags))
            if not (urls := self._computed_urls(goal)):
                return goal
            for url in urls:
                if len(self.files) >= limits.current().files:
                    raise BadInput(str(OverLimit("files", "the template names too many files")))
                self.files[url] = self._document(url).text
                wanted += self._named_by_template(url, self.files[url])

    def _follow_all(self, wanted: deque[tuple[Node, str, bool]]) -> None:
        with suppress(GiveUp):
            while wanted:
                node, base, is_template = wanted.popleft()
                if key := self._follow(node, base, is_template):
                    wanted += self._named_by_template(key, self.files[key])

    def _computed_urls(self, goal: Goal) -> list[str]:
        from heatproof.template.stack_urls import may_compute_urls, unread_urls  # Slow to import.

        if not self.follow_stack_urls or self.problems.errors or not may_compute_urls(goal):
            return []
        from heatproof.installed import CATALOGUE

        return list(filter(_is_remote, unread_urls(goal, CATALOGUE)))

    def shown_as(self, key: str) -> str:
        """A file's name as seen from the working directory."""
        if self.folder is None or paths.is_url(key):
            return key
        path = os.path.normpath(self.folder / key)
        nearby = os.path.relpath(path)
        return nearby if len(nearby) <= len(path) else path

    def _document(self, written: str) -> Document:
        key = written
        if not _is_remote(written):
            path = _local(written)
            key = os.path.relpath(path, self.folder) if self.folder else str(path)
        try:
            return Document(key, _decode(self._read(key)))
        except (Unreadable, OverLimit) as error:
            hint = f"\n  hint: {error.hint}" if error.hint else ""
            raise BadInput(f"cannot read {without_login(written)}: {error}{hint}") from None

    def _follow(self, node: Node, base: str, is_template: bool) -> str | None:
        """Reads the file that a node names. Gives its key, if it is new."""
        key = paths.join(base, node.value)
        if key in self.files:
            return None
        try:
            if _is_remote(base) and not _is_remote(key):
                raise Unreadable("a file that came from a URL may name only other URLs")
            if len(self.files) >= limits.current().files:
                raise OverLimit("files", "the template names too many files")
            data = self._read(key)
            try:
                self.files[key] = _decode(data, is_yaml=is_template)
            except Unreadable:
                if is_template:
                    raise
                self.files[key] = base64.b64encode(data).decode()
                message = "this file is not UTF-8 text, so get_file gives it in base64"
                self.problems.warn(node, message, hint="if it is text, save it as UTF-8")
        except (Unreadable, OverLimit) as error:
            if without_login(node.value) != node.value:
                self.problems.hide(node)
            message = f"cannot read {without_login(node.value)}: {error}"
            self.problems.add(node, message, hint=error.hint)
            if isinstance(error, OverLimit):
                raise GiveUp from None
            return None
        return key

    def _read(self, key: str) -> bytes:
        most = limits.current().file_bytes
        if _is_remote(key):
            data = fetch(key, most + 1)
        else:
            path = _local(key if paths.is_url(key) else str((self.folder or Path()) / key))
            try:
                with path.open("rb") as file:
                    data = file.read(most + 1)
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                raise Unreadable(reason.lower(), _neighbour(path)) from None
        if len(data) > most:
            raise OverLimit("file_bytes", "the file is too large")
        self._bytes += len(data)
        if self._bytes > limits.current().total_bytes:
            raise OverLimit("total_bytes", "the files are too large together")
        return data

    def _named_by_template(self, name: str, text: str) -> Iterator[tuple[Node, str, bool]]:
        """Like Heat's client, it looks everywhere, and pays no heed to conditions."""
        root = _tree(name, text) if any(key in text for key in VERSION_KEYS) else None
        if root is None or not any(map(root.get, VERSION_KEYS)):
            return
        hide_defaults(root, self.problems)
        pending = [root]
        while pending:
            value = pending.pop().value
            if isinstance(value, list):
                pending += reversed(value)
            elif isinstance(value, dict):
                for key, node in value.items():
                    if not isinstance(node.value, str):
                        continue
                    if key == "get_file":
                        yield node, name, False
                    elif (key in ("type", "Type") and _is_template(node)) or (
                        key == "TemplateURL" and self.follow_stack_urls
                    ):
                        yield node, name, True
                yield from ((node, name, True) for node in _chained_templates(value))
                pending += reversed(value.values())


def _is_template(node: Node) -> bool:
    return isinstance(node.value, str) and node.value.endswith(paths.TEMPLATE_SUFFIXES)


def _chained_templates(definition: dict[str, Node]) -> list[Node]:
    kind, properties = definition.get("type"), definition.get("properties")
    if kind and kind.value == "OS::Heat::ResourceChain" and properties:
        members = properties.get("resources")
        if members and isinstance(members.value, list):
            return list(filter(_is_template, members.value))
    return []


def _tree(name: str, text: str) -> Node | None:
    return parse(name, text, Problems())


def assignment(number: int, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name:
        # The text is not shown: it may be a password that has lost its name.
        raise BadInput(f"-P takes NAME=VALUE, and parameter {number} is not of that form")
    try:
        text.encode()
    except UnicodeError:
        raise BadInput(f"parameter {number} is not UTF-8 text") from None
    return name, value


def _is_remote(name: str) -> bool:
    return paths.is_url(name) and not name.startswith("file:")


def _local(name: str) -> Path:
    """The folder's links are resolved. The file's are not: its neighbours are where it is named."""
    if name.startswith("file:"):
        name = unquote("/" + name.removeprefix("file:").removeprefix("//localhost").lstrip("/"))
    path = Path(name)
    return Path(os.path.realpath(path.parent)) / path.name if "\0" not in name else path


def without_login(name: str) -> str:
    scheme, slashes, rest = name.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + slashes + host.rpartition("@")[2] + slash + path


def _neighbour(missing: Path) -> str | None:
    try:
        match = closest(missing.name, sorted(path.name for path in missing.parent.iterdir()))
    except (OSError, ValueError):
        return None
    return f"did you mean {match!r}?" if match and match != missing.name else None


def _decode(data: bytes, *, is_yaml: bool = True) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if is_yaml and encoding == "utf-8-sig" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        name = encoding[:6].upper().rstrip("-")
        reason = f"line {line} is not {name} text"
        raise Unreadable(reason, "it is in another encoding; save it as UTF-8") from None


def fetch(url: str, most_bytes: int) -> bytes:
    """At most that many bytes, and within the time limit however slowly they come.

    A socket's timeout starts again with each byte and each redirect, so a thread does the work.
    """
    from concurrent.futures import Future

    seconds = min(limits.current().fetch_seconds, _LONGEST_WAIT_S)
    outcome: Future[bytes] = Future()

    def work() -> None:
        try:
            outcome.set_result(_download(url, most_bytes, seconds))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise OverLimit("fetch_seconds", "the server is too slow") from None


def _download(url: str, most_bytes: int, seconds: int) -> bytes:
    import http.client
    import urllib.error
    import urllib.request

    deadline = time.monotonic() + seconds
    data = bytearray()
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise Unreadable("only http, https and file URLs can be read")
        if without_login(url) != url:
            raise Unreadable("a URL cannot hold a login")
        with urllib.request.urlopen(quote(url, safe=string.punctuation), timeout=seconds) as reply:
            while len(data) < most_bytes and (chunk := reply.read1(most_bytes - len(data))):
                data += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
            if len(data) < most_bytes and reply.length:
                raise Unreadable("the connection closed before the end of the file")
    except urllib.error.HTTPError as error:
        error.close()
        raise Unreadable(f"the server answered {error.code} {error.reason}") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            raise cause from None
        raise Unreadable(str(getattr(cause, "strerror", None) or cause).lower()) from None
    return bytes(data)
