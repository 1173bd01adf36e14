"""What placement's handlers share: look-ups, generations and the checks of its schemas."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from heatproof.cloud import checks
from heatproof.cloud.checks import MAX_INT, Check
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

CONCURRENT_UPDATE = "placement.concurrent_update"
GENERATION = "resource_provider_generation"
NAME = checks.text(pattern=r"^[A-Z0-9_]+\Z")
CUSTOM_NAME = checks.text(pattern=r"^CUSTOM_[A-Z0-9_]+\Z")


def integer(lowest: int = -MAX_INT) -> Check:
    """Unlike the other services, placement takes no digits in a string."""
    in_range = checks.integer(lowest)

    def check(value: Any) -> Any:
        if type(value) is not int:
            raise checks.Invalid(f"{value!r} is not of type 'integer'")
        return in_range(value)

    return check


def uuid(value: Any) -> str:
    return str(UUID(checks.uuid(value)))


def mapping(key: Check, entry: Check, fewest: int = 0) -> Check:
    def check(value: Any) -> Row:
        if not isinstance(value, dict):
            raise checks.Invalid(f"{value!r} is not of type 'object'")
        if len(value) < fewest:
            raise checks.Invalid(f"{value!r} should be non-empty")
        return {key(name): entry(item) for name, item in value.items()}

    return check


def distinct(item: Check) -> Check:
    def check(value: Any) -> list[str]:
        items: list[str] = checks.array(item)(value)
        if len(set(items)) < len(items):
            raise checks.Invalid(f"{value!r} has non-unique elements")
        return items

    return check


def body(request: Request, check: Check) -> Any:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip()
    if media_type != "application/json":
        message = f"The media type {media_type or None} is not supported, use application/json"
        raise Refusal(415, message)
    try:
        return check(request.json_of(object, "Malformed JSON"))
    except (checks.Invalid, Refusal) as why:
        raise Refusal(400, f"JSON does not validate: {why}") from None


def only_parameters(request: Request, since: Mapping[str, int]) -> None:
    """`since` has the microversion that brought each parameter."""
    for name in request.query:
        if name not in since or request.version < since[name]:
            raise bad_query(f"Additional properties are not allowed ({name!r} was unexpected)")


def bad_query(why: str, code: str = "") -> Refusal:
    return Refusal(400, f"Invalid query string parameters: {why}", code)


def provider(request: Request, provider_id: str) -> Row:
    row = request.state.resource_providers.get(provider_id)
    if row is None:
        raise Refusal(404, f"No resource provider with uuid {provider_id} found")
    return row


def check_generation(row: Row, fields: Row) -> None:
    if fields[GENERATION] != row["generation"]:
        raise Refusal(409, "resource provider generation conflict", CONCURRENT_UPDATE)


def with_generation(row: Row, **members: Any) -> Row:
    return {**members, GENERATION: row["generation"]}


def locate(request: Request, path: str) -> None:
    request.reply_headers["Location"] = f"{request.state.base_url}/placement/{path}"
