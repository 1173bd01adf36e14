"""One type's example in a world of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from heatproof.model.stacks import GuestSite, Stack
from heatproof.model.values import Json, Properties
from heatproof.rig.pictures import Camera, Picture, differences
from heatproof.rig.world import World, goal_of


@dataclass
class Example:
    """A type's properties. `update` and then `replace` are laid over `create`; None takes one out.

    `shows` is a table of the cloud's and some fields that one of its rows has after the update.
    An id is written as its resource's name in angle brackets, and the example's own is <it>.
    `beside` holds the other resources of the template. `guest` sends what they wait for.
    """

    create: Properties
    update: Properties | None = None
    replace: Properties | None = None
    shows: tuple[str, Properties] | None = None
    beside: dict[str, Json] = field(default_factory=dict)
    guest: Callable[[World], None] | None = None
    depends_on: tuple[str, ...] = ()

    @property
    def stages(self) -> dict[str, Properties | None]:
        """The whole properties at each."""
        stages: dict[str, Properties | None] = {}
        properties: Properties = {}
        for stage in ("create", "update", "replace"):
            if (changes := getattr(self, stage)) is not None:
                properties = {k: v for k, v in (properties | changes).items() if v is not None}
                stages[stage] = properties
        return stages | {"delete": None}

    def resources(self, type: str, stage: str, name: str = "it", policy: str = "Delete") -> Json:
        properties = self.stages[stage]
        own: Json = {"type": type, "properties": properties, "deletion_policy": policy}
        own |= {"depends_on": self.depends_on} if self.depends_on else {}
        return self.beside | ({} if properties is None else {name: own})


def template_of(resources: Json) -> Json:
    return {"heat_template_version": "2021-04-16", "resources": resources}


def give_site(world: World) -> None:
    """An address for guests, and a domain for their users."""
    [role] = [row for row in world.cloud.tables["roles"].values() if row["name"] == "reader"]
    world.site = GuestSite("http://h/v1/p", "http://h/v1", "http://k/v3", "default", role["id"])


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def complete(stack: Stack | None, when: str) -> Stack:
    assert stack is not None
    status, reason = stack.operation.status, stack.operation.reason
    require(status.endswith("COMPLETE"), f"{when} ended in {status}: {reason}")
    return stack


class Bench:
    """It starts with the resources beside the example's own built. `files` are nested templates."""

    def __init__(
        self, world: World, type: str, example: Example, files: Mapping[str, Json] | None = None
    ) -> None:
        self.world, self.type, self.example, self._files = world, type, example, files
        self.stages = list(example.stages)
        give_site(world)
        world.guests = [example.guest] if example.guest else []
        self.empty = self.picture()
        complete(self.attempt("delete"), "building the resources beside it")
        self.without = self.picture()

    def attempt(
        self, stage: str, name: str = "it", policy: str = "Delete", **faults: Any
    ) -> Stack | None:
        """After a kill, it resumes."""
        template = template_of(self.example.resources(self.type, stage, name, policy))
        stack = self.world.up(goal_of(template, files=self._files), **faults)
        return self.world.resume() if stack and stack.operation.running else stack

    def up(self, stage: str, **options: Any) -> Stack:
        return complete(self.attempt(stage, **options), f"the {stage} {options or ''}".strip())

    def down(self) -> None:
        complete(self.world.down(), "deleting the stack")
        self.expect(self.empty, "after deleting the stack")

    def key(self) -> str:
        """Of the example's own row in the ledger."""
        [row] = [r for r in self.world.ledger() if r.resource == "it" and r.alive and not r.owner]
        return row.key

    def picture(self, named: bool = True) -> Picture:
        return Camera(self.world, named).picture()

    def expect(self, picture: Picture, when: str, named: bool = True) -> None:
        found = differences(picture, self.picture(named))
        heading = f"{when}, the cloud has too much (+) or too little (-):"
        require(not found, "\n".join([heading, *found]))
