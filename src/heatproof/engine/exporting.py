"""A stack in Heat's format for export, abandon and adopt.

What Heat has no place for goes under the key `heatproof`, sealed with the state's key: hidden
parameters, marks, and the types' own notes. So it can be trusted when it comes back.
"""

import json
import re

from msgspec import Struct

from heatproof.engine import contents
from heatproof.engine.inspection import Inspection
from heatproof.engine.redaction import Redactor
from heatproof.engine.report import ResourceReport
from heatproof.installed import CATALOGUE
from heatproof.model.goal import Adoptee, Goal
from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.identity import identity_at
from heatproof.resources.neutron.port import Port
from heatproof.store.store import Store
from heatproof.template.problems import MASK

OURS = "heatproof"
SECTIONS = ("parameters", "parameter_defaults")
_OF_AN_OPERATION = re.compile(r"turn|\w+_in|taken .*")  # A new stack counts its own from 1.


class Sealed(Struct, forbid_unknown_fields=True):
    exported_from: str  # The project.
    adoptee: Adoptee = Adoptee()
    template_name: str = ""  # The paths in a template from the command line are relative to it.
    hidden: dict[str, dict[str, Json]] = {}  # By section of the environment.


class Export:
    """`holder` is the row of the resource that a nested stack is, and None for the root."""

    def __init__(
        self, store: Store, inspection: Inspection, *, with_secrets: bool, unmasked: bool = False
    ) -> None:
        """Only if it is `unmasked` can anyone else read the hidden parameters."""
        self._store, self._inspection, self._with_secrets = store, inspection, with_secrets
        self._root, self._project_id = inspection.stack, inspection.stack.place.project_id
        self._hidden = set() if unmasked else inspection.hidden_parameters
        self._redact = Redactor() if unmasked else inspection.redact_parameters

    def whole(self, goal: Goal, holder: Object | None = None) -> dict[str, Json]:
        """Of a nested stack too, as if it were to stand alone."""
        view, environment = self._stack(holder), contents.environment_of(goal)
        if holder:
            environment["parameters"] = self._parameters(holder.resource)
        else:
            view["template"] = contents.plain(goal.template)
        hidden = {
            section: {name: value for name, value in given.items() if name in self._hidden}
            for section, given in environment.items()
            if section in SECTIONS
        }
        for section in SECTIONS:
            environment[section] |= dict.fromkeys(hidden[section], MASK)
        view |= {"environment": environment, "files": contents.files_but_environments(goal)}
        return view | self._sealed(
            hidden=hidden, template_name="" if holder else goal.template.name
        )

    def _sealed(self, **fields: Json) -> dict[str, str]:
        if not self._with_secrets:
            return {}
        return {OURS: self._store.vouch(Sealed(self._project_id, **fields))}

    def _parameters(self, path: str) -> dict[str, Json]:
        graph = self._inspection.graph(path)
        declared = graph.template.parameters if graph and graph.template else {}
        return {name: each.value for name, each in declared.items() if each.given}

    def _stack(self, holder: Object | None) -> dict[str, Json]:
        inspection, path = self._inspection, holder.resource if holder else ""
        action, _, progress = (holder or self._root.shown).status.partition("_")
        identity, given = identity_at(self._root, path), self._parameters(path)
        graph = inspection.graph(path) if holder else None
        template = graph.template if graph else None
        return {
            "name": identity.name,
            "id": identity.id,
            "action": action,
            "status": progress,
            "template": contents.nested_template(inspection, template) if template else {},
            "environment": {"parameters": given | dict.fromkeys(self._hidden & given.keys(), MASK)},
            "files": {},
            "resources": {
                name.rpartition("/")[2]: self._resource(report, inspection.rows.get(name))
                for name, report in contents.reports_in(inspection, path).items()
            },
            "project_id": self._project_id,
            "stack_user_project_id": None,
            "tags": [] if holder else list(self._root.tags),
        }

    def _resource(self, report: ResourceReport, row: Object | None) -> dict[str, Json]:
        action, _, progress = report.status.partition("_")
        view = {
            "name": report.name.rpartition("/")[2],
            "type": report.type,
            "resource_id": report.physical_id,
            "action": action,
            "status": progress,
            "metadata": self._redact.value((row and row.metadata) or {}),
            "resource_data": self._data(report, row) if row and row.id and not row.external else {},
        }
        is_nested = row and row.id and isinstance(CATALOGUE[row.type], Composite)
        return view | (self._stack(row) if is_nested else {})

    def _data(self, report: ResourceReport, row: Object) -> dict[str, Json]:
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
        return (
            {key: row.data[key] for key in secrets if row.data.get(key)}
            | ({"internal_ports": json.dumps(ports)} if ports else {})
            | self._sealed(adoptee=adoptee)
        )
