"""Where things are in the local cloud's folder. The names are part of its format."""

from dataclasses import dataclass
from pathlib import Path

# In a copy's folder.
ROOT_DISK = "root.disk"
CONSOLE = "console.log"
RECORD = "copy.json"
BOOTED = "booted"

LOCKS = "locks"  # In the shared storage: the simulated driver's, one for each volume.

SWITCHES = "switches"  # In the shared storage: a lock file for each network's process.
DOORS = "doors"  # In the shared storage: a file for each port that guests may reach.


def shared(cloud_folder: Path, kind: str) -> Path:
    return cloud_folder / "storage" / kind


def hosts(cloud_folder: Path) -> list["Host"]:
    return [Host(cloud_folder, path.name) for path in sorted(cloud_folder.glob("hosts/*"))]


@dataclass(frozen=True)
class Host:
    cloud_folder: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.cloud_folder / "hosts" / self.name

    @property
    def copies(self) -> Path:
        return self.folder / "copies"

    @property
    def quarantine(self) -> Path:
        return self.folder / "quarantine"

    @property
    def scratch(self) -> Path:
        """For folders that are half made or half removed."""
        return self.folder / "scratch"

    @property
    def link(self) -> Path:
        """The control plane's address, and this host's secret."""
        return self.folder / "link.json"

    @property
    def lease(self) -> Path:
        return self.folder / "lease"

    @property
    def heartbeat(self) -> Path:
        """Dated when the agent sent the last heartbeat on which it has finished acting."""
        return self.folder / "heartbeat"

    @property
    def isolated(self) -> Path:
        return self.folder / "isolated"

    @property
    def killed(self) -> Path:
        """Exists from the moment that an operator asks for the host to be off."""
        return self.folder / "killed"

    @property
    def dark(self) -> Path:
        """Exists while it is known to be."""
        return self.folder / "dark"

    @property
    def log(self) -> Path:
        return self.folder / "agent.log"

    def copy(self, server_id: str, epoch: int) -> Path:
        return self.copies / f"{server_id}.{epoch}"


def write_whole(path: Path, content: bytes) -> None:
    """A reader, or a kill, finds the old content or the new."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)
