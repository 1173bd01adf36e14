"""A small stack to store."""

from heatproof.model.goal import Document, Goal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action, Event, Operation, Place, Stack

SECRET = "correct-horse-battery"
GOAL = Goal(Document("t.yaml", "text"), parameters={"password": SECRET})
ROW = Object(
    key="k", mark="k", serial=1, resource="r", type="T", default_name="n", data={"v": SECRET}
)
STARTED = Event(at=0, operation=1, resource=None, status="CREATE_IN_PROGRESS")


def stack(id="s1", name="web"):
    operation = Operation(number=1, action=Action.CREATE, goal=1, started_at=0)
    return Stack(id=id, name=name, place=Place("url", None, "p"), created_at=0, operation=operation)
