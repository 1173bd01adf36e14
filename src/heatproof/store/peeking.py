"""Quick looks for shell completion. They need no key, and create and migrate nothing."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_PATIENCE_S = 2


def stack_names(database: str) -> list[str]:
    query = "SELECT DISTINCT name FROM stacks WHERE live_name IS NOT NULL ORDER BY name"
    return _column(database, query)


def revision_numbers(database: str, stack_name: str) -> list[str]:
    query = (
        "SELECT DISTINCT number FROM goals JOIN stacks ON stacks.id = stack_id "
        "WHERE name = ? ORDER BY number"
    )
    return _column(database, query, stack_name)


def _column(database: str, query: str, *values: str) -> list[str]:
    """Empty if the database cannot be read."""
    if url := re.match(r"postgres(?:ql)?(?:\+\w+)?(://.*)", database):
        with suppress(ImportError):
            import psycopg

            with (
                suppress(psycopg.Error),
                psycopg.connect(f"postgresql{url[1]}", connect_timeout=_PATIENCE_S) as server,
            ):
                return [str(row[0]) for row in server.execute(query.replace("?", "%s"), values)]
        return []
    uri = Path(database.removeprefix("sqlite:///")).expanduser().absolute().as_uri()
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{uri}?mode=rw", _PATIENCE_S, uri=True)) as file,
    ):
        return [str(row[0]) for row in file.execute(query, values)]
    return []
