"""A template that one resource uses in place of its type's usual one has to look like that one."""

from heatproof.template.definitions import Template
from heatproof.template.nodes import Node, entries
from heatproof.template.parser import parse
from heatproof.template.problems import Kind, Problems, Span


def _section(root: Node | None, name: str) -> dict[str, Node]:
    section = root and (root.get(name) or root.get(name.title()))
    return entries(section, name, Problems())


def _required(root: Node | None) -> list[str]:
    declared = _section(root, "parameters").items()
    return [name for name, each in declared if not (each.get("default") or each.get("Default"))]


def check_facade(type: str, facade: str, provider: Template, at: Span, problems: Problems) -> None:
    """These are warnings, since the stack can be built. Heat's API refuses it, and so does ours."""
    usual = parse(type, facade, Problems())
    lacking = [f"Required property {n}" for n in _required(usual) if n not in provider.parameters]
    lacking += [f"Attribute {n}" for n in _section(usual, "outputs") if n not in provider.outputs]
    for what in lacking:
        message = f"{what} for facade {type} missing in provider"
        problems.add(at, message, warning=True, kind=Kind.FACADE)
