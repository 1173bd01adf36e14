"""What an import cannot carry over."""

from collections.abc import Iterator

from heatproof.engine.importing import Rehearsal
from heatproof.engine.survey import Survey
from heatproof.model.goal import Goal
from heatproof.model.objects import Object
from heatproof.plan.preview import Note, Verb
from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.heat import transports
from heatproof.resources.heat.deployed_server import DeployedServer
from heatproof.resources.heat.deployments import SoftwareDeployment
from heatproof.resources.heat.scaling_policy import Policy
from heatproof.resources.heat.signals import Reachable
from heatproof.resources.heat.values import RandomString
from heatproof.resources.nova import polling
from heatproof.resources.nova.keypair import KeyPair


def of_an_import(survey: Survey, goal: Goal, rehearsal: Rehearsal) -> list[Note]:
    """A note about the stack itself names no resource."""
    notes = [Note("", text) for text in _about_the_stack(survey)]
    rows = (row for row in rehearsal.rows if not row.owner and not row.external)
    notes += [Note(row.resource, text) for row in rows for text in _about(row)]
    notes += [Note(p.resource, f"`up` will refuse it: {p.text}") for p in rehearsal.plan.problems]
    paths = {row.resource for row in rehearsal.rows}
    planned = {entry.name: entry for entry in rehearsal.plan.resources}
    for path, found in survey.found.items():
        is_kept = found.resource.resource_status.endswith("COMPLETE") and found.kind
        if path in paths or found.nested:
            continue
        if is_kept and isinstance(found.kind, RandomString) and path in survey.ids:
            text = "Heat does not show its value; the next `up` makes a new one"
            notes.append(Note(path, text))
            planned.pop(path, None)
        elif planned and path not in planned and goal.adoptees[path].id:
            notes.append(Note(path, f"it is not in the template, and {survey.ids.get(path)} stays"))
    holders = {path.rpartition("/")[0] for path in planned}
    for path, entry in planned.items():
        if entry.action is Verb.CREATE:
            notes.append(Note(path, "it is not in the cloud; the next `up` makes it"))
        elif entry.action is not Verb.UNCHANGED and path not in holders:
            why = (
                entry.reason or f"{', '.join(each.property for each in entry.changes)} will change"
            )
            verb = "may replace" if entry.action is Verb.MAY_REPLACE else f"will {entry.action}"
            notes.append(Note(path, f"the next `up` {verb} it: {why}"))
    return notes


def _about_the_stack(survey: Survey) -> Iterator[str]:
    status = survey.stack.stack_status
    if status in ("UPDATE_FAILED", "ROLLBACK_FAILED", "RESTORE_FAILED"):
        yield (
            f"It is {status}, so its objects may lag behind its template, which `heatproof drift` "
            "shows. Heat does not list an object that it was replacing: such a one stays, untracked"
        )
    if survey.environment.get("event_sinks"):
        yield "No event will be sent to its event_sinks"


def _about(row: Object) -> Iterator[str]:
    kind, given = CATALOGUE[row.type], row.properties
    if transports.uses_swift(given):
        yield "the Swift container that Heat made for its guest stays, untracked"
    if isinstance(kind, DeployedServer) or polling.is_asked(given):
        yield "its guest still polls Heat, and gets no deployment from here until it is replaced"
    elif isinstance(kind, SoftwareDeployment):
        yield "it keeps its outputs, and runs no action, not even DELETE, until it is replaced"
    elif isinstance(kind, Policy):
        yield "its URLs lead to Heat; `up --signal-address` or the service gives it new ones"
    elif isinstance(kind, Reachable):
        yield "what it gave to guests leads to Heat; rename it to get one that leads here"
    elif isinstance(kind, KeyPair):
        is_saved = given["save_private_key"] and not given.get("public_key")
        if is_saved and not row.data.get("private_key"):
            yield "Heat does not show its private key; the keypair stays, with an empty private_key"
