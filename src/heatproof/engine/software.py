"""A project's software configs: those in its stacks, and those stored through the API."""

from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.heat import configs
from heatproof.resources.heat.deployments import DEPLOYMENT_TYPES
from heatproof.resources.swift import feeds
from heatproof.store.reading import Found
from heatproof.store.store import Store

CONFIG, DEPLOYMENT = "software config", "software deployment"  # Kinds of document.


def config_in(row: Object) -> Json:
    """A config's own, or the one that a deployment's latest run has derived."""
    if row.type in DEPLOYMENT_TYPES and "run" in row.data:
        return row.data["run"]["config"] | {"at": row.data["run"]["at"]}
    if row.type in configs.NAMES and row.seen is not None:
        return configs.described(row) | {"at": row.created_at}
    return None


def rows_by_alias(store: Store, project_id: str, alias: str) -> list[Found]:
    found = [each for each in store.aliased(alias) if each.row.alive and not each.row.surplus]
    ids = {each.stack_id for each in found}
    ours = {id for id in ids if store.stack(id).place.project_id == project_id}
    return [each for each in found if each.stack_id in ours]


def feeder_of(store: Store, project_id: str, server_id: str) -> str | None:
    """The name of the stack that alone can give the server deployments, as it polls Swift."""
    found = rows_by_alias(store, project_id, feeds.alias(server_id))
    return store.stack(found[0].stack_id).name if found else None


def find_config(store: Store, project_id: str, id: str) -> tuple[Json, str | None]:
    """The config or None, and the id of the stack that it is in."""
    for record in store.documents.find(CONFIG, dict, id=id, project_id=project_id):
        return record, None
    for stack_id, row in rows_by_alias(store, project_id, id):
        if (config := config_in(row)) and config["id"] == id:
            return config, stack_id
    return None, None
