import shutil

import pytest

from tests.guests import image
from tests.guests.lab import Lab
from tests.support.cli import Cli


@pytest.fixture(scope="session")
def parts():
    for program in ("qemu-system-x86_64", "qemu-img", *image.NEEDS):
        if not shutil.which(program):
            pytest.skip(f"real guests need {program}, which is not on the PATH")
    return image.build()


@pytest.fixture(scope="module")
def lab(parts, tmp_path_factory):
    # Too long for a socket's address, and full of what QEMU's options treat specially.
    folder = tmp_path_factory.mktemp("guests") / f"a,b=c: 'é' $d {'long' * 30}"
    with Cli(folder, {"HEATPROOF_QEMU_ACCEL": "tcg"}) as cli:
        try:
            yield Lab(cli, parts)
        finally:
            cli.run("cloud", "down", "--purge")
