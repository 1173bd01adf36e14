"""The calls that every kind of resource answers. A nested kind's get its container's id first."""

from collections.abc import Callable, Iterator
from functools import partial

from heatproof.cloud.checks import Invalid
from heatproof.cloud.network import access, listing, security_groups
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.collection import Collection, revise
from heatproof.cloud.network.errors import forbidden, invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal, Reply, Request, Route

MOST_TAGS = 50

# Takes the object and the request's body. Returns the reply's body, or None for the object.
Action = Callable[[State, Caller, Row, Row], Row | None]


def body_of(request: Request) -> Row:
    return request.json("Body contains invalid data")


def _shown(kind: Collection, request: Request, row: Row) -> Row:
    view = kind.render(request.state, request.caller, row)
    return listing.only_fields(request, access.censored(request, kind, row, view))


def _container(kind: Collection, request: Request, container_id: str) -> Row:
    assert kind.container
    return kind.container.find(request.state, request.caller, container_id)


def _find(kind: Collection, request: Request, *ids: str) -> Row:
    row = kind.table(request.state).get(ids[-1])
    if kind.is_nested:
        _container(kind, request, ids[0])
    if row is None or (kind.is_nested and row[kind.link] != ids[0]):
        raise kind.not_found(ids[-1])
    if not kind.sees(request.state, request.caller, row):
        raise kind.not_found(ids[-1])
    return row


def _check_revision(kind: Collection, request: Request, row: Row) -> None:
    if "revision_number" not in kind.standard:
        return
    for condition in request.headers.get("if-match", "").split(","):
        name, _, expected = condition.strip(' "').partition("=")
        if name == "revision_number" and a.integer(expected) != row[name]:
            message = f"Constrained to {expected}, but current revision is {row[name]}"
            raise Refusal(412, message, "RevisionNumberConstraintFailed")


def _writable(kind: Collection, request: Request, rule: str, *ids: str) -> Row:
    row = _find(kind, request, *ids)
    access.enforce_on(request, kind, row, rule, {})
    _check_revision(kind, request, row)
    return row


def index(kind: Collection, request: Request, *ids: str) -> Reply:
    if kind is security_groups.SECURITY_GROUPS:
        security_groups.before_listing(request.state, request.caller, request.query)
    within = {kind.link: [_container(kind, request, ids[0])["id"]]} if ids else {}
    return listing.index(kind, request, within)


def show(kind: Collection, request: Request, *ids: str) -> Reply:
    row = access.readable(request, kind, _find(kind, request, *ids)["id"])
    return 200, {kind.name: _shown(kind, request, row)}


def _creation_fields(kind: Collection, request: Request, body: Row, *ids: str) -> Row:
    fields = kind.creation_fields(request.caller, body)
    if kind.container:
        container = _container(kind, request, ids[0] if ids else fields[kind.link])
        if kind.is_nested:
            fields |= {kind.link: container["id"], "project_id": container["project_id"]}
        # A port is a guest on its network. Anything else changes what it is added to.
        if kind.name != "port" and not request.caller.owns(container):
            raise forbidden(kind.rule("create"))
    for rule in kind.rules("create", fields):
        access.enforce(request, rule, fields, kind)
    return fields


def create(kind: Collection, request: Request, *ids: str) -> Reply:
    body = body_of(request)
    is_bulk = kind.plural in body
    items = body[kind.plural] if is_bulk else [a.member(kind.name, body)]
    if not items or not isinstance(items, list):
        raise Refusal(400, "Resources required")
    batch = []
    for item in items:
        is_wrapped = is_bulk and isinstance(item, dict) and kind.name in item
        given = a.member(kind.name, item if is_wrapped else {kind.name: item})
        batch.append(_creation_fields(kind, request, given, *ids))
    if kind is security_groups.RULES:
        security_groups.check_bulk(batch)
    rows = [kind.add(request.state, request.caller, fields) for fields in batch]
    views = [_shown(kind, request, row) for row in rows]
    return 201, {kind.plural: views} if is_bulk else {kind.name: views[0]}


def update(kind: Collection, request: Request, *ids: str) -> Reply:
    changes = kind.changed_fields(a.member(kind.name, body_of(request)))
    row = _find(kind, request, *ids)
    for rule in kind.rules("update", changes):
        access.enforce_on(request, kind, row, rule, changes if ":" in rule else {})
    _check_revision(kind, request, row)
    kind.change(request.state, request.caller, row, changes)
    return 200, {kind.name: _shown(kind, request, row)}


def delete(kind: Collection, request: Request, *ids: str) -> Reply:
    row = _writable(kind, request, kind.rule("delete"), *ids)
    kind.remove(request.state, request.caller, row)
    return 204, None


def act(kind: Collection, name: str, action: Action, request: Request, row_id: str) -> Reply:
    row = _writable(kind, request, name, row_id)
    body = body_of(request) if request.method == "PUT" else {}
    reply = action(request.state, request.caller, row, body)
    return 200, reply or {kind.name: _shown(kind, request, row)}


def show_tags(kind: Collection, request: Request, row_id: str) -> Reply:
    row = access.readable(request, kind, row_id)
    access.enforce(request, f"{kind.rule('get')}:tags", row, kind)
    return 200, {"tags": row["tags"]}


def _check_held(tag: str, held: list[str]) -> None:
    if tag not in held:
        raise Refusal(404, f"Tag {tag} could not be found.", "TagNotFound")


def show_tag(kind: Collection, request: Request, row_id: str, tag: str) -> Reply:
    _check_held(tag, show_tags(kind, request, row_id)[1]["tags"])
    return 204, None


def _tags(value: object) -> list[str]:
    if value is None:
        raise invalid_input("Invalid tags body")
    try:
        return list(a.items(a.string)(value))
    except Invalid as why:
        raise invalid_input(str(why)) from None


def _set_tags(state: State, row: Row, tags: list[str]) -> None:
    tags = sorted(set(tags))
    if len(tags) > MOST_TAGS:
        raise invalid_input(f"The number of tags exceed the per-resource limit of {MOST_TAGS}")
    if tags != row["tags"]:
        revise(state, row, {"tags": tags})


def write_tags(kind: Collection, request: Request, row_id: str) -> Reply:
    """PUT replaces them, and POST adds to them."""
    adds = request.method == "POST"
    tags = _tags(body_of(request).get("tags"))
    row = _writable(kind, request, f"{kind.rule('create' if adds else 'update')}:tags", row_id)
    _set_tags(request.state, row, tags + row["tags"] if adds else tags)
    return 200, {"tags": tags}


def add_tag(kind: Collection, request: Request, row_id: str, tag: str) -> Reply:
    row = _writable(kind, request, f"{kind.rule('update')}:tags", row_id)
    _set_tags(request.state, row, row["tags"] + _tags([tag]))
    return 201, None


def remove_tags(kind: Collection, request: Request, row_id: str, tag: str | None = None) -> Reply:
    row = _writable(kind, request, f"{kind.rule('delete')}:tags", row_id)
    if tag:
        _check_held(tag, row["tags"])
    _set_tags(request.state, row, [other for other in row["tags"] if tag and other != tag])
    return 204, None


def routes(kind: Collection, path: str, **actions: Action) -> Iterator[Route]:
    """Each handler enforces the kind's rules. An action has a rule of its own name."""
    access.declare_all(kind)
    path = f"/v2.0{path}"
    yield "GET", path, partial(index, kind)
    yield "POST", path, partial(create, kind)
    path += "/{id}"
    yield "GET", path, partial(show, kind)
    yield "DELETE", path, partial(delete, kind)
    if kind.update:
        yield "PUT", path, partial(update, kind)
    for name, action in actions.items():
        method, role = ("GET", "reader") if name.startswith("get_") else ("PUT", kind.writer)
        yield method, f"{path}/{name}", partial(act, kind, access.declare(name, role), action)
    if kind.update and "tags" in kind.standard:
        yield "GET", f"{path}/tags", partial(show_tags, kind)
        yield "PUT", f"{path}/tags", partial(write_tags, kind)
        yield "POST", f"{path}/tags", partial(write_tags, kind)
        yield "DELETE", f"{path}/tags", partial(remove_tags, kind)
        yield "GET", path + "/tags/{tag}", partial(show_tag, kind)
        yield "PUT", path + "/tags/{tag}", partial(add_tag, kind)
        yield "DELETE", path + "/tags/{tag}", partial(remove_tags, kind)
