"""The driver whose guests are virtual machines. See docs/guests.md."""

from heatproof.cloud.host.qemu.driver import Qemu

DRIVER = Qemu
