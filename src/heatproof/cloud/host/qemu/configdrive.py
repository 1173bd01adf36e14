"""The config drive, in Nova's layout. With no DHCP to ask, every address in it is static."""

import base64
import io
import ipaddress
import json
import os
from pathlib import Path
from typing import Any

from heatproof.cloud.host.machine import GuestError
from heatproof.cloud.host.protocol import Address, Port
from heatproof.cloud.host.qemu.files import Origin

_VERSIONS = ("2018-08-27", "latest")


def write(path: Path, origin: Origin, ports: tuple[Port, ...]) -> None:
    import pycdlib  # Slow to import, and most callers only ask whether a guest is on.

    documents = {
        "meta_data.json": _meta_data(origin),
        "network_data.json": _network_data(ports),
        "vendor_data.json": {},
        "vendor_data2.json": {},
    }
    contents = {name: json.dumps(document).encode() for name, document in documents.items()}
    if origin.recipe.user_data:
        try:
            contents["user_data"] = base64.b64decode(origin.recipe.user_data)
        except ValueError:
            raise GuestError("The server's user data is not valid base64.") from None
    iso = pycdlib.PyCdlib()
    iso.new(interchange_level=4, joliet=3, rock_ridge="1.09", vol_ident="config-2")
    iso.add_directory("/openstack", rr_name="openstack", joliet_path="/openstack")
    for version in _VERSIONS:
        folder = f"/openstack/{version}"
        iso.add_directory(folder, rr_name=version, joliet_path=folder)
        for name, content in contents.items():
            where = f"{folder}/{name}"
            iso.add_fp(io.BytesIO(content), len(content), where, rr_name=name, joliet_path=where)
    with path.open("wb") as file:
        iso.write_fp(file)
    iso.close()


def _meta_data(origin: Origin) -> dict[str, Any]:
    recipe = origin.recipe
    keys = [
        {"name": name, "type": "x509" if "BEGIN CERTIFICATE" in data else "ssh", "data": data}
        for name, data in recipe.public_keys.items()
    ]
    return {
        "uuid": origin.server_id,
        **({"meta": recipe.metadata} if recipe.metadata else {}),
        **({"public_keys": recipe.public_keys, "keys": keys} if keys else {}),
        "hostname": f"{recipe.hostname}.novalocal",
        "name": recipe.name,
        "launch_index": 0,
        "availability_zone": recipe.zone,
        "random_seed": base64.b64encode(os.urandom(512)).decode(),
        "project_id": recipe.project_id,
        "devices": [],
    }


def _network_data(ports: tuple[Port, ...]) -> dict[str, Any]:
    placed = [(port, address) for port in ports for address in port.addresses]
    resolvers = dict.fromkeys(each for _, address in placed for each in address.nameservers)
    return {
        "links": [
            {"id": _link(port), "vif_id": port.id, "type": "vif", "ethernet_mac_address": port.mac}
            for port in ports
        ],
        "networks": [_network(number, *pair) for number, pair in enumerate(placed)],
        "services": [{"type": "dns", "address": each} for each in resolvers],
    }


def _link(port: Port) -> str:
    return f"tap{port.id[:11]}"


def _network(number: int, port: Port, address: Address) -> dict[str, Any]:
    subnet = ipaddress.ip_network(address.cidr, strict=False)
    anywhere = "0.0.0.0" if subnet.version == 4 else "::"
    default = {"network": anywhere, "netmask": anywhere, "gateway": address.gateway}
    return {
        "id": f"network{number}",
        "type": f"ipv{subnet.version}",
        "link": _link(port),
        "ip_address": address.ip,
        "netmask": str(subnet.netmask),
        "routes": [default] if address.gateway else [],
        "network_id": port.network_id,
        "services": [{"type": "dns", "address": each} for each in address.nameservers],
    }
