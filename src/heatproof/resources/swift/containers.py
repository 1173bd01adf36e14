"""Containers, and the buckets that are containers too."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, Mistakes, attributes
from heatproof.resources.comparing import Pair
from heatproof.resources.swift.base import META, READ, SLASH, WRITE, SwiftType, fetch, with_headers
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, List, Map, String

_ACCOUNT = "X-Account-Meta"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_REFERRER = re.compile(r"\.(?:r|ref|referr?er)\s*:\s*(-?)\s*(?:\*(?=.)\s*)?")
_KEY = re.compile("temp.url.key", re.IGNORECASE)
_WHERE = {
    "DomainName": Attribute(read=lambda row, body, _: urlsplit(body["url"]).hostname, follows=()),
    "WebsiteURL": Attribute(read=lambda row, body, _: body["url"], follows=()),
}
_HEADERS = Attribute("The container's headers.", lambda row, body, _: body["headers"])


def _header(name: str) -> Attribute:
    return Attribute(read=lambda row, body, _: body["headers"].get(name))


def _metadata(prefix: str, items: Json) -> dict[str, str]:
    """Swift's manual says that it turns `_` into `-`, and its web server drops such a header."""
    given = {str(key): value for key, value in (items or {}).items() if value is not None}
    return {
        prefix + key.lower().replace("_", "-"): str(value).strip() for key, value in given.items()
    }


def _acl(text: str) -> str:
    """As Swift will show it."""
    entries = filter(None, map(str.strip, text.split(",")))
    return ",".join(_REFERRER.sub(r".r:\1", each) if each[0] == "." else each for each in entries)


def _unsendable(property: str, items: Iterable[tuple[Json, Json]]) -> Mistakes:
    """Each item becomes an HTTP header."""
    for key, value in items:
        if isinstance(key, str) and not _HEADER_NAME.fullmatch(key):
            yield property, f"{key!r} cannot be part of a header's name; use letters, digits and -"
        elif isinstance(key, str) and key.lower().replace("_", "-").startswith("heatproof-"):
            yield property, f"{key!r} is reserved"
        elif isinstance(value, dict | list):
            yield property, f"the value of {key} has to be text"
        elif isinstance(value, str) and _CONTROL.search(value):
            yield property, f"the value of {key} cannot hold a line break or a control character"


def _items(value: Json) -> Iterable[tuple[Json, Json]]:
    return value.items() if isinstance(value, dict) else ()


class _Declared(SwiftType):
    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        each = {key: self.headers({key: value}, row) for key, value in row.properties.items()}
        return {
            key: Pair(want, {name: body["headers"].get(name, "") for name in want})
            for key, want in each.items()
            if want
        }


class Container(_Declared):
    name = "OS::Swift::Container"
    properties = {
        "name": String(doc="A container that has this name already is never taken over."),
        "X-Container-Read": String(on_change=UPDATE),
        "X-Container-Write": String(on_change=UPDATE),
        "X-Container-Meta": Map(default={}, on_change=UPDATE),
        _ACCOUNT: Map(default={}, on_change=UPDATE, doc="It is never removed from the account."),
        "PurgeOnDelete": Boolean(default=False, on_change=UPDATE),
    }
    attributes = attributes(
        **_WHERE,
        RootURL=Attribute(read=lambda row, body, _: body["url"].rpartition("/")[0], follows=()),
        ObjectCount=_header("x-container-object-count"),
        BytesUsed=_header("x-container-bytes-used"),
        HeadContainer=_HEADERS,
        show=_HEADERS,
    )
    set_after_create = (_ACCOUNT,)
    if_not_empty = "empty it, retain it, or set its PurgeOnDelete"

    def mistakes(self, properties: Properties) -> Mistakes:
        name = properties.get("name")
        if isinstance(name, str) and "/" in name:
            yield "name", SLASH
        for key in ("X-Container-Read", "X-Container-Write"):
            yield from _unsendable(key, [(key, properties.get(key))])
        for key in ("X-Container-Meta", _ACCOUNT):
            yield from _unsendable(key, _items(properties.get(key)))

    def secrets_among(self, given: Properties) -> Iterable[str]:
        return [key for key in ("X-Container-Meta", _ACCOUNT) if _KEY.search(str(given.get(key)))]

    def headers(self, properties: Properties, row: Object) -> dict[str, str]:
        given = {key.lower(): value for key, value in properties.items()}
        acls = {name: _acl(given[name]) for name in (READ, WRITE) if given.get(name)}
        return acls | _metadata(META, properties.get("X-Container-Meta"))

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        want = _metadata("x-account-meta-", row.properties.get(_ACCOUNT))
        if (write := super().update(row, body, world)) or not (want and _ACCOUNT in row.changed):
            return write
        shown = (fetch(world, "", format="json", limit="1") or {}).get("headers", {})
        have = {name: shown.get(name, "") for name in want}
        if have == want:
            return None
        before = _metadata("x-account-meta-", row.committed and row.committed.properties[_ACCOUNT])
        kept = [name for name in want if have[name] not in (want[name], before.get(name))]
        loses = f"the account keeps {', '.join(kept)}" if kept and not world.rolling_back else None
        request = with_headers("POST", "", want)
        return Write(request, "set the account's metadata", settles=(_ACCOUNT,), loses=loses)

    def purges(self, row: Object) -> bool:
        return bool(row.properties["PurgeOnDelete"])

    def delete_loses(self, row: Object) -> str | None:
        return "its objects are lost" if self.purges(row) else None


class Bucket(_Declared):
    name = "AWS::S3::Bucket"
    properties = {
        "AccessControl": String(
            on_change=UPDATE,
            allowed=(
                *("Private", "PublicRead", "PublicReadWrite", "AuthenticatedRead"),
                *("BucketOwnerRead", "BucketOwnerFullControl"),
            ),
            doc="`PublicReadWrite` lets any user of the cloud write. Swift lets nobody else.",
        ),
        "WebsiteConfiguration": Map(
            {"IndexDocument": String(), "ErrorDocument": String()}, on_change=UPDATE
        ),
        "Tags": List(
            Map({"Key": String(required=True), "Value": String(required=True)}), on_change=UPDATE
        ),
    }
    attributes = attributes(**_WHERE, show=_HEADERS)

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from _unsendable("Tags", _tags(properties))
        yield from _unsendable("WebsiteConfiguration", _items(properties.get(_WEBSITE)))

    def headers(self, properties: Properties, row: Object) -> dict[str, str]:
        site, access = properties.get(_WEBSITE) or {}, properties.get("AccessControl")
        pages = {"index": site.get("IndexDocument"), "error": site.get("ErrorDocument")}
        tags = _metadata(f"{META}s3-tag-", dict(_tags(properties)))
        acls = {READ: "", WRITE: "", **_GRANTS.get(access, {})} if access else {}
        return acls | _metadata(f"{META}web-", pages) | tags


_WEBSITE = "WebsiteConfiguration"
# The project's members need no ACL. A role in one stands for the project's users who have it.
_GRANTS = {
    "PublicRead": {READ: ".r:*"},
    "PublicReadWrite": {READ: ".r:*", WRITE: "*:*"},
    "AuthenticatedRead": {READ: "member,reader"},
}


def _tags(properties: Properties) -> list[tuple[Json, Json]]:
    tags = properties.get("Tags")
    known = [each for each in tags if isinstance(each, dict)] if isinstance(tags, list) else []
    return [(each["Key"], each["Value"]) for each in known]
