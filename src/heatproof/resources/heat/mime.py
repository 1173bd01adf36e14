"""Multipart messages as cloud-init reads them. The same parts always give the same text."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from heatproof.resources.world import Refusal

if TYPE_CHECKING:  # `email` is imported when it is used, since checking a template never needs it.
    from email.message import Message as Message


def part(content: str, subtype: str = "", filename: str | None = None) -> Message:
    """cloud-init tells what a part with no subtype is from its first line."""
    from email.mime.text import MIMEText

    charset = "us-ascii" if content.isascii() else "utf-8"
    utf8(content)
    return _named(MIMEText(content, subtype or "plain", charset), filename)


def parts_of(text: str) -> list[Message] | None:
    """The innermost parts, in order, or None if the text is not a multipart message."""
    from email import message_from_string

    try:
        message = message_from_string(text)
        leaves = [each for each in message.walk() if not each.is_multipart()]
    except RecursionError:
        raise Refusal("a multipart message is nested too deeply") from None
    return list(map(_rebuilt, leaves)) if message.is_multipart() else None


def join(parts: Iterable[Message]) -> str:
    from email.errors import MessageError
    from email.mime.multipart import MIMEMultipart

    parts = list(parts)
    try:
        # No text can hold its own digest, so this boundary is as safe as a random one.
        digest = hashlib.sha256(b"".join(utf8(each.as_string()) for each in parts)).hexdigest()
        return MIMEMultipart(boundary="=" * 8 + digest[:32], _subparts=parts).as_string()
    except (MessageError, UnicodeError):
        raise Refusal("the filename or subtype of a part does not fit in a MIME header") from None


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeError:
        raise Refusal("the boot configuration is not valid Unicode text") from None


def _rebuilt(given: Message) -> Message:
    """As in Heat, only the content, the subtype and the file name carry over."""
    from email.mime.application import MIMEApplication

    subtype, filename = given.get_content_subtype(), given.get_filename()
    encoding = str(given.get("Content-Transfer-Encoding", "")).strip().lower()
    if encoding not in ("base64", "quoted-printable"):
        return part(str(given.get_payload()), subtype, filename)
    content = given.get_payload(decode=True)
    assert isinstance(content, bytes)
    if given.get_content_maintype() != "text":
        binary = MIMEApplication(content)
        binary.set_type(given.get_content_type())
        return _named(binary, filename)
    try:
        text = content.decode(given.get_content_charset() or "utf-8")
    except (UnicodeError, LookupError):
        text = content.decode(errors="replace")
    return part(text, subtype, filename)


def _named(message: Message, filename: str | None) -> Message:
    if filename:
        utf8(filename)
        message.add_header("Content-Disposition", "attachment", filename=filename)
    return message
