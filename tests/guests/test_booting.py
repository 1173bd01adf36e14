"""Power, the console, and the images that are refused."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import wait_for

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


def qemu_img(folder, *arguments):
    subprocess.run(["qemu-img", *arguments], cwd=folder, check=True)


def boot_sector(folder, *code):
    """A whole guest, which starts in a fraction of the time that Linux takes."""
    disk = folder / "sector"
    disk.write_bytes(bytes.fromhex("".join(code)).ljust(510, b"\0") + b"\x55\xaa")
    return disk


def test_a_guest_reboots_and_powers_itself_off_and_outlives_its_image(lab, tmp_path):
    boot_sector(
        tmp_path,
        "31c0 8ec0 8ed8 fe06fd7d",  # Count this boot in the sector's last free byte.
        "b80103 bb007c b90100 b600 cd13",  # Write the sector back.
        "a0fd7d 0430 baf803 ee",  # Print the count.
        "3c31 7506 b0fe e664 ebfe",  # If it is 1, reset the machine.
        "ba0406 b80020 ef ebfe",  # Otherwise power it off.
    )
    qemu_img(tmp_path, "convert", "-f", "raw", "-O", "qcow2", "sector", "disk")
    image = lab.upload(tmp_path / "disk", "qcow2")
    guest = lab.boot(imageRef=image)
    guest.settle("SHUTOFF")
    assert (guest.console(), guest.pids) == ("12", [])
    lab.api.delete("image", f"/images/{image}")
    guest.act("os-start")
    guest.settle("SHUTOFF")
    assert guest.console() == "123"


@pytest.fixture(scope="module")
def talker(lab, tmp_path_factory):
    """It prints 1,179,648 dots and an exclamation mark, and halts."""
    disk = boot_sector(
        tmp_path_factory.mktemp("talker"),
        "fa 66b9 00001200",  # cli; mov ecx, 0x120000
        "bafd03 ec a820 74fb",  # again: wait until the serial port is free
        "b2f8 b02e 6649 7803",  # mov dl, 0xf8; mov al, '.'; dec ecx; js last
        "ee ebed",  # out dx, al; jmp again
        "b021 ee f4",  # last: mov al, '!'; out dx, al; hlt
    )
    guest = lab.boot(imageRef=lab.upload(disk, "raw"))
    guest.settle()
    wait_for(lambda: guest.console().endswith("...!"), "the guest to finish")
    return guest


def test_the_console_log_keeps_only_its_end(lab, talker):
    folder = Path(lab.command("host", "show", talker.host)["folder"])
    [log] = folder.glob(f"copies/{talker.id}.*/console.log")
    assert 1 << 19 <= log.stat().st_size <= 1 << 20


def test_a_guest_stops_when_its_lease_ends_though_its_agent_is_frozen(lab, talker):
    guest, host = talker, lab.command("host", "show", talker.host)
    lab.command("set", "lease", "5")
    lab.command("host", "rejoin", guest.host)  # Returns once the agent has had an answer.
    assert guest.pids
    os.kill(host["agent_pid"], signal.SIGSTOP)
    try:
        wait_for(lambda: not guest.pids, "the guest to stop")
        lab.command("set", "lease", "off")
    finally:
        os.kill(host["agent_pid"], signal.SIGCONT)
    wait_for(lambda: guest.pids, "the guest to start again")
    guest.delete()
    assert guest.pids == []


def fault_of(guest):
    message = guest.settle("ERROR")["fault"]["message"]
    assert guest.pids == []
    return message


def made(folder, disk_format, *options, size="1M"):
    qemu_img(folder, "create", "-q", "-f", disk_format, *options, "disk", size)
    return folder / "disk"


def test_a_seeded_image_cannot_boot(lab):
    cirros = lab.api.id_of("image", "/images", "cirros")
    assert "has no data" in fault_of(lab.boot(imageRef=cirros))
    assert "has no data" in fault_of(lab.boot(root_volume=lab.volume(imageRef=cirros)))


@pytest.mark.parametrize(
    ("options", "kind"),
    [(("-u", "-F", "raw", "-b", "other"), "backing"), (("-o", "data_file=other"), "data")],
)
def test_a_disk_may_not_name_another_file(lab, tmp_path, options, kind):
    # Glance itself refuses one whose container is bare.
    image = lab.upload(made(tmp_path, "qcow2", *options), "qcow2", container_format="ovf")
    assert f"names a {kind} file" in fault_of(lab.boot(imageRef=image))
    volume = lab.volume(imageRef=image)
    assert f"names a {kind} file" in fault_of(lab.boot(root_volume=volume))


def test_an_image_must_fit_and_be_in_a_known_format(lab, tmp_path):
    large = lab.upload(made(tmp_path, "qcow2", size="2G"), "qcow2")
    assert "disk is too small" in fault_of(lab.boot(imageRef=large))
    vmdk = lab.upload(made(tmp_path, "vmdk"), "vmdk")
    assert "Convert it to qcow2 or raw" in fault_of(lab.boot(imageRef=vmdk))


def test_a_kernel_must_be_one_that_the_project_may_use(lab, tmp_path):
    disk = made(tmp_path, "raw")
    private = lab.upload(disk, "aki", lab.admin, visibility="private")
    for kernel_id in (private, f"../images/{private}"):
        image = lab.upload(disk, "raw", kernel_id=kernel_id)
        assert "kernel_id names is gone" in fault_of(lab.boot(imageRef=image))
    disk.write_text("not a kernel")
    image = lab.upload(disk, "raw", kernel_id=lab.upload(disk, "aki"))
    assert "QEMU did not start: qemu" in fault_of(lab.boot(imageRef=image))
