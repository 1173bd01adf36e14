"""A stack's templates, environment and resources as plain data, the way Heat shows them."""

import json
from contextlib import suppress

from heatproof.engine.inspection import Inspection
from heatproof.engine.report import ResourceReport, resources_of
from heatproof.installed import CATALOGUE
from heatproof.model.goal import Document, Goal
from heatproof.model.values import Json
from heatproof.template.definitions import Template
from heatproof.template.environment import merge, read_environments
from heatproof.template.load import load
from heatproof.template.parser import parse
from heatproof.template.problems import InvalidTemplate, Problems


def text_of(document: Json) -> str:
    return document if isinstance(document, str) else json.dumps(document, indent=1)


def plain(document: Document, *, secret: bool = False) -> Json:
    problems = Problems()
    root = parse(document.name, document.text, problems, all_secret=secret)
    if root is None:
        raise InvalidTemplate(problems.report())
    return root.plain()


def files_but_environments(goal: Goal) -> dict[str, str]:
    names = {each.name for each in goal.environments}
    return {name: text for name, text in goal.files.items() if name not in names}


def environment_of(goal: Goal, template: Template | None = None) -> dict[str, Json]:
    """A goal's environments and parameters as one, secrets included."""
    template = template or load(goal, CATALOGUE, stack=None)
    merged: dict[str, Json] = {"parameter_defaults": {}, "resource_registry": {"resources": {}}}
    merged |= {"encrypted_param_names": [], "event_sinks": []}
    for document in goal.environments:
        for section, entries in (plain(document, secret=True) or {}).items():
            if section == "resource_registry":
                _overlay(merged[section], entries or {})
            elif section in merged and entries:
                is_list = isinstance(entries, list)
                merged[section] = (
                    merged[section] + entries if is_list else merged[section] | entries
                )
    layered = read_environments(goal.environments, {}, goal.files, frozenset(), Problems())
    for name, layers in layered.defaults.items() if layered else ():
        value = layers[0].value
        for layer in layers[1:]:
            earlier, value = value, layer.value
            if layer.strategy != "overwrite":
                with suppress(ValueError):
                    value = merge(earlier, value, deep=layer.strategy == "deep_merge")
        merged["parameter_defaults"][name] = value
    given = {name: each.value for name, each in template.parameters.items() if each.given}
    stated = {*goal.parameters}
    for document in goal.environments:
        stated.update((plain(document, secret=True) or {}).get("parameters") or ())
    return {"parameters": {name: given[name] for name in given if name in stated}, **merged}


def _overlay(into: dict[str, Json], entries: dict[str, Json]) -> None:
    for name, value in entries.items():
        if isinstance(value, dict) and isinstance(into.get(name), dict):
            _overlay(into[name], value)
        elif value is None:
            into.pop(name, None)
        else:
            into[name] = value


def nested_template(inspection: Inspection, template: Template) -> Json:
    """A group's is made up of its members."""
    if template.source:
        return inspection.redact.value(plain(Document("", template.source)))
    resources = {
        name: {"type": each.written_type, "properties": each.properties.known}
        | ({"depends_on": list(each.depends_on)} if each.depends_on else {})
        for name, each in template.resources.items()
    }
    return {"heat_template_version": "2016-10-14", "resources": inspection.redact.value(resources)}


def reports_in(inspection: Inspection, path: str) -> dict[str, ResourceReport]:
    """The resources of one level, by path."""
    graph, facts = inspection.graph(path), inspection.facts
    nodes = graph.nodes if graph else {}
    rows = facts.rows(("under", path)) if path else list(facts.objects.values())
    listed = resources_of(inspection.stack, rows, CATALOGUE, nested=True)
    reports = {name: ResourceReport(name, "") for name in nodes}
    reports |= {each.name: each for each in listed if each.name.rpartition("/")[0] == path}
    for name, node in nodes.items():
        reports[name].type = node.definition.written_type
    return reports
