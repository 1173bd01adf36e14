"""Regions, services and endpoints, and the catalog that they make.

An endpoint of the cloud's own is stored as a bare path, so it follows the cloud to a new address.
"""

import re

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, collection, rules
from heatproof.cloud.identity.accounts import FLAG
from heatproof.cloud.identity.collection import DESCRIPTION, Collection
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

INTERFACES = ("public", "internal", "admin")
_GAP = re.compile(r"[$%]\((\w*)\)s")
_REGION_ID = checks.nullable(checks.text(empty=False))


def _lineage(state: State, region_id: str | None) -> list[str]:
    found = []
    while region_id:
        found.append(region_id)
        region_id = accounts.find(state.regions, region_id)["parent_region_id"]
    return found


def _settle_region(state: State, row: Row, old: Row | None) -> None:
    row["description"] = row["description"] or ""
    if row["id"] in _lineage(state, row["parent_region_id"]):
        raise Refusal(400, f"The specified parent region {row['parent_region_id']} makes a circle.")


def _before_region_goes(state: State, row: Row) -> None:
    if any(row["id"] in _lineage(state, key) for key in state.endpoints.indexes["region_id"]):
        message = f"Unable to delete region {row['id']} because it or its child regions have"
        raise Refusal(403, f"{message} associated endpoints.")


def _settle_endpoint(state: State, row: Row, old: Row | None) -> None:
    if (legacy := row.pop("region", None)) and (old or not row["region_id"]):
        row["region_id"] = legacy
        if legacy not in state.regions.rows:
            REGIONS.add(state, {"id": legacy})
    for field, table in (("service_id", state.catalog_services), ("region_id", state.regions)):
        if row[field] is not None and row[field] not in table.rows:
            raise Refusal(400, f"Expecting to find endpoint {field} in endpoint.")
    if set(_GAP.findall(row["url"])) - {"project_id", "tenant_id", "user_id"}:
        raise Refusal(400, f"Cannot create an endpoint with an invalid URL: {row['url']}.")


def _whole_url(state: State, url: str) -> str:
    return state.base_url + url if url[0] == "/" else url


def _present_endpoint(request: Request, shown: Row) -> Row:
    return shown | {"url": _whole_url(request.state, shown["url"]), "region": shown["region_id"]}


REGIONS = Collection(
    "region",
    {"id": checks.TEXT, "description": DESCRIPTION, "parent_region_id": _REGION_ID},
    {"description": "", "parent_region_id": None},
    filters=("parent_region_id",),
    required=(),
    settle=_settle_region,
    before_delete=_before_region_goes,
)
SERVICES = Collection(
    "service",
    {"type": collection.name(255), "name": checks.OPTIONAL_TEXT}
    | {"description": DESCRIPTION, "enabled": FLAG},
    {"name": "", "enabled": True},
    filters=("type", "name"),
    required=("type",),
)
ENDPOINTS = Collection(
    "endpoint",
    {
        "interface": checks.one_of(*INTERFACES),
        "service_id": accounts.ID,
        "url": checks.text(225, pattern="^[a-zA-Z0-9+.-]+:.+"),
        "enabled": FLAG,
        **dict.fromkeys(("region_id", "region"), _REGION_ID),
    },
    {"region_id": None, "enabled": True},
    filters=("interface", "service_id", "region_id"),
    required=("interface", "service_id", "url"),
    settle=_settle_endpoint,
    present=_present_endpoint,
)


def of(state: State, token: Row) -> list[Row]:
    """A token without a project gets no endpoint that needs one."""

    def filling(gap: re.Match[str]) -> str:
        return str(token[gap[1].replace("tenant", "project")])

    def endpoints(service_id: str) -> list[Row]:
        return [
            {
                "id": row["id"],
                "interface": row["interface"],
                "url": _GAP.sub(filling, _whole_url(state, row["url"])),
                "region": row["region_id"],
                "region_id": row["region_id"],
            }
            for row in state.endpoints.where("service_id", service_id)
            if row["enabled"]
            and (token["project_id"] or all(map(filling, _GAP.finditer(row["url"]))))
        ]

    return [
        {"id": key, "type": row["type"], "name": row["name"], "endpoints": endpoints(key)}
        for key, row in state.catalog_services.rows.items()
        if row["enabled"]
    ]


def show(request: Request) -> Reply:
    rules.enforce(request, "get_auth_catalog")
    if not request.caller.project_id:
        raise Refusal(403, "A project-scoped token is required to produce a service catalog.")
    return 200, {"catalog": of(request.state, request.token), "links": {"self": request.url}}
