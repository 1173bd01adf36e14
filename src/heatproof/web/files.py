"""The files in `static`. They hold nothing of anybody's, so they need no login."""

import zlib
from pathlib import Path

from heatproof.api.call import Call, Reply
from heatproof.api.faults import Fault

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_TYPES[".svg"] = "image/svg+xml"
_FILES = {
    path.name: path
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in _TYPES
}


def send(call: Call, path: list[str]) -> Reply:
    if not path and not call.path.endswith("/"):
        return Reply(302, b"", {"Location": "ui/"})  # The page's links are relative.
    file = _FILES.get("/".join(path) or "index.html")
    if file is None or call.method not in ("GET", "HEAD"):
        raise Fault(404, "HTTPNotFound", "The resource could not be found.")
    body = file.read_bytes()
    headers = {"ETag": f'"{zlib.crc32(body):x}"', "Cache-Control": "no-cache"}
    if call.headers.get("If-None-Match") == headers["ETag"]:
        return Reply(304, b"", headers)
    return Reply(200, body, headers | {"Content-Type": f"{_TYPES[file.suffix]}; charset=utf-8"})
