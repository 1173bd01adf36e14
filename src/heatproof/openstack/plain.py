"""Replies that are not JSON objects: all of Swift's, and a secret's payload."""

import base64

from msgspec.structs import replace

from heatproof.model.requests import Outcome, Reply
from heatproof.openstack.replies import classify, one_line
from heatproof.openstack.transport import HttpResponse

# Other headers differ from one reply to the next, which would look like a change in the cloud.
_LASTING = (
    *("x-account-", "x-container-", "x-object-", "x-storage-", "x-versions-", "x-history-"),
    *("x-timestamp", "etag", "last-modified", "accept-ranges", "content-type"),
)


def classify_plain(response: HttpResponse, url: str, secret: str) -> Reply:
    """The body has `url`, `headers` in lower case, and `text`, in base64 if it `is_binary`."""
    status, transaction = response.status, one_line(response.header("x-trans-id"))
    if not 200 <= status < 300:
        reply = classify(response, needs_body=False, secret=secret)
        if status == 404 and transaction:  # Swift's names no object, and a proxy's has no such id.
            return Reply(Outcome.NOT_FOUND, status, None, "it could not be found", transaction)
        return replace(reply, request_id=reply.request_id or transaction)
    headers = {
        name.lower(): value.encode(errors="replace").decode()
        for name, value in response.headers.items()
        if name.lower().startswith(_LASTING) and name.isascii()
    }
    try:
        text, is_binary = response.body.decode(), False
    except UnicodeDecodeError:
        text, is_binary = base64.b64encode(response.body).decode(), True
    body = {"url": url.partition("?")[0], "headers": headers, "text": text, "is_binary": is_binary}
    return Reply(Outcome.OK, status, body, "", transaction)
