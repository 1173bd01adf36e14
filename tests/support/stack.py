"""One stack, driven through the command line."""

from tests.support import ROOT, SHARED, wait_for

TEMPLATES = ROOT / "tests" / "e2e" / "templates"
SCENARIOS = SHARED / "scenarios"


class Stack:
    """`template` is a path, or a file name in tests/e2e/templates. Keywords are parameters."""

    def __init__(self, cli, template, name="web"):
        self.cli = cli
        self.template = TEMPLATES / template
        self.name = name
        self._engines = []

    def start(self, command, *options, shell_setup=None):
        """Start a command that may run the engine."""
        process = self.cli.start(command, self.name, *options, shell_setup=shell_setup)
        self._engines.append(process)
        return process

    def kill(self):
        """SIGKILL the commands that may be running the engine, and spare those that only read."""
        for process in reversed(self._engines):
            process.kill()

    def goal(self, **parameters):
        return ["-t", self.template, *(f"-P{key}={value}" for key, value in parameters.items())]

    def start_up(self, *options, **parameters):
        return self.start("up", *self.goal(**parameters), "--yes", *options)

    def up(self, *options, status=0, **parameters):
        return self.start_up(*options, **parameters).wait(status)

    def down(self, *options, status=0):
        return self.start("down", "--yes", *options).wait(status)

    def resume(self, status=0):
        return self.start("resume").wait(status)

    def show(self):
        return self.cli.run("show", self.name, "--json").json

    def status(self):
        return self.show()["status"]

    def redirect(self, action, command, *options):
        """Start a command, and return it once the stack has turned to `action` or it has ended."""
        process = self.start(command, *options)
        wait_for(lambda: self.status().startswith(action) or not process.running, action)
        return process
