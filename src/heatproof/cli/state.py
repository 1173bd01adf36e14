"""Opens the state that the environment names."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from heatproof.cli.home import key_file, state_home
from heatproof.store.folder import open_store
from heatproof.store.store import Store


def state(
    chosen: str | None = None, *, configured: str = "", configured_key: str = ""
) -> AbstractContextManager[Store]:
    """A flag wins over the environment, and that over a configuration file."""
    key = key_file() or (Path(configured_key).expanduser() if configured_key else None)
    return open_store(state_home(), key, chosen or os.environ.get("HEATPROOF_DB") or configured)
