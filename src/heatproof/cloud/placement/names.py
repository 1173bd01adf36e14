"""Traits and resource classes. The standard ones are the same everywhere, and have no rows."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from heatproof.cloud import checks
from heatproof.cloud.placement import common
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Refusal, Reply, Request

STANDARD_CLASSES = (
    *("VCPU", "MEMORY_MB", "DISK_GB", "PCI_DEVICE", "SRIOV_NET_VF", "NUMA_SOCKET", "NUMA_CORE"),
    *("NUMA_THREAD", "NUMA_MEMORY_MB", "IPV4_ADDRESS", "VGPU", "VGPU_DISPLAY_HEAD"),
    *("NET_BW_EGR_KILOBIT_PER_SEC", "NET_BW_IGR_KILOBIT_PER_SEC", "PCPU"),
    *("MEM_ENCRYPTION_CONTEXT", "FPGA", "PGPU", "NET_PACKET_RATE_KILOPACKET_PER_SEC"),
    *("NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC", "NET_PACKET_RATE_IGR_KILOPACKET_PER_SEC"),
)
_CLASS = checks.record({"name": common.CUSTOM_NAME}, ["name"])


@cache
def _standard_traits() -> dict[str, None]:
    lines = (files("heatproof.cloud.placement") / "standard_traits.txt").read_text().splitlines()
    groups = (line.split() for line in lines if not line.startswith("#"))
    return dict.fromkeys(f"{prefix}_{ending}" for prefix, *endings in groups for ending in endings)


def check_traits(state: State, names: Iterable[str], status: int = 400) -> None:
    for name in names:
        if name not in _standard_traits() and name not in state.custom_traits.rows:
            raise Refusal(status, f"No such trait(s): {name}.")


def check_classes(state: State, names: Iterable[str], status: int = 400) -> None:
    for name in names:
        if name not in STANDARD_CLASSES and name not in state.custom_resource_classes.rows:
            raise Refusal(status, f"No such resource class {name}.")


def _ensure(request: Request, table: Table, name: str) -> Reply:
    checks.checked("name", name, common.CUSTOM_NAME)
    common.locate(request, f"{table.kind.removeprefix('custom_')}/{name}")
    if name in table.rows:
        return 204, None
    table.add({"id": name})
    return 201, None


def _remove(state: State, table: Table, name: str, what: str, field: str) -> Reply:
    if name not in table.rows:
        raise Refusal(400, f"Cannot delete standard {what} {name}.")
    if any(name in row[field] for row in state.resource_providers.rows.values()):
        raise Refusal(409, f"The {what} {name} is in use by a resource provider.")
    table.remove(table[name])
    return 204, None


# Traits


def list_traits(request: Request) -> Reply:
    state = request.state
    common.only_parameters(request, {"name": 6, "associated": 6})
    names = [*_standard_traits(), *state.custom_traits.rows]
    if (wanted := request.param("name")) is not None:
        how, colon, value = wanted.partition(":")
        if not colon:
            raise Refusal(400, "Badly formatted name parameter. Use in:A,B or startswith:A.")
        if how == "in":
            names = [name for name in names if name in value.split(",")]
        elif how == "startswith":
            names = [name for name in names if name.startswith(value)]
    if (associated := request.param("associated")) is not None:
        if associated.lower() not in ("true", "false"):
            raise Refusal(400, 'The query parameter "associated" only accepts "true" or "false"')
        used = {name for row in state.resource_providers.rows.values() for name in row["traits"]}
        names = [name for name in names if (name in used) == (associated.lower() == "true")]
    return 200, {"traits": names}


def show_trait(request: Request, name: str) -> Reply:
    check_traits(request.state, [name], 404)
    return 204, None


def put_trait(request: Request, name: str) -> Reply:
    return _ensure(request, request.state.custom_traits, name)


def delete_trait(request: Request, name: str) -> Reply:
    check_traits(request.state, [name], 404)
    return _remove(request.state, request.state.custom_traits, name, "trait", "traits")


# Resource classes


def _view(name: str) -> Row:
    return {"name": name, "links": [{"rel": "self", "href": f"/placement/resource_classes/{name}"}]}


def list_classes(request: Request) -> Reply:
    names = [*STANDARD_CLASSES, *request.state.custom_resource_classes.rows]
    return 200, {"resource_classes": [_view(name) for name in names]}


def show_class(request: Request, name: str) -> Reply:
    check_classes(request.state, [name], 404)
    return 200, _view(name)


def create_class(request: Request) -> Reply:
    name = common.body(request, _CLASS)["name"]
    if name in request.state.custom_resource_classes.rows:
        raise Refusal(409, f"Conflicting resource class already exists: {name}")
    return _ensure(request, request.state.custom_resource_classes, name)


def put_class(request: Request, name: str) -> Reply:
    """Before 1.7 this renames a class."""
    state, table = request.state, request.state.custom_resource_classes
    if request.version >= 7:
        return _ensure(request, table, name)
    new = common.body(request, _CLASS)["name"]
    check_classes(state, [name], 404)
    if name not in table.rows:
        raise Refusal(400, f"Cannot update standard resource class {name}")
    table.remove(table[name])
    if new in table.rows:
        raise Refusal(409, f"Resource class already exists: {new}")
    table.add({"id": new})

    def renamed(by_class: Row) -> Row:
        return {new if key == name else key: value for key, value in by_class.items()}

    for row in state.resource_providers.rows.values():
        changes = {field: renamed(row[field]) for field in ("inventories", "used")}
        state.resource_providers.update(row, changes)
    for row in state.allocations.rows.values():
        held = {provider_id: renamed(each) for provider_id, each in row["resources"].items()}
        state.allocations.update(row, resources=held)
    return 200, _view(new)


def delete_class(request: Request, name: str) -> Reply:
    state = request.state
    check_classes(state, [name], 404)
    return _remove(state, state.custom_resource_classes, name, "resource class", "inventories")
