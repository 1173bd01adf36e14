"""What the files `examples_*.py` are written with."""

from heatproof.rig.bench import Example
from tests.engine.kit import ref, resource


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
