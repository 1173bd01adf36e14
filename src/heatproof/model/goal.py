"""What a stack should be."""

from msgspec import Struct

from heatproof.model.values import Json

CARRIED = "(the stack's existing parameters)"  # Names the environment that an update adds for them.


class Document(Struct, frozen=True):
    """A template or environment file. `name` is shown in messages and anchors relative paths."""

    name: str
    text: str


class Adoptee(Struct, frozen=True, omit_defaults=True):
    """What is said of an object that a resource is to take over."""

    id: str | None = None
    stated: dict[str, str] = {}  # Heat's `resource_data`, which anyone may have written.
    members: tuple[str, ...] = ()  # The names of the resources inside it.
    name: str = ""  # Of a nested stack. These three are from an import.
    attributes: dict[str, Json] = {}  # Those that only Heat knows.
    unhealthy: str = ""
    type: str = ""  # The rest is of its row in an earlier stack, and can be trusted.
    mark: str = ""
    default_name: str = ""
    data: dict[str, Json] = {}
    wiring: dict[str, Json] = {}


class Goal(Struct, frozen=True, omit_defaults=True):
    """An immutable revision that holds all it needs: no file is read again once it is stored.

    Where a goal may be "absent", that is `None`.
    """

    template: Document
    environments: tuple[Document, ...] = ()
    files: dict[str, str] = {}
    parameters: dict[str, Json] = {}
    tags: tuple[str, ...] = ()
    adoptees: dict[str, Adoptee] = {}  # By path. Only an adoption reads them.
