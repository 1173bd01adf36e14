"""Where one peer is installed, configured and run."""

import configparser
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.peers import load
from tests.support import wait_for
from tests.support.api import send

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heatproof-peers"


class Site:
    """`bin` is the venv's folder of programs. `folder` is for its files, logs among them."""

    def __init__(self, name, cloud, folder):
        self.cloud, self.folder, self.bin = cloud, folder, CACHE / name / "bin"
        self._processes = {}

    def install(self, packages):
        stamp, wanted = self.bin.parent / "installed", "\n".join(packages)
        if not (stamp.exists() and stamp.read_text() == wanted):
            python = [sys.executable, "-m"]
            subprocess.run([*python, "venv", "--without-pip", self.bin.parent], check=True)
            pip = [*python, "pip", "--python", self.bin / "python"]
            subprocess.run([*pip, "install", "--quiet", "--no-compile", *packages], check=True)
            stamp.write_text(wanted)

    def free_port(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    @property
    def authtoken(self):
        """keystonemiddleware's options, for the section `keystone_authtoken`."""
        login = self.cloud.environment(admin=True)
        return {
            **dict.fromkeys(("auth_url", "www_authenticate_uri"), login["OS_AUTH_URL"]),
            **dict.fromkeys(("user_domain_id", "project_domain_id"), "default"),
            **{key: login[f"OS_{key.upper()}"] for key in ("username", "password", "project_name")},
            "auth_type": "password",
            "interface": "public",
        }

    def configure(self, name, sections):
        """Write an INI file, and return its path."""
        settings = configparser.ConfigParser(interpolation=None)
        settings.read_dict(sections)
        with (self.folder / name).open("w") as file:
            settings.write(file)
        return self.folder / name

    def spawn(self, name, program, *arguments, **variables):
        """Start a program of the venv's, or one given by its whole path. It logs to NAME.log."""
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = process = subprocess.Popen(
                [self.bin / program, *map(str, arguments)],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return process

    def run(self, name, program, *arguments, **variables):
        """The same, to its end."""
        assert self.spawn(name, program, *arguments, **variables).wait() == 0, self.log(name)
        del self._processes[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")[-4000:]

    def await_answer(self, url):
        def answers():
            for name, process in self._processes.items():
                assert process.poll() is None, self.log(name)
            with suppress(OSError):
                return send("GET", url)

        wait_for(answers, f"an answer from {url}")

    def stop(self):
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def running(name, cloud, folder):
    peer, site, admin = load(name), Site(name, cloud, folder), cloud.admin
    site.install(peer.PACKAGES)
    try:
        url = peer.start(site)
        [service] = admin.list("identity", "/services", type=peer.SERVICE)
        for endpoint in admin.list("identity", "/endpoints", service_id=service["id"]):
            path = f"/endpoints/{endpoint['id']}"
            admin.expect("identity", "PATCH", path, {"endpoint": {"url": url}})
        admin.log_in()
        yield
    finally:
        site.stop()
