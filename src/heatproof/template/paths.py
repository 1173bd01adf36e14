"""How one file names another. The command line and the loader must agree on this."""

import posixpath
import re
from collections.abc import Mapping
from urllib.parse import urljoin

TEMPLATE_SUFFIXES = (".yaml", ".template")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://|file:/")


def is_url(name: str) -> bool:
    return _URL.match(name) is not None


def join(base: str, written: str) -> str:
    """The key in `Goal.files` of what the file `base` calls `written`."""
    if is_url(written):
        return written
    if is_url(base):
        try:
            return urljoin(base, written)
        except ValueError:
            return written
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), written))


def find(files: Mapping[str, str], base: str, written: str) -> str | None:
    """Like `join`, for a file that is there. A client of the API keys files as it writes them."""
    return next((key for key in (join(base, written), written) if key in files), None)
