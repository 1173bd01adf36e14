"""What a plug-in declares its resource types with. See docs/plugins.md.

These are the very classes that the built-in types use.
"""

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.resources.base import Attribute, CloudType, ResourceType, attributes, mark_text
from heatproof.resources.collections import Collection
from heatproof.resources.records import RecordType
from heatproof.resources.world import Refusal, Waiting, World
from heatproof.template.schema import (
    FORBID,
    REPLACE,
    UPDATE,
    Boolean,
    Integer,
    List,
    Map,
    Number,
    String,
)

__all__ = [  # noqa: RUF022
    "ResourceType", "CloudType", "RecordType", "Collection", "Attribute", "attributes",
    "Boolean", "Integer", "List", "Map", "Number", "String", "FORBID", "REPLACE", "UPDATE",
    "Object", "World", "Read", "Request", "Write", "Claim", "Refusal", "Waiting", "mark_text",
]  # fmt: skip
