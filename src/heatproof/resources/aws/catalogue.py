"""CloudFormation's types for networks, volumes and servers with a job, for the catalogue."""

from heatproof.resources.aws import vpc
from heatproof.resources.aws.addresses import ElasticIp, ElasticIpAssociation
from heatproof.resources.aws.balancing import LoadBalancer
from heatproof.resources.aws.interfaces import AwsSecurityGroup, NetworkInterface
from heatproof.resources.aws.provided import CloudWatchAlarm, DbInstance
from heatproof.resources.aws.volumes import AwsVolume, AwsVolumeAttachment
from heatproof.resources.base import ResourceType

AWS_TYPES: tuple[type[ResourceType], ...] = (
    AwsSecurityGroup, AwsVolume, AwsVolumeAttachment, DbInstance, ElasticIp, ElasticIpAssociation,
    LoadBalancer, NetworkInterface, vpc.AwsSubnet, vpc.InternetGateway, vpc.RouteTable,
    vpc.SubnetRouteTableAssociation, vpc.Vpc, vpc.VpcGatewayAttachment, CloudWatchAlarm,
)  # fmt: skip
AWS_PARTS = {vpc.VpcRouter.name: vpc.VpcRouter()}
