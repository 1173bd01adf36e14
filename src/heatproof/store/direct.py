"""Runs a statement on the driver's own cursor, for the few that every turn of the engine needs.

That saves four fifths of their time. Their values have to be of types that the driver takes.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.engine.interfaces import DBAPICursor


def directly(
    connection: Connection, statement: ClauseElement, rows: Sequence[Mapping[str, Any]]
) -> DBAPICursor:
    text, order = _compiled(statement, connection.dialect, tuple(rows[0]))
    values = [[row[name] for name in order] for row in rows]
    cursor = connection.connection.cursor()
    if len(values) == 1:
        cursor.execute(text, values[0])
    else:
        cursor.executemany(text, values)
    return cursor


@lru_cache(maxsize=64)
def _compiled(
    statement: ClauseElement, dialect: Dialect, names: tuple[str, ...]
) -> tuple[str, Sequence[str]]:
    compiled: Any = statement.compile(dialect=dialect, column_keys=list(names))
    return str(compiled), compiled.positiontup
