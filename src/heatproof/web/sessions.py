"""Logging in to a service, through Keystone.

A session is a sealed record in the database, so any process knows it and a logout ends it in all.
The browser holds a random name for it, and never sees a token.
"""

import hashlib
import secrets
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from heatproof.api import callers, faults, logs
from heatproof.api.call import Call, Reply
from heatproof.model.values import Json
from heatproof.web import guard
from heatproof.web.served import ServedViewer

_KIND, _COOKIE = "session", "heatproof_session"
_MOST_SESSIONS = 20  # Of one user. The oldest ends.
_LONGEST_FIELD = 8000


class Project(Struct, frozen=True):
    id: str
    name: str


class Session(Struct, frozen=True):
    id: str  # A digest of the cookie.
    proof: str
    user: str
    expires_at: float
    login_token: str  # It is exchanged for a project's.
    projects: list[Project]
    project: Project | None = None
    token: str = ""


def _digest(cookie: str) -> str:
    return hashlib.sha256(cookie.encode()).hexdigest()


def _field(call: Call, name: str, default: str = "") -> str:
    value: str = call.member(name, str) or default
    if not 0 < len(value) <= _LONGEST_FIELD:
        raise faults.bad_request(f"The {name} is missing, or too long.")
    return value


def _view(session: Session | None) -> Json:
    shown = ("user", "proof", "project", "projects") if session else ()
    return {"mode": "service"} | {name: getattr(session, name) for name in shown}


def _find(call: Call) -> Session | None:
    store = call.service.store
    found = store.documents.find(_KIND, Session, id=_digest(guard.cookie(call, _COOKIE)))
    return found[0] if found and store.now() < found[0].expires_at else None


def _require(call: Call) -> Session:
    if (session := _find(call)) is None:
        raise guard.not_logged_in("Your login has ended. Log in again.")
    guard.require_proof(call, session.proof)
    return session


async def _prove(call: Call) -> tuple[str, Json]:
    """A token, and what Keystone says of it."""
    keystone, method = call.service.keystone, call.member("method", str, "password")
    if method == "password":
        user = {"name": _field(call, "user"), "password": _field(call, "password")}
        domain = {"name": _field(call, "domain", "Default")}
        return await keystone.log_in(method, {"user": {**user, "domain": domain}})
    if method == "application_credential":
        proof = {"id": _field(call, "id").strip(), "secret": _field(call, "secret")}
        return await keystone.log_in(method, proof)
    if method != "token":
        raise faults.bad_request("The method must be password, application_credential or token.")
    token = _field(call, "token").strip()
    if (identity := await keystone.identify(token, afresh=True)) is None:
        return await keystone.log_in(method, {"id": token})  # It may have no project yet.
    return token, {
        "user": {"id": identity.token.user_id, "name": identity.token.user_name},
        "project": {"id": identity.token.project_id, "name": identity.token.project_name},
        "expires_at": datetime.fromtimestamp(identity.expires_at).astimezone().isoformat(),
        "is_given": True,
    }


async def _in_project(call: Call, session: Session, wanted: str) -> Session:
    """By id or name."""
    found = [each for each in session.projects if wanted in (each.id, each.name)]
    if len(found) != 1:
        how = "Several of your projects have" if found else "You have no project with"
        raise faults.forbidden(f"{how} the name {wanted[:80]}.")
    if found[0] == session.project:
        return session
    token, _ = await call.service.keystone.log_in("token", {"id": session.login_token}, found[0].id)
    if not token:
        raise faults.forbidden(f"Keystone will not give this login the project {found[0].name}.")
    # With a new proof, a page that still shows the other project can do nothing in this one.
    return replace(session, project=found[0], token=token, proof=secrets.token_urlsafe(32))


async def _log_in(call: Call) -> Reply:
    token, told = await _prove(call)
    if not token:
        raise guard.not_logged_in("Keystone refused this login. Check each field, and try again.")
    own = Project(told["project"]["id"], told["project"]["name"]) if "project" in told else None
    if own and ("is_given" in told or "application_credential" in told):
        projects = [own]  # Whoever handed this out meant it for one project.
    else:
        listed = await call.service.keystone.projects_of(token)
        projects = [Project(each["id"], each["name"]) for each in listed if each.get("enabled", 1)]
    if not projects:
        raise faults.forbidden("This user has a role in no project.")
    cookie = secrets.token_urlsafe(32)
    session = Session(
        _digest(cookie),
        secrets.token_urlsafe(32),
        told["user"]["name"],
        datetime.fromisoformat(told["expires_at"]).timestamp(),
        token,
        sorted(projects, key=lambda each: each.name.lower()),
        own,
        token if own else "",
    )
    if wanted := call.member("project", str) or (len(projects) == 1 and projects[0].id):
        session = await _in_project(call, session, wanted)
    _store(call, session, f"user {told['user']['id']}")
    return Reply(200, _view(session), guard.set_cookie(call, _COOKIE, cookie))


def _store(call: Call, session: Session, owner: str) -> None:
    documents = call.service.store.documents
    surplus = documents.find(_KIND, Session, owner=owner)[: 1 - _MOST_SESSIONS]
    for ended in filter(None, [*surplus, *documents.due(_KIND, Session), _find(call)]):
        documents.remove(_KIND, ended.id)
    documents.add(_KIND, session.id, session, "", owner, session.expires_at)


class KeystoneGate:
    async def session(self, call: Call) -> Reply:
        documents = call.service.store.documents
        if call.method == "POST":
            return await _log_in(call)
        if call.method == "PUT":
            session = await _in_project(call, _require(call), _field(call, "project"))
            documents.put(_KIND, session.id, session, session.expires_at)
            return Reply(200, _view(session))
        if call.method == "DELETE":
            # Its tokens are not revoked: an operation that it began may be running on one.
            documents.remove(_KIND, _require(call).id)
            return Reply(200, _view(None), guard.set_cookie(call, _COOKIE, ""))
        return Reply(200, _view(_find(call)))

    async def viewer(self, call: Call) -> ServedViewer:
        session = _require(call)
        if not session.token:
            raise guard.not_logged_in("Choose a project first.")
        try:
            call.caller = await callers.by_token(call, session.token)
        except faults.Fault:
            call.service.store.documents.remove(_KIND, session.id)
            raise guard.not_logged_in("Your login has ended. Log in again.") from None
        who = call.user.token  # It refuses a guest's.
        logs.note(user_id=who.user_id, project_id=who.project_id)
        call.project_id = who.project_id
        return ServedViewer(call)
