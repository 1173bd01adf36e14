"""What CloudFormation's types do together. `test_every_type.py` takes each through its life."""

import base64
import re

import pytest

from heatproof.model.errors import HeatproofError
from heatproof.resources.aws.balancing import haproxy_config
from heatproof.rig.bench import give_site
from tests.engine.kit import attr, done, goal, hot, ref, resource
from tests.resources.examples_aws import (
    BALANCER,
    DATABASE,
    ROUTED,
    SUBNET,
    VOLUME,
    ec2,
    instance,
    tcp,
)
from tests.simulation.guests import answer_everything


def rows(world, table, **fields):
    found = (row for id, row in world.cloud.tables[table].items() if id not in world.foreign)
    return [row for row in found if fields.items() <= row.items()]


def bound(world):
    """For each floating IP that is bound, by resource: its server's."""
    names = {id: name for name, id in world.physical_ids().items() if name != "link"}
    listed = world.api("GET", "/network/v2.0/floatingips")[1]["floatingips"]
    ports = world.cloud.tables["ports"]
    return {
        names[ip["id"]]: names[ports[ip["port_id"]]["device_id"]] for ip in listed if ip["port_id"]
    }


def gateways(world):
    ports = rows(world, "ports", device_owner="network:router_gateway")
    return [port["device_id"] for port in ports]


def test_an_association_opens_the_vpcs_router_and_closes_it(world):
    base = SUBNET | {"a": instance(SubnetId=ref("sub")), "ip": ec2("EIP")}
    link = ec2("EIPAssociation", AllocationId=attr("ip", "AllocationId"), InstanceId=ref("a"))
    outputs = done(world.up(hot(base, {"ip": ref("ip")})))
    [network], [router] = rows(world, "networks"), rows(world, "routers")
    assert network["name"] == router["name"]
    assert outputs["ip"] == rows(world, "floatingips")[0]["floating_ip_address"]

    stack = world.up(hot(base | {"link": link}), cancel_at_write=1)
    assert (stack.operation.status, gateways(world)) == ("ROLLBACK_COMPLETE", [])
    done(world.up(hot(base | {"link": link})))
    assert (bound(world), gateways(world)) == ({"ip": "a"}, [router["id"]])
    done(world.up(hot(base)))
    assert (bound(world), gateways(world)) == ({}, [])


def test_addresses_change_places_and_forms(world):
    def template_of(first=None, second=None, link=None):
        ips = {"one": first, "two": second}
        resources = {k: ec2("EIP", InstanceId=ref(v)) if v else ec2("EIP") for k, v in ips.items()}
        if link:
            resources["link"] = ec2("EIPAssociation", EIP=ref(link), InstanceId=ref("a"))
        return hot(resources | {"a": instance(), "b": instance()})

    for template, expected in (
        (template_of("a", "b"), {"one": "a", "two": "b"}),
        (template_of("b", "a"), {"one": "b", "two": "a"}),
        (template_of(link="two"), {"two": "a"}),
        (template_of(link="one"), {"one": "a"}),
        (template_of(second="a"), {"two": "a"}),
        (template_of(), {}),
    ):
        done(world.up(template))
        assert bound(world) == expected


@pytest.mark.exhaustive
@pytest.mark.parametrize("write", range(1, 8))
def test_a_cancelled_replacement_gives_the_instance_its_port_volume_and_address_back(world, write):
    def template_of(user_data):
        disk = ec2("Volume", **VOLUME | {"AvailabilityZone": attr("a", "AvailabilityZone")})
        mount = {"InstanceId": ref("a"), "VolumeId": ref("disk"), "Device": "/dev/vdc"}
        resources = ROUTED | {
            "nic": ec2("NetworkInterface", SubnetId=ref("sub")),
            "a": instance(UserData=user_data, NetworkInterfaces=[ref("nic")]),
            "ip": ec2("EIP", InstanceId=ref("a")),
            "disk": disk,
            "mount": ec2("VolumeAttachment", **mount),
        }
        return hot(resources)

    done(world.up(template_of("old")))
    before, old = world.picture(), world.physical_ids()
    if world.up(template_of("new"), cancel_at_write=write).operation.status == "ROLLBACK_COMPLETE":
        assert world.picture() == before
    done(world.up(template_of("new")))
    new = world.physical_ids()
    assert (bound(world), new["disk"]) == ({"ip": "a"}, old["disk"])
    assert len(rows(world, "volume_attachments", server_id=new["a"])) == 1
    done(world.down())
    assert world.picture() == {}


def test_a_volume_is_not_changed(world):
    done(world.up(hot({"disk": ec2("Volume", **VOLUME)})))
    with pytest.raises(HeatproofError, match="Size cannot be changed"):
        world.up(hot({"disk": ec2("Volume", **VOLUME | {"Size": 2})}))


def test_rules_say_what_the_template_says(world):
    ingress = [
        {"IpProtocol": "icmp", "FromPort": "-1", "ToPort": "-1", "CidrIp": "0.0.0.0/0"},
        {"IpProtocol": "-1", "CidrIp": "10.1.0.0/16"},
        {"IpProtocol": "TCP", "FromPort": 22, "ToPort": 22, "CidrIp": "::/0"},
        tcp(80, SourceSecurityGroupName="default"),
    ]
    group = ec2("SecurityGroup", GroupDescription="web", SecurityGroupIngress=ingress)
    id = done(world.up(hot({"g": group}, {"id": ref("g")})))["id"]
    made = world.api("GET", f"/network/v2.0/security-groups/{id}")[1]["security_group"]
    assert made["description"] == "web"
    assert {
        (r["protocol"], r["port_range_min"], r["remote_ip_prefix"], bool(r["remote_group_id"]))
        for r in made["security_group_rules"]
        if r["direction"] == "ingress"
    } == {
        ("icmp", None, "0.0.0.0/0", False),
        (None, None, "10.1.0.0/16", False),
        ("tcp", 22, "::/0", False),
        ("tcp", 80, None, True),
    }


def group_of(rule):
    return ec2("SecurityGroup", GroupDescription="a", SecurityGroupIngress=[rule])


def balancer(**properties):
    return resource("AWS::ElasticLoadBalancing::LoadBalancer", **BALANCER | properties)


CHECK = {"HealthyThreshold": 2, "UnhealthyThreshold": 3, "Interval": 10, "Timeout": 5}


@pytest.mark.parametrize(("it", "message"), [
    (group_of(tcp("ssh")), "must be whole numbers"),
    (group_of(tcp(22, CidrIp="10.0.0.0/8", SourceSecurityGroupName="default")), "cannot have both"),
    (ec2("EIPAssociation", EIP="10.0.0.9"), "EIP needs InstanceId"),
    (ec2("EIPAssociation", InstanceId="a"), "one of EIP, AllocationId"),
    (ec2("Subnet", VpcId="absent", CidrBlock="10.9.0.0/24"), "no network named 'absent'"),
    (ec2("Volume", AvailabilityZone="nova"), "needs a Size"),
    (balancer(HealthCheck=CHECK | {"Target": "TCP:80", "Timeout": 11}), "cannot be shorter"),
    (balancer(), "no image named 'Fedora"),
    (resource("AWS::RDS::DBInstance", **DATABASE, Port="1; reboot"), "Port must be a number"),
])  # fmt: skip
def test_a_mistake_is_refused_before_anything_is_built(world, it, message):
    give_site(world)
    with pytest.raises(HeatproofError, match=message):
        world.up(hot({"it": it}))
    assert world.writes == []


def test_haproxy_is_given_each_listener_and_no_stray_text():
    listeners = [
        *BALANCER["Listeners"],
        {"LoadBalancerPort": 22, "InstancePort": 2, "Protocol": "TCP"},
    ]

    def config(target):
        given = {"Listeners": listeners, "HealthCheck": CHECK | {"Target": target}}
        return haproxy_config(given, ["10.0.0.5"])

    assert "option httpchk GET /ok\n" in config("HTTP:81/ok")
    assert "10.0.0.5:8080 check inter 10s rise 2 fall 3 port 81\n" in config("HTTP:81/ok")
    assert "bind *:22\n  mode tcp\n  server server1 10.0.0.5:2 " in config("TCP:2")
    assert "chroot" not in config("HTTP:81/\nchroot /")


def test_a_databases_password_reaches_its_guest_alone(world):
    give_site(world)
    world.guests = [answer_everything]
    world.cloud.tables["images"][next(iter(world.cloud.tables["images"]))]["name"] = (
        "F19-x86_64-cfntools"
    )
    outputs = {name: attr("db", f"Endpoint.{name}") for name in ("Address", "Port")}
    given = done(world.up(hot({"db": resource("AWS::RDS::DBInstance", **DATABASE)}, outputs)))
    [port], [server] = rows(world, "ports"), rows(world, "servers")
    assert given == {"Address": port["fixed_ips"][0]["ip_address"], "Port": "3306"}
    [user_data] = (value for key, value in server.items() if key.endswith("user_data"))
    setup = re.search(r"echo (\S+) \| base64", base64.b64decode(user_data).decode())[1]
    assert "IDENTIFIED BY 'it''s-a-secret'" in base64.b64decode(setup).decode()
    shown = f"{world.plan} {world.events()}"
    assert "a-secret" not in shown and setup not in shown


def test_a_stacks_parameters_are_not_a_template_resources_properties(world):
    """As in Heat, a map that is given to a string parameter becomes text."""
    inner = hot({}, {"o": {"get_param": "p"}}, ["p"])
    stack = resource("AWS::CloudFormation::Stack", TemplateURL="a.yaml", Parameters={"p": {"a": 1}})
    outputs = done(world.up(goal({"it": stack}, {"o": attr("it", "Outputs.o")}, a=inner)))
    assert outputs == {"o": "{'a': 1}"}


@pytest.mark.exhaustive
def test_a_range_from_port_0_is_all_ports_and_icmp_keeps_its_type_0(world):
    rules = [{"IpProtocol": each, "FromPort": 0, "ToPort": 255} for each in ("UDP", "icmp")]
    group = ec2("SecurityGroup", GroupDescription="web", SecurityGroupIngress=rules)
    done(world.up(hot({"group": group})))
    made = rows(world, "security_group_rules", port_range_max=255)
    assert {row["protocol"]: row["port_range_min"] for row in made} == {"udp": 1, "icmp": 0}


def listening(*ports):
    listeners = [BALANCER["Listeners"][0] | {"LoadBalancerPort": port} for port in ports]
    given = BALANCER | {"Listeners": listeners}
    return resource("AWS::ElasticLoadBalancing::LoadBalancer", **given)


@pytest.mark.parametrize(
    ("it", "reason"),
    [
        (ec2("SecurityGroup", GroupDescription="", SecurityGroupIngress=[tcp(-22)]), "from -1 to"),
        (listening(80, "80"), "the same LoadBalancerPort"),
        (listening(65536), "from 1 to 65535"),
    ],
)
@pytest.mark.exhaustive
def test_a_port_that_cannot_be_meant_is_refused(world, it, reason):
    with pytest.raises(HeatproofError, match=reason):
        world.up(hot({"it": it}))
