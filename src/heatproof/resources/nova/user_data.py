"""Turns `user_data` into what cloud-init receives, in each of Heat's three formats."""

import base64
import email
import hashlib
import json
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.world import World

# heat-cfntools looks in the first folder, and its older versions in the second.
_PART_HANDLER = """#part-handler
import os

FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, ctype, filename, payload):
    if ctype not in list_types():
        return
    content = payload if isinstance(payload, bytes) else payload.encode("utf-8")
    for folder in FOLDERS:
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with os.fdopen(os.open(os.path.join(folder, filename), flags, 0o600), "wb") as file:
            file.write(content)
"""
_RUN_USER_DATA = """#!/bin/sh
script=/var/lib/heat-cfntools/cfn-userdata
log=/var/log/heat-provision.log
[ -s "$script" ] || exit 0
chmod 700 "$script"
(umask 077; : >>"$log")
"$script" >>"$log" 2>&1 || exit
date >/var/lib/heat-cfntools/provision-finished
"""


def for_server(row: Object, world: World) -> str | None:
    given = row.properties
    return encode(given["user_data"], given["user_data_format"], row.data.get("metadata"))


def encode(user_data: str, format: str, metadata: Json) -> str | None:
    """Base64, for Nova. None if there is nothing for the guest."""
    if format == "RAW" or (format == "SOFTWARE_CONFIG" and _is_ignition(user_data)):
        text = user_data
    else:
        text = _multipart(user_data, format, metadata) if user_data or metadata else ""
    return base64.b64encode(text.encode()).decode() or None


def _is_ignition(user_data: str) -> bool:
    try:
        return bool(json.loads(user_data)["ignition"]["version"])
    except (ValueError, TypeError, KeyError):
        return False


def _part(content: str, subtype: str, filename: str) -> Message:
    part = MIMEText(content, subtype, "us-ascii" if content.isascii() else "utf-8")
    part.add_header("Content-Disposition", "attachment", filename=filename)
    return part


def _multipart(user_data: str, format: str, metadata: Json) -> str:
    parts = [_part(_PART_HANDLER, "part-handler", "part-handler.py")]
    if format == "HEAT_CFNTOOLS":
        parts.append(_part(user_data, "x-cfninitdata", "cfn-userdata"))
        parts.append(_part(_RUN_USER_DATA, "x-shellscript", "run-cfn-userdata.sh"))
    elif (given := email.message_from_string(user_data)).is_multipart():
        parts += [part for part in given.walk() if not part.is_multipart()]
    else:
        parts.append(_part(user_data, "plain", "userdata"))
    if metadata:
        parts.append(_part(json.dumps(metadata), "x-cfninitdata", "cfn-init-data"))
    # A request that is sent again has to be the same request, so the boundary is not random.
    boundary = "=" * 8 + hashlib.sha256(user_data.encode()).hexdigest()[:32]
    return MIMEMultipart(boundary=boundary, _subparts=parts).as_string()
