"""Whether a server ran before its host died.

Nova keeps ACTIVE and SHUTOFF through an evacuation, but starts a server that was in ERROR, which is
what a failed evacuation leaves. For those, the server's history says what it was.
"""

from collections.abc import Sequence

from heatproof.recovery.nova import Nova
from heatproof.recovery.records import Action, Server

_RUNNING, _SHUT_DOWN = 1, 4
_SETS_POWER = ("create", "start", "stop", "reboot", "unshelve", "resume", "unpause", "restore")
_LEADS_TO_ERROR = ("evacuate", "resetState")


async def was_stopped(nova: Nova, server: Server, *, is_moving: bool) -> bool:
    """For a server that is still on the dead host."""
    # The destination starts even a stopped server for a moment, before the server's host changes.
    is_arriving = is_moving and not server.is_rebuilding
    if server.vm_state == "stopped" or (server.vm_state != "error" and not is_arriving):
        return server.vm_state == "stopped"
    if not is_moving and server.power_state in (_RUNNING, _SHUT_DOWN):
        return server.power_state == _SHUT_DOWN
    return _since_stop(await nova.actions(server.id)) is not None


def was_started_by_mistake(history: Sequence[Action]) -> bool:
    """For a running server: it was stopped, then in ERROR, and evacuating it came last."""
    since = _since_stop(history) or []
    return since[:1] == ["evacuate"] and any(each in _LEADS_TO_ERROR for each in since[1:])


def is_untouched(history: Sequence[Action]) -> bool:
    """Whether nobody has started or stopped the server since it was evacuated."""
    names = (each.action for each in history if each.action in ("evacuate", *_SETS_POWER))
    return next(names, "evacuate") == "evacuate"


def _since_stop(history: Sequence[Action]) -> list[str] | None:
    """What was done after the last stop, newest first. None if it has been started since."""
    names = [each.action for each in history if not (each.message and each.action in _SETS_POWER)]
    last = next((index for index, name in enumerate(names) if name in _SETS_POWER), None)
    if last is None or names[last] != "stop":
        return None
    return [name for name in names[:last] if name in _LEADS_TO_ERROR]
