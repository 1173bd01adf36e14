"""Turns `user_data` into what a guest receives, in each of Heat's three formats.

The parts have Heat's names, types and order, since cloud-init and guests' tools go by those. A
guest is told where to poll only if the stack has an address. A row always gives the same bytes.
"""

import base64
import json
from urllib.parse import quote, urlsplit

from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.heat import configs, mime, signals, transports
from heatproof.resources.nova import guest_scripts
from heatproof.resources.world import Refusal, World

_NOVA_LIMIT = 65535  # Of the base64 text.
_FOR_CFNTOOLS = "x-cfninitdata"
_METADATA_PATHS = ("/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data")


def for_server(row: Object, world: World) -> str | None:
    text, format = row.properties["user_data"], row.properties["user_data_format"]
    if format != "HEAT_CFNTOOLS":
        text = configs.expand(text, world)
    cfn_url = row.data.get(signals.SITE, {}).get("cfn_url", "")
    return encode(text, format, row.data.get("metadata"), transports.collector(row, world), cfn_url)


def encode(
    user_data: str, format: str, metadata: Json, polling: Json = None, cfn_url: str = ""
) -> str | None:
    """Base64, for Nova. None if there is nothing for the guest."""
    if format == "HEAT_CFNTOOLS":
        text = _multipart(user_data, format, metadata, cfn_url)
    elif format == "SOFTWARE_CONFIG":
        metadata = transports.with_collectors(metadata, polling or {}, "ec2")
        text = _ignition(user_data, metadata) or _multipart(user_data, format, metadata)
    else:
        text = user_data
    encoded = base64.b64encode(mime.utf8(text)).decode()
    if len(encoded) > _NOVA_LIMIT:  # Nova's own refusal quotes it all, secrets included.
        raise Refusal(
            f"the user data is {len(encoded):,} bytes in base64, and Nova takes {_NOVA_LIMIT:,}"
        )
    return encoded or None


def _multipart(user_data: str, format: str, metadata: Json, cfn_url: str = "") -> str:
    parts = [
        mime.part(guest_scripts.OUTPUT_LOGGING, "cloud-config", "cloud-config"),
        mime.part(guest_scripts.BOOTHOOK, "cloud-boothook", "boothook.sh"),
        mime.part(guest_scripts.PART_HANDLER, "part-handler", "part-handler.py"),
    ]
    if format == "HEAT_CFNTOOLS":
        parts.append(mime.part(user_data, _FOR_CFNTOOLS, "cfn-userdata"))
        # cloud-init runs scripts in the order of their names, so even the extension is Heat's.
        parts.append(mime.part(guest_scripts.RUN_USER_DATA, "x-shellscript", "loguserdata.py"))
    else:
        parts += mime.parts_of(user_data) or [mime.part(user_data)]
    if metadata:
        parts.append(mime.part(json.dumps(metadata), _FOR_CFNTOOLS, "cfn-init-data"))
    if cfn_url:
        parts.append(mime.part(f"{cfn_url}/", _FOR_CFNTOOLS, "cfn-metadata-server"))
        parts.append(mime.part(_boto_config(cfn_url), _FOR_CFNTOOLS, "cfn-boto-cfg"))
    return mime.join(parts)


def _boto_config(cfn_url: str) -> str:
    url = urlsplit(cfn_url)
    settings = {
        "debug": 0,
        "is_secure": int(url.scheme == "https"),
        "https_validate_certificates": 1,
        "cfn_region_name": "heat",
        "cfn_region_endpoint": url.hostname,
    }
    return "\n".join(["[Boto]", *(f"{key} = {value}" for key, value in settings.items())])


def _ignition(user_data: str, metadata: Json) -> str | None:
    """An Ignition config that also writes the metadata, or None if this is no such config."""
    try:
        config = json.loads(user_data)
        if not config["ignition"]["version"]:
            return None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    storage = config.setdefault("storage", {})
    if not isinstance(storage, dict) or not isinstance(storage.setdefault("files", []), list):
        raise Refusal("in an Ignition config, storage must be a map and storage.files a list")
    contents = {"source": "data:," + quote(json.dumps(metadata)), "verification": {}}
    ownership = {"user": {"name": "root"}, "group": {"name": "root"}, "mode": 0o640}
    storage["files"] += [
        {"filesystem": "root", "path": path, "contents": contents, **ownership}
        for path in _METADATA_PATHS
    ]
    return json.dumps(config)
