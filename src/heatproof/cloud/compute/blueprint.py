"""A server's rows, as an agent is told them."""

import msgspec

from heatproof.cloud.compute import hosts, keypairs
from heatproof.cloud.compute.common import ports_of
from heatproof.cloud.host import protocol
from heatproof.cloud.image import images
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller


def of_owner(state: State, server: Row) -> protocol.Guest:
    guest, flavor, volumes = server["guest"], server["flavor"], _volumes(state, server)
    is_rootless = server["on_volume"] and not any(volume.is_root for volume in volumes)
    cannot_run = is_rootless and guest["power"] in ("running", "paused")
    return protocol.Guest(
        revision=guest["revision"],
        driver=guest["driver"],
        power=guest["power"],
        boot=guest["boot"],
        gently=guest["gently"],
        disk=guest["disk"],
        recipe=None if guest["made"] else _recipe(state, server, server["host"], guest["restore"]),
        vcpus=flavor["vcpus"],
        ram_mb=flavor["ram"],
        disk_gb=flavor["disk"],
        volumes=volumes,
        ports=tuple(_port(state, port) for port in _oldest_first(ports_of(state, server))),
        sabotage="The server's root volume is gone." if cannot_run else guest["sabotage"],
    )


def of_destination(state: State, server: Row, migration: Row) -> protocol.Guest:
    """A copy to make and not to start. Revision 0 is no order's."""
    return msgspec.structs.replace(
        of_owner(state, server),
        revision=0,
        power="stopped",
        disk=migration["disk"],
        recipe=_recipe(state, server, migration["destination"], None),
        sabotage=migration["sabotage"],
    )


def _oldest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["_serial"])


def _recipe(state: State, server: Row, host: str, restore: Row | None) -> protocol.Recipe:
    image = server["image"]
    keypair = server["key_name"] and keypairs.get(state, server["user_id"], server["key_name"])
    return protocol.Recipe(
        image=None if server["on_volume"] else protocol.Image(server["image_id"], image["format"]),
        kernel_id=_boot_image(state, server, image["kernel_id"]),
        ramdisk_id=_boot_image(state, server, image["ramdisk_id"]),
        command_line=image["os_command_line"],
        name=server["name"],
        hostname=server["hostname"],
        project_id=server["project_id"],
        zone=hosts.zone_of(state, host),
        metadata=server["metadata"],
        public_keys={keypair["name"]: keypair["public_key"]} if keypair else {},
        user_data=server["user_data"],
        restore=protocol.Entry(**restore) if restore else None,
    )


def _boot_image(state: State, server: Row, image_id: str | None) -> str | None:
    """An image's properties are any text that its owner likes, even another project's image."""
    if not image_id or image_id == "nokernel":
        return None
    image = images.get(state, Caller(server["user_id"], server["project_id"]), image_id)
    return image_id if image and image["status"] == "active" else ""


def _volumes(state: State, server: Row) -> tuple[protocol.Volume, ...]:
    attachments = _oldest_first(list(state.volume_attachments.where("server_id", server["id"])))
    return tuple(
        protocol.Volume(
            id=volume["id"],
            device=row["device"],
            size_gb=volume["size"],
            format=volume.get("_format", "raw"),
            is_root=row["boot_index"] == 0,
            shareable=volume["multiattach"],
            read_only=bool(volume["readonly"]),
        )
        for row in attachments
        if row["plugged"] and (volume := state.volumes.get(row["volume_id"]))
    )


def _port(state: State, port: Row) -> protocol.Port:
    addresses = tuple(
        protocol.Address(
            fixed["ip_address"],
            subnet["cidr"],
            subnet["gateway_ip"],
            tuple(subnet["dns_nameservers"]),
        )
        for fixed in port["fixed_ips"]
        if (subnet := state.subnets.get(fixed["subnet_id"]))
    )
    return protocol.Port(port["id"], port["network_id"], port["mac_address"], addresses)
