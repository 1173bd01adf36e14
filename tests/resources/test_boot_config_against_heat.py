"""One template through real Heat and through `heatproof up`, judged by what Nova was given."""

import base64
import email
import json
from contextlib import ExitStack
from urllib.parse import unquote

import pytest
import yaml

from heatproof.template.heat_types import RETIRED
from tests.support import wait_for
from tests.support.api import send
from tests.support.cli import Cli
from tests.support.project import Project
from tests.template.test_against_heat import Heat

pytestmark = pytest.mark.reference

SCRIPT = "#!/bin/sh\necho hello\n"
FOREIGN = "#!/bin/sh\necho 'žluťoučký 馬'\n"
OWN_SCRIPTS = ("boothook.sh", "part-handler.py", "loguserdata.py")
FOR_POLLING = ("cfn-metadata-server", "cfn-boto-cfg")
METADATA = {"AWS::CloudFormation::Init": {"config": {"files": {"/é": {"content": "x"}}}}}


def resource(type, **properties):
    return {"type": f"OS::Heat::{type}", "properties": properties}


def id_of(name):
    return {"get_resource": name}


CONFIGS = {
    "script": resource("SoftwareConfig", config=SCRIPT),
    "foreign": resource("SoftwareConfig", config=FOREIGN),
    "no_script": resource("SoftwareConfig"),
    "structured": resource("StructuredConfig", config={"a": [{"get_input": "b"}]}),
    "cloud": resource(
        "CloudConfig", cloud_config={"z": [FOREIGN, "yes", 0.5, None], "a": {"b": "word " * 30}}
    ),
    "no_cloud": resource("CloudConfig"),
    "inner": resource(
        "MultipartMime",
        parts=[
            {"config": id_of("script"), "filename": "x-shellscript.sh"},
            {"config": id_of("cloud")},
        ],
    ),
    "outer": resource(
        "MultipartMime",
        parts=[
            {"config": "inline", "filename": "é.txt", "subtype": "x-include-url"},
            {"config": id_of("inner"), "type": "multipart"},
            {"config": id_of("script"), "type": "multipart"},
        ],
    ),
    "mixed": resource("MultipartMime", parts=[{"config": id_of("foreign")}, {"config": SCRIPT}]),
}
SERVERS = {
    "raw": ("RAW", id_of("mixed"), METADATA),
    "cfntools": ("HEAT_CFNTOOLS", FOREIGN, METADATA),
    "cfntools_empty": ("HEAT_CFNTOOLS", "", {}),
    "software_text": ("SOFTWARE_CONFIG", id_of("foreign"), {}),
    "software_multipart": ("SOFTWARE_CONFIG", id_of("outer"), METADATA),
    "ignition": ("SOFTWARE_CONFIG", json.dumps({"ignition": {"version": "2.2.0"}}), METADATA),
}


def template():
    resources = dict(CONFIGS)
    outputs = {name: {"get_attr": [name, "config"]} for name in CONFIGS}
    for name, (format, user_data, metadata) in SERVERS.items():
        properties = {
            "image": "cirros", "flavor": "m1.tiny", "networks": [{"allocate_network": "none"}],
            "user_data_format": format, "user_data": user_data,
        }  # fmt: skip
        resources[name] = {
            "type": "OS::Nova::Server",
            "properties": properties,
            "metadata": metadata,
        }
        outputs[name] = id_of(name)
    for number, type in enumerate(RETIRED):
        resources[f"retired{number}"] = {"type": type, "properties": {"anything": [1]}}
    outputs["retired"] = [{"get_attr": [f"retired{n}", "any"]} for n in range(len(RETIRED))]
    return {
        "heat_template_version": "2021-04-16",
        "resources": resources,
        "outputs": {name: {"value": value} for name, value in outputs.items()},
    }


def with_user_data(cloud, outputs):
    for name in SERVERS:
        server = cloud.admin.get("compute", f"/servers/{outputs[name]}")["server"]
        outputs[name] = base64.b64decode(server["OS-EXT-SRV-ATTR:user_data"]).decode()
    return outputs


@pytest.fixture(scope="module")
def from_heat(cloud):
    with ExitStack() as cleanup:
        project = Project(cloud)
        cleanup.callback(project.purge)
        heat = Heat(project.api)
        body = json.dumps({"stack_name": "boot", "template": template()})
        reply = send("POST", f"{heat.root}/stacks", heat.headers, body)
        assert reply.status == 201, reply.text
        url = f"{heat.root}/stacks/boot/{reply.json['stack']['id']}"

        def reached(action):
            stack = send("GET", f"{url}?resolve_outputs=false", heat.headers).json["stack"]
            return stack["stack_status"] in (f"{action}_COMPLETE", f"{action}_FAILED")

        cleanup.callback(wait_for, lambda: reached("DELETE"), "Heat to delete")
        cleanup.callback(send, "DELETE", url, heat.headers)
        wait_for(lambda: reached("CREATE"), "Heat to build")
        stack = send("GET", url, heat.headers).json["stack"]
        assert stack["stack_status"] == "CREATE_COMPLETE", stack["stack_status_reason"]
        return with_user_data(cloud, {o["output_key"]: o["output_value"] for o in stack["outputs"]})


@pytest.fixture(scope="module")
def from_us(cloud, tmp_path_factory):
    with ExitStack() as cleanup:
        project = Project(cloud)
        cleanup.callback(project.purge)
        cli = cleanup.enter_context(Cli(tmp_path_factory.mktemp("user"), project.environment))
        (cli.directory / "boot.json").write_text(json.dumps(template()))
        cli.run("up", "boot", "-t", "boot.json", "--yes")
        outputs = with_user_data(cloud, cli.run("show", "boot", "--json").json["outputs"])
        plan = cli.run("plan", "boot", "-t", "boot.json", "--json").json
        cli.run("down", "boot", "--yes")
        return outputs | {"plan": plan}


def without_polling(text):
    metadata = json.loads(text)
    collecting = metadata.get("os-collect-config", {})
    if collecting.pop("cfn", None):
        collecting["collectors"].remove("cfn")
    return metadata


def meaning(value):
    """Leaves out boundaries, the wording of each side's own scripts, and what is for polling."""
    if not isinstance(value, str):
        return value
    if value.startswith('{"ignition"'):
        config = json.loads(value)
        for contents in (each["contents"] for each in config["storage"]["files"]):
            scheme, _, data = contents["source"].partition(",")
            contents["source"] = scheme, without_polling(unquote(data))
        return config
    message = email.message_from_string(value)
    if not message.is_multipart():
        return value
    found = []
    for part in message.get_payload():
        name, content = part.get_filename() or None, part.get_payload(decode=True).decode()
        read = {"cloud-config": yaml.safe_load, "cfn-init-data": without_polling}.get(name, str)
        if name not in FOR_POLLING:
            found.append((part.get_content_type(), name, name in OWN_SCRIPTS or read(content)))
    return found


@pytest.mark.parametrize("name", [*CONFIGS, *SERVERS, "retired"])
def test_it_means_what_heats_does(from_heat, from_us, name):
    assert meaning(from_us[name]) == meaning(from_heat[name])


def test_the_same_template_again_changes_nothing(from_us):
    assert {entry["action"] for entry in from_us["plan"]["resources"]} == {"unchanged"}
