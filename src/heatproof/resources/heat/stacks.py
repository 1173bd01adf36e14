"""Nested stacks, in their three spellings."""

from collections.abc import Sequence
from typing import ClassVar

from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, Mistakes, attributes
from heatproof.resources.heat.composite import Composite, Expansion, Inside, Site, member_attribute
from heatproof.resources.world import Refusal
from heatproof.template import paths
from heatproof.template.expressions import select
from heatproof.template.schema import UPDATE, Boolean, Integer, Map, String


class _Nested(Composite):
    source_key: ClassVar[str]
    parameters_key: ClassVar[str]
    timeout_key: ClassVar[str]

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        source, parameters = want[self.source_key], want.get(self.parameters_key, {})
        if not isinstance(source, str) or not isinstance(parameters, dict):
            return None
        return nest(source, parameters, site.secret_keys(parameters, self.parameters_key), site)

    def timeout_s(self, properties: Properties) -> float | None:
        minutes = properties.get(self.timeout_key)
        return minutes * 60 if minutes else None


def nest(source: str, parameters: Properties, secret: frozenset[str], site: Site) -> Expansion:
    definition = site.definition
    facade = {
        "metadata": site.metadata or {},
        "update_policy": site.update_policy or {},
        "deletion_policy": definition.deletion_policy,
    }
    template = site.template.nested(
        source,
        parameters,
        resource=definition.name,
        stack=site.known_as,
        secret=secret,
        facade=facade,
    )
    return Expansion(template, certain=not template.undecided)


class HeatStack(_Nested):
    name = "OS::Heat::Stack"
    properties = {
        "template": String(required=True, on_change=UPDATE),
        "parameters": Map(default={}, on_change=UPDATE),
        "timeout": Integer(on_change=UPDATE, doc="In minutes."),
        "context": Map(
            {
                "region_name": String(doc="Only the stack's own region."),
                "credential_secret_id": String(doc="Refused."),
                "ca_cert": String(doc="Refused."),
                "insecure": Boolean(default=False),
            },
            on_change=UPDATE,
        ),
    }
    attributes = attributes(outputs=Attribute(), stack_name=Attribute())
    source_key, parameters_key, timeout_key = "template", "parameters", "timeout"

    def mistakes(self, properties: Properties) -> Mistakes:
        context = properties.get("context")
        if isinstance(context, dict) and any(map(context.get, ("credential_secret_id", "ca_cert"))):
            yield "context", "a nested stack cannot be built in another cloud"

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        context = want.get("context")
        region = context.get("region_name") if isinstance(context, dict) else None
        if isinstance(region, str) and region and region != site.identity.region:
            raise Refusal(f"a nested stack cannot be built in another region ({region})")
        return super().expand(want, site)

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if name == "stack_name":
            return select(inside.identity.name, path)
        if name != "outputs":
            return None
        wanted = [path[0]] if path and path[0] in inside.outputs else inside.outputs
        return select({each: inside.output(each) for each in wanted}, path)


class CloudFormationStack(_Nested):
    name = "AWS::CloudFormation::Stack"
    properties = {
        "TemplateURL": String(required=True, on_change=UPDATE, doc="Read when the command starts."),
        "Parameters": Map(on_change=UPDATE),
        "TimeoutInMinutes": Integer(on_change=UPDATE),
    }
    attributes = None
    source_key, parameters_key, timeout_key = "TemplateURL", "Parameters", "TimeoutInMinutes"

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        url = want["TemplateURL"]
        is_url = isinstance(url, str) and paths.is_url(url)
        if is_url and not paths.find(site.template.level.files, "", url):
            raise Refusal(
                "its TemplateURL was not read: it cannot rest on a resource, a hidden parameter "
                "or the stack's identity"
            )
        return super().expand(want, site)

    def composed_reference(self, inside: Inside) -> Json:
        return inside.identity.arn

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if not name.startswith("Outputs."):
            raise Refusal(f"a nested stack's attributes are written Outputs.NAME, not {name}")
        return select(inside.output(name.removeprefix("Outputs.")), path)


class TemplateResource(Composite):
    """A resource whose type is a template. In the ledger it is a nested stack like the others."""

    name = HeatStack.name
    properties = None
    attributes = None

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        return nest(site.definition.type, want, site.secret_keys(want), site)

    def composed_reference(self, inside: Inside) -> Json:
        named = "OS::stack_id" in inside.outputs
        return inside.output("OS::stack_id") if named else inside.identity.arn

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if name.startswith("resource."):
            return member_attribute(name, path, inside)
        if name in ("OS::stack_id", "show") and name not in inside.outputs:
            return select(inside.identity.arn if name != "show" else None, path)
        return select(inside.output(name), path)

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return inside.outputs
