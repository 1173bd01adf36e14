"""A resource that takes its time, fails or asks to be replaced, on request."""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, ResourceType, attributes
from heatproof.resources.world import Waiting, World
from heatproof.template.schema import REPLACE, UPDATE, Boolean, Map, Number, OnChange, String

_LOAD_ONLY = "Has no effect: it puts load on Heat's own internals."


def _take_time(row: Object, action: str, world: World) -> None:
    """A negative time means for ever."""
    given = row.properties
    seconds = given.get("action_wait_secs", {}).get(action, given["wait_secs"])
    if seconds < 0 or world.now < row.status_at + seconds:
        raise Waiting(
            "its wait_secs to pass", until=row.status_at + seconds if seconds > 0 else None
        )


class TestResource(ResourceType):
    name = "OS::Heat::TestResource"
    properties = {
        "value": String(default="test_string", on_change=UPDATE),
        "fail": Boolean(default=False, on_change=UPDATE),
        "update_replace": Boolean(default=False, on_change=UPDATE),
        "update_replace_value": String(),
        "wait_secs": Number(default=0, on_change=UPDATE),
        "action_wait_secs": Map(
            {each: Number() for each in ("create", "update", "delete")}, on_change=UPDATE
        ),
        "attr_wait_secs": Number(default=0, on_change=UPDATE, doc=_LOAD_ONLY),
        "client_name": String(default="", on_change=UPDATE, doc=_LOAD_ONLY),
        "constraint_prop_secs": Number(default=0, on_change=UPDATE, doc=_LOAD_ONLY),
        "entity_name": String(default="", on_change=UPDATE, doc=_LOAD_ONLY),
    }
    attributes = attributes(
        output=Attribute(read=lambda row, *_: row.properties.get("value"), follows=("value",))
    )
    may_be_external = True

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        replaces = key == "value" and want["update_replace"] is not False
        return REPLACE if replaces else super().effect(key, want, body)

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if row.status == "CREATE_IN_PROGRESS":
            _take_time(row, "create", world)
        elif row.status == "UPDATE_IN_PROGRESS" and "value" in row.changed:
            _take_time(row, "update", world)

    def failure(self, row: Object, body: Json) -> str | None:
        name = row.resource.rpartition("/")[2]
        return f"Test Resource failed {name}" if row.properties.get("fail") else None

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        _take_time(row, "delete", world)
        return None
