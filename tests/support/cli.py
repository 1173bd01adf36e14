"""Runs the real `heatproof` command, with a state folder of its own."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import PATIENCE_S
from tests.support.launcher import Forked

EXECUTABLE = Path(sys.executable).with_name("heatproof")
KILLED = -signal.SIGKILL
_CRASH_SIGNS = ("Traceback (most recent call last)", "was never awaited", "was never retrieved")


class Process:
    """A running or finished command. `stdout` and `stderr` grow as it prints."""

    def __init__(self, popen):
        self._lines = {"stdout": [], "stderr": []}
        self._popen = popen
        self.pid = self._popen.pid
        self._readers = [
            threading.Thread(target=self._read, args=(name,), daemon=True)
            for name in ("stdout", "stderr")
        ]
        for reader in self._readers:
            reader.start()

    def _read(self, name):
        with getattr(self._popen, name) as stream:
            for line in stream:
                self._lines[name].append(line)

    @property
    def stdout(self):
        return "".join(self._lines["stdout"])

    @property
    def stderr(self):
        return "".join(self._lines["stderr"])

    def __repr__(self):
        return f"$ {shlex.join(self._popen.args)}\n{self.output}[exit status {self.status}]"

    @property
    def status(self):
        return self._popen.poll()

    @property
    def running(self):
        return self.status is None

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def send_signal(self, number):
        self._popen.send_signal(number)

    def kill(self):
        self._popen.kill()
        self._popen.wait()

    def wait(self, status=0):
        """Wait for the end. Fail on a traceback, or on an exit status but `status` (None: any)."""
        try:
            self._popen.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"the command did not end:\n{self}", pytrace=False)
        for reader in self._readers:
            reader.join(PATIENCE_S)
        if any(sign in self.output for sign in _CRASH_SIGNS):
            pytest.fail(f"the command crashed:\n{self}")
        if status is not None and self.status != status:
            pytest.fail(f"expected exit status {status}:\n{self}")
        return self


class Cli:
    """A context manager. Of the caller's environment, the command sees only PATH."""

    def __init__(self, directory, environment):
        self.directory = directory
        self.home = directory / "state"
        self.processes = []
        self.environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(directory),
            "HEATPROOF_HOME": str(self.home),
            **environment,
        }
        directory.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(*self.processes, sep="\n\n")  # Shown only if the test failed.

    def start(self, *arguments, environment=None, shell_setup=None):
        """`shell_setup` is a shell command, such as `ulimit` or `umask`, to run first.

        Only with one is the executable itself run. Otherwise the command is forked.
        """
        command = [str(word) for word in (EXECUTABLE, *arguments)]
        environment = self.environment | (environment or {})
        if shell_setup:
            popen = subprocess.Popen(
                ["sh", "-c", f'{shell_setup} && exec "$@"', "sh", *command],
                env=environment,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        else:
            popen = Forked(command, environment, self.directory)
        process = Process(popen)
        self.processes.append(process)
        return process

    def run(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).wait(status)

    def kill(self):
        for process in self.processes:
            if process.running:
                process.kill()
