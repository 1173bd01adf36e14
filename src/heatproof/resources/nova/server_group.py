"""Server groups. One that the template names has no room for a mark.

It is then known by its name and policy, among the groups that did not exist beforehand.
"""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType, Mistakes, name_of
from heatproof.resources.collections import SERVER_GROUPS
from heatproof.resources.world import World
from heatproof.template.schema import List, Map, Number, String

_POLICIES = ("anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity")


class ServerGroup(CloudType):
    name = "OS::Nova::ServerGroup"
    collection = SERVER_GROUPS
    properties = {
        "name": String(),
        "policies": List(String(allowed=_POLICIES), default=["anti-affinity"], minimum=1),
        "rules": Map({"max_server_per_host": Number()}),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        policies = properties["policies"]
        if isinstance(policies, list) and len(set(policies)) > 1:
            yield "policies", "Nova gives a group one policy"

    def is_marked(self, row: Object) -> bool:
        return not row.properties.get("name")

    def unmarked(self, row: Object, body: Json) -> Json:
        """With the fields of microversion 2.64, which is how Heat shows it."""
        return {"policy": body["policies"][0], "rules": row.properties.get("rules", {}), **body}

    def _namesakes(self, row: Object, world: World) -> list[Json]:
        return [group for group in world.search(SERVER_GROUPS) if group["name"] == name_of(row)]

    def create(self, row: Object, world: World) -> Write | None:
        before = row.data.get("before", [])
        if not self.is_marked(row) and not row.doubt_until:
            before = [group["id"] for group in self._namesakes(row, world)]
        policy, rules = row.properties["policies"][0], row.properties.get("rules")
        if rules:
            fields = {"name": name_of(row), "policy": policy, "rules": rules}
            request = SERVER_GROUPS.post(fields, "2.64")
        else:
            request = SERVER_GROUPS.post({"name": name_of(row), "policies": [policy]}, "2.15")
        return Write(request, "create the server group", remember={"before": before}, creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [
            group["id"]
            for group in self._namesakes(row, world)
            if group["id"] not in row.data.get("before", ())
            and group["policies"] == row.properties["policies"][:1]
            and not group["members"]
        ]
