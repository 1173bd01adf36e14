"""Writes a design down as a goal: a HOT template for the root, and a file for each nest."""

import json

from heatproof.model.goal import Document, Goal
from tests.simulation.design import SECRET, SECRET_VALUE, Attr, Ref, mapped, outputs
from tests.simulation.nests import GROUPS, STACKS, flatten, lineage, nests_in, path_of, siblings


def render(design):
    writer = _Writer(design)
    root = writer.templates.pop(None)
    files = {f"{nest}.yaml": json.dumps(each) for nest, each in writer.templates.items()}
    template = Document("template.yaml", json.dumps(root))
    return Goal(template, files=files, parameters={"secret": SECRET_VALUE})


def shown(design):
    """The root's outputs, in terms of the flattened design."""
    flat = flatten(design)
    paths = {name: path_of(design, name) for name in outputs(design)}
    return {
        name: Attr(paths[name], leaf.path)
        for name, leaf in outputs(design).items()
        if paths[name] in flat
    }


class _Writer:
    def __init__(self, design):
        self._design = design
        nests = nests_in(design)
        self._given = {nest: {} for nest in nests}
        self.templates = {
            level: {"heat_template_version": "2021-04-16", "parameters": {}, "resources": {}}
            for level in (None, *nests)
        }
        root = self.templates[None]
        root["parameters"]["secret"] = {"type": "string", "hidden": True}
        for name, each in design.items():
            if name in nests:
                written = self._nest(name, each)
            else:
                given = mapped(each.properties, lambda leaf, e=each: self._value(leaf, e.within))
                written = {"type": each.type, "properties": given}
            self.templates[each.within]["resources"][name] = written
        for name, each in design.items():
            for later, earlier in (siblings(design, name, other) for other in each.depends_on):
                written = self.templates[design[later].within]["resources"][later]
                written["depends_on"] = sorted({*written.get("depends_on", ()), earlier})
        root["outputs"] = {
            name: {"value": self._value(outputs(design)[name], None)} for name in shown(design)
        }

    def _nest(self, name, nest):
        file, given, options = f"{name}.yaml", self._given[name], nest.properties
        count = options["count"]
        forms = (
            {"type": file, "properties": given},
            {"properties": {"template": {"get_file": file}, "parameters": given}},
            {"properties": {"TemplateURL": file, "Parameters": given}},
            {
                "properties": {"count": count, "resource_def": {"type": file, "properties": given}},
                "update_policy": options.get("update_policy", {}),
            },
            {"properties": {"resources": [file] * count, "resource_properties": given}},
        )
        return {"type": nest.type} | forms[(*STACKS, *GROUPS).index(nest.type)]

    def _value(self, leaf, level):
        """How the template of the nest `level` comes by this value."""
        if type(leaf) not in (Ref, Attr) and leaf != SECRET:
            return leaf
        design = self._design
        holders = [None] if leaf == SECRET else [None, *lineage(design, leaf.name)[:-1]]
        key = "secret" if leaf == SECRET else f"{leaf.name}_{type(leaf).__name__}"
        if level not in holders:
            self.templates[level]["parameters"][key] = {"type": "string"}
            self._given[level][key] = self._value(leaf, design[level].within)
        if level not in holders or leaf == SECRET:
            return {"get_param": key}
        if level == holders[-1]:
            if type(leaf) is Ref:
                return {"get_resource": leaf.name}
            return {"get_attr": [leaf.name, *leaf.path]}
        nest = holders[holders.index(level) + 1]
        self.templates[nest].setdefault("outputs", {})[key] = {"value": self._value(leaf, nest)}
        paths = ([key], ["outputs", key], [f"Outputs.{key}"], *2 * [[f"resource.0.{key}"]])
        return {"get_attr": [nest, *paths[(*STACKS, *GROUPS).index(design[nest].type)]]}
