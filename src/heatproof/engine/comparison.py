"""The difference between two of a stack's revisions. It shows no secret, only that one changed."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff

from msgspec import Struct

from heatproof.engine.history import goal_at
from heatproof.engine.redaction import Redactor
from heatproof.engine.setting import template_of
from heatproof.model.goal import CARRIED, Document, Goal
from heatproof.model.stacks import Stack
from heatproof.model.values import Json
from heatproof.resources.base import ResourceType
from heatproof.store.store import Store
from heatproof.template.masking import Masking
from heatproof.template.problems import MASK

_TEMPLATE = ""  # The root templates are compared whatever their names.


class ValueChange(Struct, frozen=True):
    """None is "not there"."""

    name: str
    old: Json
    new: Json


class FileChange(Struct, frozen=True):
    name: str
    change: str  # "added", "removed" or "changed".
    diff: list[str]  # Unified, with no header. Empty if all that changed is hidden.


class Difference(Struct, frozen=True):
    old: int
    new: int
    parameters: list[ValueChange]
    resources: list[ValueChange]  # Their types.
    tags: ValueChange | None
    files: list[FileChange]

    @property
    def is_empty(self) -> bool:
        return not (self.parameters or self.resources or self.tags or self.files)


def compare(
    store: Store, stack: Stack, catalogue: Mapping[str, ResourceType], old: int, new: int
) -> Difference:
    goals = [goal_at(store, stack, number)[1] for number in (old, new)]
    # What has been made hidden since is a secret in earlier revisions too.
    present = store.goal(stack.id, stack.shown_goal) or goals[1]
    masking = Masking(
        (d for goal in (*goals, present) for d in _documents(goal).values()), catalogue
    )
    templates = [template_of(stack, goal, catalogue) for goal in goals]
    values = [{name: each.value for name, each in t.parameters.items()} for t in templates]
    types = [{name: each.written_type for name, each in t.resources.items()} for t in templates]
    redact = Redactor()
    redact.learn([masking.values(), [each.get(name) for each in values for name in masking.hidden]])

    def shown(name: str, value: Json) -> Json:
        return MASK if name in masking.hidden and value is not None else redact.value(value)

    tags = [list(goal.tags) for goal in goals]
    return Difference(
        old,
        new,
        parameters=[
            ValueChange(each.name, shown(each.name, each.old), shown(each.name, each.new))
            for each in _changes(*values)
        ],
        resources=list(_changes(*types)),
        tags=ValueChange("tags", *tags) if tags[0] != tags[1] else None,
        files=list(_file_changes(*map(_documents, goals), masking=masking, redact=redact)),
    )


def _documents(goal: Goal) -> dict[str, Document]:
    files = {name: Document(name, text) for name, text in goal.files.items()}
    environments = {each.name: each for each in goal.environments if each.name != CARRIED}
    return {_TEMPLATE: goal.template, **environments, **files}


def _changes(old: Mapping[str, Json], new: Mapping[str, Json]) -> Iterator[ValueChange]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield ValueChange(name, old.get(name), new.get(name))


def _file_changes(
    old: dict[str, Document], new: dict[str, Document], *, masking: Masking, redact: Redactor
) -> Iterator[FileChange]:
    def lines(document: Document | None) -> list[str]:
        return list(redact.value(masking.text(document)).splitlines()) if document else []

    for key, latest in {**old, **new}.items():
        before, after = old.get(key), new.get(key)
        if not (before and after and before.text == after.text):
            change = "changed" if before and after else "added" if after else "removed"
            diff = list(unified_diff(lines(before), lines(after), lineterm=""))[2:]
            yield FileChange(latest.name, change, diff)
