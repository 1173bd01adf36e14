"""The test harness. It shares no code with the client, so it can judge the client's work."""

import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
PATIENCE_S = 180  # Bounds a hang. No test passes or fails by how long something took.


def wait_for(condition, what):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + PATIENCE_S
    pause_s = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.5)
    return value
