"""What an import cannot carry over."""

from collections.abc import Iterator

from heatproof.engine.importing import Rehearsal
from heatproof.engine.survey import Survey
from heatproof.installed import CATALOGUE
from heatproof.model.goal import Goal
from heatproof.model.objects import Object
from heatproof.plan.preview import Note, Verb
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
    return [*notes, *_left_behind(survey, goal, rehearsal), *_of_the_next_update(survey, rehearsal)]


def _left_behind(survey: Survey, goal: Goal, rehearsal: Rehearsal) -> Iterator[Note]:
    declared = set(rehearsal.declared)
    for path, found in survey.found.items():
        newest = found.resource.resource_status != "DELETE_COMPLETE" and survey.ids.get(path)
        is_in_the_cloud = found.kind is None or found.kind.collection or found.kind.is_link
        taken = goal.adoptees[path].id if path in declared else None
        why = "a failed update left it" if path in declared else "the template does not have it"
        for id in (*found.replaced, newest) if is_in_the_cloud else ():
            if id and id != taken:
                yield Note(path, f"{id} stays in the cloud, untracked: {why}")


def _of_the_next_update(survey: Survey, rehearsal: Rehearsal) -> Iterator[Note]:
    taken = {row.resource for row in rehearsal.rows}
    for path in (each for each in rehearsal.declared if each not in taken):
        found = survey.found.get(path)
        is_unread = found and isinstance(found.kind, RandomString) and path in survey.ids
        why = "Heat does not show its value" if is_unread else "it is not in the cloud"
        yield Note(path, f"{why}; the next `up` makes it")
    holders = {path.rpartition("/")[0] for path in rehearsal.declared}
    for entry in rehearsal.plan.resources:
        if entry.action is not Verb.UNCHANGED and entry.name in taken and entry.name not in holders:
            changed = ", ".join(each.property for each in entry.changes)
            verb = "may replace" if entry.action is Verb.MAY_REPLACE else f"will {entry.action}"
            yield Note(entry.name, f"the next `up` {verb} it: {entry.reason or changed}")
    for problem in rehearsal.plan.problems:
        yield Note(problem.resource, f"`up` will refuse it: {problem.text}")


def _about_the_stack(survey: Survey) -> Iterator[str]:
    if survey.is_half_updated:
        yield "After the failed update its objects may lag behind its template; `drift` shows that"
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
