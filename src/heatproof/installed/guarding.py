"""Turns a bug in a plug-in's method into a failure that names the plug-in."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from heatproof.model.errors import HeatproofError
from heatproof.model.steps import Write
from heatproof.plan.context import Interrupt
from heatproof.resources.base import ResourceType
from heatproof.resources.world import Obstacle, Refusal, Waiting

_MEANT = (Interrupt, Refusal, Waiting, Obstacle, HeatproofError)


class PluginBug(Refusal, HeatproofError):
    """In a decision it fails the resource. Anywhere else it stops the command."""


class _NoId(PluginBug, LookupError):
    """The create then counts as unanswered, and its object is found by the mark."""


def told(error: BaseException) -> str:
    """In one line, with the place."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({PurePath(frame.filename).name}, line {frame.lineno})"
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return text if frame.filename.startswith("<") else text + place


def guard(kind: ResourceType, package: str) -> ResourceType:
    for name, method in vars(ResourceType).items():
        if inspect.isfunction(method):
            gives_write = method.__annotations__.get("return") == Write | None
            about = f"the plug-in {package} failed in {kind.name}'s {name}"
            setattr(kind, name, _guarded(name, getattr(kind, name), about, gives_write))
    return kind


def _guarded(name: str, method: Any, about: str, gives_write: bool) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            result = method(*arguments, **options)
            result = list(result) if isinstance(result, Iterator) else result
        except _MEANT:
            raise
        except Exception as error:
            message = f"{about}: {told(error)}"
            if name == "mistakes":
                return [(None, message)]
            raise (_NoId if name == "created_id" else PluginBug)(message) from error
        if gives_write and not isinstance(result, Write | None):
            raise PluginBug(f"{about}: it returned a {type(result).__name__}, and not a Write")
        return result

    return call
