"""Reads all that Heat will tell of one stack, nested stacks included."""

import asyncio
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from heatproof.engine.contents import text_of
from heatproof.engine.heat_api import Heat, HeatEvent, HeatResource, HeatStack
from heatproof.installed import CATALOGUE
from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Document
from heatproof.model.values import Json
from heatproof.resources.base import ResourceType
from heatproof.resources.heat import stacks
from heatproof.resources.heat.scaling import ScalingGroup
from heatproof.template import limits, paths
from heatproof.template.environment import SECTIONS, read_environments
from heatproof.template.problems import Problems
from heatproof.template.registry import Registry

_MADE = {"CREATE_COMPLETE", "CREATE_FAILED", "ADOPT_COMPLETE"}


@dataclass
class Found:
    """One of Heat's resources. A nested template has no `kind`, nor has a type that we lack."""

    stack: HeatStack
    resource: HeatResource
    kind: ResourceType | None
    nested: HeatStack | None = None
    members: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)  # Objects that a failed update left behind.

    @property
    def url(self) -> str:
        return f"{self.stack.path}/resources/{quote(self.resource.resource_name, safe='')}"


@dataclass
class Survey:
    stack: HeatStack
    environment: dict[str, Json]
    files: dict[str, str]
    found: dict[str, Found] = field(default_factory=dict)  # By the path that each has here.
    apart: list[HeatStack] = field(default_factory=list)  # Heat lists an OS::Heat::Stack by itself.

    @property
    def is_half_updated(self) -> bool:
        return self.stack.stack_status in ("UPDATE_FAILED", "ROLLBACK_FAILED", "RESTORE_FAILED")

    @property
    def ids(self) -> dict[str, str]:
        return {
            path: id
            for path, each in self.found.items()
            if (id := each.resource.physical_resource_id) and not each.nested
        }


async def together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """None is left running when one fails."""
    for result in await asyncio.gather(*work, return_exceptions=True):
        if result is not None:
            raise result


async def survey(heat: Heat, stack: HeatStack, listed: list[HeatStack]) -> Survey:
    given = await heat.get(f"{stack.path}/environment", dict[str, Json])
    environment = {name: given[name] for name in SECTIONS if given.get(name)}
    sent = await heat.get(f"{stack.path}/files", dict[str, Json])
    result = Survey(stack, environment, {name: text_of(each) for name, each in sent.items()})
    document = Document("environment", text_of(environment))
    read = read_environments([document], {}, result.files, frozenset(), Problems())
    await _Walk(heat, result, listed).level(stack, "", read.registry if read else Registry())
    result.found = dict(sorted(result.found.items()))
    return result


@dataclass
class _Walk:
    heat: Heat
    survey: Survey
    listed: list[HeatStack]

    async def level(self, stack: HeatStack, path: str, registry: Registry) -> None:
        if path.count("/") > limits.current().stack_depth * 2:
            raise HeatproofError(f"{self.survey.stack.stack_name} is nested too deeply")
        resources = await self.heat.get(f"{stack.path}/resources", list[HeatResource], "resources")
        named = {each.resource_name: each for each in resources}
        if holder := self.survey.found.get(path):
            if isinstance(holder.kind, ScalingGroup):  # Its lowest number is the first to go.
                resources.sort(key=lambda each: (each.creation_time or "", _rank(each)))
                named = {str(number): each for number, each in enumerate(resources)}
            holder.members = list(named)
        prefix = f"{path}/" if path else ""
        await together(self._one(stack, prefix + n, each, registry) for n, each in named.items())
        if self.survey.is_half_updated:
            await self._find_replaced(stack, [self.survey.found[prefix + name] for name in named])

    async def _find_replaced(self, stack: HeatStack, level: list[Found]) -> None:
        """Heat lists only a resource's newest object. Its events name the others."""
        had: dict[str, dict[str, set[str]]] = {}
        for event in await self.heat.get(f"{stack.path}/events", list[HeatEvent], "events"):
            if id := event.physical_resource_id:
                had.setdefault(event.resource_name, {}).setdefault(id, set()).add(
                    event.resource_status
                )
        for found in level:
            home = found.kind and not found.kind.id_is_name and found.kind.collection
            objects = had.get(found.resource.resource_name, {})
            for id in sorted(objects, key=lambda id: "CREATE_FAILED" in objects[id]):
                is_own = objects[id] & _MADE and "DELETE_COMPLETE" not in objects[id]
                is_other = is_own and id != found.resource.physical_resource_id
                if home and is_other and await self.heat.is_there(home, id):
                    found.replaced.append(id)

    async def _one(
        self, stack: HeatStack, path: str, resource: HeatResource, registry: Registry
    ) -> None:
        name = resource.resource_name
        target = registry.resolve(resource.resource_type, name, CATALOGUE.__contains__)
        found = Found(stack, resource, CATALOGUE.get(target.name))
        self.survey.found[path], found.nested = found, _nested(resource)
        if found.nested is None and isinstance(found.kind, stacks.HeatStack):
            id = resource.physical_resource_id
            found.nested = next((each for each in self.listed if each.id == id), None)
            self.survey.apart += filter(None, [found.nested])
        if found.nested:
            await self._fetched_template(found, found.nested, target.name)
            inside = registry.inside(name, target.name if target.is_template else None)
            await self.level(found.nested, path, inside)

    async def _fetched_template(self, found: Found, nested: HeatStack, type: str) -> None:
        """One that Heat fetched by itself is not among the files."""
        url: Json = type
        if isinstance(found.kind, stacks.CloudFormationStack):
            url = await self.heat.get(f"{found.stack.path}/template", dict[str, Json])
            for key in ("Resources", found.resource.resource_name, "Properties", "TemplateURL"):
                url = url.get(key) or url.get(key.lower()) if isinstance(url, dict) else None
        if isinstance(url, str) and paths.is_url(url) and url not in self.survey.files:
            template = await self.heat.get(f"{nested.path}/template", dict[str, Json])
            self.survey.files[url] = text_of(template)


def _rank(member: HeatResource) -> str:
    return member.resource_name.zfill(12)


def _nested(resource: HeatResource) -> HeatStack | None:
    """Only the link's last two steps are used, so that none can lead the token elsewhere."""
    for link in resource.links:
        if link.rel == "nested":
            *_, name, id = "", *urlsplit(link.href).path.rstrip("/").split("/")
            return HeatStack(unquote(id), unquote(name))
    return None
