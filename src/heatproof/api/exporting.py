"""A stack in Heat's format for export, abandon and adopt, and the reading of that format.

What Heat has no place for goes under the key `heatproof`, sealed with the service's key: hidden
parameters, marks, and the types' own notes. So it can be trusted when it comes back.
"""

import json
import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from heatproof.api import faults, goals, stacks
from heatproof.api.call import Call
from heatproof.api.resources import Resource, resources_in
from heatproof.api.targets import Target
from heatproof.model.goal import Adoptee
from heatproof.model.values import Json
from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.neutron.port import Port
from heatproof.template.problems import MASK

_OURS = "heatproof"
SECTIONS = ("parameters", "parameter_defaults")
_DEEPEST = 20
_OF_AN_OPERATION = re.compile(r"turn|\w+_in|taken .*")  # A new stack counts its own from 1.


class Sealed(Struct, forbid_unknown_fields=True):
    exported_from: str  # The project.
    adoptee: Adoptee = Adoptee()
    template_name: str = ""  # The paths in a template from the command line are relative to it.
    hidden: dict[str, dict[str, Json]] = {}  # By section of the environment.


class Export:
    def __init__(self, root: Target, *, with_secrets: bool) -> None:
        self._root, self._with_secrets = root, with_secrets
        self._inspection, self._project_id = root.inspection, root.root.place.project_id

    def whole(self) -> dict[str, Json]:
        """Of a nested stack too, as if it were to stand alone."""
        root, goal = self._root, stacks.goal_of(self._root)
        view, environment = self._stack(root), goals.environment_of(goal)
        if root.row:
            environment["parameters"] = self._parameters(root)
        names = self._inspection.hidden_parameters
        hidden = {
            section: {name: environment[section][name] for name in names & {*environment[section]}}
            for section in SECTIONS
        }
        for section in SECTIONS:
            environment[section] |= dict.fromkeys(hidden[section], MASK)
        view |= {"environment": environment, "files": goals.files_but_environments(goal)}
        return view | self._sealed(
            hidden=hidden, template_name="" if root.row else goal.template.name
        )

    def _sealed(self, **fields: Json) -> dict[str, str]:
        store = self._root.call.service.store
        return (
            {_OURS: store.vouch(Sealed(self._project_id, **fields))} if self._with_secrets else {}
        )

    def _parameters(self, target: Target) -> dict[str, Json]:
        template = target.graph.template if target.graph else None
        declared = template.parameters if template else {}
        return {name: each.value for name, each in declared.items() if each.given}

    def _stack(self, target: Target) -> dict[str, Json]:
        status = target.row.status if target.row else target.root.shown.status
        action, _, progress = status.partition("_")
        hidden, given = self._inspection.hidden_parameters, self._parameters(target)
        return {
            "name": target.identity.name,
            "id": target.identity.id,
            "action": action,
            "status": progress,
            "template": stacks.template_of(target) if target.graph else {},
            "environment": {"parameters": given | dict.fromkeys(hidden & given.keys(), MASK)},
            "files": {},
            "resources": {each.name: self._resource(each) for each in resources_in(target)},
            "project_id": self._project_id,
            "stack_user_project_id": None,
            "tags": [] if target.row else list(target.root.tags),
        }

    def _resource(self, resource: Resource) -> dict[str, Json]:
        report, row = resource.report, resource.row
        action, _, progress = report.status.partition("_")
        view = {
            "name": resource.name,
            "type": report.type,
            "resource_id": report.physical_id,
            "action": action,
            "status": progress,
            "metadata": self._inspection.redact_parameters.value((row and row.metadata) or {}),
            "resource_data": {},
        }
        if row and row.id and not row.external:
            parts = self._inspection.facts.rows(("resource", row.resource))
            parts = [each for each in parts if each.owner == row.key and each.alive]
            ports = [{"id": each.id} for each in parts if each.id and each.type == Port.name]
            secrets = CATALOGUE[row.type].secret_data if self._with_secrets else ()
            adoptee = Adoptee(
                report.physical_id,
                type=row.type,
                mark=row.mark,
                default_name=row.default_name,
                data={k: v for k, v in row.data.items() if not _OF_AN_OPERATION.fullmatch(k)},
                wiring={key: value for key, value in row.properties.items() if key[:1] == "$"},
            )
            view["resource_data"] = (
                {key: row.data[key] for key in secrets if row.data.get(key)}
                | ({"internal_ports": json.dumps(ports)} if ports else {})
                | self._sealed(adoptee=adoptee)
            )
        return view | (self._stack(nested) if (nested := resource.nested) else {})


def invalid(why: str) -> faults.Fault:
    return faults.bad_request(f"Invalid adopt data: {why}")


def map_in(holder: dict[str, Json], key: str) -> dict[str, Json]:
    if not isinstance(found := holder.get(key) or {}, dict):
        raise invalid(f"{key[:255]!r} must be a map")
    return found


def opened(call: Call, holder: dict[str, Json]) -> Sealed | None:
    """None if it is another service's or another project's."""
    sealed = call.service.store.vouched(holder.get(_OURS), Sealed)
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
