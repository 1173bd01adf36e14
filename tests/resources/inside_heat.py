"""Runs in Heat's venv, and prints every type's schema as its API would, hidden parts included."""

import json
import sys
from pathlib import Path

from heat.common import template_format
from heat.engine import attributes, plugin_manager, properties, template
from heat.engine.resources.openstack.heat.none_resource import NoneResource


def describe(kind):
    declared = {k: properties.Schema.from_legacy(v) for k, v in kind.properties_schema.items()}
    shown = kind.attributes_schema | kind.base_attributes_schema
    shown = {name: attributes.Schema.from_attribute(each) for name, each in shown.items()}
    return {
        "status": kind.support_status.status,
        "does_nothing": issubclass(kind, NoneResource),
        "properties": {name: dict(each) for name, each in declared.items()},
        "unlisted": [name for name, each in declared.items() if not each.implemented],
        "attributes": list(shown),
    }


def describe_template(path):
    parsed = template.Template(template_format.parse(path.read_text()))
    declared = properties.Properties.schema_from_params(parsed.param_schemata())
    shown = [*parsed[parsed.OUTPUTS], "show"]
    usual = {"status": "SUPPORTED", "does_nothing": False, "unlisted": []}
    return usual | {"properties": declared, "attributes": shown}


manager = plugin_manager.PluginManager("heat.engine.resources")
mapping = plugin_manager.PluginMapping(["available_resource", "resource"])
found = {name: describe(kind) for name, kind in mapping.load_all(manager)}
for path in Path(sys.prefix).glob("etc/heat/templates/AWS_*"):
    found[path.stem.replace("_", "::")] = describe_template(path)
print(json.dumps(found, default=dict))
