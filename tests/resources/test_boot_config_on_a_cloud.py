"""A config's way from the command to the server, and what a change to it does."""

import base64
import email

TEMPLATE = """
heat_template_version: wallaby
parameters:
  word: {type: string, hidden: true}
resources:
  settings:
    type: OS::Heat::CloudConfig
    properties: {cloud_config: {runcmd: [{get_param: word}]}}
  script:
    type: OS::Heat::SoftwareConfig
    properties: {config: "#!/bin/sh\\necho é"}
  message:
    type: OS::Heat::MultipartMime
    properties: {parts: [{config: {get_resource: settings}}, {config: {get_resource: script}}]}
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{allocate_network: none}]
      user_data_format: RAW
      user_data: {get_resource: message}
  kid: {type: kid.yaml, metadata: {word: {get_param: word}}}
outputs:
  server: {value: {get_resource: server}}
  text: {value: {get_attr: [message, config]}}
  facade: {value: {get_attr: [kid, seen]}}
"""
KID = """
heat_template_version: wallaby
resources:
  copy: {type: OS::Heat::Value, properties: {value: {resource_facade: metadata}}}
outputs:
  seen: {value: {get_attr: [copy, value]}}
"""


def test_a_changed_config_replaces_its_server_and_shows_no_secret(project, cli):
    (cli.directory / "t.yaml").write_text(TEMPLATE, encoding="utf-8")
    (cli.directory / "kid.yaml").write_text(KID)

    def run(command, word, *flags):
        done = cli.run(command, "boot", "-t", "t.yaml", "-P", f"word={word}", *flags)
        assert "hunter" not in done.output
        return done

    def planned(word):
        listed = run("plan", word, "--json").json["resources"]
        return {each["name"]: each["action"] for each in listed}

    def booted_with():
        outputs = cli.run("show", "boot", "--json").json["outputs"]
        server = project.admin.get("compute", f"/servers/{outputs['server']}")["server"]
        message = email.message_from_bytes(base64.b64decode(server["OS-EXT-SRV-ATTR:user_data"]))
        return [part.get_payload(decode=True).decode() for part in message.get_payload()]

    run("up", "hunter2", "--yes")
    assert booted_with() == ["#cloud-config\nruncmd:\n- hunter2\n", "#!/bin/sh\necho é"]
    assert set(planned("hunter2").values()) == {"unchanged"}
    actions = planned("hunter3")
    assert (actions["script"], actions["server"]) == ("unchanged", "replace")
    run("up", "hunter3", "--yes")
    assert booted_with()[0] == "#cloud-config\nruncmd:\n- hunter3\n"
    assert "hunter" not in cli.run("events", "boot", "--json").output
    cli.run("down", "boot", "--yes")
    assert not project.inventory()["server"]
