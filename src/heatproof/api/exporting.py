"""Heat's format for export, abandon and adopt: giving it to a caller, and reading theirs."""

from collections.abc import Iterator

from msgspec.structs import replace

from heatproof.api import faults, stacks
from heatproof.api.call import Call
from heatproof.api.targets import Target
from heatproof.engine.exporting import OURS, Export, Sealed
from heatproof.model.goal import Adoptee
from heatproof.model.values import Json

_DEEPEST = 20


def exported(target: Target, *, with_secrets: bool) -> dict[str, Json]:
    export = Export(target.call.service.store, target.inspection, with_secrets=with_secrets)
    return export.whole(stacks.goal_of(target), target.row)


def invalid(why: str) -> faults.Fault:
    return faults.bad_request(f"Invalid adopt data: {why}")


def map_in(holder: dict[str, Json], key: str) -> dict[str, Json]:
    if not isinstance(found := holder.get(key) or {}, dict):
        raise invalid(f"{key[:255]!r} must be a map")
    return found


def opened(call: Call, holder: dict[str, Json]) -> Sealed | None:
    """None if it is another service's or another project's."""
    sealed = call.service.store.vouched(holder.get(OURS), Sealed)
    return sealed if sealed and sealed.exported_from == call.user.token.project_id else None


def adoptees(
    call: Call, holder: dict[str, Json], prefix: str = ""
) -> Iterator[tuple[str, Adoptee]]:
    """By path, at every level."""
    if prefix.count("/") > _DEEPEST:
        raise invalid("its stacks are nested too deeply")
    resources = map_in(holder, "resources")
    for name in resources:
        entry = map_in(resources, name)
        id, stated = entry.get("resource_id"), map_in(entry, "resource_data")
        id = str(id) if isinstance(id, int) else id
        if id is not None and not (isinstance(id, str) and id.isprintable() and len(id) <= 255):
            raise invalid(f"the resource_id of {name[:255]!r} is not an id")
        texts = {key: value for key, value in stated.items() if isinstance(value, str)}
        adoptee = Adoptee(id, stated=texts, members=tuple(map_in(entry, "resources")))
        if (sealed := opened(call, stated)) and sealed.adoptee.id == id:
            adoptee = replace(sealed.adoptee, stated=texts, members=adoptee.members)
        yield prefix + name, adoptee
        yield from adoptees(call, entry, f"{prefix}{name}/")
