"""What a stack should be."""

from msgspec import Struct

from heatproof.model.values import Json


class Document(Struct, frozen=True):
    """A template or environment file. `name` is shown in messages and anchors relative paths."""

    name: str
    text: str


class Goal(Struct, frozen=True, omit_defaults=True):
    """An immutable revision that holds all it needs: no file is read again once it is stored.

    Where a goal may be "absent", that is `None`.
    """

    template: Document
    environments: tuple[Document, ...] = ()
    files: dict[str, str] = {}
    parameters: dict[str, Json] = {}
    tags: tuple[str, ...] = ()
