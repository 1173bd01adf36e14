"""The types that live in Swift."""

from heatproof.resources.swift.signals import SwiftSignalHandle
from tests.engine.kit import ref
from tests.resources.example_kit import Example, of, pair


def signal_once(world):
    """To each handle that has had none."""
    written = {
        row["container"].partition("/")[2] for row in world.cloud.tables["swift_objects"].values()
    }
    for row in world.ledger():
        is_open = row.type == SwiftSignalHandle.name and row.alive and "url" in row.data
        if is_open and row.id not in written:
            world.cloud.handle("PUT", SwiftSignalHandle().reference(row), {}, b"")


EXAMPLES = {
    "OS::Swift::Container": Example(
        {
            "name": "logs",
            "X-Container-Read": ".r:*",
            "X-Container-Meta": {"Tier": "a", "an_old": 1},
        },
        {"X-Container-Read": None, "X-Container-Write": "*:*", "X-Container-Meta": {"Tier": "b"}},
        {"name": "other logs"},
    ),
    "AWS::S3::Bucket": Example(
        {"AccessControl": "PublicRead", "Tags": [{"Key": "tier", "Value": "a"}]},
        {"AccessControl": "Private", "WebsiteConfiguration": {"IndexDocument": "index.html"}},
    ),
    "OS::Heat::SwiftSignalHandle": Example({}),
    "OS::Heat::SwiftSignal": Example(
        {"handle": ref("a"), "timeout": 600},
        replace={"handle": ref("b")},
        beside=pair(of("Heat", "SwiftSignalHandle"))
        | {f"for_{x}": of("Heat", "SwiftSignal", handle=ref(x), timeout=600) for x in "ab"},
        guest=signal_once,
    ),
}
