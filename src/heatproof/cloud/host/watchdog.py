"""Cuts the power of a host's guests when its lease runs out, even if the agent is dead or stuck."""

import sys
import time
from pathlib import Path

from heatproof.cloud.host import clock, layout
from heatproof.cloud.host.folders import FolderMachine


def main() -> None:
    machine = FolderMachine(layout.Host(Path(sys.argv[1]), sys.argv[2]))
    while lease := machine.lease():
        if lease[1] <= clock.now():
            machine.cut_power()
        time.sleep(0.25)


if __name__ == "__main__":
    main()
