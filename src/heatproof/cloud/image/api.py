"""Glance's routes."""

from http import HTTPStatus

from heatproof.cloud.image import images
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Router, Service


def list_versions(request: Request) -> Reply:
    links = [{"rel": "self", "href": f"{request.state.base_url}/image/v2/"}]
    versions = [("v2.7", "CURRENT"), *((f"v2.{minor}", "SUPPORTED") for minor in range(6, -1, -1))]
    return 300, {"versions": [{"id": v, "status": s, "links": links} for v, s in versions]}


def _error_body(refusal: Refusal) -> Row:
    title = HTTPStatus(refusal.status).phrase
    message = f"{refusal.message}<br /><br />\n\n\n"
    return {"message": message, "code": f"{refusal.status} {title}", "title": title}


SERVICE = Service(
    "image",
    open_routes=Router([("GET", "/", list_versions)]),
    routes=Router(
        [
            ("GET", "/v2/images", images.index),
            ("POST", "/v2/images", images.create),
            ("GET", "/v2/images/{id}", images.show),
            ("PATCH", "/v2/images/{id}", images.update),
            ("DELETE", "/v2/images/{id}", images.delete),
            ("GET", "/v2/images/{id}/file", images.download),
            ("PUT", "/v2/images/{id}/file", images.upload),
            ("PUT", "/v2/images/{id}/tags/{tag}", images.add_tag),
            ("DELETE", "/v2/images/{id}/tags/{tag}", images.remove_tag),
        ]
    ),
    error_body=_error_body,
)
