"""Runs OpenTofu with a mirror as its only source of providers."""

import os
import shutil
import subprocess

import pytest

from tests.clients import TOFU

PATIENCE_S = 900  # The provider sleeps for seconds before it looks at anything that it has made.


def prepare(folder, configuration, login):
    """Returns a function that runs it in `folder`, with these arguments."""
    provider = next(TOFU.glob("plugins/*/*/openstack"), None)
    if not provider or not (TOFU / "bin/tofu").exists():
        pytest.skip("OpenTofu or its provider is absent; `make test-clients` installs them")
    mirror, settings = folder / "mirror", folder / "tofurc"
    shutil.copytree(provider, mirror / "mirror.test/local/openstack", copy_function=os.symlink)
    settings.write_text(
        f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n'
    )
    shutil.copy(configuration, folder)
    environment = {"HOME": str(folder), "TF_CLI_CONFIG_FILE": str(settings), **login}

    def run(*arguments):
        done = subprocess.run(
            [TOFU / "bin/tofu", *arguments, "-no-color", "-input=false"],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr

    run("init")
    return run
