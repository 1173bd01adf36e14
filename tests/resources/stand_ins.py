"""Mocks of the two calls that the local cloud does not serve: segments, and fetching an image."""

import json
import re
from itertools import count
from urllib.parse import parse_qsl

from heatproof.cloud.web import Response


def add_stand_ins(world):
    """Returns the table of segments."""
    real, segments, numbers = world.cloud.handle, {}, count(1)

    def handle(method, url, headers, body):
        path, _, query = url.partition("?")
        if match := re.fullmatch(r"/network/v2.0/segments/?(.*)", path):
            fields = json.loads(body)["segment"] if body else dict(parse_qsl(query))
            status, reply = segment(method, match[1], fields)
            return Response(status, {}, json.dumps(reply).encode() if reply else b"")
        if path.endswith("/import") and json.loads(body)["method"]["name"] == "web-download":
            binary = headers | {"Content-Type": "application/octet-stream"}
            real("PUT", path.removesuffix("import") + "stage", binary, bytes(512))
            body = b'{"method": {"name": "glance-direct"}}'
        return real(method, url, headers, body)

    def segment(method, id, fields):
        if method == "POST":
            key = ("network_type", "physical_network", "segmentation_id")
            if any(all(row.get(k) == fields.get(k) for k in key) for row in segments.values()):
                return 409, {"NeutronError": {"type": "SegmentInUse", "message": "It is in use."}}
            id = f"{next(numbers):032x}"
            segments[id] = {"id": id, "physical_network": None, "description": "", **fields}
        elif not id:
            return 200, {"segments": [r for r in segments.values() if fields.items() <= r.items()]}
        elif id not in segments:
            return 404, {"NeutronError": {"type": "SegmentNotFound", "message": "It is not there."}}
        elif method == "DELETE":
            del segments[id]
            return 204, None
        elif method == "PUT":
            segments[id] |= fields
        return 200, {"segment": segments[id]}

    world.cloud.handle = handle
    return segments
