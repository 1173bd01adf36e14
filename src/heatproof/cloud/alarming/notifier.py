"""Makes the calls of alarms' actions, for the background process. Each is tried once."""

import asyncio
import logging

import aiohttp

from heatproof.cloud.tables import Row

_TIMEOUT = aiohttp.ClientTimeout(total=60)
_log = logging.getLogger(__name__)
_under_way: set[asyncio.Task[None]] = set()  # The loop alone would not keep them alive.


def start(call: Row) -> None:
    task = asyncio.create_task(_post(call))
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)


async def _post(call: Row) -> None:
    try:
        async with aiohttp.request(
            "POST", call["url"], json=call["body"], headers=call["headers"], timeout=_TIMEOUT,
            allow_redirects=False,
        ) as response:  # fmt: skip
            outcome = "" if response.status < 300 else f"HTTP {response.status}"
    except (aiohttp.ClientError, TimeoutError, ValueError, OverflowError) as error:
        outcome = type(error).__name__  # Its text may quote the URL, which holds a signature.
    if outcome:
        _log.warning("an action of alarm %s failed: %s", call["body"]["alarm_id"], outcome)
