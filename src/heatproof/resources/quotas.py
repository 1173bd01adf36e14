"""A project's quotas in Nova, Neutron and Cinder.

They always exist, so there is nothing to mark. The row notes each limit before it changes it, and
puts that back when the template no longer sets it.
"""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Mistakes, ResourceType, known
from heatproof.resources.collections import PROJECTS, Collection
from heatproof.resources.comparing import Pair
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import UPDATE, Integer, Property, String

_NOVA_NETWORK = ("fixed_ips", "floating_ips", "security_groups", "security_group_rules")


def quota_properties(*limits: str) -> dict[str, Property]:
    project = String(required=True, refers_to="project")
    return {"project": project, **dict.fromkeys(limits, Integer(minimum=-1, on_change=UPDATE))}


def _limits(properties: Properties) -> Properties:
    return {key: value for key, value in properties.items() if key != "project"}


class Quota(ResourceType):
    sets: ClassVar[Collection]
    defaults: ClassVar[str] = "/defaults"
    is_link = True

    def mistakes(self, properties: Properties) -> Mistakes:
        if not _limits(properties):
            yield None, "at least one limit is required"

    def derived_id(self, properties: Properties) -> str | None:
        project = properties.get("project")
        return f"{project}:{self.sets.service}" if known(project) else None

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        project = properties.get("project", "")
        return [Claim(f"{self.sets.noun} of project", project)] if known(project) else []

    def create(self, row: Object, world: World) -> Write | None:
        require(world, PROJECTS, row.properties["project"])
        return None

    def read(self, row: Object, world: World) -> Json:
        project = row.properties["project"]
        return world.get(PROJECTS, project) and world.get(self.sets, project)

    def _set(self, row: Object, body: Json, limits: Properties, *, deletes: bool) -> Write | None:
        differing = {key: value for key, value in limits.items() if body.get(key) != value}
        if not differing:
            return None
        project = row.properties["project"]
        before = {key: body[key] for key in differing if key in body} | row.data.get("before", {})
        does = f"set the {self.sets.noun} of project {project}"
        request = self.sets.put(project, differing)
        return Write(request, does, remember={"before": before}, deletes=deletes)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        limits = row.data.get("before", {}) | _limits(row.properties)
        return self._set(row, body, limits, deletes=False)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        limits = _limits(row.properties).items()
        return {key: Pair(limit, body.get(key, limit)) for key, limit in limits}

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        before = row.data.get("before", {})
        return {"before": {key: value for key, value in before.items() if key in row.properties}}

    def _defaults(self, row: Object, world: World) -> Json:
        read = Read(self.sets.service, self.sets.url(row.properties["project"], self.defaults))
        return (world.fetch(read) or {}).get(self.sets.member) or {}

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        """Heat does not note what it found, and goes back to the defaults."""
        defaults = self._defaults(row, world)
        return {
            "before": {key: defaults[key] for key in _limits(row.properties) if key in defaults}
        }

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        project, before = row.properties["project"], row.data.get("before", {})
        if (write := self._set(row, body, before, deletes=True)) is None:
            return None
        defaults, restored = self._defaults(row, world), body | before
        if not defaults or any(restored.get(key, each) != each for key, each in defaults.items()):
            return write
        # So the project follows the defaults again, should they change.
        does = f"reset the {self.sets.noun} of project {project}"
        return Write(self.sets.delete(project), does, deletes=True)


class NovaQuota(Quota):
    name = "OS::Nova::Quota"
    sets = Collection("compute quota", "compute", "/os-quota-sets", "quota_set", "")
    properties = quota_properties(
        *("cores", "instances", "key_pairs", "metadata_items", "ram", *_NOVA_NETWORK),
        *("injected_files", "injected_file_content_bytes", "injected_file_path_bytes"),
        *("server_groups", "server_group_members"),
    )

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        for key in _NOVA_NETWORK:
            if row.properties.get(key, -1) != -1:
                raise Refusal(f"Nova no longer limits {key}; use OS::Neutron::Quota")
        return super().update(row, body, world)


class NeutronQuota(Quota):
    name = "OS::Neutron::Quota"
    sets = Collection("network quota", "network", "/quotas", "quota", "")
    defaults = "/default"
    properties = quota_properties(
        *("floatingip", "network", "port", "rbac_policy", "router", "security_group"),
        *("security_group_rule", "subnet", "subnetpool"),
    )


class CinderQuota(Quota):
    name = "OS::Cinder::Quota"
    sets = Collection("volume quota", "volume", "/os-quota-sets", "quota_set", "")
    properties = quota_properties(
        "backup_gigabytes", "backups", "gigabytes", "snapshots", "volumes"
    )


QUOTA_TYPES = (CinderQuota, NeutronQuota, NovaQuota)
