"""An instance's properties, and what they come to as a server's."""

from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.base import Mistakes
from heatproof.resources.nova import server_schema
from heatproof.resources.nova.server_schema import entries
from heatproof.template.schema import UPDATE, Boolean, List, Map, Number, Property, String

NO_EFFECT = "Has no effect, as in Heat."
PAIRS = Map({"Key": String(required=True), "Value": String(required=True)})
_EBS = {
    "DeleteOnTermination": Boolean(default=True),
    "Iops": Number(doc=NO_EFFECT),
    "SnapshotId": String(refers_to="snapshot"),
    "VolumeSize": String(),
    "VolumeType": String(doc=NO_EFFECT),
}
# What a launch configuration has too.
LAUNCH: dict[str, Property] = {
    "BlockDeviceMappings": List(
        Map(
            {
                "DeviceName": String(required=True),
                "Ebs": Map(_EBS),
                "NoDevice": Map(doc=NO_EFFECT),
                "VirtualName": String(doc=NO_EFFECT),
            }
        )
    ),
    "KernelId": String(doc=NO_EFFECT),
    "NovaSchedulerHints": List(PAIRS),
    "RamDiskId": String(doc=NO_EFFECT),
    "UserData": String(),
}
PROPERTIES: dict[str, Property] = {
    **LAUNCH,
    "ImageId": String(required=True, refers_to="image"),
    "InstanceType": String(required=True, on_change=UPDATE, refers_to="flavor"),
    "AvailabilityZone": String(),
    "KeyName": String(refers_to="keypair"),
    "NetworkInterfaces": List(on_change=UPDATE, doc="Ids of ports."),
    "SecurityGroupIds": List(String(refers_to="security group")),
    "SecurityGroups": List(String(refers_to="security group")),
    "SubnetId": String(on_change=UPDATE, refers_to="subnet"),
    "Tags": List(PAIRS, on_change=UPDATE),
    "Volumes": List(
        Map(
            {"Device": String(required=True), "VolumeId": String(required=True, refers_to="volume")}
        ),
        default=[],
    ),
    "DisableApiTermination": String(doc=NO_EFFECT),
    "Monitoring": Boolean(doc=NO_EFFECT),
    "PlacementGroupName": String(doc=NO_EFFECT),
    "PrivateIpAddress": String(doc=NO_EFFECT),
    "SourceDestCheck": Boolean(doc=NO_EFFECT),
    "Tenancy": String(allowed=("dedicated", "default"), doc=NO_EFFECT),
}
# The server's name for each property that can be updated.
UPDATABLE = {
    "InstanceType": "flavor",
    "NetworkInterfaces": "networks",
    "SubnetId": "networks",
    "Tags": "metadata",
}
_DEFAULTS = {
    key: each.default for key, each in server_schema.PROPERTIES.items() if each.default is not None
}


def disk_mistakes(properties: Properties) -> Mistakes:
    for mapping in entries(properties, "BlockDeviceMappings"):
        if not isinstance(disk := mapping.get("Ebs", {}), dict):
            continue
        if not disk.get("SnapshotId"):
            yield "BlockDeviceMappings", "each mapping needs Ebs, with a SnapshotId"
        if isinstance(size := disk.get("VolumeSize"), str) and size and not size.isdecimal():
            yield "BlockDeviceMappings", "VolumeSize must be a whole number"


def mistakes(properties: Properties) -> Mistakes:
    yield from disk_mistakes(properties)
    interfaces = _listed(properties, "NetworkInterfaces")
    if interfaces and _groups(properties):
        yield "NetworkInterfaces", "an instance on ports gets its security groups from the ports"
    for each in filter(is_known, interfaces):
        if not isinstance(each, str) and not (
            isinstance(each, dict)
            and isinstance(each.get("NetworkInterfaceId"), str)
            and str(each.get("DeviceIndex")).isdecimal()
        ):
            yield "NetworkInterfaces", "each is an id, or has NetworkInterfaceId and DeviceIndex"


def as_server(given: Properties) -> Properties:
    """Any part may be unknown. The engine's wiring is passed on."""
    hints: dict[str, list[Json]] = {}
    for hint in entries(given, "NovaSchedulerHints"):
        hints.setdefault(hint["Key"], []).append(hint["Value"])
    fields = {
        "image": given.get("ImageId"),
        "flavor": given.get("InstanceType"),
        "availability_zone": given.get("AvailabilityZone"),
        "key_name": given.get("KeyName"),
        "user_data": given.get("UserData"),
        "security_groups": _groups(given),
        "metadata": {tag["Key"]: tag["Value"] for tag in entries(given, "Tags")},
        "scheduler_hints": {key: each if each[1:] else each[0] for key, each in hints.items()},
        "networks": _networks(given),
        "block_device_mapping_v2": _disks(given),
    }
    wiring = {key: value for key, value in given.items() if key[:1] == "$"}
    return _DEFAULTS | {key: value for key, value in fields.items() if value} | wiring


def _listed(given: Properties, key: str) -> list[Json]:
    return value if isinstance(value := given.get(key), list) else []


def _groups(given: Properties) -> list[Json]:
    return [*_listed(given, "SecurityGroups"), *_listed(given, "SecurityGroupIds")]


def _networks(given: Properties) -> list[Json]:
    """As in Heat, `NetworkInterfaces` wins over `SubnetId`."""
    placed = []
    for place, each in enumerate(_listed(given, "NetworkInterfaces")):
        entry = each if isinstance(each, dict) else {"NetworkInterfaceId": each}
        index = str(entry.get("DeviceIndex"))
        placed.append((int(index) if index.isdecimal() else place, entry.get("NetworkInterfaceId")))
    ports = [{"port": port or UNKNOWN} for _, port in sorted(placed, key=lambda each: each[0])]
    return ports or ([{"subnet": given["SubnetId"]}] if given.get("SubnetId") else [])


def _disks(given: Properties) -> list[Json]:
    disks = [
        {"volume_id": each["VolumeId"], "device_name": each["Device"], "boot_index": -1}
        for each in entries(given, "Volumes")
    ]
    for mapping in entries(given, "BlockDeviceMappings"):
        if isinstance(ebs := mapping.get("Ebs"), dict):
            size, device = ebs.get("VolumeSize"), mapping["DeviceName"]
            disks.append(
                {
                    "snapshot_id": ebs.get("SnapshotId"),
                    "device_name": device,
                    "boot_index": 0 if device in ("vda", "/dev/vda") else -1,
                    "delete_on_termination": ebs["DeleteOnTermination"],
                    **({"volume_size": int(size)} if size and isinstance(size, str) else {}),
                }
            )
    return disks
