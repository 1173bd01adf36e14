"""The `yaql` function. The library takes a while to import and set up, so that waits for a use."""

import collections.abc  # noqa: F401  # yaql uses it without importing it.
import warnings
from functools import cache, lru_cache
from typing import Any

from heatproof.model.values import Json
from heatproof.template import limits
from heatproof.template.expressions import Misuse
from heatproof.template.limits import Limits, OverLimit, measure, processor_time
from heatproof.template.text_functions import expect


@cache
def _library(items: int, memory: int) -> tuple[Any, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import yaql  # type: ignore[import-untyped]

    options = {"yaql.limitIterators": items, "yaql.memoryQuota": memory}
    return yaql.YaqlFactory().create(options), yaql.create_context()


@lru_cache(maxsize=1024)
def _statement(expression: str, bounds: Limits) -> Any:
    engine, _ = _library(bounds.yaql_items, bounds.yaql_bytes)
    try:
        with processor_time("yaql_ms", "the yaql expression takes too long to read"):
            return engine(expression)
    except OverLimit:
        raise
    except Exception as error:
        position = getattr(error, "position", None)
        where = "its end" if position is None else f"character {position + 1}"
        raise Misuse(f"cannot read the expression at {where}") from None


def check(expression: str) -> None:
    _statement(expression, limits.current())


def evaluate(arguments: Json) -> Json:
    bounds = limits.current()
    statement = _statement(expect(arguments["expression"], str, "the expression"), bounds)
    _, context = _library(bounds.yaql_items, bounds.yaql_bytes)
    data = {"data": arguments.get("data", {})}
    try:
        with processor_time("yaql_ms", "the yaql expression takes too long"):
            result = _as_json(statement.evaluate(data, context.create_child_context()))
    except OverLimit:
        raise
    except Exception as error:
        # The library's own messages quote the data, which may be secret.
        kind = type(error).__name__
        if kind == "CollectionTooLargeException":
            raise OverLimit("yaql_items", "yaql met too large a collection") from None
        if kind in ("MemoryQuotaExceededException", "MemoryError"):
            raise OverLimit("yaql_bytes", "yaql needs too much memory") from None
        raise Misuse(f"could not evaluate the expression: {kind}") from None
    measure(result)
    return result


def _as_json(value: Any) -> Json:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_as_json, value), key=repr)
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, int):
        str(value)  # Raises if the number is too long ever to be written.
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
