"""An export that the real Heat can adopt, and what it will not."""

from collections.abc import Iterator, Mapping

from heatproof.engine.contents import plain, text_of
from heatproof.engine.exporting import OURS, Export
from heatproof.engine.inspection import Inspection
from heatproof.installed import CATALOGUE
from heatproof.model.goal import Document, Goal
from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.plan.preview import Note
from heatproof.resources.heat import configs
from heatproof.resources.heat.groups import ResourceChain
from heatproof.resources.heat.scaling import ScalingGroup
from heatproof.resources.heat.signals import Reachable
from heatproof.resources.heat.stacks import HeatStack
from heatproof.store.store import Store
from heatproof.template import paths
from heatproof.template.problems import InvalidTemplate
from heatproof.template.spelling import PATH_KEYS
from heatproof.template.versions import VERSION_KEYS


def for_heat(store: Store, inspection: Inspection, goal: Goal) -> dict[str, Json]:
    """Heat finds a file only under the very name that a template writes."""
    data = Export(store, inspection, with_secrets=True, unmasked=True).whole(goal)
    data["template"] = _by_key(data["template"], goal.template.name, goal.files)
    for name, text in data["files"].items():
        if (template := _template_in(name, text)) is not None:
            rewritten = _by_key(template, name, goal.files)
            data["files"][name] = text if rewritten == template else text_of(rewritten)
    del data[OURS]  # It says how to read the paths as they were, and nothing is masked.
    return data


def _template_in(name: str, text: str) -> Json:
    try:
        found = plain(Document(name, text)) if any(key in text for key in VERSION_KEYS) else None
    except InvalidTemplate:
        return None
    return found if isinstance(found, dict) and found.keys() & VERSION_KEYS else None


def _by_key(value: Json, base: str, files: Mapping[str, str]) -> Json:
    if isinstance(value, list):
        return [_by_key(each, base, files) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: paths.find(files, base, each) or each
        if key in PATH_KEYS and isinstance(each, str)
        else _by_key(each, base, files)
        for key, each in value.items()
    }


def caveats(inspection: Inspection, data: Mapping[str, Json]) -> list[Note]:
    notes = [
        Note(path, text)
        for path, row in inspection.rows.items()
        for text in _about(inspection, row)
    ]
    environment = data["environment"]
    registry = {k: v for k, v in environment["resource_registry"].items() if v}
    if registry or environment["parameter_defaults"]:
        notes.append(Note("", "Heat reads only the parameters: give it the environment with -e"))
    if not inspection.stack.shown.status.endswith("COMPLETE"):
        text = f"It is {inspection.stack.shown.status}, and Heat needs an object for each resource"
        notes.append(Note("", text))
    return notes


def _about(inspection: Inspection, row: Object) -> Iterator[str]:
    kind = CATALOGUE[row.type]
    node = inspection.situation.node(row.resource)
    is_apart = isinstance(kind, HeatStack) and node and not node.definition.is_template
    removed = set(row.properties.get("$removed", {}).values())
    policies = row.properties.get("removal_policies", ()) if removed else ()
    if is_apart or isinstance(kind, ScalingGroup | ResourceChain):
        yield "Heat cannot adopt what is inside this type"
    elif removed - {str(each) for policy in policies for each in policy["resource_list"]}:
        indexes = ", ".join(sorted(removed))
        yield f"Heat adopts it only if removal_policies lists its removed members: {indexes}"
    elif isinstance(kind, Reachable) or row.type in configs.NAMES:
        yield "Heat will have its id and nothing behind it; rename it in the first update"
