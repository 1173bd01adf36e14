"""Fetches the data of the images that are imported by URL. Part of the background process."""

import asyncio
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import aiohttp

from heatproof.cloud.core import Cloud
from heatproof.cloud.image.content import Content

_TIMEOUT = aiohttp.ClientTimeout(total=3600, sock_connect=10, sock_read=60)


class Downloads:
    """After a restart, those that were under way begin again."""

    def __init__(self, cloud: Cloud, folder: Path, on_change: Callable[[], None]) -> None:
        self._cloud, self._folder, self._on_change = cloud, folder, on_change
        self._running: dict[str, asyncio.Task[None]] = {}

    def follow_up(self) -> None:
        wanted = self._cloud.downloads()
        for id in self._running.keys() - wanted.keys():
            self._running.pop(id).cancel()
        for id in wanted.keys() - self._running.keys():
            self._running[id] = asyncio.create_task(self._download(id, wanted[id]))

    async def _download(self, id: str, url: str) -> None:
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                content = Content(file=file)
                self._cloud.end_download(id, await _fetch(url, content) or content)
        except OSError as error:
            logging.exception("cannot store a download")
            self._cloud.end_download(id, f"The data cannot be stored: {error.strerror}.")
        del self._running[id]
        self._on_change()


async def _fetch(url: str, content: Content) -> str | None:
    """Returns why it failed. A redirect could lead off this machine, so none is followed."""
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT, auto_decompress=False) as session,
            session.get(url, allow_redirects=False, skip_auto_headers=["Accept-Encoding"]) as reply,
        ):
            if reply.status != 200:
                return f"The URL answered with HTTP {reply.status}."
            async for chunk in reply.content.iter_any():
                content.feed(chunk)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return f"The URL could not be fetched: {type(error).__name__}."
    return None
