"""The functions that make or take apart text. Each gets its arguments already evaluated."""

import hashlib
import json
from typing import Any
from urllib.parse import quote, urlencode, urlunsplit

from heatproof.model.values import Json, Unknown
from heatproof.template import limits
from heatproof.template.expressions import Misuse
from heatproof.template.limits import OverLimit, allow_text
from heatproof.template.problems import kind_of

URL_PARTS = ("scheme", "username", "password", "host", "port", "path", "query", "fragment")
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


def expect(value: Json, kind: type, role: str) -> Any:
    if not isinstance(value, kind):
        raise Misuse(f"needs {kind_of(kind())} as {role}, not {kind_of(value)}")
    return value


def _as_json(value: Json) -> str:
    try:
        return _SORTED_JSON.encode(value)
    except TypeError:
        raise Misuse("cannot write a map whose keys are of mixed types") from None


def _joined(delimiter: str, pieces: list[str]) -> str:
    allow_text(len(delimiter) * len(pieces) + sum(map(len, pieces)))
    return delimiter.join(pieces)


def join_one(arguments: Json) -> str:
    delimiter, pieces = arguments
    pieces = [] if pieces is None else expect(pieces, list, "what it joins")
    texts = ["" if piece is None else expect(piece, str, "each item") for piece in pieces]
    return _joined(expect(delimiter, str, "the delimiter"), texts)


def join_many(arguments: Json) -> str:
    delimiter, *lists = arguments
    texts = []
    for pieces in filter(None, lists):
        for piece in expect(pieces, list, "what it joins"):
            if isinstance(piece, dict | list):
                texts.append(_as_json(piece))
            elif piece is None or isinstance(piece, str):
                texts.append(piece or "")
            else:
                raise Misuse(f"joins strings, maps and lists, not {kind_of(piece)}")
    return _joined(expect(delimiter, str, "the delimiter"), texts)


def join_effort(arguments: Json, size: int) -> int:
    """Each map or list is written as JSON."""
    return 16 * sum(type(piece) is not str for pieces in arguments[1:] for piece in pieces or ())


def replace(
    arguments: Json, *, structures: bool = True, all_used: bool = False, none_empty: bool = False
) -> str:
    """Longer placeholders go first, and what has been put in is never searched again."""
    template = expect(arguments["template"], str, "the template")
    params = expect(arguments["params"], dict, "params")
    for placeholder in params:
        if not expect(placeholder, str, "each placeholder"):
            raise Misuse("cannot replace an empty placeholder")
    # Even positions hold the template's own text, and odd ones what was put in.
    pieces, length, work = [template], len(template), 0
    for placeholder in sorted(params, key=lambda text: (-len(text), text)):
        value = params[placeholder]
        if none_empty and value in (None, "", [], {}):
            raise Misuse(f"was given an empty value for {placeholder!r}")
        if isinstance(value, dict | list):
            if not structures:
                raise Misuse(
                    f"cannot put {kind_of(value)} in place of {placeholder!r} in this version"
                )
            text = _as_json(value)
        else:
            text = "" if value is None else str(value)
        work += len(pieces) + len(template) // 512
        if work > limits.current().computed_values:
            raise OverLimit("computed_values", "there are too many placeholders for this text")
        count = sum(piece.count(placeholder) for piece in pieces[::2])
        if not count:
            if all_used:
                raise Misuse(f"did not find {placeholder!r} in the template")
            continue
        length += count * len(text)
        allow_text(length)
        before, pieces = pieces, []
        for position, piece in enumerate(before):
            if position % 2:
                pieces.append(piece)
            else:
                for part in piece.split(placeholder):
                    pieces += (part, text)
                pieces.pop()
    return "".join(pieces)


def replace_effort(arguments: Json, size: int) -> int:
    params, template = (
        arguments if isinstance(arguments, list) else (arguments["params"], arguments["template"])
    )
    hits: int = sum(map(template.count, params))
    return hits // 3 + len(params) * (hits + len(template) // 64) // 3


def replace_cfn(arguments: Json) -> str:
    params, template = arguments
    return replace({"template": template, "params": params}, structures=False)


def _split(delimiter: Json, text: Json) -> list[str]:
    if delimiter == "":
        raise Misuse("cannot split on an empty delimiter")
    pieces: list[str] = expect(text, str, "what it splits").split(delimiter)
    return pieces


def split(arguments: Json) -> Json:
    if not isinstance(arguments, list) or len(arguments) < 2:
        raise Misuse("needs a delimiter and a string")
    delimiter, text, *rest = arguments
    if text is None:
        return None
    pieces = _split(None if delimiter is None else expect(delimiter, str, "the delimiter"), text)
    if not rest:
        return pieces
    try:
        return pieces[int(rest[0])]
    except (ValueError, TypeError, OverflowError):
        raise Misuse("needs a whole number as the index") from None
    except IndexError:
        raise Misuse(f"was given an index outside 0 to {len(pieces) - 1}") from None


def split_cfn(arguments: Json) -> list[str]:
    return _split(expect(arguments[0], str, "the delimiter"), arguments[1])


def base64(text: Json) -> Json:
    """Heat does not encode: Nova's client does that to user data anyway."""
    return text if isinstance(text, Unknown) else expect(text, str, "its argument")


def digest(arguments: Json) -> str:
    if not isinstance(arguments, list) or len(arguments) != 2:
        raise Misuse("needs an algorithm and a string")
    algorithm: str = expect(arguments[0], str, "the algorithm").lower()
    try:
        data = expect(arguments[1], str, "the value").encode("latin-1")
    except UnicodeError:
        raise Misuse("works only on Latin-1 text") from None
    try:
        if algorithm not in hashlib.algorithms_available:
            raise ValueError
        return hashlib.new(algorithm, data).hexdigest()
    except (ValueError, TypeError):
        raise Misuse("needs an algorithm such as md5, sha1, sha256 or sha512") from None


def make_url(arguments: Json) -> str:
    def part(name: str, safe: str = "/") -> str:
        return quote(expect(arguments.get(name, ""), str, f"the {name}"), safe=safe)

    scheme: str = expect(arguments.get("scheme", ""), str, "the scheme")
    if ":" in scheme:
        raise Misuse("needs a scheme without ':'")
    host = expect(arguments.get("host", ""), str, "the host")
    try:
        host = quote(host[1:-1] if host[:1] + host[-1:] == "[]" else host, safe=":")
        user, password = part("username", ""), part("password", "")
        query = urlencode(expect(arguments.get("query", {}), dict, "the query"))
        path, fragment = part("path"), part("fragment")
    except UnicodeError:
        raise Misuse("was given text that is not valid Unicode") from None
    place: str = f"[{host}]" if ":" in host else host
    if user or password:
        place = f"{user}:{password}@{place}" if password else f"{user}@{place}"
    if "port" in arguments:
        try:
            if not 0 < int(arguments["port"]) < 65536:
                raise ValueError
        except (ValueError, TypeError, OverflowError):
            raise Misuse("needs a port from 1 to 65535") from None
        place += f":{arguments['port']}"
    return urlunsplit((scheme, place, path, query.replace("%2F", "/"), fragment))
