"""Configs and user data, from ledger rows to what a guest does with them."""

import base64
import copy
import email
import json
import stat
import subprocess
import uuid
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from random import Random
from urllib.parse import unquote

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.values import UNKNOWN, Unknown
from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.nova import user_data
from heatproof.resources.world import Refusal
from heatproof.template.heat_types import RETIRED
from heatproof.template.properties import normalise
from heatproof.template.schema import REPLACE

CONFIGS = ["SoftwareConfig", "StructuredConfig", "CloudConfig", "MultipartMime"]
PREAMBLE = [
    ("text/cloud-config", "cloud-config"),
    ("text/cloud-boothook", "boothook.sh"),
    ("text/part-handler", "part-handler.py"),
]
SCRIPT = "#!/bin/sh\necho 'žluťoučký 馬'\n"


def blank(type, properties, **fields):
    return Object(
        key="k", mark="m", serial=1, resource="r", type=type, default_name="s-r-m",
        properties=normalise(CATALOGUE[type], properties), **fields,
    )  # fmt: skip


class Ledger:
    """As much of a world as a config needs."""

    def __init__(self):
        self.rows, self.random = {}, Random(0)

    def fetch(self, read):
        """The project has no other config."""

    def ours(self, id):
        return self.rows.get(id)

    def add(self, type, **properties):
        kind = CATALOGUE[type if "::" in type else f"OS::Heat::{type}"]
        row = blank(kind.name, properties, data=kind.generate(properties, self.random))
        assert kind.create(row, self) is None
        row = replace(row, id=kind.created_id(row, None))
        self.rows[row.id] = replace(row, data=row.data | kind.learn(row, {}, self))
        return row.id

    def attribute(self, id, name="config"):
        return CATALOGUE[self.rows[id].type].attribute(name, self.rows[id], {}, self)

    def sent(self, text, format, metadata=None):
        given = {"flavor": "f", "image": "i", "user_data": text, "user_data_format": format}
        row = blank("OS::Nova::Server", given, data={"metadata": metadata})
        encoded = user_data.for_server(row, self)
        return encoded and base64.b64decode(encoded).decode()


@pytest.fixture
def ledger():
    return Ledger()


def parts(text):
    return [
        (part.get_content_type(), part.get_filename(), part.get_payload(decode=True).decode())
        for part in email.message_from_string(text).get_payload()
    ]


@pytest.mark.parametrize("type", CONFIGS)
def test_a_config_has_a_uuid_and_is_replaced_by_any_change(ledger, type):
    kind, id = CATALOGUE[f"OS::Heat::{type}"], ledger.add(type)
    assert uuid.UUID(id).version == 4
    assert ledger.attribute(id, "show")["id"] == id
    assert {kind.effect(key, {}, {}) for key in kind.properties} == {REPLACE}


@pytest.mark.parametrize("type", RETIRED)
def test_a_retired_type_takes_anything_and_makes_nothing(ledger, type):
    id = ledger.add(type, anything=[1])
    assert uuid.UUID(id).version == 4
    assert ledger.attribute(id, "whatever") is None
    assert CATALOGUE[type].effect("anything", {}, {}) is not REPLACE


@pytest.mark.parametrize(
    ("type", "properties", "config"),
    [
        ("SoftwareConfig", {"config": "x", "group": UNKNOWN}, "x"),
        ("SoftwareConfig", {"config": UNKNOWN}, UNKNOWN),
        ("StructuredConfig", {"config": {"a": 1, "b": UNKNOWN}}, {"a": 1, "b": UNKNOWN}),
        ("CloudConfig", {"cloud_config": {"a": 1}}, "#cloud-config\na: 1\n"),
        ("CloudConfig", {"cloud_config": {"a": [UNKNOWN]}}, UNKNOWN),
        ("MultipartMime", {"parts": UNKNOWN}, UNKNOWN),
        ("MultipartMime", {"parts": [{"config": Unknown(id_of="other")}]}, UNKNOWN),
    ],
)
def test_a_plan_learns_what_can_be_told_without_an_id(ledger, type, properties, config):
    row = blank(f"OS::Heat::{type}", properties)
    assert CATALOGUE[row.type].attribute("config", row, {}, ledger) == config
    assert CATALOGUE[row.type].attribute("show", row, {}, ledger) == UNKNOWN


def test_a_multipart_expands_ids_and_other_multiparts(ledger):
    script = ledger.add("SoftwareConfig", config=SCRIPT)
    packages = ledger.add("CloudConfig", cloud_config={"packages": ["é"]})
    inner = ledger.add("MultipartMime", parts=[{"config": script, "filename": "x-shellscript.sh"}])
    stranger, other_type = str(uuid.UUID(int=1)), ledger.add("None")
    entries = [
        {"config": inner, "type": "multipart"},
        {"config": packages, "subtype": "cloud-config"},
        {"config": "not a multipart", "type": "multipart"},
        {"config": stranger},
        {"config": other_type},
    ]
    assert parts(ledger.attribute(ledger.add("MultipartMime", parts=entries))) == [
        ("text/x-shellscript", "x-shellscript.sh", SCRIPT),
        ("text/cloud-config", None, '#cloud-config\npackages:\n- "\\xE9"\n'),
        ("text/plain", None, stranger),
        ("text/plain", None, other_type),
    ]


def test_raw_user_data_is_sent_as_it_is(ledger):
    assert ledger.sent(SCRIPT, "RAW", {"a": 1}) == SCRIPT
    assert ledger.sent(ledger.add("SoftwareConfig", config=SCRIPT), "RAW") == SCRIPT
    assert ledger.sent("", "RAW") is None


def test_cfntools_does_not_expand_an_id(ledger):
    id = ledger.add("SoftwareConfig", config=SCRIPT)
    assert parts(ledger.sent(id, "HEAT_CFNTOOLS"))[3] == ("text/x-cfninitdata", "cfn-userdata", id)


def test_software_config_flattens_a_message_and_keeps_each_part_intact(ledger):
    unencoded = email.message_from_string(f"Content-Type: text/x-shellscript\n\n{SCRIPT}")
    deep = MIMEMultipart(_subparts=[MIMEText("é", "plain", "iso-8859-1"), unencoded])
    message = MIMEMultipart(_subparts=[deep, MIMEApplication(b"\x1f\x00", "x-gzip")]).as_string()
    *found, (type, name, metadata) = parts(ledger.sent(message, "SOFTWARE_CONFIG", {"a": 1}))
    assert [each[:2] for each in found[:3]] == PREAMBLE
    assert found[3:] == [
        ("text/plain", None, "é"),
        ("text/x-shellscript", None, SCRIPT),
        ("application/x-gzip", None, "\x1f\x00"),
    ]
    assert (type, name) == ("text/x-cfninitdata", "cfn-init-data")
    collecting = {"collectors": ["ec2", "local"]}
    assert json.loads(metadata) == {"a": 1, "deployments": [], "os-collect-config": collecting}


def test_ignition_gets_the_metadata_as_files(ledger):
    given = {"ignition": {"version": "2.2.0"}, "storage": {"files": [{"path": "/mine"}]}}
    sent = json.loads(ledger.sent(json.dumps(given), "SOFTWARE_CONFIG", {"a": "é %"}))
    mine, *added = sent["storage"]["files"]
    assert (mine, len(added)) == ({"path": "/mine"}, 2)
    assert json.loads(unquote(added[0]["contents"]["source"].removeprefix("data:,")))["a"] == "é %"


@pytest.mark.parametrize("format", ["RAW", "SOFTWARE_CONFIG", "HEAT_CFNTOOLS"])
def test_a_request_is_the_same_when_built_again_from_the_store(format):
    def built(through):
        ledger, shared = Ledger(), ["é"]
        config = ledger.add("CloudConfig", cloud_config=through({"b": shared, "a": shared}))
        message = ledger.add("MultipartMime", parts=[{"config": config}, {"config": SCRIPT}])
        return ledger.sent(message, format, through({"b": shared, "a": shared}))

    assert built(copy.copy) == built(lambda value: msgspec.json.decode(msgspec.json.encode(value)))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("hunter2" * 9000, "Nova takes 65,535"),
        ("hunter2\ud800", "not valid Unicode"),
        ('{"ignition": {"version": "2"}, "storage": ["hunter2"]}', "storage must be a map"),
    ],
    ids=["long", "surrogate", "ignition"],
)
def test_user_data_that_cannot_be_sent_is_refused_unquoted(ledger, text, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        ledger.sent(text, "SOFTWARE_CONFIG")
    assert "hunter2" not in str(refusal.value)


def test_a_structured_config_is_not_user_data(ledger):
    with pytest.raises(Refusal, match="holds a map and not text"):
        ledger.sent(ledger.add("StructuredConfig", config={"a": 1}), "RAW")


def test_a_filename_cannot_add_a_header(ledger):
    with pytest.raises(Refusal, match="MIME header"):
        ledger.add("MultipartMime", parts=[{"config": "", "filename": "a\nMerge-Type: b"}])


def boot(text, root, path="/usr/bin:/bin"):
    """Does with each part what cloud-init would, with `root` in place of /var."""
    (root / "log").mkdir()
    handler, scripts, settings = {}, {}, {}
    for type, name, content in parts(text):
        moved = content.replace("/var/", f"{root}/")
        if type == "text/part-handler":
            exec(moved, handler)
            handler["handle_part"](None, "__begin__", None, None)
        elif type == "text/cloud-config":
            settings |= yaml.safe_load(content)
        elif type in ("text/cloud-boothook", "text/x-shellscript"):
            (root / name).write_text(moved)
            (root / name).chmod(0o700)
            scripts[name] = root / name
        elif type in handler["list_types"]():
            handler["handle_part"](None, type, name, content)
    handler["handle_part"](None, "__end__", None, None)
    assert settings == {"output": {"all": "| tee -a /var/log/cloud-init-output.log"}}
    hook, run = (
        subprocess.run([script], capture_output=True, encoding="utf-8", env={"PATH": path})
        for script in scripts.values()
    )
    assert hook.returncode == 0
    return run


def test_a_guest_runs_cfntools_user_data_and_logs_it(ledger, tmp_path):
    run = boot(ledger.sent(SCRIPT, "HEAT_CFNTOOLS", {"a": "é"}), tmp_path)
    log = tmp_path / "log/heat-provision.log"
    assert run.returncode == 0
    assert "\nžluťoučký 馬\n" in log.read_text("utf-8") == run.stderr
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert (tmp_path / "lib/heat-cfntools/provision-finished").exists()
    for folder in ("lib/heat-cfntools", "lib/cloud/data"):
        assert json.loads((tmp_path / folder / "cfn-init-data").read_text()) == {"a": "é"}


@pytest.mark.parametrize(
    ("script", "status"), [("#!/bin/sh\nexit 7", 7), ("", 0), ("#cloud-config\nexit 7", 0)]
)
def test_a_guest_runs_only_a_script_and_passes_on_its_failure(ledger, tmp_path, script, status):
    assert boot(ledger.sent(script, "HEAT_CFNTOOLS"), tmp_path).returncode == status
    assert (tmp_path / "lib/heat-cfntools/provision-finished").exists() == (status == 0)


def test_a_guest_links_cfntools_and_boots_even_if_that_fails(ledger, tmp_path):
    tool = tmp_path / "cfn-create-aws-symlinks"
    tool.write_text(f"#!/bin/sh\ntouch '{tmp_path}/linked'\nexit 1\n")
    tool.chmod(0o700)
    boot(ledger.sent("", "HEAT_CFNTOOLS"), tmp_path, f"{tmp_path}:/usr/bin:/bin")
    assert (tmp_path / "linked").exists()
