"""Glance's policy."""

from heatproof.cloud import policy

COMPLAINT = "You are not authorized to complete {} action."


def _rule(name: str, role: str = "member") -> policy.Rule:
    return policy.rule(name, role, COMPLAINT)


LIST = _rule("get_images", "reader")
GET = _rule("get_image", "reader")
ADD = _rule("add_image")
MODIFY = _rule("modify_image")
DELETE = _rule("delete_image")
UPLOAD = _rule("upload_image")
DOWNLOAD = _rule("download_image")
DEACTIVATE = _rule("deactivate")
REACTIVATE = _rule("reactivate")
LIST_MEMBERS = _rule("get_members", "reader")
GET_MEMBER = _rule("get_member", "reader")
ADD_MEMBER = _rule("add_member")
MODIFY_MEMBER = _rule("modify_member")
DELETE_MEMBER = _rule("delete_member")
FOR_VISIBILITY = {
    "public": _rule("publicize_image", "admin"),
    "community": _rule("communitize_image"),
}
