"""What the files `examples_*.py` are written with."""

from dataclasses import dataclass, field

from tests.engine.kit import ref, resource


@dataclass
class Example:
    """`update` and then `replace` are laid over `create`. None takes a property out.

    `shows` is a table of the cloud's and some fields that one of its rows has after the update.
    An id is written as its resource's name in angle brackets, and the example's own is <it>.
    """

    create: dict
    update: dict | None = None
    replace: dict | None = None
    shows: tuple[str, dict] | None = None
    beside: dict = field(default_factory=dict)


def of(service, kind, **properties):
    return resource(f"OS::{service}::{kind}", **properties)


def pair(each):
    return {"a": each, "b": each}


def family(prefix, examples):
    return {f"{prefix}::{name}": example for name, example in examples.items()}


def quota(key):
    shows = "quotas", {key: 7}
    return Example({"project": ref("a"), key: 3}, {key: 7}, {"project": ref("b")}, shows, PROJECTS)


PORT = resource("Port", network="private")
IP = {"ip": resource("FloatingIP", floating_network="public")}
PROJECTS = pair(of("Keystone", "Project"))
RENAME = {"name": "new"}
NET = resource("Net")
