"""Where the state lives."""

import os
from pathlib import Path


def state_home() -> Path:
    if chosen := os.environ.get("HEATPROOF_HOME"):
        return Path(chosen).expanduser().absolute()
    xdg = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (xdg if xdg.is_absolute() else Path.home() / ".local" / "state") / "heatproof"


def key_file() -> Path | None:
    chosen = os.environ.get("HEATPROOF_KEY_FILE")
    return Path(chosen).expanduser() if chosen else None
