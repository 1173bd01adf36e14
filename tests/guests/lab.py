"""A private cloud with real guests, used through its API and its commands."""

import base64
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tests.guests.image import COMMAND_LINE
from tests.support import wait_for
from tests.support.api import Api, send

HOSTS = ("host1", "host2", "host3")


class Lab:
    def __init__(self, cli, parts):
        self.cli, self.parts = cli, parts
        self.command("up", "--driver", "qemu")
        self.api = Api(self.command("env"))
        self.admin = Api(self.command("env", "--admin"))
        self.flavor = self.admin.create("compute", "/flavors", name="s", ram=160, vcpus=1, disk=1)

    def command(self, *arguments):
        return self.cli.run("cloud", *arguments, "--json").json

    def upload(self, path, disk_format, api=None, **properties):
        api = api or self.api
        container = disk_format if disk_format in ("aki", "ari") else "bare"
        fields = {"name": path.name, "disk_format": disk_format, "container_format": container}
        image = api.post("image", "/images", fields | properties)
        headers = {"X-Auth-Token": api.token, "Content-Type": "application/octet-stream"}
        url = f"{api.root('image')}/images/{image['id']}/file"
        response = send("PUT", url, headers, path.read_bytes())
        assert response.status == 204, response.text
        return image["id"]

    @cached_property
    def direct_boot(self):
        """An image's properties for it. It takes less time than the BIOS."""
        return {
            "kernel_id": self.upload(self.parts / "kernel", "aki"),
            "ramdisk_id": self.upload(self.parts / "ramdisk", "ari"),
            "os_command_line": f"{COMMAND_LINE} odd=a,b,,c",
        }

    @cached_property
    def image(self):
        return self.upload(self.parts / "disk.raw", "raw", **self.direct_boot)

    def volume(self, **fields):
        volume_id = self.api.create("volume", "/volumes", size=1, **fields)["id"]
        self.await_volume(volume_id, "available")
        return volume_id

    def await_volume(self, volume_id, status):
        self.api.wait_for_status("volume", f"/volumes/{volume_id}", status)

    def boot(self, script="", hints=None, root_volume=None, **fields):
        server = {"name": "guest", "flavorRef": self.flavor["id"], "networks": "none"}
        if script:
            server["user_data"] = base64.b64encode(script.encode()).decode()
        if root_volume:
            root = {"source_type": "volume", "destination_type": "volume", "boot_index": 0}
            server["block_device_mapping_v2"] = [root | {"uuid": root_volume}]
        elif "imageRef" not in fields:
            server["imageRef"] = self.image
        body = {"server": server | fields, "os:scheduler_hints": hints or {}}
        return Server(self, self.api.post("compute", "/servers", body)["server"]["id"])

    def set_service(self, host, **changes):
        [service] = self.admin.list("compute", "/os-services", host=host, binary="nova-compute")
        self.admin.put("compute", f"/os-services/{service['id']}", changes)

    def processes(self):
        """The command line of each that works in the state folder or was told of it, by id."""
        found, home = {}, str(self.cli.home)
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                line = (folder / "cmdline").read_text(errors="replace")
                if home in line or home in str((folder / "cwd").readlink()):
                    found[int(folder.name)] = line.split("\0")
        return found


class Server:
    def __init__(self, lab, server_id):
        self.lab, self.id, self.path = lab, server_id, f"/servers/{server_id}"

    def settle(self, status="ACTIVE"):
        server = self.lab.admin.wait_for_status("compute", self.path, status, "ERROR")
        assert server["status"] == status, server.get("fault")
        return server

    def await_status(self, status):
        """Also from ERROR."""
        return self.lab.admin.wait_for_status("compute", self.path, status)

    @property
    def host(self):
        return self.lab.admin.get("compute", self.path)["server"]["OS-EXT-SRV-ATTR:host"]

    @property
    def pids(self):
        """Of its QEMU processes."""
        return [
            pid
            for pid, words in self.lab.processes().items()
            if words[0].startswith("qemu-system") and self.id in words
        ]

    def act(self, action, body=None):
        return self.lab.admin.post("compute", f"{self.path}/action", {action: body})

    def delete(self):
        self.lab.api.delete("compute", self.path)
        self.lab.api.wait_until_gone("compute", self.path)

    def attach(self, volume_id):
        body = {"volumeAttachment": {"volumeId": volume_id}}
        self.lab.api.post("compute", f"{self.path}/os-volume_attachments", body)

    def detach(self, volume_id):
        self.lab.api.delete("compute", f"{self.path}/os-volume_attachments/{volume_id}")

    def console(self):
        return self.act("os-getConsoleOutput", {})["output"]

    def said(self, word):
        """The rest of each line that the guest began with this word."""
        return re.findall(rf"guest: {word}\b ?(.*?)\r?\n", self.console())

    def hear(self, word, times=1):
        """Wait until it has said that so many times, and return the last."""
        return self.await_lines(word, lambda lines: len(lines) >= times)[-1]

    def await_lines(self, word, are_enough):
        def heard():
            lines = self.said(word)
            return lines and are_enough(lines) and lines

        self.settle()
        try:
            return wait_for(heard, f"the guest to say {word!r}")
        except AssertionError:
            print(self.console()[-4000:])
            raise

    def await_devices(self, word, *devices):
        self.await_lines(word, lambda lines: sorted(lines[-1].split()) == sorted(devices))
