"""What guests can reach, and the software and CFN APIs."""

import json
import socket
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

import pytest

from heatproof.resources.heat.signals import sign
from tests.engine.kit import attr, hot, param, ref, resource, server
from tests.simulation.guests import heat as of_heat
from tests.simulation.guests import waiting
from tests.support import wait_for
from tests.support.api import send
from tests.support.cli import Cli
from tests.support.service import Heat

SUCCESS = {"Status": "SUCCESS", "Reason": "up", "UniqueId": "1", "Data": "d"}


def signed(url, access, secret, **params):
    params |= {"AWSAccessKeyId": access, "SignatureVersion": "2", "SignatureMethod": "HmacSHA256"}
    parts = urlsplit(url)
    params["Signature"] = sign(secret, "GET", parts.netloc, parts.path, params)
    return send("GET", f"{url}?{urlencode(params)}")


def poll(cfn, name=None):
    """As os-collect-config does. None if it is refused."""
    name = name or cfn["path"].partition(".")[0]
    asked = {"StackName": cfn["stack_name"], "LogicalResourceId": name}
    keys = cfn["metadata_url"], cfn["access_key_id"], cfn["secret_access_key"]
    reply = signed(*keys, Action="DescribeStackResource", **asked)
    assert reply.status in (200, 403), reply.text
    text = ElementTree.fromstring(reply.body).findtext("*/StackResourceDetail/Metadata")
    return text and json.loads(text)


def inputs_of(config):
    return {each["name"]: each["value"] for each in config["inputs"]}


def output(heat, path, name):
    return wait_for(lambda: heat.outputs(path)[name], name)


def log_in(user):
    identity = {"id": user["user_id"], "password": user["password"]}
    auth = {
        "identity": {"methods": ["password"], "password": {"user": identity}},
        "scope": {"project": {"id": user["project_id"]}},
    }
    url, headers = f"{user['auth_url']}/auth/tokens", {"Content-Type": "application/json"}
    return send("POST", url, headers, json.dumps({"auth": auth})).headers.get("x-subject-token")


def test_a_handles_credentials_reach_that_handle_alone(heat):
    resources = waiting() | {
        "aws": resource("AWS::CloudFormation::WaitConditionHandle"),
        "aws_wait": resource("AWS::CloudFormation::WaitCondition", Handle=ref("aws"), Timeout=60),
    }
    outputs = {name: attr("handle", name) for name in ("token", "endpoint")}
    outputs |= {"url": ref("aws"), "data": attr("aws_wait", "Data")}
    path = heat.create(hot(resources, outputs), until=None)
    token, endpoint, url = (output(heat, path, name) for name in ("token", "endpoint", "url"))
    for method, where, with_token, status in (
        ("POST", endpoint, f"{token}0", 401),
        ("POST", endpoint.replace("/handle/", "/aws/"), token, 403),
        ("GET", path, token, 403),
        ("GET", "/software_configs", token, 403),
        ("PUT", url.replace("/aws?", "/handle?"), "", 403),
        ("POST", url.replace("waitcondition", "signal"), "", 403),
        ("PUT", url.partition("&Signature=")[0] + "&Signature=%C3%A9", "", 403),
        ("PUT", url, "", 400),
    ):
        assert heat.request(method, where, {}, with_token).status == status, where
    assert heat.request("POST", endpoint, {"status": "FINE"}, token).status == 400
    assert heat.request("POST", endpoint, None, token).status == 200
    assert send("PUT", url, {}, json.dumps(SUCCESS)).status == 200
    heat.wait(path, "CREATE_COMPLETE")
    assert heat.outputs(path)["data"] == '{"1": "d"}'


def test_a_guest_polls_for_another_stacks_deployment_and_is_alone_in_seeing_secrets(heat):
    resources = {"vm": server(user_data_format="SOFTWARE_CONFIG"), "other": resource("None")}
    outputs = {"id": ref("vm"), "settings": attr("vm", "os_collect_config")}
    outer = hot({"n": resource("n.yaml")}, {name: attr("n", name) for name in outputs})
    path = heat.create(outer, files={"n.yaml": hot(resources, outputs)})
    server_id, cfn = heat.outputs(path)["id"], heat.outputs(path)["settings"]["cfn"]
    config = heat.expect("POST", "/software_configs", {"config": "run"})["software_config"]
    given = {"config": config["id"], "input_values": {"p": param("p")}}
    given["actions"] = ["CREATE", "SUSPEND"]
    template = hot({"d": of_heat("SoftwareDeployment", server=server_id, **given)}, None, ["p"])
    template["parameters"]["p"]["hidden"] = True
    second = heat.create(template, "second", None, parameters={"p": "opensesame"})
    for action in ("CREATE", "SUSPEND"):
        if action == "SUSPEND":
            heat.act(second, "suspend", None)
        wait_for(lambda: f"'{action}'" in str(poll(cfn)), action)  # noqa: B023
        [derived] = poll(cfn)["deployments"]
        assert (derived["config"], inputs_of(derived)["p"]) == ("run", "opensesame")
        assert send("POST", inputs_of(derived)["deploy_signal_id"], {}, "{}").status == 200
        heat.wait(second, f"{action}_COMPLETE")
    assert poll(cfn, "other") is None
    [listed] = heat.get("/software_deployments")
    nested_id = heat.resources(path, "physical_resource_id")["n"]
    assert (listed["status"], listed["config_id"]) == ("COMPLETE", derived["id"])
    for where in (
        f"/stacks/{cfn['stack_name']}/{nested_id}/resources/vm/metadata",
        f"/software_deployments/metadata/{server_id}",
        f"/software_deployments/{listed['id']}",
        f"/software_configs/{derived['id']}",
    ):
        assert "******" in (text := heat.request("GET", where).text) and "opensesame" not in text


def test_a_stack_user_reaches_its_server_and_deployments_and_goes_with_the_stack(heat):
    machine = of_heat("DeployedServer", software_config_transport="POLL_SERVER_HEAT")
    deployment = of_heat("SoftwareDeployment", server=ref("m"), signal_transport="HEAT_SIGNAL")
    resources = {"m": machine, "d": deployment, "h": of_heat("WaitConditionHandle")}
    path = heat.create(hot(resources, {"o": attr("m", "os_collect_config")}), until=None)
    user = output(heat, path, "o")["heat"]
    assert heat.get(path)["stack_user_project_id"] == user["project_id"]
    token, root = log_in(user), f"{heat.served.url}/v1/{user['project_id']}"
    at = f"{root}/stacks/{user['stack_id']}/resources"
    [config] = wait_for(
        lambda: heat.request("GET", f"{at}/m/metadata", token=token).json["metadata"][
            "deployments"
        ],
        "the deployment",
    )
    for method, url in (("POST", f"{at}/h/signal"), ("GET", at), ("GET", f"{root}/stacks")):
        assert heat.request(method, url, token=token).status == 403
    its_own = log_in({k.removeprefix("deploy_"): v for k, v in inputs_of(config).items()})
    assert heat.request("GET", f"{at}/m/metadata", token=its_own).status == 403
    assert heat.request("POST", f"{at}/d/signal", {}, its_own).status == 200
    heat.wait(path, "CREATE_COMPLETE")
    heat.delete(path)
    assert log_in(user) is None


@pytest.mark.exhaustive
def test_an_adopted_stack_runs_nothing_again_and_has_new_users(heat):
    machine = of_heat("DeployedServer", software_config_transport="POLL_SERVER_HEAT")
    deployment = of_heat("SoftwareDeployment", server=ref("m"), signal_transport="NO_SIGNAL")
    resources = {"m": machine, "d": deployment, **waiting(signal_transport="NO_SIGNAL")}
    path = heat.create(hot(resources, {"o": attr("m", "os_collect_config")}))
    old, runs = heat.outputs(path)["o"]["heat"], heat.get("/software_deployments")
    data = heat.expect("DELETE", f"{path}/abandon")
    heat.wait(path, "DELETE_COMPLETE")
    path = heat.create(None, until="ADOPT_COMPLETE", adopt_stack_data=data)
    assert (log_in(old), bool(log_in(heat.outputs(path)["o"]["heat"]))) == (None, True)
    assert [e["config_id"] for e in heat.get("/software_deployments")] == [runs[0]["config_id"]]


def test_an_access_key_reads_what_its_policy_allows(heat):
    resources = {
        "policy": of_heat("AccessPolicy", AllowedResources=["open"]),
        "user": resource("AWS::IAM::User", Policies=[ref("policy")]),
        "key": resource("AWS::IAM::AccessKey", UserName=ref("user")),
        "open": resource("None") | {"metadata": {"a": "<é>"}},
    }
    outputs = {"access_key_id": ref("key"), "secret_access_key": attr("key", "SecretAccessKey")}
    cfn = heat.outputs(heat.create(hot(resources, outputs)))
    cfn |= {"metadata_url": f"{heat.served.url}/v1/", "stack_name": "s"}
    assert (poll(cfn, "open"), poll(cfn, "key")) == ({"a": "<é>"}, None)


def test_stored_configs_are_checked_and_belong_to_their_project(heat, cloud):
    for body in ({"inputs": [{}]}, {"inputs": [1]}, {"name": 1}, {"outputs": {}}):
        assert heat.request("POST", "/software_configs", body).status == 400
    id = heat.expect("POST", "/software_configs", {"name": "c"})["software_config"]["id"]
    body = {"config_id": id, "server_id": "s"}
    made = heat.expect("POST", "/software_deployments", body)["software_deployment"]
    other = Heat(heat.served, cloud.admin)
    assert other.request("POST", "/software_deployments", body).status == 404
    assert other.request("GET", f"/software_deployments/{made['id']}").status == 404
    assert other.get("/software_deployments/metadata/s") == []
    assert heat.request("DELETE", f"/software_configs/{id}").status == 400
    heat.expect("DELETE", f"/software_deployments/{made['id']}")
    heat.expect("DELETE", f"/software_configs/{id}")
    assert heat.get("/software_configs") == []


def test_a_user_drives_a_stack_with_ec2_credentials(heat, project):
    api, url = project.api, f"{heat.served.url}/v1/"
    where = f"/users/{api.user_id}/credentials/OS-EC2"
    keys = api.post("identity", where, {"tenant_id": api.project_id})
    keys = keys.get("credential", keys)

    def ask(action, status=200, secret=keys["secret"], **params):
        reply = signed(url, keys["access"], secret, Action=action, ContentType="JSON", **params)
        assert reply.status == status, reply.text
        [[result]] = [each.values() for each in reply.json.values()]
        return result

    template = hot({"v": resource("Value", value=param("p"))}, {"o": attr("v", "value")}, ["p"])
    goal = {"TemplateBody": json.dumps(template), "Parameters.member.1.ParameterKey": "p"}
    for action, value in (("Create", "one"), ("Update", "two")):
        goal["Parameters.member.1.ParameterValue"] = value
        arn = ask(f"{action}Stack", StackName="s", **goal)["StackId"]
        heat.wait(path := f"/stacks/{arn.partition('stacks/')[2]}", f"{action.upper()}_COMPLETE")
        [shown] = ask("DescribeStacks", StackName=arn)["Stacks"]
        assert shown["Outputs"][0]["OutputValue"] == value
    assert [each["StackName"] for each in ask("ListStacks")["StackSummaries"]] == ["s"]
    [listed] = ask("ListStackResources", StackName="s")["StackResourceSummaries"]
    found = ask("DescribeStackResources", PhysicalResourceId=listed["PhysicalResourceId"])
    assert found["StackResources"][0]["StackId"] == arn
    last = ask("DescribeStackEvents", StackName="s")["StackEvents"][-1]
    assert (last["LogicalResourceId"], last["ResourceStatus"]) == ("s", "UPDATE_COMPLETE")
    assert ask("GetTemplate", StackName="s")["TemplateBody"] == template
    assert ask("ValidateTemplate", **goal)["Parameters"][0]["ParameterKey"] == "p"
    assert ask("CreateStack", 400, StackName="s", **goal)["Code"] == "AlreadyExists"
    assert ask("CancelUpdateStack", 400, StackName="s")["Code"] == "InvalidParameterValue"
    assert ask("Fly", 400)["Code"] == "InvalidAction"
    assert ask("ListStacks", 403, "wrong")["Code"] == "AccessDenied"
    ask("DeleteStack", StackName="s")
    heat.wait(path, "DELETE_COMPLETE")


@pytest.mark.parametrize("has_flag", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_up_listens_at_the_same_address_after_a_kill(project, cloud, tmp_path, has_flag):
    given = {name: attr("handle", name) for name in ("token", "endpoint")}
    resources = waiting() | {"vm": server(metadata=given)}
    (tmp_path / "t.json").write_text(json.dumps(hot(resources)))
    flag = ["--signal-address", "127.0.0.1:0"] * has_flag
    with Cli(tmp_path, project.api.environment) as cli:
        up = cli.start("up", "s", "-t", "t.json", "--yes", *flag)
        wait_for(lambda: project.inventory()["server"] or not up.running, "the server")
        if not (has_flag or up.running):
            assert "--signal-address" in up.wait(2).stderr and not project.inventory()["server"]
            pytest.skip("only the local cloud has an address by itself")
        [told] = [each["metadata"] for each in project.inventory()["server"].values()]
        up.kill()
        resume, url = cli.start("resume", "s"), urlsplit(told["endpoint"])

        def is_open():
            with socket.socket() as probe:
                return probe.connect_ex((url.hostname, url.port)) == 0

        wait_for(is_open, "the address")
        assert send("GET", f"http://{url.netloc}/metrics").status == 403
        assert send("POST", told["endpoint"], {"X-Auth-Token": project.api.token}).status == 401
        assert send("POST", told["endpoint"], {"X-Auth-Token": told["token"]}).status == 200
        assert "Traceback" not in resume.wait().stderr
        cli.run("down", "s", "--yes")
