"""The guest of an AWS load balancer, played through the CFN API."""

import base64
import re

import pytest

from tests.api.test_guests import SUCCESS, poll
from tests.engine.kit import attr, hot, ref, resource
from tests.resources.examples_aws import BALANCER, instance
from tests.support import wait_for

LAUNCH = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
GROUP = {"AvailabilityZones": ["nova"], "MinSize": 1, "MaxSize": 2}
GROUP |= {"LaunchConfigurationName": ref("launch"), "LoadBalancerNames": [ref("lb")]}


def policy(change):
    how = {"AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": change}
    return resource("AWS::AutoScaling::ScalingPolicy", AutoScalingGroupName=ref("web"), **how)


RESOURCES = {
    "fixed": instance(),
    "lb": resource("AWS::ElasticLoadBalancing::LoadBalancer", **BALANCER, Instances=[ref("fixed")]),
    "launch": resource("AWS::AutoScaling::LaunchConfiguration", **LAUNCH),
    "web": resource("AWS::AutoScaling::AutoScalingGroup", **GROUP),
    "grow": policy(1),
    "shrink": policy(-1),
}


def boot_script(project):
    for id, server in project.inventory()["server"].items():
        if "lb_instance" in server["name"].lower().replace("-", "_"):
            shown = project.admin.get("compute", f"/servers/{id}")
            return base64.b64decode(
                shown.get("server", shown)["OS-EXT-SRV-ATTR:user_data"]
            ).decode()
    return None


@pytest.mark.exhaustive
def test_the_balancer_follows_the_group(heat, project):
    template = hot(RESOURCES, {"address": attr("lb", "DNSName")}, ["LbImageId"])
    path = heat.create(template, until=None, parameters={"LbImageId": "cirros"})
    script = wait_for(lambda: boot_script(project), "the balancer's server")
    keys = re.search(r"AWSAccessKeyId=(\S+)\\nAWSSecretKey=(\S+)\\n", script)
    cfn = {"access_key_id": keys[1], "secret_access_key": keys[2]}
    cfn |= {
        "metadata_url": f"{heat.served.url}/v1/",
        "stack_name": re.search(r"stack=(.*)", script)[1],
    }
    assert heat.request("PUT", re.search(r'ended" "(.*)"', script)[1], SUCCESS, "").status == 200
    heat.wait(path, "CREATE_COMPLETE")

    def serves(count):
        files = poll(cfn, "LB_instance")["AWS::CloudFormation::Init"]["config"]["files"]
        listed = re.findall(r"(\S+):8080", files["/etc/haproxy/haproxy.cfg"]["content"])
        ports = [p for p in project.inventory()["port"].values() if "compute" in p["device_owner"]]
        addresses = [port["fixed_ips"][0]["ip_address"] for port in ports]
        return len(listed) == count and {*listed, heat.outputs(path)["address"]} == {*addresses}

    assert serves(2)
    for name, count in (("grow", 3), ("shrink", 2)):
        heat.expect("POST", f"{path}/resources/{name}/signal", {})
        wait_for(lambda count=count: serves(count), f"{count} servers behind the balancer")
