"""Install the clients that are not there yet, away from the project's own environment."""

import shutil
import subprocess
import sys

from tests.clients import COMMAND, TOFU

PACKAGES = ["python-openstackclient==10.5.0", "openstacksdk==4.27.0", "osc-placement==4.9.1"]
PACKAGES += ["python-heatclient==5.3.0"]
PROGRAMS = ["opentofu=1.11.5", "terraform-provider-openstack=1.31.0"]


def main():
    if not (COMMAND / "bin/heat").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", COMMAND], check=True)
        subprocess.run([COMMAND / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    if not (TOFU / "bin/tofu").exists():
        if not shutil.which("micromamba"):
            print("OpenTofu's tests will be skipped: it is installed with micromamba.")
            return
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", TOFU]
        subprocess.run([*create, "--channel", "conda-forge", *PROGRAMS], check=True)


if __name__ == "__main__":
    main()
