"""Says why a file is not YAML, in terms of what its author probably did."""

import json
import re

import yaml

from heatproof.template.limits import OverLimit
from heatproof.template.problems import LINE_BREAK, Kind, Problem, Source, Span

_NOT_IN_YAML = re.compile("[^\t\n\r\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAY_HOLD_SECRETS = ("hidden", "noecho", "pass", "secret", "private_key", "token")
_KEY = re.compile(r"""[\s-]*(?:["']?[\w:.*-]+["']?:(?:\s+|$))?""")
_HINTS = {
    "mapping values are not allowed": "check the indentation, and quote text that holds ': '",
    "did not find expected key": "check the indentation of this line and the one above",
    "did not find expected '-'": "check the indentation of this line and the one above",
    "could not find expected ':'": "a key needs a colon and a space after it",
    "cannot start any token": "quote text that starts with '%', '@' or '`'",
    "unexpected end of stream": "a quote or bracket is not closed",
    "did not find expected ','": "a comma is missing, or a bracket is not closed",
    "unknown escape": "between double quotes write '\\\\' for a backslash, or use single quotes",
}


def span_at(source: Source, index: int) -> Span:
    lines = LINE_BREAK.split(source.text[:index])
    return Span(source, len(lines), len(lines[-1]) + 1, len(lines), len(lines[-1]) + 2)


def explain(source: Source, error: Exception) -> Problem:
    if bad := _NOT_IN_YAML.search(source.text):
        message = f"the control character U+{ord(bad.group()):04X} is not allowed"
        return Problem(span_at(source, bad.start()), message, "remove it; save the file as UTF-8")
    if re.match(r'\s*(?://.*\s*)?\{\s*["/]', source.text):
        try:
            json.loads(source.text)
        except json.JSONDecodeError as wrong:
            hint = "JSON has no comments" if source.text.startswith("/", wrong.pos) else None
            return Problem(span_at(source, wrong.pos), f"not valid JSON: {wrong.msg}", hint)
        except (ValueError, RecursionError):
            pass
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return Problem(span_at(source, 0), "not valid YAML")
    mark, what = error.problem_mark, error.problem or ""
    if error.context_mark and ("expected ':'" in what or "end of stream" in what):
        mark = error.context_mark
    line, column = mark.line + 1, mark.column + 1
    span = Span(source, line, column, line, column + 1)
    if "nesting depth" in what:  # libyaml looks ahead, and so meets its own limit before ours.
        limit = OverLimit("nesting", "lists and maps are nested too deeply")
        return Problem(span, str(limit), limit.hint, kind=Kind.LIMIT, subject=limit.limit)
    text = source.lines[line - 1] if line <= len(source.lines) else ""
    indent = text[: len(text) - len(text.lstrip())]
    if "\t" in indent:
        return Problem(span, "this line is indented with a tab", "YAML is indented with spaces")
    if text.startswith("```"):
        return Problem(span, "this is a Markdown fence, not YAML", "remove the lines of backticks")
    for number in (line, line - 1):
        nearby = source.lines[number - 1] if 0 < number <= len(source.lines) else ""
        if match := re.search("(?:^ *|[:-])(\xa0)", nearby):
            at = Span(source, number, match.end(), number, match.end() + 1)
            return Problem(at, "this is a no-break space", "replace it with a plain space")
    if error.context_mark and error.context_mark.line != mark.line:
        what += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    hint = next((hint for sign, hint in _HINTS.items() if sign in what), None)
    return Problem(span, f"not valid YAML: {what}", hint)


def guarded_part(span: Span, all_secret: bool) -> list[Span]:
    """What to mask on a line of an unreadable file, where no one can tell which value is secret."""
    source = span.source
    lowered = source.text.lower()
    guarded = all_secret or any(word in lowered for word in _MAY_HOLD_SECRETS)
    if not guarded or span.line > len(source.lines):
        return []
    text = source.lines[span.line - 1]
    key = _KEY.match(text)
    return [Span(source, span.line, key.end() + 1 if key else 1, span.line, len(text) + 1)]
