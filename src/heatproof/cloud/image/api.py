"""Glance's routes. A handler that takes an image enforces its rule as it finds the image.

It is a Glance of one unnamed store, so an image has no `stores`, a field that some releases of
OpenTofu's provider take for a property and try to remove.
"""

from http import HTTPStatus

from heatproof.cloud import paging
from heatproof.cloud.image import data, imports, listing, members, records, rules, schemas
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request, Router, Service

_NEWEST = 12
_IMAGE = "/v2/images/{id}"
_METHODS = {"description": "Import methods available.", "type": "array", "value": imports.METHODS}


def _versions(request: Request) -> Row:
    links = [{"rel": "self", "href": f"{request.state.base_url}/image/v2/"}]
    return {
        "versions": [
            {"id": f"v2.{n}", "status": "CURRENT" if n == _NEWEST else "SUPPORTED", "links": links}
            for n in range(_NEWEST, -1, -1)
        ]
    }


def _error_body(refusal: Refusal) -> Row:
    title = HTTPStatus(refusal.status).phrase
    message = f"{refusal.message}<br /><br />\n\n\n"
    return {"message": message, "code": f"{refusal.status} {title}", "title": title}


SERVICE = Service(
    "image",
    open_routes=Router(
        [
            ("GET", "/", lambda request: (300, _versions(request))),
            ("GET", "/versions", lambda request: (200, _versions(request))),
        ]
    ),
    routes=Router(
        [
            ("GET", "/v2/images", listing.index, rules.LIST),
            ("POST", "/v2/images", records.create),
            ("GET", _IMAGE, records.show),
            ("PATCH", _IMAGE, records.update),
            ("DELETE", _IMAGE, records.delete),
            ("PUT", _IMAGE + "/tags/{tag}", records.add_tag),
            ("DELETE", _IMAGE + "/tags/{tag}", records.remove_tag),
            ("POST", _IMAGE + "/actions/deactivate", records.deactivate),
            ("POST", _IMAGE + "/actions/reactivate", records.reactivate),
            ("GET", _IMAGE + "/file", data.download),
            ("PUT", _IMAGE + "/file", data.upload),
            ("PUT", _IMAGE + "/stage", imports.stage),
            ("POST", _IMAGE + "/import", imports.start),
            ("GET", _IMAGE + "/tasks", imports.list_tasks),
            ("GET", _IMAGE + "/members", members.index),
            ("POST", _IMAGE + "/members", members.create),
            ("GET", _IMAGE + "/members/{member}", members.show),
            ("PUT", _IMAGE + "/members/{member}", members.update),
            ("DELETE", _IMAGE + "/members/{member}", members.delete),
            # Glance has no rule for these: any token may read them.
            ("GET", "/v2/schemas/{name}", schemas.show),
            ("GET", "/v2/info/import", lambda request: (200, {"import-methods": _METHODS})),
            ("GET", "/v2/info/usage", lambda request: (200, {"usage": {}})),
        ]
    ),
    error_body=_error_body,
    prepare=paging.refuse_empty_id,
)
