"""Flavors. All are public."""

from heatproof.cloud import checks, paging
from heatproof.cloud.compute.common import NAME, links_of
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_EPHEMERAL = "OS-FLV-EXT-DATA:ephemeral"
_IS_PUBLIC = "os-flavor-access:is_public"
_FLAVOR = checks.record(
    {
        "id": checks.nullable(lambda value: checks.TEXT(str(value))),
        "name": NAME,
        **dict.fromkeys(("ram", "vcpus"), checks.integer(1)),
        **dict.fromkeys(("disk", "swap", _EPHEMERAL), checks.integer()),
        "description": checks.OPTIONAL_TEXT,
        "rxtx_factor": lambda value: 1.0,
        _IS_PUBLIC: checks.boolean,
    },
    required=["name", "ram", "vcpus", "disk"],
)


def add(state: State, fields: Row) -> Row:
    defaults = {"swap": 0, _EPHEMERAL: 0, "OS-FLV-DISABLED:disabled": False, _IS_PUBLIC: True}
    return state.flavors.add({**defaults, "rxtx_factor": 1.0, "description": None, **fields})


def find(state: State, flavor_id: str, status: int = 404) -> Row:
    flavor = state.flavors.get(flavor_id)
    if flavor is None:
        raise Refusal(status, f"Flavor {flavor_id} could not be found.")
    return flavor


def _specs(flavor: Row) -> Row:
    """They are kept and shown, and change nothing."""
    return dict(flavor.get("_extra_specs", ()))


def embedded(flavor: Row) -> Row:
    """The copy that a server keeps."""
    sizes = {name: flavor[name] for name in ("vcpus", "ram", "disk", "swap")}
    named = {"original_name": flavor["name"], "ephemeral": flavor[_EPHEMERAL]}
    return {"flavor_id": flavor["id"], "flavor": sizes | named | {"extra_specs": _specs(flavor)}}


def _view(request: Request, flavor: Row) -> Row:
    view = {**public(flavor), "links": links_of(request, f"flavors/{flavor['id']}")}
    if request.version < 55:
        del view["description"]
    if request.version >= 61:
        view["extra_specs"] = _specs(flavor)
    if request.version < 75:
        view["swap"] = view["swap"] or ""
    return view


def detail(request: Request) -> Reply:
    state = request.state
    ram, disk = (paging.number_param(request, name, 0) for name in ("minRam", "minDisk"))
    rows = [row for row in state.flavors.rows.values() if row["ram"] >= ram and row["disk"] >= disk]
    request.query.setdefault("sort_key", ["id"])
    request.query.setdefault("sort_dir", ["asc"])
    page, following = paging.newest_first(request, rows, lambda marker: find(state, marker, 400))
    return 200, paging.listing(request, "flavors", [_view(request, row) for row in page], following)


def index(request: Request) -> Reply:
    status, body = detail(request)
    shown = ("id", "name", "links", "description")
    body["flavors"] = [{k: view[k] for k in shown if k in view} for view in body["flavors"]]
    return status, body


def show(request: Request, flavor_id: str) -> Reply:
    return 200, {"flavor": _view(request, find(request.state, flavor_id))}


def show_extra_specs(request: Request, flavor_id: str) -> Reply:
    return 200, {"extra_specs": _specs(find(request.state, flavor_id))}


def set_extra_specs(request: Request, flavor_id: str) -> Reply:
    request.require_admin("os_compute_api:os-flavor-extra-specs:create")
    given = checks.member(request.json(), "extra_specs", checks.metadata)
    flavor = find(request.state, flavor_id)
    request.state.flavors.update(flavor, _extra_specs=_specs(flavor) | given)
    return 200, {"extra_specs": given}


def delete_extra_spec(request: Request, flavor_id: str, key: str) -> Reply:
    request.require_admin("os_compute_api:os-flavor-extra-specs:delete")
    flavor = find(request.state, flavor_id)
    specs = _specs(flavor)
    if specs.pop(key, None) is None:
        raise Refusal(404, f"Flavor {flavor_id} has no extra specs with key {key}.")
    request.state.flavors.update(flavor, _extra_specs=specs)
    return 200, None


def create(request: Request) -> Reply:
    state = request.state
    request.require_admin("os_compute_api:os-flavor-manage:create")
    fields = checks.member(request.json(), "flavor", _FLAVOR)
    if fields.get(_IS_PUBLIC) is False:
        raise not_implemented("private flavors")
    fields["id"] = fields.get("id") or state.uuid()
    for name, label in (("id", "ID"), ("name", "name")):
        if any(row[name] == fields[name] for row in state.flavors.rows.values()):
            raise Refusal(409, f"Flavor with {label} {fields[name]} already exists.")
    return 200, {"flavor": _view(request, add(state, fields))}


def delete(request: Request, flavor_id: str) -> Reply:
    request.require_admin("os_compute_api:os-flavor-manage:delete")
    request.state.flavors.remove(find(request.state, flavor_id))
    return 202, None
