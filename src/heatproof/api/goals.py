"""Makes the goal that a request describes. No file of this machine is ever read."""

import json
from collections.abc import Iterator

from heatproof.api import faults
from heatproof.api.call import Call
from heatproof.api.fetching import fetch
from heatproof.api.swift_files import files_in
from heatproof.engine.contents import environment_of as environment_of
from heatproof.engine.contents import files_but_environments
from heatproof.engine.contents import plain as plain
from heatproof.engine.contents import text_of as text_of
from heatproof.installed import CATALOGUE
from heatproof.model.goal import CARRIED, Document, Goal
from heatproof.model.values import Json
from heatproof.template.parser import parse
from heatproof.template.problems import MASK, Problems
from heatproof.template.stack_urls import may_compute_urls, unread_urls

TEMPLATE, ENVIRONMENT = "template", "environment"  # What messages call them.
_MOST_ENVIRONMENTS = 200
_LONGEST_TAG, _MOST_TAGS = 80, 1000


def tags_of(call: Call) -> tuple[str, ...] | None:
    given = call.member("tags", (str, list))
    if given is None:
        return None
    tags = [tag for tag in given.split(",") if tag] if isinstance(given, str) else given
    for tag in tags[:_MOST_TAGS]:
        if not isinstance(tag, str) or len(tag) > _LONGEST_TAG or "," in tag:
            raise faults.bad_request(
                f'Invalid tag, "{str(tag)[:100]}": a tag is a string of at most {_LONGEST_TAG} '
                "characters with no comma."
            )
    if len(tags) > _MOST_TAGS:
        raise faults.over_limit(f"A stack may have {_MOST_TAGS} tags.")
    return tuple(dict.fromkeys(tags))


async def _template(call: Call) -> Document | None:
    if (given := call.member("template", (str, dict))) is not None:
        size = len(given if isinstance(given, str) else json.dumps(given, separators=",:"))  # type: ignore[arg-type]
        if size > (most := call.service.config.limits.template_bytes):
            raise faults.over_limit(f"Template size ({size} bytes) exceeds the maximum of {most}.")
        return Document(TEMPLATE, text_of(given))
    if url := call.member("template_url", str):
        return Document(url, await fetch(call.service, url))
    return None


def _environments(call: Call, files: dict[str, str]) -> tuple[Document, ...]:
    """A client that names its files also sends them merged, and that copy is not used."""
    names = call.member("environment_files", list, [])
    for name in names:
        if not isinstance(name, str) or name not in files:
            raise faults.bad_request(f"The environment file {name!r} is not among the files.")
    given = call.member("environment", (str, dict))
    if names or not given:
        return tuple(Document(name, files[name]) for name in names)
    return (Document(ENVIRONMENT, text_of(given)),)


async def goal_of(call: Call, earlier: Goal | None = None) -> Goal:
    """With `earlier`, what the request leaves out is kept."""
    template = await _template(call) or (earlier.template if earlier else None)
    if template is None:
        raise faults.bad_request("No template specified")
    files = {name: text_of(each) for name, each in call.member("files", dict, {}).items()}
    if container := call.member("files_container", str):
        files |= await files_in(call, container, but=files)
    environments, tags = _environments(call, files), tags_of(call)
    if earlier:
        files = files_but_environments(earlier) | files
        environments = (*_carried(call, earlier, template, environments), *environments)
    goal = Goal(
        template,
        environments,
        files,
        call.member("parameters", dict, {}),
        tags if tags is not None else earlier.tags if earlier else (),
    )
    return await _with_fetched(call, goal)


def _sections(document: Document) -> dict[str, Json]:
    sections = plain(document, secret=True)
    return sections if isinstance(sections, dict) else {}


def _without_parameters(document: Document) -> Document | None:
    kept = {key: each for key, each in _sections(document).items() if key != "parameters" and each}
    return Document(document.name, text_of(kept)) if kept else None


def _carried(
    call: Call, earlier: Goal, template: Document, new: tuple[Document, ...]
) -> list[Document]:
    """The earlier environments under their own names, and the values that still apply."""
    sent_again = {None, *map(_without_parameters, new)}
    kept = dict.fromkeys(map(_without_parameters, earlier.environments))
    documents = [each for each in kept if each and each not in sent_again]
    if len(documents) > _MOST_ENVIRONMENTS:
        raise faults.over_limit("Too many environments have piled up; send a whole update.")
    sections = plain(template)
    declared = isinstance(sections, dict) and (
        sections.get("parameters") or sections.get("Parameters")
    )
    replaced = [*call.member("clear_parameters", list, [])]
    for document in new:
        stated = _sections(document).get("parameters")
        replaced += stated if isinstance(stated, dict) else ()
    values = {
        name: value
        for name, value in environment_of(earlier)["parameters"].items()
        if isinstance(declared, dict) and name in declared and name not in replaced
    }
    return [
        *documents,
        Document(CARRIED, text_of({"parameters": values})),
    ]


def masked(document: Document, hidden: set[str]) -> str:
    """An environment's text. It is written anew only if it has something to hide."""
    sections = _sections(document)
    shown = {
        name: {key: MASK if key in hidden else value for key, value in each.items()}
        if name.startswith("parameter") and isinstance(each, dict)
        else each
        for name, each in sections.items()
    }
    return document.text if shown == sections else text_of(shown)


async def _with_fetched(call: Call, goal: Goal) -> Goal:
    """Adds the templates that are named by URL and were not sent."""
    files = dict(goal.files)
    pending = [goal.template, *goal.environments]
    pending += [Document(name, text) for name, text in files.items() if "://" in text]
    while True:
        whole = Goal(goal.template, goal.environments, files, goal.parameters, goal.tags)
        if pending:
            urls = _written_urls(pending.pop())
        elif not (urls := unread_urls(whole, CATALOGUE) if may_compute_urls(whole) else []):
            return whole
        for url in urls:
            if url not in files:
                if len(files) - len(goal.files) >= 100:
                    raise faults.over_limit("A stack may fetch 100 templates.")
                files[url] = await fetch(call.service, url)
                pending.append(Document(url, files[url]))


def _written_urls(document: Document) -> list[str]:
    if "://" not in document.text and "TemplateURL" not in document.text:
        return []
    root = parse(document.name, document.text, Problems(), all_secret=True)
    return list(_template_urls(root.plain() if root else None))


def _template_urls(document: Json) -> Iterator[str]:
    pending = [(document, False)] if isinstance(document, dict) else []
    while pending:
        value, in_registry = pending.pop()
        for key, each in value.items():
            if isinstance(each, dict):
                pending.append((each, in_registry or key == "resource_registry"))
            elif isinstance(each, str) and key == "TemplateURL":
                if "://" in each or each.startswith("/"):
                    yield each
            elif isinstance(each, str) and each.startswith(("http://", "https://")):
                is_type = in_registry or key in ("type", "Type")
                if is_type and each.endswith((".yaml", ".template")):
                    yield each
