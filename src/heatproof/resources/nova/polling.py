"""What a server needs so that its guest can poll for deployments.

A server can do without: on the command line, one that cannot poll boots all the same, and only a
deployment on it is refused.
"""

from heatproof.model.objects import Object, State
from heatproof.model.values import Properties, is_known
from heatproof.resources.heat import signals, stack_users, transports
from heatproof.resources.swift import boxes, feeds
from heatproof.resources.world import Noting, World


def is_asked(properties: Properties) -> bool:
    return properties.get("user_data_format") == "SOFTWARE_CONFIG"


def parts(properties: Properties, world: World) -> list[tuple[str, Properties]]:
    if not is_asked(properties):
        return []
    transport = properties["software_config_transport"]
    can_have_user = transport == "POLL_SERVER_HEAT" and stack_users.are_available(world)
    can_poll = world.stack.owner or can_have_user or transports.uses_swift(properties)
    return transports.polling_parts(properties, world) if can_poll else []


def why_cut_off(row: Object, want: Properties) -> str | None:
    """A guest would learn of a new place to poll at the old one, which goes with the update."""
    transport, where = want.get("software_config_transport"), want.get("deployment_swift_data")
    if not (row.properties.get(boxes.WIRING) and is_known([transport, where])):
        return None
    if transport == "POLL_TEMP_URL" and feeds.part(want) == feeds.part(row.properties):
        return None
    return (
        "its guest polls a container in Swift, and would not learn of another place to poll; "
        "software_config_transport and deployment_swift_data can change only if it is replaced"
    )


def keep_site(row: Object, world: World) -> None:
    """Before the first boot request, so that a repeated one is the same."""
    is_told = row.properties.get("user_data_format") != "RAW" and world.stack.site
    if is_told and row.state is State.PLANNED and signals.SITE not in row.data:
        raise Noting(signals.kept_site(row, world))
