"""CloudFormation's networks, addresses, volumes, load balancer and database."""

from tests.engine.kit import attr, ref, resource
from tests.resources.example_kit import Example, family, pair
from tests.resources.examples_cinder import serve_images
from tests.simulation.guests import answer_everything


def ec2(kind, **properties):
    return resource(f"AWS::EC2::{kind}", **properties)


def instance(**properties):
    return ec2("Instance", ImageId="cirros", InstanceType="m1.tiny", **properties)


def tcp(port, **more):
    return {"IpProtocol": "tcp", "FromPort": str(port), "ToPort": str(port), **more}


def image(name):
    fields = {"container_format": "bare", "disk_format": "raw", "location": "http://127.0.0.1/a"}
    return {"image": resource("OS::Glance::WebImage", name=name, **fields)}


def with_image(world):
    serve_images(world)
    answer_everything(world)


VPC = {"vpc": ec2("VPC")}
SUBNET = VPC | {"sub": ec2("Subnet", VpcId=ref("vpc"), CidrBlock="10.9.0.0/24")}
TABLES = pair(ec2("RouteTable", VpcId=ref("vpc")))
ROUTED = SUBNET | {
    "table": TABLES["a"],
    "use": ec2("SubnetRouteTableAssociation", RouteTableId=ref("table"), SubnetId=ref("sub")),
    "out": ec2("VPCGatewayAttachment", VpcId=ref("vpc")),
}
INSTANCES = pair(instance(SubnetId=ref("sub")))
NIC = ec2("NetworkInterface", SubnetId=ref("sub"))
GROUP = ec2("SecurityGroup", GroupDescription="web")
TAGGED = {"Tags": [{"Key": "a", "Value": "b"}]}
VOLUME = {"AvailabilityZone": "nova", "Size": 1}
BALANCER = {
    "AvailabilityZones": ["nova"],
    "Listeners": [{"LoadBalancerPort": 80, "InstancePort": 8080, "Protocol": "HTTP"}],
}
DATABASE = {
    "AllocatedStorage": "5",
    "DBInstanceClass": "db.m1.tiny",
    "DBName": "shop",
    "Engine": "MySQL",
    "MasterUsername": "owner",
    "MasterUserPassword": "it's-a-secret",
}

# fmt: off
EXAMPLES = family("AWS::EC2", {
    "EIP": Example(
        {"InstanceId": ref("a")}, {"InstanceId": ref("b")}, {"Domain": "vpc"},
        ("floatingips", {"router_id": "<table>"}), ROUTED | INSTANCES,
    ),
    "EIPAssociation": Example(
        {"EIP": ref("ip"), "InstanceId": ref("a")}, None,
        {"EIP": None, "AllocationId": attr("ip", "AllocationId"), "NetworkInterfaceId": ref("nic")},
        ("floatingips", {"router_id": "<table>"}),
        ROUTED | {"a": INSTANCES["a"], "nic": NIC, "ip": ec2("EIP")},
    ),
    "InternetGateway": Example({}, None, TAGGED),
    "NetworkInterface": Example(
        {"SubnetId": ref("sub"), "PrivateIpAddress": "10.9.0.9"}, {"GroupSet": [ref("group")]},
        {"Description": "new"}, ("ports", {"security_groups": ["<group>"]}),
        SUBNET | {"group": GROUP},
    ),
    "RouteTable": Example({"VpcId": ref("vpc")}, None, TAGGED, ("routers", {"id": "<it>"}), VPC),
    "SecurityGroup": Example(
        {"GroupDescription": "old", "SecurityGroupIngress": [tcp(22, CidrIp="10.1.0.0/16")]},
        {
            "SecurityGroupIngress": [tcp(80, SourceSecurityGroupId=ref("a"))],
            "SecurityGroupEgress": [tcp(443)],
        },
        {"GroupDescription": "new"},
        ("security_group_rules", {"port_range_min": 80, "remote_group_id": "<a>"}), {"a": GROUP},
    ),
    "Subnet": Example(
        {"VpcId": ref("vpc"), "CidrBlock": "10.9.0.0/24"}, None, {"CidrBlock": "10.9.0.0/23"},
        ("ports", {"network_id": "<vpc>", "device_owner": "network:router_interface"}), VPC,
    ),
    "SubnetRouteTableAssociation": Example(
        {"RouteTableId": ref("a"), "SubnetId": ref("sub")}, None, {"RouteTableId": ref("b")},
        ("ports", {"network_id": "<vpc>", "device_id": "<a>"}), SUBNET | TABLES,
    ),
    "VPC": Example({}, None, {"CidrBlock": "10.9.0.0/16"}, ("networks", {"id": "<it>"})),
    "VPCGatewayAttachment": Example(
        {"VpcId": ref("vpc")}, None, {"InternetGatewayId": ref("way")},
        ("ports", {"device_id": "<b>", "device_owner": "network:router_gateway"}),
        VPC | TABLES | {"way": ec2("InternetGateway")},
    ),
    "Volume": Example(VOLUME | TAGGED, shows=("volumes", {"metadata": {"a": "b"}})),
    "VolumeAttachment": Example(
        {"InstanceId": ref("a"), "VolumeId": ref("disk"), "Device": "/dev/vdc"}, None,
        {"InstanceId": ref("b")}, ("volumes", {"status": "in-use"}),
        pair(instance()) | {"disk": ec2("Volume", **VOLUME)},
    ),
})
EXAMPLES |= family("AWS", {
    "CloudWatch::Alarm": Example(
        {
            "MetricName": "CPUUtilization", "Statistic": "Average", "Period": "60",
            "EvaluationPeriods": "1", "Threshold": "50", "AlarmActions": ["http://hooks.test/a"],
            "ComparisonOperator": "GreaterThanThreshold",
            "Dimensions": [{"Name": "AutoScalingGroupName", "Value": "web"}],
        },
        {"AlarmDescription": "busy"}, None, ("alarms", {"description": "busy"}),
    ),
    "ElasticLoadBalancing::LoadBalancer": Example(
        BALANCER, {"SecurityGroups": [ref("a")]}, None, ("ports", {"security_groups": ["<a>"]}),
        {"a": GROUP} | image("Fedora-Cloud-Base-20141203-21.x86_64"), with_image, ("image",),
    ),
    "RDS::DBInstance": Example(
        DATABASE, {"Port": "3307"}, None, ("security_group_rules", {"port_range_min": 3307}),
        image("F19-x86_64-cfntools"), with_image, ("image",),
    ),
})
# fmt: on
