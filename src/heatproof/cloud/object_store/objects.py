"""Objects, and the older versions that a container with `X-Versions-Location` keeps of them."""

import mimetypes
from urllib.parse import unquote

from heatproof.cloud.image.content import Content
from heatproof.cloud.object_store import access, common, containers
from heatproof.cloud.object_store.access import Target
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

KIND = "swift_objects"
_TICK_S = 1e-5  # Two versions cannot have the same time, which is part of their names.
_KEPT = ("content-encoding", "content-disposition")
_UNSERVED = (
    *("x-copy-from", "x-object-manifest", "multipart-manifest", "x-symlink-target"),
    *("x-delete-at", "x-delete-after", "extract-archive"),
)


def _find(state: State, target: Target) -> Row:
    if (row := state.swift_objects.first("path", target.path)) is None:
        raise Refusal(404, "")
    return row


def _place(target: Target) -> Row:
    return {"container": target.container_id, "path": target.path, "name": target.name}


def _headers(request: Request) -> Row:
    common.refuse_unserved(request, *_UNSERVED)
    kept = {name: request.headers[name] for name in _KEPT if name in request.headers}
    common.size("".join([*kept.values(), request.headers.get("content-type", "")]))
    return common.metadata(request, "object", kept)


def _archive(state: State, target: Target) -> Target | None:
    """Where the object's older versions are. Their names start with this one's."""
    location = containers.find(state, target)["headers"].get(containers.VERSIONS)
    prefix = f"{len(target.name.encode()):03x}{target.name}/"
    return Target(target.account, unquote(location), prefix) if location else None


def put(request: Request, target: Target, is_owner: bool) -> Reply:
    state, table = request.state, request.state.swift_objects
    archive, headers = _archive(state, target), _headers(request)
    if (length := common.size(target.name)) > common.LIMITS["max_object_name_length"]:
        raise Refusal(400, f"Object name length of {length} longer than 1024")
    content = request.content or Content(request.body)
    if content.size > common.LIMITS["max_file_size"]:
        raise Refusal(413, "Your request is too large.")
    digest, at = content.fields("raw")["checksum"], round(state.now, 5)
    if request.headers.get("etag", "").strip('"').lower() not in ("", digest):
        raise Refusal(422, "")
    if old := table.first("path", target.path):
        if request.headers.get("if-none-match") == "*":
            raise Refusal(412, "")
        at = max(at, old["updated_at"] + _TICK_S)
        if archive is None:
            table.remove(old)
        elif archive.container_id not in state.swift_containers.rows:
            raise Refusal(412, "")
        else:
            name = archive.name + common.stamp(old["updated_at"])
            table.update(old, _place(archive._replace(name=name)), updated_at=state.now)
    kind = request.headers.get("content-type") or mimetypes.guess_type(target.name)[0]
    row = table.add(
        {"id": state.hex_id(), **_place(target), "headers": headers}
        | {"bytes": content.size, "hash": digest, "created_at": at, "updated_at": at}
        | {"content_type": kind or "application/octet-stream"}
    )
    state.storage.put(KIND, row["id"], content.file)
    common.show(request, {"etag": digest, **common.times(row)}, is_owner)
    return 201, None


def show(request: Request, target: Target, is_owner: bool) -> Reply:
    row = _find(request.state, target)
    headers = row["headers"]
    if access.is_signed(request):
        headers = {k: v for k, v in headers.items() if k in _KEPT or "-meta-public-" in k}
    own = {"etag": row["hash"], "content-type": row["content_type"], "content-length": row["bytes"]}
    common.show(request, own | common.times(row) | headers, is_owner)
    if request.method == "HEAD":
        return 200, None
    with request.state.storage.reading(KIND, row["id"]) as file:
        return 200, file.read()


def update(request: Request, target: Target, is_owner: bool) -> Reply:
    """Unlike a container's, an object's metadata is replaced whole."""
    row = _find(request.state, target)
    kind = request.headers.get("content-type") or row["content_type"]
    request.state.swift_objects.update(row, headers=_headers(request), content_type=kind)
    return 202, None


def delete(request: Request, target: Target, is_owner: bool) -> Reply:
    """The newest older version, if there is one, takes the object's place."""
    state, table = request.state, request.state.swift_objects
    older = []
    if archive := _archive(state, target):
        rows = table.where("container", archive.container_id)
        older = [row for row in rows if row["name"].startswith(archive.name)]
    if not older or table.first("path", target.path):
        table.remove(_find(state, target))
    if older:
        table.update(max(older, key=lambda row: row["name"]), _place(target), updated_at=state.now)
    return 204, None
