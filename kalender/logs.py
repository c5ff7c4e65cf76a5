"""The process log, on stderr. Its arguments are the allow-list: no event content fits in."""

import logging
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Literal, get_args

Level = Literal["debug", "info", "warning", "error"]
Format = Literal["text", "json"]

_LEVELS = get_args(Level)
_LINES_A_MINUTE = 100
_REFUSALS_A_MINUTE = 20
"""For one address, so that its flood does not hide the others."""
_LONGEST_FIELD = 1000


def warn(what: str, *, subject: str = "", reason: str = "") -> None:
    """`subject` names an account, calendar or sync; `reason` is an error's text for the owner."""
    _log.write_unless_flooded("warning", what, subject=subject, reason=reason)


def crashed(what: str, error: BaseException) -> None:
    """Log where an unexpected error arose. Its text is left out, as it may quote an event."""
    _log.write_unless_flooded("error", what, **_origin(error))


def stopped(reason: str) -> None:
    _log.write("error", "kalender cannot serve", reason=reason)


def call(access: str, tool: str, outcome: str, seconds: float) -> None:
    fields = {"access": access, "tool": tool, "outcome": outcome}
    _log.write("info", "call", **fields, duration_ms=round(seconds * 1000, 1))


def request(client: str, route: str, status: int) -> None:
    """`route` is a pattern such as `/link/{secret}`, never the path that was asked for."""
    _log.write("debug", "request", client=client, route=route, status=status)


def refused(client: str, credential: str) -> None:
    """Log that a client's password, link or token was not accepted. fail2ban reads these."""
    _log.write_unless_flooded("warning", "login refused", client=client, credential=credential)


@contextmanager
def configured(level: Level, style: Format) -> Iterator[None]:
    """Log like this for the block, and take over what libraries and Python would print."""

    def unhandled(report: Any) -> None:
        crashed("an error was not handled", report.exc_value or report.exc_type())

    global _log
    before = _log, sys.unraisablehook, threading.excepthook
    _log, sys.unraisablehook, threading.excepthook = _Log(level, style), unhandled, unhandled
    logging.root.addHandler(libraries := _Libraries(logging.WARNING))
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.root.removeHandler(libraries)
        _log, sys.unraisablehook, threading.excepthook = before


class _Log:
    def __init__(self, level: Level, style: Format) -> None:
        self._levels = _LEVELS[_LEVELS.index(level) :]
        self._style = style
        self._minute_ends = 0.0
        self._written: Counter[tuple[str, str]] = Counter()
        self._left_out: Counter[str] = Counter()

    def write(self, level: Level, what: str, **fields: str | float) -> None:
        if level not in self._levels:
            return
        kept = {k: v[:_LONGEST_FIELD] if isinstance(v, str) else v for k, v in fields.items()}
        with suppress(OSError):  # A full disk must not turn an answer into a failure.
            render = getattr(_renderer(self._style), level)
            sys.stderr.write(render(what, **{k: v for k, v in kept.items() if v != ""}) + "\n")
            sys.stderr.flush()

    def write_unless_flooded(self, level: Level, what: str, **fields: str) -> None:
        """Strangers can cause these lines. The next one of a kind counts those left out."""
        if (now := time.monotonic()) >= self._minute_ends:
            self._minute_ends, self._written = now + 60, Counter()
        limits = {(what, ""): _LINES_A_MINUTE}
        if client := fields.get("client"):
            limits[what, client] = _REFUSALS_A_MINUTE
        if any(self._written[kind] >= most for kind, most in limits.items()):
            self._left_out[what] += 1
            return
        self._written.update(limits.keys())
        self.write(level, what, **fields, left_out=self._left_out.pop(what, ""))


class _Libraries(logging.Handler):
    """Says where a library complained, but not of what: they quote URLs, arguments and answers."""

    def emit(self, record: logging.LogRecord) -> None:
        # A message with arguments is a fixed text around them, and so are all of uvicorn's.
        fixed = record.args or record.name.startswith("uvicorn")
        message = str(record.msg).strip().partition("\n")[0] if fixed else ""
        fields = {"where": f"{record.pathname}:{record.lineno}"}
        if record.exc_info and record.exc_info[1]:
            fields = _origin(record.exc_info[1])
        level: Level = "error" if record.levelno >= logging.ERROR else "warning"
        _log.write_unless_flooded(
            level, "a library complained", logger=record.name, message=message, **fields
        )


def _origin(error: BaseException) -> dict[str, str]:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    where = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    return {"error": type(error).__name__, "where": where}


@cache
def _renderer(style: Format) -> Any:
    """Both formats escape line breaks and control characters."""
    import structlog  # Slow to import, and a quiet process never needs it.
    from structlog import processors

    first = ["timestamp", "level", "event", "client"]
    text = processors.KeyValueRenderer(key_order=first, drop_missing=True)
    return structlog.wrap_logger(
        structlog.ReturnLogger(),
        processors=[
            processors.add_log_level,
            processors.TimeStamper("iso"),
            processors.JSONRenderer() if style == "json" else text,
        ],
    ).bind()


_log = _Log("warning", "text")
