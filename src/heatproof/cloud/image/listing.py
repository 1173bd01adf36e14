"""GET /images. A filter whose name is not a field's is a filter on a property."""

import csv
import operator
from collections.abc import Callable
from urllib.parse import urlencode

from heatproof.cloud import checks, paging
from heatproof.cloud.image import fields, images, rules
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

Test = Callable[[Row], bool]

_PAGE = 25
_SORT_KEYS = ("name", "status", *fields.FORMATS, "size", "id", "created_at", "updated_at")
_NOT_FILTERS = ("limit", "marker", "sort", "sort_key", "sort_dir", "member_status")
_NUMBERS = ("size", "virtual_size", "min_ram", "min_disk")
_BOUNDS = {"min": operator.ge, "max": operator.le}


def _one_of(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise Refusal(400, f"Invalid value '{value}' for '{name}'. Use {', '.join(choices)}.")
    return value


def _choices(value: str) -> list[str]:
    """`a`, `eq:a` or `in:a,"b,c"`."""
    how, colon, rest = value.partition(":")
    if not colon or paging.moment(value):
        return [value]
    if how == "eq":
        return [rest]
    if how != "in":
        raise Refusal(400, f"Unable to filter by unknown operator '{how}'.")
    try:
        return next(csv.reader([rest], escapechar="\\", strict=True))
    except csv.Error:
        raise Refusal(400, f"Invalid filter value {rest}. Check its quotes.") from None


def _test(name: str, value: str) -> Test:
    field, _, bound = name.rpartition("_")
    if name in ("created_at", "updated_at"):
        return paging.time_test(name, f"eq:{value}" if paging.moment(value) else value)
    if field in _NUMBERS and bound in _BOUNDS:
        if (number := checks.whole_number(value)) is None:
            raise Refusal(400, "Unable to filter on a range with a non-numeric value.")
        return lambda view: view[field] is not None and _BOUNDS[bound](view[field], number)
    if name in ("os_hidden", "protected"):
        flag = _one_of(name, value.lower() if name == "os_hidden" else value, "true", "false")
        return lambda view: view[name] is (flag == "true")
    if name == "visibility":
        wanted = _one_of(name, value or "all", *fields.VISIBILITIES, "all")
        return lambda view: wanted in ("all", view[name])
    if name == "changes-since":
        raise Refusal(400, 'The "changes-since" filter is no longer available on v2.')
    choices = _choices(value) if name in ("name", "id", "status", *fields.FORMATS) else [value]
    return lambda view: view.get(name) is not None and str(view[name]) in choices


def _is_offered(request: Request, image: Row, answer: str) -> bool:
    """Other projects' community images are listed only when asked for."""
    caller = request.caller
    if image["visibility"] == "community" and image["owner"] != caller.project_id:
        return bool(request.param("visibility"))
    if image["visibility"] == "public" or images.owns(caller, image):
        return True
    given = images.membership(caller, image)
    return given is not None and answer in ("all", given)


def _check_order(request: Request) -> None:
    keys, directions = (len(request.query.get(name, ())) for name in ("sort_key", "sort_dir"))
    if directions > 1 and directions != keys:
        raise Refusal(400, "Number of sort dirs does not match the number of sort keys")


def index(request: Request) -> Reply:
    state, query = request.state, {"os_hidden": ["false"], **request.query}
    _check_order(request)
    answer = request.param("member_status") or "accepted"
    _one_of("member_status", answer, *fields.ANSWERS, "all")
    tags = [tag.strip() for tag in query.pop("tag", ())]
    tests = [_test(name, query[name][-1]) for name in query if name not in _NOT_FILTERS]

    def is_listed(image: Row) -> bool:
        if not (_is_offered(request, image, answer) and all(tag in image["tags"] for tag in tags)):
            return False
        view = images.view(image)
        return all(test(view) for test in tests) and request.allows(
            rules.GET, images.target(request, image)
        )

    def marked(marker: str) -> Row:
        if image := images.get(state, request.caller, marker):
            return image
        raise Refusal(400, f"No image found with ID {marker}")

    found = filter(is_listed, state.images.rows.values())
    page, following = paging.strict_page(request, found, marked, _SORT_KEYS, _PAGE)
    first = urlencode({k: v for k, v in request.query.items() if k != "marker"}, doseq=True)
    body = {
        "images": [images.view(image) for image in page],
        "first": f"/v2/images?{first}" if first else "/v2/images",
        "schema": "/v2/schemas/images",
    }
    return 200, {**body, "next": f"/v2/images?{following}"} if following else body
