"""A `Machine` whose copies are folders. A folder appears and disappears by one rename."""

import importlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from heatproof.cloud.host import layout
from heatproof.cloud.host.machine import Driver, GuestError
from heatproof.cloud.host.protocol import SHORTEST_SILENCE_S, Entry, Guest, Key, Power, Recipe
from heatproof.cloud.storage import copy_sparse


class Record(msgspec.Struct):
    driver: str
    disk: int
    name: str  # The server's, for an operator who lists the quarantine.
    has_disk: bool = False


def read_record(folder: Path) -> Record | None:
    try:
        return msgspec.json.decode((folder / layout.RECORD).read_bytes(), type=Record)
    except (FileNotFoundError, msgspec.DecodeError):  # A crash of the machine can empty a file.
        return None


class FolderMachine:
    def __init__(self, host: layout.Host) -> None:
        self._host = host
        self._drivers: dict[str, Driver] = {}

    def copies(self) -> list[Key]:
        names = (path.name.partition(".") for path in self._host.copies.glob("*.*"))
        return sorted(Key(server_id, int(n)) for server_id, _, n in names if n.isdecimal())

    def disk(self, key: Key) -> int | None:
        record = read_record(self._folder(key))
        is_whole = record and (
            not record.has_disk or (self._folder(key) / layout.ROOT_DISK).exists()
        )
        return record.disk if record and is_whole else None

    def booted(self, key: Key) -> int | None:
        try:
            return int((self._folder(key) / layout.BOOTED).read_text())
        except (FileNotFoundError, ValueError):
            return None

    def make(self, key: Key, guest: Guest, recipe: Recipe) -> None:
        with self._failing("make the server's disk"), self._scratch("new") as draft:
            draft.mkdir()
            if recipe.restore:
                self._copy_from_quarantine(recipe.restore, draft)
            else:
                self._named(guest.driver).make(draft, key, guest, recipe)
            record = Record(
                guest.driver, guest.disk, recipe.name, (draft / layout.ROOT_DISK).exists()
            )
            (draft / layout.RECORD).write_bytes(msgspec.json.encode(record))
            (self.quarantine if recipe.restore else self.remove)(key)
            draft.rename(self._folder(key))

    def remove(self, key: Key) -> None:
        if self._folder(key).exists():
            with self._failing("remove the disk"), self._scratch("old") as doomed:
                self._folder(key).rename(doomed)

    def quarantine(self, key: Key) -> None:
        folder = self._folder(key)
        if not (folder / layout.ROOT_DISK).exists():  # All its data is on volumes.
            self.remove(key)
            return
        with self._failing("put the disk in quarantine"):
            (folder / layout.BOOTED).unlink(missing_ok=True)
            folder.touch()
            folder.rename(self._host.quarantine / f"{folder.name}.{self.disk(key) or 0}")

    def power(self, key: Key) -> Power:
        with self._failing("see the guest"):
            record = read_record(folder := self._folder(key))
            return self._named(record.driver).power(folder) if record else "stopped"

    def start(self, key: Key, guest: Guest) -> None:
        with self._failing("start the guest"):
            self._driver(key).start(self._folder(key), guest)
            layout.write_whole(self._folder(key) / layout.BOOTED, str(guest.boot).encode())

    def plug(self, key: Key, guest: Guest) -> bool:
        with self._failing("plug a device"):
            return self._driver(key).plug(self._folder(key), guest)

    def set_paused(self, key: Key, paused: bool) -> None:
        with self._failing("pause or resume the guest"):
            self._driver(key).set_paused(self._folder(key), paused)

    def ask_to_stop(self, key: Key) -> None:
        with self._failing("stop the guest"):
            self._driver(key).ask_to_stop(self._folder(key))

    def stop(self, key: Key) -> None:
        with self._failing("stop the guest"), suppress(FileNotFoundError):
            (self._folder(key) / layout.BOOTED).unlink(missing_ok=True)
            self._driver(key).stop(self._folder(key))

    def cut_power(self) -> list[GuestError]:
        """Stop every guest that can be. Those that were running start again at the next answer."""
        errors = []
        for key in self.copies():
            try:
                if self.power(key) != "stopped":
                    self.stop(key)
            except GuestError as error:
                errors.append(error)
        return errors

    def lease(self) -> tuple[float, float] | None:
        try:
            length_s, end = map(float, self._host.lease.read_text().split())
        except FileNotFoundError:
            return None
        except ValueError:
            return SHORTEST_SILENCE_S, 0.0
        return length_s, end

    def hold_lease(self, lease: tuple[float, float] | None) -> None:
        if lease:
            layout.write_whole(self._host.lease, f"{lease[0]} {lease[1]}".encode())
        else:
            self._host.lease.unlink(missing_ok=True)

    def _folder(self, key: Key) -> Path:
        return self._host.copy(*key)

    def _driver(self, key: Key) -> Driver:
        record = read_record(self._folder(key))
        if record is None:
            raise FileNotFoundError(self._folder(key))
        return self._named(record.driver)

    def _named(self, name: str) -> Driver:
        if name not in self._drivers:
            module = importlib.import_module(f"heatproof.cloud.host.{name}")
            self._drivers[name] = module.DRIVER(self._host)
        return self._drivers[name]

    def _copy_from_quarantine(self, entry: Entry, draft: Path) -> None:
        source = layout.Host(self._host.cloud_folder, entry.host).quarantine / entry.name
        for path in source.iterdir():
            if path.is_file():
                with path.open("rb") as old, (draft / path.name).open("wb") as new:
                    copy_sparse(old, new)

    @contextmanager
    def _scratch(self, name: str) -> Iterator[Path]:
        """A path at which nothing is, before or afterwards."""
        path = self._host.scratch / name
        shutil.rmtree(path, ignore_errors=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    @contextmanager
    def _failing(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GuestError(f"{self._host.name} could not {doing}: {error.strerror}.") from error
