"""Unmodified clients against the local cloud: `make test-clients`."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heatproof-clients"
COMMAND = CACHE / "openstack"  # A virtual environment.
TOFU = CACHE / "tofu"  # A conda prefix.
