"""The ways in which a guest signals, and learns of its deployments."""

import math
from collections.abc import Iterable
from typing import NoReturn

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources.heat import signals, stack_users
from heatproof.resources.swift import boxes, feeds
from heatproof.resources.world import Refusal, Waiting, World
from heatproof.template.schema import UPDATE, Map, Property, String

SIGNALS = ("CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL")
POLLING_PROPERTIES: dict[str, Property] = {
    "software_config_transport": String(
        default="POLL_SERVER_CFN",
        on_change=UPDATE,
        allowed=("POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"),
        doc="How the guest learns of deployments. Zaqar is not supported.",
    ),
    "deployment_swift_data": Map(
        {"container": String(minimum=1), "object": String(minimum=1)},
        default={},
        on_change=UPDATE,
        doc="For `POLL_TEMP_URL`. The stack makes the container, so it must not exist.",
    ),
}


def parts_for(transport: Json, world: World) -> list[tuple[str, Properties]]:
    if transport == "TEMP_URL_SIGNAL":
        return [(boxes.Box.name, {})]
    if transport in ("ZAQAR_SIGNAL", "ZAQAR_MESSAGE"):
        raise Refusal(
            f"{transport} needs Zaqar, which heatproof does not use; "
            "the default transport needs no other service"
        )
    has_user = transport in ("HEAT_SIGNAL", "POLL_SERVER_HEAT")
    return stack_users.parts(world, transport) if has_user else []


def polling_parts(properties: Properties, world: World) -> list[tuple[str, Properties]]:
    transport = properties["software_config_transport"]
    return [feeds.part(properties)] if transport == "POLL_TEMP_URL" else parts_for(transport, world)


def uses_swift(properties: Properties) -> bool:
    transport = properties.get("signal_transport", properties.get("software_config_transport"))
    return transport in ("TEMP_URL_SIGNAL", "POLL_TEMP_URL")


def wire(properties: Properties, part_ids: list[str | None]) -> Properties:
    if part_ids and uses_swift(properties):
        return properties | {boxes.WIRING: part_ids[0]}
    return stack_users.wire(properties, part_ids)


def needs(properties: Properties) -> list[str]:
    box = properties.get(boxes.WIRING)
    return [box] if box else stack_users.needs(properties)


def part_aliases(properties: Properties) -> list[str]:
    box = properties.get(boxes.WIRING)
    return [boxes.alias(box)] if box else stack_users.needs(properties)


def await_guest(what: str, world: World, until: float | None = math.inf) -> NoReturn:
    """A signal wakes the wait, which polls if `until` is None.

    A guest may take hours, so a stopping operation does not wait.
    """
    if world.operation.stopping:
        raise Refusal(f"the operation stopped while waiting for {what}")
    raise Waiting(what, until=until)


class Signalling(signals.Reachable):
    """A type with the property `signal_transport`."""

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        return parts_for(properties.get("signal_transport"), world)

    def wire(self, properties: Properties, part_ids: list[str | None]) -> Properties:
        return wire(properties, part_ids)

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return needs(properties)


def collector(row: Object, world: World) -> dict[str, Json]:
    """os-collect-config's section for polling, or none if the guest was told no address."""
    if feed := boxes.box_of(row, world):
        return {"request": {"metadata_url": feeds.url(feed)}}
    if signals.ACCESS_KEY not in row.data or signals.SITE not in row.data:
        return {}
    stack, name = signals.address_of(row, world.stack)
    if user := stack_users.credentials(row, world):
        shown = ("user_id", "password", "auth_url", "project_id", "region_name")
        where = {"stack_id": signals.stack_path(stack), "resource_name": name}
        return {"heat": {key: user[key] for key in shown} | where}
    if row.properties["software_config_transport"] != "POLL_SERVER_CFN":
        return {}
    return {
        "cfn": {
            "metadata_url": f"{signals.require_site(row, world).cfn_url}/",
            "access_key_id": row.data[signals.ACCESS_KEY],
            "secret_access_key": row.data[signals.SECRET],
            "stack_name": stack.name,
            "path": f"{name}.Metadata",
        }
    }


def with_collectors(metadata: Json, polling: dict[str, Json], *first: str) -> dict[str, Json]:
    """A server's metadata. The API fills in the deployments, which any stack may have made."""
    metadata = metadata if isinstance(metadata, dict) else {}
    given = metadata.get("os-collect-config")
    settings = {**(given if isinstance(given, dict) else {}), **polling}
    settings["collectors"] = [*first, *polling, "local"]
    return {"deployments": [], **metadata, "os-collect-config": settings}
