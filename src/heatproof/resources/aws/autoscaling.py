"""Groups of instances, their launch configurations, and CloudFormation's scaling policy."""

from collections.abc import Sequence

from heatproof.model.objects import Object
from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.aws import instance_schema
from heatproof.resources.aws.balancing import LoadBalancer
from heatproof.resources.aws.instance_schema import NO_EFFECT, PAIRS
from heatproof.resources.base import (
    INHERITED,
    Attribute,
    Mistakes,
    ResourceType,
    attributes,
    exactly_one,
)
from heatproof.resources.collections import SERVERS
from heatproof.resources.heat import signals
from heatproof.resources.heat.composite import Inside, Site
from heatproof.resources.heat.scaling import ScalingGroup, SizeKeys, in_service
from heatproof.resources.heat.scaling_policy import (
    ALARM_URL,
    Kinds,
    Policy,
    PolicyKeys,
    policy_properties,
)
from heatproof.resources.world import Refusal, World, require
from heatproof.template.schema import UPDATE, Integer, List, Property, String
from heatproof.template.update_policies import seconds_in

_GROUP: dict[str, Property] = {
    "AvailabilityZones": List(required=True, doc=NO_EFFECT),
    "LoadBalancerNames": List(doc="Load balancers of the same template, to serve the members."),
    "Tags": List(PAIRS),
}


class LaunchConfiguration(ResourceType):
    """It keeps names as they are written, since a member may be a template that expects them."""

    name = "AWS::AutoScaling::LaunchConfiguration"
    properties = {
        **instance_schema.LAUNCH,
        "ImageId": String(),
        "InstanceType": String(),
        "InstanceId": String(doc="A server to take the image, flavor, key and groups from."),
        "KeyName": String(),
        "SecurityGroups": List(),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from instance_schema.disk_mistakes(properties)
        if not properties.get("InstanceId") and not (
            properties.get("ImageId") and properties.get("InstanceType")
        ):
            yield None, "without InstanceId, ImageId and InstanceType are required"


def _like(server_id: str, site: Site) -> Properties:
    """The server is read once, so that it may go."""
    earlier = (site.committed or {}).get("$definition", {})
    if earlier.get("instance") == server_id:
        return dict(earlier["like"])
    server = require(site.world, SERVERS, server_id)
    found = {
        "ImageId": (server["image"] or {}).get("id"),
        "InstanceType": server["flavor"]["id"],
        "KeyName": server.get("key_name"),
        "SecurityGroups": sorted({each["name"] for each in server.get("security_groups", ())}),
    }
    return {key: value for key, value in found.items() if value}


def _check_balancers(names: Json, site: Site) -> None:
    for name in filter(is_known, names if isinstance(names, list) else ()):
        named = site.template.resources.get(str(name))
        if named is None or named.type != LoadBalancer.name:
            raise Refusal(
                f"LoadBalancerNames has {name!r}, which is no {LoadBalancer.name} of this "
                "template; another resource can read the group's InstanceList in its metadata"
            )


class _Instances(ScalingGroup):
    attributes = attributes(InstanceList=Attribute("The members' addresses, joined by commas."))
    policy_key = "RollingUpdate"
    name_tags: tuple[str, ...] = ()

    def definition(self, want: Properties, site: Site) -> Json:
        _check_balancers(want.get("LoadBalancerNames", []), site)
        given, secret = {"InstanceId": want.get("InstanceId")}, site.secret_keys(want)
        found: Properties = {"type": "OS::Heat::ScaledResource", "secret_metadata": False}
        if named := want.get("LaunchConfigurationName"):
            if (config := site.sibling(named, LaunchConfiguration.name)) is None:
                if not is_known(named):
                    return {}
                raise Refusal(
                    "LaunchConfigurationName has to refer to a launch configuration of this "
                    "template that the group depends on"
                )
            given, secret = dict(config.properties), secret | config.secret
            found |= {"metadata": config.metadata, "secret_metadata": config.secret_metadata}
        if server_id := given.pop("InstanceId", None):
            if not is_known(server_id):
                return {}
            found |= {"instance": server_id, "like": _like(server_id, site)}
            given = found["like"] | given
        if subnets := want.get("VPCZoneIdentifier"):
            given["SubnetId"] = subnets[0] if isinstance(subnets, list) else UNKNOWN
            secret |= {"SubnetId"} if "VPCZoneIdentifier" in secret else set()
        given["Tags"] = self._tags(want.get("Tags", []), site.state.get("id", site.identity.id))
        return found | {"properties": given, "secret": sorted(secret & given.keys())}

    def _tags(self, tags: Json, group_id: str) -> Json:
        """Alarms find a group's servers by these."""
        if not is_known(tags):
            return UNKNOWN
        is_metered = any(each["Key"].startswith("metering.") for each in tags)
        keys = [*([] if is_metered else ["metering.groupname"]), *self.name_tags]
        return [*tags, *({"Key": key, "Value": group_id} for key in keys)]

    def rolling_policy(self, want: Properties, site: Site) -> Json:
        policy = site.update_policy
        given = policy.get(self.policy_key) if isinstance(policy, dict) else None
        if not is_known(given):
            return {}
        if given is None:
            return None
        try:
            return {
                "min_in_service": int(given.get("MinInstancesInService") or 0),
                "max_batch_size": int(given.get("MaxBatchSize") or 1),
                "pause_time": seconds_in(given.get("PauseTime") or "PT0S"),
            }
        except (AttributeError, TypeError, ValueError):
            raise Refusal(f"the update policy's {self.policy_key} is not valid") from None

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if name != "InstanceList":
            return None
        addresses = [inside.attribute(each, "PublicIp", ()) for each in in_service(inside)]
        if not is_known(addresses):
            return UNKNOWN
        return ",".join(str(each or "0.0.0.0") for each in addresses) or None


class InstanceGroup(_Instances):
    name = "OS::Heat::InstanceGroup"
    properties = {
        **_GROUP,
        "LaunchConfigurationName": String(required=True, on_change=UPDATE),
        "Size": Integer(required=True, on_change=UPDATE),
    }
    keys = SizeKeys("Size", "Size", "Size", "")
    shown_in_plans = ("Size",)


class AwsAutoScalingGroup(_Instances):
    name = "AWS::AutoScaling::AutoScalingGroup"
    properties = {
        **_GROUP,
        "LaunchConfigurationName": String(on_change=UPDATE),
        "InstanceId": String(doc="A server to copy, in place of a launch configuration."),
        "MinSize": Integer(required=True, on_change=UPDATE),
        "MaxSize": Integer(required=True, on_change=UPDATE),
        "DesiredCapacity": Integer(on_change=UPDATE, doc="Sets the size when it changes."),
        "Cooldown": Integer(on_change=UPDATE, doc="In seconds."),
        "HealthCheckGracePeriod": Integer(doc=NO_EFFECT),
        "HealthCheckType": String(allowed=("EC2", "ELB"), doc=NO_EFFECT),
        "VPCZoneIdentifier": List(String(), doc="One subnet."),
    }
    keys = SizeKeys("DesiredCapacity", "MinSize", "MaxSize", "Cooldown")
    shown_in_plans = keys
    policy_key = "AutoScalingRollingUpdate"
    name_tags = ("metering.AutoScalingGroupName",)

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from super().mistakes(properties)
        yield from exactly_one(properties, "LaunchConfigurationName", "InstanceId")
        if isinstance(subnets := properties.get("VPCZoneIdentifier"), list) and len(subnets) > 1:
            yield "VPCZoneIdentifier", "VPCZoneIdentifier can name only one subnet"


class AwsScalingPolicy(Policy):
    name = "AWS::AutoScaling::ScalingPolicy"
    keys = PolicyKeys(
        "AutoScalingGroupName", "ScalingAdjustment", "AdjustmentType", "Cooldown",
        "MinAdjustmentStep",
    )  # fmt: skip
    kinds = Kinds("ChangeInCapacity", "ExactCapacity", "PercentChangeInCapacity")
    properties = policy_properties(keys, kinds, Integer)
    attributes = attributes(AlarmUrl=ALARM_URL)
    secret_data = (signals.SECRET, "url")
    reference_is_secret = True

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        site = super().learn(row, body, world)
        return site | ({"url": signals.signed_url(row, world)} if site else {})

    def reference(self, row: Object) -> Json:
        return row.data.get("url") or row.data.get(INHERITED, {}).get("AlarmUrl") or row.id
