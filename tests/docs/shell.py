"""A bash session that is typed into as a reader would, answering yes to every question."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

from tests.docs.pages import words_of
from tests.support import wait_for

_SERVES = re.compile(r"heatproof (serve|ui)\b")


class Shell:
    def __init__(self, directory, environment):
        self._log, self._count = directory / "output", 0
        self._keyboard, terminal = pty.openpty()
        os.write(self._keyboard, b"y\n" * 50)
        with self._log.open("ab") as log:
            self._bash = subprocess.Popen(
                ["bash", "--norc", "-s"], cwd=directory, env=environment, text=True,
                stdin=subprocess.PIPE, stdout=log, stderr=log, pass_fds=[terminal],
                start_new_session=True,
            )  # fmt: skip
        self._terminal = terminal

    @property
    def output(self):
        return self._log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.output)  # Shown only if the test failed.
        self.run("heatproof cloud down --purge")
        with suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()
        os.close(self._keyboard)
        os.close(self._terminal)

    def run(self, command):
        """Returns its exit status."""
        self._count += 1
        self._bash.stdin.write(
            f'{{ {command}\n}} <&{self._terminal}; echo "[{self._count} exits $?]"\n'
        )
        self._bash.stdin.flush()
        ended = re.compile(rf"\[{self._count} exits (\d+)\]")
        return int(wait_for(lambda: ended.search(self.output), command)[1])

    def start(self, command, until):
        """Leaves it in the background, once it has printed this pattern."""
        start = len(self.output)
        self.run(f"{command} &")
        wait_for(lambda: re.search(until, self.output[start:]), f"{until} from {command}")

    def type(self, line):
        """A job gets as far as its server, and `serve` or `ui` is stopped once it is up."""
        command = re.sub(r"\s+# .*", "", line)
        if command.endswith("&"):
            log = words_of(command.rpartition(">")[2])[0]
            self.run(command)
            return self.run(f"until grep -q 'server .*IN_PROGRESS' {log}; do sleep 0.2; done")
        if _SERVES.match(command):
            where = " --bind 127.0.0.1:0" if " serve" in command else ""
            self.start(command + where, r"(?m)^(?!No cloud).*http://")
            return self.run("kill $!; wait $!")
        return self.run(
            f"{command} && {{ wait $!; true; }}" if command.startswith("kill ") else command
        )
