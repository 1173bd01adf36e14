"""CloudFormation's volume and its attachment."""

from heatproof.model.values import Json, Properties
from heatproof.resources.aws.instance_schema import PAIRS
from heatproof.resources.aws.translated import Translated, renamed
from heatproof.resources.base import Mistakes
from heatproof.resources.cinder.attachment import VolumeAttachment
from heatproof.resources.cinder.volume import Volume
from heatproof.resources.nova.server_schema import entries
from heatproof.template.schema import FORBID, Integer, List, String


class AwsVolume(Translated):
    name = "AWS::EC2::Volume"
    inner = Volume()
    keys = {"Size": "size", "Tags": "metadata"}
    properties = {
        "AvailabilityZone": String(required=True, on_change=FORBID),
        "Size": Integer(minimum=1, on_change=FORBID, doc="In GiB."),
        "SnapshotId": String(on_change=FORBID, refers_to="backup", doc="A Cinder backup."),
        "Tags": List(PAIRS, on_change=FORBID, doc="The volume's metadata."),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        if not properties.get("Size") and not properties.get("SnapshotId"):
            yield None, "a volume needs a Size or a SnapshotId"

    def translate(self, given: Properties) -> Properties:
        plain = renamed(
            given, availability_zone="AvailabilityZone", size="Size", backup_id="SnapshotId"
        )
        return plain | {"metadata": {tag["Key"]: tag["Value"] for tag in entries(given, "Tags")}}

    def why_forbidden(self, key: str, want: Properties, body: Json) -> str:
        return f"{key} cannot be changed; for a new, empty volume give the resource another name"


class AwsVolumeAttachment(Translated):
    name = "AWS::EC2::VolumeAttachment"
    inner = VolumeAttachment()
    properties = {
        "InstanceId": String(required=True, refers_to="server"),
        "VolumeId": String(required=True, refers_to="volume"),
        "Device": String(required=True, pattern="/dev/vd[b-z]"),
    }

    def translate(self, given: Properties) -> Properties:
        return renamed(given, instance_uuid="InstanceId", volume_id="VolumeId", mountpoint="Device")
