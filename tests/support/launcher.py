"""Starts the command by forking a process that has imported it already.

Imports take most of a short command's time, and the long suites run thousands. The fork is a
process like any other, with its own environment, and SIGKILL ends it.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback

_HEAVY_MODULES = (
    *("heatproof.cli.change", "heatproof.cli.cloud", "heatproof.openstack.aiohttp_transport"),
    *("heatproof.cli.down", "heatproof.cli.unfinished"),
    *("heatproof.openstack.sdk", "openstack.config"),
)


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, environment, directory):
        self.args, self._status, self._lock = arguments, None, threading.Lock()
        pipes = [os.pipe() for _ in range(3)]
        request = json.dumps([arguments, environment, str(directory)]).encode()
        socket.send_fds(_launcher(), [request], [write for _, write in pipes])
        for _, write in pipes:
            os.close(write)
        self.stdout, self.stderr = (os.fdopen(read, errors="replace") for read, _ in pipes[:2])
        self._news = pipes[2][0]
        self.pid = int(os.read(self._news, 10))

    def poll(self):
        with self._lock:
            if self._status is None and select.select([self._news], [], [], 0)[0]:
                self._status = int(os.read(self._news, 10))
        return self._status

    def wait(self, timeout=None):
        if self._status is None and not select.select([self._news], [], [], timeout)[0]:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                self.wait()

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __del__(self):
        os.close(self._news)


@functools.cache
def _launcher():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    home = tempfile.TemporaryDirectory()  # Where the SDK will find no clouds.yaml.
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=theirs,
            cwd=home.name,
            env={"LANG": "C.UTF-8", "HOME": home.name},
        )
    for last_step in (home.cleanup, process.wait, ours.close):
        atexit.register(last_step)
    return ours


def _serve():
    for name in _HEAVY_MODULES:
        importlib.import_module(name)
    gc.freeze()
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (received := socket.recv_fds(requests, 1 << 17, 3))[0]:
        if not os.fork():
            requests.close()
            _watch(json.loads(received[0]), *received[1])
        for descriptor in received[1]:
            os.close(descriptor)


def _watch(request, stdout, stderr, news):
    """Tells the command's pid, and then its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (pid := os.fork()):
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
    os.close(stdout)
    os.close(stderr)
    if not pid:
        os.close(news)
        os._exit(_run(*request))
    os.write(news, b"%10d" % pid)
    os.write(news, b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _run(arguments, environment, directory):
    from heatproof.cli.main import main

    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv, status = arguments, 0
    try:
        main()
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    gc.collect()  # Brings out the warnings about forgotten tasks.
    sys.stdout.flush()
    sys.stderr.flush()
    return status


if __name__ == "__main__":
    _serve()
