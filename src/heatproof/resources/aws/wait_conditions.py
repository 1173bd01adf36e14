"""Wait conditions as cfn-signal knows them. A handle's reference is its signed URL."""

from collections.abc import Mapping

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, attributes
from heatproof.resources.heat import signals
from heatproof.resources.heat.wait_conditions import Handle, WaitCondition
from heatproof.resources.world import Noting, World
from heatproof.template.schema import UPDATE, Integer, String


class AwsWaitConditionHandle(Handle):
    name = "AWS::CloudFormation::WaitConditionHandle"
    fields = ("UniqueId", "Status", "Reason", "Data")
    secret_data = (signals.SECRET, "url")
    reference_is_secret = True

    def create(self, row: Object, world: World) -> Write | None:
        if "url" not in row.data:
            raise Noting({"url": signals.signed_url(row, world, "waitcondition")})
        return None

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        return {"url": stated.get("ec2_signed_url") or row.id}

    def reference(self, row: Object) -> Json:
        return row.data.get("url")


class UpdateWaitConditionHandle(AwsWaitConditionHandle):
    """Every update replaces it, and so its wait condition waits again."""

    name = "OS::Heat::UpdateWaitConditionHandle"

    def always_replaced(self, want: Properties) -> bool:
        return True


class AwsWaitCondition(WaitCondition):
    name = "AWS::CloudFormation::WaitCondition"
    properties = {
        "Handle": String(required=True),
        "Timeout": Integer(required=True, minimum=1, maximum=43200, doc="In seconds."),
        "Count": Integer(default=1, minimum=1, on_change=UPDATE),
    }
    attributes = attributes(Data=Attribute("JSON: each signal's data, by its id."))
    fields = ("Handle", "Timeout", "Count")
