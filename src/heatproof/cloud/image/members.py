"""Sharing. The owner offers an image to a project, and only that project may answer."""

from heatproof.cloud import checks
from heatproof.cloud.image import fields, images, rules
from heatproof.cloud.policy import Rule
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request


def _shared(request: Request, image_id: str, rule: Rule, *, own: bool = False) -> Row:
    image = (images.find_own if own else images.find)(request, image_id, rule)
    if image["visibility"] != "shared":
        raise Refusal(404 if rule is rules.GET_MEMBER else 403, "Only shared images have members.")
    return image


def _visible(request: Request, image: Row) -> Row:
    caller = request.caller
    return {
        member_id: member
        for member_id, member in images.members(image).items()
        if images.owns(caller, image) or member_id == caller.project_id
    }


def _find(request: Request, image: Row, member_id: str) -> Row:
    member: Row | None = _visible(request, image).get(member_id)
    if member is None:
        raise Refusal(404, f"{member_id} is not a member of image {image['id']}.")
    return member


def _store(request: Request, image: Row, member: Row, status: str) -> Reply:
    member = member | {"status": status, "updated_at": f"{request.state.stamp()}Z"}
    members = images.members(image) | {member["member_id"]: member}
    fields.require_room("members", members)
    request.state.images.update(image, _members=members)
    return 200, member


def index(request: Request, image_id: str) -> Reply:
    members = _visible(request, _shared(request, image_id, rules.LIST_MEMBERS))
    return 200, {"members": list(members.values()), "schema": "/v2/schemas/members"}


def show(request: Request, image_id: str, member_id: str) -> Reply:
    return 200, _find(request, _shared(request, image_id, rules.GET_MEMBER), member_id)


def create(request: Request, image_id: str) -> Reply:
    member_id = checks.member(request.json(), "member", checks.text(empty=False))
    image = _shared(request, image_id, rules.ADD_MEMBER, own=True)
    if member_id in images.members(image):
        raise Refusal(409, f"{member_id} is a member of image {image_id} already.")
    member = {"member_id": member_id, "image_id": image_id, "schema": "/v2/schemas/member"}
    return _store(request, image, member | {"created_at": f"{request.state.stamp()}Z"}, "pending")


def update(request: Request, image_id: str, member_id: str) -> Reply:
    status = checks.member(request.json(), "status", checks.one_of(*fields.ANSWERS))
    image = _shared(request, image_id, rules.MODIFY_MEMBER)
    member = _find(request, image, member_id)
    if not request.caller.owns({"project_id": member_id}):
        raise images.forbidden(rules.MODIFY_MEMBER)
    return _store(request, image, member, status)


def delete(request: Request, image_id: str, member_id: str) -> Reply:
    image = _shared(request, image_id, rules.DELETE_MEMBER, own=True)
    _find(request, image, member_id)
    kept = {other: each for other, each in images.members(image).items() if other != member_id}
    request.state.images.update(image, _members=kept)
    return 204, None
