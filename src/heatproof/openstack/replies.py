"""What an HTTP response means. The status alone does not say, so the body is read too."""

import html
import re

import msgspec

from heatproof.model.requests import Outcome, Reply
from heatproof.model.values import Json
from heatproof.openstack.transport import HttpResponse

MESSAGE_LIMIT = 500
RETRY_AFTER_LIMIT_S = 60.0
_TEXT_LIMIT = 8192  # An error text can be megabytes long; only its start is read.
_GARBLED = object()

# The first rule whose status and pattern match decides. Patterns see "<error type> <message>".
_RULES = [
    (statuses, re.compile(pattern, re.IGNORECASE), outcome)
    for statuses, pattern, outcome in [
        (
            (400, 403, 409, 413),
            r"^(OverQuota|overLimit) |quota exceeded|exceeds? .{0,40}quota|(Limit|Quota)Exceeded"
            r"|Maximum number of .{0,60}exceeded|Quota has been met|Quota reached for",
            Outcome.OVER_QUOTA,
        ),
        ((409,), r"while it is in (vm_state building|task_state (?!None))", Outcome.BUSY),
        ((409,), r"is not ready|PENDING_[A-Z]+|is immutable and cannot be", Outcome.BUSY),
        ((409,), r"while it is in \w+_state|is locked|is in an invalid state", Outcome.REFUSED),
        (
            (400,),
            r"already attached|overlaps with another subnet|already has a port on subnet"
            r"|Cidr \S+ of subnet \S+ overlaps",
            Outcome.CONFLICT,
        ),
        ((400,), r"(status is:?|currently( in)?) '?error", Outcome.REFUSED),
        ((400,), r"Invalid (volume|snapshot|input received).*status must be", Outcome.BUSY),
        ((404,), r"No resource provider with uuid", Outcome.NOT_FOUND),
        # What every service says of a route that it lacks. A missing object is named instead.
        ((404,), r"^\w* The resource could not be found\b", Outcome.REFUSED),
    ]
]
_BY_STATUS = {
    403: Outcome.FORBIDDEN,
    404: Outcome.NOT_FOUND,
    408: Outcome.LOST,
    409: Outcome.CONFLICT,
    412: Outcome.CONFLICT,
    429: Outcome.UNAVAILABLE,
    498: Outcome.UNAVAILABLE,
    500: Outcome.ERROR,
    501: Outcome.REFUSED,
}
_NAMES_A_MISSING_OBJECT = re.compile(
    r"(could not|n't|cannot) (be found|find)|no image found|is not attached"
    r"|\w not found (for|on|in|with)|does not exist|[0-9a-f]{12} not found"
    r"|(secret|container|order) not found|id is invalid|doesn't exist|has no payload",
    re.IGNORECASE,
)
_SERVICE_404 = re.compile(r"itemNotFound|\w+NotFound\w*|\w+_not_found")


def classify(
    response: HttpResponse,
    *,
    needs_body: bool,
    secret: str = "",
    bare_list: str = "",
    is_known: bool = True,
) -> Reply:
    """`needs_body`: a success without a JSON object is no answer. `secret` is never quoted.

    `bare_list` is the name to put a list under, for a service that gives its lists none.
    A plug-in's service is not `is_known`: nothing is known of how it words a missing object.
    """
    status = response.status
    request_id = one_line(response.header("x-openstack-request-id"))
    body = _decode(response.body)
    if 200 <= status < 300:
        if bare_list and isinstance(body, list):
            body = {bare_list: body}
        if body is _GARBLED and response.body.startswith(b"202 Accepted"):
            body = None  # WebOb's stock page, which older services send for "no body".
        if isinstance(body, dict) or (body is not _GARBLED and (status == 204 or not needs_body)):
            return Reply(Outcome.OK, status, body, "", request_id)
        message = f"the reply (HTTP {status}) was cut short or is not JSON"
        return Reply(Outcome.LOST, status, None, message, request_id)

    if body is _GARBLED:
        body = None
    kind, text = _explanation(body, response.body)
    message = one_line(text.replace(secret, "***") if secret else text) or f"HTTP {status}"
    outcome = _outcome(status, kind, message)
    says_why = isinstance(body, dict) and body and "route" not in message.lower()
    if status == 404 and outcome is Outcome.UNAVAILABLE and says_why and not is_known:
        outcome = Outcome.NOT_FOUND
    if status == 404 and outcome is not Outcome.NOT_FOUND:
        message = one_line(f"the cloud has no such route (HTTP 404): {message}")
    elif 300 <= status < 400:
        message = f"the cloud answered with a redirect (HTTP {status}), which was not followed"
    passes = outcome in (Outcome.UNAVAILABLE, Outcome.LOST, Outcome.BUSY)
    retry_after_s = _retry_after_s(response) if passes else None
    return Reply(outcome, status, body, message, request_id, retry_after_s)


def one_line(text: str) -> str:
    """Text that is safe to store and to print: short, and without control characters."""
    text = text[:_TEXT_LIMIT]
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    text = " ".join(text.split())
    return text if len(text) <= MESSAGE_LIMIT else text[: MESSAGE_LIMIT - 3] + "..."


def _outcome(status: int, kind: str, message: str) -> Outcome:
    text = f"{kind} {message}"
    for statuses, pattern, outcome in _RULES:
        if status in statuses and pattern.search(text):
            return outcome
    if status == 404 and not _is_from_the_service(kind, message):
        # A proxy with no backend answers 404. Taking that for "deleted" would leak the object.
        return Outcome.UNAVAILABLE
    return _BY_STATUS.get(status, Outcome.LOST if status >= 500 else Outcome.REFUSED)


def _is_from_the_service(kind: str, message: str) -> bool:
    if _SERVICE_404.fullmatch(kind):
        return True
    if kind == "wsme" and " not found" in message:  # Aodh and Octavia.
        return True
    if kind == "page":  # Older Glance answers with a page, whatever is asked for.
        return "No image found with ID" in message
    return bool(_NAMES_A_MISSING_OBJECT.search(message))


def _decode(raw: bytes) -> Json:
    if not raw or raw.isspace():
        return None
    try:
        return msgspec.json.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _GARBLED


def _explanation(body: Json, raw: bytes) -> tuple[str, str]:
    """The error's type and text, from whichever envelope the service uses."""
    if not isinstance(body, dict):
        return "page", _without_markup(raw[:_TEXT_LIMIT].decode(errors="replace"))
    kind, fault = "", body
    if len(body) == 1:
        [(key, inner)] = body.items()
        if isinstance(inner, list) and inner:
            inner = inner[0]
        if isinstance(inner, dict):
            kind, fault = key, inner
        elif isinstance(inner, str):
            return key, inner
    if isinstance(fault.get("type"), str):
        kind = fault["type"][:100]
    if isinstance(listed := fault.get("errors"), dict) and listed.get("errors"):  # Designate's.
        return kind, _explanation({"errors": listed["errors"]}, raw)[1]
    if "faultcode" in fault:
        kind = "wsme"
    for field in ("message", "faultstring", "detail", "description", "title"):
        if isinstance(text := fault.get(field), str) and text:
            return kind, text.replace("<br />", " ")
    return kind, ""


def _without_markup(page: str) -> str:
    return html.unescape(re.sub(r"(?is)<(head|style|script)\b.*?</\1>|<[^<>]*>", " ", page))


def _retry_after_s(response: HttpResponse) -> float | None:
    value = response.header("retry-after").strip()
    if not value:
        return None
    try:
        seconds = float(value)
    except ValueError:
        from email.utils import parsedate_to_datetime

        try:  # A date is measured against the server's own clock.
            wait = parsedate_to_datetime(value) - parsedate_to_datetime(response.header("date"))
        except (TypeError, ValueError):
            return None
        seconds = wait.total_seconds()
    return min(seconds, RETRY_AFTER_LIMIT_S) if seconds >= 0 else None
