"""A pause, for the resources that depend on it."""

from random import Random

from heatproof.model.objects import Object
from heatproof.model.stacks import DEFAULT_TIMEOUT_S, Action
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType
from heatproof.resources.world import Refusal, Waiting, World
from heatproof.template.schema import UPDATE, List, Number, String


def _wait(row: Object, world: World) -> None:
    given = row.properties
    jitter_s = given["max_jitter"] * given["jitter_multiplier"] * row.data.get("chance", 0)
    until = row.status_at + given["min_wait"] + jitter_s
    if row.status in [f"{each}_IN_PROGRESS" for each in given["actions"]] and world.now < until:
        if world.operation.stopping:
            raise Refusal("the operation stopped before the delay was over")
        raise Waiting("its delay to pass", until=until)


class Delay(ResourceType):
    name = "OS::Heat::Delay"
    properties = {
        "min_wait": Number(default=0, minimum=0, on_change=UPDATE, doc="In seconds."),
        "max_jitter": Number(default=0, minimum=0, on_change=UPDATE),
        "jitter_multiplier": Number(default=1.0, minimum=0, on_change=UPDATE),
        "actions": List(
            String(allowed=("CREATE", "DELETE", "SUSPEND", "RESUME")),
            default=["CREATE"],
            on_change=UPDATE,
        ),
    }

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return {"chance": random.random()}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        given = row.properties
        longest_s = given["min_wait"] + given["max_jitter"] * given["jitter_multiplier"]
        is_too_long = longest_s > (world.operation.timeout_s or DEFAULT_TIMEOUT_S)
        if is_too_long and row.status.endswith("IN_PROGRESS") and not world.rolling_back:
            raise Refusal(f"the maximum delay of {longest_s:g} s exceeds the stack's timeout")
        _wait(row, world)

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        _wait(row, world)
        return None

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        if row.seen is not None:
            _wait(row, world)
        return None
