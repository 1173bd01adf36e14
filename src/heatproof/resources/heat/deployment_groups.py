"""One deployment for each of several servers."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes
from heatproof.resources.heat import deployments
from heatproof.resources.heat.batching import batches
from heatproof.resources.heat.composite import Batch, Composite, Expansion, Inside, Site
from heatproof.resources.world import Refusal
from heatproof.template.definitions import Member
from heatproof.template.expressions import select
from heatproof.template.schema import UPDATE, Map, Property

_PLURALS = {f"{name}s": name for name in deployments.RESULTS}


def _batches(names: list[str], site: Site) -> list[Batch]:
    policy = site.update_policy
    policy = policy if isinstance(policy, dict) and is_known(policy) else {}
    creating, rolling = policy.get("batch_create"), policy.get("rolling_update")
    existing = set((site.committed or {}).get("$members", ()))
    new = [name for name in names if name not in existing]
    old = [name for name in names if name in existing]
    return batches(new, old, creating, rolling, True, site)


class SoftwareDeploymentGroup(Composite):
    """Any attribute is a map from each member's name to that attribute of its deployment."""

    name: ClassVar[str] = "OS::Heat::SoftwareDeploymentGroup"
    properties: ClassVar[Mapping[str, Property]] = {
        "servers": Map(required=True, on_change=UPDATE, doc="Ids, each under a name."),
        **deployments.COMMON,
    }
    attributes = None
    usual_attributes = tuple(_PLURALS)
    member: ClassVar[str] = deployments.SoftwareDeployment.name

    def needs_address(self, properties: Properties) -> bool | None:
        if not properties.get("servers"):
            return False
        return deployments.SoftwareDeployment().needs_address(properties)

    def mistakes(self, properties: Properties) -> Mistakes:
        servers = properties.get("servers")
        if isinstance(servers, dict) and not all(name and "/" not in str(name) for name in servers):
            yield "servers", "a server's name cannot be empty, or have a slash in it"

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        servers = want["servers"]
        return {"$members": list(map(str, servers)) if isinstance(servers, dict) else []}

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        if not isinstance(servers := want["servers"], dict):
            return None
        shared = {key: want[key] for key in self.properties if key in want and key != "servers"}
        secret = site.secret_keys(shared)
        members = [
            Member(str(name), self.member, shared | {"server": id}, secret)
            for name, id in servers.items()
        ]
        template = site.template.of_members(site.definition, members)
        return Expansion(template, batches=_batches(want["$members"], site))

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if name.startswith("resource."):
            raise Refusal("a deployment group's attribute is a map; give the member as a path")
        asked, members = _PLURALS.get(name, name), inside.properties["$members"]
        return select({each: inside.attribute(each, asked, ()) for each in members}, path)

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return list(_PLURALS)


class StructuredDeploymentGroup(SoftwareDeploymentGroup):
    name: ClassVar[str] = "OS::Heat::StructuredDeploymentGroup"
    properties = {**SoftwareDeploymentGroup.properties, **deployments.STRUCTURED}
    member = deployments.StructuredDeployment.name


class SoftwareDeployments(SoftwareDeploymentGroup):
    name = "OS::Heat::SoftwareDeployments"


class StructuredDeployments(StructuredDeploymentGroup):
    name = "OS::Heat::StructuredDeployments"


DEPLOYMENT_GROUPS = (
    SoftwareDeploymentGroup, SoftwareDeployments, StructuredDeploymentGroup, StructuredDeployments,
)  # fmt: skip
