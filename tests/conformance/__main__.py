"""Starts the service, puts it in the cloud's catalog, and runs ../shared/heat-suites/run on it.

Further arguments go to that program: `-j JOBS`, and parts of the names of the modules to run.
"""

import argparse
import runpy
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support import SHARED
from tests.support.clouds import LocalCloud, ReferenceCloud
from tests.support.service import Served, register


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cloud", choices=["local", "reference"], default="local")
    arguments, sys.argv[1:] = parser.parse_known_args()
    suites = runpy.run_path(str(SHARED / "heat-suites" / "run"))["main"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if arguments.cloud == "local":
            stack.callback((cloud := LocalCloud(folder / "cloud")).stop)
            cloud.set_delay(1.5)  # One test has to see a server being built.
            suites.__globals__["login"] = lambda user: cloud.environment(admin=user == "admin")
        else:
            cloud = ReferenceCloud(exclusive=False)
        served = Served(folder / "service", cloud.environment(admin=True))
        stack.callback(served.kill)
        register(cloud, served)
        try:
            return suites()
        finally:
            log = served.process.stderr.splitlines()
            print(
                *(line for line in log if '"level": "info"' not in line), sep="\n", file=sys.stderr
            )


if __name__ == "__main__":
    sys.exit(main())
