"""A stack as clients see it, in Heat's terms. It is read from the store alone."""

from collections.abc import Mapping

from msgspec import Struct

from heatproof.model.objects import Object
from heatproof.model.stacks import Action, Stack
from heatproof.plan.standing import shown_rows
from heatproof.resources.base import ResourceType


class ResourceReport(Struct):
    name: str
    type: str
    status: str = "INIT_COMPLETE"
    status_reason: str = ""
    physical_id: str | None = None
    protected: bool = False


def resources_of(
    stack: Stack, rows: list[Object], catalogue: Mapping[str, ResourceType], *, nested: bool = False
) -> list[ResourceReport]:
    """A name shows its newest started object, and a removed resource stays until it is deleted."""
    operation = stack.shown
    reports = {name: ResourceReport(name, type) for name, type in operation.resources.items()}
    for row in shown_rows(rows).values():
        type = operation.resources.get(row.resource, row.type)
        physical_id = catalogue[row.type].physical_id(row)
        reports[row.resource] = ResourceReport(
            row.resource, type, row.status, row.reason, physical_id
        )
    for name, reason in (operation.failures | stack.operation.failures).items():
        if (stack.operation if name in stack.operation.failures else operation).was_barred(name):
            continue
        report = reports.setdefault(name, ResourceReport(name, ""))
        if not report.status.endswith("FAILED"):
            first = Action.ADOPT if operation.action is Action.ADOPT else Action.CREATE
            report.status = "UPDATE_FAILED" if report.physical_id else f"{first}_FAILED"
        report.status_reason = reason
    for report in reports.values() if stack.protected else ():
        report.protected = stack.protected_since(report.name) is not None
    order = {name: index for index, name in enumerate(operation.resources)}
    listed = [each for each in reports.values() if nested or "/" not in each.name]
    return sorted(
        listed, key=lambda each: (order.get(each.name.partition("/")[0], len(order)), each.name)
    )
