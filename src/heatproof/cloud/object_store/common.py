"""What accounts, containers and objects share: metadata in headers, times, and listings."""

from collections.abc import Callable, Iterable, Mapping
from email.utils import formatdate
from math import ceil

import msgspec

from heatproof.cloud.state import iso
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

LIMITS = {
    "max_file_size": 256 << 20,  # Swift's is 5 GiB. This one is served from memory.
    "max_container_name_length": 256,
    "max_object_name_length": 1024,
    "max_meta_name_length": 128,
    "max_meta_value_length": 256,
    "max_meta_count": 90,
    "max_meta_overall_size": 4096,
    "container_listing_limit": 10_000,
}
_FOR_OWNERS = ("x-container-read", "x-container-write", "-meta-temp-url-key", "-temp-url-key-2")


def size(text: str) -> int:
    try:
        if "\0" not in text:
            return len(text.encode())
    except UnicodeEncodeError:
        pass
    raise Refusal(400, "Metadata must be valid UTF-8")


def refuse_unserved(request: Request, *names: str) -> None:
    for name in names:
        if request.headers.get(name) or name in request.query:
            raise not_implemented(f"Swift's {name}")


def metadata(request: Request, level: str, stored: Mapping[str, str]) -> dict[str, str]:
    """The stored headers, with the request's metadata laid over them. An empty value removes."""
    prefix, removal = f"x-{level}-meta-", f"x-remove-{level}-meta-"
    sent = {name: value for name, value in request.headers.items() if "_" not in name}  # Dropped.
    given = {name: value for name, value in sent.items() if name.startswith(prefix)}
    for name, value in given.items():
        if name == prefix:
            raise Refusal(400, "Metadata name cannot be empty")
        if size(name) - len(prefix) > LIMITS["max_meta_name_length"]:
            raise Refusal(400, f"Metadata name too long: {name}")
        if size(value) > (most := LIMITS["max_meta_value_length"]):
            raise Refusal(400, f"Metadata value longer than {most}: {name}")
    gone = {prefix + name.removeprefix(removal): "" for name in sent if name.startswith(removal)}
    merged = {name: value for name, value in {**stored, **gone, **given}.items() if value}
    sizes = [size(k + v) - len(prefix) for k, v in merged.items() if k.startswith(prefix)]
    if len(sizes) > (most := LIMITS["max_meta_count"]):
        raise Refusal(400, f"Too many metadata items; max {most}")
    if sum(sizes) > (most := LIMITS["max_meta_overall_size"]):
        raise Refusal(400, f"Total metadata too large; max {most}")
    return merged


def show(request: Request, headers: Mapping[str, object], is_owner: bool) -> None:
    for name, value in headers.items():
        if is_owner or not name.endswith(_FOR_OWNERS):
            request.reply_headers[name.title()] = str(value)


def stamp(at: float) -> str:
    return f"{at:016.5f}"


def times(row: Row) -> dict[str, str]:
    modified = formatdate(ceil(row["updated_at"]), usegmt=True)
    return {"x-timestamp": stamp(row["created_at"]), "last-modified": modified}


def last_modified(row: Row) -> str:
    seconds, _, fraction = stamp(row["updated_at"]).partition(".")
    return f"{iso(int(seconds))}.{fraction}0"


def listing(request: Request, rows: Iterable[Row], describe: Callable[[Row], Row]) -> Reply:
    form = request.param("format") or request.headers.get("accept", "")
    if form.endswith("xml"):
        raise not_implemented("listings in XML")
    is_json = "json" in form.lower()
    kind = "application/json" if is_json else "text/plain"
    entries = [] if request.method == "HEAD" else _page(request, rows, describe)
    request.reply_headers["Content-Type"] = f"{kind}; charset=utf-8"
    if is_json and request.method == "GET":
        return 200, msgspec.json.encode(entries)
    lines = "".join(f"{each.get('name') or each['subdir']}\n" for each in entries)
    return (200, lines.encode()) if lines else (204, None)


def _page(request: Request, rows: Iterable[Row], describe: Callable[[Row], Row]) -> list[Row]:
    refuse_unserved(request, "path", "versions")
    prefix, delimiter, after, before, asked = (
        request.param(name) or ""
        for name in ("prefix", "delimiter", "marker", "end_marker", "limit")
    )
    most = LIMITS["container_listing_limit"]
    if (limit := int(asked[:20]) if asked.isdecimal() else most) > most:
        raise Refusal(412, f"Maximum limit is {most}")
    if reverse := request.flag("reverse"):
        after, before = before, after
    found: dict[str, Row | None] = {}
    for row in rows:
        name = row["name"]
        if name.startswith(prefix) and name > after and (not before or name < before):
            end = name.find(delimiter, len(prefix)) if delimiter else -1
            if end < 0:
                found[name] = row
            elif (folder := name[: end + len(delimiter)]) != after:
                found[folder] = None
    page = sorted(found.items(), key=lambda pair: pair[0], reverse=reverse)[:limit]
    return [{"name": name, **describe(row)} if row else {"subdir": name} for name, row in page]
