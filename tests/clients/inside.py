"""Runs in the `openstack` command's environment, as its interactive mode without the terminal.

Starting the command takes seconds. This reads one JSON list of arguments a line, and answers each
with the exit status and what was printed.
"""

import io
import json
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout

from openstackclient.shell import OpenStackShell


class Shell(OpenStackShell):
    def interact(self):
        for line in sys.stdin:
            self.stdout, errors = io.StringIO(), io.StringIO()
            logging.root.handlers = [logging.StreamHandler(errors)]
            logging.root.handlers[0].setLevel(logging.WARNING)
            with redirect_stdout(self.stdout), redirect_stderr(errors):
                try:
                    status = self.run_subcommand(json.loads(line))
                except SystemExit as ending:
                    status = ending.code
            print(json.dumps([status or 0, self.stdout.getvalue(), errors.getvalue()]), flush=True)


if __name__ == "__main__":
    Shell().run([])
