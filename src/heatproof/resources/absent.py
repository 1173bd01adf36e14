"""What a row's type is while its plug-in is uninstalled or broken."""

from typing import NoReturn

from heatproof.model.objects import Object
from heatproof.resources.base import ResourceType
from heatproof.resources.world import Refusal


class Absent(ResourceType):
    """Its object can be listed and retained. It is never read, changed or taken for gone."""

    properties = None
    attributes = None
    why: str

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Refusal(self.why)

    attribute = create = find = read = _refuse

    def is_marked(self, row: Object) -> bool:
        return True

    def aliases(self, row: Object) -> tuple[str, ...]:
        return row.aliases


def absent(name: str, why: str) -> ResourceType:
    kind: type[Absent] = type("Absent", (Absent,), {"name": name, "why": why})
    return kind()
