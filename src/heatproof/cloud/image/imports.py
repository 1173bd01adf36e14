"""Imports: of staged data, of another image of this cloud, or from a URL on this machine.

But for a URL's, the data is in place by the time of the reply, and the task only makes the outcome
known. A download waits in its task until whoever runs the cloud has fetched it.
"""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from heatproof.cloud import checks
from heatproof.cloud.image import data, fields, images, rules
from heatproof.cloud.image.content import Content
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

METHODS = ("glance-direct", "glance-download", "web-download")
_FAILED = "os_glance_failed_import"
_REGION = "RegionOne"
_INTERFACES = ("public", "internal", "admin")
_COPIED = ("hw_", "trait:", "os_distro", "os_secure_boot", "os_type")
_SOURCE = ("glance_image_id", "glance_region")
_METHOD = dict.fromkeys(("name", "uri", *_SOURCE, "glance_service_interface"), checks.TEXT)
_IMPORT = checks.record(
    {
        "method": checks.record(_METHOD, required=["name"], extra=True),
        "stores": checks.nullable(checks.array(checks.TEXT)),
        **dict.fromkeys(("all_stores", "all_stores_must_succeed"), fields.boolean),
    },
    required=["method"],
    extra=True,
)


def stage(request: Request, image_id: str) -> Reply:
    content = data.received(request)
    image = images.find_own(request, image_id, rules.MODIFY)
    data.require_queued(image, "uploading")
    request.state.storage.put("images", image_id, content.file)
    images.revise(request.state, image, {"status": "uploading", "size": content.size})
    return 204, None


def _staged(request: Request, image: Row) -> Row | str:
    """The image's new fields, or why the import fails."""
    if image["status"] != "uploading":
        raise Refusal(409, "Image needs to be staged before 'glance-direct' method can be used")
    with request.state.storage.reading("images", image["id"]) as file:
        content = Content.of(file)
    return data.flaw(image, content) or content.fields(image["disk_format"])


def _copied(request: Request, image: Row, method: Row) -> Row | str:
    state = request.state
    if image["status"] != "queued":
        raise Refusal(409, "Image needs to be in 'queued' state to use 'glance-download' method")
    if missing := [name for name in _SOURCE if name not in method]:
        raise Refusal(400, f"'{missing[0]}' needs to be set for glance-download import method")
    if not checks.is_uuid(source_id := method["glance_image_id"]):
        raise Refusal(400, f"Remote image id does not look like a UUID: {source_id}")
    interface = method.get("glance_service_interface", "public")
    if method["glance_region"] != _REGION or interface not in _INTERFACES:
        return f"Region {method['glance_region']} has no {interface} image endpoint."
    try:
        source = images.find(request, source_id, rules.DOWNLOAD)
        images.require_data(state, source, 410)
    except Refusal as refusal:
        return refusal.message
    if source["status"] != "active":
        return f"Image {source_id} is not active."
    state.storage.copy("images", source_id, "images", image["id"])
    taken = (*fields.FORMATS, "size", "virtual_size", "checksum", "os_hash_algo", "os_hash_value")
    copied = {k: v for k, v in images.properties(source).items() if k.startswith(_COPIED)}
    return {name: source[name] for name in taken} | {"_properties": copied}


def _is_loopback(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and not {"@", "\\"} & set(parts.netloc)
        host = parts.hostname or ""
        is_here = host == "localhost" or ip_address(host).is_loopback
        return is_plain and is_here and parts.port != 0
    return False


def _allowed_url(state: State, image: Row, url: str) -> str:
    """The cloud reaches no other machine, and lets no other machine reach into this one."""
    if image["status"] != "queued":
        raise Refusal(409, "Image needs to be in 'queued' state to use 'web-download' method")
    if not (state.is_private and _is_loopback(url)):
        why = "only from loopback" if state.is_private else "nothing while other machines reach it"
        message = "URI for web-download does not pass filtering: the local cloud fetches"
        raise Refusal(400, f"{message} {why}.")
    return url


def start(request: Request, image_id: str) -> Reply:
    state, asked = request.state, checks.checked("import", request.json(), _IMPORT)
    method = asked["method"]
    if method["name"] == "copy-image":
        raise not_implemented(f"the import method {method['name']}")
    if method["name"] not in METHODS:
        raise Refusal(400, f"Unknown import method name '{method['name']}'.")
    image = images.find_own(request, image_id, rules.MODIFY)
    if missing := [name for name in fields.FORMATS if not image[name]]:
        raise Refusal(409, f"'{missing[0]}' needs to be set before import")
    if asked.get("stores") or request.headers.get("x-image-meta-store"):
        raise not_implemented("a choice of stores")
    url, outcome = "", None
    if method["name"] == "web-download":
        url = _allowed_url(state, image, method.get("uri", ""))
    elif method["name"] == "glance-direct":
        outcome = _staged(request, image)
    else:
        outcome = _copied(request, image, method)
    held = {name: value for name, value in images.properties(image).items() if name != _FAILED}
    images.revise(state, image, {"status": "importing", "_properties": held})
    task = {
        "id": state.uuid(),
        "image_id": image_id,
        "project_id": request.caller.project_id,
        "user_id": request.caller.user_id,
        "request_id": request.id,
        "type": "api_image_import",
        "status": "processing",
        "message": "",
        "input": {"image_id": image_id, "import_req": asked, "backend": [None]},
        **dict.fromkeys(("result", "expires_at", "deleted_at")),
        **dict.fromkeys(("created_at", "updated_at"), f"{state.stamp()}.000000"),
        "deleted": False,
        "_awaits": "download" if url else "",
    }
    state.image_tasks.add(task)
    if outcome is not None:
        state.later(finish_image_import, task, outcome, slow=False)
    return 202, None


def downloads(state: State) -> dict[str, str]:
    """The URL of each task that waits for one's data."""
    return {
        task["id"]: task["input"]["import_req"]["method"]["uri"]
        for task in state.image_tasks.where("_awaits", "download")
        if task["image_id"] in state.images.rows
    }


def end_download(state: State, task_id: str, content: Content | str) -> None:
    """`content` may be the reason why there is none."""
    if task_id not in downloads(state):
        return
    task = state.image_tasks[task_id]
    image = state.images[task["image_id"]]
    outcome: Row | str | None = content if isinstance(content, str) else data.flaw(image, content)
    if not outcome and isinstance(content, Content):
        state.storage.put("images", image["id"], content.file)
        outcome = content.fields(image["disk_format"])
    else:
        images.revise(state, image, {"_properties": images.properties(image) | {_FAILED: "file"}})
    state.image_tasks.update(task, _awaits="")
    finish_image_import(state, task, outcome or "")


@job
def finish_image_import(state: State, task: Row, outcome: Row | str) -> None:
    image = state.images.get(task["image_id"])
    if image is None:
        return
    held = images.properties(image)
    if isinstance(outcome, str):
        changes = {"status": "queued", "size": None}
        ending = {"status": "failure", "message": outcome}
    else:
        held |= outcome.get("_properties", {})
        changes, ending = outcome | {"status": "active"}, {"status": "success"}
    images.revise(state, image, changes | {"_properties": held})
    state.image_tasks.update(task, ending, updated_at=f"{state.stamp()}.000000")


def list_tasks(request: Request, image_id: str) -> Reply:
    images.find(request, image_id)
    tasks = [
        public(task)
        for task in request.state.image_tasks.where("image_id", image_id)
        if request.caller.owns(task)
    ]
    for task in tasks:
        task["owner"] = task.pop("project_id")
    return 200, {"tasks": tasks}
