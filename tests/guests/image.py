"""Builds the test guest from Debian's packages, in the user's cache folder."""

import gzip
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

NEEDS = ("apt-get", "apt-cache", "dpkg-deb", "cpio")
COMMAND_LINE = "console=ttyS0 quiet panic=-1 no_timer_check"  # A busy host fails that check.
_PACKAGES = ("busybox-static", "mtools", "syslinux")
_MODULES = (  # Each after those that it needs.
    *("virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci"),
    *("virtio_blk", "failover", "net_failover", "virtio_net", "evdev", "button"),
    *("scsi_common", "scsi_mod", "libata", "ata_piix", "cdrom", "sr_mod", "isofs"),
    *("fat", "vfat", "nls_cp437", "nls_ascii"),
)
_INIT = Path(__file__).with_name("init.sh")


def build():
    """Returns a folder with `kernel`, `ramdisk`, and a disk that boots them, in two formats."""
    packages = _cached("packages", repr(_PACKAGES), _unpack)
    recipe = _INIT.read_text() + Path(__file__).read_text()
    return _cached("guest", recipe, lambda draft: _assemble(packages, draft))


def _cached(name, recipe, fill):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heatproof-guests"
    folder = cache / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            (draft := Path(scratch) / name).mkdir()
            fill(draft)
            if not folder.exists():
                draft.rename(folder)
    return folder


def _run(folder, *command, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, **options)
    assert done.returncode == 0, f"{command}: {done.stderr.decode(errors='replace')}"
    return done.stdout


def _unpack(folder):
    depends = _run(folder, "apt-cache", "depends", "linux-image-cloud-amd64").decode()
    kernel = re.search(r"linux-image-\d\S+", depends)
    assert kernel, "apt does not know Debian's linux-image-cloud-amd64; try `apt-get update`"
    _run(folder, "apt-get", "download", kernel[0], *_PACKAGES)
    for package in list(folder.glob("*.deb")):
        _run(folder, "dpkg-deb", "-x", package, package.name.partition("_")[0])
        package.unlink()


def _assemble(packages, folder):
    def find(pattern):
        return next(path for path in packages.rglob(pattern) if path.is_file())

    shutil.copy(find("vmlinuz-*"), folder / "kernel")
    root = folder / "root"
    for name in ("bin", "config", "dev", "disk", "modules", "proc", "sys"):
        (root / name).mkdir(parents=True)
    shutil.copy(find("bin/busybox"), root / "bin")
    shutil.copy(_INIT, root / "init")
    (root / "init").chmod(0o755)
    modules = {path.name.partition(".")[0]: path for path in packages.rglob("*.ko*")}
    for number, name in enumerate(_MODULES):
        if name in modules:  # Otherwise the kernel has it built in.
            shutil.copy(modules[name], root / "modules" / f"{number:02}-{modules[name].name}")
    names = "\n".join(sorted(str(path.relative_to(root)) for path in root.rglob("*")))
    archive = _run(root, "cpio", "-o", "-H", "newc", "-R", "0:0", input=names.encode())
    (folder / "ramdisk").write_bytes(gzip.compress(archive, 1))
    shutil.rmtree(root)

    (folder / "syslinux.cfg").write_text(
        f"DEFAULT guest\nLABEL guest\nLINUX kernel\nINITRD ramdisk\nAPPEND {COMMAND_LINE} by-bios\n"
    )
    tools = [str(find(f"bin/{name}").parent) for name in ("mtools", "syslinux")]
    environment = os.environ | {"PATH": os.pathsep.join([*tools, os.environ["PATH"]])}
    for command in (
        "mformat -C -i disk.raw -t 24 -h 64 -s 32 ::",
        "syslinux --install disk.raw",
        "mcopy -i disk.raw kernel ramdisk syslinux.cfg ::",
        "qemu-img convert -f raw -O qcow2 disk.raw disk.qcow2",
    ):
        _run(folder, *command.split(), env=environment)
