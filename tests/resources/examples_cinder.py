"""Cinder's and Glance's types."""

from heatproof.cloud.image.content import Content
from tests.engine.kit import ref, resource, server
from tests.resources.example_kit import PROJECTS, RENAME, Example, family, of, pair, quota

VOLUME_TYPES = {name: of("Cinder", "VolumeType", name=name) for name in "ab"}


def serve_images(world):
    """A world has no sockets, so this stands for the process that fetches."""
    for id in world.cloud.downloads():
        world.cloud.end_download(id, Content(bytes(512)))


# fmt: off
EXAMPLES = family("OS::Cinder", {
    "EncryptedVolumeType": Example(
        {"volume_type": ref("a"), "provider": "luks", "key_size": 512},
        {"key_size": None, "cipher": "aes-cbc-essiv"}, {"volume_type": ref("b")},
        ("volume_types", {"name": "a", "_encryption": {
            "provider": "luks", "control_location": "front-end", "cipher": "aes-cbc-essiv",
            "volume_type_id": "<a>", "encryption_id": "an id",
        }}),
        VOLUME_TYPES,
    ),
    "QoSAssociation": Example(
        {"qos_specs": ref("x"), "volume_types": [ref("a")]}, {"volume_types": [ref("b")]},
        {"qos_specs": ref("y")}, ("volume_types", {"name": "b", "_qos": "<x>"}),
        VOLUME_TYPES | dict.fromkeys("xy", of("Cinder", "QoSSpecs", specs={"a": "b"})),
    ),
    "QoSSpecs": Example(
        {"name": "old", "specs": {"a": 1, "consumer": "both"}}, {"specs": {"b": 2}}, RENAME,
        ("qos_specs", {"name": "old", "consumer": "back-end", "specs": {"b": "2"}}),
    ),
    "Quota": quota("volumes"),
    "Volume": Example(
        {"size": 1, "name": "old"}, RENAME, {"image": "cirros"}, ("volumes", RENAME)
    ),
    "VolumeAttachment": Example(
        {"instance_uuid": ref("server"), "volume_id": ref("a")}, None, {"volume_id": ref("b")},
        ("volumes", {"id": "<a>", "status": "in-use"}),
        pair(resource("Volume", size=1)) | {"server": server()},
    ),
    "VolumeType": Example(
        {"name": "old", "metadata": {"a": 1}},
        {"name": "new", "metadata": {"b": 2}, "is_public": False, "projects": [ref("a")]}, None,
        ("volume_types", {"extra_specs": {"b": "2"}, "_projects": ["<a>"], **RENAME}), PROJECTS,
    ),
})
EXAMPLES |= family("OS::Glance", {
    "WebImage": Example(
        {
            "location": "http://127.0.0.1/a", "disk_format": "raw", "container_format": "bare",
            "os_distro": "cirros", "extra_properties": {"a": 1},
        },
        {
            "os_distro": None, "extra_properties": {"b": 2}, "tags": ["x"], "active": False,
            "visibility": "shared", "members": [ref("a")],
        },
        {"min_ram": 1}, ("images", {"status": "deactivated", "_properties": {"b": "2"}}), PROJECTS,
        serve_images,
    ),
})
# fmt: on
