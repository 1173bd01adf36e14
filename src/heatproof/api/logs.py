"""The log: a JSON object a line, on standard error."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

_about: ContextVar[dict[str, object] | None] = ContextVar("about", default=None)
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# Their messages speak of the code. Any other may quote the data, and with it a secret.
_SAFE_TO_QUOTE = (AttributeError, NameError, ImportError, IndexError, RecursionError)


def begin(**fields: object) -> dict[str, object]:
    """Every line that this task logs from now on has these fields, and those noted later."""
    _about.set(fields)
    return fields


def note(**fields: object) -> None:
    if (about := _about.get()) is not None:
        about |= fields


def _traceback(error: BaseException | None) -> str:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
    return "\n\n".join(
        "Traceback (most recent call last):\n"
        + "".join(traceback.format_tb(each.__traceback__, limit=-40))
        + type(each).__qualname__
        + (f": {each}" if type(each) in _SAFE_TO_QUOTE else "")
        for each in reversed(chain)
    )


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.startswith("heatproof")
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # A library's arguments, and its further lines, may show what it was handling.
            "message": record.getMessage() if is_ours else str(record.msg).partition("\n")[0],
            **(_about.get() or {}),
            **{k: v for k, v in vars(record).items() if is_ours and k not in _STANDARD},
        }
        if record.exc_info:
            line["traceback"] = _traceback(record.exc_info[1])
        return json.dumps(line, default=str)


def start(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("heatproof").setLevel(level.upper())
    logging.captureWarnings(True)
