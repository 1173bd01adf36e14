"""A machine that the stack did not make, whose os-collect-config is set up by hand."""

from random import Random

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, attributes, name_of
from heatproof.resources.heat import signals, transports
from heatproof.resources.swift import feeds
from heatproof.resources.world import Noting, World
from heatproof.template.schema import UPDATE, Map, String


def _metadata(row: Object, world: World) -> Json:
    return transports.with_collectors(row.metadata, transports.collector(row, world))


class DeployedServer(transports.Signalling):
    name = "OS::Heat::DeployedServer"
    properties = {
        "name": String(on_change=UPDATE),
        "metadata": Map(on_change=UPDATE, doc="Has no effect, as in Heat."),
        **transports.POLLING_PROPERTIES,
    }
    attributes = attributes(
        name=Attribute(read=lambda row, *_: name_of(row), follows=("name",)),
        os_collect_config=Attribute(
            "The settings to give the machine.",
            lambda row, _, world: _metadata(row, world)["os-collect-config"],
            secret=True,
        ),
    )
    name_limit = 53
    takes_signals = False

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        return transports.polling_parts(properties, world)

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (*super().aliases(row), *feeds.aliases(row))

    def needs_address(self, properties: Properties) -> bool | None:
        return not transports.uses_swift(properties)

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return super().generate(properties, random) | {"id": signals.new_id(random)}

    def create(self, row: Object, world: World) -> Write | None:
        if signals.SITE not in row.data and self.needs_address(row.properties):
            signals.require_site(row, world)
            raise Noting(signals.kept_site(row, world))
        transports.collector(row, world)
        return None

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data["id"])

    def metadata(self, row: Object, world: World) -> Json:
        return _metadata(row, world)
